//! Splits each image's half spectrum into the two sidebands of the Ewald sphere, which follow each other.

use cumirror::gpu::{Thread, element, kernel};

use crate::maths::ewald::{masked, sideband_at, sidebands};
use crate::types::{
    Complex, Pixel, Plane, THREADS, Tables, TablesRef, Treatment, coordinates, frequency_at,
};

/// The pixel at an index into consecutive half spectra, and the number of its spectrum.
#[inline]
fn locate(index: usize, plane: Plane) -> (Pixel, usize) {
    let side = plane.side as usize;
    let [kx, row, spectrum] = coordinates(index, side / 2 + 1, side);
    (Pixel::new(kx as i32, frequency_at(row, side)), spectrum)
}

/// One sideband of a stored pixel of an image.
#[inline]
fn sideband_value(
    tables: &TablesRef<'_>,
    (treatments, spectra): (&[Treatment], &[Complex]),
    (image, pixel): (usize, Pixel),
    sideband: usize,
) -> Complex {
    let (treatment, index) = (&treatments[image], tables.plane.spectrum_index(pixel));
    let raw = spectra[image * tables.plane.spectrum_len() + index];
    let [first, second] = sidebands(
        raw,
        treatment,
        pixel.frequency(),
        tables.aberration(treatment, index),
    );
    if sideband == 0 { first } else { second }
}

/// Makes the sidebands without a mask.
#[kernel]
pub fn split_sidebands(
    thread: Thread,
    #[each] value: &mut Complex,
    tables: &Tables,
    treatments: &[Treatment],
    spectra: &[Complex],
) {
    let (pixel, spectrum) = locate(thread.index(), tables.plane);
    *value = sideband_value(
        &tables,
        (treatments, spectra),
        (spectrum / 2, pixel),
        spectrum % 2,
    );
}

/// Makes the spectrum of a real image that has sideband `beyond` past a dividing line, and the other
/// before it.
#[kernel]
pub fn mix_sidebands(
    thread: Thread,
    #[each] mixed: &mut Complex,
    tables: &Tables,
    treatments: &[Treatment],
    spectra: &[Complex],
    [line, beyond]: [u32; 2],
) {
    let (plane, (pixel, image)) = (tables.plane, locate(thread.index(), tables.plane));
    let value_at = |pixel: Pixel| {
        let sideband = sideband_at(
            tables.sectors[plane.spectrum_index(pixel)],
            pixel,
            line,
            beyond,
        );
        sideband_value(&tables, (treatments, spectra), (image, pixel), sideband)
    };
    let mut value = value_at(pixel);
    // cuFFT needs the first and the last column to be Hermitian.
    if pixel.kx == 0 || 2 * pixel.kx == plane.side {
        let ky = if 2 * pixel.ky == plane.side {
            pixel.ky
        } else {
            -pixel.ky
        };
        value = (value + value_at(Pixel { ky, ..pixel }).conjugate()) * 0.5;
    }
    *mixed = value;
}

/// Applies the mask to each image.
///
/// # Safety
/// The launch has a block for each image, and `pixels` has that many images of the mask's size.
#[kernel(block = THREADS)]
pub unsafe fn mask_images(thread: Thread, pixels: *mut [f32], mask: &[f32]) {
    let first = thread.block_idx()[0] as usize * mask.len();
    let own = || (thread.thread_idx()[0] as usize..mask.len()).step_by(THREADS as usize);
    let (mut outside, mut area) = (0.0, 0.0);
    // SAFETY: the image has a place, and these pixels of it are the thread's own.
    unsafe {
        for at in own() {
            outside += mask[at] * *element(pixels, first + at);
            area += mask[at];
        }
        let (outside, area): (f32, f32) = (thread.block_sum(outside), thread.block_sum(area));
        let mean = if area > 0.0 { outside / area } else { 0.0 };
        for at in own() {
            let pixel = element(pixels, first + at);
            *pixel = masked(*pixel, mask[at], mean, mask.len());
        }
    }
}

/// Of the masked spectra, keeps the pixels that lie farthest from their dividing line.
#[kernel]
pub fn keep_sectors(
    thread: Thread,
    #[each] value: &mut Complex,
    tables: &Tables,
    mixed: &[Complex],
    [line, beyond]: [u32; 2],
) {
    let (plane, (pixel, spectrum)) = (tables.plane, locate(thread.index(), tables.plane));
    let index = plane.spectrum_index(pixel);
    let sector = tables.sectors[index];
    if sector.owner == line && sideband_at(sector, pixel, line, beyond) == spectrum % 2 {
        *value = mixed[spectrum / 2 * plane.spectrum_len() + index];
    }
}
