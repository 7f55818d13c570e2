//! Numbers a stream's operations, so that "is this done?" needs no event of its own.
//!
//! Every operation takes the next *tick*. A *mark* records one of the queue's events after some
//! tick, and stands for all ticks up to it. The events are reused in rotation; a tick whose mark is
//! gone is covered by any later one, so reuse can lengthen a wait but never cut it short.
//!
//! An event costs a fifth of a small copy, so a mark is put off until other work follows. Until then
//! the tick is over when the queue is idle. Work that others queue cannot be seen coming, so a
//! stream that is shared with them is marked at once.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::panics::Watch;
use crate::backend::{Bundle, Direction, EVENTS, Op, Patch, Queue, Transfer};
use crate::sync::lock;
use crate::{Context, ErrorKind, Result};

/// How long a wait polls an unmarked queue, before it pays for an event to block on.
const POLL_TIME: Duration = Duration::from_micros(100);

pub(crate) struct Timeline {
    pub(crate) queue: Arc<dyn Queue>,
    /// Made by the first launch of a Rust kernel.
    pub(super) watch: OnceLock<Arc<Watch>>,
    pub(super) context: Context,
    /// Tells it from all other streams, past and present.
    serial: u64,
    state: Mutex<State>,
    /// Every tick up to this one is known to be over.
    finished: AtomicU64,
}

struct State {
    issued: u64,
    /// Oldest first.
    marks: VecDeque<Mark>,
    /// The last operation was left unmarked, and is to be marked before different work follows it.
    mark_owed: bool,
    /// The serial number of the stream that it followed last, and the tick.
    followed: (u64, u64),
    /// Others have the raw handle.
    shared: bool,
    /// While a [`Graph`](super::Graph) runs, operations gather here instead of being queued.
    deferred: Option<Batch>,
}

#[derive(Clone, Copy)]
struct Mark {
    tick: u64,
    event: usize,
}

#[derive(Default, PartialEq)]
pub(super) struct Batch {
    pub ops: Vec<Op>,
    pub arguments: Vec<u8>,
}

impl Timeline {
    pub(super) fn new(context: &Context, queue: Box<dyn Queue>) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let state = State {
            followed: (0, 0),
            issued: 0,
            marks: VecDeque::with_capacity(EVENTS),
            mark_owed: false,
            shared: false,
            deferred: None,
        };
        Self {
            queue: queue.into(),
            watch: OnceLock::new(),
            context: context.clone(),
            serial: MADE.fetch_add(1, Ordering::Relaxed) + 1,
            state: Mutex::new(state),
            finished: AtomicU64::new(0),
        }
    }

    /// # Safety
    ///
    /// As for [`Queue::submit`]. The caller learns when the operation is over from a later tick.
    pub unsafe fn submit(&self, op: Op, arguments: &[u8]) -> Result<()> {
        let mut state = lock(&self.state);
        self.record_owed_mark(&mut state);
        // SAFETY: the caller keeps the operation's memory allocated and free of conflicts until its
        // tick is over.
        unsafe { self.issue(&mut state, op, arguments) }
    }

    /// Submits a transfer so brief that a run of them may share one mark. Gives its tick.
    ///
    /// # Safety
    ///
    /// As for [`submit`](Self::submit).
    pub unsafe fn submit_brief(&self, transfer: Transfer) -> Result<u64> {
        let mut state = lock(&self.state);
        // SAFETY: the caller keeps both sides of the transfer allocated and free of conflicts until
        // its tick is over.
        unsafe { self.issue(&mut state, Op::Transfer(transfer), &[]) }.map(|()| state.issued)
    }

    /// # Safety
    ///
    /// As for [`submit`](Self::submit).
    unsafe fn issue(&self, state: &mut State, op: Op, arguments: &[u8]) -> Result<()> {
        self.context.fail_if_simulated(ErrorKind::Driver)?;
        if let Op::Transfer(transfer) = &op {
            self.count(transfer);
        } else if let Op::Appended(list) = &op {
            // The elements are counted when the host learns how many there were.
            self.count(&Transfer::linear(
                Direction::Download,
                list.to,
                list.from,
                size_of::<u64>(),
            ));
        } else if let Op::Scatter(edits) = &op {
            let bytes = edits.count * size_of::<Patch>();
            self.count(&Transfer::linear(
                Direction::Upload,
                edits.to,
                edits.patches,
                bytes,
            ));
        }
        state.issued += 1;
        let Some(batch) = &mut state.deferred else {
            // SAFETY: the submitter keeps the memory until this tick is over, which no mark shows
            // before the operation has run.
            return unsafe { self.queue.submit(&op, arguments) };
        };
        batch.ops.push(op);
        batch.arguments.extend_from_slice(arguments);
        Ok(())
    }

    fn count(&self, transfer: &Transfer) {
        let counters = self.context.counters();
        let (transfers, bytes) = match transfer.direction {
            Direction::Upload => (&counters.uploads, &counters.uploaded_bytes),
            Direction::Download => (&counters.downloads, &counters.downloaded_bytes),
            Direction::FromContext(_) => return,
        };
        transfers.add(1);
        bytes.add(transfer.bytes * transfer.rows);
    }

    /// The tick of the last operation, such that waiting for it waits for nothing later.
    pub fn mark(&self) -> u64 {
        let mut state = lock(&self.state);
        state.mark_owed = true;
        if state.shared {
            self.record_owed_mark(&mut state);
        }
        state.issued
    }

    /// Like [`mark`](Self::mark), but waiting for it may also wait for what others queue later.
    pub fn mark_later(&self) -> u64 {
        let mut state = lock(&self.state);
        state.mark_owed = true;
        state.issued
    }

    /// Marks what has been queued so far, without putting that off.
    pub fn mark_now(&self) {
        let mut state = lock(&self.state);
        state.mark_owed = true;
        self.record_owed_mark(&mut state);
    }

    pub fn last_tick(&self) -> u64 {
        lock(&self.state).issued
    }

    /// Whether nothing has been queued after `tick`, and nothing can have been unseen.
    pub fn is_last(&self, tick: u64) -> bool {
        let state = lock(&self.state);
        tick > 0 && tick >= state.issued && !state.shared && state.deferred.is_none()
    }

    /// A marked tick that also covers what others have queued through the raw handle.
    pub fn mark_foreign_work(&self) -> u64 {
        lock(&self.state).issued += 1;
        self.mark()
    }

    /// Notes that others may queue work through the raw handle from now on.
    pub fn share(&self) {
        let mut state = lock(&self.state);
        if !std::mem::replace(&mut state.shared, true) {
            self.record_owed_mark(&mut state);
        }
    }

    /// Queues all that was held back, since others are about to use the raw handle.
    pub fn expect_foreign_work(&self) {
        let mut state = lock(&self.state);
        self.flush(&mut state);
        self.record_owed_mark(&mut state);
    }

    fn record_owed_mark(&self, state: &mut State) {
        if state.mark_owed && state.deferred.is_none() {
            // If this fails, whoever needs the mark tries again and reports it.
            let _ = self.covering(state, state.issued);
        }
    }

    /// The earliest mark that covers `tick`, made now if there is none.
    fn covering(&self, state: &mut State, tick: u64) -> Result<Mark> {
        if state.marks.back().is_some_and(|last| last.tick >= tick) {
            return Ok(state.marks[state.marks.partition_point(|mark| mark.tick < tick)]);
        }
        self.flush(state);
        if state.marks.len() == EVENTS {
            // Learn what the oldest mark can tell before it is reused; the middle one tells more.
            for mark in [state.marks[EVENTS / 2], state.marks[0]] {
                if !self.is_known_done(state.marks[0].tick) {
                    self.poll(mark)?;
                }
            }
            state.marks.pop_front();
        }
        let mark = Mark {
            tick: state.issued,
            event: state
                .marks
                .back()
                .map_or(0, |last| (last.event + 1) % EVENTS),
        };
        self.queue.record(mark.event)?;
        state.marks.push_back(mark);
        state.mark_owed = false;
        Ok(mark)
    }

    #[inline]
    pub fn is_known_done(&self, tick: u64) -> bool {
        self.finished.load(Ordering::Acquire) >= tick
    }

    /// It is `fetch_max` spelt out, since ThreadSanitizer does not see that one, and would report races.
    fn note_finished(&self, tick: u64) {
        let raise = |known| (known < tick).then_some(tick);
        let _ = (self.finished).fetch_update(Ordering::Release, Ordering::Relaxed, raise);
    }

    fn poll(&self, mark: Mark) -> Result<bool> {
        let passed = self.queue.has_passed(mark.event)?;
        if passed {
            self.note_finished(mark.tick);
        }
        Ok(passed)
    }

    /// Whether `tick` is over, if it is the last and unmarked, so that the queue itself can tell.
    fn poll_unmarked(&self, tick: u64) -> Result<Option<bool>> {
        let mut state = lock(&self.state);
        if tick < state.issued || !state.mark_owed || state.shared || state.deferred.is_some() {
            return Ok(None);
        }
        let idle = self.queue.is_idle()?;
        if idle {
            self.note_finished(tick);
            state.mark_owed = false;
        }
        Ok(Some(idle))
    }

    pub(super) fn follow(&self, other: &Self, tick: u64) -> Result<()> {
        other.context.failure().check()?;
        let is_covered =
            |(serial, followed): (u64, u64)| serial == other.serial && followed >= tick;
        if other.is_known_done(tick) || is_covered(lock(&self.state).followed) {
            return Ok(());
        }
        // The two locks are never held together, so streams may follow each other from two threads.
        let mark = other.covering(&mut lock(&other.state), tick)?;
        let mut state = lock(&self.state);
        self.record_owed_mark(&mut state);
        // The wait takes a tick, so that a later tick stands for the followed work too.
        state.issued += 1;
        self.context.counters().stream_waits.add(1);
        self.queue.follow(&*other.queue, mark.event)?;
        state.followed = (other.serial, mark.tick);
        Ok(())
    }

    pub fn is_deferring(&self) -> bool {
        lock(&self.state).deferred.is_some()
    }

    /// Starts to gather operations in `batch`, unless that is being done already.
    pub(super) fn defer(&self, batch: Batch) -> bool {
        let mut state = lock(&self.state);
        self.record_owed_mark(&mut state);
        let idle = state.deferred.is_none();
        state.deferred.get_or_insert(batch);
        idle
    }

    /// Stops gathering and queues the operations, as the bundle that `choose` has for them, if any.
    ///
    /// Returns them and whether the bundle was used, or nothing if they had to be queued earlier.
    pub(super) fn resume<'b>(
        &self,
        choose: impl FnOnce(&Batch) -> Option<&'b dyn Bundle>,
    ) -> Option<(Batch, bool)> {
        let mut state = lock(&self.state);
        let batch = state.deferred.take()?;
        // SAFETY: the bundle holds the batch's operations, for which their submitters vouched.
        let bundled =
            choose(&batch).is_some_and(|bundle| unsafe { bundle.submit(&*self.queue) }.is_ok());
        if !bundled {
            self.submit_each(&batch);
        }
        self.record_owed_mark(&mut state);
        Some((batch, bundled))
    }

    fn flush(&self, state: &mut State) {
        if let Some(batch) = state.deferred.take() {
            self.submit_each(&batch);
        }
    }

    fn submit_each(&self, batch: &Batch) {
        for (op, arguments) in Op::with_arguments(&batch.ops, &batch.arguments) {
            // SAFETY: its submitter vouched for it until its tick is over, which no mark shows yet.
            if let Err(error) = unsafe { self.queue.submit(op, arguments) } {
                // Mirrors already count on this operation, so none of them can be trusted.
                return self
                    .context
                    .failure()
                    .set(error.during("a graph's operation failed"));
            }
        }
    }

    /// What the stream's Rust kernels need beside their arguments.
    pub(crate) fn watch(&self) -> Result<&Watch> {
        Watch::get_or_make(&self.watch, &self.context, &self.queue)
    }

    /// The address of the totals for reductions, which are ready for the next launch.
    pub(crate) fn totals(&self) -> Result<usize> {
        // SAFETY: no kernel that uses the totals has been queued, and they last until the stream is idle.
        let zero_word = |address| unsafe { self.submit(Op::Word { address, value: 0 }, &[]) };
        self.watch()?.totals(zero_word)
    }

    /// Whether the work up to `tick` is over, however it ended.
    pub(super) fn is_over(&self, tick: u64) -> Result<bool> {
        if self.is_known_done(tick) {
            return Ok(true);
        }
        match self.poll_unmarked(tick)? {
            Some(over) => Ok(over),
            None => self.poll(self.mark_for(tick)?),
        }
    }

    /// Blocks until it is.
    pub(super) fn block_until(&self, tick: u64) -> Result<()> {
        let mut start = None;
        while !self.is_known_done(tick)
            && self.poll_unmarked(tick)? == Some(false)
            && start.get_or_insert_with(Instant::now).elapsed() < POLL_TIME
        {}
        if !self.is_known_done(tick) {
            let mark = self.mark_for(tick)?;
            self.queue.wait(mark.event)?;
            self.note_finished(mark.tick);
        }
        Ok(())
    }

    fn mark_for(&self, tick: u64) -> Result<Mark> {
        self.covering(&mut lock(&self.state), tick)
    }
}
