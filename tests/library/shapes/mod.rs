//! Buffers inside buffers, enums with data, and the other types that are not laid out as they are.

pub mod enums;
mod kernels;
mod model;
pub mod nests;
mod random;
pub mod spellings;
pub mod types;

use cumirror::{Mirror, Result};

use crate::rig::{Rig, fetch};

/// The bytes that `work` uploads and downloads, and its number of transfers.
fn traffic(rig: &Rig, work: impl FnOnce() -> Result<()>) -> Result<[u64; 3]> {
    let before = rig.context.statistics();
    work()?;
    let after = rig.context.statistics();
    Ok([
        after.uploaded_bytes - before.uploaded_bytes,
        after.downloaded_bytes - before.downloaded_bytes,
        after.uploads + after.downloads - before.uploads - before.downloads,
    ])
}

/// Sends `value` to the device, and expects it back by way of a second mirror.
#[track_caller]
fn assert_survives<T: Mirror + Default + PartialEq + std::fmt::Debug>(rig: &Rig, value: T) {
    let (source, mut target) = (rig.resident(&value), rig.resident(&T::default()));
    target.copy_from_mirror(&source, &rig.streams[1]).unwrap();
    assert_eq!(fetch(&mut target, &rig.streams[2]).unwrap(), value);
}
