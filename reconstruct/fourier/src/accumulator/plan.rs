//! An insertion that has been checked against its images and its machine.

use std::ops::{Deref, Range};
use std::{fmt, slice};

use super::budget::{Budget, MemoryPlan, Placement};
use super::schedule::Catalogue;
use super::store::{Store, StoredSums};
use super::{Accumulator, PlanSummary, Ranks, frames};
use crate::backend::Backend;
use crate::error::{among, require, within};
use crate::gpu::Gpu;
use crate::images::{DeviceImages, ImageSource, StackShape, Windows};
use crate::model::{Finishing, Shape};
use crate::settings::{CtfCorrection, Settings};
use crate::{Engine, Error, Notice, Particles, Result};

/// Views that have been checked against their images and the settings.
pub(super) struct Input<'a> {
    pub particles: Particles<'a>,
    pub images: &'a dyn ImageSource,
    pub resident: Option<&'a DeviceImages<'a>>,
    pub windows: Option<Windows<'a>>,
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
        let windows = images.windows().filter(|_| resident.is_none());
        let stacks = match (resident, windows) {
            (Some(images), _) => vec![images.shape()],
            (None, Some(windows)) => windows.check().map(|()| windows.stacks())?,
            (None, None) => images.stacks(),
        };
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
            windows,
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

    /// The back ends that can take the images. Those on a GPU can go only to that one.
    pub fn usable_backends<'b, B: Backend>(&self, backends: &'b [B]) -> Result<&'b [B]> {
        match self.resident {
            None => Ok(backends),
            Some(images) if images.is_in(backends[0].context()) => Ok(&backends[..1]),
            Some(_) => Err(Error::ImagesElsewhere),
        }
    }

    fn budget<'b, B: Backend>(
        &'b self,
        sums: &'b Accumulator,
        backends: &'b [B],
    ) -> Result<Budget<'b, B>> {
        let backends = self.usable_backends(backends)?;
        Ok(Budget {
            backends,
            cpu: sums.engine.cpu(),
            finishing: Finishing::new(&sums.settings),
            sizes: &self.sizes,
            is_uploaded: self.resident.is_none() && self.windows.is_none() && !B::READS_IMAGES,
            frames: (self.windows.as_ref())
                .map(|windows| frames::needs(windows, backends[0].context()))
                .unwrap_or_default(),
            threads: sums.engine.threads().div_ceil(backends.len()),
            groups: sums.settings.groups,
            held: sums.held(),
        })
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
    for (group, optics) in particles.used_optics() {
        if optics.premultiplied {
            return Err(Error::Premultiplied { setting, group });
        }
        let states = [
            ("phase_flipped", optics.phase_flipped),
            ("ctf_corrected", optics.ctf_corrected),
        ];
        for (field, is_set) in states.into_iter().filter(|_| settings.ewald.is_some()) {
            let problem = "is set, but the Ewald correction needs the images as they were recorded";
            require(!is_set, field, problem).map_err(|invalid| Error::Optics { group, invalid })?;
        }
    }
    Ok(())
}

/// An input, and how it is fitted to the memory.
pub(super) struct Planned<'a> {
    pub input: Input<'a>,
    pub fit: MemoryPlan,
    pub notices: Vec<Notice>,
    /// Only the first rank makes maps.
    pub is_first_rank: bool,
}

/// An insertion that is ready to [`run`](Self::run). No memory has been taken for it, and no
/// image read.
#[must_use]
pub struct Plan<'a> {
    pub(super) accumulator: &'a mut Accumulator,
    pub(super) planned: Planned<'a>,
    summary: PlanSummary,
}

impl Accumulator {
    /// Checks the views against the images and the settings, and the work against the free memory.
    ///
    /// Under [`Devices::Auto`](crate::Devices::Auto), an accumulator that is still empty moves to
    /// the CPU if not even a part of the work fits the GPU.
    pub fn plan<'a>(
        &'a mut self,
        particles: Particles<'a>,
        images: &'a dyn ImageSource,
    ) -> Result<Plan<'a>> {
        self.plan_share(particles, images, &())
    }

    /// As [`plan`](Self::plan), for this rank's share of particles that every rank is given. Ranks
    /// take whole stacks where they can. Afterwards, call [`sum_over`](Self::sum_over).
    pub fn plan_share<'a>(
        &'a mut self,
        particles: Particles<'a>,
        images: &'a dyn ImageSource,
        ranks: &dyn Ranks,
    ) -> Result<Plan<'a>> {
        let planned = self.plan_as(particles, images, ranks, false)?;
        Ok(Plan {
            summary: self.summarise(&planned),
            accumulator: self,
            planned,
        })
    }

    /// Only checks the views against the images and the settings, on the caller's thread if they
    /// are few.
    pub fn check(&self, particles: Particles<'_>, images: &dyn ImageSource) -> Result<()> {
        let check = || check(&self.settings, particles, &images.stacks());
        match particles.views.len() > crate::threads::FEW_VIEWS {
            true => self.engine.install(check),
            false => check(),
        }
    }

    /// With `is_only_insertion`, the maps follow straight after it, so the sums need not be kept.
    pub(super) fn plan_as<'a>(
        &mut self,
        particles: Particles<'a>,
        images: &'a dyn ImageSource,
        ranks: &dyn Ranks,
        is_only_insertion: bool,
    ) -> Result<Planned<'a>> {
        let (rank, ranks) = (ranks.rank(), ranks.ranks());
        within("ranks", ranks, rank.saturating_add(1)..=u32::MAX as usize)?;
        let settings = &self.settings;
        let input = self
            .engine
            .install(|| Input::new(settings, particles, images, (rank, ranks)))?;
        let mut notices = self.engine.notices().to_vec();
        let fit = self
            .fit(&input, &self.choices(is_only_insertion))
            .or_else(|error| {
                notices.push(self.fall_back(error, &input)?);
                self.fit(&input, &self.choices(is_only_insertion))
            })?;
        if let Placement::OnHost(_) = fit.placement {
            notices.push(Notice::SumsOnHost);
        }
        Ok(Planned {
            input,
            fit,
            notices,
            is_first_rank: rank == 0,
        })
    }

    /// Where the sums may be, the fastest first.
    fn choices(&self, is_only_insertion: bool) -> Vec<Placement> {
        match self.store {
            _ if is_only_insertion => {
                Placement::in_passes(&Finishing::new(&self.settings)).collect()
            }
            Store::OnHost(_) if !self.is_empty() => Placement::on_host().collect(),
            Store::Gpus(_) | Store::OnHost(_) if self.is_empty() => [Placement::Whole]
                .into_iter()
                .chain(Placement::on_host())
                .collect(),
            _ => vec![Placement::Whole],
        }
    }

    pub(super) fn fit(&self, input: &Input<'_>, choices: &[Placement]) -> Result<MemoryPlan> {
        let free = self.engine.free_memory(self.gpus())?;
        Ok(match self.store {
            Store::Lost => return Err(Error::Lost),
            Store::Cpu(_) => input
                .budget(self, slice::from_ref(self.engine.cpu()))?
                .fit(choices, free),
            _ => input.budget(self, self.gpus())?.fit(choices, free),
        }?)
    }

    /// Moves to the CPU if `error` is the GPU's and nothing stands in the way, or else returns it.
    pub(super) fn fall_back(&mut self, error: Error, input: &Input<'_>) -> Result<Notice> {
        let is_the_gpus = matches!(error, Error::Memory(_) | Error::Fft(_) | Error::Device(_));
        let can_move = !self.gpus().is_empty() && self.is_empty() && input.resident.is_none();
        if !(is_the_gpus && can_move && self.engine.falls_back()) {
            return Err(error);
        }
        self.store = Store::Cpu(StoredSums::default());
        Ok(Notice::using_cpu(&error))
    }

    /// The GPUs that insert its images; none on the CPU.
    pub(super) fn gpus(&self) -> &[Gpu] {
        match self.store {
            Store::Gpus(_) | Store::OnHost(_) => self.engine.gpus(),
            Store::Cpu(_) | Store::Lost => &[],
        }
    }

    pub(super) fn summarise(&self, planned: &Planned<'_>) -> PlanSummary {
        PlanSummary {
            devices: self.engine.describe(self.gpus()),
            notices: planned.notices.clone(),
            needs: planned.fit.needs,
            passes: planned.fit.parts.len(),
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
        Ok(match self.gpus() {
            [] => input
                .budget(&single, slice::from_ref(self.cpu()))?
                .most_groups(free),
            gpus => input.budget(&single, gpus)?.most_groups(free),
        })
    }
}

impl Deref for Plan<'_> {
    type Target = PlanSummary;

    fn deref(&self) -> &PlanSummary {
        &self.summary
    }
}

impl fmt::Debug for Plan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("views", &self.planned.input.order.len())
            .field("needs", &self.needs())
            .finish_non_exhaustive()
    }
}
