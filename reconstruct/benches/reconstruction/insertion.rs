//! Insertion alone, with shift and CTF, from spectra that are on the device already.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use cumirror::{Context, DeviceOnly, LaunchShape, Mirrored, Module, Stream};
use cumirror_kernels::*;
use glam::{Mat3, Quat};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::median;

/// The boxes, each with the batch that the program gives it.
const CASES: [(i32, usize); 3] = [(128, 4096), (256, 4096), (512, 1024)];
/// With one more to warm up.
const REPEATS: usize = 5;

pub fn run(context: &Context, python: Option<&Path>) -> Result<()> {
    println!("\nInsertion alone, particles a second");
    let theirs = python.map(peer).transpose()?.unwrap_or_default();
    for (case, (side, count)) in CASES.into_iter().enumerate() {
        measure(context, side, count, theirs.get(case).copied())?;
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

fn measure(context: &Context, side: i32, count: usize, peer: Option<f64>) -> Result<()> {
    let (stream, baseline) = (
        context.stream()?,
        Module::load(context, include_str!("baseline.ptx"))?,
    );
    let (plane, grid) = (Plane { side, margin: 0 }, Grid { radius: side });
    let tables = Mirrored::new(context, &disc(plane))?;
    let batch = Mirrored::new(context, &random_batch(side, count))?;
    let images = Mirrored::new(
        context,
        &Images {
            side,
            pixels: DeviceOnly::new(0),
            bad: vec![0; count],
        },
    )?;
    let mut spectra = Mirrored::new(
        context,
        &DeviceOnly::<Complex>::new(count * plane.spectrum_len()),
    )?;
    let shape = LaunchShape::cover(count * plane.spectrum_len(), THREADS);
    // SAFETY: the kernel's parameter; it stays within the buffer.
    unsafe {
        baseline
            .kernel("fill_spectra")?
            .launch(shape, &stream, (&mut spectra,))
    }?;

    let mut grids = Mirrored::new(context, &DeviceOnly::<f32>::new(3 * grid.points()))?;
    let plainly = baseline.kernel("insert_plainly")?;
    let shape = LaunchShape::new(
        (
            (plane.spectrum_len() as u32).div_ceil(THREADS),
            count as u32,
        ),
        THREADS,
    );
    // SAFETY: the kernel's parameters; the disc at padding 2 stays within the three grids.
    let plain = seconds(&stream, || unsafe {
        plainly.launch(
            shape,
            &stream,
            (&mut grids, grid, &tables, &batch, &spectra),
        )
    })?;
    print!("  box {side}: plain baseline {:.0}", count as f64 / plain);
    if let Some(rate) = peer {
        print!("; torch-projectors {rate:.0}");
    }

    let list = scatter_bricks(grid, count);
    let bricks = Mirrored::new(context, &list)?;
    let from = Sources {
        count,
        plane,
        tables: &tables,
        batch: &batch,
        images: &images,
        spectra: &spectra,
    };
    let mut variants = Vec::from_iter(Variant::best_for(context.device().compute_capability));
    variants.push(Variant::Portable);
    variants.dedup();
    for variant in variants {
        let kernels = Kernels::load(context, variant)?;
        let mut sums = Mirrored::new(context, &Sums::zeros(grid, Shell::whole(grid)))?;
        // SAFETY: everything above was sized by `count`, `plane` and `grid`.
        let ours = seconds(&stream, || unsafe {
            kernels.scatter(
                &stream,
                (&mut sums, 0),
                (&bricks, list.len()),
                from,
                Footprint::Trilinear,
            )
        })?;
        let mut totals = Mirrored::new(context, &vec![0.0_f64; 4])?;
        let shape = LaunchShape::new(512, THREADS);
        // SAFETY: the kernel's parameters; both results have the grid's points.
        unsafe {
            baseline
                .kernel("compare")?
                .launch(shape, &stream, (&mut totals, &grids, &sums))
        }?;
        totals.copy_to_host(&stream)?;
        for pair in totals.host()?.chunks(2) {
            let error = (pair[0] / pair[1]).sqrt();
            ensure!(
                error < 1e-3,
                "{variant:?} differs from the baseline by {error:.1e}"
            );
        }
        print!(
            "; {variant:?} {:.0}, {:.1} times",
            count as f64 / ours,
            plain / ours
        );
        if let Some(rate) = peer {
            print!(" and {:.1} times", count as f64 / ours / rate);
        }
    }
    println!();
    Ok(())
}
