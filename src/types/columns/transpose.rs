//! Moving the fields of structs into columns, and back.

use std::ops::Range;

use super::kind::Cursor;
use super::{Columnar, Nothing, cursor};
use crate::field::{Item, Items, Maker, Own, RecordField, encode};
use crate::twin::{Reader, Sink, Walk};
use crate::types::invalid::CHECKED;

/// The structs of an ordinary buffer, which are to become columns.
pub(super) struct Structs<'a, T>(pub Items<'a, T, Own>);

impl<'a, T: Columnar> Structs<'a, T> {
    pub fn of_slice(structs: &'a [T]) -> Self {
        Self(Items::of_slice(structs))
    }

    /// Writes one column of some of the structs.
    pub fn write(&self, column: usize, some: Range<usize>, to: &mut [u8]) {
        let step = to.len().checked_div(some.len()).unwrap_or(0);
        self.0.list.runs(some.clone(), |first, structs| {
            T::fields(&mut Writer {
                structs,
                to: &mut to[(first - some.start) * step..],
                column,
                next: 0,
            });
        });
    }
}

impl<T: Columnar> Walk for Structs<'_, T> {
    fn report(&self, _offset: usize, sink: &mut impl Sink) {
        sink.buffer(
            self.0
                .source(crate::twin::Contents::Encode(&|column, some, to| {
                    self.write(column, some, to)
                })),
        );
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
    fn field<F: Item<How>, How>(&mut self, field: RecordField) {
        self.next += 1;
        if self.next - 1 != self.column || size_of::<F::Device>() == 0 {
            return;
        }
        for (item, to) in self
            .structs
            .iter()
            .zip(self.to.chunks_exact_mut(size_of::<F::Device>()))
        {
            // SAFETY: `Record` promises that a `T` has an `F` at this offset.
            let value = unsafe {
                &*std::ptr::from_ref(item)
                    .byte_add(field.host_offset)
                    .cast::<F>()
            };
            encode(std::slice::from_ref(value), to);
        }
    }
}

/// The structs that are gathered at a time. They stay in the first-level cache while each column is read.
const TILE: usize = 128;

/// Makes `items` the structs from `first` on, given valid columns of `len` elements.
#[inline]
pub(super) fn gather<T: Columnar>(bytes: &[u8], len: usize, first: usize, items: &mut [T]) {
    for (first, items) in (first..).step_by(TILE).zip(items.chunks_mut(TILE)) {
        T::fields(&mut Gatherer {
            bytes,
            cursor: cursor::<T>(len),
            first,
            items,
        });
    }
}

/// Loads one field after another of some structs. Only `T::fields` calls it.
struct Gatherer<'a, T> {
    bytes: &'a [u8],
    cursor: Cursor,
    first: usize,
    items: &'a mut [T],
}

impl<T> Maker for Gatherer<'_, T> {
    type Family = Nothing;

    #[inline]
    fn field<F: Item<How>, How>(&mut self, field: RecordField) {
        let step = size_of::<F::Device>();
        let column =
            &self.bytes[self.cursor.next(step)][self.first * step..][..self.items.len() * step];
        for (index, item) in self.items.iter_mut().enumerate() {
            // SAFETY: `Record` promises that a `T` has an `F` at this offset.
            let value = unsafe {
                &mut *std::ptr::from_mut(item)
                    .byte_add(field.host_offset)
                    .cast::<F>()
            };
            value
                .load(&mut Reader::over(&column[index * step..][..step]), 0)
                .expect(CHECKED);
        }
    }
}
