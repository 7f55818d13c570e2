//! How a map is projected into images of one size.

use cumirror_kernels::projection::slices::SLICE_BRICK_SIDE;
use cumirror_kernels::{Plane, Span, Tables, Treatment, View as Slice};
use glam::DMat3;
use rayon::prelude::*;

use super::correction::correction;
use super::slices::{Slicer, rows_per_brick, spans_of};
use super::{Geometry, aberrations};
use crate::{Optics, Particles, Settings, View};

/// All that projection reads of some settings. As in RELION, the padding becomes that of the even
/// cube, which keeps the map at its own scale.
pub fn for_projection(settings: &Settings) -> Settings {
    Settings {
        padding: Geometry::new(settings).cube_side as f64 / settings.side as f64,
        max_radius: settings.max_radius,
        ctf: settings.ctf,
        ..Settings::new(settings.side, settings.pixel_size_angstrom)
    }
}

/// What a group's slices are multiplied by. An image is the sum of its frequencies, and a wider box
/// has more of them, so each must be weaker for the particle's pixels to stay the same.
fn width_gain(settings: &Settings, optics: &Optics) -> f32 {
    let map_width = settings.side as f64 * settings.pixel_size_angstrom;
    let ratio = map_width / (optics.side as f64 * optics.pixel_size_angstrom);
    // Pixel sizes that were rounded when they were written make no other width.
    match (ratio - 1.0).abs() < 1e-3 {
        true => 1.0,
        false => ratio.powi(2) as f32,
    }
}

/// Where an optics group's entries are in the tables: see the [`Slicer`]'s fields of these names.
#[derive(Clone, Copy)]
struct Entries {
    first_span: u32,
    aberrations: u32,
}

/// The tables for some optics groups with one size of image.
///
/// Each span holds the mates of its pixels. None reaches the Nyquist frequency, unless the settings
/// subtract a map.
pub struct Projecting {
    pub tables: Tables,
    /// The most rows of one view that can touch one of the GPU's bricks.
    pub rows_per_brick: i32,
    settings: Settings,
    optics: Vec<Optics>,
    /// By optics group; `None` for those without tables.
    entries: Vec<Option<Entries>>,
}

impl Projecting {
    /// For the groups that the checked `particles` use and whose images have this `side`.
    pub fn new(particles: Particles<'_>, settings: &Settings, side: usize) -> Self {
        let subtracts = settings.subtract.is_some();
        let (settings, optics) = (for_projection(settings), particles.optics);
        let plane = Plane {
            side: side as i32,
            margin: 0,
        };
        let groups = particles.used_optics();
        let groups = Vec::from_iter(groups.filter(|(_, optics)| optics.side == side));
        let (mut entries, mut slicers) = (vec![None; optics.len()], Vec::new());
        // The groups that need tables, and the gain of each.
        let (ideal, mut tabled, mut gains) = (Optics::ideal(side, 1.0), Vec::new(), Vec::new());
        for &(group, optics) in &groups {
            let is_aberrated = settings.ctf.is_some() && aberrations::is_aberrated(optics);
            let sign = if optics.contrast_inverted { -1.0 } else { 1.0 };
            // An insertion takes each image's spectrum as it is, and so does what it subtracts.
            let gain = sign
                * if subtracts {
                    1.0
                } else {
                    width_gain(&settings, optics)
                };
            let has_tables = is_aberrated || gain != 1.0;
            if has_tables {
                tabled.push(if is_aberrated { optics } else { &ideal });
                gains.push((gain, is_aberrated));
            }
            entries[group] = Some(Entries {
                first_span: (slicers.len() * plane.rows()) as u32,
                aberrations: if has_tables { tabled.len() as u32 } else { 0 },
            });
            slicers.push(Slicer::new(&settings, optics, plane));
        }
        let mut aberrations = aberrations::tables(&tabled, optics, plane);
        let len = plane.spectrum_len();
        for (table, (gain, is_aberrated)) in aberrations.chunks_mut(3 * len).zip(gains) {
            // A slice is divided by the last of its group's three tables.
            for divisor in &mut table[2 * len..] {
                *divisor = if is_aberrated { *divisor } else { 1.0 } / gain;
            }
        }
        let radius = (settings.padding * settings.max_radius + 1e-9).floor();
        let pixels_per_step = slicers
            .iter()
            .map(Slicer::pixels_per_step)
            .fold(0.0, f64::max);
        Self {
            tables: Tables {
                plane,
                correction: correction(&settings, groups.iter().map(|&(_, optics)| optics)),
                spans: slicers
                    .par_iter()
                    .flat_map_iter(|slicer| spans(slicer, plane, radius, subtracts))
                    .collect(),
                aberrations,
                ..Tables::default()
            },
            rows_per_brick: rows_per_brick([SLICE_BRICK_SIDE; 3], pixels_per_step, plane),
            settings,
            optics: optics.to_vec(),
            entries,
        }
    }

    /// Whether it has the tables of every one of these checked particles.
    pub fn serves(&self, particles: Particles<'_>) -> bool {
        self.optics == particles.optics
            && particles
                .views
                .iter()
                .all(|view| self.entries[view.optics as usize].is_some())
    }

    /// The place and the treatment of a view that it serves, which is number `image` of its batch.
    pub fn coefficients(&self, view: &View, image: u32) -> (Slice, Treatment) {
        let group = view.optics as usize;
        let entries = self.entries[group].expect("the tables serve the view");
        let mut slicer = Slicer::new(&self.settings, &self.optics[group], self.tables.plane);
        slicer.first_span = entries.first_span;
        // A brick finds all of its pixels only if the axes are orthonormal to the last bits.
        let rotation = view.rotation.as_dmat3();
        let flaw = DMat3::IDENTITY - rotation.transpose() * rotation;
        let squared_up = DMat3::IDENTITY + 0.5 * flaw + 0.375 * flaw * flaw;
        // The view's weight has no part in its image.
        let treatment = Treatment {
            data_scale: 1.0,
            aberrations: entries.aberrations,
            ..slicer.treatment(view)
        };
        (slicer.view(view, image, squared_up, 0), treatment)
    }
}

/// The pixels strictly inside `radius` in the grid, and within the image's own Nyquist circle.
/// In an image the Nyquist row and column cannot hold a phase, and stay empty. What a subtraction
/// leaves is inserted without becoming an image, so it goes up `to_nyquist`, as in RELION.
fn spans(slicer: &Slicer<'_>, plane: Plane, radius: f64, to_nyquist: bool) -> Vec<Span> {
    let (side, to_grid) = (plane.side, slicer.to_grid());
    spans_of(plane, |kx, ky| {
        let in_image = 4 * (kx * kx + ky * ky) <= side * side
            && (to_nyquist || 2 * kx.abs().max(ky.abs()) < side);
        let place = to_grid * glam::DVec2::new(kx.into(), ky.into());
        in_image && place.length_squared() < radius * radius * (1.0 - 1e-9)
    })
}
