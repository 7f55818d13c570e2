//! Making a [`Loan`], and ending it.

use std::sync::Arc;

use super::loan::Loan;
use super::retired::Retired;
use super::{Access, Part, Twin};
use crate::memory::Block;
use crate::{Result, Stream};

/// The borrower's side of a loan. Dropping it ends the loan after the work that is then on its
/// stream, and never blocks.
pub(crate) struct Borrowed {
    loan: Arc<Loan>,
    stream: Stream,
    /// Shared with the mirror, which may go first.
    memory: Option<Arc<Block>>,
}

impl Twin {
    /// Lends a part of a buffer to the work that is queued on `stream` from now on. Gives its address.
    pub fn lend(
        &mut self,
        part: Part,
        access: Access,
        stream: &Stream,
    ) -> Result<(usize, Borrowed)> {
        let (index, bytes) = self.ready_part(part, stream)?;
        let buffer = &self.buffers[index];
        if access == Access::Write {
            buffer.check_writable()?;
        }
        self.check_sent(Some((index, &bytes)))?;
        if let Some(other) =
            (self.hazards.loans_against(access)).find(|loan| loan.overlaps(index, &bytes))
        {
            return Err(other.refusal());
        }
        self.hazards.order_beside_loans(stream, access)?;
        stream.timeline().expect_foreign_work();
        let address = buffer.device_address() + bytes.start;
        let borrowed = Borrowed {
            loan: Arc::new(Loan::new(&buffer.layout.name, index, bytes.clone(), access)),
            stream: stream.clone(),
            memory: buffer.device.as_ref().map(|region| region.block.clone()),
        };
        self.hazards.record_loan(borrowed.loan.clone());
        if access == Access::Write {
            self.note_device_write(index, bytes);
        }
        Ok((address, borrowed))
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        let end = self
            .stream
            .point(self.stream.timeline().mark_foreign_work());
        self.loan.close(end.clone());
        Retired::new(vec![end], self.memory.take());
    }
}
