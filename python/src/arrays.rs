//! Python's arrays: on the host by the buffer protocol, and on a GPU by DLPack.

use bytemuck::Pod;
use cumirror_fourier::cumirror::Stream;
use cumirror_fourier::cumirror::dlpack::{DataType, Tensor};
use cumirror_fourier::{Map, memory};
use pyo3::buffer::{Element, PyBuffer};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCapsule, PyDict};

use crate::error::{error, of_engine};

/// A packed array on the host.
///
/// As in NumPy itself, its values are used without the interpreter's lock. The package's manual
/// asks that no other thread writes an array during a call that was given it.
pub struct Host<T: Element>(PyBuffer<T>);

impl<T: Element + Pod> FromPyObject<'_, '_> for Host<T> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::get(&array)?;
        match buffer.is_c_contiguous() {
            true => Ok(Self(buffer)),
            false => Err(error("the array is not packed")),
        }
    }
}

impl<T: Element + Pod> Host<T> {
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    pub fn values(&self) -> &[T] {
        // SAFETY: the buffer is packed and aligned, keeps its memory while it lives, and is not
        // written meanwhile, as the type says. Any bits are a `T`.
        (self.0.as_slice_ptr()).map_or(&[], |values| unsafe { values.as_ref() })
    }

    /// For the arrays that the package makes for results, to which nothing else refers yet.
    pub fn values_mut(&mut self) -> PyResult<&mut [T]> {
        let values = self.0.as_slice_ptr().filter(|_| !self.0.readonly());
        let mut values = values.ok_or_else(|| error("the array is read-only"))?;
        // SAFETY: as in `values`, and this is the only view of a new array.
        Ok(unsafe { values.as_mut() })
    }
}

impl Host<f32> {
    /// A copy of a cube.
    pub fn to_map(&self, pixel_size_angstrom: f64) -> PyResult<Map> {
        memory::require_host(size_of_val(self.values()) as u64, 1).map_err(of_engine)?;
        Ok(Map {
            side: self.shape().first().copied().unwrap_or(0),
            pixel_size_angstrom,
            voxels: self.values().to_vec(),
        })
    }
}

/// A packed array of floats on a GPU, which work on the stream that it was borrowed for may use.
pub struct OnGpu {
    pub tensor: Tensor,
    pub len: usize,
}

impl OnGpu {
    /// The array's library makes `stream` wait for its own work on the array.
    pub fn borrow(array: &Bound<'_, PyAny>, stream: &Stream, types: &[DataType]) -> PyResult<Self> {
        let keywords = [("stream", stream.raw().addr())].into_py_dict(array.py())?;
        let capsule = array.call_method("__dlpack__", (), Some(&keywords))?;
        let capsule = capsule.cast_into::<PyCapsule>()?;
        let managed = capsule.pointer_checked(Some(c"dltensor"))?;
        // SAFETY: the capsule is live and the name static. By DLPack's rules, a capsule of the first
        // name holds a tensor that is ready on the stream, and the second name takes it over.
        let tensor = unsafe {
            if pyo3::ffi::PyCapsule_SetName(capsule.as_ptr(), c"used_dltensor".as_ptr()) != 0 {
                return Err(PyErr::fetch(array.py()));
            }
            Tensor::from_raw_legacy(managed.as_ptr(), stream).map_err(error)?
        };
        let mut len = 1;
        let mut axes = tensor.shape().iter().zip(tensor.strides()).rev();
        let is_packed = axes.all(|(&axis, &stride)| {
            let inner = len;
            len *= axis;
            axis <= 1 || stride == inner || inner == 0
        });
        if !(is_packed && types.contains(&tensor.data_type())) {
            return Err(error(format_args!("cannot use {tensor:?} in place")));
        }
        let len = len as usize;
        Ok(Self { tensor, len })
    }
}

/// A map's voxels, which `numpy.asarray` takes without a copy.
#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Floats {
    /// Only NumPy uses them from here on, through `address`.
    _voxels: Vec<f32>,
    address: usize,
    side: usize,
}

impl From<Map> for Floats {
    fn from(mut map: Map) -> Self {
        Self {
            address: map.voxels.as_mut_ptr().expose_provenance(),
            _voxels: map.voxels,
            side: map.side,
        }
    }
}

#[pymethods]
impl Floats {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "=f4")?;
        interface.set_item("shape", (self.side, self.side, self.side))?;
        interface.set_item("data", (self.address, false))?;
        Ok(interface)
    }
}
