//! How a projector is called.

use cumirror_fourier::cumirror::{DeviceOnly, Mirrored};
use cumirror_fourier::*;
use rayon::prelude::*;

use crate::case::*;

on_each_engine!(
    calls_from_many_threads_give_the_images_of_one,
    a_loaded_map_replaces_the_last,
    wrong_arguments_are_named
);

fn calls_from_many_threads_give_the_images_of_one(engine: &Engine) {
    let case = Case::new(16, 16, 41);
    let projector = case.projector(engine);
    let mut images = vec![f32::NAN; case.pixels()];
    let calls = case.views.par_iter().zip(images.par_chunks_mut(16 * 16));
    engine.install(|| {
        calls.for_each(|(view, image)| {
            projector
                .project(Particles::new(&[*view], &case.optics), image)
                .unwrap()
        });
    });
    assert!(error(&images, &case.images(&projector)) < 1e-6);
}

fn a_loaded_map_replaces_the_last(engine: &Engine) {
    let mut case = Case::new(20, 20, 9);
    case.settings.max_radius = 4.0;
    let mut projector = engine.empty_projector(&case.settings).unwrap();
    assert!(case.images(&projector).iter().all(|&pixel| pixel == 0.0));
    projector.load(&noise(20 * 20 * 20, 7)).unwrap();
    projector.load(&case.map.voxels).unwrap();
    assert_eq!(
        case.images(&projector),
        case.images(&case.projector(engine))
    );
    let nothing = Particles::new(&[], &case.optics);
    projector
        .adjoint(nothing, &Vec::new(), &mut case.map.voxels)
        .unwrap();
    assert!(case.map.voxels.iter().all(|&voxel| voxel == 0.0));
}

fn wrong_arguments_are_named(engine: &Engine) {
    let mut case = Case::new(16, 16, 4);
    let (projector, mut images) = (case.projector(engine), vec![0.0; case.pixels()]);
    let says = |outcome: Result<()>, words: &str| {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    };
    says(
        projector.project(case.particles(), &mut images[1..]),
        "`images` has 1023 values",
    );
    says(
        projector.adjoint(case.particles(), &images, &mut vec![0.0; 5]),
        "`volume` has 5 values",
    );
    says(
        engine
            .projector(&case.map, &Settings::new(16, 2.0))
            .map(drop),
        "`map` must have",
    );
    says(
        engine.empty_projector(&Settings::new(4096, 2.0)).map(drop),
        "memory",
    );
    case.optics[1].side = 18;
    says(
        projector.project(case.particles(), &mut images),
        "view 1: `optics` has images of 18 pixels",
    );
    case.views[2].rotation *= 2.0;
    says(
        projector.project(case.particles(), &mut images),
        "view 2: `rotation`",
    );
}

#[test]
fn the_host_back_ends_memory_is_used_in_place() {
    device_memory_is_used_in_place(&emulated());
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_memory_is_used_in_place() {
    device_memory_is_used_in_place(&gpu(false));
}

fn device_memory_is_used_in_place(engine: &Engine) {
    let (case, context) = (Case::new(21, 21, 77), engine.contexts().next().unwrap());
    let mut projector = engine.empty_projector(&case.settings).unwrap();
    let mut volume = Mirrored::new(context, &case.map.voxels).unwrap();
    let mut images = Mirrored::new(context, &DeviceOnly::new(case.pixels())).unwrap();
    projector.load(&volume).unwrap();
    let before = context.statistics().downloaded_bytes;
    projector.project(case.particles(), &mut images).unwrap();
    projector
        .adjoint(case.particles(), &images, &mut volume)
        .unwrap();
    assert_eq!(context.statistics().downloaded_bytes, before);
    volume.copy_to_host(&context.stream().unwrap()).unwrap();
    assert!(
        error(
            volume.host().unwrap(),
            &case.volume(&projector, &case.images(&projector))
        ) < 1e-6
    );

    let elsewhere = case
        .projector(&cpu())
        .project(case.particles(), &mut images);
    assert!(matches!(elsewhere, Err(Error::ImagesElsewhere)));
}
