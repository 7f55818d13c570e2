//! Handing out the fields of the pinned twin, to read.

use std::marker::PhantomData;
use std::slice::IterMut;

use bytemuck::Pod;

use super::check::invalid_element;
use super::nest::{Level, next_field};
use super::read_buffer::{DeviceReads, ReadBuffer};
use super::{Buffer, Check, HEADER, Part, Plan, Reading, Row, Twin, Window, invalid_value};
use crate::schema::{Counts, Extent};
use crate::{Error, ErrorKind, Result};

const ONCE: &str = "a part is read once";

impl Twin {
    /// Lets `read` take a part, given its offset.
    ///
    /// # Safety
    ///
    /// The part is current for this reading, and `read` meets the values and buffers that it was planned for.
    /// Unless it is loaded, nothing changes, moves or frees its pinned bytes during `'a`, apart from descriptors.
    /// If it is, `'a` ends with the call.
    #[inline]
    pub unsafe fn read<'a, R>(
        &mut self,
        part: Part,
        reading: Reading,
        read: impl FnOnce(&mut Reader<'_, 'a>, usize) -> Result<R>,
    ) -> Result<R> {
        let (mut read, mut found) = (Some(read), None);
        let mut keep = |reader: &mut Reader<'_, 'a>, offset| {
            found = Some(read.take().expect(ONCE)(reader, offset)?);
            Ok(())
        };
        // SAFETY: the caller's promises are passed on.
        unsafe { self.read_with(part, reading, &mut keep) }?;
        Ok(found.expect(ONCE))
    }

    /// The same without a result, so that it is compiled once for all types.
    ///
    /// # Safety
    ///
    /// As for [`read`](Self::read).
    #[inline]
    pub unsafe fn read_with<'a>(
        &mut self,
        part: Part,
        reading: Reading,
        read: &mut dyn FnMut(&mut Reader<'_, 'a>, usize) -> Result<()>,
    ) -> Result<()> {
        let place = self.locate(part)?;
        let (offset, own) = (
            self.plan.header_of(place.scope).start,
            self.plan.buffers_of(place.scope),
        );
        let mut device = DeviceReads::new(&self.context, &mut self.transfer_stream);
        let mut reader = Reader {
            record: self.buffers[HEADER].host_bytes(0..self.buffers[HEADER].extent.bytes()),
            buffers: Buffers::OfHeader(Fields {
                rest: self.buffers[own].iter_mut(),
                twin: Some((self.plan, &mut device)),
                window: place.window.as_ref(),
                reading,
            }),
            view: PhantomData,
        };
        let result = read(&mut reader, offset);
        self.found_invalid |= result
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::InvalidValue);
        result
    }
}

/// Hands out the fields of a view that reads the pinned twin during `'a`.
pub struct Reader<'t, 'a> {
    /// The header, or an element. Nothing changes its values during `'a`.
    record: *const [u8],
    buffers: Buffers<'t, 'a>,
    view: PhantomData<&'a [u8]>,
}

/// The buffers that a reader has not met yet.
enum Buffers<'t, 'a> {
    OfHeader(Fields<'t>),
    OfElement {
        rest: &'a [Level],
        row: usize,
        checked: bool,
    },
}

struct Fields<'t> {
    rest: IterMut<'t, Buffer>,
    /// A section has none of this.
    twin: Option<(
        &'static Plan,
        &'t mut (dyn super::read_buffer::ReadDevice + 't),
    )>,
    window: Option<&'t Window>,
    reading: Reading,
}

impl Fields<'_> {
    /// Apart from [`Reader::row`], which a loop over elements inlines.
    ///
    /// # Safety
    ///
    /// As for [`ReadBuffer::row`].
    #[inline(never)]
    unsafe fn row<'a>(
        &mut self,
        check: impl FnOnce(Row<'a>, Check<'_>) -> Result<()>,
    ) -> Result<Row<'a>> {
        let mut shown = self.next();
        // SAFETY: the caller keeps the buffer as it is during `'a`.
        let row = unsafe { shown.row() }?;
        shown.check(|unchecked| check(row, unchecked)).map(|()| row)
    }

    #[inline]
    fn next(&mut self) -> ReadBuffer<'_> {
        let (buffer, below) = next_field(&mut self.rest);
        let device = self.twin.as_mut().map(|(_, device)| &mut **device as _);
        ReadBuffer {
            buffer,
            below,
            window: self.window,
            reading: self.reading,
            device,
        }
    }
}

impl<'a> Row<'a> {
    /// A reader of the element at `index`.
    #[inline]
    pub fn element(&self, index: usize) -> Reader<'a, 'a> {
        let place = self.locate(index);
        // SAFETY: a row's elements stay in place and unchanged during `'a`, and its levels know where
        // their bytes are.
        unsafe { Reader::of_element(place.record, place.levels, place.row, place.checked) }
    }
}

impl<'t, 'a> Reader<'t, 'a> {
    /// # Safety
    ///
    /// During `'a` nothing changes, moves or frees the field's values and buffers, which are pinned.
    pub(super) unsafe fn of_section(header: &Buffer, buffers: &'t mut [Buffer]) -> Self {
        let fields = Fields {
            rest: buffers.iter_mut(),
            twin: None,
            window: None,
            reading: Reading::View,
        };
        Self {
            record: header.host_bytes(0..header.extent.bytes()),
            buffers: Buffers::OfHeader(fields),
            view: PhantomData,
        }
    }

    /// A reader of the element that has this row in each of the `levels`.
    ///
    /// # Safety
    ///
    /// During `'a` nothing changes, moves or frees the element's values and rows, and the levels know
    /// where their pinned bytes are.
    #[inline]
    unsafe fn of_element(
        record: *const [u8],
        levels: &'a [Level],
        row: usize,
        checked: bool,
    ) -> Self {
        Self {
            record,
            buffers: Buffers::OfElement {
                rest: levels,
                row,
                checked,
            },
            view: PhantomData,
        }
    }

    /// A reader of something without buffers.
    #[inline]
    pub(crate) fn over(bytes: &'a [u8]) -> Self {
        // SAFETY: the bytes are borrowed for `'a`.
        unsafe { Self::of_element(bytes, &[], 0, false) }
    }

    /// The plain value at this offset.
    #[inline]
    pub fn value<T: Pod>(&self, offset: usize) -> T {
        assert!(self.record.len().checked_sub(offset) >= Some(size_of::<T>()));
        // SAFETY: the bytes lie in the record, any bytes make a `Pod`, and `Field` asks only for values.
        unsafe { self.record.byte_add(offset).cast::<T>().read_unaligned() }
    }

    /// The error for the field at this offset, which holds `cause`.
    /// It is inlined, so that an element's reader need not exist in memory.
    #[inline(always)]
    pub fn invalid(&self, offset: usize, cause: Error) -> Error {
        match &self.buffers {
            Buffers::OfHeader(Fields {
                twin: Some((plan, _)),
                ..
            }) => invalid_value(plan.name_at(offset), cause),
            _ => cause,
        }
    }

    /// Names the next buffer in the errors of its elements, which are given with their indices.
    #[inline]
    pub(crate) fn element_error_namer(&self) -> impl Fn(usize, Error) -> Error + Sync + use<> {
        let name = match &self.buffers {
            Buffers::OfHeader(fields) => Some(&*fields.rest.as_slice()[0].layout.name),
            Buffers::OfElement { .. } => None,
        };
        move |index, cause| match cause.kind() {
            ErrorKind::InvalidValue => invalid_element(name, index, cause),
            _ => cause,
        }
    }

    /// Passes over the buffers of a field.
    #[inline]
    pub fn skip(&mut self, counts: Counts) {
        match &mut self.buffers {
            Buffers::OfHeader(fields) => (0..counts.levels).for_each(|_| _ = fields.rest.next()),
            Buffers::OfElement { rest, .. } => *rest = &rest[counts.levels..],
        }
    }

    /// The extent of the next buffer, which is left to be read. Of a row, only its presence.
    #[inline]
    pub(crate) fn peek(&self) -> Extent {
        match &self.buffers {
            Buffers::OfHeader(fields) => fields.rest.as_slice()[0].extent,
            Buffers::OfElement { rest, row, .. } => Extent {
                present: rest[0].is_present(*row),
                ..Extent::default()
            },
        }
    }

    /// Whether a load makes a new value, and so needs the resident buffers too.
    pub(crate) fn loads_all(&self) -> bool {
        matches!(&self.buffers, Buffers::OfHeader(fields) if fields.reading == Reading::LoadAll)
    }

    /// Lets `load` make a new value of the next field, while a load updates the others.
    pub(crate) fn load_all<R>(&mut self, load: impl FnOnce(&mut Self) -> R) -> R {
        let Buffers::OfHeader(
            fields @ Fields {
                reading: Reading::Load,
                ..
            },
        ) = &mut self.buffers
        else {
            return load(self);
        };
        fields.reading = Reading::LoadAll;
        let result = load(self);
        if let Buffers::OfHeader(fields) = &mut self.buffers {
            fields.reading = Reading::Load;
        }
        result
    }

    /// The next buffer's extent and bytes, for a field that cannot lie in an element. `check` makes sure
    /// that they are valid.
    pub(crate) fn buffer(
        &mut self,
        check: impl FnOnce(Extent, &'a [u8], Check<'_>) -> Result<()>,
    ) -> Result<(Extent, &'a [u8])> {
        let Buffers::OfHeader(fields) = &mut self.buffers else {
            unreachable!("an element holds only items");
        };
        let mut shown = fields.next();
        let (extent, bytes) = shown.bytes()?;
        // SAFETY: the reader's maker vouched for the bytes during `'a`.
        let bytes = unsafe { &*bytes };
        shown.check(|unchecked| check(extent, bytes, unchecked))?;
        Ok((extent, bytes))
    }

    /// The next linear buffer. If its elements may be invalid, `check` makes sure that they are not.
    #[inline(always)]
    pub(crate) fn row(
        &mut self,
        check: impl FnOnce(Row<'a>, Check<'_>) -> Result<()>,
    ) -> Result<Row<'a>> {
        let row = match &mut self.buffers {
            Buffers::OfElement { rest, row, checked } => {
                let row = Row::take(rest, *row);
                if !*checked {
                    check(
                        row,
                        Check {
                            name: None,
                            shown: 0..row.len(),
                            unchecked: None,
                            unit_bytes: 0,
                        },
                    )?;
                }
                row
            }
            // SAFETY: the reader's maker vouched for the buffers during `'a`.
            Buffers::OfHeader(fields) => unsafe { fields.row(check) }?,
        };
        Ok(row.checked())
    }

    /// Whether it reads a field of the mirror itself, and not of an element.
    #[inline]
    pub(crate) fn is_of_header(&self) -> bool {
        matches!(self.buffers, Buffers::OfHeader(_))
    }

    /// Copies the next linear buffer, whose elements are always valid, to the bytes that `target` gives for its length.
    #[inline]
    pub(crate) fn copy_out<'o>(
        &mut self,
        target: impl FnOnce(usize) -> &'o mut [u8],
    ) -> Result<()> {
        match &mut self.buffers {
            Buffers::OfElement { rest, row, .. } => {
                let row = Row::take(rest, *row);
                crate::staging::copy(target(row.len()), row.bytes());
                Ok(())
            }
            Buffers::OfHeader(fields) => {
                let mut shown = fields.next();
                let to = target(shown.extent().width);
                shown.copy_out(to)
            }
        }
    }
}
