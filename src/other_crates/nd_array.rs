//! An array of any number of axes, as which the arrays and matrices of other crates are mirrored.

use bytemuck::Pod;

use crate::Mirror;
use crate::field::{DeviceSlice, FieldOffsets};
use crate::twin::Sink;
use crate::types::StandIn;

/// An array with `N` axes, in which element `[i, j]` is `data[i * strides[0] + j * strides[1]]`.
///
/// It is what kernels and views see of ndarray's arrays and nalgebra's matrices, and a
/// [stand-in](crate::Adapter) for any other.
#[derive(Clone, Debug, Mirror, PartialEq, Eq)]
#[mirror(crate = crate)]
pub struct NdArray<T: Pod, const N: usize> {
    /// The elements, without gaps.
    pub data: Vec<T>,
    /// The length of each axis.
    pub shape: [u64; N],
    /// The step along each axis, in elements.
    pub strides: [u64; N],
}

// SAFETY: the view's fields are reported as the struct's are.
unsafe impl<T: Pod, const N: usize> StandIn for NdArray<T, N> {
    fn visit_view(view: Self::View<'_>, offset: usize, sink: &mut impl Sink) {
        let mut place = FieldOffsets::at(offset);
        Vec::visit_view(view.data, place.next::<DeviceSlice<T>>(), sink);
        for axes in [view.shape, view.strides] {
            <[u64; N]>::visit_view(axes, place.next::<[u64; N]>(), sink);
        }
    }
}

/// An [`NdArray`] with any number of axes, as which ndarray's `ArrayD` is mirrored.
#[derive(Clone, Debug, Mirror, PartialEq, Eq)]
#[mirror(crate = crate)]
pub struct DynArray<T: Pod> {
    /// The elements, without gaps.
    pub data: Vec<T>,
    /// The length of each axis.
    pub shape: Vec<u64>,
    /// The step along each axis, in elements.
    pub strides: Vec<u64>,
}

// SAFETY: the view's fields are reported as the struct's are.
unsafe impl<T: Pod> StandIn for DynArray<T> {
    fn visit_view(view: Self::View<'_>, offset: usize, sink: &mut impl Sink) {
        <(Vec<T>, Vec<u64>, Vec<u64>)>::visit_view(
            (view.data, view.shape, view.strides),
            offset,
            sink,
        );
    }
}
