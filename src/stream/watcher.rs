//! The one thread that polls for all pending futures.
//!
//! A stream callback would wait for work queued after the point, hold the stream up, and never run
//! once the context has failed.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError, mpsc};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use super::Point;
use crate::sync::{lock, wait_while};
use crate::{Error, Result};

const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// The pause between polls grows with the wait, so a long one costs little and ends only a little late.
fn pause_after(waited: Duration) -> Duration {
    (waited / 32).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

struct Watcher {
    /// By rising ticket, so the youngest is last.
    entries: Vec<Entry>,
    tickets: u64,
    started: bool,
    /// The thread will poll again within the shortest pause, so a new entry need not wake it.
    polls_soon: bool,
}

struct Entry {
    ticket: u64,
    since: Instant,
    point: Point,
    waker: Waker,
}

static WATCHER: Mutex<Watcher> = Mutex::new(Watcher {
    entries: Vec::new(),
    tickets: 0,
    started: false,
    polls_soon: false,
});
static ENTRY_ADDED: Condvar = Condvar::new();

thread_local! {
    static IS_WATCHER: Cell<bool> = const { Cell::new(false) };
}

/// Drops `value` here or, if this is the watcher's thread, on one that is kept for that.
pub(super) fn drop_off_watcher(value: impl Send + 'static) {
    static DROPPER: LazyLock<mpsc::Sender<Box<dyn Send>>> = LazyLock::new(|| {
        let (sender, values) = mpsc::channel();
        let drop_each = move || {
            for value in values {
                // One destructor's panic must not leak all later values.
                let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(value)));
            }
        };
        // Without the thread a send fails, which drops the value where it is.
        let _ = (thread::Builder::new().name("cumirror-dropper".into())).spawn(drop_each);
        sender
    });
    if IS_WATCHER.get() {
        let _ = DROPPER.send(Box::new(value));
    }
}

/// Has the watcher wake `waker` when `point` is no longer pending. Returns a ticket for [`withdraw`].
pub(super) fn watch(point: Point, waker: Waker) -> Result<u64> {
    let mut watcher = lock(&WATCHER);
    if !watcher.started {
        let thread = thread::Builder::new()
            .name("cumirror-watcher".into())
            .spawn(wake_forever);
        thread.map_err(|cause| Error::io("cannot start the thread that wakes futures", cause))?;
        watcher.started = true;
    }
    watcher.tickets += 1;
    let ticket = watcher.tickets;
    watcher.entries.push(Entry {
        ticket,
        since: Instant::now(),
        point,
        waker,
    });
    if !std::mem::replace(&mut watcher.polls_soon, true) {
        ENTRY_ADDED.notify_one();
    }
    Ok(ticket)
}

pub(super) fn withdraw(ticket: u64) {
    let mut watcher = lock(&WATCHER);
    let found = (watcher.entries).binary_search_by_key(&ticket, |entry| entry.ticket);
    // Dropped outside the lock: a waker's destructor may drop other completions.
    let _entry = found.map(|index| watcher.entries.remove(index));
    drop(watcher);
}

fn wake_forever() {
    IS_WATCHER.set(true);
    let mut ended = Vec::with_capacity(64);
    loop {
        let mut watcher = wait_while(&ENTRY_ADDED, lock(&WATCHER), |watcher| {
            watcher.polls_soon = !watcher.entries.is_empty();
            !watcher.polls_soon
        });
        ended.extend((watcher.entries).extract_if(.., |entry| !entry.point.is_pending()));
        if let Some(youngest) = watcher.entries.last().filter(|_| ended.is_empty()) {
            let pause = pause_after(youngest.since.elapsed());
            watcher.polls_soon = pause == SHORTEST_PAUSE;
            let woken = ENTRY_ADDED.wait_timeout(watcher, pause);
            watcher = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        drop(watcher);
        for Entry { point, waker, .. } in ended.drain(..) {
            // The last stream of a context takes the context along, and frees its cache.
            if let Some(timeline) = Arc::into_inner(point.stream.0) {
                drop_off_watcher(timeline);
            }
            // One executor's panic must not silence the futures of all others.
            let _ = panic::catch_unwind(AssertUnwindSafe(|| waker.wake()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_of_ten_seconds_takes_few_polls() {
        let waits = std::iter::successors(Some(Duration::ZERO), |&t| Some(t + pause_after(t)));
        let polls = waits.take_while(|waited| waited.as_secs() < 10).count();
        assert!(polls < 2200, "{polls}");
    }
}
