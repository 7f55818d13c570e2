//! A table's particles, in the one form that every table is read into.

use std::path::PathBuf;

use cumirror_fourier::{
    ImageReader, ImageSource, Optics, Particles, SourceError, StackShape, View, Windows,
};
use serde::{Deserialize, Serialize};

use super::collect::LeftOut;
use super::entry::Tags;
use super::halves::{Families, Split};
use super::locate::Locator;
use super::options::ReadOptions;
use super::program::Program;
use super::tilts::{TiltImages, TiltSeries};
use crate::error::{Error, Fault, Result, fault};
use crate::files::{Input, Stamp};
use crate::images::{Stack, StackReader};
use crate::notice::Notice;
use crate::star::{Star, Table};
use crate::suspicion::{Subject, Suspicion};

/// A table's particles, checked against their stacks. It is the source of their images too.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParticleSet {
    /// In table order and never empty, unless they were [selected](Self::select). A view's `line` is the table's line or, in a binary table, its
    /// row, from 1. A tomographic particle has a view for each of its tilts.
    pub particles: Vec<View>,
    /// For each of `particles`, its row among all the table's, from 0.
    pub rows: Vec<u32>,
    /// How many rows the table has.
    pub table_rows: usize,
    /// In table order. A group that no particle uses is kept.
    pub optics: Vec<Optics>,
    /// In order of first use. Empty if the table was read without its images, or for whole series.
    pub stacks: Vec<Stack>,
    /// The table's file: for an optimisation set, the one that lists the particles.
    #[serde(with = "crate::files::any_path")]
    pub table: PathBuf,
    /// Whose conventions the table follows.
    pub program: Program,
    /// The table has a CTF, read or not, and does not mark all its images as corrected.
    pub has_ctf: bool,
    /// Something gives the images' pixel size. If not, 1 Å stands in, and no resolution is known.
    pub has_pixel_size: bool,
    /// The poses put a two-fold axis of Dn on y, as cryoSPARC does, and not on x.
    pub dihedral_axis_on_y: bool,
    /// The table says that one map has been subtracted from both half sets.
    pub has_one_reference: bool,
    /// What else was read: a passthrough file, a group's files, MTF curves, CTF models, an
    /// optimisation set, and the tables of tomograms and tilts.
    pub side_files: Vec<PathBuf>,
    /// The rows that are not among `particles`.
    pub left_out: LeftOut,
    /// The half sets, if they were asked for.
    pub split: Option<Split>,
    /// The different labels, if they were asked for: numbers in ascending order, and then other
    /// text. A view's `group` is its index here.
    pub labels: Option<Vec<String>>,
    /// For tomographic particles: their tomograms, and which tilt each view is.
    pub tilts: Option<TiltSeries>,
    /// What the user should know about how the table was read.
    pub notices: Vec<Notice>,
    pub(super) source: Source,
}

/// All that is needed to read the table's other columns later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Source {
    pub stamp: Stamp,
    pub locator: Locator,
    pub passthrough: Option<PathBuf>,
    /// Where the particles' table starts in a STAR file.
    pub line: u32,
    /// The names of the stacks as the table gives them.
    pub stack_names: Vec<Box<[u8]>>,
    /// The tilt images, which whole series have in place of stacks.
    pub tilt_images: Option<TiltImages>,
    /// The outline of a STAR file.
    pub outline: Vec<Table>,
    /// For each optics group, its row in the optics table, if there is one.
    pub optics_rows: Vec<Option<u32>>,
    /// Each view's details, if the table was read for a copy.
    pub details: Vec<Details>,
    /// The views have their CTFs, and the optics groups their aberrations.
    pub ctf_is_read: bool,
    /// What [`ParticleSet::resolve_suspicions`] has yet to refuse or allow.
    pub suspicions: Vec<Suspicion>,
    pub replaced: Replaced,
    /// How the table was opened, if the set came from [`open_particles`](super::open_particles).
    pub opening: Option<Opening>,
}

/// What is kept of a row besides its views.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Details {
    pub tags: Tags,
    pub families: Families,
    /// How many views the row was read into.
    pub views: u16,
}

/// The values that are no longer the table's.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Replaced {
    pub rotations: bool,
    pub shifts: bool,
    pub ctfs: bool,
    /// The voltage, the spherical aberration or the amplitude contrast.
    pub microscope: bool,
    pub weights: bool,
    pub halves: bool,
}

/// How a table was opened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Opening {
    /// The path that the caller gave, which may be an optimisation set's.
    #[serde(with = "crate::files::any_path")]
    pub path: PathBuf,
    pub block: Option<String>,
    pub options: ReadOptions,
}

impl ParticleSet {
    /// The particles as an engine takes them.
    pub fn views(&self) -> Particles<'_> {
        Particles::new(&self.particles, &self.optics)
    }

    /// How many rows are in use. That is fewer than the views where each has several tilts.
    pub fn particle_count(&self) -> usize {
        (self.tilts.as_ref()).map_or(self.particles.len(), |tilts| tilts.sites.len())
    }

    /// For each group, its particles in each half set. One counts unless all its views are among
    /// the `skipped`, which ascend.
    pub fn census(&self, skipped: &[usize]) -> Vec<[usize; 2]> {
        let mut counts = vec![[0; 2]; self.labels.as_ref().map_or(1, Vec::len)];
        let used = (0..self.particles.len()).filter(|index| skipped.binary_search(index).is_err());
        for view in self
            .one_of_each_particle(used)
            .map(|index| &self.particles[index])
        {
            counts[view.group as usize][usize::from(view.half)] += 1;
        }
        counts
    }

    /// The index of the particle that a view shows, below [`Self::particle_count`].
    pub fn particle_of(&self, view: usize) -> usize {
        (self.tilts.as_ref()).map_or(view, |tilts| tilts.views[view].0 as usize)
    }

    /// Those of `views` that are the first of their particle.
    pub(super) fn one_of_each_particle(
        &self,
        views: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = usize> {
        let mut is_seen = vec![false; self.particle_count()];
        views.filter(move |&view| !std::mem::replace(&mut is_seen[self.particle_of(view)], true))
    }

    /// The STAR file again, unless it has changed.
    pub(super) fn reopen(&self) -> Result<Star> {
        Ok(Star {
            input: Input::reopen(&self.table, self.source.stamp)?,
            tables: self.source.outline.clone(),
        })
    }

    /// Fails for the first suspicion that bears on this use, or turns them all into notices.
    pub(super) fn resolve_suspicions(
        &mut self,
        options: &ReadOptions,
        applies_ctf: bool,
    ) -> Result<()> {
        let is_negligible_tilt = |notice: &Notice| matches!(notice, Notice::FieldNegligible(name) if name == "ctf/tilt_A");
        if options.cs_tilt.is_some() {
            self.notices.retain(|notice| !is_negligible_tilt(notice));
            let has_tilt = self.optics.iter().any(|optics| optics.beam_tilt.is_some());
            if !(applies_ctf && has_tilt && self.program == Program::CryoSparc) {
                self.notices.push(Notice::NoTilt);
            }
        }
        for suspicion in std::mem::take(&mut self.source.suspicions) {
            let bears = match suspicion.subject() {
                _ if suspicion == Suspicion::BeamTiltSignUnknown && options.cs_tilt.is_some() => {
                    false
                }
                Subject::Ctfs | Subject::Aberrations => applies_ctf,
                _ => true,
            };
            match (bears, options.trust_table) {
                (true, false) => return Err(Error::from(Fault::Suspect(suspicion)).at(&self.table)),
                (true, true) => self.notices.push(Notice::Trusted(suspicion)),
                (false, _) => {}
            }
        }
        Ok(())
    }

    /// Names a particle for a message: "run.star, line 12: image 3 of a.mrcs".
    pub fn describe(&self, index: usize) -> String {
        let particle = &self.particles[index];
        let place = self.program.place(&self.table, particle.line);
        if let Some(images) = &self.source.tilt_images {
            let tilt = &images.recordings[particle.stack as usize];
            let (number, shown) = (tilt.image + 1, tilt.file.path.display());
            return format!("{place}: its window of image {number} of {shown}");
        }
        let number = u64::from(particle.image) + 1;
        match self.stacks.get(particle.stack as usize) {
            Some(stack) => format!("{place}: image {number} of {}", stack.path.display()),
            None => place.to_string(),
        }
    }
}

impl ImageSource for ParticleSet {
    fn stacks(&self) -> Vec<StackShape> {
        match self.windows() {
            Some(windows) => windows.stacks(),
            None => self.stacks.iter().map(Stack::shape).collect(),
        }
    }

    fn reader(&self) -> Box<dyn ImageReader + '_> {
        match self.windows() {
            Some(windows) => windows.into_reader(),
            None => Box::new(SetReader(&self.stacks, StackReader::new())),
        }
    }

    fn windows(&self) -> Option<Windows<'_>> {
        self.source.tilt_images.as_ref().map(TiltImages::windows)
    }
}

struct SetReader<'a>(&'a [Stack], StackReader);

impl ImageReader for SetReader<'_> {
    fn read(&mut self, stack: u32, first: u32, out: &mut [u8]) -> Result<(), SourceError> {
        let found = self
            .0
            .get(stack as usize)
            .ok_or_else(|| fault!("there is no stack {stack}"))?;
        Ok(self.1.read(found, first, out)?)
    }
}
