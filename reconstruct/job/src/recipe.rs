//! What is asked of the maps, and the engine's settings that this comes to once the particles are
//! known.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cumirror_formats::{CALIBRATION_TOLERANCE, ReadOptions, Symmetry, read_fsc_curve};
use cumirror_fourier::fsc::GOLD_STANDARD;
use cumirror_fourier::settings::{CtfCorrection, Ewald, Helix, Method};
use cumirror_fourier::symmetry::DihedralAxis;
use cumirror_fourier::{Map, Optics, Settings};

use crate::grids::MapSource;
use crate::input::Input;
use crate::notice::Notice;
use crate::refusal::{Refusal, unusable};
use crate::run::Run;

/// RELION reads real options as `f32`, which decides where a product such as 1.3 × 15 is rounded to.
pub fn as_relion_reads(option: f64) -> f64 {
    f64::from(option as f32)
}

/// The highest frequency to use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cutoff {
    /// The highest frequency that the box holds.
    Nyquist,
    /// Rounded up to a whole shell, as RELION does.
    Angstrom(f64),
    /// A frequency, which is how Xmipp gives the cutoff.
    CyclesPerPixel(f64),
}

impl Cutoff {
    /// The cutoff that RELION's `maxres` asks for.
    pub fn of_maxres(angstrom: Option<f64>) -> Self {
        angstrom.map_or(Self::Nyquist, |limit| {
            Self::Angstrom(as_relion_reads(limit))
        })
    }

    /// The cutoff in cycles across a map of this box.
    pub(crate) fn radius(
        self,
        side: usize,
        pixel_size_angstrom: f64,
        images: &Optics,
        run: &Run,
    ) -> Result<f64> {
        let (nyquist, box_angstrom) = ((side / 2) as f64, side as f64 * pixel_size_angstrom);
        let radius = nyquist.min(match self {
            Self::Nyquist => nyquist,
            Self::Angstrom(limit) => {
                if limit < 1.999 * pixel_size_angstrom {
                    let when = "where it is finer than Nyquist";
                    run.notice(Notice::NoEffect {
                        option: "maxres",
                        when,
                    });
                }
                (box_angstrom / limit).ceil()
            }
            Self::CyclesPerPixel(limit) => limit * side as f64,
        });
        let finest_angstrom = box_angstrom / radius;
        let images_angstrom = images.side as f64 * images.pixel_size_angstrom;
        if finest_angstrom >= images_angstrom {
            let cause = format!(
                "the map would be empty: it ends at {finest_angstrom:.1} Å, and the images are \
                 only {images_angstrom:.1} Å wide"
            );
            return Err(unusable(cause, "check `maxres` and `angpix`"));
        }
        Ok(radius)
    }
}

/// What is done to each finished map.
#[derive(Clone, Copy, Debug, Default)]
pub struct MapEdits {
    /// Invert its contrast.
    pub negate: bool,
    /// Mirror it in z.
    pub flip_hand: bool,
    /// The box that is kept. The whole map is written beside it, and has no further part.
    pub crop: Option<usize>,
}

impl MapEdits {
    /// Applies every edit but the cropping.
    pub(crate) fn apply(self, map: &mut Map) {
        if self.negate {
            map.invert_contrast();
        }
        if self.flip_hand {
            map.flip_hand();
        }
    }
}

/// The engine's settings, less what the particles decide.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each is the setting of that name")]
pub struct Recipe {
    /// The map's box. By default it is the first image's.
    pub side: Option<usize>,
    /// The map's pixel size. By default it is the first optics group's.
    pub pixel_size_angstrom: Option<f64>,
    pub cutoff: Cutoff,
    pub padding: f64,
    pub method: Method,
    /// How the CTF is corrected, if it is read and the particles have one.
    pub ctf: CtfCorrection,
    pub ewald: Option<Ewald>,
    pub symmetry: Symmetry,
    /// Where Dn has a two-fold axis. By default, where the program that found the poses has it.
    pub dihedral_axis: Option<DihedralAxis>,
    pub helix: Option<Helix>,
    pub fsc: Option<PathBuf>,
    pub subtract: Option<MapSource>,
}

impl Recipe {
    /// Checks the recipe against the particles, of which there is at least one, and completes it.
    pub(crate) fn settings(&self, input: Input, read: &ReadOptions, run: &Run) -> Result<Settings> {
        let particles = input.particles();
        let images = &particles.optics[particles.views[0].optics as usize];
        let side = self.side.unwrap_or(images.side);
        let pixel_size_angstrom = self
            .pixel_size_angstrom
            .unwrap_or(particles.optics[0].pixel_size_angstrom * read.binning());
        let mut settings = Settings::new(side, pixel_size_angstrom);
        settings.symmetry = ((*self.symmetry).clone()).with_dihedral_axis(self.axis(input, run)?);
        settings.padding = self.padding;
        settings.max_radius = self.cutoff.radius(side, pixel_size_angstrom, images, run)?;
        settings.method = self.method;
        settings.ctf = (read.ctf || read.ctf_if_present && input.has_ctf()).then_some(self.ctf);
        settings.ewald = self.ewald;
        settings.helix = self.helix;
        settings.fsc = self.read_fsc(side, pixel_size_angstrom)?;
        settings.halves = read.halves;
        settings.skip_bad = read.skip_bad;
        settings.groups = input.labels().map_or(1, <[_]>::len) as u32;
        if let Some(source) = &self.subtract {
            settings.subtract = Some(source.on_grid(side, pixel_size_angstrom)?.into());
            run.notice(Notice::advising(
                "as in RELION, what is left after the subtraction is inserted with no CTF \
                 correction, so this is not a CTF-corrected difference map",
                "for one, subtract from the particles first, and reconstruct those with `ctf`",
            ));
        }
        let native = images.pixel_size_angstrom * read.binning();
        if (self.pixel_size_angstrom).is_some_and(|map| (map / native - 1.0).abs() > 1e-3) {
            run.notice(Notice::advising(
                format_args!(
                    "the images are resampled from {} Å to {pixel_size_angstrom} Å",
                    native as f32
                ),
                "`angpix` does not correct the table's pixel size",
            ));
        }
        settings.validate()?;
        Ok(settings)
    }

    fn axis(&self, input: Input, run: &Run) -> Result<DihedralAxis> {
        let name = self.symmetry.name();
        if let Some(axis) = self.dihedral_axis {
            let (option, when) = ("dn_axis", "on a group that is not Dn");
            let refusal = anyhow::Error::from(Refusal::NoEffect { option, when });
            ensure!(
                self.symmetry.is_dihedral(),
                refusal.context(name.to_owned())
            );
            return Ok(axis);
        }
        let (axis, place, advice) = match input.table().is_some_and(|set| set.dihedral_axis_on_y) {
            true => (
                DihedralAxis::Y,
                "y, as in cryoSPARC",
                "for poses from RELION or Xmipp, give `dn_axis` x",
            ),
            false => (
                DihedralAxis::X,
                "x, as in RELION and Xmipp",
                "for poses from cryoSPARC, give `dn_axis` y",
            ),
        };
        if self.symmetry.dihedral_axis_matters() {
            let fact = format_args!("{name} has its two-fold axis on {place}");
            run.notice(Notice::advising(fact, advice));
        }
        Ok(axis)
    }

    fn read_fsc(&self, side: usize, pixel_size_angstrom: f64) -> Result<Option<Vec<f64>>> {
        let Some(path) = &self.fsc else {
            return Ok(None);
        };
        let (curve, shown) = (read_fsc_curve(path)?, path.display());
        let (found, shells) = (curve.correlations.len(), side / 2 + 1);
        ensure!(
            found == shells,
            "{shown}: the FSC has {found} shells, but a box of {side} has {shells}"
        );
        let last = curve.frequencies_per_angstrom.iter().flatten().last();
        let size = last.map(|last| (side / 2) as f64 / side as f64 / last);
        if let Some(size) = size.filter(|size| size.is_finite()) {
            ensure!(
                (size / pixel_size_angstrom - 1.0).abs() <= CALIBRATION_TOLERANCE,
                "{shown} is the FSC of maps with voxels of {} Å, but this map's are {} Å",
                (1e3 * size).round() / 1e3,
                pixel_size_angstrom as f32
            );
        }
        ensure!(
            (curve.correlations[1..].iter()).any(|&value| value >= GOLD_STANDARD),
            "{shown} shows no correlation, so it would damp the whole map"
        );
        Ok(Some(curve.correlations))
    }
}
