//! The program's flags and set-up, for a front end that keeps its particles and maps in memory.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow};
use clap::{CommandFactory, Parser};
use cumirror_formats::{Program, ReadOptions};
use cumirror_fourier::{Map, Particles, Settings};

use super::Cli;
pub use crate::engine::options as engine_options;
use crate::files::message;
use crate::job::{Console, Job};

/// What the flags of the main form ask for. Errors and notices name those flags.
pub struct Choices {
    job: Job,
    notices: Vec<String>,
}

impl Choices {
    /// Checks flags, each with its value unless it is a switch. `_` in a name may stand for `-`.
    pub fn parse(flags: &[(String, Option<OsString>)]) -> Result<Self> {
        let program = Cli::command();
        let mut arguments = Vec::from(["", "--i=particles"].map(OsString::from));
        for (name, value) in flags {
            let mut longs = program.get_arguments().filter_map(|flag| flag.get_long());
            let long = longs.find(|long| long.replace('-', "_") == *name);
            let long = long.with_context(|| format!("there is no flag --{name}"))?;
            let mut argument = OsString::from(format!("--{long}"));
            argument.extend(value.iter().flat_map(|value| ["=".as_ref(), &**value]));
            arguments.push(argument);
        }
        let cli = Cli::try_parse_from(arguments).map_err(|usage| {
            let text = usage.to_string();
            let cause = text.lines().take_while(|line| !line.is_empty());
            let cause = Vec::from_iter(cause.map(str::trim)).join(" ");
            anyhow!("{}", cause.trim_start_matches("error: "))
        })?;
        let mut console = Console::default();
        let job = cli.relion.job(&mut console).map_err(worded)?;
        let notices = console.notices().to_vec();
        Ok(Self { job, notices })
    }

    /// What to take from a table.
    pub fn read_options(&self) -> &ReadOptions {
        &self.job.read
    }

    /// The settings for these particles, of which there is at least one, and all the notices.
    pub fn settings(
        &self,
        particles: Particles<'_>,
        program: Program,
    ) -> Result<(Settings, Vec<String>)> {
        let (job, mut console) = (&self.job, Console::default());
        let settings = (job.recipe).settings(particles, program, &job.read, &mut console);
        let notices = [&self.notices, console.notices()].concat();
        Ok((settings.map_err(worded)?, notices))
    }

    /// Does to a map what the program does before it writes one.
    pub fn finish(&self, map: &mut Map) {
        self.job.finish.apply(map);
    }
}

fn worded(error: anyhow::Error) -> anyhow::Error {
    anyhow!(message(&error))
}
