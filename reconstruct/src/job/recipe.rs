//! What the flags ask for, and the settings that this comes to once the table is known.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cumirror_fourier::Particles;
use cumirror_fourier::fsc::GOLD_STANDARD;

use super::Console;
use super::grids::read_on_grid;
use crate::formats::{ReadOptions, read_fsc_curve};
use crate::particles::{Optics, Program};
use crate::settings::{CtfCorrection, Division, Ewald, Helix, Method, Settings};
use crate::symmetry::{DihedralAxis, PointGroup};

/// The highest frequency to use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cutoff {
    Nyquist,
    /// Rounded up to a whole shell, as RELION does.
    Angstrom(f64),
    CyclesPerPixel(f64),
}

impl Cutoff {
    /// In cycles across a map of this box.
    pub fn radius(
        self,
        side: usize,
        pixel_size_angstrom: f64,
        images: &Optics,
        console: &mut Console,
    ) -> Result<f64> {
        let (nyquist, box_angstrom) = ((side / 2) as f64, side as f64 * pixel_size_angstrom);
        let radius = nyquist.min(match self {
            Self::Nyquist => nyquist,
            Self::Angstrom(limit) => {
                if limit < 1.999 * pixel_size_angstrom {
                    console.notice("--maxres is finer than Nyquist, so the map goes to Nyquist");
                }
                (box_angstrom / limit).ceil()
            }
            Self::CyclesPerPixel(limit) => limit * side as f64,
        });
        let finest_angstrom = box_angstrom / radius;
        let images_angstrom = images.side as f64 * images.pixel_size_angstrom;
        ensure!(
            finest_angstrom < images_angstrom,
            "the map would be empty: it ends at {finest_angstrom:.1} Å, and the images are only \
             {images_angstrom:.1} Å wide; check --maxres and --angpix (in the xmipp command, --max_resolution)"
        );
        Ok(radius)
    }
}

/// The settings, less what the table decides.
pub struct Recipe {
    /// By default, the first image's.
    pub side: Option<usize>,
    /// By default, the first optics group's.
    pub pixel_size_angstrom: Option<f64>,
    pub cutoff: Cutoff,
    pub padding: f64,
    pub method: Method,
    pub ctf: Option<CtfCorrection>,
    pub ewald: Option<Ewald>,
    pub group: PointGroup,
    /// By default, that of the program which wrote the table.
    pub dihedral_axis: Option<DihedralAxis>,
    pub helix: Option<Helix>,
    pub fsc: Option<PathBuf>,
    /// The map whose projections are taken out of the images.
    pub subtract: Option<PathBuf>,
}

impl Recipe {
    /// RELION's defaults.
    pub fn plain(group: PointGroup) -> Self {
        Self {
            side: None,
            pixel_size_angstrom: None,
            cutoff: Cutoff::Nyquist,
            padding: 2.0,
            method: Method::Trilinear(Division::Direct),
            ctf: None,
            ewald: None,
            group,
            dihedral_axis: None,
            helix: None,
            fsc: None,
            subtract: None,
        }
    }

    /// Checks the recipe against the particles, and completes it.
    pub fn settings(
        &self,
        particles: Particles,
        program: Program,
        read: &ReadOptions,
        console: &mut Console,
    ) -> Result<Settings> {
        let images = &particles.optics[particles.views[0].optics as usize];
        let side = self.side.unwrap_or(images.side);
        let pixel_size_angstrom = self
            .pixel_size_angstrom
            .unwrap_or(particles.optics[0].pixel_size_angstrom * read.binning());
        let group = (*self.group)
            .clone()
            .with_dihedral_axis(self.axis(program, console)?);
        let mut settings = Settings::new(side, pixel_size_angstrom);
        settings.padding = self.padding;
        settings.max_radius = self
            .cutoff
            .radius(side, pixel_size_angstrom, images, console)?;
        settings.method = self.method;
        settings.ctf = self.ctf;
        settings.ewald = self.ewald;
        settings.symmetry = group;
        settings.helix = self.helix;
        settings.fsc = self.read_fsc(side, pixel_size_angstrom, console)?;
        settings.halves = read.halves;
        settings.skip_bad = read.skip_bad;
        if let Some(path) = &self.subtract {
            let mut map = read_on_grid(path, side, pixel_size_angstrom, console)?;
            map.pixel_size_angstrom = pixel_size_angstrom;
            settings.subtract = Some(map.into());
            console.notice(
                "as in RELION, the result of --subtract is not a CTF-corrected difference map; \
                 for one, run the subtract command, and reconstruct its particles with --ctf",
            );
        }
        Ok(settings)
    }

    fn axis(&self, program: Program, console: &mut Console) -> Result<DihedralAxis> {
        let name = self.group.name();
        if let Some(axis) = self.dihedral_axis {
            ensure!(
                self.group.is_dihedral(),
                "--dn-axis has no effect on {name}, which is not Dn"
            );
            return Ok(axis);
        }
        let (axis, advice) = match program {
            Program::CryoSparc => (
                DihedralAxis::Y,
                "y, as in cryoSPARC; for poses from RELION or Xmipp, give --dn-axis x",
            ),
            _ => (
                DihedralAxis::X,
                "x, as in RELION and Xmipp; for poses from cryoSPARC, give --dn-axis y",
            ),
        };
        if self.group.dihedral_axis_matters() {
            console.notice(format_args!("{name} has its two-fold axis on {advice}"));
        }
        Ok(axis)
    }

    fn read_fsc(
        &self,
        side: usize,
        pixel_size_angstrom: f64,
        console: &mut Console,
    ) -> Result<Option<Vec<f64>>> {
        let Some(path) = &self.fsc else {
            return Ok(None);
        };
        let (curve, shown) = (read_fsc_curve(path)?, path.display());
        let (found, shells) = (curve.correlations.len(), side / 2 + 1);
        ensure!(
            found == shells,
            "{shown}: the FSC has {found} shells, but a box of {side} has {shells}"
        );
        if curve.correlations[1..]
            .iter()
            .all(|&value| value < GOLD_STANDARD)
        {
            console.notice(format_args!(
                "{shown} shows no correlation, so it damps the whole map"
            ));
        }
        if let Some(&last) = curve.frequencies_per_angstrom.iter().flatten().last() {
            let size = (side / 2) as f64 / side as f64 / last;
            if size.is_finite() && (size / pixel_size_angstrom - 1.0).abs() > 0.01 {
                console.notice(format_args!(
                    "{shown} is of maps with voxels of {} Å, but is applied shell by shell to voxels of {} Å",
                    (1e3 * size).round() / 1e3,
                    pixel_size_angstrom as f32
                ));
            }
        }
        Ok(Some(curve.correlations))
    }
}
