//! The libraries' errors, as Python's exceptions and in the package's words.

use std::fmt::Display;

use cumirror_formats::Setting;
use cumirror_fourier::Invalid;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(
    cumirror_reconstruct,
    Error,
    PyException,
    "A failure of this package. The message names the cause."
);

pub fn error(message: impl Display) -> PyErr {
    Error::new_err(format!("{message:#}"))
}

/// For an error that names no particle.
pub fn of_engine(failure: impl Into<cumirror_fourier::Error>) -> PyErr {
    use cumirror_fourier::Error::*;
    match failure.into() {
        Setting(invalid) | Optics { invalid, .. } => error(reworded(&invalid, "")),
        View { view, invalid } => error(reworded(&invalid, &format!(" of particle {view}"))),
        Memory(shortage) => error(format_args!("{shortage}. A smaller `pad` takes less")),
        NoParticle => error(format_args!("{NoParticle}; give `ini_threshold`")),
        Source(cause) => match cause.downcast() {
            Ok(cause) => of_formats(*cause),
            Err(cause) => error(cause),
        },
        failure => {
            let first: &dyn std::error::Error = &failure;
            let causes = std::iter::successors(Some(first), |cause| cause.source());
            error(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
        }
    }
}

fn reworded(invalid: &Invalid, owner: &str) -> String {
    let (argument, unit) = match invalid.field {
        "pixel_size_angstrom" => ("pixel_size", ""),
        "padding" => ("pad", ""),
        "threads" => ("j", ""),
        "devices" => ("device", ""),
        "rotation" => ("rotations", ""),
        "shift_pixels" => ("shifts_angstrom", ", in pixels,"),
        "weight" => ("weights", ""),
        "ctf.defocus_u_angstrom" => ("ctf.defocus_u", ""),
        "ctf.defocus_v_angstrom" => ("ctf.defocus_v", ""),
        "ctf.defocus_angle_radians" => ("ctf.angle_degrees", ", in radians,"),
        "ctf.phase_shift_radians" => ("ctf.phase_shift_degrees", ", in radians,"),
        "ctf.voltage_kilovolts" => ("ctf.voltage_kv", ""),
        "ctf.spherical_aberration_mm" => ("ctf.cs_mm", ""),
        "ctf.b_factor_square_angstrom" => ("ctf.b_factor", ""),
        "low_pass_angstrom" => ("lowpass", ""),
        "voxels" => ("extend_inimask", ""),
        "edge_voxels" => ("width_soft_edge", ""),
        field => (field, ""),
    };
    format!("`{argument}`{owner}{unit} {}", invalid.problem)
}

pub fn of_formats(failure: cumirror_formats::Error) -> PyErr {
    error(failure.worded(keyword))
}

/// What the package calls a reader's setting.
pub fn keyword(setting: Setting) -> &'static str {
    match setting {
        Setting::PhaseFlipped => "`ctf_phase_flipped`",
        Setting::Class => "`class_`",
        Setting::Rows => "the selection",
        Setting::Label => "`by`",
        Setting::FigureOfMerit => "`fom_weighting`",
        Setting::PixelSize => "`pixel_size` of `read_particles`",
        Setting::Invert => "`invert`",
        setting => setting.name(),
    }
}
