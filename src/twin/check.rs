//! Making sure that what came from the device is a valid value of its type.

use std::ops::Range;
use std::sync::Mutex;

use super::Ranges;
use crate::sync::{exclusive, lock};
use crate::{Error, ErrorKind, Result, staging};

pub(crate) fn invalid_value(name: &str, cause: Error) -> Error {
    Error::new(ErrorKind::InvalidValue, format!("{name} holds {cause}"))
}

/// The error for an element that holds `cause`. A row of a level has no name of its own.
#[cold]
pub(super) fn invalid_element(buffer: Option<&str>, index: usize, cause: Error) -> Error {
    match buffer {
        Some(name) => invalid_value(&format!("element {index} of {name}"), cause),
        None => invalid_value(&format!("a buffer whose element {index}"), cause),
    }
}

/// The units of a buffer that are not known to be valid, counted from the first that is shown.
pub(crate) struct Check<'c> {
    /// A row of a level has no name of its own.
    pub(super) name: Option<&'c str>,
    pub(super) shown: Range<usize>,
    /// `None` for all that are shown.
    pub(super) unchecked: Option<&'c Ranges>,
    /// About how many bytes a unit takes, with its rows.
    pub(super) unit_bytes: usize,
}

impl Check<'_> {
    /// The error for a buffer that holds `cause`, with the buffer's name if it has one.
    pub fn name_error(&self, cause: Error) -> Error {
        match self.name {
            Some(name) => invalid_value(name, cause),
            None => cause,
        }
    }

    /// The same, for only the first `len` units.
    pub fn first(self, len: usize) -> Self {
        Self {
            shown: self.shown.start..self.shown.end.min(self.shown.start + len),
            ..self
        }
    }

    /// Tests each unit, and reports the first that fails. `column` names what is tested of it.
    #[inline]
    pub fn each(
        &self,
        column: Option<&str>,
        test: impl Fn(usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let start = self.shown.start;
        let find = |units: Range<usize>| {
            units
                .into_iter()
                .try_for_each(|unit| test(unit - start).map_err(|cause| (unit, cause)))
        };
        let outcome = match self.unchecked {
            None => find(self.shown.clone()),
            Some(unchecked) => (unchecked.within(self.shown.clone()))
                .try_for_each(|units| self.find_on_threads(units, &find)),
        };
        outcome.map_err(|(index, cause)| match (self.name, column) {
            (Some(name), Some(column)) => invalid_value(
                &format!("element {index} of column `{column}` of {name}"),
                cause,
            ),
            (name, _) => invalid_element(name, index, cause),
        })
    }

    fn find_on_threads(
        &self,
        units: Range<usize>,
        find: &(dyn Fn(Range<usize>) -> Found + Sync),
    ) -> Found {
        let mut first: Mutex<Found> = Mutex::new(Ok(()));
        staging::for_units(units.len(), self.unit_bytes, |some| {
            if let Err(found) = find(units.start + some.start..units.start + some.end) {
                let mut first = lock(&first);
                if first
                    .as_ref()
                    .err()
                    .is_none_or(|earlier| found.0 < earlier.0)
                {
                    *first = Err(found);
                }
            }
        });
        std::mem::replace(exclusive(&mut first), Ok(()))
    }
}

type Found = Result<(), (usize, Error)>;
