//! Notices on half sets whose FSC would mislead.

use cumirror_formats::ParticleSet;
use indicatif::HumanCount;

use super::{Console, Job, summary};

/// Half sets that differ by more than this factor are named.
const MOST_IMBALANCE: u64 = 2;

/// Names half sets that share particles, and those of very different sizes.
pub fn state(job: &Job, set: &ParticleSet, console: &mut Console) {
    let Some(split) = set.split else { return };
    for (count, what) in [
        (split.shared_images, "images have rows"),
        (split.shared_filaments, "filaments have segments"),
    ] {
        if count > 0 {
            console.notice(format_args!(
                "the half sets are not independent: {} {what} in both, so their FSC overstates the resolution",
                HumanCount(count as u64)
            ));
        }
    }
    let mut sizes = vec![[0; 2]; set.labels.as_ref().map_or(1, Vec::len)];
    for view in &set.particles {
        sizes[view.group as usize][usize::from(view.half)] += 1;
    }
    for (group, [first, second]) in sizes.into_iter().enumerate() {
        if first > MOST_IMBALANCE * second || second > MOST_IMBALANCE * first {
            console.notice(format_args!(
                "{}the half sets hold {} and {} particles, so their FSC understates the resolution",
                summary::label_prefix(job, set, group),
                HumanCount(first),
                HumanCount(second),
            ));
        }
    }
}
