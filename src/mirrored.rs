//! The typed face of a mirror.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;

use crate::field::{
    AsPod, Handle, Items, Mirror, Own, Parts, Selectors, ToValue, Typed, View, ViewMut, WithMarker,
};
use crate::parts::{AsPart, Exclusive};
use crate::schema::Schema;
use crate::sync::{exclusive, lock};
use crate::twin::{Editor, ErasedWalk, Need, Reader, Reading, Storing, Twin, lock_current};
use crate::{BufferPart, Completion, Context, Error, Part, ReadOnly, Result, Stream, TypedParts};

/// One value in two places: pinned host memory, and the device.
///
/// Whoever reads it sees the latest write. A launch first sends what the host has changed, and the
/// host's reads first fetch what kernels have changed. [`copy_to_device`](Self::copy_to_device) and
/// [`copy_to_host`](Self::copy_to_host) start those transfers early, so that they overlap other work.
///
/// The mirror records what is in flight, so every method waits for just what it must, on whichever
/// streams the work went to. A launch takes `&mirror` to read and `&mut mirror` to write, or some of
/// its [`parts`](Self::parts).
///
/// Dropping a mirror blocks until all the work that uses it is over; [`release`](Self::release)
/// does not.
pub struct Mirrored<T> {
    /// Planned for `T`. Through `&self` the pinned twin is only read, apart from its descriptors.
    pub(crate) twin: Mutex<Twin>,
    context: Context,
    value: PhantomData<fn(T) -> T>,
}

impl<T: Mirror> Mirrored<T> {
    /// Makes a pinned copy of `value`. The device twin is allocated and filled at its first use, or now
    /// if a buffer has no pinned twin to wait in.
    pub fn new(context: &Context, value: &T) -> Result<Self> {
        // SAFETY: the value is a `T`.
        unsafe { Self::create(context, &WithMarker::<T, Own>::new(value), false) }
    }

    /// Like [`new`](Self::new), and reserves on both sides the capacity that each `Vec` has.
    pub fn with_capacity(context: &Context, value: &T) -> Result<Self> {
        // SAFETY: the value is a `T`.
        unsafe { Self::create(context, &WithMarker::<T, Own>::new(value), true) }
    }

    /// # Safety
    ///
    /// `value` reports what a `T` does.
    unsafe fn create(
        context: &Context,
        value: &dyn ErasedWalk,
        with_capacity: bool,
    ) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        match unsafe { new_twin(context, T::SCHEMA, value, with_capacity) } {
            Ok((twin, context)) => Ok(Self {
                twin,
                context,
                value: PhantomData,
            }),
            Err(error) => Err(error),
        }
    }

    /// Replaces the whole value, and fetches nothing. `value` may change or be dropped as soon as this returns.
    ///
    /// It first waits for the transfers of the pinned twin. Large buffers are then copied by several
    /// threads and start uploading on `stream`; the next launch or [`copy_to_device`](Self::copy_to_device)
    /// sends the rest. Buffers grow as needed. A [`DeviceOnly`](crate::DeviceOnly) takes its new length
    /// and keeps its contents.
    ///
    /// After an error the mirror holds all of the old value or all of the new one, except that a buffer
    /// without a pinned twin may be [`Incomplete`](crate::ErrorKind::Incomplete).
    pub fn copy_from(&mut self, value: &T, stream: &Stream) -> Result<()> {
        let how = Storing {
            stream: Some(stream),
            with_capacity: false,
        };
        // SAFETY: the twin is planned for `T`, and `&mut self` rules out views.
        unsafe {
            exclusive(&mut self.twin).store(Part::WHOLE, &WithMarker::<T, Own>::new(value), how)
        }
    }

    /// A [part](TypedParts) for each field, under the field's name. Each reads or replaces its field
    /// and moves nothing else, and is an argument of any kernel.
    ///
    /// Work on different parts is not ordered, so it can overlap on different streams.
    pub fn parts(&mut self) -> TypedParts<'_, T> {
        let mirror = Typed {
            twin: &self.twin,
            shared: false,
        };
        // SAFETY: the twin is planned for `T`, and is borrowed mutably.
        unsafe {
            Handle {
                mirror,
                part: Part::WHOLE,
            }
            .parts::<T>()
        }
    }

    /// The same for a shared mirror, such as one in an `Arc`. They can only be read.
    pub fn shared_parts(&self) -> ReadOnly<TypedParts<'_, T>> {
        // SAFETY: the twin is planned for `T`, and the parts are only read.
        ReadOnly::new(unsafe { self.whole().parts::<T>() })
    }

    /// Queues the upload of all that the host has changed, which the next launch would otherwise do.
    pub fn copy_to_device(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).copy_to_device(stream) }
    }

    /// Queues the download of all that kernels may have changed, which the next read would otherwise do.
    pub fn copy_to_host(&mut self, stream: &Stream) -> Result<()> {
        exclusive(&mut self.twin).copy_to_host(stream)
    }

    /// Queues the upload of one field or range, changed or not, but for what is newer on the device.
    ///
    /// If it is new to the device, or its length has changed, all that is unsent of that field goes with it.
    pub fn copy_part_to_device<P: Into<Part>>(
        &mut self,
        part: impl FnOnce(Parts<T>) -> P,
        stream: &Stream,
    ) -> Result<()> {
        exclusive(&mut self.twin).copy_part_to_device(pick::<T, _>(part).into(), stream)
    }

    /// Queues the download of one field or range, changed or not, but for what is newer on the host.
    ///
    /// ```
    /// # use cumirror::*;
    /// #[derive(Mirror)]
    /// struct Search { haystack: Vec<u8>, hits: Vec<u32> }
    /// # let context = Context::host();
    /// # let stream = context.stream()?;
    /// # let mut search = Mirrored::new(&context, &Search { haystack: vec![0; 999], hits: vec![0; 99] })?;
    /// search.copy_part_to_host(|f| f.hits.range(..10), &stream)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn copy_part_to_host<P: Into<Part>>(
        &mut self,
        part: impl FnOnce(Parts<T>) -> P,
        stream: &Stream,
    ) -> Result<()> {
        // SAFETY: `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).copy_part_to_host(pick::<T, _>(part).into(), stream) }
    }

    /// Queues the zeroing of one field or range on the device.
    pub fn zero_on_device<P: Into<Part>>(
        &mut self,
        part: impl FnOnce(Parts<T>) -> P,
        stream: &Stream,
    ) -> Result<()> {
        exclusive(&mut self.twin).zero(pick::<T, _>(part).into(), stream)
    }

    /// Exchanges two buffers on both sides, with their lengths and their unsent and unfetched changes.
    /// Nothing is copied, and nothing is waited for: work that is already queued keeps its buffers.
    ///
    /// ```
    /// # use cumirror::*;
    /// #[derive(Mirror)]
    /// struct Heat { old: Vec<f32>, new: Vec<f32> }
    /// # let context = Context::host();
    /// let mut heat = Mirrored::new(&context, &Heat { old: vec![1.0], new: vec![2.0] })?;
    /// heat.swap(|f| [f.old, f.new])?;
    /// assert_eq!(heat.host()?.old, [2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// `mem::swap` of two fields of a [view](Self::host_mut) exchanges only the views.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless the parts are two whole buffers
    /// of one Rust type, with the same `mirror` attributes.
    pub fn swap<P: Into<Part>>(&mut self, parts: impl FnOnce(Parts<T>) -> [P; 2]) -> Result<()> {
        exclusive(&mut self.twin).swap(pick::<T, _>(parts).map(Into::into))
    }

    /// Queues a copy of `source`'s device twin into this one, replacing the whole value.
    ///
    /// `source` may be in another context or on another GPU; `stream` belongs to this mirror's
    /// context. The copy is ordered against all work on both mirrors, and the host waits only
    /// if a buffer must grow, for this mirror's transfers.
    pub fn copy_from_mirror(&mut self, source: &Self, stream: &Stream) -> Result<()> {
        // SAFETY: both are planned for `T`, and `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).copy_from_twin(&mut lock(&source.twin), stream) }
    }

    /// Shows the latest value, in the pinned twin. What kernels have changed is fetched first, after
    /// waiting for them. To read less, use [`parts`](Self::parts).
    ///
    /// In the view, plain fields are values and buffers are slices.
    ///
    /// # Errors
    ///
    /// [`InvalidValue`](crate::ErrorKind::InvalidValue) if a kernel left a tag that names no variant,
    /// or text that is not UTF-8. [`Lent`](crate::ErrorKind::Lent) while another library may write a part.
    pub fn host(&self) -> Result<View<'_, T>> {
        let mut twin = lock_current(&self.twin, Part::WHOLE, Need::View)?;
        // SAFETY: the twin is planned for `T`, and is current. Whatever changes it needs `&mut self`.
        unsafe { twin.read(Part::WHOLE, Reading::View, T::view) }
    }

    /// Edits the latest value in place. It fetches as [`host`](Self::host) does, apart from outputs, and
    /// waits for the uploads of the pinned twin. To replace a field unseen, use [`parts`](Self::parts).
    ///
    /// What is borrowed mutably counts as changed, and the next launch sends it.
    pub fn host_mut(&mut self) -> Result<ViewMut<'_, T>> {
        // SAFETY: the twin is planned for `T`, and `&mut self` rules out other views.
        match unsafe { editor(&mut self.twin, Self::CHECK) } {
            Ok(mut editor) => Ok(T::edit(&mut editor, 0)),
            Err(error) => Err(error),
        }
    }

    const CHECK: Check = if T::SCHEMA.counts.checked {
        Some(check::<T>)
    } else {
        None
    };

    /// Copies the latest value into an ordinary one, whose memory is used again. Large buffers are
    /// copied by several threads while they arrive.
    ///
    /// Skipped and resident fields are left alone, and so is everything if the mirror holds an invalid value.
    /// If an [`Adapter`](crate::Adapter) refuses a field, those before it have been copied.
    pub fn copy_into(&self, value: &mut T) -> Result<()> {
        // SAFETY: the twin is planned for `T`.
        unsafe { load(&self.twin, Self::CHECK, value) }
    }

    /// The latest value, as a new one. Its skipped fields are their `Default`.
    pub fn to_value(&self) -> Result<T>
    where
        T: ToValue,
    {
        crate::parts::get(self)
    }
}

impl<T: Pod> Mirrored<Vec<T>> {
    /// Like [`new`](Self::new), from elements that lie anywhere.
    pub fn from_slice(context: &Context, elements: &[T]) -> Result<Self> {
        // SAFETY: a `Vec` reports just its elements.
        unsafe { Self::create(context, &Items::<T, AsPod>::of_slice(elements), false) }
    }
}

impl<T: Pod> BufferPart<'_, T> {
    /// Queues an upload of as many elements, from the pinned twin of `source` straight to this part.
    ///
    /// The device twin of `source` is not involved, and takes no memory unless something else uses it.
    /// So a thread can fill a large buffer on the device through a few small ones that stay in its cache.
    /// The next edit of `source` waits for the upload.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the lengths differ, and
    /// [`WrongContext`](crate::ErrorKind::WrongContext) unless both mirrors have the stream's context.
    pub fn upload_from(&mut self, source: &mut Mirrored<Vec<T>>, stream: &Stream) -> Result<()> {
        let (target, elements) = (self.handle()?, source.host()?);
        if elements.len() != self.len() {
            let message = format!(
                "cannot upload {} elements to {}",
                elements.len(),
                self.len()
            );
            return Err(Error::invalid_argument(message));
        }
        source.context.check_stream(stream, "source mirror")?;
        let source = (&source.twin, bytemuck::cast_slice(elements));
        // SAFETY: the bytes are the view of the source, and as many as the part has.
        unsafe { crate::twin::upload_between((target.mirror.twin, target.part), source, stream) }
    }
}

// SAFETY: the twin is planned for `T`, and the mirror owns it.
unsafe impl<T: Mirror> AsPart for Mirrored<T> {
    type Value = T;
    type How = Own;
    type Access = Exclusive;

    #[inline]
    fn handle(&self) -> Result<Handle<'_>> {
        Ok(self.whole())
    }
}

/// Lets a slot of a pool or a ring stand for its mirror.
macro_rules! slot_as_part {
    ([$($generics:tt)*] $slot:ty) => {
        // SAFETY: a slot has its mirror to itself.
        unsafe impl<T: $crate::Mirror, $($generics)*> $crate::parts::AsPart for $slot {
            type Value = T;
            type How = $crate::field::Own;
            type Access = $crate::parts::Exclusive;

            fn handle(&self) -> $crate::Result<$crate::field::Handle<'_>> {
                $crate::Mirrored::<T>::handle(self)
            }
        }
    };
}
pub(crate) use slot_as_part;

impl<T> Mirrored<T> {
    #[inline]
    pub(crate) fn whole(&self) -> Handle<'_> {
        Handle {
            mirror: Typed {
                twin: &self.twin,
                shared: true,
            },
            part: Part::WHOLE,
        }
    }

    /// The context that this mirror lives in.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The end of all the work queued on this mirror so far, to poll, wait for or await.
    pub fn completion(&self) -> Completion {
        lock(&self.twin).completion()
    }

    /// Blocks until all the work queued on this mirror is done.
    pub fn wait(&self) -> Result<()> {
        if !lock(&self.twin).is_at_rest()? {
            self.completion().wait()?;
            lock(&self.twin).free_retired();
        }
        Ok(())
    }

    /// Gives up the spare capacity of every buffer, on both sides. Contents are kept.
    ///
    /// If the device twin exists, what is unsent is sent. The call waits for the mirror's work.
    ///
    /// # Errors
    ///
    /// Those of [`copy_to_device`](Self::copy_to_device). A buffer moves to smaller memory before
    /// its old memory is freed, so this too can run out of it.
    pub fn shrink_to_fit(&mut self) -> Result<()> {
        // SAFETY: `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).shrink_to_fit() }?;
        self.wait()
    }

    /// Drops the mirror without blocking: its memory is freed when the work that uses it is over.
    pub fn release(self) {
        let twin = self.twin.into_inner();
        twin.unwrap_or_else(PoisonError::into_inner).release();
    }
}

impl<T> fmt::Debug for Mirrored<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Mirrored<{}> in {:?}",
            std::any::type_name::<T>(),
            self.context
        )
    }
}

// What follows does without the mirror's type, so that it is compiled once and not for each.

/// Finds the invalid values of a type that can have any.
type Check = Option<fn(&mut Reader<'_, '_>, usize) -> Result<()>>;

trait Load {
    fn load_from(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()>;
}

impl<T: Mirror> Load for T {
    fn load_from(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
        self.load(reader, offset)
    }
}

fn check<T: Mirror>(reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
    match T::view(reader, offset) {
        Ok(_) => Ok(()),
        Err(error) => Err(error),
    }
}

/// # Safety
///
/// `value` reports what the schema describes.
unsafe fn new_twin(
    context: &Context,
    schema: &'static Schema,
    value: &dyn ErasedWalk,
    with_capacity: bool,
) -> Result<(Mutex<Twin>, Context)> {
    let (mut twin, how) = (
        Twin::new(context, schema)?,
        Storing {
            stream: None,
            with_capacity,
        },
    );
    // SAFETY: the twin was just planned for the value.
    unsafe { twin.store(Part::WHOLE, value, how) }?;
    if with_capacity {
        twin.reserve_outbox()?;
    }
    Ok((Mutex::new(twin), context.clone()))
}

/// # Safety
///
/// `check` is that of the type that the twin is planned for, and no view exists.
#[inline]
unsafe fn editor(twin: &mut Mutex<Twin>, check: Check) -> Result<Editor<'_>> {
    drop(lock_current(twin, Part::WHOLE, Need::Edit)?);
    let twin = exclusive(twin);
    // SAFETY: the twin is current, and the check's view ends at once.
    unsafe {
        if let Some(mut check) = check {
            twin.read_with(Part::WHOLE, Reading::CheckToEdit, &mut check)?;
        }
        twin.editor()
    }
}

/// # Safety
///
/// `check` and `value` are of the type that the twin is planned for.
#[inline]
unsafe fn load(twin: &Mutex<Twin>, check: Check, value: &mut dyn Load) -> Result<()> {
    let mut twin = lock_current(twin, Part::WHOLE, Need::Load)?;
    // SAFETY: the twin is current, and no view leaves a check or a load.
    unsafe {
        if let Some(mut check) = check {
            twin.read_with(Part::WHOLE, Reading::CheckToLoad, &mut check)?;
        }
        twin.read_with(Part::WHOLE, Reading::Load, &mut |reader, offset| {
            value.load_from(reader, offset)
        })
    }
}

/// Lets the user's closure choose among the parts of a `T`.
pub(crate) fn pick<T: Mirror, P>(choose: impl FnOnce(Parts<T>) -> P) -> P {
    choose(T::parts(Selectors, &mut 0))
}
