//! Cryo-EM reconstruction and projection in Fourier space, on CUDA GPUs or on the CPU.
//!
//! ```
//! use cumirror_fourier::*;
//!
//! // A point at the centre, seen from 200 directions.
//! let mut pixels = vec![0.0; 16 * 16];
//! pixels[8 * 16 + 8] = 1.0;
//! let pose = |i: u32| euler_rotation(137.5 * f64::from(i), 0.9 * f64::from(i), 0.0);
//! let views: Vec<_> = (0..200).map(|i| View::new(0, pose(i).as_mat3())).collect();
//! let optics = [Optics::ideal(16, 1.5)];
//!
//! let engine = Engine::new(Devices::Auto)?;
//! let mut sums = engine.accumulator(&Settings::new(16, 1.5))?;
//! sums.insert(Particles::new(&views, &optics), &Images::new(&pixels, 16)?)?;
//! let map = sums.to_map()?;
//!
//! let centre = map.voxels[(8 * 16 + 8) * 16 + 8];
//! assert!(map.voxels.iter().all(|&voxel| voxel <= centre));
//! # Ok::<(), Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | choose devices and threads | [`Engine`], [`Options`] |
//! | say how each image was taken | [`View`], [`Ctf`], [`Optics`], [`Particles`] |
//! | supply pixels | [`Images`], [`DeviceImages`], [`Windows`] of larger images, or your own [`ImageSource`] |
//! | say what to compute | [`Settings`], [`symmetry::PointGroup`] |
//! | insert images and make maps | [`Accumulator`] |
//! | make maps of any size from images that are all there | [`Engine::reconstruction`] |
//! | turn a map into images, and apply the adjoint | [`Projector`] |
//! | see the memory first, follow a run, or stop it | [`Plan`], [`Observer`] |
//! | share a job among processes | [`Ranks`] |
//! | make a map of each class | [`Settings::groups`], [`Engine::passes`] |
//! | compare two maps, as a whole and by direction | [`fsc::Fsc`] |
//! | find the resolution in each place | [`locres::LocalPlan`] |
//! | see the resolution grow with the particles | [`Accumulator::insert_subsets`] |
//! | mask and sharpen | [`mask`], [`sharpen`] |
//!
//! The crate reads no file format and prints nothing. It reads the environment only to find cuFFT. It builds with
//! Rust alone: the driver and cuFFT are loaded when a GPU is opened.

mod accumulator;
mod backend;
mod cpu;
mod engine;
mod error;
pub mod fsc;
mod gpu;
mod images;
mod line;
pub mod locres;
mod map;
pub mod mask;
pub mod memory;
mod model;
mod observer;
mod particles;
mod passes;
mod projector;
pub mod settings;
pub mod sharpen;
mod shortage;
mod subsets;
pub mod symmetry;
mod threads;
mod transform;
mod values;

pub use accumulator::{
    Accumulator, GroupMaps, Inserted, Maps, Plan, PlanSummary, Ranks, Reconstruction,
};
pub use engine::{Devices, Engine, Options};
pub use error::{Error, Invalid, Result};
pub use images::{
    Cutting, DeviceImages, Encoding, Frame, FrameSource, ImageReader, ImageSource, Images,
    SourceError, StackShape, Windows,
};

pub use line::Line;
pub use map::Map;
pub use model::{CtfGradient, PhaseMoments, PoseGradient};
pub use observer::{Notice, Observer};
pub use particles::{BeamTilt, Ctf, Dose, Mtf, Optics, Particles, View, euler_rotation};
pub use passes::Pass;
pub use projector::Projector;
pub use settings::Settings;
pub use subsets::Growth;
pub use values::{Foreign, Input, Output};
/// The versions whose types this crate's own are made of.
pub use {cumirror, glam, half};
