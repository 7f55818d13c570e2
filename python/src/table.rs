//! A table of particles, and the stacks that it names.

use std::path::PathBuf;

use cumirror_formats::{Label, Notice, ParticleSet, WholeSeries, read_particles};
use cumirror_fourier::half::f16;
use cumirror_fourier::half::slice::HalfFloatSliceExt;
use cumirror_fourier::{Encoding, Error, ImageSource, View};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::Host;
use crate::error::{error, keyword, of_engine, of_formats};
use crate::flags::Flags;
use crate::records::Record;

#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Table(pub ParticleSet);

impl Table {
    /// Fails unless these are records of this table.
    pub fn check(&self, records: &[Record]) -> PyResult<()> {
        let count = self.0.particles.len();
        match records.iter().all(|record| (record.index as usize) < count) {
            true => Ok(()),
            false => Err(error("the particles are not of this table")),
        }
    }

    /// The view of a record that has been checked.
    pub fn view(&self, record: &Record) -> View {
        record.applied_to(self.0.particles[record.index as usize])
    }
}

#[pymethods]
impl Table {
    /// Reads what `flags` need of these rows. `by` names a column, or is empty for the class.
    /// `cutting` is the box and the binning, for whole tilt series.
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        flags: &Flags,
        pixel_size: Option<f64>,
        cutting: Option<(usize, f64)>,
        rows: Option<Host<u32>>,
        by: Option<String>,
    ) -> PyResult<Self> {
        let mut options = flags.0.read_options().clone();
        options.fallback_pixel_size_angstrom = pixel_size.or(options.fallback_pixel_size_angstrom);
        options.whole_series = cutting.map(|(side, binning)| {
            let mut series = WholeSeries::new(side);
            series.binning = binning;
            series
        });
        options.rows = rows.map(|rows| rows.values().to_vec());
        options.label = by.map(|name| match name.is_empty() {
            true => Label::Class,
            false => Label::Column(name),
        });
        let set = py.detach(|| read_particles(&path, &options));
        set.map(Self).map_err(of_formats)
    }

    fn records<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let particles = self.0.particles.iter().zip(&self.0.rows).enumerate();
        let tilt = |index: usize| (self.0.tilts.as_ref()).map_or(0, |tilts| tilts.views[index].1);
        let records =
            particles.map(|(index, (view, &row))| Record::of(index, row, tilt(index), view));
        PyBytes::new(py, bytemuck::cast_slice(&Vec::from_iter(records)))
    }

    /// The width of the images and their pixel size, for each optics group.
    #[getter]
    fn optics(&self) -> Vec<(usize, f64)> {
        let optics = self.0.optics.iter();
        Vec::from_iter(optics.map(|optics| (optics.side, optics.pixel_size_angstrom)))
    }

    #[getter]
    fn rows(&self) -> usize {
        self.0.table_rows
    }

    #[getter]
    fn labels(&self) -> Option<Vec<String>> {
        self.0.labels.clone()
    }

    /// Until a map is made, nothing is known of whether the CTF will be used.
    fn notices(&self, is_for_map: bool) -> Vec<String> {
        let is_early =
            |notice: &Notice| matches!(notice, Notice::CtfUnused | Notice::TiltsUnweighted);
        let notices = self.0.notices.iter();
        let notices = notices.filter(|notice| is_for_map || !is_early(notice));
        Vec::from_iter(notices.map(|notice| notice.worded(keyword)))
    }

    /// The images, and the filaments, that are in both half sets.
    #[getter]
    fn shared(&self) -> (usize, usize) {
        (self.0.split).map_or((0, 0), |split| {
            (split.shared_images, split.shared_filaments)
        })
    }

    /// Whether a row has a view for each of its tilts.
    #[getter]
    fn has_tilts(&self) -> bool {
        self.0.tilts.is_some()
    }

    #[getter]
    fn stacks(&self) -> Vec<PathBuf> {
        Vec::from_iter(self.0.stacks.iter().map(|stack| stack.path.clone()))
    }

    /// The table, and the other tables that were read with it.
    #[getter]
    fn files(&self) -> Vec<PathBuf> {
        [std::slice::from_ref(&self.0.table), &self.0.side_files].concat()
    }

    /// Fills `images`, which has the shape of these particles' images.
    fn read_images(&self, py: Python<'_>, words: Host<u32>, mut images: Host<f32>) -> PyResult<()> {
        let records = Record::all(&words)?;
        self.check(records)?;
        let images = images.values_mut()?;
        let pixels = (images.len() / records.len().max(1)).max(1);
        py.detach(|| {
            let (mut reader, stacks) = (self.0.reader(), self.0.stacks());
            let mut halves = vec![f16::ZERO; pixels];
            for (record, image) in records.iter().zip(images.chunks_exact_mut(pixels)) {
                let view = self.view(record);
                let mut read = |out| {
                    let done = reader.read(view.stack, view.image, out);
                    done.map_err(|cause| of_engine(Error::Source(cause)))
                };
                match stacks[view.stack as usize].encoding {
                    Encoding::F32 => read(bytemuck::cast_slice_mut(image))?,
                    Encoding::F16 => {
                        read(bytemuck::cast_slice_mut(&mut halves))?;
                        halves.convert_to_f32_slice(image);
                    }
                }
            }
            Ok(())
        })
    }
}
