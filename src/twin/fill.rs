//! Copying a buffer's elements towards the device, in chunks that several threads share.

use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::transfers::SMALL_BYTES;
use super::{Buffer, Contents};
use crate::backend::Direction;
use crate::stream::bounce;
use crate::{Result, Stream, staging};

/// The units that are encoded at a time. They stay in the first-level cache while each run takes its share.
const TILE_BYTES: usize = 16 << 10;

/// Runs of a buffer's bytes that hold the same units.
pub(super) type Runs = SmallVec<[Range<usize>; 8]>;

impl Buffer {
    /// Writes all of a buffer that is no nest; see [`fill`](Self::fill).
    ///
    /// # Safety
    ///
    /// As for `fill`.
    pub(super) unsafe fn fill_all(
        &self,
        contents: Contents<'_>,
        stream: Option<&Stream>,
    ) -> Result<()> {
        let mut runs = Runs::new();
        self.layout
            .runs(self.extent, self.units(), |run| runs.push(run));
        // SAFETY: the caller's promises are passed on, and the runs are those of the extent.
        unsafe { self.fill(&runs, self.units().len(), contents, stream) }
    }

    /// Writes some runs of `units` units each. With a stream they upload meanwhile, and a buffer without
    /// a pinned twin needs one. The pinned twin is written whole, also if that fails.
    ///
    /// # Safety
    ///
    /// Nothing else uses those pinned bytes. The caller has ordered `stream` to write the device twin,
    /// which has them, and will record that.
    pub(super) unsafe fn fill(
        &self,
        runs: &[Range<usize>],
        units: usize,
        contents: Contents<'_>,
        stream: Option<&Stream>,
    ) -> Result<()> {
        let unit_bytes = runs
            .iter()
            .map(|run| run.len())
            .sum::<usize>()
            .checked_div(units)
            .unwrap_or(0);
        if unit_bytes == 0 {
            return Ok(());
        }
        let _range = crate::trace::range(|| self.layout.name.clone());
        // Memory that is new or large is in no cache, and the bus reads it faster if it stays so.
        let total = units * unit_bytes;
        let is_cold =
            total >= staging::PARALLEL_BYTES || (total > SMALL_BYTES && self.device.is_none());
        let write = |run: usize, units: Range<usize>, to: &mut [u8]| match contents {
            Contents::Bytes(from) if is_cold => {
                staging::copy_uncached(to, &from[units.start * unit_bytes..units.end * unit_bytes])
            }
            Contents::Bytes(from) => {
                to.copy_from_slice(&from[units.start * unit_bytes..units.end * unit_bytes])
            }
            Contents::Encode(encode) => {
                encode(run, units, to);
                if is_cold {
                    staging::move_to_shared_cache(to);
                }
            }
            Contents::None | Contents::Nest(_) => {
                unreachable!("the buffer is filled with elements")
            }
        };
        if !self.is_pinned() {
            let stream = stream.expect("a buffer without a pinned twin is filled on a stream");
            return (runs.iter().enumerate()).try_for_each(|(index, run)| {
                let step = run.len() / units;
                let piece = |bytes: Range<usize>, to: &mut [u8]| {
                    write(index, bytes.start / step..bytes.end / step, to)
                };
                // SAFETY: the caller has ordered the stream to write these bytes, and will record that.
                unsafe {
                    bounce::upload(
                        stream,
                        self.device_address() + run.start,
                        run.len(),
                        step,
                        &piece,
                    )
                }
            });
        }

        let share = |run: &Range<usize>, some: &Range<usize>| {
            let step = run.len() / units;
            run.start + some.start * step..run.start + some.end * step
        };
        let tile = match contents {
            Contents::Bytes(_) => units,
            // A multiple of 64 units ends on a cache line in every run.
            _ if unit_bytes <= TILE_BYTES / 64 => (TILE_BYTES / unit_bytes).next_multiple_of(64),
            _ => TILE_BYTES.div_ceil(unit_bytes),
        };
        let units_of = |bytes: Range<usize>| bytes.start / unit_bytes..bytes.end / unit_bytes;
        let work = |bytes| {
            let chunk = units_of(bytes);
            for start in chunk.clone().step_by(tile) {
                let some = start..chunk.end.min(start + tile);
                for (index, run) in runs.iter().enumerate() {
                    // SAFETY: the chunks are disjoint, and so are the runs.
                    write(index, some.clone(), unsafe {
                        &mut *self.host_bytes(share(run, &some))
                    });
                }
            }
        };
        let failure = OnceLock::new();
        let send = |bytes| {
            let (Some(stream), some) = (stream, units_of(bytes)) else {
                return;
            };
            // SAFETY: the stream is ordered, and these bytes are not written again.
            let sent = runs.iter().try_for_each(|run| unsafe {
                self.transfer(stream, Direction::Upload, share(run, &some))
            });
            sent.unwrap_or_else(|error| _ = failure.set(error));
        };
        let chunk_units = if unit_bytes <= 4096 { 64 } else { 1 };
        staging::in_chunks(total, chunk_units * unit_bytes, work, send);
        failure.into_inner().map_or(Ok(()), Err)
    }
}
