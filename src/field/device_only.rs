//! Buffers that exist on the device alone.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::container::source;
use super::optional::Optional;
use super::{DeviceSlice, Edit, Field, Own, Scratch, Single};
use crate::header::CType;
use crate::twin::{Contents, Editor, Kind, PartCursor, Plan, Reader, Sink, Size, Source};
use crate::{Part, Result};

/// A buffer on the device alone, of which the host knows only the length.
///
/// It takes no host memory and never crosses the bus. Its memory is zeroed, in stream order, when
/// it is allocated; [`zero_on_device`](crate::Mirrored::zero_on_device) does that again.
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

/// The length of a device-only buffer, to be changed with the next `copy_to_device`.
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
    ($how:ty, $type:ty, |$this:ident| $source:expr, |$view:pat_param| $load:expr) => {
        // SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
        unsafe impl<T: Pod> Field<$how> for $type {
            type Device = DeviceSlice<T>;
            type View<'a> = DeviceOnly<T>;
            type ViewMut<'a> = DeviceOnlyMut<'a>;
            type Parts = Part;
            type Element = T;
            type Class = Single;

            fn plan(plan: &mut Plan, offset: usize) {
                plan.buffer::<T>(offset, Kind::DeviceOnly);
                plan.swappable::<Self>();
            }

            fn visit(&$this, _offset: usize, sink: &mut impl Sink) {
                sink.buffer($source);
            }

            fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Self::View<'a>> {
                Ok(DeviceOnly::new(reader.buffer().0.extent.width))
            }

            fn edit<'a>(editor: &mut Editor<'a>) -> Result<DeviceOnlyMut<'a>> {
                Ok(DeviceOnlyMut(editor.buffer()))
            }

            fn load(&mut $this, $view: Self::View<'_>) {
                $load
            }

            fn parts(cursor: &mut PartCursor) -> Part {
                cursor.buffer()
            }

            fn describe(element: CType) -> CType {
                CType::Buffer(Box::new(element))
            }
        }

        impl<T: Pod> Optional<$how> for $type {
            fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
                &mut view.0
            }
        }
    };
}

device_only!(
    Own,
    DeviceOnly<T>,
    |self| Some(Source {
        size: Size::row(self.len),
        capacity: self.len,
        contents: Contents::None
    }),
    |view| *self = view
);
device_only!(Scratch, Vec<T>, |self| source(self, Contents::None), |_| ());
device_only!(
    Scratch,
    Box<[T]>,
    |self| source(self, Contents::None),
    |_| ()
);
