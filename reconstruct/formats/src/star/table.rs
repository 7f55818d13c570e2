//! The outline of one table: its labels, and where its rows lie in the file.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// A loop, or a block's single values taken as one row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Table {
    /// The block's name, without `data_`.
    pub block: String,
    /// The number in the last comment `# version N` before it, which RELION writes.
    pub version: Option<u32>,
    /// Where the table starts.
    pub line: u32,
    /// The columns' labels, without the leading underscore.
    pub labels: Vec<String>,
    pub rows: usize,
    pub chunks: Vec<Chunk>,
    /// The values of a table that is not a loop, written out as a row.
    pub(super) single_row: Vec<u8>,
    /// A line that makes no sense, and why. It matters only if the table is read.
    pub(super) fault: Option<(u32, String)>,
}

/// Whole lines of one loop.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Chunk {
    pub(super) offset: u64,
    pub(super) bytes: usize,
    pub(super) first_line: u32,
    pub rows: usize,
}

impl Table {
    pub fn has(&self, label: &str) -> bool {
        self.position(label).is_some()
    }

    /// The index of the chunk that holds a row's line.
    pub(super) fn chunk_of(&self, line: u32) -> usize {
        let after = self
            .chunks
            .partition_point(|chunk| chunk.first_line <= line);
        after.saturating_sub(1)
    }

    /// The same table, with only the chunks that hold the rows on these lines.
    pub fn around(&self, lines: impl Iterator<Item = u32>) -> Self {
        let chunks = BTreeSet::from_iter(lines.map(|line| self.chunk_of(line)));
        Self {
            block: self.block.clone(),
            labels: self.labels.clone(),
            chunks: chunks.into_iter().map(|index| self.chunks[index]).collect(),
            single_row: self.single_row.clone(),
            fault: self.fault.clone(),
            ..*self
        }
    }

    pub fn is_loop(&self) -> bool {
        self.single_row.is_empty()
    }

    /// Where a label's values are in each row.
    pub fn position(&self, label: &str) -> Option<usize> {
        self.labels
            .iter()
            .position(|l| l.eq_ignore_ascii_case(label))
    }

    /// Whether a label starts with `prefix`, in any letter case.
    pub fn has_prefix(&self, prefix: &str) -> bool {
        let mut starts = self.labels.iter().filter_map(|l| l.get(..prefix.len()));
        starts.any(|start| start.eq_ignore_ascii_case(prefix))
    }
}
