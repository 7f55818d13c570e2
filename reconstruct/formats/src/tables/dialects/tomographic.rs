//! RELION's and Warp's tables of tomographic particles.

use std::path::Path;

use super::relion;
use crate::error::{At, Error, Fault, Result, ensure};
use crate::setting::Setting;
use crate::star::{Sheet, Star};
use crate::tables::collect::Collector;
use crate::tables::locate::Locator;
use crate::tables::options::ReadOptions;
use crate::tables::tilts::{Project, Tomogram, TomogramTable, Tomography, Trajectories};

/// Reads the rows of a table of tomographic particles, each as a whole.
pub fn read<'a>(
    star: &'a Star,
    sheet: Sheet<'a>,
    project: &Project,
    options: &'a ReadOptions,
    locator: &Locator,
) -> Result<Collector<'a>> {
    let unnamed = || Error::from(Fault::NoTomograms).at(star.path());
    let tomograms = project.tomograms.as_deref().ok_or_else(unnamed)?;
    let catalogue = TomogramTable::read(tomograms, options, locator)?;
    check_limits(&catalogue.tomograms, options).at(|| tomograms)?;
    let mut collector = relion::read(star, sheet, Some(&catalogue), options, locator)?;
    let left_out = collector.left_out;
    ensure!(
        left_out.disabled == 0 || !collector.particles.is_empty(),
        "{}: no particle is left: {} have no tilt that is visible and within the limits",
        star.path().display(),
        left_out.disabled
    );
    collector.side_files.extend(catalogue.files);
    collector.side_files.extend(project.trajectories.clone());
    let trajectories = project.trajectories.as_deref();
    collector.tomography = Some(Tomography {
        table: tomograms.to_owned(),
        tomograms: catalogue.tomograms,
        trajectories: (trajectories.map(|path| Trajectories::read(path, sheet))).transpose()?,
    });
    Ok(collector)
}

fn check_limits(tomograms: &[Tomogram], options: &ReadOptions) -> Result<()> {
    let refuse = |setting, problem| Err(Error::from(Fault::Setting { setting, problem }));
    if options.max_tilts == Some(0) {
        return refuse(Setting::MaxTilts, "is 0, which leaves no tilt".into());
    }
    let tilts = tomograms.iter().flat_map(|tomogram| &tomogram.tilts);
    let least = tilts.map(|tilt| tilt.exposure).reduce(f64::min);
    match options.max_dose.zip(least) {
        Some((most, least)) if most < least || most.is_nan() => refuse(
            Setting::MaxDose,
            format!("is {most}, but the least exposed tilt has had {least} e/Å²"),
        ),
        _ => Ok(()),
    }
}

/// Refuses the settings that only tilt series have. `kind` says what the table is instead.
pub fn refuse_settings(options: &ReadOptions, table: &Path, kind: &str) -> Result<()> {
    let settings = [
        (options.tomograms.is_some(), Setting::Tomograms),
        (options.whole_series.is_some(), Setting::WholeSeries),
        (options.max_tilts.is_some(), Setting::MaxTilts),
        (options.max_dose.is_some(), Setting::MaxDose),
    ];
    match settings.into_iter().find(|(is_set, _)| *is_set) {
        Some((_, setting)) => {
            let problem = format!(
                "goes with tomographic particles, but {} {kind}",
                table.display()
            );
            Err(Fault::Setting { setting, problem }.into())
        }
        None => Ok(()),
    }
}
