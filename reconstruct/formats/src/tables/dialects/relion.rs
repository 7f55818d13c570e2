//! RELION's particle tables, from 3.0 (one table) to 5 (with an optics table).

use std::borrow::Cow;

use cumirror_fourier::{BeamTilt, Ctf};

use super::picks::PickColumns;
use super::relion_optics::{self, MAGNIFICATION, OpticsColumns, OpticsTable, OpticsValues};
use super::star_rows::{
    Angles, SelectionColumns, UnappliedColumns, collect_rows, collector_for, label_column,
};
use crate::error::{Error, Fault, Need, Result, bail, ensure, fault};
use crate::limits::MAX_OPTICS_GROUPS;
use crate::notice::Notice;
use crate::star::{Column, Row, Sheet, Star};
use crate::suspicion::Suspicion;
use crate::tables::collect::Collector;
use crate::tables::entry::{Entry, OpticsKey, ParsedRow};
use crate::tables::locate::Locator;
use crate::tables::names::image_name;
use crate::tables::options::ReadOptions;
use crate::tables::program::Program;
use crate::tables::ranges::check_pixel_size;
use crate::tables::relatives::{Location, Relatives, family_key, site_key};
use crate::tables::tilts::TomogramTable;

const ANGLES: [&str; 3] = ["rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi"];

/// With a catalogue of tomograms, each row is a tomographic particle.
pub fn read<'a>(
    star: &'a Star,
    sheet: Sheet<'a>,
    catalogue: Option<&TomogramTable>,
    options: &'a ReadOptions,
    locator: &Locator,
) -> Result<Collector<'a>> {
    let mut collector = collector_for(star, sheet, Program::Relion, options)?;
    let optics_sheet = find_optics(star, sheet.table.line)?;
    if let Some(catalogue) = catalogue {
        let picks = PickColumns::find(sheet, optics_sheet, catalogue, &mut collector)?;
        // A particle that has only been picked has no angles, or the subtomogram's alone.
        if !sheet.table.has(ANGLES[1]) && !sheet.table.has("rlnTomoSubtomogramTilt") {
            collector.notices.push(Notice::NotAligned);
        }
        let angles = Angles::or_zero(sheet, ANGLES)?;
        let mut columns = Columns::find(sheet, optics_sheet, angles, &mut collector)?;
        columns.origin = [Origin::Absent; 2];
        columns.image.take_if(|_| options.whole_series.is_some());
        collect_rows(sheet, &mut collector, |row| {
            match columns.parse_row(row)? {
                ParsedRow::Use(entry) => picks.complete(row, entry),
                other => Ok(other),
            }
        })?;
        return Ok(collector);
    }
    let angles = Angles::find(sheet, ANGLES)?;
    let columns = Columns::find(sheet, optics_sheet, angles, &mut collector)?;
    if let Some(optics) = optics_sheet.filter(|_| options.ctf) {
        relion_optics::attach_mtfs(optics, &mut collector, locator)?;
    }

    let has = |label| {
        sheet.table.has(label) || optics_sheet.is_some_and(|optics| optics.table.has(label))
    };
    check_ctf_columns(has, &mut collector)?;
    if columns.optics.is_none() {
        columns.reserve_first_group(sheet, &mut collector)?;
    }
    collect_rows(sheet, &mut collector, |row| columns.parse_row(row))?;
    Ok(collector)
}

/// The block `optics`, or else a table that numbers groups and is about no image.
pub fn find_optics(star: &Star, particles_line: u32) -> Result<Option<Sheet<'_>>> {
    let candidates = || {
        star.tables
            .iter()
            .filter(|t| !t.labels.is_empty() && !t.has("rlnImageName") && t.line != particles_line)
    };
    let mut named = candidates().filter(|table| table.block.eq_ignore_ascii_case("optics"));
    let table = named.next().or_else(|| {
        candidates().find(|table| table.has("rlnOpticsGroup") && !table.has("rlnMicrographName"))
    });
    if let Some(second) = named.next() {
        bail!(
            "{}: there is a second optics table",
            star.sheet(second)?.place(second.line)
        );
    }
    table.map(|table| star.sheet(table)).transpose()
}

fn check_ctf_columns(has: impl Fn(&'static str) -> bool, collector: &mut Collector) -> Result<()> {
    if !collector.options.ctf {
        return Ok(());
    }
    if let Some(label) = ["rlnDefocusU", "rlnVoltage"]
        .into_iter()
        .find(|label| !has(label))
    {
        let (column, need) = (label.to_owned(), Need::Ctf);
        return Err(Error::from(Fault::MissingColumn { column, need }).at(collector.table));
    }
    for (quantity, label) in [
        ("spherical aberration", "rlnSphericalAberration"),
        ("amplitude contrast", "rlnAmplitudeContrast"),
    ] {
        let missing = (!has(label)).then(|| Suspicion::ctf_value_missing(quantity, label));
        collector.suspicions.extend(missing);
    }
    Ok(())
}

/// One axis of the shift.
#[derive(Clone, Copy)]
enum Origin {
    Angstrom(Column),
    Pixels(Column),
    Absent,
}

struct Columns {
    /// Missing only where the images are not wanted.
    image: Option<Column>,
    angles: Angles,
    origin: [Origin; 2],
    choices: SelectionColumns,
    shared: OpticsColumns,
    optics: Option<OpticsTable>,
    group: Option<Column>,
    /// Each optics row's label, if the column to label by is in the optics table.
    group_labels: Vec<Vec<u8>>,
    relatives: RelativeColumns,
    unapplied: UnappliedColumns,
    has_ctf: bool,
    given_pixel_size_angstrom: Option<f64>,
}

impl Columns {
    fn find(
        sheet: Sheet,
        optics_sheet: Option<Sheet>,
        angles: Angles,
        collector: &mut Collector,
    ) -> Result<Self> {
        let options = collector.options;
        let origin = |angstrom, pixels| {
            Ok::<_, crate::Error>(match (sheet.column(angstrom)?, sheet.column(pixels)?) {
                (Some(column), _) => Origin::Angstrom(column),
                (None, Some(column)) => Origin::Pixels(column),
                (None, None) => Origin::Absent,
            })
        };
        angles.suspect_missing_psi(ANGLES[2], collector);
        let mut shared = OpticsColumns::find(sheet, options)?;
        let has_pixel_size = shared.has_pixel_size() || options.whole_series.is_some();
        let optics =
            optics_sheet.map(|sheet| relion_optics::read(sheet, has_pixel_size, collector));
        let optics = optics.transpose()?;
        if optics.is_none() {
            relion_optics::read_marks_of_particles(sheet, collector)?;
        }
        let mut group_labels = Vec::new();
        if let (Some(label), Some(optics)) = (label_column(options), optics_sheet)
            && let Some(index) = optics.table.position(label)
        {
            group_labels =
                optics.map_rows(MAX_OPTICS_GROUPS, |row| Ok(row.values()[index].to_vec()))?;
        }
        let group = sheet.column("rlnOpticsGroup")?;
        if let Some(optics) = &optics {
            shared.yield_to(&optics.columns);
            ensure!(
                group.is_some() || optics.shared.len() == 1,
                "{}: there are {} optics groups, but the particles have no rlnOpticsGroup column",
                sheet.path().display(),
                optics.shared.len()
            );
        }
        Ok(Self {
            image: sheet.column("rlnImageName")?,
            angles,
            origin: [
                origin("rlnOriginXAngst", "rlnOriginX")?,
                origin("rlnOriginYAngst", "rlnOriginY")?,
            ],
            choices: SelectionColumns::find(sheet, options)?,
            shared,
            group,
            group_labels,
            relatives: if options.halves {
                RelativeColumns::find(sheet)?
            } else {
                RelativeColumns::default()
            },
            unapplied: find_unapplied(sheet, optics.is_some(), collector)?,
            optics,
            has_ctf: options.ctf,
            given_pixel_size_angstrom: options.given_pixel_size_angstrom(),
        })
    }

    /// The map's pixel size is the first row's, whichever rows are then selected.
    fn reserve_first_group(&self, sheet: Sheet, collector: &mut Collector) -> Result<()> {
        // A faulty row is reported, or left out, when its turn comes.
        let first = sheet.first_row(|row| {
            let entry = self.entry(row)?;
            entry.check().map(|()| entry.optics)
        })?;
        first.map_or(Ok(()), |key| collector.group(key).map(drop))
    }

    fn parse_row<'t>(&self, row: &Row<'_, 't>) -> Result<ParsedRow<'t>> {
        if self.choices.selects(row)? {
            self.entry(row).map(ParsedRow::Use)
        } else {
            Ok(ParsedRow::Unselected(self.choices.tags(row)))
        }
    }

    fn entry<'t>(&self, row: &Row<'_, 't>) -> Result<Entry<'t>> {
        let (stack_name, image) = image_name(self.image.map_or(b"", |column| row.text(column)))?;
        let (listed, of_group) = self.group(row)?;
        let shared = self.shared.read(row, &of_group)?;
        let pixel_size_angstrom = shared.pixel_size_angstrom;
        pixel_size_angstrom.map_or(Ok(()), check_pixel_size)?;
        let shift = |origin| self.shift_pixels(row, origin, pixel_size_angstrom);
        let shift_pixels = [shift(self.origin[0])?, shift(self.origin[1])?];
        let group_label = || Some(Cow::Owned(self.group_labels.get(listed? as usize)?.clone()));
        Ok(Entry {
            stack_name: stack_name.into(),
            image,
            optics: OpticsKey {
                listed,
                pixel_size_angstrom,
                beam_tilt: beam_tilt(&of_group, &shared),
                state: shared.state,
                ..OpticsKey::default()
            },
            rotation: self.angles.rotation(row)?,
            shift_pixels,
            ctf: self.has_ctf.then(|| ctf(&shared)),
            weight: self.choices.weight(row)?,
            tags: self.choices.checked_tags(row)?,
            relatives: self
                .relatives
                .read(row, stack_name, &shared, shift_pixels)?,
            label: self.choices.label(row).or_else(group_label),
            pick: None,
            remarks: self.unapplied.remarks(row),
        })
    }

    fn group(&self, row: &Row) -> Result<(Option<u32>, OpticsValues)> {
        let Some(optics) = &self.optics else {
            return Ok((None, OpticsValues::default()));
        };
        let index = match self.group {
            None => 0,
            Some(column) => {
                let number = row.integer(column)?;
                *(optics.rows.get(&number))
                    .ok_or_else(|| fault!("optics group {number} is not in the optics table"))?
            }
        };
        Ok((Some(index), optics.shared[index as usize]))
    }

    fn shift_pixels(
        &self,
        row: &Row,
        origin: Origin,
        pixel_size_angstrom: Option<f64>,
    ) -> Result<f32> {
        let pixels = match origin {
            Origin::Absent => 0.0,
            Origin::Pixels(column) => row.number(column)?,
            Origin::Angstrom(column) => {
                let size = pixel_size_angstrom
                    .or(self.given_pixel_size_angstrom)
                    .ok_or_else(|| Error::from(Fault::NoPixelSize { for_ctf: false }))?;
                row.number(column)? / size
            }
        };
        Ok(pixels as f32)
    }
}

/// What tells that rows with different images must share a half set.
#[derive(Default)]
struct RelativeColumns {
    micrograph: Option<Column>,
    /// Counted within a micrograph, or else within a stack.
    filament: Option<Column>,
    original: Option<Column>,
    particle: Option<Column>,
    coordinates: [Option<Column>; 3],
}

impl RelativeColumns {
    fn find(sheet: Sheet) -> Result<Self> {
        Ok(Self {
            micrograph: (sheet.column("rlnMicrographName")?).or(sheet.column("rlnTomoName")?),
            filament: sheet.column("rlnHelicalTubeID")?,
            original: sheet.column("rlnImageOriginalName")?,
            particle: sheet.column("rlnTomoParticleName")?,
            coordinates: [
                sheet.column("rlnCoordinateX")?,
                sheet.column("rlnCoordinateY")?,
                sheet.column("rlnCoordinateZ")?,
            ],
        })
    }

    fn read(
        &self,
        row: &Row,
        stack_name: &[u8],
        optics: &OpticsValues,
        shift_pixels: [f32; 2],
    ) -> Result<Relatives> {
        let micrograph = self.micrograph.map(|column| row.text(column));
        let filament = self
            .filament
            .map(|column| row.integer(column))
            .transpose()?;
        let coordinates =
            (self.coordinates).map(|column| row.number_or(column, 0.0).unwrap_or(0.0));
        // Without both sizes, the coordinates' pixels count as the images', which are no smaller.
        let sizes = optics
            .micrograph_pixel_angstrom
            .zip(optics.pixel_size_angstrom);
        let centre = sizes.map_or(coordinates, |(of_micrograph, of_image)| {
            let [x, y, z] = coordinates.map(|pixels| pixels * of_micrograph / of_image);
            [
                x - f64::from(shift_pixels[0]),
                y - f64::from(shift_pixels[1]),
                z,
            ]
        });
        Ok(Relatives {
            filament: filament
                .and_then(|number| family_key(micrograph.unwrap_or(stack_name), number as u64)),
            original: self.original.and_then(|column| {
                let text = row.text(column);
                let (name, image) = image_name(text).unwrap_or((text, None));
                family_key(name, image.unwrap_or(0).into())
            }),
            site: match self.particle {
                Some(column) => family_key(row.text(column), 0),
                None => micrograph.and_then(|name| site_key(name, coordinates)),
            },
            location: (micrograph.filter(|_| coordinates != [0.0; 3]))
                .and_then(|name| Location::new(name, coordinates, centre)),
        })
    }
}

/// Labels that count only in the optics table, and 3D CTF files.
fn find_unapplied(
    sheet: Sheet,
    has_optics: bool,
    collector: &mut Collector,
) -> Result<UnappliedColumns> {
    let mut unapplied = UnappliedColumns::default();
    for (label, neutral) in MAGNIFICATION {
        unapplied.watch(sheet, label, neutral, Suspicion::NotApplied, collector)?;
    }
    let mut labels = vec!["rlnEvenZernike", "rlnOddZernike", "rlnCtfImage"];
    if has_optics {
        labels.extend(["rlnBeamTiltX", "rlnBeamTiltY"]);
    }
    let has_ctf = collector.options.ctf;
    for label in labels.into_iter().filter(|_| has_ctf) {
        unapplied.watch(sheet, label, 0.0, Suspicion::CtfTermNotApplied, collector)?;
    }
    Ok(unapplied)
}

fn ctf(shared: &OpticsValues) -> Ctf {
    let [
        u,
        v,
        angle,
        phase_shift,
        voltage,
        spherical,
        contrast,
        b_factor,
        scale,
    ] = shared.ctf;
    let or_zero = |value: Option<f64>| value.unwrap_or(0.0) as f32;
    Ctf {
        defocus_u_angstrom: or_zero(u),
        defocus_v_angstrom: or_zero(v.or(u)),
        defocus_angle_radians: or_zero(angle.map(f64::to_radians)),
        phase_shift_radians: or_zero(phase_shift.map(f64::to_radians)),
        voltage_kilovolts: or_zero(voltage),
        spherical_aberration_mm: or_zero(spherical),
        amplitude_contrast: or_zero(contrast),
        b_factor_square_angstrom: or_zero(b_factor),
        scale: scale.unwrap_or(1.0) as f32,
    }
}

/// A tilt belongs to the group, so the group's voltage and aberration come before the row's.
fn beam_tilt(of_group: &OpticsValues, of_row: &OpticsValues) -> Option<BeamTilt> {
    let milliradians = of_row
        .beam_tilt_milliradians
        .map(|tilt| tilt.unwrap_or(0.0));
    let microscope = |OpticsValues {
                          ctf: [.., voltage, spherical, _, _, _],
                          ..
                      }: OpticsValues| (voltage, spherical);
    let (group, row) = (microscope(*of_group), microscope(*of_row));
    (milliradians != [0.0; 2]).then(|| BeamTilt {
        milliradians,
        voltage_kilovolts: group.0.or(row.0).unwrap_or(0.0),
        spherical_aberration_mm: group.1.or(row.1).unwrap_or(0.0),
    })
}
