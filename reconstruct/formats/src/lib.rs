//! The files of cryo-EM, to and from the types of [`cumirror_fourier`]. Each program's units and
//! conventions end here.
//!
//! | To | Use |
//! |---|---|
//! | Read a table of RELION, cryoSPARC or Xmipp | [`read_particles`], which gives a [`ParticleSet`] |
//! | Open a table once, to select, change and use its rows many times | [`open_particles`] |
//! | Read tomographic particles | the same: each tilt is a view, and [`TiltSeries`] says whose |
//! | Cut them out of whole tilt series | the same, with a [`WholeSeries`] among the options |
//! | Read its images | the set, which is an [`ImageSource`](cumirror_fourier::ImageSource); or a [`Stack`] |
//! | Read or write a map | [`read_map`], [`write_map`]; [`MapHeader`] and [`write_map_like`] for its origin |
//! | Lay a mask over a map | [`read_mask_onto`] |
//! | Read a curve or a list | [`read_fsc`], [`read_mtf`], [`read_rows`], [`read_labels`] |
//! | Read a point group's file | [`Symmetry`] |
//! | Write particles | [`StackWriter`], [`TableWriter`] |
//! | Write an FSC, or the results of sharpening | [`StarWriter::fsc`], [`PostprocessTable`], [`write_fsc_xml`] |
//! | Write any other STAR table | [`StarWriter`] |
//! | Make several files appear together, or not at all | [`Outputs`] |
//!
//! ```no_run
//! use cumirror_formats::{ReadOptions, read_particles};
//!
//! let mut options = ReadOptions::default();
//! options.ctf = true;
//! let set = read_particles("run_data.star".as_ref(), &options)?;
//! for notice in &set.notices {
//!     eprintln!("{notice}");
//! }
//! println!("{} particles in {} stacks", set.particles.len(), set.stacks.len());
//! # Ok::<(), cumirror_formats::Error>(())
//! ```
//!
//! A file's contents decide how it is read. Nothing here prints, reads the environment or handles
//! signals. Work that is worth several threads runs on the caller's rayon pool if the call comes
//! from inside one, and otherwise on threads that end with the call.
#![forbid(unsafe_code)]

mod curves;
mod error;
mod files;
mod images;
pub mod limits;
mod lists;
mod notice;
mod outputs;
mod records;
mod resolution_tables;
mod results;
mod setting;
mod star;
mod suspicion;
mod symmetry;
mod tables;
#[cfg(test)]
mod tests;
mod threads;
mod unsupported;

// The tests share a module with the fuzzers, which know the crate by its name.
#[cfg(test)]
extern crate self as cumirror_formats;

pub use cumirror_fourier::Encoding;
pub use curves::{FscCurve, read_fsc, read_fsc_curve, read_mtf};
pub use error::{Error, Fault, Need, Place, Position, Result};
pub use images::{
    CALIBRATION_TOLERANCE, MapFormat, MapHeader, Origin, Stack, StackReader, StackWriter,
    label_mrc, map_side, read_map, read_mask_onto, read_volume, write_map, write_map_like,
    write_volume,
};
pub use lists::{read_labels, read_rows};
pub use notice::Notice;
pub use outputs::{Abandoner, Outputs};
pub use results::{PostprocessTable, write_fsc_xml};
pub use setting::Setting;
pub use star::StarWriter;
pub use suspicion::Suspicion;
pub use symmetry::Symmetry;
pub use tables::{
    BatchedHalves, Label, LeftOut, ParticleSet, Placement, Program, ReadOptions, Replacement, Site,
    Split, SplitOrigin, TableWriter, Tilt, TiltSeries, TiltSign, Tomogram, Values, Weights,
    WholeSeries, check_ctfs, open_particles, read_particles,
};
