//! The macros in which [`super::sys`] is written. Each also writes a test against cust's bindings.

/// Pointers to types that only the driver sees into.
macro_rules! handles {
    ($($handle:ident = $target:ident;)*) => {$(
        #[repr(C)]
        pub struct $target([u8; 0]);
        pub type $handle = *mut $target;
    )*};
}

/// Numbers, each after the name of its enum if it has one.
macro_rules! constants {
    ($($([$enum:ident])? $name:ident = $value:literal;)*) => {
        $(pub const $name: u32 = $value;)*

        #[cfg(feature = "cuda")]
        #[test]
        fn constants_are_custs() {
            $(assert_eq!($name, cust::sys::$($enum::)?$name as u32, stringify!($name));)*
        }
    };
}

/// C structs, whose default is all zeros.
macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {
        $(#[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the table's structs hold only numbers and raw pointers, which may be zero.
                unsafe { std::mem::zeroed() }
            }
        })*

        #[cfg(feature = "cuda")]
        #[test]
        fn layouts_are_custs() {
            use std::{alloc::Layout, mem::offset_of};
            $(assert_eq!(
                (Layout::new::<$name>(), [$(offset_of!($name, $field)),*]),
                (Layout::new::<cust::sys::$name>(), [$(offset_of!(cust::sys::$name, $field)),*]),
                stringify!($name),
            );)*
        }
    };
}

/// Functions that return a `CUresult`. All are looked up at the first call of any.
///
/// One that the driver lacks returns [`super::driver::NEEDS_NEWER_DRIVER`].
macro_rules! functions {
    (
        $($name:ident($($parameter:ident: $type:ty),*);)*
        @not_in_cust $($rest:tt)*
    ) => {
        functions!(@all $($name($($parameter: $type),*);)* $($rest)*);

        #[cfg(feature = "cuda")]
        #[test]
        fn signatures_are_custs() {
            use super::declare::parameters_of;
            $(assert_eq!(
                parameters_of(|| $name as unsafe fn($($type),*) -> i32),
                parameters_of(|| {
                    cust::sys::$name as unsafe extern "C" fn($(functions!(@infer $type)),*) -> _
                }),
                stringify!($name),
            );)*
        }
    };
    (@infer $type:ty) => { _ };
    (@all $($name:ident($($parameter:ident: $type:ty),*);)*) => {
        struct Functions {
            $($name: Option<unsafe extern "C" fn($($type),*) -> i32>,)*
        }

        static FUNCTIONS: std::sync::LazyLock<Functions> = std::sync::LazyLock::new(|| Functions {
            // SAFETY: the table gives each function the signature that it has in `cuda.h`.
            $($name: unsafe { super::loader::function(stringify!($name)) },)*
        });

        $(#[inline]
        pub unsafe fn $name($($parameter: $type),*) -> i32 {
            match FUNCTIONS.$name {
                // SAFETY: the caller meets the requirements that the driver's manual gives.
                Some(function) => unsafe { function($($parameter),*) },
                None => super::driver::NEEDS_NEWER_DRIVER,
            }
        })*
    };
}

/// The parameters of the function pointer that a closure returns, as words without their modules.
///
/// The closure is never called, so the test does not link against the driver.
#[cfg(all(test, feature = "cuda"))]
pub(super) fn parameters_of<F>(_: impl FnOnce() -> F) -> Vec<&'static str> {
    let list = std::any::type_name::<F>().split(['(', ')']).nth(1).unwrap();
    list.split([' ', ','])
        .map(|word| word.rsplit("::").next().unwrap().trim_end_matches("_st"))
        .map(|word| if word.ends_with("_enum") { "u32" } else { word })
        .collect()
}
