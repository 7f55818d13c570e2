//! The mathematics of one pixel or one grid point. The kernels and the CPU engine both call it.
//!
//! The CPU engine inlines these functions into loops that the compiler turns into vector code, so
//! they avoid branches and calls. None uses `mul_add`: a GPU fuses by itself, and the CPU must not.

pub mod angles;
pub mod blob;
pub mod bounds;
pub mod ctf;
pub mod ewald;
pub mod interpolation;
pub mod weights;
pub mod window;
