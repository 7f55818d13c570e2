//! The program's flags, which are the keywords of `reconstruct`.

use std::ffi::OsString;

use cumirror_reconstruct::embedded::Choices;
use pyo3::prelude::*;

use crate::error::error;

#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Flags(pub Choices);

#[pymethods]
impl Flags {
    #[new]
    fn new(flags: Vec<(String, Option<OsString>)>) -> PyResult<Self> {
        Choices::parse(&flags).map(Self).map_err(error)
    }

    #[getter]
    fn ctf(&self) -> bool {
        self.0.read_options().ctf
    }

    #[getter]
    fn halves(&self) -> bool {
        self.0.read_options().halves
    }

    #[getter]
    fn subset(&self) -> Option<u8> {
        self.0.read_options().subset
    }

    #[getter]
    fn pixel_size(&self) -> Option<f64> {
        self.0.read_options().fallback_pixel_size_angstrom
    }

    #[getter]
    fn first(&self) -> Option<usize> {
        self.0.read_options().first
    }
}
