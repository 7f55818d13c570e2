//! The flags that say how a command is run, which several share.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::Args;
use cumirror_fourier::{Devices, Ranks};

use super::values::{self, within};
use crate::cluster::Cluster;
use crate::engines::{StartingEngine, start_threads};
use crate::front_end::Program;

/// Where the work is done.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct DeviceFlags {
    /// auto (a GPU if there is one), cpu, or GPU numbers such as 0 or 0,1
    #[arg(long, value_name = "DEVICE", default_value = "auto", value_parser = values::device)]
    device: Devices,
    /// CPU threads [default: all cores]
    #[arg(long = "j", value_name = "THREADS", value_parser = within(values::THREADS))]
    threads: Option<usize>,
    /// RELION 3.0's count of threads, which it took beside --j. The larger of the two holds
    #[arg(long, hide = true, value_parser = within(values::THREADS))]
    jomp: Option<usize>,
    #[command(flatten)]
    memory: MemoryFlag,
}

#[derive(Args)]
pub struct MemoryFlag {
    /// The most that the engine may take on each GPU, or on the host if it runs there [default: what is free]
    #[arg(long = "memory", value_name = "GIB", value_parser = within(1e-3..=1e6), help_heading = "Running")]
    gibibytes: Option<f64>,
}

impl MemoryFlag {
    pub fn bytes(&self) -> Option<u64> {
        Some((self.gibibytes? * f64::from(1 << 30)) as u64)
    }
}

#[derive(Args)]
pub struct DryRunFlag {
    /// Check everything, print the memory and the passes that the job needs, and write nothing
    #[arg(long, help_heading = "Running")]
    pub dry_run: bool,
}

impl DeviceFlags {
    /// For a command that cannot share its work among GPUs or processes.
    pub fn start_one(&self, verbosity: u8) -> Result<Program> {
        let several = matches!(&self.device, Devices::Gpus(gpus) if gpus.len() > 1);
        ensure!(
            !several,
            "--device names several GPUs, and this command uses one"
        );
        require_one_process()?;
        self.start(verbosity)
    }

    /// Starts the threads alone, for a run that turns out to need no device.
    pub fn start_none(&self, verbosity: u8) -> Result<Program> {
        start_tool(self.threads.max(self.jomp), verbosity)
    }

    pub fn names_gpus(&self) -> bool {
        matches!(self.device, Devices::Gpus(_))
    }

    pub fn start(&self, verbosity: u8) -> Result<Program> {
        let threads = self.threads.max(self.jomp);
        let engines = StartingEngine::start(self.device.clone(), threads, self.memory.bytes())?;
        Program::new(Some(engines), verbosity)
    }
}

/// How much a command says, and whom it tells of its end.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct ReportingFlags {
    /// 0: notices and results only; 1: also settings and progress; 2: also timings and memory
    #[arg(long, value_name = "LEVEL", default_value = "1")]
    pub verb: u8,
    /// Obey and write the marker files of RELION's pipeline, which have this prefix
    #[arg(long = "pipeline_control", value_name = "PREFIX")]
    pipeline_control: Option<OsString>,
}

/// How a command that works on maps alone is run.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct ToolFlags {
    /// CPU threads [default: all cores]
    #[arg(long = "j", value_name = "THREADS", value_parser = within(values::THREADS))]
    threads: Option<usize>,
    #[command(flatten)]
    reporting: ReportingFlags,
}

impl ToolFlags {
    pub fn start(&self) -> Result<Program> {
        start_tool(self.threads, self.reporting.verb)
    }
}

/// Starts the threads of a command that opens no device.
pub fn start_tool(threads: Option<usize>, verbosity: u8) -> Result<Program> {
    require_one_process()?;
    start_threads(threads.unwrap_or(0))?;
    Program::new(None, verbosity)
}

fn require_one_process() -> Result<()> {
    ensure!(
        Cluster::get().ranks() == 1,
        "this command runs in one process; start it without mpirun"
    );
    Ok(())
}
