//! Little-endian float32 MRC and Spider files, and how far apart two of them are.

use std::fs;
use std::path::Path;

/// A map, or a stack of images.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    /// The extent in x and in y.
    pub side: usize,
    pub pixel_size_angstrom: f32,
    pub values: Vec<f32>,
}

impl Volume {
    /// Reads a Spider volume if the name ends in `.vol`, and otherwise an MRC file.
    pub fn read(path: &Path) -> Self {
        let bytes = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let words = bytes.as_chunks::<4>().0;
        let integer = |index: usize| u32::from_le_bytes(words[index]) as usize;
        let real = |index: usize| f32::from_le_bytes(words[index]);
        let (side, depth, header_bytes, pixel_size_angstrom) =
            if path.extension().is_some_and(|extension| extension == "vol") {
                (
                    real(11) as usize,
                    real(0) as usize,
                    real(21) as usize,
                    real(20),
                )
            } else {
                assert_eq!(integer(3), 2, "{} is not float32", path.display());
                (
                    integer(0),
                    integer(2),
                    1024 + integer(23),
                    real(10) / integer(7) as f32,
                )
            };
        let values: Vec<f32> = (header_bytes / 4..words.len()).map(real).collect();
        assert_eq!(values.len(), side * side * depth, "{}", path.display());
        Self {
            side,
            pixel_size_angstrom,
            values,
        }
    }

    /// The bytes of an MRC file.
    pub fn to_mrc(&self) -> Vec<u8> {
        let shape = [self.side, self.side, self.values.len() / self.side.pow(2)];
        let mut header = [[0; 4]; 256];
        for (axis, extent) in shape.into_iter().enumerate() {
            header[axis] = (extent as u32).to_le_bytes();
            header[7 + axis] = header[axis];
            header[10 + axis] = (extent as f32 * self.pixel_size_angstrom).to_le_bytes();
            header[13 + axis] = 90f32.to_le_bytes();
            header[16 + axis] = (axis as u32 + 1).to_le_bytes();
        }
        header[3] = 2u32.to_le_bytes();
        header[52] = *b"MAP ";
        header[53] = [0x44, 0x44, 0, 0];
        let values = self.values.iter().map(|value| value.to_le_bytes());
        header.into_iter().chain(values).flatten().collect()
    }

    /// ‖self − reference‖ / ‖reference‖ over all voxels.
    pub fn error_against(&self, reference: &Self) -> f64 {
        let error: f64 = self.pairs(reference).map(|(a, b)| (a - b).powi(2)).sum();
        let norm: f64 = self.pairs(reference).map(|(_, b)| b * b).sum();
        (error / norm).sqrt()
    }

    /// Pearson's correlation over all voxels.
    pub fn correlation(&self, other: &Self) -> f64 {
        let [ours, cross, theirs] = centred_products(self.pairs(other).collect());
        cross / (ours * theirs).sqrt()
    }

    /// The gain and the relative error against a known map, inside the sphere that the images
    /// cover and with the means removed, since a reconstruction's offset is arbitrary.
    pub fn gain_and_error(&self, truth: &Self) -> (f64, f64) {
        let [ours, cross, theirs] = self.products_within(truth, self.side / 2);
        (
            cross / theirs,
            ((ours - 2.0 * cross + theirs).abs() / theirs).sqrt(),
        )
    }

    /// Pearson's correlation within this many voxels of the centre.
    pub fn correlation_within(&self, other: &Self, radius: usize) -> f64 {
        let [ours, cross, theirs] = self.products_within(other, radius);
        cross / (ours * theirs).sqrt()
    }

    fn products_within(&self, other: &Self, radius: usize) -> [f64; 3] {
        let side = self.side;
        let inside = |index: usize| {
            let place = [index % side, index / side % side, index / side / side];
            let squares = place.map(|at| at.abs_diff(side / 2).pow(2));
            squares.iter().sum::<usize>() < radius.pow(2)
        };
        let pairs = self.pairs(other).enumerate();
        let pairs = pairs.filter(|&(index, _)| inside(index));
        centred_products(pairs.map(|(_, pair)| pair).collect())
    }

    fn pairs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (f64, f64)> + 'a {
        assert_eq!(
            (self.side, self.values.len()),
            (other.side, other.values.len())
        );
        let pairs = self.values.iter().zip(&other.values);
        pairs.map(|(&a, &b)| (f64::from(a), f64::from(b)))
    }
}

/// Σa², Σab and Σb², about the means.
fn centred_products(pairs: Vec<(f64, f64)>) -> [f64; 3] {
    let mean_a = pairs.iter().map(|pair| pair.0).sum::<f64>() / pairs.len() as f64;
    let mean_b = pairs.iter().map(|pair| pair.1).sum::<f64>() / pairs.len() as f64;
    let centred = pairs.into_iter().map(|(a, b)| (a - mean_a, b - mean_b));
    centred.fold([0.0; 3], |[aa, ab, bb], (a, b)| {
        [aa + a * a, ab + a * b, bb + b * b]
    })
}
