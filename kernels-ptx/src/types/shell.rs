//! The part of Fourier space that sums are stored for.

use std::f64::consts::PI;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use cumirror::Mirror;
use glam::IVec3;

use super::Grid;

/// The grid points with x ≥ 0 whose distance from the origin is at least `inner` and below `outer`.
///
/// Symmetry maps a shell onto itself, which is why a grid is cut into these and not into boxes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Shell {
    /// In grid steps.
    pub inner: i32,
    /// In grid steps; more than `inner`.
    pub outer: i32,
}

/// The least x ≥ 0 whose square is at least `squared`.
#[inline(always)]
fn root_above(squared: i32) -> i32 {
    if squared > 0 {
        f64::from(squared - 1).sqrt() as i32 + 1
    } else {
        0
    }
}

impl Shell {
    /// Every point that a pixel within the grid's radius can reach.
    pub fn whole(grid: Grid) -> Self {
        Self {
            inner: 0,
            outer: grid.radius + 2,
        }
    }

    /// The largest magnitude of a coordinate.
    #[inline(always)]
    pub fn reach(self) -> i32 {
        self.outer - 1
    }

    /// Rows along y, and along z.
    pub fn side(self) -> usize {
        (2 * self.outer - 1).max(0) as usize
    }

    /// The edges of the box around it.
    pub fn edges(self) -> [usize; 3] {
        [self.outer as usize, self.side(), self.side()]
    }

    /// Whether it has a point, whose x is not negative.
    #[inline(always)]
    pub fn holds(self, point: IVec3) -> bool {
        let squared = point.length_squared();
        (squared >= self.inner * self.inner) & (squared < self.outer * self.outer)
    }

    /// The x of its points in a row.
    #[inline(always)]
    pub fn row(self, y: i32, z: i32) -> Range<i32> {
        self.columns([y, z], [0, 0])
    }

    /// Each row, y fastest: how many points come before it, and the x of its own.
    pub fn rows(self) -> impl Iterator<Item = (usize, Range<i32>)> {
        let axis = move || -self.reach()..self.outer;
        let rows = axis().flat_map(move |z| axis().map(move |y| self.row(y, z)));
        rows.scan(0, |before, row| {
            *before += row.len();
            Some((*before - row.len(), row))
        })
    }

    /// The x that its points can have where y and z lie from `corner` to `edges` past it.
    #[inline(always)]
    pub fn columns(self, corner: [i32; 2], edges: [i32; 2]) -> Range<i32> {
        let ends = [0, 1].map(|axis| (corner[axis], corner[axis] + edges[axis]));
        let [near_y, near_z] = ends.map(|(low, high)| 0.clamp(low, high).pow(2));
        let [far_y, far_z] = ends.map(|(low, high)| high.max(-low).pow(2));
        root_above(self.inner.pow(2) - far_y - far_z)
            ..root_above(self.outer.pow(2) - near_y - near_z)
    }

    /// Whether the box from `origin` to `edge` past it, both included, can hold one of its points.
    pub fn touches(self, [x, y, z]: [i32; 3], edge: i32) -> bool {
        let columns = self.columns([y, z], [edge; 2]);
        x < columns.end && x + edge >= columns.start
    }

    /// A little more than the number of its points, found without counting them: the volume of a
    /// solid that holds the unit cube around each.
    pub fn room(self) -> usize {
        const HALF_DIAGONAL: f64 = 0.867;
        let outer = f64::from(self.outer) + HALF_DIAGONAL;
        let inner = (f64::from(self.inner) - HALF_DIAGONAL).max(0.0);
        (PI * (2.0 / 3.0 * (outer.powi(3) - inner.powi(3)) + 0.5 * outer.powi(2))) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_boxes_and_room_agree_with_the_definition() {
        for (inner, outer) in [(0, 1), (0, 2), (0, 13), (5, 6), (12, 25)] {
            let (shell, mut points) = (Shell { inner, outer }, 0);
            for (y, z) in (-outer..=outer).flat_map(|y| (-outer..=outer).map(move |z| (y, z))) {
                for x in 0..=outer {
                    let held = (inner * inner..outer * outer).contains(&(x * x + y * y + z * z));
                    assert_eq!(shell.row(y, z).contains(&x), held);
                    assert!(!held || shell.touches([x - 3, y - 1, z], 3));
                    points += usize::from(held);
                }
            }
            assert!(points <= shell.room());
        }
        assert!(
            !Shell {
                inner: 9,
                outer: 12
            }
            .touches([0, -4, 0], 4)
        );
    }
}
