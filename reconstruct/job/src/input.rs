//! The particles that a job is given: a table's, or an array's.

use anyhow::{Result, anyhow};
use cumirror_formats::{ParticleSet, ReadOptions, Split, SplitOrigin};
use cumirror_fourier::{Error, ImageSource, Optics, Particles, Settings, View};

use crate::refusal::{Refusal, of_engine, require, unusable};

/// Half sets that differ by more than this factor are uneven.
const MAX_IMBALANCE: usize = 2;

/// Whether one half set is much the larger.
pub fn is_uneven([first, second]: [usize; 2]) -> bool {
    first.max(second) > MAX_IMBALANCE * first.min(second)
}

/// As [`Input::is_gold_standard`], of a table's split.
pub fn is_gold_standard(split: Split, read: &ReadOptions) -> Result<bool> {
    match split.check_independent() {
        Err(error) if !read.trust_table && !read.halves_by_order => Err(error.into()),
        checked => Ok(checked.is_ok() && split.origin == SplitOrigin::Table),
    }
}

/// Particles whose images are in memory.
pub struct Arrays<'a> {
    /// Without `has_halves`, the images are in the half sets in turn.
    pub views: Vec<View>,
    /// The groups that the views name.
    pub optics: Vec<Optics>,
    /// The images, as one stack.
    pub images: &'a dyn ImageSource,
    /// What the views' groups stand for, if there is to be a map of each.
    pub labels: Option<Vec<String>>,
    /// Whether the user gave a CTF.
    pub has_ctf: bool,
    /// Whether the user gave the half sets.
    pub has_halves: bool,
    /// Whether the user gave the pixel size.
    pub has_pixel_size: bool,
}

impl Arrays<'_> {
    /// Keeps the views that `read` asks for, and returns where each was.
    pub fn narrow(&mut self, read: &ReadOptions) -> Result<Vec<u32>> {
        let of_tables = [
            ("class", read.class.is_some()),
            ("by", read.label.is_some()),
            ("fom_weighting", read.weights != Default::default()),
            ("cs_tilt", read.cs_tilt.is_some()),
        ];
        for (option, is_given) in of_tables {
            require(!is_given, option, "particles from a table")?;
        }
        let (has_ctf, has_halves) = (self.has_ctf, self.has_halves);
        require(
            has_ctf || !read.ctf,
            "ctf",
            "particles that were made with a `ctf`",
        )?;
        let subset = read.subset.map(|subset| subset - 1);
        require(
            has_halves || subset.is_none(),
            "subset",
            "particles that were made with `halves`",
        )?;
        if has_ctf && (read.ctf || read.ctf_if_present) && !read.trust_table {
            cumirror_formats::check_ctfs(self.views.iter().map(|view| &view.ctf))?;
        }

        let all = (0..).zip(&self.views);
        let kept = all.filter(|(_, view)| subset.is_none_or(|half| view.half == half));
        let places;
        (places, self.views) = kept
            .take(read.first.unwrap_or(usize::MAX))
            .map(|(place, view)| (place, *view))
            .unzip();
        Ok(places)
    }

    /// As [`Input::is_gold_standard`]. Only half sets that the user gave can share an image.
    fn is_gold_standard(&self, read: &ReadOptions) -> Result<bool> {
        if !self.has_halves {
            return Ok(false);
        }
        let mut uses = Vec::from_iter(self.views.iter().map(|view| (view.image, view.half)));
        uses.sort_unstable();
        uses.dedup();
        match uses
            .windows(2)
            .filter(|pair| pair[0].0 == pair[1].0)
            .count()
        {
            0 => Ok(true),
            _ if read.trust_table => Ok(false),
            shared => Err(unusable(
                format_args!(
                    "{shared} images are in both half sets, so their FSC would overstate the resolution"
                ),
                "`trust_table` uses them all the same",
            )),
        }
    }

    /// Splits a group's images anew where a selection has left its half sets uneven.
    pub fn even_out_halves(&mut self) {
        let census = Input::Arrays(self).census(&[]);
        let is_reassigned =
            |view: &&mut View| !self.has_halves && is_uneven(census[view.group as usize]);
        let mut views = Vec::from_iter(self.views.iter_mut().filter(is_reassigned));
        views.sort_by_key(|view| (view.group, view.image));
        for group in views.chunk_by_mut(|a, b| a.group == b.group) {
            let images = group.chunk_by_mut(|a, b| a.image == b.image);
            for (copies, half) in images.zip([0, 1].into_iter().cycle()) {
                copies.iter_mut().for_each(|view| view.half = half);
            }
        }
    }
}

/// Particles and their images.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// As [`Request::read_table`](crate::Request::read_table) gives them.
    Table(&'a ParticleSet),
    /// Particles in memory, on which [`Arrays::narrow`] has been called.
    Arrays(&'a Arrays<'a>),
}

impl<'a> Input<'a> {
    pub(crate) fn particles(self) -> Particles<'a> {
        match self {
            Self::Table(set) => set.views(),
            Self::Arrays(arrays) => Particles::new(&arrays.views, &arrays.optics),
        }
    }

    pub(crate) fn images(self) -> &'a dyn ImageSource {
        match self {
            Self::Table(set) => set,
            Self::Arrays(arrays) => arrays.images,
        }
    }

    pub(crate) fn table(self) -> Option<&'a ParticleSet> {
        match self {
            Self::Table(set) => Some(set),
            Self::Arrays(_) => None,
        }
    }

    pub(crate) fn labels(self) -> Option<&'a [String]> {
        match self {
            Self::Table(set) => set.labels.as_deref(),
            Self::Arrays(arrays) => arrays.labels.as_deref(),
        }
    }

    pub(crate) fn has_ctf(self) -> bool {
        match self {
            Self::Table(set) => set.has_ctf,
            Self::Arrays(arrays) => arrays.has_ctf,
        }
    }

    pub(crate) fn has_pixel_size(self) -> bool {
        match self {
            Self::Table(set) => set.has_pixel_size,
            Self::Arrays(arrays) => arrays.has_pixel_size,
        }
    }

    pub(crate) fn has_tilts(self) -> bool {
        self.table().is_some_and(|set| set.tilts.is_some())
    }

    /// What one view is called, in the plural.
    pub(crate) fn views_noun(self) -> &'static str {
        match self.has_tilts() {
            true => "particle tilts",
            false => "particles",
        }
    }

    /// Whether the half sets were kept apart while the poses were found. It fails if they share
    /// particles, unless the table is trusted.
    pub(crate) fn is_gold_standard(self, read: &ReadOptions) -> Result<bool> {
        match self {
            Self::Table(set) => set
                .split
                .map_or(Ok(true), |split| is_gold_standard(split, read)),
            Self::Arrays(arrays) => arrays.is_gold_standard(read),
        }
    }

    /// For each group, its particles in each half set, without the `skipped` views, which ascend.
    pub(crate) fn census(self, skipped: &[usize]) -> Vec<[usize; 2]> {
        let arrays = match self {
            Self::Table(set) => return set.census(skipped),
            Self::Arrays(arrays) => arrays,
        };
        let mut counts = vec![[0; 2]; arrays.labels.as_ref().map_or(1, Vec::len)];
        for (index, view) in arrays.views.iter().enumerate() {
            let is_used = skipped.binary_search(&index).is_err();
            counts[view.group as usize][usize::from(view.half)] += usize::from(is_used);
        }
        counts
    }

    /// Names a view for a message.
    pub(crate) fn describe(self, view: usize) -> String {
        match self {
            Self::Table(set) => set.describe(view),
            Self::Arrays(arrays) => format!("`images[{}]`", arrays.views[view].image),
        }
    }

    /// An error in reconstructing these particles. An array's invalid values stay the engine's
    /// errors, since the front end knows which of its arguments they came from.
    pub(crate) fn explain(self, error: Error, settings: &Settings) -> anyhow::Error {
        match (error, self.table()) {
            (Error::View { view, invalid }, Some(set)) => {
                anyhow!("{}: {invalid}", set.describe(view))
            }
            (Error::Optics { invalid, .. }, Some(set)) => {
                anyhow!("{}: an optics group's {invalid}", set.table.display())
            }
            (Error::BadImage { view }, _) => {
                let particle = self.describe(view);
                Refusal::BadImage { particle }.into()
            }
            (Error::Empty, _) => anyhow!("every image has a NaN or infinite pixel"),
            (Error::Premultiplied { setting, .. }, _) => unusable(
                "the images are CTF-premultiplied",
                match setting {
                    "ewald" => "`ewald` needs them as they were recorded",
                    _ => "`ctf` divides by the CTF, and needs them as they were recorded",
                },
            ),
            (error, _) => of_engine(error, smaller_job(settings)),
        }
    }
}

/// Advice on the options that would make this job take less memory.
pub fn smaller_job(settings: &Settings) -> &'static str {
    use cumirror_fourier::settings::Method;
    match (settings.method, settings.halves) {
        (Method::Trilinear(_), false) => "`pad` 1, `maxres`, or `newbox` with a larger `angpix`",
        (Method::Trilinear(_), true) => {
            "`pad` 1, `maxres`, or `newbox` with a larger `angpix`, or make one half at a time with `subset`"
        }
        _ => "`pad` 1 or `maxres`",
    }
}
