//! Point groups, from a name or from a file of generators.

mod file;

use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cumirror_fourier::symmetry::{self, SymmetryError};
pub use cumirror_fourier::symmetry::{DihedralAxis, MAX_ORDER};

/// A point group, and the file that it was read from.
#[derive(Clone, Debug)]
pub struct PointGroup {
    group: symmetry::PointGroup,
    file: Option<PathBuf>,
}

impl PointGroup {
    /// The group of this name or, failing that, the one that the file of this name generates.
    pub fn resolve(name_or_file: &str) -> Result<Self> {
        let path = Path::new(name_or_file);
        let (group, file) = match symmetry::PointGroup::named(name_or_file) {
            Ok(group) => (group, None),
            Err(SymmetryError::UnknownName) if path.is_file() => {
                let group = file::read_generators(path)
                    .and_then(|generators| {
                        Ok(symmetry::PointGroup::generated(name_or_file, &generators)?)
                    })
                    .with_context(|| format!("cannot use the symmetry file {name_or_file}"))?;
                (group, Some(path.to_owned()))
            }
            Err(SymmetryError::UnknownName) => bail!(
                "the symmetry '{name_or_file}' is neither a point group nor a file; the groups are {}",
                symmetry::NAMES
            ),
            Err(error) => bail!("cannot use the symmetry {name_or_file}: {error}"),
        };
        Ok(Self { group, file })
    }

    /// The file that the group was read from.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }
}

impl Deref for PointGroup {
    type Target = symmetry::PointGroup;

    fn deref(&self) -> &Self::Target {
        &self.group
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_text(text: &str) -> Result<PointGroup> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(file.path(), text)?;
        PointGroup::resolve(file.path().to_str().unwrap())
    }

    #[test]
    fn a_file_with_rounded_axes_closes() {
        let text = "# I2\r\nrot_axis 2 0 0 1\r\n\r\n# five\rrot_axis 5 0.5257 0 0.8507\ninversion";
        let (read, named) = (from_text(text).unwrap(), PointGroup::resolve("Ih").unwrap());
        assert_eq!(read.operators().len(), 120);
        for &operator in named.operators() {
            assert!(
                read.operators()
                    .iter()
                    .any(|m| m.abs_diff_eq(operator, 1e-3))
            );
        }
    }

    #[test]
    fn a_bad_file_names_its_fault() {
        for (text, fault) in [
            ("inversion\nrot_axis 3 0 0", "line 2"),
            ("rot_axis 0 0 0 1", "fold"),
            ("rot_axis 2 0 0 0", "direction"),
            ("mirror_plane nan 0 1", "direction"),
            ("screw 1 2 3", "rot_axis"),
            ("# nothing", "no generator"),
            ("rot_axis 7 0 0 1\nrot_axis 5 1 0 0", "no point group"),
        ] {
            let message = format!("{:#}", from_text(text).unwrap_err());
            assert!(message.contains(fault), "{message}");
        }
    }
}
