//! The values of one particle, across the joined files.

use std::borrow::Cow;

use crate::error::{Result, ensure};
use crate::records::{Field, Kind};
use crate::star::finite;

/// A field of one of the files, known to have the expected type and length.
#[derive(Clone, Copy)]
pub struct Column {
    pub label: &'static str,
    pub(super) field: Field,
    pub(super) member: usize,
    pub(super) row_bytes: usize,
}

/// One particle's record in each file.
#[derive(Clone, Copy)]
pub struct Row<'t> {
    pub(super) records: &'t [Vec<u8>],
    pub(super) index: usize,
}

impl Column {
    pub fn kind(self) -> Kind {
        self.field.kind
    }

    pub fn items(self) -> usize {
        self.field.items
    }

    /// One of the runs of `items` numbers, or the only one.
    pub fn part(self, index: usize, items: usize) -> Self {
        let parts = self.field.items / items;
        Self {
            field: self.field.part(index.min(parts - 1), parts),
            ..self
        }
    }
}

impl<'t> Row<'t> {
    fn record(self, column: Column) -> &'t [u8] {
        &self.records[column.member][self.index * column.row_bytes..]
    }

    /// Text as it is, and a number as a person would write it.
    pub fn label(self, column: Column) -> Cow<'t, [u8]> {
        column.field.label(self.record(column))
    }

    /// One number of a field, finite or not.
    pub fn number(self, column: Column, item: usize) -> f64 {
        column.field.number(self.record(column), item)
    }

    /// One number of a field of integers.
    pub fn integer(self, column: Column, item: usize) -> i128 {
        column.field.integer(self.record(column), item)
    }

    pub fn text(self, column: Column) -> Cow<'t, [u8]> {
        column.field.text(self.record(column))
    }

    /// An identifier, which may be too large for a float.
    pub fn identifier(self, column: Column) -> u64 {
        column.field.bits(self.record(column), 0)
    }

    /// A finite number.
    pub fn item(self, column: Column, item: usize) -> Result<f64> {
        finite(column.label, column.field.number(self.record(column), item))
    }

    pub fn items<const N: usize>(self, column: Column) -> Result<[f64; N]> {
        let mut items = [0.0; N];
        for (index, item) in items.iter_mut().enumerate() {
            *item = self.item(column, index)?;
        }
        Ok(items)
    }

    /// A size. Zero is cryoSPARC's "not known".
    pub fn known(self, column: Option<Column>) -> Result<Option<f64>> {
        Ok(Some(self.number_or(column, 0.0)?).filter(|&size| size != 0.0))
    }

    pub fn number_or(self, column: Option<Column>, default: f64) -> Result<f64> {
        column.map_or(Ok(default), |column| self.item(column, 0))
    }

    /// A whole number that is not negative.
    pub fn count(self, column: Column, item: usize) -> Result<u32> {
        let value = self.item(column, item)?;
        ensure!(
            f64::from(value as i32) == value && value >= 0.0,
            "{} is {value}, but must be a whole number from 0 to {}",
            column.label,
            i32::MAX
        );
        Ok(value as u32)
    }

    pub fn any(self, column: Column, test: impl Fn(f64) -> bool) -> bool {
        (0..column.field.items).any(|item| test(column.field.number(self.record(column), item)))
    }
}
