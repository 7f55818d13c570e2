//! Why a job is not run.

use std::fmt;
use std::path::PathBuf;

use cumirror_fourier::memory::{Place, Shortage};

use crate::wording::{Spelling, as_field, setting_name, with_option_names};

/// A reason to stop that has to do with an option. In a sentence, options stand in backticks.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the parts of the message")]
pub enum Refusal {
    /// No option has this name.
    UnknownOption(String),
    /// A value is of the wrong kind, or out of range.
    InvalidValue {
        option: &'static str,
        given: String,
        expected: String,
    },
    /// An option works only with something else.
    Needs {
        option: &'static str,
        what: &'static str,
    },
    /// Two options ask for things that exclude each other.
    Conflict {
        options: [&'static str; 2],
        reason: &'static str,
    },
    /// An option would change nothing, so the result cannot be the one that was meant.
    NoEffect {
        option: &'static str,
        when: &'static str,
    },
    /// An image has a NaN or infinite pixel.
    BadImage { particle: String },
    /// The work does not fit in memory.
    Memory {
        shortage: Shortage,
        remedy: &'static str,
    },
    /// An output would replace a file that the user may still need.
    WouldReplace { path: PathBuf, kind: &'static str },
    /// The input cannot give a right result as it stands.
    Unusable { cause: String, remedy: &'static str },
}

impl Refusal {
    /// The message, with the front end's names for the options.
    pub fn worded(&self, spell: Spelling) -> String {
        let with_option_names = |sentence| with_option_names(sentence, spell);
        match self {
            Self::UnknownOption(name) => format!("there is no option {}", spell(name)),
            Self::InvalidValue {
                option,
                given,
                expected,
            } => format!("{} must be {expected}, not {given}", spell(option)),
            Self::Needs { option, what } => {
                format!("{} needs {}", spell(option), with_option_names(what))
            }
            Self::Conflict { options, reason } => {
                let [first, second] = options.map(spell);
                format!(
                    "{first} does not go with {second}: {}",
                    with_option_names(reason)
                )
            }
            Self::NoEffect { option, when } => {
                format!(
                    "{} has no effect {}",
                    spell(option),
                    with_option_names(when)
                )
            }
            Self::BadImage { particle } => format!(
                "{particle} has a NaN or infinite pixel; {} leaves such particles out",
                spell("skip_bad")
            ),
            Self::Memory { shortage, remedy } => {
                let cap = if shortage.is_capped {
                    " by `memory`"
                } else {
                    ""
                };
                let is_gpu = shortage.place == Place::Gpu;
                let other = if is_gpu { ", or use `device` cpu" } else { "" };
                let [cap, remedy, other] = [cap, *remedy, other].map(with_option_names);
                format!("{shortage}{cap}. Shrink it with {remedy}{other}")
            }
            Self::WouldReplace { path, kind } => format!(
                "cannot write {}: that would replace {kind} which no earlier run of this command \
                 made; move it away, or choose another output",
                path.display()
            ),
            Self::Unusable { cause, remedy } => format!("{cause}; {}", with_option_names(remedy)),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(as_field))
    }
}

impl std::error::Error for Refusal {}

/// Any error of a job and its causes, on one line, with the front end's names for the options.
pub fn message(error: &anyhow::Error, spell: Spelling) -> String {
    let causes = error.chain().map(|cause| {
        if let Some(refusal) = cause.downcast_ref::<Refusal>() {
            refusal.worded(spell)
        } else if let Some(error) = cause.downcast_ref::<cumirror_formats::Error>() {
            error.worded(|setting| setting_name(setting, spell))
        } else {
            cause.to_string()
        }
    });
    Vec::from_iter(causes).join(": ")
}

/// Fails unless what `option` needs `is_there`.
pub fn require(is_there: bool, option: &'static str, what: &'static str) -> Result<(), Refusal> {
    is_there
        .then_some(())
        .ok_or(Refusal::Needs { option, what })
}

/// Fails if the two `options` are `both` given.
pub fn exclude(
    both: bool,
    options: [&'static str; 2],
    reason: &'static str,
) -> Result<(), Refusal> {
    (!both)
        .then_some(())
        .ok_or(Refusal::Conflict { options, reason })
}

/// For input that cannot be used, and what the user can do about it.
pub fn unusable(cause: impl fmt::Display, remedy: &'static str) -> anyhow::Error {
    let cause = cause.to_string();
    Refusal::Unusable { cause, remedy }.into()
}

/// One of the engine's errors that has nothing to do with a particle. `remedy` takes less memory.
pub fn of_engine(error: cumirror_fourier::Error, remedy: &'static str) -> anyhow::Error {
    use cumirror_fourier::Error;
    match error {
        Error::Memory(shortage) => Refusal::Memory { shortage, remedy }.into(),
        Error::Thread(cause) => unusable(format!("cannot start a thread: {cause}"), "lower `j`"),
        Error::Source(cause) => anyhow::Error::from_boxed(cause),
        error => error.into(),
    }
}
