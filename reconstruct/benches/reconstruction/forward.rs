//! `project` and `subtract`: whole processes, against the disk and against RELION.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::data::{DISTINCT, HEADER_BYTES, Set, Table};
use crate::runs::{Run, on_one_core};
use crate::{Options, median};

/// The most that a timed image may differ from its reference.
const TOLERANCE: f64 = 1e-4;
/// The images of a run on the GPU take about this much.
const OUTPUT_BYTES: usize = 8 << 30;
const RELION_ROWS: usize = 2000;

/// Noise stacks, with a phantom as `truth.mrc`.
fn set_with_map(side: usize, gigabytes: f64) -> Result<Set> {
    let set = Set::new(side, false, gigabytes)?;
    set.folder
        .run(&format!(
            "simulate --o . --box {side} --angpix 1.5 --count 1"
        ))
        .succeeds();
    Ok(set)
}

/// Checks that the stack has `rows` images that repeat the `reference`, and removes it.
fn check(stack: &Path, rows: usize, reference: &[f32], pixels: usize) -> Result<()> {
    let file = File::open(stack)?;
    let offset = |row: usize| (HEADER_BYTES + 4 * row * pixels) as u64;
    ensure!(
        file.metadata()?.len() == offset(rows),
        "{stack:?} has the wrong length"
    );
    (0..rows)
        .into_par_iter()
        .try_for_each_with(vec![0.0_f32; pixels], |image, row| {
            file.read_exact_at(bytemuck::cast_slice_mut(image), offset(row))?;
            let expected = &reference[row * pixels % reference.len()..][..pixels];
            let off = image
                .iter()
                .zip(expected)
                .map(|(a, b)| f64::from(a - b).powi(2));
            let size = expected.iter().map(|&value| f64::from(value).powi(2));
            let error = (off.sum::<f64>() / size.sum::<f64>()).sqrt();
            ensure!(
                error < TOLERANCE,
                "image {row} of {stack:?} is off by {error:.1e}"
            );
            Ok(())
        })?;
    Ok(fs::remove_file(stack)?)
}

/// The seconds that these many threads take to write one file from a buffer in their caches.
fn plain_write(folder: &Path, bytes: usize, threads: usize) -> Result<f64> {
    let (file, piece) = (tempfile::tempfile_in(folder)?, vec![1_u8; 1 << 18]);
    let started = Instant::now();
    (0..threads)
        .into_par_iter()
        .with_max_len(1)
        .try_for_each(|thread| {
            let mut starts = (0..bytes)
                .step_by(piece.len())
                .skip(thread)
                .step_by(threads);
            starts.try_for_each(|start| file.write_all_at(&piece, start as u64))
        })?;
    Ok(started.elapsed().as_secs_f64())
}

pub fn to_ram_disk(options: &Options) -> Result<()> {
    let set = set_with_map(256, options.gigabytes)?;
    let rows = (OUTPUT_BYTES / set.image_bytes).next_multiple_of(DISTINCT);
    let (bytes, disk) = (
        rows * set.image_bytes,
        tempfile::tempdir_in(&options.ram_disk)?,
    );
    println!(
        "\nBox 256, {rows} images with a CTF, to {}",
        options.ram_disk.display()
    );
    let mut ceiling = f64::INFINITY;
    for threads in [1, rayon::current_num_threads()] {
        let times = (0..options.repeats).map(|_| plain_write(disk.path(), bytes, threads));
        let seconds = median(times.collect::<Result<_>>()?);
        println!(
            "  a plain write on {threads} threads: {seconds:.2} s, {:.2} GB/s",
            1e-9 * bytes as f64 / seconds
        );
        ceiling = ceiling.min(seconds);
    }
    let stack = disk.path().join("particles.mrcs");
    for (name, flags, output) in [
        ("project", "--i truth.mrc --ang", &*stack.with_extension("")),
        // The images are noise, to which no grey scale can be fitted.
        ("subtract", "--map truth.mrc --scale 1 --i", disk.path()),
    ] {
        let run = |rows, device| {
            let line = format!(
                "{name} {flags} {} --ctf --verb 2 --device {device}",
                set.table(rows, Table::Plain)?
            );
            for earlier in fs::read_dir(disk.path())? {
                fs::remove_file(earlier?.path())?;
            }
            let mut command = set.folder.command(line.split_whitespace());
            command.arg("--o").arg(output);
            Run::of(command)
        };
        run(DISTINCT, "cpu")?;
        let reference = crate::support::Volume::read(&stack).values;
        let runs = (0..options.repeats).map(|_| {
            let run = run(rows, "0")?;
            check(&stack, rows, &reference, set.side.pow(2)).map(|()| run)
        });
        let run = Run::median(runs.collect::<Result<_>>()?);
        println!(
            "  {name}: {:.2} s, {:.0}% of the faster write ({})",
            run.seconds,
            100.0 * ceiling / run.seconds,
            run.stages()
        );
    }
    Ok(())
}

pub fn against_relion(options: &Options) -> Result<()> {
    println!("\nOne thread against relion_project --ctf, {RELION_ROWS} images");
    for side in [128, 256] {
        let set = set_with_map(side, 0.0)?;
        let flags = format!(
            "--i truth.mrc --ang {} --ctf --o",
            set.table(RELION_ROWS, Table::Plain)?
        );
        let mut command = Command::new("relion_project");
        command.args(flags.split(' ')).arg("relion");
        let relion = on_one_core(&set.folder, command)?;
        let reference = set.folder.volume("relion.mrcs").values;
        let times = (0..options.repeats).map(|_| {
            let line = format!("project {flags} ours --device cpu --j 1");
            let seconds = on_one_core(&set.folder, set.folder.command(line.split(' ')))?;
            check(
                &set.folder.path("ours.mrcs"),
                RELION_ROWS,
                &reference,
                side * side,
            )
            .map(|()| seconds)
        });
        let ours = median(times.collect::<Result<_>>()?);
        println!(
            "  box {side}: {ours:.2} s against {relion:.2} s, {:.1} times as fast",
            relion / ours
        );
    }
    Ok(())
}
