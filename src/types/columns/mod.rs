//! `#[mirror(soa)]`: a buffer of structs that both twins hold as a column for each field.

mod columnar;
mod kind;
mod parts;
mod transpose;
mod views;

use std::fmt;
use std::ops::Deref;

use columnar::{Columnar, Nothing, OnDevice, cursor};
use kind::InColumns;
pub use parts::{ColumnParts, ColumnsPart};
use transpose::{Structs, gather};
pub use views::{Columns, ColumnsMut};

use super::optional::Optional;
use crate::field::item::load_ranges;
use crate::field::marker::{Nullable, Soa};
use crate::field::{Container, Field, Items, Own, Record, Single};
use crate::schema::{Descriptor, IsDescriptor, Schema};
use crate::twin::{Edit, Editor, Reader, Sink, Walk};
use crate::{__forward, __one_part, Result};

/// Columns on the device. It dereferences to a struct with a [`DeviceSlice`](crate::DeviceSlice) for each field of `T`.
#[repr(C)]
pub struct DeviceColumns<T: Record> {
    columns: T::Fields<OnDevice>,
    len: u64,
}

impl<T: Record> DeviceColumns<T> {
    /// The number of structs.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are none, as in an absent buffer.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<T: Record> IsDescriptor for DeviceColumns<T> {
    const DESCRIPTOR: Descriptor = Descriptor::Columns;
}

impl<T: Record> Deref for DeviceColumns<T> {
    type Target = T::Fields<OnDevice>;

    fn deref(&self) -> &Self::Target {
        &self.columns
    }
}

impl<T: Record<Fields<OnDevice>: Copy>> Clone for DeviceColumns<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Record<Fields<OnDevice>: Copy>> Copy for DeviceColumns<T> {}

impl<T: Record> fmt::Debug for DeviceColumns<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceColumns").field(&self.len).finish()
    }
}

// SAFETY: it is one buffer of columns, whose descriptor is a `DeviceSlice` for each and a length.
unsafe impl<C: Container<Item = T>, T: Columnar<Fields<OnDevice>: Copy>> Field<Soa> for C {
    type Device = DeviceColumns<T>;
    type View<'a> = Columns<'a, T>;
    type ViewMut<'a> = ColumnsMut<'a, T>;
    type Element = T::Element;
    type Class = Single;

    const SCHEMA: &'static Schema =
        &Schema::buffer::<Self, DeviceColumns<T>>(&InColumns, T::SCHEMA);

    __one_part!(Soa, ColumnParts<T>, ColumnsPart<'static, T>, |part| {
        ColumnParts::new(part)
    });

    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        Structs(Items::of(self)).report(offset, sink);
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Columns<'a, T>> {
        reader
            .buffer(views::check::<T>)
            .map(|(extent, bytes)| Columns::new(bytes, extent.width))
    }

    fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> ColumnsMut<'a, T> {
        ColumnsMut::new(editor.buffer())
    }

    fn load(&mut self, reader: &mut Reader<'_, '_>, _offset: usize) -> Result<()> {
        let (extent, bytes) = reader.buffer(views::check::<T>)?;
        load_ranges::<T, Own>(
            self.resized(extent.width, T::blank),
            size_of::<T::Device>(),
            |first, items| {
                gather(bytes, extent.width, first, items);
                Ok(())
            },
        )
    }
}

impl<C: Container<Item = T>, T: Columnar<Fields<OnDevice>: Copy>> Optional<Soa> for C {
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
        &mut view.0
    }
}

__forward!(unsafe Field[B] Option<B>: Soa => Nullable<Soa> where);
