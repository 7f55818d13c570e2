//! RELION's groups of flags, each checked and turned into one part of the settings.
//!
//! A flag that would do nothing is refused, unless it only spells out its default. Where
//! other programs are known to pass one, and the map is right without it, it gets a notice.

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::values::{self, OrUnset, within, within_or_unset};
use super::{note_if, refuse_unless};
use crate::job::Console;
use crate::settings::{Blob, CtfCorrection, Division, Ewald, Helix, Method, Phases};

const MASK_EDGE_PIXELS: u32 = 3;
const SECTORS: u32 = 2;
const ITERATIONS: u32 = 10;

#[derive(Args)]
#[command(next_help_heading = "CTF")]
pub struct CtfFlags {
    /// Correct the CTF, with the table's beam tilt, Zernike terms and MTF
    #[arg(long)]
    ctf: bool,
    /// The images are already phase-flipped
    #[arg(long = "ctf_phase_flipped", conflicts_with = "only_flip_phases")]
    pub phase_flipped: bool,
    /// Leave the frequencies below the CTF's first peak uncorrected
    #[arg(long = "ctf_intact_first_peak")]
    intact_first_peak: bool,
    /// Correct the CTF's sign, but not its amplitude
    #[arg(long = "only_flip_phases")]
    only_flip_phases: bool,
}

impl CtfFlags {
    pub fn correction(&self, ewald: bool, console: &mut Console) -> Result<Option<CtfCorrection>> {
        let options = [
            ("--ctf_phase_flipped", self.phase_flipped),
            ("--ctf_intact_first_peak", self.intact_first_peak),
            ("--only_flip_phases", self.only_flip_phases),
        ];
        let (flipped, partial) = options.split_at(1);
        refuse_unless(
            !ewald,
            "with --ewald, which needs the CTF as it was",
            flipped,
        )?;
        refuse_unless(self.ctf || ewald, "without --ctf", &options)?;
        note_if(
            ewald,
            "with --ewald, which corrects the whole CTF",
            partial,
            console,
        );
        let phases = match (self.phase_flipped, self.only_flip_phases && !ewald) {
            (true, _) => Phases::AlreadyFlipped,
            (_, true) => Phases::FlipOnly,
            _ => Phases::Correct,
        };
        let intact_first_peak = self.intact_first_peak && !ewald;
        Ok((self.ctf || ewald).then_some(CtfCorrection::Weighted {
            phases,
            intact_first_peak,
        }))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Helical symmetry")]
pub struct HelixFlags {
    /// Asymmetric units to average along z; 1 means no helix
    #[arg(long = "nr_helical_asu", value_name = "N", default_value = "1", value_parser = within(1..=1000u32))]
    units: u32,
    /// The rise from one unit to the next
    #[arg(long = "helical_rise", value_name = "Å", default_value = "0", allow_hyphen_values = true, value_parser = within(-1e4..=1e4))]
    rise_angstrom: f64,
    /// The twist from one unit to the next; positive is right-handed
    #[arg(long = "helical_twist", value_name = "DEGREES", default_value = "0", allow_hyphen_values = true, value_parser = within(-360.0..=360.0))]
    twist_degrees: f64,
}

impl HelixFlags {
    pub fn helix(&self) -> Result<Option<Helix>> {
        let (rises, twists) = (self.rise_angstrom != 0.0, self.twist_degrees != 0.0);
        let is_helix = self.units > 1;
        let steps = [("--helical_rise", rises), ("--helical_twist", twists)];
        refuse_unless(is_helix, "unless --nr_helical_asu is 2 or more", &steps)?;
        let reason = "without --helical_rise or --helical_twist";
        refuse_unless(rises || twists, reason, &[("--nr_helical_asu", is_helix)])?;
        Ok(is_helix.then_some(Helix {
            asymmetric_units: self.units,
            rise_angstrom: self.rise_angstrom,
            twist_degrees: self.twist_degrees,
        }))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Ewald sphere")]
pub struct EwaldFlags {
    /// Correct for the curvature of the Ewald sphere; implies --ctf
    #[arg(long)]
    ewald: bool,
    /// The particle's diameter, for the mask and the weights
    #[arg(long = "mask_diameter", value_name = "Å", value_parser = within_or_unset(values::ANGSTROM))]
    diameter: Option<OrUnset<f64>>,
    /// The width of the mask's soft edge
    #[arg(long = "width_mask_edge", value_name = "PIXELS", default_value_t = MASK_EDGE_PIXELS, value_parser = within(0..=1000u32))]
    mask_edge_pixels: u32,
    /// Curve the sphere the other way, for a map of the other hand
    #[arg(long = "reverse_curvature")]
    reverse_curvature: bool,
    /// Sectors in which each image is masked
    #[arg(long, value_name = "N", default_value_t = SECTORS, value_parser = within(1..=64u32))]
    sectors: u32,
    /// Do not mask the sidebands in real space
    #[arg(long = "skip_mask")]
    skip_mask: bool,
    /// Weight by the CTF alone, not by the overlap of the sidebands
    #[arg(long = "skip_weighting")]
    skip_weighting: bool,
}

impl EwaldFlags {
    pub fn ewald(&self, console: &mut Console) -> Result<Option<Ewald>> {
        let diameter = OrUnset::given(self.diameter);
        let of_the_mask = [
            (
                "--width_mask_edge",
                self.mask_edge_pixels != MASK_EDGE_PIXELS,
            ),
            ("--sectors", self.sectors != SECTORS),
        ];
        let others = [
            ("--mask_diameter", diameter.is_some()),
            ("--reverse_curvature", self.reverse_curvature),
            ("--skip_mask", self.skip_mask),
            ("--skip_weighting", self.skip_weighting),
        ];
        refuse_unless(
            self.ewald,
            "without --ewald",
            &[&others[..], &of_the_mask].concat(),
        )?;
        note_if(self.skip_mask, "with --skip_mask", &of_the_mask, console);
        if !self.ewald {
            return Ok(None);
        }
        let diameter_angstrom = if self.skip_mask && self.skip_weighting {
            if diameter.is_some() {
                console
                    .notice("with --skip_mask and --skip_weighting, --mask_diameter is not needed");
            }
            0.0
        } else {
            diameter.context("--ewald needs --mask_diameter, the particle's diameter in Å")?
        };
        Ok(Some(Ewald {
            diameter_angstrom,
            mask: !self.skip_mask,
            mask_edge_pixels: self.mask_edge_pixels,
            sectors: if self.skip_mask {
                SECTORS
            } else {
                self.sectors
            },
            weighting: !self.skip_weighting,
            reverse_curvature: self.reverse_curvature,
        }))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MethodName {
    Trilinear,
    Blob,
    Fast,
}

#[derive(Args)]
#[command(next_help_heading = "Interpolation")]
pub struct MethodFlags {
    /// trilinear (RELION's), blob (Xmipp's Kaiser-Bessel blob) or fast (Xmipp's --fast)
    #[arg(long, default_value = "trilinear", hide_possible_values = true)]
    method: MethodName,
    /// Divide by the weights directly; this is the default
    #[arg(long = "skip_gridding")]
    _skip_gridding: bool,
    /// Divide by iterative gridding, the default of RELION 3
    #[arg(long = "dont_skip_gridding", conflicts_with = "_skip_gridding")]
    gridding: bool,
    /// Iterations of the gridding; 0 divides directly
    #[arg(long = "iter", value_name = "N", default_value_t = ITERATIONS, value_parser = within(0..=1000u32))]
    iterations: u32,
    /// The blob's radius, for the gridding or for --method blob and fast
    #[arg(long = "blob_r", value_name = "RADIUS", default_value_t = values::BLOB.radius, value_parser = within(values::BLOB_RADIUS))]
    radius: f64,
    /// The blob's order: 0, or for --method blob and fast also 2
    #[arg(long = "blob_m", value_name = "ORDER", default_value_t = values::BLOB.order, value_parser = values::blob_order)]
    order: u32,
    /// The blob's taper
    #[arg(long = "blob_a", value_name = "ALPHA", default_value_t = values::BLOB.alpha, value_parser = within(values::BLOB_ALPHA))]
    alpha: f64,
}

impl MethodFlags {
    pub fn method(&self, padding: f64) -> Result<Method> {
        let trilinear = self.method == MethodName::Trilinear;
        ensure!(
            trilinear || !self.gridding,
            "--dont_skip_gridding needs --method trilinear"
        );
        let iterates = !matches!(self.iterations, 0 | ITERATIONS);
        refuse_unless(
            self.gridding,
            "without --dont_skip_gridding",
            &[("--iter", iterates)],
        )?;
        ensure!(
            !trilinear || self.order == 0,
            "--blob_m 2 needs --method blob or fast; the gridding uses order 0"
        );
        let gridding = self.gridding && self.iterations > 0;
        let shape = [
            ("--blob_r", self.radius != values::BLOB.radius),
            ("--blob_a", self.alpha != values::BLOB.alpha),
        ];
        let reason = "without --dont_skip_gridding, or --method blob or fast";
        refuse_unless(gridding || !trilinear, reason, &shape)?;

        let blob = Blob {
            radius: self.radius,
            order: self.order,
            alpha: self.alpha,
            image_padding: padding,
        };
        Ok(match self.method {
            MethodName::Blob => Method::Blob(blob),
            MethodName::Fast => Method::Fast(blob),
            MethodName::Trilinear if gridding => Method::Trilinear(Division::Gridding {
                iterations: self.iterations,
                blob_radius: self.radius,
                blob_alpha: self.alpha,
            }),
            MethodName::Trilinear => Method::Trilinear(Division::Direct),
        })
    }
}
