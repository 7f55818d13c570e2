//! From a mirror to a tensor, and from that to another library.

use std::ffi::c_void;
use std::ptr;

use super::tensor::{Owner, packed_strides};
use super::{DataType, Tensor, abi, device};
use crate::mirrored::pick;
use crate::sync::lock;
use crate::twin::Access;
use crate::{Error, ErrorKind, Mirror, Mirrored, Part, Parts, Result, Stream};

/// Lending a buffer, an image, a volume or a range of one to another library, without a copy.
///
/// `stream` is the one that the other library will work on. It is made to wait for the mirror's
/// work, and the mirror's later work waits for all that is on it when the tensor is dropped. On the
/// host back end, where the borrower has no stream, the call itself waits.
///
/// Until then the device twin is borrowed, and what conflicts with that is the error
/// [`Lent`](ErrorKind::Lent). The mirror may be dropped first: the tensor keeps the memory.
impl<T: Mirror> Mirrored<T> {
    /// Lends a part to be read. Kernels may still read the mirror, but nothing may change it.
    pub fn lend<P: Into<Part>>(
        &self,
        part: impl FnOnce(Parts<T>) -> P,
        stream: &Stream,
    ) -> Result<Tensor> {
        self.lend_for(Access::Read, pick::<T, _>(part).into(), stream)
    }

    /// Lends a part to be written, which so counts as changed on the device. Other parts may still
    /// be lent, but the device twin cannot be used in any other way.
    pub fn lend_mut<P: Into<Part>>(
        &mut self,
        part: impl FnOnce(Parts<T>) -> P,
        stream: &Stream,
    ) -> Result<Tensor> {
        self.lend_for(Access::Write, pick::<T, _>(part).into(), stream)
    }

    fn lend_for(&self, access: Access, part: Part, stream: &Stream) -> Result<Tensor> {
        let mut twin = lock(&self.twin);
        let span = twin.span(part)?;
        let Some(element_name) = span.element_name else {
            let message = format!(
                "{} is a plain value, and only a buffer can be lent",
                span.field
            );
            return Err(Error::invalid_argument(message));
        };
        let (data_type, inner) = DataType::of_element(element_name, span.element_bytes)
            .unwrap_or((DataType::U8, vec![span.element_bytes]));
        let shape: Vec<_> = span
            .shape
            .iter()
            .chain(&inner)
            .map(|&len| len as i64)
            .collect();
        let mut strides = packed_strides(&shape);
        let mut step = (span.pitch_bytes / data_type.bytes()) as i64;
        for axis in (0..span.shape.len() - 1).rev() {
            strides[axis] = step;
            step = step.saturating_mul(shape[axis]);
        }
        drop(span);
        let (address, loan) = twin.lend(part, access, stream)?;
        drop(twin);
        if !stream.context().is_cuda() {
            stream.synchronize()?;
        }
        Ok(Tensor {
            address,
            data_type,
            shape,
            strides,
            read_only: access == Access::Read,
            owner: Owner::Mirror { _loan: loan },
            stream: stream.clone(),
        })
    }
}

/// What the other library points to, and behind that the tensor that it describes.
#[repr(C)]
struct Exported<Managed> {
    managed: Managed,
    tensor: Tensor,
}

impl<Managed> Exported<Managed> {
    fn into_raw(self) -> *mut c_void {
        Box::into_raw(Box::new(self)).cast()
    }

    /// # Safety
    ///
    /// `managed` is from [`into_raw`](Self::into_raw), and this is its last use, as DLPack demands.
    unsafe extern "C" fn delete(managed: *mut c_void) {
        // SAFETY: `into_raw` made the pointer from such a box, and the caller gives it up.
        drop(unsafe { Box::from_raw(managed.cast::<Self>()) });
    }
}

impl Tensor {
    /// Hands the tensor over as a `DLManagedTensorVersioned*`, for a capsule named `dltensor_versioned`.
    ///
    /// Its deleter drops the tensor, and may be called on any thread.
    #[must_use = "the tensor lives until its deleter is called"]
    pub fn into_raw(mut self) -> *mut c_void {
        let managed = abi::Versioned {
            major: abi::MAJOR_VERSION,
            minor: 0,
            manager: ptr::null_mut(),
            deleter: Some(Exported::<abi::Versioned>::delete),
            flags: if self.read_only { abi::READ_ONLY } else { 0 },
            tensor: self.description(),
        };
        Exported {
            managed,
            tensor: self,
        }
        .into_raw()
    }

    /// Like [`into_raw`](Self::into_raw), as the `DLManagedTensor*` of a capsule named `dltensor`,
    /// for a consumer that gives no `max_version`.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) for a read-only tensor, which that struct cannot mark.
    pub fn into_raw_legacy(mut self) -> Result<*mut c_void> {
        if self.read_only {
            let message =
                "before version 1.0, DLPack cannot mark a tensor as read-only: use `lend_mut`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let managed = abi::Legacy {
            tensor: self.description(),
            manager: ptr::null_mut(),
            deleter: Some(Exported::<abi::Legacy>::delete),
        };
        Ok(Exported {
            managed,
            tensor: self,
        }
        .into_raw())
    }

    /// Readies the tensor to be handed over. The result points into the tensor's vectors, whose
    /// contents stay where they are when it moves.
    fn description(&mut self) -> abi::Description {
        if !self.stream.context().is_cuda() {
            // A consumer on the host has no stream. After a failure, too, the work is over.
            let _ = self.stream.synchronize();
        }
        let (device_type, device_id) = device(self.stream.context());
        let address = if self.shape.contains(&0) {
            0
        } else {
            self.address
        };
        abi::Description {
            data: ptr::with_exposed_provenance_mut(address),
            device_type,
            device_id,
            axes: self.shape.len() as i32,
            data_type: self.data_type,
            shape: self.shape.as_mut_ptr(),
            strides: self.strides.as_mut_ptr(),
            byte_offset: 0,
        }
    }
}
