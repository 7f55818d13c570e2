//! The files of local resolution: RELION's three, and a script for ChimeraX.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use cumirror_formats::Outputs;
use cumirror_fourier::locres::Spread;

use super::names::LocalFiles;
use super::tables::write_table;
use crate::assessment::Assessment;
use crate::grids;
use crate::report::PALETTE;

impl LocalFiles {
    /// Writes them all, if the assessment has a local resolution.
    pub(crate) fn write(&self, assessment: &Assessment, outputs: &Outputs) -> Result<()> {
        let Some(local) = &assessment.local else {
            return Ok(());
        };
        let (measured, header) = (&local.measured, assessment.header());
        let (resolution, filtered) = rayon::join(
            || grids::write(&measured.resolution, &header, &self.resolution, outputs),
            || grids::write(&measured.filtered, &header, &self.filtered, outputs),
        );
        resolution.and(filtered)?;
        write_table(assessment, &self.curves, outputs, |star| {
            star.fsc_by_window(measured)
        })?;
        let script = self.script(local.spread.as_ref(), &assessment.caveat_suffix());
        Ok(outputs.write(&self.script, |out| out.write_all(script.as_bytes()))?)
    }

    /// Opens the filtered map, in the report's colours. ChimeraX seeks the maps beside the script.
    fn script(&self, spread: Option<&Spread>, caveat_suffix: &str) -> String {
        let [filtered, resolution] = [&self.filtered, &self.resolution].map(|map| pattern(map));
        let colouring = spread.map_or("# No place has a resolution.".to_owned(), |spread| {
            let ([finest, coarsest], palette) = (
                spread.scale_angstrom,
                PALETTE.map(|(name, _)| name).join(":"),
            );
            format!("color sample #1 map #2 palette {palette} range {finest},{coarsest} key true")
        });
        format!(
            "# Open this in a new ChimeraX session: the map, coloured by its local resolution in angstroms{caveat_suffix}.\n\
             open \"./{filtered}\"\nopen \"./{resolution}\"\nhide #2 models\n{colouring}\n"
        )
    }
}

/// The file's name, with the wildcard `?` for each character that could end a quotation or a command.
fn pattern(path: &Path) -> String {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || " ._-+,()".contains(character);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.replace(|character| !is_plain(character), "?")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_add_a_command() {
        let script = LocalFiles::at(Path::new("folder/a b\"; exit\n")).script(None, "");
        assert!(
            script.contains("\nopen \"./a b?? exit?_locres.mrc\"\n"),
            "{script}"
        );
    }
}
