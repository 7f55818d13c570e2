//! Image stacks and maps, in the MRC and Spider formats.

mod detect;
mod fit;
mod label;
mod layout;
mod map_header;
mod maps;
mod mrc;
mod spider;
mod stack;
mod stack_writer;
mod statistics;
mod tilt_image;

pub use detect::is_images;
pub use fit::{CALIBRATION_TOLERANCE, read_mask_onto};
pub use label::label_mrc;
pub use map_header::{MapHeader, Origin};
pub use maps::{
    MapFormat, map_side, read_map, read_volume, write_map, write_map_like, write_volume,
};
pub use stack::{Stack, StackReader};
pub use stack_writer::StackWriter;
pub use tilt_image::TiltImageFile;
