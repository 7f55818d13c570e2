//! Using the device twin as an argument of a kernel.
//!
//! A use has two steps, [`Twin::begin`] before the kernel is queued and [`Twin::end`] after it. No lock
//! is held in between. Whatever comes there, from another thread or as another argument, only reads
//! this scope, or uses other bytes.

use super::locate::Pieces;
use super::{Access, HEADER, Part, Place, Scope, Twin};
use crate::schema::Holds;
use crate::{Error, Result, Stream};

/// How some work uses a mirror, or a part of one.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub part: Part,
    pub writes: Writes<'a>,
    /// The work gets the address of the part's device twin, and not a copy of it.
    pub by_pointer: bool,
    /// The part comes from a shared borrow of the mirror, so that others may use the whole meanwhile.
    pub shared: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Writes<'a> {
    Nothing,
    /// Its buffers, apart from inputs, and through a pointer its values too.
    All,
    /// Every byte of it, without reading any.
    Replaces,
    Only(&'a [Part]),
}

impl Request<'_> {
    pub fn new(part: Part, writes: Writes<'static>) -> Self {
        Self {
            part,
            writes,
            by_pointer: false,
            shared: false,
        }
    }

    #[inline]
    pub fn access(&self) -> Access {
        match self.writes {
            Writes::Nothing => Access::Read,
            _ => Access::Write,
        }
    }
}

impl Twin {
    /// Makes a part of the device twin current, and orders `stream` to use it.
    #[inline]
    pub fn begin(&mut self, request: &Request<'_>, stream: &Stream) -> Result<()> {
        self.context.check_stream(stream, "mirror")?;
        let place = self.locate(request.part)?;
        match request.writes {
            Writes::Nothing => {}
            Writes::All if place.scope.is_whole() => {}
            Writes::All | Writes::Replaces => self.check_writable(&place, request.by_pointer)?,
            Writes::Only(parts) => {
                parts.iter().try_for_each(|&part| {
                    self.check_writable(&self.locate(part)?, request.by_pointer)
                })?;
            }
        }
        self.begin_at(&place, request, stream)
    }

    /// As [`begin`](Self::begin), for a place that the work is known to be able to write.
    #[inline]
    pub(super) fn begin_at(
        &mut self,
        place: &Place,
        request: &Request<'_>,
        stream: &Stream,
    ) -> Result<()> {
        let (scope, replaces) = (place.scope, matches!(request.writes, Writes::Replaces));
        let bytes = place
            .window
            .as_ref()
            .map_or(0..usize::MAX, |window| window.bytes.clone());
        self.check_loans_of(scope, &bytes, request.access())?;
        if let Err(error) = self.check_complete(scope) {
            let is_replaced = |&(index, _): &_| self.is_replaceable(index, request.by_pointer);
            if !(replaces && place.window.is_none() && self.pieces(place).iter().all(is_replaced)) {
                return Err(error);
            }
        }
        if replaces && self.needs_upload {
            self.upload_except_replaced(place, request.by_pointer, stream)?;
        } else {
            // If it were sent later, a transfer of the whole could span this part while it is in use.
            self.upload_implicitly(if request.shared { Scope::WHOLE } else { scope }, stream)?;
        }
        self.hazards.order(stream, scope, request.access())
    }

    /// Whether work can overwrite a buffer's bytes without needing any of them.
    fn is_replaceable(&self, index: usize, by_pointer: bool) -> bool {
        let layout = self.buffers[index].layout;
        let is_read = layout.holds == Holds::Both || layout.kind.is_counted_on_device();
        match index {
            HEADER => by_pointer,
            _ => !is_read && !layout.role.is_read_only(),
        }
    }

    /// The pieces of a place that work which replaces it does not need.
    fn replaced_pieces(&self, place: &Place, by_pointer: bool) -> Pieces {
        let mut pieces = self.pieces(place);
        pieces.retain(|(index, _)| self.is_replaceable(*index, by_pointer));
        pieces
    }

    /// Sends a place's scope, but for the bytes that are about to be replaced. They stay unsent until
    /// they are, so that nothing is lost if the work cannot be queued.
    fn upload_except_replaced(
        &mut self,
        place: &Place,
        by_pointer: bool,
        stream: &Stream,
    ) -> Result<()> {
        self.drain_edit_logs();
        let mut spared = Pieces::new();
        for (index, bytes) in self.replaced_pieces(place, by_pointer) {
            let unsent = &mut self.buffers[index].unsent;
            spared.extend(unsent.within(bytes.clone()).map(|range| (index, range)));
            unsent.remove(bytes);
        }
        let sent = self.upload_implicitly(place.scope, stream);
        self.needs_upload |= !spared.is_empty();
        (spared.into_iter()).for_each(|(index, bytes)| self.buffers[index].unsent.add(bytes));
        sent
    }

    /// Records that the work up to `tick` uses the part.
    #[inline]
    pub fn end(&mut self, request: &Request<'_>, stream: &Stream, tick: u64) {
        self.hazards
            .record(stream, tick, request.part.scope, request.access());
        let parts = match request.writes {
            Writes::Nothing => return,
            Writes::All | Writes::Replaces => std::slice::from_ref(&request.part),
            Writes::Only(parts) => parts,
        };
        for &part in parts {
            let place = self.locate(part).expect("`begin` has found the part");
            if matches!(request.writes, Writes::Replaces) {
                self.note_replaced(&place, request.by_pointer);
            }
            self.note_written(&place, request.by_pointer);
        }
        self.shadow.descriptors_exposed |=
            request.by_pointer && !self.plan.buffers_of(request.part.scope).is_empty();
    }

    /// Writes what a kernel receives for the part into `to`, after [`begin`](Self::begin).
    #[inline]
    pub fn argument(
        &mut self,
        request: &Request<'_>,
        stream: &Stream,
        to: &mut [u8],
    ) -> Result<()> {
        let Place { scope, window } = self.locate(request.part)?;
        let start = self.plan.header_of(scope).start;
        match window {
            Some(_) if request.by_pointer => {
                let name = self.plan.name_of(scope);
                return Err(Error::invalid_argument(format!(
                    "a range of {name} has no place to point to: pass it by value"
                )));
            }
            Some(window) => {
                let buffer = &self.buffers[window.index];
                let address = buffer.device_address() + window.bytes.start;
                match window.column {
                    Some(_) => to.copy_from_slice(bytemuck::bytes_of(&[
                        address as u64,
                        window.units.len() as u64,
                    ])),
                    None => _ = buffer.layout.describe(window.extent, address, to),
                }
            }
            None if request.by_pointer => {
                self.send_swaps(scope, stream)?;
                let address = self.buffers[HEADER].device_address() + start;
                to.copy_from_slice(&(address as u64).to_ne_bytes());
            }
            None => {
                self.refresh_shadow(scope)?;
                to.copy_from_slice(&self.shadow.bytes[start..][..to.len()]);
            }
        }
        Ok(())
    }

    /// Refuses a place of which work can write nothing. It can write values only through a pointer.
    pub(super) fn check_writable(&self, place: &Place, by_pointer: bool) -> Result<()> {
        let mut refusal = None;
        for index in self.plan.buffers_of(place.scope) {
            match self.buffers[index].check_writable() {
                Ok(()) => return Ok(()),
                Err(error) => refusal = Some(error),
            }
        }
        let has_values = self
            .plan
            .value_bytes
            .overlaps(&self.plan.header_of(place.scope));
        match refusal {
            _ if has_values && by_pointer => Ok(()),
            Some(error) => Err(error),
            None if has_values => Err(Error::invalid_argument(format!(
                "{} is passed by value, so a kernel cannot change it: use `by_pointer_mut`",
                self.plan.name_of(place.scope),
            ))),
            None => Ok(()),
        }
    }

    /// Discards the host's edits of a place that work on the device overwrites.
    fn note_replaced(&mut self, place: &Place, by_pointer: bool) {
        if self.needs_upload {
            for (index, bytes) in self.replaced_pieces(place, by_pointer) {
                self.buffers[index].unsent.remove(bytes);
            }
        }
        if place.window.is_none() {
            self.mark_complete(place.scope);
        }
    }

    /// Notes that work on the device may change a place's buffers, and perhaps its values.
    #[inline]
    pub(super) fn note_written(&mut self, place: &Place, with_values: bool) {
        if place.window.is_some() {
            for (index, bytes) in self.pieces(place) {
                let buffer = &mut self.buffers[index];
                if !buffer.layout.role.is_read_only() {
                    buffer.note_written(bytes);
                }
            }
            return self.mark_unchecked(place);
        }
        if with_values {
            for bytes in self
                .plan
                .value_bytes
                .within(self.plan.header_of(place.scope))
            {
                self.buffers[HEADER].unfetched.add(bytes.clone());
                self.shadow.stale.add(bytes);
            }
        }
        let mut top = HEADER;
        for index in self.plan.buffers_of(place.scope) {
            let buffer = &mut self.buffers[index];
            let layout = buffer.layout;
            top = if layout.parent.is_none() { index } else { top };
            if !layout.role.is_read_only() {
                layout.runs(buffer.extent, buffer.units(), |bytes| {
                    buffer.note_written(bytes)
                });
                if layout.checked {
                    let top = &mut self.buffers[top];
                    top.mark_unchecked(top.units());
                }
            }
        }
    }
}
