//! Inputs whose elements have only cust's `DeviceCopy`.
//!
//! Such a type may have padding, and not every bit pattern need be one. So its bytes go up as they
//! are, and the host never reads them as elements again.

use cust::memory::DeviceCopy;

use super::container::{Container, source};
use super::marker::{Input, Refused, Resident};
use super::{BufferSize, Composite, DeviceSlice, Field};
use crate::header::CType;
use crate::padding::copy_with_padding;
use crate::twin::{Contents, Editor, Kind, PartCursor, Plan, Reader, Role, Sink};
use crate::{Part, Result};

/// `Refused` is the marker that such a buffer would have without its role.
macro_rules! device_copy {
    ($($role:ident),*) => {$(
        // SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
        unsafe impl<C: Container<Item = T>, T: DeviceCopy + 'static> Field<$role<Refused>> for C {
            type Device = DeviceSlice<T>;
            type View<'a> = BufferSize;
            type ViewMut<'a> = BufferSize;
            type Parts = Part;
            type Element = T;
            type Class = Composite;

            fn plan(plan: &mut Plan, offset: usize) {
                plan.with_role(Role::$role, |plan| plan.buffer::<T>(offset, Kind::Linear));
                plan.swappable::<Self>();
            }

            fn visit(&self, _offset: usize, sink: &mut impl Sink) {
                let copy = |bytes: &mut [u8]| copy_with_padding(self.items(), bytes);
                sink.buffer(source(self, Contents::Encode(&copy)));
            }

            fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Self::View<'a>> {
                Ok(BufferSize::of(reader.buffer().0.extent))
            }

            fn edit<'a>(editor: &mut Editor<'a>) -> Result<Self::ViewMut<'a>> {
                Ok(BufferSize::of(editor.buffer().buffer.extent))
            }

            fn load(&mut self, _view: BufferSize) {}

            fn parts(cursor: &mut PartCursor) -> Part {
                cursor.buffer()
            }

            fn describe(element: CType) -> CType {
                CType::Buffer(Box::new(element)).read_only()
            }
        }
    )*};
}

device_copy!(Input, Resident);
