//! The record of a mirror's loans, which it shares with its borrowers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::{Access, Scope};
use crate::stream::Point;
use crate::sync::lock;

/// The slot and the first byte of a loan, and a serial number that tells it from others there.
pub(super) type Key = (usize, usize, u64);

/// What the mirror and its borrowers both know.
#[derive(Default)]
pub(super) struct Ledger {
    /// Where each loan that is out ends. Those for writing do not overlap.
    pub writing: BTreeMap<Key, usize>,
    pub reading: BTreeMap<Key, usize>,
    pub serial: u64,
    pub returned: Vec<(Point, Scope, Access)>,
}

impl Ledger {
    pub fn out(&mut self, access: Access) -> &mut BTreeMap<Key, usize> {
        match access {
            Access::Read => &mut self.reading,
            Access::Write => &mut self.writing,
        }
    }

    /// The slot of a loan that forbids this access to some bytes of a scope.
    pub fn conflict(&self, scope: Scope, bytes: &Range<usize>, access: Access) -> Option<usize> {
        let keys = (scope.start, 0, 0)..(scope.end.checked_sub(1)?.max(scope.start), bytes.end, 0);
        let overlaps = |&(_, &end): &(&Key, &usize)| end > bytes.start;
        let writer = self
            .writing
            .range(keys.clone())
            .next_back()
            .filter(overlaps);
        let reader = || self.reading.range(keys).find(overlaps);
        let found = if access == Access::Write {
            writer.or_else(reader)
        } else {
            writer
        };
        found.map(|(key, _)| key.0)
    }
}

/// A mirror's loans. Most have none.
#[derive(Default)]
pub(super) struct Loans(pub Option<Arc<Mutex<Ledger>>>);

impl Loans {
    #[inline]
    pub fn take_returned(&mut self, mut each: impl FnMut(Point, Scope, Access)) {
        let Some(ledger) = &self.0 else { return };
        let mut ledger = lock(ledger);
        (ledger.returned.drain(..)).for_each(|(end, scope, access)| each(end, scope, access));
        if ledger.writing.is_empty() && ledger.reading.is_empty() {
            drop(ledger);
            self.0 = None;
        }
    }
}
