//! The `tomo` command, with the flags of `relion_tomo_reconstruct_particle`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use cumirror_formats::limits::{MAX_SIDE, MAX_TILTS};
use cumirror_formats::{ReadOptions, WholeSeries};

use super::common::{DataFlags, DeviceFlags, VoiceFlags};
use super::note_if;
use super::relion_options::HelixFlags;
use super::results::{self, Class, HalfFlags, ListFlags};
use super::values::{self, OrUnset, as_relion_reads, within, within_or_unset};
use crate::job::{Console, Cutoff, Finish, Halves, Job, MERGED_NAME, Recipe};
use crate::outputs::NewDirectories;
use crate::settings::{CtfCorrection, Phases};
use crate::symmetry::PointGroup;

/// What both forms of tomographic particles take.
#[derive(Args)]
#[command(next_help_heading = "Tilt series")]
pub struct TiltFlags {
    /// The table of tomograms, in place of the one that an optimisation set names
    #[arg(long = "t", value_name = "TOMOGRAMS")]
    tomograms: Option<PathBuf>,
    /// Use only the first N tilts of each series, in the order of exposure
    #[arg(long = "max_tilts", alias = "max-tilts", value_name = "N", value_parser = within(1..=MAX_TILTS))]
    max_tilts: Option<usize>,
    /// Use only the tilts that were taken after at most this exposure
    #[arg(long = "max_dose", alias = "max-dose", value_name = "e/Å²", value_parser = within(0.0..=1e6))]
    max_dose: Option<f64>,
}

impl TiltFlags {
    pub fn apply(&self, read: &mut ReadOptions) {
        read.tomograms = self.tomograms.clone();
        (read.max_tilts, read.max_dose) = (self.max_tilts, self.max_dose);
    }
}

#[derive(Args)]
pub struct Flags {
    /// The optimisation set
    #[arg(long = "i", value_name = "SET", required_unless_present = "particles")]
    set: Option<PathBuf>,
    /// The particles, in place of the set's. With --t, no set is needed
    #[arg(long = "p", value_name = "TABLE")]
    particles: Option<PathBuf>,
    /// Their trajectories, in place of the set's
    #[arg(long = "mot", value_name = "TABLE")]
    trajectories: Option<PathBuf>,
    /// The directory for merged.mrc and, if the table has half sets, half1.mrc, half2.mrc, their FSC and a report
    #[arg(long = "o", value_name = "DIR")]
    directory: PathBuf,
    /// The box, in binned pixels; even
    #[arg(long = "b", value_name = "N", value_parser = within(2..=MAX_SIDE))]
    side: usize,
    /// Keep this many voxels of each map, an even number, and write the whole as NAME_full.mrc
    #[arg(long, value_name = "N", value_parser = within_or_unset(2..=MAX_SIDE))]
    crop: Option<OrUnset<usize>>,
    /// The tilt images' pixels along one voxel. Times --b, it must be even
    #[arg(long = "bin", value_name = "FACTOR", default_value = "1", value_parser = within(1.0..=1000.0))]
    binning: f64,
    /// Point group (Cn, Dn, T, O, I, I1 to I4, or a mirror group such as C3v) or symmetry file
    #[arg(long, value_name = "GROUP", default_value = "c1")]
    sym: String,
    /// Neither correct the CTF nor weight by dose
    #[arg(long = "no_ctf")]
    no_ctf: bool,
    /// Do not mask each particle's images to a circle
    #[arg(long = "no_circle_crop")]
    no_circle_crop: bool,
    /// The map's pixel size, to which the images are resampled [default: the tilt images' times --bin]
    #[arg(long, value_name = "Å", value_parser = within_or_unset(values::PIXEL_SIZE_ANGSTROM))]
    angpix: Option<OrUnset<f64>>,
    /// Use no detail finer than this many Å [default: Nyquist]
    #[arg(long, value_name = "Å", value_parser = within_or_unset(values::ANGSTROM))]
    maxres: Option<OrUnset<f64>>,
    /// How much finer the Fourier grid is, from 1 to 8. Memory grows with its cube
    #[arg(long, value_name = "FACTOR", default_value = "2", value_parser = within(values::PADDING))]
    pad: f64,
    /// Use only this class, counted from 1; -1 takes all together, and "all" writes merged_N for each
    #[arg(long, value_name = "N|all", default_value = "-1", value_parser = results::class)]
    class: Class,

    #[command(flatten)]
    tilts: TiltFlags,
    #[command(flatten)]
    halves: HalfFlags,
    #[command(flatten)]
    lists: ListFlags,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    helix: HelixFlags,
    #[command(flatten)]
    devices: DeviceFlags,
    #[command(flatten)]
    voice: VoiceFlags,
    #[command(flatten)]
    idle: IdleFlags,
}

/// What RELION's pipeline passes that changes no map.
#[derive(Args)]
struct IdleFlags {
    #[arg(long = "SNR", hide = true)]
    snr: Option<f64>,
    #[arg(long = "j_in", hide = true)]
    j_in: Option<f64>,
    #[arg(long = "j_out", hide = true)]
    j_out: Option<f64>,
    #[arg(long, hide = true)]
    mem: Option<f64>,
    #[arg(long, hide = true)]
    theme: Option<String>,
    #[arg(long = "no_backup", hide = true)]
    no_backup: bool,
    #[arg(long = "only_do_unfinished", hide = true)]
    only_do_unfinished: bool,
}

impl IdleFlags {
    fn note(&self, console: &mut Console) -> Result<()> {
        ensure!(
            self.snr.is_none_or(|ratio| ratio <= 0.0),
            "a positive --SNR is not implemented: there is no Wiener constant; --postprocess filters the map by its FSC"
        );
        let flags = [
            ("--j_in", self.j_in.is_some()),
            ("--j_out", self.j_out.is_some()),
            ("--mem", self.mem.is_some_and(|gigabytes| gigabytes > 0.0)),
            ("--theme", self.theme.is_some()),
            ("--no_backup", self.no_backup),
            ("--only_do_unfinished", self.only_do_unfinished),
        ];
        note_if(true, "in this program", &flags, console);
        Ok(())
    }
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let mut console = self.voice.console();
        let job = self.job(&mut console)?;
        let engines = self.devices.start()?;
        let _made = NewDirectories::make(&self.directory)?;
        job.run(&engines, &mut console).map(drop)
    }

    fn job(&self, console: &mut Console) -> Result<Job> {
        self.idle.note(console)?;
        let crop = OrUnset::given(self.crop);
        for (flag, side) in [("--b", self.side), ("--crop", crop.unwrap_or(0))] {
            ensure!(side % 2 == 0, "{flag} is {side}, but must be even");
        }
        let is_wider = crop.is_some_and(|crop| crop > self.side);
        note_if(is_wider, "above --b", &[("--crop", true)], console);
        let crop = crop.filter(|&crop| crop < self.side);
        let wishes = self.halves.wishes().map(|(_, wishes)| wishes);
        let wants_reslog = wishes.as_ref().is_some_and(|wishes| wishes.reslog);
        ensure!(
            !wants_reslog || crop.is_none(),
            "--reslog compares whole maps, so it does not go with --crop"
        );

        let mut series = WholeSeries::new(self.side);
        (series.binning, series.is_masked) = (self.binning, !self.no_circle_crop);
        series.particles = self.set.as_ref().and(self.particles.clone());
        series.trajectories = self.trajectories.clone();
        let mut read = self.data.read_options();
        self.tilts.apply(&mut read);
        self.lists.apply(self.class, wants_reslog, &mut read)?;
        (read.ctf, read.whole_series) = (!self.no_ctf, Some(series));
        (read.halves, read.only_own_halves) = (true, wishes.is_none());

        let table = self.set.as_ref().or(self.particles.as_ref());
        Ok(Job {
            table: table.expect("clap requires --i or --p").clone(),
            read,
            lists: self.lists.files(),
            recipe: self.recipe()?,
            finish: Finish {
                crop,
                ..self.data.finish()
            },
            output: self.directory.join(MERGED_NAME),
            halves: Some(Halves::Assessed(wishes.unwrap_or_default())),
            dry_run: self.data.dry_run,
        })
    }

    fn recipe(&self) -> Result<Recipe> {
        let limit = OrUnset::given(self.maxres).map(as_relion_reads);
        Ok(Recipe {
            side: Some(self.side),
            pixel_size_angstrom: OrUnset::given(self.angpix),
            cutoff: limit.map_or(Cutoff::Nyquist, Cutoff::Angstrom),
            padding: as_relion_reads(self.pad),
            ctf: (!self.no_ctf).then_some(CtfCorrection::Weighted {
                phases: Phases::Correct,
                intact_first_peak: false,
            }),
            dihedral_axis: self.data.dn_axis,
            helix: self.helix.helix()?,
            ..Recipe::plain(PointGroup::resolve(&self.sym)?)
        })
    }
}
