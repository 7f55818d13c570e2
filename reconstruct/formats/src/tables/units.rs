//! Values that are possible, but far more likely to be meant in another unit or sense.

use std::f32::consts::TAU;

use cumirror_fourier::{Ctf, Optics, View};
use glam::Vec3;

use super::program::Program;
use crate::error::{Fault, Result};
use crate::suspicion::Suspicion;

/// Nobody images closer to focus than this, or further from it than as many micrometres.
const MIN_DEFOCUS_ANGSTROM: f32 = 30.0;
const MIN_PIXEL_SIZE_ANGSTROM: f64 = 0.2;
/// This many different angles that are all small suggest radians.
const DIFFERENT_ANGLES: usize = 4;

/// Fails with a [`Suspicion`] if a defocus is 0, negative or in micrometres, or a B-factor negative.
///
/// Each CTF is judged by itself, so it makes no difference how they are batched.
pub fn check_ctfs<'a>(ctfs: impl IntoIterator<Item = &'a Ctf>) -> Result<()> {
    let first = of_each_ctf(ctfs.into_iter()).next();
    first.map_or(Ok(()), |suspicion| Err(Fault::Suspect(suspicion).into()))
}

pub fn of_each_ctf<'a>(ctfs: impl Iterator<Item = &'a Ctf>) -> impl Iterator<Item = Suspicion> {
    let mut counts = [0; 4];
    for ctf in ctfs {
        let (u, v) = (ctf.defocus_u_angstrom, ctf.defocus_v_angstrom);
        let is_zero = u == 0.0 && v == 0.0;
        let signs = [
            !is_zero && u.abs().max(v.abs()) < MIN_DEFOCUS_ANGSTROM,
            // A phase plate gives contrast in focus.
            is_zero && ctf.phase_shift_radians == 0.0,
            u + v < 0.0,
            ctf.b_factor_square_angstrom < 0.0,
        ];
        for (count, sign) in counts.iter_mut().zip(signs) {
            *count += usize::from(sign);
        }
    }
    let kinds = [
        Suspicion::DefocusInMicrometres,
        Suspicion::DefocusZero,
        Suspicion::DefocusNegative,
        Suspicion::NegativeBFactors,
    ];
    let found = counts
        .into_iter()
        .zip(kinds)
        .filter(|&(count, _)| count > 0);
    found.map(|(count, kind)| kind(count))
}

/// Of a whole table's CTFs, whose angles are in the units of its `program`.
pub fn of_ctfs<'a>(
    ctfs: impl Iterator<Item = &'a Ctf> + Clone,
    program: Program,
) -> Vec<Suspicion> {
    let angles = ctfs.clone().map(|ctf| ctf.defocus_angle_radians);
    let phases = ctfs.clone().map(|ctf| ctf.phase_shift_radians);
    let of_angles = match program {
        Program::CryoSparc => beyond_two_turns(angles).map(Suspicion::DefocusAnglesInDegrees),
        _ => are_all_small(angles, DIFFERENT_ANGLES).then_some(Suspicion::DefocusAnglesInRadians),
    };
    let of_phases = match program {
        Program::Relion => are_all_small(phases, 1).then_some(Suspicion::PhaseShiftsInRadians),
        _ => beyond_two_turns(phases).map(Suspicion::PhaseShiftsInDegrees),
    };
    of_each_ctf(ctfs)
        .chain(of_angles)
        .chain(of_phases)
        .collect()
}

/// The suspicions about a whole table's poses, shifts and pixel sizes.
pub fn of_geometry(particles: &[View], optics: &[Optics], program: Program) -> Vec<Suspicion> {
    let optics_of = |particle: &View| &optics[particle.optics as usize];
    let is_fine = |particle| optics_of(particle).pixel_size_angstrom < MIN_PIXEL_SIZE_ANGSTROM;
    let outside = particles.iter().filter(|particle| {
        let (side, [x, y]) = (optics_of(particle).side, particle.shift_pixels);
        side > 0 && 2.0 * x.abs().max(y.abs()) > side as f32
    });
    let outside = outside.count();
    let rotations = || particles.iter().map(|particle| particle.rotation);
    let tilts = rotations().map(|rotation| rotation.z_axis.angle_between(Vec3::Z));
    // Rot and psi may add up.
    let turns = rotations().map(|rotation| rotation.x_axis.angle_between(Vec3::X) / 3.0);
    let in_radians = program != Program::CryoSparc
        && are_all_small(tilts, DIFFERENT_ANGLES)
        && are_all_small(turns, 0);
    let found = [
        particles
            .iter()
            .any(is_fine)
            .then_some(Suspicion::PixelSizeInNanometres),
        in_radians.then_some(Suspicion::PosesInRadians),
        (10 * outside > particles.len()).then_some(Suspicion::ShiftsBeyondTheBox(outside)),
    ];
    found.into_iter().flatten().collect()
}

/// Whether all could be radians that were read as degrees, and so many `different` ones are not 0.
fn are_all_small(mut radians: impl Iterator<Item = f32>, different: usize) -> bool {
    let mut seen = Vec::new();
    radians.all(|angle| {
        if seen.len() < different && angle != 0.0 && !seen.contains(&angle) {
            seen.push(angle);
        }
        angle.abs() <= TAU.to_radians() * 1.001
    }) && seen.len() == different
}

fn beyond_two_turns(radians: impl Iterator<Item = f32>) -> Option<usize> {
    Some(radians.filter(|angle| angle.abs() > 2.0 * TAU).count()).filter(|&count| count > 0)
}
