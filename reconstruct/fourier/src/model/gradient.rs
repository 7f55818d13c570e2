//! From the engines' sums over a view's pixels to the gradient of its pose.

use std::f64::consts::TAU;

use cumirror_kernels::Plane;
use cumirror_kernels::maths::interpolation::GRADIENT_TERMS;
use glam::{DMat3, DVec3, Mat3};

use crate::View;

/// How a loss changes with the pose of one view.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PoseGradient {
    /// With each element of [`View::rotation`]. The projector takes the rotation that is nearest to
    /// the matrix, so a change that only stretches or shears the matrix has no gradient.
    pub rotation: Mat3,
    /// With each element of [`View::shift_pixels`].
    pub shift_pixels: [f32; 2],
}

/// Sums over the stored pixels `k` of one view, each at `q` in the grid. With `w` for the pixel of the
/// projection times the conjugate of the loss's, they are `q × ∇Re w` and then `k Im w`.
pub type GradientSums = [f64; GRADIENT_TERMS];

impl PoseGradient {
    pub(crate) fn of(view: &View, plane: Plane, sums: GradientSums) -> Self {
        // Each pixel stands for its mate too. Turning the slice by ω so changes the loss by
        // 2 ω · torque, and the matrix A by -A [ω]×, whose squared norm is 2 |ω|².
        let torque = DVec3::from_slice(&sums);
        let cross = DMat3::from_cols_array_2d(&DVec3::AXES.map(|axis| torque.cross(axis).into()));
        let per_pixel = -2.0 * TAU / f64::from(plane.side);
        Self {
            rotation: (-view.rotation.as_dmat3() * cross).as_mat3(),
            shift_pixels: [sums[3], sums[4]].map(|sum| (per_pixel * sum) as f32),
        }
    }
}
