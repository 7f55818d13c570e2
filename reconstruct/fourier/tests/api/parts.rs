//! Grids that do not fit.

use cumirror_fourier::memory::Place;
use cumirror_fourier::settings::{Blob, Division, Helix, Method};
use cumirror_fourier::symmetry::PointGroup;
use cumirror_fourier::*;

use crate::specimen::*;

tests_on_both!(
    passes_give_the_maps_of_one_pass,
    recycled_maps_change_nothing,
    a_bad_image_is_left_out_of_every_pass,
    what_cannot_fit_in_parts_is_refused_with_what_would,
);

/// With a fine grid, so that the sums are most of the memory.
fn fine(specimen: &Specimen) -> Settings {
    let mut settings = specimen.settings();
    (settings.halves, settings.padding) = (true, 3.0);
    settings
}

fn all(maps: &[Maps]) -> impl Iterator<Item = &Map> {
    maps.iter()
        .flat_map(|maps| maps.halves.iter().flatten().chain([&maps.full]))
}

fn passes_give_the_maps_of_one_pass(devices: Devices) {
    let changes: [fn(&mut Settings); 5] = [
        |settings| (settings.groups, settings.side) = (3, 33),
        |settings| {
            settings.symmetry = PointGroup::named("D3").unwrap();
            settings.fsc = Some((0..=16).map(|shell| 0.8_f64.powi(shell)).collect());
        },
        |settings| {
            settings.helix = Some(Helix {
                asymmetric_units: 3,
                rise_angstrom: 5.0,
                twist_degrees: 40.0,
            })
        },
        |settings| settings.method = Method::Blob(Blob::default()),
        |settings| {
            settings.method = Method::Fast(Blob::default());
            settings.symmetry = PointGroup::named("C6").unwrap();
        },
    ];
    let (specimen, roomy) = (Specimen::noisy_of(32, 36), engine(devices.clone()));
    for (case, change) in changes.into_iter().enumerate() {
        let mut settings = fine(&specimen);
        change(&mut settings);
        let tight = capped(devices.clone(), 2, specimen.cap_for(&devices, &settings, 3));
        let [parts, whole] = [&tight, &roomy].map(|engine| specimen.maps(engine, &settings));
        assert_eq!(all(&parts).count(), 3 * settings.groups as usize);
        for (parts, whole) in all(&parts).zip(all(&whole)) {
            let error = error(&parts.voxels, &whole.voxels);
            assert!(error < 1e-5, "case {case}: the maps differ by {error:.1e}");
        }
    }
}

fn a_bad_image_is_left_out_of_every_pass(devices: Devices) {
    let mut specimen = Specimen::noisy_of(32, 20);
    specimen.pixels[7 * 32 * 32] = f32::NAN;
    let (mut settings, images) = (fine(&specimen), specimen.images());
    let engine = capped(devices.clone(), 2, specimen.cap_for(&devices, &settings, 2));
    let stopped = specimen.job(&engine, &settings, &images).unwrap().run(&());
    assert!(matches!(stopped, Err(Error::BadImage { view: 7 })));

    settings.skip_bad = true;
    let (inserted, maps) = specimen
        .job(&engine, &settings, &images)
        .unwrap()
        .run(&())
        .unwrap();
    assert_eq!((inserted.views, inserted.skipped), (19, vec![7]));
    let expected = specimen.map_of(&settings, |view| view.image != 7);
    assert_same(&maps.unwrap().next().unwrap().unwrap().full, &expected);
}

fn what_cannot_fit_in_parts_is_refused_with_what_would(devices: Devices) {
    let specimen = Specimen::new(32, 4);
    let (mut settings, images) = (fine(&specimen), specimen.images());
    let gridding = Division::Gridding {
        iterations: 2,
        blob_radius: 1.9,
        blob_alpha: 15.0,
    };
    for (division, has_parts) in [(Division::Direct, true), (gridding, false)] {
        settings.method = Method::Trilinear(division);
        let mut cap = 1 << 10;
        let passes = loop {
            match specimen.job(&capped(devices.clone(), 2, Some(cap)), &settings, &images) {
                Ok(job) => break job.passes(),
                Err(Error::Memory(shortage)) => {
                    assert!(cap == 1 << 10, "{shortage}");
                    assert_eq!(shortage.place == Place::Host, devices == Devices::Cpu);
                    assert!(
                        shortage.to_string().ends_with("1.00 KiB is allowed"),
                        "{shortage}"
                    );
                    cap = shortage.needed_bytes;
                }
                Err(error) => panic!("{error}"),
            }
        };
        assert!(cap > 1 << 10 && (passes > 1) == has_parts);
    }
}

/// Whatever a recycled map held is overwritten, also where the next group is transformed ahead.
fn recycled_maps_change_nothing(devices: Devices) {
    let (specimen, engine) = (Specimen::noisy(), engine(devices));
    let (mut settings, images) = (specimen.settings(), specimen.images());
    (settings.halves, settings.groups) = (true, 4);
    let run = |spare_maps: usize| {
        let mut job = specimen.job(&engine, &settings, &images).unwrap();
        job.preallocate_maps(spare_maps);
        let mut maps = job.run(&()).unwrap().1.unwrap();
        for side in [settings.side, 3].repeat(spare_maps) {
            maps.recycle(Map {
                side,
                pixel_size_angstrom: 1.0,
                voxels: vec![f32::NAN; side.pow(3)],
            });
        }
        Vec::from_iter(maps.map(Result::ok))
    };
    let expected = run(0);
    assert!(
        expected
            .iter()
            .map(Option::is_some)
            .eq([true, true, true, false])
    );
    assert!(run(4) == expected && run(12) == expected);
}

#[test]
fn the_estimate_for_halves_has_room_for_three_maps() {
    let specimen = Specimen::new(8, 2);
    let (mut settings, images) = (Settings::new(256, PIXEL_SIZE), specimen.images());
    settings.max_radius = 2.0;
    let [one, three] = [false, true].map(|halves| {
        settings.halves = halves;
        let job = specimen.job(&engine(Devices::Cpu), &settings, &images);
        job.unwrap().needs().host_bytes / (4 << 24)
    });
    assert_eq!([one, three], [1, 3]);
}

#[test]
#[ignore = "needs a GPU"]
fn sums_too_large_for_the_gpu_stay_on_the_host() {
    let (mut specimen, devices) = (Specimen::noisy_of(32, 40), Devices::Gpus(vec![0]));
    let mut settings = fine(&specimen);
    settings.symmetry = PointGroup::named("C3").unwrap();
    specimen.pixels[35 * 32 * 32] = f32::NAN;
    let (images, (early, late)) = (specimen.images(), specimen.views.split_at(15));
    let mut sums = capped(devices, 2, Some(4 << 20))
        .accumulator(&settings)
        .unwrap();
    let plan = sums.plan(specimen.some(early), &images).unwrap();
    assert!(plan.passes() > 1 && plan.notices() == [Notice::SumsOnHost]);
    plan.run(&()).unwrap();
    assert_same(
        &sums.to_map().unwrap(),
        &specimen.map_of(&settings, |view| view.image < 15),
    );

    let stopped = sums.insert(specimen.some(late), &images);
    assert!(matches!(stopped, Err(Error::BadImage { view: 20 })));
    let missed = sums.missed().iter().filter(|&&view| view != 20);
    let missed = Vec::from_iter(missed.map(|&view| late[view]));
    sums.insert(specimen.some(&missed), &images).unwrap();
    let maps = sums.into_maps().next().unwrap().unwrap();
    assert_same(
        &maps.full,
        &specimen.map_of(&settings, |view| view.image != 35),
    );
}
