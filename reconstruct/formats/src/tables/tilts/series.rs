//! The table of one tomogram's tilts.

use cumirror_fourier::{Ctf, Dose};
use glam::{DMat3, DVec2, DVec4};

use super::geometry::{Placement, Tilt};
use crate::error::{Error, Need, Result, ensure, fault};
use crate::setting::Setting;
use crate::star::{Column, Row, Sheet};
use crate::tables::options::ReadOptions;
use crate::tables::ranges::{check_ctf, within};

/// Matrices written with three decimals pass, and stay within what the engines accept.
const ROTATION_TOLERANCE: f64 = 2e-3;

/// What the tilts take from their tomogram's row.
#[derive(Default)]
pub struct Series {
    pub pixel_size_angstrom: f64,
    /// Voltage, spherical aberration and amplitude contrast.
    pub microscope: [f64; 3],
    pub b_factor_per_dose: f64,
}

pub struct TiltColumns {
    geometry: Geometry,
    exposure: Option<Column>,
    ctf: Option<CtfColumns>,
}

enum Geometry {
    /// The columns that hold the three rows of a projection matrix.
    Matrix([Column; 3]),
    Angles {
        x: Option<Column>,
        y: Column,
        z: Column,
        shift: [Option<Column>; 2],
    },
}

struct CtfColumns {
    defocus_u: Column,
    defocus_v: Option<Column>,
    angle: Option<Column>,
    phase_shift: Option<Column>,
    b_factor: Option<Column>,
    scale: Option<Column>,
}

impl TiltColumns {
    pub fn find(sheet: Sheet, options: &ReadOptions) -> Result<Self> {
        let needs = [
            (options.ctf, Need::Ctf),
            (options.max_dose.is_some(), Need::Setting(Setting::MaxDose)),
            (
                options.max_tilts.is_some(),
                Need::Setting(Setting::MaxTilts),
            ),
        ];
        let ctf = options.ctf.then(|| {
            Ok::<_, Error>(CtfColumns {
                defocus_u: sheet.needed("rlnDefocusU", Need::Ctf)?,
                defocus_v: sheet.column("rlnDefocusV")?,
                angle: sheet.column("rlnDefocusAngle")?,
                phase_shift: sheet.column("rlnPhaseShift")?,
                b_factor: sheet.column("rlnCtfBfactor")?,
                scale: sheet.column("rlnCtfScalefactor")?,
            })
        });
        Ok(Self {
            geometry: Geometry::find(sheet)?,
            exposure: match needs.into_iter().find(|(applies, _)| *applies) {
                Some((_, need)) => Some(sheet.needed("rlnMicrographPreExposure", need)?),
                None => sheet.column("rlnMicrographPreExposure")?,
            },
            ctf: ctf.transpose()?,
        })
    }

    /// Reads a tilt. Its place in the order of exposure is not filled in.
    pub fn tilt(&self, row: &Row, series: &Series) -> Result<Tilt> {
        let (rotation, placement) = self.geometry.read(row, series.pixel_size_angstrom)?;
        let exposure = row.number_or(self.exposure, 0.0)?;
        within("the exposure", exposure as f32, 0.0..=1e6, " e/Å²")?;
        let (mut ctf, mut dose) = (Ctf::default(), Dose::default());
        if let Some(columns) = &self.ctf {
            ctf = columns.read(row, series.microscope)?;
            match series.b_factor_per_dose {
                each if each > 0.0 => ctf.b_factor_square_angstrom += (each * exposure) as f32,
                _ => dose.electrons_per_square_angstrom = exposure as f32,
            }
            check_ctf(&ctf)?;
        }
        Ok(Tilt {
            rotation,
            placement,
            ctf,
            dose,
            exposure,
            order: 0,
        })
    }
}

impl Geometry {
    fn find(sheet: Sheet) -> Result<Self> {
        if let Some(rows) = sheet.all_or_none(["rlnTomoProjX", "rlnTomoProjY", "rlnTomoProjZ"])? {
            return Ok(Self::Matrix(rows));
        }
        let [y, z] = (sheet.all_or_none(["rlnTomoYTilt", "rlnTomoZRot"])?).ok_or_else(|| {
            fault!(
                "the tilts have not been aligned: they have neither rlnTomoProjX nor rlnTomoYTilt"
            )
            .at(sheet.place(sheet.table.line))
        })?;
        Ok(Self::Angles {
            x: sheet.column("rlnTomoXTilt")?,
            y,
            z,
            shift: [
                sheet.column("rlnTomoXShiftAngst")?,
                sheet.column("rlnTomoYShiftAngst")?,
            ],
        })
    }

    fn read(&self, row: &Row, pixel_size_angstrom: f64) -> Result<(DMat3, Placement)> {
        match *self {
            Self::Matrix(columns) => {
                let [x, y, z] = columns.map(|column| {
                    let numbers = row.list(Some(column))?;
                    let (label, count) = (column.label, numbers.len());
                    ensure!(count == 4, "{label} has {count} numbers, but must have 4");
                    Ok(DVec4::from_slice(&numbers))
                });
                let (x, y, z) = (x?, y?, z?);
                let rotation = DMat3::from_cols(x.truncate(), y.truncate(), z.truncate());
                ensure!(
                    (rotation.transpose() * rotation)
                        .abs_diff_eq(DMat3::IDENTITY, ROTATION_TOLERANCE),
                    "rlnTomoProjX, Y and Z are not the rows of a rotation"
                );
                let corner = Placement::Corner(DVec2::new(x.w, y.w));
                Ok((rotation.transpose(), corner))
            }
            Self::Angles { x, y, z, shift } => {
                let rotation = DMat3::from_rotation_z(row.number(z)?.to_radians())
                    * DMat3::from_rotation_y(row.number(y)?.to_radians())
                    * DMat3::from_rotation_x(row.number_or(x, 0.0)?.to_radians());
                let shift = DVec2::from_array(row.numbers_or_zero(shift)?);
                Ok((rotation, Placement::Centre(shift / pixel_size_angstrom)))
            }
        }
    }
}

impl CtfColumns {
    fn read(&self, row: &Row, [voltage, spherical, contrast]: [f64; 3]) -> Result<Ctf> {
        let defocus_u = row.number(self.defocus_u)?;
        Ok(Ctf {
            defocus_u_angstrom: defocus_u as f32,
            defocus_v_angstrom: row.number_or(self.defocus_v, defocus_u)? as f32,
            defocus_angle_radians: row.number_or(self.angle, 0.0)?.to_radians() as f32,
            phase_shift_radians: row.number_or(self.phase_shift, 0.0)?.to_radians() as f32,
            voltage_kilovolts: voltage as f32,
            spherical_aberration_mm: spherical as f32,
            amplitude_contrast: contrast as f32,
            b_factor_square_angstrom: row.number_or(self.b_factor, 0.0)? as f32,
            scale: row.number_or(self.scale, 1.0)? as f32,
        })
    }
}
