//! The functions of an attached profiler.

use std::ffi::{c_char, c_int};

/// A profiler's `nvtxRangePushA` and `nvtxRangePop`, which any thread may call at any time.
pub(super) struct Profiler {
    pub push: unsafe extern "C" fn(*const c_char) -> c_int,
    pub pop: unsafe extern "C" fn() -> c_int,
}
