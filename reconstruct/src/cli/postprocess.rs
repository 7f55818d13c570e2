//! The flags of `postprocess`, which are those of `relion_postprocess`.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use cumirror_fourier::fsc::{Comparison, Randomise};
use cumirror_fourier::sharpen::{BFactor, LowPass, Sharpening};

use super::common::ToolFlags;
use super::values::{self, OrUnset, within, within_or_unset};
use super::{note_if, refuse_unless};
use crate::job::{Console, Pair, Postprocessing};

/// How RELION, cryoSPARC and EMDB tell their half maps apart.
const HALVES: [[&str; 2]; 3] = [
    ["half1", "half2"],
    ["half_A", "half_B"],
    ["half_map_1", "half_map_2"],
];
const RANDOMISE_BELOW: f64 = 0.8;
const FIT_FROM_ANGSTROM: f64 = 10.0;

#[derive(Args)]
pub struct Flags {
    /// One of the unfiltered half maps
    #[arg(long = "i", value_name = "MAP")]
    first: PathBuf,
    /// The other [default: the first's name with half1 and half2, or the like, swapped]
    #[arg(long = "i2", value_name = "MAP")]
    second: Option<PathBuf>,
    /// Write ROOT.mrc, ROOT_masked.mrc, ROOT.star, ROOT_fsc.xml and ROOT_report.html
    #[arg(long = "o", value_name = "ROOT", default_value = "postprocess")]
    root: PathBuf,
    /// The maps' pixel size [default: from the first's header]
    #[arg(long, value_name = "Å", value_parser = within_or_unset(values::PIXEL_SIZE_ANGSTROM))]
    angpix: Option<OrUnset<f64>>,
    /// Also write the half maps under the same filters
    #[arg(long = "half_maps")]
    half_maps: bool,
    /// Add the curve that a mask with the volume of this much protein would give
    #[arg(long, value_name = "kDa", value_parser = within_or_unset(1e-3..=1e9))]
    molweight: Option<OrUnset<f64>>,
    #[command(flatten)]
    masking: MaskFlags,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    tool: ToolFlags,
}

#[derive(Args)]
#[command(next_help_heading = "The FSC")]
struct MaskFlags {
    /// Take the FSC under this mask, and correct it by phase randomisation
    #[arg(long, value_name = "MAP")]
    mask: Option<PathBuf>,
    /// Randomise the phases from where the unmasked FSC falls below this
    #[arg(long = "randomize_at_fsc", value_name = "FSC", default_value_t = RANDOMISE_BELOW, value_parser = within(0.001..=1.0))]
    at_fsc: f64,
    /// Or from this resolution
    #[arg(long = "randomize_at_A", value_name = "Å", value_parser = values::angstrom_or_off)]
    at_angstrom: Option<OrUnset<f64>>,
    /// Decides the phases; a negative one gives new phases each time
    #[arg(long = "random_seed", value_name = "N", default_value = "0", value_parser = values::whole)]
    seed: i64,
    /// Use the corrected FSC even if the unmasked one gives a better resolution
    #[arg(long = "force_mask")]
    force_mask: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Sharpening")]
struct FilterFlags {
    /// Divide by the detector's MTF in this table
    #[arg(long, value_name = "STAR")]
    mtf: Option<PathBuf>,
    /// The pixel size of that detector [default: the map's]
    #[arg(long = "mtf_angpix", value_name = "Å", value_parser = within_or_unset(values::PIXEL_SIZE_ANGSTROM))]
    mtf_angpix: Option<OrUnset<f64>>,
    /// Do not weight each shell by its FSC
    #[arg(long = "skip_fsc_weighting")]
    skip_fsc_weighting: bool,
    /// Fit the B factor to the Guinier plot
    #[arg(long = "auto_bfac")]
    auto_bfac: bool,
    /// Where that fit starts
    #[arg(long = "autob_lowres", value_name = "Å", default_value_t = FIT_FROM_ANGSTROM, value_parser = within(values::ANGSTROM))]
    fit_from: f64,
    /// Where it ends [default: at the resolution]
    #[arg(long = "autob_highres", value_name = "Å", value_parser = values::angstrom_or_off)]
    fit_to: Option<OrUnset<f64>>,
    /// Apply this B factor; a negative one sharpens
    #[arg(long = "adhoc_bfac", value_name = "Å²", default_value = "0", value_parser = within(-1e5..=1e5))]
    b_factor: f64,
    /// Filter to this resolution; 0 is off, and a negative one is the resolution that was found
    #[arg(long = "low_pass", value_name = "Å", default_value = "0", value_parser = within(-1e6..=1e6))]
    low_pass: f64,
    /// The width of that filter's edge
    #[arg(long = "filter_edge_width", value_name = "SHELLS", default_value = "2", value_parser = within(0..=4096u32))]
    edge_shells: u32,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let mut console = self.tool.start()?;
        let second = self.second.clone().or_else(|| other_half(&self.first));
        let first = self.first.display();
        let second = second.with_context(|| {
            format!("the name {first} does not tell the other half map; give it with --i2")
        })?;
        let is_one_file = (self.first.canonicalize().ok())
            .is_some_and(|first| second.canonicalize().ok() == Some(first));
        ensure!(
            !is_one_file || self.filters.skip_fsc_weighting,
            "--i and --i2 are the same file, but the FSC needs two independent halves; --skip_fsc_weighting filters one map alone"
        );
        let mut sharpening = self.filters.sharpening(&mut console)?;
        sharpening.force_mask = self.masking.force_mask;
        let postprocessing = Postprocessing {
            halves: Pair {
                paths: [&self.first, &second],
                mask: self.masking.mask.as_deref(),
                pixel_size_angstrom: OrUnset::given(self.angpix),
            },
            root: &self.root,
            comparison: self.masking.comparison(&mut console)?,
            sharpening,
            mtf: self.filters.mtf.as_deref(),
            detector_pixel_angstrom: OrUnset::given(self.filters.mtf_angpix),
            kilodaltons: OrUnset::given(self.molweight),
            filters_halves: self.half_maps,
        };
        postprocessing.run(&mut console)
    }
}

impl MaskFlags {
    fn comparison(&self, console: &mut Console) -> Result<Comparison> {
        let at_angstrom = OrUnset::given(self.at_angstrom);
        refuse_unless(
            self.mask.is_some(),
            "without --mask",
            &[("--force_mask", self.force_mask)],
        )?;
        let starts = [
            ("--randomize_at_fsc", self.at_fsc != RANDOMISE_BELOW),
            ("--randomize_at_A", at_angstrom.is_some()),
        ];
        note_if(self.mask.is_none(), "without --mask", &starts, console);
        note_if(
            at_angstrom.is_some(),
            "with --randomize_at_A",
            &starts[..1],
            console,
        );
        let mut comparison = Comparison::default();
        comparison.randomise = at_angstrom.map_or(
            Randomise::BelowCorrelation(self.at_fsc),
            Randomise::FromAngstrom,
        );
        comparison.seed = self
            .seed
            .try_into()
            .unwrap_or_else(|_| RandomState::new().hash_one(0));
        Ok(comparison)
    }
}

impl FilterFlags {
    fn sharpening(&self, console: &mut Console) -> Result<Sharpening> {
        let to_angstrom = OrUnset::given(self.fit_to);
        ensure!(
            !self.auto_bfac || self.b_factor == 0.0,
            "give either --auto_bfac or --adhoc_bfac"
        );
        ensure!(
            to_angstrom.is_none_or(|to| to < self.fit_from),
            "--autob_highres must be finer than --autob_lowres"
        );
        let range = [
            ("--autob_lowres", self.fit_from != FIT_FROM_ANGSTROM),
            ("--autob_highres", to_angstrom.is_some()),
        ];
        note_if(!self.auto_bfac, "without --auto_bfac", &range, console);
        let detector = [("--mtf_angpix", OrUnset::given(self.mtf_angpix).is_some())];
        note_if(self.mtf.is_none(), "without --mtf", &detector, console);

        let mut sharpening = Sharpening::default();
        sharpening.fsc_weighting = !self.skip_fsc_weighting;
        sharpening.b_factor = match self.auto_bfac {
            true => BFactor::Fitted {
                from_angstrom: self.fit_from,
                to_angstrom,
            },
            false => BFactor::Given(self.b_factor),
        };
        sharpening.low_pass = match self.low_pass {
            0.0 => LowPass::None,
            ..0.0 => LowPass::AtResolution,
            angstrom => LowPass::Angstrom(angstrom),
        };
        sharpening.low_pass_edge_shells = self.edge_shells;
        Ok(sharpening)
    }
}

/// Only the file's own name is changed, and not its folder's.
fn other_half(map: &Path) -> Option<PathBuf> {
    let name = map.file_name()?.to_str()?;
    let mut swaps = HALVES
        .into_iter()
        .flat_map(|[one, other]| [[one, other], [other, one]]);
    swaps.find_map(|[own, other]| {
        let (before, after) = name.rsplit_once(own)?;
        Some(map.with_file_name([before, other, after].concat()))
    })
}
