//! Finding the room that an ordinary value needs, before any of it is stored.

use std::slice::IterMut;

use super::buffer::Incoming;
use super::nest::next_field;
use super::{Buffer, Contents, Sink, Source};
use crate::Result;
use crate::schema::{Role, Size};

/// Gives each buffer its [`Incoming`].
pub(crate) struct Measure<'a> {
    buffers: IterMut<'a, Buffer>,
    with_capacity: bool,
    outgrown: bool,
    outcome: Result<()>,
}

impl<'a> Measure<'a> {
    pub fn new(buffers: &'a mut [Buffer], with_capacity: bool) -> Self {
        Self {
            buffers: buffers.iter_mut(),
            with_capacity,
            outgrown: false,
            outcome: Ok(()),
        }
    }

    /// Whether some buffer lacks room.
    pub fn finish(self) -> Result<bool> {
        self.outcome.map(|()| self.outgrown)
    }

    #[inline]
    fn set_incoming(&mut self, buffer: &mut Buffer, size: Size, capacity: usize, fills: bool) {
        let extent = buffer.extent;
        if extent.present && extent.size() == size && !self.with_capacity && buffer.layout.is_linear
        {
            buffer.incoming = Incoming {
                extent,
                bytes: extent.bytes(),
                fills,
            };
        } else {
            self.set_new_incoming(buffer, size, capacity, fills);
        }
        self.outgrown |= buffer.incoming.bytes > buffer.reserved;
    }

    #[inline(never)]
    fn set_new_incoming(&mut self, buffer: &mut Buffer, size: Size, capacity: usize, fills: bool) {
        let width = if self.with_capacity {
            capacity.max(size.width)
        } else {
            size.width
        };
        let measured = buffer.layout.extent_of(size).and_then(|extent| {
            let bytes = buffer.layout.extent_of(Size { width, ..size })?.bytes();
            Ok(Incoming {
                extent,
                bytes,
                fills,
            })
        });
        buffer.incoming = measured.unwrap_or_else(|error| {
            self.outcome = Err(error.during(&buffer.layout.name));
            Incoming::default()
        });
    }

    #[inline(never)]
    fn measure_levels(
        &mut self,
        top: &mut Buffer,
        below: &mut [Buffer],
        source: Option<Source<'_>>,
    ) {
        let items = source.and_then(|source| match source.contents {
            Contents::Nest(items) => Some(items),
            _ => None,
        });
        match top.nest.tally(items) {
            Ok(tallies) => (below.iter_mut().zip(tallies)).for_each(|(buffer, tally)| {
                self.set_incoming(buffer, Size::row(tally.len), tally.capacity, false)
            }),
            Err(error) => self.outcome = Err(error.during(&top.layout.name)),
        }
    }
}

impl Sink for Measure<'_> {
    const IS_MEASURING: bool = true;

    fn value(&mut self, _offset: usize, _bytes: &[u8]) {}

    fn zero(&mut self, _offset: usize, _bytes: usize) {}

    fn buffer(&mut self, source: Option<Source<'_>>) {
        let (buffer, below) = next_field(&mut self.buffers);
        if let Some(source) = &source {
            let has_elements = matches!(source.contents, Contents::Bytes(_) | Contents::Encode(_));
            self.set_incoming(
                buffer,
                source.size,
                source.capacity,
                has_elements && buffer.layout.role != Role::Output,
            );
        } else {
            buffer.incoming = Incoming::default();
        }
        if !below.is_empty() {
            self.measure_levels(buffer, below, source);
        }
    }
}
