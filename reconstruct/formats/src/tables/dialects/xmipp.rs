//! Xmipp's particle tables: `.xmd` and `.sel`.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cumirror_fourier::Ctf;
use foldhash::HashMap;
use glam::{Mat3, Vec3};

use super::star_rows::{Angles, SelectionColumns, UnappliedColumns, collect_rows, collector_for};
use crate::error::{Need, Result, ensure, fault};
use crate::files::path_of;
use crate::notice::Notice;
use crate::star::{Column, Row, Sheet, Star};
use crate::suspicion::Suspicion;
use crate::tables::collect::Collector;
use crate::tables::entry::{Entry, OpticsKey, ParsedRow};
use crate::tables::locate::Locator;
use crate::tables::names::{image_name, split_block};
use crate::tables::options::ReadOptions;
use crate::tables::program::Program;
use crate::tables::relatives::Relatives;

/// Where not zero, these give Xmipp's CTF an envelope.
const ENVELOPE_LABELS: [&str; 6] = [
    "ctfChromaticAberration",
    "ctfEnergyLoss",
    "ctfLensStability",
    "ctfConvergenceCone",
    "ctfLongitudinalDisplacement",
    "ctfTransversalDisplacement",
];

pub fn read<'a>(
    star: &'a Star,
    sheet: Sheet<'a>,
    options: &'a ReadOptions,
    locator: &Locator,
) -> Result<Collector<'a>> {
    let mut collector = collector_for(star, sheet, Program::Xmipp, options)?;
    let columns = Columns::find(sheet, &mut collector)?;
    collect_rows(sheet, &mut collector, |row| columns.parse_row(row, locator))?;
    if let CtfSource::Files(models) = columns.ctf {
        let mut paths: Vec<_> = models.cache().drain().map(|(_, (path, _))| path).collect();
        paths.sort();
        collector.side_files.extend(paths);
    }
    Ok(collector)
}

struct Columns {
    /// Missing only where the images are not wanted.
    image: Option<Column>,
    enabled: Option<Column>,
    angles: Angles,
    shift: [Option<Column>; 2],
    flip: Option<Column>,
    pixel_size: Option<Column>,
    choices: SelectionColumns,
    ctf: CtfSource,
    unapplied: UnappliedColumns,
}

enum CtfSource {
    NotWanted,
    Rows(Box<CtfColumns>),
    Files(ModelFiles),
}

impl Columns {
    fn find(sheet: Sheet, collector: &mut Collector) -> Result<Self> {
        let has = |label| sheet.table.has(label);
        ensure!(
            has("angleRot") || !has("transformMatrix"),
            Unsupported,
            "{}: poses in a transformMatrix column are not supported; write them as angleRot, angleTilt and anglePsi",
            sheet.path().display()
        );
        let mut unapplied = UnappliedColumns::default();
        unapplied.watch(sheet, "scale", 1.0, Suspicion::NotApplied, collector)?;
        // No matrix equals the neutral number, so this column is always reported.
        unapplied.watch(
            sheet,
            "transformMatrix",
            f64::NAN,
            Suspicion::NotApplied,
            collector,
        )?;
        let model = sheet.column("ctfModel")?.filter(|_| !has("ctfDefocusU"));
        let (options, has_ctf) = (collector.options, model.is_some() || has("ctfDefocusU"));
        let ctf = if !(options.ctf || options.for_copy && has_ctf && !options.is_opening) {
            CtfSource::NotWanted
        } else if let Some(column) = model {
            CtfSource::Files(ModelFiles {
                column,
                remarks: CtfRemarks::register(collector),
                cache: Mutex::default(),
            })
        } else {
            CtfSource::Rows(CtfColumns::find(sheet, CtfRemarks::register(collector))?.into())
        };
        let angles = Angles::find(sheet, ["angleRot", "angleTilt", "anglePsi"])?;
        angles.suspect_missing_psi("anglePsi", collector);
        Ok(Self {
            image: sheet.column("image")?,
            enabled: sheet.column("enabled")?,
            angles,
            shift: [sheet.column("shiftX")?, sheet.column("shiftY")?],
            flip: sheet.column("flip")?,
            pixel_size: pixel_size_column(sheet)?,
            choices: SelectionColumns::find(sheet, collector.options)?,
            ctf,
            unapplied,
        })
    }

    fn parse_row<'t>(&self, row: &Row<'_, 't>, locator: &Locator) -> Result<ParsedRow<'t>> {
        if !row.flag_or(self.enabled, true)? {
            return Ok(ParsedRow::Disabled);
        }
        if !self.choices.selects(row)? {
            return Ok(ParsedRow::Unselected(self.choices.tags(row)));
        }
        let (stack_name, image) = image_name(self.image.map_or(b"", |column| row.text(column)))?;
        let model = match &self.ctf {
            CtfSource::NotWanted => None,
            CtfSource::Rows(columns) => Some(columns.read(row)?),
            CtfSource::Files(files) => Some(files.read(row, locator)?),
        };
        let of_model = model.and_then(|model| model.pixel_size_angstrom);
        let mut entry = Entry {
            stack_name: stack_name.into(),
            image,
            optics: OpticsKey {
                pixel_size_angstrom: row.optional(self.pixel_size)?.or(of_model),
                ..OpticsKey::default()
            },
            rotation: self.angles.rotation(row)?,
            shift_pixels: [
                row.number_or(self.shift[0], 0.0)? as f32,
                row.number_or(self.shift[1], 0.0)? as f32,
            ],
            ctf: model.map(|model| model.ctf),
            weight: self.choices.weight(row)?,
            tags: self.choices.checked_tags(row)?,
            relatives: Relatives::default(),
            label: self.choices.label(row),
            pick: None,
            remarks: self.unapplied.remarks(row) | model.map_or(0, |model| model.remarks),
        };
        if row.flag_or(self.flip, false)? {
            mirror(&mut entry);
        }
        Ok(ParsedRow::Use(entry))
    }
}

/// The row describes the image with x negated. This makes it describe the image as it is stored.
fn mirror(entry: &mut Entry) {
    // Negating the viewing direction too keeps a proper rotation, and changes no projection.
    entry.rotation = Mat3::from_diagonal(Vec3::new(-1.0, 1.0, -1.0)) * entry.rotation;
    entry.shift_pixels[0] *= -1.0;
    if let Some(ctf) = &mut entry.ctf {
        ctf.defocus_angle_radians *= -1.0;
    }
}

fn pixel_size_column(sheet: Sheet) -> Result<Option<Column>> {
    Ok(sheet
        .column("ctfSamplingRate")?
        .or(sheet.column("samplingRate")?))
}

/// A CTF from a particle's row or from a `ctfModel` file.
#[derive(Clone, Copy)]
struct Model {
    ctf: Ctf,
    pixel_size_angstrom: Option<f64>,
    remarks: u32,
}

#[derive(Clone, Copy)]
struct CtfRemarks {
    envelope: u32,
    phase_plate_on: u32,
    phase_plate_off: u32,
    no_spherical_aberration: u32,
    no_amplitude_contrast: u32,
}

impl CtfRemarks {
    fn register(collector: &mut Collector) -> Self {
        Self {
            envelope: collector.remark(Notice::EnvelopeNotApplied),
            phase_plate_on: collector.remark(Notice::PhasePlateRadiusNotApplied),
            phase_plate_off: collector.suspect(Suspicion::PhasePlateOff),
            no_spherical_aberration: collector.suspect(Suspicion::ctf_value_missing(
                "spherical aberration",
                "ctfSphericalAberration",
            )),
            no_amplitude_contrast: collector
                .suspect(Suspicion::ctf_value_missing("amplitude contrast", "ctfQ0")),
        }
    }
}

struct CtfColumns {
    defocus_u: Column,
    defocus_v: Option<Column>,
    angle: Option<Column>,
    voltage: Column,
    spherical_aberration: Option<Column>,
    amplitude_contrast: Option<Column>,
    gain: Option<Column>,
    phase_shift: Option<Column>,
    phase_plate_radius: Option<Column>,
    pixel_size: Option<Column>,
    envelope: Vec<Column>,
    remarks: CtfRemarks,
}

impl CtfColumns {
    fn find(sheet: Sheet, remarks: CtfRemarks) -> Result<Self> {
        let envelope = ENVELOPE_LABELS
            .iter()
            .filter_map(|label| sheet.column(label).transpose());
        Ok(Self {
            defocus_u: sheet.needed("ctfDefocusU", Need::Ctf)?,
            defocus_v: sheet.column("ctfDefocusV")?,
            angle: sheet.column("ctfDefocusAngle")?,
            voltage: sheet.needed("ctfVoltage", Need::Ctf)?,
            spherical_aberration: sheet.column("ctfSphericalAberration")?,
            amplitude_contrast: sheet.column("ctfQ0")?,
            gain: sheet.column("ctfK")?,
            phase_shift: sheet.column("ctfVPPphaseshift")?,
            phase_plate_radius: sheet.column("ctfVPPRadius")?,
            pixel_size: pixel_size_column(sheet)?,
            envelope: envelope.collect::<Result<_>>()?,
            remarks,
        })
    }

    fn read(&self, row: &Row) -> Result<Model> {
        let defocus_u = row.number(self.defocus_u)?;
        let phase_shift = row.number_or(self.phase_shift, 0.0)?;
        let has_plate = row.number_or(self.phase_plate_radius, 0.0)? != 0.0;
        let has_envelope = self.envelope.iter().any(|&column| !row.equals(column, 0.0));
        let remarks = [
            (has_envelope, self.remarks.envelope),
            (phase_shift != 0.0 && has_plate, self.remarks.phase_plate_on),
            (
                phase_shift != 0.0 && !has_plate,
                self.remarks.phase_plate_off,
            ),
            (
                self.spherical_aberration.is_none(),
                self.remarks.no_spherical_aberration,
            ),
            (
                self.amplitude_contrast.is_none(),
                self.remarks.no_amplitude_contrast,
            ),
        ];
        Ok(Model {
            ctf: Ctf {
                defocus_u_angstrom: defocus_u as f32,
                defocus_v_angstrom: row.number_or(self.defocus_v, defocus_u)? as f32,
                defocus_angle_radians: row.number_or(self.angle, 0.0)?.to_radians() as f32,
                phase_shift_radians: if has_plate { phase_shift as f32 } else { 0.0 },
                voltage_kilovolts: row.number(self.voltage)? as f32,
                spherical_aberration_mm: row.number_or(self.spherical_aberration, 0.0)? as f32,
                amplitude_contrast: row.number_or(self.amplitude_contrast, 0.0)? as f32,
                b_factor_square_angstrom: 0.0,
                scale: row.number_or(self.gain, 1.0)? as f32,
            },
            pixel_size_angstrom: row.optional(self.pixel_size)?,
            remarks: remarks
                .iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, bit)| bit)
                .sum(),
        })
    }
}

/// The files that a `ctfModel` column names. Many rows share each.
struct ModelFiles {
    column: Column,
    remarks: CtfRemarks,
    cache: Mutex<ModelsByName>,
}

type ModelsByName = HashMap<Vec<u8>, (PathBuf, Model)>;

impl ModelFiles {
    fn cache(&self) -> MutexGuard<'_, ModelsByName> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&self, row: &Row, locator: &Locator) -> Result<Model> {
        let name = row.text(self.column);
        if let Some(&(_, model)) = self.cache().get(name) {
            return Ok(model);
        }
        let (block, file) = split_block(path_of(name));
        let path = locator.find(file)?;
        let star = Star::open(&path)?;
        let sheet = star.sheet_in(block, "ctfDefocusU")?;
        let columns = CtfColumns::find(sheet, self.remarks)?;
        let models = sheet.map_rows(1, |row| columns.read(row))?;
        let model = *models
            .first()
            .ok_or_else(|| fault!("{}: the CTF table has no rows", path.display()))?;
        self.cache().insert(name.to_vec(), (path, model));
        Ok(model)
    }
}
