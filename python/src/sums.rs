//! Sums that take particles in batches.

use std::sync::{Mutex, MutexGuard, PoisonError};

use cumirror_fourier::{Accumulator, Particles};
use pyo3::prelude::*;

use crate::arrays::{Floats, Host};
use crate::error::of_engine;
use crate::job::Job;
use crate::source::{Outcome, Source};
use crate::watch::watched;

#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Sums {
    job: Py<Job>,
    sums: Mutex<Accumulator>,
}

impl Sums {
    /// It may wait for another thread's call, so the interpreter must be detached.
    fn lock(&self) -> MutexGuard<'_, Accumulator> {
        self.sums.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Sums {
    #[new]
    fn new(job: Py<Job>) -> PyResult<Self> {
        let sums = job.get().engine.accumulator(&job.get().settings);
        let sums = Mutex::new(sums.map_err(of_engine)?);
        Ok(Self { job, sums })
    }

    /// Whatever the end, `missed` is given the particles that are not in the sums, unless that is all.
    fn insert(
        &self,
        py: Python<'_>,
        source: Source<'_>,
        words: Host<u32>,
        progress: Py<PyAny>,
        missed: Bound<'_, PyAny>,
    ) -> PyResult<Outcome> {
        let (engine, mut left) = (&self.job.get().engine, None);
        let outcome = source.feed(engine, &words, |feed| {
            watched(py, &progress, |watch| {
                let (views, mut sums) = (feed.views(engine), self.lock());
                let plan = sums.plan(Particles::new(&views, feed.optics), feed.images);
                let plan = plan.map_err(|failure| feed.explain(failure))?;
                let mut outcome = Outcome {
                    device: plan.devices(),
                    ..Outcome::default()
                };
                let inserted = plan.run(watch.next(views.len()));
                left = Some(sums.missed().to_vec());
                outcome.add(
                    &inserted.map_err(|failure| feed.explain(failure))?,
                    |view| view,
                );
                Ok(outcome)
            })
        });
        left.map(|left| missed.call1((left,))).transpose()?;
        outcome
    }

    /// The map of one half, or of both. The sums stay.
    fn map(&self, py: Python<'_>, half: Option<u8>) -> PyResult<Floats> {
        py.detach(|| {
            let map = self.lock().to_map_of(&[0], half).map_err(of_engine)?;
            Ok(self.job.get().finished(map).into())
        })
    }
}
