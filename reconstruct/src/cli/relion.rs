//! The main form of the command, with the flags of `relion_reconstruct`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::common::{DataFlags, DeviceFlags};
use super::pipeline;
use super::relion_options::{CtfFlags, EwaldFlags, HelixFlags, MethodFlags};
use super::values::{self, OrUnset, as_relion_reads, within, within_or_unset};
use crate::formats::Weights;
use crate::formats::limits::MAX_SIDE;
use crate::job::{Console, Cutoff, Halves, Job, Recipe};
use crate::settings::Method;
use crate::symmetry::PointGroup;

#[derive(Args)]
pub struct Flags {
    /// The particle table: RELION .star, Xmipp .xmd or .sel, or cryoSPARC .cs
    #[arg(long = "i", value_name = "TABLE", required = true)]
    table: Option<PathBuf>,
    /// The map to write: .mrc or .map for MRC, .vol or .spi for Spider
    #[arg(long = "o", value_name = "MAP", default_value = "relion.mrc")]
    output: PathBuf,
    /// Point group (Cn, Dn, T, O, I, I1 to I4, or a mirror group such as C3v) or symmetry file
    #[arg(long, value_name = "GROUP", default_value = "c1")]
    sym: String,
    /// Use no detail finer than this many Å [default: Nyquist]
    #[arg(long, value_name = "Å", value_parser = within_or_unset(values::ANGSTROM))]
    maxres: Option<OrUnset<f64>>,
    /// The map's pixel size, to which the images are resampled [default: the first optics group's]
    #[arg(long, value_name = "Å", value_parser = within_or_unset(values::PIXEL_SIZE_ANGSTROM))]
    angpix: Option<OrUnset<f64>>,
    /// The map's box, in voxels [default: the first image's]
    #[arg(long, value_name = "N", value_parser = within_or_unset(2..=MAX_SIDE))]
    newbox: Option<OrUnset<usize>>,
    /// How much finer the Fourier grid is, from 1 to 8. Memory grows with its cube
    #[arg(long, value_name = "FACTOR", default_value = "2", value_parser = within(values::PADDING))]
    pad: f64,
    /// Use only half set 1 or 2; any other number means both
    #[arg(long, value_name = "N", default_value = "-1", value_parser = values::whole)]
    subset: i64,
    /// Use only this class, counted from 1; -1 means all
    #[arg(long, value_name = "N", default_value = "-1", value_parser = values::whole)]
    class: i64,
    /// Weight each particle by its rlnParticleFigureOfMerit
    #[arg(long = "fom_weighting")]
    fom_weighting: bool,
    /// Damp the map by the half-map FSC in this table, such as the one that --halves writes
    #[arg(long, value_name = "STAR")]
    fsc: Option<PathBuf>,

    /// Also write MAP_half1, MAP_half2, MAP_fsc.star and MAP_report.html, and print the resolution
    #[arg(long, help_heading = "Half maps")]
    halves: bool,
    /// Add the FSC of the half maps under this mask. The maps themselves are not masked
    #[arg(
        long,
        value_name = "MAP",
        requires = "halves",
        help_heading = "Half maps"
    )]
    mask: Option<PathBuf>,

    #[command(flatten)]
    ctf: CtfFlags,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    helix: HelixFlags,
    #[command(flatten)]
    ewald: EwaldFlags,
    #[command(flatten)]
    method: MethodFlags,
    #[command(flatten)]
    devices: DeviceFlags,
    /// 0: notices and results only; 1: also settings and progress; 2: also timings and memory
    #[arg(
        long,
        value_name = "LEVEL",
        default_value = "1",
        help_heading = "Running"
    )]
    verb: u8,
    /// At the end, write the marker file that RELION's pipeline waits for, with this prefix
    #[arg(
        long = "pipeline_control",
        value_name = "PREFIX",
        help_heading = "Running"
    )]
    pipeline_control: Option<OsString>,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let mut console = Console::new(self.verb);
        if let Some(prefix) = &self.pipeline_control {
            pipeline::check(prefix)?;
        }
        let job = self.job(&mut console)?;
        job.run(&self.devices.start()?, &mut console).map(drop)
    }

    fn job(&self, console: &mut Console) -> Result<Job> {
        let recipe = self.recipe(console)?;
        let subset = matches!(self.subset, 1 | 2).then_some(self.subset as u8);
        ensure!(
            !(self.halves && subset.is_some()),
            "--halves needs both half sets, and --subset keeps one"
        );
        let mut read = self.data.read_options();
        read.ctf = recipe.ctf.is_some();
        read.phase_flipped = self.ctf.phase_flipped;
        read.subset = subset;
        read.class = Some(self.class).filter(|&class| class >= 0);
        read.halves = self.halves;
        read.weights = if self.fom_weighting {
            Weights::FigureOfMerit
        } else {
            Weights::None
        };
        read.fallback_pixel_size_angstrom = recipe.pixel_size_angstrom;

        Ok(Job {
            table: self.table.clone().expect("clap requires --i"),
            read,
            recipe,
            finish: self.data.finish(),
            output: self.output.clone(),
            halves: self
                .halves
                .then(|| Halves::beside(&self.output, self.mask.clone())),
        })
    }

    fn recipe(&self, console: &mut Console) -> Result<Recipe> {
        let padding = as_relion_reads(self.pad);
        let method = self.method.method(padding)?;
        let ewald = self.ewald.ewald(console)?;
        ensure!(
            ewald.is_none() || matches!(method, Method::Trilinear(_)),
            "--ewald needs --method trilinear"
        );
        Ok(Recipe {
            side: OrUnset::given(self.newbox),
            pixel_size_angstrom: OrUnset::given(self.angpix),
            cutoff: OrUnset::given(self.maxres).map_or(Cutoff::Nyquist, |limit| {
                Cutoff::Angstrom(as_relion_reads(limit))
            }),
            padding,
            method,
            ctf: self.ctf.correction(ewald.is_some(), console)?,
            ewald,
            group: PointGroup::resolve(&self.sym)?,
            dihedral_axis: self.data.dn_axis,
            helix: self.helix.helix()?,
            fsc: self.fsc.clone(),
        })
    }
}
