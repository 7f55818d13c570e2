//! Output files that appear whole and together, or not at all.

mod drafts;
mod targets;

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};
use tempfile::TempPath;

use crate::error::{Error, Fault, Result, ensure, fault};
use crate::files::{Identity, identity};
use crate::tables::ParticleSet;
use drafts::{create_beside, name_beside, nameless};

/// Finished files beyond this many get a temporary name, so that they need not stay open.
const MAX_NAMELESS: usize = 16;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A run's output files. Nothing appears under an output's name before [`Self::commit`].
///
/// Where the file system allows it, a file has no name at all until then, so that even a killed
/// process leaves nothing behind. Elsewhere it is a hidden file beside its target, which a program
/// that ends on a signal removes through [`Self::abandoner`].
pub struct Outputs {
    /// Each output as it was given, and where that leads once links are followed.
    targets: Vec<(PathBuf, PathBuf)>,
    /// The index of each, as it was given. There may be one for every particle.
    indices: HashMap<PathBuf, usize>,
    drafts: Abandoner,
    try_nameless: bool,
}

/// Gives up the drafts of an [`Outputs`], from any thread.
#[derive(Clone)]
pub struct Abandoner(Arc<Mutex<Drafts>>);

/// Every hidden name is made, moved and removed under this value's lock, and is held here.
#[derive(Default)]
struct Drafts {
    /// The hidden files that are still being written, by the index of their target.
    unfinished: HashMap<usize, TempPath>,
    finished: Vec<(usize, Draft)>,
    is_abandoned: bool,
}

/// A finished file that vanishes when dropped.
enum Draft {
    Nameless(File),
    Named(TempPath),
}

impl Abandoner {
    /// Waits for a commit that has begun, removes every draft, and makes later writes fail. The
    /// process can then end, and leaves the old files or the new ones, and no others.
    pub fn abandon(&self) {
        *self.lock() = Drafts {
            is_abandoned: true,
            ..Drafts::default()
        };
    }

    fn lock(&self) -> MutexGuard<'_, Drafts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn live(&self) -> Result<MutexGuard<'_, Drafts>> {
        let drafts = self.lock();
        ensure!(!drafts.is_abandoned, "the run was interrupted");
        Ok(drafts)
    }
}

impl Outputs {
    /// Checks that every target can be written, and is neither an input nor another target.
    pub fn new(
        targets: impl IntoIterator<Item = impl AsRef<Path>>,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        let mut resolved = Vec::new();
        let mut seen = HashSet::default();
        for target in targets {
            let given = target.as_ref();
            let real = targets::resolve(given).map_err(|cause| cannot_write(given, cause))?;
            if !seen.insert(real.clone()) {
                return Err(cannot_write(given, fault!("two outputs have this name")));
            }
            resolved.push((given.to_owned(), real));
        }
        let outputs = Self {
            indices: resolved
                .iter()
                .map(|(given, _)| given.clone())
                .zip(0..)
                .collect(),
            targets: resolved,
            drafts: Abandoner(Arc::default()),
            try_nameless: true,
        };
        outputs.refuse_inputs(inputs)?;
        Ok(outputs)
    }

    /// A handle with which another thread, such as a signal's, can remove the unfinished files.
    pub fn abandoner(&self) -> Abandoner {
        self.drafts.clone()
    }

    /// Fails if a target is one of `inputs`, under any name.
    pub fn refuse_inputs(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        let existing = self.existing();
        for input in inputs.into_iter().take_while(|_| !existing.is_empty()) {
            let input = input.as_ref();
            let file = fs::metadata(input).ok();
            if let Some(given) = file.and_then(|file| existing.get(&identity(&file))) {
                let cause = fault!("that would replace the input {}", input.display());
                return Err(cannot_write(given, cause));
            }
        }
        Ok(())
    }

    /// Fails if a target is the set's table, or a file that the table names in any row or block.
    ///
    /// If a target exists, this reads the table again.
    pub fn spare(&self, set: &ParticleSet) -> Result<()> {
        if self.existing().is_empty() {
            return Ok(());
        }
        self.refuse_inputs(set.named_files()?)
    }

    fn existing(&self) -> HashMap<Identity, &Path> {
        let targets = self.targets.iter();
        targets
            .filter_map(|(given, real)| Some((identity(&fs::metadata(real).ok()?), &**given)))
            .collect()
    }

    /// Writes one of the targets, out of sight. Several threads may write different ones.
    pub fn write<T, E: Into<Cause>>(
        &self,
        target: &Path,
        fill: impl FnOnce(&mut BufWriter<File>) -> Result<T, E>,
    ) -> Result<T> {
        let index = self.indices.get(target).copied();
        let index = index
            .ok_or_else(|| cannot_write(target, fault!("it is not one of this run's outputs")))?;
        let write = || -> Result<T, Cause> {
            let mut out = BufWriter::with_capacity(1 << 20, self.start(index)?);
            let result = fill(&mut out).map_err(Into::into)?;
            self.finish(
                index,
                out.into_inner().map_err(io::IntoInnerError::into_error)?,
            )?;
            Ok(result)
        };
        write().map_err(|cause| {
            self.drafts.lock().unfinished.remove(&index);
            cannot_write(target, cause)
        })
    }

    fn start(&self, index: usize) -> Result<File> {
        let mut drafts = self.drafts.live()?;
        let (file, name) = create_beside(&self.targets[index].1, self.try_nameless)?;
        drafts.unfinished.extend(name.map(|name| (index, name)));
        Ok(file)
    }

    fn finish(&self, index: usize, file: File) -> Result<()> {
        let real = &self.targets[index].1;
        if let Ok(earlier) = fs::metadata(real) {
            // Not every file system keeps permissions.
            let _ = file.set_permissions(earlier.permissions());
        }
        if self.drafts.live()?.unfinished.contains_key(&index) {
            // Network file systems report a full disk no earlier than this.
            file.sync_data()?;
        }
        let mut drafts = self.drafts.live()?;
        let draft = match drafts.unfinished.remove(&index) {
            Some(name) => Draft::Named(name),
            None if drafts.finished.len() < MAX_NAMELESS => Draft::Nameless(file),
            None => Draft::Named(nameless::link_beside(&file, real)?),
        };
        drafts.finished.push((index, draft));
        Ok(())
    }

    /// Puts everything written since the last commit in place. On failure, earlier files stay.
    pub fn commit(&self) -> Result<()> {
        // Held until the last name below is gone.
        let mut drafts = self.drafts.live()?;
        let mut ready = Vec::new();
        for (index, draft) in std::mem::take(&mut drafts.finished) {
            let (given, real) = &self.targets[index];
            let name = draft
                .named(real)
                .map_err(|cause| cannot_write(given, cause))?;
            let earlier = name_beside(real, |name| fs::hard_link(real, name));
            ready.push((given, real, name, earlier));
        }
        let mut placed = Vec::new();
        for (given, real, name, earlier) in ready {
            if let Err(failure) = name.persist(real) {
                placed.into_iter().rev().for_each(undo_rename);
                return Err(cannot_write(given, failure.error));
            }
            placed.push((real.as_path(), earlier));
        }
        Ok(())
    }
}

impl Drop for Outputs {
    fn drop(&mut self) {
        self.drafts.abandon();
    }
}

impl Draft {
    /// Makes the draft ready to be renamed to `real`, where a file may have appeared meanwhile.
    fn named(self, real: &Path) -> Result<TempPath> {
        if let Ok(earlier) = fs::metadata(real) {
            targets::check_replaceable(real, &earlier)?;
        }
        match self {
            Self::Named(name) => Ok(name),
            Self::Nameless(file) => Ok(nameless::link_beside(&file, real)?),
        }
    }
}

/// Undoes a rename as far as possible; the error to report is the one that led here.
fn undo_rename((target, earlier): (&Path, io::Result<TempPath>)) {
    match earlier {
        Ok(earlier) => drop(earlier.persist(target)),
        Err(error) if error.kind() == ErrorKind::NotFound => drop(fs::remove_file(target)),
        Err(_) => {}
    }
}

fn cannot_write(target: &Path, cause: impl Into<Cause>) -> Error {
    let (path, source) = (target.to_owned(), cause.into());
    Fault::Output { path, source }.into()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// This is what happens on a file system that has no nameless files.
    #[test]
    fn named_drafts_are_hidden_and_tidied_away() {
        let directory = tempfile::tempdir().unwrap();
        let target = directory.path().join("map");
        let files = || fs::read_dir(&directory).unwrap().count();
        let text = || fs::read_to_string(&target).unwrap();
        let start = || {
            let mut outputs = Outputs::new([&target], [""; 0]).unwrap();
            outputs.try_nameless = false;
            outputs
        };
        fs::write(&target, "earlier").unwrap();

        let outputs = start();
        let interrupted = outputs.write(&target, |out| {
            assert_eq!(files(), 2);
            outputs.abandoner().abandon();
            assert_eq!(files(), 1);
            out.write_all(b"later")
        });
        assert!(interrupted.is_err() && outputs.commit().is_err());

        for (commits, expected) in [(false, "earlier"), (true, "later")] {
            let outputs = start();
            outputs
                .write(&target, |out| out.write_all(b"later"))
                .unwrap();
            assert!(files() == 2 && text() == "earlier");
            if commits {
                outputs.commit().unwrap();
            }
            drop(outputs);
            assert!(files() == 1 && text() == expected);
        }
    }
}
