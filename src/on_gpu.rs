//! The root of this crate as `cumirror-build` compiles it for the GPU: `gpu`, the macros, and names
//! for the types that a mirrored struct's fields may have.

#![feature(abi_unadjusted, asm_experimental_arch, core_intrinsics, link_llvm_intrinsics, stdarch_nvptx)]
#![allow(internal_features, reason = "only this build sees them")]
#![allow(dead_code, reason = "the host uses the rest")]

use std::marker::PhantomData;

pub mod gpu;
mod reports;

pub use cumirror_derive::MirrorOnGpu as Mirror;

macro_rules! names {
    ($($name:ident)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name<T>(PhantomData<T>);
    )*};
}

names!(Append DeviceOnly Image Volume);

/// Only its stand-in matters here. Its methods compile where that is made of numbers and `Vec`s, and
/// can otherwise be left out with `#[cfg(not(target_os = "cuda"))]`.
pub trait Adapter<T>: 'static {
    type As: gpu::view::Viewed;

    fn store<R>(_: &T, _: impl FnOnce(gpu::View<'_, Self::As>) -> R) -> R {
        unreachable!()
    }

    fn load(_: &mut T, _: gpu::View<'_, Self::As>) -> Result<(), String> {
        unreachable!()
    }
}

#[derive(Clone, Debug, Mirror, PartialEq)]
#[mirror(crate = crate)]
pub struct NdArray<T: bytemuck::Pod, const N: usize> {
    pub data: Vec<T>,
    pub shape: [u64; N],
    pub strides: [u64; N],
}
