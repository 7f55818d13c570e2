//! RELION's programs, run live or remembered from an earlier run.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

use crate::support::{Folder, Run, Volume};

/// A run with a larger input or output is not kept: the cache travels to other machines.
const LARGEST_KEPT_BYTES: u64 = 3 << 20;

/// The map that `relion_reconstruct` 3.1 makes with `flags`.
pub fn reconstruct(folder: &Folder, flags: &str) -> Volume {
    run(
        folder,
        &format!("relion_reconstruct {flags} --o oracle.mrc"),
        "oracle.mrc",
    );
    let map = folder.volume("oracle.mrc");
    fs::remove_file(folder.path("oracle.mrc")).unwrap();
    map
}

/// Runs the command `line` in the folder, for its file `output`.
pub fn run(folder: &Folder, line: &str, output: &str) {
    let cache = env::var_os("CUMIRROR_ORACLE_CACHE").map(PathBuf::from);
    let kept = cache.and_then(|cache| Some(cache.join(key(folder, line)?)));
    if let Some(contents) = kept.as_ref().and_then(|kept| fs::read(kept).ok()) {
        return folder.write(output, contents);
    }
    run_live(folder, line);
    if let Some(kept) = kept.filter(|_| !is_large(folder, output)) {
        let cache = kept.parent().unwrap();
        fs::create_dir_all(cache).unwrap();
        let partial = tempfile::NamedTempFile::new_in(cache).unwrap();
        fs::copy(folder.path(output), &partial).unwrap();
        partial.persist(&kept).unwrap();
    }
}

/// Runs the command `line` in the folder, and remembers nothing.
pub fn run_live(folder: &Folder, line: &str) {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    let run = Run::of(command.args(words).current_dir(folder.path("")));
    // RELION only warns of a flag that it does not know.
    assert!(
        !run.succeeds()
            .stderr
            .contains("not a valid RELION argument"),
        "{run}"
    );
}

fn is_large(folder: &Folder, name: &str) -> bool {
    fs::metadata(folder.path(name)).unwrap().len() > LARGEST_KEPT_BYTES
}

/// A hash of the command, the files that it names, and the folder's stacks and MTF tables.
fn key(folder: &Folder, line: &str) -> Option<String> {
    let named_by_tables = |name: &String| name.ends_with(".mrcs") || name.starts_with("mtf");
    let implied = folder.names().into_iter().filter(named_by_tables);
    let mut hash = Sha256::new();
    for word in line.split_whitespace().map(str::to_owned).chain(implied) {
        hash.update(format!("{word} "));
        if folder.path(&word).is_file() {
            if is_large(folder, &word) {
                return None;
            }
            hash.update(folder.read(&word));
        }
    }
    let digest = hash.finalize();
    Some(
        digest[..16]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect(),
    )
}
