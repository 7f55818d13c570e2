//! What a job says of tomographic particles.

use std::collections::HashSet;

use cumirror_formats::TiltSeries;
use cumirror_fourier::{ImageSource, Settings};
use indicatif::HumanCount;

use super::{Console, Job};
use crate::particles::ParticleSet;
use crate::report::TiltUse;

/// What one view is called, in the plural.
pub fn views_noun(set: &ParticleSet) -> &'static str {
    match set.tilts {
        Some(_) => "particle tilts",
        None => "particles",
    }
}

/// How many tomograms have particles.
pub fn tomograms_in_use(series: &TiltSeries) -> usize {
    HashSet::<u32>::from_iter(series.sites.iter().map(|site| site.tomogram)).len()
}

/// What the report shows of them.
pub fn in_report<'a>(
    set: &'a ParticleSet,
    settings: &Settings,
    skipped: &[usize],
) -> Option<TiltUse<'a>> {
    let highest = settings.max_radius / (settings.side as f64 * settings.pixel_size_angstrom);
    let weighted_to = settings.ctf.map(|_| highest);
    Some(TiltUse::new(set.tilts.as_ref()?, skipped, weighted_to))
}

/// States the tilts in use, and how whole series are cut.
pub fn state(job: &Job, set: &ParticleSet, console: &mut Console) {
    let Some(series) = &set.tilts else { return };
    let (views, count) = (set.particles.len(), |number| HumanCount(number as u64));
    let each = views as f64 / set.particle_count() as f64;
    let mut text = format!("{} used, {each:.1} for each particle", count(views));
    if job.read.ctf {
        text += ", weighted by dose";
    }
    let limits = [
        (job.read.max_tilts).map(|most| format!("the first {most}")),
        (job.read.max_dose).map(|most| format!("{most} e/Å²")),
    ];
    let limits = Vec::from_iter(limits.into_iter().flatten()).join(" or ");
    for (number, reason) in [
        (series.hidden, "not visible"),
        (series.beyond_limit, &format!("beyond {limits}")),
        (series.outside, "at or over the image's edge"),
    ] {
        if number > 0 {
            text += &format!("; {} left out, {reason}", count(number));
        }
    }
    console.setting("Tilts", text);
    if let Some(whole) = &job.read.whole_series {
        let (side, images) = (set.optics[0].side, count(set.stacks().len()));
        let mask = if whole.is_masked { "" } else { "not " };
        let binning = whole.binning;
        console.setting(
            "Windows",
            format_args!(
                "{side} pixels, binned by {binning}, {mask}masked, from {images} tilt images"
            ),
        );
    }
}
