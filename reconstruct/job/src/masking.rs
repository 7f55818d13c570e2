//! Masks, by the rules of `relion_mask_create`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use cumirror_formats::{MapFormat, MapHeader, read_volume, write_volume};
use cumirror_fourier::mask::{Logic, Outline, ball, keep_middle};
use cumirror_fourier::{Error, Map};

use crate::cube::Cube;
use crate::grids::{self, MapSource};
use crate::options::{MaskOptions, OptionSet, notice_ignored};
use crate::refusal::{Refusal, exclude, require, unusable};
use crate::run::Run;
use crate::saving::{Destination, Written};

const OF_A_BALL: [&str; 6] = [
    "box_size",
    "inner_radius",
    "outer_radius",
    "center_x",
    "center_y",
    "center_z",
];
const OF_A_MAP: [&str; 7] = [
    "lowpass",
    "ini_threshold",
    "extend_inimask",
    "and",
    "or",
    "and_not",
    "or_not",
];

impl MaskOptions {
    /// Makes a mask from the map in a file, or from a ball, and writes it. The threshold is among
    /// the results if it was found here.
    pub fn write(&self, map: Option<&Path>, output: &Path, run: &Run) -> Result<Written> {
        let format = MapFormat::of(output)?;
        let second = self.second()?.and_then(|(_, second)| second.file());
        let inputs = map.into_iter().chain(second);
        let destination = Destination::prepare(("mask", Some(output)), [output], inputs, run)?;
        let (mut header, voxels, threshold) = match map.filter(|_| !self.denovo) {
            Some(path) => self
                .of_file(path, run)
                .with_context(|| path.display().to_string())?,
            None => {
                let ball = self.of_ball(run)?;
                (
                    MapHeader::new(ball.side, ball.pixel_size_angstrom),
                    ball.voxels,
                    None,
                )
            }
        };
        header.labels.clear();
        run.show_notices();
        run.compute(|| {
            destination.write(output, |out| write_volume(&header, &voxels, format, out))
        })?;
        destination.finish(run)?;
        Ok(Written {
            lines: Vec::from_iter(threshold.map(|threshold| format!("Threshold: {threshold}"))),
            files: vec![output.to_owned()],
        })
    }

    /// The mask of a map in a box of any shape, which keeps that box and its origin.
    fn of_file(&self, path: &Path, run: &Run) -> Result<(MapHeader, Vec<f32>, Option<f32>)> {
        let mut header = MapHeader::read(path)?;
        let cube = Cube::around(header.size);
        run.require_memory(self.bytes(cube.side) + cube.bytes_of_box())?;
        let second = match self.second()? {
            Some((logic, MapSource::File(second))) => {
                (header.check_same_place(&MapHeader::read(second)?))
                    .with_context(|| second.display().to_string())?;
                Some((logic, cube.extended(read_volume(second)?.1, 1.0)))
            }
            Some((logic, voxels)) => Some((logic, voxels.on_grid(cube.side, 1.0)?)),
            None => None,
        };
        header.pixel_size_angstrom = self.angpix.or(header.pixel_size_angstrom);
        let what = "`angpix`, since the map has no pixel size";
        require(
            header.pixel_size_angstrom.is_some() || self.lowpass.is_none(),
            "lowpass",
            what,
        )?;
        let map = cube.extended(
            read_volume(path)?.1,
            header.pixel_size_angstrom.unwrap_or(1.0),
        );
        let (mask, threshold) = self.outlined(map, second, run)?;
        let mask = self.finished(mask, header.size[2] as f64 / cube.side as f64, run);
        Ok((header, cube.cut(mask), threshold))
    }

    /// The mask of a map, and the threshold if it was found here.
    pub fn of_map(&self, mut map: Map, run: &Run) -> Result<(Map, Option<f32>)> {
        run.require_memory(Outline::bytes(map.side))?;
        let on_grid = |(logic, second): (_, &MapSource)| {
            (second.on_grid(map.side, map.pixel_size_angstrom)).map(|second| (logic, second))
        };
        let second = self.second()?.map(on_grid).transpose()?;
        map.pixel_size_angstrom = self.angpix.unwrap_or(map.pixel_size_angstrom);
        let (mask, threshold) = self.outlined(map, second, run)?;
        Ok((self.finished(mask, 1.0, run), threshold))
    }

    fn outlined(
        &self,
        map: Map,
        second: Option<(Logic, Map)>,
        run: &Run,
    ) -> Result<(Map, Option<f32>)> {
        self.check_ranges()?;
        notice_ignored(self, &OF_A_BALL, (true, "without `denovo`"), run);
        let mut outline = match run.compute(|| Outline::of(map, self.lowpass, self.ini_threshold)) {
            Err(error @ Error::NoParticle) => {
                return Err(unusable(
                    error,
                    "give `ini_threshold`, or `lowpass` against the noise",
                ));
            }
            outline => outline?,
        };
        if let Some((logic, second)) = second {
            outline = run.compute(|| outline.join(logic, &second))?;
        }
        let threshold = outline.threshold();
        let grow = || {
            outline
                .grow(self.extend_inimask)?
                .into_mask(self.width_soft_edge)
        };
        let mask = match run.compute(grow) {
            Err(Error::EmptyMask) => {
                let cause = format_args!("the mask is empty at the threshold {threshold}");
                return Err(unusable(
                    cause,
                    "lower `ini_threshold`, or raise `extend_inimask`",
                ));
            }
            mask => mask?,
        };
        Ok((mask, self.ini_threshold.is_none().then_some(threshold)))
    }

    fn of_ball(&self, run: &Run) -> Result<Map> {
        self.check_ranges()?;
        notice_ignored(self, &OF_A_MAP, (true, "with `denovo`"), run);
        let (option, what) = ("denovo", "`box_size`");
        let side = self.box_size.ok_or(Refusal::Needs { option, what })?;
        run.require_memory(self.bytes(side))?;
        let (radii, size) = (
            self.inner_radius..self.outer_radius,
            self.angpix.unwrap_or(1.0),
        );
        let centre = [self.center_x, self.center_y, self.center_z];
        match run.compute(|| ball(side, size, radii, centre, self.width_soft_edge)) {
            Err(Error::EmptyMask) => bail!("the mask is empty; check the radii and the centre"),
            mask => Ok(self.finished(mask?, 1.0, run)),
        }
    }

    /// The map's own box takes up this share of the mask's `height`.
    fn finished(&self, mut mask: Map, height: f64, run: &Run) -> Map {
        notice_ignored(
            self,
            &["z_percentage"],
            (!self.helix, "without `helix`"),
            run,
        );
        if self.helix {
            run.compute(|| {
                keep_middle(&mut mask, height * self.z_percentage, self.width_soft_edge)
            });
        }
        if self.invert {
            mask.voxels
                .iter_mut()
                .for_each(|voxel| *voxel = 1.0 - *voxel);
        }
        mask
    }

    /// The second map, and how it is joined.
    fn second(&self) -> Result<Option<(Logic, &MapSource)>> {
        let all = [
            ("and", Logic::And, &self.and),
            ("or", Logic::Or, &self.or),
            ("and_not", Logic::AndNot, &self.and_not),
            ("or_not", Logic::OrNot, &self.or_not),
        ];
        let mut given = all
            .into_iter()
            .filter_map(|(name, logic, map)| Some((name, logic, map.as_ref()?)));
        let Some((first, logic, map)) = given.next() else {
            return Ok(None);
        };
        if let Some((other, ..)) = given.next() {
            exclude(true, [first, other], "one second map is joined at a time")?;
        }
        Ok(Some((logic, map)))
    }

    fn bytes(&self, side: usize) -> u64 {
        let maps = 1 + usize::from(matches!(self.second(), Ok(Some(_))));
        grids::bytes_of_maps(maps, side) + Outline::bytes(side)
    }
}
