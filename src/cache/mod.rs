//! The memory cache: allocations that mirrors have given up, kept as *spares* for the next ones.
//!
//! The driver's frees wait until the whole context is idle, and meanwhile hold up the calls of every
//! other thread, so leaving them to a thread in the background would not help. They are made only
//! for what exceeds the limit, and only at a moment when no stream is busy.

mod allocation;
mod free_list;
mod pages;
mod slab;

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use crate::backend::{Array, Backend, Space};
use crate::error::{Error, Result};
use crate::staging;
use crate::statistics::CacheStatistics;
use crate::sync::lock;
use crate::texture::Channel;
pub(crate) use allocation::Allocation;
use allocation::Source;
use free_list::FreeList;
use pages::{HUGE_PAGE_BYTES, Pages};
use slab::{MAX_PIECE_BYTES, OpenSlab};

const GPU_LIMIT_BYTES: usize = 256 << 20;
/// With more dropped arrays than this, making another first waits to destroy them.
const MAX_DROPPED_ARRAYS: usize = 16;
/// With fewer allocations in use, none is cut from a slab, so that a memory checker sees their bounds.
const MANY_ALLOCATIONS: usize = 256;

/// The caches of all GPU contexts.
static CACHES: Mutex<Vec<Weak<MemoryCache>>> = Mutex::new(Vec::new());

pub(crate) struct MemoryCache {
    backend: Arc<dyn Backend>,
    pinned: Mutex<FreeList>,
    device: Mutex<FreeList>,
    /// One for each of [`SPACES`].
    slabs: Mutex<[OpenSlab; 2]>,
    /// Dropped by their owners while a stream was busy. They are not reused.
    arrays: Mutex<Vec<Box<dyn Array>>>,
}

/// What is asked of the cache.
pub(crate) struct Request {
    pub space: Space,
    pub bytes: usize,
    /// The pinned bytes that must be zeros. Others may be an earlier mirror's.
    pub zeroed_from: usize,
    /// Kernels address the pinned bytes, which not every GPU can do with memory that was registered.
    pub for_kernels: bool,
}

impl MemoryCache {
    /// Back ends for one CUDA context share one. On the host, where a free costs nothing and a
    /// memory checker should see it, the limit starts at zero.
    pub fn of(backend: &Arc<dyn Backend>) -> Arc<Self> {
        let new = |limit_bytes| {
            let free_list = || Mutex::new(FreeList::new(limit_bytes));
            Arc::new(Self {
                backend: backend.clone(),
                pinned: free_list(),
                device: free_list(),
                slabs: Mutex::default(),
                arrays: Mutex::default(),
            })
        };
        if backend.handle() == 0 {
            return new(0);
        }
        // Declared before the lock is taken, since dropping the last of one may block.
        let others: Vec<_>;
        let mut all = lock(&CACHES);
        all.retain(|cache| cache.strong_count() > 0);
        others = all.iter().filter_map(Weak::upgrade).collect();
        let same = others
            .iter()
            .find(|other| other.backend.handle() == backend.handle());
        same.cloned().unwrap_or_else(|| {
            let cache = new(GPU_LIMIT_BYTES);
            all.push(Arc::downgrade(&cache));
            cache
        })
    }

    /// At least the bytes that are requested.
    pub fn take(&self, request: &Request) -> Result<Allocation> {
        let &Request { space, bytes, .. } = request;
        let as_pages = space == Space::Pinned
            && bytes >= HUGE_PAGE_BYTES
            && !request.for_kernels
            && self.backend.can_register();
        let spare = lock(self.free_list(space)).take_fit(as_pages, bytes);
        let allocation = match spare {
            Some(spare) if space == Space::Pinned => {
                // SAFETY: a spare has no other user, and `take_fit` chose one of at least this size.
                unsafe { zero(spare.address + request.zeroed_from..spare.address + bytes) };
                spare
            }
            Some(spare) => spare,
            None => {
                // A GPU that is never idle must not let spares pile up without end.
                self.free_while(space, |free_list| {
                    free_list.spare_bytes
                        > free_list
                            .limit_bytes
                            .saturating_add(free_list.peak_used_bytes)
                });
                retry_trimmed(|| self.allocate(request, as_pages))?
            }
        };
        let mut free_list = lock(self.free_list(space));
        free_list.used += 1;
        free_list.used_bytes += allocation.bytes;
        free_list.peak_used_bytes = free_list.peak_used_bytes.max(free_list.used_bytes);
        drop(free_list);
        self.free_excess(space);
        Ok(allocation)
    }

    fn allocate(&self, request: &Request, as_pages: bool) -> Result<Allocation> {
        let &Request { space, bytes, .. } = request;
        let new = |address, source| Allocation {
            address,
            bytes,
            recycled: false,
            source,
        };
        if as_pages && let Some(pages) = Pages::new(&self.backend, bytes)? {
            return Ok(new(
                pages.address(),
                Source::Pages {
                    _held: Box::new(pages),
                },
            ));
        }
        let is_gpu = self.backend.handle() != 0;
        if is_gpu
            && bytes <= MAX_PIECE_BYTES
            && lock(self.free_list(space)).used >= MANY_ALLOCATIONS
        {
            let (address, _held) =
                lock(&self.slabs)[space as usize].cut(&self.backend, space, bytes)?;
            return Ok(new(address, Source::Slab { _held }));
        }
        Ok(new(self.backend.allocate(space, bytes)?, Source::Backend))
    }

    /// Waits for no stream.
    ///
    /// # Safety
    ///
    /// The allocation came from [`take`](Self::take) with this `space`, and no work uses it any more.
    pub unsafe fn give(&self, space: Space, allocation: Allocation) {
        lock(self.free_list(space)).put(allocation);
        self.free_excess(space);
    }

    /// A [`Backend::array`] whose drop waits for no stream.
    pub fn array(
        self: &Arc<Self>,
        size: [usize; 3],
        format: (Channel, u32),
    ) -> Result<Box<dyn Array>> {
        self.destroy_arrays_if(|count| count > MAX_DROPPED_ARRAYS);
        Ok(Box::new(CachedArray {
            array: Some(retry_trimmed(|| self.backend.clone().array(size, format))?),
            cache: self.clone(),
        }))
    }

    /// Frees every spare, which waits for the context's work.
    pub fn trim(&self) {
        self.destroy_arrays_if(|_| true);
        let _slabs = std::mem::take(&mut *lock(&self.slabs));
        for space in SPACES {
            self.free_while(space, |_| true);
        }
    }

    pub fn set_limit(&self, bytes: usize) {
        for space in SPACES {
            lock(self.free_list(space)).limit_bytes = bytes;
            self.free_excess(space);
        }
    }

    pub fn statistics(&self) -> CacheStatistics {
        let (pinned, device) = (lock(&self.pinned), lock(&self.device));
        CacheStatistics {
            pinned_bytes: pinned.spare_bytes as u64,
            device_bytes: device.spare_bytes as u64,
            limit_bytes: device.limit_bytes as u64,
            hits: pinned.hits + device.hits,
            misses: pinned.misses + device.misses,
        }
    }

    fn free_list(&self, space: Space) -> &Mutex<FreeList> {
        match space {
            Space::Pinned => &self.pinned,
            Space::Device => &self.device,
        }
    }

    fn destroy_arrays_if(&self, wanted: impl FnOnce(usize) -> bool) {
        let mut arrays = lock(&self.arrays);
        let _doomed = wanted(arrays.len()).then(|| std::mem::take(&mut *arrays));
        drop(arrays);
    }

    fn free_excess(&self, space: Space) {
        self.destroy_arrays_if(|count| count > 0 && !self.backend.is_busy());
        self.free_while(space, |free_list| {
            free_list.spare_bytes > free_list.limit_bytes && !self.backend.is_busy()
        });
    }

    /// Frees outside the lock, so that other threads can still give and take.
    fn free_while(&self, space: Space, wanted: impl Fn(&FreeList) -> bool) {
        let next = || {
            let mut free_list = lock(self.free_list(space));
            wanted(&free_list).then(|| free_list.take_least_useful())?
        };
        while let Some(spare) = next() {
            if let Source::Backend = spare.source {
                // SAFETY: the caller of `give` passed an unused allocation of this back end.
                unsafe { self.backend.free(space, spare.address, spare.bytes) };
            }
        }
    }
}

const SPACES: [Space; 2] = [Space::Pinned, Space::Device];

impl Drop for MemoryCache {
    fn drop(&mut self) {
        self.trim();
    }
}

/// An array that the cache destroys at a moment when no stream is busy.
struct CachedArray {
    /// Taken only by `drop`.
    array: Option<Box<dyn Array>>,
    cache: Arc<MemoryCache>,
}

impl Array for CachedArray {
    fn handle(&self) -> usize {
        self.array.as_ref().map_or(0, |array| array.handle())
    }
}

impl Drop for CachedArray {
    fn drop(&mut self) {
        lock(&self.cache.arrays).extend(self.array.take());
        self.cache.free_excess(Space::Device);
    }
}

/// # Safety
///
/// The addresses are writable host memory that nothing else uses.
unsafe fn zero(addresses: Range<usize>) {
    let clear = |chunk: Range<usize>| {
        let start = std::ptr::with_exposed_provenance_mut::<u8>(addresses.start + chunk.start);
        // SAFETY: the chunks are disjoint parts of the caller's memory.
        unsafe { start.write_bytes(0, chunk.len()) };
    };
    staging::in_chunks(addresses.len(), 1, clear, drop);
}

/// Runs `allocate`, and if memory has run out, once more after all contexts have freed their spares.
fn retry_trimmed<T>(allocate: impl Fn() -> Result<T>) -> Result<T> {
    let first = allocate();
    if !first.as_ref().is_err_and(Error::is_out_of_memory) {
        return first;
    }
    let all: Vec<_> = lock(&CACHES).iter().filter_map(Weak::upgrade).collect();
    all.iter().for_each(|cache| cache.trim());
    allocate()
}
