//! Small allocations as pieces of larger ones, since each call to the driver takes microseconds.

use std::sync::Arc;

use crate::Result;
use crate::backend::{Backend, Space};

/// The largest piece.
pub(super) const MAX_PIECE_BYTES: usize = 4 << 10;
const SLAB_BYTES: usize = 256 << 10;

/// An allocation of the back end, which is freed with the last of its pieces.
pub(super) struct Slab {
    backend: Arc<dyn Backend>,
    space: Space,
    address: usize,
}

impl Drop for Slab {
    fn drop(&mut self) {
        // SAFETY: `OpenSlab::cut` allocated this, and each piece held the slab while it was in use.
        unsafe { self.backend.free(self.space, self.address, SLAB_BYTES) };
    }
}

/// The slab from which the next pieces are cut, and how much of it is gone.
#[derive(Default)]
pub(super) struct OpenSlab(Option<(Arc<Slab>, usize)>);

impl OpenSlab {
    /// The address of bytes that nobody has used, and the slab that holds them.
    pub fn cut(
        &mut self,
        backend: &Arc<dyn Backend>,
        space: Space,
        bytes: usize,
    ) -> Result<(usize, Arc<Slab>)> {
        let bytes = bytes.next_multiple_of(backend.alignment(space));
        let (slab, used) = match self.0.take() {
            Some((slab, used)) if used + bytes <= SLAB_BYTES => (slab, used),
            _ => {
                let (address, backend) = (backend.allocate(space, SLAB_BYTES)?, backend.clone());
                (
                    Arc::new(Slab {
                        backend,
                        space,
                        address,
                    }),
                    0,
                )
            }
        };
        self.0 = Some((slab.clone(), used + bytes));
        Ok((slab.address + used, slab))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Context;

    #[test]
    fn pieces_are_aligned_apart_and_within_their_slabs() {
        let (context, mut open) = (Context::host(), OpenSlab::default());
        let cut = |bytes| {
            (
                bytes,
                open.cut(context.backend(), Space::Pinned, bytes).unwrap(),
            )
        };
        let mut pieces = Vec::from_iter((1..=MAX_PIECE_BYTES).step_by(7).map(cut));
        pieces.sort_by_key(|(_, (address, _))| *address);
        let mut end = 0;
        for (bytes, (address, slab)) in &pieces {
            assert!(*address >= end.max(slab.address) && address.is_multiple_of(8));
            end = address + bytes;
            assert!(end <= slab.address + SLAB_BYTES);
        }
    }
}
