//! A known object with a hand: a tapering right-handed coil of Gaussian beads.
//!
//! A Gaussian projects to a Gaussian, so the images need no interpolation and are exact.

use std::f64::consts::TAU;
use std::ops::Range;

use glam::{DMat3, DVec3};
use rayon::prelude::*;

/// Below this width a bead would have detail past Nyquist.
const NARROWEST_SIGMA_PIXELS: f64 = 1.0;
/// A bead is cut off here, at 4e-6 of its peak.
const REACH_SIGMAS: f64 = 5.0;

#[derive(Clone, Copy)]
struct Bead {
    centre_pixels: DVec3,
    sigma_pixels: f64,
    peak: f64,
}

impl Bead {
    /// The indices that the bead reaches on one axis, and its profile there.
    fn profile(&self, centre_pixels: f64, side: usize) -> (Range<usize>, Vec<f64>) {
        let centre = centre_pixels + (side / 2) as f64;
        let reach = REACH_SIGMAS * self.sigma_pixels;
        let [start, end] = [-reach, reach].map(|edge| ((centre + edge).ceil() as usize).min(side));
        let height = |index| (-0.5 * ((index as f64 - centre) / self.sigma_pixels).powi(2)).exp();
        (start..end, (start..end).map(height).collect())
    }

    /// Adds a round spot of the bead's width to a square of pixels.
    fn stamp(&self, centre_pixels: DVec3, peak: f64, square: &mut [f64], side: usize) {
        let (columns, along_x) = self.profile(centre_pixels.x, side);
        let (rows, along_y) = self.profile(centre_pixels.y, side);
        for (y, height) in rows.zip(along_y) {
            let row = &mut square[y * side..][columns.clone()];
            for (pixel, x) in row.iter_mut().zip(&along_x) {
                *pixel += peak * height * x;
            }
        }
    }
}

/// The coil, and its copies under a point group.
pub struct Phantom {
    side: usize,
    beads: Vec<Bead>,
}

impl Phantom {
    /// A phantom that fills about two thirds of the box's width.
    pub fn new(side: usize, symmetry: &[DMat3]) -> Self {
        let coil = coil(side as f64);
        let copy = |&operator: &DMat3| {
            coil.iter().map(move |bead| Bead {
                centre_pixels: operator * bead.centre_pixels,
                ..*bead
            })
        };
        let beads = symmetry.iter().flat_map(copy).collect();
        Self { side, beads }
    }

    /// The density at each voxel, x fastest.
    pub fn voxels(&self) -> Vec<f32> {
        let side = self.side;
        let mut voxels = vec![0.0; side.pow(3)];
        let sections = voxels.par_chunks_mut(side * side).enumerate();
        sections.for_each(|(z, voxels)| {
            let mut section = vec![0.0; side * side];
            for bead in &self.beads {
                let centre = bead.centre_pixels;
                let sigmas = (z as f64 - (side / 2) as f64 - centre.z) / bead.sigma_pixels;
                if sigmas.abs() < REACH_SIGMAS {
                    let peak = bead.peak * (-0.5 * sigmas * sigmas).exp();
                    bead.stamp(centre, peak, &mut section, side);
                }
            }
            for (voxel, value) in voxels.iter_mut().zip(section) {
                *voxel = value as f32;
            }
        });
        voxels
    }

    /// The sum along the viewing direction, with the particle at the centre less the shift,
    /// in a square of `side` pixels.
    pub fn project(&self, rotation: DMat3, shift_pixels: [f64; 2], side: usize) -> Vec<f64> {
        let shift = DVec3::new(shift_pixels[0], shift_pixels[1], 0.0);
        let mut image = vec![0.0; side * side];
        for bead in &self.beads {
            let peak = bead.peak * bead.sigma_pixels * TAU.sqrt();
            bead.stamp(
                rotation * bead.centre_pixels - shift,
                peak,
                &mut image,
                side,
            );
        }
        image
    }
}

/// A tube that thickens as it winds outwards and up z, studded with beads one pixel wide, which
/// give every shell some signal.
fn coil(side: f64) -> Vec<Bead> {
    const BEADS: usize = 72;
    const TURNS: f64 = 2.6;
    let mut beads = Vec::new();
    for index in 0..BEADS {
        // The root spaces the beads evenly along the widening turns.
        let along = ((index as f64 + 1.0) / BEADS as f64).powf(0.7);
        let (sin, cos) = (TAU * TURNS * along).sin_cos();
        let radius = 0.04 + 0.2 * along;
        let centre = side * DVec3::new(radius * cos, radius * sin, 0.46 * along - 0.28);
        let sigma_pixels = (side * (0.016 + 0.014 * along)).max(NARROWEST_SIGMA_PIXELS);
        beads.push(Bead {
            centre_pixels: centre,
            sigma_pixels,
            peak: 0.4,
        });
        if index % 2 == 0 {
            let (up, out) = (1.2 * index as f64).sin_cos();
            beads.push(Bead {
                centre_pixels: centre + 2.0 * sigma_pixels * DVec3::new(out * cos, out * sin, up),
                sigma_pixels: NARROWEST_SIGMA_PIXELS,
                peak: 1.0,
            });
        }
    }
    beads
}
