//! The HTML report: one file, with no script and nothing to fetch.
//!
//! `maud` escapes whatever is spliced into it, so names and messages stay text.

mod axes;
mod curves;
mod directions;
mod pictures;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::fsc::{Curve, Fsc, GOLD_STANDARD};
use crate::map::Map;
use crate::particles::Particle;

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

/// The levels at which a resolution is stated.
pub const THRESHOLDS: [f64; 2] = [GOLD_STANDARD, 0.5];

/// The curves that a resolution is stated for.
pub fn named(fsc: &Fsc) -> impl Iterator<Item = (&'static str, &Curve)> {
    let masked = fsc.masked.iter().map(|curve| ("masked", curve));
    [("unmasked", &fsc.unmasked)].into_iter().chain(masked)
}

/// What a report shows.
pub struct Report<'a> {
    pub title: &'a str,
    pub fsc: &'a Fsc,
    /// The maps to picture, each with its heading.
    pub maps: &'a [(&'a str, &'a Map)],
    /// Empty when the maps came from files.
    pub particles: &'a [Particle],
    pub settings: &'a [(&'static str, String)],
    pub notices: &'a [String],
}

impl Report<'_> {
    /// The page.
    pub fn render(&self) -> Result<String> {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { (self.title) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    header {
                        p.quiet { (env!("CARGO_PKG_NAME")) " " (env!("CARGO_PKG_VERSION")) }
                        h1 { (self.title) }
                    }
                    (self.resolutions())
                    (self.notices())
                    div.plots {
                        section #fsc {
                            h2 { "Fourier shell correlation" }
                            (curves::plot(self.fsc))
                        }
                        @if !self.particles.is_empty() {
                            section #directions {
                                h2 { "Viewing directions" }
                                (directions::plot(self.particles))
                            }
                        }
                    }
                    @for (heading, map) in self.maps {
                        section.map { h2 { (heading) } (pictures::gallery(map)?) }
                    }
                    section #settings {
                        h2 { "Settings" }
                        table {
                            @for (name, value) in self.settings {
                                tr { th scope="row" { (name) } td { (value) } }
                            }
                        }
                    }
                }
            }
        };
        Ok(page.into_string())
    }

    fn resolutions(&self) -> Markup {
        html! {
            dl #resolution {
                @for (name, curve) in named(self.fsc) {
                    @for threshold in THRESHOLDS {
                        div.(name) {
                            dt { "FSC " (threshold) ", " (name) }
                            dd { (curve.resolution(threshold)) }
                        }
                    }
                }
            }
        }
    }

    fn notices(&self) -> Markup {
        html! {
            @if !self.notices.is_empty() {
                section #notices {
                    h2 { "Notices" }
                    ul { @for notice in self.notices { li { (notice) } } }
                }
            }
        }
    }
}
