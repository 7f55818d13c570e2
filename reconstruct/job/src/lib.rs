//! Whole jobs, from typed options to written outputs and the report. The program and the Python
//! package are thin front ends of this crate.
//!
//! ```no_run
//! use cumirror_fourier::{Devices, Engine};
//! use cumirror_job::{Input, Options, Reconstruction, Run};
//!
//! let engine = Engine::new(Devices::Auto)?;
//! let run = Run::new(&engine);
//! let options = Options { ctf: true, postprocess: true, ..Options::default() };
//! let request = options.check(&run)?;
//! let particles = request.read_table("run_data.star".as_ref(), &run)?;
//!
//! let job = Reconstruction::plan(&request, Input::Table(&particles), &run)?; // writes nothing
//! let outcome = job.run()?; // maps, curves, the resolution and the notices
//! outcome.save("map.mrc".as_ref(), &run)?; // every file and the report, or none
//! # anyhow::Ok(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Say what is wanted | [`Options`], [`PostprocessOptions`], [`MaskOptions`]; by name, [`OptionSet`] |
//! | Give a job its engine, hear from it, or stop it | [`FrontEnd`], [`Run`] |
//! | Make maps | [`Reconstruction`]; from batches, [`Accumulation`] |
//! | Compare, mask and sharpen | [`Pair`], [`MaskOptions::of_map`], [`Postprocessing`] |
//! | Project and subtract | [`forward`] |
//! | Tell a user what went wrong | [`message`], [`Refusal`] |
//!
//! Nothing here knows a flag, prints, or handles a signal.

mod assessment;
mod cube;
mod float_reader;
pub mod forward;
mod grids;
mod half_maps;
mod input;
mod local;
mod masking;
mod notice;
mod options;
mod pair;
mod postprocessing;
mod product;
mod recipe;
mod reconstruction;
mod refusal;
mod report;
mod request;
mod run;
mod saving;
mod tally;
mod wording;

pub use assessment::{Assessment, Reliability};
pub use float_reader::FloatReader;
pub use grids::{MapSource, Mask};
pub use half_maps::other_half;
pub use input::{Arrays, Input};
pub use local::Local;
pub use notice::Notice;
pub use options::{
    Class, MaskOptions, MethodName, OptionSet, OptionSpec, Options, PostprocessOptions, Value,
    heading, ranges,
};
pub use pair::{Pair, compare_files};
pub use postprocessing::Postprocessing;
pub use product::{Product, Record};
pub use recipe::{Cutoff, MapEdits, Recipe, as_relion_reads};
pub use reconstruction::{Accumulation, Estimate, Finished, Plan, Reconstruction};
pub use refusal::{Refusal, message};
pub use request::{Halves, Request};
pub use run::{Event, FrontEnd, Run};
pub use saving::{
    Deposit, Destination, Files, HalfNames, Layout, LocalFiles, MERGED_NAME, Naming, Outcome,
    Saved, Saving, Written, with_suffix,
};
pub use tally::Tally;
pub use wording::{Spelling, with_option_names};
