//! The `mask` command.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail};
use cumirror_formats::{MapFormat, map_side, read_map};
use cumirror_fourier::mask::{Logic, Outline, ball, keep_middle};
use cumirror_fourier::{Error, Map};

use super::{Console, grids, to_stdout};
use crate::engine::require_memory;

/// What `relion_mask_create`'s flags ask for. Distances are in voxels.
pub struct Masking<'a> {
    pub start: Start<'a>,
    /// By default the map's, or 1 for a ball.
    pub pixel_size_angstrom: Option<f64>,
    pub extension: f64,
    pub edge: f64,
    pub share_of_z: Option<f64>,
    pub complement: bool,
    pub output: &'a Path,
}

/// The voxels that a mask grows from.
pub enum Start<'a> {
    Map {
        path: &'a Path,
        low_pass_angstrom: Option<f64>,
        /// By default, one that is found.
        threshold: Option<f32>,
        second: Option<(Logic, &'a Path)>,
    },
    Ball {
        side: usize,
        radii: Range<f64>,
        centre: [f64; 3],
    },
}

impl Masking<'_> {
    /// Writes the mask, and prints the threshold if it was found here.
    pub fn run(&self, console: &mut Console) -> Result<()> {
        MapFormat::of(self.output)?;
        let (side, inputs) = match self.start {
            Start::Map { path, second, .. } => (
                map_side(path)?,
                Vec::from_iter([path].into_iter().chain(second.map(|(_, path)| path))),
            ),
            Start::Ball { side, .. } => (side, Vec::new()),
        };
        let outputs = crate::outputs::prepare([self.output], &inputs)?;
        require_memory(grids::bytes_of_maps(inputs.len().max(1), side) + Outline::bytes(side))?;

        let (mut mask, found) = self.shape(console)?;
        if let Some(share) = self.share_of_z {
            keep_middle(&mut mask, share, self.edge);
        }
        if self.complement {
            mask.voxels
                .iter_mut()
                .for_each(|voxel| *voxel = 1.0 - *voxel);
        }
        console.print_notices();
        grids::write(&mask, self.output, &outputs)?;
        outputs.commit()?;
        if let Some(threshold) = found {
            to_stdout(format_args!("Threshold: {threshold}"))?;
        }
        console.wrote([self.output]);
        Ok(())
    }

    /// The mask with its soft edge, and the threshold if it was found here.
    fn shape(&self, console: &mut Console) -> Result<(Map, Option<f32>)> {
        match self.start {
            Start::Ball {
                side,
                ref radii,
                centre,
            } => {
                let size = self.pixel_size_angstrom.unwrap_or(1.0);
                match ball(side, size, radii.clone(), centre, self.edge) {
                    Err(Error::EmptyMask) => {
                        bail!("the mask is empty; check the radii and the centre")
                    }
                    mask => Ok((mask?, None)),
                }
            }
            Start::Map {
                path,
                low_pass_angstrom,
                threshold: given,
                second,
            } => {
                let mut map = read_map(path)?;
                let (side, header) = (map.side, map.pixel_size_angstrom);
                map.pixel_size_angstrom = self.pixel_size_angstrom.unwrap_or(header);
                let mut outline = match Outline::of(map, low_pass_angstrom, given) {
                    Err(error @ Error::NoParticle) => bail!(
                        "{}: {error}; give --ini_threshold, or --lowpass against the noise",
                        path.display()
                    ),
                    outline => outline?,
                };
                if let Some((logic, path)) = second {
                    outline =
                        outline.join(logic, &grids::read_on_grid(path, side, header, console)?)?;
                }
                let threshold = outline.threshold();
                match outline.grow(self.extension)?.into_mask(self.edge) {
                    Err(Error::EmptyMask) => bail!(
                        "the mask is empty at the threshold {threshold}; lower --ini_threshold, or raise --extend_inimask"
                    ),
                    mask => Ok((mask?, given.is_none().then_some(threshold))),
                }
            }
        }
    }
}
