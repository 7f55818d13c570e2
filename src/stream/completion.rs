//! Polling, waiting for and awaiting queued work.

use std::fmt;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex};
use std::task::{self, Poll, Waker};
use std::thread;
use std::time::Duration;

use smallvec::SmallVec;

use super::Point;
use crate::sync::{lock, wait_while};
use crate::{Error, Result};

/// The end of some queued work: poll it, wait for it, or `.await` it on any executor.
///
/// It borrows nothing and guards nothing, so it may be dropped or forgotten at any time.
#[must_use = "this only observes the work; poll it, wait for it or await it"]
pub struct Completion {
    points: SmallVec<[Point; 4]>,
    /// Its entry with the watcher, once it has been polled as a future.
    ticket: Option<u64>,
}

impl Completion {
    pub(crate) fn new(points: impl IntoIterator<Item = Point>) -> Self {
        Self {
            points: points.into_iter().collect(),
            ticket: None,
        }
    }

    /// Whether the work is done. Never blocks.
    pub fn is_done(&self) -> Result<bool> {
        Ok(self.first_pending()?.is_none())
    }

    /// Blocks until the work is done.
    pub fn wait(&self) -> Result<()> {
        self.points.iter().try_for_each(Point::wait)
    }

    fn first_pending(&self) -> Result<Option<&Point>> {
        for point in &self.points {
            if !point.is_done()? {
                return Ok(Some(point));
            }
        }
        Ok(None)
    }

    fn withdraw(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            // Dropped outside the lock: a waker's destructor may drop other completions.
            let _entry = take_entry(|entry| entry.ticket == ticket);
        }
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<()>> {
        self.withdraw();
        let Some(point) = self.first_pending()? else {
            return Poll::Ready(Ok(()));
        };
        self.ticket = Some(watch(point.clone(), task.waker().clone())?);
        Poll::Pending
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").finish_non_exhaustive()
    }
}

// One thread polls for all pending futures. A stream callback would wait for work queued after the
// point, hold the stream up, and never run once the context has failed.

const POLL_INTERVAL: Duration = Duration::from_micros(50);

struct Watcher {
    entries: Vec<Entry>,
    started: bool,
}

struct Entry {
    ticket: u64,
    point: Point,
    waker: Waker,
}

static WATCHER: Mutex<Watcher> = Mutex::new(Watcher {
    entries: Vec::new(),
    started: false,
});
static ENTRY_ADDED: Condvar = Condvar::new();
static TICKETS: AtomicU64 = AtomicU64::new(0);

/// Has the watcher wake `waker` when `point` is no longer pending.
pub(super) fn watch(point: Point, waker: Waker) -> Result<u64> {
    let mut watcher = lock(&WATCHER);
    if !watcher.started {
        let thread = thread::Builder::new()
            .name("cumirror-watcher".into())
            .spawn(wake_forever);
        thread.map_err(|cause| Error::io("cannot start the thread that wakes futures", cause))?;
        watcher.started = true;
    }
    let ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
    watcher.entries.push(Entry {
        ticket,
        point,
        waker,
    });
    ENTRY_ADDED.notify_one();
    Ok(ticket)
}

fn take_entry(wanted: impl FnMut(&Entry) -> bool) -> Option<Entry> {
    let mut watcher = lock(&WATCHER);
    let index = watcher.entries.iter().position(wanted)?;
    Some(watcher.entries.swap_remove(index))
}

fn wake_forever() {
    loop {
        drop(wait_while(&ENTRY_ADDED, lock(&WATCHER), |watcher| {
            watcher.entries.is_empty()
        }));
        match take_entry(|entry| !entry.point.is_pending()) {
            Some(Entry { point, waker, .. }) => {
                drop(point);
                // One executor's panic must not silence the futures of all others.
                let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| waker.wake()));
            }
            None => thread::sleep(POLL_INTERVAL),
        }
    }
}
