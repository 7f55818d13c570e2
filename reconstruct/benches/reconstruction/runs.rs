//! Runs a program, and takes its time, its peak memory and what it says of itself.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::data::{DISTINCT, Set, Table};
use crate::support::{Folder, Volume};

/// The most that a timed map may differ from its reference.
pub const TOLERANCE: f64 = 1e-3;

pub struct Run {
    pub seconds: f64,
    pub peak_bytes: f64,
    log: String,
}

impl Run {
    /// Fails if the process does.
    pub fn of(mut command: Command) -> Result<Self> {
        let started = Instant::now();
        let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot run {command:?}"))?;
        let (mut stderr, status_file) = (
            child.stderr.take().unwrap(),
            format!("/proc/{}/status", child.id()),
        );
        std::thread::scope(|scope| {
            let reader = scope.spawn(move || {
                let mut log = String::new();
                stderr.read_to_string(&mut log).map(|_| log)
            });
            let watcher = scope.spawn(|| peak_bytes(&status_file));
            let status = child.wait()?;
            let seconds = started.elapsed().as_secs_f64();
            let log = reader.join().unwrap()?;
            ensure!(status.success(), "{command:?} failed:\n{log}");
            Ok(Self {
                seconds,
                peak_bytes: watcher.join().unwrap(),
                log,
            })
        })
    }

    /// The run with the median time.
    pub fn median(mut runs: Vec<Self>) -> Self {
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        runs.swap_remove(runs.len() / 2)
    }

    /// The number that follows `words` in the program's log.
    pub fn number_after(&self, words: &str) -> f64 {
        let (_, rest) = self
            .log
            .split_once(words)
            .unwrap_or_else(|| panic!("no {words:?} in {}", self.log));
        rest.split_whitespace()
            .next()
            .unwrap()
            .replace(',', "")
            .parse()
            .unwrap()
    }

    /// Particles a second while images were being read and inserted.
    pub fn rate(&self) -> f64 {
        self.number_after("streamed at ")
    }

    /// How often the images were read.
    pub fn passes(&self) -> f64 {
        match self.log.contains("\nPasses ") {
            true => self.number_after("\nPasses "),
            false => 1.0,
        }
    }

    pub fn stages(&self) -> String {
        let stages = self
            .log
            .lines()
            .filter_map(|line| line.strip_prefix("stage "));
        stages.collect::<Vec<_>>().join(", ")
    }
}

/// The high-water mark of a process's resident memory, as last seen before it ended.
fn peak_bytes(status_file: &str) -> f64 {
    let read = || {
        let status = std::fs::read_to_string(status_file).ok()?;
        status
            .split_once("VmHWM:")?
            .1
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()
    };
    let mut kibibytes = 0.0;
    while let Some(now) = read() {
        kibibytes = now;
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    1024.0 * kibibytes
}

/// A table and flags, with the map that they must give.
pub struct Case<'a> {
    set: &'a Set,
    arguments: String,
    pub reference: Volume,
}

impl<'a> Case<'a> {
    /// The reference is the CPU engine's map of the particles that the table repeats.
    pub fn new(set: &'a Set, rows: usize, kind: Table, flags: &str) -> Result<Self> {
        let table = set.table(DISTINCT, kind)?;
        set.folder
            .run(&format!(
                "--i {table} --o reference.mrc --ctf --device cpu {flags}"
            ))
            .succeeds();
        Self::with_reference(set, rows, kind, flags, set.folder.volume("reference.mrc"))
    }

    pub fn with_reference(
        set: &'a Set,
        rows: usize,
        kind: Table,
        flags: &str,
        reference: Volume,
    ) -> Result<Self> {
        Ok(Self {
            set,
            arguments: format!("--i {} --ctf --verb 2 {flags}", set.table(rows, kind)?),
            reference,
        })
    }

    /// Runs the program with `more` flags, on the given cores only if there are any, and checks
    /// its map.
    pub fn run(&self, more: &str, cores: Option<&str>) -> Result<Run> {
        self.run_as("map.mrc", more, cores)
    }

    /// As [`run`](Self::run), with this name for the map.
    pub fn run_as(&self, map: &str, more: &str, cores: Option<&str>) -> Result<Run> {
        let mut command = self.command(map, more);
        if let Some(cores) = cores {
            command = bound_to(cores, &self.set.folder, &command);
        }
        self.checked(command, map)
    }

    /// As [`run`](Self::run), by another build of the program.
    pub fn run_by(&self, program: &Path, more: &str) -> Result<Run> {
        let command = by_other_build(program, &self.set.folder, &self.command("map.mrc", more));
        self.checked(command, "map.mrc")
    }

    fn command(&self, map: &str, more: &str) -> Command {
        let words = self.arguments.split_whitespace();
        let words = words.chain(more.split_whitespace()).chain(["--o", map]);
        self.set.folder.command(words)
    }

    fn checked(&self, command: Command, map: &str) -> Result<Run> {
        let line = format!("{command:?}");
        let run = Run::of(command)?;
        let error = self.set.folder.volume(map).error_against(&self.reference);
        ensure!(error < TOLERANCE, "{line}: the map is off by {error:.1e}");
        std::fs::remove_file(self.set.folder.path(map))?;
        Ok(run)
    }
}

/// The processor time of a command that is bound to one core. Other work on the machine hardly
/// changes it.
pub fn on_one_core(folder: &Folder, command: Command) -> Result<f64> {
    let before = childrens_seconds();
    Run::of(bound_to("0", folder, &command))?;
    Ok(childrens_seconds() - before)
}

/// The same command, for another build of the program.
pub fn by_other_build(program: &Path, folder: &Folder, command: &Command) -> Command {
    let mut other = Command::new(program);
    other.args(command.get_args()).current_dir(folder.path(""));
    other
}

fn bound_to(cores: &str, folder: &Folder, command: &Command) -> Command {
    let mut bound = Command::new("taskset");
    bound
        .args(["-c", cores])
        .arg(command.get_program())
        .args(command.get_args());
    bound.current_dir(folder.path(""));
    bound
}

/// The processor time of all the processes that this one has waited for.
pub fn childrens_seconds() -> f64 {
    // SAFETY: all zeros is a valid `rusage`, a C struct of integers, and the call only fills it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + 1e-6 * time.tv_usec as f64;
    seconds(usage.ru_utime) + seconds(usage.ru_stime)
}
