//! Local resolution, and a map that is filtered to it, by the rules of `relion_postprocess --locres`.
//!
//! The half maps are compared under soft windows on a lattice, with the correction of [`crate::fsc`]
//! for each window's own part. A voxel gets the mean over the windows, weighted by their height there.
//!
//! Two things keep that quick. A window is transformed in a small cube that is cut around it, not
//! in the whole box. And every window's filter is a sum of the same few bands, one for each shell
//! of that cube, so the whole map is transformed once for each band, not once for each window.

mod cpu;
mod curve;
mod gpu;
mod spread;
mod windows;
mod worker;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

pub use curve::WindowCurve;
pub use spread::Spread;
pub use windows::{MOST_WINDOWS, Windowing};

use crate::error::require;
use crate::fsc::{Fsc, GUARD_SHELLS, Warning};
use crate::memory::{Needs, Room, try_collect};
use crate::sharpen::{Sharpening, mtf_at};
use crate::transform::{Transform, squared_frequencies};
use crate::{Engine, Error, Map, Notice, Observer, Result};
use cpu::CpuWorker;
use curve::{Reading, Sums};
use gpu::GpuWorker;
use windows::Windows;
use worker::{Band, Progress, Worker};

/// The resolution in each voxel, and the map filtered to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LocalResolution {
    /// In Å. It is 0 where no window reaches.
    pub resolution: Map,
    /// The mean of the half maps, sharpened, under each window's own weights and low-pass.
    pub filtered: Map,
    /// The curves of each window.
    pub windows: Vec<WindowCurve>,
    /// Shell j of those curves lies at this over j.
    pub cube_angstrom: f64,
}

/// Local resolution for maps of one size, checked and ready to run.
#[derive(Clone, Debug)]
pub struct LocalPlan {
    windowing: Windowing,
    windows: Windows,
    pixel_size_angstrom: f64,
}

impl LocalPlan {
    /// Lays the windows out in a box. Nothing large is allocated.
    ///
    /// # Errors
    /// If a setting is out of range, the box is too small for two windows, or there would be more
    /// than [`MOST_WINDOWS`].
    pub fn new(side: usize, pixel_size_angstrom: f64, windowing: &Windowing) -> Result<Self> {
        let is_size = pixel_size_angstrom > 0.0 && pixel_size_angstrom.is_finite();
        require(is_size, "pixel_size_angstrom", "must be positive")?;
        Ok(Self {
            windowing: *windowing,
            windows: Windows::new(side, pixel_size_angstrom, windowing)?,
            pixel_size_angstrom,
        })
    }

    /// How many windows there are.
    pub fn windows(&self) -> usize {
        self.windows.centres.len()
    }

    /// The most host memory that [`Self::run`] takes, with its result, but for the cubes that each
    /// thread works in.
    pub fn host_bytes(&self) -> u64 {
        let side = self.windows.side;
        // Two sets of sums, three curves, and the bands' shares.
        let curves = Room::<f64>::new(10 * self.windows() * self.windows.shells());
        // The filtered map, its transform and one band of that; or the three maps at the end.
        curves.bytes() + Room::<f32>::new(side.pow(3)).bytes() + 2 * Transform::bytes(side)
    }

    /// Measures two unfiltered half maps, whose curves are `fsc`. The filtered map gets the MTF and
    /// the choice of weights of `sharpening`, and the B factor that is given here.
    ///
    /// It runs on the engine's first GPU, if there is one. The observer's steps are windows, each of which counts twice.
    ///
    /// # Errors
    /// If the maps are not those of the plan, there is too little memory, or the observer cancels.
    pub fn run(
        &self,
        engine: &Engine,
        halves: [&Map; 2],
        fsc: &Fsc,
        sharpening: &Sharpening,
        b_factor_square_angstrom: f64,
        observer: &dyn Observer,
    ) -> Result<LocalResolution> {
        Map::check_alike(halves)?;
        let side = self.windows.side;
        require(halves[0].side == side, "side", "must be that of the plan")?;
        let fits = fsc.unmasked.correlations().len() == side / 2 + 1;
        require(fits, "fsc", "must be of maps of this size")?;
        sharpening.check()?;
        let filter = Filter {
            sharpening,
            b_factor_square_angstrom,
        };
        let progress = Progress::new(observer, 2 * self.windows());
        let run = |worker: &dyn Worker| self.run_on(worker, halves, fsc, &filter, &progress);
        let on_host = Needs::host(self.host_bytes());
        if let Some(device) = engine.gpus().first() {
            match engine.require(on_host + gpu::needs(&self.windows)) {
                Ok(()) => return engine.install(|| run(&GpuWorker::new(device, &self.windows)?)),
                Err(error @ Error::Memory(_)) if engine.falls_back() => {
                    observer.notice(&Notice::using_cpu(&error))
                }
                Err(error) => return Err(error),
            }
        }
        engine.require(on_host + CpuWorker::needs(&self.windows, engine.threads()))?;
        engine.install(|| run(&CpuWorker::new(&self.windows)))
    }

    fn run_on(
        &self,
        worker: &dyn Worker,
        halves: [&Map; 2],
        fsc: &Fsc,
        filter: &Filter,
        progress: &Progress,
    ) -> Result<LocalResolution> {
        let reading = self.reading(fsc);
        let masked = worker.shell_sums(halves, progress)?;
        let randomised =
            worker.shell_sums(self.randomised(halves, progress)?.each_ref(), progress)?;
        let windows = self.curves(&reading, &masked, &randomised);

        let coarsest = self.windowing.coarsest_angstrom;
        let angstroms = windows.iter().map(|window| window.resolution_angstrom);
        let angstroms = Vec::from_iter(angstroms.map(|own| own.unwrap_or(coarsest).min(coarsest)));
        let bands = self.bands(&reading, &windows, &angstroms, filter);
        let pairs = halves[0].voxels.par_iter().zip(&halves[1].voxels);
        let mean = try_collect(pairs.map(|(first, second)| 0.5 * first + 0.5 * second))?;
        let mut filtered = worker.blend_bands(self.map(mean), &bands, progress)?;

        let heights = worker.blend(&vec![1.0; windows.len()])?;
        let frequencies = angstroms.iter().map(|angstrom| angstrom.recip() as f32);
        let mut resolution = worker.blend(&Vec::from_iter(frequencies))?;
        let voxels = filtered.par_iter_mut().zip(&mut resolution).zip(&heights);
        voxels.for_each(|((density, frequency), &height)| {
            (*density, *frequency) = match *frequency > 0.0 {
                true => (
                    *density / height,
                    (height / *frequency).min(coarsest as f32),
                ),
                false => (0.0, 0.0),
            };
        });
        let is_finite = filtered.par_iter().all(|voxel| voxel.is_finite());
        require(
            is_finite,
            "b_factor",
            "is so negative that the map overflows",
        )?;
        Ok(LocalResolution {
            resolution: self.map(resolution),
            filtered: self.map(filtered),
            windows,
            cube_angstrom: reading.cube_angstrom,
        })
    }

    fn map(&self, voxels: Vec<f32>) -> Map {
        Map {
            side: self.windows.side,
            pixel_size_angstrom: self.pixel_size_angstrom,
            voxels,
        }
    }

    fn box_angstrom(&self) -> f64 {
        self.windows.side as f64 * self.pixel_size_angstrom
    }

    /// The shell of the box from which the phases are random.
    fn first_random_shell(&self) -> usize {
        let shell = self.box_angstrom() / self.windowing.randomise_from_angstrom;
        (shell as usize).clamp(1, self.windows.side)
    }

    fn randomised(&self, halves: [&Map; 2], progress: &Progress) -> Result<[Map; 2]> {
        let side = self.windows.side;
        let unfiltered = vec![1.0; squared_frequencies(side).len()];
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.windowing.seed);
        let mut randomise = |half| -> Result<Map> {
            progress.go_on()?;
            let mut transform = Transform::of(half, None)?;
            transform.randomise(self.first_random_shell(), &mut random);
            let mut voxels = Room::new(side.pow(3)).zeros()?;
            transform.invert_filtered(&unfiltered, &mut voxels);
            Ok(self.map(voxels))
        };
        Ok([randomise(halves[0])?, randomise(halves[1])?])
    }

    fn reading(&self, fsc: &Fsc) -> Reading {
        let Windows { side, cube, .. } = self.windows;
        let last_in_box = fsc.unmasked.measured().len() - 1;
        Reading {
            cube_angstrom: cube as f64 * self.pixel_size_angstrom,
            box_angstrom: self.box_angstrom(),
            first_corrected: ((self.first_random_shell() + GUARD_SHELLS) * cube).div_ceil(side),
            last_shell: last_in_box * (cube / 2) / (side / 2),
            finest_angstrom: self.box_angstrom() / last_in_box as f64,
            independent_share: self.windows.independent_share(),
            is_chance: fsc.warnings().contains(&Warning::Chance),
        }
    }

    fn curves(&self, reading: &Reading, masked: &[Sums], randomised: &[Sums]) -> Vec<WindowCurve> {
        let (middle, shells) = (self.windows.side as i32 / 2, self.windows.shells());
        let sums = masked.chunks(shells).zip(randomised.chunks(shells));
        let curve = |(centre, (masked, randomised)): (&[usize; 3], _)| {
            reading.curve(centre.map(|at| at as i32 - middle), masked, randomised)
        };
        self.windows.centres.iter().zip(sums).map(curve).collect()
    }

    /// The bands that any window keeps a part of. Each rises from the shell before its own and
    /// falls to the one after, so a window's filter runs straight from shell to shell.
    fn bands(
        &self,
        reading: &Reading,
        windows: &[WindowCurve],
        angstroms: &[f64],
        filter: &Filter,
    ) -> Vec<Band> {
        let side = self.windows.side;
        let frequencies = (0..=side * side / 4).map(|at| (at as f64).sqrt() / self.box_angstrom());
        let gain = |frequency| filter.gain(frequency) / side.pow(3) as f64;
        let gains =
            frequencies.map(|frequency| (frequency * reading.cube_angstrom, gain(frequency)));
        let gains = Vec::from_iter(gains);
        let band = |shell: usize| {
            let share = |(window, angstrom): (&WindowCurve, &f64)| {
                let cut_shell = reading.cube_angstrom / angstrom;
                window.gain(shell, cut_shell, filter.sharpening.fsc_weighting) as f32
            };
            let below_next = gains.iter().take_while(|(at, _)| *at < (shell + 1) as f64);
            let own = |&(at, gain): &(f64, f64)| (1.0 - (at - shell as f64).abs()).max(0.0) * gain;
            Band {
                gains: below_next.map(|point| own(point) as f32).collect(),
                shares: windows.iter().zip(angstroms).map(share).collect(),
            }
        };
        let is_used = |band: &Band| band.shares.iter().any(|&share| share > 0.0);
        (0..=reading.last_shell)
            .map(band)
            .take_while(is_used)
            .collect()
    }
}

/// What all windows' filters have in common.
struct Filter<'a> {
    sharpening: &'a Sharpening,
    b_factor_square_angstrom: f64,
}

impl Filter<'_> {
    fn gain(&self, per_angstrom: f64) -> f64 {
        let mtf = self.sharpening.mtf.as_ref();
        (-self.b_factor_square_angstrom * per_angstrom * per_angstrom / 4.0).exp()
            / mtf.map_or(1.0, |mtf| mtf_at(mtf, per_angstrom))
    }
}

impl LocalResolution {
    /// How the resolution is distributed where `mask` is above a half, or else over all voxels that
    /// a window reaches. There is no distribution if no window shows a resolution.
    ///
    /// # Errors
    /// If the mask has another size.
    pub fn spread(&self, mask: Option<&Map>) -> Result<Option<Spread>> {
        Map::check_alike([&self.resolution].into_iter().chain(mask))?;
        let is_resolved = |window: &WindowCurve| window.resolution_angstrom.is_some();
        let any = self.windows.iter().any(is_resolved);
        Ok(any.then(|| Spread::new(&self.resolution, mask)).flatten())
    }
}
