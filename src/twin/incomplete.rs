//! Fields that hold no whole value, because a copy into them failed or panicked half-way.
//!
//! Every use of such a field is refused, until it is replaced.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{Scope, Twin};
use crate::{Error, ErrorKind, Result};

impl Twin {
    pub(super) fn slots(&self, scope: Scope) -> Range<usize> {
        scope.start..scope.end.min(self.plan.slots.len())
    }

    #[inline]
    pub(super) fn mark_incomplete(&mut self, scope: Scope) {
        self.incomplete.add(self.slots(scope));
    }

    /// Notes that all of a scope has been replaced.
    #[inline]
    pub(super) fn mark_complete(&mut self, scope: Scope) {
        self.incomplete.remove(self.slots(scope));
        *self.adapter_panicked.get_mut() &= !scope.is_whole();
        self.forget_suspects(scope);
    }

    #[inline]
    pub(super) fn check_complete(&self, scope: Scope) -> Result<()> {
        if !self.suspects.is_empty() {
            self.check_suspects(scope)?;
        }
        if self.adapter_panicked.load(Relaxed) {
            let message =
                "an adapter panicked part-way through an edit: replace the value, with `copy_from`";
            return Err(Error::new(ErrorKind::Incomplete, message));
        } else if self.incomplete.is_empty() {
            return Ok(());
        }
        let Some(slots) = self.incomplete.within(self.slots(scope)).next() else {
            return Ok(());
        };
        let name = &self.plan.slots[slots.start].name;
        let message = format!(
            "an earlier copy into {name} failed part-way: replace it, with `copy_from` or its part's `set`"
        );
        Err(Error::new(ErrorKind::Incomplete, message))
    }
}
