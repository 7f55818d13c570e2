//! Maps that are laid over one another, voxel by voxel.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cumirror_formats::{
    CALIBRATION_TOLERANCE, MapFormat, MapHeader, Outputs, map_side, read_map, read_mask_onto,
    write_map_like,
};
use cumirror_fourier::{Map, Settings};
use rayon::prelude::*;

use crate::run::Run;

/// The memory set aside for the buffers of the files, the pictures and the report.
const SMALL_BYTES: u64 = 24 << 20;
/// A mask may leave its range by this share of it.
const MASK_TOLERANCE: f32 = 0.01;
/// A mask on another scale than 0 to 1 has its highest value in at least this share of its voxels.
const MIN_PLATEAU: f64 = 0.001;

/// The memory of this many maps, and of what is small beside them.
pub fn bytes_of_maps(count: usize, side: usize) -> u64 {
    (count * size_of::<f32>()) as u64 * (side as u64).pow(3) + SMALL_BYTES
}

/// The map's box, pixel size and finest detail.
pub fn describe_grid(settings: &Settings) -> String {
    let (side, pixel_size) = (settings.side, settings.pixel_size_angstrom);
    let finest_angstrom = side as f64 * pixel_size / settings.max_radius;
    format!(
        "{side}³ voxels of {} Å, to {finest_angstrom:.2} Å",
        pixel_size as f32
    )
}

/// Writes a map in the format that its name asks for, with the origin and the labels of `header`.
pub fn write(map: &Map, header: &MapHeader, path: &Path, outputs: &Outputs) -> Result<()> {
    Ok(outputs.write(path, |out| {
        write_map_like(map, header, MapFormat::of(path)?, out)
    })?)
}

/// A map that a job is given.
#[derive(Clone, Debug, PartialEq)]
pub enum MapSource {
    /// MRC or Spider.
    File(PathBuf),
    /// Voxels, which are taken to lie on the grid of the job's maps.
    Voxels(Arc<Map>),
}

impl MapSource {
    /// Its file, if it has one.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Voxels(_) => None,
        }
    }

    /// The map, which must have this box. A file of another is refused from its header.
    pub(crate) fn on_grid(&self, side: usize, pixel_size_angstrom: f64) -> Result<Map> {
        let found = match self {
            Self::File(path) => map_side(path)?,
            Self::Voxels(map) => map.side,
        };
        ensure!(
            found == side,
            "{self} is {found} voxels wide, but must be {side} like the map"
        );
        let mut map = match self {
            Self::File(path) => read_map(path)?,
            Self::Voxels(map) => Map::clone(map),
        };
        // Programs that know no pixel size write 1.
        let sizes = [map.pixel_size_angstrom, pixel_size_angstrom];
        ensure!(
            sizes.contains(&1.0) || (sizes[0] / sizes[1] - 1.0).abs() <= CALIBRATION_TOLERANCE,
            "{self} has voxels of {} Å, but must have {} Å like the map",
            sizes[0] as f32,
            sizes[1] as f32
        );
        map.pixel_size_angstrom = pixel_size_angstrom;
        Ok(map)
    }
}

impl fmt::Display for MapSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Voxels(_) => f.write_str("the given array"),
        }
    }
}

/// A mask on the grid of the maps, with values from 0 to 1.
#[derive(Clone, Debug)]
pub struct Mask {
    /// Its voxels.
    pub map: Map,
    /// Where they came from, unless they were given as they are or made here.
    pub file: Option<PathBuf>,
}

impl Mask {
    /// Lays a mask on a map's grid. It refuses a density map in a mask's place. A mask of 0 and 255, say, is scaled.
    pub(crate) fn read(source: &MapSource, grid: &MapHeader, run: &Run) -> Result<Self> {
        let mut map = match source {
            MapSource::File(path) => {
                let voxels: usize = MapHeader::read(path)?.size.iter().product();
                run.require_memory((voxels * size_of::<f32>()) as u64)?;
                let (map, notice) = run.compute(|| read_mask_onto(path, grid))?;
                notice.iter().for_each(|notice| run.notice(notice));
                map
            }
            MapSource::Voxels(_) => {
                let pixel_size = grid.pixel_size_angstrom.unwrap_or(1.0);
                (source.on_grid(grid.size[0], pixel_size)).context("the mask")?
            }
        };
        run.compute(|| {
            let voxels = || map.voxels.par_iter().copied();
            let least = voxels().reduce(|| f32::INFINITY, f32::min);
            let most = voxels().reduce(|| f32::NEG_INFINITY, f32::max);
            ensure!(
                (least, most) != (0.0, 0.0),
                "{source}: the mask is zero everywhere"
            );
            let plateau = voxels().filter(|&voxel| voxel == most).count();
            let is_flat_inside = plateau as f64 >= (MIN_PLATEAU * map.voxels.len() as f64).max(2.0);
            let reaches_one = (most - 1.0).abs() <= MASK_TOLERANCE;
            ensure!(
                least >= -MASK_TOLERANCE * most && (reaches_one || is_flat_inside),
                "{source} is a density map, not a mask: its values run from {least} to {most}, and \
                 a mask's from 0 to 1; make a mask from it first"
            );
            if most > 1.0 + MASK_TOLERANCE {
                map.voxels.par_iter_mut().for_each(|voxel| *voxel /= most);
            }
            Ok(())
        })?;
        let file = source.file().map(Path::to_owned);
        Ok(Self { map, file })
    }
}
