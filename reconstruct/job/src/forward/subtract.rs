//! `subtract`: takes what lies outside a mask out of each particle.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cumirror_formats::{
    MapFormat, ParticleSet, ReadOptions, SplitOrigin, TableWriter, read_particles, write_map,
};
use cumirror_fourier::{Encoding, Map, Settings};
use glam::DVec3;
use rayon::prelude::*;

use super::edits::ImageEdits;
use super::frame::{Recentring, centre_of_mass};
use super::originals::Originals;
use super::projectors::Projectors;
use super::recentred::{Interpolation, recentred};
use super::reference::{Reference, explain_shortage, prepare};
use super::stacks::{Contents, Stacks, write_optimisation_set};
use super::{grey_scale, revert};
use crate::grids::bytes_of_maps;
use crate::half_maps;
use crate::notice::Notice;
use crate::refusal::unusable;
use crate::run::Run;
use crate::saving::{Destination, Written};

const COMMAND: &str = "subtract";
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
    /// What the projections are multiplied by. By default it is fitted for each optics group.
    pub scale: Option<f32>,
    pub encoding: Encoding,
    pub directory: PathBuf,
}

impl Subtraction {
    /// Writes every output or none.
    pub fn run(&self, run: &Run) -> Result<Written> {
        let mut map = self.reference.read_map(run)?;
        let mask = self.reference.read_mask(run)?;
        let halves = half_maps::find(&self.reference.map);
        let set = self.read_table(halves.is_some(), run)?;
        let halves = halves.filter(|_| set.split.is_some());
        self.reference.scale(&mut map, Some(&set), run)?;
        let applies_ctf = self.read.ctf || self.read.ctf_if_present && set.has_ctf;
        let settings = self
            .reference
            .settings(&map, &set.optics[0], applies_ctf, run)?;
        let centre = self.centre_voxels(mask.as_ref(), map.side, &set, run)?;
        let centre_angstrom = centre.map(|centre| centre * map.pixel_size_angstrom);
        let recentrings = centre_angstrom.map(|centre| {
            let recentre = |view| Recentring::new(view, &set.optics[view.optics as usize], centre);
            Vec::from_iter(set.particles.iter().map(recentre))
        });

        let named = |name| self.directory.join(name);
        let stacks = Stacks::at_root(&named("particles"), set.views(), Some(&set));
        let table = named("particles.star");
        let project = (set.tilts.as_ref()).map(|tilts| (named("optimisation_set.star"), tilts));
        let kept = (centre.zip(mask.as_ref()))
            .map(|kept| (["recentred_map.mrc", "recentred_mask.mrc"].map(named), kept));
        let mut files = vec![table.clone()];
        files.extend(project.iter().map(|(path, _)| path.clone()));
        files.extend(kept.iter().flat_map(|(paths, _)| paths.clone()));
        let targets = stacks.paths().chain(files.iter().map(PathBuf::as_path));
        let maps =
            (self.reference.files().map(Path::to_owned)).chain(halves.iter().flatten().cloned());
        let inputs = maps.chain(set.files());
        let outputs = Destination::prepare((COMMAND, None), targets, inputs, run)?;
        outputs.spare(&set)?;

        let writer = self.table_writer(
            &set,
            halves.is_some(),
            centre_angstrom.zip(recentrings.as_deref()),
        );
        let writer = writer.images(|particle| stacks.place(particle));
        outputs.write_signed_table(&table, |out| writer.write(out))?;
        if let Some((path, tilts)) = &project {
            write_optimisation_set(path, &table, tilts, &outputs)?;
        }
        if let Some((paths, (centre, mask))) = &kept {
            self.write_kept(paths, [&map, mask], *centre, &set, &outputs, run)?;
        }

        let (maps, originals) = (self.maps(map, halves.as_ref(), run)?, Originals::new(&set));
        let contents = Contents {
            prepare: Box::new(|| self.prepare(maps, mask, &settings, &originals, run)),
            edits: ImageEdits {
                originals: Some(&originals),
                recentrings: recentrings.as_deref(),
                new_side: self.new_side,
                ..ImageEdits::default()
            },
            encoding: self.encoding,
            describe: &|particle| set.describe(particle),
        };
        stacks.write(contents, &outputs, run)?;
        files.splice(..0, stacks.shown().map(Path::to_owned));
        Ok(Written {
            lines: Vec::new(),
            files,
        })
    }

    /// The set has a split if there are half maps, and two half sets to take them from.
    fn read_table(&self, has_half_maps: bool, run: &Run) -> Result<ParticleSet> {
        let read = |only_own_halves| {
            let mut read = self.read.clone();
            (read.halves, read.only_own_halves) = (has_half_maps, only_own_halves);
            run.compute(|| read_particles(&self.table, &read))
        };
        let mut set = read(true)?;
        if has_half_maps && set.split.is_none() && set.particle_count() > 1 {
            // A split is made as it was for the half maps, if those were made here. One half of a
            // table stays whole.
            let is_whole = |notice: &_| {
                matches!(
                    notice,
                    cumirror_formats::Notice::SplitMade {
                        had_one_half: false,
                        ..
                    }
                )
            };
            set = Some(read(false)?)
                .filter(|made| made.notices.iter().any(is_whole))
                .unwrap_or(set);
        }
        run.setting("Table", self.table.display());
        set.notices.iter().for_each(|notice| run.notice(notice));
        Ok(set)
    }

    /// The new centre, if there is one.
    fn centre_voxels(
        &self,
        mask: Option<&Map>,
        side: usize,
        set: &ParticleSet,
        run: &Run,
    ) -> Result<Option<DVec3>> {
        match &self.reference.mask {
            Some(path) => run.setting("Keeping", path.display()),
            None => run.setting("Keeping", "nothing: the whole map is subtracted"),
        }
        let centre = match (self.centre, mask) {
            (Some(Centre::At(centre)), _) => centre,
            (Some(Centre::OfMask), Some(mask)) => run.compute(|| centre_of_mass(mask)),
            _ if self.new_side.is_some() => DVec3::ZERO,
            _ => return Ok(None),
        };
        ensure!(
            set.tilts.is_none(),
            unusable(
                "a table of tomographic particles has no place for the origin of each tilt, so their stacks cannot be moved",
                "leave out `recenter_on_mask`, `center_x`, `center_y`, `center_z` and `new_box`"
            )
        );
        let half = (side / 2) as f64;
        ensure!(
            centre.abs().max_element() <= half,
            unusable(
                format_args!(
                    "the centre lies outside the map, which reaches {half} voxels either way"
                ),
                "`center_x`, `center_y` and `center_z` count voxels from its centre"
            )
        );
        run.setting("Centre", format_args!("{centre:.2} voxels from the map's"));
        Ok(Some(centre))
    }

    /// The new table, but for its images. `moves` has the new centre in Å.
    fn table_writer<'a>(
        &self,
        set: &'a ParticleSet,
        has_half_maps: bool,
        moves: Option<(DVec3, &'a [Recentring])>,
    ) -> TableWriter<'a> {
        let mut writer = TableWriter::copy(set).image_states();
        let is_made = set
            .split
            .is_some_and(|split| split.origin == SplitOrigin::Made);
        if is_made {
            // It must stay as the maps were subtracted, and was never gold-standard.
            writer = writer.column("rlnRandomSubset", |particle| {
                set.particles[particle].half + 1
            });
        }
        let was_dependent = set.has_one_reference || is_made;
        writer = revert::record(writer, set, was_dependent, moves)
            .one_reference(was_dependent || !has_half_maps);
        if let Some((_, recentrings)) = moves {
            writer = writer.shifts_pixels(|particle| recentrings[particle].shift_pixels);
            writer = ORIGIN_PRIORS.into_iter().fold(writer, TableWriter::without);
        }
        match self.new_side {
            Some(side) => writer.side(move |_| side),
            None => writer,
        }
    }

    /// Writes what is kept of the map, and the mask, as a reconstruction of the new particles lies.
    fn write_kept(
        &self,
        paths: &[PathBuf; 2],
        [map, mask]: [&Map; 2],
        centre_voxels: DVec3,
        set: &ParticleSet,
        outputs: &Destination,
        run: &Run,
    ) -> Result<()> {
        let images = &set.optics[0];
        let width_angstrom =
            self.new_side.unwrap_or(images.side) as f64 * images.pixel_size_angstrom;
        let side = ((width_angstrom / map.pixel_size_angstrom).round() as usize).max(2);
        run.require_memory(bytes_of_maps(3, side.max(map.side)))?;
        let mut kept = run.compute(|| recentred(map, centre_voxels, side, Interpolation::Lanczos));
        let mut mask = run.compute(|| recentred(mask, centre_voxels, side, Interpolation::Linear));
        mask.pixel_size_angstrom = map.pixel_size_angstrom;
        run.compute(|| kept.apply_mask(&mask))?;
        for (path, map) in paths.iter().zip([kept, mask]) {
            outputs.write_signed_mrc(path, |out| write_map(&map, MapFormat::Mrc, out))?;
        }
        Ok(())
    }

    /// The map for all particles, or the one for each half set.
    fn maps(&self, map: Map, halves: Option<&[PathBuf; 2]>, run: &Run) -> Result<Vec<Map>> {
        let Some(paths @ [first, second]) = halves else {
            run.notice(Notice::plain("one map is subtracted from all particles, so the new table is marked as not gold-standard; half maps beside the map would keep its half sets apart"));
            return Ok(vec![map]);
        };
        run.setting(
            "Half maps",
            format_args!(
                "{} and {}, each from its own half set",
                first.display(),
                second.display()
            ),
        );
        run.require_memory(bytes_of_maps(2, map.side))?;
        Ok(half_maps::read(paths, &map, &self.reference.map)?.into())
    }

    /// Fits the grey scale with the whole maps, and then leaves in them what lies outside the mask.
    fn prepare(
        &self,
        mut maps: Vec<Map>,
        mask: Option<Map>,
        settings: &Settings,
        originals: &Originals<'_>,
        run: &Run,
    ) -> Result<Projectors> {
        let cut = |map: &mut Map, mask: &Map| {
            let pairs = map.voxels.par_iter_mut().zip(&mask.voxels);
            run.compute(|| pairs.for_each(|(voxel, kept)| *voxel *= 1.0 - kept));
        };
        let whole = maps.iter().map(|map| prepare(run, map, settings));
        let mut projectors = Projectors {
            maps: whole.collect::<Result<_>>()?,
            scales: Vec::new(),
        };
        projectors.scales = match self.scale {
            Some(scale) => vec![scale; originals.set.optics.len()],
            None => grey_scale::fit(&projectors, originals)?,
        };
        run.setting("Scale", describe_scales(&projectors.scales));
        if let Some(mask) = &mask {
            for (projector, map) in projectors.maps.iter_mut().zip(&mut maps) {
                cut(map, mask);
                projector.load(&map.voxels).map_err(explain_shortage)?;
            }
        }
        Ok(projectors)
    }
}

/// Such as "0.52 times the map", or each optics group's factor if they differ.
fn describe_scales(scales: &[f32]) -> String {
    let digits = |scale: f32| format!("{scale:.3e}").parse().unwrap_or(scale);
    if scales.iter().all(|&scale| scale == scales[0]) {
        return format!("{} times the map", digits(scales[0]));
    }
    let each = Vec::from_iter(scales.iter().map(|&scale| digits(scale).to_string()));
    format!(
        "{} times the map, in the order of the optics groups",
        each.join(", ")
    )
}
