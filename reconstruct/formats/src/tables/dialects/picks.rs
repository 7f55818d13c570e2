//! What a row of tomographic particles has beyond an ordinary one: a place, and visible tilts.

use glam::DVec3;

use super::relion_optics::{CORRECTED, CTF_LABELS, MAGNIFICATION};
use super::star_rows::Angles;
use crate::error::{Error, Fault, Need, Result, ensure, fault};
use crate::limits::MAX_OPTICS_GROUPS;
use crate::notice::Notice;
use crate::setting::Setting;
use crate::star::{Column, Row, Sheet};
use crate::suspicion::Suspicion;
use crate::tables::collect::Collector;
use crate::tables::entry::{Entry, ParsedRow};
use crate::tables::options::ReadOptions;
use crate::tables::ranges::within;
use crate::tables::relatives::Location;
use crate::tables::tilts::{MICROSCOPE, Pick, Site, Tilt, Tomogram, TomogramTable};

/// How far an optics group's copy of a tomogram's value may be from it.
const COPY_TOLERANCE: f64 = 1e-3;
/// Tables marked with an earlier version are RELION 4's, which adds a pixel to each coordinate.
const FIRST_OF_RELION_5: u32 = 50000;

pub struct PickColumns<'a> {
    catalogue: &'a TomogramTable<'a>,
    options: &'a ReadOptions,
    tomogram: Column,
    visible: Option<Column>,
    orientation: Angles,
    origin: [Option<Column>; 3],
    /// 2D stacks need them only for the CTF.
    coordinates: Option<Coordinates>,
    /// For each row of the optics table.
    groups: Vec<Group>,
    from_warp: u32,
}

enum Coordinates {
    CentredAngstrom([Column; 3]),
    /// Coordinates in pixels, and the offset that is added to each.
    Pixels([Column; 3], f64),
}

/// What an optics row says that bears on the tilts.
struct Group {
    /// Its copies of the tomogram's pixel size, and of the values of [`MICROSCOPE`].
    copies: [Option<f64>; 4],
    is_corrected: bool,
}

impl<'a> PickColumns<'a> {
    pub fn find(
        sheet: Sheet,
        optics: Option<Sheet>,
        catalogue: &'a TomogramTable,
        collector: &mut Collector,
    ) -> Result<Self> {
        let options = catalogue.options();
        let is_whole = options.whole_series.is_some();
        ensure!(
            is_whole || optics.is_some_and(|optics| optics.table.has("rlnImagePixelSize")),
            "{}: 2D stacks need an optics table with rlnImagePixelSize",
            sheet.path().display()
        );
        let coordinates =
            (is_whole || options.ctf).then(|| Coordinates::find(sheet, catalogue, collector));
        let groups = optics.map(|optics| Group::read_all(optics, options));
        name_unapplied(sheet, optics, collector)?;
        Ok(Self {
            catalogue,
            options,
            tomogram: sheet.required("rlnTomoName")?,
            visible: sheet.column("rlnTomoVisibleFrames")?,
            orientation: Angles::or_zero(
                sheet,
                [
                    "rlnTomoSubtomogramRot",
                    "rlnTomoSubtomogramTilt",
                    "rlnTomoSubtomogramPsi",
                ],
            )?,
            origin: [
                sheet.column("rlnOriginXAngst")?,
                sheet.column("rlnOriginYAngst")?,
                sheet.column("rlnOriginZAngst")?,
            ],
            coordinates: coordinates.transpose()?,
            groups: groups.transpose()?.unwrap_or_default(),
            from_warp: collector.remark(Notice::WarpSeries),
        })
    }

    /// Completes an entry that was read as if its row were a single particle's.
    pub fn complete<'t>(&self, row: &Row, mut entry: Entry<'t>) -> Result<ParsedRow<'t>> {
        ensure!(
            entry.image.is_none(),
            "the row names one image of a stack, but the table's first row names a whole stack"
        );
        let index = self.catalogue.find(row.text(self.tomogram))?;
        let tomogram = &self.catalogue.tomograms[index as usize];
        let is_whole = self.options.whole_series.is_some();
        let visible = match self.visible {
            Some(column) => visible(row, column, tomogram)?,
            None => vec![true; tomogram.tilts.len()].into(),
        };
        let tilts = tomogram.tilts.iter().zip(&visible);
        let used =
            tilts.filter(|&(tilt, &is_visible)| is_visible && tilt.is_admitted(self.options));
        // One tilt's CTF stands for all of them in the checks that every table gets.
        let scale = |(tilt, _): &(&Tilt, _)| tilt.ctf.scale.abs();
        let Some((strongest, _)) = used.max_by(|a, b| scale(a).total_cmp(&scale(b))) else {
            return Ok(ParsedRow::Disabled);
        };
        if let Some(listed) = entry.optics.listed {
            self.groups[listed as usize].check(tomogram, strongest)?;
        }

        let orientation = self.orientation.rotation(row)?;
        let origin = orientation.as_dmat3() * DVec3::from_array(row.numbers_or_zero(self.origin)?);
        within("the shift", origin.length() as f32, 0.0..=1e5, " Å")?;
        let mut position = DVec3::ZERO;
        if let Some(coordinates) = &self.coordinates {
            let picked = coordinates.read(row, tomogram, &entry)?;
            if is_whole {
                // Rows that were picked at one place have the same images, as copies of a stack do.
                let DVec3 { x, y, z } = picked;
                entry.stack_name = format!("{}@{x},{y},{z}", tomogram.name).into_bytes().into();
                entry.optics.pixel_size_angstrom = Some(tomogram.pixel_size_angstrom);
            }
            position = picked - origin;
            let distance = position.length() as f32;
            within(
                "the distance from the tomogram's centre",
                distance,
                0.0..=1e6,
                " Å",
            )?;
        }
        let pixel_size = entry
            .optics
            .pixel_size_angstrom
            .filter(|_| self.coordinates.is_some());
        entry.relatives.location = pixel_size.and_then(|size| {
            Location::new(
                tomogram.name.as_bytes(),
                (position + origin).into(),
                (position / size).into(),
            )
        });
        let site = Site {
            tomogram: index,
            position_angstrom: position,
            origin_angstrom: origin,
        };
        entry.image = Some(0);
        entry.rotation = orientation * entry.rotation;
        entry.ctf = self.options.ctf.then_some(strongest.ctf);
        entry.optics.beam_tilt = None;
        entry.remarks |= u32::from(self.options.ctf && tomogram.is_from_warp) * self.from_warp;
        entry.pick = Some(Box::new(Pick { site, visible }));
        Ok(ParsedRow::Use(entry))
    }
}

fn visible(row: &Row, column: Column, tomogram: &Tomogram) -> Result<Box<[bool]>> {
    let (tilts, flags) = (tomogram.tilts.len(), row.list(Some(column))?);
    ensure!(
        flags.len() == tilts,
        "rlnTomoVisibleFrames has {} values, but the tomogram {} has {tilts} tilts",
        flags.len(),
        tomogram.name
    );
    ensure!(
        flags.iter().all(|flag| [0.0, 1.0].contains(flag)),
        "rlnTomoVisibleFrames has a value other than 0 and 1"
    );
    Ok(flags.iter().map(|&flag| flag == 1.0).collect())
}

impl Coordinates {
    fn find(sheet: Sheet, catalogue: &TomogramTable, collector: &mut Collector) -> Result<Self> {
        let is_whole = collector.options.whole_series.is_some();
        let centred = [
            "rlnCenteredCoordinateXAngst",
            "rlnCenteredCoordinateYAngst",
            "rlnCenteredCoordinateZAngst",
        ];
        if let Some(columns) = sheet.all_or_none(centred)? {
            return Ok(Self::CentredAngstrom(columns));
        }
        let pixels = sheet.all_or_none(["rlnCoordinateX", "rlnCoordinateY", "rlnCoordinateZ"])?;
        // One pixel of depth barely changes the defocus, so the version matters only to whole series.
        let offset = match sheet.table.version.or(catalogue.version()) {
            _ if !is_whole => 0.0,
            Some(version) if version < FIRST_OF_RELION_5 => 1.0,
            Some(_) => 0.0,
            None => {
                collector
                    .suspicions
                    .push(Suspicion::CoordinatesOfUnknownVersion);
                0.0
            }
        };
        pixels
            .map(|columns| Self::Pixels(columns, offset))
            .ok_or_else(|| {
                let column = format!("{} or rlnCoordinateX", centred[0]);
                let need = match is_whole {
                    true => Need::Setting(Setting::WholeSeries),
                    false => Need::Ctf,
                };
                Error::from(Fault::MissingColumn { column, need }).at(sheet.path())
            })
    }

    /// The point that was picked, in Å from the tomogram's centre.
    fn read(&self, row: &Row, tomogram: &Tomogram, entry: &Entry) -> Result<DVec3> {
        let (columns, offset) = match *self {
            Self::CentredAngstrom(columns) => return Ok(row.numbers(columns)?.into()),
            Self::Pixels(columns, offset) => (columns, offset),
        };
        let size = tomogram.size_pixels.ok_or_else(|| {
            fault!(
                "coordinates in pixels need the size of the tomogram {} (rlnTomoSizeX, Y and Z)",
                tomogram.name
            )
        })?;
        // Warp counts the stacks' pixels, although it gives the size in the tilt images'.
        let of_stacks = entry.optics.pixel_size_angstrom;
        let unit = of_stacks.filter(|_| tomogram.is_from_warp);
        let from_corner = (DVec3::from(row.numbers(columns)?) + offset)
            * unit.unwrap_or(tomogram.pixel_size_angstrom);
        Ok(from_corner - size * tomogram.pixel_size_angstrom / 2.0)
    }
}

impl Group {
    fn labels() -> [&'static str; 4] {
        let [voltage, spherical, contrast] = MICROSCOPE;
        ["rlnTomoTiltSeriesPixelSize", voltage, spherical, contrast]
    }

    fn read_all(optics: Sheet, options: &ReadOptions) -> Result<Vec<Self>> {
        let mut columns = [None; 4];
        let used = if options.ctf { 4 } else { 1 };
        for (column, label) in columns.iter_mut().zip(Self::labels()).take(used) {
            *column = optics.column(label)?;
        }
        let corrected = optics.column(CORRECTED)?;
        let corrected = corrected.filter(|_| options.ctf && options.whole_series.is_none());
        optics.map_rows(MAX_OPTICS_GROUPS, |row| {
            let [a, b, c, d] = columns.map(|column| row.optional(column));
            Ok(Self {
                copies: [a?, b?, c?, d?],
                is_corrected: row.flag_or(corrected, false)?,
            })
        })
    }

    fn check(&self, tomogram: &Tomogram, tilt: &Tilt) -> Result<()> {
        ensure!(
            !self.is_corrected,
            Unsupported,
            "rlnCtfDataAreCtfCorrected marks the stacks as projections of a tomogram, whose CTF cannot be corrected"
        );
        let own = [
            tomogram.pixel_size_angstrom as f32,
            tilt.ctf.voltage_kilovolts,
            tilt.ctf.spherical_aberration_mm,
            tilt.ctf.amplitude_contrast,
        ];
        for ((label, copy), own) in Self::labels().into_iter().zip(self.copies).zip(own) {
            let copy = copy.unwrap_or(own.into());
            ensure!(
                (copy - f64::from(own)).abs() <= COPY_TOLERANCE,
                "{label} is {copy} in the particle's optics group, but {own} for its tomogram, {}",
                tomogram.name
            );
        }
        Ok(())
    }
}

/// Names what would change a single particle's image, and does nothing to a tilt's.
fn name_unapplied(
    particles: Sheet,
    optics: Option<Sheet>,
    collector: &mut Collector,
) -> Result<()> {
    let has_ctf = collector.options.ctf;
    // The tilts have CTFs of their own, and an MTF changes amplitudes alone.
    let mut harmless = Vec::from_iter(
        CTF_LABELS
            .into_iter()
            .filter(|label| particles.table.has(label)),
    );
    if let Some(optics) = optics {
        if let Some(column) = optics.column("rlnMtfFileName")? {
            let names = optics.map_rows(MAX_OPTICS_GROUPS, |row| Ok(row.text(column).to_vec()))?;
            harmless.extend((names.iter().any(|name| *name != names[0])).then_some(column.label));
        }
        let mut suspect = |(label, neutral), suspicion: fn(String) -> Suspicion| {
            if let Some(column) = optics.column(label)? {
                let are_neutral =
                    optics.map_rows(MAX_OPTICS_GROUPS, |row| Ok(row.equals(column, neutral)))?;
                let found = are_neutral
                    .contains(&false)
                    .then(|| suspicion(format!("for tilts, {label}")));
                collector.suspicions.extend(found);
            }
            Ok::<_, Error>(())
        };
        for entry in MAGNIFICATION {
            suspect(entry, Suspicion::NotApplied)?;
        }
        for label in ["rlnBeamTiltX", "rlnBeamTiltY"] {
            suspect((label, 0.0), Suspicion::CtfTermNotApplied)?;
        }
    }
    let harmless = harmless.into_iter().filter(|_| has_ctf);
    (collector.notices).extend(harmless.map(|label| Notice::NotAppliedToTilts(label.into())));
    Ok(())
}
