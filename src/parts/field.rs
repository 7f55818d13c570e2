//! A part that is read and replaced as a whole.

use std::fmt;
use std::marker::PhantomData;

use super::{AsPart, Exclusive};
use crate::field::{AsPod, Blank, Field};
use crate::field::{Handle, TypedPart};
use crate::{Readable, Result, Stream};

/// One field of a mirror, as a value of its own: a number, a string, an enum, an image, a map, and so on.
///
/// Whatever is done with it moves this field alone. It is also an [argument](crate::Argument) of any kernel.
///
/// ```
/// # use cumirror::*;
/// #[derive(Mirror)]
/// struct Solver { step: f32, x: Vec<f32> }
///
/// # let context = Context::host();
/// let mut solver = Mirrored::new(&context, &Solver { step: 0.1, x: vec![0.0; 1000] })?;
/// let mut f = solver.parts();
/// f.step.set(f.step.get()? / 2.0)?;
/// assert_eq!(f.step.get()?, 0.05);
/// # Ok::<(), Error>(())
/// ```
#[repr(transparent)]
pub struct FieldPart<'a, T, How = AsPod> {
    pub(crate) handle: Handle<'a>,
    value: PhantomData<fn(T) -> (T, How)>,
}

impl<'a, T, How> FieldPart<'a, T, How> {
    pub(crate) fn new(handle: Handle<'a>) -> Self {
        Self {
            handle,
            value: PhantomData,
        }
    }
}

impl<T: Field<How>, How> FieldPart<'_, T, How> {
    /// The latest value. If a kernel has changed it, this waits for that kernel and fetches it.
    ///
    /// # Errors
    ///
    /// Those of [`Mirrored::host`](crate::Mirrored::host), for this field.
    pub fn get(&self) -> Result<T>
    where
        T: Blank<How>,
    {
        super::get(self)
    }

    /// [`get`](Self::get), awaiting the kernel and the download.
    pub async fn get_async(&self) -> Result<T>
    where
        T: Blank<How>,
    {
        self.handle.ready().await?;
        self.get()
    }

    /// Replaces the value, and fetches nothing. The next launch that uses it sends it.
    pub fn set(&mut self, value: T) -> Result<()> {
        self.set_from(&value)
    }

    /// The same, from a value that is kept.
    pub fn set_from(&mut self, value: &T) -> Result<()> {
        super::set(self, value)
    }

    /// Queues a copy on the device from a value, an image or a volume of the same size.
    ///
    /// `source` may be of any mirror and any context. `stream` belongs to this part's.
    pub fn copy_from(&mut self, source: &impl Readable<T>, stream: &Stream) -> Result<()> {
        source.operand()?.copy_to(self.handle, stream)
    }
}

impl<T, How> TypedPart for FieldPart<'static, T, How> {
    type At<'a> = FieldPart<'a, T, How>;

    #[inline]
    unsafe fn at(handle: Handle<'_>) -> Self::At<'_> {
        FieldPart::new(handle)
    }
}

// SAFETY: it was made for a field of this type, and cannot be copied.
unsafe impl<T: Field<How>, How> AsPart for FieldPart<'_, T, How> {
    type Value = T;
    type How = How;
    type Access = Exclusive;

    #[inline]
    fn handle(&self) -> Result<Handle<'_>> {
        Ok(self.handle)
    }
}

impl<T, How> fmt::Debug for FieldPart<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FieldPart").field(&self.handle).finish()
    }
}
