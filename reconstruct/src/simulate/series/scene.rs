//! Where the particles of a tomogram lie, and how each tilt looks at them.

use std::ops::Range;

use glam::{DMat3, DVec2, DVec3};
use rand::{Rng, RngExt};

use crate::simulate::defoci::Defoci;
use crate::simulate::lens::Defocus;
use crate::simulate::microscope::Microscope;
use crate::simulate::simulation::Simulation;
use cumirror_fourier::Map;
use cumirror_fourier::euler_rotation;

const STEEPEST_DEGREES: f64 = 60.0;
/// The electrons per Å² that a whole series takes.
const TOTAL_DOSE: f64 = 80.0;
/// Boxes from one particle to the next, across the tilt axis and along it. No two overlap in any tilt.
const SPACING_BOXES: DVec2 = DVec2::new(3.4, 1.25);
/// Boxes from the tomogram's centre up to the particles', at the least and the most. As at a surface
/// of the ice, they all lie on one side, so a wrong defocus hand does not average out.
const HEIGHT_BOXES: Range<f64> = 3.0..3.5;
pub const THICKNESS_BOXES: usize = 8;

/// What all the images of a project share.
pub struct Project<'a> {
    pub simulation: &'a Simulation,
    pub truth: &'a Map,
    pub tomograms: Vec<Tomogram>,
    pub microscope: Microscope,
    pub noise_sigma: f64,
}

pub struct Tomogram {
    pub name: String,
    /// 1 if the defocus grows along the beam, and otherwise -1.
    pub hand: f64,
    /// The side of the square tilt images, which is even.
    pub image_side: usize,
    /// The tilts in the order of their angles.
    pub tilts: Vec<Tilt>,
    pub particles: Vec<Particle>,
}

pub struct Tilt {
    /// About x, then y, then z.
    pub angles_degrees: [f64; 3],
    pub shift_pixels: DVec2,
    /// At the depth of the tomogram's centre.
    pub defocus: Defocus,
    pub noise_key: u64,
}

pub struct Particle {
    /// Among all, from 0.
    pub index: usize,
    /// Rot, tilt and psi.
    pub euler_degrees: [f64; 3],
    /// The particle's centre, from the tomogram's centre.
    pub centre_pixels: DVec3,
    /// From the particle's centre to the point that was picked.
    pub origin_pixels: DVec3,
    pub noise_key: u64,
}

impl Tomogram {
    pub fn new(
        simulation: &Simulation,
        index: usize,
        tilts: usize,
        truth: &Map,
        defoci: Defoci,
    ) -> Self {
        let (side, members) = (truth.side as f64, simulation.particles_of(index));
        // Single particles have the keys from 0 up.
        let random = &mut simulation.random(!(index as u64));
        let tilts = Vec::from_iter((0..tilts).map(|at| Tilt::new(at, tilts, defoci, random)));

        let count = members.len() as f64;
        let across = (count * SPACING_BOXES.y / SPACING_BOXES.x).sqrt().ceil();
        let middle = (DVec2::new(across, (count / across).ceil()) - 1.0) / 2.0;
        let place = |(at, index): (usize, usize)| {
            let cell = DVec2::new(at as f64 % across, (at as f64 / across).floor());
            let depth = random.random_range(HEIGHT_BOXES);
            let origin = DVec3::from([(); 3].map(|()| around_zero(random)));
            Particle {
                index,
                euler_degrees: simulation.view(index, defoci).euler_degrees,
                centre_pixels: side * ((cell - middle) * SPACING_BOXES).extend(depth),
                origin_pixels: origin * simulation.max_shift_pixels / 3f64.sqrt(),
                noise_key: random.next_u64(),
            }
        };
        let particles = Vec::from_iter(members.enumerate().map(place));
        let reaches = tilts.iter().flat_map(|tilt| {
            let positions = particles.iter().map(|particle| tilt.position_of(particle));
            positions.map(|position| position.abs().max_element())
        });
        Self {
            name: format!("TS_{:03}", index + 1),
            hand: [-1.0, 1.0][index % 2],
            image_side: 2 * (reaches.fold(0.0, f64::max) + 0.75 * side).ceil() as usize,
            tilts,
            particles,
        }
    }

    pub fn table_name(&self) -> String {
        format!("{}/tilts.star", self.name)
    }

    pub fn series_name(&self) -> String {
        format!("{}/tilts.mrcs", self.name)
    }

    pub fn stack_name(&self, particle: &Particle) -> String {
        format!("{}/{}_stack2d.mrcs", self.name, particle.index + 1)
    }
}

impl Tilt {
    /// Number `at` of `count`. They are recorded from the middle outwards, on either side in turn.
    fn new(at: usize, count: usize, defoci: Defoci, random: &mut impl Rng) -> Self {
        let from_middle = at as f64 - ((count - 1) / 2) as f64;
        let earlier = (2.0 * from_middle - 0.5).abs().floor();
        let degrees = STEEPEST_DEGREES * from_middle / (count / 2).max(1) as f64;
        let [x, z, right, down] = [(); 4].map(|()| around_zero(random));
        Self {
            angles_degrees: [2.0 * x, degrees, 85.0 + z],
            shift_pixels: 4.0 * DVec2::new(right, down),
            defocus: Defocus {
                exposure: earlier * TOTAL_DOSE / count as f64,
                ..defoci.draw(|reach| reach * around_zero(random))
            },
            noise_key: random.next_u64(),
        }
    }

    /// Takes the tomogram's axes to the image's.
    pub fn rotation(&self) -> DMat3 {
        let [x, y, z] = self.angles_degrees.map(f64::to_radians);
        DMat3::from_rotation_z(z) * DMat3::from_rotation_y(y) * DMat3::from_rotation_x(x)
    }

    /// The signal fades as the beam's path through the ice grows.
    pub fn scale(&self) -> f64 {
        self.angles_degrees[1].to_radians().cos()
    }

    /// A particle's position in this tilt, in pixels from the image's central one.
    pub fn position_of(&self, particle: &Particle) -> DVec2 {
        (self.rotation() * particle.centre_pixels).truncate() + self.shift_pixels
    }
}

impl Particle {
    /// Takes the map's axes to the tomogram's.
    pub fn rotation(&self) -> DMat3 {
        let [rot, tilt, psi] = self.euler_degrees;
        euler_rotation(rot, tilt, psi)
    }
}

fn around_zero(random: &mut impl Rng) -> f64 {
    random.random_range(-1.0..1.0)
}
