//! The tables and curves of an assessment. Each carries its caveats.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::Result;
use cumirror_formats::{Outputs, PostprocessTable, StarWriter, write_fsc_xml};
use cumirror_fourier::Map;

use super::names::Deposit;
use crate::assessment::Assessment;
use crate::grids;

/// What a table calls a map that has no file.
const NO_FILE: &str = "None";

/// What a sharpened map's table says of its inputs.
pub struct Sources<'a> {
    pub halves: Option<[&'a Path; 2]>,
    pub mask: Option<(&'a Map, Option<&'a Path>)>,
    pub kilodaltons: Option<f64>,
}

pub fn write_curves(assessment: &Assessment, path: &Path, outputs: &Outputs) -> Result<()> {
    write_table(assessment, path, outputs, |star| star.fsc(&assessment.fsc))
}

pub fn write_directions(assessment: &Assessment, path: &Path, outputs: &Outputs) -> Result<()> {
    write_table(assessment, path, outputs, |star| {
        star.fsc_by_direction(assessment.by_direction(), assessment.curve())
    })
}

/// Writes the subsets' resolutions, if there are any.
pub fn write_reslog(assessment: &Assessment, path: &Path, outputs: &Outputs) -> Result<()> {
    let write = |reslog| write_table(assessment, path, outputs, |star| star.reslog(reslog));
    assessment.reslog.iter().try_for_each(write)
}

/// Writes the sharpened map with its table and its curve, if there is one.
pub fn write_deposit(
    assessment: &Assessment,
    files: &Deposit,
    sources: &Sources,
    outputs: &Outputs,
) -> Result<()> {
    let Some(sharpened) = &assessment.sharpened else {
        return Ok(());
    };
    let no_file = Path::new(NO_FILE);
    let halves = sources.halves.unwrap_or([no_file; 2]);
    let mut table = PostprocessTable::new(&assessment.fsc, sharpened, halves);
    table.mask = (sources.mask).map(|(mask, file)| (mask, file.unwrap_or(no_file)));
    table.kilodaltons = sources.kilodaltons;
    write_table(assessment, &files.table, outputs, |star| table.write(star))?;
    let kind = match sharpened.is_corrected {
        true => "masked-corrected",
        false => "unmasked",
    };
    let title = format!(
        "cumirror-reconstruct {kind} FSC{}",
        assessment.caveat_suffix()
    );
    outputs.write(&files.xml, |out| {
        write_fsc_xml(&sharpened.curve, &title, out)
    })?;
    grids::write(&sharpened.map, &assessment.header(), &files.map, outputs)
}

pub(super) fn write_table(
    assessment: &Assessment,
    path: &Path,
    outputs: &Outputs,
    fill: impl FnOnce(&mut StarWriter<&mut BufWriter<File>>) -> cumirror_formats::Result<()>,
) -> Result<()> {
    Ok(outputs.write(path, |out| {
        let mut star = StarWriter::new(out);
        for caveat in assessment.reliability.caveats() {
            star.comment(format_args!("About this FSC: {caveat}."))?;
        }
        fill(&mut star)
    })?)
}
