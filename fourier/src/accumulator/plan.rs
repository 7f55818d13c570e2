//! An insertion that has been checked against its images and its machine.

use std::fmt;
use std::ops::Range;

use super::budget::Budget;
use super::schedule::Catalogue;
use super::store::{Held, Store, with_store};
use super::{Accumulator, Ranks};
use crate::backend::{Backend, Batching, Feeding};
use crate::error::{among, require, within};
use crate::gpu::Gpu;
use crate::images::{DeviceImages, ImageSource, StackShape};
use crate::memory::Needs;
use crate::model::{Finishing, Shape};
use crate::settings::{CtfCorrection, GROUPS, Settings};
use crate::{Engine, Error, Notice, Particles, Result};

/// Views that have been checked against their images and the settings.
pub(super) struct Input<'a> {
    pub particles: Particles<'a>,
    pub images: &'a dyn ImageSource,
    pub resident: Option<&'a DeviceImages<'a>>,
    stacks: Vec<StackShape>,
    /// This process's views, in reading order.
    pub order: Vec<u32>,
    /// The part of `order` that each size of image takes up.
    pub sizes: Vec<(Shape, Range<usize>)>,
}

impl<'a> Input<'a> {
    /// Runs in the engine's pool.
    fn new(
        settings: &Settings,
        particles: Particles<'a>,
        images: &'a dyn ImageSource,
        (rank, ranks): (usize, usize),
    ) -> Result<Self> {
        let resident = images.on_device();
        let stacks = resident.map_or_else(|| images.stacks(), |images| vec![images.shape()]);
        check(settings, particles, &stacks)?;
        let catalogue = Catalogue {
            views: particles.views,
            stacks: &stacks,
        };
        let mut order = catalogue.reading_order();
        let share = catalogue.share_of_rank(&order, rank, ranks);
        order.truncate(share.end);
        order.drain(..share.start);
        let sizes = catalogue.by_side(&order).into_iter();
        let sizes = sizes
            .map(|(side, part)| (Shape::new(particles, settings, side), part))
            .collect();
        Ok(Self {
            particles,
            images,
            resident,
            stacks,
            order,
            sizes,
        })
    }

    pub fn catalogue(&self) -> Catalogue<'_> {
        Catalogue {
            views: self.particles.views,
            stacks: &self.stacks,
        }
    }

    /// Those of `backends` that can take the images.
    pub fn takers<'b, B: Backend>(&self, backends: &'b [B]) -> Result<&'b [B]> {
        match self.resident {
            None => Ok(backends),
            Some(images) if images.is_in(backends[0].context()) => Ok(&backends[..1]),
            Some(_) => Err(Error::ImagesElsewhere),
        }
    }

    fn budget<'b, B: Backend>(
        &self,
        engine: &Engine,
        settings: &'b Settings,
        backends: &'b [B],
        held: &Held<B>,
    ) -> Result<(Budget<'b, B>, Feeding)> {
        let backends = self.takers(backends)?;
        let feeding = backends[0].feeding(engine.threads().div_ceil(backends.len()));
        let budget = Budget {
            backends,
            finishing: Finishing::new(settings),
            feeding: self.resident.is_none().then_some(feeding),
            is_allocated: !held.sums.is_empty(),
        };
        Ok((budget, feeding))
    }
}

fn check(settings: &Settings, particles: Particles<'_>, stacks: &[StackShape]) -> Result<()> {
    particles.check(settings.ctf.is_some())?;
    particles.check_each(|view| {
        among("stack", view.stack, stacks.len())?;
        let (stack, side) = (
            stacks[view.stack as usize],
            particles.optics[view.optics as usize].side,
        );
        among("image", view.image, stack.images as usize)?;
        require(
            stack.side == side,
            "optics",
            format_args!(
                "has images of {side} pixels, but the view's stack has {}",
                stack.side
            ),
        )?;
        if settings.halves {
            among("half", view.half.into(), 2)?;
        }
        if settings.groups > 1 {
            among("group", view.group, settings.groups as usize)?;
        }
        Ok(())
    })?;
    let setting = match (settings.ewald, settings.ctf) {
        (Some(_), _) => "ewald",
        (_, Some(CtfCorrection::Inverted { .. })) => "ctf",
        _ => return Ok(()),
    };
    let mut groups = particles.views.iter().map(|view| view.optics as usize);
    let premultiplied = groups.find(|&group| particles.optics[group].premultiplied);
    premultiplied.map_or(Ok(()), |group| Err(Error::Premultiplied { setting, group }))
}

/// How an input is fitted to the memory of a back end.
pub(super) struct Fit {
    /// For each of the input's sizes.
    pub batchings: Vec<Batching>,
    pub feeding: Feeding,
    needs: Needs,
}

/// An insertion that is ready to [`run`](Self::run). No memory has been taken for it, and no
/// image read.
#[must_use]
pub struct Plan<'a> {
    pub(super) accumulator: &'a mut Accumulator,
    pub(super) input: Input<'a>,
    pub(super) fit: Fit,
    pub(super) notices: Vec<Notice>,
    /// Whether maps will be asked of this accumulator, and not of another rank's.
    pub(super) makes_maps: bool,
}

impl Accumulator {
    /// Checks the views against the images and the settings, and the work against the free memory.
    ///
    /// Under [`Devices::Auto`](crate::Devices::Auto), an accumulator that is still empty moves to
    /// the CPU if the work does not fit the GPU.
    pub fn plan<'a>(
        &'a mut self,
        particles: Particles<'a>,
        images: &'a dyn ImageSource,
    ) -> Result<Plan<'a>> {
        self.plan_part(particles, images, (0, 1))
    }

    /// As [`plan`](Self::plan), for this rank's share of particles that every rank is given. Ranks
    /// take whole stacks where they can. Afterwards, call [`sum_over`](Self::sum_over).
    pub fn plan_share<'a>(
        &'a mut self,
        particles: Particles<'a>,
        images: &'a dyn ImageSource,
        ranks: &dyn Ranks,
    ) -> Result<Plan<'a>> {
        let (rank, ranks) = (ranks.rank(), ranks.ranks());
        within("ranks", ranks, rank.saturating_add(1)..=u32::MAX as usize)?;
        self.plan_part(particles, images, (rank, ranks))
    }

    fn plan_part<'a>(
        &'a mut self,
        particles: Particles<'a>,
        images: &'a dyn ImageSource,
        part: (usize, usize),
    ) -> Result<Plan<'a>> {
        let settings = &self.settings;
        let input = self
            .engine
            .install(|| Input::new(settings, particles, images, part))?;
        let mut notices = self.engine.notices().to_vec();
        let differs = |size: f64| (size / settings.pixel_size_angstrom - 1.0).abs() > 1e-3;
        let mut sizes = particles
            .optics
            .iter()
            .map(|optics| optics.pixel_size_angstrom);
        if settings.ewald.is_some() && sizes.any(differs) {
            notices.push(Notice::EwaldPixelSize);
        }
        let fit = self.fit(&input).or_else(|error| {
            notices.push(self.fall_back(error, &input)?);
            self.fit(&input)
        })?;
        Ok(Plan {
            accumulator: self,
            input,
            fit,
            notices,
            makes_maps: part.0 == 0,
        })
    }

    pub(super) fn fit(&self, input: &Input<'_>) -> Result<Fit> {
        let free = self.engine.free_memory(self.gpus())?;
        with_store!(self.engine, &self.store, |backends, held| {
            let (budget, feeding) = input.budget(&self.engine, &self.settings, backends, held)?;
            let (mut batchings, mut needs) = (Vec::new(), Needs::default());
            for (shape, part) in &input.sizes {
                let (batching, of_size) = budget.fit(shape, part.len(), free)?;
                batchings.push(batching);
                needs = needs.then(of_size);
            }
            Ok(Fit {
                batchings,
                feeding,
                needs,
            })
        })
    }

    /// Moves to the CPU if `error` is the GPU's and nothing stands in the way, or else returns it.
    pub(super) fn fall_back(&mut self, error: Error, input: &Input<'_>) -> Result<Notice> {
        let is_the_gpus = matches!(error, Error::Memory(_) | Error::Fft(_) | Error::Device(_));
        let can_move = !self.gpus().is_empty() && self.is_empty() && input.resident.is_none();
        if !(is_the_gpus && can_move && self.engine.falls_back()) {
            return Err(error);
        }
        self.store = Store::Cpu(Held::default());
        Ok(Notice::using_cpu(&error))
    }

    /// None where the sums are not on a GPU.
    fn gpus(&self) -> &[Gpu] {
        match self.store {
            Store::Gpus(_) => self.engine.gpus(),
            Store::Cpu(_) | Store::Lost => &[],
        }
    }
}

impl Engine {
    /// The most [`groups`](Settings::groups) that these particles can be inserted into at full
    /// speed, in the memory that is free now. At least 1, which may still not fit.
    pub fn groups_that_fit(
        &self,
        settings: &Settings,
        particles: Particles<'_>,
        images: &dyn ImageSource,
    ) -> Result<u32> {
        let single = self.accumulator(&Settings {
            groups: 1,
            ..settings.clone()
        })?;
        let input = self.install(|| Input::new(&single.settings, particles, images, (0, 1)))?;
        let free = self.free_memory(self.gpus())?;
        with_store!(self, &single.store, |backends, held| {
            let (budget, _) = input.budget(self, &single.settings, backends, held)?;
            let fits = |&groups: &u32| {
                input.sizes.iter().all(|(shape, part)| {
                    let batching = budget.usual_batching(shape, part.len());
                    free.require(budget.needs(shape, batching, groups)).is_ok()
                })
            };
            Ok(Vec::from_iter(GROUPS).partition_point(fits).max(1) as u32)
        })
    }
}

impl Plan<'_> {
    /// What it runs on, such as "GPU 0 (NVIDIA H100)" or "CPU, 8 threads".
    pub fn devices(&self) -> String {
        self.accumulator.engine.describe(self.accumulator.gpus())
    }

    /// What the caller should know before it runs, the engine's notices included.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// The most memory that the run, and [`Accumulator::into_maps`] after it, will add to what is
    /// in use now.
    pub fn needs(&self) -> Needs {
        self.fit.needs
    }
}

impl fmt::Debug for Plan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("views", &self.input.order.len())
            .field("needs", &self.fit.needs)
            .finish_non_exhaustive()
    }
}
