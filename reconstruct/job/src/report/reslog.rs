//! Resolution against the number of particles.

use cumirror_fourier::fsc::ResLog;
use indicatif::HumanCount;
use maud::{Markup, html};

use super::axes::{Scale, angstrom, extent, frame, points};

/// The plot, on the axes that make the theory a straight line.
pub fn plot(reslog: &ResLog) -> Markup {
    let logarithms = || reslog.points.iter().map(|&(count, _)| (count as f64).ln());
    let squares = || {
        reslog
            .points
            .iter()
            .map(|(_, resolution)| resolution.angstrom().map_or(0.0, |value| value.powi(-2)))
    };
    let (Some([left, right]), Some([_, top])) = (extent(logarithms()), extent(squares())) else {
        return html! {};
    };
    let (x, y) = (Scale::across(left, right), Scale::up(0.0, top));
    let content = html! {
        @if let Some(line) = reslog.fit {
            @let ends = [0.0, top].map(|square| ((square - line.intercept) / line.slope).clamp(left, right));
            polyline.fit points=(points([x, y], ends.map(|at| (at, line.at(at))))) {}
        }
        @for (at, square) in logarithms().zip(squares()) {
            circle.unmasked cx=(x.place(at)) cy=(y.place(square)) r="4" {}
        }
    };
    html! {
        (frame(
            "Resolution against the number of particles",
            x.axis("Particles, on a logarithmic scale", logarithms(), |at| format!("{:.0}", at.exp())),
            y.axis("Resolution (Å), on a scale of 1/d²", y.steps(5), |square| angstrom(square.max(0.0).sqrt())),
            content,
        ))
        @if let Some(b_factor) = reslog.b_factor_square_angstrom() {
            p.legend { span { span.key.fit {} (format!("B factor {b_factor:.0} Å²")) } }
        }
    }
}

/// The plot's points as a table.
pub fn table(reslog: &ResLog, caveat: &Markup) -> Markup {
    html! {
        table.figures {
            tr { th scope="col" { "Particles" } th scope="col" { "Resolution at FSC 0.143" } }
            @for (count, resolution) in &reslog.points {
                tr { td { (HumanCount(*count as u64)) } td { (resolution) (caveat) } }
            }
        }
    }
}
