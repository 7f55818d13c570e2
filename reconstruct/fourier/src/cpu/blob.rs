//! Blob insertion: each grid point gathers the pixels within the blob's reach.

use cumirror_kernels::maths::blob::{BLOB_SAMPLES, BlobDistances, Nearest, USUAL_BLOB_WINDOW};
use cumirror_kernels::maths::bounds::{Bounds, divisible};
use cumirror_kernels::{Cell, View};
use glam::{IVec3, Vec2, Vec3A};

use super::simd::{accumulate, split};
use super::spectra::Spectra;
use super::tiles::{Target, Tiling};

/// A brick's edges.
const BRICK: [i32; 3] = [32, 16, 16];
pub const TILING: Tiling = Tiling {
    edges: BRICK,
    has_rims: false,
};

/// One thread's tile.
#[derive(Clone)]
pub struct Gather {
    tile: Vec<Cell>,
    /// The blob's table, and a zero for every distance beyond it.
    blob: Box<[f32; BLOB_SAMPLES + 1]>,
}

impl Gather {
    pub fn new(blob: &[f32]) -> Self {
        Self {
            tile: vec![Cell::default(); BRICK.iter().product::<i32>() as usize],
            blob: Box::new(std::array::from_fn(|at| {
                blob.get(at).copied().unwrap_or(0.0)
            })),
        }
    }

    /// Gives a brick what `views` put in it.
    #[inline(always)]
    pub fn insert(&mut self, views: &[View], spectra: &Spectra<'_>, target: Target<'_, '_>) {
        let origin = target.origin;
        let radius = spectra.tables.blob_radius;
        let bounds = Bounds::new(origin, origin + IVec3::from(BRICK) - 1);
        for view in views.iter().filter(|view| bounds.is_near(view, radius)) {
            let (slice, normal) = (
                Slice::new(view, spectra, &self.blob),
                Vec3A::from(view.normal),
            );
            let per_height = divisible(normal.x).recip();
            for (row, cells) in (0..).zip(self.tile.chunks_exact_mut(BRICK[0] as usize)) {
                let (y, z) = (origin.y + row % BRICK[1], origin.z + row / BRICK[1]);
                let room = target.radius.pow(2) - y * y - z * z;
                let middle = -(normal.y * y as f32 + normal.z * z as f32) * per_height;
                let half_width = radius * per_height.abs();
                let first = ((middle - half_width).ceil() as i32).max(origin.x);
                let last = ((middle + half_width).floor() as i32).min(origin.x + BRICK[0] - 1);
                for x in (first..last + 1).take_while(|x| x * x <= room) {
                    let point = IVec3::new(x, y, z).as_vec3a();
                    let gathered = match spectra.tables.plane.margin {
                        USUAL_BLOB_WINDOW => slice.gather(point, USUAL_BLOB_WINDOW),
                        window => slice.gather(point, window),
                    };
                    accumulate(&mut cells[(x - origin.x) as usize], 1.0, gathered);
                }
            }
        }
        target.take(&mut self.tile);
    }
}

/// One view, with distances counted in entries of the blob's table.
struct Slice<'a> {
    distances: BlobDistances,
    cells: &'a [Cell],
    blob: &'a [f32; BLOB_SAMPLES + 1],
    origin: usize,
    width: usize,
    nyquist: i32,
}

impl<'a> Slice<'a> {
    #[inline(always)]
    fn new(view: &View, spectra: &Spectra<'a>, blob: &'a [f32; BLOB_SAMPLES + 1]) -> Self {
        let samples_per_square = BlobDistances::samples_per_square(spectra.tables.blob_radius);
        Self {
            distances: BlobDistances::new(view, samples_per_square),
            cells: spectra.cells,
            blob,
            origin: spectra.origins(view)[0],
            width: spectra.tables.plane.width(),
            nyquist: spectra.tables.plane.side / 2,
        }
    }

    /// The sum of the pixels in a square of side `window` around `point`.
    #[inline(always)]
    fn gather(&self, point: Vec3A, window: i32) -> Cell {
        let Nearest {
            k,
            is_mirrored,
            above,
        } = self.distances.nearest(point);
        let ceiling = |k: f32| split(0.5 * window as f32 - k).0.wrapping_neg();
        let (left, top) = (ceiling(k.x), ceiling(k.y));
        let mut sum = Cell::default();
        let rows = 1 - self.nyquist - window..=self.nyquist;
        if !(-window..=self.nyquist).contains(&left) || !rows.contains(&top) {
            return sum;
        }
        for y in top..top + window {
            let first = self
                .origin
                .wrapping_add_signed(y as isize * self.width as isize + left as isize);
            let mut row = Cell::default();
            for (x, &cell) in (left..).zip(&self.cells[first..][..window as usize]) {
                let distance = self
                    .distances
                    .squared(Vec2::new(x as f32, y as f32) - k, above);
                accumulate(
                    &mut row,
                    self.blob[(distance as u32 as usize).min(BLOB_SAMPLES)],
                    cell,
                );
            }
            accumulate(&mut sum, 1.0, row);
        }
        sum.conjugate_if(is_mirrored)
    }
}
