//! Opening the driver's library, so that a program starts on a machine that has none.

use std::sync::LazyLock;

use libloading::Library;

use crate::error::{Error, ErrorKind, Result};

const NAME: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

/// The driver, which stays loaded until the process ends.
pub(super) fn library() -> Result<&'static Library> {
    static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(|| {
        // SAFETY: NVIDIA's library sets no conditions on when or on which thread it is loaded.
        unsafe { Library::new(NAME) }.map_err(|cause| {
            let message = format!("no NVIDIA driver is installed: {NAME} cannot be loaded");
            Error::new(ErrorKind::Unavailable, message).caused_by(cause)
        })
    });
    LIBRARY.as_ref().map_err(Error::clone)
}

/// A function of the driver, unless either is missing.
///
/// # Safety
///
/// `F` is the type of a pointer to that function.
pub(super) unsafe fn function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller names the type, and the pointer stays good since the library is never closed.
    let symbol = unsafe { library().ok()?.get::<F>(name.as_bytes()) };
    Some(*symbol.ok()?)
}
