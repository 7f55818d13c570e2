//! Making the pinned twin current before the host reads it.
//!
//! That takes up to two waits: for the kernels that wrote, and for the download. The mirror is not
//! locked during either, and each can be awaited as well as waited for.

use std::sync::{Mutex, MutexGuard};

use smallvec::SmallVec;

use super::{Access, Buffer, HEADER, Part, Place, Twin};
use crate::schema::{Holds, Role};
use crate::staging::PARALLEL_BYTES;
use crate::stream::Point;
use crate::sync::lock;
use crate::{Completion, Result};

/// What the host is about to do with a part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// To read its plain values.
    Values,
    /// To read all that has a pinned twin.
    View,
    /// To write that. An output shows nothing then, so it is not fetched.
    Edit,
    /// To copy it into an ordinary value, which reads some buffers straight from the device.
    Load,
    /// The same, from a task, which would rather await a whole download than block on its pieces.
    Await,
}

impl Need {
    #[inline]
    fn fetches(self, place: &Place, index: usize, buffer: &Buffer) -> bool {
        match self {
            Self::Values => index == HEADER,
            Self::View | Self::Await => true,
            Self::Edit => buffer.layout.role != Role::Output,
            Self::Load => index == HEADER || place.window.is_some() || !buffer.is_streamed(),
        }
    }
}

impl Buffer {
    /// Whether a load fetches the buffer itself, copying each piece out as it arrives.
    pub(super) fn is_streamed(&self) -> bool {
        let (layout, bytes) = (self.layout, self.extent.bytes());
        let is_plain = layout.is_linear && layout.holds == Holds::Values && layout.parent.is_none();
        is_plain
            && !layout.checked
            && bytes >= PARALLEL_BYTES
            && self.unfetched.gaps(0..bytes).next().is_none()
    }
}

/// Blocks until the host may do what it needs to, and gives the mirror locked.
#[inline]
pub(crate) fn lock_current(
    twin: &Mutex<Twin>,
    part: Part,
    need: Need,
) -> Result<MutexGuard<'_, Twin>> {
    loop {
        let mut guard = lock(twin);
        let Some(pending) = guard.fetch_step(part, need)? else {
            return Ok(guard);
        };
        drop(guard);
        pending.wait()?;
    }
}

/// Awaits all that [`lock_current`] would block on.
pub(crate) async fn await_current(twin: &Mutex<Twin>, part: Part, need: Need) -> Result<()> {
    while let Some(pending) = { lock(twin).fetch_step(part, need) }? {
        pending.await?;
    }
    Ok(())
}

impl Twin {
    /// Queues what can be queued, and gives what must end before the next call. `None` means that the
    /// part is current in the pinned twin, and that no transfer stands in the host's way.
    pub(super) fn fetch_step(&mut self, part: Part, need: Need) -> Result<Option<Completion>> {
        self.context.failure().check()?;
        let place = self.locate(part)?;
        let scope = place.scope;
        self.check_complete(scope)?;
        self.check_loans(scope, Access::Read)?;
        let mut pending = SmallVec::<[Point; 4]>::new();
        let wanted = |index, buffer: &Buffer| need.fetches(&place, index, buffer);
        if self.has_unfetched(&place, wanted) {
            let own = self.hazards.last_writer(scope);
            pending.extend(self.hazards.work(scope, Access::Read));
            pending.extend(self.hazards.transfers(scope, Access::Write));
            // Behind the writer, the download starts without a round trip to the host. Any other stream
            // of the user's may hold later work, and the shared one must never wait.
            if own
                .as_ref()
                .is_some_and(|own| pending.iter().all(|point| point.stream.is(own)))
            {
                pending.clear();
            }
            if pending.is_empty() {
                let stream = own.map_or_else(|| self.transfer_stream(), Ok)?;
                self.download(&place, &stream, wanted)?;
                self.context.counters().implicit_transfers.add(1);
            }
        }
        if matches!(need, Need::Load | Need::Await) && pending.is_empty() {
            self.ready_device_reads(&place, &mut pending)?;
        }
        let access = if need == Need::Edit {
            Access::Write
        } else {
            Access::Read
        };
        pending.extend(self.hazards.transfers(scope, access));
        if pending.is_empty() {
            self.report_suspects(scope)?;
        }
        Ok((!pending.is_empty()).then(|| Completion::new(pending)))
    }

    #[inline]
    fn has_unfetched(&self, place: &Place, wanted: impl Fn(usize, &Buffer) -> bool) -> bool {
        if place.scope.is_whole() {
            let mut all = self.buffers.iter().enumerate();
            return all
                .any(|(index, buffer)| !buffer.unfetched.is_empty() && wanted(index, buffer));
        }
        self.pieces(place).iter().any(|(index, bytes)| {
            let buffer = &self.buffers[*index];
            buffer.unfetched.overlaps(bytes) && wanted(*index, buffer)
        })
    }

    /// Sees to it that the buffers which a load reads from the device are there, and lists their writers.
    fn ready_device_reads(
        &mut self,
        place: &Place,
        pending: &mut SmallVec<[Point; 4]>,
    ) -> Result<()> {
        for index in self.plan.buffers_of(place.scope) {
            let buffer = &self.buffers[index];
            let scope = super::Scope::slot(buffer.layout.slot);
            // Scratch is read only through its own part, and may have no memory yet.
            let is_unplaced = buffer.device_bytes < buffer.extent.bytes();
            match buffer.layout.role {
                Role::Scratch
                    if self.buffer_of(place.scope).is_none() || place.scope.is_whole() =>
                {
                    continue;
                }
                role if role.is_pinned() && !buffer.is_streamed() => continue,
                role if !role.is_pinned() && is_unplaced => {
                    pending.extend(self.hazards.work(super::Scope::WHOLE, Access::Write));
                    if pending.is_empty() {
                        let stream = self.transfer_stream()?;
                        self.send(scope, &stream)?;
                    }
                }
                _ => {}
            }
            pending.extend(self.hazards.work(scope, Access::Read));
        }
        Ok(())
    }
}
