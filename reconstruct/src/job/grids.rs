//! Maps from files that are laid over one another, voxel by voxel.

use std::path::Path;

use anyhow::{Result, ensure};
use cumirror_formats::{MapFormat, Outputs, map_side, read_map, write_map};
use cumirror_fourier::Map;

use super::Console;

/// For the buffers of the files, the pictures and the report.
const SMALL_BYTES: u64 = 24 << 20;

/// The memory of this many maps, and of what is small beside them.
pub fn bytes_of_maps(count: usize, side: usize) -> u64 {
    (count * size_of::<f32>()) as u64 * (side as u64).pow(3) + SMALL_BYTES
}

/// Writes a map in the format that its name asks for.
pub fn write(map: &Map, path: &Path, outputs: &Outputs) -> Result<()> {
    Ok(outputs.write(path, |out| write_map(map, MapFormat::of(path)?, out))?)
}

/// Reads a map that must have this box.
pub fn read_on_grid(
    path: &Path,
    side: usize,
    pixel_size_angstrom: f64,
    console: &mut Console,
) -> Result<Map> {
    let (found, shown) = (map_side(path)?, path.display());
    ensure!(
        found == side,
        "{shown} is {found} voxels wide, but must be {side} like the map"
    );
    let map = read_map(path)?;
    if (map.pixel_size_angstrom / pixel_size_angstrom - 1.0).abs() > 1e-3 {
        console.notice(format_args!(
            "{shown} has voxels of {} Å, but is used as if they were {} Å",
            map.pixel_size_angstrom as f32, pixel_size_angstrom as f32
        ));
    }
    Ok(map)
}

/// Reads a mask for the FSC. One that `shapes_a_map` too must lie between 0 and 1.
pub fn read_mask(
    path: &Path,
    side: usize,
    pixel_size_angstrom: f64,
    shapes_a_map: bool,
    console: &mut Console,
) -> Result<Map> {
    let (mask, shown) = (
        read_on_grid(path, side, pixel_size_angstrom, console)?,
        path.display(),
    );
    ensure!(
        mask.voxels.iter().any(|&voxel| voxel != 0.0),
        "{shown}: the mask is zero everywhere"
    );
    if !mask
        .voxels
        .iter()
        .all(|voxel| (-0.01..=1.01).contains(voxel))
    {
        let fault = format!("the mask {shown} has values outside 0 to 1");
        ensure!(
            !shapes_a_map,
            "{fault}; the command `mask` makes one from a map"
        );
        console.notice(fault);
    }
    Ok(mask)
}

/// Two maps that are to be compared, and perhaps a mask.
pub struct Pair<'a> {
    pub paths: [&'a Path; 2],
    pub mask: Option<&'a Path>,
    /// By default, the first map's.
    pub pixel_size_angstrom: Option<f64>,
}

impl Pair<'_> {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.paths.into_iter().chain(self.mask)
    }

    /// Reads and states them, if they fit in memory with the `more_bytes` that their box needs.
    pub fn read(
        &self,
        more_bytes: impl Fn(usize) -> u64,
        shapes_a_map: bool,
        console: &mut Console,
    ) -> Result<([Map; 2], Option<Map>)> {
        let side = map_side(self.paths[0])?;
        crate::engine::require_memory(
            bytes_of_maps(self.files().count(), side) + more_bytes(side),
        )?;
        let first = read_map(self.paths[0])?;
        let header = first.pixel_size_angstrom;
        let mut maps = [first, read_on_grid(self.paths[1], side, header, console)?];
        let mask = self
            .mask
            .map(|path| read_mask(path, side, header, shapes_a_map, console))
            .transpose()?;
        let size = self.pixel_size_angstrom.unwrap_or(header);
        maps.iter_mut()
            .for_each(|map| map.pixel_size_angstrom = size);

        console.setting("Maps", self.names().join(" and "));
        console.setting("Box", format_args!("{side}³ voxels of {} Å", size as f32));
        if let Some(path) = self.mask {
            console.setting("FSC mask", path.display());
        }
        console.print_notices();
        Ok((maps, mask))
    }

    pub fn names(&self) -> [String; 2] {
        self.paths.map(|path| path.display().to_string())
    }
}
