//! The main form's flags that ask for more than one plain map.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use cumirror_formats::{Label, ReadOptions, read_list};

use super::values;
use crate::job::{Lists, Wishes};

/// The value of `--class`.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Any,
    Only(i64),
    /// A map of each.
    Each,
}

pub fn class(text: &str) -> Result<Class, &'static str> {
    match values::whole(text) {
        Ok(..0) => Ok(Class::Any),
        Ok(class) => Ok(Class::Only(class)),
        Err(_) if text.eq_ignore_ascii_case("all") => Ok(Class::Each),
        Err(_) => Err("expected a whole number, or all"),
    }
}

#[derive(Args)]
#[command(next_help_heading = "Half maps", group = ArgGroup::new("assessed").multiple(true))]
pub struct HalfFlags {
    /// Also write MAP_half1, MAP_half2, MAP_fsc.star and MAP_report.html, and print the resolution
    #[arg(long, group = "assessed")]
    halves: bool,
    /// As --halves, with a sharpened map, its table and the FSC for EMDB. Without --mask, one is made
    #[arg(long, group = "assessed")]
    postprocess: bool,
    /// As --halves, with the resolution of nested random subsets and the B factor that they give
    #[arg(long, group = "assessed", conflicts_with = "by")]
    reslog: bool,
    /// Add the FSC under this mask, and the corrected FSC. The maps themselves are not masked
    #[arg(long, value_name = "MAP", requires = "assessed")]
    mask: Option<PathBuf>,
}

impl HalfFlags {
    /// The flag that asks for half maps, and what is wanted of them.
    pub fn wishes(&self) -> Option<(&'static str, Wishes)> {
        let flags = [
            ("--halves", self.halves),
            ("--postprocess", self.postprocess),
            ("--reslog", self.reslog),
        ];
        let (flag, _) = flags.into_iter().find(|(_, is_set)| *is_set)?;
        Some((
            flag,
            Wishes {
                mask: self.mask.clone(),
                postprocess: self.postprocess,
                reslog: self.reslog,
            },
        ))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Many maps")]
pub struct ListFlags {
    /// Write MAP_VALUE for each value of a column, or of a text or .npy file with a label for each row
    #[arg(long, value_name = "COLUMN|FILE")]
    by: Option<PathBuf>,
    /// Use only the rows in this text or .npy file, counted from 0
    #[arg(long, value_name = "ROWS")]
    ind: Option<PathBuf>,
}

impl ListFlags {
    pub fn files(&self) -> Lists {
        Lists {
            rows: self.ind.clone(),
            labels: self.by.clone().filter(|by| is_file(by)),
        }
    }

    /// Sets which rows are used, and which map each goes to.
    pub fn apply(&self, class: Class, wants_reslog: bool, read: &mut ReadOptions) -> Result<()> {
        (read.rows, read.label) = (self.rows()?, self.label()?);
        match class {
            Class::Any => {}
            Class::Only(class) => read.class = Some(class),
            Class::Each => {
                ensure!(read.label.is_none(), "give either --class all or --by");
                ensure!(
                    !wants_reslog,
                    "--reslog is for one map, and --class all makes several"
                );
                read.label = Some(Label::Class);
            }
        }
        Ok(())
    }

    fn label(&self) -> Result<Option<Label>> {
        Ok(match &self.by {
            Some(by) if is_file(by) => Some(Label::Rows(read_list(by)?)),
            Some(by) => Some(Label::Column(by.to_string_lossy().into_owned())),
            None => None,
        })
    }

    fn rows(&self) -> Result<Option<Vec<u32>>> {
        let Some(path) = &self.ind else {
            return Ok(None);
        };
        let row = |text: &String| {
            let shown = path.display();
            (text.parse().ok()).with_context(|| {
                format!("{shown}: --ind takes row numbers from 0, and {text:.40} is none")
            })
        };
        read_list(path)?
            .iter()
            .map(row)
            .collect::<Result<_>>()
            .map(Some)
    }
}

/// No column has a dot in its name, so such a name is that of a file even if that is missing.
fn is_file(by: &Path) -> bool {
    by.extension().is_some() || by.exists() && !by.is_dir()
}
