//! Tilt series on a GPU, at box 128. Every tomogram repeats the first, whose map is therefore theirs.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cumirror::Context;
use half::f16;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::data::{HEADER_BYTES, PIXEL_SIZE_ANGSTROM};
use crate::runs::{Run, TOLERANCE};
use crate::support::Folder;
use crate::{Options, ceiling};

const SIDE: usize = 128;
const TILTS: usize = 41;
const IMAGE_SIDE: usize = 4096;

/// So many tomograms, each with so many particles.
#[derive(Clone, Copy)]
struct Size(usize, usize);

const STACKS: Size = Size(1000, 40);
const WHOLE: Size = Size(20, 2000);

/// Writes an MRC stack of noise, with an image for each tilt.
fn write_noise(path: &Path, side: usize, half_floats: bool, seed: usize) -> Result<()> {
    let (mut header, file) = ([0_u32; HEADER_BYTES / 4], File::create(path)?);
    header[..4].copy_from_slice(&[side as u32, side as u32, TILTS as u32, 2]);
    header[3] += 10 * u32::from(half_floats);
    file.write_all_at(bytemuck::cast_slice(&header), 0)?;
    // Each image starts a little further into the same noise.
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed as u64);
    let values = (0..side * side + 1000 * TILTS).map(|_| random.random_range(-2.0..2.0));
    let (noise, pixel_bytes): (Vec<u8>, _) = match half_floats {
        true => (
            values
                .flat_map(|at| f16::from_f32(at).to_le_bytes())
                .collect(),
            2,
        ),
        false => (values.flat_map(f32::to_le_bytes).collect(), 4),
    };
    (0..TILTS).into_par_iter().try_for_each(|tilt| {
        let image = &noise[1000 * tilt * pixel_bytes..][..side * side * pixel_bytes];
        file.write_all_at(image, (HEADER_BYTES + tilt * image.len()) as u64)
    })?;
    Ok(file.sync_all()?)
}

fn head(block: &str, labels: &str) -> String {
    format!(
        "data_{block}\nloop_\n_rln{}\n",
        labels.replace(' ', "\n_rln")
    )
}

/// Writes the tables, and returns the flags that name them.
fn write_tables(folder: &Folder, Size(tomograms, each): Size) -> Result<String> {
    let mut text = head(
        "global",
        "TomoName TomoTiltSeriesName TomoHand TomoSizeX TomoSizeY TomoSizeZ \
         TomoTiltSeriesPixelSize Voltage SphericalAberration AmplitudeContrast",
    );
    for at in 0..tomograms {
        let size = format!("{IMAGE_SIDE} {IMAGE_SIDE} 1000 {PIXEL_SIZE_ANGSTROM}");
        writeln!(text, "t{at} series.mrcs -1 {size} 300 2.7 0.1")?;
    }
    for at in 0..tomograms {
        text += &head(
            &format!("t{at}"),
            "TomoYTilt TomoZRot DefocusU DefocusV MicrographPreExposure",
        );
        for step in -(TILTS as i32) / 2..=TILTS as i32 / 2 {
            let (degrees, defocus) = (3 * step, 30_000 + 50 * step);
            writeln!(text, "{degrees} 88 {defocus} 29500 {}", 6 * step.abs())?;
        }
    }
    folder.write(&format!("tomograms{tomograms}.star"), text);

    let mut text = String::from("# version 50001\n");
    text += &head("optics", "OpticsGroup ImagePixelSize ImageSize");
    writeln!(text, "1 {PIXEL_SIZE_ANGSTROM} {SIDE}")?;
    text += "data_general\n_rlnTomoSubTomosAre2DStacks 1\n";
    text += &head(
        "particles",
        "TomoName ImageName AngleRot AngleTilt AnglePsi OriginXAngst \
         CoordinateX CoordinateY CoordinateZ",
    );
    for at in 0..tomograms {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
        let mut within = |low: f64, high: f64| random.random_range(low..high);
        for particle in at * each..(at + 1) * each {
            let tilt = within(-1.0, 1.0).acos().to_degrees();
            let [rot, psi] = [(); 2].map(|()| within(-180.0, 180.0));
            let [x, y] = [(); 2].map(|()| within(250.0, 3850.0));
            let (z, origin) = (within(200.0, 800.0), within(-6.0, 6.0));
            let pose = format!("{rot:.4} {tilt:.4} {psi:.4} {origin:.4}");
            writeln!(text, "t{at} {particle}.mrcs {pose} {x:.2} {y:.2} {z:.2}")?;
        }
    }
    folder.write(&format!("particles{tomograms}.star"), text);
    Ok(format!(
        "particles{tomograms}.star --t tomograms{tomograms}.star"
    ))
}

/// The median run of `command`, which ends where the tables are named and writes `merged.mrc`.
/// Each run's map is checked against the CPU engine's map of one tomogram.
fn time(folder: &Folder, command: &str, size: Size, options: &Options) -> Result<Run> {
    let one = write_tables(folder, Size(1, size.1))?;
    folder
        .run(&format!("{command} {one} --device cpu"))
        .succeeds();
    let reference = folder.volume("merged.mrc");
    let line = format!(
        "{command} {} --device 0 --verb 2",
        write_tables(folder, size)?
    );
    let runs = (0..options.repeats).map(|_| {
        fs::remove_file(folder.path("merged.mrc"))?;
        let run = Run::of(folder.command(line.split_whitespace()))?;
        let error = folder.volume("merged.mrc").error_against(&reference);
        ensure!(error < TOLERANCE, "{line}: the map is off by {error:.1e}");
        Ok(run)
    });
    Ok(Run::median(runs.collect::<Result<_>>()?))
}

pub fn stacks(context: &Context, options: &Options) -> Result<()> {
    let (folder, Size(tomograms, each)) = (Folder::new(), STACKS);
    let stack_bytes = TILTS * SIDE * SIDE * size_of::<f16>();
    let files = (1e9 * options.gigabytes / (each * stack_bytes) as f64).ceil() as usize;
    let files = files.clamp(1, tomograms) * each;
    let paths: Vec<PathBuf> = (0..tomograms * each)
        .map(|particle| folder.path(&format!("{particle}.mrcs")))
        .collect();
    let write = |at: usize| write_noise(&paths[at], SIDE, true, at % each);
    (0..files).into_par_iter().try_for_each(write)?;
    (files..paths.len()).try_for_each(|at| fs::hard_link(&paths[at % files], &paths[at]))?;

    let (ceiling, slot_mebibytes) =
        ceiling::stacks_to_device(context, &paths, stack_bytes, options.repeats)?;
    let ceiling = ceiling * TILTS as f64;
    let run = time(&folder, "--o merged.mrc --ctf --i", STACKS, options)?;
    println!(
        "\n{} 2D stacks of {TILTS} tilts, float16: {:.0} views a second, {:.0}% of {ceiling:.0} \
         (in slots of {slot_mebibytes} MiB; target: 92%); {:.2} s in all ({})",
        paths.len(),
        run.rate(),
        100.0 * run.rate() / ceiling,
        run.seconds,
        run.stages()
    );
    Ok(())
}

pub fn whole_series(options: &Options) -> Result<()> {
    let (folder, Size(tomograms, each)) = (Folder::new(), WHOLE);
    println!(
        "\n{tomograms} series of {TILTS} tilts of {IMAGE_SIDE} x {IMAGE_SIDE}, with {each} particles each"
    );
    for (half_floats, name) in [(true, "float16"), (false, "float32")] {
        write_noise(&folder.path("series.mrcs"), IMAGE_SIDE, half_floats, 1)?;
        let run = time(
            &folder,
            &format!("tomo --o . --b {SIDE} --p"),
            WHOLE,
            options,
        )?;
        println!(
            "  {name}: {:.0} views a second; {:.2} s in all ({})",
            run.rate(),
            run.seconds,
            run.stages()
        );
    }
    Ok(())
}
