//! What is in flight on a mirror's memory, scope by scope.
//!
//! An upload writes the device twin and reads the pinned one, and a download does the opposite. So the
//! uses of the device twin cover all work, but for that of other libraries on loans that are still out.

use smallvec::SmallVec;

use super::ledger::Loans;
use super::retired::Retired;
use super::{Access, Scope};
use crate::stream::Point;
use crate::{Result, Stream};

/// One stream's work on one scope.
#[derive(Clone)]
struct Use {
    stream: Stream,
    scope: Scope,
    /// The tick of its last write, or 0.
    written: u64,
    /// The tick of its last read or write.
    used: u64,
}

/// The work on one side of a mirror that later work may have to follow.
#[derive(Default)]
struct Uses(SmallVec<[Use; 2]>);

impl Uses {
    /// The streams and ticks that this access must follow, unless they are known to be over.
    #[inline]
    fn conflicts(&self, scope: Scope, access: Access) -> impl Iterator<Item = (&Stream, u64)> {
        let overlapping = self.0.iter().filter(move |it| it.scope.overlaps(scope));
        let ticks = overlapping.map(move |it| match access {
            Access::Read => (&it.stream, it.written),
            Access::Write => (&it.stream, it.used),
        });
        ticks.filter(|(stream, tick)| !stream.timeline().is_known_done(*tick))
    }

    #[inline]
    fn points(&self, scope: Scope, access: Access) -> impl Iterator<Item = Point> {
        self.conflicts(scope, access)
            .map(|(stream, tick)| stream.point(tick))
    }

    /// Orders later work on `stream` after the work that it conflicts with.
    #[inline]
    fn order(&mut self, stream: &Stream, scope: Scope, access: Access) -> Result<()> {
        // A stream keeps its own order.
        if self.0.iter().all(|it| it.stream.is(stream)) {
            return Ok(());
        }
        self.points(scope, access)
            .try_for_each(|point| stream.follow(&point))?;
        // From here on the stream stands for what it has followed. Only now is that so: by the time its
        // work is recorded, another thread may have added a use that it has not followed.
        let before = self.0.len();
        self.0
            .retain(|it| access == Access::Read || it.stream.is(stream) || !scope.covers(it.scope));
        if self.0.len() < before {
            self.record(stream, stream.timeline().last_tick(), scope, access);
        }
        Ok(())
    }

    /// Records the work on the slot `from` for the slot `to` as well.
    fn share(&mut self, from: usize, to: usize) {
        let (from, to) = (Scope::slot(from), Scope::slot(to));
        let lacking = (self.0.iter()).filter(|it| it.scope.covers(from) && !it.scope.covers(to));
        for it in lacking.cloned().collect::<SmallVec<[Use; 2]>>() {
            self.record(&it.stream, it.used, to, Access::Read);
            self.record(&it.stream, it.written, to, Access::Write);
        }
    }

    #[inline]
    fn record(&mut self, stream: &Stream, tick: u64, scope: Scope, access: Access) {
        let written = if access == Access::Write { tick } else { 0 };
        match self
            .0
            .iter_mut()
            .find(|it| it.stream.is(stream) && it.scope == scope)
        {
            Some(own) => (own.written, own.used) = (own.written.max(written), own.used.max(tick)),
            None => {
                self.0
                    .retain(|it| !it.stream.timeline().is_known_done(it.used));
                self.0.push(Use {
                    stream: stream.clone(),
                    scope,
                    written,
                    used: tick,
                });
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Hazards {
    device: Uses,
    pinned: Uses,
    pub(super) loans: Loans,
    retired: Vec<Retired>,
}

impl Hazards {
    /// The work on the device twin, with that on the loans which have come back.
    #[inline]
    fn device(&mut self) -> &mut Uses {
        (self.loans).take_returned(|end, scope, access| {
            self.device.record(&end.stream, end.tick, scope, access)
        });
        &mut self.device
    }

    /// Orders later work on `stream` to use the device twin.
    #[inline]
    pub fn order(&mut self, stream: &Stream, scope: Scope, access: Access) -> Result<()> {
        self.device().order(stream, scope, access)
    }

    /// Records work that was queued after a successful [`order`](Self::order).
    #[inline]
    pub fn record(&mut self, stream: &Stream, tick: u64, scope: Scope, access: Access) {
        self.device.record(stream, tick, scope, access);
    }

    /// Orders and records `work`, which renews what is derived from a scope of the device twin, such as
    /// its descriptors. It is ordered as a write. But it changes no field, so a reader may do it.
    pub fn renew_derived(
        &mut self,
        stream: &Stream,
        scope: Scope,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.order(stream, scope, Access::Write)?;
        let result = work();
        self.record(stream, stream.timeline().mark_later(), scope, Access::Write);
        result
    }

    /// Records that work up to `tick` reads the pinned twin.
    pub fn record_upload(&mut self, stream: &Stream, tick: u64, scope: Scope) {
        self.pinned.record(stream, tick, scope, Access::Read);
    }

    pub fn order_download(&mut self, stream: &Stream, scope: Scope) -> Result<()> {
        self.order(stream, scope, Access::Read)?;
        self.pinned.order(stream, scope, Access::Write)
    }

    pub fn record_download(&mut self, stream: &Stream, tick: u64, scope: Scope) {
        self.record(stream, tick, scope, Access::Read);
        self.pinned.record(stream, tick, scope, Access::Write);
    }

    /// What the host must wait for before this access to the pinned twin.
    #[inline]
    pub fn transfers(&self, scope: Scope, access: Access) -> impl Iterator<Item = Point> {
        self.pinned.points(scope, access)
    }

    /// Blocks until the host may write the pinned twin.
    #[inline]
    pub fn wait_for_transfers(&self, scope: Scope) -> Result<()> {
        self.transfers(scope, Access::Write)
            .try_for_each(|point| point.wait())
    }

    /// What work on the device twin must follow.
    pub fn work(&mut self, scope: Scope, access: Access) -> impl Iterator<Item = Point> {
        self.device().points(scope, access)
    }

    /// A stream whose last work wrote this scope, so that a download there waits for nothing else.
    pub fn last_writer(&mut self, scope: Scope) -> Option<Stream> {
        let is_last =
            |it: &&Use| it.scope.overlaps(scope) && it.stream.timeline().is_last(it.written);
        self.device()
            .0
            .iter()
            .find(is_last)
            .map(|it| it.stream.clone())
    }

    pub fn all(&mut self) -> impl Iterator<Item = Point> {
        self.device().0.iter().map(|it| it.stream.point(it.used))
    }

    pub fn are_at_rest(&mut self) -> Result<bool> {
        if !self.retired.is_empty() {
            return Ok(false);
        }
        for point in self.all() {
            if !point.is_done()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Counts the work on either of two slots for both, because their buffers are swapped. Such work goes
    /// on using the memory, which moves to the other slot, and the descriptor, which stays.
    pub fn swap(&mut self, a: usize, b: usize) {
        self.device();
        for uses in [&mut self.device, &mut self.pinned] {
            uses.share(a, b);
            uses.share(b, a);
        }
    }

    /// Drops `memory` when all the work recorded so far is over. It never blocks.
    pub fn retire(&mut self, memory: impl Send + 'static) {
        self.retired.retain(Retired::is_held);
        let retired = Retired::new(self.all().collect(), memory);
        self.retired.extend(Some(retired).filter(Retired::is_held));
    }

    /// Frees the retired memory now, after waiting for the work that uses it.
    pub fn free_retired(&mut self) {
        self.retired.drain(..).for_each(Retired::free);
    }
}
