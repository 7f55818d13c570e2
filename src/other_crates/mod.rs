//! The types of ndarray, nalgebra and image, and the arrays that stand in for them.

mod adapters;
mod nd_array;

pub use nd_array::{
    DynArray, DynArrayDevice, DynArrayParts, DynArrayView, DynArrayViewMut, NdArray, NdArrayDevice,
    NdArrayParts, NdArrayView, NdArrayViewMut,
};
