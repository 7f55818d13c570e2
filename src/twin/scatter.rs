//! Sending many small edits of one buffer as a list of patches, which one kernel applies.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::ranges::WORK_BYTES;
use super::{Access, Buffer, Scope, Twin};
use crate::backend::{Direction, Op, Patch, Scatter};
use crate::memory::Region;
use crate::schema::Holds;
use crate::staging::{self, DisjointSlice};
use crate::{Result, Stream};

/// It moves this much in the time of one call to the driver.
const CALL_COST_BYTES: usize = 128 << 10;
/// Up to so many ranges get a transfer each.
const FEW_RANGES: usize = 8;
/// A longer range is quicker to send by itself than to pack.
const SHORT_BYTES: usize = 8 << 10;
/// More transfers than this could fill a stream's queue, and so block the host.
const MAX_TRANSFERS: usize = 256;
/// From so many logged ranges on, sorting them would take longer than a call to the driver.
const MANY_RANGES: usize = 256;

fn is_short(range: &Range<usize>) -> bool {
    range.len() <= SHORT_BYTES
}

/// What it takes to send some ranges: the short ones as patches, and each other one by itself.
struct Estimate {
    patches: usize,
    transfers: usize,
    /// From the first byte of any range to the last.
    hull: Range<usize>,
    /// Whether sending all of that at once is quicker.
    is_hull_quicker: bool,
}

impl Estimate {
    fn of(ranges: &[Range<usize>]) -> Self {
        let (mut patches, mut transfers, mut cost) = (0, 0, CALL_COST_BYTES);
        let (mut start, mut end) = (usize::MAX, 0);
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            (start, end) = (start.min(range.start), end.max(range.end));
            if is_short(range) {
                patches += range.len().div_ceil(Patch::MAX_BYTES);
            } else {
                (transfers, cost) = (transfers + 1, cost + CALL_COST_BYTES + range.len());
            }
        }
        // Packing a patch takes as long as the bus needs for eight of them.
        cost += 8 * patches * size_of::<Patch>();
        let hull = start.min(end)..end;
        Self {
            patches,
            transfers,
            is_hull_quicker: hull.len() <= cost || transfers > MAX_TRANSFERS,
            hull,
        }
    }
}

impl Twin {
    /// Sends the long edit logs of a scope as patches, straight from the logs, and says whether there were
    /// any. That needs no sort: patches that overlap carry the same bytes.
    #[inline]
    pub(super) fn scatter_long_logs(&mut self, scope: Scope, stream: &Stream) -> Result<bool> {
        let mut sent = false;
        if self.has_logged_edits {
            for index in self.plan.buffers_of(scope) {
                if self.buffers[index].edits.exclusive_len() > MANY_RANGES {
                    sent |= self.scatter_log(index, stream)?;
                }
            }
        }
        Ok(sent)
    }

    fn scatter_log(&mut self, index: usize, stream: &Stream) -> Result<bool> {
        let buffer = &mut self.buffers[index];
        // The extent has not changed, so the device has room for all that was logged.
        let suits = buffer.described && buffer.is_transferred(Direction::Upload);
        if !suits || buffer.layout.holds != Holds::Values {
            return Ok(false);
        }
        let (slot, log) = (
            Scope::slot(buffer.layout.slot),
            buffer.edits.exclusive_ranges(),
        );
        let estimate = Estimate::of(log);
        if estimate.is_hull_quicker {
            log.clear();
            log.push(estimate.hull);
            return Ok(false);
        } else if estimate.transfers > 0 || self.context.backend().own_kernels_would_block() {
            return Ok(false);
        }
        self.check_loans(slot, Access::Write)?;
        let _range = self.trace("upload");
        self.write_device(stream, slot, |twin, reads_pinned| {
            twin.retire_surplus_textures(index);
            twin.make_room_for_patches(index, estimate.patches)?;
            *reads_pinned = true;
            let buffer = &mut twin.buffers[index];
            let log = std::mem::take(buffer.edits.exclusive_ranges());
            // SAFETY: `write_device` orders and records, and the room is unused. Views logged these
            // ranges within the extent, and have ended.
            let sent = unsafe { buffer.send_patches(&log, estimate.patches, stream) };
            // The list keeps its capacity, and after a failure its ranges too.
            let kept = buffer.edits.exclusive_ranges();
            *kept = log;
            sent?;
            kept.clear();
            buffer.textures.outdate();
            Ok(true)
        })
    }

    /// Leaves a buffer few unsent ranges, by sending the short ones as patches or by joining them all,
    /// whichever is quicker.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` to write `scope`, which holds the buffer, and will record that.
    #[inline]
    pub(super) unsafe fn scatter(
        &mut self,
        index: usize,
        scope: Scope,
        stream: &Stream,
        reads_pinned: &mut bool,
    ) -> Result<()> {
        let buffer = &self.buffers[index];
        if buffer.unsent.len() <= FEW_RANGES || !buffer.is_transferred(Direction::Upload) {
            return Ok(());
        }
        let Estimate {
            patches,
            transfers,
            hull,
            is_hull_quicker,
        } = Estimate::of(buffer.unsent.as_slice());
        // What lies between the edits may be in the hands of a closure that fills it, or of another thread.
        let may_join = !buffer.unfetched.overlaps(&hull) && (scope.is_whole() || !buffer.is_split);
        if may_join && (is_hull_quicker || self.context.backend().own_kernels_would_block()) {
            self.buffers[index].unsent.set(hull);
            return Ok(());
        } else if patches == 0 {
            return Ok(());
        }
        self.make_room_for_patches(index, patches)?;
        *reads_pinned = true;
        let buffer = &mut self.buffers[index];
        // SAFETY: the caller has ordered the stream and will record this, and the room is unused. Nothing
        // writes unsent bytes, which lie within the extent.
        unsafe { buffer.send_patches(buffer.unsent.as_slice(), patches, stream) }?;
        buffer.textures.outdate();
        match transfers {
            0 => buffer.unsent.clear(),
            _ => buffer.unsent.retain(|range| !is_short(range)),
        }
        Ok(())
    }

    /// Gives a buffer pinned memory for so many patches, which no transfer uses.
    fn make_room_for_patches(&mut self, index: usize, count: usize) -> Result<()> {
        let (buffer, bytes) = (&mut self.buffers[index], count * size_of::<Patch>());
        // The last patches may still be on their way.
        self.hazards
            .wait_for_transfers(Scope::slot(buffer.layout.slot))?;
        buffer.patches.take_if(|region| region.capacity < bytes);
        if buffer.patches.is_none() {
            self.context.backend().load_own_kernels()?;
            let capacity = bytes.next_power_of_two();
            buffer.patches = Some(Region::mapped(&self.context, capacity, size_of::<Patch>())?);
        }
        Ok(())
    }
}

impl Buffer {
    /// Queues the short ones of some ranges, which make `count` patches.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` to write the buffer, and will record that. Nothing uses the room for
    /// patches, or writes the ranges' pinned bytes. The device has the extent.
    unsafe fn send_patches(
        &self,
        ranges: &[Range<usize>],
        count: usize,
        stream: &Stream,
    ) -> Result<()> {
        let region = self.patches.as_ref().expect("there is room for patches");
        // SAFETY: nothing else uses the room.
        let list = unsafe { &mut *region.bytes(0..count * size_of::<Patch>()) };
        // SAFETY: nothing writes the ranges.
        unsafe { self.pack(ranges, bytemuck::cast_slice_mut(list)) };
        let scatter = Scatter {
            patches: region.address(),
            count,
            to: self.device_address(),
        };
        // SAFETY: the caller has ordered the stream and will record this. `pack` has checked that the
        // patches lie within the extent.
        unsafe { stream.timeline().submit(Op::Scatter(scatter), &[]) }
    }

    /// Fills `list` with the patches for the short ones of some ranges, in any order.
    ///
    /// # Safety
    ///
    /// Nothing writes the ranges' pinned bytes.
    unsafe fn pack(&self, ranges: &[Range<usize>], list: &mut [Patch]) {
        let (list, taken) = (DisjointSlice::new(list), AtomicUsize::new(0));
        staging::for_units(ranges.len(), WORK_BYTES, |some| {
            let ranges = || ranges[some.clone()].iter().filter(|range| is_short(range));
            let count = ranges()
                .map(|range| range.len().div_ceil(Patch::MAX_BYTES))
                .sum();
            let first = taken.fetch_add(count, Ordering::Relaxed);
            // SAFETY: the counter has given these places to this call alone.
            let mut places = unsafe { list.range(first..first + count) }.iter_mut();
            let pinned = self.host_bytes(0..self.extent.bytes());
            for range in ranges() {
                assert!(range.end <= pinned.len());
                let mut start = range.start;
                while start < range.end
                    && let Some(place) = places.next()
                {
                    let len = Patch::MAX_BYTES.min(range.end - start);
                    // SAFETY: these bytes were checked above, and nothing is writing them.
                    let bytes =
                        unsafe { std::slice::from_raw_parts(pinned.cast::<u8>().add(start), len) };
                    *place = Patch::new(start, bytes);
                    start += len;
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use crate::stream::testing::on_both_back_ends;
    use crate::{Context, Mirrored};

    on_both_back_ends!(
        edits_that_several_threads_pack_all_arrive,
        a_long_log_arrives_however_its_edits_lie,
        pushes_arrive_between_other_edits_and_uploads,
    );

    fn edits_that_several_threads_pack_all_arrive(context: &Context) {
        let (stream, mut random) = (context.stream().unwrap(), fastrand::Rng::with_seed(1));
        let mut bytes = vec![0u8; 48 << 20];
        let mut twin = Mirrored::new(context, &bytes).unwrap();
        twin.copy_to_device(&stream).unwrap();
        let (before, mut view) = (context.statistics(), twin.host_mut().unwrap());
        for _ in 0..20_000 {
            let (start, value) = (random.usize(..bytes.len() - 20), random.u8(1..));
            let edited = start..start + random.usize(1..20);
            view[edited.clone()].fill(value);
            bytes[edited].fill(value);
        }
        stream.with_device((&mut twin,), drop).unwrap();
        assert_eq!(context.statistics().uploads - before.uploads, 1);
        assert!(context.statistics().uploaded_bytes - before.uploaded_bytes < 1 << 20);
        assert!(twin.host().unwrap() == bytes);
    }

    fn pushes_arrive_between_other_edits_and_uploads(context: &Context) {
        let (stream, mut random) = (context.stream().unwrap(), fastrand::Rng::with_seed(3));
        let (mut words, mut twin) = (Vec::new(), Mirrored::new(context, &Vec::new()).unwrap());
        for _ in 0..300 {
            let mut view = twin.host_mut().unwrap();
            for _ in 0..random.usize(..8) {
                let (word, place) = (random.u32(..), random.usize(..=words.len()));
                match random.u8(..8) {
                    0 => {
                        view.truncate(place);
                        words.truncate(place);
                    }
                    1 if place < words.len() => (view[place], words[place]) = (word, word),
                    _ => {
                        view.push(word).unwrap();
                        words.push(word);
                    }
                }
            }
            stream.with_device((&mut twin,), drop).unwrap();
            assert_eq!(twin.host().unwrap(), words);
        }
    }

    fn a_long_log_arrives_however_its_edits_lie(context: &Context) {
        let (stream, mut random) = (context.stream().unwrap(), fastrand::Rng::with_seed(2));
        let mut words = vec![0u32; 1 << 20];
        let mut twin = Mirrored::new(context, &words).unwrap();
        // The words between two edits, how many a further edit has, and how many are then cut off.
        for (step, further, cut) in [
            (20_000, 0, 0),
            (2, 0, 0),
            (20_000, 5000, 0),
            (20_000, 0, 100_000),
        ] {
            twin.copy_to_device(&stream).unwrap();
            let mut view = twin.host_mut().unwrap();
            // Most places are written more than once.
            for _ in 0..1000 {
                let (place, word) = (step * random.usize(..50), random.u32(..));
                (view[place], words[place]) = (word, word);
            }
            view[7..7 + further].fill(9);
            words[7..7 + further].fill(9);
            words.truncate(words.len() - cut);
            view.truncate(words.len());
            stream.with_device((&mut twin,), drop).unwrap();
            assert!(twin.host().unwrap() == words);
        }
    }
}
