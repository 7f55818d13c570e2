//! Lending a buffer of the device twin to another library, for longer than one call.
//!
//! A loan is a borrow whose end is known only at run time. While it is out, the mirror refuses what
//! a Rust borrow of its device twin would rule out. When it is back, its end is one more point that
//! later work follows.

use std::ops::Range;
use std::sync::OnceLock;

use super::Access;
use crate::stream::Point;
use crate::{Error, ErrorKind};

/// What the mirror and the borrower both know of a loan.
pub(crate) struct Loan {
    field: String,
    buffer: usize,
    bytes: Range<usize>,
    access: Access,
    /// The end of the borrower's work, once the loan is back.
    end: OnceLock<Point>,
}

impl Loan {
    pub(super) fn new(field: &str, buffer: usize, bytes: Range<usize>, access: Access) -> Self {
        Self {
            field: field.into(),
            buffer,
            bytes,
            access,
            end: OnceLock::new(),
        }
    }

    pub(super) fn overlaps(&self, buffer: usize, bytes: &Range<usize>) -> bool {
        self.buffer == buffer && self.bytes.start.max(bytes.start) < self.bytes.end.min(bytes.end)
    }

    pub(super) fn close(&self, end: Point) {
        self.end.get_or_init(|| end);
    }

    /// Whether the borrower's work and this access must not overlap.
    pub fn excludes(&self, access: Access) -> bool {
        self.access == Access::Write || access == Access::Write
    }

    pub fn end(&self) -> Option<&Point> {
        self.end.get()
    }

    pub fn refusal(&self) -> Error {
        let message = format!(
            "{} is lent as a tensor: drop that first, with all its views in the other library",
            self.field
        );
        Error::new(ErrorKind::Lent, message)
    }
}
