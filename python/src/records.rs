//! Views as the rows of a NumPy array, so that the package can select and change them.

use bytemuck::{Pod, Zeroable};
use cumirror_fourier::glam::Mat3;
use cumirror_fourier::{Ctf, View};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrays::Host;
use crate::error::error;

/// A rotation that was written with three decimals passes, as it does in the engines.
const ROTATION_TOLERANCE: f32 = 3e-3;
/// Fewer records than this are not worth another thread.
const RECORDS_PER_TASK: usize = 4096;

/// `RECORD` in `_records.py` has this layout.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    /// The index of the particle's image in its array.
    index: u32,
    /// The particle's row in the table or the array that it was selected from.
    row: u32,
    optics: u32,
    half: u32,
    /// The matrix in row-major order.
    rotation: [f32; 9],
    shift_pixels: [f32; 2],
    ctf: [f32; 10],
    weight: f32,
}

impl Record {
    pub fn all(words: &Host<u32>) -> PyResult<&[Self]> {
        bytemuck::try_cast_slice(words.values()).map_err(error)
    }

    pub fn of(row: u32, view: &View) -> Self {
        let ctf = &view.ctf;
        Self {
            index: view.image,
            row,
            optics: view.optics,
            half: view.half.into(),
            rotation: view.rotation.transpose().to_cols_array(),
            shift_pixels: view.shift_pixels,
            ctf: [
                ctf.defocus_u_angstrom,
                ctf.defocus_v_angstrom,
                ctf.defocus_angle_radians,
                ctf.voltage_kilovolts,
                ctf.spherical_aberration_mm,
                ctf.amplitude_contrast,
                ctf.phase_shift_radians,
                ctf.b_factor_square_angstrom,
                ctf.scale,
                view.dose.electrons_per_square_angstrom,
            ],
            weight: view.weight,
        }
    }

    /// The view of an image in an array.
    pub fn view(&self) -> View {
        let [
            u,
            v,
            angle,
            voltage,
            cs,
            contrast,
            phase,
            b_factor,
            scale,
            dose,
        ] = self.ctf;
        let mut view = View::new(
            self.index,
            Mat3::from_cols_array(&self.rotation).transpose(),
        );
        view.ctf = Ctf {
            defocus_u_angstrom: u,
            defocus_v_angstrom: v,
            defocus_angle_radians: angle,
            voltage_kilovolts: voltage,
            spherical_aberration_mm: cs,
            amplitude_contrast: contrast,
            phase_shift_radians: phase,
            b_factor_square_angstrom: b_factor,
            scale,
        };
        view.dose.electrons_per_square_angstrom = dose;
        (view.shift_pixels, view.weight) = (self.shift_pixels, self.weight);
        (view.half, view.optics) = (self.half as u8, self.optics);
        view
    }
}

/// A view for each record. Many are made in the engine's pool.
pub fn views(engine: &cumirror_fourier::Engine, records: &[Record]) -> Vec<View> {
    if records.len() <= RECORDS_PER_TASK {
        return records.iter().map(Record::view).collect();
    }
    let records = records.par_iter().with_min_len(RECORDS_PER_TASK);
    engine.install(|| records.map(Record::view).collect())
}

/// The first of these matrices that is no rotation, and whether it is a reflection.
#[pyfunction]
pub fn first_non_rotation(matrices: Host<f32>) -> Option<(usize, bool)> {
    let matrices = matrices.values().chunks_exact(9).map(Mat3::from_cols_slice);
    matrices.enumerate().find_map(|(index, matrix)| {
        let square = matrix.transpose() * matrix;
        let is_rigid = square.abs_diff_eq(Mat3::IDENTITY, ROTATION_TOLERANCE);
        (!is_rigid || matrix.determinant() < 0.0).then_some((index, is_rigid))
    })
}
