//! The Rust kernels that may have affected each field, and are not yet known to have ended well.
//!
//! Work passes the suspects of all that it reads on to all that it writes. If one of them turns out to
//! have panicked, those fields hold no whole value until they are replaced.

use smallvec::SmallVec;

use super::{Request, Scope, Twin, Writes};
use crate::stream::{Suspect, Verdict};
use crate::{Error, ErrorKind, Result};

/// The suspects of one launch or copy.
#[derive(Default)]
pub(crate) struct Suspects(SmallVec<[Suspect; 16]>);

impl Suspects {
    pub fn add(&mut self, suspect: &Suspect) {
        if !self.0.iter_mut().any(|known| known.absorb(suspect)) {
            self.0.push(suspect.clone());
        }
    }
}

impl Twin {
    /// Adds the suspects of what some work reads.
    #[inline]
    pub fn gather_suspects(&mut self, request: &Request<'_>, of_work: &mut Suspects) {
        if self.suspects.is_empty() || matches!(request.writes, Writes::Replaces) {
            return;
        }
        let slots = self.slots(request.part.scope);
        self.suspects.retain(|(slot, suspect)| {
            let is_cleared = slots.contains(slot) && matches!(suspect.verdict(), Verdict::Cleared);
            if slots.contains(slot) && !is_cleared {
                of_work.add(suspect);
            }
            !is_cleared
        });
    }

    /// Passes the suspects of some work on to the fields that it writes. This follows [`end`](Self::end).
    #[inline]
    pub fn spread_suspects(&mut self, request: &Request<'_>, of_work: &Suspects) {
        let parts = match request.writes {
            _ if of_work.0.is_empty() => return,
            Writes::Nothing => return,
            Writes::All | Writes::Replaces => std::slice::from_ref(&request.part),
            Writes::Only(parts) => parts,
        };
        for part in parts {
            for slot in self.slots(part.scope) {
                let is_written = match self.buffer_of(Scope::slot(slot)) {
                    Some(index) => !self.buffers[index].layout.role.is_read_only(),
                    None => request.by_pointer,
                };
                if is_written {
                    self.add_suspects(Scope::slot(slot), of_work);
                }
            }
        }
    }

    pub(super) fn add_suspects(&mut self, scope: Scope, suspects: &Suspects) {
        for slot in self.slots(scope) {
            for suspect in &suspects.0 {
                let mut own = self.suspects.iter_mut().filter(|(its, _)| *its == slot);
                if !own.any(|(_, known)| known.absorb(suspect)) {
                    self.suspects.push((slot, suspect.clone()));
                }
            }
        }
    }

    pub(super) fn forget_suspects(&mut self, scope: Scope) {
        let slots = self.slots(scope);
        self.suspects.retain(|(slot, _)| !slots.contains(slot));
    }

    pub(super) fn swap_suspects(&mut self, a: usize, b: usize) {
        for (slot, _) in self
            .suspects
            .iter_mut()
            .filter(|(slot, _)| [a, b].contains(slot))
        {
            *slot = a + b - *slot;
        }
    }

    /// Refuses a scope that a kernel may have affected whose panic has been reported.
    pub(super) fn check_suspects(&self, scope: Scope) -> Result<()> {
        let slots = self.slots(scope);
        for (slot, suspect) in self
            .suspects
            .iter()
            .filter(|(slot, _)| slots.contains(slot))
        {
            if let Verdict::Panicked(cause) = suspect.verdict() {
                let name = &self.plan.slots[*slot].name;
                let remedy = "replace it, with `copy_from` or its part's `set`";
                return Err(Error::new(
                    ErrorKind::Incomplete,
                    format!("{name} is incomplete, since {cause}: {remedy}"),
                ));
            }
        }
        Ok(())
    }

    /// Reports any panic that bears on a scope whose work is over, though no wait may have shown that.
    #[inline]
    pub(super) fn report_suspects(&self, scope: Scope) -> Result<()> {
        let slots = self.slots(scope);
        for (_, suspect) in self
            .suspects
            .iter()
            .filter(|(slot, _)| slots.contains(slot))
        {
            suspect.report()?;
        }
        self.check_suspects(scope)
    }
}
