//! What is in flight on a mirror's memory.
//!
//! An upload writes the device twin and a download reads it, so `writer` and `readers` between
//! them cover all work but that of other libraries on lent memory. They also put all of a mirror's transfers in one order, which is why the
//! last upload and the last download stand for the earlier ones.

use std::sync::Arc;

use smallvec::SmallVec;

use super::loan::Loan;
use super::retired::Retired;
use crate::stream::Point;
use crate::{Result, Stream};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

#[derive(Default)]
pub(crate) struct Hazards {
    writer: Option<Point>,
    /// Since `writer`: at most one for each stream, and each ordered after `writer`.
    readers: SmallVec<[Point; 2]>,
    upload: Option<Point>,
    download: Option<Point>,
    /// The last [`upkeep`](Self::upkeep) since `writer`. It is among the `readers` too.
    upkeep: Option<Point>,
    /// Those that are out, and those that are back while the borrower's work may still be running.
    loans: Vec<Arc<Loan>>,
    retired: Vec<Retired>,
}

impl Hazards {
    /// Orders later work on `stream` after the work that it conflicts with, unless a loan forbids it.
    #[inline]
    pub fn order(&self, stream: &Stream, access: Access) -> Result<()> {
        // `upkeep` is among the readers, and a stream keeps its own order.
        let own = |point: &Point| point.stream.is(stream);
        if self.loans.is_empty() && self.writer.iter().all(own) && self.readers.iter().all(own) {
            return Ok(());
        }
        self.check_loans(access)?;
        self.order_beside_loans(stream, access)
    }

    /// As [`order`](Self::order), for work on bytes that no loan which is out forbids.
    pub fn order_beside_loans(&self, stream: &Stream, access: Access) -> Result<()> {
        let conflicting = self.loans.iter().filter(|loan| loan.excludes(access));
        conflicting
            .filter_map(|loan| loan.end())
            .try_for_each(|end| stream.follow(end))?;
        self.upkeep
            .iter()
            .try_for_each(|upkeep| stream.follow(upkeep))?;
        if !self.readers.iter().any(|reader| reader.stream.is(stream)) {
            self.writer
                .iter()
                .try_for_each(|writer| stream.follow(writer))?;
        }
        if access == Access::Write {
            self.readers
                .iter()
                .try_for_each(|reader| stream.follow(reader))?;
        }
        Ok(())
    }

    /// The loans that are out and forbid this access.
    pub fn loans_against(&self, access: Access) -> impl Iterator<Item = &Arc<Loan>> {
        self.loans
            .iter()
            .filter(move |loan| loan.excludes(access) && loan.end().is_none())
    }

    pub fn check_loans(&self, access: Access) -> Result<()> {
        self.loans_against(access)
            .next()
            .map_or(Ok(()), |loan| Err(loan.refusal()))
    }

    pub fn record_loan(&mut self, loan: Arc<Loan>) {
        self.loans
            .retain(|loan| !loan.end().is_some_and(|end| end.is_done() == Ok(true)));
        self.loans.push(loan);
    }

    /// Records work that was queued after a successful [`order`](Self::order).
    #[inline]
    pub fn record(&mut self, stream: &Stream, tick: u64, access: Access) {
        if access == Access::Write {
            self.readers.clear();
            self.upkeep = None;
            self.loans.clear();
            advance(&mut self.writer, stream, tick);
        } else if let Some(reader) = self
            .readers
            .iter_mut()
            .find(|reader| reader.stream.is(stream))
        {
            reader.tick = reader.tick.max(tick);
        } else {
            self.readers.retain(|reader| !reader.is_known_done());
            self.readers.push(stream.point(tick));
        }
    }

    /// Orders and records `work`, which renews what is derived from the device twin, such as its
    /// descriptors. It follows all earlier work and precedes all later work, as a write would. But it
    /// changes no field, so a reader may do it while loans and other readers are under way.
    pub fn upkeep(&mut self, stream: &Stream, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.order_beside_loans(stream, Access::Write)?;
        let result = work();
        let tick = stream.timeline().mark_later();
        self.record(stream, tick, Access::Read);
        advance(&mut self.upkeep, stream, tick);
        result
    }

    /// Records that work up to `tick` reads the pinned twin.
    pub fn record_upload(&mut self, stream: &Stream, tick: u64) {
        advance(&mut self.upload, stream, tick);
    }

    pub fn order_download(&self, stream: &Stream) -> Result<()> {
        self.order(stream, Access::Read)?;
        self.download
            .iter()
            .try_for_each(|download| stream.follow(download))
    }

    pub fn record_download(&mut self, stream: &Stream, tick: u64) {
        self.record(stream, tick, Access::Read);
        advance(&mut self.download, stream, tick);
    }

    /// What the host must wait for before it reads the pinned twin.
    pub fn download(&self) -> Option<&Point> {
        self.download.as_ref()
    }

    /// What the host must wait for before it writes the pinned twin.
    pub fn transfers(&self) -> impl Iterator<Item = &Point> {
        self.upload.iter().chain(&self.download)
    }

    /// Blocks until the host may write the pinned twin.
    pub fn wait_for_transfers(&self) -> Result<()> {
        self.upload.iter().try_for_each(Point::wait)?;
        self.download.iter().try_for_each(Point::wait)
    }

    pub fn all(&self) -> impl Iterator<Item = &Point> {
        let returned = self.loans.iter().filter_map(|loan| loan.end());
        self.writer.iter().chain(&self.readers).chain(returned)
    }

    pub fn are_at_rest(&self) -> Result<bool> {
        if !self.retired.is_empty() || !self.loans.is_empty() {
            return Ok(false);
        }
        for point in self.writer.iter().chain(&self.readers) {
            if !point.is_done()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Drops `memory` when all the work recorded so far is over. It never blocks.
    pub fn retire(&mut self, memory: impl Send + 'static) {
        self.retired.retain(Retired::is_held);
        let retired = Retired::new(self.all().cloned().collect(), memory);
        self.retired.extend(Some(retired).filter(Retired::is_held));
    }

    /// Frees the retired memory now, after waiting for the work that uses it.
    pub fn free_retired(&mut self) {
        self.retired.drain(..).for_each(Retired::free);
    }
}

#[inline]
fn advance(point: &mut Option<Point>, stream: &Stream, tick: u64) {
    match point {
        Some(point) if point.stream.is(stream) => point.tick = point.tick.max(tick),
        _ => *point = Some(stream.point(tick)),
    }
}
