//! Turns cryo-EM particle images into a 3D map.

mod cli;
mod engine;
mod files;
mod job;
mod map;
mod outputs;
mod particles;
mod report;
mod simulate;
mod symmetry;

use cumirror_formats as formats;
use cumirror_fourier::{fsc, settings};

fn main() -> std::process::ExitCode {
    cli::run(&Vec::from_iter(std::env::args_os()))
}
