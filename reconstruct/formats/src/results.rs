//! The tables of results: FSC curves, RELION's `postprocess.star`, and the XML that EMDB takes.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use cumirror_fourier::Map;
use cumirror_fourier::fsc::{Curve, Fsc, ResLog};
use cumirror_fourier::sharpen::Sharpened;

use crate::{Result, StarWriter};

/// What RELION's tables give for no resolution, as that of shell 0.
pub(crate) const NO_RESOLUTION_ANGSTROM: f64 = 999.0;
/// What RELION's tables give for the logarithm of 0.
const NO_LOGARITHM: f64 = -99.0;
/// RELION's estimates of a particle's share of its box are relative to this share.
const FULL_SHARE: f64 = 0.476;
const DALTONS_PER_CUBIC_ANGSTROM: f64 = 0.81;

pub(crate) const CORRECTED: &str = "rlnFourierShellCorrelationCorrected";
pub(crate) const MASKED: &str = "rlnFourierShellCorrelationMaskedMaps";
pub(crate) const RANDOMISED: &str = "rlnCorrectedFourierShellCorrelationPhaseRandomizedMaskedMaps";

/// A label, and a number for each row.
type Column = (&'static str, Vec<f64>);

pub(crate) fn column(label: &'static str, curve: &Curve) -> Column {
    (label, curve.correlations().to_vec())
}

impl<W: Write> StarWriter<W> {
    /// Writes the block `fsc`, with the unmasked curve as `rlnGoldStandardFsc`.
    pub fn fsc(&mut self, fsc: &Fsc) -> Result<()> {
        let mut columns = vec![column("rlnGoldStandardFsc", &fsc.unmasked)];
        columns.extend(fsc.masked.iter().map(|curve| column(MASKED, curve)));
        if let Some(correction) = &fsc.correction {
            columns.push(column(CORRECTED, &correction.corrected));
            columns.push(column(RANDOMISED, &correction.randomised));
        }
        self.by_shell(&fsc.unmasked, 0.0, columns)
    }

    /// Writes the block `reslog`, after the block `general` with the fit if there is one.
    pub fn reslog(&mut self, reslog: &ResLog) -> Result<()> {
        if let Some((line, b_factor)) = reslog.fit.zip(reslog.b_factor_square_angstrom()) {
            let pairs: [(_, &dyn Display); 4] = [
                ("ResLogBfactor", &(b_factor as f32)),
                ("ResLogSlope", &(line.slope as f32)),
                ("ResLogIntercept", &(line.intercept as f32)),
                ("ResLogRSquared", &(line.r_squared as f32)),
            ];
            self.pairs("general", &pairs)?;
        }
        self.table("reslog", &["rlnNrOfParticles", "rlnFinalResolution"])?;
        reslog.points.iter().try_for_each(|(count, resolution)| {
            self.row(&[
                count,
                &fixed(resolution.angstrom().unwrap_or(NO_RESOLUTION_ANGSTROM)),
            ])
        })
    }

    pub(crate) fn by_shell(
        &mut self,
        curve: &Curve,
        first_frequency: f64,
        columns: Vec<Column>,
    ) -> Result<()> {
        let mut labels = vec!["rlnSpectralIndex", "rlnResolution", "rlnAngstromResolution"];
        labels.extend(columns.iter().map(|(label, _)| label));
        self.table("fsc", &labels)?;
        (0..curve.correlations().len()).try_for_each(|shell| {
            let place = match curve.frequency_per_angstrom(shell as f64) {
                0.0 => [first_frequency, NO_RESOLUTION_ANGSTROM],
                frequency => [frequency, frequency.recip()],
            };
            let numbers = place
                .into_iter()
                .chain(columns.iter().map(|(_, values)| values[shell]));
            self.texts([shell.to_string()].into_iter().chain(numbers.map(fixed)))
        })
    }

    pub(crate) fn texts(&mut self, texts: impl Iterator<Item = String>) -> Result<()> {
        let texts = Vec::from_iter(texts);
        self.row(&Vec::from_iter(
            texts.iter().map(|text| text as &dyn Display),
        ))
    }
}

pub(crate) fn fixed(number: f64) -> String {
    format!("{number:.6}")
}

/// The contents of the table that `relion_postprocess` writes, which RELION's later jobs read.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PostprocessTable<'a> {
    fsc: &'a Fsc,
    sharpened: &'a Sharpened,
    halves: [&'a Path; 2],
    /// The mask that the curves were taken with, and its file.
    pub mask: Option<(&'a Map, &'a Path)>,
    /// The mass of the ordered protein, which adds the curve that a mask of that volume would give.
    pub kilodaltons: Option<f64>,
}

impl<'a> PostprocessTable<'a> {
    /// The table for the half maps in these files.
    pub fn new(fsc: &'a Fsc, sharpened: &'a Sharpened, halves: [&'a Path; 2]) -> Self {
        Self {
            fsc,
            sharpened,
            halves,
            mask: None,
            kilodaltons: None,
        }
    }

    /// Writes the blocks `general`, `fsc` and `guinier`.
    pub fn write(&self, star: &mut StarWriter<impl Write>) -> Result<()> {
        let map = &self.sharpened.map;
        let by_mask = self.mask.and_then(|(mask, _)| {
            let inside = mask.voxels.iter().filter(|&&voxel| voxel > 0.5).count();
            (inside > 0).then(|| FULL_SHARE * mask.voxels.len() as f64 / inside as f64)
        });
        let by_mass = self.kilodaltons.map(|mass| {
            let volume = (map.side as f64 * map.pixel_size_angstrom).powi(3);
            FULL_SHARE * volume * DALTONS_PER_CUBIC_ANGSTROM / (1e3 * mass)
        });
        let general = self.general(by_mask, by_mass);
        let pairs = general
            .iter()
            .map(|(label, text)| (*label, text as &dyn Display));
        star.pairs("general", &Vec::from_iter(pairs))?;

        let unmasked = self.fsc.unmasked.as_relion_counts();
        let in_particle = |label, factor: Option<f64>| {
            let factor = factor?;
            let scale = |value: &f64| factor * value / (1.0 + (factor - 1.0) * value.abs());
            Some((label, unmasked.correlations().iter().map(scale).collect()))
        };
        let columns = [
            Some(column(CORRECTED, &self.sharpened.curve)),
            in_particle("rlnFourierShellCorrelationParticleMaskFraction", by_mask),
            in_particle("rlnFourierShellCorrelationParticleMolWeight", by_mass),
            Some(column("rlnFourierShellCorrelationUnmaskedMaps", &unmasked)),
            (self.fsc.masked.as_ref()).map(|curve| column(MASKED, &curve.as_relion_counts())),
            (self.fsc.correction.as_ref())
                .map(|correction| column(RANDOMISED, &correction.randomised)),
        ];
        star.by_shell(
            &unmasked,
            NO_RESOLUTION_ANGSTROM.recip(),
            columns.into_iter().flatten().collect(),
        )?;
        self.write_guinier(star)
    }

    fn general(&self, by_mask: Option<f64>, by_mass: Option<f64>) -> Vec<(&'static str, String)> {
        let (sharpened, fit) = (self.sharpened, self.sharpened.guinier.fit);
        let name = |path: &Path| path.display().to_string();
        let random_from = (self.fsc.correction.as_ref()).map(|correction| {
            sharpened
                .curve
                .frequency_per_angstrom(correction.first_shell as f64)
                .recip()
        });
        let pairs = [
            (
                "rlnFinalResolution",
                Some(fixed(
                    sharpened
                        .resolution_angstrom
                        .unwrap_or(NO_RESOLUTION_ANGSTROM),
                )),
            ),
            (
                "rlnBfactorUsedForSharpening",
                Some(fixed(sharpened.b_factor_square_angstrom)),
            ),
            ("rlnUnfilteredMapHalf1", Some(name(self.halves[0]))),
            ("rlnUnfilteredMapHalf2", Some(name(self.halves[1]))),
            ("rlnMolecularWeight", self.kilodaltons.map(fixed)),
            ("rlnParticleBoxFractionMolecularWeight", by_mass.map(fixed)),
            ("rlnParticleBoxFractionSolventMask", by_mask.map(fixed)),
            ("rlnMaskName", self.mask.map(|(_, path)| name(path))),
            ("rlnRandomiseFrom", random_from.map(fixed)),
            (
                "rlnFittedSlopeGuinierPlot",
                fit.map(|line| fixed(line.slope)),
            ),
            (
                "rlnFittedInterceptGuinierPlot",
                fit.map(|line| fixed(line.intercept)),
            ),
            (
                "rlnCorrelationFitGuinierPlot",
                fit.map(|line| fixed(line.r_squared)),
            ),
        ];
        pairs
            .into_iter()
            .filter_map(|(label, text)| Some((label, text?)))
            .collect()
    }

    fn write_guinier(&self, star: &mut StarWriter<impl Write>) -> Result<()> {
        let guinier = &self.sharpened.guinier;
        let intercept = guinier
            .fit
            .map(|line| vec![line.intercept; guinier.original.len()]);
        let columns = [
            ("rlnLogAmplitudesOriginal", Some(&guinier.original)),
            (
                "rlnLogAmplitudesMTFCorrected",
                guinier.mtf_corrected.as_ref(),
            ),
            ("rlnLogAmplitudesWeighted", guinier.weighted.as_ref()),
            ("rlnLogAmplitudesSharpened", guinier.sharpened.as_ref()),
            ("rlnLogAmplitudesIntercept", intercept.as_ref()),
        ];
        let present = columns
            .into_iter()
            .filter_map(|(label, values)| Some((label, values?)));
        let (labels, columns): (Vec<_>, Vec<_>) = present.unzip();
        star.table(
            "guinier",
            &[&["rlnResolutionSquared"], &labels[..]].concat(),
        )?;
        guinier
            .squared_frequencies
            .iter()
            .enumerate()
            .try_for_each(|(shell, square)| {
                let logarithms = columns
                    .iter()
                    .map(|values| fixed(values[shell].max(NO_LOGARITHM)));
                star.texts([format!("{square:.6e}")].into_iter().chain(logarithms))
            })
    }
}

/// Writes a curve as EMDB takes it with a deposition.
pub fn write_fsc_xml(curve: &Curve, title: &str, mut out: impl Write) -> Result<()> {
    let title = title
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;");
    writeln!(
        out,
        r#"<fsc title="{title}" xaxis="Resolution (A-1)" yaxis="Correlation Coefficient">"#
    )?;
    for (shell, value) in curve.correlations().iter().enumerate() {
        let frequency = curve
            .frequency_per_angstrom(shell as f64)
            .max(if shell == 0 {
                NO_RESOLUTION_ANGSTROM.recip()
            } else {
                0.0
            });
        writeln!(
            out,
            "  <coordinate>\n    <x>{frequency:.7}</x>\n    <y>{value:.6}</y>\n  </coordinate>"
        )?;
    }
    Ok(writeln!(out, "</fsc>")?)
}
