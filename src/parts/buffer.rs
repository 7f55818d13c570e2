//! A part that is elements in a row.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use bytemuck::Pod;

use super::{AsPart, Exclusive};
use crate::field::marker::Sequence;
use crate::field::{AsPod, Field, Item, Items, elements_mut};
use crate::field::{Handle, TypedPart};
use crate::twin::Reading;
use crate::{ReadOnly, Readable, Result, Stream};

/// A buffer of a mirror, a column, or a range of either, as a value of its own.
///
/// Whatever is done with it moves these elements alone. It is also an [argument](crate::Argument) of
/// any kernel, and the source or target of a copy on the device.
///
/// ```
/// # use cumirror::*;
/// #[derive(Mirror)]
/// struct Strip { cells: Vec<f32>, halo: Vec<f32> }
///
/// # let context = Context::host();
/// # let stream = context.stream()?;
/// let mut strip = Mirrored::new(&context, &Strip { cells: Vec::new(), halo: vec![0.0; 2] })?;
/// let mut f = strip.parts();
/// f.cells.fill_with(100, |cells| cells.fill(1.5))?;
/// f.halo.copy_from(&f.cells.range(98..), &stream)?;
/// assert_eq!(f.halo.to_vec()?, [1.5, 1.5]);
/// # Ok::<(), Error>(())
/// ```
#[repr(transparent)]
pub struct BufferPart<'a, T, How = AsPod> {
    handle: Handle<'a>,
    element: PhantomData<fn(T) -> (T, How)>,
}

impl<'a, T, How> BufferPart<'a, T, How> {
    fn new(handle: Handle<'a>) -> Self {
        Self {
            handle,
            element: PhantomData,
        }
    }

    /// The number of elements. Nothing crosses the bus.
    pub fn len(&self) -> usize {
        self.handle.size()[0]
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Some of the elements, to read.
    ///
    /// If the range does not lie within them, it is empty, and any use of it is an
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    pub fn range(&self, range: impl RangeBounds<usize>) -> ReadOnly<BufferPart<'_, T, How>> {
        ReadOnly::new(BufferPart::new(self.handle.narrow(range, false)))
    }

    /// The same, to write. A range keeps its length.
    pub fn range_mut(&mut self, range: impl RangeBounds<usize>) -> BufferPart<'_, T, How> {
        BufferPart::new(self.handle.narrow(range, false))
    }

    /// The elements before `middle` and those from it on, to use both at once.
    pub fn split_at_mut(
        &mut self,
        middle: usize,
    ) -> (BufferPart<'_, T, How>, BufferPart<'_, T, How>) {
        (
            BufferPart::new(self.handle.narrow(..middle, false)),
            BufferPart::new(self.handle.narrow(middle.., false)),
        )
    }
}

impl<T: Item<How>, How> BufferPart<'_, T, How> {
    /// The latest elements. If a kernel has changed them, this waits for that kernel and fetches them.
    /// A buffer without a pinned twin is read from the device each time.
    ///
    /// # Errors
    ///
    /// Those of [`Mirrored::host`](crate::Mirrored::host), for these elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        self.copy_into(&mut elements).map(|()| elements)
    }

    /// [`to_vec`](Self::to_vec), awaiting the kernel and the download into a pinned twin.
    pub async fn to_vec_async(&self) -> Result<Vec<T>> {
        self.handle.ready().await?;
        self.to_vec()
    }

    /// The same as [`to_vec`](Self::to_vec), into a `Vec` whose memory is used again.
    pub fn copy_into(&self, elements: &mut Vec<T>) -> Result<()> {
        // SAFETY: the part is a linear buffer of such elements.
        unsafe {
            self.handle
                .load(Reading::LoadAll, |reader, _| T::load_all(elements, reader))
        }
    }

    /// Replaces the elements, and fetches nothing. The next launch that uses them sends them. A buffer
    /// without a pinned twin is sent at once, after waiting for the kernels that use it.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an output, and for a range or a
    /// column of another length.
    pub fn set(&mut self, elements: impl AsRef<[T]>) -> Result<()> {
        // SAFETY: the part is a linear buffer of such elements, and is borrowed mutably.
        unsafe {
            self.handle
                .store(&Items::<T, How>::of_slice(elements.as_ref()))
        }
    }

    /// Queues a copy on the device from as many elements, which hold no buffers.
    ///
    /// `source` may be of any mirror and any context. `stream` belongs to this part's.
    pub fn copy_from(&mut self, source: &impl Readable<[T]>, stream: &Stream) -> Result<()> {
        source.operand()?.copy_to(self.handle, stream)
    }
}

impl<T: Pod> BufferPart<'_, T> {
    /// Like [`set`](Self::set), with `len` elements that `fill` writes straight into the pinned twin.
    /// It finds zeros there, or what the buffer once held.
    pub fn fill_with<R>(&mut self, len: usize, fill: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let mut twin = self.handle.twin();
        twin.check_takes_elements(self.handle.part)?;
        // SAFETY: the part is borrowed mutably until the guard below has run, and is `Pod`.
        let pinned = unsafe { twin.begin_fill(self.handle.part, len) }?;
        drop(twin);
        let Some((buffer, range, bytes)) = pinned else {
            let mut elements = bytemuck::allocation::try_zeroed_vec(len)
                .map_err(|()| crate::Error::too_large())?;
            let result = fill(&mut elements);
            return self.set(elements).map(|()| result);
        };
        scopeguard::defer!(self.handle.twin().note_overwritten(buffer, range));
        // SAFETY: `begin_fill` gave the bytes to this call alone.
        Ok(fill(elements_mut(unsafe { &mut *bytes }, len)))
    }
}

impl<T, How> TypedPart for BufferPart<'static, T, How> {
    type At<'a> = BufferPart<'a, T, How>;

    #[inline]
    unsafe fn at(handle: Handle<'_>) -> Self::At<'_> {
        BufferPart::new(handle)
    }
}

// SAFETY: it was made for a linear buffer of such elements, and cannot be copied.
unsafe impl<T, How> AsPart for BufferPart<'_, T, How>
where
    Vec<T>: Field<Sequence<How>>,
{
    type Value = Vec<T>;
    type How = Sequence<How>;
    type Access = Exclusive;

    #[inline]
    fn handle(&self) -> Result<Handle<'_>> {
        Ok(self.handle)
    }
}

impl<T, How> fmt::Debug for BufferPart<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BufferPart").field(&self.handle).finish()
    }
}
