//! The columns of the pinned twin, to read or to edit.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::slice::{self, IterMut};

use bytemuck::Pod;

use super::transpose::{Structs, gather, read};
use super::{Columnar, Nothing, cursor};
use crate::Result;
use crate::field::buffer::{elements, elements_mut};
use crate::field::{
    AsPod, Class, Edit, Elements, Family, Item, Maker, Member, Own, Plain, Record, encode, resolve,
};
use crate::twin::{Buffer, ColumnCursor, invalid_value};

/// The columns of the pinned twin.
///
/// It dereferences to a struct with the fields of `T`. Each is a slice, or [`Elements`] if its type
/// is not `Pod`: `view.bodies.mass[i]`.
pub struct Columns<'a, T: Record> {
    /// Holds valid columns of `len` elements.
    bytes: &'a [u8],
    len: usize,
    columns: T::Fields<Shower<'a>>,
}

impl<'a, T: Columnar> Columns<'a, T> {
    pub(super) fn new(bytes: &'a [u8], len: usize) -> Self {
        let cursor = cursor::<T>(len);
        let columns = T::fields(&mut Shower { bytes, len, cursor });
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

    #[inline]
    pub(super) fn load(&self, index: usize, item: &mut T) {
        gather(self.bytes, self.len, index, item);
    }
}

#[inline]
fn assemble<T: Columnar>(bytes: &[u8], len: usize, index: usize) -> T {
    let mut item = <T as Record>::blank();
    gather(bytes, len, index, &mut item);
    item
}

impl<'a, T: Record> Deref for Columns<'a, T> {
    type Target = T::Fields<Shower<'a>>;

    fn deref(&self) -> &Self::Target {
        &self.columns
    }
}

impl<'a, T: Record<Fields<Shower<'a>>: Copy>> Clone for Columns<'a, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T: Record<Fields<Shower<'a>>: Copy>> Copy for Columns<'a, T> {}

impl<T: Columnar + fmt::Debug> fmt::Debug for Columns<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Makes a view of each column.
pub struct Shower<'a> {
    bytes: &'a [u8],
    len: usize,
    cursor: ColumnCursor,
}

impl<'a> Family for Shower<'a> {
    type Of<T: Item<How>, How> = <T::Class as Class>::IfPod<&'a [T::Device], Elements<'a, T, How>>;
}

impl<'a> Maker for Shower<'a> {
    type Family = Self;

    fn field<T: Item<How>, How>(&mut self, _member: Member) -> <Self as Family>::Of<T, How> {
        let (bytes, len) = (
            &self.bytes[self.cursor.next(size_of::<T::Device>())],
            self.len,
        );
        let start = bytes.as_ptr().cast::<T::Device>();
        assert!(start.is_aligned());
        // SAFETY: the bytes are those of `len` elements, and `Field` makes any bytes a `Device`.
        let slice = || unsafe { slice::from_raw_parts(start, len) };
        <T::Class as Class>::if_pod(slice, || Elements::new(bytes, len))
    }
}

/// Makes sure that the bytes of a buffer hold valid columns, unless that is known.
pub(super) fn check<T: Columnar>(buffer: &mut Buffer, bytes: &[u8]) -> Result<()> {
    find_invalid::<T>(buffer, bytes)?;
    buffer.validated = true;
    Ok(())
}

fn find_invalid<T: Columnar>(buffer: &Buffer, bytes: &[u8]) -> Result<()> {
    let mut checker = Checker {
        buffer,
        bytes,
        cursor: cursor::<T>(buffer.extent.width),
        outcome: Ok(()),
    };
    if !buffer.validated {
        T::fields(&mut checker);
    }
    checker.outcome
}

struct Checker<'a> {
    buffer: &'a Buffer,
    bytes: &'a [u8],
    cursor: ColumnCursor,
    outcome: Result<()>,
}

impl Maker for Checker<'_> {
    type Family = Nothing;

    fn field<T: Item<How>, How>(&mut self, Member { name, .. }: Member) {
        let column = &self.bytes[self.cursor.next(size_of::<T::Device>())];
        if !T::CENSUS.checked || self.outcome.is_err() {
            return;
        }
        let Buffer { layout, extent, .. } = self.buffer;
        self.outcome = (0..extent.width).try_for_each(|index| {
            read::<T, How>(column, index).map(drop).map_err(|cause| {
                let place = format!("element {index} of column `{name}` of {}", layout.name);
                invalid_value(&place, cause)
            })
        });
    }
}

/// The editable columns of the pinned twin. A method that fails changes nothing.
pub struct ColumnsMut<'a, T>(pub(super) Edit<'a>, PhantomData<fn(T) -> T>);

impl<'a, T: Columnar> ColumnsMut<'a, T> {
    pub(super) fn new(edit: Edit<'a>) -> Result<Self> {
        find_invalid::<T>(edit.buffer, edit.bytes())?;
        edit.buffer.validated = true;
        Ok(Self(edit, PhantomData))
    }

    /// The columns as they are now.
    pub fn view(&self) -> Columns<'_, T> {
        Columns::new(self.0.bytes(), self.0.len())
    }

    /// A struct with a [`ColumnMut`] for each field of `T`. Those that are written count as changed.
    pub fn columns(&mut self) -> T::Fields<Lender<'_>> {
        let len = self.0.len();
        let (rest, touched) = self.0.columns_mut();
        T::fields(&mut Lender {
            rest,
            start: 0,
            len,
            cursor: cursor::<T>(len),
            touched: touched.iter_mut(),
        })
    }

    /// Replaces one struct, which alone is marked as changed.
    pub fn set(&mut self, index: usize, value: &T) -> Result<()> {
        let rows = resolve(index..=index, self.0.len())
            .map_err(|error| error.during(&self.0.buffer.layout.name))?;
        let places: smallvec::SmallVec<[_; 16]> = self.0.buffer.bytes_of_rows(rows).collect();
        let transpose = Structs(slice::from_ref(value)).transposer();
        for (column, bytes) in places.into_iter().enumerate() {
            transpose(column, 0..1, self.0.some_bytes_mut(bytes));
        }
        Ok(())
    }

    /// Replaces the contents, discarding both sides' changes to them.
    pub fn assign(&mut self, values: &[T]) -> Result<()> {
        self.0.replace(values.len(), 1)?;
        let transpose = Structs(values).transposer();
        // SAFETY: an `Edit` has the pinned bytes to itself, and there is no stream.
        unsafe { self.0.buffer.fill_columns(&transpose, None) }
    }
}

impl<T: Columnar + fmt::Debug> fmt::Debug for ColumnsMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// Makes an editable view of each column.
pub struct Lender<'a> {
    /// The bytes from `start` on.
    rest: &'a mut [u8],
    start: usize,
    len: usize,
    cursor: ColumnCursor,
    touched: IterMut<'a, bool>,
}

impl<'a> Family for Lender<'a> {
    type Of<T: Item<How>, How> = ColumnMut<'a, T, How>;
}

impl<'a> Maker for Lender<'a> {
    type Family = Self;

    fn field<T: Item<How>, How>(&mut self, _member: Member) -> ColumnMut<'a, T, How> {
        let place = self.cursor.next(size_of::<T::Device>());
        let from_here = &mut std::mem::take(&mut self.rest)[place.start - self.start..];
        let (bytes, rest) = from_here.split_at_mut(place.len());
        (self.rest, self.start) = (rest, place.end);
        ColumnMut {
            bytes,
            len: self.len,
            touched: self.touched.next().expect("each column has a flag"),
            element: PhantomData,
        }
    }
}

/// One editable column, which is a mutable slice if `T` is `Pod`. A write marks all of it as changed.
pub struct ColumnMut<'a, T, How = Own> {
    /// Holds `len` valid elements.
    bytes: &'a mut [u8],
    len: usize,
    touched: &'a mut bool,
    element: PhantomData<fn(T) -> (T, How)>,
}

impl<T: Plain<How>, How> ColumnMut<'_, T, How> {
    /// The elements as they are now.
    pub fn elements(&self) -> Elements<'_, T, How> {
        Elements::new(self.bytes, self.len)
    }

    /// Replaces one element.
    pub fn set(&mut self, index: usize, value: &T) -> Result<()> {
        let step = size_of::<T::Device>();
        let start = resolve(index..=index, self.len)?.start * step;
        encode(slice::from_ref(value), &mut self.bytes[start..][..step]);
        *self.touched = true;
        Ok(())
    }
}

impl<T: Pod> Deref for ColumnMut<'_, T, AsPod> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        elements(self.bytes, self.len)
    }
}

impl<T: Pod> DerefMut for ColumnMut<'_, T, AsPod> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        *self.touched = true;
        elements_mut(self.bytes, self.len)
    }
}

impl<T: Plain<How> + fmt::Debug, How> fmt::Debug for ColumnMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.elements().fmt(f)
    }
}
