//! The `fsc` command: the assessment of two maps from files.

use std::path::Path;

use anyhow::Result;

use super::assessment::{Assessment, Subject, read_on_grid};
use super::{Console, to_stdout};
use crate::formats::read_map;

/// Compares the maps. Their pixel size is the first's, unless one is given.
pub fn compare(
    paths: [&Path; 2],
    pixel_size_angstrom: Option<f64>,
    assessment: &Assessment,
) -> Result<()> {
    let mut console = Console::new(1);
    let outputs = crate::outputs::prepare(
        assessment.targets(),
        paths.into_iter().chain(assessment.mask()),
    )?;
    let mut first = read_map(paths[0])?;
    let second = read_on_grid(
        paths[1],
        first.side,
        first.pixel_size_angstrom,
        &mut console,
    )?;
    let mask = assessment.read_mask(first.side, first.pixel_size_angstrom, &mut console)?;
    first.pixel_size_angstrom = pixel_size_angstrom.unwrap_or(first.pixel_size_angstrom);

    let names = paths.map(|path| path.display().to_string());
    console.setting("Maps", names.join(" and "));
    let size = first.pixel_size_angstrom as f32;
    console.setting("Box", format_args!("{}³ voxels of {size} Å", first.side));
    if let Some(path) = assessment.mask() {
        console.setting("FSC mask", path.display());
    }
    console.print_notices();
    let subject = Subject {
        title: &names.join(" against "),
        compared: [&first, &second],
        mask: mask.as_ref(),
        last_shell: first.side / 2,
        pictured: &[(&names[0], &first), (&names[1], &second)],
        particles: &[],
    };
    let resolution = assessment.write(&subject, &console, &outputs)?;
    outputs.commit()?;
    to_stdout(resolution)?;
    let [table, report] = assessment.targets().map(Path::display);
    console.say(format_args!("Wrote {table}, {report}"));
    Ok(())
}
