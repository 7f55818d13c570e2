//! The adjoint and the gradients of poses, against their definitions.

use cumirror_fourier::glam::{Mat3, Vec3};
use cumirror_fourier::*;

use crate::case::*;

on_each_engine!(
    the_adjoint_passes_the_dot_product_test,
    pose_gradients_match_finite_differences,
    the_adjoint_of_many_views_is_the_sum_of_its_pieces
);

fn the_adjoint_passes_the_dot_product_test(engine: &Engine) {
    let boxes = [(24, 24), (25, 25), (24, 17), (19, 30), (2, 2), (3, 5)];
    for ((side, image_side), (padding, reach)) in boxes
        .into_iter()
        .flat_map(|sides| [(2.0, 1.0), (1.0, 1.0), (1.3, 0.4)].map(|grid| (sides, grid)))
    {
        let mut case = Case::new(side, image_side, 15);
        case.settings.padding = padding;
        case.settings.max_radius = (reach * case.settings.max_radius).ceil();
        let projector = case.projector(engine);
        let images = case.images(&projector);
        // With the projections in it, the products are far from zero, and can be compared as they are.
        let scale = (dot(&images, &images) / images.len() as f64).sqrt() as f32;
        let other = Vec::from_iter(
            noise(images.len(), 3)
                .iter()
                .zip(&images)
                .map(|(noise, pixel)| 30.0 * scale * noise + pixel),
        );
        let [forward, back] = [
            dot(&images, &other),
            dot(&case.map.voxels, &case.volume(&projector, &other)),
        ];
        assert!(
            (forward / back - 1.0).abs() < 1e-5,
            "boxes {side} and {image_side}, padding {padding}: {forward} and {back}"
        );
    }
}

fn pose_gradients_match_finite_differences(engine: &Engine) {
    for (side, image_side) in [(20, 20), (21, 37)] {
        let mut case = Case::new(side, image_side, 46);
        // Slices along the axes lie on the kinks of the interpolation.
        case.views.drain(..6);
        // Pixels that cross the rim make the loss jump, so the map has nothing there.
        for (at, voxel) in case.map.voxels.iter_mut().enumerate() {
            let place = Vec3::from([at, at / side, at / side / side].map(|at| (at % side) as f32));
            let blob = |centre| (-place.distance_squared(centre) / 5.0).exp();
            *voxel = blob(Vec3::new(13.0, 9.0, 11.0)) - blob(Vec3::new(8.0, 7.0, 10.0));
        }
        let (projector, weights) = (case.projector(engine), noise(case.pixels(), 4));
        let gradients = projector
            .pose_gradients(case.particles(), &weights)
            .unwrap();
        let views = case.views.clone();
        let mut compare = |change: &dyn Fn(&mut View, f32), step: f32| {
            let [(ahead, after), (behind, before)] = [step, -step].map(|step| {
                case.views.clone_from(&views);
                case.views.iter_mut().for_each(|view| change(view, step));
                (case.views.clone(), case.images(&projector))
            });
            let pixels = image_side * image_side;
            let (predicted, found): (Vec<_>, Vec<_>) = (gradients.iter().enumerate())
                .map(|(at, gradient)| {
                    let (own, [a, b]) = (at * pixels..(at + 1) * pixels, [ahead[at], behind[at]]);
                    let turned = (a.rotation - b.rotation).to_cols_array();
                    let moved = [0, 1].map(|axis| a.shift_pixels[axis] - b.shift_pixels[axis]);
                    let predicted = dot(&gradient.rotation.to_cols_array(), &turned)
                        + dot(&gradient.shift_pixels, &moved);
                    let loss = |images: &[f32]| dot(&images[own.clone()], &weights[own.clone()]);
                    (predicted as f32, (loss(&after) - loss(&before)) as f32)
                })
                .unzip();
            // A step may cross a kink, so a few of the 40 views can be off.
            let scale = (dot(&found, &found) / found.len() as f64).sqrt() as f32;
            let is_off = |(a, b): &(&f32, &f32)| (*a - *b).abs() > 1e-2 * scale;
            let off = predicted.iter().zip(&found).filter(is_off).count();
            assert!(off <= 8, "box {side}: {predicted:?} and {found:?}");
        };
        for axis in Vec3::AXES {
            compare(
                &|view, angle| view.rotation *= Mat3::from_axis_angle(axis, angle),
                3e-4,
            );
        }
        for axis in 0..2 {
            compare(&|view, pixels| view.shift_pixels[axis] += pixels, 1e-2);
        }
    }
}

fn the_adjoint_of_many_views_is_the_sum_of_its_pieces(engine: &Engine) {
    let mut case = Case::new(15, 15, 9001);
    let projector = case.projector(engine);
    let images = case.images(&projector);
    let (whole, views) = (case.volume(&projector, &images), case.views.clone());
    let mut total = vec![0.0; whole.len()];
    for (views, images) in views.chunks(100).zip(images.chunks(100 * 15 * 15)) {
        case.views = views.to_vec();
        let piece = case.volume(&projector, images);
        (total.iter_mut().zip(piece)).for_each(|(sum, more)| *sum += more);
    }
    let error = error(&whole, &total);
    assert!(error < 5e-6, "{error:.1e}");
}
