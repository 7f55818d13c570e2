//! What the images show.

use cumirror_fourier::glam::{Mat3, Vec2, Vec3};
use cumirror_fourier::settings::CtfCorrection;
use cumirror_fourier::*;

use crate::case::*;

on_each_engine!(
    a_blob_lands_where_its_pose_puts_it,
    a_wider_box_holds_the_same_pixels,
    the_state_of_the_images_is_obeyed_both_ways,
    the_ewald_correction_takes_the_images_own_pixel_size
);

fn a_blob_lands_where_its_pose_puts_it(engine: &Engine) {
    let (centre, width) = (Vec3::new(3.0, -2.0, 1.5), 2.0_f32);
    let from_centre = |at: usize, side: usize| (at % side) as f32 - (side / 2) as f32;
    for side in [32, 33] {
        let mut case = Case::new(side, side, 20);
        (case.settings.ctf, case.settings.padding) = (None, 4.0);
        case.optics[1] = case.optics[0].clone();
        for (at, voxel) in case.map.voxels.iter_mut().enumerate() {
            let place =
                Vec3::from([at, at / side, at / side / side].map(|at| from_centre(at, side)));
            *voxel = (-place.distance_squared(centre) / (2.0 * width * width)).exp();
        }
        let exact = case.views.iter().flat_map(|view| {
            let centre = (view.rotation * centre).truncate() - Vec2::from(view.shift_pixels);
            (0..side * side).map(move |at| {
                let place = Vec2::from([at, at / side].map(|at| from_centre(at, side)));
                width
                    * std::f32::consts::TAU.sqrt()
                    * (-place.distance_squared(centre) / (2.0 * width * width)).exp()
            })
        });
        let error = error(
            &case.images(&case.projector(engine)),
            &Vec::from_iter(exact),
        );
        assert!(error < 5e-3, "box {side}: {error}");
    }
}

/// A Gaussian near the centre of a box.
fn gaussian(side: usize) -> Map {
    let voxel = |at: usize| {
        let place = [at % side, at / side % side, at / (side * side)].map(|index| index as f32);
        (-(Vec3::from(place) - (side / 2) as f32 - Vec3::X).length_squared() / 8.0).exp()
    };
    Map {
        side,
        pixel_size_angstrom: 1.5,
        voxels: (0..side.pow(3)).map(voxel).collect(),
    }
}

fn a_wider_box_holds_the_same_pixels(engine: &Engine) {
    let projector = engine
        .projector(&gaussian(24), &Settings::new(24, 1.5))
        .unwrap();
    let peak = |side: usize, pixel_size| {
        let (views, optics) = (
            [View::new(0, Mat3::IDENTITY)],
            [Optics::ideal(side, pixel_size)],
        );
        let mut image = vec![0.0; side * side];
        projector
            .project(Particles::new(&views, &optics), &mut image)
            .unwrap();
        image[side / 2 * (side + 1)]
    };
    for (side, pixel_size) in [(32, 1.5), (20, 1.5), (24, 1.2)] {
        approx::assert_relative_eq!(peak(side, pixel_size), peak(24, 1.5), max_relative = 0.02);
    }
}

fn map_of(engine: &Engine, case: &Case, images: &[f32]) -> Result<Vec<f32>> {
    let mut sums = engine.accumulator(&case.settings)?;
    sums.insert(case.particles(), &Images::new(images, case.optics[0].side)?)?;
    Ok(sums.to_map()?.voxels)
}

/// Ideal optics, and an image of its own for each view.
fn plain_case(side: usize, count: usize) -> Case {
    let mut case = Case::new(side, side, count);
    case.optics[1] = case.optics[0].clone();
    (case.views.iter_mut().zip(0..)).for_each(|(view, image)| view.image = image);
    case
}

fn the_state_of_the_images_is_obeyed_both_ways(engine: &Engine) {
    let run = |change: &dyn Fn(&mut Case)| {
        let mut case = plain_case(16, 60);
        change(&mut case);
        let images = case.images(&case.projector(engine));
        (map_of(engine, &case, &images).unwrap(), images)
    };
    let assert_same = |marked: (Vec<f32>, Vec<f32>), told: (Vec<f32>, Vec<f32>)| {
        assert!(error(&marked.0, &told.0) < 1e-4 && error(&marked.1, &told.1) < 1e-5);
    };
    let mark = |state: fn(&mut Optics)| run(&|case| case.optics.iter_mut().for_each(state));
    let flipped = CtfCorrection::Weighted {
        phases: settings::Phases::AlreadyFlipped,
        intact_first_peak: false,
    };
    assert_same(
        mark(|optics| optics.phase_flipped = true),
        run(&|case| case.settings.ctf = Some(flipped)),
    );
    assert_same(
        mark(|optics| optics.ctf_corrected = true),
        run(&|case| case.settings.ctf = None),
    );
    let (map, mut images) = run(&|_| ());
    let second_group = images.chunks_mut(16 * 16).skip(1).step_by(2);
    second_group.flatten().for_each(|pixel| *pixel = -*pixel);
    assert_same(
        run(&|case| case.optics[1].contrast_inverted = true),
        (map, images.clone()),
    );

    let mut mixed = plain_case(16, 60);
    mixed.optics[1].phase_flipped = true;
    assert!(matches!(
        map_of(engine, &mixed, &images),
        Err(Error::Optics { group: 1, .. })
    ));
}

fn the_ewald_correction_takes_the_images_own_pixel_size(engine: &Engine) {
    let mut case = plain_case(24, 400);
    case.map = gaussian(24);
    case.views
        .iter_mut()
        .for_each(|view| view.shift_pixels = [0.0; 2]);
    let images = case.images(&case.projector(engine));
    case.settings = Settings::new(18, 2.0);
    case.settings.ctf = Some(CtfCorrection::FULL);
    let flat = map_of(engine, &case, &images).unwrap();
    case.settings.ewald = Some(settings::Ewald {
        diameter_angstrom: 32.0,
        mask: true,
        mask_edge_pixels: 2,
        sectors: 2,
        weighting: false,
        reverse_curvature: false,
    });
    let curved = map_of(engine, &case, &images).unwrap();
    let correlation = dot(&flat, &curved) / (dot(&flat, &flat) * dot(&curved, &curved)).sqrt();
    assert!(correlation > 0.995, "{correlation}");
}
