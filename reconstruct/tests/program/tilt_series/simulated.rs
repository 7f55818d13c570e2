//! The simulator's projects, against their true map and against each other.

use super::{SET, TOMO, edit, project};
use crate::device::Device;
use crate::locres::numbers;
use crate::support::{Folder, Run, Volume};

tests_on_both!(
    both_forms_give_the_true_map,
    every_way_of_storing_the_tilts_gives_one_map,
    classes_and_limits_select_views,
    a_bad_pixel_spoils_only_its_windows,
    whole_series_give_their_local_resolution,
    the_demo_checks_itself,
);

#[track_caller]
fn merged(device: Device, folder: &Folder, flags: &str) -> Volume {
    let _ = device.run(folder, &format!("{TOMO} --o out {flags}"));
    folder.volume("out/merged.mrc")
}

#[track_caller]
fn assert_same(ours: &Volume, expected: &Volume) {
    let error = ours.error_against(expected);
    assert!(error < 1e-4, "the maps differ by {error:.1e}");
}

fn both_forms_give_the_true_map(device: Device) {
    let folder = project("--count 60 --tilts 15");
    let truth = folder.volume("set/truth.mrc");
    let errors = || {
        let stacks = device.map(&folder, &format!("{SET} --ctf"));
        [stacks, merged(device, &folder, "")].map(|map| map.gain_and_error(&truth))
    };
    let right = errors();
    println!("gains and errors: {right:.3?}");
    assert!(
        right
            .iter()
            .all(|&(gain, error)| (gain - 1.0).abs() < 0.03 && error < 0.06)
    );

    // Mistakes that still correlate well: a wrong hand, no dose weight, no scale, no origins.
    let no_dose = [
        ["_rlnOpticsGroupName", "_rlnCtfBfactorPerElectronDose"],
        ["opticsGroup1", "1e-9"],
    ];
    for (name, edits) in [
        ("set/tomograms.star", &[["TS_001 -1", "TS_001 1"]][..]),
        ("set/tomograms.star", &no_dose),
        (
            "set/TS_001/tilts.star",
            &[["_rlnCtfScalefactor", "_rlnNone"]],
        ),
        ("set/particles.star", &[["_rlnOrigin", "_rlnNone"]]),
    ] {
        let contents = folder.read(name);
        (edits.iter()).for_each(|[old, new]| edit(&folder, name, old, new));
        let wrong = errors();
        println!("with {edits:?}: {wrong:.3?}");
        let mut pairs = wrong.iter().zip(right);
        assert!(
            pairs.all(|(wrong, right)| wrong.1 > 1.2 * right.1),
            "{edits:?}"
        );
        folder.write(name, contents);
    }

    // Binned by 2, the grey scale stays that of unbinned voxels, where resampling doubles it.
    let _ = device.run(&folder, &format!("tomo {SET} --b 16 --bin 2 --o out"));
    let (binned, resampled) = (
        folder.volume("out/merged.mrc"),
        device.map(&folder, &format!("{SET} --ctf --newbox 16 --angpix 3")),
    );
    let (gain, _) = binned.gain_and_error(&resampled);
    assert!(
        binned.pixel_size_angstrom == 3.0 && (gain - 0.5).abs() < 0.02,
        "{gain}"
    );
}

/// Integers with an offset, in a file for each tilt.
fn every_way_of_storing_the_tilts_gives_one_map(device: Device) {
    let folder = project("--count 8 --tilts 5 --snr 1");
    let series = ["set/TS_001/tilts.mrcs", "set/TS_002/tilts.mrcs"];
    for name in series {
        let mut stack = folder.volume(name);
        stack
            .values
            .iter_mut()
            .for_each(|pixel| *pixel = (*pixel * 50.0).round());
        folder.write(name, stack.to_mrc());
    }
    let expected = merged(Device::Cpu, &folder, "");
    assert_same(&merged(device, &folder, "--j 3"), &expected);
    let unmasked = "--no_circle_crop --no_ctf --sym C2";
    assert_same(
        &merged(device, &folder, unmasked),
        &merged(Device::Cpu, &folder, unmasked),
    );

    let stack = folder.volume(series[0]);
    for (pixels, tilt) in stack.values.chunks(stack.side.pow(2)).zip(1..) {
        let mut file = Volume {
            values: pixels.to_vec(),
            ..stack
        }
        .to_mrc();
        file.truncate(1024);
        file[12] = 6;
        file.extend(
            pixels
                .iter()
                .flat_map(|pixel| ((pixel + 9000.0) as u16).to_le_bytes()),
        );
        folder.write(&format!("set/{tilt}.mrc"), file);
        let old = format!("{tilt}@TS_001/tilts.mrcs");
        edit(
            &folder,
            "set/TS_001/tilts.star",
            &old,
            &format!("{tilt}.mrc"),
        );
    }
    assert_same(&merged(device, &folder, ""), &expected);
}

fn classes_and_limits_select_views(device: Device) {
    let folder = project("--count 12 --tilts 5 --snr 1");
    folder.write("first.txt", "0\n1\n2\n3\n4\n5\n");
    for (form, stem) in [
        (format!("{SET} --ctf --o out/map.mrc"), "map"),
        (format!("{TOMO} --o out"), "merged"),
    ] {
        std::fs::create_dir_all(folder.path("out")).unwrap();
        let map = |flags: &str, suffix: &str| {
            let run = device.run(&folder, &format!("{form} {flags}"));
            (folder.volume(&format!("out/{stem}{suffix}.mrc")), run)
        };
        let (by_tomogram, run) = map("--by rlnTomoName", "_TS_001");
        assert!(run.stdout.contains("TS_001: 6 particles"), "{run}");
        assert_same(&by_tomogram, &map("--ind first.txt", "").0);

        // The third tilt follows 32 e/Å².
        let (by_count, run) = map("--max_tilts 3 --halves", "");
        run.says(&[
            "12 used",
            "halves of 6 and 6",
            "36 used",
            "24 left out, beyond the first 3",
        ]);
        let report = folder.text(&format!("out/{stem}_report.html"));
        assert!(report.contains("tilt 3, after 32 e/Å²") && !report.contains("tilt 4,"));
        assert_same(&map("--max_dose 32", "").0, &by_count);
        assert!(map("--max_dose 31", "").0.error_against(&by_count) > 0.05);
    }
}

fn a_bad_pixel_spoils_only_its_windows(device: Device) {
    let folder = project("--count 2 --tilts 3 --snr 1");
    let clean = merged(device, &folder, "--max_tilts 2");
    for name in ["set/TS_001/tilts.mrcs", "set/TS_002/tilts.mrcs"] {
        let mut stack = folder.volume(name);
        // All of the image that was exposed last, and a corner of the next, which is in no window.
        stack.values[..=stack.side.pow(2)].fill(f32::NAN);
        folder.write(name, stack.to_mrc());
    }
    let run = device.attempt(&folder, &format!("{TOMO} --o out"));
    run.fails_with(&["particles.star, line", "its window of image 1 of", "NaN"]);
    assert_same(&merged(device, &folder, "--skip-bad"), &clean);
}

fn whole_series_give_their_local_resolution(device: Device) {
    let folder = project("--count 40 --tilts 11 --snr 0.3");
    let windows = "--locres --locres_sampling 9 --locres_minres 20 --locres_randomize_at 15";
    let run = device.run(&folder, &format!("{TOMO} --o out {windows}"));
    let overall = numbers(&run, "Final resolution:")[0];
    let median = numbers(&run, "Local resolution:")[2];
    assert!(
        overall > 3.0 && (median / overall - 1.0).abs() < 0.2,
        "{run}"
    );
    let [filtered, plain] = ["out/merged_locres_filtered.mrc", "out/merged.mrc"].map(|name| {
        folder
            .volume(name)
            .correlation(&folder.volume("set/truth.mrc"))
    });
    assert!(filtered > plain, "{filtered} for {plain}");

    // It is that of the half maps as they are written, so of the cropped ones.
    let _ = device.run(&folder, &format!("{TOMO} --o cropped --crop 28 {windows}"));
    for (directory, side) in [("out", 32), ("cropped", 28)] {
        let line = format!("postprocess --i {directory}/half1.mrc --o {directory}/again {windows}");
        let _ = device.run(&folder, &line);
        let [ours, again] = ["merged", "again"]
            .map(|root| folder.volume(&format!("{directory}/{root}_locres.mrc")));
        assert_eq!(ours.side, side);
        assert_same(&ours, &again);
    }
}

fn the_demo_checks_itself(device: Device) {
    let folder = Folder::new();
    let run = device.run(&folder, "demo --tomo --o demo");
    assert!(
        run.stdout.contains("Correlation with the true map: 0.9"),
        "{run}"
    );
    assert!(
        folder
            .text("demo/merged_report.html")
            .contains("Weight by dose")
    );
}

#[test]
fn the_outputs_have_relion_s_names() {
    let folder = project("--count 8 --tilts 5 --snr 1");
    let names = |directory: &str| {
        let entries = std::fs::read_dir(folder.path(directory)).unwrap();
        let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name()));
        names.sort();
        names.join(" ".as_ref()).into_string().unwrap()
    };
    let pipeline = "--theme classic --j 2 --j_out 2 --j_in 1 --SNR 0 --sym C1 --bin 1";
    let run = Device::Cpu.run(&folder, &format!("{TOMO} --o a/ --crop 24 {pipeline}"));
    run.says(&["--theme has no effect"]);
    assert_eq!(
        names("a"),
        "half1.mrc half1_full.mrc half2.mrc half2_full.mrc \
         merged.mrc merged_directions.star merged_fsc.star merged_full.mrc merged_report.html"
    );
    let [cropped, full] = ["a/half2.mrc", "a/half2_full.mrc"].map(|name| folder.volume(name));
    assert_eq!(
        cropped.values[..24],
        full.values[(4 * 32 + 4) * 32 + 4..][..24]
    );
    assert_eq!(cropped.pixel_size_angstrom, 1.5);

    // Without a set, and without half sets.
    edit(
        &folder,
        "set/particles.star",
        "_rlnRandomSubset",
        "_rlnOther",
    );
    let tables = "tomo --p set/particles.star --t set/tomograms.star --b 32";
    let _ = Device::Cpu.run(&folder, &format!("{tables} --o b --crop -1"));
    assert_eq!(names("b"), "merged.mrc");
    assert_same(
        &folder.volume("b/merged.mrc"),
        &folder.volume("a/merged_full.mrc"),
    );

    let run = Device::Cpu.run(&folder, &format!("{tables} --o c --crop 24 --postprocess"));
    run.says(&["split into 4 and 4"]);
    assert_eq!(folder.volume("c/merged_postprocess.mrc").side, 24);
}

#[test]
fn the_ctf_is_corrected_unless_a_flag_says_otherwise() {
    let folder = project("--count 8 --tilts 5");
    let stacks = |flag| Device::Cpu.map(&folder, &format!("{SET} {flag}"));
    let series = |flag| merged(Device::Cpu, &folder, flag);
    for map in [&stacks as &dyn Fn(&'static str) -> Volume, &series] {
        let corrected = map("--ctf");
        assert_same(&map(""), &corrected);
        assert!(map("--no-ctf").error_against(&corrected) > 0.5);
    }
}

#[test]
fn nested_subsets_read_each_tilt_image_once() {
    let folder = project("--count 200 --tilts 3");
    let bytes_read = |flag: &str| -> f64 {
        let program =
            folder.command(format!("{TOMO} --o out --device cpu {flag}").split_whitespace());
        // A process counts what its finished children have read.
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", r#""$@" && cat /proc/$$/io"#, "sh"])
            .current_dir(folder.path(""));
        let run = Run::of(shell.arg(program.get_program()).args(program.get_args()));
        let (_, rest) = run.succeeds().stdout.split_once("rchar: ").unwrap();
        rest.lines().next().unwrap().parse().unwrap()
    };
    let (plain, nested) = (bytes_read(""), bytes_read("--reslog"));
    assert!(nested < 1.2 * plain, "{nested} bytes, for {plain}");
}
