//! The kernels that turn images into a map. They are compiled to `reconstruction.ptx`.
//!
//! | Module | Step |
//! |---|---|
//! | [`unpack`], [`windows`] | Images go into a batch |
//! | [`sidebands`] | For the Ewald correction, each spectrum becomes two |
//! | [`scatter`], [`gather`] | The batch goes into the sums |
//! | [`sums`] | The sums are folded and symmetrised |
//! | [`gridding`], [`divide`] | The sums become the map |
//!
//! # A consistent batch
//!
//! The kernels that insert check no index. They need a [`Batch`](crate::Batch) and its
//! [`Tables`](crate::Tables) to be *consistent* with their other buffers:
//!
//! - The batch has from 1 to 65,536 treatments, and the same number of views for each, image by image.
//! - Each view names one of those images, and a sideband of 0 or 1.
//! - The spans and the aberrations that views and treatments name are among the tables', and no span
//!   reaches past the plane's Nyquist frequency.
//! - Each other buffer has what the kernel says for each image.

pub mod divide;
pub mod gather;
pub mod gridding;
mod queue;
pub mod scatter;
pub mod sidebands;
pub mod sums;
pub mod sweep;
mod tile;
pub mod unpack;
pub mod windows;

use cumirror::gpu::kernel;

/// Does nothing. The first launch in a context loads the module, so this has that done early.
#[kernel]
pub fn load_module() {}
