//! Large pinned blocks, as huge pages of the operating system's that the driver then registers.
//!
//! The driver's own allocation takes small pages and touches them on one thread, which is several
//! times slower.

use std::ops::Range;
use std::sync::Arc;

use memmap2::MmapMut;

use crate::backend::Backend;
use crate::{Error, ErrorKind, Result, staging};

pub(super) const HUGE_PAGE_BYTES: usize = 2 << 20;
const PAGE_BYTES: usize = 4096;

/// Pinned memory that starts as zeros.
pub(super) struct Pages {
    backend: Arc<dyn Backend>,
    /// A multiple of [`HUGE_PAGE_BYTES`] within the mapping, which the back end has registered.
    address: usize,
    _mapping: MmapMut,
}

impl Pages {
    /// `None` if the driver refuses to register them.
    pub fn new(backend: &Arc<dyn Backend>, bytes: usize) -> Result<Option<Self>> {
        let (mapping, address) = map(bytes)?;
        // SAFETY: the bytes are in the mapping, which outlives the registration.
        let registered = unsafe { backend.register(address, bytes) };
        Ok(registered.then(|| Self {
            backend: backend.clone(),
            address,
            _mapping: mapping,
        }))
    }

    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `new` registered this address, and the owner has waited for its users.
        unsafe { self.backend.unregister(self.address) };
    }
}

/// A mapping, and the address in it of `bytes` zeros that the system has provided.
fn map(bytes: usize) -> Result<(MmapMut, usize)> {
    let mut mapping = MmapMut::map_anon(bytes.saturating_add(HUGE_PAGE_BYTES))
        .map_err(|_| Error::new(ErrorKind::OutOfMemory, "out of memory"))?;
    let start = mapping.as_mut_ptr().expose_provenance();
    let address = start.next_multiple_of(HUGE_PAGE_BYTES);
    #[cfg(target_os = "linux")]
    {
        // Where huge pages are off, small ones serve. The last, partial one stays small.
        let whole = bytes - bytes % HUGE_PAGE_BYTES;
        let _ = mapping.advise_range(memmap2::Advice::HugePage, address - start, whole);
        // After a fork, a write would move the process to a copy that the GPU does not see.
        let _ = mapping.advise(memmap2::Advice::DontFork);
    }
    let touch = |chunk: Range<usize>| {
        for offset in chunk.step_by(PAGE_BYTES) {
            let byte = std::ptr::with_exposed_provenance_mut::<u8>(address + offset);
            // SAFETY: the byte is in the new mapping, and the chunks are disjoint.
            unsafe { byte.write_volatile(0) };
        }
    };
    // A thread takes whole huge pages: two that met in one would both clear it.
    staging::in_chunks(bytes, HUGE_PAGE_BYTES, touch, drop);
    Ok((mapping, address))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Context;

    #[test]
    fn a_mapping_holds_aligned_zeros() {
        let bytes = 2 * HUGE_PAGE_BYTES + 5;
        let (mapping, address) = map(bytes).unwrap();
        assert!(address.is_multiple_of(HUGE_PAGE_BYTES));
        assert!(mapping[address - mapping.as_ptr().addr()..][..bytes] == vec![0; bytes]);
    }

    #[test]
    fn a_refusal_to_register_is_no_error_and_too_many_bytes_are_one() {
        let context = Context::host();
        assert!(
            Pages::new(context.backend(), HUGE_PAGE_BYTES)
                .unwrap()
                .is_none()
        );
        let refusal = Pages::new(context.backend(), isize::MAX as usize).err();
        assert!(refusal.unwrap().is_out_of_memory());
    }
}
