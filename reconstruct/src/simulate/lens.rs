//! The objective lens: its transfer function, and how far that carries the signal sideways.

use std::f64::consts::PI;

use glam::DVec2;

pub const VOLTAGE_KILOVOLTS: f64 = 300.0;
pub const SPHERICAL_ABERRATION_MM: f64 = 2.7;
pub const AMPLITUDE_CONTRAST: f64 = 0.1;

fn wavelength_angstrom() -> f64 {
    let volts = VOLTAGE_KILOVOLTS * 1e3;
    12.264_324_7 / (volts * (1.0 + 0.978_466e-6 * volts)).sqrt()
}

/// Times the cube of a frequency, this is how far the spherical aberration moves it.
fn spherical_angstrom4() -> f64 {
    SPHERICAL_ABERRATION_MM * 1e7 * wavelength_angstrom().powi(3)
}

/// The defocus that moves detail of this frequency by `distance_angstrom`.
pub fn defocus_that_moves(per_angstrom: f64, distance_angstrom: f64) -> f64 {
    distance_angstrom / (wavelength_angstrom() * per_angstrom)
}

/// The farthest that detail up to this frequency moves, at any underfocus up to this one.
pub fn reach_angstrom(per_angstrom: f64, defocus_angstrom: f64) -> f64 {
    // The two act against each other.
    (wavelength_angstrom() * defocus_angstrom * per_angstrom)
        .max(spherical_angstrom4() * per_angstrom.powi(3))
}

/// What is left of the signal at this squared frequency, by Grant and Grigorieff's critical exposure.
fn survival(exposure: f64, squared: f64) -> f64 {
    if exposure == 0.0 {
        return 1.0;
    }
    (-0.5 * exposure / (2.81 + 0.245 / squared.sqrt().powf(1.665))).exp()
}

/// An astigmatic underfocus, and the damage that damps its CTF.
#[derive(Clone, Copy, Debug)]
pub struct Defocus {
    pub u_angstrom: f64,
    pub v_angstrom: f64,
    pub angle_degrees: f64,
    /// The electrons per Å² before the image is taken.
    pub exposure: f64,
}

impl Defocus {
    /// The CTF at a frequency in 1/Å. Detail that it moves by more than `limit_angstrom` along x
    /// or y is dropped.
    pub fn transfer(self, limit_angstrom: f64) -> impl Fn(DVec2) -> f64 {
        let axis = DVec2::from_angle(self.angle_degrees.to_radians());
        let focus = wavelength_angstrom() * DVec2::new(self.u_angstrom, self.v_angstrom);
        let (spherical, offset) = (spherical_angstrom4(), AMPLITUDE_CONTRAST.asin());
        move |frequency| {
            let along_axes = DVec2::new(axis.dot(frequency), axis.perp_dot(frequency));
            let squared = frequency.length_squared();
            let moved = axis.rotate((focus - spherical * squared) * along_axes);
            if moved.abs().max_element() > limit_angstrom {
                return 0.0;
            }
            let half_turns = focus.dot(along_axes * along_axes) - spherical / 2.0 * squared.powi(2);
            (PI * half_turns + offset).sin() * survival(self.exposure, squared)
        }
    }
}
