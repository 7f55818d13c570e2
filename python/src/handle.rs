//! Python as a job's front end. The job runs on one thread, and another follows it through this.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, PoisonError};

use cumirror_job::{Event, FrontEnd, Run, Spelling};
use pyo3::prelude::*;

use crate::engine::Engine;
use crate::error::{keyword, of_job};

/// The state of one call.
#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct JobHandle {
    engine: cumirror_fourier::Engine,
    is_cancelled: AtomicBool,
    done: AtomicUsize,
    total: AtomicUsize,
    /// The notices that Python has not taken yet.
    notices: Mutex<Vec<String>>,
}

impl JobHandle {
    /// Does a job without the interpreter's lock.
    pub fn run<R: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&Run) -> anyhow::Result<R> + Send,
    ) -> PyResult<R> {
        py.detach(|| job(&Run::new(self))).map_err(of_job)
    }
}

#[pymethods]
impl JobHandle {
    #[new]
    fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.0.clone(),
            is_cancelled: AtomicBool::default(),
            done: AtomicUsize::default(),
            total: AtomicUsize::default(),
            notices: Mutex::default(),
        }
    }

    fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    #[getter]
    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// The views that are done, and their total. That is 0 until the insertion starts.
    #[getter]
    fn progress(&self) -> (usize, usize) {
        (self.done.load(Relaxed), self.total.load(Relaxed))
    }

    fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl FrontEnd for JobHandle {
    fn engine(&self) -> anyhow::Result<cumirror_fourier::Engine> {
        Ok(self.engine.clone())
    }

    fn spelling(&self) -> Spelling {
        keyword
    }

    fn show(&self, event: Event<'_>) {
        match event {
            Event::Notice(notice) => {
                let mut notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
                notices.push(notice.to_owned());
            }
            Event::Started(total, _) => self.total.store(total, Relaxed),
            Event::Advanced(done) => drop(self.done.fetch_max(done, Relaxed)),
            Event::Setting(..) | Event::Detail(_) | Event::Ended => {}
        }
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }
}
