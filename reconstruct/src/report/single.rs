//! The report on one pair of maps.

use anyhow::Result;
use cumirror_fourier::fsc::{Fsc, GOLD_STANDARD, ResLog};
use cumirror_fourier::sharpen::Sharpened;
use cumirror_fourier::{Map, View};
use maud::{Markup, html};

use super::curves::{self, Series};
use super::{Report, THRESHOLDS, directions, guinier, named_curves, pictures, reslog};

/// What the report shows.
pub struct Findings<'a> {
    pub fsc: &'a Fsc,
    pub mask: Option<&'a Map>,
    /// The maps to picture, each with its heading.
    pub maps: &'a [(&'a str, &'a Map)],
    pub sharpened: Option<&'a Sharpened>,
    pub reslog: Option<&'a ResLog>,
    /// Empty when the maps came from files.
    pub particles: &'a [View],
}

impl Report<'_> {
    /// The page.
    pub fn on_one(&self, findings: &Findings) -> Result<String> {
        let sharpened = findings
            .sharpened
            .map(|sharpened| ("Sharpened map", &sharpened.map));
        let details = html! {
            div.plots {
                section #fsc { h2 { "Fourier shell correlation" } (fsc_plot(findings.fsc)) }
                @if let Some(sharpened) = findings.sharpened {
                    section #guinier { h2 { "Guinier plot" } (guinier::plot(&sharpened.guinier)) }
                }
                @if !findings.particles.is_empty() {
                    section #directions { h2 { "Viewing directions" } (directions::plot(findings.particles)) }
                }
            }
            @if let Some(points) = findings.reslog {
                section #reslog {
                    h2 { "Resolution against particles" }
                    div.plots { div { (reslog::plot(points)) } (reslog::table(points, &self.caveat())) }
                }
            }
            @for (heading, map) in sharpened.iter().chain(findings.maps) {
                section.map { h2 { (heading) } (pictures::gallery(map, findings.mask)?) }
            }
        };
        Ok(self.page(self.resolutions(findings), details))
    }

    /// One card for each curve, the corrected one first.
    fn resolutions(&self, findings: &Findings) -> Markup {
        let mut curves = Vec::from_iter(named_curves(findings.fsc));
        curves.rotate_right(usize::from(findings.fsc.correction.is_some()));
        html! {
            dl #resolution {
                @for threshold in THRESHOLDS {
                    @for (name, curve) in &curves {
                        div.(name) {
                            dt { "FSC " (threshold) ", " (name) }
                            dd { (curve.resolution(threshold)) (self.caveat()) }
                        }
                    }
                }
            }
            @if let Some(sharpened) = findings.sharpened {
                section #sharpening {
                    (format!("Sharpened with a B factor of {:.1} Å².", sharpened.b_factor_square_angstrom))
                    @if let Some(angstrom) = sharpened.resolution_angstrom {
                        (format!(" The last shell above FSC {GOLD_STANDARD} is at {angstrom:.2} Å."))
                        (self.caveat())
                    }
                }
            }
        }
    }
}

fn fsc_plot(fsc: &Fsc) -> Markup {
    let series = |(name, curve), thresholds| Series {
        name,
        hue_degrees: None,
        curve,
        thresholds,
    };
    let randomised = (fsc.correction.iter())
        .map(|correction| series(("randomised", &correction.randomised), &[]));
    let named = named_curves(fsc).map(|named| series(named, &THRESHOLDS));
    html! {
        (curves::plot(&Vec::from_iter(randomised.chain(named))))
        @if let Some(correction) = &fsc.correction {
            @let frequency = fsc.unmasked.frequency_per_angstrom(correction.first_shell as f64);
            p.legend { (format!("Phases are random from {:.1} Å on. What the masked maps then share is the mask's own, and is taken out of the corrected curve.", frequency.recip())) }
        }
    }
}
