//! What the shape of the curves says about how far to trust them.

use std::fmt;

use super::Fsc;
use super::curve::{Resolution, is_chance};
use super::rules::{GOLD_STANDARD, GUARD_SHELLS, noise_limit};

/// A curve that comes back to this after its fall has not merely scattered.
const RECOVERED: f64 = 0.3;
/// The most that the mask may correlate by itself, at the resolution.
const TIGHT: f64 = 0.1;

/// A reason why a resolution may be wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The maps agree no more than two maps of noise would.
    Chance,
    /// The unmasked curve stays above 0.143 in every shell that holds data.
    NeverFalls,
    /// The unmasked curve falls, and is clearly up again at this many Å.
    RisesAgain(f64),
    /// There is a mask, but no shell to randomise.
    Uncorrected,
    /// With random phases, the masked maps still have this correlation at the resolution.
    TightMask(f64),
    /// The corrected resolution is worse than the unmasked one.
    MaskHarms,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Chance => write!(
                f,
                "the two maps agree no more than noise would, so they have no resolution"
            ),
            Self::NeverFalls => write!(
                f,
                "the FSC never falls below 0.143: either the sampling limits the resolution, or the two maps are not independent"
            ),
            Self::RisesAgain(angstrom) => write!(
                f,
                "the FSC falls below 0.143 but rises again at {angstrom:.2} Å: the two maps may not be independent, or the defoci too alike"
            ),
            Self::Uncorrected => write!(
                f,
                "the masked FSC is not corrected: the maps agree so well, or the start is set so high, that no phases are randomised"
            ),
            Self::TightMask(correlation) => write!(
                f,
                "the mask is too tight: with random phases the masked maps still correlate by {correlation:.2} at the resolution; extend it, or widen its soft edge"
            ),
            Self::MaskHarms => write!(
                f,
                "the corrected resolution is worse than the unmasked one: the mask may cut into the particle, or be too hard"
            ),
        }
    }
}

impl Fsc {
    /// Every warning that the curves give cause for.
    pub fn warnings(&self) -> Vec<Warning> {
        let curve = &self.unmasked;
        let (values, reached) = (curve.measured(), curve.last_shell_above(GOLD_STANDARD));
        let resolved = self.best().last_shell_above(GOLD_STANDARD);
        let mut warnings = Vec::new();
        if is_chance(curve, reached.max(resolved)) {
            warnings.push(Warning::Chance);
        } else if reached + 1 == values.len() {
            warnings.push(Warning::NeverFalls);
        }
        let risen = (reached + 2..values.len())
            .find(|&shell| values[shell] > RECOVERED.max(noise_limit(shell)));
        warnings.extend(
            risen.map(|shell| {
                Warning::RisesAgain(curve.frequency_per_angstrom(shell as f64).recip())
            }),
        );
        match &self.correction {
            None => warnings.extend(self.masked.as_ref().map(|_| Warning::Uncorrected)),
            Some(_) if warnings.contains(&Warning::Chance) => {}
            Some(correction) => {
                let own = correction.randomised.correlations()[resolved];
                if resolved >= correction.first_shell + GUARD_SHELLS && own > TIGHT {
                    warnings.push(Warning::TightMask(own));
                }
                if self.mask_harms() {
                    warnings.push(Warning::MaskHarms);
                }
            }
        }
        warnings
    }

    /// Whether the resolution is the corrected curve's. It is the unmasked one's where there is no
    /// correction, or where the mask only does harm.
    pub fn is_decided_by_correction(&self) -> bool {
        self.correction.is_some() && !self.mask_harms()
    }

    /// The one resolution of the two maps.
    pub fn resolution(&self) -> Resolution {
        match self.is_decided_by_correction() {
            true => self.best().final_resolution(),
            false => self.unmasked.final_resolution(),
        }
    }

    pub(crate) fn mask_harms(&self) -> bool {
        let Some(correction) = &self.correction else {
            return false;
        };
        let reached = self
            .unmasked
            .as_relion_counts()
            .last_shell_above(GOLD_STANDARD);
        correction.corrected.last_shell_above(GOLD_STANDARD) < reached
            && !is_chance(&self.unmasked, reached)
    }
}
