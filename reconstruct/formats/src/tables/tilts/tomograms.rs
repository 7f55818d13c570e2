//! The table of tomograms.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use glam::{DVec2, DVec3};
use rayon::prelude::*;

use super::geometry::{Placement, Tilt, Tomogram};
use super::recording::TiltImageColumns;
use super::series::{Series, TiltColumns};
use crate::error::{At, Error, Need, Position, Result, bail, ensure, fault};
use crate::files::{changed, excerpt, path_of};
use crate::limits::{MAX_TILTS, MAX_TOMOGRAMS};
use crate::star::{Column, Row, Sheet, Star, Table};
use crate::tables::locate::Locator;
use crate::tables::options::ReadOptions;
use crate::tables::ranges::{check_pixel_size, within};

pub const MICROSCOPE: [&str; 3] = [
    "rlnVoltage",
    "rlnSphericalAberration",
    "rlnAmplitudeContrast",
];

/// The tomograms of a table, by name. A faulty one matters only once a particle is in it.
pub struct TomogramTable<'a> {
    /// The tomograms that could be read, in the table's order.
    pub tomograms: Vec<Tomogram>,
    /// The table's own file, and those of the tilts.
    pub files: Vec<PathBuf>,
    /// A name's place in `tomograms`, or else its line and its row in the table.
    places: HashMap<Vec<u8>, Result<u32, Listed>>,
    reader: Reader<'a>,
}

/// A row of the table of tomograms, not yet understood.
struct Listed {
    line: u32,
    values: Vec<Vec<u8>>,
}

struct Reader<'a> {
    star: Star,
    /// The first table of each block, or `None` for a name that two blocks have.
    blocks: HashMap<String, Option<usize>>,
    columns: TomogramColumns,
    options: &'a ReadOptions,
    locator: Locator,
}

struct TomogramColumns {
    name: Column,
    pixel_size: Column,
    size: Option<[Column; 3]>,
    frames: Option<Column>,
    file: Option<Column>,
    /// The microscope and the hand, if the CTF is wanted.
    ctf: Option<([Column; 3], Column)>,
    slope: Option<Column>,
    b_factor_per_dose: Option<Column>,
    recordings: Option<TiltImageColumns>,
}

impl<'a> TomogramTable<'a> {
    pub fn read(path: &Path, options: &'a ReadOptions, project: &Locator) -> Result<Self> {
        let star = Star::open_with_many_blocks(path)?;
        let lists_tomograms = |table: &&Table| {
            table.has("rlnTomoName")
                && (table.has("rlnTomoHand") || table.has("rlnTomoTiltSeriesPixelSize"))
        };
        let table = star.tables.iter().find(lists_tomograms).ok_or_else(|| {
            fault!(
                "{} is not a table of tomograms: no block has rlnTomoName and rlnTomoTiltSeriesPixelSize",
                path.display()
            )
        })?;
        let sheet = star.sheet(table)?;
        let columns = TomogramColumns::find(sheet, options)?;
        let listed = list(sheet)?;
        let blocks = star.blocks(is_of_tilts);
        let reader = Reader {
            locator: project.beside(path)?,
            star,
            blocks,
            columns,
            options,
        };
        let outcomes: Vec<_> = listed.par_iter().map(|row| reader.read(row)).collect();
        reader.star.input.check_unchanged()?;

        let (mut tomograms, mut files) = (Vec::new(), vec![path.to_owned()]);
        let mut places = HashMap::default();
        for (row, outcome) in listed.into_iter().zip(outcomes) {
            let (name, line) = (
                row.with(|row| row.text(reader.columns.name).to_vec()),
                row.line,
            );
            if places.contains_key(&name) {
                let fault = fault!("the tomogram {} is listed twice", excerpt(&name));
                return Err(fault.at(Position::Line(line).of(path)));
            }
            let place = outcome.map_err(|_| row).map(|(tomogram, file)| {
                tomograms.push(tomogram);
                files.extend(file);
                tomograms.len() as u32 - 1
            });
            places.insert(name, place);
        }
        Ok(Self {
            tomograms,
            files,
            places,
            reader,
        })
    }

    pub fn options(&self) -> &'a ReadOptions {
        self.reader.options
    }

    /// The version that its file is marked with.
    pub fn version(&self) -> Option<u32> {
        self.reader
            .star
            .tables
            .iter()
            .find_map(|table| table.version)
    }

    /// A tomogram's index, or why it cannot be used.
    pub fn find(&self, name: &[u8]) -> Result<u32> {
        let path = self.reader.star.path();
        match self.places.get(name) {
            Some(Ok(index)) => Ok(*index),
            // Reading the faulty tomogram again gives its error.
            Some(Err(row)) => Err(self.reader.read(row).err().unwrap_or_else(|| {
                changed(path, "names a table of tilts that changed during the run")
            })),
            None => bail!(
                "the tomogram {} is not in {}",
                excerpt(name),
                path.display()
            ),
        }
    }
}

fn list(sheet: Sheet) -> Result<Vec<Listed>> {
    let rows = sheet.table.rows;
    ensure!(
        rows <= MAX_TOMOGRAMS,
        OverLimit,
        "{}: there are {rows} tomograms; the limit is {MAX_TOMOGRAMS}",
        sheet.place(sheet.table.line)
    );
    let (mut listed, mut text) = (Vec::new(), Vec::new());
    for chunk in &sheet.table.chunks {
        sheet.load(chunk, &mut text)?;
        sheet.parse(chunk, &text, |line, row| {
            let values = row.map(|row| Vec::from_iter(row.values().iter().map(|v| v.to_vec())));
            let values = values.at(|| sheet.place(line));
            listed.push(values.map(|values| Listed { line, values }));
        });
    }
    listed.into_iter().collect()
}

impl Listed {
    fn with<T>(&self, visit: impl FnOnce(&Row) -> T) -> T {
        visit(&Row::new(&Vec::from_iter(
            self.values.iter().map(Vec::as_slice),
        )))
    }
}

impl TomogramColumns {
    fn find(sheet: Sheet, options: &ReadOptions) -> Result<Self> {
        let for_ctf = |label| sheet.needed(label, Need::Ctf);
        let ctf = options.ctf.then(|| {
            let [voltage, spherical, contrast] = MICROSCOPE.map(for_ctf);
            Ok::<_, Error>(([voltage?, spherical?, contrast?], for_ctf("rlnTomoHand")?))
        });
        let recordings = options.whole_series.as_ref().map(|_| {
            sheet.required("rlnTomoSizeX")?;
            TiltImageColumns::find(sheet)
        });
        Ok(Self {
            recordings: recordings.transpose()?,
            name: sheet.required("rlnTomoName")?,
            pixel_size: sheet.required("rlnTomoTiltSeriesPixelSize")?,
            size: sheet.all_or_none(["rlnTomoSizeX", "rlnTomoSizeY", "rlnTomoSizeZ"])?,
            frames: sheet.column("rlnTomoFrameCount")?,
            file: sheet.column("rlnTomoTiltSeriesStarFile")?,
            ctf: ctf.transpose()?,
            slope: sheet.column("rlnTomoDefocusSlope")?,
            b_factor_per_dose: sheet.column("rlnCtfBfactorPerElectronDose")?,
        })
    }
}

impl Reader<'_> {
    /// The tomogram, and the file of its tilts if they have their own.
    fn read(&self, listed: &Listed) -> Result<(Tomogram, Option<PathBuf>)> {
        listed
            .with(|row| self.tomogram(row))
            .at(|| Position::Line(listed.line).of(self.star.path()))
    }

    fn tomogram(&self, row: &Row) -> Result<(Tomogram, Option<PathBuf>)> {
        let columns = &self.columns;
        let name = excerpt(row.text(columns.name));
        let pixel_size_angstrom = row.number(columns.pixel_size)?;
        check_pixel_size(pixel_size_angstrom)?;
        let mut series = Series {
            pixel_size_angstrom,
            ..Series::default()
        };
        let mut defocus_per_depth = 0.0;
        if let Some((microscope, hand)) = columns.ctf {
            let (hand, slope) = (row.number(hand)?, row.number_or(columns.slope, 1.0)?);
            ensure!(
                hand.abs() == 1.0,
                "rlnTomoHand is {hand}, but must be 1 or -1"
            );
            within("rlnTomoDefocusSlope", slope as f32, -10.0..=10.0, "")?;
            defocus_per_depth = hand * slope;
            series.microscope = row.numbers(microscope)?;
            series.b_factor_per_dose = row.number_or(columns.b_factor_per_dose, 0.0)?;
        }

        let file = (columns.file.map(|column| path_of(row.text(column))))
            .map(|name| self.locator.find(name))
            .transpose()?;
        let own = file.as_deref().map(Star::open).transpose()?;
        let sheet = self.sheet_of(&name, own.as_ref())?;
        let tilts = self.tilts(sheet, &series)?;
        if let Some(frames) = row.optional(columns.frames)? {
            ensure!(
                frames == tilts.len() as f64,
                "rlnTomoFrameCount is {frames}, but data_{name} lists {} tilts",
                tilts.len()
            );
        }
        let is_from_warp =
            (tilts.iter()).all(|tilt| tilt.placement == Placement::Corner(DVec2::ZERO));
        let size = columns.size.map(|size| row.numbers(size)).transpose()?;
        let recordings = columns.recordings.as_ref().map(|recordings| {
            ensure!(
                !is_from_warp,
                Unsupported,
                "{name} is Warp's export, whose matrices do not say where a particle lies in the tilt images; reconstruct its 2D stacks instead"
            );
            recordings.read(row, sheet, &self.locator)
        });
        let recordings = recordings.transpose()?.unwrap_or_default();
        own.map_or(Ok(()), |star| star.input.check_unchanged())?;
        let tomogram = Tomogram {
            recordings,
            name,
            pixel_size_angstrom,
            size_pixels: size.map(DVec3::from_array),
            defocus_per_depth: defocus_per_depth * if is_from_warp { -1.0 } else { 1.0 },
            is_from_warp,
            tilts,
        };
        Ok((tomogram, file))
    }

    /// The table of a tomogram's tilts: in its `own` file, or else beside the tomograms.
    fn sheet_of<'s>(&'s self, name: &str, own: Option<&'s Star>) -> Result<Sheet<'s>> {
        let (star, index) = match own {
            Some(star) => (star, star.blocks(is_of_tilts).get(name).copied()),
            None => (&self.star, self.blocks.get(name).copied()),
        };
        ensure!(index != Some(None), "two blocks have the name data_{name}");
        let table = index.flatten().map(|index| &star.tables[index]);
        let Some(table) = table.filter(|table| table.rows > 0) else {
            bail!(
                "{} has no block data_{name} that lists the tomogram's tilts",
                star.path().display()
            );
        };
        star.sheet(table)
    }

    fn tilts(&self, sheet: Sheet, series: &Series) -> Result<Vec<Tilt>> {
        let columns = TiltColumns::find(sheet, self.options)?;
        let mut tilts = sheet.map_rows(MAX_TILTS, |row| columns.tilt(row, series))?;
        let mut by_exposure = Vec::from_iter(&mut tilts);
        by_exposure.sort_by(|a, b| a.exposure.total_cmp(&b.exposure));
        for (order, tilt) in by_exposure.into_iter().enumerate() {
            tilt.order = order;
        }
        Ok(tilts)
    }
}

/// A tomogram may be called `global`, like the block that lists it.
fn is_of_tilts(table: &Table) -> bool {
    !table.labels.is_empty() && !table.has("rlnTomoTiltSeriesPixelSize")
}
