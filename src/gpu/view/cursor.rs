//! Finding the fields of a struct on the device, one after another.

use super::buffer::Buffer;
use super::class::Class;
use crate::gpu::hardware::in_global_memory;

/// Goes through the fields of one struct, which lie side by side or in columns. Once it is inlined,
/// only constant offsets remain of it.
pub struct Cursor {
    start: *mut u8,
    offset: usize,
    /// If there is one, `start` leads to the columns' descriptors.
    row: Option<usize>,
}

impl Cursor {
    #[inline(always)]
    pub fn new<T>(start: *const T) -> Self {
        Self {
            start: start.cast_mut().cast(),
            offset: 0,
            row: None,
        }
    }

    #[inline(always)]
    pub(crate) fn in_columns<T>(descriptors: *const T, row: usize) -> Self {
        Self {
            row: Some(row),
            ..Self::new(descriptors)
        }
    }

    /// Where a C struct has its next member.
    #[inline(always)]
    pub(crate) fn member<T>(&mut self) -> *mut T {
        let offset = self.offset.next_multiple_of(align_of::<T>());
        self.offset = offset + size_of::<T>();
        self.start.wrapping_add(offset).cast()
    }

    /// # Safety
    ///
    /// A `T` comes next.
    #[inline(always)]
    pub(super) unsafe fn next<T>(&mut self) -> *mut T {
        match self.row {
            None => self.member(),
            // SAFETY: the next descriptor is that of a column of `T`, which has this row.
            Some(row) => unsafe { in_global_memory((*self.member::<Buffer<T>>()).data).add(row) },
        }
    }

    /// The fields of the next variant of an enum of class `C`. Without buffers, variants overlap.
    #[inline(always)]
    pub fn variant<Fields, C: Class>(&mut self) -> Self {
        if C::IS_FLAT {
            Self::new(self.start)
        } else {
            Self::new(self.member::<Fields>())
        }
    }
}
