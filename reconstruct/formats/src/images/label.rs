//! Adds a line of text to the header of an MRC file that has been written here.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::mrc::{LABEL_BYTES, LABEL_COUNT, LABELS};
use crate::error::Result;

/// Makes the first 80 bytes of `text`, which is ASCII, the second label of a map or a stack.
pub fn label_mrc(file: &File, text: &str) -> Result<()> {
    let label = format!("{text:LABEL_BYTES$.LABEL_BYTES$}");
    file.write_all_at(label.as_bytes(), (4 * LABELS + LABEL_BYTES) as u64)?;
    Ok(file.write_all_at(&2u32.to_ne_bytes(), 4 * LABEL_COUNT as u64)?)
}
