//! Separates the true shape of a cone's FSC from its statistical scatter, by shrinking it towards
//! the mean of all cones.
//!
//! A cone holds 6% of a shell, and an inner shell of it only a handful of numbers. Read as they
//! are, the best and the worst of 300 such curves differ by a half in a small box, on data that
//! are the same in every direction.

use std::ops::Range;

use rayon::prelude::*;

use super::cones::{ConeShell, SPHERE_SHARE};
use super::rules::GOLD_STANDARD;
use crate::Map;

/// A departure from the mean cone is kept only beyond this many standard deviations.
const DEPARTURE_SIGMAS: f64 = 2.5;
/// A departure is judged over all shells, and over the neighbours of a shell: those within its
/// radius divided by this.
const NEIGHBOURHOOD: usize = 8;
/// A curve has fallen for good once it has lain this many standard deviations too low.
const FALL_SIGMAS: f64 = 2.0;

/// A correlation on Fisher's scale, on which its variance is one over its samples.
fn fisher(cone_shell: &ConeShell) -> f64 {
    cone_shell.correlation.clamp(-0.97, 0.97).atanh()
}

/// The cones, each drawn towards the mean one as far as its scatter explains the difference.
pub fn shrunk_to_mean(cones: &[Vec<ConeShell>]) -> Vec<Vec<ConeShell>> {
    let mean = Vec::from_iter((0..cones[0].len()).map(|shell| {
        let cone_shells = || cones.iter().map(|cone| cone[shell]);
        let samples: f64 = cone_shells().map(|cone_shell| cone_shell.samples).sum();
        let sum: f64 = cone_shells().map(|one| one.samples * one.correlation).sum();
        ConeShell {
            correlation: sum / samples.max(f64::MIN_POSITIVE),
            samples: samples / cones.len() as f64 / SPHERE_SHARE,
        }
    }));
    let levels = Vec::from_iter(mean.iter().map(fisher));
    let shrink = |cone: &Vec<ConeShell>| {
        let departures = cone.iter().zip(&levels);
        let departures = Vec::from_iter(departures.map(|(own, level)| fisher(own) - level));
        let least = DEPARTURE_SIGMAS.powi(2) * excess_variance(cone);
        let kept = |shells: Range<usize>, weight: &dyn Fn(usize) -> f64| {
            let (sum, variance) = shells.fold((0.0, 0.0), |(sum, variance), at| {
                let (weight, samples) = (weight(at), cone[at].samples);
                (
                    sum + weight * samples * departures[at],
                    variance + weight * weight * samples,
                )
            });
            // With no samples this is NaN, for which `max` gives 0.
            f64::max(1.0 - least * variance / (sum * sum), 0.0)
        };
        // Too few or too many views scale the signal against the noise in all shells alike. That
        // moves a correlation C by C / (1 + C) on Fisher's scale.
        let sensitivity = |at: usize| 1.0 - (1.0 + mean[at].correlation.max(0.0)).recip();
        let overall = kept(1..cone.len(), &sensitivity);
        let cone_shell = |shell: usize| {
            let reach = (shell / NEIGHBOURHOOD).max(1);
            let near = shell.saturating_sub(reach).max(1)..(shell + reach + 1).min(cone.len());
            let kept = kept(near, &|_| 1.0).max(overall);
            let (own, mean) = (cone[shell], mean[shell]);
            ConeShell {
                correlation: kept * own.correlation + (1.0 - kept) * mean.correlation,
                samples: (own.samples / kept.powi(2)).min(mean.samples),
            }
        };
        (0..cone.len()).map(cone_shell).collect()
    };
    cones.par_iter().map(shrink).collect()
}

/// The last shell before a curve falls below 0.143 for good, and at least 1.
///
/// Each shell's height above the threshold is weighted by its samples and summed. The answer is
/// where that sum peaks, before it first drops by more than chance would make it.
pub fn last_shell_above(cone: &[ConeShell]) -> usize {
    let (mut peak, mut since_peak, mut variance) = (1, 0.0, 0.0);
    for (shell, cone_shell) in cone.iter().enumerate().skip(1) {
        since_peak += cone_shell.samples * (cone_shell.correlation - GOLD_STANDARD);
        variance += cone_shell.samples;
        if since_peak > 0.0 {
            (peak, since_peak, variance) = (shell, 0.0, 0.0);
        } else if since_peak < -FALL_SIGMAS * f64::sqrt(variance) {
            break;
        }
    }
    peak
}

/// By how many standard deviations the first cone lies above the second in these shells.
pub fn sigmas_apart([high, low]: [&[ConeShell]; 2], shells: impl Iterator<Item = usize>) -> f64 {
    let excess = [high, low].map(excess_variance);
    let (mut difference, mut weights) = (0.0, 0.0);
    for (high, low) in shells.map(|shell| (&high[shell], &low[shell])) {
        let weight = (excess[0] / high.samples + excess[1] / low.samples).recip();
        difference += weight * (fisher(high) - fisher(low));
        weights += weight;
    }
    difference / f64::sqrt(weights)
}

/// How many times more a curve scatters from shell to shell than its samples explain. A symmetric
/// map repeats its numbers within a cone, most of all about a symmetry axis.
fn excess_variance(cone: &[ConeShell]) -> f64 {
    let levels = Vec::from_iter(cone.iter().map(fisher));
    let triples = levels.windows(3).zip(cone.windows(3)).skip(2);
    let squares = Vec::from_iter(triples.map(|(levels, cone_shells)| {
        cone_shells[1].samples * (levels[1] - (levels[0] + levels[2]) / 2.0).powi(2) / 1.5
    }));
    (squares.iter().sum::<f64>() / squares.len() as f64).max(1.0)
}

/// The share of the box that the noise fills. A mask, whether it is given here or was applied
/// before, leaves only that share of the frequencies independent.
///
/// For noise with the envelope m it is ⟨m²⟩² / ⟨m⁴⟩, which is 3 over the kurtosis of the maps'
/// difference. About 32 sections are enough to estimate that.
pub fn noisy_share([first, second]: [&Map; 2], mask: Option<&Map>) -> f64 {
    let (side, area) = (first.side, first.side.pow(2));
    let moments = |z: usize| {
        (z * area..(z + 1) * area).fold([0.0; 2], |[squares, fourths], at| {
            let weight = mask.map_or(1.0, |mask| mask.voxels[at]);
            let square = f64::from(weight * (first.voxels[at] - second.voxels[at])).powi(2);
            [squares + square, fourths + square * square]
        })
    };
    let sections = (0..side).into_par_iter().step_by(side.div_ceil(32));
    let sections: Vec<_> = sections.map(moments).collect();
    let [squares, fourths] = [0, 1].map(|at| sections.iter().map(|sums| sums[at]).sum::<f64>());
    // Equal maps give NaN, for which `min` gives 1.
    (3.0 * squares * squares / (fourths * (sections.len() * area) as f64)).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dip_in_a_thin_shell_is_passed_and_a_clear_fall_is_not() {
        let last_shell = |curve: [f64; 12]| {
            let cone_shell = |shell: usize| ConeShell {
                correlation: curve[shell],
                samples: (shell * shell) as f64,
            };
            last_shell_above(&Vec::from_iter((0..12).map(cone_shell)))
        };
        let mut curve = [0.75; 12];
        assert_eq!(last_shell(curve), 11);
        curve[2] = -0.5;
        curve[7..].fill(-0.05);
        assert_eq!(last_shell(curve), 6);
        curve[10..].fill(1.0);
        assert_eq!(last_shell(curve), 6);
        assert_eq!(last_shell([0.0; 12]), 1);
    }
}
