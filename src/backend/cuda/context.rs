//! The driver's context, and making it current.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use super::driver::Handle;
use super::sys;
use crate::backend::Priority;
use crate::sync::lock;
use crate::{DeviceInfo, Result};

pub(super) struct Cuda {
    pub context: Handle<sys::CUctx_st>,
    pub ownership: Ownership,
    pub ordinal: sys::CUdevice,
    pub device: DeviceInfo,
    pub pitch_alignment: usize,
    /// The contexts to which peer access has been requested.
    pub peers: Mutex<Vec<usize>>,
    pub own_kernels: Mutex<Option<OwnKernels>>,
    /// The driver has never refused to register memory.
    pub registers: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ownership {
    Primary,
    Created,
    Borrowed,
}

/// The library's own kernels, once they are loaded. They live as long as their [`Cuda`].
pub(super) struct OwnKernels {
    pub module: Handle<sys::CUmod_st>,
    pub fetch_appended: Handle<sys::CUfunc_st>,
    pub scatter: Handle<sys::CUfunc_st>,
}

impl OwnKernels {
    /// # Safety
    ///
    /// Their context is current.
    unsafe fn unload(self) {
        // SAFETY: the module is this value's own, and after the wait none of its launches is running.
        unsafe {
            if code!(cuCtxSynchronize()) == 0 {
                code!(cuModuleUnload(self.module.0));
            }
        }
    }
}

/// Keeps a context current, and then restores the one that the thread had.
pub(super) struct Bound(Option<sys::CUcontext>);

impl Bound {
    /// With `may_stay`, a thread that had no context keeps this one, which makes the next call cheaper.
    pub fn to(context: sys::CUcontext, may_stay: bool) -> Result<Self> {
        let mut previous = ptr::null_mut();
        // SAFETY: `previous` is writable.
        unsafe { call!(cuCtxGetCurrent(&mut previous)) }?;
        if previous == context {
            return Ok(Self(None));
        }
        // SAFETY: the context is alive: `Cuda::bind` passes its own, and `adopt` one that its caller
        // vouches for.
        unsafe { call!(cuCtxSetCurrent(context)) }?;
        Ok(Self((!previous.is_null() || !may_stay).then_some(previous)))
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        if let Some(previous) = self.0 {
            // SAFETY: this was the thread's current context, or null.
            unsafe { code!(cuCtxSetCurrent(previous)) };
        }
    }
}

impl Cuda {
    pub fn bind(&self) -> Result<Bound> {
        Bound::to(self.context.0, self.ownership == Ownership::Primary)
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        if let Some(kernels) = lock(&self.own_kernels).take()
            && let Ok(_bound) = self.bind()
        {
            // SAFETY: the context was just bound.
            unsafe { kernels.unload() };
        }
        // SAFETY: this undoes what `open` did, and everything made in the context held `self`.
        unsafe {
            match self.ownership {
                Ownership::Primary => code!(cuDevicePrimaryCtxRelease_v2(self.ordinal)),
                Ownership::Created => code!(cuCtxDestroy_v2(self.context.0)),
                Ownership::Borrowed => 0,
            };
        }
    }
}

/// Creates a stream in the current context.
pub(super) fn create_stream(priority: Priority) -> Result<sys::CUstream> {
    let (mut stream, mut least, mut greatest) = (ptr::null_mut(), 0, 0);
    let flags = sys::CU_STREAM_NON_BLOCKING;
    // SAFETY: all three outputs are writable.
    unsafe {
        call!(cuCtxGetStreamPriorityRange(&mut least, &mut greatest))?;
        call!(cuStreamCreateWithPriority(
            &mut stream,
            flags,
            if priority == Priority::High {
                greatest
            } else {
                least
            }
        ))?;
    }
    Ok(stream)
}
