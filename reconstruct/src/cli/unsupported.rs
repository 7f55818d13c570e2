//! Flags of the other programs that this one does not implement.

use std::ffi::{OsStr, OsString};

const TOMOGRAPHY: &str = "3D subtomograms are not read; give 2D stacks, or use the command tomo";
const DEBUGGING: &str = "it serves to debug RELION";
const CTF_MAP: &str = "maps of the CTF are not made";
const JITTER: &str = "poses are used as the table gives them";
const BEAM_TILT: &str = "give rlnBeamTiltX and rlnBeamTiltY in the table's optics groups";
const SIMULATION: &str = "--subtract_exp and --add_noise are all that is done to projections";
const XMIPP_MPI: &str = "choose GPUs with --device and threads with --thr";

const UNSUPPORTED: &[(&str, &str)] = &[
    ("--img", "use --datadir to say where the stacks are"),
    ("--model_noise", "--white_noise adds white noise"),
    ("--simulate", SIMULATION),
    ("--ang_simulate", SIMULATION),
    ("--adjust_simulation_SNR", SIMULATION),
    (
        "--ignore_particle_name",
        "the table's other columns are always kept",
    ),
    ("--zoff", TOMOGRAPHY),
    (
        "--ignore_class",
        "--map is subtracted from the particles of every class",
    ),
    ("--NN", "--method fast inserts nearest neighbours"),
    ("--r_min_nn", "--method fast inserts nearest neighbours"),
    ("--refdim", "only 3D maps are made"),
    ("--3d_rot", TOMOGRAPHY),
    ("--normalised_subtomo", TOMOGRAPHY),
    ("--skip_subtomo_multi", TOMOGRAPHY),
    ("--ctf3d_not_squared", TOMOGRAPHY),
    ("--reconstruct_ctf", CTF_MAP),
    ("--ctf2", CTF_MAP),
    (
        "--external_reconstruct",
        "the sums are not handed to another program",
    ),
    ("--angular_error", JITTER),
    ("--shift_error", JITTER),
    ("--beamtilt_x", BEAM_TILT),
    ("--beamtilt_y", BEAM_TILT),
    ("--reconstruct_noise", DEBUGGING),
    ("--read_weights", DEBUGGING),
    ("--write_debug_output", DEBUGGING),
    ("--debug", DEBUGGING),
    ("--debug_ori_size", DEBUGGING),
    ("--debug_size", DEBUGGING),
    ("--whiten", "the tilts' noise spectra are not estimated"),
    ("--taper", "maps are not tapered; mask them afterwards"),
    ("--no_recon", "the sums are not written"),
    (
        "--cutoff_fract",
        "no frequency of a tilt is dropped for its dose; --max_dose drops whole tilts",
    ),
    ("--ampl_corr", "only the FSC is computed"),
    (
        "--auto_mask",
        "make one with the command `mask`, or reconstruct with --postprocess",
    ),
    ("--ios", "give the half maps with --i and --i2"),
    ("--mpi_job_size", "the work is shared out by stack"),
    ("-gpusPerNode", XMIPP_MPI),
    ("-threadsPerGPU", XMIPP_MPI),
];

/// RELION's default for some of those flags. With that value a flag asks for nothing, and is accepted.
const NEUTRAL_VALUES: &[(&str, f64)] = &[
    ("--r_min_nn", 10.0),
    ("--refdim", 3.0),
    ("--zoff", 0.0),
    ("--adjust_simulation_SNR", 1.0),
    ("--reconstruct_ctf", -1.0),
    ("--angular_error", 0.0),
    ("--shift_error", 0.0),
    ("--beamtilt_x", 0.0),
    ("--beamtilt_y", 0.0),
    ("--debug_ori_size", 1.0),
    ("--debug_size", 1.0),
];

fn neutral_value(flag: &str) -> Option<f64> {
    let (_, value) = NEUTRAL_VALUES.iter().find(|(name, _)| *name == flag)?;
    Some(*value)
}

/// Whether this is such a flag, with the value that leaves it unused.
pub fn is_neutral(flag: &str, value: &OsStr) -> bool {
    let given = value.to_str().and_then(|text| text.parse().ok());
    given.is_some() && given == neutral_value(flag)
}

/// The message for the first such flag among the arguments.
pub fn explain(arguments: &[OsString]) -> Option<String> {
    arguments.iter().find_map(|argument| {
        let name = argument.to_str()?.split('=').next()?;
        let (flag, reason) = UNSUPPORTED.iter().find(|(flag, _)| *flag == name)?;
        let except = neutral_value(flag).map(|value| format!(", other than `{flag} {value}`"));
        let except = except.unwrap_or_default();
        Some(format!("{flag} is not implemented{except}: {reason}"))
    })
}
