//! Where a pixel lies in the grid, and how it is shared with the eight points around it.

use cumirror::gpu::{fast, unfused_product};
use glam::{Vec2, Vec3};

use super::angles::unit;
use crate::types::{Complex, View};

/// The sums that the gradient of a pose comes from: three for the rotation, and two for the shift.
pub const GRADIENT_TERMS: usize = 5;

/// A pixel's place on the plane of its view.
///
/// Each product is rounded. So a pixel and its mate land on exactly opposite places, and both
/// engines find the same nearest point.
#[inline(always)]
pub fn position(view: &View, k: Vec2) -> Vec3 {
    let along = |axis: usize| {
        unfused_product(k.x, view.x_step[axis]) + unfused_product(k.y, view.y_step[axis])
    };
    Vec3::new(along(0), along(1), along(2))
}

/// Moves a [`position`] onto the Ewald sphere.
#[inline(always)]
pub fn on_sphere(view: &View, flat: Vec3) -> Vec3 {
    flat + view.curvature * flat.dot(flat) * Vec3::from(view.normal)
}

/// The shares of the two points between which a place lies, `past` the first.
#[inline(always)]
pub fn shares(past: f32) -> [f32; 2] {
    [1.0 - past, past]
}

/// How far past the point below a pixel counts as lying, if all of it goes to the nearest point.
#[inline(always)]
pub fn snapped(past: f32) -> f32 {
    if past >= 0.5 { 1.0 } else { 0.0 }
}

/// The x, y and z of one of a cube's eight corners, each 0 or 1.
#[inline(always)]
pub const fn corner(number: usize) -> [usize; 3] {
    [number & 1, number >> 1 & 1, number >> 2]
}

/// The share of a [`corner`], for a place that lies `past` corner 0.
#[inline(always)]
pub fn corner_share(past: Vec3, [x, y, z]: [usize; 3]) -> f32 {
    shares(past.x)[x] * shares(past.y)[y] * shares(past.z)[z]
}

/// The factor for a voxel at this squared distance from the centre of a map of `side`, in a padded
/// cube. It undoes the fading that interpolation causes, and puts slices on the grey scale of a sum
/// over voxels.
#[inline(always)]
pub fn voxel_gain(squared: i32, cube_side: i32, side: i32) -> f32 {
    let half_turns = fast::divide((squared as f32).sqrt(), cube_side as f32);
    let (angle, sine) = match squared {
        0 => (1.0, 1.0),
        _ => (std::f32::consts::PI * half_turns, unit(half_turns).im),
    };
    fast::divide(angle, sine * side as f32).powi(2)
}

/// One pixel's part of the gradient of a loss with respect to its view's rotation and shift.
///
/// The pixel, or else its mate, lies at `place`, which is `past` the first of the `corners`. `sign`
/// is -1 for the mate. `loss` is the gradient's spectrum there, times the conjugate of what the
/// microscope does.
#[inline(always)]
pub fn gradient_terms(
    corners: [Complex; 8],
    (place, past): (Vec3, Vec3),
    (k, sign): (Vec2, f32),
    loss: Complex,
) -> [f32; GRADIENT_TERMS] {
    let between = |near: Complex, far: Complex, past: f32| near + (far - near) * past;
    let planes = |rows: [Complex; 4]| {
        [
            between(rows[0], rows[1], past.y),
            between(rows[2], rows[3], past.y),
        ]
    };
    let rows = [0, 2, 4, 6].map(|at| between(corners[at], corners[at + 1], past.x));
    let steps = [0, 2, 4, 6].map(|at| corners[at + 1] - corners[at]);
    let ([near, far], [near_step, far_step]) = (planes(rows), planes(steps));
    let slopes = [
        between(near_step, far_step, past.z),
        between(rows[1] - rows[0], rows[3] - rows[2], past.z),
        far - near,
    ];
    let weight = Complex::new(loss.re, -sign * loss.im);
    let torque = place.cross(slopes.map(|slope| (weight * slope).re).into());
    let shift = k * (sign * (weight * between(near, far, past.z)).im);
    [torque.x, torque.y, torque.z, shift.x, shift.y]
}
