//! Taking over another library's tensor.

use std::ffi::c_void;

use super::imported::Imported;
use super::tensor::{Owner, packed_strides};
use super::{Tensor, abi, device};
use crate::{Error, ErrorKind, Result, Stream};

impl Tensor {
    /// Takes over a `DLManagedTensorVersioned*`, as from a capsule named `dltensor_versioned`.
    ///
    /// Dropping the result waits for this crate's copies of it, and then calls the deleter. So does
    /// an error.
    ///
    /// # Errors
    ///
    /// [`WrongContext`](ErrorKind::WrongContext) if the tensor is not on the stream's device, and
    /// [`Unsupported`](ErrorKind::Unsupported) for a later major version or numbers smaller than a byte.
    ///
    /// # Safety
    ///
    /// - `managed` is null or a valid tensor, whose deleter nobody else will call.
    /// - Its memory is initialised and ready on `stream`, as after `__dlpack__(stream=...)`.
    /// - While a copy that this crate queued reads it nothing writes it, and while one writes it
    ///   nothing else uses it. On a GPU, work on the same stream keeps to that.
    pub unsafe fn from_raw(managed: *mut c_void, stream: &Stream) -> Result<Self> {
        let versioned = not_null(managed)?.cast::<abi::Versioned>();
        // SAFETY: the caller hands over a valid tensor, and every version has these two fields.
        let (major, owner) = unsafe {
            (
                (*versioned).major,
                Imported::new(managed, (*versioned).deleter),
            )
        };
        if major != abi::MAJOR_VERSION {
            let message = format!("the tensor is of DLPack {major}: ask for `max_version=(1, 0)`");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: in this version the valid tensor has all of `Versioned`.
        unsafe {
            let read_only = (*versioned).flags & abi::READ_ONLY != 0;
            Self::adopt((*versioned).tensor, read_only, owner, stream)
        }
    }

    /// Like [`from_raw`](Self::from_raw), for the `DLManagedTensor*` of a capsule named `dltensor`.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_raw_legacy(managed: *mut c_void, stream: &Stream) -> Result<Self> {
        let legacy = not_null(managed)?.cast::<abi::Legacy>();
        // SAFETY: the caller hands over a valid tensor.
        unsafe {
            let owner = Imported::new(managed, (*legacy).deleter);
            Self::adopt((*legacy).tensor, false, owner, stream)
        }
    }

    /// # Safety
    ///
    /// `shape` and `strides` are null or hold `axes` numbers, and describe memory that `owner` keeps.
    unsafe fn adopt(
        tensor: abi::Description,
        read_only: bool,
        owner: Imported,
        stream: &Stream,
    ) -> Result<Self> {
        let abi::Description {
            device_type,
            device_id,
            data_type,
            ..
        } = tensor;
        let own = device(stream.context());
        let is_here = match device_type {
            abi::CPU | abi::CUDA_HOST => own.0 == abi::CPU,
            abi::CUDA | abi::CUDA_MANAGED => own == (abi::CUDA, device_id),
            _ => false,
        };
        if !is_here {
            let (theirs, own) = (place((device_type, device_id)), place(own));
            let message = format!("the tensor is on {theirs}, but the stream on {own}");
            return Err(Error::new(ErrorKind::WrongContext, message));
        }
        if !data_type.is_whole_bytes() {
            let message = format!("the tensor's numbers, of {data_type}, are not whole bytes");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let list = |numbers: *mut i64| match usize::try_from(tensor.axes).ok()? {
            0 => Some(Vec::new()),
            _ if numbers.is_null() => None,
            // SAFETY: the caller vouches for a list that is not null.
            axes => Some(unsafe { std::slice::from_raw_parts(numbers, axes) }.to_vec()),
        };
        let shape = list(tensor.shape).filter(|shape| shape.iter().all(|&len| len >= 0));
        let shape = shape
            .ok_or_else(|| Error::invalid_argument("the tensor's shape is missing or negative"))?;
        Ok(Self {
            address: (tensor.data.expose_provenance()).wrapping_add(tensor.byte_offset as usize),
            data_type,
            strides: list(tensor.strides).unwrap_or_else(|| packed_strides(&shape)),
            shape,
            read_only,
            owner: Owner::Foreign(owner),
            stream: stream.clone(),
        })
    }
}

fn not_null(managed: *mut c_void) -> Result<*mut c_void> {
    if managed.is_null() {
        return Err(Error::invalid_argument("the tensor's pointer is null"));
    }
    Ok(managed)
}

fn place((device_type, device_id): (i32, i32)) -> String {
    match device_type {
        abi::CPU | abi::CUDA_HOST => "the host".into(),
        abi::CUDA | abi::CUDA_MANAGED => format!("GPU {device_id}"),
        _ => format!("a device of DLPack's type {device_type}"),
    }
}
