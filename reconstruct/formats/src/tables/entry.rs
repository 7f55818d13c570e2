//! One row of any table, in our units but not yet tied to a stack or an optics group.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use cumirror_fourier::{BeamTilt, Ctf};
use glam::Mat3;
use serde::{Deserialize, Serialize};

use super::ranges::{check_ctf, check_microscope, check_pixel_size, within};
use super::relatives::Relatives;
use super::tilts::Pick;
use crate::error::{Result, ensure};
use crate::limits::MAX_PATH_BYTES;

/// A row's entry, or the reason why the row is left out.
#[expect(clippy::large_enum_variant, reason = "nearly every row is used")]
pub enum ParsedRow<'t> {
    Use(Entry<'t>),
    Unselected(Tags),
    Disabled,
}

/// A row's half set and class as users count them, where they were read.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tags {
    pub half: Option<i32>,
    pub class: Option<i32>,
}

/// The fields mean what they do in a particle.
pub struct Entry<'t> {
    pub stack_name: Cow<'t, [u8]>,
    /// The image's index in its stack, from 0. `None` stands for the file's only image.
    pub image: Option<u32>,
    pub optics: OpticsKey,
    pub rotation: Mat3,
    pub shift_pixels: [f32; 2],
    /// `None` unless the CTF was asked for.
    pub ctf: Option<Ctf>,
    pub weight: f32,
    pub tags: Tags,
    pub relatives: Relatives,
    pub label: Option<Cow<'t, [u8]>>,
    /// The place in its tomogram, if the particle is tomographic.
    pub pick: Option<Box<Pick>>,
    /// Bit `i` is set if the dialect's remark `i` is true of this row.
    pub remarks: u32,
}

/// Rows with equal keys share an optics group.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OpticsKey {
    /// The row of the optics table, if there is one.
    pub listed: Option<u32>,
    pub pixel_size_angstrom: Option<f64>,
    /// The width that the row claims for its image.
    pub side: Option<u32>,
    pub beam_tilt: Option<BeamTilt>,
    /// The magnification matrix in row-major order, if the row has one of its own.
    pub magnification: Option<[[f64; 2]; 2]>,
    pub state: ImageState,
}

/// What has been done to an image. The fields mean what they do in an optics group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ImageState {
    pub premultiplied: bool,
    pub phase_flipped: bool,
    pub ctf_corrected: bool,
    pub contrast_inverted: bool,
}

// Its numbers are finite.
impl Eq for OpticsKey {}

impl Hash for OpticsKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Adding zero makes the two zeros, which are equal, hash alike.
        let bits = |value: f64| (value + 0.0).to_bits();
        let tilt = self.beam_tilt.map(|tilt| {
            let [x, y] = tilt.milliradians;
            [x, y, tilt.voltage_kilovolts, tilt.spherical_aberration_mm].map(bits)
        });
        (
            self.listed,
            self.pixel_size_angstrom.map(bits),
            self.side,
            tilt,
            self.state,
            self.magnification.map(|rows| rows.map(|row| row.map(bits))),
        )
            .hash(state);
    }
}

impl Entry<'_> {
    /// Refuses values that no microscope gives, before they can overflow a sum.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.stack_name.len() <= MAX_PATH_BYTES,
            OverLimit,
            "the image's file name is longer than the limit of {MAX_PATH_BYTES} bytes"
        );
        if let Some(size) = self.optics.pixel_size_angstrom {
            check_pixel_size(size)?;
        }
        if let Some(tilt) = self.optics.beam_tilt {
            for angle in tilt.milliradians {
                within("the beam tilt", angle as f32, -1e3..=1e3, " mrad")?;
            }
            check_microscope(
                tilt.voltage_kilovolts as f32,
                tilt.spherical_aberration_mm as f32,
            )?;
        }
        ensure!(self.rotation.is_finite(), "the pose is not a rotation");
        for shift in self.shift_pixels {
            within("the shift", shift, -1e5..=1e5, " pixels")?;
        }
        within("the weight", self.weight, -1e12..=1e12, "")?;
        self.ctf.as_ref().map_or(Ok(()), check_ctf)
    }
}
