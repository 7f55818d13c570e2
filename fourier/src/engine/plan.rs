//! A job that has been checked against its machine, and its run.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::backend::{Batching, Engine};
use super::devices::Devices;
use super::memory::{self, Budget, Machine, Needs};
use super::pipeline::{Feed, join, spawn};
use super::schedule::{self, Queue};
use super::timeline::Timeline;
use super::{ParticleSet, Ranks, finish};
use crate::map::Map;
use crate::model::{Finishing, Imaging, Shape};
use crate::settings::Settings;

/// More readers than this add nothing to one bus.
const MOST_READERS_PER_GPU: usize = 32;
/// The stage in which images are read and inserted.
const STREAMING: &str = "streaming";

/// What a run made.
pub struct Reconstruction {
    pub full: Map,
    pub halves: Option<[Map; 2]>,
    /// The particles left out for a NaN or infinite pixel, in table order.
    pub skipped: Vec<usize>,
    /// From when the first image could be taken until the last was inserted.
    pub streaming: Duration,
    pub stages: Vec<(&'static str, Duration)>,
}

/// The images of one size.
struct Pass {
    shape: Shape,
    batching: Batching,
    images: usize,
}

pub struct Plan<'a> {
    devices: &'a Devices,
    set: ParticleSet<'a>,
    cluster: &'a dyn Ranks,
    finishing: Finishing<'a>,
    /// This process's particles, in reading order, pass after pass.
    order: Vec<u32>,
    passes: Vec<Pass>,
    readers: usize,
    slots: usize,
    needs: Needs,
    notices: Vec<String>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        devices: &'a Devices,
        set: ParticleSet<'a>,
        cluster: &'a dyn Ranks,
        settings: &'a Settings,
        mut order: Vec<u32>,
    ) -> Result<Self> {
        let share = schedule::share_of_rank(&set, &order, cluster.rank(), cluster.ranks());
        order.truncate(share.end);
        order.drain(..share.start);

        let threads = rayon::current_num_threads();
        let mut notices = Vec::new();
        let (gpus, readers, slots) = match devices {
            Devices::Cpu { notice, .. } => {
                notices.extend(notice.clone());
                (None, threads.div_ceil(4), threads.div_ceil(4) + 1)
            }
            Devices::Gpus(gpus) => {
                let readers = threads.div_ceil(gpus.len()).min(MOST_READERS_PER_GPU);
                (
                    Some((gpus.len(), least_free_bytes(gpus)?)),
                    readers,
                    2 * readers,
                )
            }
        };
        let other_pixel_size = |size: f64| (size / settings.pixel_size_angstrom - 1.0).abs() > 1e-3;
        if settings.ewald.is_some()
            && set
                .optics
                .iter()
                .any(|optics| other_pixel_size(optics.pixel_size_angstrom))
        {
            notices.push(
                "as in RELION, the Ewald correction takes the CTF's phase at the map's pixel size, \
                 which is not that of all images; their phases will be wrong"
                    .into(),
            );
        }

        let finishing = Finishing::new(settings);
        let budget = Budget {
            machine: Machine {
                gpus,
                host_bytes: memory::host_bytes(),
                threads,
                slots,
            },
            finishing: &finishing,
            rows: set.particles.len(),
        };
        let (mut passes, mut needs) = (Vec::new(), Needs::default());
        for (side, particles) in schedule::by_side(&set, &order) {
            let shape = Shape::new(set.views(), settings, side);
            let (batching, of_pass) = budget.batching(&shape, particles.len())?;
            needs.host_bytes = needs.host_bytes.max(of_pass.host_bytes);
            needs.device_bytes = needs.device_bytes.max(of_pass.device_bytes);
            passes.push(Pass {
                shape,
                batching,
                images: particles.len(),
            });
        }
        Ok(Self {
            devices,
            set,
            cluster,
            finishing,
            order,
            passes,
            readers,
            slots,
            needs,
            notices,
        })
    }

    /// What the job runs on, in words.
    pub fn devices(&self) -> String {
        match self.cluster.ranks() {
            1 => self.devices.describe(),
            ranks => format!(
                "{ranks} MPI ranks, the first on {}",
                self.devices.describe()
            ),
        }
    }

    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The estimated peak of this process.
    pub fn host_bytes(&self) -> u64 {
        self.needs.host_bytes
    }

    /// The estimated peak on each GPU, with its context; 0 on the CPU.
    pub fn device_bytes(&self) -> u64 {
        match self.devices {
            Devices::Cpu { .. } => 0,
            Devices::Gpus(_) => self.needs.device_bytes + memory::CONTEXT_BYTES,
        }
    }

    /// Runs the job. `progress` is told of particles as they are taken. Under MPI only the first
    /// rank gets the result, and it counts its progress for all.
    pub fn run(&self, progress: &(dyn Fn(usize) + Sync)) -> Result<Option<Reconstruction>> {
        let ranks = self.cluster.ranks();
        let progress = |particles| progress(particles * ranks);
        match self.devices {
            Devices::Cpu { engine, .. } => self.run_on(std::slice::from_ref(engine), &progress),
            Devices::Gpus(gpus) => self.run_on(gpus, &progress),
        }
    }

    fn run_on<E: Engine>(
        &self,
        engines: &[E],
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Option<Reconstruction>> {
        let (cluster, first) = (self.cluster, &engines[0]);
        let mut timeline = Timeline::start();
        let skipped = Mutex::new(Vec::new());
        let mut sums = thread::scope(|scope| {
            let geometry = &self.finishing.geometry;
            let preparing =
                (cluster.rank() == 0).then(|| spawn(scope, || first.prepare_inverse(geometry)));
            let sums = self.accumulate(engines, &skipped, progress, &mut timeline);
            preparing.transpose()?.map(join).transpose().and(sums)
        })?
        .into_iter();

        let mut total = sums.next().unwrap_or_default();
        for of_engine in sums {
            for (total, more) in total.iter_mut().zip(of_engine) {
                first.add(total, &more)?;
            }
        }
        let mut skipped = skipped.into_inner().unwrap_or_else(PoisonError::into_inner);
        if cluster.ranks() > 1 {
            for half in &mut total {
                first.edit(half, &mut |cells| {
                    cluster.sum(bytemuck::cast_slice_mut(cells))
                })?;
            }
            skipped = cluster.gather(skipped);
        }
        timeline.mark("summing");
        if cluster.rank() > 0 {
            return Ok(None);
        }
        ensure!(
            skipped.len() < self.set.particles.len(),
            "{}: every image has a NaN or infinite pixel",
            (self.set.describe)(None)
        );
        skipped.sort_unstable();

        let (full, halves) = finish::maps(first, total, &self.finishing, &mut timeline)?;
        Ok(Some(Reconstruction {
            full,
            halves,
            skipped: skipped.into_iter().map(|index| index as usize).collect(),
            streaming: timeline.spent_on(STREAMING),
            stages: timeline.into_stages(),
        }))
    }

    /// Inserts this process's particles: for each engine, the sums of each half.
    fn accumulate<E: Engine>(
        &self,
        engines: &[E],
        skipped: &Mutex<Vec<u32>>,
        progress: &(dyn Fn(usize) + Sync),
        timeline: &mut Timeline,
    ) -> Result<Vec<Vec<E::Sums>>> {
        let Finishing { settings, geometry } = self.finishing;
        let on_bad = |particle: u32| {
            ensure!(
                settings.skip_bad,
                "{} has a NaN or infinite pixel; --skip-bad leaves such particles out",
                (self.set.describe)(Some(particle as usize))
            );
            skipped
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(particle);
            Ok(())
        };
        let halves = if settings.halves { 2 } else { 1 };
        let zeros = |engine: &E| (0..halves).map(|_| engine.zeros(geometry.grid)).collect();
        let mut sums = engines.iter().map(zeros).collect::<Result<Vec<Vec<_>>>>()?;
        let mut order = &self.order[..];
        for pass in &self.passes {
            let particles;
            (particles, order) = order.split_at(pass.images);
            let feed = &Feed {
                set: &self.set,
                imaging: &Imaging::new(self.set.views(), settings, &pass.shape),
                queue: Queue::new(&self.set, particles, self.readers * engines.len()),
                batching: pass.batching,
                readers: self.readers,
                slots: self.slots,
                on_bad: &on_bad,
                progress,
            };
            let spans = thread::scope(|scope| {
                let feeds = engines.iter().zip(&mut sums);
                let running =
                    feeds.map(|(engine, sums)| spawn(scope, move || feed.run(engine, sums)));
                running
                    .collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .map(join)
                    .collect::<Result<Vec<_>>>()
            })?;
            if let Some([ready, done]) = spans
                .into_iter()
                .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
            {
                timeline.mark_at("set-up", ready);
                timeline.mark_at(STREAMING, done);
            }
        }
        Ok(sums)
    }
}

/// The least memory that one of the engines can count on. Those on one GPU share it.
fn least_free_bytes(gpus: &[impl Engine]) -> Result<u64> {
    let mut least = u64::MAX;
    for context in gpus.iter().map(Engine::context) {
        let sharing = gpus
            .iter()
            .filter(|gpu| gpu.context().device().index == context.device().index);
        least = least.min((context.memory()?.free_bytes / sharing.count()) as u64);
    }
    Ok(least)
}
