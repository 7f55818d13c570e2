//! Maps and lists in files.

use std::io::Write;
use std::path::PathBuf;

use cumirror_formats::{MapFormat, Outputs, write_map};
use pyo3::prelude::*;

use crate::arrays::{Floats, Host};
use crate::error::of_formats;

/// The voxels and the pixel size.
#[pyfunction]
pub fn read_map(py: Python<'_>, path: PathBuf) -> PyResult<(Floats, f64)> {
    let map = py.detach(|| cumirror_formats::read_map(&path));
    let map = map.map_err(of_formats)?;
    let pixel_size = map.pixel_size_angstrom;
    Ok((map.into(), pixel_size))
}

/// Writes all of the maps and the texts that go with them, or none.
#[pyfunction]
pub fn write_maps(
    py: Python<'_>,
    maps: Vec<(PathBuf, Host<f32>)>,
    pixel_size: f64,
    texts: Vec<(PathBuf, Vec<u8>)>,
) -> PyResult<()> {
    py.detach(|| {
        let paths = maps.iter().map(|(path, _)| path);
        let paths = paths.chain(texts.iter().map(|(path, _)| path));
        let outputs = Outputs::new(paths, None::<PathBuf>).map_err(of_formats)?;
        for (path, voxels) in &maps {
            let format = MapFormat::of(path).map_err(of_formats)?;
            let map = voxels.to_map(pixel_size)?;
            let written = outputs.write(path, |out| write_map(&map, format, out));
            written.map_err(of_formats)?;
        }
        for (path, text) in &texts {
            let written = outputs.write(path, |out| out.write_all(text));
            written.map_err(of_formats)?;
        }
        outputs.commit().map_err(of_formats)
    })
}

#[pyfunction]
pub fn read_list(path: PathBuf) -> PyResult<Vec<String>> {
    cumirror_formats::read_list(&path).map_err(of_formats)
}
