//! Buffers that exist on the device alone.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::optional::Optional;
use crate::field::item::blank_by_default;
use crate::field::marker::Unpinned;
use crate::field::{AsPod, DeviceSlice, Field, HasElements, Item, Items, Own, Single};
use crate::schema::{Linear, Role, Schema, Size};
use crate::twin::{Contents, Edit, Editor, Reader, Sink, Source, Walk};
use crate::{__one_part, BufferPart, Part, Result};

/// Scratch space on the device alone, of which the host holds only the length.
///
/// It takes no host memory, and crosses the bus only through its [part](crate::BufferPart). It starts
/// as zeros, and [`zero_on_device`](crate::Mirrored::zero_on_device) makes it so again.
///
/// ```
/// # use cumirror::*;
/// # let context = Context::host();
/// let volume = Mirrored::new(&context, &DeviceOnly::<f32>::new(1024 * 1024 * 1024))?;
/// assert!(context.statistics().pinned_bytes < 10_000);
/// # Ok::<(), Error>(())
/// ```
pub struct DeviceOnly<T> {
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T> DeviceOnly<T> {
    /// A buffer of `len` elements.
    pub const fn new(len: usize) -> Self {
        Self {
            len,
            element: PhantomData,
        }
    }

    /// The number of elements.
    pub const fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<T> Clone for DeviceOnly<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DeviceOnly<T> {}

impl<T> Default for DeviceOnly<T> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<T> PartialEq for DeviceOnly<T> {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len
    }
}

impl<T> Eq for DeviceOnly<T> {}

impl<T> fmt::Debug for DeviceOnly<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceOnly").field(&self.len).finish()
    }
}

/// The length of a device-only buffer, to be changed.
pub struct DeviceOnlyMut<'a>(Edit<'a>);

impl DeviceOnlyMut<'_> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Sets the length. Elements that remain keep their contents, and the capacity never shrinks.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        self.0.set_len(len)
    }

    /// Asks for room for `additional` more elements.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.0.reserve(additional)
    }
}

impl fmt::Debug for DeviceOnlyMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceOnlyMut").field(&self.len()).finish()
    }
}

macro_rules! device_only {
    ($how:ty, $type:ty, $role:ident, |$this:ident, $sink:ident| $visit:expr, |$reader:ident| $load:expr) => {
        // SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
        unsafe impl<T: Pod> Field<$how> for $type {
            type Device = DeviceSlice<T>;
            type View<'a> = DeviceOnly<T>;
            type ViewMut<'a> = DeviceOnlyMut<'a>;
            type Element = T;
            type Class = Single;

            const SCHEMA: &'static Schema =
                &Schema::with_role(&Schema::buffer::<Self, DeviceSlice<T>>(&Linear, <T as Field<AsPod>>::SCHEMA), Role::$role);

            __one_part!($how, Part, BufferPart<'static, T>, |part| part);

            fn visit(&$this, _offset: usize, $sink: &mut impl Sink) {
                $visit;
            }

            fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Self::View<'a>> {
                Ok(DeviceOnly::new(super::BufferSize::read(reader, <Self as Field<$how>>::SCHEMA).width()))
            }

            fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> DeviceOnlyMut<'a> {
                DeviceOnlyMut(editor.buffer())
            }

            fn load(&mut $this, $reader: &mut Reader<'_, '_>, _offset: usize) -> Result<()> {
                $load
            }
        }

        impl<T: Pod> Optional<$how> for $type {
            fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
                &mut view.0
            }
        }
    };
    ($($container:ty),*) => {$(
        device_only! {
            Unpinned, $container, DeviceOnly,
            |self, sink| Items::<T, AsPod>::of(self).report(0, sink),
            |reader| <T as Item<AsPod>>::load_all(self, reader)
        }
    )*};
}

device_only! {
    Own, DeviceOnly<T>, Scratch,
    |self, sink| sink.buffer(Some(Source::new(Size::row(self.len), Contents::None))),
    |reader| <Self as Field<Own>>::view(reader, 0).map(|view| *self = view)
}
device_only!(Vec<T>, Box<[T]>, std::sync::Arc<[T]>);
blank_by_default!([T] DeviceOnly<T>: Own;);

impl<T> HasElements for DeviceOnly<T> {
    type Item = T;
}
