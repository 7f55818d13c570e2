//! Structs that are stored as one column for each field.

use std::ops::Range;

use super::Buffer;
use super::placement::submit_transfer;
use crate::backend::{Direction, Transfer};
use crate::{Result, Stream, staging};

/// The structs that are transposed at a time. They stay in the first-level cache while each column
/// takes its share.
const TILE_BYTES: usize = 16 << 10;

/// Writes one field, given by its column's number, of a range of structs.
pub type Transpose<'a> = &'a (dyn Fn(usize, Range<usize>, &mut [u8]) + Sync);

impl Buffer {
    /// Fills all the columns, on several threads if they are large. With a stream, each band of
    /// structs uploads while the next ones are transposed.
    ///
    /// # Safety
    ///
    /// Nothing else uses the pinned bytes. The caller has ordered `stream` to write the device twin,
    /// which has this extent, and will record that.
    pub(crate) unsafe fn fill_columns(
        &self,
        transpose: Transpose<'_>,
        stream: Option<&Stream>,
    ) -> Result<()> {
        let (len, struct_bytes) = (self.extent.width, self.layout.element_bytes);
        if len * struct_bytes == 0 {
            return Ok(());
        }
        // A multiple of 64 structs ends on a cache line in every column.
        let tile = (TILE_BYTES / struct_bytes).max(1).next_multiple_of(64);
        let outcome = std::sync::OnceLock::new();
        let band_of = |bytes: Range<usize>| bytes.start / struct_bytes..bytes.end / struct_bytes;
        let fill = |bytes| {
            let band = band_of(bytes);
            for start in band.clone().step_by(tile) {
                let rows = start..band.end.min(start + tile);
                for (column, bytes) in self.bytes_of_rows(rows.clone()).enumerate() {
                    // SAFETY: the bands are disjoint, and so are the columns.
                    transpose(column, rows.clone(), unsafe {
                        &mut *self.host_bytes(bytes)
                    });
                }
            }
        };
        staging::in_chunks(len * struct_bytes, tile * struct_bytes, fill, |bytes| {
            let Some(stream) = stream else { return };
            let sent = self.bytes_of_rows(band_of(bytes)).try_for_each(|bytes| {
                let (to, from) = (
                    self.device_address() + bytes.start,
                    self.host_address() + bytes.start,
                );
                // SAFETY: the stream is ordered, and this band is not written again.
                unsafe {
                    submit_transfer(
                        stream,
                        Transfer::linear(Direction::Upload, to, from, bytes.len()),
                    )
                }
            });
            if let Err(error) = sent {
                outcome.get_or_init(|| error);
            }
        });
        outcome.into_inner().map_or(Ok(()), Err)
    }

    /// Turns the write access that views have given to columns into unsent bytes.
    ///
    /// The padding after a column is made to count as its last byte does. Then changed neighbours go
    /// in one transfer, and no change is left over when each column has been copied by name.
    pub(super) fn settle_columns(&mut self) {
        let columns = self
            .layout
            .column_bytes(self.extent.width)
            .zip(&mut self.touched_columns);
        for (column, touched) in columns.filter(|(column, _)| !column.is_empty()) {
            if std::mem::take(touched) {
                self.unsent.add(column.clone());
            }
            let padding = column.end
                ..column
                    .end
                    .next_multiple_of(self.layout.align)
                    .min(self.extent.bytes());
            for changes in [&mut self.unsent, &mut self.unfetched] {
                if changes.overlaps(&(column.end - 1..column.end)) {
                    changes.add(padding.clone());
                } else {
                    changes.remove(padding.clone());
                }
            }
        }
    }

    /// Where some of the structs lie in each column.
    pub(crate) fn bytes_of_rows(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let columns = self
            .layout
            .column_bytes(self.extent.width)
            .zip(&self.layout.columns);
        columns.map(move |(column, step)| {
            column.start + rows.start * step..column.start + rows.end * step
        })
    }
}
