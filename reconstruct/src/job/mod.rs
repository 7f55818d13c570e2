//! A reconstruction from table to files: check, say what will be done, run, write.

mod assessment;
mod compare;
mod console;
mod demo;
mod insertion;
mod progress;
mod recipe;
mod summary;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use cumirror_fourier::{Error, Maps};
use indicatif::HumanCount;
use rayon::prelude::*;

pub use assessment::Assessment;
pub use compare::compare;
pub use console::{Console, to_stderr, to_stdout};
pub use demo::demo;
pub use recipe::{Cutoff, Recipe};

use crate::engine::{Engines, explain_for};
use crate::files::{flag, read_particles};
use crate::formats::{MapFormat, Outputs, ReadOptions, write_map};
use crate::map::Map;
use crate::particles::ParticleSet;
use crate::settings::Settings;
use assessment::Subject;
use insertion::insert;

/// What both forms of the command line ask for.
pub struct Job {
    pub table: PathBuf,
    pub read: ReadOptions,
    pub recipe: Recipe,
    pub finish: Finish,
    pub output: PathBuf,
    /// Present exactly when `read.halves` is set.
    pub halves: Option<Halves>,
}

/// What is done to each finished map.
#[derive(Clone, Copy, Default)]
pub struct Finish {
    pub invert: bool,
    pub flip_hand: bool,
}

/// Where the half maps go, and whether they are compared.
pub struct Halves {
    pub maps: [PathBuf; 2],
    pub assessment: Option<Assessment>,
}

impl Halves {
    /// The half maps, FSC and report that are named after the map `output`.
    pub fn beside(output: &Path, mask: Option<PathBuf>) -> Self {
        let root = output.with_extension("");
        let extension = output.extension().unwrap_or_default().display();
        Self {
            maps: [1, 2].map(|half| with_suffix(&root, &format!("_half{half}.{extension}"))),
            assessment: Some(Assessment::at(&root, mask)),
        }
    }
}

/// The path with `suffix` added to its last part.
pub fn with_suffix(root: &Path, suffix: &str) -> PathBuf {
    let mut path = root.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

impl Job {
    /// Writes every output or none, and returns the full map. Under MPI the first rank alone does.
    pub fn run(&self, engines: &Engines, console: &mut Console) -> Result<Option<Map>> {
        let started = Instant::now();
        let outputs = self.prepare_outputs()?;
        let set = read_particles(&self.table, &self.read)?;
        outputs.spare(&set)?;
        let reading = started.elapsed();

        let settings = self.recipe.settings(&set, &self.read, console)?;
        let mask = match self.assessment() {
            Some(assessment) => {
                assessment.read_mask(settings.side, settings.pixel_size_angstrom, console)?
            }
            None => None,
        };
        summary::state(self, &set, &settings, console);
        set.notices
            .iter()
            .for_each(|notice| console.notice(notice.worded(flag)));
        // The three maps, and the spectra of the two that are compared.
        let maps = if self.assessment().is_some() { 5 } else { 0 };
        let later_bytes = maps * size_of::<f32>() as u64 * (settings.side as u64).pow(3);
        let Some(result) = insert(engines.get()?, &set, &settings, later_bytes, console)? else {
            return Ok(None);
        };
        let inverting = Instant::now();
        let maps = result.sums.into_maps().next().unwrap_or(Err(Error::Empty));
        let mut maps = maps.map_err(|error| explain_for(error, &set, &settings))?;
        let inversion = inverting.elapsed();
        let used = summary::state_skipped(&set, &result.skipped, console);
        console.print_notices();

        let finishing = Instant::now();
        self.write_maps(&mut maps, &outputs)?;
        let resolution = self.assess(&maps, mask.as_ref(), &set, &settings, console, &outputs)?;
        outputs.commit()?;

        let stages = [("table", reading)].into_iter().chain(result.stages);
        for (name, time) in
            stages.chain([("inversion", inversion), ("outputs", finishing.elapsed())])
        {
            console.detail(format_args!("stage {name}: {:.3} s", time.as_secs_f64()));
        }
        if let Some(lines) = resolution {
            to_stdout(lines)?;
        }
        let names: Vec<_> = self
            .targets()
            .map(|path| path.display().to_string())
            .collect();
        console.say(format_args!("Wrote {}", names.join(", ")));
        console.say(format_args!(
            "{} particles in {:.2} s, streamed at {} particles/s",
            HumanCount(used as u64),
            started.elapsed().as_secs_f64(),
            HumanCount((set.particles.len() as f64 / result.streaming.as_secs_f64()) as u64),
        ));
        Ok(Some(maps.full))
    }

    fn assessment(&self) -> Option<&Assessment> {
        self.halves.as_ref()?.assessment.as_ref()
    }

    /// The full map's path, then the half maps'.
    fn map_paths(&self) -> impl Iterator<Item = &Path> {
        let halves = self.halves.iter().flat_map(|halves| &halves.maps);
        [&self.output]
            .into_iter()
            .chain(halves)
            .map(PathBuf::as_path)
    }

    fn targets(&self) -> impl Iterator<Item = &Path> {
        self.map_paths()
            .chain(self.assessment().into_iter().flat_map(Assessment::targets))
    }

    fn prepare_outputs(&self) -> Result<Outputs> {
        MapFormat::of(&self.output)?;
        let inputs = [
            self.recipe.group.file(),
            self.recipe.fsc.as_deref(),
            self.assessment().and_then(Assessment::mask),
        ];
        crate::outputs::prepare(self.targets(), inputs.into_iter().flatten())
    }

    fn write_maps(&self, result: &mut Maps, outputs: &Outputs) -> Result<()> {
        let maps = [&mut result.full]
            .into_iter()
            .chain(result.halves.iter_mut().flatten());
        let maps: Vec<_> = maps.zip(self.map_paths()).collect();
        maps.into_par_iter().try_for_each(|(map, path)| {
            if self.finish.invert {
                map.invert_contrast();
            }
            if self.finish.flip_hand {
                map.flip_hand();
            }
            Ok(outputs.write(path, |out| write_map(map, MapFormat::of(path)?, out))?)
        })
    }

    /// Writes the FSC and the report if they are wanted, and returns the lines on the resolution.
    fn assess(
        &self,
        result: &Maps,
        mask: Option<&Map>,
        set: &ParticleSet,
        settings: &Settings,
        console: &Console,
        outputs: &Outputs,
    ) -> Result<Option<String>> {
        let (Some(assessment), Some(halves)) = (self.assessment(), &result.halves) else {
            return Ok(None);
        };
        let subject = Subject {
            title: &self.output.display().to_string(),
            compared: halves.each_ref(),
            mask,
            last_shell: last_shell(set, settings),
            pictured: &[("Map", &result.full)],
            particles: &set.particles,
        };
        assessment.write(&subject, console, outputs).map(Some)
    }
}

/// The highest shell that the images fill. Past it the halves share only what leaks from below,
/// and would correlate.
fn last_shell(set: &ParticleSet, settings: &Settings) -> usize {
    let sizes = set.optics.iter().map(|optics| optics.pixel_size_angstrom);
    let nyquist_angstrom = 2.0 * sizes.fold(f64::INFINITY, f64::min);
    let nyquist = settings.side as f64 * settings.pixel_size_angstrom / nyquist_angstrom;
    settings.max_radius.min((nyquist + 0.01).max(1.0)) as usize
}
