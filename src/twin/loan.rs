//! Lending a buffer of the device twin to another library, for longer than one call.
//!
//! A loan is a borrow whose end is known only at run time. While it is out, the mirror refuses what
//! a Rust borrow of that buffer would rule out. When it is back, its end is one more use that later
//! work follows.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::ledger::{Key, Ledger};
use super::retired::Retired;
use super::{Access, Part, Scope, Twin};
use crate::backend::{Direction, Op, Space, Transfer};
use crate::memory::{Block, Region};
use crate::sync::lock;
use crate::{Error, ErrorKind, Result, Stream};

/// The borrower's side of a loan, or its copy. Dropping it ends the loan after the work that is then on
/// its stream, and never blocks.
pub(crate) struct Loan {
    loan: Option<(Arc<Mutex<Ledger>>, Key, Access)>,
    stream: Stream,
    /// Shared with the mirror, which may go first.
    memory: Option<Arc<Block>>,
}

impl Loan {
    pub fn is_copy(&self) -> bool {
        self.loan.is_none()
    }
}

impl Twin {
    /// Refuses an access to a scope that a loan forbids.
    #[inline]
    pub(super) fn check_loans(&self, scope: Scope, access: Access) -> Result<()> {
        self.check_loans_of(scope, &(0..usize::MAX), access)
    }

    /// The same, for only some bytes of one slot.
    #[inline]
    pub(super) fn check_loans_of(
        &self,
        scope: Scope,
        bytes: &Range<usize>,
        access: Access,
    ) -> Result<()> {
        let ledger = self
            .hazards
            .loans
            .0
            .as_ref()
            .filter(|_| scope.start < scope.end);
        let Some(slot) = ledger.and_then(|ledger| lock(ledger).conflict(scope, bytes, access))
        else {
            return Ok(());
        };
        let name = &self.plan.slots[slot].name;
        let message = format!(
            "{name} is lent as a tensor: drop that first, with all its views in the other library"
        );
        Err(Error::new(ErrorKind::Lent, message))
    }

    /// Lends a part of a buffer to the work that is queued on `stream` from now on. Gives its address.
    pub fn lend(&mut self, part: Part, access: Access, stream: &Stream) -> Result<(usize, Loan)> {
        let (place, index, bytes) = self.begin_run(part, access, stream)?;
        stream.timeline().expect_foreign_work();
        let ledger = self.hazards.loans.0.get_or_insert_default().clone();
        let mut entries = lock(&ledger);
        entries.serial += 1;
        let key = (place.scope.start, bytes.start, entries.serial);
        // An empty loan excludes nothing, and in the ledger it would hide the one before it.
        if !bytes.is_empty() {
            entries.out(access).insert(key, bytes.end);
        }
        drop(entries);
        if access == Access::Write {
            self.note_written(&place, false);
        }
        let buffer = &self.buffers[index];
        let borrowed = Loan {
            loan: Some((ledger, key, access)),
            stream: stream.clone(),
            memory: buffer.device.as_ref().map(|region| region.block.clone()),
        };
        Ok((buffer.device_address() + bytes.start, borrowed))
    }

    /// Like [`lend`](Self::lend), for a copy of the part, which the borrower has to itself.
    pub fn lend_copy(&mut self, part: Part, stream: &Stream) -> Result<(usize, Loan)> {
        let (place, index, bytes) = self.begin_run(part, Access::Read, stream)?;
        let buffer = &self.buffers[index];
        let copy = Region::new(
            &self.context,
            Space::Device,
            bytes.len(),
            buffer.layout.align,
        )?;
        let (address, from) = (copy.address(), buffer.device_address() + bytes.start);
        let borrowed = Loan {
            loan: None,
            stream: stream.clone(),
            memory: Some(copy.block),
        };
        if !bytes.is_empty() {
            let direction = Direction::FromContext(self.context.backend().handle());
            let transfer = Op::Transfer(Transfer::linear(direction, address, from, bytes.len()));
            // SAFETY: the stream is ordered to read the part, which is recorded below, and `borrowed`
            // keeps the new memory until the stream has passed this.
            unsafe { stream.timeline().submit(transfer, &[]) }?;
            (self.hazards).record(stream, stream.timeline().mark(), place.scope, Access::Read);
        }
        stream.timeline().expect_foreign_work();
        Ok((address, borrowed))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let end = self
            .stream
            .point(self.stream.timeline().mark_foreign_work());
        if let Some((ledger, key, access)) = &self.loan {
            let mut ledger = lock(ledger);
            ledger.out(*access).remove(key);
            ledger
                .returned
                .push((end.clone(), Scope::slot(key.0), *access));
        }
        Retired::new(vec![end], self.memory.take());
    }
}
