//! Command lines as other programs spell them for RELION, reduced to plain flags.
//!
//! RELION's parser is lenient, and the scripts that call it rely on that: they put `true` after a
//! switch, repeat a flag, and spell out the defaults of options that they do not use.

use std::ffi::{OsStr, OsString};

use anyhow::{Result, ensure};
use clap::{Arg, Command};

use super::unsupported;

const YES: [&str; 4] = ["true", "yes", "on", "1"];
const NO: [&str; 4] = ["false", "no", "off", "0"];
/// Options for which RELION's default is the empty text.
const EMPTY_BY_DEFAULT: [&str; 5] = [
    "--fsc",
    "--img",
    "--subtract",
    "--debug",
    "--reconstruct_noise",
];

/// The arguments without the words that change nothing. `program` says which flags are switches.
pub fn without_filler(arguments: &[OsString], program: &Command) -> Result<Vec<OsString>> {
    let subcommand = arguments
        .get(1)
        .and_then(|name| program.find_subcommand(name));
    let command = subcommand.unwrap_or(program);
    let mut kept: Vec<&[OsString]> = Vec::new();
    let mut rest = arguments;
    while let [word, after @ ..] = rest {
        let flag = word.to_str().unwrap_or_default();
        let next = after.first().map(OsString::as_os_str);
        // How many words belong together, and how many of those are needed.
        let (taken, needed) = match (find(command, flag), next) {
            (_, Some(value)) if is_default(flag, value) => (2, 0),
            (Some(option), Some(value)) if !option.get_action().takes_values() => {
                ensure!(
                    !is_one_of(value, NO),
                    "{flag} takes no value, and RELION reads `{flag} {}` as {flag}; \
                     leave the switch out to turn it off",
                    value.display()
                );
                (1 + usize::from(is_one_of(value, YES)), 1)
            }
            (Some(option), Some(_)) if takes_one_value(option) => (2, 2),
            _ => (1, 1),
        };
        let words = &rest[..needed];
        let is_whole = find(command, flag)
            .is_some_and(|option| needed == 2 || !option.get_action().takes_values());
        if !(is_whole && kept.contains(&words)) {
            kept.push(words);
        }
        rest = &rest[taken..];
    }
    Ok(kept.concat())
}

pub fn find<'a>(command: &'a Command, flag: &str) -> Option<&'a Arg> {
    let name = flag.strip_prefix("--")?;
    let is_alias = |option: &Arg| {
        option
            .get_all_aliases()
            .is_some_and(|all| all.contains(&name))
    };
    (command.get_arguments()).find(|option| option.get_long() == Some(name) || is_alias(option))
}

fn takes_one_value(option: &Arg) -> bool {
    option.get_num_args().is_none_or(|count| count == 1.into())
}

fn is_default(flag: &str, value: &OsStr) -> bool {
    (value.is_empty() && EMPTY_BY_DEFAULT.contains(&flag)) || unsupported::is_neutral(flag, value)
}

fn is_one_of(word: &OsStr, words: [&str; 4]) -> bool {
    words.iter().any(|known| word.eq_ignore_ascii_case(known))
}
