//! The GPU engine's map against the CPU engine's, for each method and each option.

use std::sync::Arc;

use cumirror_fourier::settings::*;
use cumirror_fourier::symmetry::PointGroup;
use cumirror_fourier::*;

use crate::specimen::*;

macro_rules! cases {
    ($($name:ident),+ $(,)?) => {
        mod emulated {
            $(#[test] fn $name() { super::$name(&super::open(true, false)) })+
        }
        mod emulated_portable {
            $(#[test] fn $name() { super::$name(&super::open(true, true)) })+
        }
        mod gpu {
            $(#[test] #[ignore = "needs a GPU"] fn $name() { super::$name(&super::open(false, false)) })+
        }
        mod gpu_portable {
            $(#[test] #[ignore = "needs a GPU"] fn $name() { super::$name(&super::open(false, true)) })+
        }
    };
}

cases!(
    each_correction_of_the_ctf,
    each_method,
    blobs_of_any_width,
    the_ewald_sphere,
    symmetries,
    sizes_and_paddings,
    a_map_that_is_subtracted,
    more_views_than_one_round_marks,
);

fn open(emulated: bool, portable: bool) -> Engine {
    let mut options = Options::default();
    (options.devices, options.threads) = (Devices::Gpus(vec![0]), 2);
    (options.emulate_gpus, options.portable_kernels) = (emulated, portable);
    Engine::with_options(&options).unwrap()
}

/// Noisy images with shifts, weights and a plain CTF, and settings that correct that.
fn with_ctf(side: usize, count: u32) -> (Specimen, Settings) {
    let (mut specimen, mut random) = (Specimen::noisy_of(side, count), fastrand::Rng::with_seed(2));
    for view in &mut specimen.views {
        view.shift_pixels = [(); 2].map(|()| 4.0 * random.f32() - 2.0);
        (view.weight, view.ctf) = (0.5 + random.f32(), Ctf::new(2000.0 + 3000.0 * random.f32()));
        (view.ctf.defocus_v_angstrom, view.ctf.defocus_angle_radians) = (3000.0, random.f32());
    }
    let mut settings = specimen.settings();
    settings.ctf = Some(CtfCorrection::FULL);
    (specimen, settings)
}

/// The same with envelopes, and with every other view in an optics group that has every fault.
fn with_every_fault() -> (Specimen, Settings) {
    let (mut specimen, settings) = with_ctf(16, 60);
    let mut faulty = Optics::ideal(16, 1.1 * PIXEL_SIZE);
    faulty.magnification = [[1.03, 0.04], [-0.01, 0.96]];
    (faulty.even_zernike, faulty.odd_zernike) =
        (vec![0.3, 4.0, -3.0, 5.0], vec![0.8, -1.1, 25.0, 3.0]);
    specimen.optics.push(faulty);
    for view in &mut specimen.views {
        (
            view.optics,
            view.ctf.scale,
            view.ctf.b_factor_square_angstrom,
        ) = (view.image % 2, 0.9, 30.0);
        view.dose.electrons_per_square_angstrom = (view.image % 3) as f32;
    }
    (specimen, settings)
}

#[track_caller]
fn assert_agrees(engine: &Engine, specimen: &Specimen, settings: &Settings, tolerance: f64) {
    let (ours, expected) = (
        specimen.maps(engine, settings),
        specimen.map_of(settings, |_| true),
    );
    let error = error(&ours[0].full.voxels, &expected.voxels);
    assert!(
        error < tolerance,
        "{error:.1e} from the CPU's map with {settings:?}"
    );
}

/// A GPU's sines are good to 10⁻⁶, and dividing by small weights magnifies that.
const WITH_CTF: f64 = 1e-4;

fn each_correction_of_the_ctf(engine: &Engine) {
    let (plain, settings) = with_ctf(16, 60);
    assert_agrees(engine, &plain, &settings, WITH_CTF);
    let (mut specimen, mut settings) = with_every_fault();
    let weighted = |phases, intact_first_peak| CtfCorrection::Weighted {
        phases,
        intact_first_peak,
    };
    let inverted = |phase_flipped| CtfCorrection::Inverted {
        phase_flipped,
        min_ctf: 0.1,
    };
    for correction in [
        weighted(Phases::Correct, true),
        weighted(Phases::AlreadyFlipped, false),
        weighted(Phases::FlipOnly, false),
        inverted(false),
        inverted(true),
    ] {
        settings.ctf = Some(correction);
        assert_agrees(engine, &specimen, &settings, WITH_CTF);
    }
    (specimen.optics[1].premultiplied, settings.ctf) = (true, Some(CtfCorrection::FULL));
    assert_agrees(engine, &specimen, &settings, WITH_CTF);
}

fn each_method(engine: &Engine) {
    let (specimen, mut settings) = with_every_fault();
    let gridding = Division::Gridding {
        iterations: 3,
        blob_radius: 1.9,
        blob_alpha: 15.0,
    };
    for method in [
        Method::Trilinear(gridding),
        Method::Blob(Blob::default()),
        Method::Fast(Blob::default()),
    ] {
        settings.method = method;
        assert_agrees(engine, &specimen, &settings, WITH_CTF);
    }
}

/// Without a taper, the pixels at a blob's edge show in the map. The shear tilts that edge.
fn blobs_of_any_width(engine: &Engine) {
    let mut specimen = Specimen::noisy();
    specimen.optics[0].magnification = [[1.2, 0.3], [0.1, 0.8]];
    for radius in [1.0, 1.4, 2.0, 3.3, 8.0] {
        let mut settings = specimen.settings();
        settings.method = Method::Blob(Blob {
            radius,
            order: 2,
            alpha: 0.0,
            ..Blob::default()
        });
        assert_agrees(engine, &specimen, &settings, 1e-3);
    }
}

fn the_ewald_sphere(engine: &Engine) {
    let (mut specimen, mut settings) = with_every_fault();
    // Slow electrons curve the sphere enough for it to show in so small a box.
    specimen
        .views
        .iter_mut()
        .for_each(|view| view.ctf.voltage_kilovolts = 20.0);
    for (mask, sectors, weighting) in [(false, 1, false), (true, 1, true), (true, 3, false)] {
        settings.ewald = Some(Ewald {
            diameter_angstrom: 24.0,
            mask,
            mask_edge_pixels: 2,
            sectors,
            weighting,
            reverse_curvature: sectors == 3,
        });
        assert_agrees(engine, &specimen, &settings, WITH_CTF);
    }
}

fn symmetries(engine: &Engine) {
    let specimen = Specimen::noisy_of(16, 30);
    let mut settings = specimen.settings();
    for (group, method) in [
        ("D3", settings.method),
        ("I", settings.method),
        ("C5", Method::Fast(Blob::default())),
    ] {
        (settings.symmetry, settings.method) = (PointGroup::named(group).unwrap(), method);
        assert_agrees(engine, &specimen, &settings, 2e-5);
    }
    let mut settings = specimen.settings();
    settings.helix = Some(Helix {
        asymmetric_units: 3,
        rise_angstrom: 4.7,
        twist_degrees: 22.0,
    });
    assert_agrees(engine, &specimen, &settings, 2e-5);
}

fn sizes_and_paddings(engine: &Engine) {
    for (side, padding, max_radius) in [(15, 2.0, 7.0), (22, 1.0, 11.0), (18, 1.5, 5.5)] {
        let specimen = Specimen::noisy_of(side, 60);
        let mut settings = specimen.settings();
        (settings.padding, settings.max_radius) = (padding, max_radius);
        settings.fsc = Some(Vec::from_iter(
            (0..=side / 2).map(|shell| 0.99 - 0.05 * shell as f64),
        ));
        assert_agrees(engine, &specimen, &settings, 2e-5);
    }
}

fn a_map_that_is_subtracted(engine: &Engine) {
    let (specimen, mut settings) = with_ctf(16, 60);
    let voxels = specimen.truth();
    settings.subtract = Some(Arc::new(Map {
        side: 16,
        pixel_size_angstrom: PIXEL_SIZE,
        voxels,
    }));
    assert_agrees(engine, &specimen, &settings, WITH_CTF);
}

/// Symmetry gives each image several views, and so many make the warps of a block share each brick.
fn more_views_than_one_round_marks(engine: &Engine) {
    let specimen = Specimen::noisy_of(6, 900);
    let mut settings = specimen.settings();
    settings.symmetry = PointGroup::named("C5").unwrap();
    settings.method = Method::Fast(Blob {
        image_padding: 1.0,
        ..Blob::default()
    });
    assert_agrees(engine, &specimen, &settings, 2e-5);
}
