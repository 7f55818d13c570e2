//! What cuFFT does, in the host's memory and with the CPU engine's transforms.

use std::ptr::{slice_from_raw_parts_mut, with_exposed_provenance_mut};

use cumirror_kernels::FftKind;
use rustfft::num_complex::Complex;
use rustfft::{FftDirection, FftNum};

use super::transforms::Transforms;
use crate::cpu::fft::{Columns, Square, rows_by_y};

/// # Safety
/// The addresses are the same or far apart. They are those of aligned buffers of the transforms' sizes,
/// which nothing else uses meanwhile.
pub unsafe fn run(transforms: Transforms, input: u64, output: u64) {
    use FftDirection::{Forward, Inverse};
    // SAFETY: the caller's promise.
    unsafe {
        match transforms.kind {
            FftKind::Forward => real::<f32>(transforms, Forward, input, output),
            FftKind::Inverse => real::<f32>(transforms, Inverse, output, input),
            FftKind::ForwardDouble => real::<f64>(transforms, Forward, input, output),
            FftKind::InverseDouble => real::<f64>(transforms, Inverse, output, input),
            FftKind::InverseComplex => {
                assert!(transforms.rank == 1 && input == output);
                let (side, mut columns) = (
                    transforms.side,
                    Columns::<f32>::new(transforms.side, Inverse),
                );
                for line in (*buffer(input, transforms.batch * side)).chunks_mut(side) {
                    columns.transform_matrix(line);
                }
            }
        }
    }
}

fn buffer<T>(address: u64, len: usize) -> *mut [T] {
    slice_from_raw_parts_mut(with_exposed_provenance_mut(address as usize), len)
}

/// Between squares or cubes of real values and their half spectra.
///
/// # Safety
/// As for [`run`].
unsafe fn real<T: FftNum>(
    transforms: Transforms,
    direction: FftDirection,
    values: u64,
    spectra: u64,
) {
    let (side, width, rows) = (transforms.side, transforms.side / 2 + 1, transforms.rows());
    let pitch = if values == spectra { 2 * width } else { side };
    let (values, spectra) = (
        buffer::<T>(values, rows * pitch),
        buffer::<Complex<T>>(spectra, rows * width),
    );
    let along_z = |spectra: &mut [Complex<T>]| {
        let mut columns = Columns::new(side, direction);
        for cube in spectra
            .chunks_mut(side * side * width)
            .filter(|_| transforms.rank == 3)
        {
            (rows_by_y(cube, width, side).iter_mut())
                .for_each(|rows| columns.transform(rows, width));
        }
    };
    let mut square = Square::new(side);
    match direction {
        FftDirection::Forward => {
            // SAFETY: the caller's promise. The values are copied before the spectra are borrowed.
            let (mut values, spectra): (Vec<T>, _) = unsafe {
                let rows = (*values).chunks(pitch).flat_map(|row| &row[..side]);
                (rows.copied().collect(), &mut *spectra)
            };
            for (values, spectrum) in values
                .chunks_mut(side * side)
                .zip(spectra.chunks_mut(side * width))
            {
                square.forward(values, spectrum);
            }
            along_z(spectra);
        }
        FftDirection::Inverse => {
            // SAFETY: the caller's promise. The spectra are copied before the values are borrowed.
            let (mut spectra, values) = unsafe { ((*spectra).to_vec(), &mut *values) };
            along_z(&mut spectra);
            let mut image = vec![T::zero(); side * side];
            for (values, spectrum) in values
                .chunks_mut(side * pitch)
                .zip(spectra.chunks_mut(side * width))
            {
                square.inverse(spectrum, &mut image);
                for (padded, row) in values.chunks_mut(pitch).zip(image.chunks(side)) {
                    padded[..side].copy_from_slice(row);
                }
            }
        }
    }
}
