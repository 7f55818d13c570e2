//! Fourier shell correlation, and the resolution read from it.

use std::fmt;

use rayon::prelude::*;

use crate::map::Map;
use crate::spectrum::{Spectrum, frequency};

/// The thresholds reported: for two half maps, and for a map against a model.
pub const THRESHOLDS: [f64; 2] = [0.143, 0.5];

/// The correlation of two maps, shell by shell.
#[derive(Clone, Debug)]
pub struct Curve {
    /// For shells 0 to `side / 2`. Shell 0 is 1, and shells past `last_shell` are 0.
    pub correlations: Vec<f64>,
    /// The highest shell that holds data.
    last_shell: usize,
    box_angstrom: f64,
}

impl Curve {
    /// Correlates two maps of one size up to `last_shell`, each multiplied by the mask first.
    pub fn new(maps: [&Map; 2], mask: Option<&Map>, last_shell: usize) -> Self {
        let side = maps[0].side;
        let last_shell = last_shell.min(side / 2);
        let [first, second] = maps.map(|map| masked_spectrum(map, mask));
        // Collected before they are added, so that the curve does not depend on the threads.
        let planes: Vec<_> = (0..=last_shell)
            .into_par_iter()
            .map(|kx| shell_sums([&first, &second], side, kx))
            .collect();
        let correlate = |shell: usize| {
            let [cross, first, second] =
                [0, 1, 2].map(|term| planes.iter().map(|sums| sums[shell][term]).sum::<f64>());
            let correlation = cross / (first.sqrt() * second.sqrt());
            match shell {
                0 => 1.0,
                _ if shell > last_shell || !correlation.is_finite() => 0.0,
                _ => correlation.clamp(-1.0, 1.0),
            }
        };
        Self {
            correlations: (0..=side / 2).map(correlate).collect(),
            last_shell,
            box_angstrom: side as f64 * maps[0].pixel_size_angstrom,
        }
    }

    /// The shells that hold data.
    pub fn measured(&self) -> &[f64] {
        &self.correlations[..=self.last_shell]
    }

    /// The frequency of a shell, in 1/Å.
    pub fn frequency_per_angstrom(&self, shell: f64) -> f64 {
        shell / self.box_angstrom
    }

    /// Where the curve first falls below `threshold`, interpolated between shells.
    pub fn resolution(&self, threshold: f64) -> Resolution {
        let values = self.measured();
        let limit_angstrom = self.box_angstrom / self.last_shell as f64;
        match values.iter().position(|&value| value < threshold) {
            Some(0 | 1) => Resolution::None,
            Some(shell) => {
                let (above, below) = (values[shell - 1], values[shell]);
                let crossing = (shell - 1) as f64 + (above - threshold) / (above - below);
                Resolution::Angstrom(self.box_angstrom / crossing)
            }
            None if values.len() == self.correlations.len() => Resolution::Nyquist(limit_angstrom),
            None => Resolution::Cutoff(limit_angstrom),
        }
    }
}

fn masked_spectrum(map: &Map, mask: Option<&Map>) -> Spectrum<f32> {
    let side = map.side;
    Spectrum::new(side, |y, z, row| {
        let start = (z * side + y) * side;
        row.copy_from_slice(&map.voxels[start..start + side]);
        if let Some(mask) = mask {
            for (value, weight) in row.iter_mut().zip(&mask.voxels[start..]) {
                *value *= weight;
            }
        }
    })
}

/// For each shell, the cross term and the two powers in the plane at `kx` and in its Friedel mate.
fn shell_sums(spectra: [&Spectrum<f32>; 2], side: usize, kx: usize) -> Vec<[f64; 3]> {
    let [first, second] = spectra.map(|spectrum| spectrum.plane(kx));
    let copies = if kx == 0 || 2 * kx == side { 1.0 } else { 2.0 };
    let squares: Vec<f64> = (0..side).map(|k| frequency(k, side).powi(2)).collect();
    let mut sums = vec![[0.0; 3]; side / 2 + 1];
    let rows = first.chunks_exact(side).zip(second.chunks_exact(side));
    for ((first, second), ky_squared) in rows.zip(&squares) {
        for ((a, b), kz_squared) in first.iter().zip(second).zip(&squares) {
            let radius = (squares[kx] + ky_squared + kz_squared).sqrt();
            if let Some(sum) = sums.get_mut((radius + 0.5) as usize) {
                let [ar, ai, br, bi] = [a.re, a.im, b.re, b.im].map(f64::from);
                sum[0] += copies * (ar * br + ai * bi);
                sum[1] += copies * (ar * ar + ai * ai);
                sum[2] += copies * (br * br + bi * bi);
            }
        }
    }
    sums
}

/// Where a curve crosses a threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolution {
    /// It is below the threshold from the first shell.
    None,
    /// It crosses here, in Å.
    Angstrom(f64),
    /// It stays above, up to the highest frequency of the box, given in Å.
    Nyquist(f64),
    /// It stays above, up to the highest frequency that was reconstructed, given in Å.
    Cutoff(f64),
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

/// The FSC of two maps, plain and perhaps masked.
#[derive(Clone, Debug)]
pub struct Fsc {
    /// Of the maps as they are.
    pub unmasked: Curve,
    /// Of the maps times the mask, if there was one.
    pub masked: Option<Curve>,
}

impl Fsc {
    /// Correlates two maps of one size up to `last_shell`.
    pub fn new(maps: [&Map; 2], mask: Option<&Map>, last_shell: usize) -> Self {
        Self {
            unmasked: Curve::new(maps, None, last_shell),
            masked: mask.map(|mask| Curve::new(maps, Some(mask), last_shell)),
        }
    }

    /// The curves, each with its name.
    pub fn curves(&self) -> impl Iterator<Item = (&'static str, &Curve)> {
        let masked = self.masked.iter().map(|curve| ("masked", curve));
        [("unmasked", &self.unmasked)].into_iter().chain(masked)
    }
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

    #[test]
    fn a_phase_difference_gives_its_cosine() {
        for side in [16, 17] {
            let maps = [
                waves(side, |_| 0.0, 1.0),
                waves(side, |k| 0.3 * k as f32, -1.0),
            ];
            let curve = Curve::new([&maps[0], &maps[1]], None, side);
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
            last_shell,
            box_angstrom: 100.0,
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
        let curve = Curve::new([&map, &empty], None, 4);
        assert_eq!(curve.correlations, [1.0, 0.0, 0.0, 0.0, 0.0]);
    }
}
