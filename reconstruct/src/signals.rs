//! Outputs that a signal cannot leave half in place.
//!
//! A signal that would end the process is passed to a thread, which lets any renames finish,
//! removes the drafts, and only then lets the signal take its course.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, ptr, thread};

use anyhow::{Context, Result};
use cumirror_formats::{Abandoner, Outputs};
use signal_hook::consts::signal::*;
use signal_hook::iterator::Signals;

/// The signals with which terminals, schedulers and resource limits end a job.
const ENDING: [c_int; 8] = [
    SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU,
];

/// `None` until the thread has been started.
static GUARDED: Mutex<Option<Vec<Abandoner>>> = Mutex::new(None);

fn guarded() -> MutexGuard<'static, Option<Vec<Abandoner>>> {
    GUARDED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `prepare`, and has a signal remove the drafts of its outputs from then on.
pub fn guard(prepare: &mut dyn FnMut() -> Result<Outputs>) -> Result<Outputs> {
    // Held throughout, since the checks make a trial draft.
    let mut guarded = guarded();
    if guarded.is_none() {
        watch().context("cannot start a thread to watch for signals")?;
    }
    let guarded = guarded.get_or_insert_default();
    let outputs = prepare()?;
    guarded.push(outputs.abandoner());
    Ok(outputs)
}

/// Lets any renames finish and removes every draft, for a process that is about to end. No other
/// outputs can be prepared while the result is held.
pub fn abandon_all() -> impl Sized {
    let guarded = guarded();
    guarded.iter().flatten().for_each(Abandoner::abandon);
    guarded
}

fn watch() -> std::io::Result<()> {
    // With a handler, a write past `ulimit -f` fails, where otherwise the signal ends the process.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    let mut signals = Signals::new(ENDING.into_iter().filter(|&signal| would_end(signal)))?;
    let watcher = move || {
        if let Some(signal) = signals.forever().next() {
            let _no_new_outputs = abandon_all();
            // It fails only for a signal that it does not know.
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    thread::Builder::new()
        .stack_size(256 << 10)
        .spawn(watcher)
        .map(drop)
}

/// Whether a signal has its default action. One that is ignored, as under `nohup`, stays so.
fn would_end(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, a C struct of integers and optional pointers. With
    // a null new action, the call changes nothing and writes only to `action`, which is ours.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_DFL
    }
}
