//! The untyped heart of a mirror: its memory on both sides, what differs, and what is in flight.
//!
//! A mirror is a list of buffers. The first is the *header*, the `repr(C)` struct that a kernel
//! reads, made of plain *values* and of *descriptors* that point to the other buffers. The header
//! and the small buffers share one *arena* on each side, at equal offsets, so that they can travel
//! in one transfer.

mod access;
mod buffer;
mod columns;
mod download;
mod edit;
mod hazards;
mod layout;
mod lending;
mod loan;
mod nest;
mod outbox;
mod part;
mod peer;
mod placement;
mod plan;
mod ranges;
mod retired;
mod role;
mod runs;
mod section;
mod shrink;
mod span;
mod stale;
mod store;
mod swap;
mod textures;
mod tracing;
mod upload;
mod views;
mod walk;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use buffer::Buffer;
pub(crate) use edit::{Edit, resolve};
pub(crate) use hazards::Access;
use hazards::Hazards;
pub use layout::Kind;
pub(crate) use layout::{ColumnCursor, Extent, Layout, MIN_ALIGN, Size};
pub(crate) use lending::Borrowed;
pub use nest::Spot;
use nest::{Holds, Nest};
pub(crate) use nest::{Items, LentBytes, LentRow, NestEdit, Row};
use outbox::Outbox;
pub use part::{ImagePart, Part, PartCursor};
pub use plan::Plan;
use ranges::Ranges;
pub use role::Role;
pub(crate) use section::Section;
pub(crate) use span::Span;
pub use store::{Contents, Sink, Source};
pub(crate) use views::{Blame, invalid_value};
pub use views::{Editor, Reader};
pub use walk::Census;
pub(crate) use walk::{ElementWalk, Walk};

use crate::memory::Block;
use crate::stream::{Point, drop_after};
use crate::{Completion, Context, Error, ErrorKind, Result};

const HEADER: usize = 0;

pub(crate) struct Twin {
    context: Context,
    /// The mirrored type, for a profiler.
    pub type_name: &'static str,
    buffers: Vec<Buffer>,
    /// All the buffers' indices, such that those in the arena come in the order of their places.
    arena_order: Vec<usize>,
    values: Vec<Value>,
    /// The bytes of the header that are values, and those that are descriptors. The rest is zero.
    value_bytes: Ranges,
    descriptor_bytes: Ranges,
    host_arena: Option<Arc<Block>>,
    arena_bytes: usize,
    /// Laid out like `host_arena`. It is forgotten when that is replaced.
    device_arena: Option<Arc<Block>>,
    outbox: Option<Outbox>,
    shadow: Shadow,
    hazards: Hazards,
    /// [`settle`](Self::settle) may have something to do.
    unsettled: bool,
    /// The device twin is not a whole value yet, so its next use first sends what is unsent.
    incomplete: bool,
    /// A copy failed part-way, and only a newer one can make the mirror whole.
    torn: Option<Tear>,
}

/// A plain field in the header.
pub(crate) struct Value {
    name: String,
    bytes: Range<usize>,
    /// The host has had write access since the header's `unsent` was last brought up to date.
    touched: bool,
}

/// The header as the device has it, in ordinary memory: what a launch passes by value.
///
/// Its descriptors are only ever written from the host's own records.
#[derive(Default)]
struct Shadow {
    bytes: Vec<u8>,
    /// Values that a kernel may have changed.
    unknown: Ranges,
    /// Values that are on their way to the pinned header, from where they will be taken.
    arriving: Ranges,
    /// Words of descriptors that a swap has changed here, and not yet on the device.
    swapped: Ranges,
    /// The descriptors in the pinned header may differ from these.
    pinned_differs: bool,
    /// A kernel had the chance to damage the descriptors on the device.
    device_suspect: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tear {
    Host,
    Both,
}

impl Twin {
    pub fn completion(&self) -> Completion {
        Completion::new(self.hazards.all().cloned())
    }

    /// Whether all the mirror's work has succeeded, and no retired memory is left. It never blocks.
    pub fn is_at_rest(&self) -> Result<bool> {
        self.hazards.are_at_rest()
    }

    /// The end of the transfers that keep the host from writing the pinned twin.
    pub fn transfers(&self) -> Completion {
        Completion::new(self.hazards.transfers().cloned())
    }

    /// Frees the memory that buffers have moved out of, after waiting for the work that uses it.
    pub fn free_retired(&mut self) {
        self.hazards.free_retired();
    }

    /// Drops the mirror when its work is over. It never blocks.
    pub fn release(self) {
        drop_after(self.work(), self);
    }

    /// The ends of all the work that uses the mirror.
    pub fn work(&self) -> Vec<Point> {
        self.hazards.all().cloned().collect()
    }

    pub fn is_lent(&self) -> bool {
        self.hazards.loans_against(Access::Write).next().is_some()
    }

    /// Refuses a mirror that is torn at least as badly as `tear`.
    #[inline]
    fn check_whole(&self, tear: Tear) -> Result<()> {
        self.torn.map_or(Ok(()), |_| self.check_tear(tear))
    }

    #[cold]
    fn check_tear(&self, tear: Tear) -> Result<()> {
        let remedy = match self.torn {
            Some(Tear::Both) => "replace the value with `copy_from` or `copy_from_mirror`",
            Some(Tear::Host) if tear == Tear::Host => "call `copy_to_host` again",
            _ => return Ok(()),
        };
        Err(Error::new(
            ErrorKind::Incomplete,
            format!("an earlier copy into this mirror failed part-way: {remedy}"),
        ))
    }

    /// Turns the write access that views have given into ranges of unsent bytes.
    #[inline]
    fn settle(&mut self) {
        if self.unsettled {
            self.settle_fields();
        }
    }

    fn settle_fields(&mut self) {
        self.unsettled = false;
        for buffer in &mut self.buffers {
            buffer.settle();
            // The padding between columns follows every change to them, not only those of views.
            self.unsettled |= buffer.layout.kind == Kind::Columns;
        }
        for value in &mut self.values {
            if std::mem::take(&mut value.touched) {
                self.buffers[HEADER].unsent.add(value.bytes.clone());
            }
        }
    }

    /// Refuses to go on if some bytes have changed on both sides.
    #[inline]
    fn check_no_conflict(&self) -> Result<()> {
        let on_both = |buffer: &Buffer| buffer.unsent.intersects(&buffer.unfetched);
        let index = self.buffers.iter().position(on_both);
        index.map_or(Ok(()), |index| Err(self.conflict(index)))
    }

    #[cold]
    fn conflict(&self, index: usize) -> Error {
        let buffer = &self.buffers[index];
        let on_both = |bytes: &Range<usize>| {
            buffer.unsent.overlaps(bytes) && buffer.unfetched.overlaps(bytes)
        };
        let message = format!(
            "{} changed on both the host and the device: fetch it before editing it, \
             or choose a side with `force_to_device` or `force_to_host`",
            self.name(index, on_both),
        );
        Error::new(ErrorKind::Conflict, message)
    }

    /// A buffer's name for a message; for the header, that of the first value which is `meant`.
    fn name(&self, buffer: usize, meant: impl Fn(&Range<usize>) -> bool) -> &str {
        let value = self
            .values
            .iter()
            .find(|value| buffer == HEADER && meant(&value.bytes));
        value.map_or(&self.buffers[buffer].layout.name, |value| &value.name)
    }
}

fn next<I: Iterator>(fields: &mut I) -> I::Item {
    fields
        .next()
        .expect("every walk of a type meets the fields that its plan did")
}

impl Drop for Twin {
    fn drop(&mut self) {
        if self.hazards.all().any(|point| point.outlast().is_err()) {
            // The device may still be using the memory, so it must never be reused.
            std::mem::forget((
                std::mem::take(&mut self.buffers),
                self.host_arena.take(),
                self.device_arena.take(),
            ));
        }
        self.hazards.free_retired();
    }
}
