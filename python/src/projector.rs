//! Projection, its adjoint and its gradients, on arrays that stay where they are.

use std::sync::{Mutex, PoisonError};

use cumirror_fourier::cumirror::dlpack::DataType;
use cumirror_fourier::settings::CtfCorrection;
use cumirror_fourier::{
    CtfGradient, Foreign, Input, Optics, Output, Particles, PhaseMoments, Settings,
};
use pyo3::prelude::*;

use crate::arrays::{Host, OnGpu};
use crate::engine::{Engine, stream_of};
use crate::error::{of_engine, of_job};
use crate::optics::OpticsGroups;
use crate::records::{Record, views};

/// An array as the package gives it. One on a GPU comes with a function, or `None`: see [`BorrowedArray`].
#[derive(FromPyObject)]
enum Array<'py> {
    Host(Host<f32>),
    OnGpu(Bound<'py, PyAny>, Option<Bound<'py, PyAny>>),
}

/// The records of some views, and their optics groups.
#[derive(FromPyObject)]
pub struct Views(Host<u32>, Py<OpticsGroups>);

impl Views {
    fn parts(&self) -> PyResult<(&[Record], &[Optics])> {
        Ok((Record::all(&self.0)?, &self.1.get().0))
    }
}

/// An array for the length of a call.
enum BorrowedArray<'py> {
    Host(Host<f32>),
    /// On drop, `follow` makes all later work of the array's library wait for the tensor's stream.
    /// Without it, the host waits.
    OnGpu {
        py: Python<'py>,
        array: OnGpu,
        values: Foreign,
        follow: Option<Bound<'py, PyAny>>,
    },
}

impl BorrowedArray<'_> {
    fn input(&self) -> Input<'_> {
        match self {
            Self::Host(array) => array.values().into(),
            Self::OnGpu { values, .. } => values.into(),
        }
    }

    fn output(&mut self) -> PyResult<Output<'_>> {
        Ok(match self {
            Self::Host(array) => array.values_mut()?.into(),
            Self::OnGpu { values, .. } => values.into(),
        })
    }
}

impl Drop for BorrowedArray<'_> {
    fn drop(&mut self) {
        let Self::OnGpu {
            py, array, follow, ..
        } = self
        else {
            return;
        };
        if follow.as_ref().is_none_or(|follow| follow.call0().is_err()) {
            let stream = array.tensor.stream();
            // After a failure no work runs any more, and the next call reports it.
            let _ = py.detach(|| stream.synchronize());
        }
    }
}

#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Projector {
    engine: cumirror_fourier::Engine,
    projector: Mutex<cumirror_fourier::Projector>,
    #[pyo3(get)]
    notices: Vec<String>,
}

impl Projector {
    fn borrow<'py>(&self, array: Array<'py>) -> PyResult<BorrowedArray<'py>> {
        let (object, follow) = match array {
            Array::Host(array) => return Ok(BorrowedArray::Host(array)),
            Array::OnGpu(object, follow) => (object, follow),
        };
        let stream = stream_of(&self.engine)?;
        let array = OnGpu::borrow(&object, stream, &[DataType::F32])?;
        // SAFETY: the tensor has these floats, ready on the stream. `BorrowedArray` keeps it until its library
        // can do nothing to it, nor reuse its memory, before the stream has passed this call's work.
        let values = unsafe { Foreign::new(stream, array.tensor.address(), array.len) };
        Ok(BorrowedArray::OnGpu {
            py: object.py(),
            values: values.map_err(of_engine)?,
            array,
            follow,
        })
    }

    fn run<R: Send>(
        &self,
        py: Python<'_>,
        (records, optics): (&[Record], &[Optics]),
        work: impl FnOnce(
            &mut cumirror_fourier::Projector,
            Particles<'_>,
        ) -> cumirror_fourier::Result<R>
        + Send,
    ) -> PyResult<R> {
        let outcome = py.detach(|| {
            let views = views(&self.engine, records);
            let mut projector = self
                .projector
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            work(&mut projector, Particles::new(&views, optics))
        });
        outcome.map_err(of_engine)
    }
}

#[pymethods]
impl Projector {
    #[new]
    fn new(
        py: Python<'_>,
        engine: &Engine,
        side: usize,
        pixel_size: f64,
        padding: f64,
        ctf: bool,
    ) -> PyResult<Self> {
        let mut settings = Settings::new(side, pixel_size);
        (settings.padding, settings.ctf) = (padding, ctf.then_some(CtfCorrection::FULL));
        let projector = py.detach(|| engine.0.empty_projector(&settings));
        let projector = projector.map_err(of_engine)?;
        Ok(Self {
            engine: engine.0.clone(),
            notices: Vec::from_iter(projector.notices().iter().map(ToString::to_string)),
            projector: Mutex::new(projector),
        })
    }

    fn load(&self, py: Python<'_>, volume: Array<'_>) -> PyResult<()> {
        let volume = self.borrow(volume)?;
        let voxels = volume.input();
        self.run(py, (&[], &[]), |projector, _| projector.load(voxels))
    }

    fn project(&self, py: Python<'_>, views: Views, images: Array<'_>) -> PyResult<()> {
        let mut images = self.borrow(images)?;
        let pixels = images.output()?;
        self.run(py, views.parts()?, |projector, particles| {
            projector.project(particles, pixels)
        })
    }

    fn adjoint(
        &self,
        py: Python<'_>,
        views: Views,
        images: Array<'_>,
        volume: Array<'_>,
    ) -> PyResult<()> {
        let (images, mut volume) = (self.borrow(images)?, self.borrow(volume)?);
        let (pixels, voxels) = (images.input(), volume.output()?);
        self.run(py, views.parts()?, |projector, particles| {
            projector.adjoint(particles, pixels, voxels)
        })
    }

    /// Writes 11 numbers for each view: the gradient of its rotation by rows, and of its shift in Å.
    fn pose_gradients(
        &self,
        py: Python<'_>,
        views: Views,
        images: Array<'_>,
        mut out: Host<f32>,
    ) -> PyResult<()> {
        let images = self.borrow(images)?;
        let pixels = images.input();
        let gradients = self.run(py, views.parts()?, |projector, particles| {
            projector.pose_gradients(particles, pixels)
        })?;
        let (records, optics) = views.parts()?;
        let rows = out.values_mut()?.chunks_exact_mut(11);
        for ((row, gradient), record) in rows.zip(gradients).zip(records) {
            let pixel_size = optics[record.view().optics as usize].pixel_size_angstrom as f32;
            gradient.rotation.transpose().write_cols_to_slice(row);
            row[9..].copy_from_slice(&gradient.shift_pixels.map(|slope| slope / pixel_size));
        }
        Ok(())
    }
}

/// Turns each view's row of `sums` from its [`PhaseMoments`] into the gradient of its CTF: for the
/// two defoci in Å, and for their angle and the phase shift in degrees.
#[pyfunction]
pub fn ctf_gradients(views: Views, mut sums: Host<f32>) -> PyResult<()> {
    let (records, optics) = views.parts()?;
    for (row, record) in sums.values_mut()?.chunks_exact_mut(4).zip(records) {
        let (view, [total, xx, xy, yy]) =
            (record.view(), [0, 1, 2, 3].map(|at| f64::from(row[at])));
        let moments = PhaseMoments { total, xx, xy, yy };
        let gradient = CtfGradient::of(&view.ctf, &optics[view.optics as usize], moments);
        let per_degree = 1_f32.to_radians();
        row.copy_from_slice(&[
            gradient.defocus_u_angstrom,
            gradient.defocus_v_angstrom,
            gradient.defocus_angle_radians * per_degree,
            gradient.phase_shift_radians * per_degree,
        ]);
    }
    Ok(())
}

/// Fails if a CTF of these records has a value that is likely to be in another unit.
#[pyfunction]
pub fn check_ctfs(words: Host<u32>) -> PyResult<()> {
    let ctfs = Vec::from_iter(Record::all(&words)?.iter().map(|record| record.view().ctf));
    cumirror_formats::check_ctfs(&ctfs).map_err(of_job)
}
