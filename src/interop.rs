//! Contexts and streams that were made with another binding of the driver.

use std::ffi::c_void;

use crate::backend::{Queue, cuda};
use crate::{Context, Result, Stream};

/// Raw handles. They need the feature `driver`.
impl Context {
    /// Works in a `CUcontext` that someone else made.
    ///
    /// cudarc, PyTorch and the CUDA runtime use a GPU's primary context, which
    /// [`Context::cuda`] opens without `unsafe`.
    ///
    /// # Safety
    ///
    /// The context is alive. Unless it is a primary one, which the result keeps alive by itself, it
    /// stays so until the result, its clones and all that is made from them are dropped.
    pub unsafe fn from_raw(context: *mut c_void) -> Result<Self> {
        // SAFETY: `adopt` asks for the lifetime that this function asks of its caller.
        Ok(Self::new(unsafe { cuda::adopt(context) }?, None))
    }

    /// Shares a `CUstream` or `cudaStream_t` of this context. Work from both sides runs in order.
    ///
    /// `owner` is dropped when the stream is no longer needed, which may be later than the result,
    /// since a mirror remembers the streams that it was used on. Pass whatever keeps the stream
    /// alive, such as cudarc's `Arc<CudaStream>`, or `()` if nothing destroys it, as in PyTorch.
    ///
    /// Null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` all give the legacy default stream, which
    /// is the same on every thread and runs in order with each thread's own default stream.
    ///
    /// # Errors
    ///
    /// [`WrongContext`](crate::ErrorKind::WrongContext) if the stream belongs to another context.
    ///
    /// # Safety
    ///
    /// `stream` is one of those three, or a stream that stays alive until `owner` is dropped. It is
    /// not captured into a CUDA graph while this crate has work on it or queues any.
    pub unsafe fn stream_from_raw(
        &self,
        stream: *mut c_void,
        owner: impl Send + Sync + 'static,
    ) -> Result<Stream> {
        // SAFETY: the caller has tied the stream's life to `owner`, which the queue keeps.
        let queue = unsafe { cuda::adopt_stream(self.backend().clone(), stream, Box::new(owner)) };
        let queue = queue.map_err(|error| error.during("cannot share the stream"))?;
        Ok(shared_stream(self, queue))
    }
}

fn shared_stream(context: &Context, queue: Box<dyn Queue>) -> Stream {
    let stream = Stream::new(context, queue);
    stream.timeline().share();
    stream
}

/// cust's handles. They need the feature `cuda`.
#[cfg(feature = "cuda")]
impl Context {
    /// The context that cust has opened. The result keeps it alive by itself.
    pub fn from_cust(context: &cust::context::Context) -> Result<Self> {
        // SAFETY: cust's type holds a primary context, and is borrowed for the call.
        unsafe { Self::from_raw(context.as_raw().cast()) }
    }

    /// Shares a stream that was made with cust in this context. Work from both sides runs in order.
    pub fn stream_from_cust(&self, stream: std::sync::Arc<cust::stream::Stream>) -> Result<Stream> {
        let handle = stream.as_inner().cast();
        // SAFETY: cust destroys the stream only when its last `Arc` is dropped, and the queue keeps one.
        let queue = unsafe { cuda::adopt_stream(self.backend().clone(), handle, Box::new(stream)) };
        let queue = queue.map_err(|error| error.during("cannot share the cust stream"))?;
        Ok(shared_stream(self, queue))
    }
}
