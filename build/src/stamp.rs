//! The comments that open a PTX file, and say what it was made from.
//!
//! `#[kernel]` reads them, to find its own PTX and to refuse one that is stale.
//!
//! ```text
//! // cumirror ptx 1
//! // cumirror library HASH        of cumirror's own code for the GPU
//! // cumirror source HASH PATH    for each other local file, from the crate's folder
//! ```
//!
//! A hash is the XXH3-64 of a file without its carriage returns, in hexadecimal.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::command::{hash, in_file};
use crate::package::Package;
use crate::{Result, sysroot};

pub fn of(package: &Package, inputs: &[PathBuf]) -> Result<String> {
    let mut library: Vec<u8> = sysroot::SOURCES
        .iter()
        .flat_map(|it| it.1.bytes())
        .collect();
    let macros = package.library.derive["path"]
        .as_str()
        .map(fs::canonicalize)
        .transpose()?;
    let mut sources = String::new();
    for input in BTreeSet::from_iter(inputs) {
        let bytes = fs::read(input).map_err(in_file(input))?;
        if input.starts_with(package.library.folder.join("src")) {
            library.extend(bytes);
        } else if macros
            .as_ref()
            .is_none_or(|macros| !input.starts_with(macros))
        {
            let path = relative(input, &package.folder);
            sources += &format!("// cumirror source {} {path}\n", hash(&bytes));
        }
    }
    let library = hash(&library);
    Ok(format!(
        "// cumirror ptx 1\n// cumirror library {library}\n{sources}"
    ))
}

/// The stamp, and each kernel's line with its layout.
pub fn lines(ptx: &str) -> BTreeSet<&str> {
    let lines = ptx.lines().map(str::trim);
    lines
        .filter(|line| line.starts_with("// cumirror "))
        .collect()
}

fn relative(file: &Path, folder: &Path) -> String {
    let shared = file.iter().zip(folder).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).map(|_| "..".into());
    let down = file.iter().skip(shared).map(|name| name.to_string_lossy());
    up.chain(down).collect::<Vec<_>>().join("/")
}
