//! Some rows of a table, and the stacks that they name.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cumirror_formats::{
    ParticleSet, ReadOptions, Replacement, TableWriter, Values, open_particles,
};
use cumirror_fourier::{ImageSource, View};
use cumirror_job::{Destination, FloatReader, Notice, Options};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::Host;
use crate::error::{keyword, of_job};
use crate::handle::JobHandle;
use crate::keywords::Keywords;
use crate::optics::Group;
use crate::records::Record;

/// A column's values: the bytes of an array with NumPy's name for their type, or else texts.
#[derive(IntoPyObject)]
enum Column {
    Numbers(Vec<u8>, &'static str),
    Texts(Vec<std::ffi::OsString>),
}

#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Table(pub ParticleSet);

/// Reading options for a use that needs no images.
fn without_images(options: &Options) -> Result<ReadOptions> {
    let mut read = options.read_options()?;
    read.without_images = Some(0);
    Ok(read)
}

#[pymethods]
impl Table {
    /// The table that `__reduce__` packed.
    #[new]
    fn unpack(bytes: &[u8]) -> PyResult<Self> {
        ParticleSet::from_bytes(bytes).map(Self).map_err(of_job)
    }

    fn __reduce__<'py>(table: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyAny>, (Vec<u8>,))> {
        let bytes = table.get().0.to_bytes().map_err(of_job)?;
        Ok((table.get_type().into_any(), (bytes,)))
    }

    /// Reads a table, and returns it with its notices. Poses that cannot be right are refused now.
    #[staticmethod]
    fn open(
        py: Python<'_>,
        handle: &JobHandle,
        path: PathBuf,
        options: Keywords<Options>,
        pixel_size: Option<f64>,
    ) -> PyResult<(Self, Vec<String>)> {
        handle.run(py, |run| {
            let mut read = without_images(&options.0)?;
            (
                read.fallback_pixel_size_angstrom,
                read.ctf_if_present,
                read.cs_tilt,
            ) = (pixel_size, false, None);
            let set = run.compute(|| open_particles(&path, &read))?;
            let (checked, _) = set.select(&[])?.narrow(&read)?;
            let notices = checked
                .notices
                .iter()
                .map(|notice| Notice::from(notice).worded(keyword));
            Ok((Self(set), notices.collect()))
        })
    }

    fn __len__(&self) -> usize {
        self.0.particles.len()
    }

    fn select(&self, py: Python<'_>, positions: Host<u32>) -> PyResult<Self> {
        py.detach(|| self.0.select(positions.values()))
            .map(Self)
            .map_err(of_job)
    }

    /// The same rows, once all that these options need of them has been checked and applied.
    fn checked(&self, py: Python<'_>, options: Keywords<Options>) -> PyResult<Self> {
        let narrow = || {
            let mut read = without_images(&options.0)?;
            read.halves = options.0.halves;
            anyhow::Ok(Self(self.0.narrow(&read)?.0))
        };
        py.detach(narrow).map_err(of_job)
    }

    fn records<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let particles = self.0.particles.iter().zip(&self.0.rows);
        PyBytes::new_with(py, particles.len() * size_of::<Record>(), |bytes| {
            for ((view, &row), bytes) in particles.zip(bytes.chunks_exact_mut(size_of::<Record>()))
            {
                bytes.copy_from_slice(bytemuck::bytes_of(&Record::of(row, view)));
            }
            Ok(())
        })
    }

    /// The same rows, with these `fields` of their records in place of their own.
    fn replaced(&self, words: Host<u32>, fields: Vec<String>) -> PyResult<Self> {
        fn column<T>(views: &[View], is_new: bool, field: fn(&View) -> T) -> Option<Vec<T>> {
            is_new.then(|| views.iter().map(field).collect())
        }
        let views = Vec::from_iter(Record::all(&words)?.iter().map(Record::view));
        let is_new = |name: &str| fields.iter().any(|field| field == name);
        let mut set = self.0.clone();
        let replaced = set.replace(Replacement {
            rotations: column(&views, is_new("rotation"), |view| view.rotation),
            shifts_pixels: column(&views, is_new("shift"), |view| view.shift_pixels),
            ctfs: column(&views, is_new("ctf"), |view| view.ctf),
            weights: column(&views, is_new("weight"), |view| view.weight),
            halves: column(&views, is_new("half"), |view| view.half),
        });
        replaced.map(|()| Self(set)).map_err(of_job)
    }

    fn column_names(&self) -> PyResult<Vec<String>> {
        self.0.column_names().map_err(of_job)
    }

    fn column(&self, py: Python<'_>, name: &str) -> PyResult<Column> {
        use std::os::unix::ffi::OsStringExt;
        Ok(match py.detach(|| self.0.column(name)).map_err(of_job)? {
            Values::Integers(values) => {
                Column::Numbers(bytemuck::cast_slice(&values).to_vec(), "int64")
            }
            Values::Unsigned(values) => {
                Column::Numbers(bytemuck::cast_slice(&values).to_vec(), "uint64")
            }
            Values::Numbers(values) => {
                Column::Numbers(bytemuck::cast_slice(&values).to_vec(), "float64")
            }
            Values::Texts(texts) => {
                Column::Texts(texts.into_iter().map(OsStringExt::from_vec).collect())
            }
        })
    }

    /// Writes a STAR table, unless that would replace a file which this one names.
    fn save(
        &self,
        py: Python<'_>,
        handle: &JobHandle,
        path: PathBuf,
        options: Keywords<Options>,
    ) -> PyResult<()> {
        handle.run(py, |run| {
            let (set, _) = self.0.narrow(&without_images(&options.0)?)?;
            let destination =
                Destination::prepare(("save", Some(&path)), [&path], set.files(), run)?;
            destination.spare(&set)?;
            destination.write(&path, |out| TableWriter::copy(&set).write(out))?;
            destination.finish(run)
        })
    }

    #[getter]
    fn optics(&self) -> Vec<Group> {
        Vec::from_iter(self.0.optics.iter().map(Group::from))
    }

    /// How many the whole table has.
    #[getter]
    fn rows(&self) -> usize {
        self.0.table_rows
    }

    #[getter]
    fn has_ctf(&self) -> bool {
        self.0.has_ctf
    }

    #[getter]
    fn has_pixel_size(&self) -> bool {
        self.0.has_pixel_size
    }

    /// Whether a row has a view for each of its tilts.
    #[getter]
    fn has_tilts(&self) -> bool {
        self.0.tilts.is_some()
    }

    /// For each view, which of its series' tilts it is. Single particles have 0.
    fn tilt_indices(&self) -> Vec<u32> {
        match &self.0.tilts {
            Some(tilts) => Vec::from_iter(tilts.views.iter().map(|&(_, tilt)| tilt)),
            None => vec![0; self.0.particles.len()],
        }
    }

    /// The same rows with their stacks, which must be there.
    fn with_images(&self, py: Python<'_>) -> PyResult<Self> {
        let mut read = ReadOptions::default();
        // Only the pixels are wanted.
        read.trust_table = true;
        let narrowed = py.detach(|| self.0.narrow(&read));
        narrowed.map(|(set, _)| Self(set)).map_err(of_job)
    }

    /// Fills `images` with those from the view `first` on, which have that array's width.
    fn read_images(&self, py: Python<'_>, first: usize, mut images: Host<f32>) -> PyResult<()> {
        let pixels = images.shape().iter().skip(1).product::<usize>().max(1);
        let images = images.values_mut()?;
        let read = || {
            let stacks = self.0.stacks();
            let mut reader = FloatReader::new(&self.0, &stacks);
            let views = self.0.particles.iter().skip(first);
            for (view, image) in views.zip(images.chunks_exact_mut(pixels)) {
                let stack = stacks.get(view.stack as usize);
                let fits = stack.is_some_and(|stack| stack.side.pow(2) == pixels);
                ensure!(fits, "the images are not of this size");
                reader.read(view, image)?;
            }
            Ok(())
        };
        py.detach(read).map_err(of_job)
    }
}
