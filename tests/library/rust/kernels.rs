//! The kernels of these tests. `tools/build-ptx` makes `kernels.ptx` from them.

pub mod numbers;
pub mod teams;
pub mod tuned;
pub mod views;
