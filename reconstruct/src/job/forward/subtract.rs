//! `subtract`: takes what lies outside a mask out of each particle.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cumirror_formats::{ReadOptions, TableWriter};
use cumirror_fourier::{Encoding, Map, Particles};
use glam::DVec3;

use super::frame::{Recentring, centre_of_mass};
use super::reference::Reference;
use super::stacks::{Contents, Stacks};
use super::treatment::{Originals, Treatment};
use crate::engine::Engines;
use crate::files::{flag, read_particles};
use crate::job::{Console, grids};
use crate::outputs;
use crate::outputs::NewDirectories;

/// Priors of the origins, which no longer hold for images that have been moved.
const ORIGIN_PRIORS: [&str; 4] = [
    "rlnOriginXPriorAngst",
    "rlnOriginYPriorAngst",
    "rlnOriginXPrior",
    "rlnOriginYPrior",
];

/// The point of the map that is moved to the centre of each image.
#[derive(Clone, Copy)]
pub enum Centre {
    /// The mask's centre of mass.
    OfMask,
    /// In voxels from the map's own centre.
    At(DVec3),
}

pub struct Subtraction {
    /// Its mask marks what to keep.
    pub reference: Reference,
    pub table: PathBuf,
    pub read: ReadOptions,
    pub centre: Option<Centre>,
    /// Without a `centre`, the new box is centred on the particle.
    pub new_side: Option<usize>,
    pub encoding: Encoding,
    pub directory: PathBuf,
}

impl Subtraction {
    /// Writes every output or none.
    pub fn run(&self, engines: &Engines, console: &mut Console) -> Result<()> {
        let mut map = self.reference.read_map()?;
        let read_mask =
            |path| grids::read_mask(path, map.side, map.pixel_size_angstrom, true, console);
        let mask = self.reference.mask.as_deref().map(read_mask).transpose()?;
        let set = read_particles(&self.table, &self.read)?;
        console.setting("Table", self.table.display());
        set.notices
            .iter()
            .for_each(|notice| console.notice(notice.worded(flag)));
        self.reference.scale(&mut map, Some(&set), console);
        let settings = self.reference.settings(&map, &set.optics[0], console)?;
        let centre = self.keep(mask, &mut map, console)?;
        let recentrings = centre.map(|centre| {
            let recentre = |view| {
                Recentring::new(
                    view,
                    &set.optics[view.optics as usize],
                    centre * map.pixel_size_angstrom,
                )
            };
            Vec::from_iter(set.particles.iter().map(recentre))
        });

        let stacks = Stacks::at_root(
            &self.directory.join("particles"),
            Particles::new(&set.particles, &set.optics),
        );
        let table = self.directory.join("particles.star");
        let targets = || stacks.paths().chain([table.as_path()]);
        let _made = NewDirectories::make(&self.directory)?;
        let outputs = outputs::prepare(targets(), self.reference.files())?;
        outputs.spare(&set)?;
        let mut writer = TableWriter::copy(&set)
            .images(|particle| stacks.place(particle))
            .keep_original_names();
        if let Some(recentrings) = &recentrings {
            writer = writer.shifts_pixels(|particle| recentrings[particle].shift_pixels);
            writer = ORIGIN_PRIORS.into_iter().fold(writer, TableWriter::without);
        }
        if let Some(side) = self.new_side {
            writer = writer.side(move |_| side);
        }
        outputs.write(&table, |out| writer.write(out))?;

        let contents = Contents {
            map,
            settings,
            treatment: Treatment {
                originals: Some(Originals::new(&set)),
                recentrings: recentrings.as_deref(),
                new_side: self.new_side,
                ..Treatment::default()
            },
            encoding: self.encoding,
            describe: &|particle| set.describe(particle),
        };
        stacks.write(contents, &outputs, engines, console)?;
        console.wrote(targets());
        Ok(())
    }

    /// Leaves in `map` what is to be subtracted, and gives the new centre in voxels, if there is one.
    fn keep(
        &self,
        mask: Option<Map>,
        map: &mut Map,
        console: &mut Console,
    ) -> Result<Option<DVec3>> {
        let mut centre = match self.centre {
            Some(Centre::At(centre)) => Some(centre),
            _ => self.new_side.map(|_| DVec3::ZERO),
        };
        if let Some((mask, path)) = mask.zip(self.reference.mask.as_ref()) {
            if matches!(self.centre, Some(Centre::OfMask)) {
                centre = Some(centre_of_mass(&mask));
            }
            (map.voxels.iter_mut().zip(mask.voxels)).for_each(|(voxel, kept)| *voxel *= 1.0 - kept);
            console.setting("Keeping", path.display());
        } else {
            console.setting("Keeping", "nothing: the whole map is subtracted");
        }
        if let Some(centre) = centre {
            let half = (map.side / 2) as f64;
            ensure!(
                centre.abs().max_element() <= half,
                "--center_x, --center_y and --center_z name a point outside the map: they count voxels \
                 from its centre, up to {half} either way"
            );
            console.setting("Centre", format_args!("{centre:.2} voxels from the map's"));
        }
        Ok(centre)
    }
}
