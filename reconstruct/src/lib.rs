//! The program that turns cryo-EM particle images into a 3D map, for those who embed it.
//!
//! The work itself is in [`cumirror_fourier`] and [`cumirror_formats`].

mod cli;
mod engine;
mod files;
mod job;
mod map;
mod outputs;
mod particles;
mod report;
mod simulate;
mod symmetry;

pub use cli::{embedded, run};
use cumirror_formats as formats;
use cumirror_fourier::settings;
