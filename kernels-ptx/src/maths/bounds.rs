//! Which views pass through a box of the grid.

use cumirror::gpu::fast;
use glam::{IVec3, Vec3A};

use crate::types::View;

/// How far past a box pixels are looked for: more than rounding can move one.
pub const BRICK_SLACK: f32 = 0.02;

/// A step along a row, or else a stand-in for one that is too small to divide by.
#[inline(always)]
pub fn divisible(step: f32) -> f32 {
    const LEAST_STEP: f32 = 1e-7;
    if step.abs() < LEAST_STEP {
        LEAST_STEP
    } else {
        step
    }
}

/// A box, with room for rounding.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// Its middle.
    pub centre: Vec3A,
    /// Half of each edge.
    pub reach: Vec3A,
}

impl Bounds {
    /// The box between two corners.
    #[inline(always)]
    pub fn new(low: IVec3, high: IVec3) -> Self {
        Self {
            centre: 0.5 * (low + high).as_vec3a(),
            reach: 0.5 * (high - low).as_vec3a() + BRICK_SLACK,
        }
    }

    /// Moves and widens the box, so that a curved view's pixels can be taken as flat within it.
    #[inline(always)]
    pub fn flattened(self, view: &View) -> Self {
        let (distance, corner) = (
            fast::sqrt(self.centre.length_squared()),
            fast::sqrt(self.reach.length_squared()),
        );
        let near = height_at(view.curvature, (distance - corner).max(0.0));
        let far = height_at(view.curvature, distance + corner);
        let normal = Vec3A::from(view.normal);
        Self {
            centre: self.centre - 0.5 * (near + far) * normal,
            reach: self.reach + 0.5 * (far - near).abs() * normal.abs(),
        }
    }

    /// The dot product of its centre with `direction`, and the most by which another point's differs.
    #[inline(always)]
    pub fn along(self, direction: [f32; 3]) -> (f32, f32) {
        let direction = Vec3A::from(direction);
        (direction.dot(self.centre), direction.abs().dot(self.reach))
    }

    /// Whether the plane of a flat view passes through it.
    #[inline(always)]
    pub fn is_crossed_by(self, view: &View) -> bool {
        let (height, reach) = self.along(view.normal);
        height.abs() <= reach
    }

    /// Whether that plane comes within `distance` of it.
    #[inline(always)]
    pub fn is_near(self, view: &View, distance: f32) -> bool {
        let (height, reach) = self.along(view.normal);
        height.abs() <= reach + distance
    }
}

/// How far a sphere of this curvature lies from its tangent plane at `distance` from the origin.
#[inline(always)]
fn height_at(curvature: f32, distance: f32) -> f32 {
    let flat = curvature * distance * distance;
    fast::divide(2.0 * flat, 1.0 + fast::sqrt(1.0 + 4.0 * curvature * flat))
}
