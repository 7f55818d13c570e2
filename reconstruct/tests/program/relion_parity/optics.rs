//! Optics groups: aberrations, magnification, detectors and sizes.

use super::{Case, LIMIT, assert_parity, check_edit, simulate};
use crate::device::Device;
use crate::star::Star;

tests_on_both!("needs RELION":
    magnification, even_zernike, odd_zernike, beam_tilt, beam_tilt_with_coma, mtf,
    groups_of_other_sizes, everything_at_once,
);
tests_on!(Portable in gpu_portable, "needs a GPU": everything_at_once);

pub fn stretch(star: &mut Star) {
    for (entry, value) in [("00", 1.021), ("01", 0.013), ("10", -0.008), ("11", 0.984)] {
        star.optics.set(&format!("rlnMagMat{entry}"), |_| value);
    }
}

pub fn add_even_terms(star: &mut Star) {
    star.optics
        .set("rlnEvenZernike", |_| "[0.3,4,-3,5,60,-8,2,7,-90]");
}

pub fn add_odd_terms(star: &mut Star) {
    star.optics.set(
        "rlnOddZernike",
        |_| "[0.8,-1.1,25,0,0,-30,200,10,0.5,-0.4,-12,150]",
    );
}

pub fn tilt_beam(star: &mut Star) {
    star.optics.set("rlnBeamTiltX", |_| 0.4);
    star.optics.set("rlnBeamTiltY", |_| -0.25);
}

/// Adds a second group, like the first, and gives it every third particle.
pub fn split_in_two_groups(star: &mut Star) {
    star.optics.rows.push(star.optics.rows[0].clone());
    star.optics.set("rlnOpticsGroup", |row| row + 1);
    star.optics
        .set("rlnOpticsGroupName", |row| format!("group{row}"));
    star.particles
        .set("rlnOpticsGroup", |row| if row % 3 == 1 { 2 } else { 1 });
}

fn magnification(device: Device) {
    check_edit(device, "--ctf", stretch);
}

fn even_zernike(device: Device) {
    check_edit(device, "--ctf", add_even_terms);
}

fn odd_zernike(device: Device) {
    check_edit(device, "--ctf", |star| {
        star.optics
            .set("rlnOddZernike", |_| "[0.8,-1.1,25,3,-2,-30]");
    });
}

fn beam_tilt(device: Device) {
    check_edit(device, "--ctf", tilt_beam);
}

/// Beside a beam tilt, RELION 3.1 drops the two coma terms, and later versions add them. So the
/// map to match is the one with the tilt written as the Zernike terms that it equals.
fn beam_tilt_with_coma(device: Device) {
    let mut case = Case::new(device);
    let wavelength_angstrom = 12.264_324_7 / (3e5f64 * (1.0 + 0.978_466e-6 * 3e5)).sqrt();
    let cubic = -std::f64::consts::TAU * 2.7e7 * wavelength_angstrom.powi(2) * 1e-3;
    // ρ³ is a third of the coma polynomial, 3ρ³ − 2ρ, plus two thirds of ρ.
    let [y, x] = [-0.25, 0.4].map(|milliradians| cubic * milliradians / 3.0);
    let terms = [2.0 * y, 2.0 * x, 0.0, y + 3.0, x - 2.0, 0.0].map(|term| format!("{term:.6}"));
    case.star
        .optics
        .set("rlnOddZernike", |_| format!("[{}]", terms.join(",")));
    let expected = case.relion("--ctf");

    case.star.optics.set("rlnOddZernike", |_| "[0,0,0,3,-2,0]");
    tilt_beam(&mut case.star);
    assert_parity(&case.ours("--ctf"), &expected, &case.relion("--ctf"), LIMIT);
}

pub(super) fn add_detectors(case: &mut Case) {
    for (name, loss) in [("mtf0.star", 0.02), ("mtf1.star", 0.2)] {
        let row = |index| {
            let index = f64::from(index);
            format!("{:.4} {:.4}\n", index / 40.0, 1.0 / (1.0 + loss * index))
        };
        let rows: String = (0..=20).map(row).collect();
        let labels = "_rlnResolutionInversePixel #1\n_rlnMtfValue #2";
        case.folder
            .write(name, format!("data_mtf\nloop_\n{labels}\n{rows}"));
    }
    case.star
        .optics
        .set("rlnMtfFileName", |row| format!("mtf{row}.star"));
    case.star
        .optics
        .set("rlnMicrographOriginalPixelSize", |row| [1.1, 1.4][row]);
}

fn mtf(device: Device) {
    let mut case = Case::new(device);
    let before = case.relion("--ctf");
    split_in_two_groups(&mut case.star);
    add_detectors(&mut case);
    case.check("--ctf", &before);
}

fn groups_of_other_sizes(device: Device) {
    let mut case = Case::new(device);
    let before = case.relion("--ctf");
    for (name, flags) in [
        ("fine.mrcs", "--box 32 --angpix 1.21 --seed 2"),
        ("coarse.mrcs", "--box 20 --angpix 2.03 --seed 3"),
    ] {
        let other = simulate(&case.folder, name, flags);
        case.star.optics.rows.extend(other.optics.rows);
        case.star.particles.rows.extend(other.particles.rows);
    }
    let (groups, per_group) = ([5, 2, 9], case.star.particles.rows.len() / 3);
    case.star.optics.set("rlnOpticsGroup", |row| groups[row]);
    case.star
        .optics
        .set("rlnOpticsGroupName", |row| format!("group{row}"));
    case.star
        .particles
        .set("rlnOpticsGroup", |row| groups[row / per_group]);
    case.check("--ctf", &before);
}

fn everything_at_once(device: Device) {
    let mut case = Case::new(device);
    let before = case.relion("--ctf");
    split_in_two_groups(&mut case.star);
    add_detectors(&mut case);
    for edit in [stretch, add_even_terms, add_odd_terms, tilt_beam] {
        edit(&mut case.star);
    }
    case.star.optics.set("rlnBeamTiltX", |row| [0.4, -0.1][row]);
    case.star.optics.set("rlnVoltage", |row| [300, 200][row]);
    case.check("--ctf --sym D2", &before);
}
