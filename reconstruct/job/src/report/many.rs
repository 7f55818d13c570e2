//! The report that compares the maps of several classes or groups.

use anyhow::Result;
use cumirror_fourier::Map;
use cumirror_fourier::fsc::{Curve, Resolution};
use indicatif::HumanCount;
use maud::{Markup, html};

use super::curves::{self, Series};
use super::page::{Report, caveats};
use super::pictures;
use crate::assessment::Assessment;

/// Neighbours that lie this far apart on the colour wheel never repeat.
const HUE_STEP_DEGREES: usize = 137;

/// What is kept of one map for the report.
pub struct Entry {
    label: String,
    file: String,
    particles: usize,
    /// The curve that gave the resolution, and what goes beside that.
    fsc: Option<(Curve, Resolution, Markup)>,
    b_factor_square_angstrom: Option<f64>,
    slices: Option<Markup>,
}

impl Entry {
    pub fn new(
        label: &str,
        file: String,
        particles: usize,
        assessment: Option<Assessment>,
    ) -> Self {
        let sharpened = assessment.as_ref().and_then(|one| one.sharpened.as_ref());
        Self {
            label: label.to_owned(),
            file,
            particles,
            b_factor_square_angstrom: sharpened.map(|one| one.b_factor_square_angstrom),
            fsc: assessment.map(|one| {
                (
                    one.curve().clone(),
                    one.resolution(),
                    html! { (caveats(&one.reliability.caveats())) (caveats(one.anisotropy().as_deref().as_slice())) },
                )
            }),
            slices: None,
        }
    }

    /// Adds the pictures of the map, which are small enough to keep.
    pub fn picture(&mut self, map: &Map, mask: Option<&Map>) -> Result<()> {
        self.slices = Some(pictures::slice_figures(map, mask)?);
        Ok(())
    }

    fn series(&self, index: usize) -> Option<Series<'_>> {
        let (curve, resolution, _) = self.fsc.as_ref()?;
        Some(Series {
            name: &self.label,
            hue_degrees: Some((255 + index * HUE_STEP_DEGREES) % 360),
            curve,
            resolution: *resolution,
        })
    }
}

impl Report<'_> {
    /// The HTML page that compares several maps.
    pub fn on_many(&self, entries: &[Entry]) -> String {
        let kind = &self.record.label_kind;
        let series = Vec::from_iter(
            entries
                .iter()
                .enumerate()
                .filter_map(|(index, entry)| entry.series(index)),
        );
        let details = html! {
            @if !series.is_empty() {
                section #fsc {
                    h2 { "Fourier shell correlation" }
                    (curves::plot(&series))
                    p.legend { "Each curve is the one that gave the resolution: corrected for the mask, or else unmasked." }
                }
            }
            div.many {
                @for entry in entries {
                    @if let Some(slices) = &entry.slices {
                        section.map { h2 { (kind) " " (entry.label) } div.gallery { (slices) } }
                    }
                }
            }
            @if entries.iter().any(|entry| entry.slices.is_none()) {
                p.quiet { "Only the maps with the most particles are pictured." }
            }
        };
        self.page(self.table(kind, entries), details)
    }

    fn table(&self, kind: &str, entries: &[Entry]) -> Markup {
        let total: usize = entries.iter().map(|entry| entry.particles).sum();
        html! {
            section #maps {
                table.figures {
                    tr {
                        @for heading in [kind, "Particles", "Share"] { th scope="col" { (heading) } }
                        @if entries[0].fsc.is_some() { th scope="col" { "Resolution" } }
                        @if entries[0].b_factor_square_angstrom.is_some() { th scope="col" { "B factor" } }
                        th scope="col" { "Map" }
                    }
                    @for (index, entry) in entries.iter().enumerate() {
                        tr {
                            td { (entry.series(index).map_or_else(|| html! { (entry.label) }, |series| series.key())) }
                            td { (HumanCount(entry.particles as u64)) }
                            td { (format!("{:.1}%", 100.0 * entry.particles as f64 / total as f64)) }
                            @if let Some((_, resolution, caveats)) = &entry.fsc { td { (resolution) (caveats) } }
                            @if let Some(b_factor) = entry.b_factor_square_angstrom { td { (format!("{b_factor:.1} Å²")) } }
                            td { (entry.file) }
                        }
                    }
                }
            }
        }
    }
}
