//! The marker files by which RELION's pipeline stops a job, and learns that it has ended.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};

use crate::console::to_stderr;

const FLAG: &str = "--pipeline_control";
const SUCCESS: &str = "RELION_JOB_EXIT_SUCCESS";
const FAILURE: &str = "RELION_JOB_EXIT_FAILURE";
const ABORTED: &str = "RELION_JOB_EXIT_ABORTED";
const ABORT_NOW: &str = "RELION_JOB_ABORT_NOW";
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Whether the job may still be aborted. It is held while a marker is written.
static IS_RUNNING: Mutex<bool> = Mutex::new(false);

/// The markers of one job.
#[derive(Clone)]
pub struct Markers {
    prefix: OsString,
}

/// The first value of a flag, among arguments that need not parse.
pub fn value_of<'a>(flag: &str, arguments: &'a [OsString]) -> Option<&'a OsStr> {
    arguments.iter().enumerate().find_map(|(index, argument)| {
        match argument.to_str()?.strip_prefix(flag)? {
            "" => arguments.get(index + 1).map(OsString::as_os_str),
            joined => joined.strip_prefix('=').map(OsStr::new),
        }
    })
}

impl Markers {
    /// The markers that are asked for. This reads the raw arguments, since a pipeline would otherwise wait
    /// for ever on a job whose flags do not parse.
    pub fn of(arguments: &[OsString]) -> Option<Self> {
        value_of(FLAG, arguments).map(|prefix| Self::at(prefix.into()))
    }

    /// The markers whose names start with `prefix`.
    pub fn at(prefix: OsString) -> Self {
        Self { prefix }
    }

    /// Makes their directory, and clears those of an earlier run, which a run that is killed would
    /// leave. From now on, a request to abort ends the process.
    pub fn watch(&self) -> Result<()> {
        let marker = std::path::absolute(self.path(SUCCESS))?;
        (marker.parent().map_or(Ok(()), fs::create_dir_all)).with_context(|| {
            format!("{FLAG}: cannot make the directory for {}", marker.display())
        })?;
        self.clear();
        *IS_RUNNING.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.abort_if_asked();
        let markers = self.clone();
        let watcher = move || {
            while markers.abort_if_asked() {
                thread::sleep(POLL_INTERVAL);
            }
        };
        thread::Builder::new()
            .spawn(watcher)
            .context("cannot start a thread")?;
        Ok(())
    }

    /// Ends the process if the pipeline asks for that. Otherwise, whether the job is still running.
    fn abort_if_asked(&self) -> bool {
        let is_running = IS_RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        if *is_running && self.path(ABORT_NOW).exists() {
            let _no_new_outputs = crate::signals::abandon_all();
            to_stderr("error: the pipeline aborted the job");
            let _ = self.leave_only(ABORTED);
            // Without the exit handlers, which must not run while other threads are in the driver.
            signal_hook::low_level::exit(1);
        }
        *is_running
    }

    /// Writes the marker of the job's end.
    pub fn mark_exit(&self, succeeded: bool) -> Result<()> {
        *IS_RUNNING.lock().unwrap_or_else(PoisonError::into_inner) = false;
        self.leave_only(if succeeded { SUCCESS } else { FAILURE })
    }

    fn leave_only(&self, current: &str) -> Result<()> {
        self.clear();
        let current = self.path(current);
        fs::write(&current, "").with_context(|| format!("cannot write {}", current.display()))
    }

    fn clear(&self) {
        for stale in [SUCCESS, FAILURE, ABORTED] {
            let _ = fs::remove_file(self.path(stale));
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        OsString::from_iter([&self.prefix, OsStr::new(name)]).into()
    }
}
