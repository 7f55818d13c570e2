//! How an insertion and its maps are fitted to the memory: in how many parts, bands and batches.
//!
//! Parts and batches change how the sums are rounded, and the number of threads must not. So they are
//! chosen as if for one thread, with a margin, and then as many threads as fit are used.

use std::ops::Range;

use super::finish::{self, BANDS};
use super::uploads;
use crate::backend::{Backend, Batching};
use crate::cpu::Cpu;
use crate::engine::Free;
use crate::memory::{MIB, Needs, Shortage};
use crate::model::{Finishing, Part, Row, Shape};
use crate::settings::GROUPS;

/// With more parts, the outer ones would be so thin that they held mostly border.
const MAX_PARTS: usize = 64;
const MAX_BANDS: usize = BANDS[BANDS.len() - 1];
/// A batch is never smaller than the usual one divided by this. Sweeping the grid once for every few
/// images would take many times as long as all the rest, to save a few percent of the memory.
const MAX_SHRINK: usize = 32;
/// What the allocator keeps of each further thread's workspace, and of its share of the readers' stacks.
const KEPT_BYTES_PER_THREAD: u64 = 2 * MIB;

/// Where the sums are while images are inserted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// On the back end, whole.
    Whole,
    /// This many parts take turns, and each is turned into voxels.
    Passes(usize),
    /// This many parts take turns, and each is added to sums on the host.
    OnHost(usize),
}

impl Placement {
    pub fn in_passes(finishing: &Finishing<'_>) -> impl Iterator<Item = Self> + use<> {
        // Iterative gridding reaches across the whole grid.
        let most = if finishing.gridding_rounds().is_some() {
            1
        } else {
            MAX_PARTS
        };
        std::iter::once(Self::Whole).chain((2..=most).map(Self::Passes))
    }

    pub fn on_host() -> impl Iterator<Item = Self> {
        (1..=MAX_PARTS).map(Self::OnHost)
    }

    fn parts(self, finishing: &Finishing<'_>) -> Vec<Part> {
        let grid = finishing.geometry.grid;
        match self {
            Self::Whole => vec![Part::whole(grid)],
            Self::Passes(count) => finishing.parts(count),
            Self::OnHost(count) => Part::split(grid, count, 0),
        }
    }
}

/// How an input is fitted to the memory.
pub struct MemoryPlan {
    pub placement: Placement,
    pub parts: Vec<Part>,
    pub bands: usize,
    /// One for each size of image.
    pub batchings: Vec<Batching>,
    /// What is added to the memory in use.
    pub needs: Needs,
}

/// All that decides how much memory an insertion takes.
pub struct Budget<'a, B> {
    /// The CPU, or one or more GPUs.
    pub backends: &'a [B],
    pub cpu: &'a Cpu,
    pub finishing: Finishing<'a>,
    /// Each size of image, and the places of its images in the reading order.
    pub sizes: &'a [(Shape, Range<usize>)],
    /// Whether the images go through a ring of uploads.
    pub is_uploaded: bool,
    /// What each back end's ring of frames takes, if the images are cut out of such.
    pub frames: Needs,
    /// The threads that work for each back end.
    pub threads: usize,
    pub groups: u32,
    /// What the sums of earlier insertions take.
    pub held: Needs,
}

/// What a back end keeps for `count` sums of `part`.
pub fn kept(backend: &impl Backend, finishing: &Finishing<'_>, part: &Part, count: usize) -> Needs {
    backend.sums_needs(part) * count
        + part.rows::<Row>().on_host()
        + backend.inverter_needs(&finishing.geometry)
}

fn largest(parts: &[Part], needs: impl Fn(&Part) -> Needs) -> Needs {
    parts.iter().map(needs).fold(Needs::default(), Needs::then)
}

/// Adds a margin, so that what is planned for one thread leaves room for more.
fn with_margin(needs: Needs) -> Needs {
    needs + needs.map(|bytes| (bytes / 16).min(256 * MIB))
}

/// `value`, three quarters of it and so on, down to `least`.
fn reductions(value: usize, least: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(value), move |&value| {
        (value > least).then(|| (value * 3 / 4).max(least))
    })
}

/// The first of `choices` that fits, or else what the last one lacks.
pub fn first_fit<T, F>(
    choices: impl IntoIterator<Item = T>,
    mut fit: impl FnMut(T) -> Result<F, Shortage>,
) -> Result<F, Shortage> {
    let mut choices = choices.into_iter();
    let first = fit(choices.next().expect("there is always a choice"));
    choices.fold(first, |found, choice| found.or_else(|_| fit(choice)))
}

impl<B: Backend> Budget<'_, B> {
    /// The fastest of `choices` that fits. They come in the order of their passes.
    pub fn fit(&self, choices: &[Placement], free: Free) -> Result<MemoryPlan, Shortage> {
        let fit_as = |placement| self.fit_as(placement, MAX_SHRINK, free);
        let mut fit = fit_as(choices[0]);
        let cost_of = |plan: &MemoryPlan| {
            self.cost(
                plan.parts.len(),
                plan.batchings.iter().map(|batching| batching.batch),
            )
        };
        for &placement in &choices[1..] {
            let best = fit.as_ref().map_or(usize::MAX, cost_of);
            let usual = (self.sizes.iter()).map(|(shape, images)| self.usual_batch(shape, images));
            // Even with the usual batches, this many passes would take longer.
            if self.cost(placement.parts(&self.finishing).len(), usual) >= best {
                break;
            }
            if let Some(better) = fit_as(placement).ok().filter(|next| cost_of(next) < best) {
                fit = Ok(better);
            }
        }
        // The shortage is that of one step of one choice. A refusal names the least that would do.
        fit.map_err(|shortage| {
            let least = self.least_needs(choices[choices.len() - 1]);
            free.besides(self.held)
                .require(least)
                .err()
                .unwrap_or(shortage)
        })
    }

    /// Roughly how long this many passes take, with these batches for each size of image. The unit is
    /// the time to read and transform one image. The factors were measured on the CPU.
    fn cost(&self, passes: usize, batches: impl Iterator<Item = usize>) -> usize {
        let costs = self
            .sizes
            .iter()
            .zip(batches)
            .map(|((shape, images), batch)| {
                let sweep = self.sums()
                    * self.backends[0]
                        .usual_batch(shape)
                        .div_ceil(B::SWEEPS_PER_BATCH);
                // Bricks reach across the borders, so each further part adds about a fifth of a sweep.
                let sweeps = images.len().div_ceil(batch) * sweep * (passes + 4) / 5;
                // Turning a part into voxels takes at least as long as two sweeps.
                passes * (images.len() + 2 * sweep) + sweeps
            });
        costs.sum()
    }

    fn least_needs(&self, placement: Placement) -> Needs {
        largest(&placement.parts(&self.finishing), |part| {
            let finishing = self.finishing_needs(placement, part, MAX_BANDS);
            let sizes = self.sizes.iter().map(|(shape, images)| {
                let least = self.usual_batch(shape, images).div_ceil(MAX_SHRINK);
                let batching = self.batching(shape, least, 1);
                with_margin(self.inserting_needs(placement, part, shape, batching))
                    .then(finishing + self.allocator_leftovers(shape, batching))
            });
            sizes.fold(finishing, Needs::then)
        })
    }

    /// The most groups that leave the sums whole and the batches as usual. At least 1.
    pub fn most_groups(mut self, free: Free) -> u32 {
        let fitting = Vec::from_iter(GROUPS).partition_point(|&groups| {
            self.groups = groups;
            self.fit_as(Placement::Whole, 1, free).is_ok()
        });
        fitting.max(1) as u32
    }

    /// Fits one placement, with batches of at least the usual size divided by `shrink`.
    fn fit_as(
        &self,
        placement: Placement,
        shrink: usize,
        free: Free,
    ) -> Result<MemoryPlan, Shortage> {
        let parts = placement.parts(&self.finishing);
        let free = free.besides(self.held);
        let check = |needs| free.require(needs).map(|()| needs);
        let finishing =
            |bands| largest(&parts, |part| self.finishing_needs(placement, part, bands));
        let leanest = check(finishing(MAX_BANDS))?;
        let (mut batchings, mut needs, mut left) = (Vec::new(), Needs::default(), Needs::default());
        for (shape, images) in self.sizes {
            let inserting = |batch, threads| {
                let batching = self.batching(shape, batch, threads);
                largest(&parts, |part| {
                    self.inserting_needs(placement, part, shape, batching)
                })
            };
            let left_by = |batch, threads| {
                self.allocator_leftovers(shape, self.batching(shape, batch, threads))
            };
            let usual = self.usual_batch(shape, images);
            let batch = first_fit(reductions(usual, usual.div_ceil(shrink)), |batch| {
                check(leanest + left_by(batch, 1))?;
                check(with_margin(inserting(batch, 1))).map(|_| batch)
            })?;
            let (threads, inserting) = first_fit(reductions(self.threads, 1), |threads| {
                check(leanest + left_by(batch, threads))?;
                Ok((threads, check(inserting(batch, threads))?))
            })?;
            batchings.push(self.batching(shape, batch, threads));
            needs = needs.then(inserting);
            left = left.then(left_by(batch, threads));
        }
        let bands = first_fit(BANDS, |bands| check(finishing(bands) + left).map(|_| bands))?;
        let needs = needs.then(finishing(bands)).beyond(self.held);
        Ok(MemoryPlan {
            placement,
            parts,
            bands,
            batchings,
            needs,
        })
    }

    /// The size of a batch where memory is no object. Every back end is left one.
    fn usual_batch(&self, shape: &Shape, images: &Range<usize>) -> usize {
        let share = images.len().div_ceil(self.backends.len());
        self.backends[0].usual_batch(shape).min(share)
    }

    fn batching(&self, shape: &Shape, batch: usize, threads: usize) -> Batching {
        self.backends[0].batching(shape, batch, threads)
    }

    /// The voxels of one group.
    fn maps(&self) -> Needs {
        let maps = self.finishing.settings.maps_per_group();
        self.finishing.geometry.voxels().on_host() * maps
    }

    fn sums(&self) -> usize {
        self.groups as usize * self.finishing.settings.sums_per_group()
    }

    /// What stays on the host from one part to the next.
    fn kept_between_passes(&self, placement: Placement) -> Needs {
        let whole = Part::whole(self.finishing.geometry.grid);
        match placement {
            Placement::Whole => Needs::default(),
            Placement::Passes(_) => self.maps() * self.groups as usize,
            Placement::OnHost(_) => kept(self.cpu, &self.finishing, &whole, self.sums()),
        }
    }

    fn inserting_needs(
        &self,
        placement: Placement,
        part: &Part,
        shape: &Shape,
        batching: Batching,
    ) -> Needs {
        let first = &self.backends[0];
        let mut each = kept(first, &self.finishing, part, self.sums())
            + self.ring_needs(shape, batching)
            + self.frames
            + first.inserter_needs(shape, part.held, batching);
        each.host_bytes = (each * self.backends.len()).host_bytes;
        each + shape.aberration_tables().on_host() + self.kept_between_passes(placement)
    }

    fn ring_needs(&self, shape: &Shape, batching: Batching) -> Needs {
        uploads::needs(shape, batching, self.backends[0].feeding(batching))
            * self.is_uploaded.into()
    }

    /// What the allocator may still hold of an insertion when the maps are made.
    fn allocator_leftovers(&self, shape: &Shape, batching: Batching) -> Needs {
        let each = Needs::host(self.ring_needs(shape, batching).host_bytes)
            + Needs::host(KEPT_BYTES_PER_THREAD) * (batching.threads - 1);
        each * self.backends.len()
    }

    fn finishing_needs(&self, placement: Placement, part: &Part, bands: usize) -> Needs {
        let (first, finishing) = (&self.backends[0], &self.finishing);
        // Another GPU's sums are copied over before they are added.
        let gathering = first.sums_needs(part) * (self.backends.len() > 1).into();
        let whole = Part::whole(part.grid);
        let working = match placement {
            Placement::Whole => finish::needs(first, finishing, part, bands) + self.maps(),
            Placement::Passes(_) => finish::needs(first, finishing, part, bands),
            Placement::OnHost(_) => finish::needs(self.cpu, finishing, &whole, bands) + self.maps(),
        };
        kept(first, finishing, part, self.sums())
            + self.kept_between_passes(placement)
            + gathering.then(working)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Devices, Engine, Optics, Options, Particles, Settings, View};

    #[test]
    fn a_tight_cap_gives_more_passes_and_not_tiny_batches() {
        let mut settings = Settings::new(128, 1.5);
        settings.halves = true;
        let views = [View::new(0, glam::Mat3::IDENTITY)];
        let optics = [Optics::ideal(128, 1.5)];
        let sizes = [(
            Shape::new(Particles::new(&views, &optics), &settings, 128),
            0..1500,
        )];
        let plans = [200, 143, 112, 92, 82].map(|mebibytes| {
            let options = Options {
                devices: Devices::Cpu,
                threads: 1,
                memory_bytes: Some(mebibytes * MIB),
                ..Options::default()
            };
            let engine = Engine::with_options(&options).unwrap();
            let budget = Budget {
                backends: std::slice::from_ref(engine.cpu()),
                cpu: engine.cpu(),
                finishing: Finishing::new(&settings),
                sizes: &sizes,
                is_uploaded: false,
                frames: Needs::default(),
                threads: 1,
                groups: 1,
                held: Needs::default(),
            };
            let choices = Vec::from_iter(Placement::in_passes(&budget.finishing));
            let plan = budget
                .fit(&choices, engine.free_memory(&[]).unwrap())
                .unwrap();
            (plan.parts.len(), plan.batchings[0].batch)
        });
        let is_sensible = |&(passes, batch): &(usize, usize)| passes <= 12 && batch >= 48;
        assert!(
            plans[0].0 == 1 && plans.iter().all(is_sensible),
            "{plans:?}"
        );
    }
}
