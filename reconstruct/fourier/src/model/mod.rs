//! The mathematics that both engines share, worked out on the host in float64 and handed to
//! them as coefficients and tables.

mod aberrations;
mod blob;
mod centring;
mod correction;
mod ctf_gradient;
mod finishing;
mod geometry;
mod gradient;
mod imaging;
mod inversion;
mod operators;
mod part;
mod projecting;
mod sectors;
mod slices;

pub use centring::Centre;
pub use ctf_gradient::{CtfGradient, PhaseMoments};
pub use finishing::{Finishing, RadialTables};
pub use geometry::Geometry;
pub use gradient::{GradientSums, PoseGradient};
pub use imaging::{Imaging, Insertion, Shape, Subtraction};
pub use inversion::{Inversion, Pruning, finish_map};
pub use part::{Layout, Part, Row};
pub use projecting::{Projecting, for_projection};
