//! Particles: how each image was taken.

mod check;

use glam::{DMat3, Mat3};
use serde::{Deserialize, Serialize};

use crate::Settings;

/// Views, with the optics groups that they name.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Particles<'a> {
    /// One for each single particle, and one for each tilt of a tomographic one.
    pub views: &'a [View],
    /// A group that no view uses is allowed.
    pub optics: &'a [Optics],
}

impl<'a> Particles<'a> {
    /// The values are checked when they are used.
    pub fn new(views: &'a [View], optics: &'a [Optics]) -> Self {
        Self { views, optics }
    }

    /// The groups that some view uses, each with its index.
    pub(crate) fn used_optics(&self) -> impl Iterator<Item = (usize, &'a Optics)> + use<'a> {
        let mut is_used = vec![false; self.optics.len()];
        for view in self.views {
            is_used[view.optics as usize] = true;
        }
        (self.optics.iter().enumerate()).filter(move |&(group, _)| is_used[group])
    }
}

/// One image, how it was taken, and the sums that it goes to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct View {
    /// Index into the image source's stacks.
    pub stack: u32,
    /// The image within its stack, from 0.
    pub image: u32,
    /// Index into the optics groups.
    pub optics: u32,
    /// The caller's number for the particle, such as its line in a table. The tilts of one
    /// particle share it. The engines do not read it.
    pub line: u32,
    /// Takes map coordinates to image coordinates. Its third row is the viewing direction.
    pub rotation: Mat3,
    /// Adding this to the image's coordinates centres the particle.
    pub shift_pixels: [f32; 2],
    /// The transfer function. Read only where the settings ask for the CTF.
    pub ctf: Ctf,
    /// The radiation damage, which damps the CTF.
    pub dose: Dose,
    /// Multiplies both data and weights.
    pub weight: f32,
    /// The half set, 0 or 1. Read only where the settings ask for halves.
    pub half: u8,
    /// The map that this view belongs to, such as its class, counted from 0. Read only where
    /// the settings ask for several groups.
    pub group: u32,
}

impl View {
    /// The index of the sums that it goes to, among those of every group and half.
    pub(crate) fn sums_index(&self, settings: &Settings) -> usize {
        let group = if settings.groups > 1 { self.group } else { 0 };
        let half = if settings.halves { self.half } else { 0 };
        group as usize * settings.sums_per_group() + usize::from(half)
    }

    /// A centred view of weight 1, with every index but `image` at 0.
    pub fn new(image: u32, rotation: Mat3) -> Self {
        Self {
            stack: 0,
            image,
            optics: 0,
            line: 0,
            rotation,
            shift_pixels: [0.0; 2],
            ctf: Ctf::default(),
            dose: Dose::default(),
            weight: 1.0,
            half: 0,
            group: 0,
        }
    }
}

/// The exposure that a specimen had received before an image was taken.
///
/// At the frequency `s` in 1/Å it multiplies the CTF by `exp(-D / (2 (0.245 s^-1.665 + 2.81)))`,
/// Grant and Grigorieff's curve. A B factor for each unit of dose belongs in the [`Ctf`] instead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dose {
    /// The exposure `D`, which is not negative.
    pub electrons_per_square_angstrom: f32,
}

impl Dose {
    /// The factor on the CTF at a frequency in 1/Å.
    pub fn weight(self, frequency: f64) -> f64 {
        let critical = 0.245 * frequency.abs().powf(-1.665) + 2.81;
        (-f64::from(self.electrons_per_square_angstrom) / (2.0 * critical)).exp()
    }
}

/// The rotation of ZYZ Euler angles, as RELION and Xmipp both define them.
pub fn euler_rotation(rot_degrees: f64, tilt_degrees: f64, psi_degrees: f64) -> DMat3 {
    DMat3::from_rotation_z(-psi_degrees.to_radians())
        * DMat3::from_rotation_y(-tilt_degrees.to_radians())
        * DMat3::from_rotation_z(-rot_degrees.to_radians())
}

/// The contrast transfer function of one image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ctf {
    /// Underfocus is positive.
    pub defocus_u_angstrom: f32,
    /// The defocus at right angles to that of `defocus_u_angstrom`.
    pub defocus_v_angstrom: f32,
    /// The direction of `defocus_u_angstrom`, from +x towards +y.
    pub defocus_angle_radians: f32,
    /// The phase shift of a phase plate.
    pub phase_shift_radians: f32,
    /// The accelerating voltage.
    pub voltage_kilovolts: f32,
    /// The spherical aberration, Cs.
    pub spherical_aberration_mm: f32,
    /// Between 0 and 1.
    pub amplitude_contrast: f32,
    /// The envelope is `exp(-B s² / 4)`.
    pub b_factor_square_angstrom: f32,
    /// Multiplies the CTF.
    pub scale: f32,
}

impl Ctf {
    /// A round CTF at 300 kV, with a spherical aberration of 2.7 mm and 10% amplitude contrast.
    pub fn new(defocus_angstrom: f32) -> Self {
        Self {
            defocus_u_angstrom: defocus_angstrom,
            defocus_v_angstrom: defocus_angstrom,
            voltage_kilovolts: 300.0,
            spherical_aberration_mm: 2.7,
            amplitude_contrast: 0.1,
            scale: 1.0,
            ..Self::default()
        }
    }

    /// That of the electrons.
    pub fn wavelength_angstrom(&self) -> f64 {
        wavelength_angstrom(self.voltage_kilovolts.into())
    }
}

/// The relativistic wavelength of an electron.
pub(crate) fn wavelength_angstrom(voltage_kilovolts: f64) -> f64 {
    let volts = 1e3 * voltage_kilovolts;
    12.264_324_7 / (volts * (1.0 + 0.978_466e-6 * volts)).sqrt()
}

/// What the images of one optics group share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Optics {
    /// The width of the images, in pixels.
    pub side: usize,
    /// The edge of one pixel.
    pub pixel_size_angstrom: f64,
    /// The images have already been multiplied by their CTF.
    pub premultiplied: bool,
    /// The CTF's sign has been taken out of the images, so only its amplitude is applied. The groups
    /// of one call must agree in this, except for those that are `ctf_corrected`.
    pub phase_flipped: bool,
    /// The images have no CTF left in them, so neither it nor the aberrations are applied.
    pub ctf_corrected: bool,
    /// The images are the negative of what the map's projections would be.
    pub contrast_inverted: bool,
    /// Anisotropic magnification, by rows.
    pub magnification: [[f64; 2]; 2],
    /// Coefficients in radians, in RELION's order.
    pub even_zernike: Vec<f64>,
    /// Coefficients in radians, in RELION's order.
    pub odd_zernike: Vec<f64>,
    /// Adds to the odd terms.
    pub beam_tilt: Option<BeamTilt>,
    /// Present in every group or in none: groups that share one detector need no correction.
    pub mtf: Option<Mtf>,
}

impl Optics {
    /// A group with no aberrations.
    pub fn ideal(side: usize, pixel_size_angstrom: f64) -> Self {
        Self {
            side,
            pixel_size_angstrom,
            premultiplied: false,
            phase_flipped: false,
            ctf_corrected: false,
            contrast_inverted: false,
            magnification: [[1.0, 0.0], [0.0, 1.0]],
            even_zernike: Vec::new(),
            odd_zernike: Vec::new(),
            beam_tilt: None,
            mtf: None,
        }
    }
}

/// A tilted beam, with the microscope's values that turn it into a phase.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BeamTilt {
    /// In x and y.
    pub milliradians: [f64; 2],
    /// The accelerating voltage.
    pub voltage_kilovolts: f64,
    /// The spherical aberration, Cs.
    pub spherical_aberration_mm: f64,
}

/// A detector's modulation transfer function: two or more rows, ascending in frequency.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mtf {
    /// Ascending.
    pub frequencies_per_angstrom: Vec<f64>,
    /// Positive.
    pub values: Vec<f64>,
}
