//! The spares of one kind of memory, by size and by age.

use std::collections::{BTreeMap, BTreeSet};

use super::Allocation;

/// The spare allocations in one kind of memory.
#[derive(Default)]
pub(super) struct FreeList {
    /// By a serial number that rises with each arrival.
    spares: BTreeMap<u64, Allocation>,
    /// The [fit](Allocation::fit) and serial number of each.
    fits: BTreeSet<((bool, usize), u64)>,
    arrivals: u64,
    pub spare_bytes: usize,
    pub limit_bytes: usize,
    pub used_bytes: usize,
    pub peak_used_bytes: usize,
    /// How many allocations are in use.
    pub used: usize,
    pub hits: u64,
    pub misses: u64,
}

impl FreeList {
    pub fn new(limit_bytes: usize) -> Self {
        Self {
            limit_bytes,
            ..Self::default()
        }
    }

    pub fn put(&mut self, allocation: Allocation) {
        self.arrivals += 1;
        self.used -= 1;
        self.used_bytes -= allocation.bytes;
        self.spare_bytes += allocation.bytes;
        self.fits.insert((allocation.fit(), self.arrivals));
        self.spares.insert(
            self.arrivals,
            Allocation {
                recycled: true,
                ..allocation
            },
        );
    }

    /// The smallest spare that holds `bytes`, unless it is over an eighth larger.
    pub fn take_fit(&mut self, as_pages: bool, bytes: usize) -> Option<Allocation> {
        let most = bytes.saturating_add(bytes / 8);
        let fits = ((as_pages, bytes), 0)..=((as_pages, most), u64::MAX);
        let fit = self.fits.range(fits).next().copied();
        self.hits += u64::from(fit.is_some());
        self.misses += u64::from(fit.is_none());
        self.remove(fit?.1)
    }

    /// One that exceeds the limit by itself, or else the oldest.
    pub fn take_least_useful(&mut self) -> Option<Allocation> {
        let too_large = [false, true].into_iter().find_map(|as_pages| {
            let fits =
                ((as_pages, self.limit_bytes), u64::MAX)..=((as_pages, usize::MAX), u64::MAX);
            self.fits.range(fits).next_back()
        });
        match too_large {
            Some(&(_, serial)) => self.remove(serial),
            None => self.remove(*self.spares.first_key_value()?.0),
        }
    }

    fn remove(&mut self, serial: u64) -> Option<Allocation> {
        let spare = self.spares.remove(&serial)?;
        self.fits.remove(&(spare.fit(), serial));
        self.spare_bytes -= spare.bytes;
        Some(spare)
    }
}
