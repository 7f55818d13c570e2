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

fn with_causes(message: String, failure: &dyn std::error::Error) -> PyErr {
    let causes = std::iter::successors(failure.source(), |cause| cause.source());
    error(causes.fold(message, |message, cause| format!("{message}: {cause}")))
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
        failure => with_causes(failure.to_string(), &failure),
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
    with_causes(failure.worded(keyword), &failure)
}

/// What the package calls a reader's setting.
pub fn keyword(setting: Setting) -> &'static str {
    match setting {
        Setting::PhaseFlipped => "`ctf_phase_flipped`",
        Setting::Tomograms => "`t`",
        Setting::Class => "`class_`",
        Setting::Rows => "the selection",
        Setting::Label => "`by`",
        Setting::FigureOfMerit => "`fom_weighting`",
        Setting::PixelSize => "`pixel_size` of `read_particles`",
        Setting::WholeSeries => "`b`",
        Setting::Binning => "`bin`",
        Setting::Invert => "`invert`",
        setting => setting.name(),
    }
}
