//! The library's own kernels: one fetches as much of an `Append` as was pushed, and one applies
//! scattered edits.

use std::ffi::c_void;
use std::ptr;

use super::context::OwnKernels;
use super::driver::Handle;
use super::{Cuda, sys};
use crate::Result;
use crate::backend::{Appended, Scatter};
use crate::sync::lock;

const PTX: &str = concat!(include_str!("own_kernels.ptx"), "\0");
const THREADS: usize = 256;
/// Enough accesses in flight to fill the bus, while most of the GPU stays free for other streams.
const MAX_BLOCKS: usize = 32;

impl OwnKernels {
    fn load(cuda: &Cuda) -> Result<Self> {
        let _bound = cuda.bind()?;
        let mut module = ptr::null_mut();
        let [mut fetch_appended, mut scatter] = [ptr::null_mut(); 2];
        // SAFETY: the PTX and the names end in NUL, the outputs are writable, and a module that is
        // unloaded here has run nothing.
        unsafe {
            call!(cuModuleLoadDataEx(
                &mut module,
                PTX.as_ptr().cast(),
                0,
                ptr::null_mut(),
                ptr::null_mut()
            ))?;
            [
                (&mut fetch_appended, c"fetch_appended"),
                (&mut scatter, c"scatter"),
            ]
            .into_iter()
            .try_for_each(|(function, name)| {
                call!(cuModuleGetFunction(function, module, name.as_ptr()))
            })
            .inspect_err(|_| _ = code!(cuModuleUnload(module)))?;
        }
        Ok(Self {
            module: Handle(module),
            fetch_appended: Handle(fetch_appended),
            scatter: Handle(scatter),
        })
    }
}

/// Reads something from the kernels, which the first call loads.
pub(super) fn with_loaded<T>(cuda: &Cuda, read: impl FnOnce(&OwnKernels) -> T) -> Result<T> {
    let failed = |error: crate::Error| error.during("cannot load the library's own kernels");
    Ok(read(match &mut *lock(&cuda.own_kernels) {
        Some(kernels) => kernels,
        slot => slot.insert(OwnKernels::load(cuda).map_err(failed)?),
    }))
}

/// # Safety
///
/// As for [`super::issue::issue`].
pub(super) unsafe fn fetch_appended(
    cuda: &Cuda,
    stream: sys::CUstream,
    list: &Appended,
) -> Result<()> {
    let function = with_loaded(cuda, |kernels| kernels.fetch_appended.0)?;
    let words = [
        list.to,
        list.from,
        list.offset,
        list.element_bytes,
        list.capacity,
    ];
    // SAFETY: the caller vouches for both buffers, and the kernel clamps the count to them.
    unsafe {
        launch(
            function,
            stream,
            list.capacity * list.element_bytes / 16,
            words,
        )
    }
}

/// # Safety
///
/// As for [`super::issue::issue`].
pub(super) unsafe fn scatter(cuda: &Cuda, stream: sys::CUstream, edits: &Scatter) -> Result<()> {
    let function = with_loaded(cuda, |kernels| kernels.scatter.0)?;
    // SAFETY: the caller vouches for the patches, and for the bytes that they name.
    unsafe {
        launch(
            function,
            stream,
            edits.count,
            [edits.to, edits.patches, edits.count],
        )
    }
}

/// Launches a kernel whose threads share `items` pieces of work among them.
///
/// # Safety
///
/// As for [`super::issue::issue`]; the kernel takes these words.
unsafe fn launch<const N: usize>(
    function: sys::CUfunction,
    stream: sys::CUstream,
    items: usize,
    words: [usize; N],
) -> Result<()> {
    let mut arguments = words
        .each_ref()
        .map(|word| ptr::from_ref(word).cast_mut().cast::<c_void>());
    let blocks = items.div_ceil(THREADS).clamp(1, MAX_BLOCKS);
    // SAFETY: the caller vouches for the words, which the driver copies before it returns.
    unsafe {
        call!(cuLaunchKernel(
            function,
            blocks as u32,
            1,
            1,
            THREADS as u32,
            1,
            1,
            0,
            stream,
            arguments.as_mut_ptr(),
            ptr::null_mut()
        ))
    }
}
