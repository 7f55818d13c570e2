//! One insertion in nested random subsets, with the resolution of each.

use std::thread;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::error::require;
use crate::fsc::{Comparison, Fsc, ResLog, Resolution};
use crate::observer::StepObserver;
use crate::passes::Selection;
use crate::threads::{join, spawn};
use crate::{
    Accumulator, Engine, Error, ImageSource, Inserted, Map, Observer, Particles, Ranks, Result,
    Settings, View,
};

/// The most subsets, each twice the size of the one before.
const MAX_SUBSETS: u32 = 8;
/// No subset has fewer particles than this in a half set.
const MIN_HALF_SET: usize = 25;

/// What [`Accumulator::insert_subsets`] found on the way to the sums of all particles.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Growth {
    /// This rank's insertions, taken together.
    pub inserted: Inserted,
    smaller: Vec<(usize, Resolution)>,
    particles: usize,
}

impl Growth {
    /// The resolutions of the subsets, and last that of all particles, whose curves are `fsc`.
    pub fn reslog(&self, fsc: &Fsc) -> ResLog {
        let all = (self.particles, fsc.resolution());
        ResLog::new([&self.smaller[..], &[all]].concat())
    }
}

impl Accumulator {
    /// Inserts every view once, in up to eight steps that each double the particles, and compares
    /// the half maps in between. The first of the `ranks` gets the sums of all.
    ///
    /// The subsets are drawn with the comparison's seed, take the same share of either half set, and
    /// keep the tilts of a particle together. Beyond a plain insertion, it needs memory for the
    /// sums of one more map, for four maps and for an [`Fsc`].
    ///
    /// Windows of larger images go into sums for each
    /// step at once, if those fit, so that each of the larger images is read once.
    ///
    /// # Errors
    /// Unless the accumulator is empty and has one group with halves.
    pub fn insert_subsets(
        self,
        particles: Particles<'_>,
        images: &dyn ImageSource,
        mask: Option<&Map>,
        comparison: &Comparison,
        ranks: &dyn Ranks,
        observer: &dyn Observer,
    ) -> Result<(Option<Self>, Growth)> {
        let (engine, settings) = (self.engine().clone(), self.settings().clone());
        require(
            settings.halves,
            "halves",
            "must be set for subsets to have a resolution",
        )?;
        require(
            settings.groups == 1 && self.views(0) == 0,
            "groups",
            "must be one empty group, for subsets",
        )?;
        let steps = steps(particles.views, comparison.seed);
        let (last, mut sums) = (steps.len() - 1, Some(self));
        let mut growth = Growth::empty();
        let mut share = StepObserver {
            observer,
            before: 0,
            views: 0,
            total: particles.views.len(),
            can_stop: true,
        };
        let compare = |count: usize, halves: Option<[Map; 2]>| {
            let Some([first, second]) = &halves else {
                return Ok((count, Resolution::None));
            };
            let fsc = engine.install(|| Fsc::new([first, second], mask, comparison));
            fsc.map(|fsc| (count, fsc.resolution()))
        };
        if images.windows().is_some() && last > 0 {
            // Each step needs a group, and making the half maps needs the room of one more.
            let own = engine.groups_that_fit(&settings, particles, images)?;
            if ranks
                .gather(vec![own])
                .iter()
                .all(|&most| most as usize > steps.len())
            {
                return insert_at_once(
                    &engine,
                    settings,
                    (particles, images, &steps),
                    compare,
                    ranks,
                    observer,
                );
            }
        }
        thread::scope(|scope| {
            let (mut comparing, mut step_bytes) = (None, 0);
            for (index, step) in steps.into_iter().enumerate() {
                growth.particles += step.particles;
                (share.before, share.views) = (share.before + share.views, step.places.len());
                let selection = Selection::new(particles, step.places, |_| 0);
                let mut own = sums
                    .take()
                    .map_or_else(|| engine.accumulator(&settings), Ok)?;
                let inserted = own
                    .plan_share(selection.particles(), images, ranks)
                    .and_then(|plan| {
                        step_bytes = plan.needs().host_bytes.max(step_bytes);
                        // No rank takes its memory while another is still asking what is free.
                        ranks.gather(Vec::new());
                        plan.run(&share)
                    });
                growth.add(
                    inserted.map_err(|error| selection.locate(error))?,
                    &selection,
                );
                sums = own.sum_over(ranks)?;

                let Some(sums) = sums.as_mut().filter(|_| index < last) else {
                    continue;
                };
                let halves = half_maps(sums)?;
                growth
                    .smaller
                    .extend(comparing.take().map(join).transpose()?);
                let (count, compare) = (growth.particles, &compare);
                // The next step, of twice the particles, cannot see what a comparison beside it
                // has yet to take. So they overlap only where there is room for both.
                let fsc_bytes = Fsc::bytes(settings.side);
                // A thread of the pool must not wait for a comparison, which may need that very thread.
                let may_wait = rayon::current_thread_index().is_none();
                if may_wait && sums.require_host(fsc_bytes + 2 * step_bytes).is_ok() {
                    comparing = Some(spawn(scope, move || compare(count, halves))?);
                } else {
                    sums.require_host(fsc_bytes)?;
                    growth.smaller.push(compare(count, halves)?);
                }
            }
            growth.smaller.extend(comparing.map(join).transpose()?);
            growth.inserted.skipped.sort_unstable();
            Ok((sums, growth))
        })
    }
}

/// Inserts each step into a group of its own, and then adds them to the first, one by one.
fn insert_at_once(
    engine: &Engine,
    settings: Settings,
    (particles, images, steps): (Particles<'_>, &dyn ImageSource, &[Step]),
    compare: impl Fn(usize, Option<[Map; 2]>) -> Result<(usize, Resolution)>,
    ranks: &dyn Ranks,
    observer: &dyn Observer,
) -> Result<(Option<Accumulator>, Growth)> {
    let mut growth = Growth::empty();
    let mut views = particles.views.to_vec();
    for (step, group) in steps.iter().zip(0..) {
        step.places
            .iter()
            .for_each(|&place| views[place as usize].group = group);
    }
    let groups = steps.len() as u32;
    let mut all = engine.accumulator(&Settings { groups, ..settings })?;
    let plan = all.plan_share(Particles::new(&views, particles.optics), images, ranks)?;
    ranks.gather(Vec::new());
    growth.inserted = plan.run(observer)?;
    growth.particles = steps.iter().map(|step| step.particles).sum();
    let Some(mut all) = all.sum_over(ranks)? else {
        return Ok((None, growth));
    };
    let mut count = 0;
    for (step, next) in steps[..steps.len() - 1].iter().zip(1..) {
        count += step.particles;
        growth.smaller.push(compare(count, half_maps(&mut all)?)?);
        all.add_group(next, 0)?;
    }
    Ok((Some(all.into_first_group()?), growth))
}

impl Growth {
    fn empty() -> Self {
        Self {
            inserted: Inserted::default(),
            smaller: Vec::new(),
            particles: 0,
        }
    }

    fn add(&mut self, step: Inserted, selection: &Selection<'_>) {
        let all = &mut self.inserted;
        all.views += step.views;
        all.skipped
            .extend(step.skipped.iter().map(|&view| selection.place(view)));
        all.set_up += step.set_up;
        all.streaming += step.streaming;
        for notice in step.notices {
            if !all.notices.contains(&notice) {
                all.notices.push(notice);
            }
        }
    }
}

/// `None` if every image of a half was bad.
fn half_maps(sums: &mut Accumulator) -> Result<Option<[Map; 2]>> {
    match [0, 1].map(|half| sums.to_map_of(&[0], Some(half))) {
        [Err(Error::Empty), _] | [_, Err(Error::Empty)] => Ok(None),
        [first, second] => Ok(Some([first?, second?])),
    }
}

/// What one subset adds to the one before.
#[derive(Clone, Default)]
struct Step {
    particles: usize,
    places: Vec<u32>,
}

fn steps(views: &[View], seed: u64) -> Vec<Step> {
    let mut halves = [Vec::new(), Vec::new()];
    let mut start = 0;
    // Line 0 is that of a view whose particle was not numbered.
    for tilts in views.chunk_by(|a, b| a.line == b.line && a.line != 0) {
        let end = start + tilts.len() as u32;
        halves[usize::from(tilts[0].half != 0)].push(start..end);
        start = end;
    }
    let smaller = halves[0].len().min(halves[1].len());
    let count = ((smaller / MIN_HALF_SET).max(1).ilog2() + 1).min(MAX_SUBSETS);
    let mut steps = vec![Step::default(); count as usize];
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    for half in &mut halves {
        half.shuffle(&mut random);
        let mut rest = &half[..];
        for (index, step) in steps.iter_mut().enumerate().rev() {
            let added;
            (rest, added) = rest.split_at(if index == 0 { 0 } else { rest.len() / 2 });
            step.particles += added.len();
            step.places.extend(added.iter().cloned().flatten());
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_double_each_half_and_keep_tilts_together() {
        let tilt = |index: u32| View {
            line: 1 + index / 3,
            half: u8::from(index >= 300),
            ..View::new(index, glam::Mat3::IDENTITY)
        };
        let steps = steps(&Vec::from_iter((0..900).map(tilt)), 1);
        let in_first = |step: &Step| step.places.iter().filter(|&&place| place < 300).count() / 3;
        let counts = steps.iter().map(|step| (step.particles, in_first(step)));
        assert_eq!(Vec::from_iter(counts), [(75, 25), (75, 25), (150, 50)]);
        let mut places = Vec::from_iter(steps.into_iter().flat_map(|step| step.places));
        assert!(!places.is_sorted() && places.chunks(3).all(|tilts| tilts[0] / 3 == tilts[2] / 3));
        places.sort_unstable();
        assert!(places.into_iter().eq(0..900));
    }
}
