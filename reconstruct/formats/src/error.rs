//! What can go wrong, and where.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use crate::setting::Setting;
use crate::suspicion::Suspicion;

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A [`Fault`] and the places that led to it, such as a table's line and the stack that it names.
///
/// It displays as one line. What the operating system said is its `source`.
#[derive(Debug)]
pub struct Error(Box<(Vec<Place>, Fault)>);

impl Error {
    /// What went wrong.
    pub fn fault(&self) -> &Fault {
        &self.0.1
    }

    /// The outermost first. A fault that names its own file may have none.
    pub fn places(&self) -> &[Place] {
        &self.0.0
    }

    /// The message, with the caller's names for the settings that it mentions.
    pub fn worded<S: Into<String>>(&self, name: impl Fn(Setting) -> S) -> String {
        let places = self.places().iter().map(|place| format!("{place}: "));
        places.chain([self.fault().worded(name)]).collect()
    }

    pub(crate) fn at(mut self, place: impl Into<Place>) -> Self {
        self.0.0.insert(0, place.into());
        self
    }

    pub(crate) fn fault_mut(&mut self) -> &mut Fault {
        &mut self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.worded(Setting::name))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.fault().source()
    }
}

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self(Box::new((Vec::new(), fault)))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Fault::Io(error).into()
    }
}

/// The kinds of failure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the parts of the message")]
pub enum Fault {
    /// The file is damaged, or holds a value that makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// The file may be sound, but is of a kind that is not read.
    #[error("{0}")]
    Unsupported(String),
    /// The input exceeds one of the [`limits`](crate::limits).
    #[error("{0}")]
    OverLimit(String),
    /// A file was replaced or altered after it was first opened.
    #[error("{} {how}", path.display())]
    Changed { path: PathBuf, how: String },
    /// The operating system refused to `action` an input.
    #[error("cannot {action} {}", path.display())]
    Input {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    /// An output cannot be written, or must not be.
    #[error("cannot write {}", path.display())]
    Output {
        path: PathBuf,
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The caller's writer failed, or no thread could be started.
    #[error(transparent)]
    Io(io::Error),

    /// A number is NaN or infinite. Only a particle's row `can_be_skipped`.
    #[error("{}", self.worded(Setting::name))]
    NotFinite {
        column: &'static str,
        value: f64,
        can_be_skipped: bool,
    },
    /// A file that a table names is in none of the places `tried`.
    #[error("{}", self.worded(Setting::name))]
    NotFound {
        name: String,
        tried: Vec<String>,
        had_datadir: bool,
    },
    /// A file that a table names is in two of the places where it is sought.
    #[error("{}", self.worded(Setting::name))]
    Ambiguous { name: String, found: [String; 2] },
    /// The table can be read, but would very likely give a wrong result.
    #[error("{}", self.worded(Setting::name))]
    Suspect(Suspicion),
    /// A STAR table lacks a column.
    #[error("{}", self.worded(Setting::name))]
    MissingColumn { column: String, need: Need },
    /// None of a cryoSPARC table's `files` has a field.
    #[error("{}", self.worded(Setting::name))]
    MissingField {
        field: String,
        need: Need,
        files: Vec<PathBuf>,
    },
    /// The table gives no pixel size, and the CTF or else the shifts need one.
    #[error("{}", self.worded(Setting::name))]
    NoPixelSize { for_ctf: bool },
    /// The table's particles are tomographic, and nothing names their tomograms.
    #[error("{}", self.worded(Setting::name))]
    NoTomograms,
    /// Every row was left out. The table's classes and subsets, each with its number of rows, are
    /// given if the selection was by them.
    #[error("{}", self.worded(Setting::name))]
    NothingLeft {
        /// How many rows were not selected, were disabled, and had a NaN or infinite number.
        rows: [usize; 3],
        classes: Vec<(i32, usize)>,
        subsets: Vec<(i32, usize)>,
    },
    /// The table has two half sets, but `selection` leaves nothing of one: 1 or 2.
    #[error("{}", self.worded(Setting::name))]
    EmptyHalf { half: u8, selection: Vec<Setting> },
    /// A setting does not fit the input.
    #[error("{}", self.worded(Setting::name))]
    Setting { setting: Setting, problem: String },
    /// There is no room for `count` rows or voxels.
    #[error("{}", self.worded(Setting::name))]
    OutOfMemory {
        count: usize,
        what: &'static str,
        mebibytes: usize,
        can_read_fewer: bool,
    },
}

/// Why a missing column was needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Need {
    /// Any use of the table.
    Reconstruction,
    /// The contrast transfer function.
    Ctf,
    /// One of the caller's choices.
    Setting(Setting),
}

impl Fault {
    /// The message, with the caller's names for the settings that it mentions.
    pub fn worded<S: Into<String>>(&self, name: impl Fn(Setting) -> S) -> String {
        let name = |setting| -> String { name(setting).into() };
        let needs = |need: &Need| match *need {
            Need::Reconstruction => "a reconstruction".into(),
            Need::Ctf => "the CTF".into(),
            Need::Setting(setting) => name(setting),
        };
        let advice = |applies: bool, setting, effect: &str| match applies {
            true => format!("; {} {effect}", name(setting)),
            false => String::new(),
        };
        match self {
            Self::NotFinite {
                column,
                value,
                can_be_skipped,
            } => format!(
                "{column} is {}{}",
                if value.is_nan() { "NaN" } else { "infinite" },
                advice(
                    *can_be_skipped,
                    Setting::SkipBad,
                    "leaves such particles out"
                ),
            ),
            Self::NotFound {
                name,
                tried,
                had_datadir,
            } => format!(
                "cannot find {name}; tried {}{}",
                tried.join(", "),
                advice(
                    !had_datadir,
                    Setting::Datadir,
                    "names the directory to look in"
                ),
            ),
            Self::Ambiguous {
                name: sought,
                found: [first, second],
            } => format!(
                "{sought} could be either of two files, {first} and {second}; {} names the directory that is meant",
                name(Setting::Datadir),
            ),
            Self::Suspect(suspicion) => suspicion.refusal(&name),
            Self::MissingColumn { column, need } => {
                format!("there is no {column} column, which {} needs", needs(need))
            }
            Self::MissingField { field, need, files } => {
                let files = Vec::from_iter(files.iter().map(|file| file.display().to_string()));
                let (field, joint) = (
                    format!("field {field}, which {} needs", needs(need)),
                    name(Setting::Passthrough),
                );
                match &files[..] {
                    [file] => format!(
                        "{file}: there is no {field}; if the job has a passthrough file, give it with {joint}"
                    ),
                    _ => format!("neither {} has the {field}", files.join(" nor ")),
                }
            }
            Self::NoPixelSize { for_ctf } => format!(
                "{}; give it with {}",
                match for_ctf {
                    true => "the CTF needs a pixel size, and the table gives none",
                    false => "the shifts are in Å, but the table gives no pixel size",
                },
                name(Setting::PixelSize),
            ),
            Self::NoTomograms => format!(
                "this is a tomography table, whose tilts are described elsewhere; give the optimisation set instead, or the table of tomograms with {}",
                name(Setting::Tomograms),
            ),
            Self::NothingLeft {
                rows,
                classes,
                subsets,
            } => {
                let reasons = [
                    "in another subset or class",
                    "disabled",
                    "with a NaN or infinite number",
                ];
                let reasons = (rows.iter().zip(reasons).filter(|(count, _)| **count > 0))
                    .map(|(count, reason)| format!("{count} {reason}"));
                format!(
                    "no particle is left ({}){}{}",
                    Vec::from_iter(reasons).join(", "),
                    listed_counts(["class is", "classes are"], classes),
                    listed_counts(["subset is", "subsets are"], subsets),
                )
            }
            Self::EmptyHalf { half, selection } => format!(
                "{} leaves no particle in half set {half}, and the table's own split is never replaced",
                match &selection[..] {
                    [] => "the selection".into(),
                    _ => Vec::from_iter(selection.iter().map(|&setting| name(setting)))
                        .join(" with "),
                },
            ),
            Self::Setting { setting, problem } => format!("{} {problem}", name(*setting)),
            Self::OutOfMemory {
                count,
                what,
                mebibytes,
                can_read_fewer,
            } => format!(
                "its {count} {what} need {mebibytes} MiB of memory, more than is available{}",
                advice(*can_read_fewer, Setting::First, "reads fewer"),
            ),
            // These mention no setting, so their `Display` does not lead back here.
            Self::Invalid(_)
            | Self::Unsupported(_)
            | Self::OverLimit(_)
            | Self::Changed { .. }
            | Self::Input { .. }
            | Self::Output { .. }
            | Self::Io(_) => self.to_string(),
        }
    }
}

/// "; the table's classes are 1 (16 particles), 2 (12 particles)".
fn listed_counts([singular, plural]: [&str; 2], values: &[(i32, usize)]) -> String {
    const LISTED: usize = 100;
    let listed = values.iter().take(LISTED).map(|&(value, rows)| {
        format!(
            "{value} ({rows} particle{})",
            if rows == 1 { "" } else { "s" }
        )
    });
    let listed = Vec::from_iter(listed).join(", ");
    match values.len() {
        0 => String::new(),
        1 => format!("; the table's only {singular} {listed}"),
        2..=LISTED => format!("; the table's {plural} {listed}"),
        _ => format!("; the table's {plural} {listed} and more"),
    }
}

/// A file, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file.
    pub path: PathBuf,
    /// `None` for the file as a whole.
    pub position: Option<Position>,
}

/// Counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// A line of a text file.
    Line(u32),
    /// A row of a binary table.
    Row(u32),
}

impl Position {
    pub(crate) fn of(self, path: &Path) -> Place {
        Place {
            path: path.to_owned(),
            position: Some(self),
        }
    }
}

impl<P: AsRef<Path> + ?Sized> From<&P> for Place {
    fn from(path: &P) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            position: None,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        match self.position {
            Some(Position::Line(line)) => write!(formatter, ", line {line}"),
            Some(Position::Row(row)) => write!(formatter, ", row {row}"),
            None => Ok(()),
        }
    }
}

/// Says where a failure happened.
pub(crate) trait At<T> {
    fn at<P: Into<Place>>(self, place: impl FnOnce() -> P) -> Result<T>;
}

impl<T> At<T> for Result<T> {
    fn at<P: Into<Place>>(self, place: impl FnOnce() -> P) -> Result<T> {
        self.map_err(|error| error.at(place()))
    }
}

/// An [`Error`] from a format string: [`Fault::Invalid`], unless another kind comes first.
macro_rules! fault {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::from($crate::error::Fault::$kind(format!($($message)+)))
    };
    ($($message:tt)+) => { $crate::error::fault!(Invalid, $($message)+) };
}

/// Returns a [`fault!`].
macro_rules! bail {
    ($($fault:tt)+) => { return Err($crate::error::fault!($($fault)+)) };
}

/// Returns a [`fault!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($fault:tt)+) => {
        match $condition {
            true => {}
            false => $crate::error::bail!($($fault)+),
        }
    };
}

pub(crate) use {bail, ensure, fault};
