//! Which context each piece of "device" memory belongs to, so that the host back end refuses the
//! addresses that a GPU refuses.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

/// The size and owner of every allocation, by its end. With its start as the key, a leak checker
/// would see the allocation as still in use.
static ALLOCATIONS: Mutex<BTreeMap<usize, (usize, Owner)>> = Mutex::new(BTreeMap::new());

/// One host context.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Owner(u64);

impl Owner {
    pub fn new() -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Self(SERIAL.fetch_add(1, Ordering::Relaxed))
    }

    pub fn claim(self, address: usize, bytes: usize) {
        lock(&ALLOCATIONS).insert(address + bytes, (bytes, self));
    }

    pub fn forget(self, address: usize, bytes: usize) {
        lock(&ALLOCATIONS).remove(&(address + bytes));
    }

    /// Refuses an address in another context's memory. An ordinary pointer's belongs to none.
    pub fn check(self, address: usize) -> Result<()> {
        let allocations = lock(&ALLOCATIONS);
        match allocations.range((Excluded(address), Unbounded)).next() {
            Some((end, &(bytes, owner))) if end - bytes <= address && owner != self => {
                let message = format!("{address:#x} belongs to another context");
                Err(Error::new(ErrorKind::WrongContext, message))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::stream::testing::on_both_back_ends;
    use crate::{Context, ErrorKind, ForeignMemory, Mirrored};

    on_both_back_ends!(an_address_in_another_context_is_refused);

    fn an_address_in_another_context_is_refused(ours: &Context) {
        let theirs = match ours.is_cuda() {
            true => Context::cuda_separate(0).unwrap(),
            false => Context::host(),
        };
        let copy_from = |context: &Context| {
            let (stream, own_stream) = (context.stream()?, ours.stream()?);
            let source = Mirrored::new(context, &vec![7u32; 100_000])?;
            let address = stream.with_device((&source,), |(words,)| words.address())?;
            stream.synchronize()?;
            let last_word = ForeignMemory::new(address + 399_996, 4);
            let mut target = Mirrored::new(ours, &vec![0u32])?;
            // SAFETY: `source` is idle, and outlives the copy.
            unsafe { target.copy_from_foreign(|all| all, last_word, &own_stream) }?;
            target.copy_to_host(&own_stream)?;
            target.host().map(|words| words[0])
        };
        assert_eq!(copy_from(ours), Ok(7));
        assert_eq!(
            copy_from(&theirs).unwrap_err().kind(),
            ErrorKind::WrongContext
        );
    }
}
