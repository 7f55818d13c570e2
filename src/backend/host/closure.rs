//! A Rust closure as a kernel.

use std::any::TypeId;

use crate::backend::Function;
use crate::{Error, LaunchShape, Result};

type Body = dyn Fn(&LaunchShape, &[u8]) + Send + Sync;

/// A Rust closure as a kernel.
pub(crate) struct Closure {
    /// The identity and name of the tuple that `body` unpacks from its bytes.
    pub types: (TypeId, &'static str),
    pub body: Box<Body>,
}

impl Function for Closure {
    fn admit(&self, _shape: &LaunchShape, _sizes: &[u32], types: (TypeId, &str)) -> Result<()> {
        if types.0 == self.types.0 {
            return Ok(());
        }
        Err(Error::invalid_argument(format!(
            "the closure takes `{}`, but was given `{}`",
            self.types.1, types.1
        )))
    }
}
