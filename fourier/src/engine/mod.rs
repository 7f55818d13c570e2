//! From particles to maps, on GPUs or on the CPU.

pub mod backend;
mod devices;
mod finish;
mod memory;
mod pipeline;
mod plan;
pub mod schedule;
mod timeline;

use std::sync::LazyLock;
use std::thread;

use anyhow::{Context, Result, anyhow};

use self::devices::Devices;
pub use self::devices::{DeviceChoice, describe_devices};
pub use self::plan::{Plan, Reconstruction};
use crate::images::{ImageSource, StackShape};
use crate::particles::{Optics, Particles, View};
use crate::settings::Settings;

/// Names a view, or all of them.
type Describe<'a> = dyn Fn(Option<usize>) -> String + Sync + 'a;

/// Views with their images.
pub struct ParticleSet<'a> {
    particles: &'a [View],
    optics: &'a [Optics],
    stacks: Vec<StackShape>,
    images: &'a dyn ImageSource,
    describe: &'a Describe<'a>,
}

impl<'a> ParticleSet<'a> {
    fn views(&self) -> Particles<'a> {
        Particles::new(self.particles, self.optics)
    }
}

/// This process's place among several that share a job.
pub trait Ranks: Sync {
    fn rank(&self) -> usize;
    fn ranks(&self) -> usize;
    /// Adds every rank's `values` to the first rank's.
    fn sum(&self, values: &mut [f32]);
    /// Every rank's `values`, one after the other.
    fn gather(&self, values: Vec<u32>) -> Vec<u32>;
}

type Opening = Box<dyn FnOnce() -> Result<Devices> + Send>;

/// The engines of this process, which may still be starting.
pub struct Engines {
    devices: LazyLock<Result<Devices>, Opening>,
}

impl Engines {
    /// Sizes rayon's pool, and opens the devices in the background. Call it before reading the
    /// table: making a context takes as long.
    pub fn start(choice: DeviceChoice, threads: usize, local_rank: Option<usize>) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build_global();
        pool.context("cannot start the worker threads; lower --j")?;
        let opening = thread::Builder::new().spawn(move || Devices::open(choice, local_rank));
        let opening = opening.context("cannot start a thread")?;
        let wait = move || {
            opening
                .join()
                .unwrap_or_else(|_| Err(anyhow!("opening the devices panicked")))
        };
        Ok(Self {
            devices: LazyLock::new(Box::new(wait)),
        })
    }

    /// Checks that the job can run, before any of its memory is taken.
    pub fn plan<'a>(
        &'a self,
        particles: Particles<'a>,
        images: &'a dyn ImageSource,
        describe: &'a Describe<'a>,
        settings: &'a Settings,
        ranks: &'a dyn Ranks,
    ) -> Result<Plan<'a>> {
        let set = ParticleSet {
            particles: particles.views,
            optics: particles.optics,
            stacks: images.stacks(),
            images,
            describe,
        };
        let order = schedule::reading_order(&set);
        let devices = self
            .devices
            .as_ref()
            .map_err(|error| anyhow!("{error:#}"))?;
        Plan::new(devices, set, ranks, settings, order)
    }
}

impl Drop for Engines {
    /// The process must not exit while the driver is starting on another thread.
    fn drop(&mut self) {
        LazyLock::force(&self.devices);
    }
}
