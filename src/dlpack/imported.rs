//! Giving another library's tensor back when the copies that use it are over.

use std::ffi::c_void;
use std::sync::Mutex;

use crate::Stream;
use crate::stream::Point;
use crate::sync::{exclusive, lock};

/// The duty to call a producer's deleter, once the copies that use its memory are over.
pub(super) struct Imported {
    managed: usize,
    deleter: Option<unsafe extern "C" fn(*mut c_void)>,
    last_copy: Mutex<Option<Point>>,
}

impl Imported {
    /// # Safety
    ///
    /// `deleter` may be called on `managed` once, on any thread, and nobody else will.
    pub unsafe fn new(
        managed: *mut c_void,
        deleter: Option<unsafe extern "C" fn(*mut c_void)>,
    ) -> Self {
        Self {
            managed: managed.expose_provenance(),
            deleter,
            last_copy: Mutex::new(None),
        }
    }

    /// Keeps the memory for all that is queued on the tensor's stream so far.
    pub fn record_copy(&self, stream: &Stream) {
        let mut last_copy = lock(&self.last_copy);
        *last_copy = Some(stream.point(stream.timeline().mark()));
    }
}

impl Drop for Imported {
    fn drop(&mut self) {
        // If the end of the copies cannot be shown, the memory must never be reused.
        let unused = exclusive(&mut self.last_copy)
            .iter()
            .all(|copy| copy.wait_until_over().is_ok());
        if let Some(deleter) = self.deleter.filter(|_| unused) {
            // SAFETY: `new` was promised this one call.
            unsafe { deleter(std::ptr::with_exposed_provenance_mut(self.managed)) }
        }
    }
}
