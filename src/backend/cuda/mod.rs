//! The CUDA back end: the only code that calls the driver.

#[macro_use]
mod declare;
#[macro_use]
mod driver;
mod activity;
mod address;
mod array;
mod context;
mod discovery;
mod early;
#[cfg(feature = "opengl")]
pub(crate) mod gl;
mod graph;
mod issue;
mod loader;
mod nvrtc;
mod own_kernels;
mod program;
mod queue;
mod search;
mod stamp;
mod sys;
mod texture;

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use context::{Bound, Cuda, Ownership};
pub(crate) use discovery::devices;
use driver::Handle;
pub(crate) use nvrtc::compile_source;
pub(crate) use queue::adopt_stream;
pub use search::LibrarySearch;

use super::{Array, Backend, Failure, Image, Priority, Program, Queue, Space, TextureObject};
use crate::sync::lock;
use crate::texture::{Channel, TextureRequest};
use crate::{DeviceInfo, Error, MemoryInfo, Result};

pub(crate) fn primary(index: usize) -> Result<Arc<dyn Backend>> {
    open(index, Ownership::Primary, |context, ordinal| {
        // SAFETY: `context` is writable.
        unsafe { call!(cuDevicePrimaryCtxRetain(context, ordinal)) }
    })
}

pub(crate) fn separate(index: usize) -> Result<Arc<dyn Backend>> {
    // SAFETY: `context` is writable. Creation pushes the context, so it is popped again.
    open(index, Ownership::Created, |context, ordinal| unsafe {
        call!(cuCtxCreate_v2(&mut *context, 0, ordinal))?;
        call!(cuCtxPopCurrent_v2(context))
    })
}

/// Works in someone else's context. A primary one is retained, and so outlives its first owner.
///
/// # Safety
///
/// `handle` is null or a live `CUcontext`, which outlives the result unless it is a primary one.
pub(crate) unsafe fn adopt(handle: *mut c_void) -> Result<Arc<dyn Backend>> {
    let handle: sys::CUcontext = handle.cast();
    if handle.is_null() {
        return Err(Error::invalid_argument("the raw context is null"));
    }
    let (mut ordinal, mut flags, mut active) = (0, 0, 0);
    let bound = Bound::to(handle, false)?;
    // SAFETY: the three outputs are writable.
    unsafe {
        call!(cuCtxGetDevice(&mut ordinal))?;
        call!(cuDevicePrimaryCtxGetState(ordinal, &mut flags, &mut active))?;
    }
    drop(bound);
    if active != 0 {
        let primary = primary(ordinal as usize)?;
        if primary.handle() == handle.addr() {
            return Ok(primary);
        }
    }
    open(ordinal as usize, Ownership::Borrowed, |context, _| {
        *context = handle;
        Ok(())
    })
}

fn open(
    index: usize,
    ownership: Ownership,
    acquire: impl FnOnce(&mut sys::CUcontext, sys::CUdevice) -> Result<()>,
) -> Result<Arc<dyn Backend>> {
    let (ordinal, device) = discovery::find(index)?;
    let pitch_alignment =
        discovery::attribute(ordinal, sys::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)? as usize;
    let mut context = ptr::null_mut();
    acquire(&mut context, ordinal)
        .map_err(|error| error.during(format_args!("cannot open GPU {index}")))?;
    Ok(Arc::new(Cuda {
        context: Handle(context),
        ownership,
        ordinal,
        device,
        pitch_alignment,
        peers: Mutex::default(),
        own_kernels: Mutex::default(),
        registers: AtomicBool::new(true),
    }))
}

impl Backend for Cuda {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn handle(&self) -> usize {
        self.context.0.expose_provenance()
    }

    fn memory(&self) -> Result<MemoryInfo> {
        let _bound = self.bind()?;
        let (mut free_bytes, mut total_bytes) = (0, 0);
        // SAFETY: both are writable.
        unsafe { call!(cuMemGetInfo_v2(&mut free_bytes, &mut total_bytes)) }?;
        Ok(MemoryInfo {
            free_bytes,
            total_bytes,
        })
    }

    fn check_address(&self, address: usize) -> Result<()> {
        address::check(self, address)
    }

    fn make_current(&self) -> Result<()> {
        // SAFETY: the context lives as long as `self`.
        unsafe { call!(cuCtxSetCurrent(self.context.0)) }
    }

    fn with_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        let _bound = self.bind()?;
        work();
        Ok(())
    }

    fn queue(self: Arc<Self>, priority: Priority, _failure: &Failure) -> Result<Box<dyn Queue>> {
        queue::create(self, priority)
    }

    fn alignment(&self, _space: Space) -> usize {
        256
    }

    fn pitch_alignment(&self) -> usize {
        self.pitch_alignment
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<usize> {
        let _bound = self.bind()?;
        match space {
            Space::Device => {
                let mut address = 0;
                // SAFETY: `address` is writable.
                unsafe { call!(cuMemAlloc_v2(&mut address, bytes)) }?;
                Ok(address as usize)
            }
            Space::Pinned => {
                let mut address = ptr::null_mut();
                // SAFETY: `address` is writable, and then points to `bytes` bytes. The memory is
                // not write-combined, since the host reads it too.
                unsafe {
                    call!(cuMemHostAlloc(
                        &mut address,
                        bytes,
                        sys::CU_MEMHOSTALLOC_PORTABLE
                    ))?;
                    address.cast::<u8>().write_bytes(0, bytes);
                }
                Ok(address.expose_provenance())
            }
        }
    }

    unsafe fn free(&self, space: Space, address: usize, _bytes: usize) {
        super::DRIVER_FREES.fetch_add(1, Ordering::Relaxed);
        let Ok(_bound) = self.bind() else { return };
        // SAFETY: the caller passes an unused allocation. If the driver refuses, it leaks.
        unsafe {
            match space {
                Space::Device => code!(cuMemFree_v2(address as u64)),
                Space::Pinned => code!(cuMemFreeHost(ptr::with_exposed_provenance_mut(address))),
            };
        }
    }

    fn can_register(&self) -> bool {
        self.registers.load(Ordering::Relaxed)
    }

    unsafe fn register(&self, address: usize, bytes: usize) -> bool {
        let start = ptr::with_exposed_provenance_mut(address);
        // SAFETY: the caller keeps the bytes mapped while they are registered.
        let registered = self.bind().is_ok_and(|_bound| unsafe {
            code!(cuMemHostRegister_v2(
                start,
                bytes,
                sys::CU_MEMHOSTREGISTER_PORTABLE
            )) == 0
        });
        self.registers.fetch_and(registered, Ordering::Relaxed);
        registered
    }

    unsafe fn unregister(&self, address: usize) {
        super::DRIVER_FREES.fetch_add(1, Ordering::Relaxed);
        let Ok(_bound) = self.bind() else { return };
        // SAFETY: the caller passes a registered address that nothing uses.
        unsafe {
            code!(cuMemHostUnregister(ptr::with_exposed_provenance_mut(
                address
            )))
        };
    }

    fn is_busy(&self) -> bool {
        activity::is_busy(self)
    }

    fn connect(&self, source: &dyn Backend) {
        let mut peers = lock(&self.peers);
        if source.handle() == self.handle() || peers.contains(&source.handle()) {
            return;
        }
        peers.push(source.handle());
        let Ok(_bound) = self.bind() else { return };
        let mut possible = 0;
        // SAFETY: `possible` is writable and both contexts are alive. Without peer access the
        // driver takes a slower path, so a refusal is no error.
        unsafe {
            code!(cuDeviceCanAccessPeer(
                &mut possible,
                self.ordinal,
                source.device().index as i32
            ));
            if possible != 0 {
                code!(cuCtxEnablePeerAccess(
                    ptr::with_exposed_provenance_mut(source.handle()),
                    0
                ));
            }
        }
    }

    fn load(self: Arc<Self>, image: &Image) -> Result<Arc<dyn Program>> {
        // Any load waits for the context's work, so this is the time for that one too. If it fails,
        // whoever needs those kernels tries again, and reports it.
        let _ = self.load_own_kernels();
        program::load(self, image)
    }

    fn compile(&self, ptx: &[u8]) -> Result<Vec<u8>> {
        program::compile(self, ptx)
    }

    fn texture(self: Arc<Self>, request: &TextureRequest) -> Result<Box<dyn TextureObject>> {
        texture::create(self, request)
    }

    fn array(self: Arc<Self>, size: [usize; 3], format: (Channel, u32)) -> Result<Box<dyn Array>> {
        array::create(self, size, format)
    }

    fn load_own_kernels(&self) -> Result<()> {
        own_kernels::with_loaded(self, |_| ())
    }

    fn own_kernels_would_block(&self) -> bool {
        lock(&self.own_kernels).is_none() && self.is_busy()
    }
}
