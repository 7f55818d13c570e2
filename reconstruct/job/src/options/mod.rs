//! Every option, declared once with its default, its range and its help.
//!
//! A field's name is the option's. The command line spells it `--name`, and Python `name=`. In the
//! help, a word in backticks is another option.

#[macro_use]
mod declare;
#[macro_use]
mod local;
mod mask;
mod postprocess;
pub mod ranges;
mod reconstruction;
mod rules;

pub use declare::{OptionSet, OptionSpec, notice_ignored};
pub use mask::MaskOptions;
pub use postprocess::PostprocessOptions;
pub use reconstruction::{Class, MethodName, Options, heading};
pub use rules::Value;
