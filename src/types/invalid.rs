//! What is said of bytes that are no value of their type.

use std::fmt;

use crate::{Error, ErrorKind};

pub(super) const CHECKED: &str = "the values were checked when the view was made";

#[cold]
pub(super) fn invalid(cause: String) -> Error {
    Error::new(ErrorKind::InvalidValue, cause)
}

/// The error for a number that names no variant of the enum `T`.
#[cold]
pub fn invalid_variant<T>(number: impl fmt::Display) -> Error {
    invalid(format!(
        "{number}, which is no variant of `{}`",
        std::any::type_name::<T>()
    ))
}
