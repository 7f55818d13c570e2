//! Running the toolchain, and reading, writing and hashing files, with errors that say which.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use crate::{Error, Result};

/// `cargo` or `rustc`: the one that runs the outer build, if there is one.
pub fn tool(name: &str) -> Command {
    Command::new(env::var_os(name.to_uppercase()).unwrap_or(name.into()))
}

/// What a command printed. If it fails, the error has its complaints.
pub fn output(command: &mut Command, task: &str) -> Result<String> {
    let program = command.get_program().to_owned();
    let output = command.output().map_err(in_file(program.as_ref()))?;
    if !output.status.success() {
        let complaints = String::from_utf8_lossy(&output.stderr);
        return Err(format!("cannot {task}\n{}", complaints.trim_end()).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

pub fn in_file(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| format!("{path:?}: {cause}").into()
}

pub fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(in_file(path))
}

/// Leaves the file's time alone where it can, so that Cargo rebuilds nothing for it.
pub fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(in_file(folder))?;
    }
    fs::write(path, text).map_err(in_file(path))
}

pub fn hash(bytes: &[u8]) -> String {
    let bytes: Vec<_> = bytes
        .iter()
        .copied()
        .filter(|&byte| byte != b'\r')
        .collect();
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&bytes))
}
