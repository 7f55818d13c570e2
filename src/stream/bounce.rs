//! Transfers in pieces, so that the bus and the host's own copying overlap.
//!
//! A buffer with no pinned twin passes through a few small pinned slots, which come from the cache
//! and go back to it. A large one is shared among the copying threads.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Mutex;

use smallvec::SmallVec;

use super::{Point, Stream, drop_after};
use crate::Result;
use crate::backend::{Direction, Op, Transfer};
use crate::memory::Region;
use crate::staging::{self, MAX_THREADS, PARALLEL_BYTES};
use crate::sync::lock;

/// Shorter pieces leave the bus idle between them, and longer ones start late and pin more.
const PIECE_BYTES: Range<usize> = 256 << 10..2 << 20;
/// While a thread works on one piece, its other is on the bus.
const SLOTS_PER_THREAD: usize = 2;

type Fill<'a> = &'a (dyn Fn(Range<usize>, &mut [u8]) + Sync);
type Drain<'a> = &'a (dyn Fn(Range<usize>, &[u8]) + Sync);

/// Uploads `bytes` bytes to `to`, which `fill` provides in ranges that are multiples of `unit`.
/// The slot that it gets may hold old bytes.
///
/// It returns when the last piece is queued, and blocks only to reuse a slot.
///
/// # Safety
///
/// The caller has ordered `stream` to write those device bytes, and will record that, also after an
/// error or a panic.
pub(crate) unsafe fn upload(
    stream: &Stream,
    to: usize,
    bytes: usize,
    unit: usize,
    fill: Fill<'_>,
) -> Result<()> {
    if bytes == 0 {
        return Ok(());
    }
    let pieces = PiecewiseTransfer::new(stream, bytes, unit);
    let slots = scopeguard::guard(pieces.allocate_slots()?, |mut slots| {
        slots.uncount();
        let end = pieces.end();
        drop_after([end.clone()], InUse::new(slots, end));
    });
    lock(&pieces.state).pieces.extend(pieces.empty_slots());
    pieces.run(|last| {
        let Some(range) = pieces.claim() else {
            return Ok(());
        };
        last.wait()?;
        let pinned = slots.bytes(last.slot..last.slot + range.len());
        // SAFETY: this thread alone holds the slot, whose last transfer is over.
        fill(range.clone(), unsafe { &mut *pinned });
        let transfer = Transfer::linear(
            Direction::Upload,
            to + range.start,
            slots.address() + last.slot,
            range.len(),
        );
        // SAFETY: the caller vouches for the device's bytes, and the slots outlive the last piece.
        unsafe { pieces.send(transfer, last.slot, range) }
    })
}

/// Downloads `bytes` bytes from `from`, and gives each piece to `drain` as it arrives.
///
/// # Safety
///
/// The caller has ordered `stream` to read those device bytes. They are not read after the return.
pub(crate) unsafe fn download(
    stream: &Stream,
    from: usize,
    bytes: usize,
    drain: Drain<'_>,
) -> Result<()> {
    if bytes == 0 {
        return Ok(());
    }
    let pieces = PiecewiseTransfer::new(stream, bytes, 1);
    let slots = scopeguard::guard(pieces.allocate_slots()?, |slots| {
        drop(InUse::new(slots, pieces.end()));
    });
    let place =
        |slot, range: &Range<usize>| slots.address() + slot..slots.address() + slot + range.len();
    // SAFETY: the caller vouches for the device's bytes, and the slots outlive the last piece.
    unsafe { pieces.download(from, place, drain) }
}

/// Like [`download`], but into `pinned`, which then holds all the bytes.
///
/// # Safety
///
/// As for [`download`]. Nothing else uses `pinned` until the return.
pub(crate) unsafe fn download_through(
    stream: &Stream,
    from: usize,
    pinned: *mut [u8],
    drain: Drain<'_>,
) -> Result<()> {
    if pinned.is_empty() {
        return Ok(());
    }
    let pieces = PiecewiseTransfer::new(stream, pinned.len(), 1);
    // If even this wait fails, the context is lost, and runs no more transfers.
    let _wait = scopeguard::guard((), |()| _ = pieces.end().wait_until_over());
    let start = pinned.expose_provenance();
    let place = |_, range: &Range<usize>| start + range.start..start + range.end;
    // SAFETY: the caller vouches for both sides until the return, which waits for the last piece.
    unsafe { pieces.download(from, place, drain) }
}

/// The pieces of one transfer, and the slots that they take in turn.
struct PiecewiseTransfer<'a> {
    stream: &'a Stream,
    bytes: usize,
    piece_bytes: usize,
    slots: usize,
    state: Mutex<State>,
}

struct State {
    claimed: usize,
    /// The last piece of each slot that no thread holds, oldest first.
    pieces: SmallVec<[Piece; SLOTS_PER_THREAD * MAX_THREADS]>,
    /// The tick of the last transfer that was tried.
    last_tick: u64,
    outcome: Result<()>,
}

struct Piece {
    /// Its slot's offset among the slots.
    slot: usize,
    range: Range<usize>,
    /// The end of its transfer. An unused slot has none.
    end: Option<Point>,
}

impl Piece {
    fn wait(&self) -> Result<()> {
        self.end.iter().try_for_each(Point::wait)
    }
}

impl<'a> PiecewiseTransfer<'a> {
    fn new(stream: &'a Stream, bytes: usize, unit: usize) -> Self {
        let most_slots = SLOTS_PER_THREAD * staging::threads();
        let piece_bytes = (bytes / most_slots).next_power_of_two();
        let piece_bytes = piece_bytes.clamp(PIECE_BYTES.start, PIECE_BYTES.end);
        let piece_bytes = piece_bytes.next_multiple_of(unit.max(1));
        Self {
            stream,
            bytes,
            piece_bytes,
            slots: most_slots.min(bytes.div_ceil(piece_bytes)),
            state: Mutex::new(State {
                claimed: 0,
                pieces: SmallVec::new(),
                last_tick: 0,
                outcome: Ok(()),
            }),
        }
    }

    /// The distance between slots, which keeps each aligned for any element.
    fn slot_bytes(&self) -> usize {
        self.piece_bytes
            .min(self.bytes)
            .next_multiple_of(SLOT_ALIGN)
    }

    fn allocate_slots(&self) -> Result<Region> {
        let bytes = self.slots * self.slot_bytes();
        Region::to_fill(self.stream.context(), bytes, bytes, SLOT_ALIGN)
    }

    fn empty_slots(&self) -> impl Iterator<Item = Piece> {
        (0..self.slots).map(|index| Piece {
            slot: index * self.slot_bytes(),
            range: 0..0,
            end: None,
        })
    }

    /// The next bytes that have yet to be sent.
    fn claim(&self) -> Option<Range<usize>> {
        let mut state = lock(&self.state);
        let range = state.claimed..self.bytes.min(state.claimed + self.piece_bytes);
        state.claimed = range.end;
        Some(range).filter(|range| !range.is_empty())
    }

    /// Queues a piece's transfer, and gives up its slot.
    ///
    /// # Safety
    ///
    /// Both sides stay allocated, and free of other users, until [`end`](Self::end).
    unsafe fn send(&self, transfer: Transfer, slot: usize, range: Range<usize>) -> Result<()> {
        let timeline = self.stream.timeline();
        let mut state = lock(&self.state);
        // SAFETY: the caller keeps the memory until the last tick, which is set whatever happens.
        let submitted = unsafe { timeline.submit(Op::Transfer(transfer), &[]) };
        state.last_tick = timeline.mark();
        let end = Some(self.stream.point(state.last_tick));
        submitted.map(|()| state.pieces.push(Piece { slot, range, end }))
    }

    /// The end of all transfers so far.
    fn end(&self) -> Point {
        self.stream.point(lock(&self.state).last_tick)
    }

    /// Hands the oldest piece to `step`, on several threads, until none is left or a step fails.
    fn run(&self, step: impl Fn(Piece) -> Result<()> + Sync) -> Result<()> {
        let oldest = || {
            let mut state = lock(&self.state);
            (state.outcome.is_ok() && !state.pieces.is_empty()).then(|| state.pieces.remove(0))
        };
        let job = || {
            while let Some(piece) = oldest() {
                if let Err(error) = step(piece) {
                    lock(&self.state).outcome = Err(error);
                }
            }
        };
        match self.bytes >= PARALLEL_BYTES {
            true => staging::run_on_all_threads(&job),
            false => job(),
        }
        lock(&self.state).outcome.clone()
    }

    /// `place` gives the pinned addresses for a slot and a range of the transfer.
    ///
    /// # Safety
    ///
    /// As for [`send`](Self::send), for the device's bytes and every place.
    unsafe fn download(
        &self,
        from: usize,
        place: impl Fn(usize, &Range<usize>) -> Range<usize> + Sync,
        drain: Drain<'_>,
    ) -> Result<()> {
        let request_next = |slot| {
            self.claim().map_or(Ok(()), |range| {
                let to = place(slot, &range).start;
                let transfer =
                    Transfer::linear(Direction::Download, to, from + range.start, range.len());
                // SAFETY: the caller vouches for both sides, and the slot's last piece was drained.
                unsafe { self.send(transfer, slot, range) }
            })
        };
        (self.empty_slots()).try_for_each(|piece| request_next(piece.slot))?;
        self.run(|piece| {
            piece.wait()?;
            let place = place(piece.slot, &piece.range);
            let start = std::ptr::with_exposed_provenance(place.start);
            // SAFETY: the piece has arrived, and nothing writes there before the next request.
            drain(piece.range, unsafe {
                std::slice::from_raw_parts(start, place.len())
            });
            request_next(piece.slot)
        })
    }
}

const SLOT_ALIGN: usize = 256;

/// Slots that transfers may be using. They leak if the end of those cannot be shown.
struct InUse {
    slots: ManuallyDrop<Region>,
    end: Point,
}

impl InUse {
    fn new(slots: Region, end: Point) -> Self {
        let slots = ManuallyDrop::new(slots);
        Self { slots, end }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        if self.end.wait_until_over().is_ok() {
            // SAFETY: this is the only place that drops them, and they are not used afterwards.
            unsafe { ManuallyDrop::drop(&mut self.slots) };
        }
    }
}

#[cfg(test)]
mod tests;
