//! A table's particles, in the one form that every table is read into.

pub use cumirror_formats::{ParticleSet, Program};
pub use cumirror_fourier::{Optics, View as Particle, euler_rotation};
