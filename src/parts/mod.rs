//! The fields of a mirror as values of their own, and as the arguments of kernels.

mod buffer;
mod field;
mod operand;

use std::any::{TypeId, type_name};
use std::ops::Deref;

pub use buffer::BufferPart;
pub use field::FieldPart;
pub use operand::{Operand, Readable, Writable};

use crate::field::{Blank, Field, Handle, Mirror, TypedParts, WithMarker};
use crate::twin::Reading;
use crate::{Error, Part, Result};

/// Parts that can only be read: those of a shared mirror, or a range of a borrowed part.
#[derive(Debug)]
pub struct ReadOnly<P>(P);

impl<P> ReadOnly<P> {
    pub(crate) fn new(parts: P) -> Self {
        Self(parts)
    }
}

impl<P> Deref for ReadOnly<P> {
    type Target = P;

    fn deref(&self) -> &P {
        &self.0
    }
}

/// A mirror or a part, or a pointer to one.
///
/// # Safety
///
/// The handle names a `Value`. With [`Exclusive`] access, whoever borrows `self` mutably has that to itself.
pub unsafe trait AsPart {
    /// The type that it holds.
    type Value: Field<Self::How>;
    /// How that is mirrored.
    type How;
    /// [`Exclusive`] or `Shared`.
    type Access;

    /// What it names.
    fn handle(&self) -> Result<Handle<'_>>;
}

/// See [`AsPart::Access`].
pub enum Exclusive {}
/// See [`AsPart::Access`].
pub enum Shared {}

macro_rules! pointers {
    ($($access:ty: $($pointer:ty),*;)*) => {$($(
        // SAFETY: it gives what it points to, and exclusively only if it owns or mutably borrows that.
        unsafe impl<P: AsPart> AsPart for $pointer {
            type Value = P::Value;
            type How = P::How;
            type Access = $access;

            #[inline]
            fn handle(&self) -> Result<Handle<'_>> {
                P::handle(self)
            }
        }
    )*)*};
}

pointers! {
    Shared: &P, ReadOnly<P>, std::sync::Arc<P>, std::rc::Rc<P>, std::cell::Ref<'_, P>, std::sync::RwLockReadGuard<'_, P>;
    P::Access: &mut P, Box<P>, std::cell::RefMut<'_, P>, std::sync::MutexGuard<'_, P>, std::sync::RwLockWriteGuard<'_, P>;
}

/// A field with an adapter has another type's layout than the one that its part names.
pub(crate) fn refuse_adapted<P: AsPart>() -> Result<()> {
    let schema = <P::Value as Field<P::How>>::SCHEMA;
    if (schema.id)() == TypeId::of::<P::Value>() {
        return Ok(());
    }
    let (own, stand_in) = (type_name::<P::Value>(), (schema.name)());
    Err(Error::invalid_argument(format!(
        "this `{own}` lies on the device as a `{stand_in}`: pass a member of its `parts()`"
    )))
}

/// The value that a part holds.
pub fn get<P: AsPart<Value: Blank<P::How>>>(part: &P) -> Result<P::Value> {
    let mut value = P::Value::blank();
    // SAFETY: the handle names a field of this type.
    unsafe {
        part.handle()?.load(Reading::LoadAll, |reader, offset| {
            value.load(reader, offset)
        })
    }
    .map(|()| value)
}

/// Replaces the value that a part holds.
pub fn set<P: AsPart<Access = Exclusive>>(part: &mut P, value: &P::Value) -> Result<()> {
    // SAFETY: the handle names a field of this type, which is borrowed mutably.
    unsafe { part.handle()?.store(&WithMarker::<_, P::How>::new(value)) }
}

/// # Safety
///
/// `P` is made of handles alone.
unsafe fn handles<P>(parts: &P) -> &[Handle<'_>] {
    let len = size_of::<P>() / size_of::<Handle<'_>>();
    if len == 0 {
        &[]
    } else {
        // SAFETY: handles have one alignment, so there is no padding between them.
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(parts).cast(), len) }
    }
}

/// Refuses a struct of parts in which one has been exchanged for another, since that may be in use elsewhere.
///
/// # Safety
///
/// Both are made of handles alone.
pub(crate) unsafe fn check_same<P, Q>(parts: &P, expected: &Q) -> Result<()> {
    // SAFETY: the caller's promise is passed on.
    if unsafe { handles(parts) == handles(expected) } {
        Ok(())
    } else {
        Err(taken_apart())
    }
}

fn taken_apart() -> Error {
    Error::invalid_argument(
        "these parts do not make one field of one mirror, so they cannot be used together",
    )
}

/// The field that all the parts of a derived struct make.
pub fn whole<'a, T: Mirror>(parts: &TypedParts<'a, T>) -> Result<Handle<'a>> {
    // SAFETY: `Field` makes typed parts of handles alone, and these borrow for `'a`.
    let own: &[Handle<'a>] = unsafe { std::mem::transmute(handles(parts)) };
    let Handle { mirror, part } = *own
        .iter()
        .min_by_key(|handle| handle.part.scope.start)
        .ok_or_else(taken_apart)?;
    let whole = Handle {
        mirror,
        part: Part::take(&mut { part.scope.start }, T::SCHEMA.counts.slots()),
    };
    if !whole.twin().has_struct((T::SCHEMA.id)(), part.scope.start) {
        return Err(taken_apart());
    }
    // SAFETY: a `T` lies there, and its new parts are only compared.
    unsafe { check_same(parts, &whole.parts::<T>()) }.map(|()| whole)
}
