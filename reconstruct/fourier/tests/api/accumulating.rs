//! What an accumulator's maps are, however its views arrive.

use std::sync::{Barrier, Mutex};

use cumirror_fourier::half::f16;
use cumirror_fourier::settings::{Blob, CtfCorrection, Method};
use cumirror_fourier::symmetry::PointGroup;
use cumirror_fourier::*;

use crate::specimen::*;

tests_on_both!(
    blobs_keep_the_grey_scale_from_box_32_up,
    a_map_grows_with_each_insertion,
    groups_and_halves_equal_their_own_runs,
    only_the_full_map_is_damped,
    half_floats_give_the_map_of_their_values,
    a_dose_damps_the_ctf,
    two_engines_and_two_accumulators_work_at_once,
    ranks_add_up_to_one_process,
    subsets_are_inserted_within_a_pool_of_one_thread,
    ranks_agree_on_their_passes,
);

fn map(engine: &Engine, specimen: &Specimen, settings: &Settings) -> Map {
    let mut sums = engine.accumulator(settings).unwrap();
    sums.insert(specimen.particles(), &specimen.images())
        .unwrap();
    sums.to_map().unwrap()
}

fn blobs_keep_the_grey_scale_from_box_32_up(devices: Devices) {
    let engine = engine(devices);
    for side in [32, 41] {
        let specimen = Specimen::new(side, 500);
        let (mut settings, truth) = (specimen.settings(), specimen.truth());
        for method in [Method::Blob(Blob::default()), Method::Fast(Blob::default())] {
            settings.method = method;
            let voxels = map(&engine, &specimen, &settings).voxels;
            let (gain, error) = (
                dot(&voxels, &truth) / dot(&truth, &truth),
                error(&voxels, &truth),
            );
            println!("box {side}, {method:?}: gain {gain:.4}, error {error:.4}");
            assert!((gain - 1.0).abs() < 0.01 && error < 0.03);
        }
    }
}

fn a_map_grows_with_each_insertion(devices: Devices) {
    let (specimen, engine) = (Specimen::noisy(), engine(devices));
    let mut settings = specimen.settings();
    settings.symmetry = PointGroup::named("C3").unwrap();
    for method in [settings.method, Method::Fast(Blob::default())] {
        settings.method = method;
        let mut sums = engine.accumulator(&settings).unwrap();
        assert!(matches!(sums.to_map(), Err(Error::Empty)));
        for part in [0..50, 50..50, 50..51, 51..120] {
            let views = &specimen.views[part.clone()];
            let inserted = sums
                .insert(specimen.some(views), &specimen.images())
                .unwrap();
            assert_eq!(
                (inserted.views, sums.views(0)),
                (part.len(), part.end as u64)
            );
            let so_far = specimen.map_of(&settings, |view| (view.image as usize) < part.end);
            assert_same(&sums.to_map().unwrap(), &so_far);
        }
    }
}

fn groups_and_halves_equal_their_own_runs(devices: Devices) {
    let (mut specimen, engine) = (Specimen::noisy(), engine(devices));
    // Group 1 stays empty, and each image of group 0 is seen a second time in group 3.
    specimen.views.retain(|view| view.group != 1);
    for mut view in specimen
        .views
        .clone()
        .into_iter()
        .filter(|view| view.group == 0)
    {
        (view.group, view.rotation) = (3, view.rotation.transpose());
        specimen.views.push(view);
    }
    let mut settings = specimen.settings();
    (settings.groups, settings.halves) = (4, true);
    for method in [settings.method, Method::Blob(Blob::default())] {
        settings.method = method;
        let expected = |groups: &[u32], half: Option<u8>| {
            specimen.map_of(&settings, |view| {
                groups.contains(&view.group) && half.is_none_or(|half| half == view.half)
            })
        };
        let (particles, images) = (specimen.particles(), specimen.images());
        assert!(
            engine
                .groups_that_fit(&settings, particles, &images)
                .unwrap()
                > 4
        );
        let mut sums = engine.accumulator(&settings).unwrap();
        sums.insert(particles, &images).unwrap();
        assert_same(
            &sums.to_map_of(&[0, 3], Some(1)).unwrap(),
            &expected(&[0, 3], Some(1)),
        );
        sums.add_group(0, 2).unwrap();
        assert_eq!([0, 1, 2, 3].map(|group| sums.views(group)), [40, 0, 80, 40]);

        for (maps, groups) in sums.into_maps().zip([&[0][..], &[], &[0, 2], &[3]]) {
            if groups.is_empty() {
                assert!(matches!(maps, Err(Error::Empty)));
                continue;
            }
            let maps = maps.unwrap();
            assert_same(&maps.full, &expected(groups, None));
            for (map, half) in maps.halves.unwrap().iter().zip(0..) {
                assert_same(map, &expected(groups, Some(half)));
            }
        }
    }
}

fn only_the_full_map_is_damped(devices: Devices) {
    let specimen = Specimen::noisy();
    let (plain, mut settings) = (specimen.settings(), specimen.settings());
    (settings.halves, settings.fsc) = (true, Some(vec![0.1; 9]));
    let mut sums = engine(devices).accumulator(&settings).unwrap();
    sums.insert(specimen.particles(), &specimen.images())
        .unwrap();
    let first = specimen.map_of(&plain, |view| view.half == 0);
    assert_same(&sums.to_map_of(&[0], Some(0)).unwrap(), &first);
    let maps = sums.into_maps().next().unwrap().unwrap();
    assert_same(&maps.halves.unwrap()[0], &first);
    assert!(error(&maps.full.voxels, &specimen.map_of(&plain, |_| true).voxels) > 0.3);
}

fn half_floats_give_the_map_of_their_values(devices: Devices) {
    let mut specimen = Specimen::noisy();
    let halves = Vec::from_iter(specimen.pixels.iter().copied().map(f16::from_f32));
    specimen.pixels = halves.iter().map(|pixel| pixel.to_f32()).collect();
    let mut sums = engine(devices).accumulator(&specimen.settings()).unwrap();
    sums.insert(
        specimen.particles(),
        &Images::from_f16(&halves, 16).unwrap(),
    )
    .unwrap();
    assert_same(
        &sums.to_map().unwrap(),
        &specimen.map_of(sums.settings(), |_| true),
    );
}

/// Every image is one wave along x, seen down z, and the CTF is the dose's envelope alone. At
/// padding 1 the wave lands on one grid point, so the map is raised by just that factor.
fn a_dose_damps_the_ctf(devices: Devices) {
    let (engine, mut specimen) = (engine(devices), Specimen::new(16, 1));
    let mut settings = specimen.settings();
    (settings.ctf, settings.padding) = (Some(CtfCorrection::FULL), 1.0);
    specimen.views[0].rotation = glam::Mat3::IDENTITY;
    specimen.views[0].ctf = Ctf {
        amplitude_contrast: 1.0,
        spherical_aberration_mm: 0.0,
        ..Ctf::new(0.0)
    };
    for cycles in [1.0, 6.0] {
        let wave =
            |index: usize| (std::f64::consts::TAU * cycles * index as f64 / 16.0).cos() as f32;
        specimen.pixels = (0..256).map(wave).collect();
        let [fresh, exposed] = [0.0, 20.0].map(|dose| {
            specimen.views[0].dose.electrons_per_square_angstrom = dose;
            map(&engine, &specimen, &settings).voxels
        });
        let frequency: f64 = cycles / (16.0 * PIXEL_SIZE);
        let envelope = (-20.0 / (2.0 * (0.245 * frequency.powf(-1.665) + 2.81))).exp();
        approx::assert_relative_eq!(
            dot(&fresh, &fresh) / dot(&exposed, &fresh),
            envelope,
            max_relative = 1e-4
        );
    }
}

fn two_engines_and_two_accumulators_work_at_once(devices: Devices) {
    let specimen = Specimen::noisy();
    let (one, other) = (engine_of(devices.clone(), 1), engine_of(devices, 3));
    assert_eq!(
        (one.install(rayon::current_num_threads), other.threads()),
        (1, 3)
    );
    let expected = specimen.map_of(&specimen.settings(), |_| true);
    let check =
        |engine: &Engine| assert_same(&map(engine, &specimen, &specimen.settings()), &expected);
    std::thread::scope(|scope| {
        for engine in [&one, &one, &other, &other] {
            scope.spawn(|| (0..3).for_each(|_| check(engine)));
        }
    });
    one.install(|| check(&one));
}

/// Two ranks that are threads.
struct Pair<'a> {
    rank: usize,
    meeting: &'a Barrier,
    post: &'a Mutex<[Vec<u32>; 2]>,
}

impl Ranks for Pair<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        2
    }

    fn sum(&self, values: &mut [f32]) {
        let all = self.gather(values.iter().map(|value| value.to_bits()).collect());
        let (first, second) = all.split_at(values.len());
        for (value, (&a, &b)) in values.iter_mut().zip(first.iter().zip(second)) {
            *value = f32::from_bits(a) + f32::from_bits(b);
        }
    }

    fn gather(&self, values: Vec<u32>) -> Vec<u32> {
        self.post.lock().unwrap()[self.rank] = values;
        self.meeting.wait();
        let all = self.post.lock().unwrap().concat();
        self.meeting.wait();
        all
    }
}

fn ranks_add_up_to_one_process(devices: Devices) {
    let (specimen, meeting, post) = (Specimen::noisy(), &Barrier::new(2), &Mutex::default());
    let run = |rank, devices| {
        let (ranks, images) = (
            Pair {
                rank,
                meeting,
                post,
            },
            specimen.images(),
        );
        let mut sums = engine(devices).accumulator(&specimen.settings()).unwrap();
        let plan = sums
            .plan_share(specimen.particles(), &images, &ranks)
            .unwrap();
        assert_eq!(plan.run(&()).unwrap().views, 60);
        sums.sum_over(&ranks).unwrap()
    };
    let mut total = std::thread::scope(|scope| {
        scope.spawn(|| assert!(run(1, Devices::Cpu).is_none()));
        run(0, devices).unwrap()
    });
    assert_eq!(total.views(0), 120);
    assert_same(
        &total.to_map().unwrap(),
        &specimen.map_of(total.settings(), |_| true),
    );
}

fn ranks_agree_on_their_passes(devices: Devices) {
    let (specimen, meeting, post) = (
        Specimen::noisy_of(32, 40),
        &Barrier::new(2),
        &Mutex::default(),
    );
    let mut settings = specimen.settings();
    (settings.halves, settings.padding) = (true, 3.0);
    let cap = specimen.cap_for(&Devices::Cpu, &settings, 3);
    let run = |rank, engine: Engine| {
        let (ranks, images) = (
            Pair {
                rank,
                meeting,
                post,
            },
            specimen.images(),
        );
        let job = engine
            .reconstruction(&settings, specimen.particles(), &images, &ranks)
            .unwrap();
        assert!(job.passes() > 1);
        job.run(&()).unwrap().1
    };
    let mut maps = std::thread::scope(|scope| {
        scope.spawn(|| assert!(run(1, capped(Devices::Cpu, 1, cap)).is_none()));
        run(0, engine(devices)).unwrap()
    });
    assert_eq!(maps.views(0), 40);
    assert_same(
        &maps.next().unwrap().unwrap().full,
        &specimen.map_of(&settings, |_| true),
    );
}

fn subsets_are_inserted_within_a_pool_of_one_thread(devices: Devices) {
    let (specimen, engine) = (Specimen::noisy(), engine_of(devices, 1));
    let mut settings = specimen.settings();
    settings.halves = true;
    let (sums, _) = engine.install(|| {
        let (sums, images) = (engine.accumulator(&settings).unwrap(), specimen.images());
        sums.insert_subsets(
            specimen.particles(),
            &images,
            None,
            &Default::default(),
            &(),
            &(),
        )
        .unwrap()
    });
    assert_same(
        &sums.unwrap().to_map().unwrap(),
        &specimen.map_of(&settings, |_| true),
    );
}
