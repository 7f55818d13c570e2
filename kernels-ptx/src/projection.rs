//! The kernels that turn a map into images, and their adjoints. They are compiled to `projection.ptx`.
//!
//! # A consistent batch
//!
//! These kernels check no index. They need a [`Batch`](crate::Batch) of flat views and its
//! [`Tables`](crate::Tables) to be *consistent* with their other buffers:
//!
//! - There are at most 65,536 views. View `i` names image `i`, for which the batch has a treatment
//!   and `spectra` a half spectrum of the tables' plane.
//! - The spans and the aberrations that views and treatments name are among the tables', and no span
//!   reaches the plane's Nyquist frequency.
//! - The cube has the points that its [shape](crate::CubeShape) says.

pub mod cube;
pub mod gradient;
pub mod slices;
mod walk;
