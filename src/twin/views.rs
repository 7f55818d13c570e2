//! Handing out the fields of the pinned twin, to read or to edit.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice::IterMut;

use bytemuck::Pod;

use super::nest::{Level, next_field};
use super::{Buffer, Census, Edit, NestEdit, Row, Section, Tear, Twin, Value, next};
use crate::stream::Point;
use crate::{Context, Error, ErrorKind, Result};

impl Twin {
    /// What must be over before [`reader`](Self::reader) is called.
    pub fn pending_download(&self) -> Option<Point> {
        self.hazards.download().cloned()
    }

    /// # Safety
    ///
    /// The [`pending_download`](Self::pending_download) is over, and during `'a` nothing changes,
    /// moves or frees the pinned twin, apart from its descriptors.
    pub unsafe fn reader<'a>(&mut self) -> Result<Reader<'_, 'a>> {
        self.check_whole(Tear::Host)?;
        self.check_fetched()?;
        // SAFETY: the caller has waited for the download.
        unsafe { self.present_outputs() };
        let (header, buffers) = self
            .buffers
            .split_first_mut()
            .expect("a mirror has a header");
        // SAFETY: the caller has waited for the download, and keeps the pinned twin unchanged during
        // `'a`.
        Ok(unsafe { Reader::new(header, &self.values, buffers) })
    }

    /// Waits for the transfers of the pinned twin.
    ///
    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn editor(&mut self) -> Result<Editor<'_>> {
        self.check_whole(Tear::Host)?;
        self.hazards.wait_for_transfers()?;
        self.absorb_values()?;
        self.settle();
        self.unsettled = true;
        self.distrust_descriptors();
        let (header, buffers) = self
            .buffers
            .split_first_mut()
            .expect("a mirror has a header");
        // SAFETY: the caller rules out other views, the transfers were waited for above, and none
        // can start while the mirror is borrowed.
        Ok(unsafe { Editor::new(&self.context, header, &mut self.values, buffers) })
    }
}

pub(crate) fn invalid_value(name: &str, cause: Error) -> Error {
    Error::new(ErrorKind::InvalidValue, format!("{name} holds {cause}"))
}

/// Words the error for a buffer with an invalid value. A row of a level has no name of its own.
#[derive(Clone, Copy)]
pub(crate) struct Blame<'n>(Option<&'n str>);

impl<'n> Blame<'n> {
    pub fn of(buffer: &'n Buffer) -> Self {
        Self(Some(&buffer.layout.name))
    }

    pub fn buffer(self, cause: Error) -> Error {
        match self.0 {
            Some(name) => invalid_value(name, cause),
            None => cause,
        }
    }

    pub fn element(self, index: usize, cause: Error) -> Error {
        match self.0 {
            Some(name) => invalid_value(&format!("element {index} of {name}"), cause),
            None => invalid_value(&format!("a buffer whose element {index}"), cause),
        }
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
    OfHeader {
        values: &'t [Value],
        rest: IterMut<'t, Buffer>,
    },
    OfElement {
        rest: &'a [Level],
        index: usize,
        checked: bool,
    },
}

impl<'t, 'a> Reader<'t, 'a> {
    /// # Safety
    ///
    /// During `'a` nothing changes, moves or frees these values and buffers, apart from descriptors.
    pub(super) unsafe fn new(
        header: &Buffer,
        values: &'t [Value],
        buffers: &'t mut [Buffer],
    ) -> Self {
        Self {
            record: header.host_bytes(0..header.extent.bytes()),
            buffers: Buffers::OfHeader {
                values,
                rest: buffers.iter_mut(),
            },
            view: PhantomData,
        }
    }

    /// A reader of the element whose rows in the `levels` have this index.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new), and the levels know where their pinned bytes are.
    #[inline]
    pub(super) unsafe fn of_element(
        record: *const [u8],
        levels: &'a [Level],
        index: usize,
        checked: bool,
    ) -> Self {
        Self {
            record,
            buffers: Buffers::OfElement {
                rest: levels,
                index,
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

    /// The error for the value at this offset, which holds `cause`.
    #[cold]
    pub fn invalid(&self, offset: usize, cause: Error) -> Error {
        let Buffers::OfHeader { values, .. } = self.buffers else {
            return cause;
        };
        let value = values.iter().find(|value| value.bytes.contains(&offset));
        Blame(value.map(|value| value.name.as_str())).buffer(cause)
    }

    /// Passes over the buffers of an item.
    #[inline]
    pub fn skip(&mut self, census: Census) {
        match &mut self.buffers {
            Buffers::OfHeader { rest, .. } => (0..census.levels).for_each(|_| _ = next(rest)),
            Buffers::OfElement { rest, .. } => *rest = &rest[census.levels..],
        }
    }

    /// Passes over the next buffer if it is absent.
    pub(crate) fn skip_absent(&mut self) -> bool {
        match &mut self.buffers {
            Buffers::OfHeader { rest, .. } if !rest.as_slice()[0].extent.present => {
                _ = next_field(rest)
            }
            Buffers::OfElement { rest, index, .. } if !rest[0].is_present(*index) => {
                _ = Row::take(rest, *index, true)
            }
            _ => return false,
        }
        true
    }

    /// The next buffer and its used bytes, for a field that cannot lie in an element.
    pub(crate) fn buffer(&mut self) -> (&'t mut Buffer, &'a [u8]) {
        let Buffers::OfHeader { rest, .. } = &mut self.buffers else {
            unreachable!("an element holds only items");
        };
        let (buffer, below) = next_field(rest);
        let bytes = if buffer.is_hosted() && below.is_empty() {
            // SAFETY: the reader's maker vouched for the bytes during `'a`.
            unsafe { &*buffer.host_bytes(0..buffer.extent.bytes()) }
        } else {
            &[]
        };
        (buffer, bytes)
    }

    /// Lets `view` make a view of the next linear buffer. If that succeeds, its elements are valid.
    #[inline]
    pub(crate) fn row<V>(
        &mut self,
        view: impl FnOnce(Row<'a>, Blame<'_>) -> Result<V>,
    ) -> Result<V> {
        match &mut self.buffers {
            Buffers::OfElement {
                rest,
                index,
                checked,
            } => view(Row::take(rest, *index, *checked), Blame(None)),
            Buffers::OfHeader { rest, .. } => {
                let (top, below) = next_field(rest);
                // SAFETY: the reader's maker vouched for the buffers during `'a`.
                let view = view(unsafe { Row::of(top, below) }, Blame::of(top))?;
                std::iter::once(top)
                    .chain(below)
                    .for_each(|buffer| buffer.validated = true);
                Ok(view)
            }
        }
    }
}

/// Hands out the fields of a view that has the pinned twin to itself during `'a`.
pub struct Editor<'a> {
    context: &'a Context,
    header: &'a Buffer,
    values: IterMut<'a, Value>,
    buffers: IterMut<'a, Buffer>,
}

impl<'a> Editor<'a> {
    /// # Safety
    ///
    /// During `'a` no other view of these values and buffers exists, and no transfer is in flight.
    pub(super) unsafe fn new(
        context: &'a Context,
        header: &'a Buffer,
        values: &'a mut [Value],
        buffers: &'a mut [Buffer],
    ) -> Self {
        Self {
            context,
            header,
            values: values.iter_mut(),
            buffers: buffers.iter_mut(),
        }
    }

    /// The next plain value's name, its bytes, and the flag that says they were written.
    pub(crate) fn value(&mut self) -> (&'a str, &'a mut [u8], &'a mut bool) {
        let Value {
            name,
            bytes,
            touched,
        } = next(&mut self.values);
        // SAFETY: values do not overlap, each is handed out once, and no transfer is in flight.
        (
            name,
            unsafe { &mut *self.header.host_bytes(Range::clone(bytes)) },
            touched,
        )
    }

    pub(crate) fn buffer(&mut self) -> Edit<'a> {
        // SAFETY: the editor has the pinned twin to itself with no transfer in flight, and hands
        // each buffer out once.
        unsafe { Edit::new(self.context, next_field(&mut self.buffers).0) }
    }

    pub(crate) fn nest(&mut self) -> NestEdit<'a> {
        let (top, below) = next_field(&mut self.buffers);
        // SAFETY: the editor has the pinned twin to itself with no transfer in flight, and hands
        // each buffer out once.
        unsafe { NestEdit::new(self.context, top, below) }
    }

    /// All the values and buffers of the next item.
    pub(crate) fn section(&mut self, census: Census) -> Section<'a> {
        fn split<'a, T>(all: &mut IterMut<'a, T>, count: usize) -> &'a mut [T] {
            let (first, rest) = std::mem::take(all).into_slice().split_at_mut(count);
            *all = rest.iter_mut();
            first
        }
        Section {
            context: self.context,
            header: self.header,
            values: split(&mut self.values, census.values),
            buffers: split(&mut self.buffers, census.levels),
        }
    }
}
