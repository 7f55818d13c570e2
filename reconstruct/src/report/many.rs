//! The report that compares the maps of several classes or groups.

use anyhow::Result;
use cumirror_fourier::Map;
use cumirror_fourier::fsc::{Fsc, GOLD_STANDARD};
use indicatif::HumanCount;
use maud::{Markup, html};

use super::curves::{self, Series};
use super::{Report, named_curves, pictures};

/// Neighbours that lie this far apart on the colour wheel never repeat.
const HUE_STEP_DEGREES: usize = 137;

/// What is kept of one map for the report.
pub struct Entry {
    pub label: String,
    pub file: String,
    pub particles: usize,
    pub fsc: Option<Fsc>,
    pub b_factor_square_angstrom: Option<f64>,
    pub slices: Option<Markup>,
}

impl Entry {
    /// The pictures of a map, which are small enough to keep.
    pub fn slices_of(map: &Map, mask: Option<&Map>) -> Result<Markup> {
        pictures::slice_figures(map, mask)
    }

    fn series(&self, index: usize) -> Option<Series<'_>> {
        Some(Series {
            name: &self.label,
            hue_degrees: Some((255 + index * HUE_STEP_DEGREES) % 360),
            curve: self.fsc.as_ref()?.best(),
            thresholds: &[GOLD_STANDARD],
        })
    }
}

impl Report<'_> {
    /// The page. `kind` is what the labels are values of.
    pub fn on_many(&self, kind: &str, entries: &[Entry]) -> String {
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
                    p.legend { "Each curve is the corrected one if there is one, and otherwise the unmasked one." }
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
        let resolution = |entry: &Entry, name: &str| {
            let (_, curve) = named_curves(entry.fsc.as_ref()?).find(|named| named.0 == name)?;
            Some(curve.resolution(GOLD_STANDARD))
        };
        let mut names = vec!["corrected", "unmasked", "masked"];
        names.retain(|name| {
            entries
                .iter()
                .any(|entry| resolution(entry, name).is_some())
        });
        html! {
            section #maps {
                table.figures {
                    tr {
                        @for heading in [kind, "Particles", "Share"] { th scope="col" { (heading) } }
                        @for name in &names { th scope="col" { "FSC " (GOLD_STANDARD) ", " (name) } }
                        @if entries[0].b_factor_square_angstrom.is_some() { th scope="col" { "B factor" } }
                        th scope="col" { "Map" }
                    }
                    @for (index, entry) in entries.iter().enumerate() {
                        tr {
                            td { (entry.series(index).map_or_else(|| html! { (entry.label) }, |series| series.key())) }
                            td { (HumanCount(entry.particles as u64)) }
                            td { (format!("{:.1}%", 100.0 * entry.particles as f64 / total as f64)) }
                            @for name in &names {
                                td { @if let Some(value) = resolution(entry, name) { (value) (self.caveat()) } }
                            }
                            @if let Some(b_factor) = entry.b_factor_square_angstrom { td { (format!("{b_factor:.1} Å²")) } }
                            td { (entry.file) }
                        }
                    }
                }
            }
        }
    }
}
