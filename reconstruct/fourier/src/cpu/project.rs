//! Projection on the CPU: a thread takes a whole view, and in the adjoint a slab of the grid.

use std::ops::Range;

use cumirror_kernels::{Grid, Plane, Treatment};
use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::cube::Cube;
use super::fft::Square;
use super::pages::Pages;
use super::sample::Sampler;
use super::simd::Vectors;
use super::slice::{Gather, Slab, stored_rows};
use crate::memory::{Needs, Room};
use crate::model::Projecting;
use crate::{Result, View};

/// The adjoint holds about this many bytes of spectra at a time.
const BATCH_BYTES: usize = 128 << 20;
/// The planes that one of its tasks owns.
const SLAB_PLANES: usize = 8;
/// Every view adds to the points near the origin, and float32 would lose its terms in the total.
/// So this many slabs at the centre sum a run of views apart first.
const CENTRAL_SLABS: usize = 3;
const VIEWS_PER_RUN: usize = 256;

/// Makes the spectra of projections, for one thread.
#[derive(Clone)]
pub struct Slices<'a> {
    projecting: &'a Projecting,
    gather: Gather,
    sampler: Sampler<'a>,
    spectrum: Vec<Complex32>,
}

impl<'a> Slices<'a> {
    pub fn new(projecting: &'a Projecting) -> Self {
        let plane = projecting.tables.plane;
        Self {
            projecting,
            gather: Gather::new(plane),
            sampler: Sampler::new(&projecting.tables),
            spectrum: vec![Complex32::ZERO; plane.spectrum_len()],
        }
    }

    /// The whole half spectrum of a view's projection.
    #[inline(always)]
    fn spectrum(&mut self, cube: &Cube, view: &View) -> &mut [Complex32] {
        let (tables, spectrum) = (&self.projecting.tables, &mut self.spectrum[..]);
        let (view, treatment) = self.projecting.coefficients(view, 0);
        spectrum.fill(Complex32::ZERO);
        self.gather.slice(cube, tables, &view, spectrum);
        modulate(
            &mut self.sampler,
            self.projecting,
            (&view, &treatment),
            spectrum,
            false,
        );
        spectrum[0].im = 0.0;
        for ky in 1..(tables.plane.side + 1) / 2 {
            let [stored, mate] = [ky, -ky].map(|ky| tables.plane.spectrum_row(ky));
            spectrum[mate] = spectrum[stored].conj();
        }
        spectrum
    }

    /// Takes a view's projection out of the raw spectrum of its image.
    #[inline(always)]
    pub fn subtract(&mut self, cube: &Cube, view: &View, raw: &mut [Complex32]) {
        let scale = self.projecting.tables.plane.side.pow(2) as f32;
        for (raw, projected) in raw.iter_mut().zip(self.spectrum(cube, view)) {
            *raw -= *projected * scale;
        }
    }
}

/// Multiplies the pixels in use by what the microscope does to them, or else by its conjugate.
#[inline(always)]
pub fn modulate(
    sampler: &mut Sampler<'_>,
    projecting: &Projecting,
    (view, treatment): (&cumirror_kernels::View, &Treatment),
    spectrum: &mut [Complex32],
    conjugated: bool,
) {
    let sign = if conjugated { -1.0 } else { 1.0 };
    sampler.start(treatment);
    for (ky, columns) in stored_rows(&projecting.tables, view) {
        let row = &mut spectrum[projecting.tables.plane.spectrum_row(ky)..][..columns.end];
        for (pixel, factor) in row
            .iter_mut()
            .zip(sampler.factors(treatment, ky, columns.end))
        {
            *pixel *= Complex32::new(factor.re, sign * factor.im);
        }
    }
}

/// Writes an image for each view.
pub fn project(
    vectors: Vectors,
    projecting: &Projecting,
    cube: &Cube,
    views: &[View],
    images: &mut [f32],
) {
    let side = projecting.tables.plane.side as usize;
    let workspace = (Slices::new(projecting), Square::new(side));
    let tasks = views.par_iter().zip(images.par_chunks_mut(side * side));
    tasks.for_each_with(workspace, |(slices, fft), (view, image)| {
        vectors.run(
            #[inline(always)]
            || fft.inverse(slices.spectrum(cube, view), image),
        );
    });
}

/// What [`spread`] takes for this many views.
pub fn spread_needs(grid: Grid, plane: Plane, views: usize) -> Needs {
    spectra(plane, views).on_host() + slab(grid).on_host() * CENTRAL_SLABS
}

fn slab(grid: Grid) -> Room<Complex32> {
    Room::new(SLAB_PLANES * grid.side() * grid.width())
}

fn spectra(plane: Plane, views: usize) -> Room<Complex32> {
    let most = BATCH_BYTES / (plane.spectrum_len() * size_of::<Complex32>());
    Room::new(most.min(views).max(1) * plane.spectrum_len())
}

/// Adds half the adjoint of slicing to `sums`. The order of the additions does not depend on the threads.
pub fn spread(
    vectors: Vectors,
    projecting: &Projecting,
    views: &[View],
    images: &[f32],
    sums: &mut Cube,
) -> Result<()> {
    let (tables, grid) = (&projecting.tables, sums.grid());
    let (Plane { side, .. }, len) = (tables.plane, tables.plane.spectrum_len());
    let pixels = (side as usize).pow(2);
    let mut spectra = Pages::<Complex32>::zeroed(spectra(tables.plane, views.len()).len)?;
    let capacity = spectra.len() / len;
    let workspace = (
        Sampler::new(tables),
        Square::new(side as usize),
        vec![0.0; pixels],
    );

    for (views, images) in views.chunks(capacity).zip(images.chunks(capacity * pixels)) {
        let tasks = (
            views,
            images.par_chunks(pixels),
            spectra.par_chunks_mut(len),
        )
            .into_par_iter();
        let placed: Vec<_> = tasks
            .map_with(
                workspace.clone(),
                |(sampler, fft, copy), (view, image, spectrum)| {
                    let (view, treatment) = projecting.coefficients(view, 0);
                    copy.copy_from_slice(image);
                    vectors.run(
                        #[inline(always)]
                        || {
                            fft.forward(copy, spectrum);
                            modulate(sampler, projecting, (&view, &treatment), spectrum, true);
                        },
                    );
                    // Every other pixel stands for its mate too.
                    spectrum[0] = Complex32::new(0.5 * spectrum[0].re, 0.0);
                    view
                },
            )
            .collect();
        let spread_run = |index: usize, points: &mut [Complex32], run: Range<usize>| {
            let first = (index * SLAB_PLANES) as i32 - grid.radius - 1;
            let mut slab = Slab {
                grid,
                first,
                points,
            };
            vectors.run(
                #[inline(always)]
                || {
                    for at in run {
                        slab.spread(tables, &placed[at], &spectra[at * len..][..len]);
                    }
                },
            );
        };
        let centre = (grid.radius as usize + 1) / SLAB_PLANES;
        let slabs = sums.points[..grid.points()].par_chunks_mut(slab(grid).len);
        (slabs.enumerate().with_max_len(1)).for_each(|(index, points)| {
            if index.abs_diff(centre) > CENTRAL_SLABS / 2 {
                return spread_run(index, points, 0..placed.len());
            }
            let mut apart = vec![Complex32::ZERO; points.len()];
            for first in (0..placed.len()).step_by(VIEWS_PER_RUN) {
                let run = first..placed.len().min(first + VIEWS_PER_RUN);
                spread_run(index, &mut apart, run);
                for (point, more) in points.iter_mut().zip(&mut apart) {
                    *point += std::mem::take(more);
                }
            }
        });
    }
    Ok(())
}
