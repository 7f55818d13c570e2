//! The error of work that does not fit.

use std::fmt;

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The host's.
    Host,
    /// A GPU's.
    Gpu,
}

/// Work that does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "this job needs {} of {} memory, and {} is {}",
    Bytes(*.needed_bytes),
    match .place { Place::Host => "host", Place::Gpu => "GPU" },
    Bytes(*.free_bytes),
    if *.is_capped { "allowed" } else { "free" }
)]
#[non_exhaustive]
pub struct Shortage {
    /// What there is too little of.
    pub place: Place,
    /// What the work needs, in the most parts and the smallest batches that it can take.
    pub needed_bytes: u64,
    /// What it can have.
    pub free_bytes: u64,
    /// Whether that is [`Options::memory_bytes`](crate::Options::memory_bytes), and more is free.
    pub is_capped: bool,
}

impl Shortage {
    pub(crate) fn check(place: Place, needed_bytes: u64, free_bytes: u64) -> Result<(), Self> {
        match needed_bytes <= free_bytes {
            true => Ok(()),
            false => Err(Self {
                place,
                needed_bytes,
                free_bytes,
                is_capped: false,
            }),
        }
    }
}

/// Shows a size as "1.50 GiB".
pub(crate) struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}", bytesize::ByteSize(self.0))
    }
}
