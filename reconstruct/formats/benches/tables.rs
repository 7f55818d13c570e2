//! Times the reading of a refinement's table, its rows shuffled across 2,000 stacks, beside a
//! plain read of the same file: `cargo bench -p cumirror-formats --bench tables`.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use cumirror_formats::{Encoding, ReadOptions, StackWriter, read_particles};

const STACKS: usize = 2000;
const IMAGES: usize = 500;
const RUNS: usize = 5;

/// Columns of real numbers, each with the range of its values.
const NUMBERS: [(&str, f64, f64); 21] = [
    ("CoordinateX", 0.0, 4000.0),
    ("CoordinateY", 0.0, 4000.0),
    ("AutopickFigureOfMerit", 0.0, 10.0),
    ("CtfMaxResolution", 3.0, 6.0),
    ("CtfFigureOfMerit", 0.0, 1.0),
    ("DefocusU", 8000.0, 25000.0),
    ("DefocusV", 8000.0, 25000.0),
    ("DefocusAngle", 0.0, 180.0),
    ("CtfBfactor", 0.0, 50.0),
    ("CtfScalefactor", 0.9, 1.1),
    ("PhaseShift", 0.0, 90.0),
    ("AngleRot", -180.0, 180.0),
    ("AngleTilt", 0.0, 180.0),
    ("AnglePsi", -180.0, 180.0),
    // The images are two pixels wide, and a shift must lie within them.
    ("OriginXAngst", -1.0, 1.0),
    ("OriginYAngst", -1.0, 1.0),
    ("NormCorrection", 0.4, 0.8),
    ("LogLikeliContribution", 1e4, 9e4),
    ("MaxValueProbDistribution", 0.0, 1.0),
    ("ParticleSelectZScore", 0.0, 3.0),
    ("ParticleFigureOfMerit", 0.0, 1.0),
];

fn stack_name(stack: usize) -> String {
    format!("Extract/job007/Movies/20170629_{stack:05}_frameImage.mrcs")
}

/// The stack and the image of a row. The factor is coprime with the number of images in all.
fn image_of(row: usize) -> (usize, usize) {
    let shuffled = row * 618_033 % (STACKS * IMAGES);
    (shuffled / IMAGES, shuffled % IMAGES)
}

/// Pads its columns as RELION does.
fn write_table(path: &Path, rows: usize) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    writeln!(
        out,
        "data_optics\nloop_\n_rlnOpticsGroup\n_rlnVoltage\n_rlnSphericalAberration\n\
         _rlnAmplitudeContrast\n_rlnImagePixelSize\n1 300 2.7 0.1 1.2"
    )?;
    writeln!(out, "data_particles\nloop_")?;
    let others = ["ImageName", "MicrographName", "OpticsGroup", "RandomSubset"];
    for label in NUMBERS.map(|(label, ..)| label).iter().chain(&others) {
        writeln!(out, "_rln{label}")?;
    }
    let mut random = fastrand::Rng::with_seed(1);
    for row in 0..rows {
        for (_, low, high) in NUMBERS {
            write!(out, "{:12.6} ", low + (high - low) * random.f64())?;
        }
        let (stack, image) = image_of(row);
        let micrograph = format!("MotionCorr/job002/Movies/20170629_{stack:05}_frameImage.mrc");
        writeln!(
            out,
            "{:06}@{} {micrograph} {:12} {:12}",
            image + 1,
            stack_name(stack),
            1,
            row % 2 + 1
        )?;
    }
    Ok(out.flush()?)
}

/// The median time of `work`, in seconds, and its last result.
fn timed<T>(mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let mut seconds = Vec::new();
    loop {
        let start = Instant::now();
        let result = work()?;
        seconds.push(start.elapsed().as_secs_f64());
        if seconds.len() == RUNS {
            seconds.sort_by(f64::total_cmp);
            return Ok((seconds[RUNS / 2], result));
        }
    }
}

fn main() -> Result<()> {
    let project = tempfile::tempdir()?;
    for stack in 0..STACKS {
        let path = project.path().join(stack_name(stack));
        fs::create_dir_all(path.with_file_name(""))?;
        let file = File::create(path)?;
        let mut writer = StackWriter::new(&file, 2, 1.2, Encoding::F32)?;
        writer.push(&[0.0; 4 * IMAGES])?;
        writer.finish()?;
    }
    let table = project.path().join("run_data.star");
    let mut options = ReadOptions::default();
    options.ctf = true;
    options.halves = true;
    println!(
        "25 columns, {} threads, median of {RUNS}",
        rayon::current_num_threads()
    );
    // Under `cargo test`, a short run checks that the reader still accepts the table.
    let sizes: &[usize] = match std::env::args().any(|word| word == "--bench") {
        true => &[100_000, 1_000_000],
        false => &[10_000],
    };
    for &rows in sizes {
        write_table(&table, rows)?;
        let (plain, ()) = timed(|| {
            let (mut file, mut buffer) = (File::open(&table)?, vec![0; 1 << 18]);
            while file.read(&mut buffer)? > 0 {}
            Ok(())
        })?;
        let (parsed, set) = timed(|| Ok(read_particles(&table, &options)?))?;
        ensure!(set.particles.len() == rows, "rows were lost");
        for (row, particle) in set.particles.iter().enumerate() {
            let (stack, image) = image_of(row);
            let is_right = set.stacks[particle.stack as usize]
                .path
                .ends_with(stack_name(stack))
                && (particle.image as usize, particle.half as usize) == (image, row % 2);
            ensure!(is_right, "{} was misread", set.describe(row));
        }
        let megabytes = table.metadata()?.len() / 1_000_000;
        println!(
            "{rows:>9} rows, {megabytes:>3} MB: parsed and checked in {parsed:.3} s; plain read {plain:.3} s"
        );
    }
    Ok(())
}
