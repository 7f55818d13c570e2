//! Swaps, buffers with roles, columns, appended lists and volumes.

pub mod append;
pub mod columns;
pub mod kernels;
mod model;
pub mod random;
pub mod roles;
pub mod swap;
pub mod types;
pub mod volume;

use cumirror::{Result, Statistics};

use crate::rig::Rig;

/// The bytes that `work` uploads and downloads, and its number of transfers.
fn traffic(rig: &Rig, work: impl FnOnce() -> Result<()>) -> Result<[u64; 3]> {
    let totals = |it: Statistics| {
        [
            it.uploaded_bytes,
            it.downloaded_bytes,
            it.uploads + it.downloads,
        ]
    };
    let before = totals(rig.context.statistics());
    work()?;
    let after = totals(rig.context.statistics());
    Ok([0, 1, 2].map(|index| after[index] - before[index]))
}
