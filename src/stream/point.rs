//! A place in a stream's work, and the ways to wait for it.

use super::Stream;
use super::panics::Panics;
use crate::Result;

/// A place in a stream's work.
#[derive(Clone)]
pub(crate) struct Point {
    pub stream: Stream,
    pub tick: u64,
}

impl Point {
    /// Whether the device says that the work has yet to end, in success or failure.
    pub fn is_pending(&self) -> bool {
        self.stream.0.is_over(self.tick) == Ok(false)
    }

    /// Whether the work is over and succeeded.
    pub fn is_done(&self) -> Result<bool> {
        let done = self.stream.0.is_over(self.tick)?;
        self.stream.context().failure().check()?;
        if done {
            self.report_panics()?;
        }
        Ok(done)
    }

    /// Blocks until the work is over, and reports whether it succeeded.
    pub fn wait(&self) -> Result<()> {
        self.wait_until_over()?;
        self.stream.context().failure().check()?;
        self.report_panics()
    }

    /// Blocks until the work is over, however it ended. An error means that this cannot be shown.
    pub fn wait_until_over(&self) -> Result<()> {
        self.stream.0.block_until(self.tick)
    }

    /// Reports the panics of the context's kernels, now that the work is over.
    #[inline]
    fn report_panics(&self) -> Result<()> {
        let panics = self.stream.context().attached::<Panics>();
        panics.report(self.stream.0.watch.get().map(|watch| (&**watch, self.tick)))
    }
}

impl Stream {
    /// Blocks until everything queued so far is done.
    pub fn synchronize(&self) -> Result<()> {
        self.point(self.0.mark_foreign_work()).wait()
    }

    pub(crate) fn point(&self, tick: u64) -> Point {
        Point {
            stream: self.clone(),
            tick,
        }
    }

    /// Makes later work on this stream wait for `point`, without blocking the host.
    pub(crate) fn follow(&self, point: &Point) -> Result<()> {
        if self.is(&point.stream) {
            Ok(())
        } else {
            self.0.follow(&point.stream.0, point.tick)
        }
    }
}
