//! The GPU engine against the CPU engine.

use cumirror_fourier::*;

use crate::case::*;

#[test]
fn the_host_back_end_and_the_cpu_agree_over_many_batches_and_bricks() {
    assert_agree([cpu(), emulated()], [(6, 6, 4500), (30, 27, 40)]);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_and_cpu_agree_over_many_batches_and_bricks() {
    assert_agree([cpu(), gpu(false)], [(15, 15, 9001), (150, 141, 333)]);
}

/// Each size is that of the map, that of its images, and their number.
fn assert_agree(engines: [Engine; 2], sizes: [(usize, usize, usize); 2]) {
    for (side, image_side, count) in sizes {
        let mut case = Case::new(side, image_side, count);
        // As written with three decimals.
        case.views[9].rotation *= 1.001;
        let [on_cpu, on_gpu] = engines.each_ref().map(|engine| case.projector(engine));
        let images = case.images(&on_cpu);
        let volumes = [&on_gpu, &on_cpu].map(|projector| case.volume(projector, &images));
        let errors = [
            error(&case.images(&on_gpu), &images),
            error(&volumes[0], &volumes[1]),
        ];
        assert!(errors.iter().all(|&e| e < 2e-5), "{side}: {errors:?}");
        let [theirs, ours] = [on_cpu, on_gpu].map(|projector| {
            let weights = noise(images.len(), 5);
            let gradients = projector.pose_gradients(case.particles(), &weights);
            Vec::from_iter(gradients.unwrap().iter().flat_map(|one| one.shift_pixels))
        });
        assert!(error(&ours, &theirs) < 1e-4);
    }
}
