//! Sums that take particles in batches.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use cumirror_job::{Options, Request};
use pyo3::prelude::*;

use crate::handle::JobHandle;
use crate::keywords::Keywords;
use crate::reconstruction::JobResult;
use crate::source::{Source, Use};

#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Accumulation {
    options: Options,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    request: Option<Request>,
    /// `None` until the first particle is inserted.
    sums: Option<cumirror_job::Accumulation>,
    /// The positions in the latest batch of the particles that are not in the sums. `None` means
    /// all of them.
    missed: Option<Vec<u32>>,
}

impl Accumulation {
    /// It may wait for another thread's call, so the interpreter must be detached.
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Accumulation {
    #[new]
    fn new(options: Keywords<Options>) -> Self {
        Self {
            options: options.0,
            state: Mutex::default(),
        }
    }

    /// Adds a batch, and returns true. If it `must_be_quick` and is not, it returns false instead.
    fn insert(
        &self,
        py: Python<'_>,
        handle: &JobHandle,
        source: Source,
        must_be_quick: bool,
    ) -> PyResult<bool> {
        handle.run(py, |run| {
            let State {
                request,
                sums,
                missed,
            } = &mut *self.lock();
            *missed = None;
            let request = match request {
                Some(request) => request,
                None => request.insert(self.options.check(run)?),
            };
            source.with_input(request, Use::Batch, run, |batch, kept| {
                if kept.is_empty() {
                    *missed = Some(Vec::new());
                    return Ok(true);
                }
                if must_be_quick && !sums.as_ref().is_some_and(|sums| sums.would_queue(batch)) {
                    return Ok(false);
                }
                let sums = match sums {
                    Some(sums) => sums,
                    None => sums.insert(cumirror_job::Accumulation::new(
                        request.clone(),
                        batch,
                        run,
                    )?),
                };
                let inserted = sums.insert(batch, run);
                *missed = Some(sums.missed().iter().map(|&view| kept[view]).collect());
                inserted.map(|()| true)
            })
        })
    }

    /// Until the next insertion, all of a batch is missed.
    fn forget_missed(&self, py: Python<'_>) {
        py.detach(|| self.lock().missed = None);
    }

    #[getter]
    fn missed(&self, py: Python<'_>) -> Option<Vec<u32>> {
        py.detach(|| self.lock().missed.clone())
    }

    #[getter]
    fn particles(&self, py: Python<'_>) -> usize {
        py.detach(|| self.lock().sums.as_ref().map_or(0, |sums| sums.particles()))
    }

    /// The maps so far, with the mask and the sharpening that `assessing` asks for.
    fn result(
        &self,
        py: Python<'_>,
        handle: &JobHandle,
        assessing: Keywords<Options>,
    ) -> PyResult<JobResult> {
        let options = Options {
            mask: assessing.0.mask,
            postprocess: assessing.0.postprocess,
            ..self.options.clone()
        };
        handle.run(py, |run| {
            let mut state = self.lock();
            let sums = state
                .sums
                .as_mut()
                .context("no particle has been inserted")?;
            Ok(JobResult::of(sums.outcome(&options.check(run)?, run)?, run))
        })
    }
}
