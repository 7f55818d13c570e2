//! One curve of Fourier shell correlation, and the resolution read from it.

use std::fmt;

use rayon::prelude::*;

use super::rules::{GOLD_STANDARD, noise_limit};
use crate::Map;
use crate::transform::{Transform, shell_of};

/// The correlation of two maps, shell by shell.
///
/// Shell `j` holds the frequencies that round to `j` cycles across the box.
#[derive(Clone, Debug)]
pub struct Curve {
    correlations: Vec<f64>,
    /// The correlations that [`Self::as_relion_counts`] gives.
    on_half_grid: Vec<f64>,
    /// The highest shell that holds data.
    last_shell: usize,
    box_angstrom: f64,
    /// Noise alone could have given the curve, so it shows no resolution, whatever its values are.
    pub(super) is_chance: bool,
}

impl Curve {
    /// Correlates the transforms of two maps on the grid of `map`.
    pub(super) fn new(transforms: &[Transform; 2], map: &Map, last_shell: usize) -> Self {
        let side = map.side;
        let shells = (0..).map(shell_of).take_while(|&shell| shell <= last_shell);
        let shells = Vec::from_iter(shells.map(|shell| shell as u16));
        // Collected before they are added, so that the curve does not depend on the threads.
        let sections: Vec<_> = (0..side)
            .into_par_iter()
            .map(|z| shell_sums(transforms, side, z, &shells))
            .collect();
        let correlate = |shell: usize, copies: f64| {
            let [cross, first, second] = [0, 1, 2].map(|term| {
                let terms = sections.iter().map(|sums| sums[shell]);
                terms
                    .map(|[own, mated]| own[term] + copies * mated[term])
                    .sum::<f64>()
            });
            match shell {
                0 => 1.0,
                _ => super::correlation([cross, first, second]),
            }
        };
        let curve = |copies| Vec::from_iter((0..=side / 2).map(|shell| correlate(shell, copies)));
        Self {
            correlations: curve(2.0),
            on_half_grid: curve(1.0),
            last_shell,
            box_angstrom: side as f64 * map.pixel_size_angstrom,
            is_chance: false,
        }
    }

    /// A curve on the same shells, with each value replaced by what `change(shell, value)` gives.
    pub(super) fn with(&self, change: impl Fn(usize, f64) -> f64) -> Self {
        let values = self.correlations.iter().enumerate();
        let correlations = Vec::from_iter(values.map(|(shell, &value)| change(shell, value)));
        Self {
            on_half_grid: correlations.clone(),
            correlations,
            ..*self
        }
    }

    /// The curve as RELION sums it: over the stored half of the spectrum, in which the plane
    /// kx = 0 has twice its share. That adds a little scatter, most in the first shells.
    pub fn as_relion_counts(&self) -> Self {
        self.with(|shell, _| self.on_half_grid[shell])
    }

    /// The correlations of shells 0 to half the box. Shell 0 is 1, and shells that hold no data are 0.
    pub fn correlations(&self) -> &[f64] {
        &self.correlations
    }

    /// The shells that hold data.
    pub fn measured(&self) -> &[f64] {
        &self.correlations[..=self.last_shell]
    }

    /// The frequency of a shell, in 1/Å.
    pub fn frequency_per_angstrom(&self, shell: f64) -> f64 {
        shell / self.box_angstrom
    }

    /// The last shell before the curve first falls below `threshold`; 0 if it shows no resolution.
    pub fn last_shell_above(&self, threshold: f64) -> usize {
        let is_above = |value: &&f64| **value >= threshold && !self.is_chance;
        self.measured()[1..].iter().take_while(is_above).count()
    }

    /// The last shell above 0.143, of the curve as RELION sums it: its `rlnFinalResolution`.
    pub fn final_resolution(&self) -> Resolution {
        let curve = self.as_relion_counts();
        let shell = curve.last_shell_above(GOLD_STANDARD) as f64;
        match curve.resolution(GOLD_STANDARD) {
            Resolution::Angstrom(_) => Resolution::Angstrom(self.box_angstrom / shell),
            other => other,
        }
    }

    /// Where the curve first falls below `threshold`, interpolated between shells.
    pub fn resolution(&self, threshold: f64) -> Resolution {
        let shell = self.last_shell_above(threshold);
        let angstrom = |shell: f64| self.box_angstrom / shell;
        match self.measured()[shell..] {
            _ if shell == 0 => Resolution::None,
            [above, below, ..] => Resolution::Angstrom(angstrom(
                shell as f64 + (above - threshold) / (above - below),
            )),
            _ if shell + 1 == self.correlations.len() => {
                Resolution::Nyquist(angstrom(shell as f64))
            }
            _ => Resolution::Cutoff(angstrom(shell as f64)),
        }
    }
}

/// For each shell, the cross term and the two powers in one section: first of the values whose
/// Friedel mates are stored too, then of the rest. `shells` gives the shell of each squared frequency.
fn shell_sums(
    [first, second]: &[Transform; 2],
    side: usize,
    z: usize,
    shells: &[u16],
) -> Vec<[[f64; 3]; 2]> {
    let mut sums = vec![[[0.0; 3]; 2]; side / 2 + 1];
    for ((first, squared), (second, _)) in first.rows(z).zip(second.rows(z)) {
        for (kx, (a, b)) in first.iter().zip(second).enumerate() {
            let Some(&shell) = shells.get(squared + kx * kx) else {
                break;
            };
            let sum = &mut sums[usize::from(shell)][usize::from(kx != 0 && 2 * kx != side)];
            let [ar, ai, br, bi] = [a.re, a.im, b.re, b.im].map(f64::from);
            sum[0] += ar * br + ai * bi;
            sum[1] += ar * ar + ai * ai;
            sum[2] += br * br + bi * bi;
        }
    }
    sums
}

/// Where a curve crosses a threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolution {
    /// It is below the threshold from the first shell.
    None,
    /// It crosses at this many Å.
    Angstrom(f64),
    /// It stays above, up to the highest frequency of the box, given in Å.
    Nyquist(f64),
    /// It stays above, up to the highest frequency that was reconstructed, given in Å.
    Cutoff(f64),
}

impl Resolution {
    /// The finest detail on which the maps agree, if there is any.
    pub fn angstrom(self) -> Option<f64> {
        match self {
            Self::None => None,
            Self::Angstrom(value) | Self::Nyquist(value) | Self::Cutoff(value) => Some(value),
        }
    }
}

impl fmt::Display for Resolution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => write!(f, "no correlation"),
            Self::Angstrom(value) => write!(f, "{value:.2} Å"),
            Self::Nyquist(value) => write!(f, "{value:.2} Å (at Nyquist)"),
            Self::Cutoff(value) => write!(f, "{value:.2} Å (at the cut-off)"),
        }
    }
}

/// Whether noise could give every value of the curve up to this shell.
pub(super) fn is_chance(unmasked: &Curve, last_shell: usize) -> bool {
    (1..=last_shell).all(|shell| unmasked.correlations()[shell] < noise_limit(shell))
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use approx::assert_abs_diff_eq;

    use super::*;

    /// One wave along x in each shell, of the given phase, and one along z in shell 2.
    fn waves(side: usize, phase: impl Fn(usize) -> f32, z_amplitude: f32) -> Map {
        let angle = |k: usize, at: usize| TAU * (k * at) as f32 / side as f32;
        let voxel = |index: usize| {
            let along_x = (1..=side / 2).map(|k| (angle(k, index % side) + phase(k)).cos());
            along_x.sum::<f32>() + z_amplitude * angle(2, index / (side * side)).cos()
        };
        Map {
            side,
            pixel_size_angstrom: 2.0,
            voxels: (0..side.pow(3)).map(voxel).collect(),
        }
    }

    fn curve(maps: [&Map; 2]) -> Curve {
        Curve::new(
            &maps.map(|map| Transform::of(map, None).unwrap()),
            maps[0],
            maps[0].side / 2,
        )
    }

    #[test]
    fn a_phase_difference_gives_its_cosine() {
        for side in [16, 17] {
            let maps = [
                waves(side, |_| 0.0, 1.0),
                waves(side, |k| 0.3 * k as f32, -1.0),
            ];
            let curve = curve(maps.each_ref());
            for shell in [1, 3, 7] {
                let expected = (0.3 * shell as f64).cos();
                assert_abs_diff_eq!(curve.correlations[shell], expected, epsilon = 1e-5);
            }
            // The wave on the plane kx = 0 counts as much as the one off it.
            let expected = (0.6f64.cos() - 1.0) / 2.0;
            assert_abs_diff_eq!(curve.correlations[2], expected, epsilon = 1e-5);
        }
    }

    #[test]
    fn the_resolution_is_the_first_crossing() {
        let curve = |correlations: [f64; 5], last_shell| Curve {
            correlations: correlations.to_vec(),
            on_half_grid: Vec::new(),
            last_shell,
            box_angstrom: 100.0,
            is_chance: false,
        };
        let dips = curve([1.0, 1.0, 0.75, 0.25, 0.9], 4);
        assert_eq!(dips.resolution(0.5), Resolution::Angstrom(40.0));
        assert_eq!(dips.resolution(0.143), Resolution::Nyquist(25.0));
        let cut = curve([1.0, 1.0, 1.0, 0.0, 0.0], 2);
        assert_eq!(cut.resolution(0.5), Resolution::Cutoff(50.0));
        assert_eq!(
            curve([1.0, 0.0, 1.0, 1.0, 1.0], 4).resolution(0.5),
            Resolution::None
        );
    }

    #[test]
    fn an_empty_map_correlates_with_nothing() {
        let map = waves(8, |_| 0.0, 0.0);
        let mut empty = map.clone();
        empty.voxels.fill(0.0);
        let curve = curve([&map, &empty]);
        assert_eq!(curve.correlations, [1.0, 0.0, 0.0, 0.0, 0.0]);
    }
}
