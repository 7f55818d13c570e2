//! The flags of `xmipp_cuda_reconstruct_fourier`, translated onto the same job.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::{ArgAction, Args};

use super::common::{DataFlags, MemoryFlag};
use super::refuse_unless;
use super::values::{self, within};
use crate::engine::{DeviceChoice, Engines};
use crate::formats::Weights;
use crate::job::{Console, Cutoff, Halves, Job, Lists, Recipe, with_suffix};
use crate::settings::{Blob, CtfCorrection, Method};
use crate::symmetry::PointGroup;

const MIN_CTF: f64 = 0.01;

#[derive(Args)]
#[group(id = "xmipp")]
pub struct Flags {
    /// The particle table: Xmipp .xmd or .sel (block@file picks a block), .star or .cs
    #[arg(short = 'i', value_name = "TABLE")]
    table: PathBuf,
    /// The map to write: .vol or .spi for Spider, .mrc or .map for MRC
    #[arg(short = 'o', value_name = "MAP", default_value = "rec_fourier.vol")]
    output: PathBuf,
    /// Point group (cN, dN, t, o, i, i1 to i4, or a mirror group such as c3v) or symmetry file
    #[arg(long, value_name = "GROUP", default_value = "c1")]
    sym: String,
    /// Padding of the images and of the volume, each from 1 to 8 [default: 2 2]
    #[arg(long, value_names = ["PROJ", "VOL"], num_args = 1..=2, action = ArgAction::Set, value_parser = within(values::PADDING))]
    padding: Vec<f64>,
    /// The highest frequency used, in cycles per pixel
    #[arg(long = "max_resolution", value_name = "CYCLES", default_value = "0.5", value_parser = within(1e-3..=0.5))]
    max_resolution: f64,
    /// Weight each image by the table's weight column
    #[arg(long)]
    weight: bool,
    /// The Kaiser-Bessel blob; its order is 0 or 2 [default: 1.9 0 15]
    #[arg(long, value_names = ["RADIUS", "ORDER", "ALPHA"], num_args = 1..=3, action = ArgAction::Set)]
    blob: Vec<String>,
    /// Insert at the nearest grid point, and apply the blob at the end
    #[arg(long)]
    fast: bool,
    /// Also write ROOT_1_recons.vol and ROOT_2_recons.vol, from the two halves of the list
    #[arg(long = "prepare_fsc", value_name = "ROOT")]
    prepare_fsc: Option<PathBuf>,
    /// Only 1 is implemented, as on Xmipp's GPU
    #[arg(long = "iter", value_name = "N", default_value = "1", hide = true)]
    iterations: i64,

    /// Divide the images by their CTF
    #[arg(long = "useCTF", help_heading = "CTF")]
    use_ctf: bool,
    /// The images' pixel size [default: the table's, or else 1]
    #[arg(long, value_name = "Å", value_parser = within(values::PIXEL_SIZE_ANGSTROM), help_heading = "CTF")]
    sampling: Option<f64>,
    /// The images are already phase-flipped
    #[arg(long = "phaseFlipped", help_heading = "CTF")]
    phase_flipped: bool,
    /// Where the CTF is smaller than this, weight the image down instead of dividing
    #[arg(long = "minCTF", value_name = "CTF", default_value_t = MIN_CTF, value_parser = within(1e-6..=1.0), help_heading = "CTF")]
    min_ctf: f64,

    #[command(flatten)]
    data: DataFlags,

    /// auto (a GPU if there is one), cpu, or GPU numbers such as 0 or 0,1
    #[arg(long, default_value = "auto", value_parser = values::device, help_heading = "Running")]
    device: DeviceChoice,
    #[command(flatten)]
    memory: MemoryFlag,
    /// CPU threads, or all. Rows, which tune Xmipp's speed, are accepted and not needed
    #[arg(long = "thr", value_names = ["THREADS", "ROWS"], num_args = 1..=2, action = ArgAction::Set, value_parser = threads, help_heading = "Running")]
    threads: Vec<Option<usize>>,
    /// Accepted and not needed: batches are sized for the device
    #[arg(long = "bufferSize", value_name = "IMAGES", value_parser = within(1..=u32::MAX), help_heading = "Running")]
    _buffer_size: Option<u32>,
    /// Accepted and not needed: a GPU always does its own transforms
    #[arg(long = "fftOnGPU", help_heading = "Running")]
    _fft_on_gpu: bool,
    /// 0: notices only; 1: also settings and progress; 2: also timings and memory
    #[arg(short, long, value_name = "LEVEL", default_value = "1", num_args = 0..=1, default_missing_value = "1", help_heading = "Running")]
    verbose: u8,
}

fn threads(text: &str) -> Result<Option<usize>, String> {
    match text {
        "all" => Ok(None),
        _ => within(values::THREADS)(text)
            .map(Some)
            .map_err(|expected| expected + ", or all"),
    }
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let mut console = Console::new(self.verbose);
        let job = self.job()?;
        let threads = self.threads.first().copied().flatten();
        let engines = Engines::start(self.device, threads, self.memory.bytes())?;
        job.run(&engines, &mut console).map(drop)
    }

    fn job(&self) -> Result<Job> {
        ensure!(
            self.iterations == 1,
            "--iter is not implemented, other than --iter 1"
        );
        let of_the_ctf = [
            ("--phaseFlipped", self.phase_flipped),
            ("--minCTF", self.min_ctf != MIN_CTF),
        ];
        refuse_unless(self.use_ctf, "without --useCTF", &of_the_ctf)?;
        let blob = self.blob()?;
        let recipe = Recipe {
            cutoff: Cutoff::CyclesPerPixel(self.max_resolution),
            padding: self.padding.get(1).copied().unwrap_or(2.0),
            method: if self.fast {
                Method::Fast(blob)
            } else {
                Method::Blob(blob)
            },
            ctf: self.use_ctf.then_some(CtfCorrection::Inverted {
                phase_flipped: self.phase_flipped,
                min_ctf: self.min_ctf,
            }),
            dihedral_axis: self.data.dn_axis,
            ..Recipe::plain(PointGroup::resolve(&self.sym)?)
        };
        let mut read = self.data.read_options();
        read.ctf = self.use_ctf;
        read.phase_flipped = self.phase_flipped;
        read.halves = self.prepare_fsc.is_some();
        read.halves_by_order = true;
        read.weights = if self.weight {
            Weights::Weight
        } else {
            Weights::None
        };
        read.fallback_pixel_size_angstrom = self.use_ctf.then_some(1.0);
        read.override_pixel_size_angstrom = self.sampling;

        let halves = self.prepare_fsc.as_ref().map(|root| {
            Halves::Bare(["_1_recons.vol", "_2_recons.vol"].map(|suffix| with_suffix(root, suffix)))
        });
        Ok(Job {
            table: self.table.clone(),
            read,
            lists: Lists::default(),
            recipe,
            finish: self.data.finish(),
            output: self.output.clone(),
            halves,
            dry_run: self.data.dry_run,
        })
    }

    fn blob(&self) -> Result<Blob> {
        let default = values::BLOB;
        Ok(Blob {
            radius: self
                .blob_value(0, "radius", within(values::BLOB_RADIUS))?
                .unwrap_or(default.radius),
            order: self
                .blob_value(1, "order", values::blob_order)?
                .unwrap_or(default.order),
            alpha: self
                .blob_value(2, "alpha", within(values::BLOB_ALPHA))?
                .unwrap_or(default.alpha),
            image_padding: self
                .padding
                .first()
                .copied()
                .unwrap_or(default.image_padding),
        })
    }

    fn blob_value<T>(
        &self,
        index: usize,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let parse = |text: &String| {
            parse(text)
                .map_err(|expected| anyhow!("invalid {name} '{text}' for --blob: {expected}"))
        };
        self.blob.get(index).map(parse).transpose()
    }
}
