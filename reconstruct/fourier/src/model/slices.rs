//! One particle as the coefficients that the engines evaluate per pixel.

use std::f64::consts::{LOG2_E, PI};

use cumirror_kernels::maths::bounds::BRICK_SLACK;
use cumirror_kernels::{Plane, Span, Treatment, View as Slice};
use glam::{DMat2, DMat3, DVec2};

use super::Geometry;
use crate::particles::{Ctf, Optics, View};
use crate::settings::{Ewald, Settings};

/// Takes a pixel of a spectrum to its frequency in 1/Å.
pub fn frequency_matrix(optics: &Optics, plane: Plane) -> DMat2 {
    DMat2::from_cols_array_2d(&optics.magnification).transpose()
        / (f64::from(plane.side) * optics.pixel_size_angstrom)
}

/// The quadratic form `kᵀ·matrix·k`.
fn form(matrix: DMat2) -> [f32; 3] {
    [
        matrix.x_axis.x,
        matrix.x_axis.y + matrix.y_axis.x,
        matrix.y_axis.y,
    ]
    .map(|term| term as f32)
}

/// The matrix whose quadratic form is the defocus in each direction.
fn defocus_matrix(ctf: &Ctf) -> DMat2 {
    let [u, v] = [ctf.defocus_u_angstrom, ctf.defocus_v_angstrom].map(f64::from);
    let turn = DMat2::from_angle(ctf.defocus_angle_radians.into());
    turn * DMat2::from_diagonal(DVec2::new(u, v)) * turn.transpose()
}

/// For each row of a full spectrum, the run of pixels for which `used(kx, ky)` holds.
pub fn spans_of(plane: Plane, used: impl Fn(i32, i32) -> bool) -> Vec<Span> {
    let range = || -(plane.side / 2)..=plane.side / 2;
    range()
        .map(|ky| Span {
            first: range().find(|&kx| used(kx, ky)).unwrap_or(0),
            last: range().rfind(|&kx| used(kx, ky)).unwrap_or(-1),
        })
        .collect()
}

/// The most rows of one view that can touch a brick with these edges.
pub fn rows_per_brick(edges: [i32; 3], pixels_per_step: f64, plane: Plane) -> i32 {
    let widened = edges.map(|edge| f64::from(edge) + 2.0 * f64::from(BRICK_SLACK));
    let rows = glam::DVec3::from(widened).length() * pixels_per_step;
    rows.min(plane.side.into()) as i32 + 1
}

/// What the slices of one optics group share.
pub struct Slicer<'a> {
    settings: &'a Settings,
    geometry: Geometry,
    optics: &'a Optics,
    plane: Plane,
    /// See [`Slice::first_span`].
    pub first_span: u32,
    /// See [`Treatment::aberrations`].
    pub aberrations: u32,
}

impl<'a> Slicer<'a> {
    pub fn new(settings: &'a Settings, optics: &'a Optics, plane: Plane) -> Self {
        Self {
            settings,
            geometry: Geometry::new(settings),
            optics,
            plane,
            first_span: 0,
            aberrations: 0,
        }
    }

    /// Takes a pixel to its place in the plane of its slice, in grid steps.
    pub fn to_grid(&self) -> DMat2 {
        self.geometry.steps_per_frequency * frequency_matrix(self.optics, self.plane)
    }

    /// The most pixels that one grid step can span along an axis of a spectrum.
    pub fn pixels_per_step(&self) -> f64 {
        let duals = self.to_grid().inverse();
        duals.row(0).length().max(duals.row(1).length())
    }

    /// The curvature of the first sideband, per grid step.
    pub fn curvature(&self, ctf: &Ctf) -> f64 {
        self.settings.ewald.map_or(0.0, |ewald| {
            let sign = if ewald.reverse_curvature { -1.0 } else { 1.0 };
            let wavelength = ctf.wavelength_angstrom();
            sign * wavelength / (2.0 * self.geometry.steps_per_frequency)
        })
    }

    /// The pixels in use, row by row: those strictly inside the grid's sphere. The choice is made
    /// here, once, so that it is the same for every pose and engine.
    pub fn spans(&self, curvature: f64) -> Vec<Span> {
        let to_grid = self.to_grid();
        let limit = self.geometry.grid.radius_squared() as f64 * (1.0 - 1e-9);
        let lowest_row = -((self.plane.side - 1) / 2);
        let used = |kx: i32, ky: i32| {
            let stored_row = if (kx, ky) < (0, 0) { -ky } else { ky };
            let flat = (to_grid * DVec2::new(kx.into(), ky.into())).length_squared();
            stored_row >= lowest_row && flat + (curvature * flat).powi(2) < limit
        };
        spans_of(self.plane, used)
    }

    /// Where the particle's spectrum lies once `copy` has turned it.
    pub fn view(&self, particle: &View, image: u32, copy: DMat3, sideband: u32) -> Slice {
        let axes = copy * particle.rotation.as_dmat3().transpose();
        let in_plane = |at: DVec2| (axes * at.extend(0.0)).as_vec3().to_array();
        let steps = self.to_grid();
        let duals = steps.inverse().transpose();
        let sign = if sideband == 0 { 1.0 } else { -1.0 };
        Slice {
            x_step: in_plane(steps.x_axis),
            y_step: in_plane(steps.y_axis),
            x_dual: in_plane(duals.x_axis),
            y_dual: in_plane(duals.y_axis),
            normal: axes.z_axis.as_vec3().to_array(),
            curvature: (sign * self.curvature(&particle.ctf)) as f32,
            target: particle.sums_index(self.settings) as u32,
            first_span: self.first_span,
            image,
            sideband,
        }
    }

    /// The particle's shift, weight and CTF.
    pub fn treatment(&self, particle: &View) -> Treatment {
        let side = self.optics.side;
        let weight = particle.weight;
        let data_weight = match self.optics.contrast_inverted {
            true => -weight,
            false => weight,
        };
        let shift = particle.shift_pixels.map(|shift| {
            let half_turns =
                -2.0 * (f64::from(shift) - (side / 2) as f64) / f64::from(self.plane.side);
            (half_turns % 2.0) as f32
        });
        let mut treatment = Treatment {
            shift,
            data_scale: data_weight / (side * side) as f32,
            weight_scale: weight,
            ..Treatment::default()
        };
        if self.settings.ctf.is_some() && self.optics.ctf_corrected {
            // A quarter turn at every frequency makes the CTF 1.
            (treatment.phase, treatment.ctf_scale) = (0.5, 1.0);
        } else if self.settings.ctf.is_some() {
            self.add_ctf(&mut treatment, &particle.ctf, self.settings.ewald.as_ref());
            let dose = f64::from(particle.dose.electrons_per_square_angstrom);
            treatment.dose = (-0.5 * LOG2_E * dose) as f32;
        }
        treatment
    }

    fn add_ctf(&self, treatment: &mut Treatment, ctf: &Ctf, ewald: Option<&Ewald>) {
        let to_frequency = frequency_matrix(self.optics, self.plane);
        let wavelength = ctf.wavelength_angstrom();
        let defocus = wavelength * defocus_matrix(ctf);
        let aberration_angstrom = 1e7 * f64::from(ctf.spherical_aberration_mm);
        let phase = f64::from(ctf.phase_shift_radians) + f64::from(ctf.amplitude_contrast).asin();
        treatment.defocus = form(to_frequency.transpose() * defocus * to_frequency);
        treatment.frequency = form(to_frequency.transpose() * to_frequency);
        treatment.spherical = (-0.5 * aberration_angstrom * wavelength.powi(3)) as f32;
        treatment.phase = (phase / PI) as f32;
        treatment.envelope = (-0.25 * LOG2_E * f64::from(ctf.b_factor_square_angstrom)) as f32;
        treatment.ctf_scale = ctf.scale;
        treatment.premultiplied = self.optics.premultiplied.into();
        treatment.aberrations = self.aberrations;
        if let Some(ewald) = ewald {
            let pixel_size = self.optics.pixel_size_angstrom;
            if ewald.weighting {
                let width_angstrom = f64::from(self.plane.side) * pixel_size;
                treatment.separation =
                    form(defocus * (2.0 / (width_angstrom * ewald.diameter_angstrom)));
            }
            treatment.sideband_frequency_scale = 1.0;
        }
    }
}
