//! The header as the device has it, in ordinary memory: what a launch passes by value.

use std::ops::Range;

use super::{Buffer, Ranges};

/// Its descriptors are only ever written from the host's own records.
#[derive(Default)]
pub(super) struct Shadow {
    pub bytes: Vec<u8>,
    /// Values that may have changed on the device since they were copied here.
    pub stale: Ranges,
    /// Words of descriptors that a swap has changed here, and not yet on the device.
    pub swapped: Ranges,
    /// The descriptors in the pinned header may differ from these.
    pub pinned_differs: bool,
    /// A kernel had a mutable pointer to the header, and so could have overwritten the descriptors there.
    pub descriptors_exposed: bool,
}

impl Shadow {
    pub fn new(bytes: usize) -> Self {
        Self {
            bytes: vec![0; bytes],
            ..Self::default()
        }
    }

    /// Copies the values within `range` from the pinned header.
    ///
    /// # Safety
    ///
    /// Nothing is writing them: they are unsent, which downloads avoid, or the host has waited.
    pub unsafe fn take_values(&mut self, header: &Buffer, values: &Ranges, range: Range<usize>) {
        for value in values.within(range.clone()) {
            // SAFETY: the caller keeps writers away from these bytes.
            self.bytes[value.clone()].copy_from_slice(unsafe { &*header.host_bytes(value) });
        }
        self.stale.remove(range);
    }
}
