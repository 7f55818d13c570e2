//! Several maps from one reading of the particles, against the runs that it replaces.

use std::fmt::Write;

use anyhow::{Result, ensure};

use crate::Options;
use crate::data::{DISTINCT, Set, Table};
use crate::runs::{Case, Run};

const ROWS: usize = 100_000;
const CLASSES: usize = 20;
/// The most that one of many maps may differ from that of its own run.
const TOLERANCE: f64 = 1e-5;

pub fn classes(set: &Set, options: &Options) -> Result<()> {
    println!(
        "\n{CLASSES} classes of {ROWS} particles in all, box {}",
        set.side
    );
    let plain = set.folder.text(&set.table(ROWS, Table::Plain)?);
    let (head, rows) = plain
        .rsplit_once("_rlnOpticsGroup\n")
        .expect("this is the last label");
    let mut table = format!("{head}_rlnOpticsGroup\n_rlnClassNumber\n");
    for (index, row) in rows.lines().enumerate() {
        // The classes are mixed in every stack.
        writeln!(table, "{row} {}", 1 + index % DISTINCT * 7 % CLASSES)?;
    }
    set.folder.write("classes.star", table);
    let run = |class: &str, output: &str| {
        let line =
            format!("--i classes.star --ctf --device 0 --verb 2 --class {class} --o {output}");
        Run::of(set.folder.command(line.split(' ')))
    };

    let all = (0..options.repeats).map(|_| run("all", "all.mrc"));
    let all = Run::median(all.collect::<Result<_>>()?);
    let (mut seconds, mut worst) = (0.0, 0.0);
    for class in 1..=CLASSES {
        seconds += run(&class.to_string(), "one.mrc")?.seconds;
        let name = format!("all_{class}.mrc");
        worst = set
            .folder
            .volume(&name)
            .error_against(&set.folder.volume("one.mrc"))
            .max(worst);
        for name in [&name, "one.mrc"] {
            std::fs::remove_file(set.folder.path(name))?;
        }
    }
    ensure!(worst < TOLERANCE, "a class is {worst:.1e} from its own run");
    println!(
        "  --class all: {:.2} s against {seconds:.2} s for a loop, {:.1} times as fast; within {worst:.1e} ({})",
        all.seconds,
        seconds / all.seconds,
        all.stages()
    );
    Ok(())
}

pub fn reslog(set: &Set, options: &Options) -> Result<()> {
    println!(
        "\n--reslog against --halves, {ROWS} particles, box {}",
        set.side
    );
    let case = Case::new(set, ROWS, Table::Plain, "")?;
    let mut runs = [Vec::new(), Vec::new()];
    for _ in 0..options.repeats {
        for (runs, flag) in runs.iter_mut().zip(["--halves", "--reslog"]) {
            runs.push(case.run(&format!("--device 0 {flag}"), None)?);
        }
        let table = set.folder.text("map_reslog.star");
        let sizes = table
            .rsplit_once("#2\n")
            .map_or(0, |(_, rows)| rows.lines().count());
        ensure!(sizes == 8, "the table has {sizes} sizes");
    }
    let [halves, reslog] = runs.map(Run::median);
    println!("  --halves: {:.2} s ({})", halves.seconds, halves.stages());
    let ratio = reslog.seconds / halves.seconds;
    println!(
        "  --reslog: {:.2} s, {ratio:.2} times that ({})",
        reslog.seconds,
        reslog.stages()
    );
    Ok(())
}
