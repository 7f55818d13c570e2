//! Views and optics groups as RELION's columns.

use std::os::unix::ffi::OsStringExt;

use cumirror_fourier::{Ctf, Optics, Particles, View};
use glam::EulerRot;

use super::columns::{IMAGE, MadeColumn, image_column, number, shown, write_image};
use crate::files::{identity, path_of};
use crate::star::Table;
use crate::tables::collect::ONLY_IMAGE;
use crate::tables::dialects::{
    CORRECTED, DIHEDRAL_AXIS, MAGNIFICATION, PHASE_FLIPPED, PREMULTIPLIED,
};
use crate::tables::entry::Tags;
use crate::tables::set::ParticleSet;

type OfTags = fn(&Tags) -> Option<i32>;
type OfOptics = fn(&Optics) -> bool;
type OfCtf = fn(&Ctf) -> f32;

/// Each with the value that stands in where there is no CTF: RELION refuses a table without them.
const MICROSCOPE: [(&str, OfCtf, f32); 3] = [
    ("rlnVoltage", |ctf| ctf.voltage_kilovolts, 300.0),
    (
        "rlnSphericalAberration",
        |ctf| ctf.spherical_aberration_mm,
        2.7,
    ),
    ("rlnAmplitudeContrast", |ctf| ctf.amplitude_contrast, 0.1),
];

const PER_IMAGE: [(&str, OfCtf); 6] = [
    ("rlnDefocusU", |ctf| ctf.defocus_u_angstrom),
    ("rlnDefocusV", |ctf| ctf.defocus_v_angstrom),
    ("rlnDefocusAngle", |ctf| {
        ctf.defocus_angle_radians.to_degrees()
    }),
    ("rlnPhaseShift", |ctf| ctf.phase_shift_radians.to_degrees()),
    ("rlnCtfBfactor", |ctf| ctf.b_factor_square_angstrom),
    ("rlnCtfScalefactor", |ctf| ctf.scale),
];

pub fn has_ctf(particle: &View) -> bool {
    particle.ctf.voltage_kilovolts > 0.0
}

/// A group's microscope is that of its first particle.
pub fn optics<'a>(
    particles: &'a [View],
    optics: &'a [Optics],
    set: Option<&ParticleSet>,
) -> Vec<MadeColumn<'a>> {
    let mut firsts = vec![None; optics.len()];
    for particle in particles.iter().filter(|particle| has_ctf(particle)) {
        firsts[particle.optics as usize].get_or_insert(particle.ctf);
    }
    let mut columns = vec![
        shown("rlnOpticsGroup", |index| index + 1),
        shown("rlnOpticsGroupName", |index| {
            format!("opticsGroup{}", index + 1)
        }),
        number("rlnImagePixelSize", |index| {
            optics[index].pixel_size_angstrom
        }),
        shown("rlnImageSize", |index| optics[index].side),
        shown("rlnImageDimensionality", |_| 2),
    ];
    for (label, value, usual) in MICROSCOPE {
        let values = Vec::from_iter(firsts.iter().map(|ctf| ctf.as_ref().map_or(usual, value)));
        columns.push(shown(label, move |index| values[index]));
    }
    columns.extend(image_states(optics, |_| false));
    if set.is_some_and(|set| set.dihedral_axis_on_y) {
        columns.push(shown(DIHEDRAL_AXIS, |_| "y"));
    }
    if optics
        .iter()
        .any(|optics| optics.magnification != [[1.0, 0.0], [0.0, 1.0]])
    {
        for (entry, (label, _)) in MAGNIFICATION.into_iter().enumerate() {
            columns.push(number(label, move |index| {
                optics[index].magnification[entry / 2][entry % 2]
            }));
        }
    }
    if optics.iter().any(|optics| optics.beam_tilt.is_some()) {
        for (axis, label) in ["rlnBeamTiltX", "rlnBeamTiltY"].into_iter().enumerate() {
            columns.push(number(label, move |index| {
                optics[index]
                    .beam_tilt
                    .map_or(0.0, |tilt| tilt.milliradians[axis])
            }));
        }
    }
    columns.extend(zernike("rlnEvenZernike", optics, |optics| {
        &optics.even_zernike
    }));
    columns.extend(zernike("rlnOddZernike", optics, |optics| {
        &optics.odd_zernike
    }));
    columns
}

/// The columns of those states that some group has, or that the table has a column for.
pub fn image_states<'a>(
    optics: &'a [Optics],
    has_column: impl Fn(&str) -> bool,
) -> Vec<MadeColumn<'a>> {
    let states: [(_, OfOptics); 3] = [
        (PREMULTIPLIED, |optics| optics.premultiplied),
        (PHASE_FLIPPED, |optics| optics.phase_flipped),
        (CORRECTED, |optics| optics.ctf_corrected),
    ];
    let needed = states
        .into_iter()
        .filter(|&(label, state)| has_column(label) || optics.iter().any(state));
    Vec::from_iter(
        needed.map(|(label, state)| shown(label, move |index| u8::from(state(&optics[index])))),
    )
}

fn zernike<'a>(
    label: &str,
    optics: &'a [Optics],
    terms: fn(&Optics) -> &[f64],
) -> Option<MadeColumn<'a>> {
    let longest = optics.iter().map(|optics| terms(optics).len()).max()?;
    (longest > 0).then(|| {
        shown(label, move |index| {
            let padded = terms(&optics[index])
                .iter()
                .chain(std::iter::repeat(&0.0))
                .take(longest);
            format!("[{}]", Vec::from_iter(padded.map(f64::to_string)).join(","))
        })
    })
}

/// All of the particles' columns but the shifts.
pub fn particles<'a>(
    particles: &'a [View],
    optics: &'a [Optics],
    set: Option<&'a ParticleSet>,
) -> Vec<MadeColumn<'a>> {
    let mut columns = Vec::new();
    if let Some(set) = set.filter(|set| set.source.stack_names.iter().all(|name| !name.is_empty()))
    {
        let names = &set.source.stack_names;
        let named = |index: usize| {
            (
                particles[index].image,
                &*names[particles[index].stack as usize],
            )
        };
        columns.push(found_images(set).unwrap_or_else(|| image_column(named)));
    }
    columns.push(shown("rlnOpticsGroup", |index| particles[index].optics + 1));
    columns.extend(angles(particles));
    if particles.iter().any(has_ctf) {
        let varies = |value: OfCtf| {
            (particles.iter()).any(|particle| value(&particle.ctf) != value(&particles[0].ctf))
        };
        columns.extend(ctfs(Particles::new(particles, optics), varies));
    }
    let details = set.map_or(&[][..], |set| &set.source.details);
    let of_tags: [(_, OfTags); 2] = [
        ("rlnRandomSubset", |tags| tags.half),
        ("rlnClassNumber", |tags| tags.class),
    ];
    for (label, tag) in of_tags {
        if details.len() == particles.len() && details.iter().any(|row| tag(&row.tags).is_some()) {
            columns.push(shown(label, move |index| {
                tag(&details[index].tags).unwrap_or(0)
            }));
        }
    }
    columns.extend(set.into_iter().flat_map(weights_and_halves));
    columns
}

/// The columns of the values that are no longer the table's.
pub fn replaced_columns(set: &ParticleSet) -> Vec<MadeColumn<'_>> {
    let (replaced, mut columns) = (set.source.replaced, weights_and_halves(set));
    if replaced.rotations {
        columns.extend(angles(&set.particles));
    }
    if replaced.shifts {
        let table = set
            .source
            .outline
            .iter()
            .find(|table| table.line == set.source.line);
        let has_optics = set.source.optics_rows.iter().any(Option::is_some);
        let units = table.map_or(ShiftUnits::ANGSTROM, |table| {
            ShiftUnits::of(table, has_optics)
        });
        columns.extend(shifts(
            set.views(),
            |index| set.particles[index].shift_pixels,
            units,
        ));
    }
    if replaced.ctfs {
        columns.extend(ctfs(set.views(), |_| replaced.microscope));
    }
    columns
}

fn weights_and_halves(set: &ParticleSet) -> Vec<MadeColumn<'_>> {
    let (replaced, views) = (set.source.replaced, &set.particles);
    let weights = shown("rlnParticleFigureOfMerit", |index| views[index].weight);
    let halves = shown("rlnRandomSubset", |index| views[index].half + 1);
    let columns = [
        replaced.weights.then_some(weights),
        replaced.halves.then_some(halves),
    ];
    columns.into_iter().flatten().collect()
}

/// The images under names that lead to their stacks from the working directory, unless the table's
/// own do. The copy may lie anywhere, and RELION looks nowhere else.
pub fn found_images(set: &ParticleSet) -> Option<MadeColumn<'_>> {
    let mut names = set.source.stack_names.clone();
    for (name, stack) in names.iter_mut().zip(&set.stacks) {
        if !(path_of(name).metadata()).is_ok_and(|file| identity(&file) == stack.identity()) {
            let path = std::path::absolute(&stack.path).unwrap_or_else(|_| stack.path.clone());
            *name = path.into_os_string().into_vec().into();
        }
    }
    if names == set.source.stack_names {
        return None;
    }
    let fill = move |index: usize, text: &mut Vec<u8>| {
        let view = &set.particles[index];
        let image = if set.tilts.is_some() {
            ONLY_IMAGE
        } else {
            view.image
        };
        write_image(image, &names[view.stack as usize], text)
    };
    Some((IMAGE.to_owned(), Box::new(fill)))
}

fn angles(particles: &[View]) -> impl Iterator<Item = MadeColumn<'_>> {
    let labels = ["rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi"]
        .into_iter()
        .enumerate();
    labels.map(move |(axis, label)| {
        number(label, move |index| euler_degrees(&particles[index])[axis])
    })
}

/// With those of the microscope's values that must stand `in_rows`.
fn ctfs<'a>(particles: Particles<'a>, in_rows: impl Fn(OfCtf) -> bool) -> Vec<MadeColumn<'a>> {
    let ctf = move |index: usize| {
        let view = &particles.views[index];
        // No label says that images are negated, but this has the same effect.
        match particles.optics[view.optics as usize].contrast_inverted {
            true => Ctf {
                scale: -view.ctf.scale,
                ..view.ctf
            },
            false => view.ctf,
        }
    };
    let microscope = MICROSCOPE
        .into_iter()
        .map(|(label, value, _)| (label, value));
    let columns = PER_IMAGE
        .into_iter()
        .chain(microscope.filter(|&(_, value)| in_rows(value)));
    Vec::from_iter(columns.map(|(label, value)| shown(label, move |index| value(&ctf(index)))))
}

/// The forms in which a table has its shifts.
#[derive(Clone, Copy)]
pub struct ShiftUnits {
    angstrom: bool,
    pixels: bool,
}

impl ShiftUnits {
    pub const ANGSTROM: Self = Self {
        angstrom: true,
        pixels: false,
    };

    pub fn of(particles: &Table, has_optics: bool) -> Self {
        let has = |label| particles.has(label);
        let pixels =
            has("rlnOriginX") || has("rlnOriginY") || !has_optics && !has("rlnOriginXAngst");
        let angstrom = has("rlnOriginXAngst") || has("rlnOriginYAngst") || !pixels;
        Self { angstrom, pixels }
    }
}

pub fn shifts<'a>(
    particles: Particles<'a>,
    shift_pixels: impl Fn(usize) -> [f32; 2] + Copy + 'a,
    units: ShiftUnits,
) -> Vec<MadeColumn<'a>> {
    let pixel_size = move |index: usize| {
        particles.optics[particles.views[index].optics as usize].pixel_size_angstrom
    };
    let mut columns = Vec::new();
    for (axis, label) in ["rlnOriginX", "rlnOriginY"].into_iter().enumerate() {
        let pixels = move |index| f64::from(shift_pixels(index)[axis]);
        let angstrom = move |index| pixels(index) * pixel_size(index);
        columns.extend(
            units
                .angstrom
                .then(|| number(&format!("{label}Angst"), angstrom)),
        );
        columns.extend(units.pixels.then(|| number(label, pixels)));
    }
    columns
}

/// Rot, tilt from 0 to 180, and psi.
fn euler_degrees(particle: &View) -> [f64; 3] {
    let (mut rot, tilt, mut psi) = particle
        .rotation
        .as_dmat3()
        .transpose()
        .to_euler(EulerRot::ZYZ);
    if tilt < 0.0 {
        let opposite = |angle: f64| angle - std::f64::consts::PI.copysign(angle);
        (rot, psi) = (opposite(rot), opposite(psi));
    }
    [rot, tilt.abs(), psi].map(f64::to_degrees)
}
