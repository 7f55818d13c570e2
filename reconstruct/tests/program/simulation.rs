//! `simulate` and `demo`.

use crate::device::Device;
use crate::oracle;
use crate::star::Star;
use crate::support::{Folder, Volume};

tests_on_both!(the_demo_recovers_its_phantom);

fn the_demo_recovers_its_phantom(device: Device) {
    let folder = Folder::new();
    let run = device.run(&folder, "demo --o kept");
    let correlation = folder
        .volume("kept/map.mrc")
        .correlation(&folder.volume("kept/truth.mrc"));
    assert!(correlation > 0.95, "{correlation}");
    assert!(
        run.stdout.contains(&format!("true map: {correlation:.3}")),
        "{run}"
    );
    assert!(folder.path("kept/map_report.html").is_file());
}

#[test]
fn the_seed_alone_decides_the_particles() {
    let folder = Folder::new();
    let flags = "simulate --box 16 --count 70 --ctf --shift 1 --snr 1";
    for more in [
        "--o a --j 1",
        "--o b --j 3",
        "--o c --seed 2",
        "--o d --stacks 9 --shuffle --float16",
    ] {
        folder.run(&format!("{flags} {more}")).succeeds();
    }
    let stack = |name: &str| folder.volume(&format!("{name}/particles_0001.mrcs"));
    assert_eq!(stack("a"), stack("b"));
    assert!(stack("c").error_against(&stack("a")) > 0.5);

    let names = Star::parse(&folder.text("d/particles.star"))
        .particles
        .texts("rlnImageName");
    assert!(!names.is_sorted_by_key(|name| name.split_once('@').unwrap().1));
    assert_eq!(
        folder.read("d/particles_0009.mrcs")[12],
        12,
        "MRC mode 12 is float16"
    );
    let [plain, spread] = ["a", "d"]
        .map(|name| Device::Cpu.map(&folder, &format!("--i {name}/particles.star --ctf")));
    assert!(spread.error_against(&plain) < 2e-3);
}

#[test]
fn the_noise_has_the_power_asked_for() {
    let folder = Folder::new();
    folder
        .run("simulate --o clean --box 24 --count 200 --ctf")
        .succeeds();
    folder
        .run("simulate --o noisy --box 24 --count 200 --ctf --snr 0.25")
        .succeeds();
    let [clean, noisy] =
        ["clean", "noisy"].map(|name| folder.volume(&format!("{name}/particles_0001.mrcs")));
    let correlation = noisy.correlation(&clean);
    approx::assert_relative_eq!(
        correlation.powi(2) / (1.0 - correlation.powi(2)),
        0.25,
        max_relative = 0.15
    );
}

#[test]
fn particles_from_a_map_give_it_back() {
    let folder = Folder::new();
    folder
        .run("simulate --o source --box 33 --count 1 --angpix 4")
        .succeeds();
    folder
        .run("simulate --o . --map source/truth.mrc --count 500 --ctf --shift 2")
        .succeeds();
    let map = Device::Cpu.map(&folder, "--i particles.star --ctf");
    let (gain, error) = map.gain_and_error(&folder.volume("source/truth.mrc"));
    assert!(
        (gain - 1.0).abs() < 0.03 && error < 0.04,
        "gain {gain}, error {error}"
    );
    assert_eq!(map.pixel_size_angstrom, 4.0);
    folder
        .run("simulate --o . --map truth.mrc")
        .fails_with(&["truth.mrc", "input"]);
}

/// The same map in a box three times as wide has room for every fringe.
#[test]
fn what_leaves_the_box_does_not_come_back() {
    let folder = Folder::new();
    folder.run("simulate --o . --box 24 --count 1").succeeds();
    let small = folder.volume("truth.mrc");
    let in_small = |at: usize| at.checked_sub(24).filter(|&at| at < 24);
    let voxel = |index: usize| {
        let [x, y, z] = [index % 72, index / 72 % 72, index / 72 / 72].map(in_small);
        Some(small.values[x? + 24 * (y? + 24 * z?)])
    };
    let values = (0..72 * 72 * 72)
        .map(|index| voxel(index).unwrap_or(0.0))
        .collect();
    folder.write(
        "wide.mrc",
        Volume {
            side: 72,
            values,
            ..small
        }
        .to_mrc(),
    );
    let images = |source: &str| {
        let flags = "--o set --count 6 --ctf --defocus 0.5 1.5 --shift 5";
        folder.run(&format!("simulate {source} {flags}")).succeeds();
        folder.volume("set/particles_0001.mrcs")
    };
    let wide = images("--map wide.mrc");
    let inside = |index: &usize| {
        in_small(index % 72)
            .and(in_small(index / 72 % 72))
            .is_some()
    };
    let values = (0..wide.values.len())
        .filter(inside)
        .map(|index| wide.values[index]);
    let middle = Volume {
        side: 24,
        values: values.collect(),
        ..wide
    };
    for source in ["--map truth.mrc", "--box 24"] {
        let error = images(source).error_against(&middle);
        assert!(error < 0.02, "{source}: {error}");
    }
}

#[test]
fn every_method_recovers_the_default_particles() {
    let folder = Folder::new();
    let run = folder.run("simulate --o . --ctf --count 300");
    run.succeeds().says(&["0.15 to 0.73 µm"]);
    for method in ["trilinear", "blob"] {
        let map = Device::Cpu.map(
            &folder,
            &format!("--i particles.star --ctf --method {method}"),
        );
        let (gain, error) = map.gain_and_error(&folder.volume("truth.mrc"));
        assert!(
            (gain - 1.0).abs() < 0.02 && error < 0.04,
            "{method}: gain {gain}, error {error}"
        );
    }
}

/// Ties the simulator's hand, shifts, CTF and grey scale to RELION's, with no engine between.
#[test]
#[ignore = "needs RELION"]
fn relion_recovers_the_phantom() {
    let folder = Folder::new();
    folder
        .run("simulate --o . --box 32 --count 600 --ctf --shift 2 --angpix 4")
        .succeeds();
    let map = oracle::reconstruct(&folder, "--i particles.star --ctf --skip_gridding");
    let (gain, error) = map.gain_and_error(&folder.volume("truth.mrc"));
    assert!(
        (gain - 1.0).abs() < 0.03 && error < 0.04,
        "gain {gain}, error {error}"
    );
}
