//! The flags of `mask`, which are those of `relion_mask_create`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use cumirror_formats::limits::MAX_SIDE;
use cumirror_fourier::mask::{Logic, MOST_VOXELS};

use super::common::ToolFlags;
use super::refuse_unless;
use super::values::{self, OrUnset, within, within_or_unset};
use crate::job::{Masking, Start};

const PLACES: RangeInclusive<f64> = -1e6..=1e6;
const OUTER_RADIUS: f64 = 99999.0;
const SHARE_OF_Z: f64 = 0.3;

#[derive(Args)]
#[command(group = ArgGroup::new("second").conflicts_with("denovo"))]
pub struct Flags {
    /// The map
    #[arg(
        long = "i",
        value_name = "MAP",
        required_unless_present = "denovo",
        conflicts_with = "denovo"
    )]
    map: Option<PathBuf>,
    /// The mask to write
    #[arg(long = "o", value_name = "MAP", default_value = "mask.mrc")]
    output: PathBuf,
    /// The map's pixel size [default: from its header]
    #[arg(long, value_name = "Å", value_parser = within_or_unset(values::PIXEL_SIZE_ANGSTROM))]
    angpix: Option<OrUnset<f64>>,
    /// First filter the map to this resolution
    #[arg(long, value_name = "Å", conflicts_with = "denovo", value_parser = values::angstrom_or_off)]
    lowpass: Option<OrUnset<f64>>,
    /// Start from the voxels with at least this density [default: found from the map, and printed]
    #[arg(long = "ini_threshold", value_name = "DENSITY", conflicts_with = "denovo", value_parser = within(-1e30..=1e30f32))]
    threshold: Option<f32>,
    /// Add the voxels that are less than this far away; a negative distance shrinks
    #[arg(long = "extend_inimask", value_name = "VOXELS", default_value = "0", value_parser = within(-MOST_VOXELS..=MOST_VOXELS))]
    extension: f64,
    /// Add a raised-cosine edge of this width
    #[arg(long = "width_soft_edge", value_name = "VOXELS", default_value = "0", value_parser = within(0.0..=MOST_VOXELS))]
    edge: f64,
    /// Write 1 minus the mask
    #[arg(long)]
    invert: bool,
    /// Keep only the middle of the box along z
    #[arg(long)]
    helix: bool,
    /// The share of the box that --helix keeps
    #[arg(long = "z_percentage", value_name = "SHARE", default_value_t = SHARE_OF_Z, value_parser = within(0.001..=1.0))]
    share_of_z: f64,

    /// Keep only the voxels that reach the threshold in this map too
    #[arg(
        long,
        value_name = "MAP",
        group = "second",
        help_heading = "A second map"
    )]
    and: Option<PathBuf>,
    /// Add the voxels that reach the threshold in this map
    #[arg(
        long,
        value_name = "MAP",
        group = "second",
        help_heading = "A second map"
    )]
    or: Option<PathBuf>,
    /// Take away the voxels that reach the threshold in this map
    #[arg(
        long = "and_not",
        value_name = "MAP",
        group = "second",
        help_heading = "A second map"
    )]
    and_not: Option<PathBuf>,
    /// Add the voxels that do not reach the threshold in this map
    #[arg(
        long = "or_not",
        value_name = "MAP",
        group = "second",
        help_heading = "A second map"
    )]
    or_not: Option<PathBuf>,

    #[command(flatten)]
    ball: BallFlags,
    #[command(flatten)]
    tool: ToolFlags,
}

#[derive(Args)]
#[command(next_help_heading = "A ball")]
struct BallFlags {
    /// Start from a ball or a shell, and not from a map
    #[arg(long, requires = "side")]
    denovo: bool,
    /// Its box
    #[arg(long = "box_size", value_name = "N", conflicts_with = "map", value_parser = within(2..=MAX_SIDE))]
    side: Option<usize>,
    /// The radius of its hollow
    #[arg(long = "inner_radius", value_name = "VOXELS", default_value = "0", value_parser = within(0.0..=1e6))]
    inner_radius: f64,
    /// Its radius
    #[arg(long = "outer_radius", value_name = "VOXELS", default_value_t = OUTER_RADIUS, value_parser = within(0.0..=1e6))]
    outer_radius: f64,
    /// Its place along x, from the centre of the box
    #[arg(long = "center_x", value_name = "VOXELS", default_value = "0", value_parser = within(PLACES))]
    x: f64,
    /// Along y
    #[arg(long = "center_y", value_name = "VOXELS", default_value = "0", value_parser = within(PLACES))]
    y: f64,
    /// Along z
    #[arg(long = "center_z", value_name = "VOXELS", default_value = "0", value_parser = within(PLACES))]
    z: f64,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let ball = &self.ball;
        let of_a_ball = [
            ("--inner_radius", ball.inner_radius != 0.0),
            ("--outer_radius", ball.outer_radius != OUTER_RADIUS),
            ("--center_x", ball.x != 0.0),
            ("--center_y", ball.y != 0.0),
            ("--center_z", ball.z != 0.0),
        ];
        refuse_unless(ball.denovo, "without --denovo", &of_a_ball)?;
        refuse_unless(
            !ball.denovo,
            "with --denovo",
            &[("--extend_inimask", self.extension != 0.0)],
        )?;
        refuse_unless(
            self.helix,
            "without --helix",
            &[("--z_percentage", self.share_of_z != SHARE_OF_Z)],
        )?;
        let seconds = [
            (Logic::And, &self.and),
            (Logic::Or, &self.or),
            (Logic::AndNot, &self.and_not),
            (Logic::OrNot, &self.or_not),
        ];
        let start = match &self.map {
            Some(path) => Start::Map {
                path,
                low_pass_angstrom: OrUnset::given(self.lowpass),
                threshold: self.threshold,
                second: seconds
                    .into_iter()
                    .find_map(|(logic, path)| Some((logic, path.as_deref()?))),
            },
            None => Start::Ball {
                side: ball.side.expect("clap requires --i or --box_size"),
                radii: ball.inner_radius..ball.outer_radius,
                centre: [ball.x, ball.y, ball.z],
            },
        };
        let masking = Masking {
            start,
            pixel_size_angstrom: OrUnset::given(self.angpix),
            extension: self.extension,
            edge: self.edge,
            share_of_z: self.helix.then_some(self.share_of_z),
            complement: self.invert,
            output: &self.output,
        };
        masking.run(&mut self.tool.start()?)
    }
}
