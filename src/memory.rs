//! Owned pinned and device memory.

use std::ops::Range;
use std::sync::Arc;

use crate::backend::{Op, Space};
use crate::cache::{Allocation, Request};
use crate::statistics::Counter;
use crate::{Context, Error, ErrorKind, Result};

/// One allocation. Dropping it makes it free for reuse at once: its owner first waits for whatever uses it.
pub(crate) struct Block {
    context: Context,
    space: Space,
    allocation: Allocation,
    /// What the statistics count: what was asked of the cache, which may have given more.
    allocated_bytes: usize,
    /// The allocation's start, rounded up to the alignment that was asked for.
    address: usize,
}

impl Block {
    /// Pinned memory starts zeroed; device memory does not: see [`Region::zero_stale_bytes`].
    pub fn new(context: &Context, space: Space, bytes: usize, align: usize) -> Result<Arc<Self>> {
        let request = Request {
            space,
            bytes,
            zeroed_from: 0,
            for_kernels: false,
        };
        Self::take(context, request, align)
    }

    fn take(context: &Context, mut request: Request, align: usize) -> Result<Arc<Self>> {
        let Request { space, bytes, .. } = request;
        let backend = context.backend();
        let slack = if align > backend.alignment(space) {
            align
        } else {
            0
        };
        let allocated_bytes = bytes.max(1).checked_add(slack);
        let allocated_bytes = allocated_bytes
            .filter(|&n| n <= isize::MAX as usize)
            .ok_or_else(Error::too_large)?;
        request.bytes = allocated_bytes;
        let allocation = context
            .fail_if_simulated(ErrorKind::OutOfMemory)
            .and_then(|()| context.cache().take(&request))
            .map_err(|error| {
                error.during(format_args!(
                    "cannot allocate {bytes} bytes of {space} memory"
                ))
            })?;
        let base = allocation.address;
        let address = base.next_multiple_of(align);
        let block = Self {
            context: context.clone(),
            space,
            allocation,
            allocated_bytes,
            address,
        };
        context.counters().allocations.add(1);
        block.held().add(allocated_bytes);
        assert!(
            address - base <= slack,
            "the back end broke its promise of alignment"
        );
        Ok(Arc::new(block))
    }

    pub fn address(&self) -> usize {
        self.address
    }

    fn held(&self) -> &Counter {
        let counters = self.context.counters();
        match self.space {
            Space::Pinned => &counters.pinned_bytes,
            Space::Device => &counters.device_bytes,
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.context.counters().frees.add(1);
        self.held().subtract(self.allocated_bytes);
        let allocation = std::mem::take(&mut self.allocation);
        // SAFETY: this is the allocation taken in `new`, and the block's owner has waited for its users.
        unsafe { self.context.cache().give(self.space, allocation) }
    }
}

/// The part of a block that one buffer has to itself.
pub(crate) struct Region {
    pub block: Arc<Block>,
    address: usize,
    pub capacity: usize,
}

impl Region {
    /// A region with a block of its own.
    pub fn new(context: &Context, space: Space, capacity: usize, align: usize) -> Result<Self> {
        Block::new(context, space, capacity, align).map(|block| Self::within(block, 0, capacity))
    }

    /// So many bytes of a block, from an offset on.
    pub fn within(block: Arc<Block>, offset: usize, capacity: usize) -> Self {
        Self {
            address: block.address + offset,
            block,
            capacity,
        }
    }

    /// A pinned one whose first `filled` bytes may be an earlier mirror's, so the caller writes
    /// them before anything reads them.
    pub fn to_fill(
        context: &Context,
        filled: usize,
        capacity: usize,
        align: usize,
    ) -> Result<Self> {
        Self::pinned(context, filled..capacity, align, false)
    }

    /// A zeroed pinned one that kernels can address.
    pub fn mapped(context: &Context, capacity: usize, align: usize) -> Result<Self> {
        Self::pinned(context, 0..capacity, align, true)
    }

    /// Of `zeroed.end` bytes.
    fn pinned(
        context: &Context,
        zeroed: Range<usize>,
        align: usize,
        for_kernels: bool,
    ) -> Result<Self> {
        let request = Request {
            space: Space::Pinned,
            bytes: zeroed.end,
            zeroed_from: zeroed.start,
            for_kernels,
        };
        Block::take(context, request, align).map(|block| Self::within(block, 0, zeroed.end))
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.address
    }

    /// Where it starts in its block.
    #[inline]
    pub fn offset(&self) -> usize {
        self.address - self.block.address
    }

    #[inline]
    pub fn is_in(&self, block: Option<&Arc<Block>>) -> bool {
        block.is_some_and(|block| Arc::ptr_eq(&self.block, block))
    }

    /// Takes a region that has its block to itself out of the statistics, ahead of its drop.
    pub fn uncount(&mut self) {
        if let Some(block) = Arc::get_mut(&mut self.block) {
            let bytes = std::mem::take(&mut block.allocated_bytes);
            block.held().subtract(bytes);
        }
    }

    /// What zeroes a new device region from `start` on, if an earlier mirror's bytes may be there.
    pub fn zero_stale_bytes(&self, start: usize) -> Option<Op> {
        (self.block.allocation.recycled && start < self.capacity).then(|| Op::Zero {
            address: self.address() + start,
            bytes: self.capacity - start,
        })
    }

    /// A pointer to some bytes of a pinned region, checked against its bounds.
    #[inline]
    pub fn bytes(&self, range: Range<usize>) -> *mut [u8] {
        assert!(
            self.block.space == Space::Pinned
                && range.start <= range.end
                && range.end <= self.capacity
        );
        let start = std::ptr::with_exposed_provenance_mut(self.address() + range.start);
        std::ptr::slice_from_raw_parts_mut(start, range.len())
    }
}
