//! Runs a plan, and keeps the accumulator valid whatever stops it.

use super::budget::Placement;
use super::pass_runner::{Inserted, PassRunner};
use super::plan::{Plan, Planned};
use super::store::{Store, StoredSums, with_store};
use super::sums::Accumulator;
use crate::backend::Backend;
use crate::cpu::Cpu;
use crate::model::{Finishing, Part};
use crate::{ImageSource, Observer, Particles, Result};

impl Plan<'_> {
    /// Reads and inserts the images. After an error, see [`Accumulator::missed`].
    ///
    /// Under [`Devices::Auto`](crate::Devices::Auto), a first insertion that the GPU fails at
    /// starts again on the CPU, with a notice.
    pub fn run(self, observer: &dyn Observer) -> Result<Inserted> {
        self.accumulator.run(self.planned, observer)
    }
}

impl Accumulator {
    /// Adds the views to their sums. It is [`plan`](Self::plan) and [`Plan::run`] in one, and says
    /// nothing until it ends.
    pub fn insert(
        &mut self,
        particles: Particles<'_>,
        images: &dyn ImageSource,
    ) -> Result<Inserted> {
        self.plan(particles, images)?.run(&())
    }

    pub(super) fn run(
        &mut self,
        mut planned: Planned<'_>,
        observer: &dyn Observer,
    ) -> Result<Inserted> {
        let inserted = self.attempt(&planned, observer).or_else(|error| {
            let notice = self.fall_back(error, &planned.input)?;
            observer.notice(&notice);
            planned.notices.push(notice);
            planned.fit = self.fit(&planned.input, &[Placement::Whole])?;
            self.attempt(&planned, observer)
        })?;
        Ok(Inserted {
            notices: planned.notices,
            ..inserted
        })
    }

    fn attempt(&mut self, planned: &Planned<'_>, observer: &dyn Observer) -> Result<Inserted> {
        let (keeps_sums, engine) = (!self.is_empty(), &self.engine);
        let finishing = Finishing::with_tables(&self.settings, &self.tables);
        let mut runner = PassRunner::new(engine, finishing, planned, observer, keeps_sums);
        // If the caller's source or observer panics, the store stays lost.
        let mut store = std::mem::replace(&mut self.store, Store::Lost);
        let was_on_cpu = matches!(store, Store::Cpu(_));
        if !keeps_sums && !was_on_cpu {
            store = match planned.fit.placement {
                Placement::OnHost(_) => Store::OnHost(StoredSums::default()),
                _ => Store::Gpus(StoredSums::default()),
            };
        }
        let result = match &mut store {
            Store::OnHost(held) => on_host(&mut runner, held),
            store => with_store!(engine, store, |backends, held| {
                runner.pass(backends, held, planned.fit.parts[0])
            }),
        };
        let PassRunner {
            mut is_inserted,
            stop,
            times,
            ..
        } = runner;
        if result.is_ok() && (keeps_sums || stop.is_none()) {
            (self.store, self.bands) = (store, planned.fit.bands);
        } else {
            is_inserted.fill(false);
            if !keeps_sums {
                self.store = if was_on_cpu {
                    Store::Cpu(StoredSums::default())
                } else {
                    Store::Gpus(StoredSums::default())
                };
            }
        }
        self.count(planned, &is_inserted);
        result?;
        stop.map_or(Ok(self.inserted(planned, times)), Err)
    }

    /// Notes which of the plan's views are in the sums.
    pub(super) fn count(&mut self, planned: &Planned<'_>, is_inserted: &[bool]) {
        self.missed.clear();
        for &view in &planned.input.order {
            let view = view as usize;
            match is_inserted[view] {
                true => {
                    self.counts[planned.input.particles.views[view].sums_index(&self.settings)] += 1
                }
                false => self.missed.push(view),
            }
        }
        self.missed.sort_unstable();
    }

    pub(super) fn inserted(&self, planned: &Planned<'_>, times: Inserted) -> Inserted {
        Inserted {
            views: planned.input.order.len() - self.missed.len(),
            skipped: self.missed.clone(),
            ..times
        }
    }
}

/// Has the GPUs insert into each part in turn, and adds it to the host's sums.
fn on_host(runner: &mut PassRunner<'_>, host: &mut StoredSums<Cpu>) -> Result<()> {
    let (engine, finishing) = (runner.engine, &runner.finishing);
    let (whole, count) = (
        Part::whole(finishing.geometry.grid),
        finishing.settings.sums(),
    );
    engine.install(|| host.allocate(engine.cpu(), whole, count))?;
    for &part in &runner.planned.fit.parts {
        let mut held = StoredSums::default();
        runner.pass(engine.gpus(), &mut held, part)?;
        if runner.stop.is_some() && !(runner.keeps_sums && runner.is_inserted.contains(&true)) {
            break;
        }
        let layout = &held.layout;
        let planes = Vec::from_iter(layout.axis().map(|z| layout.plane(z)));
        for (total, sums) in host.sums.iter_mut().zip(&mut held.sums) {
            engine.gpus()[0].edit(sums, &planes, &mut |number, plane| {
                total.add_plane(layout, layout.axis().start + number as i32, plane);
            })?;
        }
    }
    Ok(())
}
