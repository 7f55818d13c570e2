//! The GPU kernels of `cumirror-reconstruct`, the data that they take, the mathematics that they share
//! with its CPU engine, and cuFFT.
//!
//! [`reconstruction`], [`projection`], [`locres`] and [`baseline`] are each compiled to the PTX beside
//! them, by `tools/build-ptx`. They also run on the host back end.
//!
//! This crate is a part of that program, which pins its exact version. It has no stable API.
#![doc(hidden)]

pub mod baseline;
mod batch;
mod bricks;
mod cufft;
mod launch_shapes;
pub mod locres;
pub mod maths;
pub mod projection;
pub mod reconstruction;
mod types;
mod warp;

pub use bricks::{scatter_bricks, slice_bricks};
pub use cufft::{Cufft, FftError, FftKind, FftPlan};
pub use launch_shapes::{per_brick, per_image, per_point, scatter_warps};
pub use types::*;
