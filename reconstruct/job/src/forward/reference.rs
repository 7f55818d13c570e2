//! The map that is projected, and the settings that it is projected with.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cumirror_formats::{CALIBRATION_TOLERANCE, MapHeader, ParticleSet, map_side, read_map};
use cumirror_fourier::settings::CtfCorrection;
use cumirror_fourier::{Error, Map, Optics, Projector, Settings};

use crate::grids::{self, MapSource, Mask};
use crate::notice::Notice;
use crate::recipe::Cutoff;
use crate::refusal::{of_engine, unusable};
use crate::run::Run;

/// The map that `project` and `subtract` project, and how they do it.
pub struct Reference {
    pub map: PathBuf,
    pub mask: Option<PathBuf>,
    pub pixel_size_angstrom: Option<f64>,
    pub cutoff: Cutoff,
    pub padding: f64,
    /// How the CTF is applied, if the options for reading the table ask for it.
    pub ctf: CtfCorrection,
}

impl Reference {
    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.map]
            .into_iter()
            .chain(&self.mask)
            .map(PathBuf::as_path)
    }

    /// Settles the map's pixel size. A map in the images' own box is taken to lie on their grid if its
    /// header has no pixel size, or one that was calibrated after the refinement.
    pub(super) fn scale(&self, map: &mut Map, set: Option<&ParticleSet>, run: &Run) -> Result<()> {
        let images = match (self.pixel_size_angstrom, set) {
            (None, Some(set)) => &set.optics[0],
            (given, _) => {
                map.pixel_size_angstrom = given.unwrap_or(map.pixel_size_angstrom);
                return Ok(());
            }
        };
        let (header, shown) = (map.pixel_size_angstrom, self.map.display());
        let [stated, of_images] = [header, images.pixel_size_angstrom].map(|size| size as f32);
        let difference = (header / images.pixel_size_angstrom - 1.0).abs();
        // Programs that know no pixel size write 1.
        let is_unknown = header == 1.0 && difference > 1e-3;
        let is_same_box = images.side == map.side;
        let facts = format!(
            "{shown} has {} voxels of {stated} Å, and the images {} pixels of {of_images} Å",
            map.side, images.side
        );
        ensure!(
            if is_same_box {
                is_unknown || difference <= CALIBRATION_TOLERANCE
            } else {
                !is_unknown
            },
            unusable(
                format_args!("{facts}, so the map's header may be wrong"),
                "`angpix` gives the size of its voxels"
            )
        );
        if !is_same_box {
            run.notice(Notice::plain(format_args!(
                "{facts}, so the map is resampled"
            )));
        } else if difference > 1e-3 {
            let fact = format_args!(
                "{facts}, so the map is used as if its voxels were the images' pixels"
            );
            run.notice(Notice::advising(
                fact,
                "`angpix` with the header's size resamples it",
            ));
        }
        if is_same_box {
            map.pixel_size_angstrom = images.pixel_size_angstrom;
        }
        Ok(())
    }

    /// Reads the map, if it fits in memory with its mask.
    pub(super) fn read_map(&self, run: &Run) -> Result<Map> {
        run.require_memory(grids::bytes_of_maps(
            self.files().count(),
            map_side(&self.map)?,
        ))?;
        Ok(read_map(&self.map)?)
    }

    /// Reads the mask, if there is one, onto the map's grid.
    pub(super) fn read_mask(&self, run: &Run) -> Result<Option<Map>> {
        let Some(path) = &self.mask else {
            return Ok(None);
        };
        let grid = MapHeader::read(&self.map)?;
        Ok(Some(
            Mask::read(&MapSource::File(path.clone()), &grid, run)?.map,
        ))
    }

    /// Completes the settings for the first of the `images`, and states them.
    pub(super) fn settings(
        &self,
        map: &Map,
        images: &Optics,
        applies_ctf: bool,
        run: &Run,
    ) -> Result<Settings> {
        let mut settings = Settings::new(map.side, map.pixel_size_angstrom);
        settings.padding = self.padding;
        settings.max_radius = self
            .cutoff
            .radius(map.side, map.pixel_size_angstrom, images, run)?;
        settings.ctf = applies_ctf.then_some(self.ctf);
        let (grid, padding) = (grids::describe_grid(&settings), self.padding as f32);
        run.setting(
            "Map",
            format_args!("{}: {grid}, padding {padding}", self.map.display()),
        );
        run.setting(
            "CTF",
            if applies_ctf {
                "applied, with the table's optics"
            } else {
                "not applied"
            },
        );
        Ok(settings)
    }
}

/// Waits for the engine, and has it prepare the map.
pub fn prepare(run: &Run, map: &Map, settings: &Settings) -> Result<Projector> {
    run.engine()?
        .projector(map, settings)
        .map_err(explain_shortage)
}

/// Words an engine's error that concerns no single particle, such as a lack of memory.
pub fn explain_shortage(error: Error) -> anyhow::Error {
    of_engine(error, "`pad` 1")
}
