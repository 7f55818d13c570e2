//! Kernels whose signature is declared once, in Rust.

use std::marker::PhantomData;

use super::arguments::sealed::Pass;
use super::arguments::{Packed, Queued};
use crate::field::{Item, encode};
use crate::{Result, Stream};

/// Declares kernels by their signatures, so that a wrong argument compiles on neither side.
///
/// Each becomes a struct with `load(&module)`, `from_fn(closure)` for the host back end, and an
/// unsafe `launch(shape, &stream, arguments...)`, which works as [`Kernel::launch`](crate::Kernel::launch)
/// does. [`CudaHeader::with_kernel`](crate::CudaHeader::with_kernel) writes its C++ prototype.
///
/// | You declare | You pass | C++ declares | It may write |
/// |---|---|---|---|
/// | a `Pod` type, `bool`, or a derived type without buffers | the value | that type | |
/// | `[f32; 3]` | the array | `cumirror::Array<float[3]>` | |
/// | `&[f32]` | `&part`, a range of one, or `&mirror` | `cumirror::Buffer<const float>` | nothing |
/// | `&mut [f32]` | the same, by `&mut` | `cumirror::Buffer<float>` | those elements |
/// | `&Signal` | `&mirror` or `&part` | `Signal` | nothing |
/// | `&mut Signal` | `&mut mirror`, `&mut part` or `mirror.writing(..)` | `Signal` | its buffers, or those named |
/// | `*const Signal` | `&mirror` or `&part` | `const Signal*` | nothing |
/// | `*mut Signal` | `&mut mirror`, `&mut part` or `mirror.writing(..)` | `Signal*` | its buffers and plain fields, or those named |
/// | `Texture<f32>` | `mirror.texture(..)` | `cudaTextureObject_t` | nothing |
/// | `DeviceValue<T>` | a `T` that has cust's `DeviceCopy` | `cumirror::Opaque` | |
///
/// ```
/// use cumirror::{Context, CudaHeader, LaunchShape, Mirrored};
///
/// cumirror::kernel! {
///     /// Multiplies each value, and then drops its sign if asked to.
///     pub struct Scale = fn scale(values: &mut [f32], factor: f32, absolute: bool);
/// }
///
/// let header = CudaHeader::new().with_kernel::<Scale>().to_string();
/// assert!(header.contains("void scale(cumirror::Buffer<float> values, float factor, bool absolute);"));
///
/// // On a GPU this is `Scale::load(&module)?`.
/// let scale = Scale::from_fn(|_, values, factor, absolute| {
///     // SAFETY: the signature lets the kernel write the buffer.
///     for value in unsafe { values.as_mut_slice() } {
///         *value = if absolute != 0 { (*value * factor).abs() } else { *value * factor };
///     }
/// });
/// let context = Context::host();
/// let stream = context.stream()?;
/// let mut values = Mirrored::new(&context, &vec![1.0, -2.0])?;
/// // SAFETY: the kernel stays within the buffer.
/// unsafe { scale.launch(LaunchShape::cover(2, 256), &stream, &mut values, 3.0, true) }?;
/// assert_eq!(values.host()?, [3.0, 6.0]);
/// # Ok::<(), cumirror::Error>(())
/// ```
#[macro_export]
macro_rules! kernel {
    ($($(#[$attribute:meta])* $visibility:vis struct $kernel:ident = fn $symbol:ident($($parameters:tt)*);)*) => {$(
        $crate::__kernel!([$(#[$attribute])* $visibility struct $kernel = $symbol] [] $($parameters)*);
    )*};
}

/// Turns each parameter into `{name, what `launch` takes, the argument made of it, what the kernel
/// gets, its C++ declaration}`, and then declares the kernel.
#[macro_export]
#[doc(hidden)]
macro_rules! __kernel {
    ($head:tt $done:tt $name:ident: &$(mut)? str $(, $($rest:tt)*)?) => {
        ::core::compile_error!(::core::concat!("`", ::core::stringify!($name), "` is text, which a kernel takes as `&String`, from a mirror or a part"));
    };
    ($head:tt [$($done:tt)*] $name:ident: &mut [$element:ty] $(, $($rest:tt)*)?) => {
        $crate::__kernel!($head [$($done)* {
            $name, impl $crate::Writable<[$element], Device = $crate::__kernel!(@twin ::std::vec::Vec<$element>)>,
            $name.operand_mut()?, $crate::__kernel!(@twin ::std::vec::Vec<$element>),
            $crate::__kernel!(@declare Mutable, ::std::vec::Vec<$element>)
        }] $($($rest)*)?);
    };
    ($head:tt [$($done:tt)*] $name:ident: &[$element:ty] $(, $($rest:tt)*)?) => {
        $crate::__kernel!($head [$($done)* {
            $name, &(impl $crate::Readable<[$element], Device = $crate::__kernel!(@twin ::std::vec::Vec<$element>)> + ?Sized),
            $name.operand()?, $crate::__kernel!(@twin ::std::vec::Vec<$element>),
            $crate::__kernel!(@declare SharedSlice, ::std::vec::Vec<$element>)
        }] $($($rest)*)?);
    };
    ($head:tt [$($done:tt)*] $name:ident: &mut $type:ty $(, $($rest:tt)*)?) => {
        $crate::__kernel!($head [$($done)* {
            $name, impl $crate::Writable<$type, Device = $crate::__kernel!(@twin $type)>,
            $name.operand_mut()?, $crate::__kernel!(@twin $type),
            $crate::__kernel!(@declare Mutable, $type)
        }] $($($rest)*)?);
    };
    ($head:tt [$($done:tt)*] $name:ident: &$type:ty $(, $($rest:tt)*)?) => {
        $crate::__kernel!($head [$($done)* {
            $name, &(impl $crate::Readable<$type, Device = $crate::__kernel!(@twin $type)> + ?Sized),
            $name.operand()?, $crate::__kernel!(@twin $type),
            $crate::__kernel!(@declare Shared, $type)
        }] $($($rest)*)?);
    };
    ($head:tt [$($done:tt)*] $name:ident: *mut $type:ty $(, $($rest:tt)*)?) => {
        $crate::__kernel!($head [$($done)* {
            $name, impl $crate::Writable<$type, Device = $crate::__kernel!(@twin $type)>,
            $name.operand_mut()?.by_pointer(),
            $crate::DevicePointer<$crate::__kernel!(@twin $type)>, $crate::__kernel!(@declare Pointer, $type)
        }] $($($rest)*)?);
    };
    ($head:tt [$($done:tt)*] $name:ident: *const $type:ty $(, $($rest:tt)*)?) => {
        $crate::__kernel!($head [$($done)* {
            $name, &(impl $crate::Readable<$type, Device = $crate::__kernel!(@twin $type)> + ?Sized),
            $name.operand()?.by_pointer(),
            $crate::DevicePointer<$crate::__kernel!(@twin $type)>, $crate::__kernel!(@declare ConstPointer, $type)
        }] $($($rest)*)?);
    };
    ($head:tt [$($done:tt)*] $name:ident: Texture<$pixel:ty> $(, $($rest:tt)*)?) => {
        $crate::__kernel!($head [$($done)* {
            $name, $crate::Texture<'_, impl $crate::Mirror, $pixel>, $name, u64,
            $crate::__private::Parameter::of_bytes::<u64>($crate::__private::Passing::Texture)
        }] $($($rest)*)?);
    };
    ($head:tt [$($done:tt)*] $name:ident: DeviceValue<$type:ty> $(, $($rest:tt)*)?) => {
        $crate::__kernel!($head [$($done)* {
            $name, $type, $crate::DeviceValue($name), $type,
            $crate::__private::Parameter::of_bytes::<$type>($crate::__private::Passing::Value)
        }] $($($rest)*)?);
    };
    ($head:tt [$($done:tt)*] $name:ident: [$element:ty] $(, $($rest:tt)*)?) => {
        ::core::compile_error!(::core::concat!("`", ::core::stringify!($name), "` is a slice, which a kernel takes as `&[T]` or `&mut [T]`"));
    };
    ($head:tt [$($done:tt)*] $name:ident: $type:ty $(, $($rest:tt)*)?) => {
        $crate::__kernel!($head [$($done)* {
            $name, $type, $crate::__private::ByValue::<$type, $crate::__kernel!(@plain $type)>::new($name),
            <$type as $crate::__private::Field<$crate::__kernel!(@plain $type)>>::Device,
            $crate::__kernel!(@declare Value, $type, $crate::__kernel!(@plain $type), assert_plain)
        }] $($($rest)*)?);
    };
    (@twin $type:ty) => {
        <$type as $crate::__private::Field<$crate::__how!($type)>>::Device
    };
    (@plain $type:ty) => {
        $crate::__either!($type, PLAIN, $crate::__how!($type), $crate::__private::Refused)
    };
    (@declare $passing:ident, $type:ty) => {
        $crate::__kernel!(@declare $passing, $type, $crate::__how!($type), assert_ordinary)
    };
    (@declare $passing:ident, $type:ty, $how:ty, $assertion:ident) => {{
        type How = $how;
        $crate::__private::$assertion::<$type, How>();
        $crate::__private::Parameter {
            passing: $crate::__private::Passing::$passing,
            schema: <$type as $crate::__private::Field<How>>::SCHEMA,
            declared: <$crate::__private::Probe<<$type as $crate::__private::Field<How>>::Element>>::DECLARED,
        }
    }};
    (
        [$(#[$attribute:meta])* $visibility:vis struct $kernel:ident = $symbol:ident]
        [$({$name:ident, $taken:ty, $argument:expr, $received:ty, $declaration:expr})*]
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        $visibility struct $kernel($crate::Kernel);

        #[allow(dead_code, private_interfaces, private_bounds, clippy::too_many_arguments)]
        impl $kernel {
            /// Finds the kernel in a module that was compiled with its prototype.
            pub fn load(module: &$crate::Module) -> $crate::Result<Self> {
                module.kernel(<Self as $crate::Signature>::NAME).map(Self)
            }

            /// The kernel as a closure, for the host back end. It gets what a GPU's kernel would.
            pub fn from_fn(
                body: impl Fn(&$crate::LaunchShape $(, $received)*) + Send + Sync + 'static,
            ) -> Self {
                Self($crate::Kernel::from_fn(move |shape, ($($name,)*): ($($received,)*)| {
                    body(shape $(, $name)*)
                }))
            }

            /// Queues the kernel on `stream`, after the work that its mirrors depend on.
            ///
            /// # Safety
            ///
            /// - The kernel was compiled with this signature's prototype, or agrees with it.
            /// - It stays within the buffers that it is given, and keeps no pointer for later.
            /// - It writes only what its signature and these arguments allow.
            pub unsafe fn launch(
                &self,
                shape: $crate::LaunchShape,
                stream: &$crate::Stream,
                $(#[allow(unused_mut)] mut $name: $taken,)*
            ) -> $crate::Result<()> {
                let arguments = ($($argument,)*);
                // SAFETY: the caller vouches for the kernel, and the signature for the arguments.
                unsafe { self.0.launch(shape, stream, arguments) }
            }
        }

        impl $crate::Signature for $kernel {
            const NAME: &'static str = $crate::__private::without_raw_prefix(stringify!($symbol));

            fn parameters() -> ::std::vec::Vec<(&'static str, $crate::__private::Parameter)> {
                #[allow(unused_imports)]
                use $crate::__private::ProbeDefaults as _;
                ::std::vec![$((stringify!($name), $declaration)),*]
            }
        }
    };
}

/// The name of a kernel that is declared as `r#name`, or as `name`.
pub const fn without_raw_prefix(name: &str) -> &str {
    match name.as_bytes() {
        [b'r', b'#', ..] => name.split_at(2).1,
        _ => name,
    }
}

/// A value without buffers as an argument, laid out as it would be in a mirror.
pub struct ByValue<T, How>(T, PhantomData<How>);

impl<T: Item<How>, How> ByValue<T, How> {
    /// Wraps the value.
    pub fn new(value: T) -> Self {
        const {
            assert!(
                size_of::<T::Device>() > 0,
                "C++ has no parameter without a size"
            )
        };
        Self(value, PhantomData)
    }
}

impl<T: Item<How>, How> Pass for ByValue<T, How> {
    type Device = T::Device;

    fn begin(&mut self, _stream: &Stream, packed: &mut Packed) -> Result<()> {
        let bytes = packed.push_zeros(size_of::<T::Device>());
        encode(std::slice::from_ref(&self.0), bytes);
        Ok(())
    }

    fn end(&mut self, _queued: Queued<'_>) {}
}
