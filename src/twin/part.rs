//! Naming one field, or a range of it, and copying just that.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use super::nest::Pieces;
use super::{Access, Buffer, HEADER, Holds, Kind, Tear, Twin};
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
    /// The range counts a volume's layers, and not its rows.
    in_layers: bool,
    overwrite: bool,
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Value(usize),
    Buffer(usize),
    /// A buffer, and one of its columns.
    Column(usize, usize),
}

impl Part {
    /// Only these elements of a buffer, or these rows of an image. They are checked when used.
    #[must_use]
    pub fn range(self, range: impl RangeBounds<usize>) -> Self {
        Self {
            range: (range.start_bound().cloned(), range.end_bound().cloned()),
            in_layers: false,
            ..self
        }
    }

    /// One column of this buffer.
    pub(crate) fn column(self, column: usize) -> Self {
        match self.place {
            Place::Buffer(index) => whole(Place::Column(index, column)),
            _ => self,
        }
    }

    pub(super) fn column_index(self) -> Option<usize> {
        match self.place {
            Place::Column(_, column) => Some(column),
            _ => None,
        }
    }

    pub(super) fn is_range_of_rows(self) -> bool {
        !self.in_layers && self.range != (Bound::Unbounded, Bound::Unbounded)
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

/// A [`Part`] that is an image or a volume of `T`.
pub struct ImagePart<T>(Part, PhantomData<fn() -> T>);

impl<T> ImagePart<T> {
    pub(crate) fn new(part: Part) -> Self {
        Self(part, PhantomData)
    }

    /// Only these rows. In a volume, row `y` of layer `z` has the number `z * height + y`.
    #[must_use]
    pub fn rows(self, rows: impl RangeBounds<usize>) -> Part {
        self.0.range(rows)
    }

    /// Only these layers of a volume. An image is one layer.
    #[must_use]
    pub fn layers(self, layers: impl RangeBounds<usize>) -> Part {
        Part {
            in_layers: true,
            ..self.0.range(layers)
        }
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
        in_layers: false,
        overwrite: false,
    }
}

impl Twin {
    /// The buffer that holds a part, and its bytes there, by the host's lengths.
    pub(super) fn locate(&self, part: Part) -> Result<(usize, Range<usize>)> {
        let foreign =
            || Error::invalid_argument("the part was taken from a mirror of another type");
        let whole = part.range == (Bound::Unbounded, Bound::Unbounded);
        let no_ranges =
            |name: &str, reason: &str| Err(Error::invalid_argument(format!("{name} {reason}")));
        let (index, column) = match part.place {
            Place::Value(index) => {
                let value = self.values.get(index).ok_or_else(foreign)?;
                if !whole {
                    return no_ranges(&value.name, "is not a buffer, so it has no ranges");
                }
                return Ok((HEADER, value.bytes.clone()));
            }
            Place::Buffer(index) => (index, None),
            Place::Column(index, column) => (index, Some(column)),
        };
        // A nest's level has no part. Copied alone, it could bring stale pointers to the device.
        let is_field = |buffer: &&Buffer| !buffer.layout.descriptor.is_empty();
        let buffer = self
            .buffers
            .get(index)
            .filter(is_field)
            .ok_or_else(foreign)?;
        let Buffer { layout, extent, .. } = buffer;
        let (start, len, step) = match (layout.kind, column) {
            (_, Some(column)) => {
                let bytes = layout
                    .column_bytes(extent.width)
                    .nth(column)
                    .ok_or_else(foreign)?;
                (bytes.start, extent.width, layout.columns[column])
            }
            (Kind::Columns | Kind::Append, _) if whole => return Ok((index, buffer.tracked())),
            (Kind::Columns, _) => {
                return no_ranges(&layout.name, "is in columns: take a range of one");
            }
            (Kind::Append, _) => {
                return no_ranges(&layout.name, "is an `Append`, so it has no ranges");
            }
            (Kind::Pitched | Kind::Layered, _) if part.in_layers => (
                0,
                extent.depth,
                extent.height.saturating_mul(extent.pitch_bytes),
            ),
            (Kind::Pitched | Kind::Layered, _) => (0, extent.rows(), extent.pitch_bytes),
            (Kind::Linear | Kind::DeviceOnly, _) => (0, extent.width, layout.element_bytes),
        };
        let range = super::resolve(part.range, len).map_err(|error| error.during(&layout.name))?;
        Ok((index, start + range.start * step..start + range.end * step))
    }

    /// The index of a buffer that the part is all of.
    pub(super) fn whole_buffer(&self, part: Part) -> Result<usize> {
        let (index, bytes) = self.locate(part)?;
        let problem = match (part.place, part.range) {
            (Place::Buffer(_), (Bound::Unbounded, Bound::Unbounded)) => return Ok(index),
            (Place::Buffer(_), _) => "a range of",
            (Place::Column(..), _) => "a column of",
            (Place::Value(_), _) => "the plain value in",
        };
        let name = self.name(index, |value| *value == bytes);
        Err(Error::invalid_argument(format!(
            "{problem} {name} is not a whole buffer"
        )))
    }

    /// Refuses a part that is more than elements in a row: its padding or count would be copied too.
    #[cfg(feature = "opengl")]
    pub fn check_linear(&self, part: Part) -> Result<()> {
        let layout = &self.buffers[self.locate(part)?.0].layout;
        let kind = match (layout.kind, part.place) {
            (Kind::Linear | Kind::DeviceOnly, _) | (_, Place::Column(..)) => return Ok(()),
            (Kind::Pitched, _) => "an image",
            (Kind::Layered, _) => "a volume",
            (Kind::Columns, _) => "several columns",
            (Kind::Append, _) => "an `Append`",
        };
        let message = format!("{} is {kind}, not a linear buffer", layout.name);
        Err(Error::invalid_argument(message))
    }

    /// The part's buffer, and the pieces that a copy of it moves.
    fn locate_to_copy(
        &mut self,
        part: Part,
        direction: Direction,
        stream: &Stream,
    ) -> Result<(usize, Pieces)> {
        self.context.admit(stream, "mirror")?;
        self.check_whole(Tear::Host)?;
        self.settle();
        let (top, bytes) = self.locate(part)?;
        let pieces = self.pieces(top, bytes);
        for &(index, _) in &pieces {
            self.buffers[index].check_travels(direction)?;
        }
        Ok((top, pieces))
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
        let (top, pieces) = self.locate_to_copy(part, Direction::Upload, stream)?;
        self.hazards.check_loans(Access::Write)?;
        for (index, bytes) in &pieces {
            if !part.overwrite && self.buffers[*index].unfetched.overlaps(bytes) {
                return Err(self.would_lose(*index, bytes, "device"));
            }
        }
        if top == HEADER {
            // The value is read on the host, for the shadow.
            self.hazards
                .download()
                .into_iter()
                .try_for_each(|download| download.wait())?;
        }
        for (index, bytes) in &pieces {
            self.buffers[*index].unfetched.remove(bytes.clone());
            self.buffers[*index].unsent.add(bytes.clone());
        }
        if self.incomplete || self.is_reshaped() {
            // SAFETY: the caller rules out views with `&mut self`.
            return unsafe { self.copy_to_device(stream, false) };
        }
        let _range = self.trace("upload");
        self.write_device(stream, |twin, reads_pinned| {
            *reads_pinned = true;
            for (index, bytes) in &pieces {
                let buffer = &mut twin.buffers[*index];
                // SAFETY: `write_device` orders and records, and both sides have the same extent.
                unsafe { buffer.carry(stream, Direction::Upload, bytes.clone()) }?;
                buffer.textures.outdate();
                buffer.unsent.remove(bytes.clone());
                if top == HEADER {
                    twin.shadow
                        .take_values(buffer, &twin.value_bytes, bytes.clone());
                }
            }
            Ok(())
        })
    }

    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn copy_part_to_host(&mut self, part: Part, stream: &Stream) -> Result<()> {
        let (top, pieces) = self.locate_to_copy(part, Direction::Download, stream)?;
        self.complete(stream)?;
        self.check_rows_on_device(top)?;
        for (index, bytes) in &pieces {
            if !part.overwrite && self.buffers[*index].unsent.overlaps(bytes) {
                return Err(self.would_lose(*index, bytes, "host"));
            }
            self.check_on_device(*index, bytes)?;
        }
        self.write_host(stream, |twin| {
            for (index, bytes) in &pieces {
                let buffer = &mut twin.buffers[*index];
                // SAFETY: `write_host` orders and records, there is no view, and both sides hold the bytes.
                unsafe { buffer.carry(stream, Direction::Download, bytes.clone()) }?;
                buffer.unsent.remove(bytes.clone());
                buffer.note_fetched(bytes.clone());
                if top == HEADER {
                    twin.shadow.unknown.remove(bytes.clone());
                    twin.shadow.arriving.add(bytes.clone());
                }
            }
            Ok(())
        })
    }

    /// Refuses bytes that the device twin does not have yet.
    fn check_on_device(&self, index: usize, bytes: &Range<usize>) -> Result<()> {
        let buffer = &self.buffers[index];
        if bytes.is_empty()
            || (buffer.sides_correspond() && bytes.end <= buffer.device_extent.bytes())
        {
            return Ok(());
        }
        Err(resized(buffer))
    }

    /// Refuses a nest whose rows lie elsewhere on the device.
    pub(super) fn check_rows_on_device(&self, index: usize) -> Result<()> {
        let buffer = &self.buffers[index];
        if buffer.nest.is_reshaped() {
            return Err(resized(buffer));
        }
        Ok(())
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
        if self.buffers[index].holds != Holds::Values {
            let name = &self.buffers[index].layout.name;
            let message = format!("{name} holds buffers, so it is not one run of elements");
            return Err(Error::invalid_argument(message));
        }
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
        self.with_bytes(index, bytes, access, stream, work)
    }

    /// As [`with_part`](Self::with_part), for bytes that the device twin has.
    fn with_bytes(
        &mut self,
        index: usize,
        bytes: Range<usize>,
        access: Access,
        stream: &Stream,
        work: impl FnOnce(usize, usize) -> Result<()>,
    ) -> Result<()> {
        match access {
            Access::Read => self.check_sent(Some((index, &bytes)))?,
            Access::Write => self.buffers[index].check_writable()?,
        }
        if bytes.is_empty() {
            return Ok(());
        }
        let _range = self.trace(match access {
            Access::Read => "read",
            Access::Write => "write",
        });
        let _field = crate::trace::range(|| self.name(index, |value| *value == bytes).into());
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
        self.context.admit(stream, "mirror")?;
        self.check_whole(Tear::Both)?;
        let (top, bytes) = self.locate(part)?;
        let pieces = self.pieces(top, bytes.clone());
        self.complete(stream)?;
        self.check_rows_on_device(top)?;
        for (index, bytes) in &pieces {
            if self.buffers[*index].holds == Holds::Both {
                let name = &self.buffers[*index].layout.name;
                return Err(Error::invalid_argument(format!(
                    "the elements of {name} hold pointers beside their values, so only a kernel can zero them"
                )));
            }
            self.check_on_device(*index, bytes)?;
        }
        // SAFETY: `with_bytes` orders and records, and gives bytes of the device twin.
        let submit =
            |address, bytes| unsafe { stream.timeline().submit(Op::Zero { address, bytes }, &[]) };
        for (index, bytes) in pieces {
            self.with_bytes(index, bytes, Access::Write, stream, submit)?;
        }
        if top == HEADER {
            self.shadow.bytes[bytes.clone()].fill(0);
            self.shadow.unknown.remove(bytes);
        }
        Ok(())
    }
}

fn resized(buffer: &Buffer) -> Error {
    let name = &buffer.layout.name;
    let message = format!("{name} was resized on the host: call `copy_to_device` first");
    Error::new(ErrorKind::Conflict, message)
}
