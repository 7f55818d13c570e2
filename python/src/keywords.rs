//! The job's options as keywords.

use std::ffi::OsString;
use std::sync::Arc;

use cumirror_job::{OptionSet, Options, Value, with_option_names};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Host;
use crate::error::{keyword, of_job};

/// A keyword's value, in one of the types that the package converts it to.
#[derive(FromPyObject)]
enum KeywordValue {
    Switch(bool),
    Voxels(Host<f32>),
    Number(f64),
    Text(OsString),
}

/// Options, from a dictionary of them by name.
pub struct Keywords<T>(pub T);

impl<T: OptionSet> FromPyObject<'_, '_> for Keywords<T> {
    type Error = PyErr;

    fn extract(keywords: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let mut options = T::default();
        for (name, value) in keywords.cast::<PyDict>()?.iter() {
            let value = match value.extract()? {
                KeywordValue::Switch(is_on) => Value::Switch(is_on),
                KeywordValue::Voxels(voxels) => Value::Map(Arc::new(voxels.to_map(1.0)?)),
                KeywordValue::Number(number) => Value::Number(number),
                KeywordValue::Text(text) => Value::Text(text),
            };
            let set = options.set(&name.extract::<String>()?, value);
            set.map_err(of_job)?;
        }
        Ok(Self(options))
    }
}

/// The name of each option of a reconstruction, and its help.
#[pyfunction]
pub fn option_specs() -> Vec<(&'static str, String)> {
    let all = Options::option_specs().into_iter();
    Vec::from_iter(all.map(|one| (one.name, with_option_names(one.help, keyword))))
}

/// Fails unless each of these options of a reconstruction has a value that suits it.
#[pyfunction]
pub fn check_values(keywords: Keywords<Options>) {
    drop(keywords);
}
