//! The `fsc` command: the assessment of two maps from files.

use std::path::Path;

use anyhow::Result;
use cumirror_fourier::fsc::{Comparison, Fsc};

use super::assessment::{Assessment, Subject};
use super::grids::Pair;
use super::names::{CURVES, REPORT, with_suffix};
use super::{Console, to_stdout};

/// Writes `ROOT_fsc.star` and `ROOT_report.html`.
pub fn compare(pair: &Pair, root: &Path) -> Result<()> {
    let mut console = Console::new(1);
    let [table, report] = [CURVES, REPORT].map(|suffix| with_suffix(root, suffix));
    let outputs = crate::outputs::prepare([&table, &report], pair.files())?;
    let ([first, second], mask) = pair.read(Fsc::bytes, false, &mut console)?;

    let assessment = Assessment::of(Fsc::new(
        [&first, &second],
        mask.as_ref(),
        &Comparison::default(),
    )?);
    assessment
        .notices()
        .iter()
        .for_each(|notice| console.notice(notice));
    console.print_notices();
    let names = pair.names();
    let subject = Subject {
        title: &names.join(" against "),
        mask: mask.as_ref(),
        pictured: &[(&names[0], &first), (&names[1], &second)],
        particles: &[],
        tilts: None,
    };
    assessment.write_curves(&table, &outputs)?;
    assessment.write_report(&report, &subject, &console, &outputs)?;
    outputs.commit()?;
    assessment.lines().into_iter().try_for_each(to_stdout)?;
    console.wrote([&table, &report]);
    Ok(())
}
