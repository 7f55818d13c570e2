//! The kinds of value that an option can take.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use cumirror_fourier::Map;

use crate::grids::MapSource;
use crate::refusal::Refusal;

/// A value as a front end has it. Text may stand for a number.
#[derive(Clone, Debug)]
pub enum Value {
    /// On or off.
    Switch(bool),
    /// Whole or not.
    Number(f64),
    /// A word or a path.
    Text(OsString),
    /// Voxels, in place of a map's file.
    Map(Arc<Map>),
}

impl Value {
    fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => self.word()?.parse().ok(),
        }
    }

    fn word(&self) -> Option<&str> {
        match self {
            Self::Text(text) => text.to_str(),
            _ => None,
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(is_on) => is_on.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => write!(f, "'{:.60}'", text.to_string_lossy()),
            Self::Map(_) => f.write_str("an array"),
        }
    }
}

/// How a field of type `T` is read from a [`Value`].
pub trait Rule<T> {
    /// What the help calls the value, or `None` for a switch.
    fn value_name(&self) -> Option<&'static str>;

    /// The end of a sentence that starts with "it must be".
    fn expected(&self) -> String;

    fn read(&self, value: &Value) -> Option<T>;

    /// What would be typed to get this, where that is a number or a word.
    fn as_text(&self, _field: &T) -> Option<String> {
        None
    }

    fn take(&self, option: &'static str, value: Value) -> Result<T, Refusal> {
        self.read(&value).ok_or_else(|| Refusal::InvalidValue {
            option,
            given: value.to_string(),
            expected: self.expected(),
        })
    }

    /// Checks a field that Rust code has set directly, and not through [`Self::take`].
    fn check(&self, option: &'static str, field: &T) -> Result<(), Refusal> {
        let retake = |text: String| self.take(option, Value::Text(text.into())).map(drop);
        self.as_text(field).map_or(Ok(()), retake)
    }
}

pub struct Switch;

impl Rule<bool> for Switch {
    fn value_name(&self) -> Option<&'static str> {
        None
    }

    fn expected(&self) -> String {
        "true or false".into()
    }

    fn read(&self, value: &Value) -> Option<bool> {
        match value {
            Value::Switch(is_on) => Some(*is_on),
            _ => None,
        }
    }
}

/// A number in a range, which holds no NaN. A whole number may be written as `3.000`.
pub struct Number<T>(pub &'static str, pub RangeInclusive<T>);

impl<T: FromStr + PartialOrd + Display> Rule<T> for Number<T> {
    fn value_name(&self) -> Option<&'static str> {
        Some(self.0)
    }

    fn expected(&self) -> String {
        let is_whole = "0.5".parse::<T>().is_err();
        let kind = if is_whole { "whole number" } else { "number" };
        format!("a {kind} from {} to {}", self.1.start(), self.1.end())
    }

    fn read(&self, value: &Value) -> Option<T> {
        let number = value.number()?.to_string().parse().ok();
        number.filter(|number| self.1.contains(number))
    }

    fn as_text(&self, field: &T) -> Option<String> {
        Some(field.to_string())
    }
}

/// A value that may be left out.
pub struct Optional<R> {
    rule: R,
    /// Whether a number stands for no value, as some do in RELION.
    is_unset: fn(f64) -> bool,
}

pub fn optional<R>(rule: R) -> Optional<R> {
    let is_unset = |_| false;
    Optional { rule, is_unset }
}

pub fn unless_minus_one<R>(rule: R) -> Optional<R> {
    let is_unset = |number| number == -1.0;
    Optional { rule, is_unset }
}

pub fn if_positive<R>(rule: R) -> Optional<R> {
    let is_unset = |number| number <= 0.0;
    Optional { rule, is_unset }
}

impl<T, R: Rule<T>> Rule<Option<T>> for Optional<R> {
    fn value_name(&self) -> Option<&'static str> {
        self.rule.value_name()
    }

    fn expected(&self) -> String {
        self.rule.expected()
    }

    fn read(&self, value: &Value) -> Option<Option<T>> {
        match value.number().is_some_and(self.is_unset) {
            true => Some(None),
            false => self.rule.read(value).map(Some),
        }
    }

    fn as_text(&self, field: &Option<T>) -> Option<String> {
        self.rule.as_text(field.as_ref()?)
    }
}

/// One of some words, in any letter case, or of some numbers.
pub struct Choice<T: 'static>(pub &'static str, pub &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Rule<T> for Choice<T> {
    fn value_name(&self) -> Option<&'static str> {
        Some(self.0)
    }

    fn expected(&self) -> String {
        Vec::from_iter(self.1.iter().map(|(word, _)| *word)).join(" or ")
    }

    fn read(&self, value: &Value) -> Option<T> {
        let number = value.number().map(|number| number.to_string());
        let given = number.as_deref().or(value.word())?;
        let (_, choice) = (self.1.iter()).find(|(word, _)| word.eq_ignore_ascii_case(given))?;
        Some(*choice)
    }

    fn as_text(&self, field: &T) -> Option<String> {
        let (word, _) = self.1.iter().find(|(_, choice)| choice == field)?;
        Some(word.to_string())
    }
}

/// A name.
pub struct Word(pub &'static str);

impl Rule<String> for Word {
    fn value_name(&self) -> Option<&'static str> {
        Some(self.0)
    }

    fn expected(&self) -> String {
        "text".into()
    }

    fn read(&self, value: &Value) -> Option<String> {
        value.word().map(str::to_owned)
    }

    fn as_text(&self, field: &String) -> Option<String> {
        Some(field.clone())
    }
}

/// A file or a folder.
pub struct Path(pub &'static str);

impl Rule<PathBuf> for Path {
    fn value_name(&self) -> Option<&'static str> {
        Some(self.0)
    }

    fn expected(&self) -> String {
        "a path".into()
    }

    fn read(&self, value: &Value) -> Option<PathBuf> {
        match value {
            Value::Text(path) if !path.is_empty() => Some(path.into()),
            _ => None,
        }
    }
}

/// A map's file, or its voxels.
pub struct Volume;

impl Rule<MapSource> for Volume {
    fn value_name(&self) -> Option<&'static str> {
        Some("MAP")
    }

    fn expected(&self) -> String {
        "a map".into()
    }

    fn read(&self, value: &Value) -> Option<MapSource> {
        match value {
            Value::Map(map) => Some(MapSource::Voxels(map.clone())),
            _ => Path("MAP").read(value).map(MapSource::File),
        }
    }
}

/// A whole number, or else one word.
pub struct NumberOr<T> {
    pub value_name: &'static str,
    pub number: fn(i64) -> T,
    pub word: (&'static str, T),
}

impl<T: Copy> Rule<T> for NumberOr<T> {
    fn value_name(&self) -> Option<&'static str> {
        Some(self.value_name)
    }

    fn expected(&self) -> String {
        format!("a whole number, or {}", self.word.0)
    }

    fn read(&self, value: &Value) -> Option<T> {
        let (word, meaning) = self.word;
        match value
            .word()
            .is_some_and(|given| given.eq_ignore_ascii_case(word))
        {
            true => Some(meaning),
            false => Number("N", i64::MIN..=i64::MAX)
                .read(value)
                .map(self.number),
        }
    }
}
