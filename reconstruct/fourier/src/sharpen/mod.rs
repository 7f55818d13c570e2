//! From two half maps and their FSC to a map that can be read: the detector's MTF divided out, each
//! shell weighted by its signal, and a B factor applied (Rosenthal and Henderson 2003, J. Mol. Biol.
//! 333, 721). The rules are those of `relion_postprocess`, but the fit ends at the resolution.

mod guinier;

use std::fmt;

use rayon::prelude::*;

pub use guinier::Guinier;

use crate::error::require;
use crate::fsc::{Curve, Fsc, GOLD_STANDARD};
use crate::memory::try_collect;
use crate::transform::{Transform, low_pass, shell_of, squared_frequencies};
use crate::{Map, Mtf, Result};
use guinier::Amplitudes;

/// From the first shell whose correlation is below this, the weights are 0.
const NO_SIGNAL: f64 = 1e-4;
/// A line through fewer shells than this is hardly more than a guess.
const FEW_SHELLS: usize = 5;

/// What is done to the map, in this order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sharpening {
    /// Divide by this detector's MTF, interpolated between its rows.
    pub mtf: Option<Mtf>,
    /// Weight each shell by √(2·FSC / (1 + FSC)).
    pub fsc_weighting: bool,
    /// Use the corrected curve even where it gives a worse resolution than the unmasked one.
    pub force_mask: bool,
    /// Multiply by exp(−B·s²/4).
    pub b_factor: BFactor,
    /// Filter the result.
    pub low_pass: LowPass,
    /// The width of that filter's edge.
    pub low_pass_edge_shells: u32,
}

impl Default for Sharpening {
    /// FSC weights, and a B factor fitted from 10 Å to the resolution.
    fn default() -> Self {
        Self {
            mtf: None,
            fsc_weighting: true,
            force_mask: false,
            b_factor: BFactor::Fitted {
                from_angstrom: 10.0,
                to_angstrom: None,
            },
            low_pass: LowPass::None,
            low_pass_edge_shells: 2,
        }
    }
}

/// Where the B factor comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BFactor {
    /// This many Å². A negative one sharpens.
    Given(f64),
    /// The one that levels the Guinier plot of the weighted map.
    Fitted {
        /// The coarsest shell of the fit.
        from_angstrom: f64,
        /// The finest shell of the fit. By default it is the resolution, since the shells beyond it are noise.
        to_angstrom: Option<f64>,
    },
}

/// Where the map is cut off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LowPass {
    /// Only where the weights end.
    None,
    /// At the resolution.
    AtResolution,
    /// At this many Å.
    Angstrom(f64),
}

/// A reason why the map may not be what was asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Remark {
    /// The unmasked curve was used, because the corrected one is worse.
    MaskUnused,
    /// The fit's range holds only this many shells. With fewer than two, the B factor is 0.
    FewShells(usize),
    /// The fitted B factor is positive.
    Blurs,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MaskUnused => write!(
                f,
                "the unmasked FSC gives the resolution and the weights, since it is the better one"
            ),
            Self::FewShells(0 | 1) => write!(
                f,
                "the map is not sharpened: the range of the B factor's fit holds fewer than two shells"
            ),
            Self::FewShells(shells) => write!(
                f,
                "the B factor is uncertain: the range of its fit holds only {shells} shells"
            ),
            Self::Blurs => write!(
                f,
                "the fitted B factor is positive and blurs the map: the half maps may be sharpened already"
            ),
        }
    }
}

/// A sharpened map, and how it was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sharpened {
    /// The mean of the half maps, filtered. It is not masked.
    pub map: Map,
    /// The curve that gave the weights and the resolution.
    pub curve: Curve,
    /// Whether that is the corrected curve, and not the unmasked one.
    pub is_corrected: bool,
    /// The last shell before that curve falls below 0.143, if there is one.
    pub resolution_angstrom: Option<f64>,
    /// The B factor that was applied.
    pub b_factor_square_angstrom: f64,
    /// The map's amplitudes after each step.
    pub guinier: Guinier,
    /// What the user should know.
    pub remarks: Vec<Remark>,
    filter: Vec<f64>,
}

impl Sharpened {
    /// Sharpens the mean of two unfiltered half maps, whose curves are `fsc`, in the caller's rayon
    /// pool.
    ///
    /// # Errors
    /// If the sizes differ, a setting is out of range, or the B factor makes the map overflow.
    pub fn new(halves: [&Map; 2], fsc: &Fsc, sharpening: &Sharpening) -> Result<Self> {
        Map::check_alike(halves)?;
        sharpening.check()?;
        let (side, pixel_size_angstrom) = (halves[0].side, halves[0].pixel_size_angstrom);
        let fits = fsc.unmasked.correlations().len() == side / 2 + 1;
        require(fits, "fsc", "must be of maps of this size")?;
        let box_angstrom = side as f64 * pixel_size_angstrom;

        let mut remarks = Vec::new();
        let unused = fsc.mask_harms() && !sharpening.force_mask;
        remarks.extend(unused.then_some(Remark::MaskUnused));
        let curve = if unused { &fsc.unmasked } else { fsc.best() }.as_relion_counts();
        let shell = curve.last_shell_above(GOLD_STANDARD);
        let resolution_angstrom = (shell > 0).then(|| box_angstrom / shell as f64);

        let pairs = halves[0].voxels.par_iter().zip(&halves[1].voxels);
        let means = pairs.map(|(first, second)| 0.5 * first + 0.5 * second);
        let voxels = try_collect(means)?;
        let mut map = Map {
            side,
            pixel_size_angstrom,
            voxels,
        };
        let transform = Transform::of(&map, None)?;
        let amplitudes = Amplitudes::of(&transform, side);
        let mut filter = vec![1.0; squared_frequencies(side).len()];
        let mut guinier = Guinier::new(amplitudes.logarithms(&filter), box_angstrom);
        let mut apply = |gain: &dyn Fn(usize) -> f64| {
            filter
                .iter_mut()
                .enumerate()
                .for_each(|(squared, value)| *value *= gain(squared));
            amplitudes.logarithms(&filter)
        };

        if let Some(mtf) = &sharpening.mtf {
            let gain = |squared| mtf_at(mtf, (squared as f64).sqrt() / box_angstrom).recip();
            guinier.mtf_corrected = Some(apply(&gain));
        }
        if sharpening.fsc_weighting {
            let signal = curve
                .correlations()
                .iter()
                .take_while(|&&value| value >= NO_SIGNAL);
            let weights = Vec::from_iter(signal.map(|value| (2.0 * value / (1.0 + value)).sqrt()));
            let gain = |squared| weights.get(shell_of(squared)).copied().unwrap_or(0.0);
            guinier.weighted = Some(apply(&gain));
        }
        let b_factor = match sharpening.b_factor {
            BFactor::Given(b_factor) => b_factor,
            BFactor::Fitted {
                from_angstrom,
                to_angstrom,
            } => {
                let finest = to_angstrom.or(resolution_angstrom).unwrap_or(f64::INFINITY);
                let in_range = |&shell: &usize| {
                    (finest..=from_angstrom).contains(&(box_angstrom / shell as f64))
                };
                let shells = guinier.fit_over((1..=side / 2).filter(in_range));
                let b_factor = guinier.fit.map_or(0.0, |line| 4.0 * line.slope);
                remarks.extend((shells < FEW_SHELLS).then_some(Remark::FewShells(shells)));
                remarks.extend((b_factor > 0.0).then_some(Remark::Blurs));
                b_factor
            }
        };
        if b_factor != 0.0 {
            guinier.sharpened = Some(apply(&|squared| match 4 * squared <= side * side {
                true => (-b_factor * squared as f64 / box_angstrom.powi(2) / 4.0)
                    .exp()
                    .min(f64::MAX),
                false => 0.0,
            }));
        }
        let cut_angstrom = match sharpening.low_pass {
            LowPass::None => None,
            LowPass::AtResolution => resolution_angstrom,
            LowPass::Angstrom(angstrom) => Some(angstrom),
        };
        if let Some(angstrom) = cut_angstrom {
            apply(&low_pass(
                box_angstrom,
                angstrom,
                sharpening.low_pass_edge_shells,
            ));
        }
        invert(transform, &filter, &mut map)?;
        Ok(Self {
            map,
            curve,
            is_corrected: fsc.correction.is_some() && !unused,
            resolution_angstrom,
            b_factor_square_angstrom: b_factor,
            guinier,
            remarks,
            filter,
        })
    }

    /// The most memory that [`Self::new`] takes for maps of this box, with its result.
    pub fn bytes(side: usize) -> u64 {
        Transform::bytes(side) + (side.pow(3) * size_of::<f32>()) as u64
    }

    /// Puts another map of this size, such as a half map, through the same filters.
    pub fn apply_to(&self, map: &mut Map) -> Result<()> {
        Map::check_alike([&self.map, map])?;
        invert(Transform::of(map, None)?, &self.filter, map)
    }
}

impl Sharpening {
    pub(crate) fn check(&self) -> Result<()> {
        let is_number = match self.b_factor {
            BFactor::Given(b_factor) => b_factor.is_finite(),
            BFactor::Fitted {
                from_angstrom,
                to_angstrom,
            } => from_angstrom > to_angstrom.unwrap_or(0.0),
        };
        require(
            is_number,
            "b_factor",
            "must be finite, or fitted from a coarser to a finer resolution",
        )?;
        if let LowPass::Angstrom(angstrom) = self.low_pass {
            require(angstrom > 0.0, "low_pass", "must be positive")?;
        }
        let is_curve = self.mtf.as_ref().is_none_or(|mtf| {
            let frequencies = &mtf.frequencies_per_angstrom;
            frequencies.len() >= 2
                && frequencies.len() == mtf.values.len()
                && frequencies.is_sorted_by(|a, b| a < b)
                && mtf.values.iter().all(|&value| value > 0.0)
        });
        Ok(require(
            is_curve,
            "mtf",
            "needs two or more positive values, at rising frequencies",
        )?)
    }
}

fn invert(transform: Transform, filter: &[f64], map: &mut Map) -> Result<()> {
    transform.invert_filtered(filter, &mut map.voxels);
    let finite = |run: &[f32]| run.iter().fold(true, |all, voxel| all & voxel.is_finite());
    let is_finite = map.voxels.par_chunks(1 << 16).all(finite);
    Ok(require(
        is_finite,
        "b_factor",
        "is so negative that the map overflows",
    )?)
}

/// Beyond the table's ends, its first and last values hold.
pub(crate) fn mtf_at(mtf: &Mtf, per_angstrom: f64) -> f64 {
    let (frequencies, values) = (&mtf.frequencies_per_angstrom, &mtf.values);
    let above = frequencies
        .partition_point(|&row| row < per_angstrom)
        .clamp(1, values.len() - 1);
    let share =
        (per_angstrom - frequencies[above - 1]) / (frequencies[above] - frequencies[above - 1]);
    values[above - 1] + share.clamp(0.0, 1.0) * (values[above] - values[above - 1])
}
