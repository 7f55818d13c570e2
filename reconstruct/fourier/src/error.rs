//! What can go wrong, in the words of the library's own types.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::shortage::{Bytes, Shortage};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a source could not deliver its images. It reaches the caller unchanged.
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed. Views and optics groups are counted from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument is out of range, or does not go with another.
    #[error("{0}")]
    Setting(Invalid),
    /// A view cannot be used.
    #[error("view {view}: {invalid}")]
    View {
        /// Its index.
        view: usize,
        /// What is wrong with it.
        invalid: Invalid,
    },
    /// An optics group cannot be used.
    #[error("optics group {group}: {invalid}")]
    Optics {
        /// Its index.
        group: usize,
        /// What is wrong with it.
        invalid: Invalid,
    },
    /// The Ewald correction and the inverted CTF both need the images as they were recorded.
    #[error("`{setting}` cannot use the CTF-premultiplied images of optics group {group}")]
    Premultiplied {
        /// `"ewald"` or `"ctf"`.
        setting: &'static str,
        /// The index of the optics group.
        group: usize,
    },
    /// An image has a NaN or infinite pixel.
    #[error(
        "the image of view {view} has a NaN or infinite pixel; `skip_bad` leaves such views out"
    )]
    BadImage {
        /// The index of its view.
        view: usize,
    },
    /// A map was asked of sums that no view has gone to.
    #[error("no view has been inserted for this map")]
    Empty,
    /// A map came out with a NaN or infinite voxel.
    #[error(
        "the sums overflowed: some pixel values, weights, CTF scale factors or negative B factors \
         are too large for float32"
    )]
    Overflow,
    /// No threshold for a mask can be found in a map.
    #[error("no dense particle stands out from the solvent")]
    NoParticle,
    /// A mask's outline holds no voxel.
    #[error("the mask is empty")]
    EmptyMask,
    /// The work would not fit. Nothing was allocated for it.
    #[error(transparent)]
    Memory(#[from] Shortage),
    /// The operating system refused memory that had seemed to be free.
    #[error("cannot allocate {} of host memory", Bytes(*.bytes))]
    Allocation {
        /// How much was asked for.
        bytes: u64,
        /// The system's answer.
        source: std::io::Error,
    },
    /// The image source failed.
    #[error(transparent)]
    Source(SourceError),
    /// The images lie on a device that is not the one at work.
    #[error("the images are on a GPU, and the engine does not run on that GPU")]
    ImagesElsewhere,
    /// The [`Observer`](crate::Observer) asked to stop.
    #[error("cancelled")]
    Cancelled,
    /// An earlier call failed while the sums were half written.
    #[error("the sums were lost to an earlier failure")]
    Lost,
    /// A GPU could not be opened.
    #[error("cannot use GPU {index}")]
    Gpu {
        /// Its index.
        index: usize,
        /// Why not.
        source: Box<Error>,
    },
    /// The GPU is older than Volta.
    #[error("{name} has compute capability {}.{}, and 7.0 is needed", .capability.0, .capability.1)]
    OldGpu {
        /// Its name.
        name: String,
        /// Its compute capability.
        capability: (u32, u32),
    },
    /// The driver failed, or is missing.
    #[error(transparent)]
    Device(#[from] cumirror::Error),
    /// cuFFT failed, or is missing.
    #[error(transparent)]
    Fft(Box<dyn std::error::Error + Send + Sync>),
    /// A thread could not be started.
    #[error("cannot start a thread")]
    Thread(#[source] std::io::Error),
}

impl From<cumirror_kernels::FftError> for Error {
    fn from(error: cumirror_kernels::FftError) -> Self {
        match error {
            cumirror_kernels::FftError::Device(error) => Self::Device(error),
            error => Self::Fft(error.into()),
        }
    }
}

/// A value that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{field}` {problem}")]
#[non_exhaustive]
pub struct Invalid {
    /// The name of the field or argument, such as `padding` or `ctf.voltage_kilovolts`.
    pub field: &'static str,
    /// The rest of a sentence that starts with that name.
    pub problem: String,
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::Setting(invalid)
    }
}

/// Fails with `problem` unless `holds`.
#[inline]
pub(crate) fn require(
    holds: bool,
    field: &'static str,
    problem: impl Display,
) -> Result<(), Invalid> {
    match holds {
        true => Ok(()),
        false => Err(Invalid {
            field,
            problem: problem.to_string(),
        }),
    }
}

/// Fails unless `value` is in `range`, which no NaN is.
#[inline]
pub(crate) fn within<T: PartialOrd + Display>(
    field: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Invalid> {
    let (least, most) = (range.start(), range.end());
    require(
        range.contains(&value),
        field,
        format_args!("is {value}, but must be from {least} to {most}"),
    )
}

/// Fails unless `index` names one of `count` things.
#[inline]
pub(crate) fn among(field: &'static str, index: u32, count: usize) -> Result<(), Invalid> {
    require(
        (index as usize) < count,
        field,
        format_args!("is {index}, but must be below {count}"),
    )
}
