//! CUDA arrays, the only memory that a 3D texture can read.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::driver::Handle;
use super::{Cuda, sys, texture};
use crate::backend::{Array, DRIVER_FREES, ToArray};
use crate::texture::Channel;
use crate::{Error, Result};

struct CudaArray {
    handle: Handle<sys::CUarray_st>,
    cuda: Arc<Cuda>,
}

pub(super) fn create(
    cuda: Arc<Cuda>,
    [width, height, depth]: [usize; 3],
    (channel, channels): (Channel, u32),
) -> Result<Box<dyn Array>> {
    let description = sys::CUDA_ARRAY3D_DESCRIPTOR {
        Width: width,
        Height: height,
        Depth: depth,
        Format: texture::format(channel),
        NumChannels: channels,
        Flags: 0,
    };
    let _bound = cuda.bind()?;
    let mut handle = ptr::null_mut();
    // SAFETY: the description is complete, and `handle` is writable.
    unsafe { call!(cuArray3DCreate_v2(&mut handle, &description)) }.map_err(|error| {
        let task = format!("cannot make a texture of {width} x {height} x {depth}");
        match error.driver_code() {
            // An invalid value, and only the size can be one.
            Some(1) => Error::invalid_argument(format!("{task}: it exceeds this GPU's limits"))
                .with_code(1),
            _ => error.during(task),
        }
    })?;
    Ok(Box::new(CudaArray {
        handle: Handle(handle),
        cuda,
    }))
}

/// # Safety
///
/// As for [`super::issue::issue`].
pub(super) unsafe fn fill(stream: sys::CUstream, copy: &ToArray) -> Result<()> {
    let description = sys::CUDA_MEMCPY3D {
        srcMemoryType: sys::CU_MEMORYTYPE_DEVICE,
        srcDevice: copy.from as u64,
        srcPitch: copy.pitch,
        srcHeight: copy.height,
        dstMemoryType: sys::CU_MEMORYTYPE_ARRAY,
        dstArray: ptr::with_exposed_provenance_mut(copy.array),
        WidthInBytes: copy.row_bytes,
        Height: copy.height,
        Depth: copy.depth,
        ..Default::default()
    };
    // SAFETY: the caller vouches for the memory and the array.
    unsafe { call!(cuMemcpy3DAsync_v2(&description, stream)) }
}

impl Array for CudaArray {
    fn handle(&self) -> usize {
        self.handle.0.expose_provenance()
    }
}

impl Drop for CudaArray {
    fn drop(&mut self) {
        let Ok(_bound) = self.cuda.bind() else { return };
        DRIVER_FREES.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the handle is this value's own, and its owner has waited for the work that uses it.
        unsafe { code!(cuArrayDestroy(self.handle.0)) };
    }
}
