//! Local resolution, and the resolution by direction.

use approx::assert_relative_eq;

use crate::device::Device;
use crate::oracle;
use crate::postprocess::{half_maps, noise};
use crate::star::Table;
use crate::support::{Folder, Run, Volume};

tests_on_both!(particles_give_their_local_resolution);

/// The numbers in the line of results that starts so.
pub fn numbers(run: &Run, start: &str) -> Vec<f64> {
    let line = run.stdout.lines().find(|line| line.starts_with(start));
    let words = line
        .unwrap_or_else(|| panic!("no {start:?} from {run}"))
        .split(' ');
    words.filter_map(|word| word.parse().ok()).collect()
}

/// 1,200 particles of a box of 48 in `top.star`, of which 99% are within 15° of one view.
pub fn top_views() -> Folder {
    let folder = Folder::new();
    folder
        .run("simulate --o . --box 48 --angpix 3 --count 1")
        .succeeds();
    let pose = |row: u32| {
        let tilt = if row % 100 < 1 { 90 } else { row * 7 % 15 };
        format!(
            "{} {tilt} 0 {}\n",
            row * 137 % 360,
            1 + (row + row / 100) % 2
        )
    };
    let labels = "data_\nloop_\n_rlnAngleRot\n_rlnAngleTilt\n_rlnAnglePsi\n_rlnRandomSubset\n";
    folder.write(
        "poses.star",
        labels.to_owned() + &String::from_iter((0..1200).map(pose)),
    );
    folder.run("project --i truth.mrc --ang poses.star --o top --add_noise --white_noise 2 --device cpu").succeeds();
    folder
}

#[test]
#[ignore = "needs RELION"]
fn the_maps_are_relions() {
    let folder = half_maps(64, 0.4);
    for windows in [
        "--locres_sampling 36",
        "--locres_sampling 30 --locres_maskrad 18 --locres_edgwidth 27 --locres_randomize_at 30 --locres_minres 40",
    ] {
        let flags = format!("--i h_half1.mrc --angpix 3 --locres --adhoc_bfac -100 {windows}");
        folder
            .run(&format!("postprocess --o ours --device cpu {flags}"))
            .succeeds();
        oracle::run_live(&folder, &format!("relion_postprocess --o ./theirs {flags}"));
        let both =
            |ending| ["ours", "theirs"].map(|root| folder.volume(&format!("{root}_{ending}.mrc")));

        let ([ours, theirs], truth) = (both("locres"), folder.volume("truth.mrc"));
        let reach = |map: &Volume| Vec::from_iter(map.values.iter().map(|&voxel| voxel > 0.0));
        assert!(reach(&ours) == reach(&theirs));
        let inside = (0..truth.values.len()).filter(|&at| truth.values[at] > 0.2);
        let mut errors = Vec::from_iter(
            inside
                .clone()
                .map(|at| (ours.values[at] / theirs.values[at] - 1.0).abs()),
        );
        errors.sort_by(f32::total_cmp);
        let median = errors[errors.len() / 2];
        assert!(errors.len() > 1000 && median < 0.07, "{windows}: {median}");

        // RELION 3.1 filters the sum of the halves, and not their mean. Inside the particle, two of
        // its own seeds differ by 0.04.
        let [mut ours, mut theirs] = both("locres_filtered");
        for (map, scale) in [(&mut ours, 1.0), (&mut theirs, 0.5)] {
            map.values = inside.clone().map(|at| scale * map.values[at]).collect();
        }
        let error = ours.error_against(&theirs);
        assert!(error < 0.07, "{windows}: {error}");

        let blocks = ["ours", "theirs"].map(|root| {
            let text = folder.text(&format!("{root}_locres_fscs.star"));
            Vec::from_iter(
                text.lines()
                    .filter(|line| line.starts_with("data_"))
                    .map(str::to_owned),
            )
        });
        assert_eq!(blocks[0], blocks[1]);
    }
}

fn particles_give_their_local_resolution(device: Device) {
    let folder = Folder::new();
    folder
        .run("simulate --o . --box 48 --angpix 3 --count 600 --snr 0.1")
        .succeeds();
    let run = device.run(
        &folder,
        "--i particles.star --o map.mrc --postprocess --locres",
    );
    let overall = numbers(&run, "Final resolution:")[0];
    assert_relative_eq!(
        numbers(&run, "Local resolution:")[2],
        overall,
        max_relative = 0.15
    );
    let by_direction = numbers(&run, "Resolution by direction:");
    assert!(
        by_direction[1] < 1.4 * by_direction[0] && !run.to_string().contains("anisotropic"),
        "{run}"
    );
    let truth = folder.volume("truth.mrc");
    assert!(
        folder.volume("map_locres_filtered.mrc").correlation(&truth)
            > folder.volume("map.mrc").correlation(&truth)
    );
    assert!(
        folder
            .text("map_locres.cxc")
            .contains("open \"./map_locres_filtered.mrc\"\nopen \"./map_locres.mrc\"\n")
    );

    // The command gives the same from the half maps, and so does an External job.
    device
        .run(
            &folder,
            "postprocess --i map_half1.mrc --o again --mask map_mask.mrc --auto_bfac --locres",
        )
        .succeeds();
    device
        .run(
            &folder,
            "external --o job/ --in_parts particles.star --locres",
        )
        .succeeds();
    for name in ["again_locres.mrc", "job/map_locres.mrc"] {
        assert!(
            folder
                .volume(name)
                .error_against(&folder.volume("map_locres.mrc"))
                < 1e-2,
            "{name}"
        );
    }
    assert!(
        folder
            .text("job/RELION_OUTPUT_NODES.star")
            .contains("job/map_locres.mrc 12 ")
    );
}

#[test]
fn top_views_are_called_anisotropic() {
    let folder = top_views();
    let runs = [
        "--i top.star --o map.mrc --halves --device cpu",
        "fsc map_half1.mrc map_half2.mrc --o map",
        "postprocess --i map_half1.mrc --o map",
    ];
    for line in runs {
        let run = folder.run(line);
        let found = numbers(
            run.succeeds().says(&["anisotropic"]),
            "Resolution by direction:",
        );
        assert!(
            found[1] > 1.4 * found[0] && run.stdout.contains("Å (anisotropic: "),
            "{run}"
        );
        assert!(folder.text("map_report.html").contains("anisotropic: "));
        let table = folder.text("map_directions.star");
        let directions = Table::parse(&table, "directions");
        let angstroms = directions.numbers("rlnFinalResolution");
        assert!(
            angstroms[2] > 1.2 * angstroms[0].max(angstroms[1]),
            "{:?}",
            &angstroms[..3]
        );
        assert_eq!(Table::parse(&table, "fsc").numbers("FscWorst").len(), 25);
    }
}

#[test]
fn noise_has_neither() {
    let folder = Folder::new();
    for half in [1, 2] {
        folder.write(&format!("h_half{half}.mrc"), noise(40, half).to_mrc());
    }
    let run = folder.run("postprocess --i h_half1.mrc --locres --device cpu");
    let lines = "Resolution by direction: none\nLocal resolution: none\n";
    assert!(run.succeeds().stdout.contains(lines), "{run}");
    let values = folder.volume("postprocess_locres.mrc").values;
    assert!(values.iter().all(|&voxel| voxel == 0.0 || voxel > 49.99));
}

#[test]
fn a_second_run_without_the_mask_keeps_the_first_map() {
    let folder = half_maps(40, 0.3);
    folder
        .run("postprocess --i h_half1.mrc --mask soft.mrc --auto_bfac")
        .succeeds();
    let kept = || ["postprocess.mrc", "postprocess.star"].map(|name| folder.read(name));
    let before = kept();
    folder
        .run("postprocess --i h_half1.mrc --locres --device cpu")
        .succeeds();
    assert!(kept() == before && folder.path("postprocess_locres.mrc").exists());
}

#[test]
fn maps_that_do_not_suit_are_refused_by_name() {
    let folder = half_maps(24, 0.3);
    let finer = Volume {
        pixel_size_angstrom: 2.0,
        ..noise(24, 1)
    };
    folder.write("finer.mrc", finer.to_mrc());
    folder.write("larger.mrc", noise(32, 1).to_mrc());
    folder
        .run("simulate --o . --box 24 --angpix 3 --count 10")
        .succeeds();
    let before = folder.names();
    for (flags, words) in [
        ("--i2 finer.mrc", &["h_half1.mrc", "finer.mrc", "2 Å"][..]),
        ("--i2 larger.mrc", &["h_half1.mrc", "larger.mrc", "32"]),
        (
            "--angpix 1",
            &["the box, of 24 Å, is too small", "--locres_sampling"],
        ),
        ("--locres_sampling 0", &["--locres_sampling"]),
    ] {
        folder
            .run(&format!(
                "postprocess --i h_half1.mrc --locres --device cpu {flags}"
            ))
            .fails_with(words);
    }
    let run =
        folder.run("--i particles.star --o map.mrc --locres --locres_sampling 80 --device cpu");
    run.fails_with(&["is too small", "--locres_sampling"]);
    assert_eq!(folder.names(), before);
}
