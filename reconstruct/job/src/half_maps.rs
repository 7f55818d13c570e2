//! Finds the half maps that go with a map, by the names that programs give them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cumirror_formats::{MapHeader, read_map};
use cumirror_fourier::Map;

/// What marks the first half and the second in a name: ours and RELION's, cryoSPARC's, and EMDB's.
const MARKS: [[&str; 2]; 3] = [
    ["half1", "half2"],
    ["half_A", "half_B"],
    ["half_map_1", "half_map_2"],
];
/// Maps are compared after binning to about this many voxels across, where noise has little part.
const BINNED_SIDE: usize = 16;
/// A map and its own halves correlate far better than this, however either was filtered.
const MIN_CORRELATION: f64 = 0.7;

/// The name of the other half map, if the name of `map` marks it as one. Its folder stays the same.
pub fn other_half(map: &Path) -> Option<PathBuf> {
    let name = map.file_name()?.to_str()?;
    let mut swaps = (MARKS.into_iter()).flat_map(|[one, other]| [[one, other], [other, one]]);
    swaps.find_map(|[own, other]| {
        let (before, after) = name.rsplit_once(own)?;
        Some(map.with_file_name([before, other, after].concat()))
    })
}

/// The pair that `map` is one of, or else the pair that lies beside it.
pub fn find(map: &Path) -> Option<[PathBuf; 2]> {
    let name = map.file_name()?.to_str()?;
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let mut pairs = Vec::new();
    for marks in MARKS {
        let around = marks.iter().find_map(|mark| name.rsplit_once(mark));
        pairs.extend(
            around.map(|(before, after)| marks.map(|mark| format!("{before}{mark}{after}"))),
        );
    }
    pairs.extend(MARKS.map(|marks| marks.map(|mark| format!("{stem}_{mark}{extension}"))));
    // The names of a tilt series' reconstruction, and of RELION's refinement.
    pairs.extend(
        (name.strip_prefix("merged")).map(|rest| MARKS[0].map(|mark| format!("{mark}{rest}"))),
    );
    if let Some((root, class)) = stem.rsplit_once("_class") {
        for ending in ["_unfil", ""] {
            pairs.push(
                MARKS[0].map(|mark| format!("{root}_{mark}_class{class}{ending}{extension}")),
            );
        }
    }
    let mut pairs = pairs
        .into_iter()
        .map(|pair| pair.map(|name| map.with_file_name(name)));
    pairs.find(|pair| pair.iter().all(|path| path.is_file()))
}

/// Reads the half maps of the `map` from the file `given`. Those of another run are refused.
pub fn read(paths: &[PathBuf; 2], map: &Map, given: &Path) -> Result<[Map; 2]> {
    let [first, second] = paths.each_ref().map(|path| -> Result<Map> {
        let other = || format!("{} is named like a half of {}, but is another map; move it away, or give the map that is meant", path.display(), given.display());
        ensure!(MapHeader::read(path)?.size == [map.side; 3], other());
        let mut half = read_map(path)?;
        half.pixel_size_angstrom = map.pixel_size_angstrom;
        // Two halves of weak data need not resemble each other.
        ensure!(paths.iter().any(|half| half == given) || correlation(&half, map) >= MIN_CORRELATION, other());
        Ok(half)
    });
    Ok([first?, second?])
}

fn correlation(first: &Map, second: &Map) -> f64 {
    let [first, second] = [first, second].map(binned_about_the_mean);
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(&first, &second) / (dot(&first, &first) * dot(&second, &second)).sqrt()
}

fn binned_about_the_mean(map: &Map) -> Vec<f64> {
    let (side, factor) = (map.side, (map.side / BINNED_SIDE).max(1));
    let width = side.div_ceil(factor);
    let mean = map
        .voxels
        .iter()
        .map(|&voxel| f64::from(voxel))
        .sum::<f64>()
        / map.voxels.len() as f64;
    let mut binned = vec![0.0; width.pow(3)];
    for (row, voxels) in map.voxels.chunks(side).enumerate() {
        let bins = &mut binned[(row / side / factor * width + row % side / factor) * width..];
        for (bin, run) in bins.iter_mut().zip(voxels.chunks(factor)) {
            *bin += f64::from(run.iter().sum::<f32>()) - mean * run.len() as f64;
        }
    }
    binned
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_program_s_names_are_known() {
        for [map, first, second] in [
            ["a.mrc", "a_half1.mrc", "a_half2.mrc"],
            ["merged_full.mrc", "half1_full.mrc", "half2_full.mrc"],
            [
                "run_class001.mrc",
                "run_half1_class001_unfil.mrc",
                "run_half2_class001_unfil.mrc",
            ],
            [
                "J9_volume_map.mrc",
                "J9_volume_map_half_A.mrc",
                "J9_volume_map_half_B.mrc",
            ],
        ] {
            let folder = tempfile::tempdir().unwrap();
            let [map, first, second] = [map, first, second].map(|name| folder.path().join(name));
            std::fs::write(&first, "").unwrap();
            assert_eq!(find(&map), None);
            std::fs::write(&second, "").unwrap();
            for given in [&map, &first, &second] {
                assert_eq!(find(given), Some([first.clone(), second.clone()]));
            }
        }
    }
}
