//! Naming all the columns, or one of them.

use std::fmt;
use std::ops::{Deref, DerefMut};

use super::{Columnar, OnDevice};
use crate::field::marker::Soa;
use crate::field::{
    Family, Handle, Item, Maker, PartFamily, Record, RecordField, Selectors, Typed, TypedPart,
};
use crate::parts::{AsPart, Exclusive};
use crate::{BufferPart, Part, Result};

/// Makes a selector or a typed part for each column of a buffer.
pub struct ColumnPartMaker<K> {
    family: K,
    whole: Part,
    next: usize,
}

impl<K: PartFamily> Family for ColumnPartMaker<K> {
    type Of<T: Item<How>, How> = K::Of<Part, BufferPart<'static, T, How>>;
}

impl<K: PartFamily> Maker for ColumnPartMaker<K> {
    type Family = Self;

    fn field<T: Item<How>, How>(&mut self, _: RecordField) -> <Self as Family>::Of<T, How> {
        let column = self.whole.column(self.next);
        self.next += 1;
        self.family
            .make::<_, BufferPart<'static, T, How>>(column, || column)
    }
}

/// A [`Part`] that is all the columns. It dereferences to a struct with a `Part` for each one.
pub struct ColumnParts<T: Record> {
    whole: Part,
    columns: T::Fields<ColumnPartMaker<Selectors>>,
}

impl<T: Record> ColumnParts<T> {
    pub(super) fn new(whole: Part) -> Self {
        Self {
            whole,
            columns: T::fields(&mut ColumnPartMaker {
                family: Selectors,
                whole,
                next: 0,
            }),
        }
    }
}

impl<T: Record> Deref for ColumnParts<T> {
    type Target = T::Fields<ColumnPartMaker<Selectors>>;

    fn deref(&self) -> &Self::Target {
        &self.columns
    }
}

impl<T: Record> From<ColumnParts<T>> for Part {
    fn from(columns: ColumnParts<T>) -> Self {
        columns.whole
    }
}

impl<T: Record> fmt::Debug for ColumnParts<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.whole.fmt(f)
    }
}

/// The part for a field with `#[mirror(soa)]`.
///
/// It dereferences to a struct with a [`BufferPart`] for each column. To borrow two of those at once,
/// take that struct first: `let bodies = &mut *f.bodies`.
#[repr(C)]
pub struct ColumnsPart<'a, T: Record> {
    whole: Handle<'a>,
    columns: T::Fields<ColumnPartMaker<Typed<'a>>>,
}

impl<T: Record> TypedPart for ColumnsPart<'static, T> {
    type At<'a> = ColumnsPart<'a, T>;

    unsafe fn at(whole: Handle<'_>) -> ColumnsPart<'_, T> {
        let columns = T::fields(&mut ColumnPartMaker {
            family: whole.mirror,
            whole: whole.part,
            next: 0,
        });
        ColumnsPart { whole, columns }
    }
}

// SAFETY: the handle is given out only while this value still holds each of its columns.
unsafe impl<T: Columnar<Fields<OnDevice>: Copy>> AsPart for ColumnsPart<'_, T> {
    type Value = Vec<T>;
    type How = Soa;
    type Access = Exclusive;

    fn handle(&self) -> Result<Handle<'_>> {
        // SAFETY: both are made of handles alone, and the new one is only compared.
        unsafe { crate::parts::check_same(self, &ColumnsPart::<T>::at(self.whole)) }
            .map(|()| self.whole)
    }
}

impl<T: Columnar<Fields<OnDevice>: Copy>> ColumnsPart<'_, T> {
    /// The number of structs. Nothing crosses the bus.
    pub fn len(&self) -> usize {
        self.whole.size()[0]
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The structs. It fetches these columns, and nothing else.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        crate::parts::get(self)
    }

    /// Replaces the structs, and fetches nothing.
    pub fn set(&mut self, values: impl AsRef<[T]>) -> Result<()> {
        // SAFETY: the part is these columns, and is borrowed mutably.
        unsafe {
            self.handle()?
                .store(&super::Structs::of_slice(values.as_ref()))
        }
    }
}

impl<'a, T: Record> Deref for ColumnsPart<'a, T> {
    type Target = T::Fields<ColumnPartMaker<Typed<'a>>>;

    fn deref(&self) -> &Self::Target {
        &self.columns
    }
}

impl<T: Record> DerefMut for ColumnsPart<'_, T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.columns
    }
}

impl<T: Record> fmt::Debug for ColumnsPart<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ColumnsPart").field(&self.whole).finish()
    }
}
