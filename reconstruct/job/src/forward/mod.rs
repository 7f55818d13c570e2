//! The jobs that turn a map into images: `project` and `subtract`.
#![allow(missing_docs, reason = "each field is the option of that name")]

mod edits;
mod frame;
mod grey_scale;
mod originals;
mod project;
mod projectors;
mod recentred;
mod reference;
mod revert;
mod stacks;
mod subtract;

pub use edits::Noise;
pub use project::{Poses, Projection};
pub use reference::Reference;
pub use revert::revert;
pub use subtract::{Centre, Subtraction};
