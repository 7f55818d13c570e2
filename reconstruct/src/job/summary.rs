//! A job's settings in words, for the terminal and the report.

use indicatif::HumanCount;

use super::{Console, Job, tilts};
use crate::formats::{Label, Weights};
use crate::particles::ParticleSet;
use crate::settings::{Blob, CtfCorrection, Division, Ewald, Method, Phases, Settings};
use crate::symmetry::DihedralAxis;

/// Bad images named one by one; the rest are only counted.
const SKIPPED_NAMED: usize = 5;

/// States every setting but the device.
pub fn state(job: &Job, set: &ParticleSet, settings: &Settings, console: &mut Console) {
    console.setting("Table", job.table.display());
    console.setting("Particles", particles(job, set));
    tilts::state(job, set, console);
    let cropped = format!("cropped to {}³", job.finish.crop.unwrap_or(0));
    let finish = [
        (job.finish.negate, "contrast inverted"),
        (job.finish.flip_hand, "hand flipped"),
        (job.finish.crop.is_some(), &cropped),
    ];
    console.setting("Map", with_remarks(grid(settings), &finish));
    console.setting("Symmetry", symmetry(job, settings));
    console.setting("CTF", ctf(settings.ctf));
    if let Some(ewald) = settings.ewald {
        console.setting("Ewald", ewald_sphere(ewald));
    }
    console.setting("Method", method(settings));
    if let Some(path) = &job.recipe.subtract {
        console.setting("Less", path.display());
    }
    if let Some(path) = &job.recipe.fsc {
        console.setting("Damped by", path.display());
    }
    if let Some(path) = job.mask() {
        console.setting("FSC mask", path.display());
    }
    note_resampling(job, set, console);
}

/// States how many maps there are, if the particles have labels.
pub fn state_passes(job: &Job, set: &ParticleSet, passes: usize, console: &mut Console) {
    let Some(labels) = &set.labels else { return };
    let passes = match passes {
        1 => "one pass".to_owned(),
        _ => format!("{passes} passes, since the memory does not hold all their sums"),
    };
    console.setting(
        "Maps",
        format_args!(
            "{}, by {}, in {passes}",
            count(labels.len()),
            label_kind(job)
        ),
    );
}

/// What the labels are values of.
pub fn label_kind(job: &Job) -> &str {
    match &job.read.label {
        Some(Label::Class) => "class",
        Some(Label::Column(name)) => name,
        _ => "label",
    }
}

/// What a line about one group starts with: nothing, unless the particles have labels.
pub fn label_prefix(job: &Job, set: &ParticleSet, group: usize) -> String {
    let prefix = |labels: &Vec<String>| format!("{} {}: ", label_kind(job), labels[group]);
    set.labels.as_ref().map(prefix).unwrap_or_default()
}

/// The map's box, pixel size and finest detail.
pub fn grid(settings: &Settings) -> String {
    let (side, pixel_size) = (settings.side, settings.pixel_size_angstrom);
    let finest_angstrom = side as f64 * pixel_size / settings.max_radius;
    format!(
        "{side}³ voxels of {} Å, to {finest_angstrom:.2} Å",
        pixel_size as f32
    )
}

/// Gives notice of the images that the engine left out, and returns how many particles it used.
pub fn state_skipped(set: &ParticleSet, skipped: &mut [usize], console: &mut Console) -> usize {
    skipped.sort_unstable();
    let used = set.census(skipped).into_iter().flatten().sum();
    for &index in skipped.iter().take(SKIPPED_NAMED) {
        console.notice(format_args!(
            "{} has a NaN or infinite pixel",
            set.describe(index)
        ));
    }
    if !skipped.is_empty() {
        let [skipped, used] = [skipped.len(), used].map(count);
        console.notice(format_args!(
            "bad images: {skipped} left out, {used} particles used"
        ));
    }
    used
}

fn count(number: usize) -> HumanCount {
    HumanCount(number as u64)
}

fn with_remarks(mut text: String, remarks: &[(bool, &str)]) -> String {
    for (_, remark) in remarks.iter().filter(|(applies, _)| *applies) {
        text = text + ", " + remark;
    }
    text
}

fn particles(job: &Job, set: &ParticleSet) -> String {
    let (used, left_out) = (set.particle_count(), set.left_out);
    let (sources, kind) = match &set.tilts {
        Some(series) => (tilts::tomograms_in_use(series), "tomogram"),
        None => (set.stacks.len(), "stack"),
    };
    let plural = if sources == 1 { "" } else { "s" };
    let mut text = format!(
        "{} used, from {} {kind}{plural}",
        count(used),
        count(sources)
    );
    if job.read.halves {
        let second = set.census(&[]).iter().map(|halves| halves[1]).sum();
        text += &format!(
            ", in halves of {} and {}",
            count(used - second),
            count(second)
        );
    }
    text += match job.read.weights {
        Weights::None => "",
        Weights::FigureOfMerit => ", weighted by figure of merit",
        _ => ", weighted",
    };
    let subset = job.read.subset.map(|subset| format!("subset {subset}"));
    let class = job.read.class.map(|class| format!("class {class}"));
    let rows = job
        .lists
        .rows
        .as_ref()
        .map(|path| path.display().to_string());
    let selection = Vec::from_iter(subset.into_iter().chain(class).chain(rows)).join(" and ");
    let disabled = match set.tilts {
        Some(_) => "with no tilt in use",
        None => "disabled",
    };
    for (number, reason) in [
        (left_out.unselected, &*format!("not in {selection}")),
        (left_out.disabled, disabled),
        (left_out.bad, "with a NaN or infinite number"),
        (left_out.beyond_first, "beyond --first"),
        (left_out.outside, "off every tilt image"),
    ] {
        if number > 0 {
            text += &format!("; {} left out, {reason}", count(number));
        }
    }
    text
}

fn symmetry(job: &Job, settings: &Settings) -> String {
    let mut text = job.recipe.group.name().to_owned();
    if settings.symmetry.operators().len() > 1 {
        text += &format!(", {} operators", settings.symmetry.operators().len());
    }
    text += match job.recipe.dihedral_axis {
        Some(DihedralAxis::X) => ", two-fold on x",
        Some(DihedralAxis::Y) => ", two-fold on y",
        None => "",
    };
    if let Some(helix) = settings.helix {
        text += &format!(
            "; helical, {} units with a rise of {} Å and a twist of {}°",
            helix.asymmetric_units, helix.rise_angstrom, helix.twist_degrees
        );
    }
    text
}

fn ctf(correction: Option<CtfCorrection>) -> String {
    const FLIPPED: &str = "images already phase-flipped";
    match correction {
        None => "not corrected".to_owned(),
        Some(CtfCorrection::Weighted {
            phases,
            intact_first_peak,
        }) => with_remarks(
            "corrected".to_owned(),
            &[
                (phases == Phases::AlreadyFlipped, FLIPPED),
                (phases == Phases::FlipOnly, "phases only"),
                (intact_first_peak, "first peak left intact"),
            ],
        ),
        Some(CtfCorrection::Inverted {
            phase_flipped,
            min_ctf,
        }) => with_remarks(
            format!("divided out where above {min_ctf}"),
            &[(phase_flipped, FLIPPED)],
        ),
    }
}

fn ewald_sphere(ewald: Ewald) -> String {
    let diameter = format!("diameter {} Å", ewald.diameter_angstrom);
    let mask = format!(
        "{} sectors, mask edge {} pixels",
        ewald.sectors, ewald.mask_edge_pixels
    );
    let remarks = [
        (ewald.reverse_curvature, "curvature reversed"),
        (ewald.mask || ewald.weighting, &diameter),
        (ewald.mask, &mask),
        (!ewald.mask, "no mask"),
        (!ewald.weighting, "no weighting"),
    ];
    with_remarks("corrected".to_owned(), &remarks)
}

fn method(settings: &Settings) -> String {
    let padding = settings.padding as f32;
    let with_blob = |name: &str, blob: Blob| {
        let Blob {
            radius,
            order,
            alpha,
            image_padding,
        } = blob;
        let padding = format!(
            "padding {} (images) and {padding} (volume)",
            image_padding as f32
        );
        format!("{name}, {padding}, blob of radius {radius}, order {order} and alpha {alpha}")
    };
    match settings.method {
        Method::Trilinear(Division::Direct) => format!("trilinear, padding {padding}"),
        Method::Trilinear(Division::Gridding {
            iterations,
            blob_radius,
            blob_alpha,
        }) => format!(
            "trilinear, padding {padding}, {iterations} iterations of gridding \
             with a blob of radius {blob_radius} and alpha {blob_alpha}"
        ),
        Method::Blob(blob) => with_blob("blob", blob),
        Method::Fast(blob) => with_blob("fast", blob),
    }
}

/// `--angpix` is often mistaken for a way to correct the table.
fn note_resampling(job: &Job, set: &ParticleSet, console: &mut Console) {
    let images = set.optics[set.particles[0].optics as usize].pixel_size_angstrom;
    let images = images * job.read.binning();
    if let Some(map) = job.recipe.pixel_size_angstrom
        && (map / images - 1.0).abs() > 1e-3
    {
        console.notice(format_args!(
            "--angpix resamples the images from {} Å to {map} Å; it does not correct the table's pixel size",
            images as f32
        ));
    }
}
