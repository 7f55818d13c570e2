//! Moving the fields of structs into columns, and back.

use std::ops::Range;

use super::{Columnar, Nothing, cursor};
use crate::Result;
use crate::field::encoded::Encoder;
use crate::field::{Class, Item, Maker, Member};
use crate::twin::{ColumnCursor, Reader};

/// Structs that several threads may transpose at once.
pub(super) struct Structs<'a, T>(pub &'a [T]);

// SAFETY: all that is done with them is to `visit` their fields, which `Item` allows on any thread.
unsafe impl<T: Columnar> Sync for Structs<'_, T> {}

impl<T: Columnar> Structs<'_, T> {
    /// Writes one column of some of the structs, as the twin asks for it.
    pub fn transposer(self) -> impl Fn(usize, Range<usize>, &mut [u8]) + Sync {
        move |column, rows, to| self.write(column, rows, to)
    }

    fn write(&self, column: usize, rows: Range<usize>, to: &mut [u8]) {
        T::fields(&mut Writer {
            structs: &self.0[rows],
            to,
            column,
            next: 0,
        });
    }
}

/// Writes one field of each struct. Only `T::fields` calls it.
struct Writer<'a, T> {
    structs: &'a [T],
    to: &'a mut [u8],
    column: usize,
    next: usize,
}

impl<T> Maker for Writer<'_, T> {
    type Family = Nothing;

    #[inline]
    fn field<F: Item<How>, How>(&mut self, member: Member) {
        self.next += 1;
        if self.next - 1 != self.column || size_of::<F::Device>() == 0 {
            return;
        }
        // Padding may lie where another column did before the length changed.
        <F::Class as Class>::if_pod(|| (), || self.to.fill(0));
        let places = self.to.chunks_exact_mut(size_of::<F::Device>());
        for (item, to) in self.structs.iter().zip(places) {
            let start = std::ptr::from_ref(item);
            // SAFETY: `Record` promises that a `T` has an `F` at this offset.
            let field = unsafe { &*start.byte_add(member.host_offset).cast::<F>() };
            field.visit(0, &mut Encoder(to));
        }
    }
}

/// The value at an index of a column, or what its bytes hold instead.
#[inline]
pub(super) fn read<F: Item<How>, How>(column: &[u8], index: usize) -> Result<F::View<'_>> {
    let step = size_of::<F::Device>();
    F::view(&mut Reader::over(&column[index * step..][..step]), 0)
}

/// Makes `item` the struct at an index, given valid columns of `len` elements.
#[inline]
pub(super) fn gather<T: Columnar>(bytes: &[u8], len: usize, index: usize, item: &mut T) {
    T::fields(&mut Gatherer {
        bytes,
        cursor: cursor::<T>(len),
        index,
        item,
    });
}

/// Loads each field of one struct. Only `T::fields` calls it.
struct Gatherer<'a, T> {
    bytes: &'a [u8],
    cursor: ColumnCursor,
    index: usize,
    item: &'a mut T,
}

impl<T> Maker for Gatherer<'_, T> {
    type Family = Nothing;

    #[inline]
    fn field<F: Item<How>, How>(&mut self, member: Member) {
        let column = &self.bytes[self.cursor.next(size_of::<F::Device>())];
        let view = read::<F, How>(column, self.index);
        let start = std::ptr::from_mut(self.item);
        // SAFETY: `Record` promises that a `T` has an `F` at this offset.
        let field = unsafe { &mut *start.byte_add(member.host_offset).cast::<F>() };
        field.load(view.expect("the columns were checked when the view was made"));
    }
}
