//! Measures the program beside its ceilings and baselines, and checks every map that it times.
//! `docs/performance.md` explains each figure.

mod ceiling;
mod cpu;
mod crowded;
mod data;
mod deposit;
mod forward;
mod gpu;
mod insertion;
mod many;
mod resolution;
mod runs;
mod start;
#[path = "../../tests/support/mod.rs"]
mod support;
mod tilts;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    /// The insertion kernel against the plain baseline (GPU)
    Insertion,
    /// Sustained rates against the file-to-device ceiling (GPU)
    Streaming,
    /// Shuffled rows, halves, aberrations, symmetry, and the whole process (GPU)
    Options,
    /// The blob and fast methods (GPU)
    Methods,
    /// A million rows, and memory against its estimate (GPU)
    Rows,
    /// Half maps up to box 800, with little of the card free (GPU with 80 GB)
    Crowded,
    /// Ten particles, against a context and one cuFFT plan (GPU)
    Start,
    /// Tomographic particles as 2D stacks, against the file-to-device ceiling (GPU)
    TiltStacks,
    /// Tomographic particles cut out of whole tilt series (GPU)
    WholeSeries,
    /// Files that are not in the page cache, against a sequential read (GPU)
    Cold,
    /// --class all against one map of the same particles, and against a loop over the classes (GPU)
    Classes,
    /// --reslog against --halves (GPU)
    Reslog,
    /// `project` and `subtract` against a plain write to a RAM disk (GPU)
    Forward,
    /// postprocess --locres, against all cores (GPU)
    Locres,
    /// The CPU engine on one, two and all threads
    Threads,
    /// The CPU engine under a tight --memory, against one pass
    Passes,
    /// The CPU engine against relion_reconstruct
    Relion,
    /// mask and postprocess against relion_mask_create and relion_postprocess
    Deposit,
    /// postprocess --locres against RELION's, which takes a quarter of an hour
    RelionLocres,
    /// `project` on the CPU against relion_project
    RelionProject,
}

/// Files go to TMPDIR, which should be on a disk.
#[derive(Parser)]
struct Options {
    /// What to measure [default: all that this build can]
    sections: Vec<Section>,
    /// Runs of each case; the median counts
    #[arg(long, default_value_t = 3)]
    repeats: usize,
    /// Distinct data in each set of stacks. Further stacks are hard links to these
    #[arg(long, default_value_t = 2.0)]
    gigabytes: f64,
    /// Where `forward` writes 9 GB
    #[arg(long, default_value = "/dev/shm")]
    ram_disk: PathBuf,
    /// A Python interpreter that has torch-projectors, for `insertion`
    #[arg(long)]
    peer: Option<PathBuf>,
    /// The absolute path of another build of the program, which takes turns with this one in
    /// `streaming`, `options`, `methods`, `start` and `classes`
    #[arg(long)]
    beside: Option<PathBuf>,
    /// Be the baseline of `start`, for this box
    #[arg(long, hide = true)]
    only_start: Option<usize>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(side) = options.only_start {
        return start::least(side);
    }
    if !options.bench && options.sections.is_empty() {
        // `cargo test --all-targets` runs benchmarks too, with no arguments.
        println!("name a section, or pass --bench for all; --help lists them");
        return Ok(());
    }
    ensure!(options.repeats > 0, "--repeats must be at least 1");
    let on_cpu = |section| {
        matches!(
            section,
            Section::Threads
                | Section::Passes
                | Section::Relion
                | Section::Deposit
                | Section::RelionLocres
                | Section::RelionProject
        )
    };
    let mut sections = options.sections.clone();
    if sections.is_empty() {
        sections.extend(Section::value_variants());
        let has_gpu = cumirror::devices().is_ok_and(|devices| !devices.is_empty());
        sections.retain(|&section| has_gpu || on_cpu(section));
    }
    let cores = std::thread::available_parallelism()?;
    println!("{cores} cores");
    let gpu = match sections.iter().all(|&section| on_cpu(section)) {
        true => None,
        false => Some(gpu::Bench::new(&options)?),
    };
    for section in sections {
        match (section, &gpu) {
            (Section::Threads, _) => cpu::threads(&options, cores.get())?,
            (Section::Passes, _) => cpu::passes(&options)?,
            (Section::Relion, _) => cpu::against_relion(&options)?,
            (Section::Deposit, _) => deposit::against_relion(&options)?,
            (Section::RelionLocres, _) => resolution::against_relion(&options)?,
            (Section::RelionProject, _) => forward::against_relion(&options)?,
            (_, Some(gpu)) => gpu.run(section)?,
            (_, None) => unreachable!("a GPU section opens the GPU"),
        }
    }
    Ok(())
}
