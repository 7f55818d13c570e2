//! A mirror without its type: its memory on both sides, what differs, and what is in flight.
//!
//! A mirror is a list of buffers. The first is the *header*, the `repr(C)` struct that a kernel
//! reads, made of plain *values* and of *descriptors* that point to the other buffers. The header
//! and the small buffers share one *arena* on each side, at equal offsets, so that they can travel
//! in one transfer.
//!
//! Each value and each descriptor of the header is a *slot*, and a field is a run of slots: a
//! [`Scope`]. Every operation has one, and leaves the rest of the mirror alone.
//!
//! A byte is never both `unsent` and `unfetched`. The device writes a scope only after all of it was
//! sent, and the host writes only bytes that it has fetched, or that it replaces.

mod buffer;
mod check;
mod copy;
mod download;
mod edit;
mod edit_log;
mod editor;
mod fetch;
mod fill;
mod hazards;
mod header;
mod incomplete;
mod launch;
mod ledger;
mod loan;
mod locate;
mod measure;
mod nest;
mod outbox;
mod overwrite;
mod part;
mod peer;
mod placement;
mod plan;
mod ranges;
mod read_buffer;
mod reader;
mod retired;
mod scatter;
mod scope;
mod shadow;
mod shrink;
mod source;
mod span;
mod store;
mod suspects;
mod swap;
mod texture_cache;
mod textures;
mod tracing;
mod tracked;
mod transfers;
mod upload;

use std::sync::Arc;

pub(crate) use buffer::Buffer;
use buffer::HEADER;
pub(crate) use check::{Check, invalid_value};
pub(crate) use copy::{Rows as DeviceRows, copy_between, upload_between};
pub use edit::Edit;
use edit_log::EditLog;
pub use editor::Editor;
pub(crate) use editor::Section;
pub(crate) use fetch::{Need, await_current, lock_current};
use hazards::Hazards;
pub(crate) use launch::{Request, Writes};
pub(crate) use loan::Loan;
pub use nest::ElementEditor;
use nest::Nest;
pub(crate) use nest::{Counter, ExclusiveRow, NestEdit, Row, Target};
use outbox::Outbox;
pub(crate) use part::resolve;
pub use part::{ImagePart, Part};
use part::{Place, Window};
use plan::Plan;
use ranges::Ranges;
pub(crate) use read_buffer::Reading;
pub use reader::Reader;
pub(crate) use scope::{Access, Scope};
use shadow::Shadow;
pub(crate) use source::{Contents, Nested, Walk};
pub use source::{Sink, Source};
pub(crate) use span::Span;
pub(crate) use store::{ErasedWalk, Storing};
pub(crate) use suspects::Suspects;
pub(crate) use tracked::{TrackedBytes, WriteTracker};

use crate::memory::Block;
use crate::schema::Schema;
use crate::stream::{Point, drop_after};
use crate::{Completion, Context, Result, Stream};

pub(crate) struct Twin {
    context: Context,
    plan: &'static Plan,
    buffers: Vec<Buffer>,
    /// All the buffers' indices, such that those in the arena come in the order of their places.
    arena_order: Vec<usize>,
    host_arena: Option<Arc<Block>>,
    arena_bytes: usize,
    /// Laid out like `host_arena`. It is forgotten when that is replaced.
    device_arena: Option<Arc<Block>>,
    outbox: Option<Outbox>,
    shadow: Shadow,
    hazards: Hazards,
    /// The context's stream for transfers that were given none, once this mirror has needed it.
    transfer_stream: Option<Stream>,
    /// A view may have written to the buffers' edit logs.
    has_logged_edits: bool,
    /// The device twin may lack something: memory, an edit or a length.
    needs_upload: bool,
    /// The slots that hold no whole value; see the module `incomplete`.
    incomplete: Ranges,
    /// The launches that may yet turn out to have panicked, each with a slot that it may have affected.
    suspects: Vec<(usize, crate::stream::Suspect)>,
    /// A view has found something that its Rust type cannot hold.
    found_invalid: bool,
    /// An adapter panicked while a view stored a value. All the slots count as incomplete.
    adapter_panicked: std::sync::atomic::AtomicBool,
}

impl Twin {
    /// A mirror of a type with this schema. It has no memory until a value is stored.
    pub fn new(context: &Context, schema: &'static Schema) -> Result<Self> {
        let plan = Plan::of(schema, context.backend().pitch_alignment())?;
        if plan
            .layouts
            .iter()
            .any(|layout| layout.kind.is_counted_on_device())
        {
            context.backend().load_own_kernels()?;
        }
        Ok(Self {
            context: context.clone(),
            plan,
            buffers: Buffer::all(&plan.layouts),
            arena_order: plan.arena_order.clone(),
            host_arena: None,
            arena_bytes: 0,
            device_arena: None,
            outbox: None,
            shadow: Shadow::new(schema.size),
            hazards: Hazards::default(),
            transfer_stream: None,
            has_logged_edits: false,
            needs_upload: true,
            incomplete: Ranges::default(),
            suspects: Vec::new(),
            found_invalid: false,
            adapter_panicked: false.into(),
        })
    }

    pub fn name_of(&self, part: Part) -> &'static str {
        self.plan.name_of(part.scope)
    }

    pub fn completion(&mut self) -> Completion {
        Completion::new(self.hazards.all())
    }

    /// Whether all the mirror's work has succeeded, and no retired memory is left. It never blocks.
    pub fn is_at_rest(&mut self) -> Result<bool> {
        self.hazards.are_at_rest()
    }

    /// The end of the transfers that keep the host from writing the pinned twin.
    pub fn transfers(&self) -> Completion {
        Completion::new(self.hazards.transfers(Scope::WHOLE, Access::Write))
    }

    /// Frees the memory that buffers have moved out of, after waiting for the work that uses it.
    pub fn free_retired(&mut self) {
        self.hazards.free_retired();
    }

    /// Drops the mirror when its work is over. It never blocks.
    pub fn release(mut self) {
        drop_after(self.work(), self);
    }

    /// The ends of all the work that uses the mirror.
    pub fn work(&mut self) -> Vec<Point> {
        self.hazards.all().collect()
    }

    /// Whether a new user could read and refill every field.
    pub fn is_usable(&mut self) -> bool {
        let is_lent = self.check_loans(Scope::WHOLE, Access::Write).is_err();
        !is_lent && !self.found_invalid && self.check_complete(Scope::WHOLE).is_ok()
    }

    fn transfer_stream(&mut self) -> Result<Stream> {
        Ok(match &mut self.transfer_stream {
            Some(stream) => stream.clone(),
            none => none.insert(self.context.transfer_stream()?).clone(),
        })
    }

    /// Turns what views have logged into ranges of unsent bytes.
    #[inline]
    fn drain_edit_logs(&mut self) {
        if std::mem::take(&mut self.has_logged_edits) {
            self.buffers.iter_mut().for_each(Buffer::drain_edit_logs);
        }
    }

    /// The header, and the other buffers of a scope.
    #[inline]
    fn split(&mut self, scope: Scope) -> (&mut Buffer, &mut [Buffer]) {
        let own = self.plan.buffers_of(scope);
        let (before, rest) = self.buffers.split_at_mut(own.start);
        (&mut before[HEADER], &mut rest[..own.len()])
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        if self
            .hazards
            .all()
            .any(|point| point.wait_until_over().is_err())
        {
            // The device may still be using the memory, so it must never be reused.
            std::mem::forget((
                std::mem::take(&mut self.buffers),
                self.host_arena.take(),
                self.device_arena.take(),
                self.outbox.take(),
            ));
        }
        self.hazards.free_retired();
    }
}
