//! Fourier shell correlation of two half maps, corrected for the mask.
//!
//! A mask is common to both halves, so it makes them correlate by itself. How much is measured by
//! giving the halves random phases beyond some resolution and masking them again. That part is then
//! taken out of the masked curve (Chen et al. 2013, Ultramicroscopy 135, 24).

mod cones;
mod curve;
mod directional;
mod reslog;
mod rules;
mod shrinkage;
mod warnings;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

pub use cones::CONE_DEGREES;
pub use curve::{Curve, Resolution};
pub use directional::{Cone, Directional, Extremes};
pub use reslog::ResLog;
pub use rules::GOLD_STANDARD;
pub(crate) use rules::{GUARD_SHELLS, corrected, correlation};
pub use warnings::Warning;

use crate::error::require;
use crate::transform::Transform;
use crate::{Map, Optics, Result, Settings};
use directional::ConeCurves;

/// How two maps are compared.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The highest shell that holds data, if that is below Nyquist. Past it, maps that were made
    /// alike share what leaks from below, and would correlate.
    pub last_shell: Option<usize>,
    /// Where the random phases start.
    pub randomise: Randomise,
    /// The same seed gives the same phases, on any number of threads.
    pub seed: u64,
}

impl Default for Comparison {
    fn default() -> Self {
        Self {
            last_shell: None,
            randomise: Randomise::BelowCorrelation(0.8),
            seed: 0,
        }
    }
}

impl Comparison {
    /// For the half maps that these settings make of images with these optics.
    pub fn of_halves(settings: &Settings, optics: &[Optics]) -> Self {
        let sizes = optics.iter().map(|optics| optics.pixel_size_angstrom);
        let nyquist_angstrom = 2.0 * sizes.fold(f64::INFINITY, f64::min);
        let nyquist = settings.side as f64 * settings.pixel_size_angstrom / nyquist_angstrom;
        Self {
            last_shell: Some(settings.max_radius.min((nyquist + 0.01).max(1.0)) as usize),
            ..Self::default()
        }
    }
}

/// Where the random phases start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Randomise {
    /// At the first shell in which the unmasked curve is below this.
    BelowCorrelation(f64),
    /// At this resolution.
    FromAngstrom(f64),
}

/// The curves of two maps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fsc {
    /// The FSC of the maps as they are.
    pub unmasked: Curve,
    /// The unmasked FSC within cones.
    pub by_direction: Directional,
    /// The FSC of the maps times the mask.
    pub masked: Option<Curve>,
    /// Present with a mask, unless no shell is left to randomise, as with noise-free maps.
    pub correction: Option<Correction>,
}

/// The masked curve without the mask's own part. Both curves are
/// [summed as in RELION](Curve::as_relion_counts).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Correction {
    /// The curve to take the resolution from.
    pub corrected: Curve,
    /// The corrected FSC within cones, in which every frequency counts alike.
    pub by_direction: Directional,
    /// The FSC of the masked maps with random phases.
    pub randomised: Curve,
    /// The first shell that has random phases.
    pub first_shell: usize,
}

impl Fsc {
    /// Correlates two maps of one size, in the caller's rayon pool. The first gives the pixel size.
    ///
    /// # Errors
    /// If the maps and the mask are not cubes of one size, or a setting is out of range.
    pub fn new(maps: [&Map; 2], mask: Option<&Map>, comparison: &Comparison) -> Result<Self> {
        Map::check_alike(maps.into_iter().chain(mask))?;
        let (Randomise::BelowCorrelation(start) | Randomise::FromAngstrom(start)) =
            comparison.randomise;
        require(start > 0.0, "randomise", "must be positive")?;
        let nyquist = maps[0].side / 2;
        let last_shell = comparison
            .last_shell
            .map_or(nyquist, |last| last.min(nyquist));
        let correlate = |transforms: &_| Curve::new(transforms, maps[0], last_shell);
        let in_cones = |transforms: &_, mask| ConeCurves::new(transforms, maps, mask, last_shell);

        let mut transforms = [Transform::of(maps[0], mask)?, Transform::of(maps[1], mask)?];
        let (first, first_cones) = (correlate(&transforms), in_cones(&transforms, mask));
        let Some(mask) = mask else {
            return Ok(Self {
                unmasked: first,
                by_direction: first_cones.into_directional(),
                masked: None,
                correction: None,
            });
        };
        for (transform, map) in transforms.iter_mut().zip(maps) {
            transform.refill(map, None);
        }
        let (masked, unmasked) = (first, correlate(&transforms));
        let by_direction = in_cones(&transforms, None).into_directional();

        let first_shell = match comparison.randomise {
            Randomise::BelowCorrelation(level) => {
                unmasked.as_relion_counts().last_shell_above(level) + 1
            }
            Randomise::FromAngstrom(angstrom) => {
                let box_angstrom = maps[0].side as f64 * maps[0].pixel_size_angstrom;
                ((box_angstrom / angstrom) as usize).max(1)
            }
        };
        let correction = (first_shell <= last_shell).then(|| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(comparison.seed);
            for transform in &mut transforms {
                transform.randomise(first_shell, &mut random);
                transform.apply_mask(mask);
            }
            let cones = first_cones
                .corrected(&transforms, first_shell)
                .into_directional();
            Correction::new(
                &unmasked,
                &masked,
                &correlate(&transforms),
                cones,
                first_shell,
            )
        });
        Ok(Self {
            unmasked,
            by_direction,
            masked: Some(masked),
            correction,
        })
    }

    /// The most memory that [`Self::new`] takes for maps of this box.
    pub fn bytes(side: usize) -> u64 {
        2 * Transform::bytes(side)
    }

    /// The corrected curve, or else the unmasked one.
    pub fn best(&self) -> &Curve {
        (self.correction.as_ref()).map_or(&self.unmasked, |correction| &correction.corrected)
    }
}

impl Correction {
    fn new(
        unmasked: &Curve,
        masked: &Curve,
        randomised: &Curve,
        by_direction: Directional,
        first_shell: usize,
    ) -> Self {
        let randomised = randomised.as_relion_counts();
        let mut corrected =
            masked
                .as_relion_counts()
                .with(|shell, value| match randomised.correlations()[shell] {
                    _ if shell < first_shell + GUARD_SHELLS => value,
                    own => corrected(value, own),
                });
        // The first shells are left as they are, and a tight mask lifts them even in pure noise.
        corrected.is_chance = curve::is_chance(unmasked, corrected.last_shell_above(GOLD_STANDARD));
        Self {
            corrected,
            by_direction,
            randomised,
            first_shell,
        }
    }
}
