//! The library's one kernel, which fetches as much of an `Append` as was pushed.

use std::ffi::c_void;
use std::ptr;

use super::driver::Handle;
use super::{Cuda, sys};
use crate::Result;
use crate::backend::Appended;
use crate::sync::lock;

const PTX: &str = concat!(include_str!("appended.ptx"), "\0");
const THREADS: usize = 256;
/// Enough stores in flight to fill the bus, while most of the GPU stays free for other streams.
const MAX_BLOCKS: usize = 32;

/// The loaded kernel. It lives as long as its back end, which calls [`unload`](Self::unload).
pub(super) struct Fetcher {
    module: Handle<sys::CUmod_st>,
    function: Handle<sys::CUfunc_st>,
}

impl Fetcher {
    fn load(cuda: &Cuda) -> Result<Self> {
        let _bound = cuda.bind()?;
        let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
        let name = c"fetch_appended".as_ptr();
        // SAFETY: the PTX and the name end in NUL, both outputs are writable, and a module that is
        // unloaded here has run nothing.
        unsafe {
            call!(cuModuleLoadDataEx(
                &mut module,
                PTX.as_ptr().cast(),
                0,
                ptr::null_mut(),
                ptr::null_mut()
            ))
            .and_then(|()| {
                call!(cuModuleGetFunction(&mut function, module, name))
                    .inspect_err(|_| _ = code!(cuModuleUnload(module)))
            })
        }
        .map_err(|error| error.during("cannot load the kernel that fetches an `Append`"))?;
        Ok(Self {
            module: Handle(module),
            function: Handle(function),
        })
    }

    /// # Safety
    ///
    /// Its context is current.
    pub unsafe fn unload(self) {
        // SAFETY: the module is this value's own, and after the wait none of its launches is running.
        unsafe {
            if code!(cuCtxSynchronize()) == 0 {
                code!(cuModuleUnload(self.module.0));
            }
        }
    }
}

/// The kernel, which the first call loads.
pub(super) fn function(cuda: &Cuda) -> Result<sys::CUfunction> {
    Ok(match &mut *lock(&cuda.fetcher) {
        Some(fetcher) => fetcher.function.0,
        slot => slot.insert(Fetcher::load(cuda)?).function.0,
    })
}

/// # Safety
///
/// As for [`super::queue::issue`].
pub(super) unsafe fn fetch(cuda: &Cuda, stream: sys::CUstream, list: &Appended) -> Result<()> {
    let words = [
        list.to,
        list.from,
        list.offset,
        list.element_bytes,
        list.capacity,
    ];
    let mut arguments = words
        .each_ref()
        .map(|word| ptr::from_ref(word).cast_mut().cast::<c_void>());
    let blocks = (list.capacity * list.element_bytes / (16 * THREADS)).clamp(1, MAX_BLOCKS);
    let function = function(cuda)?;
    // SAFETY: the caller vouches for both buffers, and the kernel clamps the count to them. It takes
    // these five words, which the driver copies before it returns.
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
