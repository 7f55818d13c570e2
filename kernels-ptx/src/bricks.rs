//! Cuts the Fourier grid into the tasks of one batch.

use crate::{BRICK_SIDE, Brick, Grid, SLICE_BRICK_SIDE};

/// How many crossing views one block of the scatter kernels should get at most.
const VIEWS_PER_BLOCK: usize = 384;

/// The tasks of the scatter kernels, for batches of this many views.
pub fn scatter_bricks(grid: Grid, views: usize) -> Vec<Brick> {
    bricks(
        grid,
        [BRICK_SIDE; 3],
        views.div_ceil(VIEWS_PER_BLOCK) as u32,
    )
}

/// The tasks of the kernels that slice, for batches of this many views.
pub fn slice_bricks(grid: Grid, views: usize) -> Vec<Brick> {
    let centre_shares = views.div_ceil(VIEWS_PER_BLOCK) as u32;
    bricks(grid, [SLICE_BRICK_SIDE; 3], centre_shares)
}

/// The bricks with these `edges` that touch the grid's sphere.
///
/// Every view crosses the bricks at the centre and few cross one at the rim. So that no task
/// holds the others up, a brick is listed once for each `1 / centre_shares` of evenly spread views
/// that it can expect.
pub fn bricks(grid: Grid, edges: [i32; 3], centre_shares: u32) -> Vec<Brick> {
    let radius = grid.radius;
    let starts = |axis: usize, from: i32| {
        let edge = edges[axis];
        (from.div_euclid(edge)..=radius / edge).map(move |step| step * edge)
    };
    let mean_half_width = f64::from(edges.iter().sum::<i32>()) / 4.0;
    let mut bricks = Vec::new();
    for z in starts(2, -radius) {
        for y in starts(1, -radius) {
            for x in starts(0, 0) {
                let origin = [x, y, z];
                let distance = |of: fn(f64, f64) -> f64| {
                    let along = |axis: usize| of(origin[axis].into(), edges[axis].into()).powi(2);
                    (along(0) + along(1) + along(2)).sqrt()
                };
                if distance(|low, edge| 0_f64.clamp(low, low + edge)) > f64::from(radius) {
                    continue;
                }
                let crossed = (mean_half_width / distance(|low, edge| low + edge / 2.0)).min(1.0);
                let shares = (crossed * f64::from(centre_shares)).ceil().max(1.0) as u32;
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
