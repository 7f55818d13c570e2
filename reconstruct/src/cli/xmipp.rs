//! The flags of `xmipp_cuda_reconstruct_fourier`, translated onto the same job.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::{ArgAction, Args};
use cumirror_formats::Weights;
use cumirror_fourier::Devices;
use cumirror_fourier::settings::{CtfCorrection, Method};
use cumirror_job::{
    Cutoff, Halves, MethodName, OptionSet, OptionSpec, Options, Request, Run, Value, heading,
    message, ranges, with_suffix,
};

use super::common::{DryRunFlag, MemoryFlag};
use super::values::{self, within};
use crate::engines::StartingEngine;
use crate::flags::{self, OptionSubset, flag};
use crate::front_end::Program;

const MIN_CTF: f64 = 0.01;

struct Xmipp;

impl OptionSubset for Xmipp {
    type Options = Options;

    fn takes(option: &OptionSpec) -> bool {
        option.name == "sym" || matches!(option.heading, heading::TABLE | heading::DATA)
    }
}

/// The flag that stands for an option here.
fn xmipp_flag(option: &str) -> String {
    flag(match option {
        "ctf" => "useCTF",
        "ctf_phase_flipped" => "phaseFlipped",
        "angpix" | "pixel_size" => "sampling",
        "maxres" => "max_resolution",
        "pad" => "padding",
        "j" => "thr",
        "blob_r" => "blob radius",
        "blob_m" => "blob order",
        "blob_a" => "blob alpha",
        same => same,
    })
}

#[derive(Args)]
#[group(id = "xmipp")]
pub struct Flags {
    /// The particle table: Xmipp .xmd or .sel (block@file picks a block), .star or .cs
    #[arg(short = 'i', value_name = "TABLE")]
    table: PathBuf,
    /// The map to write: .vol or .spi for Spider, .mrc or .map for MRC
    #[arg(short = 'o', value_name = "MAP", default_value = "rec_fourier.vol")]
    output: PathBuf,
    /// Padding of the images and of the volume, each from 1 to 8 [default: 2 2]
    #[arg(long, value_names = ["PROJ", "VOL"], num_args = 1..=2, action = ArgAction::Set, value_parser = within(ranges::PADDING))]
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
    #[arg(long, value_name = "Å", value_parser = within(ranges::PIXEL_SIZE_ANGSTROM), help_heading = "CTF")]
    sampling: Option<f64>,
    /// The images are already phase-flipped
    #[arg(long = "phaseFlipped", help_heading = "CTF")]
    phase_flipped: bool,
    /// Where the CTF is smaller than this, weight the image down instead of dividing
    #[arg(long = "minCTF", value_name = "CTF", default_value_t = MIN_CTF, value_parser = within(1e-6..=1.0), help_heading = "CTF")]
    min_ctf: f64,

    #[command(flatten)]
    options: flags::Flags<Xmipp>,
    #[command(flatten)]
    dry_run: DryRunFlag,

    /// auto (a GPU if there is one), cpu, or GPU numbers such as 0 or 0,1
    #[arg(long, default_value = "auto", value_parser = values::device, help_heading = "Running")]
    device: Devices,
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
        let threads = self.threads.first().copied().flatten();
        let engines = StartingEngine::start(self.device.clone(), threads, self.memory.bytes())?;
        let mut program = Program::new(Some(engines), self.verbose)?;
        program.spelling = xmipp_flag;
        let (run, files) = (Run::new(&program), [&*self.table, &self.output]);
        let made = (self.request(&run))
            .and_then(|request| program.reconstruct(&request, files, self.dry_run.dry_run, &run));
        made.map(drop)
            .map_err(|error| anyhow!(message(&error, xmipp_flag)))
    }

    fn request(&self, run: &Run) -> Result<Request> {
        ensure!(
            self.iterations == 1,
            "--iter is not implemented, other than --iter 1"
        );
        for (flag, is_given) in [
            ("--phaseFlipped", self.phase_flipped),
            ("--minCTF", self.min_ctf != MIN_CTF),
        ] {
            ensure!(
                self.use_ctf || !is_given,
                "{flag} has no effect without --useCTF"
            );
        }
        let mut options = Options {
            method: if self.fast {
                MethodName::Fast
            } else {
                MethodName::Blob
            },
            ctf: self.use_ctf,
            no_ctf: !self.use_ctf,
            ctf_phase_flipped: self.phase_flipped,
            ..self.options.clone()
        };
        for (option, text) in ["blob_r", "blob_m", "blob_a"].into_iter().zip(&self.blob) {
            options.set(option, Value::Text(text.into()))?;
        }

        // The rest has no counterpart among RELION's options.
        let mut request = options.check(run)?;
        let (recipe, read) = (&mut request.recipe, &mut request.read);
        let [images, volume] =
            [0, 1].map(|at| self.padding.get(at).copied().unwrap_or(options.pad));
        if let Method::Blob(blob) | Method::Fast(blob) = &mut recipe.method {
            blob.image_padding = images;
        }
        (recipe.padding, recipe.cutoff) = (volume, Cutoff::CyclesPerPixel(self.max_resolution));
        recipe.ctf = CtfCorrection::Inverted {
            phase_flipped: self.phase_flipped,
            min_ctf: self.min_ctf,
        };
        (read.halves, read.halves_by_order) = (self.prepare_fsc.is_some(), true);
        if self.weight {
            read.weights = Weights::Weight;
        }
        read.fallback_pixel_size_angstrom = self.use_ctf.then_some(1.0);
        read.override_pixel_size_angstrom = self.sampling;
        request.halves = self.prepare_fsc.as_ref().map(|root| {
            Halves::Unassessed(
                ["_1_recons.vol", "_2_recons.vol"].map(|suffix| with_suffix(root, suffix)),
            )
        });
        Ok(request)
    }
}
