//! cryoSPARC's `ctf` slot: the transfer function, the magnification and the beam tilt.

use std::f64::consts::TAU;

use cumirror_fourier::{BeamTilt, Ctf};
use glam::DMat2;

use super::files::{FieldType, Joined, NUMBER};
use super::row::{Column, Row};
use crate::error::{Need, Result, ensure};
use crate::notice::Notice;
use crate::suspicion::Suspicion;
use crate::tables::collect::Collector;
use crate::tables::options::TiltSign;
use crate::tables::ranges::check_magnification;

/// A phase error of at most this, at Nyquist, changes no map that anyone could tell.
const NEGLIGIBLE_RADIANS: f64 = 0.1;

/// RELION's matrix for a row's `ctf/anisomag`, unless that is zero.
///
/// The field holds a matrix by rows, less the identity, that scales the pixel. RELION's scales the
/// frequencies, so it is the inverse.
pub fn magnification(row: Row, column: Column) -> Result<Option<[[f64; 2]; 2]>> {
    let stretch = DMat2::from_cols_array(&row.items(column)?);
    if stretch == DMat2::ZERO {
        return Ok(None);
    }
    // Rows that are read as columns come out as rows again.
    let matrix = DMat2::from_cols_array_2d(&check_magnification(
        (DMat2::IDENTITY + stretch).to_cols_array_2d(),
    )?);
    check_magnification(matrix.inverse().to_cols_array_2d()).map(Some)
}

/// A field of coefficients in Å, whose phase grows with some power of the frequency.
pub struct Aberration {
    column: Column,
    power: i32,
    /// The remarks for a value that is too small to matter, and for one that is not.
    negligible: u32,
    serious: u32,
}

impl Aberration {
    fn find(
        files: &Joined,
        name: &'static str,
        power: i32,
        suspicion: Suspicion,
        collector: &mut Collector,
    ) -> Result<Option<Self>> {
        Ok(files
            .column(name, FieldType::AnyNumbers)?
            .map(|column| Self {
                column,
                power,
                negligible: collector.remark(Notice::FieldNegligible(name.into())),
                serious: collector.suspect(suspicion),
            }))
    }

    /// Those that are not applied, since their conventions could not be checked against cryoSPARC.
    pub fn find_unapplied(files: &Joined, collector: &mut Collector) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        for (name, power) in [("ctf/shift_A", 1), ("ctf/trefoil_A", 3), ("ctf/tetra_A", 4)] {
            let suspicion = Suspicion::CtfTermNotApplied(format!("the field {name}"));
            found.extend(Self::find(files, name, power, suspicion, collector)?);
        }
        Ok(found)
    }

    /// What it means for this row if the field is left out. At the frequency `s`, a coefficient
    /// `c` moves the phase by at most `2π c s (λ s)^(power - 1)`.
    pub fn remarks(&self, row: Row, ctf: &Ctf, pixel_size_angstrom: Option<f64>) -> u32 {
        let items = (0..self.column.items()).map(|item| row.number(self.column, item));
        let squares: f64 = items.map(|angstrom| angstrom * angstrom).sum();
        if squares == 0.0 {
            return 0;
        }
        let nyquist = 0.5 / pixel_size_angstrom.unwrap_or(1.0);
        let angle = ctf.wavelength_angstrom() * nyquist;
        match TAU * squares.sqrt() * nyquist * angle.powi(self.power - 1) <= NEGLIGIBLE_RADIANS {
            true => self.negligible,
            false => self.serious,
        }
    }
}

/// The field `ctf/tilt_A`: the tilt's sine, times the spherical aberration.
pub struct TiltColumn {
    field: Aberration,
    sign: Option<f64>,
    /// Holds where Cs is 0, so that the field gives no angle.
    no_angle: u32,
}

impl TiltColumn {
    pub fn find(files: &Joined, collector: &mut Collector) -> Result<Option<Self>> {
        const NAME: &str = "ctf/tilt_A";
        let sign = collector.options.cs_tilt;
        if sign.is_some() {
            files.column(NAME, FieldType::Numbers(2))?;
        }
        let field = Aberration::find(files, NAME, 3, Suspicion::BeamTiltSignUnknown, collector)?;
        Ok(field.map(|field| Self {
            field,
            sign: sign.map(|sign| if sign == TiltSign::Plus { 1.0 } else { -1.0 }),
            no_angle: collector.suspect(Suspicion::CtfTermNotApplied(format!(
                "where ctf/cs_mm is 0, {NAME}"
            ))),
        }))
    }

    /// The tilt if a sign was given, and the row's remarks, which hold unless it is applied.
    pub fn read(
        &self,
        row: Row,
        ctf: &Ctf,
        pixel_size_angstrom: Option<f64>,
    ) -> Result<(Option<BeamTilt>, u32)> {
        let remarks = self.field.remarks(row, ctf, pixel_size_angstrom);
        let spherical_aberration_mm = f64::from(ctf.spherical_aberration_mm);
        if spherical_aberration_mm == 0.0 && remarks == self.field.serious {
            return Ok((None, self.no_angle));
        }
        let Some(sign) = self
            .sign
            .filter(|_| remarks != 0 && spherical_aberration_mm != 0.0)
        else {
            return Ok((None, remarks));
        };
        let sines = row
            .items(self.field.column)?
            .map(|angstrom| angstrom / (1e7 * spherical_aberration_mm));
        ensure!(
            sines.iter().all(|sine| sine.abs() <= 1.0),
            "ctf/tilt_A is larger than the spherical aberration, so it gives no angle"
        );
        let tilt = BeamTilt {
            milliradians: sines.map(|sine| sign * 1e3 * sine.asin()),
            voltage_kilovolts: ctf.voltage_kilovolts.into(),
            spherical_aberration_mm,
        };
        Ok((Some(tilt), remarks))
    }
}

pub struct CtfColumns {
    defocus_u: Column,
    defocus_v: Option<Column>,
    angle: Option<Column>,
    phase_shift: Option<Column>,
    voltage: Column,
    spherical_aberration: Option<Column>,
    amplitude_contrast: Option<Column>,
    b_factor: Option<Column>,
    scale: Option<Column>,
}

impl CtfColumns {
    pub fn find(files: &Joined, collector: &mut Collector) -> Result<Self> {
        let mut expected = |quantity, name| {
            let column = files.column(name, NUMBER)?;
            if column.is_none() {
                collector
                    .suspicions
                    .push(Suspicion::ctf_value_missing(quantity, name));
            }
            Ok::<_, crate::Error>(column)
        };
        Ok(Self {
            defocus_u: files.required("ctf/df1_A", NUMBER, Need::Ctf)?,
            defocus_v: files.column("ctf/df2_A", NUMBER)?,
            angle: files.column("ctf/df_angle_rad", NUMBER)?,
            phase_shift: files.column("ctf/phase_shift_rad", NUMBER)?,
            voltage: files.required("ctf/accel_kv", NUMBER, Need::Ctf)?,
            spherical_aberration: expected("spherical aberration", "ctf/cs_mm")?,
            amplitude_contrast: expected("amplitude contrast", "ctf/amp_contrast")?,
            b_factor: files.column("ctf/bfactor", NUMBER)?,
            scale: files.column("ctf/scale", NUMBER)?,
        })
    }

    pub fn read(&self, row: Row) -> Result<Ctf> {
        let defocus_u = row.item(self.defocus_u, 0)?;
        Ok(Ctf {
            defocus_u_angstrom: defocus_u as f32,
            defocus_v_angstrom: row.number_or(self.defocus_v, defocus_u)? as f32,
            defocus_angle_radians: row.number_or(self.angle, 0.0)? as f32,
            phase_shift_radians: row.number_or(self.phase_shift, 0.0)? as f32,
            voltage_kilovolts: row.item(self.voltage, 0)? as f32,
            spherical_aberration_mm: row.number_or(self.spherical_aberration, 0.0)? as f32,
            amplitude_contrast: row.number_or(self.amplitude_contrast, 0.0)? as f32,
            b_factor_square_angstrom: row.number_or(self.b_factor, 0.0)? as f32,
            scale: row.number_or(self.scale, 1.0)? as f32,
        })
    }
}
