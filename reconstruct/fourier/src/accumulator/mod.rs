//! Sums that grow with each insertion, and the maps made from them.
//!
//! | Step | Modules |
//! |---|---|
//! | Check the views, order them and fit the work to the memory | `plan`, `schedule`, `budget`, `summary` |
//! | Make one or more passes over the images | `run`, `reconstruction`, `pass_runner`, `tracker` |
//! | Bring the images to a back end | `pipeline`, `feed`, `uploads`, `frames` |
//! | Keep the sums, and add up those of several processes | `sums`, `store`, `ranks` |
//! | Turn the sums into maps | `finish`, `maps` |

mod budget;
mod feed;
mod finish;
mod frames;
mod maps;
mod pass_runner;
mod pipeline;
mod plan;
mod ranks;
mod reconstruction;
mod run;
mod schedule;
mod store;
mod summary;
mod sums;
mod tracker;
mod uploads;

pub use self::finish::Maps;
pub use self::maps::GroupMaps;
pub use self::pass_runner::Inserted;
pub use self::plan::Plan;
pub use self::ranks::Ranks;
pub use self::reconstruction::Reconstruction;
pub use self::summary::PlanSummary;
pub use self::sums::Accumulator;
