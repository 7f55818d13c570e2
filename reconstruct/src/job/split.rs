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
    for (group, sizes) in set.census(&[]).into_iter().enumerate() {
        let [first, second] = sizes.map(|size| size as u64);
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
