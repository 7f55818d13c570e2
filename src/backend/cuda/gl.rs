//! OpenGL buffer objects, registered with CUDA.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use super::sys;

use super::Cuda;
use crate::backend::Backend;
use crate::{Error, ErrorKind, Result};

/// The indices of the devices that drive this thread's OpenGL context. There is at least one.
pub(crate) fn current_devices() -> Result<Vec<usize>> {
    const ALL: u32 = 1;
    let mut ordinals = vec![0; super::devices()?.len()];
    let (mut count, capacity) = (0, ordinals.len() as u32);
    // SAFETY: both outputs are writable, and the list's length is given.
    let code = unsafe {
        code!(cuGLGetDevices_v2(
            &mut count,
            ordinals.as_mut_ptr(),
            capacity,
            ALL
        ))
    };
    if code != 0 || count == 0 {
        let message = format!(
            "this thread has no current OpenGL context on a GPU that CUDA can see (cuGLGetDevices returned {code})"
        );
        return Err(Error::new(ErrorKind::Unavailable, message).with_code(code));
    }
    Ok(ordinals
        .into_iter()
        .take(count as usize)
        .map(|ordinal| ordinal as usize)
        .collect())
}

/// Dropping it unregisters the buffer at once: its owner first waits for the copies that use it.
pub(crate) struct Resource {
    handle: sys::CUgraphicsResource,
    cuda: Arc<Cuda>,
}

impl Resource {
    pub fn register(backend: Arc<dyn Backend>, name: u32) -> Result<Self> {
        let cuda = (backend as Arc<dyn Any + Send + Sync>).downcast::<Cuda>();
        let cuda = cuda.map_err(|_| {
            Error::new(
                ErrorKind::Unsupported,
                "the host back end cannot share buffers with OpenGL",
            )
        })?;
        let _bound = cuda.bind()?;
        let mut handle = ptr::null_mut();
        // SAFETY: `handle` is writable.
        unsafe { call!(cuGraphicsGLRegisterBuffer(&mut handle, name, 0)) }.map_err(|error| {
            error.during(format_args!(
                "cannot register OpenGL buffer {name}, which must exist and have storage"
            ))
        })?;
        Ok(Self { handle, cuda })
    }

    /// Maps the buffer in the order of `stream`, for `work` to use its address and size.
    pub fn mapped(
        &mut self,
        stream: sys::CUstream,
        work: impl FnOnce(usize, usize) -> Result<()>,
    ) -> Result<()> {
        let _bound = self.cuda.bind()?;
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the resource and the stream are alive, and both outputs are writable.
        let located = unsafe {
            call!(cuGraphicsMapResources(1, &mut self.handle, stream))?;
            call!(cuGraphicsResourceGetMappedPointer_v2(
                &mut address,
                &mut bytes,
                self.handle
            ))
        };
        let result = located.and_then(|()| work(address as usize, bytes));
        // SAFETY: it was mapped above.
        result.and(unsafe { call!(cuGraphicsUnmapResources(1, &mut self.handle, stream)) })
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        let Ok(_bound) = self.cuda.bind() else { return };
        // SAFETY: the handle is this value's own, and is not mapped.
        unsafe { code!(cuGraphicsUnregisterResource(self.handle)) };
    }
}
