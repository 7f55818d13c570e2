//! From results to files, which appear whole and together, or not at all.

mod destination;
mod local;
mod maps;
mod names;
mod tables;

pub use destination::{Destination, Written};
pub use maps::{Outcome, Saved, Saving};
pub use names::{
    CURVES, DIRECTIONS, Deposit, Files, HalfNames, Layout, LocalFiles, MERGED_NAME, Naming, REPORT,
    with_infix, with_suffix,
};
pub use tables::{Sources, write_curves, write_deposit, write_directions};
