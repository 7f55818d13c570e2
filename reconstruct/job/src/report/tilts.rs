//! Which tilts were used, and how each was weighted.

use cumirror_formats::{Tilt, TiltSeries};
use indicatif::HumanCount;
use maud::{Markup, html};

use super::axes::{HEIGHT, Scale, WIDTH, angstrom, frame, points};

/// The most curves in the plot of weights.
const MAX_CURVES: usize = 6;
const CURVE_STEPS: u32 = 60;

/// The tilts of one run. Those that have the same place in the order of exposure count as one.
pub struct TiltUse<'a> {
    /// For each place, its tilts with the views that each gave.
    places: Vec<Vec<(&'a Tilt, usize)>>,
    /// The map's highest frequency in 1/Å, if the tilts were weighted.
    weighted_to: Option<f64>,
}

/// The tilts of one place.
struct Place<'a> {
    /// The place in the order of exposure, from 1.
    number: usize,
    tilts: &'a [(&'a Tilt, usize)],
}

impl Place<'_> {
    fn views(&self) -> usize {
        self.tilts.iter().map(|(_, views)| views).sum()
    }

    fn mean(&self, value: impl Fn(&Tilt) -> f64) -> f64 {
        let terms = (self.tilts.iter()).map(|&(tilt, views)| value(tilt) * views as f64);
        terms.sum::<f64>() / self.views() as f64
    }
}

impl<'a> TiltUse<'a> {
    /// `skipped` lists the views that were left out for a bad pixel.
    pub fn new(series: &'a TiltSeries, skipped: &[usize], weighted_to: Option<f64>) -> Self {
        let tomograms = series.tomograms.iter();
        let mut counts = Vec::from_iter(tomograms.clone().map(|one| vec![0; one.tilts.len()]));
        for (view, &(site, tilt)) in series.views.iter().enumerate() {
            let tomogram = series.sites[site as usize].tomogram;
            let is_used = skipped.binary_search(&view).is_err();
            counts[tomogram as usize][tilt as usize] += usize::from(is_used);
        }
        let mut places = vec![Vec::new(); counts.iter().map(Vec::len).max().unwrap_or(0)];
        for (tomogram, counts) in tomograms.zip(counts) {
            let used = tomogram.tilts.iter().zip(counts).filter(|tilt| tilt.1 > 0);
            used.for_each(|(tilt, views)| places[tilt.order].push((tilt, views)));
        }
        Self {
            places,
            weighted_to,
        }
    }

    fn used(&self) -> Vec<Place<'_>> {
        let places = self.places.iter().zip(1..);
        let used = places.filter(|(tilts, _)| !tilts.is_empty());
        Vec::from_iter(used.map(|(tilts, number)| Place { number, tilts }))
    }

    /// The report's section, as HTML.
    pub fn section(&self) -> String {
        self.markup().into_string()
    }

    fn markup(&self) -> Markup {
        let used = self.used();
        html! {
            section #tilts {
                h2 { "Tilts" }
                div.plots {
                    div { (self.bars(&used)) }
                    @match self.weighted_to {
                        Some(highest) => div #dose { (weights(&used, highest)) },
                        None => p.quiet { "Without the CTF, all tilts have the same weight." },
                    }
                }
                details { summary { "Each tilt in numbers" } (self.table(&used)) }
            }
        }
    }

    fn bars(&self, used: &[Place]) -> Markup {
        let (count, most) = (self.places.len(), used.iter().map(Place::views).max());
        let (most, width) = (most.unwrap_or(1), WIDTH / count as f64);
        let x = Scale::across(0.5, count as f64 + 0.5);
        let y = Scale::up(0.0, 1.05 * most as f64);
        let content = html! {
            @for place in used {
                @let (left, top) = (x.place(place.number as f64 - 0.4), y.place(place.views() as f64));
                rect.cell x=(left) y=(top) width=(format!("{:.1}", 0.8 * width)) height=(format!("{:.1}", HEIGHT - top)) {}
            }
        };
        let ticks =
            |first, last: usize| (first..=last).step_by(last.div_ceil(6)).map(|at| at as f64);
        frame(
            "The particles that each tilt gave an image of",
            x.axis("Tilt, in the order of exposure", ticks(1, count), |at| {
                at.to_string()
            }),
            y.axis("Particles", ticks(0, most), |at| at.to_string()),
            content,
        )
    }

    fn table(&self, used: &[Place]) -> Markup {
        let shares = |highest| [0.25, 0.5, 1.0].map(|share| share * highest);
        let frequencies = Vec::from_iter(self.weighted_to.into_iter().flat_map(shares));
        html! {
            table.figures {
                tr {
                    @for heading in ["Tilt", "Particles", "Angle (°)", "Exposure (e/Å²)"] { th scope="col" { (heading) } }
                    @for &frequency in &frequencies { th scope="col" { "Weight at " (angstrom(frequency)) " Å" } }
                }
                @for place in used {
                    tr {
                        td { (place.number) }
                        td { (HumanCount(place.views() as u64)) }
                        td { (format!("{:.1}", place.mean(Tilt::angle_degrees))) }
                        td { (format!("{:.1}", place.mean(|tilt| tilt.exposure))) }
                        @for &frequency in &frequencies {
                            td { (format!("{:.3}", place.mean(|tilt| tilt.weight(frequency)))) }
                        }
                    }
                }
            }
            p.legend { "Each figure but the count is a mean over the particles." }
        }
    }
}

/// The factor on the CTF against resolution, for a few tilts from the first to the last.
fn weights(used: &[Place], highest: f64) -> Markup {
    let (x, curves) = (Scale::across(0.0, highest), used.len().min(MAX_CURVES));
    let chosen = (0..curves).map(|curve| {
        let place = &used[curve * (used.len() - 1) / (curves - 1).max(1)];
        let weight = |frequency| (frequency, place.mean(|tilt| tilt.weight(frequency)));
        let style = format!("--hue: {}", 255 - 45 * curve);
        (
            place,
            style,
            Vec::from_iter(x.steps(CURVE_STEPS).map(weight)),
        )
    });
    let chosen = Vec::from_iter(chosen);
    let values = chosen.iter().flat_map(|(_, _, pairs)| pairs);
    let top = values.map(|pair| pair.1).fold(1.0, f64::max);
    let y = Scale::up(0.0, 1.04 * top);
    let content = html! {
        @for (_, style, pairs) in &chosen {
            g.hued style=(style) { polyline points=(points([x, y], pairs.iter().copied())) {} }
        }
    };
    html! {
        (frame(
            "The weight of a tilt against resolution",
            x.axis("Resolution (Å)", x.steps(6), angstrom),
            y.axis("Weight by dose and angle", Scale::up(0.0, top).steps(5), |level| format!("{level:.1}")),
            content,
        ))
        p.legend {
            @for (place, style, _) in &chosen {
                span {
                    span.key.hued style=(style) {}
                    (format!("tilt {}, after {:.0} e/Å²", place.number, place.mean(|tilt| tilt.exposure)))
                }
            }
        }
    }
}
