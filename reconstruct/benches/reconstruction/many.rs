//! Several maps from one reading of the particles, against the runs that it replaces.

use std::fmt::Write;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::Options;
use crate::data::{DISTINCT, Set, Table};
use crate::runs::{Case, Run, by_other_build};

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
    let command = |flags: &str| {
        let line = format!("--i classes.star --ctf --device 0 --verb 2 {flags}");
        set.folder.command(line.split(' '))
    };
    let remove = |name: &str| std::fs::remove_file(set.folder.path(name));
    let one_map = Case::new(set, ROWS, Table::Plain, "")?;

    // Each class's own run gives the map that every timed run must match.
    let (mut own_maps, mut loop_seconds) = (Vec::new(), 0.0);
    for class in 1..=CLASSES {
        loop_seconds += Run::of(command(&format!("--class {class} --o one.mrc")))?.seconds;
        own_maps.push(set.folder.volume("one.mrc"));
        remove("one.mrc")?;
    }
    let all_classes = |command| -> Result<Run> {
        let run = Run::of(command)?;
        (own_maps.par_iter().enumerate()).try_for_each(|(index, own)| {
            let name = format!("all_{}.mrc", index + 1);
            let error = set.folder.volume(&name).error_against(own);
            ensure!(error < TOLERANCE, "{name} is {error:.1e} from its own run");
            Ok(remove(&name)?)
        })?;
        Ok(run)
    };
    let (mut all, mut one, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..options.repeats {
        let ours = command("--class all --o all.mrc");
        if let Some(program) = &options.beside {
            theirs.push(all_classes(by_other_build(program, &set.folder, &ours))?);
        }
        all.push(all_classes(ours)?);
        one.push(one_map.run("--device 0", None)?);
    }
    let (all, one) = (Run::median(all), Run::median(one));
    println!("  one map: {:.2} s ({})", one.seconds, one.stages());
    println!(
        "  --class all: {:.2} s, {:.2} times that (target: 1.3); a loop over the classes takes {loop_seconds:.2} s ({})",
        all.seconds,
        all.seconds / one.seconds,
        all.stages()
    );
    if !theirs.is_empty() {
        println!("  (the other build: {:.2} s)", Run::median(theirs).seconds);
    }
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
