//! What the driver knows of an address that came from another library.

use std::ptr;

use super::{Cuda, sys};
use crate::{Error, ErrorKind, Result};

/// Refuses an address that is not in the device memory of this context.
pub(super) fn check(cuda: &Cuda, address: usize) -> Result<()> {
    let (mut memory_type, mut context, mut ordinal) =
        (0u32, ptr::null_mut::<sys::CUctx_st>(), 0i32);
    let mut attributes = [
        sys::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        sys::CU_POINTER_ATTRIBUTE_CONTEXT,
        sys::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
    ];
    let mut values = [
        (&raw mut memory_type).cast(),
        (&raw mut context).cast(),
        (&raw mut ordinal).cast(),
    ];
    let _bound = cuda.bind()?;
    // SAFETY: each value is writable and has its attribute's type. Any address may be asked about.
    unsafe {
        call!(cuPointerGetAttributes(
            3,
            attributes.as_mut_ptr(),
            values.as_mut_ptr(),
            address as u64
        ))
    }?;
    if memory_type != sys::CU_MEMORYTYPE_DEVICE {
        return Err(Error::invalid_argument(format!(
            "{address:#x} is no address in a GPU's memory"
        )));
    }
    // Memory from a pool, as cudarc's, belongs to a GPU and to none of its contexts.
    if ordinal != cuda.ordinal || !(context == cuda.context.0 || context.is_null()) {
        let message = format!("{address:#x} belongs to another context, on GPU {ordinal}");
        return Err(Error::new(ErrorKind::WrongContext, message));
    }
    Ok(())
}
