//! The plain way to insert, which the benchmark holds the tuned kernel against. It is compiled to
//! `baseline.ptx`, and is no part of the program.

use cumirror::gpu::{self, AtomicF32, Thread, element, kernel, unroll};
use glam::IVec3;

use crate::maths::angles::unit;
use crate::maths::ctf;
use crate::maths::interpolation::{corner, corner_share, position};
use crate::types::{Batch, Complex, Grid, Pixel, Sum, Sums, Tables, coordinates, frequency_at};

/// Gives each value a magnitude of 1, and a phase that is as good as random.
#[kernel]
pub fn fill_spectra(thread: Thread, #[each] value: &mut Complex) {
    *value = unit((thread.index() % 100_003) as f32 * 0.754_877_7);
}

/// Takes one particle after another, with a thread for each pixel. Each corner takes three scalar
/// atomics, on three separate grids that follow each other in `grids`.
///
/// # Safety
/// Every pixel within the spans lies within the grid. Checks would slow the baseline down.
#[kernel]
pub unsafe fn insert_plainly(
    thread: Thread,
    #[each] raw: &Complex,
    grids: *mut [f32],
    grid: Grid,
    tables: &Tables,
    batch: &Batch,
) {
    let side = tables.plane.side as usize;
    let [kx, row, image] = coordinates(thread.index(), side / 2 + 1, side);
    let pixel = Pixel::new(kx as i32, frequency_at(row, side));
    if pixel.is_mirrored()
        || pixel.kx > tables.spans[(pixel.ky + tables.plane.nyquist()) as usize].last
    {
        return;
    }
    let (treatment, k) = (&batch.treatments[image], pixel.frequency());
    let mut cell = ctf::sample(
        *raw,
        &tables.correction,
        treatment,
        k,
        ctf::Aberration::NONE,
    );
    if pixel == Pixel::default() {
        cell = ctf::at_origin(cell, &tables.correction);
    }
    let mut place = position(&batch.views[image], k);
    if place.x < 0.0 {
        (place, cell) = (-place, cell.conjugate_if(true));
    }
    unroll::<8>(|number| {
        let point = place.floor().as_ivec3() + IVec3::from(corner(number).map(|at| at as i32));
        let (index, share) = (
            grid.index(point.x, point.y, point.z),
            corner_share(place - place.floor(), corner(number)),
        );
        for (nth, value) in [cell.re, cell.im, cell.weight].into_iter().enumerate() {
            // SAFETY: the grids have the point, and are only used atomically.
            unsafe { AtomicF32::from_ptr(element(grids, nth * grid.points() + index)) }
                .fetch_add(share * value);
        }
    });
}

/// Adds up the squared difference between the two results, and the square of the plain one, for the
/// data and for the weights. It takes a thread for each point of the sums' grid.
#[kernel]
pub fn compare(
    thread: Thread,
    data_error: gpu::Sum<f64>,
    data: gpu::Sum<f64>,
    weight_error: gpu::Sum<f64>,
    weight: gpu::Sum<f64>,
    grids: &[f32],
    sums: &Sums,
) {
    let (grid, shell) = (sums.layout.grid, sums.layout.shell);
    let [x, y, z] = coordinates(thread.index(), grid.width(), grid.side()).map(|at| at as i32);
    let point = IVec3::new(x, y - shell.reach(), z - shell.reach());
    let ours = if shell.holds(point) {
        sums.cells[sums.layout.index(point)]
    } else {
        Sum::default()
    };
    let [re, im, plain_weight] = [0, 1, 2].map(|nth| grids[nth * grid.points() + thread.index()]);
    let square = |value: f32| f64::from(value).powi(2);
    data_error.add(square(ours.re - re) + square(ours.im - im));
    data.add(square(re) + square(im));
    weight_error.add(square(ours.weight - plain_weight));
    weight.add(square(plain_weight));
}
