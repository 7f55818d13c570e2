//! Tomographic particles, before and after they are spread over their tilts.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::geometry::{Site, Tilt, Tomogram};
use super::trajectories::Trajectories;
use crate::tables::options::ReadOptions;

/// A particle, until it is spread over its tilts.
pub struct Pick {
    pub site: Site,
    /// Whether the particle is visible, for each of its tomogram's tilts.
    pub visible: Box<[bool]>,
}

/// What the other tables of a project add to its particles.
pub struct Tomography {
    pub table: PathBuf,
    pub tomograms: Vec<Tomogram>,
    pub trajectories: Option<Trajectories>,
}

impl Tomography {
    /// The tilts that show some particle, each once.
    pub fn tilts_in_use(&self, picks: &[Pick], options: &ReadOptions) -> Vec<&Tilt> {
        let mut is_used = Vec::from_iter(
            self.tomograms
                .iter()
                .map(|one| vec![false; one.tilts.len()]),
        );
        for pick in picks {
            let flags = is_used[pick.site.tomogram as usize]
                .iter_mut()
                .zip(&pick.visible);
            flags.for_each(|(is_used, is_visible)| *is_used |= is_visible);
        }
        let tilts = self
            .tomograms
            .iter()
            .flat_map(|one| &one.tilts)
            .zip(is_used.concat());
        Vec::from_iter(
            tilts.filter_map(|(tilt, is_used)| {
                (is_used && tilt.is_admitted(options)).then_some(tilt)
            }),
        )
    }
}

/// The tilt series that a set's views come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TiltSeries {
    /// The table of tomograms.
    #[serde(with = "crate::files::any_path")]
    pub table: PathBuf,
    /// In their table's order, with or without particles.
    pub tomograms: Vec<Tomogram>,
    /// One for each particle, in table order.
    pub sites: Vec<Site>,
    /// For each view, its index into `sites`, and into the tilts of that site's tomogram.
    pub views: Vec<(u32, u32)>,
    /// The particles' tilts that the table marks as not visible.
    pub hidden: usize,
    /// The visible ones that a limit on their number or their dose left out.
    pub beyond_limit: usize,
    /// Those of whole series that have the particle near the edge of their image, or beyond it.
    pub outside: usize,
}

impl TiltSeries {
    /// The tilt of the view with this index.
    pub fn tilt_of(&self, view: usize) -> &Tilt {
        let (site, tilt) = self.views[view];
        let tomogram = self.sites[site as usize].tomogram;
        &self.tomograms[tomogram as usize].tilts[tilt as usize]
    }
}
