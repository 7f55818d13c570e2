//! cryoSPARC's particle tables.

mod files;
mod group;
mod optics;
mod particles;
mod poses;
mod row;
mod slots;

pub use files::{Block, FieldType, Joined};
pub use group::is_group;
pub use particles::{has_ctf, read};
