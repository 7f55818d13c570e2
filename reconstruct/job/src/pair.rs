//! Two maps that are compared: half maps, or a map and a model.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cumirror_formats::{MapHeader, Origin, map_side, read_map};
use cumirror_fourier::Map;
use cumirror_fourier::fsc::{Comparison, Fsc};
use cumirror_fourier::sharpen::Sharpened;

use crate::assessment::{Assessment, Reliability};
use crate::grids::{MapSource, Mask, bytes_of_maps};
use crate::product::Record;
use crate::refusal::unusable;
use crate::report::{Findings, Report};
use crate::run::Run;
use crate::saving::{
    CURVES, DIRECTIONS, Destination, REPORT, Written, with_suffix, write_curves, write_directions,
};

/// Two maps on one grid, and perhaps a mask.
#[derive(Debug)]
pub struct Pair {
    /// Both have the pixel size that the resolution is given in.
    pub maps: [Map; 2],
    /// The maps' origin.
    pub origin: Origin,
    /// The mask for their FSC.
    pub mask: Option<Mask>,
    /// How far their resolution can be trusted.
    pub reliability: Reliability,
}

impl Pair {
    /// Reads and states the maps, if they fit in memory with the work on them.
    pub fn read(
        files: [&Path; 2],
        mask: Option<&MapSource>,
        pixel_size_angstrom: Option<f64>,
        run: &Run,
    ) -> Result<Self> {
        let names = format!("{} and {}", files[0].display(), files[1].display());
        let (side, headers) = (
            map_side(files[0])?,
            [MapHeader::read(files[0])?, MapHeader::read(files[1])?],
        );
        (headers[0].check_same_place(&headers[1])).context(names.clone())?;
        let mut reliability = Reliability::of_headers(&headers.each_ref());
        let [mut grid, other] = headers;
        grid.pixel_size_angstrom = (grid.pixel_size_angstrom.or(other.pixel_size_angstrom))
            .filter(|_| reliability.has_pixel_size);
        let size = pixel_size_angstrom.or(grid.pixel_size_angstrom);
        let size = size.ok_or_else(|| {
            unusable(
                format_args!("{names} have no pixel size, so there can be no resolution"),
                "give `pixel_size`",
            )
        })?;
        reliability.has_pixel_size = true;
        run.setting("Maps", names);
        run.require_memory(bytes_of_maps(2 + mask.iter().count(), side) + work_bytes(side))?;
        let read = |file| {
            read_map(file).map(|map| Map {
                pixel_size_angstrom: size,
                ..map
            })
        };
        Self::on_grid(
            [read(files[0])?, read(files[1])?],
            &grid,
            mask,
            reliability,
            run,
        )
    }

    /// Two maps in memory, which have one box and pixel size.
    pub fn of(
        maps: [Map; 2],
        mask: Option<&MapSource>,
        reliability: Reliability,
        run: &Run,
    ) -> Result<Self> {
        let side = maps[0].side;
        ensure!(side == maps[1].side, "the maps have different boxes");
        run.require_memory(bytes_of_maps(mask.iter().count(), side) + work_bytes(side))?;
        let mut grid = MapHeader::new(side, maps[0].pixel_size_angstrom);
        grid.pixel_size_angstrom
            .take_if(|_| !reliability.has_pixel_size);
        Self::on_grid(maps, &grid, mask, reliability, run)
    }

    /// The mask is fitted to `grid`, whose pixel size may be other than the one that was given.
    fn on_grid(
        maps: [Map; 2],
        grid: &MapHeader,
        mask: Option<&MapSource>,
        reliability: Reliability,
        run: &Run,
    ) -> Result<Self> {
        let (side, size) = (maps[0].side, maps[0].pixel_size_angstrom);
        run.setting("Box", format_args!("{side}³ voxels of {} Å", size as f32));
        mask.iter().for_each(|mask| run.setting("FSC mask", mask));
        Ok(Self {
            mask: mask.map(|mask| Mask::read(mask, grid, run)).transpose()?,
            maps,
            origin: grid.origin,
            reliability,
        })
    }

    /// Computes the maps' FSC curves.
    pub fn compare(&self, comparison: &Comparison, run: &Run) -> Result<Assessment> {
        let fsc = run.compute(|| Fsc::new(self.maps.each_ref(), self.mask_voxels(), comparison))?;
        let origin = self.origin;
        Ok(Assessment {
            origin,
            ..Assessment::of(fsc, self.reliability)
        })
    }

    pub(crate) fn mask_voxels(&self) -> Option<&Map> {
        self.mask.as_ref().map(|mask| &mask.map)
    }
}

/// The memory that comparing or sharpening maps of this box takes.
pub fn work_bytes(side: usize) -> u64 {
    Fsc::bytes(side).max(Sharpened::bytes(side))
}

/// Compares the maps in two files, and writes `ROOT_fsc.star`, `ROOT_directions.star` and `ROOT_report.html`.
pub fn compare_files(
    files: [&Path; 2],
    mask: Option<&MapSource>,
    pixel_size_angstrom: Option<f64>,
    root: &Path,
    run: &Run,
) -> Result<Written> {
    let [table, directions, report] =
        [CURVES, DIRECTIONS, REPORT].map(|suffix| with_suffix(root, suffix));
    let inputs = files.into_iter().chain(mask.and_then(MapSource::file));
    let destination =
        Destination::prepare(("fsc", None), [&table, &directions, &report], inputs, run)?;
    let pair = Pair::read(files, mask, pixel_size_angstrom, run)?;
    let assessment = pair.compare(&Comparison::default(), run)?;
    (assessment.notices().into_iter()).for_each(|notice| run.notice(notice));
    run.show_notices();

    let names = files.map(|file| file.display().to_string());
    let findings = Findings {
        assessment: &assessment,
        mask: pair.mask_voxels(),
        maps: &[(&names[0], &pair.maps[0]), (&names[1], &pair.maps[1])],
    };
    let record = Record::of(run);
    let page = Report::new(names.join(" against "), &record, run).on_one(&findings)?;
    write_curves(&assessment, &table, &destination)?;
    write_directions(&assessment, &directions, &destination)?;
    destination.write(&report, |out| out.write_all(page.as_bytes()))?;
    destination.finish(run)?;
    Ok(Written {
        lines: assessment.lines(),
        files: vec![table, directions, report],
    })
}
