//! One run of bytes with a place on each side, and a record of where the two differ.

use std::ops::Range;

use super::Ranges;
use crate::backend::{Direction, Space, TextureObject, Transfer};
use crate::memory::Region;
use crate::texture::TextureRequest;
use crate::{Context, Error, Result};

/// Every buffer starts on a multiple of this, as if it came from `cudaMalloc`.
pub(crate) const MIN_ALIGN: usize = 256;

/// What the type of a field fixes about its buffer.
pub(crate) struct Layout {
    /// The path of the field, for messages.
    pub name: String,
    /// Where the buffer's pointer and size lie in the header.
    pub descriptor: Range<usize>,
    pub element_bytes: usize,
    pub align: usize,
    pub kind: Kind,
}

/// The sorts of buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Elements in a row, on both sides.
    Linear,
    /// Rows with the device's pitch, on both sides.
    Pitched,
    /// Elements in a row, without a pinned twin.
    DeviceOnly,
}

/// The used part of a buffer. The default is an absent one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Extent {
    pub present: bool,
    /// In elements.
    pub width: usize,
    pub rows: usize,
    pub pitch_bytes: usize,
}

impl Extent {
    pub fn bytes(&self) -> usize {
        self.rows * self.pitch_bytes
    }
}

pub(crate) struct Buffer {
    pub layout: Layout,
    /// Holds at least `extent`, unless the buffer is device-only. All its bytes are initialised.
    pub host: Option<Region>,
    /// Holds at least `device_extent`.
    pub device: Option<Region>,
    pub extent: Extent,
    pub device_extent: Extent,
    /// The capacity in bytes that the buffer is to have.
    pub reserved: usize,
    /// The device had no room for `reserved`, so it is asked only for what is used.
    pub frugal: bool,
    /// The extent of the value that is being stored, and the bytes that it asks for, while room
    /// is found for it.
    pub incoming: Extent,
    pub incoming_bytes: usize,
    /// Changed on the host; within `extent`.
    pub unsent: Ranges,
    /// Possibly changed on the device; within both extents.
    pub unfetched: Ranges,
    /// The host has had write access to all of it since `unsent` was last brought up to date.
    pub touched: bool,
    /// Its elements are known to be valid values of their type.
    pub validated: bool,
    pub textures: Vec<(TextureRequest, Box<dyn TextureObject>)>,
}

impl Buffer {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            host: None,
            device: None,
            extent: Extent::default(),
            device_extent: Extent::default(),
            reserved: 0,
            frugal: false,
            incoming: Extent::default(),
            incoming_bytes: 0,
            unsent: Ranges::default(),
            unfetched: Ranges::default(),
            touched: false,
            validated: true,
            textures: Vec::new(),
        }
    }

    pub fn is_hosted(&self) -> bool {
        self.layout.kind != Kind::DeviceOnly
    }

    /// The extent of `rows` rows of `width` elements, if its size can be represented.
    #[inline]
    pub fn extent_of(&self, width: usize, rows: usize) -> Result<Extent> {
        let mut pitch = width.checked_mul(self.layout.element_bytes);
        if self.layout.kind == Kind::Pitched {
            pitch = pitch.and_then(|bytes| bytes.checked_next_multiple_of(self.layout.align));
        }
        let fits = |pitch: &usize| {
            pitch
                .checked_mul(rows.max(1))
                .is_some_and(|bytes| bytes <= isize::MAX as usize)
        };
        Ok(Extent {
            present: true,
            width,
            rows,
            pitch_bytes: pitch.filter(fits).ok_or_else(Error::too_large)?,
        })
    }

    /// The capacity that holds `bytes`. It grows by half at least, so that creeping sizes settle.
    #[inline]
    pub fn capacity_for(&self, bytes: usize) -> usize {
        match self.layout.kind {
            _ if bytes <= self.reserved => self.reserved,
            Kind::DeviceOnly => bytes,
            Kind::Linear | Kind::Pitched => bytes.max(self.reserved + self.reserved / 2),
        }
    }

    #[inline]
    pub fn host_address(&self) -> usize {
        self.host
            .as_ref()
            .map_or(self.layout.align, Region::address)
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
        self.host
            .as_ref()
            .expect("only a device-only buffer lacks a pinned twin")
            .bytes(range)
    }

    /// Makes room for `capacity` bytes, in a pinned block of the buffer's own if it must move.
    ///
    /// # Safety
    ///
    /// Nothing else refers to the pinned bytes, and no transfer of them is in flight.
    pub unsafe fn reserve(&mut self, context: &Context, capacity: usize) -> Result<()> {
        if capacity > self.reserved && self.is_hosted() {
            // SAFETY: the caller's promise.
            unsafe {
                self.move_host(Region::new(
                    context,
                    Space::Pinned,
                    capacity,
                    self.layout.align,
                )?)
            };
        }
        self.reserved = self.reserved.max(capacity);
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`reserve`](Self::reserve).
    pub unsafe fn move_host(&mut self, region: Region) {
        let used = 0..self.extent.bytes();
        if let Some(old) = &self.host {
            // SAFETY: the regions are distinct, and nothing else uses either.
            unsafe { (*region.bytes(used.clone())).copy_from_slice(&*old.bytes(used)) };
        }
        self.reserved = region.capacity;
        self.host = Some(region);
    }

    /// Changes the used part, within the capacity. Bytes that this exposes count as edited.
    pub fn set_extent(&mut self, extent: Extent) {
        let (old, new) = (self.extent.bytes(), extent.bytes());
        assert!(new <= self.reserved);
        self.extent = extent;
        if self.is_hosted() {
            self.unsent.add(old..new);
            self.unsent.remove(new..old);
            self.unfetched.remove(new..old);
        }
    }

    /// Gives up the contents on both sides, for a value of this extent that the host will write.
    #[inline]
    pub fn replace(&mut self, extent: Extent) {
        assert!(extent.bytes() <= self.reserved);
        (self.extent, self.validated) = (extent, true);
        self.unsent.clear();
        self.unfetched.clear();
        if self.is_hosted() {
            self.unsent.add(0..extent.bytes());
        }
    }

    #[inline]
    pub fn settle(&mut self) {
        if self.touched {
            self.touched = false;
            self.unsent.add(0..self.extent.bytes());
        }
    }

    /// What a kernel finds in the header: pointer and length, or pointer, width, height and pitch.
    pub fn descriptor(&self) -> [u64; 4] {
        let Extent {
            present,
            width,
            rows,
            pitch_bytes,
        } = self.device_extent;
        [
            if present { self.device_address() } else { 0 },
            width,
            rows,
            pitch_bytes,
        ]
        .map(|word| word as u64)
    }

    /// The upload or download of some bytes, which for an image are whole rows.
    pub fn transfer(&self, direction: Direction, range: Range<usize>) -> Transfer {
        let (host, device) = (
            self.host_address() + range.start,
            self.device_address() + range.start,
        );
        let (to, from) = if direction == Direction::Upload {
            (device, host)
        } else {
            (host, device)
        };
        let (row_bytes, pitch) = (
            self.extent.width * self.layout.element_bytes,
            self.extent.pitch_bytes,
        );
        // A linear copy is the faster one, unless much of it would be padding.
        if pitch - row_bytes > pitch / 32 {
            return Transfer {
                direction,
                to,
                from,
                bytes: row_bytes,
                rows: range.len() / pitch,
                to_pitch: pitch,
                from_pitch: pitch,
            };
        }
        Transfer::linear(direction, to, from, range.len())
    }
}
