//! The HTML reports: one file each, with no script and nothing to fetch.
//!
//! `maud` escapes whatever is spliced into it, so names and messages stay text.

mod axes;
mod curves;
mod directions;
mod guinier;
mod many;
mod pictures;
mod reslog;
mod single;
mod tilts;

use cumirror_fourier::fsc::{Curve, Fsc, GOLD_STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use many::Entry;
pub use single::Findings;
pub use tilts::TiltUse;

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

/// The thresholds reported: for two half maps, and for a map against a model.
pub const THRESHOLDS: [f64; 2] = [GOLD_STANDARD, 0.5];
/// Stands beside each resolution whose half sets are not the table's.
pub const MADE_SPLIT: &str = "not gold-standard, since the half sets were made here";

/// The curves from which a resolution is read, each with its name.
pub fn named_curves(fsc: &Fsc) -> impl Iterator<Item = (&'static str, &Curve)> + Clone {
    let masked = fsc.masked.iter().map(|curve| ("masked", curve));
    let corrected = fsc
        .correction
        .iter()
        .map(|correction| ("corrected", &correction.corrected));
    [("unmasked", &fsc.unmasked)]
        .into_iter()
        .chain(masked)
        .chain(corrected)
}

/// What every report says of its run.
pub struct Report<'a> {
    pub title: &'a str,
    pub settings: &'a [(&'static str, String)],
    pub notices: &'a [String],
    /// The half sets are not the table's.
    pub made_split: bool,
    pub tilts: Option<&'a TiltUse<'a>>,
}

impl Report<'_> {
    /// The page, with the results that `lead` it and the `details` that follow the notices.
    fn page(&self, lead: Markup, details: Markup) -> String {
        let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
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
                    (lead)
                    @if !self.notices.is_empty() {
                        section #notices {
                            h2 { "Notices" }
                            ul { @for notice in self.notices { li { (notice) } } }
                        }
                    }
                    (details)
                    @if let Some(tilts) = self.tilts { (tilts.section()) }
                    section #settings {
                        h2 { "Settings" }
                        table {
                            @for (name, value) in self.settings {
                                tr { th scope="row" { (name) } td { (value) } }
                            }
                            tr { th scope="row" { "Command" } td { code { (shell_words::join(words)) } } }
                        }
                    }
                }
            }
        };
        page.into_string()
    }

    /// What goes beside each resolution.
    fn caveat(&self) -> Markup {
        html! { @if self.made_split { p.caveat { (MADE_SPLIT) } } }
    }
}
