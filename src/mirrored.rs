//! The typed face of a mirror.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

use crate::field::{As, Field, Own};
use crate::sync::{exclusive, lock};
use crate::twin::{PartCursor, Plan, Twin};
use crate::{Completion, Context, Part, Result, Stream};

/// A type that can have a pinned twin and a device twin.
///
/// [Derive it](derive@crate::Mirror) for your own structs. It is also implemented for numbers,
/// `bool`, `String`, arrays and buffers of any `Pod` type, the library's own buffers such as
/// [`Image`](crate::Image), and `Option`s, `Box`es and tuples of those. Any other buffer, such as a
/// `Vec<Mesh>` or a `Vec<Vec<f32>>`, is mirrored as a field of a struct.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be mirrored",
    note = "if it is a type of yours, add `#[derive(cumirror::Mirror)]` to it, and to the types given for its parameters",
    note = "otherwise make it a field: `#[derive(cumirror::Mirror)] struct Twin({Self});`"
)]
pub trait Mirror: Field<Own> {}

#[diagnostic::do_not_recommend]
impl<T: Field<Own>> Mirror for T {}

/// What a kernel receives for a `T`: `BatchDevice` for a struct `Batch`.
pub type DeviceTwin<T> = <T as Field<Own>>::Device;
/// What [`Mirrored::host`] gives: `BatchView` for a struct `Batch`.
pub type View<'a, T> = <T as Field<Own>>::View<'a>;
/// What [`Mirrored::host_mut`] gives: `BatchViewMut` for a struct `Batch`.
pub type ViewMut<'a, T> = <T as Field<Own>>::ViewMut<'a>;
/// A [`Part`] for each field of a `T`, under the field's name: `BatchParts` for a struct `Batch`.
pub type Parts<T> = <T as Field<Own>>::Parts;

/// A value's twin in pinned host memory and its twin on the device.
///
/// Copies between the two are queued on a stream and return at once. The mirror records what is in
/// flight and what has changed, so every method waits for just what it must, on whichever streams
/// the work went to. A launch takes `&mirror` to read the device twin and `&mut mirror` to write it.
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
    /// Makes a pinned copy of `value`. The device twin is allocated and filled at its first use.
    pub fn new(context: &Context, value: &T) -> Result<Self> {
        Self::create(context, value, false)
    }

    /// Like [`new`](Self::new), and reserves on both sides the capacity that each `Vec` has.
    pub fn with_capacity(context: &Context, value: &T) -> Result<Self> {
        Self::create(context, value, true)
    }

    fn create(context: &Context, value: &T, with_capacity: bool) -> Result<Self> {
        let mut plan = Plan::new::<T::Device>(context);
        T::plan(&mut plan, 0);
        let mut twin = plan.finish()?;
        twin.type_name = std::any::type_name::<T>();
        // SAFETY: the twin was just planned for `T`.
        unsafe { twin.store::<As<T, Own>>(value, None, with_capacity) }?;
        Ok(Self {
            twin: Mutex::new(twin),
            context: context.clone(),
            value: PhantomData,
        })
    }

    /// Replaces the whole value, discarding changes on both sides. `value` may change or be
    /// dropped as soon as this returns.
    ///
    /// It first waits for the transfers of the pinned twin. Large buffers are then copied by several
    /// threads and start uploading on `stream`; [`copy_to_device`](Self::copy_to_device) sends the
    /// rest. Buffers grow as needed. Device-only buffers take their new length and keep their contents.
    ///
    /// After an error the mirror holds all of the old value or all of the new one.
    pub fn copy_from(&mut self, value: &T, stream: &Stream) -> Result<()> {
        // SAFETY: the twin is planned for `T`, and `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).store::<As<T, Own>>(value, Some(stream), false) }
    }

    /// Queues the upload of all that the host has changed, so that the device twin is complete in
    /// stream order.
    ///
    /// # Errors
    ///
    /// [`Conflict`](crate::ErrorKind::Conflict) if the device has changed some of the same bytes.
    pub fn copy_to_device(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).copy_to_device(stream, false) }
    }

    /// Queues the download of all that kernels may have changed. [`host`](Self::host) waits for it.
    ///
    /// # Errors
    ///
    /// [`Conflict`](crate::ErrorKind::Conflict) if the host has changed some of the same bytes.
    pub fn copy_to_host(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).copy_to_host(stream, false) }
    }

    /// Like [`copy_to_device`](Self::copy_to_device), but where both sides changed, the host wins.
    pub fn force_to_device(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).copy_to_device(stream, true) }
    }

    /// Like [`copy_to_host`](Self::copy_to_host), but where both sides changed, the device wins.
    pub fn force_to_host(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).copy_to_host(stream, true) }
    }

    /// Queues the upload of one field or range, changed or not.
    ///
    /// If the device twin is new, or a length has changed, all that is unsent goes with it.
    pub fn copy_part_to_device<P: Into<Part>>(
        &mut self,
        part: impl FnOnce(Parts<T>) -> P,
        stream: &Stream,
    ) -> Result<()> {
        // SAFETY: `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).copy_part_to_device(pick::<T, _>(part).into(), stream) }
    }

    /// Queues the download of one field or range, changed or not.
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

    /// Queues the zeroing of one field or range of the device twin, discarding changes to it.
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
    /// if a buffer must grow, for this mirror's transfers. The pinned twin takes the new lengths now, and the contents with the
    /// next [`copy_to_host`](Self::copy_to_host).
    pub fn copy_from_mirror(&mut self, source: &Self, stream: &Stream) -> Result<()> {
        // SAFETY: both are planned for `T`, and `&mut self` rules out views.
        unsafe { exclusive(&mut self.twin).copy_from_twin(&mut lock(&source.twin), stream) }
    }

    /// Reads the pinned twin, after waiting for the downloads into it and for nothing else.
    ///
    /// In the view, plain fields are values and buffers are slices.
    ///
    /// # Errors
    ///
    /// [`InvalidValue`](crate::ErrorKind::InvalidValue) if a kernel left a tag that names no variant,
    /// or text that is not UTF-8. In [strict mode](Context::set_strict), [`Stale`](crate::ErrorKind::Stale)
    /// if the device has changes that were not fetched.
    pub fn host(&self) -> Result<View<'_, T>> {
        let download = lock(&self.twin).pending_download();
        download.iter().try_for_each(|download| download.wait())?;
        self.context.failure().check()?;
        let mut twin = lock(&self.twin);
        // SAFETY: the download is over, and whatever changes the pinned twin needs `&mut self`.
        T::view(&mut unsafe { twin.reader() }?, 0)
    }

    /// Edits the pinned twin in place, after waiting for its transfers and for nothing else.
    ///
    /// A field counts as changed once it is borrowed mutably. Kernels see the changes after the
    /// next [`copy_to_device`](Self::copy_to_device).
    pub fn host_mut(&mut self) -> Result<ViewMut<'_, T>> {
        // SAFETY: `&mut self` rules out other views.
        T::edit(&mut unsafe { exclusive(&mut self.twin).editor() }?)
    }

    /// Copies the pinned twin into an ordinary value, as [`host`](Self::host) shows it.
    ///
    /// Skipped fields and `#[mirror(device_only)]` fields are left alone, and so is everything
    /// after an error.
    pub fn copy_into(&self, value: &mut T) -> Result<()> {
        value.load(self.host()?);
        Ok(())
    }
}

impl<T> Mirrored<T> {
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

/// Lets the user's closure choose among the parts of a `T`.
pub(crate) fn pick<T: Mirror, P>(choose: impl FnOnce(Parts<T>) -> P) -> P {
    choose(T::parts(&mut PartCursor::default()))
}
