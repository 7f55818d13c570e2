//! The three methods against a known map, and the engines against each other.

use crate::device::Device;
use crate::star::Star;
use crate::support::{Folder, Volume};

tests_on_both!(
    trilinear_recovers_the_map,
    blob_recovers_the_map,
    fast_recovers_the_map,
    a_box_of_a_prime_size,
    blob_methods_take_relions_options,
);
tests_on!(Cpu in cpu_options: xmipp_options_keep_the_grey_scale, xmipp_cuts_off, both_commands_agree);
tests_on!(Gpu in gpu_against_cpu, "needs a GPU": blob_agrees, fast_agrees, other_blobs_agree);
tests_on!(Portable in gpu_portable, "needs a GPU": blob_agrees, fast_agrees);
tests_on!(Cpu in slow, "needs a minute": two_million_rows_keep_their_accuracy);
tests_on!(Gpu in gpu_slow, "needs a GPU": two_million_rows_keep_their_accuracy);

fn simulated(flags: &str) -> Folder {
    let folder = Folder::new();
    folder.run(&format!("simulate --o . {flags}")).succeeds();
    folder
}

/// Asserts the true grey scale and an error under `limit`, and returns the error.
#[track_caller]
fn assert_recovers(map: &Volume, folder: &Folder, limit: f64) -> f64 {
    let (gain, error) = map.gain_and_error(&folder.volume("truth.mrc"));
    println!("box {}: gain {gain:.4}, error {error:.4}", map.side);
    assert!((gain - 1.0).abs() < 0.03, "the gain is {gain}");
    assert!(error < limit, "the error is {error}");
    error
}

/// An odd box must do as well as the even one beside it.
fn check_recovery(device: Device, method: &str, limit: f64) {
    let [even, odd] = [32, 33].map(|side| {
        let folder = simulated(&format!(
            "--box {side} --count 600 --ctf --shift 2 --angpix 4"
        ));
        let map = device.map(
            &folder,
            &format!("--i particles.star --ctf --method {method}"),
        );
        assert_recovers(&map, &folder, limit)
    });
    assert!(
        odd < 1.25 * even,
        "the error is {odd} in the odd box and {even} in the even one"
    );
}

fn trilinear_recovers_the_map(device: Device) {
    check_recovery(device, "trilinear", 0.04);
}

fn blob_recovers_the_map(device: Device) {
    check_recovery(device, "blob", 0.04);
}

fn fast_recovers_the_map(device: Device) {
    check_recovery(device, "fast", 0.08);
}

fn a_box_of_a_prime_size(device: Device) {
    let folder = simulated("--box 47 --count 500 --float16 --stacks 7 --shuffle --sym D3");
    assert_recovers(
        &device.map(&folder, "--i particles.star --sym D3"),
        &folder,
        0.04,
    );
}

/// The map that `flags` give in Xmipp's form of the command.
fn xmipp_map(device: Device, folder: &Folder, flags: &str) -> Volume {
    let _ = device.run(
        folder,
        &format!("xmipp -i particles.star -o ours.vol {flags}"),
    );
    folder.volume("ours.vol")
}

/// The samples thin out with frequency, so a blob averages more from its inner side. That raises
/// the gain as the blob's variance over the box, and a wide blob needs a box of some size.
fn xmipp_options_keep_the_grey_scale(device: Device) {
    let folder = simulated("--box 64 --count 300 --shift 1 --sym C3");
    let plain = xmipp_map(device, &folder, "");
    assert_recovers(&plain, &folder, 0.04);
    for flags in [
        "--blob 2.4 2 10",
        "--blob 1.5",
        "--padding 3 2",
        "--padding 2 1.5",
        "--sym c3",
        "--fast",
    ] {
        println!("{flags}");
        let map = xmipp_map(device, &folder, flags);
        assert_recovers(&map, &folder, 0.1);
        assert!(map.error_against(&plain) > 1e-3, "{flags} changes nothing");
    }
    let tuned = xmipp_map(device, &folder, "--bufferSize 7 --fftOnGPU --thr 1 -v 0");
    assert!(tuned.error_against(&plain) < 1e-5);
}

fn xmipp_cuts_off(device: Device) {
    let folder = simulated("--box 32 --count 300");
    let cut = xmipp_map(device, &folder, "--max_resolution 0.25");
    let same = device.map(&folder, "--i particles.star --method blob --maxres 6");
    assert!(cut.error_against(&same) < 1e-5);
    assert!(cut.error_against(&xmipp_map(device, &folder, "")) > 1e-2);
}

fn both_commands_agree(device: Device) {
    let folder = simulated("--box 24 --count 100 --snr 1");
    let xmipp = xmipp_map(
        device,
        &folder,
        "--fast --blob 2.2 2 12 --padding 1.5 1.5 --sym d2",
    );
    let flags = "--method fast --blob_r 2.2 --blob_m 2 --blob_a 12 --pad 1.5 --sym d2";
    let relion = device.map(&folder, &format!("--i particles.star {flags}"));
    assert!(xmipp.error_against(&relion) < 1e-5);
}

fn noisy() -> Folder {
    simulated("--box 32 --count 300 --ctf --shift 2 --snr 1 --angpix 4")
}

fn assert_engines_agree(device: Device, folder: &Folder, flags: &str) -> Volume {
    let map = xmipp_map(device, folder, flags);
    let error = map.error_against(&xmipp_map(Device::Cpu, folder, flags));
    println!("{flags}: {error:.1e} from the CPU's map");
    assert!(error < 1e-3, "{flags}: the engines differ by {error}");
    map
}

fn check_with_ctf(device: Device, flags: &str) {
    let folder = noisy();
    let corrected = assert_engines_agree(device, &folder, &format!("{flags} --useCTF"));
    let correlation = corrected.correlation(&xmipp_map(Device::Cpu, &folder, flags));
    assert!(
        correlation < 0.9,
        "with and without the CTF, the maps correlate at {correlation}"
    );
}

fn blob_agrees(device: Device) {
    check_with_ctf(device, "");
}

fn fast_agrees(device: Device) {
    check_with_ctf(device, "--fast");
}

fn other_blobs_agree(device: Device) {
    // A pixel's value jumps at --minCTF. At the default, one of these lies within 1e-6 of it, so
    // rounding decides its side, and that changes the map by 2.3e-3.
    let flags = "--blob 2.6 2 9 --padding 3 1.5 --max_resolution 0.4 --sym d3 \
                 --useCTF --phaseFlipped --minCTF 0.015";
    assert_engines_agree(device, &noisy(), flags);
}

#[test]
fn xmipps_ctf_flags_each_change_the_map() {
    let folder = simulated("--box 32 --count 400 --ctf --angpix 4");
    let map = |flags: &str| xmipp_map(Device::Cpu, &folder, flags);
    let corrected = map("--useCTF");
    assert_recovers(&corrected, &folder, 0.15);
    for flags in [
        "",
        "--useCTF --phaseFlipped",
        "--useCTF --minCTF 0.5",
        "--useCTF --sampling 3",
    ] {
        assert!(map(flags).error_against(&corrected) > 0.02, "{flags}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn two_streams_of_work_on_one_gpu_give_one_map() {
    let folder = simulated("--box 32 --count 500 --ctf --snr 1 --stacks 5");
    folder.write(
        "long.star",
        Star::parse(&folder.text("particles.star")).repeated(40),
    );
    let flags = "--i long.star --ctf --halves";
    folder
        .run(&format!("{flags} --o two.mrc --device 0,0"))
        .succeeds();
    let _ = Device::Gpu.run(&folder, &format!("{flags} --o one.mrc"));
    for part in ["", "_half1", "_half2"] {
        let [one, two] = ["one", "two"].map(|name| folder.volume(&format!("{name}{part}.mrc")));
        assert!(two.error_against(&one) < 1e-4, "{part}");
    }
}

/// Plain float32 sums would lose this near the origin, where every image adds to the same points.
fn two_million_rows_keep_their_accuracy(device: Device) {
    let folder = simulated("--box 16 --count 500 --ctf --shift 1 --snr 1 --angpix 4");
    folder.write(
        "long.star",
        Star::parse(&folder.text("particles.star")).repeated(4000),
    );
    let once = device.map(&folder, "--i particles.star --ctf");
    let error = device
        .map(&folder, "--i long.star --ctf")
        .error_against(&once);
    println!("error of the long sum: {error:.1e}");
    assert!(error < 1e-4, "the error is {error:.1e}");
}

/// Prints the manual's table of errors, and checks the advice that rests on it.
#[test]
#[ignore = "needs a minute"]
fn slow_comparison_of_the_methods() {
    let sets = ["--count 400", "--count 4000", "--count 4000 --snr 0.1"]
        .map(|flags| simulated(&format!("--box 64 --angpix 3 --ctf --shift 3 {flags}")));
    let errors = |command: &str| {
        let results = sets.each_ref().map(|folder| {
            let _ = Device::Cpu.run(folder, command);
            folder
                .volume("relion.mrc")
                .gain_and_error(&folder.volume("truth.mrc"))
        });
        let [few, many, noisy] = results.map(|(_, error)| error);
        println!(
            "| `{command}` | {few:.4} | {many:.4} | {noisy:.3} | {:.3} |",
            results[1].0
        );
        [few, many, noisy]
    };
    let [trilinear, unpadded, _, blob, fast] = [
        "",
        "--pad 1",
        "--dont_skip_gridding",
        "--method blob",
        "--method fast",
    ]
    .map(|flags| errors(&format!("--i particles.star --ctf {flags}")));
    let inverted = errors("xmipp -i particles.star -o relion.mrc --useCTF");
    assert!(trilinear[1] < unpadded[1] && blob[1] < fast[1]);
    assert!(inverted[2] > 2.0 * blob[2]);
}

/// RELION has no map to match here, so the trilinear map, which matches RELION's, stands in.
#[track_caller]
fn assert_blobs_agree_with_trilinear(device: Device, folder: &Folder, flags: &str) {
    let trilinear = Device::Cpu.map(folder, flags);
    for method in ["blob", "fast"] {
        let (gain, error) = device
            .map(folder, &format!("{flags} --method {method}"))
            .gain_and_error(&trilinear);
        println!("{method}: gain {gain:.4}, error {error:.4}");
        assert!(error < 0.05, "{method}: the error is {error}");
    }
}

fn blob_methods_take_relions_options(device: Device) {
    let folder = simulated("--box 32 --count 600 --ctf --angpix 4");
    let mut star = Star::parse(&folder.text("particles.star"));
    star.optics.set("rlnOddZernike", |_| "[12,-9,300,0,0,-200]");
    star.optics.set("rlnMagMat00", |_| 1.1);
    for (entry, value) in [("01", 0), ("10", 0), ("11", 1)] {
        star.optics.set(&format!("rlnMagMat{entry}"), |_| value);
    }
    folder.write("edited.star", star.to_string());
    let flags = "--i edited.star --ctf --nr_helical_asu 3 --helical_rise 6 --helical_twist 40";
    assert_blobs_agree_with_trilinear(device, &folder, flags);

    // A shell is damped by its mean weight. A CTF changes the weight steeply within the first
    // shells, and a blob smooths that, so the methods agree on damping only without one.
    let folder = simulated("--box 32 --count 600 --angpix 4");
    let shells: String = (0..=16)
        .map(|shell| format!("{shell} {}\n", 0.5f64.powi(shell)))
        .collect();
    folder.write(
        "curve.star",
        format!("data_\nloop_\n_rlnSpectralIndex\n_rlnGoldStandardFsc\n{shells}"),
    );
    assert_blobs_agree_with_trilinear(device, &folder, "--i particles.star --fsc curve.star");
}
