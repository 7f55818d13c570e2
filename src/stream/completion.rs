//! Polling, waiting for and awaiting queued work.

use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll};

use smallvec::SmallVec;

use super::{Point, Stream, watcher};
use crate::Result;

/// The end of some queued work: poll it, wait for it, or `.await` it on any executor.
///
/// It borrows nothing and guards nothing, so it may be dropped or forgotten at any time.
#[must_use = "this only observes the work; poll it, wait for it or await it"]
pub struct Completion {
    points: SmallVec<[Point; 4]>,
    /// Its entry with the watcher, once it has been polled as a future.
    ticket: Option<u64>,
}

impl Stream {
    /// The end of everything queued so far, to poll, wait for or await.
    pub fn completion(&self) -> Completion {
        Completion::new([self.point(self.0.mark_foreign_work())])
    }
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
            watcher::withdraw(ticket);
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
        self.ticket = Some(watcher::watch(point.clone(), task.waker().clone())?);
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
