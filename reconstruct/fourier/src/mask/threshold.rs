//! The density at which a particle ends.

use crate::Map;

/// The solvent is sampled between these shares of half the box. The corners will not do: most
/// programs set them to zero.
const SOLVENT: std::ops::Range<f64> = 0.75..0.9;
/// Noise stays within this many of its standard deviations.
const SIGMAS: f32 = 4.0;
/// The particle ends at this share of its typical density.
const EDGE: f64 = 0.3;
/// A particle has at least this share of the voxels above the noise. Noise alone has a tenth of it.
const MIN_SHARE: f64 = 3e-4;

/// A threshold above the solvent's noise and well below the particle's density. There is none if
/// nothing stands out from the solvent, or mainly what is less dense.
pub fn find(map: &Map) -> Option<f32> {
    let mut solvent = solvent(map);
    let level = median(&mut solvent)?;
    solvent
        .iter_mut()
        .for_each(|value| *value = (*value - level).abs());
    // The factor turns a median deviation into a standard one.
    let noise = SIGMAS * 1.4826 * median(&mut solvent)?;

    // Of what lies below and above the noise: the count, the sum, and the sum of squares.
    let mut sums = [[0.0; 3]; 2];
    for excess in map.voxels.iter().map(|voxel| voxel - level) {
        if excess.abs() > noise {
            let (sums, excess) = (&mut sums[usize::from(excess > 0.0)], f64::from(excess));
            *sums = [sums[0] + 1.0, sums[1] + excess, sums[2] + excess * excess];
        }
    }
    let [[.., negative_power], [count, mass, power]] = sums;
    let stands_out = count > MIN_SHARE * map.voxels.len() as f64 && power > negative_power;
    // The mean is weighted by density, so that faint ripples in a clean map do not lower it.
    stands_out.then(|| level + noise.max((EDGE * power / mass) as f32))
}

fn solvent(map: &Map) -> Vec<f32> {
    let side = map.side;
    let square = |index: usize| (index.abs_diff(side / 2) as f64 / (side as f64 / 2.0)).powi(2);
    let sampled = || (0..side).step_by(side.div_ceil(64));
    let mut values = Vec::new();
    for (z, y) in sampled().flat_map(|z| sampled().map(move |y| (z, y))) {
        let inside = |&x: &usize| SOLVENT.contains(&(square(x) + square(y) + square(z)).sqrt());
        values.extend(
            sampled()
                .filter(inside)
                .map(|x| map.voxels[(z * side + y) * side + x]),
        );
    }
    values
}

fn median(values: &mut [f32]) -> Option<f32> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f32::total_cmp).1)
}
