//! The library's errors, in the words of the command line.

use anyhow::anyhow;
use cumirror_fourier::memory::Place;
use cumirror_fourier::{Error, Settings};

use crate::particles::ParticleSet;

/// For an error that has nothing to do with particles.
pub fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Thread(cause) => anyhow!(cause).context("cannot start a thread; lower --j"),
        Error::Source(cause) => anyhow::Error::from_boxed(cause),
        error => error.into(),
    }
}

/// For an error in reconstructing `set`.
pub fn explain_for(error: Error, set: &ParticleSet, settings: &Settings) -> anyhow::Error {
    let table = set.table.display();
    match error {
        Error::View { view, invalid } => anyhow!("{}: {invalid}", set.describe(view)),
        Error::Optics { invalid, .. } => anyhow!("{table}: an optics group's {invalid}"),
        Error::BadImage { view } => anyhow!(
            "{} has a NaN or infinite pixel; --skip-bad leaves such particles out",
            set.describe(view)
        ),
        Error::Empty => anyhow!("{table}: every image has a NaN or infinite pixel"),
        Error::Premultiplied { setting, .. } => {
            let flag = if setting == "ewald" {
                "--ewald"
            } else {
                "--useCTF"
            };
            anyhow!("{flag} cannot use the CTF-premultiplied images of {table}; plain --ctf can")
        }
        Error::Memory(shortage) => {
            let halves = if settings.halves {
                ", make one half at a time with --subset"
            } else {
                ""
            };
            let other = if shortage.place == Place::Gpu {
                ", or use --device cpu"
            } else {
                ""
            };
            let cap = if shortage.is_capped {
                " by --memory"
            } else {
                ""
            };
            anyhow!(
                "{shortage}{cap}. Shrink it with --pad 1, --maxres, or --newbox with a larger --angpix \
                 (in the xmipp command: --padding, --max_resolution){halves}{other}"
            )
        }
        error => explain(error),
    }
}
