//! `project`, `subtract` and `--subtract`, against the simulator and against reconstruction.

mod projection;
mod refusals;
mod subtraction;

use crate::star::Star;
use crate::support::{Folder, Volume};

/// A folder with clean particles of a phantom in `sim/`, and their table.
fn simulated(flags: &str) -> (Folder, Star) {
    let folder = Folder::new();
    folder
        .run(&format!("simulate --o sim --shift 2 {flags}"))
        .succeeds();
    let star = Star::parse(&folder.text("sim/particles.star"));
    (folder, star)
}

/// The same of three blobs near the centre, with a CTF that carries nothing of them out of the box.
/// The simulator loses what leaves it, and a projection wraps that round.
fn compact(side: usize, count: usize) -> Folder {
    let blob = |at: [f32; 3], centre: [f32; 3]| {
        let squares = at
            .iter()
            .zip(centre)
            .map(|(at, centre)| (at - centre).powi(2));
        (-squares.sum::<f32>() / 4.5).exp()
    };
    let centres = [[5.0, -2.0, 1.0], [-3.0, 4.0, -2.0], [0.0, -3.0, -5.0]];
    let folder = Folder::new();
    folder.write(
        "blobs.mrc",
        cube(side, |at| {
            centres.map(|centre| blob(at, centre)).iter().sum()
        })
        .to_mrc(),
    );
    let flags = "--map blobs.mrc --shift 2 --ctf --defocus 0.05 0.1";
    folder
        .run(&format!("simulate --o sim --count {count} {flags}"))
        .succeeds();
    folder
}

fn norm(volume: &Volume) -> f64 {
    let squares = volume.values.iter().map(|&value| f64::from(value).powi(2));
    squares.sum::<f64>().sqrt()
}

/// A cube of values that depend on the place, counted from its centre.
fn cube(side: usize, value: impl Fn([f32; 3]) -> f32) -> Volume {
    let place = |at: usize| {
        [at % side, at / side % side, at / side / side].map(|at| at as f32 - (side / 2) as f32)
    };
    Volume {
        side,
        pixel_size_angstrom: 1.5,
        values: (0..side.pow(3)).map(|at| value(place(at))).collect(),
    }
}
