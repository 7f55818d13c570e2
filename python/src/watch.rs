//! Long work, during which Python still shows progress and hears Ctrl-C.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use cumirror_fourier::Observer;
use pyo3::prelude::*;

use crate::error::error;

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// Counts the views of one insertion after another.
#[derive(Default)]
pub struct Watch {
    /// The views of earlier insertions, and of this one.
    before: AtomicUsize,
    views: AtomicUsize,
    done: AtomicUsize,
    is_cancelled: AtomicBool,
}

impl Watch {
    /// Starts on an insertion of this many views.
    pub fn next(&self, views: usize) -> &Self {
        (self.before).fetch_add(self.views.swap(views, Relaxed), Relaxed);
        self
    }
}

impl Observer for Watch {
    fn advanced(&self, done: usize, total: usize) {
        let share = done * self.views.load(Relaxed) / total.max(1);
        (self.done).fetch_max(self.before.load(Relaxed) + share, Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }
}

/// Does `work` on another thread. This one, which alone gets Python's signals, calls `progress` with
/// the number of views done. If that or a signal's handler raises, the work is cancelled, and the
/// exception is returned once it has ended.
pub fn watched<R: Send>(
    py: Python<'_>,
    progress: &Py<PyAny>,
    work: impl FnOnce(&Watch) -> PyResult<R> + Send,
) -> PyResult<R> {
    let watch = &Watch::default();
    let look = |py: Python<'_>| {
        py.check_signals()?;
        progress.call1(py, (watch.done.load(Relaxed),)).map(drop)
    };
    py.detach(|| {
        thread::scope(|scope| {
            let (working, ended) = mpsc::channel::<()>();
            let worker = thread::Builder::new().spawn_scoped(scope, move || {
                let _working = working;
                work(watch)
            });
            let worker =
                worker.map_err(|cause| error(format!("cannot start a thread: {cause}")))?;
            let mut looked = Ok(());
            while looked.is_ok()
                && ended.recv_timeout(BETWEEN_LOOKS) == Err(RecvTimeoutError::Timeout)
            {
                looked = Python::attach(look);
            }
            watch.is_cancelled.store(looked.is_err(), Relaxed);
            let outcome = worker.join();
            looked?;
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}
