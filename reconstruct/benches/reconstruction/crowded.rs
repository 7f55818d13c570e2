//! Half maps on a card that is mostly taken.

use anyhow::{Result, ensure};
use cumirror::{Context, DeviceOnly, Mirrored};

use crate::data::{Set, Table};
use crate::runs::Run;

/// Each box with its particles.
const CASES: [(usize, usize); 5] = [
    (360, 2000),
    (440, 2000),
    (512, 20_000),
    (640, 20_000),
    (800, 1000),
];
const FREE_GIBIBYTES: [f64; 2] = [23.0, 10.5];
/// The driver may serve a small part of a request from memory that it holds already.
const SLACK_BYTES: usize = 4 << 20;
/// The most that a map may differ from that of the empty card.
const TOLERANCE: f64 = 1e-5;

/// Holds the card's memory until no more than `free_bytes` are left.
fn take_all_but(context: &Context, free_bytes: usize) -> Result<Mirrored<DeviceOnly<u8>>> {
    let stream = context.stream()?;
    let surplus = context.memory()?.free_bytes.saturating_sub(free_bytes);
    let mut taken = Mirrored::new(context, &DeviceOnly::new(surplus))?;
    // A device twin is allocated at its first use.
    taken.copy_to_device(&stream)?;
    taken.wait()?;
    let left = context.memory()?.free_bytes;
    ensure!(
        left <= free_bytes + SLACK_BYTES,
        "{left} bytes of the card are free, and not {free_bytes}"
    );
    Ok(taken)
}

pub fn run(context: &Context) -> Result<()> {
    println!("\nHalf maps by free memory, whole process");
    for (side, rows) in CASES {
        let set = Set::new(side, false, 0.0)?;
        let table = set.table(rows, Table::Plain)?;
        // The first run of a box is not timed, since it fills the driver's caches.
        run_as(&set, &table, "reference")?;
        let (empty, error) = checked_run(&set, &table)?;
        ensure!(error == 0.0, "two runs on the empty card differ");
        println!(
            "  box {side}, {rows} particles, empty card: {:.2} s ({})",
            empty.seconds,
            empty.stages()
        );
        for gibibytes in FREE_GIBIBYTES {
            let taken = take_all_but(context, (gibibytes * f64::from(1 << 30)) as usize)?;
            let (crowded, error) = checked_run(&set, &table)?;
            drop(taken);
            context.trim();
            println!(
                "    {gibibytes} GiB free: {:.2} s, {:.2} times; {} passes; off by {error:.1e} ({})",
                crowded.seconds,
                crowded.seconds / empty.seconds,
                crowded.passes(),
                crowded.stages()
            );
        }
    }
    Ok(())
}

fn run_as(set: &Set, table: &str, name: &str) -> Result<Run> {
    let line = format!("--i {table} --o {name}.mrc --ctf --halves --device 0 --verb 2");
    Run::of(set.folder.command(line.split(' ')))
}

/// A run, and how far the worse of its half maps is from the reference's.
fn checked_run(set: &Set, table: &str) -> Result<(Run, f64)> {
    let run = run_as(set, table, "timed")?;
    let error = |half| {
        let volume = |name| set.folder.volume(&format!("{name}_half{half}.mrc"));
        let (timed, reference) = rayon::join(|| volume("timed"), || volume("reference"));
        timed.error_against(&reference)
    };
    let (first, second) = rayon::join(|| error(1), || error(2));
    // Replacing a large file would add the time to free it to the next run.
    for name in ["timed", "timed_half1", "timed_half2"] {
        std::fs::remove_file(set.folder.path(&format!("{name}.mrc")))?;
    }
    ensure!(
        first < TOLERANCE && second < TOLERANCE,
        "the half maps are off by {first:.1e} and {second:.1e}"
    );
    Ok((run, first.max(second)))
}
