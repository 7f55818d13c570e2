//! What a `Mirrored<Batch>` should do, element by element and with no streams at all.

use std::ops::Range;

use cumirror::ErrorKind;

use crate::types::{Batch, checksum};

/// The fields that the random test uses. `count` is modelled as a buffer of one element.
pub const COUNT: usize = 0;
pub const SMALL: usize = 1;
pub const LARGE: usize = 2;
pub const EXTRA: usize = 3;

#[derive(Clone, Copy, Default)]
pub struct Cell {
    /// `None` after a copy between mirrors, which leaves the host's element unspecified.
    pub host: Option<u32>,
    pub unsent: bool,
    pub unfetched: bool,
}

#[derive(Clone, Default)]
pub struct Model {
    pub host: [Vec<Cell>; 4],
    pub device: [Vec<u32>; 4],
    pub host_has_extra: bool,
    pub device_has_extra: bool,
    pub incomplete: bool,
    /// A kernel may have changed `count`, or the other plain fields, through a pointer.
    pub unknown: [bool; 2],
    pub torn: Option<Tear>,
}

/// The twins that a failed copy has left with a mixture of two values.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Tear {
    Host,
    Both,
}

/// How the library should refuse the operation, if it should.
pub type Outcome = Result<(), ErrorKind>;

pub fn edited(value: u32) -> Cell {
    Cell {
        host: Some(value),
        unsent: true,
        unfetched: false,
    }
}

impl Model {
    pub fn new(batch: &Batch) -> Self {
        let fields = [
            &[batch.count][..],
            &batch.small,
            &batch.large,
            batch.extra.as_deref().unwrap_or(&[]),
        ];
        let host = fields.map(|field| field.iter().copied().map(edited).collect());
        Self {
            host,
            host_has_extra: batch.extra.is_some(),
            incomplete: true,
            ..Self::default()
        }
    }

    pub fn edit(&mut self, field: usize, range: Range<usize>, value: u32) {
        self.host[field][range]
            .iter_mut()
            .for_each(|cell| (cell.host, cell.unsent) = (Some(value), true));
    }

    pub fn check_whole(&self, tear: Tear) -> Outcome {
        if self.torn >= Some(tear) {
            Err(ErrorKind::Incomplete)
        } else {
            Ok(())
        }
    }

    fn check_no_conflict(&self) -> Outcome {
        if self
            .host
            .iter()
            .flatten()
            .any(|cell| cell.unsent && cell.unfetched)
        {
            Err(ErrorKind::Conflict)
        } else {
            Ok(())
        }
    }

    fn is_reshaped(&self) -> bool {
        self.host_has_extra != self.device_has_extra
            || (0..4).any(|field| self.host[field].len() != self.device[field].len())
    }

    fn send(&mut self, field: usize, index: usize) {
        let cell = &mut self.host[field][index];
        (self.device[field][index], cell.unsent) =
            (cell.host.expect("the test sends only known values"), false);
        self.unknown[0] &= field != COUNT;
    }

    fn fetch(&mut self, field: usize, index: usize) {
        self.host[field][index] = Cell {
            host: Some(self.device[field][index]),
            ..Cell::default()
        };
        self.unknown[0] &= field != COUNT;
    }

    /// What a copy to the device does before anything can fail.
    pub fn prefer_host(&mut self, force: bool) {
        self.host
            .iter_mut()
            .flatten()
            .for_each(|cell| cell.unfetched &= !(force && cell.unsent));
    }

    /// What a copy to the host does before anything can fail.
    pub fn prefer_device(&mut self, force: bool) {
        self.host
            .iter_mut()
            .flatten()
            .for_each(|cell| cell.unsent &= !(force && cell.unfetched));
    }

    /// What the upload of a part does before anything can fail. Says whether all the rest goes too.
    pub fn mark_unsent(&mut self, field: usize, range: Range<usize>) -> bool {
        self.host[field][range]
            .iter_mut()
            .for_each(|cell| (cell.unsent, cell.unfetched) = (true, false));
        self.incomplete || self.is_reshaped()
    }

    pub fn copy_to_device(&mut self, force: bool) -> Outcome {
        self.check_whole(Tear::Both)?;
        self.prefer_host(force);
        self.check_no_conflict()?;
        for field in 0..4 {
            self.device[field].resize(self.host[field].len(), 0);
            for index in 0..self.host[field].len() {
                if self.host[field][index].unsent {
                    self.send(field, index);
                }
            }
        }
        (self.device_has_extra, self.incomplete) = (self.host_has_extra, false);
        Ok(())
    }

    pub fn copy_to_host(&mut self, force: bool) -> Outcome {
        self.check_whole(Tear::Both)?;
        self.prefer_device(force);
        self.check_no_conflict()?;
        for field in 0..4 {
            for index in 0..self.host[field].len() {
                if self.host[field][index].unfetched {
                    self.fetch(field, index);
                }
            }
        }
        (self.unknown[1], self.torn) = (false, None);
        Ok(())
    }

    pub fn complete(&mut self) -> Outcome {
        self.check_whole(Tear::Both)?;
        if self.incomplete {
            self.copy_to_device(false)
        } else {
            Ok(())
        }
    }

    pub fn copy_part_to_device(
        &mut self,
        field: usize,
        range: Range<usize>,
        overwrite: bool,
    ) -> Outcome {
        self.check_whole(Tear::Host)?;
        let cells = &self.host[field][range.clone()];
        if !overwrite && cells.iter().any(|cell| cell.unfetched) {
            return Err(ErrorKind::Conflict);
        }
        if self.mark_unsent(field, range.clone()) {
            return self.copy_to_device(false);
        }
        range.for_each(|index| self.send(field, index));
        Ok(())
    }

    fn check_on_device(&self, field: usize, range: &Range<usize>) -> Outcome {
        if range.is_empty() || range.end <= self.device[field].len() {
            Ok(())
        } else {
            Err(ErrorKind::Conflict)
        }
    }

    pub fn copy_part_to_host(
        &mut self,
        field: usize,
        range: Range<usize>,
        overwrite: bool,
    ) -> Outcome {
        self.check_whole(Tear::Host)?;
        self.complete()?;
        if !overwrite
            && self.host[field][range.clone()]
                .iter()
                .any(|cell| cell.unsent)
        {
            return Err(ErrorKind::Conflict);
        }
        self.check_on_device(field, &range)?;
        range.for_each(|index| self.fetch(field, index));
        Ok(())
    }

    pub fn zero(&mut self, field: usize, range: Range<usize>) -> Outcome {
        self.complete()?;
        self.check_on_device(field, &range)?;
        for index in range {
            self.device[field][index] = 0;
            (
                self.host[field][index].unsent,
                self.host[field][index].unfetched,
            ) = (false, true);
        }
        self.unknown[0] &= field != COUNT;
        Ok(())
    }

    pub fn pass_by_value(&mut self) -> Outcome {
        self.complete()?;
        if self.unknown == [false; 2] {
            Ok(())
        } else {
            Err(ErrorKind::Conflict)
        }
    }

    /// A kernel that may write the fields `lent`, and adds `amount` to the fields `changed`.
    pub fn add(&mut self, lent: Range<usize>, changed: Range<usize>, amount: u32) {
        self.device[changed]
            .iter_mut()
            .flatten()
            .for_each(|value| *value = value.wrapping_add(amount));
        for field in lent {
            self.host[field]
                .iter_mut()
                .take(self.device[field].len())
                .for_each(|cell| cell.unfetched = true);
            self.unknown = self.unknown.map(|unknown| unknown || field == COUNT);
        }
    }

    pub fn copy_from_mirror(&mut self, source: &Self) {
        let stale = Cell {
            unfetched: true,
            ..Cell::default()
        };
        let host = std::array::from_fn(|field| vec![stale; source.device[field].len()]);
        *self = Self {
            host,
            host_has_extra: source.device_has_extra,
            torn: None,
            ..source.clone()
        };
    }

    /// What a kernel finds. The test keeps `enabled` and `mode` as `Batch::new` sets them.
    pub fn checksum(&self) -> u64 {
        let [count, small, large, extra] = &self.device;
        checksum(
            [count[0], 1, 1, self.device_has_extra.into()],
            [small, large, extra],
        )
    }

    pub fn assert_host(&self, batch: &Batch) {
        assert_eq!(batch.extra.is_some(), self.host_has_extra);
        for (field, (actual, expected)) in Self::new(batch).host.iter().zip(&self.host).enumerate()
        {
            assert_eq!(actual.len(), expected.len(), "field {field}");
            let wrong = actual
                .iter()
                .zip(expected)
                .position(|(actual, cell)| cell.host.is_some() && cell.host != actual.host);
            assert_eq!(wrong, None, "an element of field {field}");
        }
    }
}
