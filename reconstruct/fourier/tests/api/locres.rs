//! Local resolution, and the map that is filtered to it.

use approx::assert_relative_eq;
use cumirror_fourier::fsc::{Comparison, Fsc};
use cumirror_fourier::locres::{LocalPlan, LocalResolution, Windowing};
use cumirror_fourier::sharpen::{BFactor, Sharpened, Sharpening};
use cumirror_fourier::{Devices, Engine, Error, Map, Observer, Options};

use crate::halves::Grid;

tests_on_both!(
    a_known_resolution_is_found_in_each_place,
    noise_has_no_resolution,
    halves_without_noise_are_only_sharpened,
    an_observer_can_stop_it,
);

fn try_measure(
    engine: &Engine,
    halves: &[Map; 2],
    b_factor: f64,
    observer: &dyn Observer,
) -> Result<LocalResolution, Error> {
    let fsc = Fsc::new(halves.each_ref(), None, &Comparison::default())?;
    let plan = LocalPlan::new(
        halves[0].side,
        halves[0].pixel_size_angstrom,
        &Windowing::default(),
    )?;
    plan.run(
        engine,
        halves.each_ref(),
        &fsc,
        &Sharpening::default(),
        b_factor,
        observer,
    )
}

fn measure(devices: Devices, halves: &[Map; 2], b_factor: f64) -> LocalResolution {
    try_measure(&crate::specimen::engine(devices), halves, b_factor, &()).unwrap()
}

fn distance(ours: &Map, truth: &Map, region: &Map) -> f32 {
    let inside = (0..ours.voxels.len()).filter(|&at| region.voxels[at] > 0.0);
    let [error, size] = inside.fold([0.0; 2], |[error, size], at| {
        let (ours, truth) = (ours.voxels[at], truth.voxels[at]);
        [error + (ours - truth).powi(2), size + truth * truth]
    });
    f32::sqrt(error / size)
}

const SMALL: Grid = Grid {
    side: 45,
    pixel_size_angstrom: 2.5,
};

fn a_known_resolution_is_found_in_each_place(devices: Devices) {
    let grid = Grid {
        side: 96,
        pixel_size_angstrom: 2.5,
    };
    // 6 Å at negative x and 11 Å at positive x, with no signal at positive z.
    let [fine, coarse] = [6.0, 11.0].map(|angstrom| grid.signal(1, |_| angstrom));
    let signal = grid.map(|index, place| match place.x < 0.0 {
        _ if place.z > 0.0 => 0.0,
        true => fine.voxels[index],
        false => coarse.voxels[index],
    });
    let halves = grid.halves(&signal, 1);
    let local = measure(devices, &halves, 0.0);
    let region =
        |x: f64, z: f64| grid.map(|_, place| f32::from(place.distance([x, 0.0, z].into()) < 20.0));
    for (x, z, angstrom) in [(-60.0, -60.0, 6.0), (60.0, -60.0, 11.0), (0.0, 85.0, 50.0)] {
        let spread = local.spread(Some(&region(x, z))).unwrap().unwrap();
        assert_relative_eq!(spread.median_angstrom, angstrom, max_relative = 0.07);
    }
    assert_eq!(
        [local.resolution.voxels[0], local.filtered.voxels[0]],
        [0.0; 2]
    );

    // In the coarse part, its own filter comes closer to the truth than the whole map's.
    let fsc = Fsc::new(halves.each_ref(), None, &Comparison::default()).unwrap();
    let mut sharpening = Sharpening::default();
    sharpening.b_factor = BFactor::Given(0.0);
    let whole = Sharpened::new(halves.each_ref(), &fsc, &sharpening)
        .unwrap()
        .map;
    let [own, common] =
        [&local.filtered, &whole].map(|map| distance(map, &signal, &region(60.0, -60.0)));
    assert!(own < 0.6 * common, "{own} against {common}");
}

fn noise_has_no_resolution(devices: Devices) {
    for seed in 0..3 {
        // The offset is common to both, and a window spreads it into the first shells.
        let halves = SMALL.halves(&SMALL.map(|_, _| seed as f32), seed);
        let local = measure(devices.clone(), &halves, 0.0);
        assert!(
            local
                .windows
                .iter()
                .all(|window| window.resolution_angstrom.is_none())
        );
        assert_eq!(local.spread(None).unwrap(), None);
        assert!((local.resolution.voxels.iter()).all(|&voxel| voxel == 0.0 || voxel > 49.99));
    }
}

fn halves_without_noise_are_only_sharpened(devices: Devices) {
    let signal = SMALL.signal(2, |_| 9.0);
    let halves = [signal.clone(), signal];
    let local = measure(devices, &halves, -100.0);
    let spread = local.spread(None).unwrap().unwrap();
    assert_relative_eq!(
        spread.range_angstrom[1],
        45.0 * 2.5 / 22.0,
        max_relative = 1e-5
    );

    let fsc = Fsc::new(halves.each_ref(), None, &Comparison::default()).unwrap();
    let mut sharpening = Sharpening::default();
    sharpening.b_factor = BFactor::Given(-100.0);
    let whole = Sharpened::new(halves.each_ref(), &fsc, &sharpening)
        .unwrap()
        .map;
    assert!(distance(&local.filtered, &whole, &local.resolution) < 1e-3);
}

fn an_observer_can_stop_it(devices: Devices) {
    struct Stop;
    impl Observer for Stop {
        fn is_cancelled(&self) -> bool {
            true
        }
    }
    let halves = [1, 2].map(|seed| SMALL.noise(seed));
    let result = try_measure(&crate::specimen::engine(devices), &halves, 0.0, &Stop);
    assert!(matches!(result, Err(Error::Cancelled)));
}

#[test]
fn the_threads_do_not_change_a_bit() {
    let halves = SMALL.halves(&SMALL.signal(3, |_| 8.0), 3);
    let [one, three] = [1, 3].map(|threads| {
        let mut options = Options::default();
        (options.devices, options.threads) = (Devices::Cpu, threads);
        try_measure(
            &Engine::with_options(&options).unwrap(),
            &halves,
            -50.0,
            &(),
        )
        .unwrap()
    });
    assert!(one.resolution == three.resolution && one.filtered == three.filtered);
}

#[test]
fn windows_that_cannot_be_used_are_refused() {
    for (side, pixel_size, sampling, words) in [
        (32, 1.5, 25.0, "the box, of 48 Å, is too small"),
        (64, 1.0, 25.0, "the box, of 64 Å, is too small"),
        (64, 1.0, 1e300, "is too small"),
        (64, 60.0, 25.0, "less than half a pixel"),
        (64, 30.0, 25.0, "a single voxel"),
        (1024, 1.0, 2.0, "more than 1000000"),
        (64, 1.0, f64::NAN, "must be positive"),
    ] {
        let mut windowing = Windowing::default();
        windowing.sampling_angstrom = sampling;
        let message = LocalPlan::new(side, pixel_size, &windowing)
            .unwrap_err()
            .to_string();
        assert!(message.contains(words), "{message}");
    }
}
