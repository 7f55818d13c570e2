//! A cryoSPARC table's rows as entries.

use std::borrow::Cow;
use std::path::Path;

use super::files::{Block, FieldType, Joined, NUMBER};
use super::optics::{self, Aberration, CtfColumns, TiltColumn};
use super::poses::Poses;
use super::row::{Column, Row};
use crate::error::{Need, Result, ensure};
use crate::files::Stamp;
use crate::setting::Setting;
use crate::tables::collect::Collector;
use crate::tables::entry::{Entry, ImageState, OpticsKey, ParsedRow};
use crate::tables::options::{Label, ReadOptions, Weights};
use crate::tables::program::Program;
use crate::tables::relatives::{Location, Relatives, family_key, site_key};

/// A group has one even if the slot's file is missing.
pub fn has_ctf(files: &Joined) -> bool {
    !files.lacks("ctf/df1_A")
}

pub fn read<'a>(
    path: &'a Path,
    stamp: Stamp,
    mut files: Joined,
    options: &'a ReadOptions,
) -> Result<Collector<'a>> {
    ensure!(
        options.weights == Weights::None,
        Unsupported,
        "{}: a cryoSPARC table has no figure of merit or weight to apply",
        path.display()
    );
    let mut collector = Collector::new(path, stamp, Program::CryoSparc, files.rows(), options)?;
    collector.side_files.extend(
        files
            .paths()
            .filter(|other| *other != path)
            .map(Path::to_owned),
    );
    let columns = Columns::find(&files, &mut collector)?;
    collector.suspicions.extend(files.join()?);

    let step = files.block_rows();
    let firsts: Vec<_> = (0..files.rows()).step_by(step).collect();
    collector.take_parts(&firsts, |&first, block: &mut Block| {
        let rows = files.load(first, step.min(files.rows() - first), block)?;
        let verdicts = rows.map(|row| row.and_then(|row| columns.parse_row(row, options)));
        Ok((first as u32 + 1..).zip(verdicts).collect())
    })?;
    files.check_unchanged()?;
    Ok(collector)
}

struct Columns {
    /// The stack and the index. Missing only where the images are not wanted.
    image: Option<(Column, Column)>,
    shape: Option<Column>,
    pixel_size: Option<Column>,
    poses: Poses,
    ctf: Option<CtfColumns>,
    magnification: Option<Column>,
    tilt: Option<TiltColumn>,
    relatives: RelativeColumns,
    label: Option<Column>,
    unapplied: Vec<Aberration>,
    sign: Option<Column>,
}

impl Columns {
    fn find(files: &Joined, collector: &mut Collector) -> Result<Self> {
        let options = collector.options;
        let always = |name, holds| files.required(name, holds, Need::Reconstruction);
        let image = match options.without_images.is_none() && !options.is_opening
            || files.has("blob/path")
        {
            true => Some((
                always("blob/path", FieldType::Text)?,
                always("blob/idx", NUMBER)?,
            )),
            false => None,
        };
        let poses = Poses::find(files, collector)?;
        let (mut ctf, mut tilt, mut unapplied) = (None, None, Vec::new());
        if options.ctf || options.for_copy && !options.is_opening && files.has("ctf/df1_A") {
            ctf = Some(CtfColumns::find(files, collector)?);
            tilt = TiltColumn::find(files, collector)?;
            unapplied = Aberration::find_unapplied(files, collector)?;
        }
        Ok(Self {
            image,
            shape: files.column("blob/shape", FieldType::Numbers(2))?,
            pixel_size: files.column("blob/psize_A", NUMBER)?,
            poses,
            ctf,
            magnification: files.column("ctf/anisomag", FieldType::Numbers(4))?,
            tilt,
            relatives: if options.halves {
                RelativeColumns::find(files)?
            } else {
                RelativeColumns::default()
            },
            label: match &options.label {
                Some(Label::Column(name)) => Some(files.required_as(
                    name,
                    "the label",
                    FieldType::One,
                    Need::Setting(Setting::Label),
                )?),
                _ => None,
            },
            unapplied,
            sign: files.column("blob/sign", NUMBER)?,
        })
    }

    fn parse_row<'t>(&self, row: Row<'t>, options: &ReadOptions) -> Result<ParsedRow<'t>> {
        let (alignment, tags) = self.poses.choose(row)?;
        let differs = |tag: Option<i32>, wanted: Option<i64>| {
            wanted.is_some() && tag.map(i64::from) != wanted
        };
        if differs(tags.half, options.subset.map(i64::from)) || differs(tags.class, options.class) {
            return Ok(ParsedRow::Unselected(tags));
        }
        let pixel_size_angstrom = row.known(self.pixel_size)?;
        let (stack_name, image) = match self.image {
            Some((path, index)) => (stack_name(row.text(path)), Some(row.count(index, 0)?)),
            None => Default::default(),
        };
        let ctf = self.ctf.as_ref().map(|ctf| ctf.read(row)).transpose()?;
        let tilt = self
            .tilt
            .as_ref()
            .zip(ctf)
            .map(|(tilt, ctf)| tilt.read(row, &ctf, pixel_size_angstrom));
        let (beam_tilt, tilt_remarks) = tilt.transpose()?.unwrap_or_default();
        let side = self.shape.map(|shape| row.count(shape, 0)).transpose()?;
        let magnification = self
            .magnification
            .map(|column| optics::magnification(row, column));
        let label = match self.label {
            Some(column) => Some(row.label(column)),
            None => tags
                .class
                .filter(|_| options.label == Some(Label::Class))
                .map(|class| class.to_string().into_bytes().into()),
        };
        let pixel_size = pixel_size_angstrom.or(options.given_pixel_size_angstrom());
        let shift_pixels = alignment.shift_pixels(row, pixel_size)?;
        let unapplied = (self.unapplied.iter())
            .filter_map(|field| Some(field.remarks(row, ctf.as_ref()?, pixel_size)))
            .fold(0, |all, remarks| all | remarks);
        Ok(ParsedRow::Use(Entry {
            stack_name,
            image,
            optics: OpticsKey {
                listed: None,
                pixel_size_angstrom,
                side: side.filter(|&side| side != 0),
                beam_tilt,
                magnification: magnification.transpose()?.flatten(),
                state: ImageState {
                    // RELION's contrast is that of -1.
                    contrast_inverted: self.sign.is_some_and(|sign| row.number(sign, 0) > 0.0),
                    ..ImageState::default()
                },
            },
            rotation: alignment.rotation(row)?,
            shift_pixels,
            ctf,
            weight: 1.0,
            tags,
            relatives: self.relatives.read(row, pixel_size, shift_pixels),
            label,
            pick: None,
            remarks: unapplied | tilt_remarks | self.poses.remarks(alignment, row),
        }))
    }
}

/// An export marks its paths with a leading `>`.
fn stack_name(path: Cow<[u8]>) -> Cow<[u8]> {
    let start = usize::from(path.starts_with(b">"));
    match path {
        Cow::Borrowed(path) => path[start..].into(),
        Cow::Owned(path) => path[start..].to_vec().into(),
    }
}

/// What tells that rows with different images must share a half set.
#[derive(Default)]
struct RelativeColumns {
    filament: Option<Column>,
    /// The particle that symmetry expansion made this one from.
    expanded_from: Option<Column>,
    micrograph: Option<Column>,
    centre: [Option<Column>; 2],
    /// The micrograph's height and width.
    shape: Option<Column>,
    pixel_size: Option<Column>,
}

impl RelativeColumns {
    fn find(files: &Joined) -> Result<Self> {
        let column = |name| files.column(name, NUMBER);
        Ok(Self {
            filament: column("filament/filament_uid")?,
            expanded_from: column("sym_expand/src_uid")?,
            micrograph: column("location/micrograph_uid")?,
            centre: [
                column("location/center_x_frac")?,
                column("location/center_y_frac")?,
            ],
            shape: files.column("location/micrograph_shape", FieldType::Numbers(2))?,
            pixel_size: column("location/micrograph_psize_A")?,
        })
    }

    fn read(
        &self,
        row: Row,
        pixel_size_angstrom: Option<f64>,
        shift_pixels: [f32; 2],
    ) -> Relatives {
        let source = self
            .expanded_from
            .map(|column| row.identifier(column))
            .filter(|&uid| uid != 0);
        let [x, y] = self
            .centre
            .map(|column| row.number_or(column, 0.0).unwrap_or(0.0));
        let location = || {
            let (shape, micrograph) =
                (self.shape.filter(|_| [x, y] != [0.0; 2])?, self.micrograph?);
            let [height, width] = row.items(shape).ok()?;
            // Without both sizes, the micrograph's pixels count as the images', which are no smaller.
            let sizes = row.known(self.pixel_size).ok()?.zip(pixel_size_angstrom);
            let (scale, shift) = sizes.map_or((1.0, [0.0; 2]), |(of_micrograph, of_image)| {
                (of_micrograph / of_image, shift_pixels.map(f64::from))
            });
            let centre = [
                scale * x * width - shift[0],
                scale * y * height - shift[1],
                0.0,
            ];
            Location::new(
                &row.identifier(micrograph).to_le_bytes(),
                [x, y, 0.0],
                centre,
            )
            .filter(|_| width > 0.0)
        };
        Relatives {
            location: location(),
            filament: self
                .filament
                .and_then(|column| family_key(b"", row.identifier(column))),
            original: None,
            site: match source {
                Some(uid) => family_key(b"", uid),
                None => self.micrograph.and_then(|column| {
                    site_key(&row.identifier(column).to_le_bytes(), [x, y, 0.0])
                }),
            },
        }
    }
}
