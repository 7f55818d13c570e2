//! Curves kept in STAR tables: a half-map FSC, and a detector's MTF.

use std::path::Path;

use crate::error::{Result, ensure, fault};

use super::limits::MAX_CURVE_ROWS;
use super::star::Star;

/// The columns that hold an FSC, best first. The second is what post-processing writes.
const FSC_LABELS: [&str; 2] = ["rlnGoldStandardFsc", "rlnFourierShellCorrelationCorrected"];

/// A measured curve may lie somewhat above 1.
const MAX_MTF: f64 = 2.0;

/// An FSC by shell, from shell 0 with none missing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FscCurve {
    /// Between -1 and 1.
    pub correlations: Vec<f64>,
    /// Each shell's frequency, if the table has `rlnResolution`.
    pub frequencies_per_angstrom: Option<Vec<f64>>,
}

/// Reads an FSC's correlations. See [`read_fsc_curve`].
pub fn read_fsc(path: &Path) -> Result<Vec<f64>> {
    Ok(read_fsc_curve(path)?.correlations)
}

/// Reads the FSC of a refinement, or else the corrected one of post-processing.
pub fn read_fsc_curve(path: &Path) -> Result<FscCurve> {
    let star = Star::open(path)?;
    let is_there = |label: &&str| star.tables.iter().any(|table| table.has(label));
    let label = FSC_LABELS
        .into_iter()
        .find(is_there)
        .unwrap_or(FSC_LABELS[0]);
    let sheet = star.sheet_with(label)?;
    let (index, value) = (sheet.required("rlnSpectralIndex")?, sheet.required(label)?);
    let frequency = sheet.column("rlnResolution")?;
    let mut shells = vec![None; sheet.table.rows.min(MAX_CURVE_ROWS)];
    let count = shells.len();
    ensure!(count > 0, "{}: the FSC table has no rows", path.display());
    sheet.map_rows(MAX_CURVE_ROWS, |row| {
        let (shell, fsc) = (row.integer(index)?, row.number(value)?);
        let slot = usize::try_from(shell).ok().and_then(|s| shells.get_mut(s));
        let slot = slot.ok_or_else(|| {
            fault!(
                "rlnSpectralIndex is {shell}, but {count} rows must number the shells from 0 to {}",
                count - 1
            )
        })?;
        // Correcting for a mask can push a value well below -1, but never above 1.
        ensure!(
            fsc <= 1.001,
            "{label} is {fsc}, but a correlation is at most 1"
        );
        ensure!(
            slot.replace((fsc.clamp(-1.0, 1.0), row.optional(frequency).ok().flatten()))
                .is_none(),
            "shell {shell} is listed twice"
        );
        Ok(())
    })?;
    let shells = || shells.iter().flatten();
    Ok(FscCurve {
        correlations: shells().map(|shell| shell.0).collect(),
        frequencies_per_angstrom: shells().map(|shell| shell.1).collect(),
    })
}

/// Reads an MTF as pairs of a frequency, in cycles per detector pixel, and a value.
pub fn read_mtf(path: &Path) -> Result<Vec<(f64, f64)>> {
    let star = Star::open(path)?;
    let sheet = star.sheet_with("rlnMtfValue")?;
    let frequency = sheet.required("rlnResolutionInversePixel")?;
    let value = sheet.required("rlnMtfValue")?;
    let mut previous = f64::NEG_INFINITY;
    let rows = sheet.map_rows(MAX_CURVE_ROWS, |row| {
        let (frequency, value) = (row.number(frequency)?, row.number(value)?);
        ensure!(
            frequency > previous + 1e-9 && (0.0..=1e3).contains(&frequency),
            "rlnResolutionInversePixel is {frequency}, but must rise from row to row, between 0 and 1000"
        );
        // The data are divided by it.
        ensure!(value >= 1e-6, "rlnMtfValue is {value}, but must be at least 1e-6");
        ensure!(value <= MAX_MTF, "rlnMtfValue is {value}, as if it were in percent; an MTF starts at 1");
        previous = frequency;
        Ok((frequency, value))
    })?;
    ensure!(
        rows.len() >= 2,
        "{}: an MTF needs at least two rows",
        path.display()
    );
    Ok(rows)
}
