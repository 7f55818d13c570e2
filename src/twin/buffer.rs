//! One run of bytes with a place on each side, and a record of where the two differ.

use std::ops::Range;
use std::ptr;

use super::texture_cache::Textures;
use super::{EditLog, Nest, Ranges};
use crate::backend::{Direction, Op, Space, Transfer};
use crate::memory::Region;
use crate::schema::{Extent, Layout, Role};
use crate::{Context, Error, Result, Stream};

/// The header's index among a mirror's buffers.
pub(super) const HEADER: usize = 0;

pub(crate) struct Buffer {
    pub layout: &'static Layout,
    /// Holds at least `extent`, if the role is a pinned one. All its bytes are initialised.
    pub host: Option<Region>,
    /// That of `host`. Without one it is still well aligned, and not null.
    pub host_address: usize,
    /// Holds at least `device_bytes`, and `extent` too once the buffer is `described`.
    pub device: Option<Region>,
    pub extent: Extent,
    /// The bytes that must move along if the device's memory does.
    pub device_bytes: usize,
    /// The shadow's descriptor, or those of a level's rows, are for this extent and this memory.
    pub described: bool,
    /// The capacity in bytes that the buffer is to have.
    pub reserved: usize,
    /// The device had no room for `reserved`, so it is asked only for what is used.
    pub device_lacked_room: bool,
    /// The value that is being stored, while room is found for it.
    pub incoming: Incoming,
    /// What views have written since `unsent` was last brought up to date.
    pub edits: EditLog,
    /// The length up to which a view can append with no further record, or 0. It lies within the pinned
    /// memory, `edits` covers all that it adds, and the buffer is not `described`.
    pub append_limit: usize,
    /// Bytes that changed on the host. An output's are zeroed on the device, not uploaded.
    pub unsent: Ranges,
    /// Bytes that may have changed on the device.
    pub unfetched: Ranges,
    /// Units that came from the device, and are not yet known to be valid values of their type.
    pub unchecked: Ranges,
    /// Pinned bytes of an output that stand for zeros. They are zeroed only if they are read before
    /// a download has replaced them.
    pub blank: Ranges,
    /// It was downloaded, and the statistics still lack the bytes that [`Kind::further_bytes`](crate::schema::Kind::further_bytes) counts.
    pub uncounted: bool,
    /// A range or a column was replaced since the last view, so another thread may be filling the rest.
    pub is_split: bool,
    /// Pinned memory from which its scattered edits are sent.
    pub patches: Option<Region>,
    pub textures: Textures,
    pub nest: Nest,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Incoming {
    pub extent: Extent,
    /// The capacity that it asks for.
    pub bytes: usize,
    /// Storing it writes every byte of the extent.
    pub fills: bool,
}

impl Buffer {
    /// A mirror's header and buffers, without memory.
    pub fn all(layouts: &'static [Layout]) -> Vec<Self> {
        let buffer = |(index, layout): (usize, &'static Layout)| Self {
            layout,
            host: None,
            host_address: layout.align,
            device: None,
            extent: Extent::default(),
            device_bytes: 0,
            described: false,
            reserved: 0,
            device_lacked_room: false,
            incoming: Incoming::default(),
            edits: EditLog::default(),
            append_limit: 0,
            unsent: Ranges::default(),
            unfetched: Ranges::default(),
            unchecked: Ranges::default(),
            blank: Ranges::default(),
            uncounted: false,
            is_split: false,
            patches: None,
            textures: Textures::default(),
            nest: match layout.parent {
                None => Nest::new(&layouts[index + 1..][..layout.levels]),
                Some(_) => Nest::default(),
            },
        };
        let mut all: Vec<_> = layouts.iter().enumerate().map(buffer).collect();
        let bytes = layouts[HEADER].element_bytes;
        (all[HEADER].extent, all[HEADER].reserved) = (Extent::row(1, bytes), bytes);
        all
    }

    #[inline]
    pub fn is_pinned(&self) -> bool {
        self.layout.role.is_pinned()
    }

    #[inline]
    pub fn units(&self) -> Range<usize> {
        0..self.layout.units(self.extent)
    }

    /// Whether the device lacks an edit, or would be told a wrong length or address.
    #[inline]
    pub fn lacks_upload(&self) -> bool {
        !self.described || !self.unsent.is_empty()
    }

    /// The capacity that holds `bytes`. It grows by half at least, so that creeping sizes settle.
    #[inline]
    pub fn capacity_for(&self, bytes: usize) -> usize {
        if bytes > self.reserved && self.is_pinned() && !self.layout.kind.is_counted_on_device() {
            bytes.max(self.reserved + self.reserved / 2)
        } else {
            bytes.max(self.reserved)
        }
    }

    /// Not null and well aligned, also for a buffer that needs no memory.
    pub fn device_address(&self) -> usize {
        self.device
            .as_ref()
            .map_or(self.layout.align, Region::address)
    }

    /// A pointer to some pinned bytes, checked against the capacity.
    #[inline]
    pub fn host_bytes(&self, range: Range<usize>) -> *mut [u8] {
        let Some(host) = &self.host else {
            assert!(range.is_empty(), "the buffer has no pinned memory");
            return ptr::slice_from_raw_parts_mut(
                ptr::without_provenance_mut(self.layout.align),
                0,
            );
        };
        host.bytes(range)
    }

    /// Pinned memory that suits the buffer, in a block of its own.
    pub fn new_host(&self, context: &Context, capacity: usize) -> Result<Region> {
        match self.layout.kind.is_counted_on_device() {
            true => Region::mapped(context, capacity, self.layout.align),
            false => Region::new(context, Space::Pinned, capacity, self.layout.align),
        }
    }

    /// Makes room for `capacity` bytes, in a pinned block of the buffer's own if it must move.
    ///
    /// # Safety
    ///
    /// Nothing else refers to the pinned bytes, and no transfer of them is in flight.
    pub unsafe fn reserve(&mut self, context: &Context, capacity: usize) -> Result<()> {
        if capacity > self.reserved && self.is_pinned() {
            // SAFETY: the caller keeps views and transfers away from the old bytes, which this frees.
            unsafe { self.move_host(self.new_host(context, capacity)?) };
        }
        self.reserved = self.reserved.max(capacity);
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`reserve`](Self::reserve).
    pub unsafe fn move_host(&mut self, region: Region) {
        if let Some(old) = &self.host {
            let used = 0..self.extent.bytes().min(old.capacity);
            // SAFETY: the regions are distinct, and nothing else uses either.
            unsafe { crate::staging::copy(&mut *region.bytes(used.clone()), &*old.bytes(used)) };
        }
        (self.reserved, self.host_address) = (region.capacity, region.address());
        self.host = Some(region);
    }

    /// Changes the length of a linear buffer, within the capacity. Bytes that this exposes count as edited.
    pub fn set_len(&mut self, len: usize) {
        let (old, new) = (self.extent.bytes(), len * self.layout.element_bytes);
        self.unchecked.remove(len..self.extent.width);
        self.set_extent(Extent::row(len, new));
        self.device_bytes = self.device_bytes.min(new);
        if self.is_pinned() {
            self.unsent.add(old..new);
            self.unsent.remove(new..old);
            self.unfetched.remove(new..old);
        }
    }

    #[inline]
    pub(super) fn set_extent(&mut self, extent: Extent) {
        assert!(extent.bytes() <= self.reserved);
        self.described &= self.extent == extent;
        (self.extent, self.append_limit) = (extent, 0);
    }

    /// Gives up the contents on both sides, for a value of this extent that the host will write.
    #[inline(always)]
    pub fn replace(&mut self, extent: Extent) {
        self.set_extent(extent);
        self.unfetched.clear();
        self.unchecked.clear();
        match self.layout.role {
            Role::Input | Role::Ordinary if self.layout.is_linear => {
                self.unsent.set(0..extent.bytes());
                // With the same extent as before, the descriptor is still right.
                if self.described {
                    return;
                }
            }
            Role::Input | Role::Ordinary | Role::Output => self.mark_all_unsent(),
            Role::Resident | Role::DeviceOnly => {}
            Role::Scratch => return self.device_bytes = self.device_bytes.min(extent.bytes()),
        }
        // An upload describes it again, and so learns that it has contents.
        (self.device_bytes, self.described) = (0, false);
    }

    /// Marks every run of the extent as unsent, and those of an output as zeros too.
    fn mark_all_unsent(&mut self) {
        self.unsent.clear();
        (self.layout).runs(self.extent, self.units(), |run| self.unsent.add(run));
        if self.layout.role == Role::Output {
            self.blank.clone_from(&self.unsent);
            self.mark_unchecked(self.units());
        }
    }

    /// As [`replace`](Self::replace), for the value that was measured last.
    #[inline]
    pub fn take_incoming(&mut self) {
        self.replace(self.incoming.extent);
        if self.nest.span() > 0 {
            self.nest.adopt();
        }
    }

    #[inline]
    pub fn drain_edit_logs(&mut self) {
        (self.is_split, self.append_limit) = (false, 0);
        self.edits.drain_into(&mut self.unsent, self.extent.bytes());
    }

    /// Has these units checked before a view next shows them.
    #[inline]
    pub fn mark_unchecked(&mut self, units: Range<usize>) {
        if self.layout.checked && self.layout.parent.is_none() {
            self.unchecked.add(units);
        }
    }

    /// Notes that the pinned twin's bytes are on their way to the device.
    #[inline]
    pub fn note_all_sent(&mut self) {
        if !self.unsent.is_empty() {
            self.unsent.clear();
            self.textures.outdate();
        }
    }

    /// Notes that the device's bytes are on their way to the pinned twin.
    pub fn note_fetched(&mut self, bytes: Range<usize>) {
        self.uncounted |= !self.layout.is_linear && !bytes.is_empty();
        self.blank.remove(bytes.clone());
        self.unfetched.remove(bytes);
    }

    pub fn note_all_fetched(&mut self) {
        while let Some(bytes) = self.unfetched.last_within(0..usize::MAX) {
            self.note_fetched(bytes);
        }
    }

    /// Notes that work on the device may change these bytes.
    #[inline]
    pub fn note_written(&mut self, bytes: Range<usize>) {
        self.textures.outdate();
        if self.is_pinned() {
            self.unfetched.add(bytes);
        }
    }

    /// Refuses a write of the device twin.
    pub fn check_writable(&self) -> Result<()> {
        if self.layout.role.is_read_only() {
            return Err(self.refusal("nothing on the device may change it"));
        }
        Ok(())
    }

    /// Whether a transfer in this direction may carry its bytes.
    #[inline]
    pub fn is_transferred(&self, direction: Direction) -> bool {
        match direction {
            Direction::Upload => self.layout.role < Role::Output,
            _ => matches!(self.layout.role, Role::Ordinary | Role::Output),
        }
    }

    /// Refuses a copy of a part between the twins.
    pub fn check_transferred(&self, direction: Direction) -> Result<()> {
        Err(self.refusal(match self.layout.role {
            _ if self.is_transferred(direction) => return Ok(()),
            Role::Input => "it is never downloaded",
            Role::Output => "it is never uploaded: to start it again, use `zero_on_device`",
            _ => "it has no pinned twin to copy: read or replace it through `parts`",
        }))
    }

    fn refusal(&self, consequence: &str) -> Error {
        let (name, role) = (&self.layout.name, self.layout.role.noun());
        Error::invalid_argument(format!("{name} is {role}, so {consequence}"))
    }

    /// Brings some bytes up to date on the receiving side. Those of an image are whole rows.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` for this transfer and will record it, and both sides hold the bytes.
    pub unsafe fn transfer(
        &self,
        stream: &Stream,
        direction: Direction,
        bytes: Range<usize>,
    ) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let _range = crate::trace::range(|| self.layout.name.clone());
        let (host, device) = (
            self.host_address + bytes.start,
            self.device_address() + bytes.start,
        );
        let linear = |to, from| Transfer::linear(direction, to, from, bytes.len());
        let op = match direction {
            Direction::Upload if self.layout.role == Role::Output => Op::Zero {
                address: device,
                bytes: bytes.len(),
            },
            Direction::Upload => {
                self.layout
                    .kind
                    .transfer(self.layout, self.extent, linear(device, host))
            }
            _ => self
                .layout
                .kind
                .transfer(self.layout, self.extent, linear(host, device)),
        };
        // SAFETY: the caller has ordered the stream and will record this. The operation stays within
        // the buffer's regions.
        unsafe { stream.timeline().submit(op, &[]) }
    }
}
