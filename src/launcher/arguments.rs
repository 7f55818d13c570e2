//! What a caller can pass for a plain value, and for `#[each]`.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::field::{Field, Record};
use crate::kernel::{Packed, Pass, Queued};
use crate::parts::{AsPart, Exclusive, refuse_adapted};
use crate::schema::Schema;
use crate::twin::Writes;
use crate::{
    DeviceColumns, DeviceImage, DeviceOnly, DevicePointer, DeviceSlice, DeviceVolume, FieldPart,
    Image, Mirror, Mirrored, Operand, ReadOnly, Result, Stream, Volume,
};
use sealed::{AnyOperand, Arranged, Arrangement, Contains, Declares, ElementsOperand, ValueOrPart};

/// What a launcher takes for a plain `T`: the value, or `&` a part or a mirror that holds one, which
/// then stays on the device.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a `{T}` here, but was given `{Self}`",
    note = "pass the value, or `&part` for one that lies on the device"
)]
pub trait Value<T>: sealed::Sealed<T> {
    /// That of the part, if it is one.
    #[doc(hidden)]
    const PART_SCHEMA: Option<&'static Schema> = None;

    #[doc(hidden)]
    fn value_or_part(self) -> Result<ValueOrPart<T, impl AnyOperand>>;
}

/// What a launcher takes for `#[each] &T`: a buffer, an image, a volume or columns of `T`, or one number.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a `{T}` for each thread, but `{Self}` has no such elements",
    note = "pass a part or a mirror that is a buffer, an image, a volume or columns of that type"
)]
pub trait Elements<T: ?Sized>: AsPart {
    #[doc(hidden)]
    fn elements(&self) -> Result<ElementsOperand<impl AnyOperand>>;
}

/// The same for `#[each] &mut T`.
#[diagnostic::on_unimplemented(
    message = "the kernel writes a `{T}` for each thread, but `{Self}` has no such elements to write",
    note = "pass a part or a mirror that is a buffer, an image, a volume or columns of that type"
)]
pub trait ElementsMut<T: ?Sized>: AsPart {
    #[doc(hidden)]
    fn elements_mut(&mut self) -> Result<ElementsOperand<impl AnyOperand>>;
}

/// Other crates can name none of these, and so cannot implement the traits above.
pub(super) mod sealed {
    use super::{Packed, Queued, Result, Stream};

    pub trait Sealed<T> {}

    /// An argument of any type.
    pub trait AnyOperand {
        fn begin(&mut self, stream: &Stream, packed: &mut Packed) -> Result<()>;
        fn end(&mut self, queued: Queued<'_>);
    }

    pub enum ValueOrPart<T, O> {
        Value(T),
        Part(O),
    }

    pub struct ElementsOperand<O> {
        pub(crate) operand: O,
        pub(crate) extent: [usize; 3],
        pub(crate) arrangement: Arrangement,
    }

    #[derive(Clone, Copy)]
    pub enum Arrangement {
        Linear,
        Pitched,
        Columns,
        /// A single value.
        One,
    }

    /// The device twin of something that has elements.
    pub trait Arranged {
        const ARRANGEMENT: Arrangement;
    }

    /// Something whose elements a kernel may declare as `T`.
    pub trait Contains<T: ?Sized> {}

    /// An element that a kernel may declare as a `T`.
    pub trait Declares<T: ?Sized> {}

    impl<T> Declares<T> for T {}
    impl<T> Declares<[T]> for Vec<T> {}
    impl<T> Declares<[T]> for Box<[T]> {}
    impl<T> Declares<[T]> for std::sync::Arc<[T]> {}
    impl<T> Declares<[T]> for std::collections::VecDeque<T> {}
    impl Declares<str> for String {}
}

impl<A: Pass> AnyOperand for A {
    fn begin(&mut self, stream: &Stream, packed: &mut Packed) -> Result<()> {
        Pass::begin(self, stream, packed)
    }

    fn end(&mut self, queued: Queued<'_>) {
        Pass::end(self, queued);
    }
}

impl<T> sealed::Sealed<T> for T {}

impl<T> Value<T> for T {
    fn value_or_part(self) -> Result<ValueOrPart<T, impl AnyOperand>> {
        Ok(ValueOrPart::<T, ()>::Value(self))
    }
}

macro_rules! on_the_device {
    ($([$($generics:tt)*] $part:ty),*) => {$(
        impl<$($generics)*> sealed::Sealed<T> for $part {}

        impl<$($generics)*> Value<T> for $part {
            const PART_SCHEMA: Option<&'static Schema> = Some(<T as Field<<Self as AsPart>::How>>::SCHEMA);

            fn value_or_part(self) -> Result<ValueOrPart<T, impl AnyOperand>> {
                Ok(ValueOrPart::Part(operand_of(self, Writes::Nothing)?.by_pointer()))
            }
        }
    )*};
}

on_the_device!(
    [T: Mirror] &Mirrored<T>,
    [T: Field<How>, How] &FieldPart<'_, T, How>,
    [T: Field<How>, How] &ReadOnly<FieldPart<'_, T, How>>
);

type TwinOf<P> = <<P as AsPart>::Value as Field<<P as AsPart>::How>>::Device;

/// To write, the caller borrows an exclusive part mutably.
fn operand_of<'a, P: AsPart>(part: &'a P, writes: Writes<'a>) -> Result<Operand<'a, TwinOf<P>>> {
    refuse_adapted::<P>()?;
    Ok(Operand::new(part.handle()?, writes))
}

fn elements<P: AsPart<Value: Field<P::How, Device: Arranged>>>(
    part: &P,
    writes: Writes<'static>,
) -> Result<ElementsOperand<impl AnyOperand>> {
    let (operand, arrangement) = (operand_of(part, writes)?, TwinOf::<P>::ARRANGEMENT);
    let extent = operand.size()?;
    if matches!(arrangement, Arrangement::One) {
        return Ok(ElementsOperand {
            operand: Either::Address(operand.by_pointer()),
            extent,
            arrangement: Arrangement::Linear,
        });
    }
    Ok(ElementsOperand {
        operand: Either::Descriptor(operand),
        extent,
        arrangement,
    })
}

enum Either<'a, D> {
    Descriptor(Operand<'a, D>),
    Address(Operand<'a, DevicePointer<D>>),
}

impl<D: Copy + 'static> AnyOperand for Either<'_, D> {
    fn begin(&mut self, stream: &Stream, packed: &mut Packed) -> Result<()> {
        match self {
            Self::Descriptor(operand) => Pass::begin(operand, stream, packed),
            Self::Address(operand) => Pass::begin(operand, stream, packed),
        }
    }

    fn end(&mut self, queued: Queued<'_>) {
        match self {
            Self::Descriptor(operand) => Pass::end(operand, queued),
            Self::Address(operand) => Pass::end(operand, queued),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, P: AsPart<Value: Contains<T> + Field<P::How, Device: Arranged>>> Elements<T> for P {
    fn elements(&self) -> Result<ElementsOperand<impl AnyOperand>> {
        elements(self, Writes::Nothing)
    }
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, P> ElementsMut<T> for P
where
    P: AsPart<Access = Exclusive, Value: Contains<T> + Field<P::How, Device: Arranged>>,
{
    fn elements_mut(&mut self) -> Result<ElementsOperand<impl AnyOperand>> {
        elements(self, Writes::All)
    }
}

macro_rules! containers {
    ($($container:ty),*) => {$(
        impl<T: ?Sized, E: Declares<T>> Contains<T> for $container {}
    )*};
}

containers!(
    Vec<E>,
    Box<[E]>,
    Arc<[E]>,
    VecDeque<E>,
    DeviceOnly<E>,
    Image<E>,
    Volume<E>
);

macro_rules! arranged {
    ($($arrangement:ident: [$($generics:tt)*] $device:ty;)*) => {$(
        impl<$($generics)*> Arranged for $device {
            const ARRANGEMENT: Arrangement = Arrangement::$arrangement;
        }
    )*};
    ($($number:ty),*) => {$(
        arranged!(One: [] $number;);
        impl Contains<$number> for $number {}
    )*};
}

arranged! {
    Linear: [T] DeviceSlice<T>;
    Pitched: [T] DeviceImage<T>;
    Pitched: [T] DeviceVolume<T>;
    Columns: [T: Record] DeviceColumns<T>;
}
arranged!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);
