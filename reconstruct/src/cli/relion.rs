//! The main form of the command, with the flags of `relion_reconstruct`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::common::{DataFlags, DeviceFlags, VoiceFlags};
use super::relion_options::{CtfFlags, EwaldFlags, HelixFlags, MethodFlags};
use super::results::{self, Class, HalfFlags, ListFlags};
use super::tomo::TiltFlags;
use super::values::{self, OrUnset, as_relion_reads, within, within_or_unset};
use crate::formats::Weights;
use crate::formats::limits::MAX_SIDE;
use crate::job::{Console, Cutoff, Files, Halves, Job, Recipe};
use crate::settings::Method;
use crate::symmetry::PointGroup;

#[derive(Args)]
pub struct Flags {
    /// The particle table: RELION .star, Xmipp .xmd or .sel, or cryoSPARC .cs; or an optimisation set of 2D stacks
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
    /// Use only this class, counted from 1; -1 takes all together, and "all" writes MAP_N for each
    #[arg(long, value_name = "N|all", default_value = "-1", value_parser = results::class)]
    class: Class,
    /// Weight each particle by its rlnParticleFigureOfMerit
    #[arg(long = "fom_weighting")]
    fom_weighting: bool,
    /// Damp the map by the half-map FSC in this table, such as the one that --halves writes
    #[arg(long, value_name = "STAR")]
    fsc: Option<PathBuf>,
    /// Take this map's projections out of the images, and insert what is left with no CTF correction
    #[arg(long, value_name = "MAP")]
    subtract: Option<PathBuf>,

    #[command(flatten)]
    halves: HalfFlags,
    #[command(flatten)]
    lists: ListFlags,
    #[command(flatten)]
    ctf: CtfFlags,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    tilts: TiltFlags,
    #[command(flatten)]
    helix: HelixFlags,
    #[command(flatten)]
    ewald: EwaldFlags,
    #[command(flatten)]
    method: MethodFlags,
    #[command(flatten)]
    devices: DeviceFlags,
    #[command(flatten)]
    voice: VoiceFlags,
}

impl Flags {
    pub fn console(&self) -> Console {
        self.voice.console()
    }

    /// Returns the files of each map.
    pub fn run(self, console: &mut Console) -> Result<Vec<Files>> {
        let job = self.job(console)?;
        job.run(&self.devices.start()?, console)
    }

    pub fn job(&self, console: &mut Console) -> Result<Job> {
        let recipe = self.recipe(console)?;
        let subset = matches!(self.subset, 1 | 2).then_some(self.subset as u8);
        let (flag, wishes) = self.halves.wishes().unzip();
        if let Some(flag) = flag {
            ensure!(
                subset.is_none(),
                "{flag} needs both half sets, and --subset keeps one"
            );
        }
        let mut read = self.data.read_options();
        read.ctf = recipe.ctf.is_some();
        read.phase_flipped = self.ctf.phase_flipped;
        read.subset = subset;
        let wants_reslog = wishes.as_ref().is_some_and(|wishes| wishes.reslog);
        self.lists.apply(self.class, wants_reslog, &mut read)?;
        self.tilts.apply(&mut read);
        read.halves = wishes.is_some();
        read.weights = if self.fom_weighting {
            Weights::FigureOfMerit
        } else {
            Weights::None
        };
        read.fallback_pixel_size_angstrom = recipe.pixel_size_angstrom;

        Ok(Job {
            table: self.table.clone().expect("clap requires --i"),
            read,
            lists: self.lists.files(),
            recipe,
            finish: self.data.finish(),
            output: self.output.clone(),
            halves: wishes.map(Halves::Assessed),
            dry_run: self.data.dry_run,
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
        if self.subtract.is_some() {
            ensure!(
                matches!(method, Method::Trilinear(_)),
                "--subtract needs --method trilinear"
            );
            ensure!(
                ewald.is_none(),
                "--subtract cannot be used with --ewald, whose slices are curved"
            );
            ensure!(
                !self.fom_weighting,
                "--fom_weighting has no effect with --subtract"
            );
        }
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
            subtract: self.subtract.clone(),
        })
    }
}
