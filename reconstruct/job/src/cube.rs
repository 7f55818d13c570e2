//! A box of any shape, as the middle of a cube.

use cumirror_fourier::Map;

/// The smallest cube that has a box at its centre.
pub struct Cube {
    pub side: usize,
    /// The box's voxels along x, y and z.
    size: [usize; 3],
}

impl Cube {
    pub fn around(size: [usize; 3]) -> Self {
        let side = size[0].max(size[1]).max(size[2]);
        Self { side, size }
    }

    /// The memory that the box's own voxels take beside the cube's.
    pub fn bytes_of_box(&self) -> u64 {
        let voxels = if self.is_filled() {
            0
        } else {
            self.size.iter().product()
        };
        (voxels * size_of::<f32>()) as u64
    }

    /// The box's voxels, with those on its faces repeated outwards. That changes no distance from a
    /// voxel of the box to the nearest one above a threshold, or below it.
    pub fn extended(&self, mut voxels: Vec<f32>, pixel_size_angstrom: f64) -> Map {
        let (side, [width, height, _]) = (self.side, self.size);
        if !self.is_filled() {
            let [x, y, z] = [0, 1, 2].map(|axis| {
                let (first, last) = (self.first(axis), self.size[axis] - 1);
                (0..side).map(move |at| at.saturating_sub(first).min(last))
            });
            let rows = z.flat_map(|z| y.clone().map(move |y| (z * height + y) * width));
            voxels = rows
                .flat_map(|row| x.clone().map(move |x| row + x))
                .map(|at| voxels[at])
                .collect();
        }
        Map {
            side,
            pixel_size_angstrom,
            voxels,
        }
    }

    /// The box's part of the cube.
    pub fn cut(&self, cube: Map) -> Vec<f32> {
        if self.is_filled() {
            return cube.voxels;
        }
        let [x, y, z] = [0, 1, 2].map(|axis| self.first(axis)..self.first(axis) + self.size[axis]);
        let rows = z.flat_map(|z| y.clone().map(move |y| (z * self.side + y) * self.side));
        rows.flat_map(|row| &cube.voxels[row..][x.clone()])
            .copied()
            .collect()
    }

    fn first(&self, axis: usize) -> usize {
        self.side / 2 - self.size[axis] / 2
    }

    fn is_filled(&self) -> bool {
        self.size == [self.side; 3]
    }
}
