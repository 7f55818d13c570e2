//! Buffers that travel one way only: inputs, outputs and resident ones.
//!
//! An output's unsent bytes are to be zeroed on the device, not uploaded. A resident buffer has
//! pinned memory only from the time that a value is stored until its upload has been queued.

use std::ops::Range;

use super::layout::COUNT_BYTES;
use super::placement::submit_transfer;
use super::{Buffer, Kind, Twin};
use crate::backend::{Appended, Direction, Op, Space};
use crate::memory::Region;
use crate::{Error, Result, Stream};

/// Which ways a buffer travels. Small buffers lie in the arena in this order, so that one upload can
/// take all that goes up, and one download all that comes back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// To the device, where kernels only read it.
    Input,
    /// Both ways.
    Ordinary,
    /// From the device, where it starts as zeros.
    Output,
    /// An input that the host does not keep.
    Resident,
}

impl Role {
    /// What a field with this role is, for messages.
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Input => "an input",
            Self::Ordinary => "an ordinary buffer",
            Self::Output => "an output",
            Self::Resident => "resident",
        }
    }

    pub(super) fn is_read_only(self) -> bool {
        matches!(self, Self::Input | Self::Resident)
    }

    pub(super) fn travels(self, direction: Direction) -> bool {
        match direction {
            Direction::Upload => self != Self::Output,
            _ => !self.is_read_only(),
        }
    }
}

impl Buffer {
    /// Whether storing a value copies this buffer's elements.
    pub(super) fn takes_contents(&self) -> bool {
        self.layout.kind != Kind::DeviceOnly && self.layout.role != Role::Output
    }

    /// Refuses a write of the device twin.
    pub(super) fn check_writable(&self) -> Result<()> {
        if self.layout.role.is_read_only() {
            return Err(self.refusal("nothing on the device may change it"));
        }
        Ok(())
    }

    /// Refuses a copy of a part between the twins.
    pub(super) fn check_travels(&self, direction: Direction) -> Result<()> {
        let Self { layout, .. } = self;
        Err(match layout.role {
            _ if layout.kind == Kind::DeviceOnly => Error::invalid_argument(format!(
                "{} is device-only, so it has no pinned twin to copy",
                layout.name
            )),
            Role::Resident => {
                self.refusal("it has no pinned twin to copy: replace it with `copy_from`")
            }
            role if role.travels(direction) => return Ok(()),
            Role::Input => self.refusal("it is never downloaded"),
            _ => self.refusal("it is never uploaded: to start it again, use `zero_on_device`"),
        })
    }

    fn refusal(&self, consequence: &str) -> Error {
        let (name, role) = (&self.layout.name, self.layout.role.noun());
        Error::invalid_argument(format!("{name} is {role}, so {consequence}"))
    }

    /// Brings some bytes up to date on the receiving side.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` for this transfer and will record it, and both sides hold the bytes.
    pub(super) unsafe fn carry(
        &self,
        stream: &Stream,
        direction: Direction,
        bytes: Range<usize>,
    ) -> Result<()> {
        let _range = crate::trace::range(|| self.layout.name.clone());
        let op = match direction {
            _ if bytes.is_empty() => return Ok(()),
            Direction::Upload if self.layout.role == Role::Output => Op::Zero {
                address: self.device_address() + bytes.start,
                bytes: bytes.len(),
            },
            // Its bytes are unfetched only while both sides have the same extent.
            Direction::Download if self.layout.kind == Kind::Append => Op::Appended(Appended {
                to: self.host_address(),
                from: self.device_address(),
                offset: self.layout.align,
                element_bytes: self.layout.element_bytes,
                capacity: self.extent.width,
            }),
            // SAFETY: the caller has ordered the stream and will record this, and both sides hold
            // the bytes.
            _ => return unsafe { submit_transfer(stream, self.transfer(direction, bytes)) },
        };
        // SAFETY: the caller has ordered the stream and will record this. The operation stays within
        // the buffer's regions.
        unsafe { stream.timeline().submit(op, &[]) }
    }

    /// The bytes whose changes are recorded: all that are used, but of an `Append` only its count.
    pub(super) fn tracked(&self) -> Range<usize> {
        match self.layout.kind {
            Kind::Append => 0..self.extent.bytes().min(COUNT_BYTES),
            _ => 0..self.extent.bytes(),
        }
    }
}

impl Twin {
    /// Gives each resident buffer pinned memory for its incoming value. Contents are kept.
    ///
    /// # Safety
    ///
    /// No transfer is in flight.
    pub(super) unsafe fn stage_residents(&mut self) -> Result<()> {
        for buffer in &mut self.buffers {
            let (bytes, align) = (buffer.incoming.bytes(), buffer.layout.align);
            if buffer.layout.role == Role::Resident
                && bytes > buffer.host.as_ref().map_or(0, |own| own.capacity)
            {
                let region = Region::new(&self.context, Space::Pinned, bytes, align)?;
                // SAFETY: the caller has waited for the transfers, and no view shows a resident
                // buffer's bytes.
                unsafe { buffer.take_host(region) };
            }
        }
        Ok(())
    }

    /// Gives up the pinned memory of the resident buffers, whose uploads have all been recorded.
    pub(super) fn unstage_residents(&mut self) {
        for buffer in &mut self.buffers {
            if buffer.layout.role == Role::Resident
                && let Some(mut region) = buffer.host.take()
            {
                region.disown();
                self.hazards.retire(region);
            }
        }
    }

    /// Makes the outputs' pinned bytes fit to be shown.
    ///
    /// # Safety
    ///
    /// No download is in flight.
    pub(super) unsafe fn present_outputs(&mut self) {
        for buffer in self
            .buffers
            .iter_mut()
            .filter(|buffer| buffer.layout.role == Role::Output)
        {
            for range in buffer.blank.iter() {
                // SAFETY: an output is never uploaded. Bytes become blank only through `&mut` to
                // the mirror, and every view made since then has come through here.
                unsafe { (*buffer.host_bytes(range)).fill(0) };
                buffer.validated = false;
            }
            buffer.blank.clear();
            if std::mem::take(&mut buffer.uncounted) {
                // SAFETY: the caller has waited for the download, and no view can write an `Append`.
                let bytes = unsafe { &*buffer.host_bytes(0..buffer.extent.bytes()) };
                let len = buffer.layout.split_count(bytes).0.min(buffer.extent.width);
                self.context
                    .counters()
                    .downloaded_bytes
                    .add(len * buffer.layout.element_bytes);
            }
        }
    }
}
