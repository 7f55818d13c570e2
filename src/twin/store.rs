//! Replacing a mirror's value, or a field of it, by an ordinary value.

use std::slice::IterMut;

use super::measure::Measure;
use super::nest::{self, next_field};
use super::placement::Fit;
use super::transfers::SMALL_BYTES;
use super::{Access, Buffer, Contents, HEADER, Part, Scope, Sink, Source, Twin, Walk};
use crate::staging::PARALLEL_BYTES;
use crate::{Result, Stream};

/// Copies the contents into pinned memory, on which no view and no transfer exists.
pub(crate) struct Store<'a> {
    header: &'a Buffer,
    buffers: IterMut<'a, Buffer>,
    /// Where large buffers are uploaded, chunk by chunk. It is ordered to write the device twin.
    stream: Option<&'a Stream>,
    outcome: Result<()>,
}

impl<'a> Store<'a> {
    /// # Safety
    ///
    /// The buffers have the extents and shapes of the value that will be visited. Nothing else uses
    /// their pinned bytes, or its values' in the header. A stream is ordered to write the device twin.
    pub(super) unsafe fn new(
        header: &'a Buffer,
        buffers: &'a mut [Buffer],
        stream: Option<&'a Stream>,
    ) -> Self {
        Self {
            header,
            buffers: buffers.iter_mut(),
            stream,
            outcome: Ok(()),
        }
    }

    /// Out of line, so that a small buffer does not pay for the stack that this needs.
    #[inline(never)]
    fn fill(
        &mut self,
        buffer: &mut Buffer,
        below: &mut [Buffer],
        contents: Contents<'_>,
    ) -> Result<()> {
        if let Contents::Nest(items) = contents {
            // SAFETY: the caller of `new` gave the nest the value's shapes, keeps others from its
            // bytes, and has ordered the stream.
            return unsafe { nest::fill(buffer, below, items, self.stream) };
        }
        let stream = self.stream.filter(|_| buffer.is_sent_while_stored());
        if !buffer.incoming.fills || (stream.is_none() && !buffer.is_pinned()) {
            return Ok(());
        }
        // SAFETY: nothing else uses the pinned twin, and the stream is ordered.
        unsafe { buffer.fill_all(contents, stream) }?;
        buffer.incoming.fills = false;
        if stream.is_some() {
            buffer.textures.outdate();
            buffer.unsent.clear();
        }
        Ok(())
    }
}

impl Sink for Store<'_> {
    #[inline]
    fn value(&mut self, offset: usize, bytes: &[u8]) {
        // SAFETY: nothing else uses the value's pinned bytes.
        unsafe { (*self.header.host_bytes(offset..offset + bytes.len())).copy_from_slice(bytes) };
    }

    /// Spares the descriptors there, which are those of the next buffers, and follow the shadow.
    fn zero(&mut self, offset: usize, bytes: usize) {
        let (mut start, end) = (offset, offset + bytes);
        let fields = self
            .buffers
            .as_slice()
            .iter()
            .filter(|buffer| buffer.layout.parent.is_none());
        let within = fields
            .map(|buffer| buffer.layout.descriptor.clone())
            .take_while(|place| place.start < end);
        for place in within.chain(std::iter::once(end..end)) {
            // SAFETY: nothing else uses the field's pinned bytes.
            unsafe { (*self.header.host_bytes(start..place.start)).fill(0) };
            start = place.end;
        }
    }

    fn buffer(&mut self, source: Option<Source<'_>>) {
        let (buffer, below) = next_field(&mut self.buffers);
        let Some(source) = source else {
            return assert!(!buffer.extent.present, "{CHANGED}");
        };
        assert!(source.size == buffer.extent.size(), "{CHANGED}");
        match source.contents {
            Contents::Bytes(from)
                if from.len() <= SMALL_BYTES
                    && buffer.is_transferred(crate::backend::Direction::Upload) =>
            {
                // SAFETY: nothing else uses the pinned twin.
                unsafe { (*buffer.host_bytes(0..buffer.extent.bytes())).copy_from_slice(from) }
            }
            contents => {
                let filled = self.fill(buffer, below, contents);
                self.outcome = std::mem::replace(&mut self.outcome, Ok(())).and(filled);
            }
        }
    }
}

const CHANGED: &str = "a buffer changed its size while it was being stored";

impl Buffer {
    /// Whether a store that has a stream uploads the incoming contents itself.
    #[inline]
    pub(super) fn is_sent_while_stored(&self) -> bool {
        match self.is_pinned() {
            true => self.extent.bytes() >= PARALLEL_BYTES && self.layout.role.takes_contents(),
            false => self.incoming.fills && self.extent.bytes() > 0,
        }
    }
}

/// A value that can be walked twice, to measure it and to store it. Without its type, the code around them is compiled once for all types.
pub(crate) trait ErasedWalk {
    fn measure(&self, offset: usize, sink: &mut Measure<'_>);
    fn store(&self, offset: usize, sink: &mut Store<'_>);
}

impl<T: Walk> ErasedWalk for T {
    fn measure(&self, offset: usize, sink: &mut Measure<'_>) {
        self.report(offset, sink);
    }

    fn store(&self, offset: usize, sink: &mut Store<'_>) {
        self.report(offset, sink);
    }
}

/// How a value is stored.
#[derive(Clone, Copy, Default)]
pub(crate) struct Storing<'a> {
    /// Where large buffers upload while they are being copied.
    pub stream: Option<&'a Stream>,
    /// Each buffer also takes the capacity that it has in the value.
    pub with_capacity: bool,
}

impl Twin {
    /// Replaces a part, discarding what either side holds there.
    ///
    /// If there is no room on the host, the mirror keeps its value. After any later failure the pinned
    /// twin holds the new one, and only a buffer without a pinned twin can be incomplete.
    ///
    /// # Safety
    ///
    /// The part is no range or column, was planned for what `value` reports, and no view of it exists.
    #[inline]
    pub unsafe fn store(
        &mut self,
        part: Part,
        value: &dyn ErasedWalk,
        how: Storing<'_>,
    ) -> Result<()> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.store_walked(part.scope, value, how) }
    }

    /// Blocks until the host may replace a scope's pinned bytes.
    #[inline]
    pub(super) fn begin_replacing(&mut self, scope: Scope) -> Result<()> {
        self.check_loans(scope, Access::Write)?;
        self.hazards.wait_for_transfers(scope)?;
        self.drain_edit_logs();
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`store`](Self::store).
    unsafe fn store_walked(
        &mut self,
        scope: Scope,
        walks: &dyn ErasedWalk,
        how: Storing<'_>,
    ) -> Result<()> {
        how.stream
            .into_iter()
            .try_for_each(|stream| self.context.check_stream(stream, "mirror"))?;
        let _range = self.trace("store");
        self.begin_replacing(scope)?;
        // Whatever happens, no later move of a buffer may count on this store to fill it.
        let mut twin = scopeguard::guard(self, |twin| {
            (twin.split(scope).1.iter_mut()).for_each(|buffer| buffer.incoming.fills = false);
        });
        // SAFETY: the caller rules out views, and the transfers were waited for.
        unsafe { twin.make_room(scope, walks, how.with_capacity) }?;

        // `fill` undoes this, unless the walk of the value panics.
        twin.mark_incomplete(scope);
        let (mut sends, mut must_send) = (false, false);
        for buffer in twin.split(scope).1 {
            buffer.take_incoming();
            sends |= buffer.is_sent_while_stored();
            must_send |= buffer.is_sent_while_stored() && !buffer.is_pinned();
        }
        twin.note_stored(scope);
        let mut stored = false;
        let result = match how.stream {
            Some(stream) if sends => twin.fill_and_send(scope, walks, stream, &mut stored),
            None if must_send => (twin.idle_stream(scope))
                .and_then(|stream| twin.fill_and_send(scope, walks, &stream, &mut stored)),
            _ => Ok(()),
        };
        if stored {
            result
        } else {
            twin.fill(scope, walks, None).and(result)
        }
    }

    /// # Safety
    ///
    /// No view and no transfer of the scope exists.
    #[inline]
    unsafe fn make_room(
        &mut self,
        scope: Scope,
        walks: &dyn ErasedWalk,
        with_capacity: bool,
    ) -> Result<()> {
        let (offset, own) = (
            self.plan.header_of(scope).start,
            self.plan.buffers_of(scope),
        );
        let mut measure = Measure::new(&mut self.buffers[own.clone()], with_capacity);
        walks.measure(offset, &mut measure);
        if !measure.finish()? && self.host_arena.is_some() {
            return Ok(());
        }
        self.needs_upload = true;
        if scope.is_whole() {
            // SAFETY: the caller rules out views.
            return unsafe {
                self.arrange_host(Fit::Roomy, |_, buffer| {
                    buffer.capacity_for(buffer.incoming.bytes)
                })
            };
        }
        // SAFETY: the caller keeps views and transfers from these buffers.
        (self.buffers[own].iter_mut()).try_for_each(|buffer| unsafe {
            buffer.reserve(&self.context, buffer.capacity_for(buffer.incoming.bytes))
        })
    }

    /// Notes that the host replaces a scope's values.
    #[inline]
    pub(super) fn note_stored(&mut self, scope: Scope) {
        let (header, bytes) = (&mut self.buffers[HEADER], self.plan.header_of(scope));
        header.unfetched.remove(bytes.clone());
        self.plan
            .value_bytes
            .within(bytes)
            .for_each(|value| header.unsent.add(value));
        self.needs_upload = true;
        self.found_invalid &= !scope.is_whole();
        self.resend_exposed_descriptors();
    }

    /// The shared stream, once it can write a scope and place all buffers without waiting for other work.
    pub(super) fn idle_stream(&mut self, scope: Scope) -> Result<Stream> {
        for scope in std::iter::once(scope).chain(self.moving(Fit::Roomy)) {
            self.hazards
                .work(scope, Access::Write)
                .try_for_each(|work| work.wait())?;
        }
        self.transfer_stream()
    }

    fn fill_and_send(
        &mut self,
        scope: Scope,
        walks: &dyn ErasedWalk,
        stream: &Stream,
        stored: &mut bool,
    ) -> Result<()> {
        if let Some(moving) = self.moving(Fit::Roomy) {
            // SAFETY: `write_device` orders and records.
            self.write_device(stream, moving, |twin, _| unsafe {
                twin.arrange_device(stream, Fit::Roomy)
            })?;
        }
        self.write_device(stream, scope, |twin, reads_pinned| {
            twin.describe_buffers(scope);
            // Now, because once the uploads are in flight this would have to wait for them.
            twin.pin_descriptors(scope)?;
            *reads_pinned = (twin.split(scope).1.iter())
                .any(|buffer| buffer.is_pinned() && buffer.is_sent_while_stored());
            *stored = true;
            twin.fill(scope, walks, Some(stream))
        })
    }

    #[inline]
    fn fill(
        &mut self,
        scope: Scope,
        walks: &dyn ErasedWalk,
        stream: Option<&Stream>,
    ) -> Result<()> {
        let offset = self.plan.header_of(scope).start;
        let (header, buffers) = self.split(scope);
        // SAFETY: `store` has given the buffers the value's extents, waited, and ordered the stream.
        let mut store = unsafe { Store::new(header, buffers, stream) };
        walks.store(offset, &mut store);
        let outcome = store.outcome;
        self.mark_complete(scope);
        if !self.plan.has_unpinned {
            return outcome;
        }
        for index in self.plan.buffers_of(scope) {
            let buffer = &self.buffers[index];
            if !buffer.is_pinned() && buffer.is_sent_while_stored() {
                self.mark_incomplete(Scope::slot(buffer.layout.slot));
            }
        }
        outcome
    }
}
