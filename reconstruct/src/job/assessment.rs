//! Two maps, compared: the FSC's table, the report and the resolution.

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Console, with_suffix};
use crate::formats::{Outputs, StarWriter, read_map};
use crate::fsc::{Comparison, Fsc};
use crate::map::Map;
use crate::particles::Particle;
use crate::report::{Report, THRESHOLDS, named};

/// What RELION's tables give as the resolution of shell 0.
const NO_RESOLUTION_ANGSTROM: f64 = 999.0;

/// The files of a comparison.
pub struct Assessment {
    table: PathBuf,
    report: PathBuf,
    mask: Option<PathBuf>,
}

/// What is compared and shown.
pub struct Subject<'a> {
    pub title: &'a str,
    pub compared: [&'a Map; 2],
    pub mask: Option<&'a Map>,
    /// The highest shell that holds data.
    pub last_shell: usize,
    pub pictured: &'a [(&'a str, &'a Map)],
    pub particles: &'a [Particle],
}

impl Assessment {
    /// Writes `ROOT_fsc.star` and `ROOT_report.html`.
    pub fn at(root: &Path, mask: Option<PathBuf>) -> Self {
        Self {
            table: with_suffix(root, "_fsc.star"),
            report: with_suffix(root, "_report.html"),
            mask,
        }
    }

    pub(super) fn targets(&self) -> [&Path; 2] {
        [&self.table, &self.report]
    }

    pub(super) fn mask(&self) -> Option<&Path> {
        self.mask.as_deref()
    }

    /// Reads the mask, if there is one, and checks it against the maps' grid.
    pub(super) fn read_mask(
        &self,
        side: usize,
        pixel_size_angstrom: f64,
        console: &mut Console,
    ) -> Result<Option<Map>> {
        let Some(path) = &self.mask else {
            return Ok(None);
        };
        let mask = read_on_grid(path, side, pixel_size_angstrom, console)?;
        let shown = path.display();
        ensure!(
            mask.voxels.iter().any(|&voxel| voxel != 0.0),
            "{shown}: the mask is zero everywhere"
        );
        if !mask
            .voxels
            .iter()
            .all(|voxel| (-0.01..=1.01).contains(voxel))
        {
            console.notice(format_args!("the mask {shown} has values outside 0 to 1"));
        }
        Ok(Some(mask))
    }

    /// Writes the table and the report, and returns the lines that state the resolution.
    pub(super) fn write(
        &self,
        subject: &Subject,
        console: &Console,
        outputs: &Outputs,
    ) -> Result<String> {
        let mut comparison = Comparison::default();
        comparison.last_shell = Some(subject.last_shell);
        let fsc = Fsc::new(subject.compared, subject.mask, &comparison)?;
        outputs.write(&self.table, |out| write_table(&fsc, out))?;
        let report = Report {
            title: subject.title,
            fsc: &fsc,
            maps: subject.pictured,
            particles: subject.particles,
            settings: console.settings(),
            notices: console.notices(),
        };
        outputs.write(&self.report, |out| {
            anyhow::Ok(out.write_all(report.render()?.as_bytes())?)
        })?;

        let lines = named(&fsc).flat_map(|(name, curve)| {
            THRESHOLDS.map(|level| {
                format!(
                    "Resolution at FSC {level}, {name}: {}",
                    curve.resolution(level)
                )
            })
        });
        Ok(Vec::from_iter(lines).join("\n"))
    }
}

/// Reads a map that is to be laid over another, voxel by voxel.
pub fn read_on_grid(
    path: &Path,
    side: usize,
    pixel_size_angstrom: f64,
    console: &mut Console,
) -> Result<Map> {
    let (map, shown) = (read_map(path)?, path.display());
    ensure!(
        map.side == side,
        "{shown} is {} voxels wide, but must be {side} like the map",
        map.side
    );
    if (map.pixel_size_angstrom / pixel_size_angstrom - 1.0).abs() > 1e-3 {
        console.notice(format_args!(
            "{shown} has voxels of {} Å, but is used as if they were {} Å",
            map.pixel_size_angstrom as f32, pixel_size_angstrom as f32
        ));
    }
    Ok(map)
}

fn write_table(fsc: &Fsc, out: impl Write) -> Result<()> {
    let mut labels = vec![
        "rlnSpectralIndex",
        "rlnResolution",
        "rlnAngstromResolution",
        "rlnGoldStandardFsc",
    ];
    labels.extend(
        fsc.masked
            .as_ref()
            .map(|_| "rlnFourierShellCorrelationMaskedMaps"),
    );
    let mut star = StarWriter::new(out);
    star.table("fsc", &labels)?;
    for shell in 0..fsc.unmasked.correlations().len() {
        let frequency = fsc.unmasked.frequency_per_angstrom(shell as f64);
        let angstrom = if shell == 0 {
            NO_RESOLUTION_ANGSTROM
        } else {
            frequency.recip()
        };
        let correlations = named(fsc).map(|(_, curve)| curve.correlations()[shell]);
        let numbers = [frequency, angstrom].into_iter().chain(correlations);
        let texts: Vec<_> = numbers.map(|number| format!("{number:.6}")).collect();
        let mut row: Vec<&dyn Display> = vec![&shell];
        row.extend(texts.iter().map(|text| text as &dyn Display));
        star.row(&row)?;
    }
    Ok(())
}
