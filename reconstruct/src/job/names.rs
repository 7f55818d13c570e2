//! The files that belong to one map, and their names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Halves, Job};

pub const CURVES: &str = "_fsc.star";
pub const REPORT: &str = "_report.html";
/// The map of whole tilt series. Its halves are named as RELION names them.
pub const MERGED_NAME: &str = "merged.mrc";
/// Leaves room for the root and the suffixes in a name of 255 bytes.
const LABEL_BYTES: usize = 120;

/// Each that is absent is not wanted.
#[derive(Clone)]
pub struct Files {
    pub map: PathBuf,
    pub halves: Option<[PathBuf; 2]>,
    /// For the map and each half, if those are cropped.
    pub uncropped: Vec<PathBuf>,
    pub curves: Option<PathBuf>,
    pub reslog: Option<PathBuf>,
    /// A mask of the program's own making.
    pub mask: Option<PathBuf>,
    pub deposit: Option<Deposit>,
}

/// The files of a sharpened map.
#[derive(Clone)]
pub struct Deposit {
    pub map: PathBuf,
    pub table: PathBuf,
    pub xml: PathBuf,
}

/// The path with `suffix` added to its last part.
pub fn with_suffix(root: &Path, suffix: &str) -> PathBuf {
    let mut path = root.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// The path with `infix` before its extension.
fn with_infix(map: &Path, infix: &str) -> PathBuf {
    let extension = map.extension().unwrap_or_default().display();
    with_suffix(&map.with_extension(""), &format!("_{infix}.{extension}"))
}

impl Deposit {
    pub fn at(root: &Path) -> Self {
        let [map, table, xml] =
            [".mrc", ".star", "_fsc.xml"].map(|suffix| with_suffix(root, suffix));
        Self { map, table, xml }
    }

    pub fn paths(&self) -> [&PathBuf; 3] {
        [&self.map, &self.table, &self.xml]
    }
}

impl Files {
    /// What the job writes with a map of this name.
    pub(super) fn named(job: &Job, map: &Path) -> Self {
        let (root, wishes) = (map.with_extension(""), job.wishes());
        let beside = |suffix| with_suffix(&root, suffix);
        let postprocessed = wishes.filter(|wishes| wishes.postprocess);
        let is_merged = job.read.whole_series.is_some() && map == job.output;
        let halves = job.halves.as_ref().map(|halves| match halves {
            Halves::Bare(paths) => paths.clone(),
            _ if is_merged => ["half1.mrc", "half2.mrc"].map(|half| map.with_file_name(half)),
            Halves::Assessed(_) => ["half1", "half2"].map(|half| with_infix(map, half)),
        });
        let maps = [map]
            .into_iter()
            .chain(halves.iter().flatten().map(PathBuf::as_path));
        let cropped = maps.filter(|_| job.finish.crop.is_some());
        Self {
            map: map.to_owned(),
            uncropped: cropped.map(|map| with_infix(map, "full")).collect(),
            halves,
            curves: wishes.map(|_| beside(CURVES)),
            reslog: wishes
                .filter(|wishes| wishes.reslog)
                .map(|_| beside("_reslog.star")),
            mask: postprocessed
                .filter(|wishes| wishes.mask.is_none())
                .map(|_| beside("_mask.mrc")),
            deposit: postprocessed.map(|_| Deposit::at(&beside("_postprocess"))),
        }
    }

    /// The files of each label. No two share a name, even where letter case does not count.
    pub(super) fn for_labels(job: &Job, labels: &[String]) -> Vec<Self> {
        let key = |path: &Path| path.to_string_lossy().to_lowercase();
        let mut taken = HashSet::new();
        let choose = |label: &String| {
            let name = as_name(label);
            let mut files = Self::named(job, &with_infix(&job.output, &name));
            for copy in 2.. {
                if files.paths().all(|path| !taken.contains(&key(path))) {
                    break;
                }
                files = Self::named(job, &with_infix(&job.output, &format!("{name}-{copy}")));
            }
            taken.extend(files.paths().map(key));
            files
        };
        labels.iter().map(choose).collect()
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let maps = [&self.map].into_iter().chain(self.halves.iter().flatten());
        let others = [&self.curves, &self.reslog, &self.mask]
            .into_iter()
            .flatten();
        let deposit = self.deposit.iter().flat_map(Deposit::paths);
        maps.chain(&self.uncropped)
            .chain(others)
            .chain(deposit)
            .map(PathBuf::as_path)
    }
}

/// A label as part of a file's name. A long one keeps its end, where paths differ.
fn as_name(label: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || "._-+".contains(character);
    let name = label.replace(|character| !is_plain(character), "_");
    let mut starts = name.char_indices().map(|(start, _)| start);
    let start = starts.find(|start| name.len() - start <= LABEL_BYTES);
    name[start.unwrap_or(0)..].to_owned()
}
