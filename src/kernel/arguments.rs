//! What can be passed to a kernel.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use smallvec::SmallVec;

use crate::backend::MAX_ARGUMENTS;
use crate::field::{Field, HasElements, Own, Record};
use crate::mirrored::pick;
use crate::padding::copy_with_padding;
use crate::parts::{AsPart, Operand, Readable, Writable};
use crate::schema::Schema;
use crate::sync::lock;
use crate::twin::{Request, Suspects, Writes};
use crate::{
    BufferPart, ColumnsPart, DevicePointer, DeviceSlice, DeviceTwin, FieldPart, ImagePart, Mirror,
    Mirrored, Part, Parts, ReadOnly, Result, Sampling, Stream, Texel,
};

/// One argument of a kernel.
///
/// | You pass | The kernel gets | It may write |
/// |---|---|---|
/// | a `Pod` value | that value | |
/// | `DeviceValue(value)`, with the feature `cuda` | that value, which has cust's `DeviceCopy` | |
/// | `&mirror` | the [`DeviceTwin`] | nothing |
/// | `&mut mirror` | the [`DeviceTwin`] | its buffers |
/// | `&part`, `&mut part` | the field's device twin, or a range's | nothing; its buffers |
/// | an [`Operand`] | its `D` | what it was made for |
/// | [`mirror.writing(..)`](Mirrored::writing) | the [`DeviceTwin`] | the parts named |
/// | [`mirror.by_pointer()`](Mirrored::by_pointer) | a [`DevicePointer`] to it | nothing |
/// | [`mirror.by_pointer_mut()`](Mirrored::by_pointer_mut) | a [`DevicePointer`] to it | its buffers and plain fields |
/// | [`mirror.by_pointer_mut().writing(..)`](ByPointer::writing) | a [`DevicePointer`] to it | the parts named |
/// | [`mirror.texture(..)`](Mirrored::texture) | a `cudaTextureObject_t` | nothing |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "pass a `bytemuck::Pod` value, or a mirror or a part by `&` or `&mut`"
)]
pub trait Argument: sealed::Pass {}

#[diagnostic::do_not_recommend]
impl<A: sealed::Pass> Argument for A {}

/// A tuple of up to 12 [`Argument`]s. One alone is written `(argument,)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of a kernel's arguments",
    note = "pass a tuple of up to 12 `Pod` values, `&mirror`s and `&mut mirror`s; one alone is written `(argument,)`"
)]
pub trait Arguments: sealed::PassAll {}

/// The tuple that a kernel receives for some [`Arguments`].
pub trait Parameters: sealed::Unpack {}

/// A bound on a public trait lets any crate call these methods, so each safe one takes a
/// [`Packed`] or a [`Queued`], which only a launch can make.
pub(super) mod sealed {
    use super::{Packed, Queued, Result, Stream};

    pub trait Pass {
        type Device: Copy + 'static;

        /// Orders `stream` to use the argument, and appends exactly the bytes of a valid `Device`.
        fn begin(&mut self, stream: &Stream, packed: &mut Packed) -> Result<()>;
        /// Records that the queued work uses it.
        fn end(&mut self, queued: Queued<'_>);
    }

    /// As `Pass`, for each element of a tuple.
    pub trait PassAll {
        type Device: super::Parameters;

        fn begin(&mut self, stream: &Stream, packed: &mut Packed) -> Result<()>;
        fn end(&mut self, queued: Queued<'_>);
    }

    pub trait Unpack: Copy + 'static {
        /// # Safety
        ///
        /// `bytes` holds a valid value of each element, end to end.
        unsafe fn unpack(bytes: &[u8]) -> Self;
        /// Appends each element.
        fn pack(self, packed: &mut Packed);
    }
}

/// The end of work that was queued after its arguments' `begin`, on the same stream.
#[derive(Clone, Copy)]
pub struct Queued<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) tick: u64,
    pub(crate) suspects: &'a Suspects,
}

/// Arguments as bytes, end to end.
pub struct Packed {
    pub(super) bytes: SmallVec<[u8; 4096]>,
    pub(super) sizes: [u32; MAX_ARGUMENTS],
    pub(super) count: usize,
    /// The suspects of all that the arguments read. [`clear`](Self::clear) keeps them.
    pub(crate) suspects: Suspects,
}

impl Packed {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            bytes: SmallVec::new(),
            sizes: [0; MAX_ARGUMENTS],
            count: 0,
            suspects: Suspects::default(),
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        (self.sizes, self.count) = Default::default();
    }

    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.sizes[self.count] = bytes.len() as u32;
        self.count += 1;
    }

    /// Appends an argument of this size, for the caller to fill.
    pub(super) fn push_zeros(&mut self, size: usize) -> &mut [u8] {
        let start = self.bytes.len();
        self.push(&[]);
        self.sizes[self.count - 1] = size as u32;
        self.bytes.resize(start + size, 0);
        &mut self.bytes[start..]
    }

    /// Appends a value that may have padding, whose bytes are then arbitrary but initialised.
    pub(super) fn push_padded<T: Copy>(&mut self, value: T) {
        copy_with_padding(&[value], self.push_zeros(size_of::<T>()));
    }
}

impl<T: Pod> sealed::Pass for T {
    type Device = T;

    fn begin(&mut self, _stream: &Stream, packed: &mut Packed) -> Result<()> {
        packed.push(bytemuck::bytes_of(self));
        Ok(())
    }

    fn end(&mut self, _queued: Queued<'_>) {}
}

impl<D: Copy + 'static> sealed::Pass for Operand<'_, D> {
    type Device = D;

    #[inline]
    fn begin(&mut self, stream: &Stream, packed: &mut Packed) -> Result<()> {
        let mut twin = lock(self.twin);
        twin.begin(&self.request, stream)?;
        twin.gather_suspects(&self.request, &mut packed.suspects);
        twin.argument(&self.request, stream, packed.push_zeros(size_of::<D>()))
    }

    #[inline]
    fn end(&mut self, queued: Queued<'_>) {
        let mut twin = lock(self.twin);
        twin.end(&self.request, queued.stream, queued.tick);
        twin.spread_suspects(&self.request, queued.suspects);
    }
}

/// Passes each type as the operand that it makes. That gives the same for `begin` and for `end`.
macro_rules! pass_as_operand {
    ($([$($generics:tt)*] $type:ty $(where $bound:ty: $requirement:path)? => $device:ty, |$this:ident| $operand:expr;)*) => {$(
        impl<$($generics)*> sealed::Pass for $type $(where $bound: $requirement)? {
            type Device = $device;

            #[inline]
            fn begin(&mut self, stream: &Stream, packed: &mut Packed) -> Result<()> {
                let $this = self;
                let operand: Result<Operand<'_, $device>> = $operand;
                operand?.begin(stream, packed)
            }

            #[inline]
            fn end(&mut self, queued: Queued<'_>) {
                let $this = self;
                let operand: Result<Operand<'_, $device>> = $operand;
                operand.expect("`begin` has made the operand").end(queued);
            }
        }
    )*};
}

type TwinOf<P> = <<P as AsPart>::Value as Field<<P as AsPart>::How>>::Device;

macro_rules! pass_by_reference {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        pass_as_operand! {
            [$($generics)*] &$type where $type: AsPart => TwinOf<$type>,
                |part| <$type>::handle(part).map(|handle| Operand::new(handle, Writes::Nothing));
            [$($generics)*] &mut $type where $type: AsPart => TwinOf<$type>,
                |part| <$type>::handle(part).map(|handle| Operand::new(handle, Writes::All));
        }
    )*};
}

pass_by_reference! {
    [T] Mirrored<T>;
    ['a, T, How] FieldPart<'a, T, How>;
    ['a, T, How] BufferPart<'a, T, How>;
    ['a, T: Record] ColumnsPart<'a, T>;
}

pass_as_operand! {
    [P: AsPart] &ReadOnly<P> => TwinOf<P>, |part| P::handle(part).map(|handle| Operand::new(handle, Writes::Nothing));
    [T: Mirror, const N: usize] Writing<'_, T, N> => DeviceTwin<T>, |it| Writable::<T>::operand_mut(it);
    [T: Mirror] ByPointer<&Mirrored<T>> => DevicePointer<DeviceTwin<T>>, |it| Readable::<T>::operand(it.0).map(Operand::by_pointer);
    [T: Mirror] ByPointer<&mut Mirrored<T>> => DevicePointer<DeviceTwin<T>>,
        |it| Writable::<T>::operand_mut(&mut it.0).map(Operand::by_pointer);
    [T: Mirror, const N: usize] ByPointer<Writing<'_, T, N>> => DevicePointer<DeviceTwin<T>>,
        |it| Writable::<T>::operand_mut(&mut it.0).map(Operand::by_pointer);
}

/// A mirror as an argument, of which the kernel writes `N` parts; see [`Mirrored::writing`].
#[derive(Debug)]
#[must_use]
pub struct Writing<'a, T, const N: usize>(&'a mut Mirrored<T>, [Part; N]);

// SAFETY: it borrows a mirror of `T` mutably.
#[diagnostic::do_not_recommend]
unsafe impl<T: Mirror, const N: usize> Writable<T> for Writing<'_, T, N> {
    type Device = DeviceTwin<T>;

    const SCHEMA: &'static Schema = <T as Field<Own>>::SCHEMA;

    fn operand_mut(&mut self) -> Result<Operand<'_, DeviceTwin<T>>> {
        Ok(Operand::new(self.0.whole(), Writes::Only(&self.1)))
    }
}

// SAFETY: it borrows a mirror of such a buffer mutably.
#[diagnostic::do_not_recommend]
unsafe impl<T, E, D: 'static, const N: usize> Writable<[E]> for Writing<'_, T, N>
where
    T: HasElements<Item = E> + Field<Own, Device = DeviceSlice<D>>,
{
    type Device = DeviceSlice<D>;

    const SCHEMA: &'static Schema = <T as Field<Own>>::SCHEMA;

    fn operand_mut(&mut self) -> Result<Operand<'_, DeviceSlice<D>>> {
        Writable::<T>::operand_mut(self)
    }
}

/// A borrowed mirror as an argument that the kernel gets a pointer to; see [`Mirrored::by_pointer`].
#[derive(Debug)]
#[must_use]
pub struct ByPointer<M>(M);

impl<'a, T: Mirror> ByPointer<&'a mut Mirrored<T>> {
    /// For a kernel that writes only some plain fields and buffers: `|f| [f.count, f.sums]`.
    /// Only those count as changed, so only those are fetched.
    pub fn writing<P: Into<Part>, const N: usize>(
        self,
        parts: impl FnOnce(Parts<T>) -> [P; N],
    ) -> ByPointer<Writing<'a, T, N>> {
        ByPointer(self.0.writing(parts))
    }
}

/// An image of a mirror as a texture argument; see [`Mirrored::texture`].
#[must_use]
pub struct Texture<'a, T, P> {
    mirror: &'a Mirrored<T>,
    image: Part,
    sampling: Sampling,
    pixel: PhantomData<fn() -> P>,
}

impl<T: Mirror, P: Texel> sealed::Pass for Texture<'_, T, P> {
    type Device = u64;

    fn begin(&mut self, stream: &Stream, packed: &mut Packed) -> Result<()> {
        let mut twin = lock(&self.mirror.twin);
        twin.begin(&self.request(), stream)?;
        twin.gather_suspects(&self.request(), &mut packed.suspects);
        packed.push(
            &twin
                .texture(self.image, P::FORMAT, self.sampling, stream)?
                .to_ne_bytes(),
        );
        Ok(())
    }

    fn end(&mut self, queued: Queued<'_>) {
        lock(&self.mirror.twin).end(&self.request(), queued.stream, queued.tick);
    }
}

impl<T, P> Texture<'_, T, P> {
    fn request(&self) -> Request<'static> {
        Request {
            shared: true,
            ..Request::new(self.image, Writes::Nothing)
        }
    }
}

impl<T, P> fmt::Debug for Texture<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Texture of {} in {:?} with {:?}",
            type_name::<P>(),
            self.mirror,
            self.sampling
        )
    }
}

/// Ways to pass a mirror to a kernel, beside `&mirror` and `&mut mirror`.
impl<T: Mirror> Mirrored<T> {
    /// Like `&mut mirror`, for a kernel that writes only some buffers: `|f| [f.sums]`.
    /// Only those count as changed, so only those are fetched.
    pub fn writing<P: Into<Part>, const N: usize>(
        &mut self,
        parts: impl FnOnce(Parts<T>) -> [P; N],
    ) -> Writing<'_, T, N> {
        Writing(self, pick::<T, _>(parts).map(Into::into))
    }

    /// For a kernel that takes `const Batch*`.
    pub fn by_pointer(&self) -> ByPointer<&Self> {
        ByPointer(self)
    }

    /// For a kernel that takes `Batch*`, and so may change plain fields as well as buffers.
    pub fn by_pointer_mut(&mut self) -> ByPointer<&mut Self> {
        ByPointer(self)
    }

    /// For a kernel that takes a `cudaTextureObject_t` and reads this image with `tex2D`, or this
    /// volume with `tex3D`.
    ///
    /// The mirror keeps the texture object for later launches. For an empty image it is 0, which
    /// must not be read. Textures need a GPU.
    pub fn texture<P: Texel>(
        &self,
        image: impl FnOnce(Parts<T>) -> ImagePart<P>,
        sampling: Sampling,
    ) -> Texture<'_, T, P> {
        Texture {
            mirror: self,
            image: pick::<T, _>(image).into(),
            sampling,
            pixel: PhantomData,
        }
    }
}

macro_rules! tuples {
    (@one $($type:ident $name:ident)*) => {
        impl<$($type: Argument),*> Arguments for ($($type,)*) {}

        #[allow(unused_variables, reason = "the empty tuple")]
        impl<$($type: Argument),*> sealed::PassAll for ($($type,)*) {
            type Device = ($($type::Device,)*);

            fn begin(&mut self, stream: &Stream, packed: &mut Packed) -> Result<()> {
                let ($($name,)*) = self;
                $($name.begin(stream, packed)?;)*
                Ok(())
            }

            fn end(&mut self, queued: Queued<'_>) {
                let ($($name,)*) = self;
                $($name.end(queued);)*
            }
        }

        impl<$($type: Copy + 'static),*> Parameters for ($($type,)*) {}

        #[allow(unused_variables, unused_mut, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($type: Copy + 'static),*> sealed::Unpack for ($($type,)*) {
            unsafe fn unpack(mut bytes: &[u8]) -> Self {
                // SAFETY: the caller passes a valid value of each element, in this order.
                ($(unsafe { take::<$type>(&mut bytes) },)*)
            }

            fn pack(self, packed: &mut Packed) {
                let ($($name,)*) = self;
                $(packed.push_padded($name);)*
            }
        }
    };
    () => { tuples!(@one); };
    ($type:ident $name:ident $($rest:ident)*) => {
        tuples!(@one $type $name $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);

/// # Safety
///
/// `bytes` begins with a valid `T`.
unsafe fn take<T>(bytes: &mut &[u8]) -> T {
    let own;
    (own, *bytes) = bytes.split_at(size_of::<T>());
    // SAFETY: the caller's bytes begin with a valid `T`, and `own` is exactly as long as one.
    unsafe { own.as_ptr().cast::<T>().read_unaligned() }
}
