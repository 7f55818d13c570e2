//! A density map.

use rayon::prelude::*;

/// A cube of density. The centre is index `side / 2` on each axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    /// Voxels along each edge.
    pub side: usize,
    /// The edge of one voxel.
    pub pixel_size_angstrom: f64,
    /// `side³` values: x is the fastest axis, then y, then z.
    pub voxels: Vec<f32>,
}

impl Map {
    /// Negates the density.
    pub fn invert_contrast(&mut self) {
        self.voxels
            .par_iter_mut()
            .for_each(|voxel| *voxel = -*voxel);
    }

    /// Mirrors z about the centre. An even box's first section has no partner, and stays.
    pub fn flip_hand(&mut self) {
        let section = self.side * self.side;
        let unpaired = (1 - self.side % 2) * section;
        let (below, rest) = self.voxels.split_at_mut(self.side / 2 * section);
        below[unpaired..]
            .par_chunks_mut(section)
            .zip(rest[section..].par_chunks_mut(section).rev())
            .for_each(|(low, high)| low.swap_with_slice(high));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flipping_the_hand_keeps_the_centre() {
        for (side, expected) in [(4, vec![0, 3, 2, 1]), (5, vec![4, 3, 2, 1, 0])] {
            let section = side * side;
            let mut map = Map {
                side,
                pixel_size_angstrom: 1.0,
                voxels: (0..side * section).map(|index| index as f32).collect(),
            };
            map.flip_hand();
            let indices = expected.iter().flat_map(|z| z * section..(z + 1) * section);
            assert!(indices.map(|index| index as f32).eq(map.voxels));
        }
    }
}
