//! The data that kernels read. The CPU engine reads the same types.
//!
//! Angles are in half turns, so that their range reduces exactly. A quadratic form `[a, b, c]`
//! stands for `a·kx² + b·kx·ky + c·ky²`, with `k` in pixels of an image's spectrum.

mod coefficients;
mod mirrored;
mod numbers;
mod shapes;
mod shell;
mod tasks;

pub use self::coefficients::*;
pub use self::mirrored::*;
pub use self::numbers::*;
pub use self::shapes::*;
pub use self::shell::Shell;
pub use self::tasks::*;
