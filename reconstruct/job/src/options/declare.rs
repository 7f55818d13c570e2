//! Turns a list of options into a struct, its defaults, and the means to set a field by its name.

use super::rules::Value;
use crate::notice::Notice;
use crate::refusal::Refusal;
use crate::run::Run;

/// What a front end needs to offer an option.
#[derive(Clone, Debug)]
pub struct OptionSpec {
    /// The name of its field.
    pub name: &'static str,
    /// The group that it is listed in.
    pub heading: &'static str,
    /// One line, in which other options stand in backticks.
    pub help: &'static str,
    /// What the help calls its value. A switch has none.
    pub value_name: Option<&'static str>,
    /// The default as it would be typed, if there is one.
    pub default: Option<String>,
}

/// A struct of options.
pub trait OptionSet: Default {
    /// Every option, in the order of the help.
    fn option_specs() -> Vec<OptionSpec>;

    /// Sets the option of this name, if there is one and the value suits it.
    fn set(&mut self, name: &str, value: Value) -> Result<(), Refusal>;

    /// Fails unless every field is in its range.
    fn check_ranges(&self) -> Result<(), Refusal>;

    /// Whether the option of this name differs from its default.
    fn is_set(&self, name: &str) -> bool;
}

/// If the options of these `names` are `ignored`, gives a notice for each one that is set. `when`
/// ends the notice's sentence.
pub fn notice_ignored(
    options: &impl OptionSet,
    names: &[&'static str],
    (ignored, when): (bool, &'static str),
    run: &Run,
) {
    for &option in names.iter().filter(|name| ignored && options.is_set(name)) {
        run.notice(Notice::NoEffect { option, when });
    }
}

/// Each option is its help as one doc comment, and then `name: Type = default => rule;`.
macro_rules! declare_options {
    (
        $(#[$attribute:meta])*
        pub struct $options:ident {$(
            $heading:expr => {$(
                #[doc = $help:literal]
                $name:ident: $type:ty = $default:expr => $rule:expr;
            )*}
        )*}
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        #[allow(rustdoc::broken_intra_doc_links, reason = "the help has defaults in brackets")]
        pub struct $options {
            $($(#[doc = $help] pub $name: $type,)*)*
        }

        impl Default for $options {
            fn default() -> Self {
                Self { $($($name: $default,)*)* }
            }
        }

        const _: () = {
            use $crate::options::declare::{OptionSpec, OptionSet};
            use $crate::options::rules::{Rule, Value};
            use $crate::refusal::Refusal;

            impl OptionSet for $options {
                fn option_specs() -> Vec<OptionSpec> {
                    vec![$($(OptionSpec {
                        name: stringify!($name),
                        heading: $heading,
                        help: $help.trim(),
                        value_name: Rule::<$type>::value_name(&$rule),
                        default: Rule::<$type>::as_text(&$rule, &$default),
                    },)*)*]
                }

                fn set(&mut self, name: &str, value: Value) -> Result<(), Refusal> {
                    match name {
                        $($(stringify!($name) => self.$name = $rule.take(stringify!($name), value)?,)*)*
                        _ => return Err(Refusal::UnknownOption(name.to_owned())),
                    }
                    Ok(())
                }

                fn check_ranges(&self) -> Result<(), Refusal> {
                    $($($rule.check(stringify!($name), &self.$name)?;)*)*
                    Ok(())
                }

                fn is_set(&self, name: &str) -> bool {
                    let defaults = Self::default();
                    match name {
                        $($(stringify!($name) => self.$name != defaults.$name,)*)*
                        _ => unreachable!("there is no option {name}"),
                    }
                }
            }
        };
    };
}
