//! The `tomo` command, with the flags of `relion_tomo_reconstruct_particle`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use cumirror_job::{MERGED_NAME, Notice, OptionSpec, Options, Run, heading};

use super::common::{DeviceFlags, DryRunFlag, ReportingFlags};
use crate::flags::{self, OptionSubset};

struct Tomo;

impl OptionSubset for Tomo {
    type Options = Options;

    fn takes(option: &OptionSpec) -> bool {
        match option.heading {
            heading::MAP => matches!(option.name, "sym" | "maxres" | "angpix" | "pad" | "class"),
            heading::CTF => matches!(option.name, "ctf" | "no_ctf"),
            heading::EWALD | heading::METHOD => false,
            _ => true,
        }
    }
}

#[derive(Args)]
#[command(mut_arg("b", |b| b.required(true)))]
pub struct Flags {
    /// The optimisation set
    #[arg(long = "i", value_name = "SET", required_unless_present = "p")]
    set: Option<PathBuf>,
    /// The directory for merged.mrc and, if the table has half sets, half1.mrc, half2.mrc, their FSC and a report
    #[arg(long = "o", value_name = "DIR")]
    directory: PathBuf,
    #[command(flatten)]
    options: flags::Flags<Tomo>,
    #[command(flatten)]
    devices: DeviceFlags,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    reporting: ReportingFlags,
    #[command(flatten)]
    ignored: IgnoredFlags,
}

/// Flags that RELION's pipeline passes, and that change no map.
#[derive(Args)]
struct IgnoredFlags {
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

impl IgnoredFlags {
    fn note(&self, run: &Run) -> Result<()> {
        ensure!(
            self.snr.is_none_or(|ratio| ratio <= 0.0),
            "a positive --SNR is not implemented: there is no Wiener constant; --postprocess filters the map by its FSC"
        );
        let flags = [
            ("j_in", self.j_in.is_some()),
            ("j_out", self.j_out.is_some()),
            ("mem", self.mem.is_some_and(|gigabytes| gigabytes > 0.0)),
            ("theme", self.theme.is_some()),
            ("no_backup", self.no_backup),
            ("only_do_unfinished", self.only_do_unfinished),
        ];
        for (option, _) in flags.into_iter().filter(|(_, is_given)| *is_given) {
            let when = "in this program";
            run.notice(Notice::NoEffect { option, when });
        }
        Ok(())
    }
}

impl Flags {
    pub fn run(mut self) -> Result<()> {
        let program = self.devices.start(self.reporting.verb)?;
        let run = Run::new(&program);
        self.ignored.note(&run)?;
        let table = self.set.or_else(|| self.options.p.take());
        let table = table.expect("clap requires --i or --p");
        let request = self.options.check(&run)?.as_in_relion_tomo();
        let output = self.directory.join(MERGED_NAME);
        (program.reconstruct(&request, [&table, &output], self.dry_run.dry_run, &run)).map(drop)
    }
}
