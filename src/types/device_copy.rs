//! Inputs whose elements have only cust's `DeviceCopy`.
//!
//! Such a type may have padding, and not every bit pattern need be one. So its bytes go up as they
//! are, and the host never reads them as elements again.

use std::ops::Range;

use cust::memory::DeviceCopy;

use super::BufferSize;
use crate::field::list::List;
use crate::field::marker::{Input, Refused, Resident};
use crate::field::{Composite, Container, DeviceSlice, Field};
use crate::padding::copy_with_padding;
use crate::schema::{Linear, Role, Schema, Size};
use crate::twin::{Contents, Editor, Reader, Sink, Source};
use crate::{__one_part, FieldPart, Part, Result};

struct Copied<'a, T>(List<'a, T>);

// SAFETY: all that is done with the elements is to copy their bytes.
unsafe impl<T: DeviceCopy> Sync for Copied<'_, T> {}

impl<T: DeviceCopy> Copied<'_, T> {
    fn write(&self, some: Range<usize>, to: &mut [u8]) {
        let place = |first: usize| (first - some.start) * size_of::<T>();
        self.0.runs(some.clone(), |first, run| {
            copy_with_padding(run, &mut to[place(first)..][..size_of_val(run)])
        });
    }
}

/// `Refused` is the marker that such a buffer would have without its role.
macro_rules! device_copy {
    ($($role:ident),*) => {$(
        // SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
        unsafe impl<C: Container<Item = T>, T: DeviceCopy + 'static> Field<$role<Refused>> for C {
            type Device = DeviceSlice<T>;
            type View<'a> = BufferSize;
            type ViewMut<'a> = BufferSize;
            type Element = T;
            type Class = Composite;

            const SCHEMA: &'static Schema =
                &Schema::with_role(&Schema::buffer::<Self, DeviceSlice<T>>(&Linear, &Schema::pod::<T>()), Role::$role);

            __one_part!($role<Refused>, Part, FieldPart<'static, Self, $role<Refused>>, |part| part);

            fn visit(&self, _offset: usize, sink: &mut impl Sink) {
                let elements = Copied(List::Slices(self.slices()));
                let contents = Contents::Encode(&|_, some, to| elements.write(some, to));
                sink.buffer(Some(Source { size: Size::row(elements.0.len()), capacity: self.room(), contents }));
            }

            fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Self::View<'a>> {
                Ok(BufferSize::read(reader, <Self as Field<$role<Refused>>>::SCHEMA))
            }

            fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> Self::ViewMut<'a> {
                BufferSize::take(editor, <Self as Field<$role<Refused>>>::SCHEMA)
            }

            fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
                <Self as Field<$role<Refused>>>::view(reader, offset).map(drop)
            }
        }
    )*};
}

device_copy!(Input, Resident);
