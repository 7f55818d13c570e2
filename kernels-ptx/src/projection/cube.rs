//! Between a map and the padded cube whose spectrum is sliced. The cube is transformed in place.

use cumirror::gpu::{Thread, element, kernel, read_unchecked};
use glam::IVec3;

use crate::maths::interpolation::voxel_gain;
use crate::types::{Address, Complex, CubeRef, CubeShape, THREADS};

impl CubeShape {
    /// Whether slices read a point of the spectrum. Any other counts as zero.
    #[inline]
    pub(super) fn is_sliced(self, point: IVec3) -> bool {
        self.grid.contains(point) & (2 * point.y.min(point.z) > -self.side)
    }

    /// The index of a coordinate of the periodic cube, whose centre is 0.
    #[inline]
    fn wrap(self, at: i32) -> u32 {
        (if at < 0 { at + self.side } else { at }) as u32
    }

    /// Where the row at `y` and `z` starts among the points.
    #[inline]
    fn row(self, y: i32, z: i32) -> usize {
        let side = self.side as u32;
        (self.wrap(z) * side + self.wrap(y)) as usize * (side / 2 + 1) as usize
    }

    /// Where a point of the spectrum is stored.
    #[inline]
    pub(super) fn index(self, point: IVec3) -> usize {
        self.row(point.y, point.z) + point.x as u32 as usize
    }

    /// This thread's voxel of the sections from `first` of a map of `side`, if it has one: its index
    /// among those, its index among the cube's voxels, and its gain.
    #[inline]
    fn voxel(
        self,
        [x, y, z]: [usize; 3],
        [side, first]: [usize; 2],
    ) -> Option<(usize, usize, f32)> {
        let from_centre = IVec3::new(x as i32, y as i32, (first + z) as i32) - side as i32 / 2;
        let in_cube =
            2 * self.row(from_centre.y, from_centre.z) + self.wrap(from_centre.x) as usize;
        let gain = voxel_gain(from_centre.length_squared(), self.side, side as i32);
        (x.max(y) < side).then_some(((z * side + y) * side + x, in_cube, gain))
    }
}

impl CubeRef<'_> {
    /// The spectrum as slices read it.
    ///
    /// # Safety
    /// The cube has the points that its shape says, and x is not negative.
    #[inline]
    pub(super) unsafe fn sliced(&self, point: IVec3) -> Complex {
        match self.shape.is_sliced(point) {
            // SAFETY: the sphere lies within the cube.
            true => unsafe { read_unchecked(self.points, self.shape.index(point)) },
            false => Complex::default(),
        }
    }
}

/// Corrects the sections from `first` of a map of `side`, and puts them in their place in a cube of zeros.
///
/// # Safety
/// The launch covers the voxels of those sections, which stay at their address until it has run. The
/// map is no larger than the cube, whose points are as many as `shape` says.
#[kernel(block = THREADS)]
pub unsafe fn pad_map(
    thread: Thread,
    points: *mut [Complex],
    shape: &CubeShape,
    sections: Address,
    side_and_first: [usize; 2],
) {
    if let Some((index, in_cube, gain)) =
        shape.voxel([thread.x(), thread.y(), thread.z()], side_and_first)
    {
        // SAFETY: both have the voxel, which is this thread's alone.
        unsafe {
            let voxel = element(points, in_cube / 2).cast::<f32>().add(in_cube % 2);
            *voxel = gain * read_unchecked::<f32>(sections.elements(), index);
        }
    }
}

/// The adjoint of [`pad_map`].
///
/// # Safety
/// The same, and nothing else uses the sections meanwhile.
#[kernel(block = THREADS)]
pub unsafe fn crop_map(
    thread: Thread,
    sections: Address,
    points: &[Complex],
    shape: &CubeShape,
    side_and_first: [usize; 2],
) {
    if let Some((index, in_cube, gain)) =
        shape.voxel([thread.x(), thread.y(), thread.z()], side_and_first)
    {
        let voxel = bytemuck::cast_slice::<_, f32>(points)[in_cube];
        // SAFETY: the sections have the voxel, which is this thread's alone.
        unsafe { *element(sections.elements(), index) = gain * voxel };
    }
}

/// Makes the cube's inverse transform twice the adjoint of the forward one.
///
/// That transform counts each point twice by itself, except on the planes x = 0 and Nyquist. There this
/// adds each point and the conjugate of its mate together.
///
/// # Safety
/// The launch has two rows of blocks, each with a thread for each row of the cube. The points are as
/// many as `shape` says.
#[kernel(block = THREADS)]
pub unsafe fn fold_cube(thread: Thread, points: *mut [Complex], shape: &CubeShape) {
    let (side, row) = (shape.side as usize, thread.x());
    let (y, z) = (row % side, row / side);
    if z >= side {
        return;
    }
    let mate_row = (side - z) % side * side + (side - y) % side;
    if row <= mate_row {
        let index = |row: usize| row * (side / 2 + 1) + thread.y() * (side / 2);
        // SAFETY: the cube has both points, and only the thread of the earlier one is here.
        unsafe {
            let (own, mate) = (
                element(points, index(row)),
                element(points, index(mate_row)),
            );
            let sum = *own + (*mate).conjugate();
            (*own, *mate) = (sum, sum.conjugate());
        }
    }
}
