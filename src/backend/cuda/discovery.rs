//! Finding devices and reading their properties.

use super::sys;

use crate::{DeviceInfo, Error, ErrorKind, Result, Uuid};

pub(crate) fn devices() -> Result<Vec<DeviceInfo>> {
    (0..count()?).map(|index| Ok(find(index)?.1)).collect()
}

fn count() -> Result<usize> {
    let mut count = 0;
    // SAFETY: initialising again is harmless, and `count` is writable.
    unsafe {
        call!(cuInit(0))?;
        call!(cuDeviceGetCount(&mut count))?;
    }
    if count == 0 {
        return Err(Error::new(
            ErrorKind::Unavailable,
            "the NVIDIA driver reports no GPU",
        ));
    }
    Ok(count as usize)
}

pub(super) fn find(index: usize) -> Result<(sys::CUdevice, DeviceInfo)> {
    let count = count()?;
    if index >= count {
        let message =
            format!("there is no GPU {index}: the driver reports {count}, numbered from 0");
        return Err(Error::new(ErrorKind::Unavailable, message));
    }
    let (mut ordinal, mut name, mut uuid, mut memory_bytes) =
        (0, [0u8; 256], sys::CUuuid::default(), 0);
    let mut driver_version = 0;
    // SAFETY: each output is writable, and the name's length is given.
    unsafe {
        call!(cuDeviceGet(&mut ordinal, index as i32))?;
        call!(cuDeviceGetName(
            name.as_mut_ptr().cast(),
            name.len() as i32,
            ordinal
        ))?;
        call!(cuDriverGetVersion(&mut driver_version))?;
        call!(cuDeviceGetUuid_v2(&mut uuid, ordinal))?;
        call!(cuDeviceTotalMem_v2(&mut memory_bytes, ordinal))?;
    }
    let device = DeviceInfo {
        name: text_of(&name),
        index,
        uuid: Uuid(bytemuck::cast(uuid.bytes)),
        compute_capability: (
            attribute(ordinal, sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(ordinal, sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        memory_bytes,
        driver_version: driver_version as u32,
        multiprocessors: attribute(ordinal, sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        shared_bytes_per_multiprocessor: attribute(
            ordinal,
            sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        )?,
    };
    Ok((ordinal, device))
}

pub(super) fn attribute(ordinal: sys::CUdevice, attribute: u32) -> Result<u32> {
    let mut value = 0;
    // SAFETY: `value` is writable.
    unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, ordinal)) }?;
    Ok(value as u32)
}

/// The text that the driver wrote into a zeroed buffer.
pub(super) fn text_of(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default())
        .trim()
        .to_owned()
}
