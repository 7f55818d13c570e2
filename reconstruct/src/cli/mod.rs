//! The command lines: each is parsed here, and becomes a job.

mod commands;
mod common;
mod external;
mod forward;
mod mask;
mod normalise;
mod pipeline;
mod postprocess;
mod relion;
mod tomo;
mod tools;
mod unsupported;
mod values;
mod xmipp;

pub use commands::run;
