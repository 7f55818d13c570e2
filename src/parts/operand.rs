//! A mirror, a part or a range, as one argument of any kernel.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Mutex;

use super::{AsPart, Exclusive};
use crate::field::{Field, Handle, HasElements};
use crate::schema::Schema;
use crate::sync::lock;
use crate::twin::{Request, Twin, Writes, copy_between};
use crate::{DevicePointer, DeviceSlice, Result, Stream};

/// A borrowed mirror, part or range as an [`Argument`](crate::Argument), for which a kernel gets a `D`.
#[must_use]
pub struct Operand<'a, D> {
    pub(crate) twin: &'a Mutex<Twin>,
    pub(crate) request: Request<'a>,
    device: PhantomData<fn() -> D>,
}

impl<'a, D> Operand<'a, D> {
    /// The handle names something whose device twin is a `D`. To write, it is borrowed mutably for `'a`.
    #[inline]
    pub(crate) fn new(Handle { mirror, part }: Handle<'a>, writes: Writes<'a>) -> Self {
        let request = Request {
            part,
            writes,
            by_pointer: false,
            shared: mirror.shared,
        };
        Self {
            twin: mirror.twin,
            request,
            device: PhantomData,
        }
    }

    /// The width, the height and the depth of a buffer. Anything else counts as one element.
    pub fn size(&self) -> Result<[usize; 3]> {
        lock(self.twin)
            .size(self.request.part)
            .map(|size| [size.width, size.height, size.depth])
    }

    /// The same, for a kernel that takes a pointer. Its plain values then stay on the device, and a
    /// kernel that may write can change them.
    #[inline]
    pub fn by_pointer(self) -> Operand<'a, DevicePointer<D>> {
        assert!(
            !self.request.by_pointer,
            "a pointer has no place on the device to point to"
        );
        Operand {
            twin: self.twin,
            request: Request {
                by_pointer: true,
                ..self.request
            },
            device: PhantomData,
        }
    }

    /// The same, for a kernel that overwrites all of what it may write, and reads none of it. So nothing
    /// is sent first.
    #[inline]
    pub fn replacing(mut self) -> Self {
        if matches!(self.request.writes, Writes::All) {
            self.request.writes = Writes::Replaces;
        }
        self
    }

    /// Queues a copy of it on the device into a part that is borrowed mutably.
    pub(super) fn copy_to(self, target: Handle<'_>, stream: &Stream) -> Result<()> {
        copy_between(
            (target.mirror.twin, target.part),
            (self.twin, self.request),
            stream,
        )
    }
}

impl<D> fmt::Debug for Operand<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Operand")
            .field(&lock(self.twin).name_of(self.request.part))
            .finish()
    }
}

/// What a kernel can read a `T` from: a mirror of one, a part that holds one, or a pointer to either.
///
/// `T` is `[E]` for any linear buffer of `E`, a column, or a range of those.
///
/// # Safety
///
/// Only the library implements it.
#[diagnostic::on_unimplemented(
    message = "the kernel reads a `{T}` here, but was given `{Self}`",
    label = "not a mirror or a part that holds a `{T}`",
    note = "pass `&mirror`, or a part such as `&mirror.parts().x`; ordinary data goes into a `Mirrored` first"
)]
pub unsafe trait Readable<T: ?Sized> {
    /// What the kernel gets.
    type Device: Copy + 'static;

    /// How that is laid out.
    #[doc(hidden)]
    const SCHEMA: &'static Schema;

    /// It, as an argument that the kernel only reads.
    fn operand(&self) -> Result<Operand<'_, Self::Device>>;

    /// Refuses a field that has an adapter, since it does not lie as a `T` does.
    #[doc(hidden)]
    fn refuse_adapted() -> Result<()> {
        Ok(())
    }
}

/// What a kernel can write a `T` in: `&mut mirror`, `&mut part`, or [`mirror.writing(..)`](crate::Mirrored::writing).
///
/// # Safety
///
/// Only the library implements it.
#[diagnostic::on_unimplemented(
    message = "the kernel may write a `{T}` here, but was given `{Self}`",
    label = "not a mutable borrow of a mirror or a part that holds a `{T}`",
    note = "pass `&mut mirror`, `mirror.writing(..)`, or a part such as `&mut mirror.parts().x`; for a range, use `range_mut`"
)]
pub unsafe trait Writable<T: ?Sized> {
    /// What the kernel gets.
    type Device: Copy + 'static;

    /// How that is laid out.
    #[doc(hidden)]
    const SCHEMA: &'static Schema;

    /// It, as an argument that the kernel may write.
    fn operand_mut(&mut self) -> Result<Operand<'_, Self::Device>>;

    /// Refuses a field that has an adapter, since it does not lie as a `T` does.
    #[doc(hidden)]
    fn refuse_adapted() -> Result<()> {
        Ok(())
    }
}

macro_rules! operands {
    ($([$($generics:tt)*] $type:ty, $device:ty, where $($bound:ty: $requirement:path),*;)*) => {$(
        // SAFETY: `AsPart` names a value whose device twin is this one.
        #[diagnostic::do_not_recommend]
        unsafe impl<P: AsPart, $($generics)*> Readable<$type> for P where $($bound: $requirement),* {
            type Device = $device;

            const SCHEMA: &'static Schema = <P::Value as Field<P::How>>::SCHEMA;

            #[inline]
            fn operand(&self) -> Result<Operand<'_, $device>> {
                self.handle().map(|handle| Operand::new(handle, Writes::Nothing))
            }

            fn refuse_adapted() -> Result<()> {
                super::refuse_adapted::<P>()
            }
        }

        // SAFETY: as above, and whoever borrows an exclusive part mutably has it to itself.
        #[diagnostic::do_not_recommend]
        unsafe impl<P: AsPart<Access = Exclusive>, $($generics)*> Writable<$type> for &mut P where $($bound: $requirement),* {
            type Device = $device;

            const SCHEMA: &'static Schema = <P::Value as Field<P::How>>::SCHEMA;

            #[inline]
            fn operand_mut(&mut self) -> Result<Operand<'_, $device>> {
                P::handle(self).map(|handle| Operand::new(handle, Writes::All))
            }

            fn refuse_adapted() -> Result<()> {
                super::refuse_adapted::<P>()
            }
        }
    )*};
}

operands! {
    [T: Field<P::How>] T, T::Device, where P: AsPart<Value = T>;
    [E, D: 'static] [E], DeviceSlice<D>, where P::Value: HasElements<Item = E>, P::Value: Field<P::How, Device = DeviceSlice<D>>;
}
