//! Loading, compiling and launching kernels.

use std::any::TypeId;
use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::{Arc, Mutex};

use super::sys;

use super::Cuda;
use super::discovery::text_of;
use super::driver::{Handle, NOT_FOUND, check};
use crate::backend::{Function, Image, Launch, MAX_ARGUMENTS, Program};
use crate::sync::lock;
use crate::{Error, ErrorKind, LaunchShape, Result};

/// Runs a step of the JIT compiler with options that collect its log, which an error then carries.
fn with_log<T>(
    cuda: &Cuda,
    step: impl FnOnce(u32, *mut u32, *mut *mut c_void) -> Result<T>,
) -> Result<T> {
    let mut log = vec![0u8; 16 << 10];
    let mut options = [
        sys::CU_JIT_ERROR_LOG_BUFFER,
        sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
    ];
    let mut values = [
        log.as_mut_ptr().cast(),
        ptr::without_provenance_mut(log.len() - 1),
    ];
    let _bound = cuda.bind()?;
    step(options.len() as u32, options.as_mut_ptr(), values.as_mut_ptr()).map_err(|error| {
        let (major, minor) = cuda.device.compute_capability;
        let version = cuda.device.driver_version;
        let mut message = format!(
            "cannot load the kernel image on {} (sm_{major}{minor}, driver for CUDA {}.{}): {error}",
            cuda.device.name,
            version / 1000,
            version % 1000 / 10,
        );
        let log = text_of(&log);
        if !log.is_empty() {
            message += &format!("\nJIT log:\n{log}");
        }
        let kind = if error.is_out_of_memory() { error.kind() } else { ErrorKind::Module };
        Error::new(kind, message).with_code(error.driver_code().unwrap_or_default())
    })
}

pub(super) fn load(cuda: Arc<Cuda>, image: &Image) -> Result<Arc<dyn Program>> {
    let mut module = ptr::null_mut();
    with_log(&cuda, |count, options, values| {
        // SAFETY: an `Image` is terminated or holds all that its headers point to.
        unsafe {
            call!(cuModuleLoadDataEx(
                &mut module,
                image.bytes().as_ptr().cast(),
                count,
                options,
                values
            ))
        }
    })?;
    Ok(Arc::new(Loaded {
        module: Handle(module),
        cuda,
        parameter_counts: image.parameter_counts(),
        shared_limit: Mutex::new(()),
    }))
}

pub(super) fn compile(cuda: &Cuda, ptx: &[u8]) -> Result<Vec<u8>> {
    // SAFETY: the options outlive the linker, which only reads the PTX. The cubin is the linker's,
    // and is copied before that is destroyed.
    with_log(cuda, |count, options, values| unsafe {
        let (mut linker, mut cubin, mut bytes) = (ptr::null_mut(), ptr::null_mut(), 0);
        call!(cuLinkCreate_v2(count, options, values, &mut linker))?;
        scopeguard::defer!(_ = code!(cuLinkDestroy(linker)));
        let (kind, data) = (sys::CU_JIT_INPUT_PTX, ptx.as_ptr().cast_mut().cast());
        call!(cuLinkAddData_v2(
            linker,
            kind,
            data,
            ptx.len(),
            c"ptx".as_ptr(),
            0,
            ptr::null_mut(),
            ptr::null_mut()
        ))?;
        call!(cuLinkComplete(linker, &mut cubin, &mut bytes))?;
        Ok(std::slice::from_raw_parts(cubin.cast::<u8>(), bytes).to_vec())
    })
}

struct Loaded {
    module: Handle<sys::CUmod_st>,
    cuda: Arc<Cuda>,
    parameter_counts: HashMap<String, usize>,
    /// Held while a kernel's limit of shared memory is raised, so that no thread lowers it.
    shared_limit: Mutex<()>,
}

impl Program for Loaded {
    fn function(self: Arc<Self>, name: &str, starts_early: bool) -> Result<Arc<dyn Function>> {
        let missing = || {
            let message = format!(
                "the module has no kernel `{name}`; one that is not `extern \"C\"` has a mangled name"
            );
            Error::new(ErrorKind::Module, message).with_code(NOT_FOUND)
        };
        let symbol = CString::new(name).map_err(|_| missing())?;
        let _bound = self.cuda.bind()?;
        let mut function = ptr::null_mut();
        // SAFETY: the module is alive, the name is a C string, and `function` is writable.
        match unsafe {
            code!(cuModuleGetFunction(
                &mut function,
                self.module.0,
                symbol.as_ptr()
            ))
        } {
            NOT_FOUND => return Err(missing()),
            code => check("cuModuleGetFunction", code)?,
        }
        Ok(Arc::new(Entry {
            parameter_sizes: parameter_sizes(function, self.parameter_counts.get(name).copied()),
            max_threads: attribute(function, sys::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            default_shared_bytes: attribute(
                function,
                sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            )?,
            function: Handle(function),
            program: self,
            starts_early,
        }))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let Ok(_bound) = self.cuda.bind() else { return };
        // SAFETY: the module is this value's own, and after the wait none of its kernels is running.
        unsafe {
            if code!(cuCtxSynchronize()) == 0 {
                code!(cuModuleUnload(self.module.0));
            }
        }
    }
}

fn attribute(function: sys::CUfunction, attribute: u32) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the function is of a module that this file's two callers hold loaded, and `value` is
    // writable.
    unsafe { call!(cuFuncGetAttribute(&mut value, attribute, function)) }?;
    Ok(value as u32)
}

/// The size of each parameter, from drivers for CUDA 12.4 and later.
///
/// Without a `count`, the end shows only as a failed call, which compute-sanitizer reports.
fn parameter_sizes(function: sys::CUfunction, count: Option<usize>) -> Option<Vec<u32>> {
    let mut sizes = Vec::new();
    while count != Some(sizes.len()) {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the function is alive and both outputs are writable.
        match unsafe {
            code!(cuFuncGetParamInfo(
                function,
                sizes.len(),
                &mut offset,
                &mut size
            ))
        } {
            0 => sizes.push(size as u32),
            // An invalid value: the index is past the last parameter.
            1 => break,
            _ => return None,
        }
    }
    Some(sizes)
}

pub(super) struct Entry {
    function: Handle<sys::CUfunc_st>,
    parameter_sizes: Option<Vec<u32>>,
    max_threads: u32,
    default_shared_bytes: u32,
    program: Arc<Loaded>,
    starts_early: bool,
}

impl Entry {
    /// # Safety
    ///
    /// As for [`super::issue::issue`].
    pub unsafe fn launch(
        &self,
        stream: sys::CUstream,
        launch: &Launch,
        arguments: &[u8],
    ) -> Result<()> {
        let mut pointers = [ptr::null_mut::<c_void>(); MAX_ARGUMENTS];
        let mut offset = 0;
        for (pointer, size) in pointers.iter_mut().zip(launch.sizes) {
            *pointer = arguments[offset..].as_ptr().cast_mut().cast();
            offset += size as usize;
        }
        let LaunchShape {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            shared_bytes,
        } = launch.shape;
        let (function, pointers) = (self.function.0, pointers.as_mut_ptr());
        if self.starts_early {
            // SAFETY: as below, and whoever made this entry said that it waits.
            return unsafe { super::early::launch(function, launch.shape, stream, pointers) };
        }
        // SAFETY: the caller of `Kernel::launch` vouches that the arguments are the kernel's. Each
        // pointer leads to one of them, and the driver copies them before it returns.
        unsafe {
            call!(cuLaunchKernel(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_bytes,
                stream,
                pointers,
                ptr::null_mut()
            ))
        }
    }

    fn allow_shared(&self, bytes: u32) -> Result<()> {
        let limit = sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let _raising = lock(&self.program.shared_limit);
        let _bound = self.program.cuda.bind()?;
        if attribute(self.function.0, limit)? >= bytes {
            return Ok(());
        }
        // SAFETY: the function is alive.
        unsafe {
            call!(cuFuncSetAttribute(
                self.function.0,
                limit,
                bytes.min(i32::MAX as u32) as i32
            ))
        }
        .map_err(|error| {
            let message =
                format!("the GPU cannot give a block {bytes} bytes of dynamic shared memory");
            Error::invalid_argument(message).with_code(error.driver_code().unwrap_or_default())
        })
    }
}

impl Function for Entry {
    fn admit(&self, shape: &LaunchShape, sizes: &[u32], _types: (TypeId, &str)) -> Result<()> {
        if let Some(expected) = self
            .parameter_sizes
            .as_ref()
            .filter(|expected| *expected != sizes)
        {
            return Err(Error::invalid_argument(format!(
                "it takes {} arguments of {expected:?} bytes, but was given {} of {sizes:?} bytes",
                expected.len(),
                sizes.len(),
            )));
        }
        if shape.block.iter().product::<u32>() > self.max_threads {
            let message = format!(
                "it allows {} threads in a block, not {:?}",
                self.max_threads, shape.block
            );
            return Err(Error::invalid_argument(message));
        }
        if shape.shared_bytes > self.default_shared_bytes {
            self.allow_shared(shape.shared_bytes)?;
        }
        Ok(())
    }
}
