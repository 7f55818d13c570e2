//! The gradients of poses on the CPU. A thread takes a whole view.

use cumirror_kernels::Tables;
use cumirror_kernels::maths::interpolation::{GRADIENT_TERMS, corner, gradient_terms};
use glam::{Vec2, Vec3};
use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::cube::Cube;
use super::fft::Square;
use super::project::modulate;
use super::sample::Sampler;
use super::simd::{Vectors, aligned};
use super::slice::{Place, stored_rows};
use crate::View;
use crate::model::{GradientSums, Projecting};

/// The sums of each view, given the loss's gradient with respect to its image.
pub fn sums(
    vectors: Vectors,
    projecting: &Projecting,
    cube: &Cube,
    views: &[View],
    images: &[f32],
) -> Vec<GradientSums> {
    let tables = &projecting.tables;
    let side = tables.plane.side as usize;
    let workspace = (
        Sampler::new(tables),
        Square::new(side),
        vec![0.0; side * side],
        vec![Complex32::ZERO; tables.plane.spectrum_len()],
    );
    let tasks = views.par_iter().zip(images.par_chunks(side * side));
    let sums = tasks.map_with(
        workspace,
        |(sampler, fft, copy, spectrum), (view, image)| {
            let (view, treatment) = projecting.coefficients(view, 0);
            copy.copy_from_slice(image);
            vectors.run(
                #[inline(always)]
                || {
                    fft.forward(copy, spectrum);
                    modulate(sampler, projecting, (&view, &treatment), spectrum, true);
                    sum_view(cube, tables, &view, spectrum)
                },
            )
        },
    );
    sums.collect()
}

/// `spectrum` is the loss's, times the conjugate of what the microscope does.
#[inline(always)]
fn sum_view(
    cube: &Cube,
    tables: &Tables,
    view: &cumirror_kernels::View,
    spectrum: &[Complex32],
) -> GradientSums {
    let (grid, mut totals) = (cube.grid(), [0.0; GRADIENT_TERMS]);
    let (width, plane) = (grid.width(), grid.width() * grid.side());
    for (ky, columns) in stored_rows(tables, view) {
        let (row, mut sums) = (
            &spectrum[tables.plane.spectrum_row(ky)..],
            [0.0; GRADIENT_TERMS],
        );
        for kx in columns {
            let k = Vec2::new(kx as f32, ky as f32);
            let Place {
                corner: [x, y, z],
                past,
                sign,
            } = Place::of(view, k.x, k.y);
            let points = &cube.points[grid.index(x, y, z)..][..plane + width + 2];
            let corners = std::array::from_fn(|number| {
                let [x, y, z] = corner(number);
                aligned(points[z * plane + y * width + x])
            });
            let place = Vec3::new(x as f32, y as f32, z as f32) + Vec3::from(past);
            let terms = gradient_terms(corners, (place, past.into()), (k, sign), aligned(row[kx]));
            sums = std::array::from_fn(|term| sums[term] + terms[term]);
        }
        totals = std::array::from_fn(|term| totals[term] + f64::from(sums[term]));
    }
    totals
}
