//! Kernels in Rust: written once, launched safely, on the GPU and the CPU.
//!
//! ```
//! use cumirror::gpu::*;
//!
//! #[kernel]
//! fn axpy(#[each] y: &mut f32, #[each] x: &f32, a: f32) {
//!     *y += a * x
//! }
//!
//! # use cumirror::{Context, Mirrored};
//! let context = Context::host();
//! let x = Mirrored::new(&context, &vec![1.0, 2.0])?;
//! let mut y = Mirrored::new(&context, &vec![0.5, 0.5])?;
//! axpy(&context.stream()?, &mut y, &x, 2.0)?;
//! assert_eq!(y.host()?, [2.5, 4.5]);
//! # Ok::<(), cumirror::Error>(())
//! ```
//!
//! The manual's page on kernels has the parameters, the views and the build step.
//!
//! # Why a safe kernel is safe
//!
//! No safe kernel can race, leave its buffers or make an invalid value, whatever its arguments.
//! `tests/ui` has a program for each rule, named `kernel_1_…` and so on, that the compiler refuses.
//!
//! 1. **A thread writes only its own element.** The one `&mut` that a kernel can take is
//!    `#[each]`. The launcher makes the shape, and gives each element to one thread. The rows of two
//!    elements never overlap.
//! 2. **What all threads share, none writes,** but through an atomic, a reduction or `push`. Views
//!    have no interior mutability.
//! 3. **What a kernel writes, no other argument names.** The launcher takes it as `&mut`, so the
//!    borrow checker keeps it apart. The mirror orders it against all other work.
//! 4. **Every access is within bounds.** A view is a slice, or checks as one does. Its pointers and
//!    lengths come from the host's records, and no kernel can change them.
//! 5. **No view outlives its thread.** The function must accept any lifetime, and what lies in
//!    device memory with a pointer in it is neither `Copy` nor `Send`.
//! 6. **Every value is valid.** Only types for which any bytes will do are used where they lie. All
//!    others are decoded, and a tag that names no variant gives the first.
//! 7. **Arguments have the kernel's types.** One signature makes the launcher and the entry. PTX is
//!    refused unless it was made from today's source files, with the layouts that the host has. Those
//!    are held against each argument's schema.
//! 8. **Threads exchange only numbers,** so a collective that some of them miss cannot forge a
//!    reference. Each first agrees on who takes part, so none can hang.
//! 9. **The rest is `unsafe`:** whole buffers to write, shared memory, barriers, shuffles and
//!    textures. A kernel that takes one is an `unsafe fn`, and so is its launcher.
//!
//! A GPU's stack has no guard, so the build also refuses recursion and calls through pointers.

mod access;
mod arithmetic;
mod atomic;
mod collective;
#[cfg(not(target_os = "cuda"))]
pub(crate) mod cpu;
pub mod fast;
#[allow(missing_docs, reason = "reached only by generated code")]
pub(crate) mod launch;
mod number;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod parameter;
#[cfg(target_os = "cuda")]
mod ptx;
mod reduction;
mod texture;
mod thread;
mod tuned;
mod unroll;
pub mod view;
mod warp;
mod word;

/// The few operations that each back end has in its own way.
#[cfg(not(target_os = "cuda"))]
use cpu::hardware;
#[cfg(target_os = "cuda")]
use ptx::hardware;

pub use std::collections::{BTreeMap, HashMap};
pub use std::{boxed::Box, string::String, vec::Vec};

pub use access::{element, prefetch, read_unchecked, write_streaming};
pub use arithmetic::{ceil_to_int, floor_to_int, trunc_to_uint, unfused_product};
pub use atomic::{Atomic, AtomicF32, AtomicF64, AtomicI32, AtomicI64, AtomicU32, AtomicU64, fence};
#[cfg(not(target_os = "cuda"))]
pub use cumirror_derive::kernel;
#[cfg(target_os = "cuda")]
pub use cumirror_derive::kernel_on_gpu as kernel;
pub use number::Number;
pub use reduction::{Max, Min, Sum};
pub use texture::{Texture2d, Texture3d};
pub use thread::Thread;
pub use unroll::unroll;
pub use view::append::Appender;
pub use view::buffer::Buffer;
pub use view::columns::ColumnsRef;
pub use view::image::{ImageRef, VolumeRef};
pub use view::list::{List, ListMut};
pub use view::map::MapRef;
pub use view::text::Text;
pub use view::value::Encoded;
pub use view::value_mut::ValueMut;
pub use view::{View, ViewMut};

pub use crate::{Append, Image, Volume};

/// What the macros' output refers to. It may change in any release.
#[doc(hidden)]
#[allow(missing_docs)]
pub mod __private {
    pub use bytemuck::Pod;

    pub use super::atomic::Holds;
    pub use super::launch::{Arguments, Definition, Items};
    pub use super::number::{Add, Greatest, Least};
    pub use super::parameter::{self, Pair};
    #[cfg(target_os = "cuda")]
    pub use super::ptx::entry::{Words, enter};
    pub use super::view::class::*;
    pub use super::view::cursor::Cursor;
    pub use super::view::layout::ViewLayout;
    pub use super::view::marker::*;
    pub use super::view::probe::*;
    pub use super::view::record::*;
    #[cfg(not(target_os = "cuda"))]
    pub use crate::launcher::{Build, Site, Size, given::Given, launch};
}
