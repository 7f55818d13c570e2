//! `#[mirror(soa)]`: a buffer of structs that lies as a column for each field.

use std::marker::PhantomData;
use std::ops::Deref;

use super::Viewed;
use super::buffer::Buffer;
use super::class::{Class, Composite, Single};
use super::cursor::Cursor;
use super::layout::{Descriptor, ViewLayout};
use super::list::{Elements, elements};
use super::marker::Soa;
use super::record::{Family, Record};

#[repr(C)]
pub struct StoredColumns<Descriptors> {
    descriptors: Descriptors,
    len: usize,
}

/// The family of columns.
pub struct Column<'a>(PhantomData<&'a ()>);

impl<'a> Family for Column<'a> {
    type Of<T: Viewed<How>, How> = Elements<'a, T, How>;

    #[inline(always)]
    unsafe fn make<T: Viewed<How>, How>(cursor: &mut Cursor) -> Elements<'a, T, How> {
        // SAFETY: the caller lets the next column be read.
        unsafe { elements::<T, How>((*cursor.member::<Buffer<T::Stored>>()).elements()) }
    }
}

/// Columns. It dereferences to a struct with a slice for each field: `bodies.mass[i]`.
pub struct ColumnsRef<'a, T: Record> {
    columns: T::Fields<Column<'a>>,
    stored: &'a StoredColumns<T::Columns>,
}

impl<'a, T: Record<Fields<Column<'a>>: Copy>> Clone for ColumnsRef<'a, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T: Record<Fields<Column<'a>>: Copy>> Copy for ColumnsRef<'a, T> {}

impl<'a, T: Record> Deref for ColumnsRef<'a, T> {
    type Target = T::Fields<Column<'a>>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.columns
    }
}

impl<T: Record> ColumnsRef<'_, T> {
    /// The number of structs.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.stored.len
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.stored.len == 0
    }

    /// A struct, gathered from the columns. It panics if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn at(&self, index: usize) -> T {
        const {
            assert!(
                T::Class::IS_VALUE,
                "a kernel cannot hold a struct with a `Box`"
            )
        };
        assert!(index < self.len(), "index out of the bounds of the columns");
        // SAFETY: the columns may be read, and have this row.
        unsafe { T::load_fields(&mut Cursor::in_columns(&self.stored.descriptors, index)) }
    }

    /// A struct, if there is one.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<T> {
        (index < self.len()).then(|| self.at(index))
    }

    /// Each struct in turn.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> {
        (0..self.len()).map(|index| self.at(index))
    }
}

macro_rules! columns {
    ($($buffer:ty),*) => {$(
        // SAFETY: it is stored as a descriptor for each column, and a length.
        unsafe impl<T: Record> Viewed<Soa> for $buffer {
            type Class = Single;
            type Stored = StoredColumns<T::Columns>;
            type Ref<'a> = ColumnsRef<'a, T>;
            type Mut<'a> = ();
            type Columns = ();

            const VIEW_LAYOUT: &'static ViewLayout =
                &ViewLayout::buffer::<Self::Stored>(Descriptor::Columns, T::VIEW_LAYOUT);

            #[inline(always)]
            unsafe fn borrow<'a>(at: *const Self::Stored) -> ColumnsRef<'a, T> {
                // SAFETY: the caller lets it be read.
                unsafe { ColumnsRef { columns: T::fields(&mut Cursor::new(at)), stored: &*at } }
            }
        }
    )*};
}

columns!(
    Vec<T>,
    Box<[T]>,
    std::sync::Arc<[T]>,
    std::collections::VecDeque<T>
);

// SAFETY: absent columns begin with a null pointer.
unsafe impl<B: Viewed<Soa, Class = Single>> Viewed<Soa> for Option<B> {
    type Class = Composite;
    type Stored = B::Stored;
    type Ref<'a> = Option<B::Ref<'a>>;
    type Mut<'a> = ();
    type Columns = ();

    const VIEW_LAYOUT: &'static ViewLayout = B::VIEW_LAYOUT;

    #[inline(always)]
    unsafe fn borrow<'a>(at: *const B::Stored) -> Self::Ref<'a> {
        // SAFETY: the caller lets it be read.
        unsafe { (!(*at.cast::<*const ()>()).is_null()).then(|| B::borrow(at)) }
    }
}
