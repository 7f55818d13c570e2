//! The resolution by direction, from the FSC within cones (Tan et al. 2017, Nat. Methods 14, 793).

use glam::DVec3;

use super::cones::{self, AXES, ConeShell};
use super::curve::{Curve, is_chance};
use super::rules::{GOLD_STANDARD, GUARD_SHELLS, corrected};
use super::shrinkage::{last_shell_above, noisy_share, shrunk_to_mean, sigmas_apart};
use crate::Map;
use crate::transform::Transform;

/// A map is anisotropic only if its worst resolution is this many times as coarse as its best.
const MUCH: f64 = 1.4;
/// The extremes of 300 cones differ by up to 4.5 standard deviations by chance.
const UNEVEN_SIGMAS: f64 = 5.0;

/// The FSC within a double cone about one axis.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cone {
    /// A unit vector, in the map's x, y and z.
    pub axis: DVec3,
    /// The last shell before the curve, without its scatter, falls below 0.143.
    pub resolution_angstrom: f64,
    last_shell: usize,
    cone_shells: Vec<ConeShell>,
}

impl Cone {
    /// The correlations as measured, from shell 0 to the last that holds data. A shell that has no frequency in the
    /// cone has the value of the mean cone.
    pub fn correlations(&self) -> impl ExactSizeIterator<Item = f64> + Clone {
        self.cone_shells
            .iter()
            .map(|cone_shell| cone_shell.correlation)
    }

    /// The correlations as a curve on the shells of `whole`, the curve over all directions.
    pub fn as_curve(&self, whole: &Curve) -> Curve {
        whole.with(|shell, _| {
            self.cone_shells
                .get(shell)
                .map_or(0.0, |cone_shell| cone_shell.correlation)
        })
    }

    /// Orders the cones by their resolution, and those of one resolution by their curve there.
    fn rank(&self) -> f64 {
        self.last_shell as f64 + self.cone_shells[self.last_shell].correlation / 4.0
    }
}

/// The FSC in every direction.
#[derive(Clone, Debug)]
pub struct Directional {
    cones: Vec<Cone>,
}

/// The directions with the best and the worst resolution.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Extremes<'a> {
    /// The cone with the finest resolution.
    pub best: &'a Cone,
    /// The cone with the coarsest resolution.
    pub worst: &'a Cone,
    /// The worst is at least 1.4 times as coarse as the best, and noise does not explain that.
    pub is_anisotropic: bool,
}

/// The curves of the cones, before their resolutions are found.
pub(super) struct ConeCurves {
    curves: Vec<Vec<ConeShell>>,
    side: usize,
    box_angstrom: f64,
    noisy_share: f64,
}

impl ConeCurves {
    /// Correlates the transforms of `maps` times `mask`.
    pub fn new(
        transforms: &[Transform; 2],
        maps: [&Map; 2],
        mask: Option<&Map>,
        last_shell: usize,
    ) -> Self {
        let (side, noisy_share) = (maps[0].side, noisy_share(maps, mask));
        Self {
            curves: cones::correlate(transforms, side, last_shell.max(1), noisy_share),
            side,
            box_angstrom: side as f64 * maps[0].pixel_size_angstrom,
            noisy_share,
        }
    }

    /// Takes out of masked curves what the masked transforms with random phases still share. That
    /// part is first shrunk towards the mean cone, or its scatter would add to that of the curves.
    pub fn corrected(mut self, randomised: &[Transform; 2], first_shell: usize) -> Self {
        let last_shell = self.curves[0].len() - 1;
        let shared = cones::correlate(randomised, self.side, last_shell, self.noisy_share);
        for (curve, shared) in self.curves.iter_mut().zip(shrunk_to_mean(&shared)) {
            for (own, shared) in curve
                .iter_mut()
                .zip(shared)
                .skip(first_shell + GUARD_SHELLS)
            {
                own.correlation = corrected(own.correlation, shared.correlation).max(-1.0);
            }
        }
        self
    }

    /// Finds each curve's resolution.
    pub fn into_directional(self) -> Directional {
        let shrunk_to_mean = shrunk_to_mean(&self.curves);
        let cone = |((mut cone_shells, shrink), &axis): ((Vec<ConeShell>, Vec<ConeShell>), _)| {
            let pairs = cone_shells.iter_mut().zip(&shrink);
            for (empty, mean) in pairs.filter(|(own, _)| own.samples == 0.0) {
                empty.correlation = mean.correlation;
            }
            let last_shell = last_shell_above(&shrink);
            Cone {
                axis,
                resolution_angstrom: self.box_angstrom / last_shell as f64,
                last_shell,
                cone_shells,
            }
        };
        let curves = self.curves.into_iter().zip(shrunk_to_mean);
        Directional {
            cones: curves.zip(&*AXES).map(cone).collect(),
        }
    }
}

impl Directional {
    /// The cones about x, y and z, and then about 300 evenly spread axes.
    pub fn cones(&self) -> &[Cone] {
        &self.cones
    }

    /// The cone whose axis is nearest to a direction, or to its opposite.
    pub fn nearest(&self, direction: DVec3) -> &Cone {
        self.most(|cone| cone.axis.dot(direction).abs())
    }

    /// The best and the worst direction. There are none where `whole`, the curve over all
    /// directions, shows no more than noise would.
    pub fn extremes(&self, whole: &Curve) -> Option<Extremes<'_>> {
        if is_chance(whole, whole.last_shell_above(GOLD_STANDARD)) {
            return None;
        }
        let (best, worst) = (self.most(Cone::rank), self.most(|cone| -cone.rank()));
        // The best may stay just above the threshold for long, which would dilute the evidence.
        let apart = |last| {
            sigmas_apart(
                [&best.cone_shells, &worst.cone_shells],
                worst.last_shell + 1..=last,
            )
        };
        let mut sigmas = (worst.last_shell + 1..=best.last_shell).map(apart);
        Some(Extremes {
            best,
            worst,
            is_anisotropic: worst.resolution_angstrom >= MUCH * best.resolution_angstrom
                && sigmas.any(|sigmas| sigmas >= UNEVEN_SIGMAS),
        })
    }

    /// The first of the cones with the highest key.
    fn most(&self, key: impl Fn(&Cone) -> f64) -> &Cone {
        let cones = self.cones.iter().rev();
        (cones.max_by(|a, b| key(a).total_cmp(&key(b)))).expect("there are cones")
    }
}
