//! The mathematics that both engines share, worked out on the host in float64 and handed to
//! them as coefficients and tables.

mod aberrations;
mod blob;
mod finishing;
mod geometry;
mod imaging;
mod operators;
mod projecting;
mod sectors;
mod slices;

pub use finishing::Finishing;
pub use geometry::Geometry;
pub use imaging::{Imaging, Insertion, Shape, Subtraction};
pub use projecting::{Projecting, for_projection};
