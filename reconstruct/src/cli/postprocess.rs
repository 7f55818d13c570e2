//! The `postprocess` command, with the flags of `relion_postprocess`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use cumirror_job::{Notice, PostprocessOptions, Run, other_half};

use super::common::{DeviceFlags, ReportingFlags};
use crate::flags::{self, OptionSubset};

struct Postprocess;

impl OptionSubset for Postprocess {
    type Options = PostprocessOptions;
}

#[derive(Args)]
pub struct Flags {
    /// One of the unfiltered half maps
    #[arg(long = "i", value_name = "MAP")]
    first: PathBuf,
    /// The other half map [default: the first's name with half1 and half2, or the like, swapped]
    #[arg(long = "i2", value_name = "MAP")]
    second: Option<PathBuf>,
    /// Write ROOT.mrc, ROOT_masked.mrc, ROOT.star, ROOT_fsc.xml, ROOT_directions.star and ROOT_report.html; with --locres, ROOT_locres.mrc and more
    #[arg(long = "o", value_name = "ROOT", default_value = "postprocess")]
    root: PathBuf,
    #[command(flatten)]
    options: flags::Flags<Postprocess>,
    #[command(flatten)]
    devices: DeviceFlags,
    #[command(flatten)]
    reporting: ReportingFlags,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let program = match self.options.locres {
            true => self.devices.start_one(self.reporting.verb)?,
            false => self.devices.start_none(self.reporting.verb)?,
        };
        let run = Run::new(&program);
        if !self.options.locres && self.devices.names_gpus() {
            let (option, when) = ("device", "without `locres`: all else runs on the CPU");
            run.notice(Notice::NoEffect { option, when });
        }
        let second = self.second.or_else(|| other_half(&self.first));
        let first = self.first.display();
        let second = second.with_context(|| {
            format!("the name {first} does not tell the other half map; give it with --i2")
        })?;
        let job = self.options.check(&run)?;
        program.print_results(&job.write([&self.first, &second], &self.root, &run)?)
    }
}
