//! Cryo-EM reconstruction in Fourier space, on CUDA GPUs or on the CPU.
#![allow(missing_docs)]

mod cpu;
mod engine;
pub mod fsc;
mod gpu;
mod images;
mod map;
mod model;
mod particles;
pub mod settings;
pub mod spectrum;
pub mod symmetry;

pub use engine::{DeviceChoice, Engines, Plan, Ranks, Reconstruction, describe_devices};
pub use images::{Encoding, ImageReader, ImageSource, SourceError, StackShape};
pub use map::Map;
pub use particles::{BeamTilt, Ctf, Dose, Mtf, Optics, Particles, View, euler_rotation};
