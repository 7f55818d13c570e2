//! The commands, and the way from the arguments to an exit status.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use super::pipeline::Markers;
use super::{
    external, forward, mask, normalise, postprocess, relion, tomo, tools, unsupported, xmipp,
};
use crate::cluster::Cluster;
use crate::console::{to_stderr, to_stdout};
use crate::engines;
use crate::flags::flag;

const ABOUT: &str = "\
Turns cryo-EM particle images into a 3D map, on CUDA GPUs or on the CPU.

Without a command it takes the flags and the method of relion_reconstruct, with RELION 5's \
defaults. Where a table has a CTF, say whether to correct it, with --ctf or --no-ctf. A run that fails leaves earlier outputs as they were.";

const EXAMPLES: &str = "\
Examples:
  cumirror-reconstruct demo --o demo
  cumirror-reconstruct --i run_data.star --o map.mrc --ctf --sym D2
  cumirror-reconstruct --i run_data.star --o map.mrc --ctf --halves --mask mask.mrc
  cumirror-reconstruct --i run_data.star --o map.mrc --ctf --postprocess
  cumirror-reconstruct --i run_data.star --o map.mrc --ctf --class all
  cumirror-reconstruct --i particles.cs --passthrough passthrough.cs --datadir CS-project --ctf
  cumirror-reconstruct --i optimisation_set.star --o map.mrc --ctf
  cumirror-reconstruct tomo --i optimisation_set.star --b 128 --bin 2 --o Reconstruct
  cumirror-reconstruct xmipp -i images.xmd -o map.vol --sym c3";

#[derive(Parser)]
#[command(
    version,
    about = ABOUT,
    after_help = EXAMPLES,
    max_term_width = 120,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    allow_negative_numbers = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    relion: relion::Flags,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
enum Command {
    /// Reconstruct with the flags and the method of xmipp_cuda_reconstruct_fourier
    #[command(allow_negative_numbers = true)]
    Xmipp(xmipp::Flags),
    /// Reconstruct from whole tilt series, with the flags of relion_tomo_reconstruct_particle
    #[command(allow_negative_numbers = true)]
    Tomo(tomo::Flags),
    /// Turn a map into images, with the flags of relion_project
    #[command(allow_negative_numbers = true)]
    Project(forward::ProjectFlags),
    /// Take what lies outside a mask out of each particle
    #[command(allow_negative_numbers = true)]
    Subtract(forward::SubtractFlags),
    /// Simulate particles, reconstruct them and compare the map with the truth
    Demo(tools::DemoFlags),
    /// Make particle stacks and their STAR table, from a map or a phantom
    #[command(allow_negative_numbers = true)]
    Simulate(tools::SimulateFlags),
    /// Compare two maps by Fourier shell correlation
    Fsc(tools::FscFlags),
    /// Make a mask from a map, with the flags of relion_mask_create
    #[command(allow_negative_numbers = true)]
    Mask(mask::Flags),
    /// Correct the FSC of half maps and sharpen them, with the flags of relion_postprocess
    #[command(allow_negative_numbers = true)]
    Postprocess(postprocess::Flags),
    /// Reconstruct and sharpen as an External job in RELION's pipeline
    #[command(name = external::NAME)]
    External(external::Flags),
    /// List the devices that this build can use here
    Devices,
    /// Print a script that completes this program's flags in a shell
    Completions {
        /// The shell
        shell: Shell,
    },
}

/// Does what the arguments ask, and prints one message if that fails.
pub fn run(arguments: &[OsString]) -> ExitCode {
    let markers = external::marker_prefix(arguments)
        .map(Markers::at)
        .or_else(|| Markers::of(arguments));
    let status = match parse(arguments) {
        Ok(cli) => exit_code(
            markers
                .iter()
                .try_for_each(Markers::watch)
                .and_then(|()| cli.run()),
        ),
        Err(error) => {
            match error.downcast::<clap::Error>() {
                Ok(help) if !help.use_stderr() => {
                    let _ = help.print();
                    return ExitCode::SUCCESS;
                }
                Ok(usage) => drop(usage.print()),
                Err(reason) => drop(exit_code(Err(reason))),
            }
            ExitCode::from(2)
        }
    };
    let succeeded = status == ExitCode::SUCCESS;
    // A rank's failure is the job's, but only the first rank knows of its success.
    let markers = markers.filter(|_| !succeeded || Cluster::is_first());
    let marked = markers.map_or(Ok(()), |markers| markers.mark_exit(succeeded));
    let status = if succeeded { exit_code(marked) } else { status };
    Cluster::leave(status == ExitCode::SUCCESS);
    status
}

fn parse(arguments: &[OsString]) -> Result<Cli> {
    let program = Cli::command();
    let arguments = normalise::without_filler(&external::reordered(arguments, &program), &program)?;
    let mut cli = Cli::try_parse_from(&arguments).map_err(|usage| {
        match unsupported::explain(&arguments) {
            Some(reason) if usage.use_stderr() => anyhow!(reason),
            _ => usage.into(),
        }
    })?;
    if let Some(Command::External(flags)) = &cli.command {
        cli.relion = parse(&flags.main_form(&arguments[0]))?.relion;
    }
    Ok(cli)
}

fn exit_code(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            to_stderr(format_args!(
                "error: {}",
                cumirror_job::message(&error, flag)
            ));
            ExitCode::FAILURE
        }
    }
}

impl Cli {
    fn run(self) -> Result<()> {
        match self.command {
            None => self.relion.run(),
            Some(Command::Xmipp(flags)) => flags.run(),
            Some(Command::Tomo(flags)) => flags.run(),
            Some(Command::Project(flags)) => flags.run(),
            Some(Command::Subtract(flags)) => flags.run(),
            Some(Command::Demo(flags)) => flags.run(),
            Some(Command::Simulate(flags)) => flags.run(),
            Some(Command::Fsc(flags)) => flags.run(),
            Some(Command::Mask(flags)) => flags.run(),
            Some(Command::Postprocess(flags)) => flags.run(),
            Some(Command::External(flags)) => flags.run(self.relion),
            Some(Command::Devices) => to_stdout(engines::describe_devices()?.trim_end()),
            Some(Command::Completions { shell }) => {
                let mut script = Vec::new();
                let name = env!("CARGO_PKG_NAME");
                clap_complete::generate(shell, &mut Self::command(), name, &mut script);
                to_stdout(String::from_utf8(script)?.trim_end())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }
}
