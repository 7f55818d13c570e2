//! The counts and the times of a job's insertions.

use std::time::Duration;

use indicatif::HumanCount;

use crate::notice::Notice;
use crate::run::Run;

/// Bad images named one by one; the rest are only counted.
const SKIPPED_NAMED: usize = 5;

/// The counts and the times of a job.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// The devices that the particles were inserted on.
    pub devices: String,
    /// How many particles went into a map.
    pub particles: usize,
    /// The images that were read: more than the particles where each has several tilts.
    pub views: usize,
    /// What messages call those images, in the plural.
    pub views_noun: &'static str,
    /// From when the first image could be taken until the last was inserted.
    pub streaming: Duration,
    /// How many images had a NaN or infinite pixel.
    pub(crate) skipped: usize,
    pub(crate) set_up: Duration,
    /// The time spent adding sums: over ranks, over the parts of a grid, and for ResLog subsets.
    pub(crate) summing: Duration,
    pub(crate) inversion: Duration,
    pub(crate) outputs: Duration,
}

impl Tally {
    /// States the time of each stage.
    pub(crate) fn state(&self, run: &Run) {
        for (name, time) in [
            ("set-up", self.set_up),
            ("streaming", self.streaming),
            ("summing", self.summing),
            ("inversion", self.inversion),
            ("outputs", self.outputs),
        ] {
            run.detail(format_args!("stage {name}: {:.3} s", time.as_secs_f64()));
        }
    }

    /// Counts images that were left out, and names the first few.
    pub(crate) fn skip(&mut self, views: &[usize], describe: impl Fn(usize) -> String, run: &Run) {
        for &view in views
            .iter()
            .take(SKIPPED_NAMED.saturating_sub(self.skipped))
        {
            let particle = describe(view);
            run.notice(Notice::BadImage { particle });
        }
        self.skipped += views.len();
    }

    /// The notice of how many images were left out in all, if any were.
    pub(crate) fn left_out(&self) -> Option<Notice> {
        let (images, used) = (self.skipped, self.particles);
        (images > 0).then_some(Notice::LeftOut { images, used })
    }

    /// The particles and their rate, for a job that took this long in all.
    pub fn summary(&self, whole: Duration) -> String {
        format!(
            "{} particles in {:.2} s, streamed at {} {}/s",
            HumanCount(self.particles as u64),
            whole.as_secs_f64(),
            HumanCount((self.views as f64 / self.streaming.as_secs_f64()) as u64),
            self.views_noun
        )
    }
}
