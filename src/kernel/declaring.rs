//! Putting mirrored types into a header.

use crate::header::CType;
use crate::{CudaHeader, Mirror};

/// The CUDA C++ header for `T`; [`CudaHeader`] makes one for several types.
pub fn cuda_header<T: Mirror>() -> String {
    CudaHeader::new().with::<T>().to_string()
}

impl CudaHeader {
    /// Adds a type.
    pub fn with<T: Mirror>(self) -> Self {
        self.with_root(T::describe(CType::foreign::<T::Element>()))
    }
}
