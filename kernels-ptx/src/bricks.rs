//! Cuts the Fourier grid into the tasks of one batch.

use std::cmp::Reverse;

use crate::projection::slices::SLICE_BRICK_SIDE;
use crate::{BRICK_SIDE, Brick, Grid};

/// How many crossing views one task of a kernel should get at most.
const VIEWS_PER_TASK: usize = 384;

/// The tasks of the kernels that insert, for batches of this many views and blocks of 2 or 4 `warps`.
///
/// A brick's shares are a power of two, and those with most come first. So they never straddle
/// two blocks, even when some bricks are taken out, and the longest tasks start first.
pub fn scatter_bricks(grid: Grid, views: usize, warps: usize) -> Vec<Brick> {
    let centre_shares = views.div_ceil(VIEWS_PER_TASK) as u32;
    let mut bricks = list(grid, [BRICK_SIDE; 3], 1, |crossed| {
        let shares = shares_for(crossed, centre_shares);
        shares.next_power_of_two().min(warps as u32)
    });
    bricks.sort_by_key(|brick| Reverse(brick.shares));
    bricks
}

/// The tasks of the kernels that slice, for batches of this many views.
pub fn slice_bricks(grid: Grid, views: usize) -> Vec<Brick> {
    let centre_shares = views.div_ceil(VIEWS_PER_TASK) as u32;
    list(grid, [SLICE_BRICK_SIDE; 3], 0, |crossed| {
        shares_for(crossed, centre_shares)
    })
}

/// Every view crosses the bricks at the centre and few cross one at the rim. So that no task
/// holds the others up, a brick is listed once for each `1 / centre_shares` of evenly spread views
/// that it can expect.
fn shares_for(crossed: f64, centre_shares: u32) -> u32 {
    (crossed * f64::from(centre_shares)).ceil().max(1.0) as u32
}

/// Lists the bricks that touch the sphere when they are widened by `margin` below their origins.
/// `shares` is given the fraction of evenly spread views that cross one.
fn list(grid: Grid, edges: [i32; 3], margin: i32, shares: impl Fn(f64) -> u32) -> Vec<Brick> {
    let radius = grid.radius;
    let starts = |axis: usize, from: i32| {
        let edge = edges[axis];
        (from.div_euclid(edge)..=(radius + margin) / edge).map(move |step| step * edge)
    };
    let widths = edges.map(|edge| f64::from(edge + margin));
    let mean_half_width = widths.iter().sum::<f64>() / 4.0;
    let mut bricks = Vec::new();
    for z in starts(2, -radius) {
        for y in starts(1, -radius) {
            for x in starts(0, 0) {
                let origin = [x, y, z];
                let distance = |of: fn(f64, f64) -> f64| {
                    let along = |at: usize| of((origin[at] - margin).into(), widths[at]).powi(2);
                    (along(0) + along(1) + along(2)).sqrt()
                };
                if distance(|low, width| 0_f64.clamp(low, low + width)) > f64::from(radius) {
                    continue;
                }
                let crossed = mean_half_width / distance(|low, width| low + width / 2.0);
                let shares = shares(crossed.min(1.0));
                bricks.extend((0..shares).map(|share| Brick {
                    origin,
                    share,
                    shares,
                }));
            }
        }
    }
    bricks
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_shares_of_a_scatter_brick_lie_in_one_block() {
        for (warps, shares) in [(2, &[1, 2][..]), (4, &[1, 2, 4])] {
            let bricks = scatter_bricks(Grid { radius: 150 }, 4096, warps);
            let counts: HashSet<_> = bricks.iter().map(|brick| brick.shares).collect();
            assert_eq!(counts, shares.iter().copied().collect());
            for block in bricks.chunks(warps) {
                for (warp, brick) in block.iter().enumerate() {
                    let shares = &block[warp - brick.share as usize..][..brick.shares as usize];
                    assert!(shares.iter().all(|other| other.origin == brick.origin));
                }
            }
        }
    }

    #[test]
    fn every_corner_of_a_pixel_in_the_sphere_has_a_scatter_brick() {
        for radius in [7, 8, 9, 10, 19, 24] {
            let bricks = scatter_bricks(Grid { radius }, 1, 4);
            let origins: HashSet<_> = bricks.iter().map(|brick| brick.origin).collect();
            let axis = || -radius - 1..=radius + 1;
            for (y, z) in axis().flat_map(|y| axis().map(move |z| (y, z))) {
                for x in 0..=radius + 1 {
                    let nearest: i32 = [x, y, z]
                        .map(|at| (at.abs() - 1).max(0).pow(2))
                        .iter()
                        .sum();
                    let origin = [x, y, z].map(|at| at.div_euclid(BRICK_SIDE) * BRICK_SIDE);
                    assert!(nearest >= radius * radius || origins.contains(&origin));
                }
            }
        }
    }
}
