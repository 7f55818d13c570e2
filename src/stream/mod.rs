//! Streams, and ways to learn that their work is done.

pub(crate) mod bounce;
mod completion;
mod graph;
mod panics;
mod point;
mod retire;
mod suspect;
#[cfg(test)]
pub(crate) mod testing;
mod timeline;
mod timing;
mod watcher;

use std::ffi::c_void;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};

pub use completion::Completion;
pub use graph::Graph;
pub(crate) use panics::{Verdict, Watch};
pub(crate) use point::Point;
pub(crate) use retire::{drop_after, run_after};
pub(crate) use suspect::Suspect;
pub(crate) use timeline::Timeline;
pub use timing::Timestamp;

use crate::backend::{Priority, Queue};
use crate::{Context, Error, ErrorKind, Result};

/// A queue of copies and kernels that run in order, later.
///
/// Clones share one stream. Dropping it neither waits for its work nor cancels it.
#[derive(Clone)]
pub struct Stream(Arc<Timeline>);

impl Context {
    /// A new stream. It does not synchronise with CUDA's default stream.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with(Priority::Normal)
    }

    /// A new stream whose kernels the GPU schedules ahead of those of ordinary streams.
    pub fn priority_stream(&self) -> Result<Stream> {
        self.stream_with(Priority::High)
    }

    /// The stream for transfers that were given none. Nothing on it may wait for other work. It lives
    /// as long as a mirror keeps it.
    pub(crate) fn transfer_stream(&self) -> Result<Stream> {
        let mut shared = crate::sync::lock(self.attached::<Mutex<Weak<Timeline>>>());
        let stream = shared
            .upgrade()
            .map_or_else(|| self.stream(), |timeline| Ok(Stream(timeline)))?;
        *shared = Arc::downgrade(&stream.0);
        Ok(stream)
    }

    fn stream_with(&self, priority: Priority) -> Result<Stream> {
        let queue = self.backend().clone().queue(priority, self.failure())?;
        Ok(Stream::new(self, queue))
    }

    /// Refuses a stream of another context. `what` belongs to this one.
    #[inline]
    pub(crate) fn check_stream(&self, stream: &Stream, what: &str) -> Result<()> {
        #[cold]
        fn refusal(what: &str) -> Error {
            let message = format!("the stream belongs to another context than the {what}");
            Error::new(ErrorKind::WrongContext, message)
        }
        if self != stream.context() {
            return Err(refusal(what));
        }
        self.failure().check()
    }
}

impl Stream {
    pub(crate) fn new(context: &Context, queue: Box<dyn Queue>) -> Self {
        Self(Arc::new(Timeline::new(context, queue)))
    }

    /// The context that this stream belongs to.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The `CUstream`, or null on the host back end.
    ///
    /// Work that another library queues on it may touch a mirror only within
    /// [`with_device`](Self::with_device).
    pub fn raw(&self) -> *mut c_void {
        self.0.share();
        std::ptr::with_exposed_provenance_mut(self.0.queue.handle())
    }

    pub(crate) fn timeline(&self) -> &Timeline {
        &self.0
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("context", self.context())
            .finish_non_exhaustive()
    }
}
