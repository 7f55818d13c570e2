//! The FSC plot.

use maud::{Markup, html};

use super::axes::{Axis, HEIGHT, WIDTH, frame};
use super::{THRESHOLDS, named};
use crate::fsc::{Curve, Fsc, Resolution};

const X_TICKS: usize = 6;
/// A little above 1, so that a perfect correlation does not hide under the frame.
const HIGHEST: f64 = 1.04;

/// The curves, with their thresholds and crossings.
pub fn plot(fsc: &Fsc) -> Markup {
    let last_shell = (fsc.unmasked.correlations().len() - 1) as f64;
    let nyquist = fsc.unmasked.frequency_per_angstrom(last_shell);
    let values = named(fsc).flat_map(|(_, curve)| curve.measured());
    let lowest = values.fold(0.0, |lowest: f64, &value| lowest.min(value)) - 0.04;
    let y_of = |correlation: f64| HEIGHT * (HIGHEST - correlation) / (HIGHEST - lowest);
    let points = |curve: &Curve| -> String {
        let point = |(shell, &value)| {
            format!(
                "{:.1},{:.1} ",
                WIDTH * shell as f64 / last_shell,
                y_of(value)
            )
        };
        curve.measured().iter().enumerate().map(point).collect()
    };

    let x_tick = |tick| match tick as f64 / X_TICKS as f64 {
        0.0 => (0.0, "∞".to_owned()),
        share => (WIDTH * share, format!("{:.1}", 1.0 / (nyquist * share))),
    };
    let x = Axis {
        title: "Resolution (Å)",
        ticks: (0..=X_TICKS).map(x_tick).collect(),
    };
    let levels = (-5..=5)
        .map(|tick| f64::from(tick) / 5.0)
        .filter(|&level| level >= lowest);
    let y = Axis {
        title: "Correlation",
        ticks: levels
            .map(|level| (y_of(level), format!("{level:.1}")))
            .collect(),
    };
    let content = html! {
        @for threshold in THRESHOLDS {
            line.threshold x1="0" x2=(WIDTH) y1=(y_of(threshold)) y2=(y_of(threshold)) {}
            text x="6" y=(y_of(threshold) - 5.0) { (threshold) }
        }
        @for (name, curve) in named(fsc) {
            polyline.(name) points=(points(curve)) {}
            @for threshold in THRESHOLDS {
                @if let Resolution::Angstrom(value) = curve.resolution(threshold) {
                    circle.(name) cx=(WIDTH / (value * nyquist)) cy=(y_of(threshold)) r="4" {}
                }
            }
        }
    };
    html! {
        (frame("Fourier shell correlation against resolution", x, y, content))
        p.legend {
            @for (name, _) in named(fsc) { span { span.key.(name) {} (name) } }
            @if fsc.masked.is_some() { span { "A tight mask inflates its curve." } }
        }
    }
}
