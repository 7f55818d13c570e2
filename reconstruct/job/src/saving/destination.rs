//! The files that a run is going to write, and what they must not replace.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cumirror_formats::{Outputs, StarWriter, label_mrc};

use crate::refusal::Refusal;
use crate::run::Run;

/// Enough of a file to hold a map's header, or a table's first labels.
const HEAD_BYTES: u64 = 256 << 10;
/// A table with one of these labels lists particles.
const PARTICLE_LABELS: [&str; 4] = [
    "_rlnimagename",
    "_rlncoordinatex",
    "_rlntomoname",
    "_rlntomoparticlesfile",
];

/// The results and the files of a finished job.
#[derive(Clone, Debug, Default)]
pub struct Written {
    /// Its results, a line for each.
    pub lines: Vec<String>,
    /// The files that it wrote.
    pub files: Vec<PathBuf>,
}

/// Outputs that have been checked. The folders that were made for them go again if they stay empty.
pub struct Destination {
    /// Dropped first, so that no draft keeps a folder.
    outputs: Outputs,
    signature: String,
    _folders: NewFolders,
}

impl Deref for Destination {
    type Target = Outputs;

    fn deref(&self) -> &Outputs {
        &self.outputs
    }
}

impl Destination {
    /// Makes the folders, and checks that each target can be written. None may be an input or another
    /// target. Nor may it be particles, their table or a mask, unless the user `named` that very file
    /// or this `command` has signed it.
    pub fn prepare(
        (command, named): (&str, Option<&Path>),
        targets: impl IntoIterator<Item: AsRef<Path>>,
        inputs: impl IntoIterator<Item: AsRef<Path>>,
        run: &Run,
    ) -> Result<Self> {
        let (targets, inputs) = (Vec::from_iter(targets), Vec::from_iter(inputs));
        let mut folders = NewFolders(Vec::new());
        for folder in targets.iter().filter_map(|target| target.as_ref().parent()) {
            folders.make(folder, run)?;
        }
        let outputs = (run.front_end()).guard(&mut || Ok(Outputs::new(&targets, &inputs)?))?;
        let signature = format!("Made by cumirror-reconstruct {command}.");
        for path in targets.iter().map(AsRef::as_ref) {
            if let Some(kind) = protected_kind(path, &signature).filter(|_| Some(path) != named) {
                let path = path.to_owned();
                return Err(Refusal::WouldReplace { path, kind }.into());
            }
        }
        Ok(Self {
            outputs,
            signature,
            _folders: folders,
        })
    }

    /// Writes a STAR table with the command's signature, by which a later run knows it.
    pub fn write_signed_table<E: Into<anyhow::Error>>(
        &self,
        path: &Path,
        fill: impl FnOnce(&mut BufWriter<File>) -> Result<(), E>,
    ) -> Result<()> {
        Ok(self.write(path, |out| {
            StarWriter::new(&mut *out).comment(&self.signature)?;
            fill(out).map_err(Into::into)
        })?)
    }

    /// Writes an MRC stack or mask with that signature.
    pub fn write_signed_mrc<E: Into<anyhow::Error>>(
        &self,
        path: &Path,
        fill: impl FnOnce(&mut BufWriter<File>) -> Result<(), E>,
    ) -> Result<()> {
        Ok(self.write(path, |out| {
            fill(out).map_err(Into::into)?;
            out.flush()?;
            anyhow::Ok(label_mrc(out.get_ref(), &self.signature)?)
        })?)
    }

    /// Puts the files in place, unless the run has been cancelled meanwhile.
    pub fn finish(&self, run: &Run) -> Result<()> {
        run.check_cancelled()?;
        Ok(self.outputs.commit()?)
    }
}

/// What an existing file is, if it may be the user's own work and lacks the `signature`.
fn protected_kind(path: &Path, signature: &str) -> Option<&'static str> {
    let mut head = Vec::new();
    (File::open(path)
        .ok()?
        .take(HEAD_BYTES)
        .read_to_end(&mut head))
    .ok()?;
    let (head, name) = (
        String::from_utf8_lossy(&head),
        path.file_name()?.to_string_lossy(),
    );
    let lower_case = head.to_ascii_lowercase();
    if head.is_empty() || head.contains(signature) {
        None
    } else if name.ends_with(".mrcs") {
        Some("particle images")
    } else if PARTICLE_LABELS
        .iter()
        .any(|label| lower_case.contains(label))
    {
        Some("a particle table")
    } else {
        name.ends_with("_mask.mrc").then_some("a mask")
    }
}

/// The folders that a run had to make, the innermost first.
struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    fn make(&mut self, folder: &Path, run: &Run) -> Result<()> {
        let is_new = |path: &&Path| !path.as_os_str().is_empty() && !path.exists();
        let new = Vec::from_iter(folder.ancestors().take_while(is_new).map(Path::to_owned));
        if new.is_empty() {
            return Ok(());
        }
        // Another rank may be done while the first has yet to write there.
        if run.is_first_rank() {
            self.0.splice(..0, new);
        }
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot make the directory {}", folder.display()))
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        for folder in &self.0 {
            // It fails if the folder holds the outputs.
            let _ = fs::remove_dir(folder);
        }
    }
}
