//! The resolution by direction, as a map of all directions and as the curves of the extremes.

use cumirror_fourier::fsc::{CONE_DEGREES, Extremes, Resolution};
use maud::{Markup, html};

use super::colours::ColourScale;
use super::curves::{self, Series};
use super::directions::{cell_direction, cell_rectangle, cells, sphere_frame};
use crate::assessment::{Assessment, axis_text};

/// The scale spans at least this ratio, so that an even resolution looks even.
const MIN_RATIO: f64 = 1.5;

/// Draws the resolution of each direction, on the same axes as the viewing directions.
pub fn heat_map(assessment: &Assessment, extremes: &Extremes) -> Markup {
    let finest = extremes.best.resolution_angstrom;
    let colours = ColourScale([
        finest,
        extremes.worst.resolution_angstrom.max(MIN_RATIO * finest),
    ]);
    let content = html! {
        @for cell in cells() {
            @let angstrom = assessment.by_direction().nearest(cell_direction(cell)).resolution_angstrom;
            @let [x, y, width, height] = cell_rectangle(cell);
            rect.cone x=(x) y=(y) width=(width) height=(height) fill=(colours.colour(angstrom)) {
                title { (format!("{angstrom:.2} Å")) }
            }
        }
    };
    html! {
        (sphere_frame("Resolution by direction", content))
        (colours.bar())
        p.legend { "The FSC within " (CONE_DEGREES) "° of each direction. A view resolves the directions across it, and not its own." }
    }
}

/// The curves of the best and the worst direction, and that of all.
pub fn plot(assessment: &Assessment, extremes: &Extremes) -> Markup {
    let whole = assessment.curve();
    let cones = [("best", extremes.best), ("worst", extremes.worst)];
    let curves = cones.map(|(name, cone)| (name, cone.as_curve(whole), cone.resolution_angstrom));
    let series = |name, curve, resolution| Series {
        name,
        hue_degrees: None,
        curve,
        resolution,
    };
    let mut all = vec![series("overall", whole, Resolution::None)];
    all.extend(
        (curves.iter())
            .map(|(name, curve, angstrom)| series(name, curve, Resolution::Angstrom(*angstrom))),
    );
    html! {
        (curves::plot(&all))
        p.legend {
            @for (name, cone) in cones { span { "The " (name) " is along " (axis_text(cone)) "." } }
        }
    }
}
