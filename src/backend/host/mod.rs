//! The host back end: device memory is a second allocation, and a stream is a thread.

mod closure;
mod owners;
mod queue;

use std::alloc::{self, Layout};
use std::sync::Arc;

pub(crate) use closure::Closure;

use super::{Backend, Failure, Priority, Queue, Space};
use crate::{DeviceInfo, Error, ErrorKind, MemoryInfo, Result};

/// Small enough for the allocator to use `calloc`, whose untouched pages cost nothing.
const ALIGNMENT: usize = 8;

pub(crate) struct Host {
    device: DeviceInfo,
    owner: owners::Owner,
}

impl Host {
    pub fn new() -> Self {
        Self {
            device: DeviceInfo {
                name: "host".into(),
                ..DeviceInfo::default()
            },
            owner: owners::Owner::new(),
        }
    }
}

impl Backend for Host {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn handle(&self) -> usize {
        0
    }

    fn memory(&self) -> Result<MemoryInfo> {
        Ok(MemoryInfo {
            free_bytes: usize::MAX,
            total_bytes: usize::MAX,
        })
    }

    fn make_current(&self) -> Result<()> {
        Ok(())
    }

    fn with_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        work();
        Ok(())
    }

    fn queue(self: Arc<Self>, _priority: Priority, failure: &Failure) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::HostQueue::new(failure.clone())))
    }

    fn alignment(&self, _space: Space) -> usize {
        ALIGNMENT
    }

    fn pitch_alignment(&self) -> usize {
        // What NVIDIA's GPUs ask for, so that a mistake with the pitch shows here too.
        512
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<usize> {
        let layout =
            Layout::from_size_align(bytes.max(1), ALIGNMENT).map_err(|_| Error::too_large())?;
        // SAFETY: the size is not zero.
        match unsafe { alloc::alloc_zeroed(layout) }.expose_provenance() {
            0 => Err(Error::new(ErrorKind::OutOfMemory, "out of memory")),
            address => {
                if space == Space::Device {
                    self.owner.claim(address, layout.size());
                }
                Ok(address)
            }
        }
    }

    fn check_address(&self, address: usize) -> Result<()> {
        self.owner.check(address)
    }

    unsafe fn free(&self, space: Space, address: usize, bytes: usize) {
        if space == Space::Device {
            self.owner.forget(address, bytes.max(1));
        }
        // SAFETY: the caller passes what `allocate` returned, which accepted this layout.
        unsafe {
            let layout = Layout::from_size_align_unchecked(bytes.max(1), ALIGNMENT);
            alloc::dealloc(std::ptr::with_exposed_provenance_mut(address), layout);
        }
    }
}
