//! The walks of a derived struct, so that its own code is little more than a list of its fields.

use std::alloc::Layout;

use super::{Family, Field, Item, Maker, Member, Own};
use crate::Result;
use crate::header::{CField, CType, Describe};
use crate::twin::{Plan, Reader, Sink};

/// Finds each field of a device twin in turn, by the rule of `repr(C)`.
pub struct Place {
    start: usize,
    /// The end of the last field, counted from `start`.
    end: usize,
}

impl Place {
    /// Before the first field of a twin that lies at this offset.
    #[inline]
    pub fn at(start: usize) -> Self {
        Self { start, end: 0 }
    }

    #[inline(always)]
    fn next(&mut self, size: usize, align: usize) -> usize {
        let offset = (self.end + align - 1) & !(align - 1);
        self.end = offset + size;
        self.start + offset
    }

    /// [`Field::visit`] for the next field.
    #[inline]
    pub fn visit<T: Field<How>, How>(&mut self, value: &T, sink: &mut impl Sink) {
        let offset = self.next(size_of::<T::Device>(), align_of::<T::Device>());
        value.visit(offset, sink);
    }

    /// [`Field::view`] for the next field.
    #[inline]
    pub fn view<'a, T: Field<How>, How>(
        &mut self,
        reader: &mut Reader<'_, 'a>,
    ) -> Result<T::View<'a>> {
        let offset = self.next(size_of::<T::Device>(), align_of::<T::Device>());
        T::view(reader, offset)
    }

    /// [`Maker::field`] for the next field.
    #[inline]
    pub fn make<T: Item<How>, How, M: Maker>(
        &mut self,
        maker: &mut M,
        name: &'static str,
        host_offset: usize,
    ) -> <M::Family as Family>::Of<T, How> {
        maker.field::<T, How>(Member {
            name,
            host_offset,
            device_offset: self.next(size_of::<T::Device>(), align_of::<T::Device>()),
        })
    }
}

/// A field, for the walks whose speed does not matter.
pub struct Entry {
    name: &'static str,
    twin: Layout,
    plan: fn(&mut Plan, usize),
    describe: fn(CType) -> CType,
    element: fn() -> CType,
}

impl Entry {
    /// A field whose [`Field::Element`] is described by `element`.
    pub const fn of<T: Field<How>, How>(name: &'static str, element: fn() -> CType) -> Self {
        Self {
            name,
            twin: Layout::new::<T::Device>(),
            plan: T::plan,
            describe: T::describe,
            element,
        }
    }

    /// A field whose element's name says all about it.
    pub const fn of_primitive<T: Field<How>, How>(name: &'static str) -> Self {
        Self::of::<T, How>(name, CType::foreign::<T::Element>)
    }

    /// Plans the fields of a struct that lies at this offset.
    pub fn plan(fields: &[Self], plan: &mut Plan, offset: usize) {
        for (field, offset) in Self::placed(fields, offset) {
            plan.named(field.name, offset, field.plan);
        }
    }

    /// The fields of a struct, as C++ declares them.
    pub fn describe(fields: &[Self]) -> Vec<CField> {
        let describe = |(field, offset): (&Self, usize)| CField {
            name: field.name,
            offset,
            c_type: (field.describe)((field.element)()),
        };
        Self::placed(fields, 0).map(describe).collect()
    }

    fn placed(fields: &[Self], start: usize) -> impl Iterator<Item = (&Self, usize)> {
        let mut place = Place::at(start);
        (fields.iter()).map(move |field| (field, place.next(field.twin.size(), field.twin.align())))
    }
}

/// A derived struct.
pub trait Listed: Field<Own> {
    /// Its mirrored fields, in order.
    const FIELDS: &'static [Entry];
}

impl<T: Listed> Describe for T {
    fn c_type() -> CType {
        CType::of_struct::<T, T::Device>(Entry::describe(T::FIELDS))
    }
}
