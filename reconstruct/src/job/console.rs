//! What a run says. Results go to standard output, and all else to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use crate::engine::Cluster;

/// Of more outputs than this, the first and the last are named.
const MOST_NAMED: usize = 12;

/// Prints by verbosity, and remembers the settings and notices for the report.
#[derive(Debug, Default)]
pub struct Console {
    verbosity: u8,
    settings: Vec<(&'static str, String)>,
    notices: Vec<String>,
    notices_printed: usize,
}

impl Console {
    /// 0 prints notices and results, 1 also settings and progress, 2 also timings and memory.
    /// Under MPI the first rank speaks for all.
    pub fn new(verbosity: u8) -> Self {
        Self {
            verbosity: if Cluster::is_first() { verbosity } else { 0 },
            ..Self::default()
        }
    }

    /// Whether only notices and results are wanted.
    pub fn is_quiet(&self) -> bool {
        self.verbosity == 0
    }

    /// States one of the run's settings.
    pub fn setting(&mut self, name: &'static str, value: impl Display) {
        self.say(format_args!("{name:<10} {value}"));
        self.settings.push((name, value.to_string()));
    }

    /// Notes something that may make the map other than the user expects.
    pub fn notice(&mut self, notice: impl Display) {
        let notice = notice.to_string();
        if Cluster::is_first() && !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    /// Prints the new notices together, so that they do not get lost among the settings.
    pub fn print_notices(&mut self) {
        for notice in &self.notices[self.notices_printed..] {
            to_stderr(format_args!("notice: {notice}"));
        }
        self.notices_printed = self.notices.len();
    }

    /// Prints a line at the usual verbosity.
    pub fn say(&self, line: impl Display) {
        if self.verbosity >= 1 {
            to_stderr(line);
        }
    }

    /// Names the outputs.
    pub fn wrote(&self, paths: impl IntoIterator<Item: AsRef<Path>>) {
        let names = Vec::from_iter(
            paths
                .into_iter()
                .map(|path| path.as_ref().display().to_string()),
        );
        match &names[..] {
            [first, .., last] if names.len() > MOST_NAMED => {
                self.say(format_args!(
                    "Wrote {} files, from {first} to {last}",
                    names.len()
                ));
            }
            _ => self.say(format_args!("Wrote {}", names.join(", "))),
        }
    }

    /// Prints a line for those who tune a run.
    pub fn detail(&self, line: impl Display) {
        if self.verbosity >= 2 {
            to_stderr(line);
        }
    }

    /// The settings stated so far.
    pub fn settings(&self) -> &[(&'static str, String)] {
        &self.settings
    }

    /// The notices given so far.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}

/// Prints a line. A log that cannot be written is no reason to give up a map.
pub fn to_stderr(line: impl Display) {
    let _ = io::stderr().write_all(as_text(line).as_bytes());
}

/// Prints a line of results. A reader that has left, such as `head`, is no failure.
pub fn to_stdout(line: impl Display) -> anyhow::Result<()> {
    match io::stdout().write_all(as_text(line).as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write to standard output: {error}")
        }
        _ => Ok(()),
    }
}

/// The line and its end, with the control characters that a name may hold spelt out.
fn as_text(line: impl Display) -> String {
    let mut text = String::new();
    for character in format!("{line}\n").chars() {
        match character {
            '\n' | '\t' => text.push(character),
            _ if character.is_control() => text.extend(character.escape_default()),
            _ => text.push(character),
        }
    }
    text
}
