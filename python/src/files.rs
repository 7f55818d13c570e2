//! Maps, lists and results in files.

use std::io::Write;
use std::path::PathBuf;

use cumirror_formats::{MapFormat, MapHeader, write_map};
use cumirror_job::{
    Destination, HalfNames, Layout, Mask, PostprocessOptions, Product, Record, Reliability, Saving,
};
use pyo3::prelude::*;

use crate::arrays::{Floats, Host};
use crate::assessment::Assessment;
use crate::error::of_job;
use crate::handle::JobHandle;
use crate::stored::StoredRecord;

/// The voxels, and the pixel size if the header has one.
#[pyfunction]
pub fn read_map(py: Python<'_>, path: PathBuf) -> PyResult<(Floats, Option<f64>)> {
    let read = || anyhow::Ok((MapHeader::read(&path)?, cumirror_formats::read_map(&path)?));
    let (header, map) = py.detach(read).map_err(of_job)?;
    let is_known = Reliability::of_headers(&[&header]).has_pixel_size;
    Ok((map.into(), header.pixel_size_angstrom.filter(|_| is_known)))
}

#[pyfunction]
pub fn read_rows(path: PathBuf, table_rows: usize) -> PyResult<Vec<u32>> {
    cumirror_formats::read_rows(&path, table_rows).map_err(of_job)
}

/// A label for each of the table's rows.
#[pyfunction]
pub fn read_labels(
    path: PathBuf,
    table_rows: usize,
    rows: Option<Host<u32>>,
) -> PyResult<Vec<String>> {
    let rows = rows.as_ref().map(Host::values);
    cumirror_formats::read_labels(&path, table_rows, rows).map_err(of_job)
}

/// Writes all of the maps, of which the user named the first, and the texts, or none.
#[pyfunction]
pub fn write_files(
    py: Python<'_>,
    handle: &JobHandle,
    maps: Vec<(PathBuf, Host<f32>)>,
    pixel_size: f64,
    texts: Vec<(PathBuf, Vec<u8>)>,
) -> PyResult<()> {
    handle.run(py, |run| {
        let paths = maps
            .iter()
            .map(|(path, _)| path)
            .chain(texts.iter().map(|(path, _)| path));
        let named = maps.first().map(|(path, _)| path.as_path());
        let destination = Destination::prepare(("write_map", named), paths, None::<PathBuf>, run)?;
        for (path, voxels) in &maps {
            let (format, map) = (MapFormat::of(path)?, voxels.to_map(pixel_size)?);
            run.compute(|| destination.write(path, |out| write_map(&map, format, out)))?;
        }
        for (path, text) in &texts {
            destination.write(path, |out| out.write_all(text))?;
        }
        destination.finish(run)
    })
}

/// The arrays of one result.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ResultArrays {
    particles: usize,
    pixel_size: f64,
    map: Host<f32>,
    halves: Option<(Host<f32>, Host<f32>)>,
    assessment: Option<Py<Assessment>>,
    sharpened: Option<Host<f32>>,
    mask: Option<Host<f32>>,
    mask_file: Option<PathBuf>,
    is_mask_made: bool,
}

impl ResultArrays {
    fn layout(&self) -> Layout {
        Layout {
            halves: self.halves.as_ref().map(|_| HalfNames::Beside),
            is_sharpened: self.sharpened.is_some(),
            has_made_mask: self.is_mask_made,
            has_reslog: (self.assessment.as_ref()).is_some_and(|own| own.get().has_reslog()),
            has_locres: (self.assessment.as_ref()).is_some_and(|own| own.get().has_locres()),
            ..Layout::default()
        }
    }

    /// Copies of its maps, and of the mask that was given.
    fn product(&self, group: usize) -> PyResult<(Product, Option<Mask>)> {
        let copy = |voxels: &Host<f32>| voxels.to_map(self.pixel_size);
        let whole = |own: &Py<Assessment>| own.get().whole(self.sharpened.as_ref());
        let mut mask = self.mask.as_ref().map(copy).transpose()?;
        let assessment = self.assessment.as_ref().map(whole).transpose()?;
        let product = Product {
            group,
            particles: self.particles,
            map: copy(&self.map)?,
            halves: match &self.halves {
                Some((first, second)) => Some([copy(first)?, copy(second)?]),
                None => None,
            },
            uncropped: Vec::new(),
            made_mask: mask.take_if(|_| self.is_mask_made),
            reliability: assessment
                .as_ref()
                .map_or(Reliability::FULL, |own| own.reliability),
            assessment,
            notices: Vec::new(),
        };
        let file = self.mask_file.clone();
        Ok((product, mask.map(|map| Mask { map, file })))
    }
}

/// Writes what the program writes for these maps: the only one, or one for each label.
#[pyfunction]
pub fn save_maps(
    py: Python<'_>,
    handle: &JobHandle,
    path: PathBuf,
    results: Vec<ResultArrays>,
    labels: Option<Vec<String>>,
    record: StoredRecord,
) -> PyResult<()> {
    handle.run(py, |run| {
        let (record, layout) = (Record::from(record), results[0].layout());
        anyhow::ensure!(
            results.iter().all(|result| result.layout() == layout),
            "the results were not all made with the same keywords; save each by itself"
        );
        let mut saving = Saving::prepare(&path, &layout, labels.as_deref(), &record.inputs, run)?;
        saving.picture_largest(results.iter().map(|result| result.particles).enumerate());
        let (mut saved, mut mask) = (Vec::new(), None);
        for (group, result) in results.iter().enumerate() {
            let product;
            (product, mask) = result.product(group)?;
            saved.push(run.compute(|| saving.write(product, mask.as_ref()))?.0);
        }
        saving.finish(saved, mask.as_ref(), &record).map(drop)
    })
}

/// Writes what the command `postprocess` writes for a sharpened map, and its `_fsc.star`.
#[pyfunction]
pub fn save_sharpened(
    py: Python<'_>,
    handle: &JobHandle,
    path: PathBuf,
    assessed: (Py<Assessment>, Host<f32>),
    mask: Option<(Host<f32>, Option<PathBuf>)>,
    record: StoredRecord,
) -> PyResult<()> {
    let assessment = assessed.0.get().whole(Some(&assessed.1))?;
    let pixel_size = (assessment.sharpened.as_ref()).map_or(1.0, |own| own.map.pixel_size_angstrom);
    let mask = mask.map(|(voxels, file)| voxels.to_map(pixel_size).map(|map| Mask { map, file }));
    let mask = mask.transpose()?;
    handle.run(py, |run| {
        let job = PostprocessOptions::default().check(run)?;
        job.save(&path, assessment, mask.as_ref(), &record.into(), run)
            .map(drop)
    })
}
