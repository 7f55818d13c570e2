//! Reasons to think that a table which can be read would give a wrong result.

use serde::{Deserialize, Serialize};

use crate::setting::Setting;

/// Something that stops a run, unless [`trust_table`](crate::ReadOptions::trust_table) is set.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the message says what each is")]
pub enum Suspicion {
    #[error(
        "the defocus of {0} images is below 30 Å, as if it were in micrometres (1 µm is 10,000 Å)"
    )]
    DefocusInMicrometres(usize),
    #[error("the defocus of {0} images is 0, as if it had never been estimated")]
    DefocusZero(usize),
    #[error("the defocus of {0} images is negative, although underfocus is positive")]
    DefocusNegative(usize),
    #[error("every defocus angle is within 2π degrees of 0, as if it were in radians")]
    DefocusAnglesInRadians,
    #[error(
        "the defocus angle of {0} images is more than two turns, as if degrees stood for radians"
    )]
    DefocusAnglesInDegrees(usize),
    #[error("every phase shift is within 2π degrees of 0, as if it were in radians")]
    PhaseShiftsInRadians,
    #[error(
        "the phase shift of {0} images is more than two turns, as if degrees stood for radians"
    )]
    PhaseShiftsInDegrees(usize),
    #[error(
        "the CTF's B-factor (rlnCtfBfactor, ctf/bfactor) is negative for {0} images: RELION boosts the CTF by that, whereas Warp means damping, so negate the column if the table is Warp's"
    )]
    NegativeBFactors(usize),
    #[error("the CTF has no {quantity}: there is no {column}")]
    CtfValueMissing { quantity: String, column: String },
    #[error("{0} would change the CTF, but cannot be applied")]
    CtfTermNotApplied(String),
    #[error("ctfVPPphaseshift is not 0, but a ctfVPPRadius of 0 switches the phase plate off")]
    PhasePlateOff,
    #[error(
        "ctf/tilt_A is large enough to change the map, but its sign has not been checked against cryoSPARC"
    )]
    BeamTiltSignUnknown,

    #[error("all poses lie within a few degrees of each other, as if the angles were in radians")]
    PosesInRadians,
    #[error("alignments3D/pose holds values of many turns, as if it were in degrees")]
    PosesInDegrees,
    #[error("the poses have no psi: there is no {0} column")]
    PsiMissing(String),
    #[error(
        "the shift of {0} particles is more than half their box, as if it were in other pixels or another unit"
    )]
    ShiftsBeyondTheBox(usize),

    #[error("the pixel size is below 0.2 Å, as if it were in nanometres")]
    PixelSizeInNanometres,
    #[error(
        "the table has no rlnImagePixelSize, and {}",
        match of_stack {
            Some(size) => format!("the stack's header gives {size} Å, not the micrographs' {of_micrographs} Å"),
            None => format!("nothing says whether the images were binned from the micrographs' {of_micrographs} Å"),
        }
    )]
    PixelSizeOfMicrographs {
        of_micrographs: f32,
        of_stack: Option<f32>,
    },
    #[error("{0} would change the map, but cannot be applied")]
    NotApplied(String),
    #[error(
        "no line `# version` says whether the coordinates are RELION 4's (30001), which count from another pixel, or RELION 5's (50001)"
    )]
    CoordinatesOfUnknownVersion,
    #[error(
        "the half sets are not independent, so their FSC would overstate the resolution: {images} images, {filaments} filaments and {picks} particles that were picked twice are in both"
    )]
    HalvesOverlap {
        images: usize,
        filaments: usize,
        picks: usize,
    },
}

/// The values that a suspicion is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    /// Each view's own.
    Ctfs,
    /// The aberrations of an optics group, which are applied together with the CTF.
    Aberrations,
    Rotations,
    Shifts,
    Other,
}

impl Suspicion {
    pub(crate) fn ctf_value_missing(quantity: &str, column: &str) -> Self {
        let (quantity, column) = (quantity.into(), column.into());
        Self::CtfValueMissing { quantity, column }
    }

    pub(crate) fn subject(&self) -> Subject {
        match self {
            Self::DefocusInMicrometres(_)
            | Self::DefocusZero(_)
            | Self::DefocusNegative(_)
            | Self::DefocusAnglesInRadians
            | Self::DefocusAnglesInDegrees(_)
            | Self::PhaseShiftsInRadians
            | Self::PhaseShiftsInDegrees(_)
            | Self::NegativeBFactors(_)
            | Self::CtfValueMissing { .. }
            | Self::PhasePlateOff => Subject::Ctfs,
            Self::CtfTermNotApplied(_) | Self::BeamTiltSignUnknown => Subject::Aberrations,
            Self::PosesInRadians | Self::PosesInDegrees | Self::PsiMissing(_) => Subject::Rotations,
            Self::ShiftsBeyondTheBox(_) => Subject::Shifts,
            _ => Subject::Other,
        }
    }

    /// What trusting the table does, as the rest of a sentence that starts with the setting.
    pub(crate) fn if_trusted(&self) -> &'static str {
        match self {
            Self::CtfValueMissing { .. } | Self::PsiMissing(_) => "takes it as 0",
            Self::CtfTermNotApplied(_)
            | Self::NotApplied(_)
            | Self::PhasePlateOff
            | Self::BeamTiltSignUnknown => "leaves it out",
            Self::NegativeBFactors(_) => "takes RELION's meaning",
            Self::PixelSizeOfMicrographs { .. } => "takes the micrographs'",
            Self::CoordinatesOfUnknownVersion => "takes them as RELION 5's",
            Self::HalvesOverlap { .. } => "uses them all the same",
            _ => "takes the values as they stand",
        }
    }

    /// The cause, and the settings that let a run go on.
    pub(crate) fn refusal(&self, name: &dyn Fn(Setting) -> String) -> String {
        let better = match self {
            Self::BeamTiltSignUnknown => {
                format!("{} plus or minus applies it, and ", name(Setting::CsTilt))
            }
            Self::PixelSizeOfMicrographs { .. } => {
                format!("{} gives the images' size, and ", name(Setting::PixelSize))
            }
            _ => String::new(),
        };
        let trust = name(Setting::TrustTable);
        format!("{self}; {better}{trust} {}", self.if_trusted())
    }
}
