//! Sharing arrays with PyTorch, JAX, CuPy, NumPy and others through DLPack.
//!
//! [`Mirrored::lend`](crate::Mirrored::lend) and [`lend_mut`](crate::Mirrored::lend_mut) make a
//! [`Tensor`] of part of a device twin, and [`Tensor::into_raw`] hands that over.
//! [`Tensor::from_raw`] takes one over, for [`copy_from_tensor`](crate::Mirrored::copy_from_tensor),
//! [`copy_to_tensor`](crate::Mirrored::copy_to_tensor) or a kernel.
//!
//! ```
//! use cumirror::dlpack::DataType;
//! use cumirror::{Context, ErrorKind, Mirrored};
//!
//! let context = Context::auto()?;
//! let stream = context.stream()?;
//! let mut points = Mirrored::new(&context, &vec![[0.0f32; 3]; 100])?;
//! let tensor = points.lend_mut(|all| all, &stream)?;
//! assert_eq!((tensor.data_type(), tensor.shape()), (DataType::F32, &[100, 3][..]));
//! assert_eq!(points.host().unwrap_err().kind(), ErrorKind::Lent);
//! drop(tensor); // as the borrower's call of the deleter does
//! assert_eq!(points.host()?.len(), 100);
//! # Ok::<(), cumirror::Error>(())
//! ```

mod abi;
mod copies;
mod data_type;
mod export;
mod import;
mod imported;
mod tensor;

pub use data_type::DataType;
pub use tensor::Tensor;

use crate::Context;

/// DLPack's type and number of a context's device, which is what `__dlpack_device__` returns.
pub fn device(context: &Context) -> (i32, i32) {
    if context.is_cuda() {
        (abi::CUDA, context.device().index as i32)
    } else {
        (abi::CPU, 0)
    }
}
