//! From particles to maps: all at once, or in batches.

mod accumulation;
mod estimate;
mod finishing;
mod job;
mod overlap;
mod plan;
mod queue;
mod summary;

pub use accumulation::Accumulation;
pub use estimate::Estimate;
pub use job::{Finished, Reconstruction};
pub use plan::Plan;
