//! Messages, with each option under the name that the front end gives it.

use cumirror_formats::Setting;

/// What a front end calls the option that is declared under a name, such as `--maxres`.
pub type Spelling = fn(&str) -> String;

/// One of this crate's own sentences, with each option in backticks as the front end spells it.
pub fn with_option_names(sentence: &str, spell: Spelling) -> String {
    let parts = sentence.split('`').enumerate();
    let with_option_names = parts.map(|(index, part)| match index % 2 {
        0 => part.to_owned(),
        _ => spell(part),
    });
    with_option_names.collect()
}

/// The option that stands for one of a reader's settings.
pub fn setting_name(setting: Setting, spell: Spelling) -> String {
    spell(match setting {
        Setting::Tomograms => "t",
        Setting::WholeSeries => "whole_series",
        Setting::Binning => "bin",
        Setting::PhaseFlipped => "ctf_phase_flipped",
        Setting::Rows => "ind",
        Setting::Label => "by",
        Setting::HalvesByOrder => "prepare_fsc",
        Setting::FigureOfMerit => "fom_weighting",
        Setting::Weight => "weight",
        Setting::PixelSize => "pixel_size",
        Setting::Invert => "invert",
        same => same.name().trim_matches('`'),
    })
}

/// The name of an option in Rust, for a caller that has no other.
pub fn as_field(option: &str) -> String {
    format!("`{option}`")
}
