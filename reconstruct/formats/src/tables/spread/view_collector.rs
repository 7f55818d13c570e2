//! Collects the views that a set's particles are spread into.

use std::path::PathBuf;

use cumirror_fourier::View;

use crate::error::{Result, ensure};
use crate::files::try_with_capacity;
use crate::limits::MAX_ROWS;
use crate::tables::options::ReadOptions;
use crate::tables::set::ParticleSet;
use crate::tables::tilts::{Pick, Site, TiltSeries, Tomogram, Tomography};

pub struct ViewCollector {
    views: Vec<View>,
    rows: Vec<u32>,
    /// The table's row of the particle whose views are being added.
    row: u32,
    /// Every tilt that is visible and within the limits counts as outside until it is pushed.
    series: TiltSeries,
}

impl ViewCollector {
    pub fn new(tomograms: &[Tomogram], picks: &[Pick], options: &ReadOptions) -> Result<Self> {
        let (mut count, mut hidden, mut beyond_limit) = (0, 0, 0);
        for pick in picks {
            let tilts = &tomograms[pick.site.tomogram as usize].tilts;
            for (tilt, &is_visible) in tilts.iter().zip(&pick.visible) {
                match (is_visible, tilt.is_admitted(options)) {
                    (false, _) => hidden += 1,
                    (true, false) => beyond_limit += 1,
                    (true, true) => count += 1,
                }
            }
        }
        ensure!(
            count <= MAX_ROWS,
            OverLimit,
            "the particles have {count} tilts; the limit is {MAX_ROWS}"
        );
        Ok(Self {
            views: try_with_capacity(count, "tilts")?,
            rows: try_with_capacity(count, "tilts")?,
            row: 0,
            series: TiltSeries {
                table: PathBuf::new(),
                tomograms: Vec::new(),
                sites: Vec::new(),
                views: try_with_capacity(count, "tilts")?,
                hidden,
                beyond_limit,
                outside: count,
            },
        })
    }

    /// Turns to the particle in this row of the table.
    pub fn start(&mut self, site: Site, row: u32) {
        self.series.sites.push(site);
        self.row = row;
    }

    /// Adds one of that particle's tilts.
    pub fn push(&mut self, tilt: u32, view: View) {
        let site = self.series.sites.len() as u32 - 1;
        self.series.views.push((site, tilt));
        self.series.outside -= 1;
        self.views.push(view);
        self.rows.push(self.row);
    }

    pub fn finish(self, set: &mut ParticleSet, tomography: Tomography) {
        if !set.source.details.is_empty() {
            let mut details = Vec::with_capacity(self.views.len());
            for rows in self.rows.chunk_by(|a, b| a == b) {
                let mut of_row = set.source.details[set.rows.partition_point(|&row| row < rows[0])];
                of_row.views = rows.len() as u16;
                details.resize(details.len() + rows.len(), of_row);
            }
            set.source.details = details;
        }
        (set.particles, set.rows) = (self.views, self.rows);
        // RELION's programs for tilt series know no magnification.
        for optics in &mut set.optics {
            optics.magnification = [[1.0, 0.0], [0.0, 1.0]];
        }
        set.tilts = Some(TiltSeries {
            table: tomography.table,
            tomograms: tomography.tomograms,
            ..self.series
        });
    }
}
