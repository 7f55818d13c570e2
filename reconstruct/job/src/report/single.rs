//! The report on one pair of maps.

use anyhow::Result;
use cumirror_fourier::Map;
use cumirror_fourier::fsc::{GOLD_STANDARD, Resolution};
use maud::{Markup, PreEscaped, html};

use super::curves::{self, Series};
use super::page::{Report, caveats};
use super::{cones, guinier, local, pictures, reslog};
use crate::assessment::Assessment;

/// What the report shows.
pub struct Findings<'a> {
    pub assessment: &'a Assessment,
    pub mask: Option<&'a Map>,
    /// The maps to picture, each with its heading.
    pub maps: &'a [(&'a str, &'a Map)],
}

impl Report<'_> {
    /// The HTML page on one map and its halves.
    pub fn on_one(&self, findings: &Findings) -> Result<String> {
        let (assessment, directions) = (findings.assessment, &self.record.directions);
        let sharpened = assessment.sharpened.as_ref();
        let sharpened_map = sharpened.map(|sharpened| ("Sharpened map", &sharpened.map));
        let extremes = assessment.extremes();
        let details = html! {
            div.plots {
                section #fsc { h2 { "Fourier shell correlation" } (fsc_plot(assessment)) }
                @if let Some(sharpened) = sharpened {
                    section #guinier { h2 { "Guinier plot" } (guinier::plot(&sharpened.guinier)) }
                }
                @if let Some(extremes) = &extremes {
                    section #cones { h2 { "FSC by direction" } (cones::plot(assessment, extremes)) }
                }
                @if let Some(local) = &assessment.local { (local::histogram_section(local)) }
            }
            div.plots {
                @if !directions.is_empty() {
                    section #directions { h2 { "Viewing directions" } (PreEscaped(directions)) }
                }
                @if let Some(extremes) = &extremes {
                    section #by-direction { h2 { "Resolution by direction" } (cones::heat_map(assessment, extremes)) }
                }
            }
            @if let Some(local) = &assessment.local { (local::slices_section(local)?) }
            @if let Some(points) = &assessment.reslog {
                section #reslog {
                    h2 { "Resolution against particles" }
                    div.plots { div { (reslog::plot(points)) } (reslog::table(points, &caveats(&assessment.reliability.caveats()))) }
                }
            }
            @for (heading, map) in sharpened_map.iter().chain(findings.maps) {
                section.map { h2 { (heading) } (pictures::gallery(map, findings.mask)?) }
            }
        };
        Ok(self.page(results(assessment), details))
    }
}

/// The name of the curve that gave the resolution.
fn deciding_curve(assessment: &Assessment) -> &'static str {
    match assessment.is_corrected() {
        true => "corrected",
        false => "unmasked",
    }
}

fn results(assessment: &Assessment) -> Markup {
    let name = deciding_curve(assessment);
    html! {
        dl #resolution {
            div.(name) {
                dt { "Resolution: the last shell above " (GOLD_STANDARD) " in the " (name) " FSC" }
                dd { (assessment.resolution()) (caveats(&assessment.reliability.caveats())) (caveats(assessment.anisotropy().as_deref().as_slice())) }
            }
            div { dt { "Resolution by direction" } dd { (assessment.range_by_direction()) } }
            @if let Some(local) = &assessment.local {
                div { dt { "Local resolution, in 95% of the particle" } dd { (local.range()) @if let Some(median) = local.median() { p.median { (median) } } } }
            }
            @if let Some(sharpened) = &assessment.sharpened {
                div.sharpened #sharpening {
                    dt { "Sharpened with a B factor of" }
                    dd { (format!("{:.1} Å²", sharpened.b_factor_square_angstrom)) }
                }
            }
        }
    }
}

fn fsc_plot(assessment: &Assessment) -> Markup {
    let (fsc, correction) = (&assessment.fsc, assessment.fsc.correction.as_ref());
    let curves = [
        ("randomised", correction.map(|both| &both.randomised)),
        ("unmasked", Some(&fsc.unmasked)),
        ("masked", fsc.masked.as_ref()),
        ("corrected", correction.map(|both| &both.corrected)),
    ];
    let series = curves.into_iter().filter_map(|(name, curve)| {
        let decides = name == deciding_curve(assessment);
        Some(Series {
            name,
            hue_degrees: None,
            curve: curve?,
            resolution: if decides {
                assessment.resolution()
            } else {
                Resolution::None
            },
        })
    });
    html! {
        (curves::plot(&Vec::from_iter(series)))
        @if let Some(correction) = correction {
            @let frequency = fsc.unmasked.frequency_per_angstrom(correction.first_shell as f64);
            p.legend { (format!("Phases are random from {:.1} Å on. What the masked maps then share is the mask's own, and is taken out of the corrected curve.", frequency.recip())) }
        }
    }
}
