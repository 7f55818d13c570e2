//! The colours of resolutions, from fine to coarse.

use maud::{Markup, html};

/// Evenly spaced, each with the name that CSS and ChimeraX know it by.
pub const PALETTE: [(&str, [u8; 3]); 5] = [
    ("royalblue", [65, 105, 225]),
    ("mediumturquoise", [72, 209, 204]),
    ("khaki", [240, 230, 140]),
    ("darkorange", [255, 140, 0]),
    ("firebrick", [178, 34, 34]),
];

/// The finest and the coarsest resolution that have colours of their own, in Å.
#[derive(Clone, Copy)]
pub struct ColourScale(pub [f64; 2]);

impl ColourScale {
    /// Red, green and blue, from 0 to 255.
    pub fn channels(self, angstrom: f64) -> [f64; 3] {
        let ([finest, coarsest], steps) = (self.0, PALETTE.len() - 1);
        let place = ((angstrom - finest) / (coarsest - finest)).clamp(0.0, 1.0) * steps as f64;
        let step = (place as usize).min(steps - 1);
        let [from, to] = [step, step + 1].map(|step| PALETTE[step].1.map(f64::from));
        std::array::from_fn(|at| from[at] + (place - step as f64) * (to[at] - from[at]))
    }

    /// The colour of a resolution, as CSS writes it.
    pub fn colour(self, angstrom: f64) -> String {
        let [red, green, blue] = self.channels(angstrom).map(|channel| channel.round() as u8);
        format!("#{red:02x}{green:02x}{blue:02x}")
    }

    /// A bar of the colours, with their resolutions under it.
    pub fn bar(self) -> Markup {
        let ([finest, coarsest], steps) = (self.0, PALETTE.len() - 1);
        let names = PALETTE.map(|(name, _)| name).join(", ");
        html! {
            div.scale style={ "--colours: " (names) } {
                @for step in 0..=steps {
                    span { (format!("{:.1} Å", finest + (coarsest - finest) * step as f64 / steps as f64)) }
                }
            }
        }
    }
}
