//! What every report has: its title, its notices and its settings.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::product::Record;
use crate::run::Run;

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

/// What a report says of its run.
pub struct Report<'a> {
    title: String,
    pub(super) record: &'a Record,
    command_line: Option<String>,
}

impl<'a> Report<'a> {
    pub fn new(title: String, record: &'a Record, run: &Run) -> Self {
        let command_line = run.front_end().command_line();
        Self {
            title,
            record,
            command_line,
        }
    }

    /// The page, with the results that `lead` it and the `details` that follow the notices.
    pub(super) fn page(&self, lead: Markup, details: Markup) -> String {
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
                        p.quiet { "cumirror-reconstruct " (env!("CARGO_PKG_VERSION")) }
                        h1 { (self.title) }
                    }
                    (lead)
                    @if !self.record.notices.is_empty() {
                        section #notices {
                            h2 { "Notices" }
                            ul { @for notice in &self.record.notices { li { (notice) } } }
                        }
                    }
                    (details)
                    (PreEscaped(&self.record.tilts))
                    section #settings {
                        h2 { "Settings" }
                        table {
                            @for (name, value) in &self.record.settings {
                                tr { th scope="row" { (name) } td { (value) } }
                            }
                            @if let Some(line) = &self.command_line {
                                tr { th scope="row" { "Command" } td { code { (line) } } }
                            }
                        }
                    }
                }
            }
        };
        page.into_string()
    }
}

/// The caveats as HTML, to stand beside a resolution.
pub fn caveats(caveats: &[&str]) -> Markup {
    html! { @for caveat in caveats { p.caveat { (caveat) } } }
}
