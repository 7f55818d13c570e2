//! The map that is projected, and the settings that it is projected with.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use cumirror_formats::{ParticleSet, map_side, read_map};
use cumirror_fourier::memory::Place;
use cumirror_fourier::settings::CtfCorrection;
use cumirror_fourier::{Error, Map, Optics, Projector, Settings};

use crate::engine::{Engines, explain, require_memory};
use crate::job::{Console, Cutoff, grids, summary};

/// What both commands are told about their map.
pub struct Reference {
    pub map: PathBuf,
    pub mask: Option<PathBuf>,
    pub pixel_size_angstrom: Option<f64>,
    pub cutoff: Cutoff,
    pub padding: f64,
    pub ctf: Option<CtfCorrection>,
}

impl Reference {
    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.map]
            .into_iter()
            .chain(&self.mask)
            .map(PathBuf::as_path)
    }

    /// Settles the map's pixel size. A map in the images' own box is taken to lie on their grid, as
    /// in RELION: its header often has no pixel size, or one that was calibrated after the refinement.
    pub(super) fn scale(&self, map: &mut Map, set: Option<&ParticleSet>, console: &mut Console) {
        let (header, shown) = (map.pixel_size_angstrom, self.map.display());
        match (self.pixel_size_angstrom, set.map(|set| &set.optics[0])) {
            (Some(given), _) => map.pixel_size_angstrom = given,
            (None, Some(images)) if images.side == map.side => {
                map.pixel_size_angstrom = images.pixel_size_angstrom;
                if (header / images.pixel_size_angstrom - 1.0).abs() > 1e-3 {
                    let [header, taken] = [header, images.pixel_size_angstrom].map(|size| size as f32);
                    console.notice(format_args!(
                        "{shown} has voxels of {header} Å, but is used as if they were the images' \
                         {taken} Å, as in RELION; --angpix {header} resamples it"
                    ));
                }
            }
            (None, Some(images)) => console.notice(format_args!(
                "{shown} is {} voxels wide and the images {}, so it is resampled from the {} Å of its \
                 header; --angpix corrects that size",
                map.side, images.side, header as f32
            )),
            (None, None) => {}
        }
    }

    /// Reads the map, if it fits in memory with its mask.
    pub(super) fn read_map(&self) -> Result<Map> {
        require_memory(grids::bytes_of_maps(
            self.files().count(),
            map_side(&self.map)?,
        ))?;
        Ok(read_map(&self.map)?)
    }

    /// Completes the settings for the first of the `images`, and states them.
    pub(super) fn settings(
        &self,
        map: &Map,
        images: &Optics,
        console: &mut Console,
    ) -> Result<Settings> {
        let mut settings = Settings::new(map.side, map.pixel_size_angstrom);
        settings.padding = self.padding;
        settings.max_radius =
            self.cutoff
                .radius(map.side, map.pixel_size_angstrom, images, console)?;
        settings.ctf = self.ctf;
        let (grid, padding) = (summary::grid(&settings), self.padding as f32);
        console.setting(
            "Map",
            format_args!("{}: {grid}, padding {padding}", self.map.display()),
        );
        console.setting(
            "CTF",
            if self.ctf.is_some() {
                "applied, with the table's optics"
            } else {
                "not applied"
            },
        );
        Ok(settings)
    }
}

/// Waits for the engine, and has it prepare the map.
pub fn prepare(engines: &Engines, map: Map, settings: &Settings) -> Result<Projector> {
    engines
        .get()?
        .projector(&map, settings)
        .map_err(explain_shortage)
}

/// For an error that has nothing to do with one particle.
pub fn explain_shortage(error: Error) -> anyhow::Error {
    match error {
        Error::Memory(shortage) => {
            let other = if shortage.place == Place::Gpu {
                ", or use --device cpu"
            } else {
                ""
            };
            anyhow!("{shortage}. Shrink it with --pad 1{other}")
        }
        error => explain(error),
    }
}
