//! A CUDA stream and its events.

use std::any::Any;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::context::create_stream;
use super::graph::Executable;
use super::issue::issue;
use super::sys;

use super::driver::{Handle, NOT_READY, check};
use super::{Cuda, activity, graph, stamp};
use crate::backend::{Backend, Bundle, EVENTS, Op, Priority, Queue, Stamp, downcast};
use crate::{Error, ErrorKind, Result};

/// `CU_STREAM_LEGACY`. Unlike null, it means the same to code built for per-thread streams.
const LEGACY_STREAM: usize = 1;
/// `CU_STREAM_PER_THREAD`.
const PER_THREAD_STREAM: usize = 2;

pub(super) struct CudaQueue {
    pub stream: Handle<sys::CUstream_st>,
    /// Each is made when it is first recorded.
    events: [AtomicPtr<sys::CUevent_st>; EVENTS],
    /// Keeps a stream of the user's alive. It is dropped before `cuda`, so within its context.
    owner: Option<Box<dyn Any + Send + Sync>>,
    pub cuda: Arc<Cuda>,
}

pub(super) fn create(cuda: Arc<Cuda>, priority: Priority) -> Result<Box<dyn Queue>> {
    let _bound = cuda.bind()?;
    let stream = create_stream(priority)?;
    Ok(CudaQueue::boxed(cuda, stream, None))
}

/// Queues work on someone else's stream, which `owner` keeps alive.
///
/// # Safety
///
/// `handle` is one of the default streams' handles, or a `CUstream` that lives as long as `owner`.
pub(crate) unsafe fn adopt_stream(
    backend: Arc<dyn Backend>,
    handle: *mut c_void,
    owner: Box<dyn Any + Send + Sync>,
) -> Result<Box<dyn Queue>> {
    let foreign = || Error::new(ErrorKind::WrongContext, "it belongs to another context");
    let cuda = (backend as Arc<dyn Any + Send + Sync>)
        .downcast::<Cuda>()
        .map_err(|_| foreign())?;
    // The per-thread handle would name another stream on each thread that uses this queue. The
    // legacy stream stands in for it, since the driver orders the two against each other.
    let stream = match handle.addr() {
        0 | LEGACY_STREAM | PER_THREAD_STREAM => ptr::without_provenance_mut(LEGACY_STREAM),
        _ => handle.cast(),
    };
    let _bound = cuda.bind()?;
    let mut context = ptr::null_mut();
    // SAFETY: the caller keeps the stream alive, and `context` is writable.
    unsafe { call!(cuStreamGetCtx(stream, &mut context)) }?;
    if context != cuda.context.0 {
        return Err(foreign());
    }
    Ok(CudaQueue::boxed(cuda, stream, Some(owner)))
}

impl CudaQueue {
    fn boxed(
        cuda: Arc<Cuda>,
        stream: sys::CUstream,
        owner: Option<Box<dyn Any + Send + Sync>>,
    ) -> Box<dyn Queue> {
        activity::add(&cuda, stream);
        Box::new(Self {
            stream: Handle(stream),
            events: [const { AtomicPtr::new(ptr::null_mut()) }; EVENTS],
            owner,
            cuda,
        })
    }

    /// Null, which the driver refuses, until it has been recorded.
    fn event(&self, event: usize) -> sys::CUevent {
        self.events[event].load(Ordering::Acquire)
    }
}

impl Queue for CudaQueue {
    fn handle(&self) -> usize {
        self.stream.0.expose_provenance()
    }

    unsafe fn submit(&self, op: &Op, arguments: &[u8]) -> Result<()> {
        let _bound = self.cuda.bind()?;
        // SAFETY: the submitter keeps the operation's memory allocated and free of conflicts until
        // it has run. `self` keeps the stream alive, and `_bound` its context current.
        unsafe { issue(&self.cuda, self.stream.0, op, arguments) }
    }

    fn bundle(&self, ops: &[Op], arguments: &[u8]) -> Option<Box<dyn Bundle>> {
        Some(Box::new(graph::build(&self.cuda, ops, arguments).ok()?))
    }

    fn stamp(&self) -> Result<Box<dyn Stamp>> {
        // SAFETY: `self` keeps the stream alive.
        unsafe { stamp::record(&self.cuda, self.stream.0) }
    }

    fn is_idle(&self) -> Result<bool> {
        let _bound = self.cuda.bind()?;
        // SAFETY: `self` keeps the stream alive.
        match unsafe { code!(cuStreamQuery(self.stream.0)) } {
            NOT_READY => Ok(false),
            code => check("cuStreamQuery", code).map(|()| true),
        }
    }

    fn record(&self, event: usize) -> Result<()> {
        let _bound = self.cuda.bind()?;
        if self.event(event).is_null() {
            let mut handle = ptr::null_mut();
            // SAFETY: `handle` is writable.
            unsafe { call!(cuEventCreate(&mut handle, sys::CU_EVENT_DISABLE_TIMING)) }?;
            self.events[event].store(handle, Ordering::Release);
        }
        // SAFETY: `self` keeps both handles alive.
        unsafe { call!(cuEventRecord(self.event(event), self.stream.0)) }
    }

    fn has_passed(&self, event: usize) -> Result<bool> {
        let _bound = self.cuda.bind()?;
        // SAFETY: `self` keeps the event alive.
        match unsafe { code!(cuEventQuery(self.event(event))) } {
            NOT_READY => Ok(false),
            code => check("cuEventQuery", code).map(|()| true),
        }
    }

    fn wait(&self, event: usize) -> Result<()> {
        let _bound = self.cuda.bind()?;
        // SAFETY: `self` keeps the event alive.
        unsafe { call!(cuEventSynchronize(self.event(event))) }
    }

    fn follow(&self, other: &dyn Queue, event: usize) -> Result<()> {
        let other: &Self = downcast(other)?;
        let _bound = self.cuda.bind()?;
        // SAFETY: the two queues keep the handles alive. The event may be of another context.
        unsafe { call!(cuStreamWaitEvent(self.stream.0, other.event(event), 0)) }
    }
}

impl Bundle for Executable {
    unsafe fn submit(&self, queue: &dyn Queue) -> Result<()> {
        let queue: &CudaQueue = downcast(queue)?;
        let _bound = self.cuda.bind()?;
        // SAFETY: the caller vouches for the operations, and both handles are alive.
        unsafe { call!(cuGraphLaunch(self.handle.0, queue.stream.0)) }
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        activity::remove(&self.cuda, self.stream.0);
        let Ok(_bound) = self.cuda.bind() else { return };
        // SAFETY: the handles are this queue's own. The driver keeps them until their work is done.
        unsafe {
            for event in (0..EVENTS)
                .map(|event| self.event(event))
                .filter(|event| !event.is_null())
            {
                code!(cuEventDestroy_v2(event));
            }
            if self.owner.take().is_none() {
                code!(cuStreamDestroy_v2(self.stream.0));
            }
        }
    }
}
