//! Insertion alone, with shift and CTF, from spectra that are on the device already.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use cumirror::{Context, DeviceOnly, Mirrored, Stream};
use cumirror_kernels::baseline::{compare, fill_spectra, insert_plainly};
use cumirror_kernels::reconstruction::scatter::{
    BYTES_PER_WARP, LARGE_BLOCK, Plain, SMALL_BLOCK, scatter,
};
use cumirror_kernels::*;
use glam::{Mat3, Quat};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::median;

/// The boxes, each with the batch that the program gives it.
const CASES: [(i32, usize); 3] = [(128, 4096), (256, 4096), (512, 1024)];
/// The shared memory of a multiprocessor on cards that have less of it.
const SMALLER_CARDS: [(&str, usize); 2] =
    [("Turing", 64 << 10), ("GeForce since Ampere", 100 << 10)];
/// What the driver and the library take of that for each block, at most.
const BLOCK_OVERHEAD_BYTES: usize = 1024 + 128;
/// With one more to warm up.
const REPEATS: usize = 5;

pub fn run(context: &Context, python: Option<&Path>) -> Result<()> {
    println!("\nInsertion alone, particles a second");
    let theirs = python.map(peer).transpose()?.unwrap_or_default();
    let portable = Context::cuda(context.device().index)?;
    portable.limit_compute_capability((7, 0));
    for (case, (side, count)) in CASES.into_iter().enumerate() {
        print!("  box {side}");
        let (ours, older) = (
            Case::new(context, side, count)?,
            Case::new(&portable, side, count)?,
        );
        let rate = ours.rate(scatter_warps(context.device()), None)?;
        print!(
            ": {rate:.0}, {:.1} times the plain baseline's {:.0}",
            rate / ours.plain_rate,
            ours.plain_rate
        );
        if let Some(peer) = theirs.get(case) {
            print!(" and {:.1} times torch-projectors' {peer:.0}", rate / peer);
        }
        println!(
            "; portable {:.0}",
            older.rate(scatter_warps(context.device()), None)?
        );
        for (cards, shared_bytes) in SMALLER_CARDS {
            let [large, small] =
                [LARGE_BLOCK, SMALL_BLOCK].map(|warps| ours.rate(warps, Some(shared_bytes)));
            println!(
                "    with the occupancy of {cards}: large blocks {:.0}, small blocks {:.0}",
                large?, small?
            );
        }
    }
    Ok(())
}

/// The rate of torch-projectors in each case.
fn peer(python: &Path) -> Result<Vec<f64>> {
    let cases = CASES.map(|(side, count)| [side as usize, count]);
    let plan = format!("[{cases:?}, {REPEATS}]");
    let output = Command::new(python)
        .args(["-c", include_str!("peer.py"), &plan])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "{python:?} could not time torch-projectors"
    );
    let text = String::from_utf8(output.stdout)?;
    text.lines().map(|line| Ok(line.parse()?)).collect()
}

/// Evenly spread poses at padding 2, with shifts and a CTF like those of real data.
fn random_batch(side: i32, count: usize) -> Batch {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    let mut normal = || random.sample::<f32, _>(StandardNormal);
    let frequency = (1.5 * side as f32).powi(-2);
    let mut batch = Batch::default();
    for image in 0..count as u32 {
        let axes = Mat3::from_quat(Quat::from_array([(); 4].map(|()| normal())).normalize());
        batch.views.push(View {
            x_step: (2.0 * axes.x_axis).into(),
            y_step: (2.0 * axes.y_axis).into(),
            x_dual: (0.5 * axes.x_axis).into(),
            y_dual: (0.5 * axes.y_axis).into(),
            normal: axes.z_axis.into(),
            image,
            ..View::default()
        });
        let defocus = (300.0 + 50.0 * normal()) * frequency;
        batch.treatments.push(Treatment {
            shift: [(); 2].map(|()| 1.0 + 6.0 * normal() / side as f32),
            data_scale: 1.0,
            weight_scale: 1.0,
            defocus: [defocus, 0.01 * defocus, 1.02 * defocus],
            phase: 0.03,
            frequency: [frequency, 0.0, frequency],
            spherical: -100.0,
            ctf_scale: 1.0,
            ..Treatment::default()
        });
    }
    batch
}

fn disc(plane: Plane) -> Tables {
    let nyquist = plane.side / 2;
    let span = |ky: i32| {
        let last = (nyquist * nyquist - ky * ky - 1)
            .checked_isqrt()
            .unwrap_or(-1);
        Span {
            first: -last.max(0),
            last,
        }
    };
    Tables {
        plane,
        correction: Correction {
            enabled: 1,
            ..Correction::default()
        },
        spans: (-nyquist..=nyquist).map(span).collect(),
        ..Tables::default()
    }
}

fn seconds(stream: &Stream, mut launch: impl FnMut() -> cumirror::Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..=REPEATS {
        let started = Instant::now();
        launch()?;
        stream.synchronize()?;
        times.push(started.elapsed().as_secs_f64());
    }
    Ok(median(times.split_off(1)))
}

/// A batch on the device, and what the plain baseline makes of it.
struct Case {
    stream: Stream,
    grid: Grid,
    count: usize,
    tables: Mirrored<Tables>,
    batch: Mirrored<Batch>,
    spectra: Mirrored<DeviceOnly<Complex>>,
    plain_grids: Mirrored<DeviceOnly<f32>>,
    plain_rate: f64,
}

impl Case {
    fn new(context: &Context, side: i32, count: usize) -> Result<Self> {
        let (stream, plane, grid) = (
            context.stream()?,
            Plane { side, margin: 0 },
            Grid { radius: side },
        );
        let tables = Mirrored::new(context, &disc(plane))?;
        let batch = Mirrored::new(context, &random_batch(side, count))?;
        let mut spectra = Mirrored::new(context, &DeviceOnly::new(count * plane.spectrum_len()))?;
        fill_spectra(&stream, &mut spectra)?;
        let mut plain_grids = Mirrored::new(context, &DeviceOnly::new(3 * grid.points()))?;
        // SAFETY: the disc at padding 2 stays within the grid.
        let plain = seconds(&stream, || unsafe {
            insert_plainly(&stream, &spectra, &mut plain_grids, grid, &tables, &batch)
        })?;
        Ok(Self {
            stream,
            grid,
            count,
            tables,
            batch,
            spectra,
            plain_grids,
            plain_rate: count as f64 / plain,
        })
    }

    /// The tuned kernel's rate in blocks of `warps`. With `shared_bytes`, each block asks for so much
    /// more shared memory that only as many fit a multiprocessor as would on one of that size.
    fn rate(&self, warps: usize, shared_bytes: Option<usize>) -> Result<f64> {
        let Self {
            stream,
            grid,
            count,
            tables,
            batch,
            spectra,
            ..
        } = self;
        let (context, list) = (stream.context(), scatter_bricks(*grid, *count, warps));
        let (bricks, bad) = (
            Mirrored::new(context, &list)?,
            Mirrored::new(context, &vec![0_u32; *count])?,
        );
        let (own, block) = (
            context.device().shared_bytes_per_multiprocessor as usize,
            warps * BYTES_PER_WARP + BLOCK_OVERHEAD_BYTES,
        );
        let padding = shared_bytes.map_or(0, |bytes| {
            (own / (bytes / block) / 128 * 128).saturating_sub(block)
        });
        let shape = per_brick(list.len(), warps).shared_bytes(padding as u32);
        let mut sums = Mirrored::new(context, &Sums::zeros(*grid, Shell::whole(*grid)))?;
        let taken = seconds(stream, || {
            let mut sums = sums.parts();
            let kernel = if warps == SMALL_BLOCK {
                scatter::<Plain, SMALL_BLOCK>
            } else {
                scatter::<Plain, LARGE_BLOCK>
            };
            // SAFETY: `new` sized everything by one count, plane and grid.
            unsafe {
                kernel(
                    stream,
                    shape,
                    &mut sums.cells,
                    &sums.layout,
                    &bricks,
                    tables,
                    batch,
                    spectra,
                    &bad,
                    0,
                )
            }
        })?;

        let mut totals = Mirrored::new(context, &(0.0_f64, 0.0_f64, 0.0_f64, 0.0_f64))?;
        let (mut a, mut b, mut c, mut d) = totals.parts();
        compare(
            stream,
            grid.points(),
            &mut a,
            &mut b,
            &mut c,
            &mut d,
            &self.plain_grids,
            &sums,
        )?;
        for error in [a.get()? / b.get()?, c.get()? / d.get()?].map(f64::sqrt) {
            ensure!(
                error < 1e-3,
                "the sums differ from the baseline's by {error:.1e}"
            );
        }
        Ok(*count as f64 / taken)
    }
}
