//! Memory that a mirror has left, and that queued work may still be using.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use crate::stream::{Point, drop_after};
use crate::sync::lock;

/// The memory goes by itself when its work is over. [`free`](Self::free) waits for that.
pub(super) struct Retired(Arc<Mutex<Option<InUse>>>);

impl Retired {
    /// Never blocks.
    pub fn new(work: Vec<Point>, memory: impl Send + 'static) -> Self {
        let held = Arc::new(Mutex::new(Some(InUse {
            work: work.clone(),
            memory: ManuallyDrop::new(Box::new(memory)),
        })));
        drop_after(work, scopeguard::guard(Self(held.clone()), Self::free));
        Self(held)
    }

    pub fn is_held(&self) -> bool {
        lock(&self.0).is_some()
    }

    /// Waits for the work. The lock is held until the memory is gone, whichever thread frees it.
    pub fn free(self) {
        *lock(&self.0) = None;
    }
}

struct InUse {
    work: Vec<Point>,
    /// Leaked if the end of the work cannot be shown.
    memory: ManuallyDrop<Box<dyn Send>>,
}

impl Drop for InUse {
    fn drop(&mut self) {
        if self
            .work
            .iter()
            .all(|point| point.wait_until_over().is_ok())
        {
            // SAFETY: this is the only place that drops it, and it is not used afterwards.
            unsafe { ManuallyDrop::drop(&mut self.memory) };
        }
    }
}
