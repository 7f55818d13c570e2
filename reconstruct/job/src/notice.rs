//! What a user should know about a run whose result is right.

use cumirror_fourier::fsc::Warning;
use cumirror_fourier::sharpen::Remark;
use indicatif::HumanCount;

use crate::wording::{Spelling, setting_name, with_option_names};

/// Something to know that stops nothing. In a sentence, options stand in backticks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the parts of the message")]
pub enum Notice {
    /// How the table was read.
    Table(cumirror_formats::Notice),
    /// Where the work is done.
    Engine(cumirror_fourier::Notice),
    /// What the shape of the FSC shows.
    Curves(Warning),
    /// How the map was sharpened.
    Sharpening(Remark),
    /// An option changes nothing in this run, as in RELION.
    NoEffect {
        option: &'static str,
        when: &'static str,
    },
    /// An image with a NaN or infinite pixel was left out.
    BadImage { particle: String },
    /// How many of those there were.
    LeftOut { images: usize, used: usize },
    /// The half sets differ much in size.
    UnevenHalves([usize; 2]),
    /// Any other fact, and then a sentence that may name options.
    Other { fact: String, advice: &'static str },
    /// A notice about one of several maps, with what a line about that map starts with.
    OfMap(String, Box<Notice>),
}

impl Notice {
    /// A fact that names no option.
    pub fn plain(fact: impl ToString) -> Self {
        Self::advising(fact, "")
    }

    /// A fact, and a sentence about options.
    pub fn advising(fact: impl ToString, advice: &'static str) -> Self {
        let fact = fact.to_string();
        Self::Other { fact, advice }
    }

    /// The message, with the front end's names for the options.
    pub fn worded(&self, spell: Spelling) -> String {
        let count = |number: &usize| HumanCount(*number as u64);
        match self {
            Self::Table(notice) => notice.worded(|setting| setting_name(setting, spell)),
            Self::Engine(notice) => notice.to_string(),
            Self::Curves(warning) => warning.to_string(),
            Self::Sharpening(remark) => remark.to_string(),
            Self::NoEffect { option, when } => {
                format!(
                    "{} has no effect {}",
                    spell(option),
                    with_option_names(when, spell)
                )
            }
            Self::BadImage { particle } => format!("{particle} has a NaN or infinite pixel"),
            Self::LeftOut { images, used } => format!(
                "bad images: {} left out, {} particles used",
                count(images),
                count(used)
            ),
            Self::UnevenHalves([first, second]) => format!(
                "the half sets hold {} and {} particles, so their FSC understates the resolution",
                count(first),
                count(second)
            ),
            Self::Other { fact, advice: "" } => fact.clone(),
            Self::Other { fact, advice } => format!("{fact}; {}", with_option_names(advice, spell)),
            Self::OfMap(prefix, notice) => format!("{prefix}{}", notice.worded(spell)),
        }
    }
}

impl From<&cumirror_formats::Notice> for Notice {
    fn from(notice: &cumirror_formats::Notice) -> Self {
        Self::Table(notice.clone())
    }
}

impl From<&cumirror_fourier::Notice> for Notice {
    fn from(notice: &cumirror_fourier::Notice) -> Self {
        Self::Engine(notice.clone())
    }
}
