//! What only the GPU engine can show.

use std::sync::Mutex;

use cumirror_fourier::cumirror::Mirrored;
use cumirror_fourier::half::f16;
use cumirror_fourier::*;

use crate::specimen::*;

#[test]
fn on_the_host_back_end() {
    images_on_the_device_are_used_in_place(emulated(1));
    two_devices_take_several_insertions(emulated(2));
}

#[test]
#[ignore = "needs a GPU"]
fn on_one_card() {
    images_on_the_device_are_used_in_place(Devices::Gpus(vec![0]));
    two_devices_take_several_insertions(Devices::Gpus(vec![0, 0]));
}

fn images_on_the_device_are_used_in_place(devices: Devices) {
    let (mut specimen, engine) = (Specimen::new(15, 120), engine(devices));
    let halves = Vec::from_iter(specimen.pixels.iter().copied().map(f16::from_f32));
    specimen.pixels = halves.iter().map(|pixel| pixel.to_f32()).collect();
    specimen.views.retain(|view| view.image % 7 != 0);
    specimen.views.reverse();
    let expected = specimen.map_of(&specimen.settings(), |_| true);

    let context = engine.contexts().next().unwrap();
    let (floats, bits) = (
        &specimen.pixels,
        Vec::from_iter(halves.iter().map(|pixel| pixel.to_bits())),
    );
    let (floats, bits) = (
        Mirrored::new(context, floats).unwrap(),
        Mirrored::new(context, &bits).unwrap(),
    );
    let check = |images: DeviceImages<'_>| {
        let mut sums = engine.accumulator(&specimen.settings()).unwrap();
        sums.insert(specimen.particles(), &images).unwrap();
        assert_same(&sums.to_map().unwrap(), &expected);
    };
    check(DeviceImages::new(&floats, 15).unwrap());

    let stream = context.stream().unwrap();
    let address = stream
        .with_device((&bits,), |(bits,)| bits.address())
        .unwrap();
    stream.synchronize().unwrap();
    // SAFETY: the upload has ended, and `bits` lives on unchanged.
    check(
        unsafe { DeviceImages::from_raw(context, address, halves.len(), 15, Encoding::F16) }
            .unwrap(),
    );
}

#[derive(Default)]
struct Listener(Mutex<Vec<Notice>>);

impl Observer for Listener {
    fn notice(&self, notice: &Notice) {
        self.0.lock().unwrap().push(notice.clone());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn only_auto_falls_back_when_the_gpu_fails_at_the_plan() {
    let specimen = Specimen::noisy();
    let attempt = |devices| {
        let (engine, listener, images) = (engine(devices), Listener::default(), specimen.images());
        let mut sums = engine.accumulator(&specimen.settings()).unwrap();
        let plan = sums.plan(specimen.particles(), &images).unwrap();
        assert!(plan.devices().starts_with("GPU 0") && plan.notices().is_empty());
        engine.contexts().next().unwrap().simulate_failure(3);
        let inserted = plan.run(&listener)?;
        assert_eq!(inserted.notices, listener.0.into_inner().unwrap());
        Ok((inserted.notices, sums.to_map()?))
    };
    assert!(matches!(
        attempt(Devices::Gpus(vec![0])),
        Err(Error::Device(_))
    ));
    let (notices, map) = attempt(Devices::Auto).unwrap();
    assert!(matches!(notices[..], [Notice::UsingCpu { .. }]));
    assert_same(&map, &specimen.map_of(&specimen.settings(), |_| true));
}

fn two_devices_take_several_insertions(devices: Devices) {
    let (specimen, engine) = (Specimen::noisy(), engine(devices));
    let mut sums = engine.accumulator(&specimen.settings()).unwrap();
    for views in specimen.views.chunks(50) {
        sums.insert(specimen.some(views), &specimen.images())
            .unwrap();
    }
    assert_same(
        &sums.to_map().unwrap(),
        &specimen.map_of(sums.settings(), |_| true),
    );
}
