//! Calls into the driver, and what its codes mean.

use std::ffi::CStr;
use std::ptr;

use super::loader;
use crate::{Error, ErrorKind, Result};

/// Calls a driver function and gives its `CUresult`.
macro_rules! code {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::sys::$name($($argument),*)
    };
}

/// Calls a driver function and gives a `Result`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::driver::check(stringify!($name), code!($name($($argument),*)))
    };
}

pub(super) const NEEDS_NEWER_DRIVER: i32 = 36;
pub(super) const NOT_FOUND: i32 = 500;
pub(super) const NOT_READY: i32 = 600;

#[inline]
pub(super) fn check(function: &str, code: i32) -> Result<()> {
    if code == 0 {
        Ok(())
    } else {
        Err(explain(function, code))
    }
}

#[cold]
fn explain(function: &str, code: i32) -> Error {
    use ErrorKind::{Driver, InvalidArgument, Module, OutOfMemory, Unavailable};
    if let (NEEDS_NEWER_DRIVER, Err(no_driver)) = (code, loader::library()) {
        return no_driver;
    }
    let (kind, meaning) = match code {
        1 => (Driver, "the driver refused an argument"),
        2 => (OutOfMemory, "out of memory"),
        34 => (
            Unavailable,
            "no NVIDIA driver is installed, or only the toolkit's stub library was found",
        ),
        35 | NEEDS_NEWER_DRIVER => (Unavailable, "the NVIDIA driver is too old: update it"),
        46 => (Driver, "the GPU is in exclusive use by another process"),
        100 => (
            Unavailable,
            "no NVIDIA GPU was found: check the driver and CUDA_VISIBLE_DEVICES",
        ),
        200 | 300 => (
            Module,
            "the kernel image is damaged, or was built by a newer toolkit than the driver supports",
        ),
        209 => (
            Module,
            "the kernel image has no code for this GPU's architecture: build for it, or include PTX",
        ),
        218 => (
            Module,
            "the PTX does not compile for this GPU: see the log, and check its `.target` architecture",
        ),
        221 => (
            Module,
            "the driver's PTX compiler (libnvidia-ptxjitcompiler) is not installed",
        ),
        222 => (
            Module,
            "the driver is too old for this PTX: update the driver, or build with an older toolkit",
        ),
        700 => (
            Driver,
            "a kernel used an illegal address; the context is lost",
        ),
        701 => (
            InvalidArgument,
            "the block needs more registers or shared memory than the GPU has",
        ),
        702 => (
            Driver,
            "a kernel ran past the display's time limit; the context is lost",
        ),
        710 | 714..=719 => (Driver, "a kernel trapped or faulted; the context is lost"),
        802 => (
            Unavailable,
            "the GPU system is not ready: is the fabric manager running?",
        ),
        803 | 804 => (
            Unavailable,
            "the CUDA library does not match the kernel's NVIDIA driver: reboot or reinstall it",
        ),
        _ if function == "cuInit" => (Unavailable, "the NVIDIA driver could not start"),
        _ => (Driver, "the CUDA driver failed"),
    };
    let name = name_of(code).map_or(String::new(), |name| format!(", {name}"));
    Error::new(
        kind,
        format!("{meaning} ({function} returned {code}{name})"),
    )
    .with_code(code)
}

fn name_of(code: i32) -> Option<&'static str> {
    let mut name = ptr::null();
    // SAFETY: `name` is writable, and on success the driver points it at a static C string.
    unsafe {
        (code!(cuGetErrorName(code as u32, &mut name)) == 0 && !name.is_null())
            .then(|| CStr::from_ptr(name).to_str().ok())?
    }
}

/// A handle of the driver, which any thread may use.
pub(super) struct Handle<T>(pub *mut T);

// SAFETY: the driver API is thread-safe, and its handles are never dereferenced here.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: the driver locks what a handle refers to, so threads may use one at the same time.
unsafe impl<T> Sync for Handle<T> {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_of_any_driver_are_kept_and_explained() {
        for (code, words) in [
            (34, "stub"),
            (222, "too old"),
            (803, "does not match"),
            (915, "915"),
        ] {
            let error = check("cuExample", code).unwrap_err();
            assert_eq!(error.driver_code(), Some(code));
            assert!(error.to_string().contains(words), "{error}");
        }
    }
}
