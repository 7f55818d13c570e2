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
