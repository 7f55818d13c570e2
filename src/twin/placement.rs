//! Finding room for buffers, on the host and on the device.

use smallvec::SmallVec;

use super::transfers::{SMALL_BYTES, submit_transfer};
use super::{Access, Buffer, HEADER, Scope, Twin};
use crate::backend::{Direction, Op, Space, Transfer};
use crate::memory::{Block, Region};
use crate::{Result, Stream};

/// Whether a buffer may keep more room than it is to have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    Roomy,
    Tight,
}

impl Fit {
    fn accepts(self, capacity: usize, wanted: usize) -> bool {
        capacity == wanted || (capacity > wanted && self == Self::Roomy)
    }
}

impl Buffer {
    /// The room that it is to have on the device, if it lies in no arena.
    fn device_capacity(&self) -> usize {
        if self.device_lacked_room {
            self.extent.bytes()
        } else {
            self.reserved
        }
    }
}

impl Twin {
    /// Gives each buffer the capacity in `wanted`, and gathers the small ones in the arena.
    /// Contents are kept, also on failure. If something has to move, it waits for the transfers.
    ///
    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub(super) unsafe fn arrange_host(
        &mut self,
        fit: Fit,
        wanted: impl Fn(usize, &Buffer) -> usize,
    ) -> Result<()> {
        let in_arena = |index, buffer: &Buffer| {
            // What a kernel of its own fetches gains nothing there.
            let may = || {
                buffer.is_pinned()
                    && (buffer.layout.is_linear || !buffer.layout.kind.is_counted_on_device())
            };
            index == HEADER || (wanted(index, buffer) <= SMALL_BYTES && may())
        };
        let mut repack = false;
        for (index, buffer) in self.buffers.iter_mut().enumerate() {
            let capacity = wanted(index, buffer);
            if in_arena(index, buffer) {
                let stays = |own: &Region| {
                    own.is_in(self.host_arena.as_ref()) && fit.accepts(own.capacity, capacity)
                };
                repack |= !buffer.host.as_ref().is_some_and(stays);
            } else if !buffer.is_pinned() {
                buffer.reserved = capacity;
            } else if !fit.accepts(buffer.reserved, capacity) {
                self.hazards.wait_for_transfers(Scope::WHOLE)?;
                // Only a twin that is being made has no arena. It is dropped unless its store ends.
                let region = match self.host_arena.is_none()
                    && buffer.incoming.fills
                    && buffer.layout.columns.is_empty()
                {
                    true => Region::to_fill(
                        &self.context,
                        buffer.incoming.extent.bytes(),
                        capacity,
                        buffer.layout.align,
                    ),
                    false => buffer.new_host(&self.context, capacity),
                }?;
                // SAFETY: there is no view, and now no transfer.
                unsafe { buffer.move_host(region) };
            }
        }
        if !repack {
            return Ok(());
        }

        self.check_loans(Scope::WHOLE, Access::Write)?;
        let (mut places, mut end, mut align) = (SmallVec::<[_; 8]>::new(), 0usize, 1);
        for &index in &self.arena_order {
            let buffer = &self.buffers[index];
            if in_arena(index, buffer) {
                let (offset, capacity) = (
                    end.next_multiple_of(buffer.layout.align),
                    wanted(index, buffer),
                );
                places.push((index, offset, capacity));
                (end, align) = (offset + capacity, align.max(buffer.layout.align));
            }
        }
        let block = Block::new(&self.context, Space::Pinned, end, align)?;
        self.hazards.wait_for_transfers(Scope::WHOLE)?;
        for (index, offset, capacity) in places {
            // SAFETY: there is no view, and now no transfer.
            unsafe {
                self.buffers[index].move_host(Region::within(block.clone(), offset, capacity))
            };
        }
        self.retire_device_arena();
        (self.host_arena, self.arena_bytes) = (Some(block), end);
        Ok(())
    }

    #[inline]
    fn must_move(&self, buffer: &Buffer, fit: Fit) -> bool {
        if buffer
            .host
            .as_ref()
            .is_some_and(|host| host.is_in(self.host_arena.as_ref()))
        {
            return !(buffer.device.as_ref())
                .is_some_and(|own| own.is_in(self.device_arena.as_ref()));
        }
        !fit.accepts(
            buffer.device.as_ref().map_or(0, |own| own.capacity),
            buffer.device_capacity(),
        )
    }

    /// A scope that holds all the buffers which lack their memory on the device, if there are any.
    #[inline]
    pub(super) fn moving(&self, fit: Fit) -> Option<Scope> {
        let mut moving = self
            .buffers
            .iter()
            .enumerate()
            .filter(|(_, buffer)| self.must_move(buffer, fit));
        Some(match moving.next()? {
            (HEADER, _) => Scope::WHOLE,
            (_, first) => Scope {
                start: first.layout.slot,
                end: moving.next_back().map_or(first, |last| last.1).layout.slot + 1,
            },
        })
    }

    /// Gives each buffer its capacity on the device, keeping contents, also on failure. It never waits:
    /// memory that is left goes when the work that uses it is over.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` to write what is [`moving`](Self::moving), and will record that.
    pub(super) unsafe fn arrange_device(&mut self, stream: &Stream, fit: Fit) -> Result<()> {
        for index in 0..self.buffers.len() {
            if self.must_move(&self.buffers[index], fit) {
                let slot = self.buffers[index].layout.slot;
                let scope = if index == HEADER {
                    Scope::WHOLE
                } else {
                    Scope::slot(slot)
                };
                self.check_loans(scope, Access::Write)?;
                let region = self.new_device(index, stream)?;
                // SAFETY: the caller has ordered the stream to write this buffer, and will record that.
                unsafe { self.move_device(index, scope, region, stream) }?;
            }
        }
        Ok(())
    }

    fn new_device(&mut self, index: usize, stream: &Stream) -> Result<Region> {
        let buffer = &self.buffers[index];
        let Some(host) = buffer
            .host
            .as_ref()
            .filter(|host| host.is_in(self.host_arena.as_ref()))
        else {
            let region = Region::new(
                &self.context,
                Space::Device,
                buffer.device_capacity(),
                buffer.layout.align,
            );
            return region.inspect_err(|_| self.buffers[index].device_lacked_room = true);
        };
        let offset = host.offset();
        let block = match &self.device_arena {
            Some(block) => block.clone(),
            None => {
                let arena = self.new_device_arena()?;
                // SAFETY: the block is new, and is kept with the header's work. Zeroing it lets a
                // download span the spare capacity of buffers.
                unsafe { stream.timeline().submit(zero(&arena), &[]) }?;
                self.device_arena.insert(arena.block).clone()
            }
        };
        Ok(Region::within(block, offset, self.buffers[index].reserved))
    }

    fn new_device_arena(&self) -> Result<Region> {
        let aligns = self.plan.layouts.iter().map(|layout| layout.align);
        let align = aligns.fold(1, usize::max);
        Region::new(&self.context, Space::Device, self.arena_bytes, align)
    }

    /// Gives a new mirror its arena on the device without zeroing that, and says so, if sending the whole
    /// mirror will write every byte that a buffer has there. That saves a call to the driver.
    ///
    /// If the upload then fails, the caller must [`retire_device_arena`](Self::retire_device_arena).
    pub(super) fn place_arena_to_overwrite(&mut self) -> Result<bool> {
        let is_in_arena = |buffer: &&Buffer| {
            (buffer.host.as_ref()).is_some_and(|host| host.is_in(self.host_arena.as_ref()))
        };
        let is_sent_whole = |buffer: &Buffer| {
            buffer.layout.is_linear
                && buffer.is_transferred(Direction::Upload)
                && buffer.unsent.gaps(0..buffer.reserved).next().is_none()
        };
        let is_new = self.device_arena.is_none() && self.buffers[HEADER].device.is_none();
        let mut others = self.buffers[HEADER + 1..].iter().filter(is_in_arena);
        if !is_new || self.host_arena.is_none() || !others.all(is_sent_whole) {
            return Ok(false);
        }
        self.device_arena = Some(self.new_device_arena()?.block);
        let header = &mut self.buffers[HEADER];
        header.unsent.set(0..header.extent.bytes());
        Ok(true)
    }

    /// Has the next upload move the small buffers into a new arena on the device.
    pub(super) fn retire_device_arena(&mut self) {
        if let Some(old) = self.device_arena.take() {
            self.hazards.retire(old);
        }
    }

    /// # Safety
    ///
    /// The region is unused. The caller has ordered `stream` to write the scope, and will record that.
    unsafe fn move_device(
        &mut self,
        index: usize,
        scope: Scope,
        region: Region,
        stream: &Stream,
    ) -> Result<()> {
        let buffer = &mut self.buffers[index];
        let (layout, context) = (
            buffer.layout,
            Direction::FromContext(self.context.backend().handle()),
        );
        let kept = Transfer::linear(
            context,
            region.address(),
            buffer.device_address(),
            buffer.device_bytes,
        );
        // What is not uploaded must neither show an earlier mirror's bytes, nor the driver's.
        let is_uploaded =
            layout.role.takes_contents() && (buffer.is_pinned() || buffer.incoming.fills);
        let zeroed =
            match layout.kind.is_counted_on_device() || !(buffer.is_pinned() || is_uploaded) {
                _ if region.is_in(self.device_arena.as_ref()) => None,
                true => Some(zero(&region)),
                false => region.zero_stale_bytes(if layout.is_linear && is_uploaded {
                    buffer.extent.bytes()
                } else {
                    0
                }),
            };
        // SAFETY: the new region is unused, and both are kept until the stream has passed this.
        let filled = unsafe {
            let zeroed = zeroed.map_or(Ok(()), |zero| stream.timeline().submit(zero, &[]));
            zeroed.and_then(|()| submit_transfer(stream, kept))
        };
        let left = match filled {
            Ok(()) => {
                buffer.described = false;
                (
                    buffer.device.replace(region),
                    std::mem::take(&mut buffer.textures),
                )
            }
            Err(_) => (Some(region), Default::default()),
        };
        if left.0.is_some() || !left.1.is_empty() {
            if kept.bytes > 0 || filled.is_err() {
                (self.hazards).record(stream, stream.timeline().mark(), scope, Access::Write);
            }
            // The textures go first, since they read the memory.
            self.hazards.retire((left.1, left.0));
        }
        filled
    }
}

/// A block has at least one byte.
fn zero(region: &Region) -> Op {
    Op::Zero {
        address: region.address(),
        bytes: region.capacity.max(1),
    }
}
