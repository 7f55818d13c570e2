//! RELION's optics table, and the values that may stand either there or in a particle's row.

use cumirror_fourier::{Mtf, Optics};
use foldhash::HashMap;

use crate::curves::read_mtf;
use crate::error::{Result, ensure, fault};
use crate::files::path_of;
use crate::limits::{MAX_CURVE_ROWS, MAX_OPTICS_GROUPS, MAX_SIDE, MAX_ZERNIKE_TERMS};
use crate::star::{Column, Row, Sheet};
use crate::tables::collect::{Collector, Group};
use crate::tables::entry::ImageState;
use crate::tables::locate::Locator;
use crate::tables::options::ReadOptions;
use crate::tables::ranges::{check_magnification, check_pixel_size};

/// The CTF's labels, in the order of [`OpticsValues::ctf`].
pub const CTF_LABELS: [&str; 9] = [
    "rlnDefocusU",
    "rlnDefocusV",
    "rlnDefocusAngle",
    "rlnPhaseShift",
    "rlnVoltage",
    "rlnSphericalAberration",
    "rlnAmplitudeContrast",
    "rlnCtfBfactor",
    "rlnCtfScalefactor",
];

/// Each entry of the magnification matrix, by rows, with its default.
pub const MAGNIFICATION: [(&str, f64); 4] = [
    ("rlnMagMat00", 1.0),
    ("rlnMagMat01", 0.0),
    ("rlnMagMat10", 0.0),
    ("rlnMagMat11", 1.0),
];

pub const PREMULTIPLIED: &str = "rlnCtfDataAreCtfPremultiplied";
pub const PHASE_FLIPPED: &str = "rlnCtfDataArePhaseFlipped";
pub const CORRECTED: &str = "rlnCtfDataAreCtfCorrected";
/// Our own label: `y` where the poses put a two-fold axis of Dn on y, as cryoSPARC's do.
pub const DIHEDRAL_AXIS: &str = "cumirrorDihedralAxis";
/// Our own label: 1 where one map has been subtracted from both half sets.
pub const ONE_REFERENCE: &str = "cumirrorHalvesShareReference";

/// Values that an optics row or a particle's row may give.
#[derive(Clone, Copy, Default)]
pub struct OpticsValues {
    pub pixel_size_angstrom: Option<f64>,
    /// The values of [`CTF_LABELS`], in the table's units.
    pub ctf: [Option<f64>; 9],
    pub beam_tilt_milliradians: [Option<f64>; 2],
    pub state: ImageState,
    /// The size of the pixels that coordinates count.
    pub micrograph_pixel_angstrom: Option<f64>,
}

/// Where one table has the [`OpticsValues`] values.
pub struct OpticsColumns {
    pixel_size: Option<Column>,
    /// The detector's pixel in micrometres, and the magnification.
    detector: Option<(Column, Column)>,
    ctf: [Option<Column>; 9],
    beam_tilt: [Option<Column>; 2],
    /// Premultiplied, phase-flipped and corrected.
    state: [Option<Column>; 3],
}

impl OpticsColumns {
    pub fn find(sheet: Sheet, options: &ReadOptions) -> Result<Self> {
        let mut columns = Self {
            // The second is Warp's and pyem's spelling.
            pixel_size: sheet
                .column("rlnImagePixelSize")?
                .or(sheet.column("rlnPixelSize")?),
            detector: sheet
                .column("rlnDetectorPixelSize")?
                .zip(sheet.column("rlnMagnification")?),
            ctf: [None; 9],
            beam_tilt: [None; 2],
            state: [
                sheet.column(PREMULTIPLIED)?,
                sheet.column(PHASE_FLIPPED)?,
                sheet.column(CORRECTED)?,
            ],
        };
        if options.ctf {
            for (column, label) in columns.ctf.iter_mut().zip(CTF_LABELS) {
                *column = sheet.column(label)?;
            }
            columns.beam_tilt = [sheet.column("rlnBeamTiltX")?, sheet.column("rlnBeamTiltY")?];
        }
        Ok(columns)
    }

    pub fn has_pixel_size(&self) -> bool {
        self.pixel_size.is_some() || self.detector.is_some()
    }

    /// Ignores the columns of a particle table that its optics table overrules.
    pub fn yield_to(&mut self, optics: &Self) {
        if optics.has_pixel_size() {
            (self.pixel_size, self.detector) = (None, None);
        }
        self.beam_tilt = [None; 2];
    }

    /// The row's values, and those of `defaults` for the rest.
    pub fn read(&self, row: &Row, defaults: &OpticsValues) -> Result<OpticsValues> {
        let mut shared = *defaults;
        if let Some(column) = self.pixel_size {
            shared.pixel_size_angstrom = Some(row.number(column)?);
        } else if let Some((detector, magnification)) = self.detector {
            shared.pixel_size_angstrom =
                Some(1e4 * row.number(detector)? / row.number(magnification)?);
        }
        let values = shared
            .ctf
            .iter_mut()
            .chain(&mut shared.beam_tilt_milliradians);
        for (value, column) in values.zip(self.ctf.iter().chain(&self.beam_tilt)) {
            if let Some(column) = column {
                *value = Some(row.number(*column)?);
            }
        }
        let [premultiplied, flipped, corrected] = self.state;
        shared.state.premultiplied |= row.flag_or(premultiplied, false)?;
        shared.state.phase_flipped |= row.flag_or(flipped, false)?;
        shared.state.ctf_corrected |= row.flag_or(corrected, false)?;
        Ok(shared)
    }
}

/// The optics table, as the particles' rows need it.
pub struct OpticsTable {
    pub columns: OpticsColumns,
    pub shared: Vec<OpticsValues>,
    /// From a group's number to its row.
    pub rows: HashMap<i64, u32>,
}

/// Reads the optics table, and gives the collector one group for each of its rows.
pub fn read(
    sheet: Sheet,
    rows_have_pixel_size: bool,
    collector: &mut Collector,
) -> Result<OpticsTable> {
    let options = collector.options;
    let column = |label| sheet.column(label);
    let with_ctf = |label| if options.ctf { column(label) } else { Ok(None) };
    let (number, side) = (column("rlnOpticsGroup")?, column("rlnImageSize")?);
    let micrograph_pixel =
        column("rlnMicrographPixelSize")?.or(column("rlnMicrographOriginalPixelSize")?);
    let (even, odd) = (with_ctf("rlnEvenZernike")?, with_ctf("rlnOddZernike")?);
    let mut magnification = [(None, 0.0); 4];
    for (entry, (label, default)) in magnification.iter_mut().zip(MAGNIFICATION) {
        *entry = (column(label)?, default);
    }
    let mut table = OpticsTable {
        columns: OpticsColumns::find(sheet, options)?,
        shared: Vec::new(),
        rows: HashMap::default(),
    };
    if !rows_have_pixel_size && !table.columns.has_pixel_size() {
        table.columns.pixel_size = micrographs_pixel_size(sheet, collector)?;
    }
    collector.groups = sheet.map_rows(MAX_OPTICS_GROUPS, |row| {
        let index = table.shared.len() as u32;
        let number = number.map_or(Ok(i64::from(index) + 1), |column| row.integer(column))?;
        ensure!(
            table.rows.insert(number, index).is_none(),
            "optics group {number} is listed twice"
        );
        let mut shared = table.columns.read(row, &OpticsValues::default())?;
        shared.micrograph_pixel_angstrom = row
            .optional(micrograph_pixel)
            .ok()
            .flatten()
            .filter(|&size| size > 0.0);
        shared
            .pixel_size_angstrom
            .map_or(Ok(()), check_pixel_size)?;
        table.shared.push(shared);
        read_marks(sheet, row, collector)?;
        let mut optics = Optics::ideal(0, 0.0);
        optics.premultiplied = shared.state.premultiplied;
        optics.magnification = read_magnification(row, magnification)?;
        optics.even_zernike = read_zernike(row, even)?;
        optics.odd_zernike = read_zernike(row, odd)?;
        let side = side.map(|column| read_side(row, column)).transpose()?;
        let mut group = Group::new(optics, side, shared.pixel_size_angstrom);
        group.listed = Some(index);
        Ok(group)
    })?;
    ensure!(
        !collector.groups.is_empty(),
        "{}: the optics table has no rows",
        sheet.place(sheet.table.line)
    );
    Ok(table)
}

/// What RELION takes for the images' pixel size when the optics table has none. A size that the
/// caller gives is more likely to be right, unless it is the same but for rounding.
fn micrographs_pixel_size(sheet: Sheet, collector: &mut Collector) -> Result<Option<Column>> {
    let binned = sheet.column("rlnMicrographPixelSize")?;
    let Some(column) = binned.or(sheet.column("rlnMicrographOriginalPixelSize")?) else {
        return Ok(None);
    };
    let sizes = sheet
        .first_row(|row| row.number(column))?
        .zip(collector.options.given_pixel_size_angstrom());
    if sizes.is_some_and(|(stated, given)| (stated / given - 1.0).abs() > 1e-3) {
        return Ok(None);
    }
    // A pixel size from the caller confirms the micrographs' size.
    collector.has_micrographs_pixel_size = sizes.is_none();
    Ok(Some(column))
}

/// Takes in the marks that tables of our own making carry.
fn read_marks(sheet: Sheet, row: &Row, collector: &mut Collector) -> Result<()> {
    let axis = sheet.column(DIHEDRAL_AXIS)?;
    collector.dihedral_axis_on_y |= axis.is_some_and(|column| row.text(column) == b"y");
    collector.has_one_reference |= row.flag_or(sheet.column(ONE_REFERENCE)?, false)?;
    Ok(())
}

/// Likewise from the first particle, for a table that has no optics table.
pub fn read_marks_of_particles(sheet: Sheet, collector: &mut Collector) -> Result<()> {
    let values = sheet.first_row(|row| {
        Ok(Vec::from_iter(
            row.values().iter().map(|value| value.to_vec()),
        ))
    })?;
    values.map_or(Ok(()), |values| {
        let values = Vec::from_iter(values.iter().map(Vec::as_slice));
        read_marks(sheet, &Row::new(&values), collector)
    })
}

fn read_side(row: &Row, column: Column) -> Result<usize> {
    let side = row.integer(column)?;
    ensure!(
        (2..=MAX_SIDE as i64).contains(&side),
        "rlnImageSize is {side}; the limits are 2 and {MAX_SIDE}"
    );
    Ok(side as usize)
}

fn read_magnification(row: &Row, columns: [(Option<Column>, f64); 4]) -> Result<[[f64; 2]; 2]> {
    let [a, b, c, d] = columns.map(|(column, default)| row.number_or(column, default));
    check_magnification([[a?, b?], [c?, d?]])
}

/// A list of zeros is no aberration, and comes back empty.
fn read_zernike(row: &Row, column: Option<Column>) -> Result<Vec<f64>> {
    let terms = row.list(column)?;
    let label = column.map_or("", |column| column.label);
    ensure!(
        terms.len() <= MAX_ZERNIKE_TERMS,
        OverLimit,
        "{label} has {} terms; the limit is {MAX_ZERNIKE_TERMS}",
        terms.len()
    );
    ensure!(
        terms.iter().all(|term| term.abs() <= 1e9),
        "{label} has a term of more than 1e9 radians"
    );
    Ok(if terms.iter().all(|&term| term == 0.0) {
        Vec::new()
    } else {
        terms
    })
}

/// Groups that all name one file need no correction, and the file is then not even opened.
pub fn attach_mtfs(sheet: Sheet, collector: &mut Collector, locator: &Locator) -> Result<()> {
    let Some(names) = sheet.column("rlnMtfFileName")? else {
        return Ok(());
    };
    let (mut first, mut differ) = (None, false);
    sheet.map_rows(MAX_OPTICS_GROUPS, |row| {
        differ |= first.get_or_insert_with(|| row.text(names).to_vec()) != row.text(names);
        Ok(())
    })?;
    if !differ {
        return Ok(());
    }
    let detector_pixel = sheet.column("rlnMicrographOriginalPixelSize")?;
    let mut curves: HashMap<Vec<u8>, Vec<(f64, f64)>> = HashMap::default();
    let mut total_rows = 0;
    let mtfs = sheet.map_rows(MAX_OPTICS_GROUPS, |row| {
        let name = row.text(names);
        ensure!(
            !name.is_empty(),
            "rlnMtfFileName is empty, although other groups have one"
        );
        let pixel_size = row.optional(detector_pixel)?.ok_or_else(|| {
            fault!("groups with different MTF files need a rlnMicrographOriginalPixelSize column")
        })?;
        check_pixel_size(pixel_size)?;
        if !curves.contains_key(name) {
            let path = locator.find(path_of(name))?;
            curves.insert(name.to_vec(), read_mtf(&path)?);
            collector.side_files.push(path);
        }
        let curve = &curves[name];
        total_rows += curve.len();
        ensure!(
            total_rows <= 1000 * MAX_CURVE_ROWS,
            OverLimit,
            "the groups' MTF curves together have more rows than the limit of {}",
            1000 * MAX_CURVE_ROWS
        );
        Ok(Mtf {
            frequencies_per_angstrom: curve
                .iter()
                .map(|(frequency, _)| frequency / pixel_size)
                .collect(),
            values: curve.iter().map(|&(_, value)| value).collect(),
        })
    })?;
    for (group, mtf) in collector.groups.iter_mut().zip(mtfs) {
        group.optics.mtf = Some(mtf);
    }
    Ok(())
}
