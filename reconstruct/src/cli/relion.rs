//! The main form of the command, with the flags of `relion_reconstruct`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use cumirror_job::{Files, Naming, OptionSpec, Options, Run, heading};

use super::common::{DeviceFlags, DryRunFlag, ReportingFlags};
use crate::flags::{self, OptionSubset};
use crate::front_end::Program;

struct MainForm;

impl OptionSubset for MainForm {
    type Options = Options;

    fn takes(option: &OptionSpec) -> bool {
        option.heading != heading::WHOLE_SERIES
    }
}

#[derive(Args)]
pub struct Flags {
    /// The particle table: RELION .star, Xmipp .xmd or .sel, or cryoSPARC .cs; or an optimisation set of 2D stacks
    #[arg(long = "i", value_name = "TABLE", required = true)]
    table: Option<PathBuf>,
    /// The map to write: .mrc or .map for MRC, .vol or .spi for Spider
    #[arg(long = "o", value_name = "MAP", default_value = "relion.mrc")]
    output: PathBuf,
    #[command(flatten)]
    options: flags::Flags<MainForm>,
    #[command(flatten)]
    devices: DeviceFlags,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    reporting: ReportingFlags,
}

impl Flags {
    pub fn start(&self) -> Result<Program> {
        self.devices.start(self.reporting.verb)
    }

    pub fn run(self) -> Result<()> {
        let program = self.start()?;
        self.reconstruct(Naming::AfterMap, &program, &Run::new(&program))
            .map(drop)
    }

    /// Returns the files of each map.
    pub fn reconstruct(&self, naming: Naming, program: &Program, run: &Run) -> Result<Vec<Files>> {
        let mut request = self.options.check(run)?;
        // `relion_reconstruct` has no such flag, so a line with it was not written for RELION.
        (request.asks_about_ctf, request.naming) = (!self.options.postprocess, naming);
        let table = self.table.as_ref().expect("clap requires --i");
        program.reconstruct(&request, [table, &self.output], self.dry_run.dry_run, run)
    }
}
