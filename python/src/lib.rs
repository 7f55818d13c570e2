//! The native part of the Python package. The package checks and converts the user's arguments, so
//! this takes packed arrays only. `_native.pyi` describes it for Python.
#![cfg(feature = "bindings")]

mod accumulation;
mod arrays;
mod assessment;
mod engine;
mod error;
mod files;
mod handle;
mod keywords;
mod optics;
mod projector;
mod reconstruction;
mod records;
mod resolution;
mod source;
mod stored;
mod table;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        accumulation::Accumulation,
        arrays::Floats,
        assessment::{Assessment, assess, make_mask},
        engine::Engine,
        error::Error,
        files::{read_labels, read_map, read_rows, save_maps, save_sharpened, write_files},
        handle::JobHandle,
        keywords::{check_values, option_specs},
        optics::OpticsGroups,
        projector::{Projector, check_ctfs, ctf_gradients},
        reconstruction::reconstruct,
        records::first_non_rotation,
        source::Images,
        table::Table,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const MAX_SIDE: usize = cumirror_formats::limits::MAX_SIDE;

    #[pymodule_export]
    const MAX_LABELS: usize = cumirror_formats::limits::MAX_LABELS;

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
