//! What work needs of memory, and what there is.

mod host;
mod prefault;

use std::marker::PhantomData;
use std::ops::{Add, Mul};

use rayon::iter::IndexedParallelIterator;

use prefault::prefault;

pub use host::{free_host_bytes, held_host_bytes};

pub use crate::shortage::{Place, Shortage};

pub(crate) use bytesize::MIB;

/// The most that a piece of work adds to the memory in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Needs {
    /// On the host, pinned or not.
    pub host_bytes: u64,
    /// On each GPU; 0 for the CPU engine.
    pub device_bytes: u64,
}

impl Needs {
    pub(crate) fn host(host_bytes: u64) -> Self {
        Self {
            host_bytes,
            device_bytes: 0,
        }
    }

    pub(crate) fn device(device_bytes: u64) -> Self {
        Self {
            host_bytes: 0,
            device_bytes,
        }
    }

    pub(crate) fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self {
            host_bytes: change(self.host_bytes),
            device_bytes: change(self.device_bytes),
        }
    }

    /// What must still be allocated when `held` already is.
    pub(crate) fn beyond(self, held: Self) -> Self {
        Self {
            host_bytes: self.host_bytes.saturating_sub(held.host_bytes),
            device_bytes: self.device_bytes.saturating_sub(held.device_bytes),
        }
    }

    /// The peak of two steps, the first of which has freed its memory before the second starts.
    pub(crate) fn then(self, next: Self) -> Self {
        Self {
            host_bytes: self.host_bytes.max(next.host_bytes),
            device_bytes: self.device_bytes.max(next.device_bytes),
        }
    }
}

impl Add for Needs {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            host_bytes: self.host_bytes.saturating_add(more.host_bytes),
            device_bytes: self.device_bytes.saturating_add(more.device_bytes),
        }
    }
}

impl Mul<usize> for Needs {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        Self {
            host_bytes: self.host_bytes.saturating_mul(times as u64),
            device_bytes: self.device_bytes.saturating_mul(times as u64),
        }
    }
}

/// The type and length of a buffer. Both its allocation and its estimate come from this, so the two
/// cannot drift apart.
#[derive(Debug)]
pub(crate) struct Room<T> {
    pub len: usize,
    element: PhantomData<T>,
}

impl<T> Room<T> {
    pub fn new(len: usize) -> Self {
        Self {
            len,
            element: PhantomData,
        }
    }

    pub fn bytes(&self) -> u64 {
        (self.len as u64).saturating_mul(size_of::<T>() as u64)
    }

    /// Allocates it on the host, in pages that cost nothing until they are touched.
    pub fn zeros(&self) -> Result<Vec<T>, crate::Error>
    where
        T: bytemuck::Zeroable,
    {
        bytemuck::try_zeroed_vec(self.len).map_err(|()| crate::Error::Allocation {
            bytes: self.bytes(),
            source: std::io::ErrorKind::OutOfMemory.into(),
        })
    }

    /// As [`zeros`](Self::zeros), with every page mapped now, by the threads of the caller's pool.
    pub fn prefaulted(&self) -> Result<Vec<T>, crate::Error>
    where
        T: bytemuck::Pod,
    {
        let mut values = self.zeros()?;
        prefault(bytemuck::cast_slice_mut(&mut values));
        Ok(values)
    }

    pub fn on_host(&self) -> Needs {
        Needs::host(self.bytes())
    }

    pub fn on_device(&self) -> Needs {
        Needs::device(self.bytes())
    }

    pub fn mirrored(&self) -> Needs {
        self.on_host() + self.on_device()
    }
}

/// Collects `values` on the host, with an error where there is no memory for them.
pub(crate) fn try_collect<T: bytemuck::Zeroable + Send>(
    values: impl IndexedParallelIterator<Item = T>,
) -> Result<Vec<T>, crate::Error> {
    let mut collected = Room::new(values.len()).zeros()?;
    values.collect_into_vec(&mut collected);
    Ok(collected)
}

/// Fails unless `bytes` is within [`free_host_bytes`] for one of `processes`.
pub fn require_host(bytes: u64, processes: usize) -> Result<(), Shortage> {
    Shortage::check(Place::Host, bytes, free_host_bytes(processes))
}
