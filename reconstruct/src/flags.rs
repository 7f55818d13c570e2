//! The job's options as flags.

use std::ffi::OsString;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use cumirror_job::{OptionSet, OptionSpec, Value, with_option_names};

/// This program's own options, which have a hyphen where RELION's have an underscore. Each flag is
/// taken in both spellings.
const HYPHENATED: [&str; 6] = [
    "cs_tilt",
    "dn_axis",
    "flip_hand",
    "no_ctf",
    "skip_bad",
    "trust_table",
];

/// The flag of an option.
pub fn flag(option: &str) -> String {
    match option {
        "pixel_size" => "--angpix".into(),
        "whole_series" => "the command tomo".into(),
        _ if HYPHENATED.contains(&option) => format!("--{}", option.replace('_', "-")),
        _ => format!("--{option}"),
    }
}

/// Which of a job's options a command takes as flags.
pub trait OptionSubset {
    type Options: OptionSet;

    fn takes(_option: &OptionSpec) -> bool {
        true
    }
}

/// The parsed flags of such a subset.
pub struct Flags<O: OptionSubset>(O::Options, PhantomData<O>);

impl<O: OptionSubset> Deref for Flags<O> {
    type Target = O::Options;

    fn deref(&self) -> &O::Options {
        &self.0
    }
}

impl<O: OptionSubset> DerefMut for Flags<O> {
    fn deref_mut(&mut self) -> &mut O::Options {
        &mut self.0
    }
}

fn specs_of<O: OptionSubset>() -> impl Iterator<Item = OptionSpec> {
    O::Options::option_specs().into_iter().filter(O::takes)
}

fn argument(option: OptionSpec) -> Arg {
    let long = flag(option.name).split_off(2);
    let others = [long.replace('-', "_"), long.replace('_', "-")];
    let argument = Arg::new(option.name)
        .aliases(others.into_iter().filter(|other| *other != long))
        .long(long)
        .help(with_option_names(option.help, flag))
        .help_heading(option.heading);
    match option.value_name {
        None => argument.action(ArgAction::SetTrue),
        Some(name) => argument
            .action(ArgAction::Set)
            .value_name(name)
            .value_parser(value_parser!(OsString))
            // The parser's own test for a negative number knows no `-.5` or `-1e-3`.
            .allow_hyphen_values(option.default.as_deref() == Some("0"))
            .default_values(option.default),
    }
}

impl<O: OptionSubset> Args for Flags<O> {
    fn augment_args(command: Command) -> Command {
        command.args(specs_of::<O>().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<O: OptionSubset> FromArgMatches for Flags<O> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(O::Options::default(), PhantomData);
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let is_given = |option: &OptionSpec| {
            matches.value_source(option.name) == Some(ValueSource::CommandLine)
        };
        specs_of::<O>().filter(is_given).try_for_each(|option| {
            let text = option.value_name.and_then(|_| matches.get_one(option.name));
            let value = text.cloned().map_or(Value::Switch(true), Value::Text);
            let set = self.0.set(option.name, value);
            set.map_err(|refusal| {
                clap::Error::raw(ErrorKind::ValueValidation, refusal.worded(flag))
            })
        })
    }
}
