//! The `demo` command: the whole path from noisy images to a map, checked against the truth.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cumirror_formats::{Encoding, Symmetry, read_map};
use cumirror_fourier::Map;
use cumirror_job::{MERGED_NAME, Options, Run};

use crate::console::to_stdout;
use crate::front_end::Program;
use crate::simulate::{SET_NAME, Simulation, Source, TABLE_NAME};

const PARTICLES: usize = 4000;
const TILTS: usize = 41;
const SIDE: usize = 64;
/// The images' noise keeps the correlation a little under 1; a mirrored map is far below this.
const MIN_CORRELATION: f64 = 0.95;
const GAINS: std::ops::Range<f64> = 0.95..1.05;

/// Works in `kept`, or else in a directory that is removed afterwards. With `is_tomo`, the
/// particles are cut out of whole tilt series.
pub fn demo(kept: Option<&Path>, is_tomo: bool, program: &Program) -> Result<()> {
    let temporary;
    let directory = match kept {
        Some(directory) => directory,
        None => {
            temporary = tempfile::tempdir().context("cannot make a temporary directory")?;
            temporary.path()
        }
    };
    let run = Run::new(program);
    let count = if is_tomo {
        PARTICLES / TILTS
    } else {
        PARTICLES
    };
    program.say(match is_tomo {
        true => format!("Simulating noisy series of {TILTS} tilts, with {count} copies of a coil"),
        false => format!("Simulating {count} noisy images of a coil"),
    });
    let simulation = Simulation {
        source: Source::Phantom {
            side: SIDE,
            group: Symmetry::resolve("C1")?,
        },
        pixel_size_angstrom: Some(3.0),
        count,
        tilts: is_tomo.then_some(TILTS),
        ctf: true,
        defoci: None,
        max_shift_pixels: 3.0,
        // The dose leaves a tilt less of the fine detail.
        signal_to_noise: Some(if is_tomo { 2.0 } else { 0.2 }),
        encoding: Encoding::F16,
        stacks: 4,
        shuffle: false,
        seed: 1,
        command: "demo",
    };
    let truth = simulation.write(directory, &run)?;

    let [table, output] = match is_tomo {
        true => [SET_NAME, MERGED_NAME],
        false => [TABLE_NAME, "map.mrc"],
    };
    let options = Options {
        datadir: Some(directory.to_owned()),
        ctf: true,
        halves: true,
        b: is_tomo.then_some(SIDE),
        ..Options::default()
    };
    let mut request = options.check(&run)?;
    if is_tomo {
        request = request.as_in_relion_tomo();
    }
    let [table, output] = [table, output].map(|name| directory.join(name));
    let [files] = &program.reconstruct(&request, [&table, &output], false, &run)?[..] else {
        return Ok(());
    };
    let (correlation, gain) = agreement(&read_map(&files.map)?, &truth);
    to_stdout(format_args!(
        "Correlation with the true map: {correlation:.3}, at a gain of {gain:.3}"
    ))?;
    ensure!(
        correlation >= MIN_CORRELATION && GAINS.contains(&gain),
        "the map does not agree with the truth"
    );
    if kept.is_none() {
        program.say("The files were temporary; to keep them and see the report, add --o DIR");
    }
    Ok(())
}

/// Pearson's correlation, and the slope of the map against the truth.
fn agreement(map: &Map, truth: &Map) -> (f64, f64) {
    let [ours, theirs] = [map, truth].map(|map| {
        let values = map.voxels.iter().copied().map(f64::from);
        let mean = values.clone().sum::<f64>() / map.voxels.len() as f64;
        Vec::from_iter(values.map(|value| value - mean))
    });
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (cross, power) = (dot(&ours, &theirs), dot(&theirs, &theirs));
    (cross / (dot(&ours, &ours) * power).sqrt(), cross / power)
}
