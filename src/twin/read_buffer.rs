//! Getting at the bytes of a buffer that is read: in the pinned twin, or straight from the device.

use std::ops::Range;
use std::ptr;

use super::{Buffer, Check, Row, Window};
use crate::schema::{Extent, Role};
use crate::staging::{self, DisjointSlice};
use crate::stream::bounce;
use crate::{Context, Result, Stream};

/// Why a part is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    View,
    /// To find invalid values before an edit, or before a load. Other buffers look empty.
    CheckToEdit,
    CheckToLoad,
    /// To update an ordinary value, which keeps its resident buffers.
    Load,
    /// To make one.
    LoadAll,
}

/// What a load needs to read buffers from the device.
pub(super) struct DeviceReads<'t> {
    context: &'t Context,
    stream: &'t mut Option<Stream>,
    /// Stand in for the pinned twins that buffers lack, until the load is over.
    copies: Vec<Vec<u8>>,
}

impl<'t> DeviceReads<'t> {
    #[inline]
    pub fn new(context: &'t Context, stream: &'t mut Option<Stream>) -> Self {
        Self {
            context,
            stream,
            copies: Vec::new(),
        }
    }
}

/// [`DeviceReads`], without its lifetime.
pub(super) trait ReadDevice {
    fn context(&self) -> &Context;
    fn stream(&mut self) -> Result<&Stream>;
    fn keep(&mut self, copy: Vec<u8>);
}

impl ReadDevice for DeviceReads<'_> {
    fn context(&self) -> &Context {
        self.context
    }

    fn stream(&mut self) -> Result<&Stream> {
        Ok(match &mut *self.stream {
            Some(stream) => stream,
            none => none.insert(self.context.transfer_stream()?),
        })
    }

    fn keep(&mut self, copy: Vec<u8>) {
        self.copies.push(copy);
    }
}

/// A buffer that a reader has come to. It is current for the reading, and no download into it is in flight.
pub(super) struct ReadBuffer<'t> {
    pub buffer: &'t mut Buffer,
    pub below: &'t mut [Buffer],
    pub window: Option<&'t Window>,
    pub reading: Reading,
    pub device: Option<&'t mut dyn ReadDevice>,
}

impl ReadBuffer<'_> {
    /// Whether this reading passes over its bytes, so that it looks empty.
    #[inline]
    fn is_hidden(&self) -> bool {
        let layout = self.buffer.layout;
        let is_output = || {
            layout.role == Role::Output
                || self
                    .below
                    .iter()
                    .any(|level| level.layout.role == Role::Output)
        };
        match self.reading {
            Reading::View => !self.buffer.is_pinned(),
            Reading::CheckToEdit if is_output() => true,
            Reading::CheckToEdit | Reading::CheckToLoad => {
                !self.buffer.is_pinned() || self.buffer.unchecked.is_empty()
            }
            Reading::Load | Reading::LoadAll => false,
        }
    }

    #[inline]
    pub fn extent(&self) -> Extent {
        self.window
            .map_or(self.buffer.extent, |window| window.extent)
    }

    #[inline]
    fn range(&self) -> Range<usize> {
        self.window
            .map_or(0..self.buffer.extent.bytes(), |window| window.bytes.clone())
    }

    #[inline]
    fn units(&self) -> Range<usize> {
        self.window
            .map_or(self.buffer.units(), |window| window.units.clone())
    }

    /// Whether a load reads it from the device.
    #[inline]
    fn is_on_device(&self) -> bool {
        matches!(self.reading, Reading::Load | Reading::LoadAll)
            && (!self.buffer.is_pinned() || (self.window.is_none() && self.buffer.is_streamed()))
    }

    /// Gives `drain` each piece as it arrives, and leaves the pinned twin current, if there is one.
    fn download(&mut self, drain: &(dyn Fn(Range<usize>, &[u8]) + Sync)) -> Result<()> {
        let bytes = self.range();
        let (buffer, device) = (
            &mut *self.buffer,
            self.device.as_mut().expect("only a mirror is loaded"),
        );
        if bytes.is_empty() {
            return Ok(());
        }
        assert!(
            buffer
                .device
                .as_ref()
                .is_some_and(|region| region.capacity >= bytes.end)
        );
        let _range = crate::trace::range(|| format!("download {}", buffer.layout.name));
        let from = buffer.device_address() + bytes.start;
        if !buffer.is_pinned() {
            // SAFETY: the writers of the buffer were waited for, and the mirror is locked until the return.
            unsafe { bounce::download(device.stream()?, from, bytes.len(), drain) }?;
        } else {
            // SAFETY: as above. The pinned bytes are unfetched, so no view shows them.
            unsafe {
                bounce::download_through(device.stream()?, from, buffer.host_bytes(bytes), drain)
            }?;
            buffer.note_all_fetched();
        }
        device.context().counters().implicit_transfers.add(1);
        Ok(())
    }

    /// Copies the bytes to `to`, which has as many.
    pub fn copy_out(&mut self, to: &mut [u8]) -> Result<()> {
        assert!(to.len() == self.range().len());
        if self.is_on_device() {
            let copy = if to.len() < staging::PARALLEL_BYTES {
                <[u8]>::copy_from_slice
            } else {
                staging::copy_uncached
            };
            let to = DisjointSlice::new(to);
            // SAFETY: each piece arrives once.
            return self.download(&|bytes, piece| copy(unsafe { to.range(bytes) }, piece));
        }
        let (_, from) = self.bytes()?;
        // SAFETY: the buffer is current, and stays so while the mirror is locked.
        staging::copy(to, unsafe { &*from });
        Ok(())
    }

    /// The extent and the bytes. Those of a nest may not be borrowed.
    #[inline]
    pub fn bytes(&mut self) -> Result<(Extent, *const [u8])> {
        if self.is_hidden() {
            return Ok((
                Extent::default(),
                ptr::slice_from_raw_parts(ptr::without_provenance(self.buffer.layout.align), 0),
            ));
        } else if self.is_on_device() {
            return self.bytes_from_device();
        } else if self.buffer.layout.role == Role::Output {
            self.prepare_outputs();
        }
        Ok((self.extent(), self.buffer.host_bytes(self.range())))
    }

    #[inline(never)]
    fn bytes_from_device(&mut self) -> Result<(Extent, *const [u8])> {
        if self.buffer.is_pinned() {
            self.download(&|_, _| {})?;
            return Ok((self.extent(), self.buffer.host_bytes(self.range())));
        }
        let (len, align) = (self.range().len(), self.buffer.layout.align);
        let mut copy = vec![0; len + align];
        let start = copy.as_ptr().addr().wrapping_neg() % align;
        self.copy_out(&mut copy[start..][..len])?;
        let bytes = ptr::slice_from_raw_parts(copy.as_ptr().wrapping_add(start), len);
        self.device
            .as_mut()
            .expect("only a mirror is loaded")
            .keep(copy);
        Ok((self.extent(), bytes))
    }

    /// Zeroes the pinned bytes of outputs that stand for zeros, and counts what a download of an `Append` brought.
    #[inline(never)]
    fn prepare_outputs(&mut self) {
        let own = self.range();
        for (position, buffer) in std::iter::once(&mut *self.buffer)
            .chain(&mut *self.below)
            .enumerate()
        {
            // Another range of the buffer may be on its way.
            let shown = if position == 0 {
                own.clone()
            } else {
                0..usize::MAX
            };
            for range in buffer.blank.within(shown.clone()) {
                // SAFETY: an output is never uploaded, a download into these bytes would have taken them
                // from `blank`, and so would an earlier view.
                unsafe { (*buffer.host_bytes(range)).fill(0) };
            }
            buffer.blank.remove(shown);
            if let Some(device) = self
                .device
                .as_ref()
                .filter(|_| self.window.is_none() && std::mem::take(&mut buffer.uncounted))
            {
                // SAFETY: the download is over, and no view can write an output.
                let pinned = unsafe { &*buffer.host_bytes(0..buffer.extent.bytes()) };
                let further =
                    buffer
                        .layout
                        .kind
                        .further_bytes(buffer.layout, buffer.extent, pinned);
                device.context().counters().downloaded_bytes.add(further);
            }
        }
    }

    /// The elements of a linear buffer, or of a column.
    ///
    /// # Safety
    ///
    /// During `'a` the bytes and the shapes stay where they are, and nothing changes a value.
    #[inline]
    pub unsafe fn row<'a>(&mut self) -> Result<Row<'a>> {
        let (extent, bytes) = self.bytes()?;
        if !self.below.is_empty() && !self.is_hidden() {
            self.prepare_outputs();
            // SAFETY: the caller keeps the nest as it is.
            return Ok(unsafe { Row::of(self.buffer, self.below, self.units()) });
        }
        let column = self.window.and_then(|window| window.column);
        let layout = self.buffer.layout;
        // SAFETY: the caller keeps the bytes as they are.
        Ok(Row::over(
            unsafe { &*bytes },
            extent.width,
            column.map_or(layout.element_bytes, |column| layout.columns[column].0),
        ))
    }

    /// Lets `check` test the units that need it.
    #[inline]
    pub fn check(&mut self, check: impl FnOnce(Check<'_>) -> Result<()>) -> Result<()> {
        let units = self.units();
        if self.buffer.unchecked.is_empty()
            || self.is_hidden()
            || !self.buffer.unchecked.overlaps(&units)
        {
            return Ok(());
        }
        let Buffer {
            layout,
            extent,
            unchecked,
            ..
        } = &mut *self.buffer;
        let bytes = extent.bytes()
            + self
                .below
                .iter()
                .map(|level| level.extent.bytes())
                .sum::<usize>();
        check(Check {
            name: Some(&layout.name),
            shown: units.clone(),
            unchecked: Some(unchecked),
            unit_bytes: bytes / extent.width.max(1),
        })?;
        if self.window.is_none_or(|window| window.column.is_none()) {
            unchecked.remove(units);
        }
        Ok(())
    }
}
