//! This process, as a job sees it: its engine, its ranks, its signals and its terminal.

use std::fmt::Display;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use cumirror_formats::Outputs;
use cumirror_fourier::{Engine, Ranks, memory};
use cumirror_job::{
    Event, Files, FrontEnd, Input, Reconstruction, Request, Run, Spelling, Written,
};

use crate::cluster::Cluster;
use crate::console::{to_stderr, to_stdout};
use crate::engines::StartingEngine;
use crate::flags::flag;
use crate::progress::Progress;
use crate::{allocator, signals};

/// If a job has more outputs than this, only the first and the last are named.
const MAX_NAMED: usize = 12;

pub struct Program {
    /// Absent in a command that works on maps alone.
    engines: Option<StartingEngine>,
    /// 0 prints notices and results, 1 also settings and progress, 2 also timings and memory.
    verbosity: u8,
    pub spelling: Spelling,
    progress: Mutex<Option<Progress>>,
}

impl Program {
    /// Under MPI only the first rank prints settings and progress.
    pub fn new(engines: Option<StartingEngine>, verbosity: u8) -> Result<Self> {
        Cluster::get().check_launch()?;
        Ok(Self {
            engines,
            verbosity: if Cluster::is_first() { verbosity } else { 0 },
            spelling: flag,
            progress: Mutex::default(),
        })
    }

    /// Prints a line at the usual verbosity.
    pub fn say(&self, line: impl Display) {
        if self.verbosity >= 1 {
            self.print(line);
        }
    }

    /// Prints a job's results, and names its outputs.
    pub fn print_results(&self, written: &Written) -> Result<()> {
        written.lines.iter().try_for_each(to_stdout)?;
        let names = Vec::from_iter(written.files.iter().map(|path| path.display().to_string()));
        self.say(match &names[..] {
            [first, .., last] if names.len() > MAX_NAMED => {
                format!("Wrote {} files, from {first} to {last}", names.len())
            }
            _ => format!("Wrote {}", names.join(", ")),
        });
        Ok(())
    }

    /// Makes the maps of a table, and returns the files of each. A dry run only prints its plan.
    pub fn reconstruct(
        &self,
        request: &Request,
        [table, output]: [&Path; 2],
        is_dry_run: bool,
        run: &Run,
    ) -> Result<Vec<Files>> {
        let started = Instant::now();
        request.check_output(output, run)?;
        let particles = request.read_table(table, run)?;
        run.detail(format_args!(
            "stage table: {:.3} s",
            started.elapsed().as_secs_f64()
        ));
        let job = Reconstruction::plan(request, Input::Table(&particles), run)?;
        if is_dry_run {
            let lines = job.estimate(output)?.lines();
            (lines.iter().filter(|_| run.is_first_rank())).try_for_each(to_stdout)?;
            return Ok(Vec::new());
        }
        let Some(finished) = job.write(output)? else {
            return Ok(Vec::new());
        };
        self.print_results(&finished.written)?;
        self.say(finished.tally.summary(started.elapsed()));
        Ok(finished.maps)
    }

    fn print(&self, line: impl Display) {
        match &*self.progress() {
            Some(progress) => progress.say(line),
            None => to_stderr(line),
        }
    }

    fn progress(&self) -> MutexGuard<'_, Option<Progress>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FrontEnd for Program {
    fn engine(&self) -> Result<Engine> {
        self.engines
            .as_ref()
            .context("this command opens no device")?
            .get()
    }

    fn engine_no_longer_needed(&self) {
        self.engines.iter().for_each(StartingEngine::close);
    }

    /// Rayon's global threads are there before the engine is.
    fn pool(&self) -> Option<Engine> {
        None
    }

    fn spelling(&self) -> Spelling {
        self.spelling
    }

    fn show(&self, event: Event<'_>) {
        match event {
            Event::Setting(name, value) => self.say(format_args!("{name:<10} {value}")),
            Event::Notice(notice) if Cluster::is_first() => {
                self.print(format_args!("notice: {notice}"))
            }
            Event::Detail(line) if self.verbosity >= 2 => self.print(line),
            Event::Started(total, noun) if self.verbosity >= 1 => {
                *self.progress() = Some(Progress::new(total, noun));
            }
            Event::Advanced(done) => self
                .progress()
                .iter_mut()
                .for_each(|bar| bar.advance_to(done)),
            Event::Ended => *self.progress() = None,
            Event::Notice(_) | Event::Detail(_) | Event::Started(..) => {}
        }
    }

    fn ranks(&self) -> &dyn Ranks {
        Cluster::get()
    }

    fn processes_on_machine(&self) -> usize {
        Cluster::get().place_on_machine().1
    }

    fn expect_memory(&self, bytes: u64) {
        if memory::require_host(bytes.saturating_mul(2), self.processes_on_machine()).is_err() {
            allocator::release_memory_eagerly();
        }
    }

    fn guard(&self, prepare: &mut dyn FnMut() -> Result<Outputs>) -> Result<Outputs> {
        signals::guard(prepare)
    }

    fn command_line(&self) -> Option<String> {
        let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
        Some(shell_words::join(words))
    }
}
