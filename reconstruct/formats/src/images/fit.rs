//! Lays a mask over a map whose box, pixel size or origin is another.

use std::path::Path;

use cumirror_fourier::Map;
use glam::{DVec3, IVec3};
use rayon::prelude::*;

use super::map_header::MapHeader;
use super::maps::read_volume;
use crate::error::{At, Result, bail, ensure};
use crate::files::zeros;
use crate::notice::Notice;
use crate::threads::in_pool;

/// Two pixel sizes for one box that differ by less than this share are taken as the same size, before
/// and after its calibration.
pub const CALIBRATION_TOLERANCE: f64 = 0.05;

/// Reads a mask onto a map's grid, which is a cube. Where the mask does not reach, it is 0.
///
/// Two headers with origins are placed by those, and two without are laid centre on centre. What
/// the headers do not settle is refused before any voxel is read.
pub fn read_mask_onto(path: &Path, grid: &MapHeader) -> Result<(Map, Option<Notice>)> {
    let side = grid.size[0];
    ensure!(
        grid.size == [side; 3],
        "a mask can be fitted only to a cube"
    );
    let header = MapHeader::read(path)?;
    let fit = Fit::new(&header, grid).at(|| path)?;
    let (read, mut voxels) = read_volume(path)?;
    ensure!(
        read == header,
        "{} changed while it was being read",
        path.display()
    );
    let is_as_it_is = header.size == grid.size && fit.step == 1.0 && fit.first == DVec3::ZERO;
    if !is_as_it_is {
        voxels = fit.resample(&voxels, header.size, side)?;
    }
    let mask = Map {
        side,
        pixel_size_angstrom: grid.pixel_size_angstrom.unwrap_or(1.0),
        voxels,
    };
    Ok((
        mask,
        (!is_as_it_is).then(|| Notice::MaskFitted(path.to_owned())),
    ))
}

/// Where the map's voxels lie, counted in the mask's.
struct Fit {
    first: DVec3,
    step: f64,
}

impl Fit {
    fn new(mask: &MapHeader, map: &MapHeader) -> Result<Self> {
        let (sizes, step) = pixel_sizes(mask, map)?;
        let Some(offset) = map.offset_from(mask, [sizes[1], sizes[0]]) else {
            return Self::with_one_origin(mask, map, sizes, step);
        };
        Ok(Self::new_at(
            mask.centre_voxel() + offset / sizes[0] - map.centre_voxel() * step,
            step,
        ))
    }

    /// A mask that was cut out of a map at 0 says where it lay. In every other case, an origin of 0
    /// may as well be one that some program dropped.
    fn with_one_origin(
        mask: &MapHeader,
        map: &MapHeader,
        sizes: [f64; 2],
        step: f64,
    ) -> Result<Self> {
        match mask.centre_angstrom(sizes[0]) {
            Some(centre) if mask.size != map.size => {
                Ok(Self::new_at(mask.centre_voxel() - centre / sizes[0], step))
            }
            _ => bail!(
                "the mask's origin is {} and the map's {}, and an origin of 0 may be one that was lost; give both the same, or make the mask from the map",
                mask.origin_text(sizes[0]),
                map.origin_text(sizes[1])
            ),
        }
    }

    fn new_at(first: DVec3, step: f64) -> Self {
        // Origins are rounded when they are written.
        let is_whole = first.abs_diff_eq(first.round(), 0.01);
        let first = if is_whole { first.round() } else { first };
        Self { first, step }
    }

    /// Interpolates trilinearly, which keeps a mask between 0 and 1.
    fn resample(&self, voxels: &[f32], size: [usize; 3], side: usize) -> Result<Vec<f32>> {
        let lengths = IVec3::from(size.map(|length| length as i32));
        let voxel = |at: IVec3| match at.cmpge(IVec3::ZERO).all() && at.cmplt(lengths).all() {
            true => voxels[(at.z as usize * size[1] + at.y as usize) * size[0] + at.x as usize],
            false => 0.0,
        };
        let value_at = |place: DVec3| {
            let place = place.clamp(DVec3::splat(-2.0), lengths.as_dvec3() + 1.0);
            let (below, past) = (place.floor().as_ivec3(), (place - place.floor()).as_vec3());
            let between = |low: f32, high: f32, share: f32| low + (high - low) * share;
            let along_x = |y, z| {
                between(
                    voxel(below + IVec3::new(0, y, z)),
                    voxel(below + IVec3::new(1, y, z)),
                    past.x,
                )
            };
            let along_y = |z| between(along_x(0, z), along_x(1, z), past.y);
            between(along_y(0), along_y(1), past.z)
        };
        let mut fitted = zeros(side.pow(3), "voxels")?;
        in_pool(|| {
            fitted
                .par_chunks_mut(side)
                .enumerate()
                .for_each(|(row, values)| {
                    for (x, value) in values.iter_mut().enumerate() {
                        let index = DVec3::new(x as f64, (row % side) as f64, (row / side) as f64);
                        *value = value_at(self.first + index * self.step);
                    }
                });
            Ok(())
        })?;
        Ok(fitted)
    }
}

/// The sizes of the mask's voxels and the map's, and how many of the first make one of the second.
fn pixel_sizes(mask: &MapHeader, map: &MapHeader) -> Result<([f64; 2], f64)> {
    let ([x, y, z], side) = (mask.size, map.size[0]);
    let is_same_box = mask.size == map.size;
    let (Some(own), Some(of_map)) = (mask.pixel_size_angstrom, map.pixel_size_angstrom) else {
        ensure!(
            is_same_box,
            "the mask has {x} x {y} x {z} voxels and the map is {side} wide, and it takes a pixel size in both headers to fit one to the other"
        );
        let size = mask.pixel_size_angstrom.or(map.pixel_size_angstrom);
        return Ok(([size.unwrap_or(1.0); 2], 1.0));
    };
    // Programs that know no pixel size write 1.
    let is_unknown = (own == 1.0) != (of_map == 1.0);
    let is_near = |a: f64, b: f64, share| (a / b - 1.0).abs() <= share;
    if is_same_box && (is_unknown || is_near(own, of_map, CALIBRATION_TOLERANCE))
        || is_near(own, of_map, 1e-4)
    {
        return Ok(([own, of_map], 1.0));
    }
    let is_rebinned = is_near(own * x as f64, of_map * side as f64, 0.01);
    ensure!(
        !is_unknown || is_rebinned,
        "the mask has {x} x {y} x {z} voxels of {} Å and the map {side}³ of {} Å, and a size of 1 Å may mean none; give the mask the map's box",
        own as f32,
        of_map as f32
    );
    Ok(([own, of_map], of_map / own))
}
