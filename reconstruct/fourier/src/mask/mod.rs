//! Masks: the voxels above a threshold, grown, with a soft edge. The rules are RELION's.
//!
//! ```
//! use cumirror_fourier::mask::{Outline, ball};
//!
//! let map = ball(32, 1.5, 0.0..8.0, [0.0; 3], 4.0)?;
//! let outline = Outline::of(map, Some(15.0), None)?;
//! let mask = outline.grow(3.0)?.into_mask(6.0)?;
//! assert_eq!(mask.voxels[16 + 32 * (16 + 32 * 16)], 1.0);
//! # Ok::<(), cumirror_fourier::Error>(())
//! ```

mod distance;
mod threshold;

use std::f64::consts::PI;
use std::ops::Range;

use rayon::prelude::*;

use crate::error::{require, within};
use crate::memory::try_collect;
use crate::transform::{Transform, low_pass, squared_frequencies};
use crate::{Error, Map, Result};
use distance::FAR;

/// The most voxels by which an outline grows or shrinks, and the widest soft edge.
pub const MOST_VOXELS: f64 = distance::MOST_VOXELS;
const FILTER_EDGE_SHELLS: u32 = 2;

/// A set of voxels, from which a mask is made. Distances are between the voxels' centres.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The map that was outlined. The mask will overwrite its voxels.
    map: Map,
    /// Each voxel's squared distance from the set. Between steps it is 0 inside, and `FAR` outside.
    squares: Vec<i16>,
    threshold: f32,
}

/// How an outline is joined with that of a second map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    /// Inside both.
    And,
    /// Inside either.
    Or,
    /// Inside this, and outside the second.
    AndNot,
    /// Inside this, or outside the second.
    OrNot,
}

fn square(is_inside: bool) -> i16 {
    if is_inside { 0 } else { FAR }
}

impl Outline {
    /// The voxels that are at least `threshold`, after a low-pass filter if one is given.
    ///
    /// Without a threshold, one is found that lies above the solvent's noise and at 0.3 of the
    /// particle's typical density.
    ///
    /// # Errors
    /// [`Error::NoParticle`] if none can be found.
    pub fn of(
        mut map: Map,
        low_pass_angstrom: Option<f64>,
        threshold: Option<f32>,
    ) -> Result<Self> {
        Map::check_alike([&map])?;
        if let Some(angstrom) = low_pass_angstrom {
            require(angstrom > 0.0, "low_pass_angstrom", "must be positive")?;
            let box_angstrom = map.side as f64 * map.pixel_size_angstrom;
            let filter = low_pass(box_angstrom, angstrom, FILTER_EDGE_SHELLS);
            let filter = Vec::from_iter(squared_frequencies(map.side).map(filter));
            Transform::of(&map, None)?.invert_filtered(&filter, &mut map.voxels);
        }
        let threshold = threshold
            .or_else(|| threshold::find(&map))
            .ok_or(Error::NoParticle)?;
        let squares = (map.voxels.par_iter()).map(|&voxel| square(voxel >= threshold));
        let squares = try_collect(squares)?;
        Ok(Self {
            map,
            squares,
            threshold,
        })
    }

    /// The most memory that an outline takes beside its map, which becomes the mask.
    pub fn bytes(side: usize) -> u64 {
        Transform::bytes(side)
    }

    /// The threshold that was given or found.
    pub fn threshold(&self) -> f32 {
        self.threshold
    }

    /// Joins this with the voxels of `other` that reach the same threshold, unfiltered.
    pub fn join(mut self, logic: Logic, other: &Map) -> Result<Self> {
        Map::check_alike([&self.map, other])?;
        for (own, &voxel) in self.squares.iter_mut().zip(&other.voxels) {
            let (first, second) = (*own == 0, voxel >= self.threshold);
            *own = square(match logic {
                Logic::And => first && second,
                Logic::Or => first || second,
                Logic::AndNot => first && !second,
                Logic::OrNot => first || !second,
            });
        }
        Ok(self)
    }

    /// Dilates the outline by the voxels that are less than this far from it. A negative distance
    /// erodes it likewise.
    ///
    /// A voxel at exactly that distance is left as it is. So a distance of 1 changes nothing, and a
    /// distance of 3 adds two layers of voxels to a flat face.
    pub fn grow(mut self, voxels: f64) -> Result<Self> {
        check_reach("voxels", voxels.abs())?;
        let shrinks = voxels < 0.0;
        if voxels.abs() > 1.0 {
            if shrinks {
                self.squares
                    .par_iter_mut()
                    .for_each(|own| *own = square(*own != 0));
            }
            distance::spread(&mut self.squares, self.map.side, voxels.abs())?;
            let limit = (voxels * voxels).ceil() as i16;
            self.squares
                .par_iter_mut()
                .for_each(|own| *own = square((*own < limit) != shrinks));
        }
        Ok(self)
    }

    /// The mask: 1 inside, and a raised cosine that reaches 0 at `edge_voxels` outside.
    ///
    /// # Errors
    /// [`Error::EmptyMask`] if no voxel is inside.
    pub fn into_mask(mut self, edge_voxels: f64) -> Result<Map> {
        check_reach("edge_voxels", edge_voxels)?;
        if !self.squares.contains(&0) {
            return Err(Error::EmptyMask);
        }
        if edge_voxels > 1.0 {
            distance::spread(&mut self.squares, self.map.side, edge_voxels)?;
        }
        let weights =
            Vec::from_iter((0..=FAR).map(|square| edge(f64::from(square).sqrt(), edge_voxels)));
        (self.map.voxels.par_iter_mut().zip(&self.squares))
            .for_each(|(voxel, &square)| *voxel = weights[square as usize]);
        Ok(self.map)
    }
}

/// A soft mask around the particle of an unsharpened map, fit for the FSC, and the threshold that
/// was found: the outline at 15 Å, grown by 3 voxels, with an edge of 6.
///
/// Where no particle stands out there is no threshold, and the mask is a ball that fills the box.
pub fn automatic(map: &Map) -> Result<(Map, Option<f32>)> {
    let voxels = try_collect(map.voxels.par_iter().copied())?;
    match Outline::of(Map { voxels, ..*map }, Some(15.0), None) {
        Ok(outline) => {
            let threshold = outline.threshold;
            Ok((outline.grow(3.0)?.into_mask(6.0)?, Some(threshold)))
        }
        Err(Error::NoParticle) => {
            let radius = map.side as f64 / 2.0;
            let edge_voxels = (radius / 2.0).min(6.0);
            let radii = 0.0..radius - edge_voxels;
            Ok((
                ball(
                    map.side,
                    map.pixel_size_angstrom,
                    radii,
                    [0.0; 3],
                    edge_voxels,
                )?,
                None,
            ))
        }
        Err(error) => Err(error),
    }
}

/// A mask of the voxels at these distances from a point, which is given from the centre of the box.
/// Its raised-cosine edges are measured from the spheres themselves.
///
/// # Errors
/// [`Error::EmptyMask`] if it is zero everywhere.
pub fn ball(
    side: usize,
    pixel_size_angstrom: f64,
    radii_voxels: Range<f64>,
    centre_voxels: [f64; 3],
    edge_voxels: f64,
) -> Result<Map> {
    within("side", side, crate::settings::SIDES)?;
    check_reach("edge_voxels", edge_voxels)?;
    let voxel = |index: usize| {
        let place = [index % side, index / side % side, index / side / side];
        let offset = |axis: usize| place[axis] as f64 - (side / 2) as f64 - centre_voxels[axis];
        let radius = glam::DVec3::from([0, 1, 2].map(offset)).length();
        match edge_voxels {
            0.0 => f32::from(radii_voxels.contains(&radius)),
            _ => edge(
                (radii_voxels.start - radius).max(radius - radii_voxels.end),
                edge_voxels,
            ),
        }
    };
    let voxels = try_collect((0..side.pow(3)).into_par_iter().map(voxel))?;
    if radii_voxels.is_empty() || voxels.iter().all(|&voxel| voxel == 0.0) {
        return Err(Error::EmptyMask);
    }
    Ok(Map {
        side,
        pixel_size_angstrom,
        voxels,
    })
}

/// Keeps this share of a mask around its centre in z, with a soft edge beyond, as for a helix.
pub fn keep_middle(mask: &mut Map, share_of_z: f64, edge_voxels: f64) {
    let side = mask.side;
    for (z, section) in mask.voxels.chunks_mut((side * side).max(1)).enumerate() {
        let beyond = z.abs_diff(side / 2) as f64 - share_of_z * side as f64 / 2.0;
        let weight = edge(beyond, edge_voxels);
        section.iter_mut().for_each(|voxel| *voxel *= weight);
    }
}

fn edge(distance: f64, width: f64) -> f32 {
    match distance {
        ..=0.0 => 1.0,
        _ if distance < width => (0.5 + 0.5 * (PI * distance / width).cos()) as f32,
        _ => 0.0,
    }
}

fn check_reach(setting: &'static str, voxels: f64) -> Result<()> {
    Ok(within(setting, voxels, 0.0..=MOST_VOXELS)?)
}
