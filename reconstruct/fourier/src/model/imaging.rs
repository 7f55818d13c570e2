//! How the images of one size are inserted.

use std::sync::Arc;

use cumirror_kernels::maths::blob::BLOB_SAMPLES;
use cumirror_kernels::{Correction, Plane, Span, Tables, Treatment, View as Slice};
use glam::DMat3;
use rayon::prelude::*;

use super::blob::KaiserBessel;
use super::correction::correction;
use super::operators::Factors;
use super::slices::Slicer;
use super::{Geometry, Projecting, aberrations, for_projection, sectors};
use crate::Map;
use crate::memory::Room;
use crate::particles::{Particles, View};
use crate::settings::{Method, Settings};

/// The kernel that inserts a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Insertion {
    Trilinear,
    /// Trilinear, on the two sides of the Ewald sphere, masked along this many dividing lines
    /// (none without masking).
    Sidebands {
        lines: u32,
    },
    Nearest,
    Blob,
}

/// The sizes that follow from the settings and one size of image. Cheap, so that memory can be
/// estimated before any is taken.
#[derive(Clone, Debug)]
pub struct Shape {
    pub geometry: Geometry,
    /// The side of the images as they are stored.
    pub image_side: usize,
    pub plane: Plane,
    pub insertion: Insertion,
    /// That of the map which is subtracted, if one is.
    pub subtracted: Option<Geometry>,
    /// Each image is inserted once for each of these.
    copies: Vec<DMat3>,
    /// The optics groups of this size that are in use, each with its first particle.
    groups: Vec<(usize, usize)>,
    /// How many of them need tables of aberrations.
    aberrated_groups: usize,
}

impl Shape {
    pub fn new(set: Particles, settings: &Settings, image_side: usize) -> Self {
        let (insertion, blob) = match (settings.method, settings.ewald) {
            (Method::Blob(blob), _) => (Insertion::Blob, Some(blob)),
            (Method::Fast(blob), _) => (Insertion::Nearest, Some(blob)),
            (Method::Trilinear(_), None) => (Insertion::Trilinear, None),
            (Method::Trilinear(_), Some(ewald)) => {
                let lines = if ewald.mask { ewald.sectors } else { 0 };
                (Insertion::Sidebands { lines }, None)
            }
        };
        let mut firsts = vec![None; set.optics.len()];
        for (index, particle) in set.views.iter().enumerate() {
            firsts[particle.optics as usize].get_or_insert(index);
        }
        let groups: Vec<_> = (firsts.into_iter().enumerate())
            .filter(|&(group, _)| set.optics[group].side == image_side)
            .filter_map(|(group, first)| Some((group, first?)))
            .collect();
        let optics = || groups.iter().map(|&(group, _)| &set.optics[group]);

        let geometry = Geometry::new(settings);
        let image_padding = blob.map_or(1.0, |blob| blob.image_padding);
        let mut plane = Plane {
            side: (image_side as f64 * image_padding).round() as i32,
            margin: 0,
        };
        if let Method::Blob(blob) = settings.method {
            let pixels_per_step = optics()
                .map(|optics| Slicer::new(settings, optics, plane).pixels_per_step())
                .fold(0.0, f64::max);
            // A window wider than the spectrum adds nothing.
            let window = (2.0 * blob.radius * pixels_per_step).min(f64::from(2 * plane.side));
            plane.margin = window as i32 + 1;
        }
        let copies = match blob {
            Some(_) => Factors::new(settings.symmetry.operators())
                .cosets
                .iter()
                .map(DMat3::transpose)
                .collect(),
            None => vec![DMat3::IDENTITY],
        };
        let aberrated = |optics: &_| settings.ctf.is_some() && aberrations::is_aberrated(optics);
        Self {
            geometry,
            image_side,
            plane,
            insertion,
            subtracted: settings
                .subtract
                .as_ref()
                .map(|_| Geometry::new(&for_projection(settings))),
            copies,
            aberrated_groups: optics().filter(|optics| aberrated(optics)).count(),
            groups,
        }
    }

    /// The spectra that one image turns into.
    pub fn sidebands(&self) -> usize {
        if matches!(self.insertion, Insertion::Sidebands { .. }) {
            2
        } else {
            1
        }
    }

    pub fn views_per_image(&self) -> usize {
        self.sidebands() * self.copies.len()
    }

    /// [`Tables::aberrations`], the only table of any size.
    pub fn aberration_tables(&self) -> Room<f32> {
        Room::new(self.aberrated_groups * 3 * self.plane.spectrum_len())
    }
}

/// A map whose projections are taken out of the images.
pub struct Subtraction<'a> {
    pub map: &'a Map,
    pub geometry: Geometry,
    pub projecting: Arc<Projecting>,
}

/// A [`Shape`] with its tables.
pub struct Imaging<'a> {
    pub shape: &'a Shape,
    pub tables: Tables,
    pub subtraction: Option<Subtraction<'a>>,
    particles: &'a [View],
    sums: usize,
    /// By optics group; `None` for those of another size.
    slicers: Vec<Option<Slicer<'a>>>,
}

impl<'a> Imaging<'a> {
    pub fn new(set: Particles<'a>, settings: &'a Settings, shape: &'a Shape) -> Self {
        let plane = shape.plane;
        let mut aberrated = Vec::new();
        let mut slicers: Vec<_> = set.optics.iter().map(|_| None).collect();
        for (place, &(group, _)) in shape.groups.iter().enumerate() {
            let optics = &set.optics[group];
            let slicer = slicers[group].insert(Slicer::new(settings, optics, plane));
            slicer.first_span = (place * plane.rows()) as u32;
            if shape.aberrated_groups > 0 && aberrations::is_aberrated(optics) {
                aberrated.push(optics);
                slicer.aberrations = aberrated.len() as u32;
            }
        }
        let spans = (shape.groups.par_iter())
            .filter_map(|&(group, first)| Some((slicers[group].as_ref()?, &set.views[first])))
            .flat_map_iter(|(slicer, first)| slicer.spans(slicer.curvature(&first.ctf)))
            .collect();
        let groups = || shape.groups.iter().map(|&(group, _)| &set.optics[group]);
        let mut tables = Tables {
            plane,
            correction: match settings.subtract {
                // RELION inserts what is left with its mean, and with no CTF.
                Some(_) => Correction {
                    origin_scale: 1.0,
                    ..Correction::default()
                },
                None => correction(settings, groups()),
            },
            spans,
            aberrations: aberrations::tables(&aberrated, set.optics, plane),
            ..Tables::default()
        };
        if let Some(ewald) = settings.ewald.filter(|ewald| ewald.mask) {
            tables.sectors = sectors::sectors(plane, ewald.sectors);
            // The groups share one mask. That of the finest pixels cuts into no group's particle.
            let sizes = groups().map(|optics| optics.pixel_size_angstrom);
            tables.mask = sectors::mask(plane, &ewald, sizes.fold(f64::INFINITY, f64::min));
        }
        if let Method::Blob(blob) = settings.method {
            let step = blob.radius.powi(2) / BLOB_SAMPLES as f64;
            tables.blob_radius = blob.radius as f32;
            tables.blob = (0..BLOB_SAMPLES)
                .map(|at| KaiserBessel::from(blob).value((at as f64 + 0.5) * step) as f32)
                .collect();
        }
        let subtraction =
            settings
                .subtract
                .as_deref()
                .zip(shape.subtracted)
                .map(|(map, geometry)| Subtraction {
                    map,
                    geometry,
                    projecting: Arc::new(Projecting::new(set, settings, shape.image_side)),
                });
        Self {
            shape,
            tables,
            subtraction,
            particles: set.views,
            sums: settings.sums(),
            slicers,
        }
    }

    /// The particle with this index.
    pub fn particle(&self, particle: u32) -> &'a View {
        &self.particles[particle as usize]
    }

    /// The shift, weight and CTF of the particle with this index.
    pub fn treatment(&self, particle: u32) -> Treatment {
        let (particle, slicer) = self.look_up(particle);
        slicer.treatment(particle)
    }

    /// The views of the particle with this index, which is number `image` of its batch.
    pub fn views(&self, particle: u32, image: usize) -> impl Iterator<Item = Slice> {
        let (particle, slicer) = self.look_up(particle);
        let sidebands = self.shape.sidebands() as u32;
        self.shape.copies.iter().flat_map(move |&copy| {
            (0..sidebands).map(move |sideband| slicer.view(particle, image as u32, copy, sideband))
        })
    }

    /// How many sums there are to insert into.
    pub fn sums(&self) -> usize {
        self.sums
    }

    /// The rows in use of the particle with this index.
    pub fn spans(&self, particle: u32) -> &[Span] {
        let first = self.look_up(particle).1.first_span as usize;
        &self.tables.spans[first..][..self.shape.plane.rows()]
    }

    fn look_up(&self, particle: u32) -> (&View, &Slicer<'a>) {
        let particle = &self.particles[particle as usize];
        let slicer = self.slicers[particle.optics as usize].as_ref();
        (
            particle,
            slicer.expect("particles are scheduled by their images' size"),
        )
    }
}
