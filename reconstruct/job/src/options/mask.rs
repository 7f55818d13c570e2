//! The options of `relion_mask_create`.

use std::ops::RangeInclusive;

use cumirror_formats::limits::MAX_SIDE;
use cumirror_fourier::mask::MOST_VOXELS;

use super::ranges::{ANGSTROM, PIXEL_SIZE_ANGSTROM};
use super::rules::{Number, Switch, Volume, if_positive, optional, unless_minus_one};
use crate::grids::MapSource;

const PLACES: RangeInclusive<f64> = -1e6..=1e6;

declare_options! {
    /// How a mask is made. Distances are in voxels.
    pub struct MaskOptions {
        "The mask" => {
            /// The map's pixel size [default: from its header]
            angpix: Option<f64> = None => unless_minus_one(Number("Å", PIXEL_SIZE_ANGSTROM));
            /// First filter the map to this resolution
            lowpass: Option<f64> = None => if_positive(Number("Å", ANGSTROM));
            /// Start from the voxels with at least this density [default: found from the map, and printed]
            ini_threshold: Option<f32> = None => optional(Number("DENSITY", -1e30..=1e30));
            /// Add the voxels that are less than this far away; a negative distance shrinks
            extend_inimask: f64 = 0.0 => Number("VOXELS", -MOST_VOXELS..=MOST_VOXELS);
            /// Add a raised-cosine edge of this width
            width_soft_edge: f64 = 0.0 => Number("VOXELS", 0.0..=MOST_VOXELS);
            /// Write 1 minus the mask
            invert: bool = false => Switch;
            /// Keep only the middle of the box along z
            helix: bool = false => Switch;
            /// The share of the box that `helix` keeps
            z_percentage: f64 = 0.3 => Number("SHARE", 0.001..=1.0);
        }
        "A second map" => {
            /// Keep only the voxels that reach the threshold in this map too
            and: Option<MapSource> = None => optional(Volume);
            /// Add the voxels that reach the threshold in this map
            or: Option<MapSource> = None => optional(Volume);
            /// Take away the voxels that reach the threshold in this map
            and_not: Option<MapSource> = None => optional(Volume);
            /// Add the voxels that do not reach the threshold in this map
            or_not: Option<MapSource> = None => optional(Volume);
        }
        "A ball" => {
            /// Start from a ball or a shell, and not from a map
            denovo: bool = false => Switch;
            /// The box of the ball's mask
            box_size: Option<usize> = None => unless_minus_one(Number("N", 2..=MAX_SIDE));
            /// The radius of the ball's hollow
            inner_radius: f64 = 0.0 => Number("VOXELS", 0.0..=1e6);
            /// The ball's radius
            outer_radius: f64 = 99999.0 => Number("VOXELS", 0.0..=1e6);
            /// The ball's centre along x, from the centre of the box
            center_x: f64 = 0.0 => Number("VOXELS", PLACES);
            /// The ball's centre along y
            center_y: f64 = 0.0 => Number("VOXELS", PLACES);
            /// The ball's centre along z
            center_z: f64 = 0.0 => Number("VOXELS", PLACES);
        }
    }
}
