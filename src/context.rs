//! A device to work on.

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::backend::{self, Backend, Failure};
use crate::cache::MemoryCache;
use crate::statistics::{CacheStatistics, Counters};
use crate::{DeviceInfo, Error, ErrorKind, MemoryInfo, Result, Statistics, Uuid};

/// Lists the CUDA devices, in the driver's order.
///
/// # Errors
///
/// [`Unavailable`](crate::ErrorKind::Unavailable), with the reason, when this build lacks the
/// `driver` feature or this machine lacks a driver or a GPU. The list is never empty.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    backend::cuda::devices()
}

/// A CUDA context, or the host back end that stands in for one.
///
/// Clones share one context, and whatever is made from it keeps it alive. It works on any thread:
/// each call binds it and then restores the context that the thread had.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    cache: Arc<MemoryCache>,
    backend: Arc<dyn Backend>,
    fallback_reason: Option<Error>,
    counters: Counters,
    failure: Failure,
    /// What the modules that build on contexts keep for each: see [`Context::attached`].
    attachments: [OnceLock<Box<dyn Any + Send + Sync>>; 3],
    /// Operations until a simulated failure, counting that one; 0 for never.
    failure_countdown: AtomicUsize,
}

impl Context {
    pub(crate) fn new(backend: Arc<dyn Backend>, fallback_reason: Option<Error>) -> Self {
        Self(Arc::new(Shared {
            cache: MemoryCache::of(&backend),
            backend,
            fallback_reason,
            counters: Counters::default(),
            failure: Failure::default(),
            attachments: Default::default(),
            failure_countdown: AtomicUsize::new(0),
        }))
    }

    /// The first GPU if CUDA is available, and the host back end otherwise.
    ///
    /// [`fallback_reason`](Self::fallback_reason) says why the host was chosen. A GPU that is
    /// there but cannot be opened, being out of memory for instance, is an error.
    pub fn auto() -> Result<Self> {
        match Self::cuda(0) {
            Err(reason) if reason.kind() == ErrorKind::Unavailable => Ok(Self::new(
                Arc::new(backend::host::Host::new()),
                Some(reason),
            )),
            result => result,
        }
    }

    /// The primary context of a GPU: the one that cust, cudarc and the CUDA runtime also use.
    ///
    /// Every GPU context needs the feature `driver`.
    pub fn cuda(index: usize) -> Result<Self> {
        Ok(Self::new(backend::cuda::primary(index)?, None))
    }

    /// The primary context of the GPU with this identity.
    pub fn cuda_by_uuid(uuid: Uuid) -> Result<Self> {
        match devices()?.iter().find(|device| device.uuid == uuid) {
            Some(device) => Self::cuda(device.index),
            None => Err(Error::new(
                ErrorKind::Unavailable,
                format!("no visible GPU is {uuid}"),
            )),
        }
    }

    /// A new CUDA context on a GPU, isolated from its primary context and from all others.
    pub fn cuda_separate(index: usize) -> Result<Self> {
        Ok(Self::new(backend::cuda::separate(index)?, None))
    }

    /// A new context on the host back end: "device" memory is a separate allocation, each stream
    /// is a thread, and kernels are [closures](crate::Kernel::from_fn).
    pub fn host() -> Self {
        Self::new(Arc::new(backend::host::Host::new()), None)
    }

    /// Whether this is a real GPU.
    pub fn is_cuda(&self) -> bool {
        !self.raw().is_null()
    }

    /// Why [`auto`](Self::auto) chose the host back end, if it did.
    pub fn fallback_reason(&self) -> Option<&Error> {
        self.0.fallback_reason.as_ref()
    }

    /// The device's name and properties.
    pub fn device(&self) -> &DeviceInfo {
        self.0.backend.device()
    }

    /// The device's free and total memory. The host back end reports `usize::MAX` for both.
    ///
    /// What the [cache](Self::cache_statistics) keeps is not free until [`trim`](Self::trim).
    pub fn memory(&self) -> Result<MemoryInfo> {
        self.0.backend.memory()
    }

    /// Makes this the calling thread's current CUDA context, for other libraries to use.
    pub fn make_current(&self) -> Result<()> {
        self.0.backend.make_current()
    }

    /// The `CUcontext`, or null on the host back end.
    pub fn raw(&self) -> *mut std::ffi::c_void {
        std::ptr::with_exposed_provenance_mut(self.0.backend.handle())
    }

    /// What this context has moved and allocated so far.
    pub fn statistics(&self) -> Statistics {
        self.0.counters.read()
    }

    /// The memory that mirrors have given up, and that is kept for later ones.
    pub fn cache_statistics(&self) -> CacheStatistics {
        self.0.cache.statistics()
    }

    /// Sets how much pinned memory the cache keeps, and as much on the device. It starts at 256 MiB
    /// on a GPU, and at 0 on the host back end.
    ///
    /// The driver's frees wait for all work in the context. So while a stream is busy, the excess
    /// stays until a later allocation or drop finds them all idle. Only when the excess outgrows the
    /// most that mirrors have ever held at once does an allocation wait to free it.
    pub fn set_cache_limit(&self, bytes: usize) {
        self.0.cache.set_limit(bytes);
    }

    /// Gives all cached memory back to the driver, as happens by itself when an allocation fails.
    ///
    /// If there is any, this waits for all work in the context.
    pub fn trim(&self) {
        self.0.cache.trim();
    }

    /// Makes the `nth` allocation, copy or launch from now fail, once, to test error handling.
    ///
    /// 1 means the next one, and 0 none. An allocation fails as out of memory. Returns what was
    /// left of the previous count, which is 0 if that failure has happened.
    pub fn simulate_failure(&self, nth: usize) -> usize {
        self.0.failure_countdown.swap(nth, Relaxed)
    }

    /// Counts one operation towards a simulated failure.
    pub(crate) fn fail_if_simulated(&self, kind: ErrorKind) -> Result<()> {
        match self
            .0
            .failure_countdown
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
        {
            Ok(1) => {
                let code = if kind == ErrorKind::OutOfMemory {
                    2
                } else {
                    999
                };
                Err(Error::new(kind, "simulated failure").with_code(code))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn backend(&self) -> &Arc<dyn Backend> {
        &self.0.backend
    }

    pub(crate) fn cache(&self) -> &Arc<MemoryCache> {
        &self.0.cache
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.0.counters
    }

    /// This context's one `T`, which is made at its first use and lasts as long as the context.
    #[inline]
    pub(crate) fn attached<T: Any + Default + Send + Sync>(&self) -> &T {
        let mut slots = self.0.attachments.iter();
        let found =
            slots.find_map(|slot| slot.get_or_init(|| Box::new(T::default())).downcast_ref());
        found.expect("a context has a slot for each type that is attached")
    }

    pub(crate) fn failure(&self) -> &Failure {
        &self.0.failure
    }
}

/// Two values are equal when they stand for the same context, so that their streams and mirrors mix.
impl PartialEq for Context {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.is_cuda() && self.raw() == other.raw())
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.device().name).finish()
    }
}
