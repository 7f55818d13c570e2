//! Naming one field, or a range of it, and copying just that.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use super::placement::submit_transfer;
use super::{Access, HEADER, Kind, Tear, Twin};
use crate::backend::{Direction, Op};
use crate::{Error, ErrorKind, Result, Stream};

/// One field of a mirror, or a range of it.
///
/// Methods such as [`copy_part_to_host`](crate::Mirrored::copy_part_to_host) take a closure that
/// picks one by name: `|f| f.images.range(..100)`.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    place: Place,
    range: (Bound<usize>, Bound<usize>),
    overwrite: bool,
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Value(usize),
    Buffer(usize),
}

impl Part {
    /// Only these elements of a buffer, or these rows of an image. They are checked when used.
    #[must_use]
    pub fn range(self, range: impl RangeBounds<usize>) -> Self {
        Self {
            range: (range.start_bound().cloned(), range.end_bound().cloned()),
            ..self
        }
    }

    /// Lets a copy of this part discard the other side's changes to it.
    #[must_use]
    pub fn overwrite(self) -> Self {
        Self {
            overwrite: true,
            ..self
        }
    }
}

/// A [`Part`] that is an image of `T`.
pub struct ImagePart<T>(Part, PhantomData<fn() -> T>);

impl<T> ImagePart<T> {
    pub(crate) fn new(part: Part) -> Self {
        Self(part, PhantomData)
    }

    /// Only these rows.
    #[must_use]
    pub fn rows(self, rows: impl RangeBounds<usize>) -> Part {
        self.0.range(rows)
    }
}

impl<T> From<ImagePart<T>> for Part {
    fn from(image: ImagePart<T>) -> Self {
        image.0
    }
}

impl<T> fmt::Debug for ImagePart<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Numbers the fields of a type in the order of its plan.
#[derive(Default)]
pub struct PartCursor {
    values: usize,
    buffers: usize,
}

impl PartCursor {
    /// The next plain value.
    pub fn value(&mut self) -> Part {
        self.values += 1;
        whole(Place::Value(self.values - 1))
    }

    pub(crate) fn buffer(&mut self) -> Part {
        self.buffers += 1;
        whole(Place::Buffer(self.buffers))
    }
}

fn whole(place: Place) -> Part {
    Part {
        place,
        range: (Bound::Unbounded, Bound::Unbounded),
        overwrite: false,
    }
}

impl Twin {
    /// The buffer that holds a part, and its bytes there, by the host's lengths.
    pub(super) fn locate(&self, part: Part) -> Result<(usize, Range<usize>)> {
        let foreign =
            || Error::invalid_argument("the part was taken from a mirror of another type");
        let index = match part.place {
            Place::Value(index) => {
                let value = self.values.get(index).ok_or_else(foreign)?;
                return match part.range {
                    (Bound::Unbounded, Bound::Unbounded) => Ok((HEADER, value.bytes.clone())),
                    _ => Err(Error::invalid_argument(format!(
                        "{} is not a buffer, so it has no ranges",
                        value.name
                    ))),
                };
            }
            Place::Buffer(index) => index,
        };
        let buffer = self.buffers.get(index).ok_or_else(foreign)?;
        let (len, step) = match buffer.layout.kind {
            Kind::Pitched => (buffer.extent.rows, buffer.extent.pitch_bytes),
            Kind::Linear | Kind::DeviceOnly => (buffer.extent.width, buffer.layout.element_bytes),
        };
        let range = crate::field::resolve(part.range, len)
            .map_err(|error| error.during(&buffer.layout.name))?;
        Ok((index, range.start * step..range.end * step))
    }

    /// Refuses an image, whose padding would be copied along with its rows.
    #[cfg(feature = "opengl")]
    pub fn check_linear(&self, part: Part) -> Result<()> {
        let layout = &self.buffers[self.locate(part)?.0].layout;
        match layout.kind {
            Kind::Pitched => Err(Error::invalid_argument(format!(
                "{} is an image, not a linear buffer",
                layout.name
            ))),
            Kind::Linear | Kind::DeviceOnly => Ok(()),
        }
    }

    fn locate_hosted(&mut self, part: Part, stream: &Stream) -> Result<(usize, Range<usize>)> {
        self.context.admit(stream, "mirror")?;
        self.check_whole(Tear::Host)?;
        self.settle();
        let (index, bytes) = self.locate(part)?;
        if !self.buffers[index].is_hosted() {
            let name = &self.buffers[index].layout.name;
            return Err(Error::invalid_argument(format!(
                "{name} is device-only, so it has no pinned twin to copy"
            )));
        }
        Ok((index, bytes))
    }

    fn would_lose(&self, index: usize, bytes: &Range<usize>, side: &str) -> Error {
        let name = self.name(index, |value| value == bytes);
        let message = format!(
            "the copy would lose changes to {name} on the {side}; to allow that, use `Part::overwrite`"
        );
        Error::new(ErrorKind::Conflict, message)
    }

    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn copy_part_to_device(&mut self, part: Part, stream: &Stream) -> Result<()> {
        let (index, bytes) = self.locate_hosted(part, stream)?;
        self.hazards.check_loans(Access::Write)?;
        if !part.overwrite && self.buffers[index].unfetched.overlaps(&bytes) {
            return Err(self.would_lose(index, &bytes, "device"));
        }
        if index == HEADER {
            // The value is read on the host, for the shadow.
            self.hazards
                .download()
                .into_iter()
                .try_for_each(|download| download.wait())?;
        }
        self.buffers[index].unfetched.remove(bytes.clone());
        self.buffers[index].unsent.add(bytes.clone());
        if self.incomplete || self.is_reshaped() {
            // SAFETY: the caller's promise.
            return unsafe { self.copy_to_device(stream, false) };
        }
        self.write_device(stream, |twin, reads_pinned| {
            let buffer = &mut twin.buffers[index];
            *reads_pinned = true;
            // SAFETY: `write_device` orders and records, and both sides have the same extent.
            unsafe { submit_transfer(stream, buffer.transfer(Direction::Upload, bytes.clone())) }?;
            buffer.unsent.remove(bytes.clone());
            if index == HEADER {
                twin.shadow.take_values(buffer, &twin.value_bytes, bytes);
            }
            Ok(())
        })
    }

    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn copy_part_to_host(&mut self, part: Part, stream: &Stream) -> Result<()> {
        let (index, bytes) = self.locate_hosted(part, stream)?;
        self.complete(stream)?;
        if !part.overwrite && self.buffers[index].unsent.overlaps(&bytes) {
            return Err(self.would_lose(index, &bytes, "host"));
        }
        self.check_on_device(index, &bytes)?;
        self.write_host(stream, |twin| {
            let buffer = &mut twin.buffers[index];
            // SAFETY: `write_host` orders and records, there is no view, and both sides hold the bytes.
            unsafe {
                submit_transfer(stream, buffer.transfer(Direction::Download, bytes.clone()))
            }?;
            buffer.unsent.remove(bytes.clone());
            buffer.unfetched.remove(bytes.clone());
            if index == HEADER {
                twin.shadow.unknown.remove(bytes.clone());
                twin.shadow.arriving.add(bytes);
            }
            Ok(())
        })
    }

    /// Refuses bytes that the device twin does not have yet.
    fn check_on_device(&self, index: usize, bytes: &Range<usize>) -> Result<()> {
        let buffer = &self.buffers[index];
        let same_rows =
            buffer.layout.kind != Kind::Pitched || buffer.extent == buffer.device_extent;
        if bytes.is_empty() || (same_rows && bytes.end <= buffer.device_extent.bytes()) {
            return Ok(());
        }
        let message = format!(
            "{} was resized on the host: call `copy_to_device` first",
            buffer.layout.name
        );
        Err(Error::new(ErrorKind::Conflict, message))
    }

    /// Locates a part, and sees to it that the device twin has it.
    pub(super) fn ready_part(
        &mut self,
        part: Part,
        stream: &Stream,
    ) -> Result<(usize, Range<usize>)> {
        self.context.admit(stream, "mirror")?;
        self.check_whole(Tear::Both)?;
        let (index, bytes) = self.locate(part)?;
        self.complete(stream)?;
        self.check_on_device(index, &bytes)?;
        Ok((index, bytes))
    }

    /// Lets `work` queue a read or an overwrite of a part, given its device address and size.
    /// `work` runs no code of the user's, and either succeeds or changes nothing.
    pub fn with_part(
        &mut self,
        part: Part,
        access: Access,
        stream: &Stream,
        work: impl FnOnce(usize, usize) -> Result<()>,
    ) -> Result<()> {
        let (index, bytes) = self.ready_part(part, stream)?;
        if access == Access::Read {
            self.check_sent(Some((index, &bytes)))?;
        }
        if bytes.is_empty() {
            return Ok(());
        }
        self.hazards.order(stream, access)?;
        let result = work(
            self.buffers[index].device_address() + bytes.start,
            bytes.len(),
        );
        self.hazards
            .record(stream, stream.timeline().mark_foreign_work(), access);
        if result.is_ok() && access == Access::Write {
            self.buffers[index].unsent.remove(bytes.clone());
            self.note_device_write(index, bytes);
        }
        result
    }

    pub fn zero(&mut self, part: Part, stream: &Stream) -> Result<()> {
        // SAFETY: `with_part` orders and records, and gives bytes of the device twin.
        let submit =
            |address, bytes| unsafe { stream.timeline().submit(Op::Zero { address, bytes }, &[]) };
        self.with_part(part, Access::Write, stream, submit)?;
        if let (HEADER, bytes) = self.locate(part)? {
            self.shadow.bytes[bytes.clone()].fill(0);
            self.shadow.unknown.remove(bytes);
        }
        Ok(())
    }
}
