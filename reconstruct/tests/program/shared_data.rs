//! Real particles, against the maps that RELION and Xmipp made of them.

use crate::device::Device;
use crate::oracle;
use crate::star::Star;
use crate::support::Folder;

tests_on_both!("needs the shared data":
    ribosome_tilts, trpv1, hand, xmipp_flip, xmipp_weight, xmipp_ctf, xmipp_symmetry,
);
tests_on!(Portable in gpu_portable, "needs a GPU": ribosome_tilts, trpv1, hand, xmipp_ctf);
tests_on!(Cpu in relion, "needs RELION and the shared data": refined_poses, all_refined_poses);
tests_on!(Gpu in gpu_relion, "needs a GPU": refined_poses);

fn check_real_set(device: Device, set: &str, flags: &str) {
    let folder = Folder::with_shared_data();
    let ours = device.map(&folder, &format!("--i shared/{set}/particles.star {flags}"));
    let error = ours.error_against(&folder.volume(&format!("shared/{set}/relion.mrc")));
    println!("error against RELION: {error:.1e}");
    assert!(error < 1e-3, "the error against RELION is {error:.1e}");
}

fn ribosome_tilts(device: Device) {
    check_real_set(device, "ribosome-tilts", "--ctf --angpix 12.001");
}

fn trpv1(device: Device) {
    check_real_set(device, "trpv1", "--ctf --sym C4 --angpix 4.881");
}

fn hand(device: Device) {
    check_real_set(device, "hand", "--angpix 1.0001");
}

fn check_xmipp_case(device: Device, name: &str, flags: &str) {
    let folder = Folder::with_shared_data();
    let case = format!("shared/xmipp/cases/{name}");
    let _ = device.run(&folder, &format!("xmipp -i {case}.xmd {flags}"));
    let theirs = folder.volume(&format!("{case}.vol"));
    let correlation = folder.volume("rec_fourier.vol").correlation(&theirs);
    println!("correlation with Xmipp: {correlation:.5}");
    assert!(
        correlation >= 0.998,
        "the correlation with Xmipp is {correlation}"
    );
    // A correlation hides a wrong scale, and much else.
    if device != Device::Cpu {
        let _ = Device::Cpu.run(&folder, &format!("xmipp -i {case}.xmd -o cpu.vol {flags}"));
        let error = (folder.volume("rec_fourier.vol")).error_against(&folder.volume("cpu.vol"));
        println!("difference from the CPU engine: {error:.1e}");
        assert!(error < 1e-3, "the engines differ by {error:.1e}");
    }
}

fn xmipp_flip(device: Device) {
    check_xmipp_case(device, "flip", "");
}

fn xmipp_weight(device: Device) {
    check_xmipp_case(device, "weight", "--weight");
}

fn xmipp_ctf(device: Device) {
    check_xmipp_case(device, "ctf", "--useCTF --sampling 4");
}

fn xmipp_symmetry(device: Device) {
    check_xmipp_case(device, "sym_d3_order6", "--sym d3");
}

/// Few enough images for the oracle's cache.
fn refined_poses(device: Device) {
    check_refined_poses(device, 100);
}

fn all_refined_poses(device: Device) {
    check_refined_poses(device, usize::MAX);
}

/// A ribosome, imaged by `relion_project` with the poses and aberrations of a real refinement.
fn check_refined_poses(device: Device, count: usize) {
    let folder = Folder::with_shared_data();
    let mut star = Star::parse(&folder.text("shared/tables/run_it016_data.star"));
    star.particles.rows.truncate(count);
    star.particles
        .set("rlnImageName", |row| format!("{}@views.mrcs", row + 1));
    star.optics.set("rlnImageSize", |_| 80);
    star.optics.remove("rlnMtfFileName");
    folder.write("poses.star", star.to_string());
    let map = "shared/maps/ribosome_80.mrc --angpix 1.244835";
    let project = format!("relion_project --i {map} --ang poses.star --ctf --o views");
    oracle::run(&folder, &project, "views.mrcs");

    let flags = "--i poses.star --ctf --angpix 1.245";
    let ours = device.map(&folder, flags);
    let error = ours.error_against(&oracle::reconstruct(
        &folder,
        &format!("{flags} --skip_gridding"),
    ));
    println!("error against RELION: {error:.1e}");
    assert!(error < 1e-3, "the error against RELION is {error:.1e}");

    for label in [
        "rlnOddZernike",
        "rlnEvenZernike",
        "rlnBeamTiltX",
        "rlnBeamTiltY",
    ] {
        star.optics.remove(label);
    }
    folder.write("poses.star", star.to_string());
    let effect = Device::Cpu.map(&folder, flags).error_against(&ours);
    assert!(
        effect > 1e-2,
        "the aberrations move the map by only {effect:.1e}"
    );
}
