//! Public tilt series, against the maps of a float64 model.

use crate::device::Device;
use crate::support::Folder;

mod shared_data {
    use super::{stacks, whole_series};

    tests_on_both!("needs the shared data": stacks, whole_series);
    tests_on!(Portable in gpu_portable, "needs a GPU": whole_series);
}

const DATA: &str = "shared/tilt-series";

#[track_caller]
fn assert_matches(folder: &Folder, ours: &str, reference: &str) {
    let theirs = folder.volume(&format!("{DATA}/{reference}"));
    let error = folder.volume(ours).error_against(&theirs);
    println!("{ours} against {reference}: {error:.1e}");
    assert!(error < 1e-3, "{ours} is {error:.1e} from {reference}");
}

fn stacks(device: Device) {
    let folder = Folder::with_shared_data();
    let set = format!("{DATA}/synthetic/Extract/optimisation_set.star");
    let line = format!("--i {set} --o map.mrc --ctf --halves --angpix 2.0001");
    device.run(&folder, &line).says(&["20 used", "193 used"]);
    assert_matches(&folder, "map.mrc", "synthetic/maps/stacks.mrc");
    assert_matches(&folder, "map_half2.mrc", "synthetic/maps/stacks_half2.mrc");

    let set = format!("{DATA}/warp/ribosomes_optimisation_set.star");
    let line = format!("--i {set} --o warp.mrc --ctf --angpix 12.001");
    device.run(&folder, &line).says(&["213 used", "Warp's"]);
    assert_matches(&folder, "warp.mrc", "warp/map.mrc");
}

fn whole_series(device: Device) {
    let folder = Folder::with_shared_data();
    let run = |set: &str, flags: &str| {
        let set = format!("{DATA}/synthetic/{set}optimisation_set.star");
        let _ = device.run(&folder, &format!("tomo --i {set} --o out {flags}"));
    };
    let binned = "--b 24 --bin 2 --crop 16 --angpix 4.0002";
    for (set, flags, ours, reference) in [
        ("", "--b 32 --angpix 2.0001", "merged", "series"),
        ("relion4_", "--b 32 --angpix 2.0001", "merged", "series"),
        ("", binned, "half1", "series_bin2_half1"),
        (
            "full_",
            "--b 24 --crop 16 --angpix 2.0001",
            "merged",
            "series_full",
        ),
    ] {
        run(set, flags);
        let reference = format!("synthetic/maps/{reference}.mrc");
        assert_matches(&folder, &format!("out/{ours}.mrc"), &reference);
    }

    // RELION inserts and tapers in its own way, so its map only correlates.
    run("", "--b 32");
    let ours = folder.volume("out/merged.mrc");
    for (name, least) in [("relion_merged", 0.95), ("true", 0.97)] {
        let other = folder.volume(&format!("{DATA}/synthetic/maps/{name}.mrc"));
        let correlation = ours.correlation_within(&other, 15);
        assert!(correlation > least, "{correlation} with {name}");
    }
}
