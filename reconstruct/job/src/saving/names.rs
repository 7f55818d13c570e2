//! The files that belong to one map, and their names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub const CURVES: &str = "_fsc.star";
pub const DIRECTIONS: &str = "_directions.star";
pub const REPORT: &str = "_report.html";
/// RELION's name for the map of whole tilt series.
pub const MERGED_NAME: &str = "merged.mrc";
/// Leaves room for the root and the suffixes in a name of 255 bytes.
const LABEL_BYTES: usize = 120;

/// Which files each map of a job has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Where its half maps go, if it has any.
    pub halves: Option<HalfNames>,
    /// A sharpened map, with its table and its curve.
    pub is_sharpened: bool,
    /// A mask that the job has made.
    pub has_made_mask: bool,
    /// The resolutions of nested subsets.
    pub has_reslog: bool,
    /// The local resolution, and the map that is filtered to it.
    pub has_locres: bool,
    /// The maps as they were before they were cropped.
    pub is_cropped: bool,
    /// How the files of a lone map are named.
    pub naming: Naming,
}

/// How the files beside a lone map are named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Naming {
    /// Each has the map's name, with a suffix.
    #[default]
    AfterMap,
    /// The halves are `half1.mrc` and `half2.mrc`, as RELION names those of whole tilt series.
    Tomo,
    /// The sharpened map's table is `postprocess.star`, which RELION's GUI looks for.
    Pipeline,
}

/// Where half maps go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HalfNames {
    /// To these files, with no FSC.
    Unassessed([PathBuf; 2]),
    /// To the map's name with `_half1` and `_half2`, with their FSC.
    Beside,
}

impl Layout {
    /// Whether there is an FSC.
    pub fn is_assessed(&self) -> bool {
        self.halves == Some(HalfNames::Beside)
    }
}

/// The files of one map. Those that were not asked for are `None`.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each holds the part of a product of that name")]
pub struct Files {
    pub map: PathBuf,
    pub halves: Option<[PathBuf; 2]>,
    /// For the map and each half, if those are cropped.
    pub uncropped: Vec<PathBuf>,
    pub curves: Option<PathBuf>,
    pub directions: Option<PathBuf>,
    pub reslog: Option<PathBuf>,
    pub local: Option<LocalFiles>,
    /// A mask that the job has made.
    pub mask: Option<PathBuf>,
    pub deposit: Option<Deposit>,
}

/// The files of a sharpened map.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each is named for its contents")]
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
pub fn with_infix(map: &Path, infix: &str) -> PathBuf {
    let extension = map.extension().unwrap_or_default().display();
    with_suffix(&map.with_extension(""), &format!("_{infix}.{extension}"))
}

impl Deposit {
    pub(crate) fn at(root: &Path) -> Self {
        let [map, table, xml] =
            [".mrc", ".star", "_fsc.xml"].map(|suffix| with_suffix(root, suffix));
        Self { map, table, xml }
    }

    pub(crate) fn paths(&self) -> [&PathBuf; 3] {
        [&self.map, &self.table, &self.xml]
    }
}

/// The files of local resolution.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each is named for its contents")]
pub struct LocalFiles {
    pub resolution: PathBuf,
    pub filtered: PathBuf,
    pub curves: PathBuf,
    pub script: PathBuf,
}

impl LocalFiles {
    pub(crate) fn at(root: &Path) -> Self {
        let named = |ending| with_suffix(root, &format!("_locres{ending}"));
        Self {
            resolution: named(".mrc"),
            filtered: named("_filtered.mrc"),
            curves: named("_fscs.star"),
            script: named(".cxc"),
        }
    }

    pub(crate) fn paths(&self) -> [&PathBuf; 4] {
        [&self.resolution, &self.filtered, &self.curves, &self.script]
    }
}

impl Files {
    /// The files that go with a map of this name.
    pub(super) fn named(layout: &Layout, map: &Path) -> Self {
        let root = map.with_extension("");
        let beside = |suffix| with_suffix(&root, suffix);
        let halves = layout.halves.as_ref().map(|halves| match halves {
            HalfNames::Unassessed(paths) => paths.clone(),
            _ if layout.naming == Naming::Tomo => {
                ["half1.mrc", "half2.mrc"].map(|half| map.with_file_name(half))
            }
            HalfNames::Beside => ["half1", "half2"].map(|half| with_infix(map, half)),
        });
        let maps = [map]
            .into_iter()
            .chain(halves.iter().flatten().map(PathBuf::as_path));
        let cropped = maps.filter(|_| layout.is_cropped);
        let mut deposit = Deposit::at(&beside("_postprocess"));
        if layout.naming == Naming::Pipeline {
            deposit.table.set_file_name("postprocess.star");
        }
        Self {
            map: map.to_owned(),
            uncropped: cropped.map(|map| with_infix(map, "full")).collect(),
            halves,
            curves: layout.is_assessed().then(|| beside(CURVES)),
            directions: layout.is_assessed().then(|| beside(DIRECTIONS)),
            local: layout.has_locres.then(|| LocalFiles::at(&root)),
            reslog: layout.has_reslog.then(|| beside("_reslog.star")),
            mask: layout.has_made_mask.then(|| beside("_mask.mrc")),
            deposit: layout.is_sharpened.then_some(deposit),
        }
    }

    /// The files of each label. No two share a name, even where letter case does not count.
    pub(super) fn for_labels(layout: &Layout, output: &Path, labels: &[String]) -> Vec<Self> {
        let layout = &Layout {
            naming: Naming::AfterMap,
            ..layout.clone()
        };
        let key = |path: &Path| path.to_string_lossy().to_lowercase();
        let mut taken = HashSet::new();
        let choose = |label: &String| {
            let name = as_name(label);
            let mut files = Self::named(layout, &with_infix(output, &name));
            for copy in 2.. {
                if files.paths().all(|path| !taken.contains(&key(path))) {
                    break;
                }
                files = Self::named(layout, &with_infix(output, &format!("{name}-{copy}")));
            }
            taken.extend(files.paths().map(key));
            files
        };
        labels.iter().map(choose).collect()
    }

    /// Every file.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let maps = [&self.map].into_iter().chain(self.halves.iter().flatten());
        let others = [&self.curves, &self.directions, &self.reslog, &self.mask]
            .into_iter()
            .flatten();
        let deposit = self.deposit.iter().flat_map(Deposit::paths);
        maps.chain(&self.uncropped)
            .chain(others)
            .chain(deposit)
            .chain(self.local.iter().flat_map(LocalFiles::paths))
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
