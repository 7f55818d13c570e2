//! What the threads of one insertion share: its progress, its bad images and the reason to stop.

use std::sync::{Mutex, OnceLock, PoisonError};

use crate::{Error, Observer, Result};

/// Follows one pass over the images, on all its back ends.
pub struct Tracker<'a> {
    observer: &'a dyn Observer,
    skip_bad: bool,
    total: usize,
    taken: Mutex<Taken<'a>>,
    bad: Mutex<Vec<u32>>,
    /// The first reason to take no more images. It leaves the sums valid.
    stop: OnceLock<Error>,
}

/// The views that have reached a back end, bad ones included.
#[derive(Default)]
struct Taken<'a> {
    runs: Vec<&'a [u32]>,
    count: usize,
}

impl<'a> Tracker<'a> {
    pub fn new(observer: &'a dyn Observer, skip_bad: bool, total: usize) -> Self {
        Self {
            observer,
            skip_bad,
            total,
            taken: Mutex::default(),
            bad: Mutex::default(),
            stop: OnceLock::new(),
        }
    }

    /// Tells every thread to take no more images. Only the first reason is kept.
    pub fn stop(&self, reason: Error) {
        let _ = self.stop.set(reason);
    }

    /// Gives the value, or stops the pass with the error.
    pub fn or_stop<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.stop(error)).ok()
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.get().is_some()
    }

    /// Whether more images are wanted. It asks the observer too.
    pub fn should_continue(&self) -> bool {
        if self.observer.is_cancelled() {
            self.stop(Error::Cancelled);
        }
        !self.is_stopped()
    }

    pub fn record_taken(&self, views: &'a [u32]) {
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        taken.runs.push(views);
        taken.count += views.len();
        // Under the lock, so that the observer never sees the count fall.
        self.observer.advanced(taken.count, self.total);
    }

    /// Notes that a view's image has a NaN or infinite pixel.
    pub fn record_bad(&self, view: u32) {
        let mut bad = self.bad.lock().unwrap_or_else(PoisonError::into_inner);
        bad.push(view);
        if !self.skip_bad {
            let view = view as usize;
            self.stop(Error::BadImage { view });
        }
    }

    /// Sets the flag of each view that is in the sums.
    pub fn mark_inserted(&self, is_inserted: &mut [bool]) {
        let taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        for &view in taken.runs.iter().copied().flatten() {
            is_inserted[view as usize] = true;
        }
        for &view in &*self.bad.lock().unwrap_or_else(PoisonError::into_inner) {
            is_inserted[view as usize] = false;
        }
    }

    /// Why the pass ended early, if it did.
    pub fn into_stop_reason(self) -> Option<Error> {
        self.stop.into_inner()
    }
}
