//! Tomographic particles, as 2D stacks and cut out of whole series.

mod references;
mod refusals;
mod simulated;

use crate::support::Folder;

const SET: &str = "--i set/optimisation_set.star";
const TOMO: &str = "tomo --i set/optimisation_set.star --b 32";

/// A project in `set/`, with tomograms of both hands.
fn project(flags: &str) -> Folder {
    let folder = Folder::new();
    let line =
        format!("simulate --tomo --o set --box 32 --angpix 1.5 --stacks 2 --shift 2 {flags}");
    folder.run(&line).succeeds();
    folder
}

/// Replaces every `old` in a file, which must have one.
#[track_caller]
fn edit(folder: &Folder, name: &str, old: &str, new: &str) {
    let text = folder.text(name);
    assert!(text.contains(old), "no {old:?} in {name}");
    folder.write(name, text.replace(old, new));
}
