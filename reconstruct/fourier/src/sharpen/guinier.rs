//! The Guinier plot: how a map's amplitudes fall with frequency.

use rayon::prelude::*;

use crate::Line;
use crate::transform::{Transform, shell_of};

/// The logarithm of the mean amplitude in each shell, from shell 0, after each step that was taken.
/// It is −∞ where a shell is empty. Amplitudes are those of a transform divided by the voxels.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Guinier {
    /// The squared frequency of each shell, in 1/Å².
    pub squared_frequencies: Vec<f64>,
    /// The amplitudes of the mean of the half maps.
    pub original: Vec<f64>,
    /// The amplitudes with the MTF divided out.
    pub mtf_corrected: Option<Vec<f64>>,
    /// The amplitudes with the FSC's weights applied as well.
    pub weighted: Option<Vec<f64>>,
    /// The amplitudes with the B factor applied as well.
    pub sharpened: Option<Vec<f64>>,
    /// The line that gave the B factor, which is four times its slope.
    pub fit: Option<Line>,
    /// The shells that the line was fitted to.
    pub fitted_shells: Vec<usize>,
}

impl Guinier {
    pub(super) fn new(original: Vec<f64>, box_angstrom: f64) -> Self {
        let squared = |shell| (shell as f64 / box_angstrom).powi(2);
        Self {
            squared_frequencies: (0..original.len()).map(squared).collect(),
            original,
            mtf_corrected: None,
            weighted: None,
            sharpened: None,
            fit: None,
            fitted_shells: Vec::new(),
        }
    }

    /// Fits the latest step's curve in those of the shells that are not empty, and counts them.
    pub(super) fn fit_over(&mut self, shells: impl Iterator<Item = usize>) -> usize {
        let latest = self.weighted.as_ref().or(self.mtf_corrected.as_ref());
        let latest = latest.unwrap_or(&self.original);
        self.fitted_shells = shells.filter(|&shell| latest[shell].is_finite()).collect();
        let point = |&shell: &usize| [self.squared_frequencies[shell], latest[shell]];
        self.fit = Line::through(&Vec::from_iter(self.fitted_shells.iter().map(point)));
        self.fitted_shells.len()
    }
}

/// A transform's amplitudes, summed by squared frequency, so that the plot under any radial filter
/// costs no further pass.
pub(super) struct Amplitudes {
    /// The sum and the count, over the stored half of the spectrum.
    sums: Vec<[f64; 2]>,
    side: usize,
}

impl Amplitudes {
    /// The sections are summed in this many runs, whatever the threads.
    const RUNS: usize = 16;

    pub fn of(transform: &Transform, side: usize) -> Self {
        let len = (0..)
            .take_while(|&squared| shell_of(squared) <= side / 2)
            .count();
        let sum_run = |run| {
            let mut sums = vec![[0.0; 2]; len];
            for (row, squared) in (run..side)
                .step_by(Self::RUNS)
                .flat_map(|z| transform.rows(z))
            {
                for (kx, value) in row.iter().enumerate() {
                    let Some([sum, count]) = sums.get_mut(squared + kx * kx) else {
                        break;
                    };
                    *sum += (f64::from(value.re).powi(2) + f64::from(value.im).powi(2)).sqrt();
                    *count += 1.0;
                }
            }
            sums
        };
        let runs: Vec<_> = (0..Self::RUNS).into_par_iter().map(sum_run).collect();
        let total =
            |squared: usize| [0, 1].map(|term| runs.iter().map(|sums| sums[squared][term]).sum());
        Self {
            sums: (0..len).map(total).collect(),
            side,
        }
    }

    pub fn logarithms(&self, filter: &[f64]) -> Vec<f64> {
        let mut shells = vec![[0.0; 2]; self.side / 2 + 1];
        for (squared, ([sum, count], gain)) in self.sums.iter().zip(filter).enumerate() {
            let shell = &mut shells[shell_of(squared)];
            *shell = [shell[0] + sum * gain, shell[1] + count];
        }
        let voxels = self.side.pow(3) as f64;
        shells
            .iter()
            .map(|[sum, count]| (sum / count / voxels).ln())
            .collect()
    }
}
