//! The columns of the pinned twin, to read or to edit.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::slice;

use super::kind::Cursor;
use super::transpose::{Structs, gather};
use super::{Columnar, Nothing, cursor};
use crate::Result;
use crate::field::{Class, Family, Item, Maker, Record, RecordField, item};
use crate::schema::{Extent, Member, Size};
use crate::twin::{Check, Contents, Edit, Row, TrackedBytes};
use crate::types::{Elements, SliceMut};

/// The columns of the pinned twin.
///
/// It dereferences to a struct with the fields of `T`. Each is a slice, or [`Elements`] if its type
/// is not `Pod`: `view.bodies.mass[i]`.
pub struct Columns<'a, T: Record> {
    /// Holds valid columns of `len` elements.
    bytes: &'a [u8],
    len: usize,
    columns: T::Fields<ColumnViews<'a>>,
}

impl<'a, T: Columnar> Columns<'a, T> {
    pub(super) fn new(bytes: &'a [u8], len: usize) -> Self {
        let cursor = cursor::<T>(len);
        let columns = T::fields(&mut ColumnViews { bytes, len, cursor });
        Self {
            bytes,
            len,
            columns,
        }
    }

    /// The number of structs.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The struct at `index`, if there is one.
    pub fn get(&self, index: usize) -> Option<T> {
        (index < self.len).then(|| assemble(self.bytes, self.len, index))
    }

    /// All the structs.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> + use<'a, T> {
        let (bytes, len) = (self.bytes, self.len);
        (0..len).map(move |index| assemble(bytes, len, index))
    }
}

#[inline]
fn assemble<T: Columnar>(bytes: &[u8], len: usize, index: usize) -> T {
    let mut item = T::blank();
    gather(bytes, len, index, slice::from_mut(&mut item));
    item
}

impl<'a, T: Record> Deref for Columns<'a, T> {
    type Target = T::Fields<ColumnViews<'a>>;

    fn deref(&self) -> &Self::Target {
        &self.columns
    }
}

impl<'a, T: Record<Fields<ColumnViews<'a>>: Copy>> Clone for Columns<'a, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T: Record<Fields<ColumnViews<'a>>: Copy>> Copy for Columns<'a, T> {}

impl<T: Columnar + fmt::Debug> fmt::Debug for Columns<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Makes a view of each column.
pub struct ColumnViews<'a> {
    bytes: &'a [u8],
    len: usize,
    cursor: Cursor,
}

impl<'a> Family for ColumnViews<'a> {
    type Of<T: Item<How>, How> = <T::Class as Class>::IfPod<&'a [T::Device], Elements<'a, T, How>>;
}

impl<'a> Maker for ColumnViews<'a> {
    type Family = Self;

    fn field<T: Item<How>, How>(&mut self, _: RecordField) -> <Self as Family>::Of<T, How> {
        let (bytes, len) = (
            &self.bytes[self.cursor.next(size_of::<T::Device>())],
            self.len,
        );
        let start = bytes.as_ptr().cast::<T::Device>();
        assert!(start.is_aligned());
        // SAFETY: the bytes are those of `len` elements, and `Field` makes any bytes a `Device`.
        let slice = |()| unsafe { slice::from_raw_parts(start, len) };
        <T::Class as Class>::if_pod((), slice, |()| Elements::new(bytes, len))
    }
}

/// Makes sure that the bytes of a buffer hold valid columns.
pub(super) fn check<T: Columnar>(extent: Extent, bytes: &[u8], check: Check<'_>) -> Result<()> {
    let members = &mut T::SCHEMA.members().map(|(member, _)| member);
    let mut checker = Checker {
        bytes,
        len: extent.width,
        cursor: cursor::<T>(extent.width),
        members,
        check,
        outcome: Ok(()),
    };
    T::fields(&mut checker);
    checker.outcome
}

struct Checker<'a> {
    bytes: &'a [u8],
    len: usize,
    cursor: Cursor,
    members: &'a mut dyn Iterator<Item = &'static Member>,
    check: Check<'a>,
    outcome: Result<()>,
}

impl Maker for Checker<'_> {
    type Family = Nothing;

    fn field<T: Item<How>, How>(&mut self, _: RecordField) {
        let (step, name) = (
            size_of::<T::Device>(),
            self.members.next().map(|member| member.name),
        );
        let column = Row::over(&self.bytes[self.cursor.next(step)], self.len, step);
        if self.outcome.is_ok() {
            self.outcome = item::check::<T, How>(column, &self.check, name);
        }
    }
}

/// The editable columns of the pinned twin. A method that fails changes nothing.
pub struct ColumnsMut<'a, T>(pub(super) Edit<'a>, PhantomData<fn(T) -> T>);

impl<'a, T: Columnar> ColumnsMut<'a, T> {
    pub(super) fn new(edit: Edit<'a>) -> Self {
        Self(edit, PhantomData)
    }

    /// The columns as they are now.
    pub fn view(&self) -> Columns<'_, T> {
        Columns::new(self.0.bytes(), self.0.len())
    }

    /// A struct with a [`SliceMut`] for each field of `T`.
    pub fn columns(&mut self) -> T::Fields<EditableColumns<'_>> {
        let len = self.0.len();
        T::fields(&mut ColumnEditor {
            take_run: self.0.run_splitter(),
            len,
            cursor: cursor::<T>(len),
        })
    }

    /// Replaces one struct, which alone is marked as changed.
    pub fn set(&mut self, index: usize, value: &T) -> Result<()> {
        let (rows, structs) = (
            self.0.resolve(index..=index)?,
            Structs::of_slice(slice::from_ref(value)),
        );
        let (layout, extent, mut column) = (self.0.buffer.layout, self.0.buffer.extent, 0);
        layout.runs(extent, rows, |bytes| {
            structs.write(column, 0..1, self.0.bytes_mut(bytes));
            column += 1;
        });
        Ok(())
    }

    /// Replaces the contents.
    pub fn assign(&mut self, values: &[T]) -> Result<()> {
        let structs = Structs::of_slice(values);
        self.0.assign(
            Size::row(values.len()),
            Contents::Encode(&|column, some, to| structs.write(column, some, to)),
        )
    }
}

impl<T: Columnar + fmt::Debug> fmt::Debug for ColumnsMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// The family of editable columns.
pub struct EditableColumns<'a>(PhantomData<&'a ()>);

impl<'a> Family for EditableColumns<'a> {
    type Of<T: Item<How>, How> = SliceMut<'a, T, How>;
}

struct ColumnEditor<F> {
    take_run: F,
    len: usize,
    cursor: Cursor,
}

impl<'a, F: FnMut(Range<usize>) -> TrackedBytes<'a>> Maker for ColumnEditor<F> {
    type Family = EditableColumns<'a>;

    fn field<T: Item<How>, How>(&mut self, _: RecordField) -> SliceMut<'a, T, How> {
        SliceMut::new(
            (self.take_run)(self.cursor.next(size_of::<T::Device>())),
            self.len,
        )
    }
}
