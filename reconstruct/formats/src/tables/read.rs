//! Reads a table of any kind.

use std::path::{self, Path, PathBuf};

use super::assemble::assemble;
use super::dialects::{StarTable, cryosparc, refuse_settings};
use super::locate::Locator;
use super::names::split_block;
use super::options::{ReadOptions, TiltSign, WholeSeries};
use super::set::{Opening, ParticleSet};
use super::tilts::Project;
use crate::error::{Fault, Result, bail, ensure};
use crate::files::Input;
use crate::records::is_records;
use crate::setting::Setting;
use crate::star::Star;
use crate::threads::in_pool;
use crate::{images, unsupported};

/// Enough of a file to tell its kind by.
const HEAD_BYTES: usize = 64 << 10;

/// Reads a table and checks it against its stacks' headers. The contents decide the format.
///
/// `BLOCK@FILE` reads one block of a STAR file. An optimisation set stands for the particles and
/// the tomograms that it names.
pub fn read_particles(path: &Path, options: &ReadOptions) -> Result<ParticleSet> {
    let (block, path) = block_and_file(path);
    let mut set = read(path, block, options)?;
    set.resolve_suspicions(options, set.source.ctf_is_read)?;
    Ok(set)
}

/// Reads all that any later use of a table may need, so that it is never read again.
///
/// Of the `options`, only those count that say where the files are, which tilts and rows can be used
/// and what the pixel size is. Each use gives its own to [`ParticleSet::narrow`]. Missing stacks, a
/// faulty CTF or split, and suspicious values are no error until a use needs them.
///
/// The half sets are those of the whole table, so they do not depend on what is selected. All
/// paths become absolute. An optics group's `side` is 0 if neither table nor stack gives it.
pub fn open_particles(path: &Path, options: &ReadOptions) -> Result<ParticleSet> {
    let (block, path) = block_and_file(path);
    let absolute = |path: &Option<PathBuf>| path.as_ref().map(path::absolute).transpose();
    let mut whole_series = options.whole_series.clone();
    if let Some(series) = &mut whole_series {
        series.particles = absolute(&series.particles)?;
        series.trajectories = absolute(&series.trajectories)?;
    }
    let opening = Opening {
        path: path::absolute(path)?,
        block: block.map(str::to_owned),
        options: ReadOptions {
            datadir: absolute(&options.datadir)?,
            passthrough: absolute(&options.passthrough)?,
            tomograms: absolute(&options.tomograms)?,
            whole_series,
            max_tilts: options.max_tilts,
            max_dose: options.max_dose,
            skip_bad: options.skip_bad,
            fallback_pixel_size_angstrom: options.fallback_pixel_size_angstrom,
            override_pixel_size_angstrom: options.override_pixel_size_angstrom,
            cs_tilt: Some(TiltSign::Plus),
            for_copy: true,
            is_opening: true,
            ..ReadOptions::default()
        },
    };
    let attempt = |ctf_if_present, halves| {
        opening.read(|options| (options.ctf_if_present, options.halves) = (ctf_if_present, halves))
    };
    let mut set = attempt(true, true).or_else(|_| {
        let bare = attempt(false, false)?;
        Ok::<_, crate::Error>(
            attempt(true, false)
                .or_else(|_| attempt(false, true))
                .unwrap_or(bare),
        )
    })?;
    set.source.opening = Some(opening);
    Ok(set)
}

impl Opening {
    /// Reads the table with some further options.
    pub fn read(&self, add: impl FnOnce(&mut ReadOptions)) -> Result<ParticleSet> {
        let mut options = self.options.clone();
        add(&mut options);
        read(&self.path, self.block.as_deref(), &options)
    }
}

fn block_and_file(path: &Path) -> (Option<&str>, &Path) {
    match path.exists() {
        true => (None, path),
        false => split_block(path),
    }
}

fn read(path: &Path, block: Option<&str>, options: &ReadOptions) -> Result<ParticleSet> {
    let series = options.whole_series.as_ref();
    series.map(WholeSeries::cutting).transpose()?;
    let input = Input::open(path)?;
    let mut locator = Locator::new(path, options.datadir.as_deref())?;
    if options.is_opening {
        locator = locator.absolute()?;
    }
    let head = input.head(HEAD_BYTES)?;
    if is_records(&head) || cryosparc::is_group(&head) {
        let shown = path.display();
        ensure!(
            block.is_none(),
            "{shown} is a cryoSPARC table, which has no blocks"
        );
        return in_pool(|| read_cryosparc(path, input, options, locator));
    }
    let star = outline(input, &head, options)?;
    let project = Project::read(&star, options, &locator)?;
    let Some(particles) = &project.particles else {
        return in_pool(|| read_star(&star, block, &project, options, locator));
    };
    let (star, locator) = (Star::open(particles)?, locator.beside(particles)?);
    let mut set = in_pool(|| read_star(&star, block, &project, options, locator))?;
    set.side_files.push(path.to_owned());
    Ok(set)
}

/// Outlines a STAR file, or says what the file is instead.
fn outline(input: Input, head: &[u8], options: &ReadOptions) -> Result<Star> {
    let path = input.path.clone();
    let shown = path.display();
    let star = match Star::outline(input) {
        Ok(star) => star,
        Err(_) if images::is_images(head) => bail!(
            Unsupported,
            "{shown} is an image stack or a map, not a table; give the STAR, .cs or .xmd table that lists the particles"
        ),
        Err(error) => match unsupported::table(&path, head) {
            Some(kind) => bail!(Unsupported, "{shown} is {kind}"),
            None => return Err(error),
        },
    };
    if options.passthrough.is_some() {
        let problem = format!("goes with a cryoSPARC table, but {shown} is a STAR table");
        let setting = Setting::Passthrough;
        return Err(Fault::Setting { setting, problem }.into());
    }
    Ok(star)
}

fn read_cryosparc(
    path: &Path,
    input: Input,
    options: &ReadOptions,
    locator: Locator,
) -> Result<ParticleSet> {
    refuse_settings(options, path, "is a cryoSPARC table")?;
    let stamp = input.stamp;
    let files = cryosparc::Joined::open(input, options.passthrough.as_deref(), &locator)?;
    let has_ctf = cryosparc::has_ctf(&files);
    let options = options.for_table(has_ctf, files.rows())?;
    let collector = cryosparc::read(path, stamp, files, &options)?;
    assemble(collector, has_ctf, &[], locator)
}

fn read_star(
    star: &Star,
    block: Option<&str>,
    project: &Project,
    options: &ReadOptions,
    locator: Locator,
) -> Result<ParticleSet> {
    let table = StarTable::find(star, block, options, &locator)?;
    let has_ctf = table.has_ctf()?;
    let options = options.for_table(has_ctf, table.rows())?;
    let collector = table.read(project, &options, &locator)?;
    star.input.check_unchanged()?;
    assemble(collector, has_ctf, &star.tables, locator)
}
