//! Handing one operation to the driver.

use std::any::Any;
use std::ptr;

use super::program::Entry;
use super::{Cuda, own_kernels, sys};
use crate::Result;
use crate::backend::{Backend, Direction, Op, Transfer};

/// # Safety
///
/// As for [`Queue::submit`](crate::backend::Queue::submit); `stream` is a live stream of `cuda`, which is current.
pub(super) unsafe fn issue(
    cuda: &Cuda,
    stream: sys::CUstream,
    op: &Op,
    arguments: &[u8],
) -> Result<()> {
    // SAFETY: each call touches only the memory that `op` names, which the submitter keeps allocated
    // and free of conflicts until it has run. The caller keeps the stream alive and its context
    // current.
    unsafe {
        match op {
            Op::Transfer(transfer) if transfer.rows == 1 => copy(cuda, stream, transfer),
            Op::Transfer(transfer) => call!(cuMemcpy2DAsync_v2(&describe_rows(transfer), stream)),
            Op::Zero { address, bytes } => {
                call!(cuMemsetD8Async(*address as u64, 0, *bytes, stream))
            }
            Op::Word { address, value } => {
                call!(cuMemsetD32Async(*address as u64, *value, 1, stream))
            }
            Op::Appended(list) => own_kernels::fetch_appended(cuda, stream, list),
            Op::Scatter(edits) => own_kernels::scatter(cuda, stream, edits),
            Op::ToArray(copy) => super::array::fill(stream, copy),
            Op::Launch(launch) => {
                let entry: Option<&Entry> = (&*launch.function as &dyn Any).downcast_ref();
                entry
                    .expect("a launch checks the kernel's back end")
                    .launch(stream, launch, arguments)
            }
        }
    }
}

/// # Safety
///
/// As for [`issue`].
unsafe fn copy(cuda: &Cuda, stream: sys::CUstream, transfer: &Transfer) -> Result<()> {
    let &Transfer {
        direction,
        to,
        from,
        bytes,
        ..
    } = transfer;
    // SAFETY: the submitter keeps `bytes` bytes at both addresses allocated until the copy has run,
    // each in the kind of memory that `direction` says.
    unsafe {
        match direction {
            Direction::Upload => call!(cuMemcpyHtoDAsync_v2(
                to as u64,
                ptr::with_exposed_provenance(from),
                bytes,
                stream
            )),
            Direction::Download => call!(cuMemcpyDtoHAsync_v2(
                ptr::with_exposed_provenance_mut(to),
                from as u64,
                bytes,
                stream
            )),
            Direction::FromContext(source) if source == cuda.handle() => {
                call!(cuMemcpyDtoDAsync_v2(to as u64, from as u64, bytes, stream))
            }
            Direction::FromContext(source) => {
                let source = ptr::with_exposed_provenance_mut(source);
                call!(cuMemcpyPeerAsync(
                    to as u64,
                    cuda.context.0,
                    from as u64,
                    source,
                    bytes,
                    stream
                ))
            }
        }
    }
}

fn describe_rows(transfer: &Transfer) -> sys::CUDA_MEMCPY2D {
    let memory = |host| {
        if host {
            sys::CU_MEMORYTYPE_HOST
        } else {
            sys::CU_MEMORYTYPE_DEVICE
        }
    };
    // The driver reads only the address that suits each side's memory type.
    sys::CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: memory(transfer.direction == Direction::Upload),
        srcHost: ptr::with_exposed_provenance(transfer.from),
        srcDevice: transfer.from as u64,
        srcArray: ptr::null_mut(),
        srcPitch: transfer.from_pitch,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: memory(transfer.direction == Direction::Download),
        dstHost: ptr::with_exposed_provenance_mut(transfer.to),
        dstDevice: transfer.to as u64,
        dstArray: ptr::null_mut(),
        dstPitch: transfer.to_pitch,
        WidthInBytes: transfer.bytes,
        Height: transfer.rows,
    }
}
