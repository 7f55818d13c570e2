//! Numbers that the kernels and their callers must agree on.

/// Declares each constant, and lists them all as C++.
macro_rules! shared_constants {
    ($($(#[$doc:meta])* $name:ident: $rust:ty as $cpp:literal = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: $rust = $value;)*

        /// The constants' C++ declarations.
        #[cfg(test)]
        pub(crate) fn declarations() -> String {
            [$(format!("constexpr {} {} = {:?};\n", $cpp, stringify!($name), $name)),*].concat()
        }
    };
}

shared_constants! {
    /// The threads of a block, unless a kernel says otherwise.
    THREADS: u32 as "int" = 256;
    /// The pixels that one thread unpacks.
    UNPACK_PIXELS_PER_THREAD: u32 as "int" = 8;
    /// The width of the soft edge with which a window is masked.
    WINDOW_EDGE_PIXELS: f32 as "float" = 5.0;
    /// The edge of a brick in insertion.
    BRICK_SIDE: i32 as "int" = 8;
    /// The warps of a block in insertion, each with a brick.
    SCATTER_WARPS: u32 as "int" = 4;
    /// The blocks of a scatter on one multiprocessor. Six fit Hopper's shared memory, but spill registers.
    SCATTER_BLOCKS: u32 as "int" = 5;
    /// How far past a brick pixels are looked for: more than rounding can move one.
    BRICK_SLACK: f32 as "float" = 0.02;
    /// Stands in for a step along a row that is too small to divide by.
    LEAST_STEP: f32 as "float" = 1e-7;
    /// The edge of a brick in projection and its adjoint: the most that static shared memory holds.
    SLICE_BRICK_SIDE: i32 as "int" = 16;
    /// The threads of a block in projection and its adjoint.
    SLICE_THREADS: u32 as "int" = 384;
    /// The rows of a view that one block takes for the gradient of its pose.
    GRADIENT_BAND_ROWS: u32 as "int" = 32;
    /// The sums that the gradient of a pose comes from: three for the rotation, two for the shift.
    GRADIENT_TERMS: u32 as "int" = 5;
    /// The entries in the table of the blob.
    BLOB_SAMPLES: usize as "int" = 2048;
    /// The window of the default blob, which has a kernel of its own.
    USUAL_BLOB_WINDOW: i32 as "int" = 4;
    /// The magnitude below which no CTF falls.
    LEAST_CTF: f32 as "float" = 1e-8;
    /// The columns, or the sections, that the final transform takes at a time.
    SLAB: i32 as "int" = 8;
    /// Weights are totalled in whole numbers, with the largest at their radius as this.
    WEIGHT_UNITS: f32 as "float" = 1_099_511_627_776.0;
    /// The least that iterative gridding divides a weight by.
    LEAST_BLURRED_WEIGHT: f32 as "float" = 1e-6;
}
