//! Refuses values that no microscope gives, before they can reach a kernel.

use glam::{DMat2, Mat3};
use rayon::prelude::*;

use super::{Ctf, Optics, Particles, View};
use crate::error::{Invalid, among, require, within};
use crate::settings::{PIXEL_SIZES_ANGSTROM, SIDES};
use crate::threads::FEW_VIEWS;
use crate::{Error, Result};

/// A rotation written with three decimals passes.
const ROTATION_TOLERANCE: f32 = 3e-3;
const MAX_ZERNIKE_TERMS: usize = 100;

impl Particles<'_> {
    /// Checks every optics group and every view; with `ctf`, the views' CTFs and doses too.
    pub fn check(&self, ctf: bool) -> Result<()> {
        within("views.len()", self.views.len(), 0..=u32::MAX as usize)?;
        for (group, optics) in self.optics.iter().enumerate() {
            optics
                .check()
                .map_err(|invalid| Error::Optics { group, invalid })?;
        }
        self.check_each(|view| {
            among("optics", view.optics, self.optics.len())?;
            view.check(ctf)
        })?;
        if ctf && self.optics.iter().any(|optics| optics.phase_flipped) {
            self.check_all_or_none_are_flipped()?;
        }
        Ok(())
    }

    /// A kernel treats the CTF's sign alike in all its images.
    fn check_all_or_none_are_flipped(&self) -> Result<()> {
        let with_ctf = self
            .used_optics()
            .filter(|(_, optics)| !optics.ctf_corrected);
        let (flipped, others): (Vec<_>, Vec<_>) =
            with_ctf.partition(|(_, optics)| optics.phase_flipped);
        let Some(&(group, _)) = flipped.first() else {
            return Ok(());
        };
        let problem =
            "is set, but not in every group; use the phase-flipped images apart from the rest";
        require(others.is_empty(), "phase_flipped", problem)
            .map_err(|invalid| Error::Optics { group, invalid })
    }

    /// Fails for the first view that `check` refuses.
    pub(crate) fn check_each(
        &self,
        check: impl Fn(&View) -> Result<(), Invalid> + Sync,
    ) -> Result<()> {
        let refusal = |(view, value)| {
            let invalid = check(value).err()?;
            Some(Error::View { view, invalid })
        };
        let first = if self.views.len() <= FEW_VIEWS {
            self.views.iter().enumerate().find_map(refusal)
        } else {
            let views = self.views.par_iter().enumerate().with_min_len(4096);
            views.find_map_first(refusal)
        };
        first.map_or(Ok(()), Err)
    }
}

impl View {
    fn check(&self, ctf: bool) -> Result<(), Invalid> {
        let square = self.rotation * self.rotation.transpose();
        let rigid = square.abs_diff_eq(Mat3::IDENTITY, ROTATION_TOLERANCE);
        require(rigid, "rotation", "is not orthogonal")?;
        for shift in self.shift_pixels {
            within("shift_pixels", shift, -1e5..=1e5)?;
        }
        within("weight", self.weight, 0.0..=1e12)?;
        if ctf {
            let dose = self.dose.electrons_per_square_angstrom;
            within("dose.electrons_per_square_angstrom", dose, 0.0..=1e6)?;
            self.ctf.check()?;
        }
        Ok(())
    }
}

impl Ctf {
    fn check(&self) -> Result<(), Invalid> {
        within(
            "ctf.defocus_u_angstrom",
            self.defocus_u_angstrom,
            -1e7..=1e7,
        )?;
        within(
            "ctf.defocus_v_angstrom",
            self.defocus_v_angstrom,
            -1e7..=1e7,
        )?;
        within(
            "ctf.defocus_angle_radians",
            self.defocus_angle_radians,
            -1e3..=1e3,
        )?;
        within(
            "ctf.phase_shift_radians",
            self.phase_shift_radians,
            -1e3..=1e3,
        )?;
        within("ctf.voltage_kilovolts", self.voltage_kilovolts, 1.0..=1e4)?;
        within(
            "ctf.spherical_aberration_mm",
            self.spherical_aberration_mm,
            -1e3..=1e3,
        )?;
        within("ctf.amplitude_contrast", self.amplitude_contrast, 0.0..=1.0)?;
        within(
            "ctf.b_factor_square_angstrom",
            self.b_factor_square_angstrom,
            -1e5..=1e5,
        )?;
        within("ctf.scale", self.scale, -1e6..=1e6)
    }
}

impl Optics {
    fn check(&self) -> Result<(), Invalid> {
        within("side", self.side, SIDES)?;
        within(
            "pixel_size_angstrom",
            self.pixel_size_angstrom,
            PIXEL_SIZES_ANGSTROM,
        )?;
        let area = DMat2::from_cols_array_2d(&self.magnification).determinant();
        require(area.is_normal(), "magnification", "has no inverse")?;
        for (field, terms) in [
            ("even_zernike", &self.even_zernike),
            ("odd_zernike", &self.odd_zernike),
        ] {
            let few = terms.len() <= MAX_ZERNIKE_TERMS;
            require(
                few,
                field,
                format_args!("has more than {MAX_ZERNIKE_TERMS} terms"),
            )?;
            require(
                terms.iter().all(|term| term.is_finite()),
                field,
                "has a NaN or infinite term",
            )?;
        }
        if let Some(tilt) = self.beam_tilt {
            for angle in tilt.milliradians {
                within("beam_tilt.milliradians", angle, -1e3..=1e3)?;
            }
            within(
                "beam_tilt.voltage_kilovolts",
                tilt.voltage_kilovolts,
                1.0..=1e4,
            )?;
            within(
                "beam_tilt.spherical_aberration_mm",
                tilt.spherical_aberration_mm,
                -1e3..=1e3,
            )?;
        }
        if let Some(mtf) = &self.mtf {
            let (frequencies, values) = (&mtf.frequencies_per_angstrom, &mtf.values);
            let paired = values.len() >= 2 && values.len() == frequencies.len();
            require(
                paired,
                "mtf",
                "needs two or more frequencies, and a value for each",
            )?;
            let ascending = frequencies.is_sorted() && frequencies[values.len() - 1].is_finite();
            require(ascending, "mtf.frequencies_per_angstrom", "must ascend")?;
            let positive = values.iter().all(|value| value.is_finite() && *value > 0.0);
            require(positive, "mtf.values", "must be positive")?;
        }
        Ok(())
    }
}
