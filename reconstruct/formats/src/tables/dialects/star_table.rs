//! Which table of a STAR file holds the particles, and whose it is.

use std::path::{Path, PathBuf};

use super::star_rows::label_column;
use super::{relion, tomographic, xmipp};
use crate::error::{Error, Fault, Need, Result, bail, ensure, fault};
use crate::files::{excerpt, path_of};
use crate::images::Stack;
use crate::limits::MAX_OPTICS_GROUPS;
use crate::notice::Notice;
use crate::setting::Setting;
use crate::star::{Row, Sheet, Star, Table};
use crate::tables::collect::Collector;
use crate::tables::locate::Locator;
use crate::tables::names::image_name;
use crate::tables::options::ReadOptions;
use crate::tables::tilts::Project;

/// The table of particles in a STAR file.
pub struct StarTable<'a> {
    star: &'a Star,
    sheet: Sheet<'a>,
    dialect: Dialect,
    claim: Option<StatedContent>,
    /// Another table that lists images.
    other: Option<&'a Table>,
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Relion,
    Tomographic,
    Xmipp,
}

impl<'a> StarTable<'a> {
    /// Finds the particles of the named block, or else of the one that suggests itself.
    pub fn find(
        star: &'a Star,
        block: Option<&str>,
        options: &ReadOptions,
        locator: &Locator,
    ) -> Result<Self> {
        let shown = star.path().display();
        let has_poses = |table: &Table| table.has("rlnAngleRot") || table.has("angleRot");
        let is_whole = options.whole_series.is_some();
        let is_particles = |table: &&Table| {
            let is_picked = table.has("rlnCoordinateX") || table.has("rlnCenteredCoordinateXAngst");
            has_images(table)
                || (options.without_images.is_some() || options.is_opening) && has_poses(table)
                || is_whole && table.has("rlnTomoName") && (is_picked || has_poses(table))
        };
        let candidates: Vec<_> = star.tables_in(block)?.filter(is_particles).collect();
        let usual = candidates
            .iter()
            .find(|table| table.block.eq_ignore_ascii_case("particles"));
        let Some(&table) = usual.or(candidates.first()) else {
            refuse_other_kinds(star, is_whole)?;
            ensure!(
                !is_whole,
                "{shown} is not a table of tomographic particles: no block has rlnTomoName and coordinates"
            );
            match options.without_images {
                Some(_) => {
                    bail!(
                        "{shown} is not a particle table: there is no rlnAngleRot or angleRot column"
                    )
                }
                None => {
                    bail!(
                        "{shown} is not a particle table: there is no rlnImageName or image column"
                    )
                }
            }
        };
        let others = || {
            candidates
                .iter()
                .filter(|other| other.line != table.line && other.rows > 0)
        };
        if let Some(twin) = others().find(|other| other.block.eq_ignore_ascii_case(&table.block)) {
            bail!(
                "{shown}, line {}: a second particle table has the name data_{}; join tables into one loop_",
                twin.line,
                twin.block
            );
        }
        let sheet = star.sheet(table)?;
        let claim = StatedContent::of(star)?;
        let are_flat = match is_whole {
            true => !table.has("rlnTomoName"),
            false => claim.is_none() || first_image_is_flat(sheet, locator)?,
        };
        if are_flat {
            tomographic::refuse_settings(options, star.path(), "lists single images")?;
        } else if !is_whole && claim != Some(StatedContent::TiltStacks) {
            return Err(subtomograms(star.path()));
        }
        // A table that Xmipp has imported may keep RELION's columns beside its own.
        let is_xmipp = match (table.has("rlnImageName"), table.has("image")) {
            (true, has_own) => has_own && table.has("angleRot"),
            (false, has_own) => has_own || table.has("angleRot"),
        };
        let dialect = match are_flat {
            false => Dialect::Tomographic,
            true if is_xmipp => Dialect::Xmipp,
            true => Dialect::Relion,
        };
        let other = others().next().copied();
        Ok(Self {
            star,
            sheet,
            dialect,
            claim,
            other,
        })
    }

    /// Whether the particles, or their optics groups, have a column.
    fn has(&self, label: &str) -> Result<bool> {
        let table = self.sheet.table;
        let optics = match self.dialect {
            Dialect::Xmipp => None,
            _ => relion::find_optics(self.star, table.line)?,
        };
        Ok(table.has(label) || optics.is_some_and(|optics| optics.table.has(label)))
    }

    pub fn rows(&self) -> usize {
        self.sheet.table.rows
    }

    pub fn has_ctf(&self) -> Result<bool> {
        match self.dialect {
            Dialect::Relion => Ok(self.has("rlnDefocusU")? && !self.has_blank_ctf()?),
            Dialect::Tomographic => Ok(true),
            Dialect::Xmipp => Ok(self.has("ctfDefocusU")? || self.has("ctfModel")?),
        }
    }

    /// Whether the CTF's columns only hold a place, as in a table of projections in random poses.
    fn has_blank_ctf(&self) -> Result<bool> {
        let columns = (
            self.sheet.column("rlnDefocusU")?,
            self.sheet.column("rlnCtfScalefactor")?,
        );
        let (Some(defocus), Some(scale)) = columns else {
            return Ok(false);
        };
        let is_blank = |row: &Row| Ok(row.equals(defocus, 0.0) && row.equals(scale, 0.0));
        let mut are_blank = self.sheet.first_row(is_blank)? == Some(true);
        if are_blank {
            self.sheet.for_each_row(&self.sheet.table.chunks, |row| {
                is_blank(row).map(|blank| are_blank &= blank)
            })?;
        }
        Ok(are_blank)
    }

    pub fn read(
        &self,
        project: &Project,
        options: &'a ReadOptions,
        locator: &Locator,
    ) -> Result<Collector<'a>> {
        let (star, sheet) = (self.star, self.sheet);
        if let Some(label) = label_column(options)
            && !self.has(label)?
        {
            let need = options.class_need().filter(|_| label == "rlnClassNumber");
            let (column, need) = (
                excerpt(label.as_bytes()),
                need.unwrap_or(Need::Setting(Setting::Label)),
            );
            return Err(Error::from(Fault::MissingColumn { column, need }).at(star.path()));
        }
        let mut collector = match self.dialect {
            Dialect::Relion => relion::read(star, sheet, None, options, locator)?,
            Dialect::Tomographic => tomographic::read(star, sheet, project, options, locator)?,
            Dialect::Xmipp => xmipp::read(star, sheet, options, locator)?,
        };
        collector.line = sheet.table.line;
        collector.claims_volumes = self.claim == Some(StatedContent::Subtomograms);
        if self.claim.is_some() && self.dialect != Dialect::Tomographic {
            collector.notices.push(Notice::ImagesAreFlat);
        }
        collector
            .notices
            .extend(self.other.map(|other| Notice::OtherBlock {
                read: sheet.table.block.clone(),
                other: other.block.clone(),
            }));
        Ok(collector)
    }
}

fn has_images(table: &Table) -> bool {
    table.has("rlnImageName") || table.has("image")
}

/// Names the files that list no images for us, but are some other program's particles.
fn refuse_other_kinds(star: &Star, is_whole: bool) -> Result<()> {
    let shown = star.path().display();
    let has_prefix = |prefix| star.tables.iter().any(|table| table.has_prefix(prefix));
    ensure!(
        !has_prefix("cisTEM"),
        Unsupported,
        "{shown} is in cisTEM's dialect of STAR, which is not supported; export the particles for RELION"
    );
    ensure!(
        !has_prefix("motl_idx")
            && !star
                .tables
                .iter()
                .any(|table| table.block.eq_ignore_ascii_case("stopgap_motivelist")),
        Unsupported,
        "{shown} is a STOPGAP motive list of subtomograms, which is not supported; give a RELION STAR table of 2D images"
    );
    ensure!(
        !has_prefix("rlnTomoHand") && !has_prefix("rlnTomoTiltSeriesStarFile"),
        "{shown} is a tomography table of tilt series, not of particles; give the optimisation set"
    );
    ensure!(
        is_whole || !has_prefix("rlnTomo"),
        Unsupported,
        "{shown} is a tomography table with no rlnImageName; cut its particles out of the whole tilt series (the command tomo), or extract them as 2D stacks, with relion_tomo_subtomo --stack2d or WarpTools ts_export_particles --2d"
    );
    Ok(())
}

/// What a table's labels say that its images are, if not single 2D ones. Labels outlive
/// conversions, so the images have the last word.
#[derive(Clone, Copy, PartialEq)]
enum StatedContent {
    TiltStacks,
    Subtomograms,
}

impl StatedContent {
    fn of(star: &Star) -> Result<Option<Self>> {
        let has = |label| star.tables.iter().any(|table| table.has(label));
        if has("rlnTomoSubTomosAre2DStacks") {
            let sheet = star.sheet_with("rlnTomoSubTomosAre2DStacks")?;
            let column = sheet.column("rlnTomoSubTomosAre2DStacks")?;
            let are_stacks = sheet.first_row(|row| row.flag_or(column, false))? == Some(true);
            return Ok(Some(if are_stacks {
                Self::TiltStacks
            } else {
                Self::Subtomograms
            }));
        }
        let mut are_volumes = has("rlnCtfImage") && has("rlnCoordinateZ");
        if has("rlnImageDimensionality") {
            let sheet = star.sheet_with("rlnImageDimensionality")?;
            let column = sheet.required("rlnImageDimensionality")?;
            let is_flat = |row: &Row| Ok(row.equals(column, 2.0));
            are_volumes = match has_images(sheet.table) {
                true => sheet.first_row(is_flat)? == Some(false),
                false => sheet.map_rows(MAX_OPTICS_GROUPS, is_flat)?.contains(&false),
            };
        }
        let are_stacks = has("rlnTomoVisibleFrames").then_some(Self::TiltStacks);
        Ok(are_volumes.then_some(Self::Subtomograms).or(are_stacks))
    }
}

pub fn subtomograms(table: &Path) -> Error {
    fault!(
        Unsupported,
        "{} lists 3D subtomograms, which are not supported; extract the particles as 2D stacks, or cut them out of the whole tilt series (the command tomo)",
        table.display()
    )
}

/// Whether the first row names one image of a stack, or a file that holds a single one.
fn first_image_is_flat(sheet: Sheet, locator: &Locator) -> Result<bool> {
    let Some(column) = sheet.column("rlnImageName")?.or(sheet.column("image")?) else {
        return Ok(false);
    };
    let is_flat = sheet.first_row(|row| {
        let (name, image) = image_name(row.text(column))?;
        // A stack of tilts has one image if the others are hidden.
        let only_image = |path: PathBuf| {
            !sheet.table.has("rlnTomoVisibleFrames")
                && Stack::open(&path).is_ok_and(|stack| stack.images == 1)
        };
        Ok(image.is_some() || locator.existing(path_of(name)).is_some_and(only_image))
    })?;
    // A faulty row is reported when its turn comes.
    Ok(is_flat.unwrap_or(!sheet.table.has("rlnTomoVisibleFrames")))
}
