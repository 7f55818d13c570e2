//! The native part of the Python package. The package checks and converts the user's arguments, so
//! this takes packed arrays only. `_native.pyi` describes it for Python.
#![cfg(feature = "bindings")]

mod analysis;
mod arrays;
mod engine;
mod error;
mod files;
mod flags;
mod job;
mod projector;
mod records;
mod source;
mod sums;
mod table;
mod watch;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        analysis::{Compared, Growth, automatic_mask, compare, make_mask, sharpen},
        arrays::Floats,
        engine::Engine,
        error::Error,
        files::{read_list, read_map, write_maps},
        flags::Flags,
        job::Job,
        projector::Projector,
        records::first_non_rotation,
        sums::Sums,
        table::Table,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const MOST_SIDE: usize = cumirror_formats::limits::MAX_SIDE;

    #[pymodule_export]
    const MOST_LABELS: usize = cumirror_formats::limits::MAX_LABELS;

    /// Runs the program, and returns its exit status.
    #[pyfunction]
    fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        let status = py.detach(|| cumirror_reconstruct::run(&arguments));
        // An `ExitCode` can be compared, but not read.
        (0..=u8::MAX)
            .find(|&code| status == code.into())
            .unwrap_or(1)
    }
}
