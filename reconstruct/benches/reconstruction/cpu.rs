//! The CPU engine: whole processes on 5,000 particles.

use std::process::Command;

use anyhow::Result;

use crate::data::{PIXEL_SIZE_ANGSTROM, Set, Table};
use crate::runs::{Case, Run, childrens_seconds};
use crate::{Options, median};

const ROWS: usize = 5000;
const SIDES: [usize; 2] = [128, 256];

fn set_of(side: usize, options: &Options) -> Result<Set> {
    let all_gigabytes = 4e-9 * (ROWS * side * side) as f64;
    Set::new(side, false, options.gigabytes.min(all_gigabytes))
}

/// The median run on each number of threads. They take turns, since a machine's speed drifts.
fn on_threads(case: &Case<'_>, options: &Options, counts: &[usize]) -> Result<Vec<Run>> {
    let mut runs: Vec<_> = counts.iter().map(|_| Vec::new()).collect();
    for _ in 0..options.repeats {
        for (runs, threads) in runs.iter_mut().zip(counts) {
            // The reader threads must not get cores of their own.
            let cores = format!("0-{}", threads - 1);
            runs.push(case.run(&format!("--device cpu --j {threads}"), Some(&cores))?);
        }
    }
    Ok(runs.into_iter().map(Run::median).collect())
}

pub fn threads(options: &Options, cores: usize) -> Result<()> {
    println!("\nCPU engine, {ROWS} particles");
    for side in SIDES {
        let set = set_of(side, options)?;
        let case = Case::new(&set, ROWS, Table::Plain, "")?;
        let mut counts = vec![1, cores.min(2), cores];
        counts.dedup();
        let mut single = None;
        for (threads, run) in counts.iter().zip(on_threads(&case, options, &counts)?) {
            println!(
                "  box {side}, {threads} threads: {:.2} s, {:.2} times one; memory {:.0} MB, estimated {:.0} ({})",
                run.seconds,
                *single.get_or_insert(run.seconds) / run.seconds,
                run.peak_bytes / 1e6,
                run.number_after("host memory estimate: ") / 1e6,
                run.stages(),
            );
        }
    }
    against_processes(options, cores)
}

/// All cores on one job, against one job on each, which shares out nothing but the machine.
fn against_processes(options: &Options, cores: usize) -> Result<()> {
    let set = set_of(256, options)?;
    let case = Case::new(&set, 4 * ROWS, Table::Plain, "")?;
    let together = on_threads(&case, options, &[cores])?.remove(0);
    let alone = |core| {
        let (map, core) = (format!("map{core}.mrc"), format!("{core}"));
        case.run_as(&map, "--device cpu --j 1", Some(&core))
    };
    let apart = std::thread::scope(|scope| {
        let runs = Vec::from_iter((0..cores).map(|core| scope.spawn(move || alone(core))));
        Result::from_iter(runs.into_iter().map(|run| run.join().unwrap()))
    });
    let apart = Run::median(apart?).seconds;
    println!(
        "  box 256, {} particles: {:.2} s on {cores} threads, {:.0}% of the throughput of as many processes (target: 88%), which take {apart:.1} s ({})",
        4 * ROWS,
        together.seconds,
        100.0 * apart / cores as f64 / together.seconds,
        together.stages(),
    );
    Ok(())
}

/// Half maps at box 128, under caps on the memory from ample to the least that is accepted.
pub fn passes(options: &Options) -> Result<()> {
    const ROWS: usize = 1500;
    println!("\nHalf maps of {ROWS} particles under --memory, box 128, 2 threads, processor time");
    let set = Set::new(128, false, 0.0)?;
    let case = Case::new(&set, ROWS, Table::Plain, "--halves")?;
    let mut one_pass = None;
    for gibibytes in [1.0, 0.15, 0.14, 0.11, 0.09, 0.08, 0.07] {
        let flags = format!("--device cpu --j 2 --memory {gibibytes}");
        let (mut seconds, mut passes) = (Vec::new(), 0.0);
        for _ in 0..options.repeats {
            let before = childrens_seconds();
            passes = case.run(&flags, None)?.passes();
            seconds.push(childrens_seconds() - before);
        }
        let seconds = median(seconds);
        let times = seconds / *one_pass.get_or_insert(seconds);
        println!(
            "  {gibibytes} GiB: {passes} passes, {seconds:.2} s, {times:.1} times one pass (target: at most {})",
            2.0 * passes
        );
    }
    Ok(())
}

pub fn against_relion(options: &Options) -> Result<()> {
    println!("\nOne thread against relion_reconstruct --skip_gridding, {ROWS} particles");
    // RELION decides the pixels on the rim by rounding, unless the map's pixel is a little larger.
    let angpix = format!("--angpix {}", PIXEL_SIZE_ANGSTROM + 1e-4);
    for side in SIDES {
        let set = set_of(side, options)?;
        let table = set.table(ROWS, Table::Plain)?;
        let mut command = Command::new("relion_reconstruct");
        command
            .args(format!("--i {table} --o relion.mrc --ctf --skip_gridding {angpix}").split(' '));
        command.current_dir(set.folder.path(""));
        let relion = Run::of(command)?.seconds;
        let case = Case::with_reference(
            &set,
            ROWS,
            Table::Plain,
            &angpix,
            set.folder.volume("relion.mrc"),
        )?;
        let ours = on_threads(&case, options, &[1])?[0].seconds;
        println!(
            "  box {side}: {ours:.2} s against {relion:.2} s, {:.1} times as fast",
            relion / ours
        );
    }
    Ok(())
}
