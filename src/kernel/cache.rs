//! The file in which a compiled kernel image is saved.
//!
//! `docs/library-cpp.md` gives its layout, which later versions of this crate must keep reading.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, process};

use xxhash_rust::xxh3::xxh3_128;

use crate::backend::image::{number, refuse};
use crate::{Context, Error, Result};

const MAGIC: &[u8] = b"CUMIRBIN";
const VERSION: u32 = 1;
const KEY_BYTES: usize = 40;
const HEADER_BYTES: usize = 64;

/// The start of a saved file: all that decides whether it is current.
pub(super) fn key(context: &Context, input: &[u8]) -> Vec<u8> {
    let (major, minor) = context.device().compute_capability;
    let driver = u64::from(context.device().driver_version);
    [
        MAGIC,
        &VERSION.to_le_bytes(),
        &(10 * major + minor).to_le_bytes(),
        &driver.to_le_bytes(),
        &xxh3_128(input).to_le_bytes(),
    ]
    .concat()
}

pub(super) fn wrap(key: &[u8], cubin: &[u8]) -> Vec<u8> {
    [
        key,
        &xxh3_128(cubin).to_le_bytes(),
        &(cubin.len() as u64).to_le_bytes(),
        cubin,
    ]
    .concat()
}

/// The cubin within a saved file. Anything else is passed through.
pub(super) fn unwrap(bytes: &[u8]) -> Result<&[u8]> {
    if !bytes.starts_with(MAGIC) {
        return Ok(bytes);
    }
    if number(bytes, 8, 4).is_some_and(|version| version != VERSION as usize) {
        return Err(refuse(
            "the saved kernel binary is from a newer version of cumirror: compile the PTX again",
        ));
    }
    let whole = |cubin: &&[u8]| {
        number(bytes, 56, 8) == Some(cubin.len())
            && bytes[KEY_BYTES..56] == xxh3_128(cubin).to_le_bytes()
    };
    let cubin = bytes.get(HEADER_BYTES..).filter(whole);
    cubin.ok_or_else(|| {
        refuse("the saved kernel binary is truncated or damaged: compile the PTX again")
    })
}

/// Replaces the file at once, so that processes which share it never see a part.
pub(super) fn save(path: &Path, contents: &[u8]) -> Result<()> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let mut temporary = path.as_os_str().to_owned();
    temporary.push(format!(
        ".{}-{}.tmp",
        process::id(),
        SERIAL.fetch_add(1, Ordering::Relaxed)
    ));
    let written = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::File::create(&temporary)?.write_all(contents))
        .and_then(|()| fs::rename(&temporary, path));
    written.map_err(|cause| {
        let _ = fs::remove_file(&temporary);
        Error::io(
            format_args!("cannot save the kernel binary as {}", path.display()),
            cause,
        )
    })
}
