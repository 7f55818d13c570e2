//! The FSC plot.

use cumirror_fourier::fsc::{Curve, GOLD_STANDARD, Resolution};
use maud::{Markup, html};

use super::axes::{Scale, WIDTH, angstrom, frame, points};

/// The levels that are drawn: for two half maps, and for a map against a model.
const THRESHOLDS: [f64; 2] = [GOLD_STANDARD, 0.5];

/// One curve of the plot.
pub struct Series<'a> {
    /// The curve's name, which is also its class in the style sheet unless it has a hue.
    pub name: &'a str,
    pub hue_degrees: Option<usize>,
    pub curve: &'a Curve,
    /// Marked on the curve.
    pub resolution: Resolution,
}

impl Series<'_> {
    fn class(&self) -> &str {
        self.hue_degrees.map_or(self.name, |_| "hued")
    }

    fn style(&self) -> Option<String> {
        self.hue_degrees.map(|hue| format!("--hue: {hue}"))
    }

    /// A sample of the line, and the name.
    pub fn key(&self) -> Markup {
        html! { span { span.key.(self.class()) style=[self.style()] {} (self.name) } }
    }
}

/// One or more curves on the same shells, with their thresholds and crossings.
pub fn plot(series: &[Series]) -> Markup {
    let first = series[0].curve;
    let nyquist = first.frequency_per_angstrom((first.correlations().len() - 1) as f64);
    // The correction can overshoot far below -1.
    let shown = |value: &f64| value.max(-1.0);
    let lowest = series
        .iter()
        .flat_map(|series| series.curve.measured())
        .map(shown)
        .fold(0.0, f64::min);
    // A little above 1, so that a perfect correlation does not hide under the frame.
    let (x, y) = (Scale::across(0.0, nyquist), Scale::up(lowest - 0.04, 1.04));
    let content = html! {
        @for threshold in THRESHOLDS {
            @let height = y.place(threshold);
            line.threshold x1="0" x2=(WIDTH) y1=(height) y2=(height) {}
            text x="6" y=(height - 5.0) { (threshold) }
        }
        @for series in series {
            @let frequencies = (0u32..).map(|shell| first.frequency_per_angstrom(shell.into()));
            @let pairs = frequencies.zip(series.curve.measured().iter().map(shown));
            g.(series.class()) style=[series.style()] {
                title { (series.name) }
                polyline points=(points([x, y], pairs)) {}
                @if let Resolution::Angstrom(value) = series.resolution {
                    circle cx=(x.place(value.recip())) cy=(y.place(GOLD_STANDARD)) r="4" {}
                }
            }
        }
    };
    let levels = (-5..=5).map(|tick| f64::from(tick) / 5.0);
    html! {
        (frame(
            "Fourier shell correlation against resolution",
            x.axis("Resolution (Å)", x.steps(6), angstrom),
            y.axis("Correlation", levels, |level| format!("{level:.1}")),
            content,
        ))
        p.legend { @for series in series { (series.key()) } }
    }
}
