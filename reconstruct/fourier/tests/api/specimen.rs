//! Gaussian blobs, whose map and images are known in closed form.

use cumirror_fourier::glam::{Mat3, Vec3};
use cumirror_fourier::*;

pub const PIXEL_SIZE: f64 = 2.0;

/// Each blob's centre and width, in boxes, and its height.
const BLOBS: [([f32; 3], f32, f32); 3] = [
    ([0.12, -0.05, 0.02], 0.08, 1.0),
    ([-0.1, 0.1, -0.08], 0.06, 1.5),
    ([0.0, -0.08, 0.15], 0.07, 0.8),
];

pub struct Specimen {
    pub side: usize,
    pub views: Vec<View>,
    pub optics: Vec<Optics>,
    pub pixels: Vec<f32>,
}

/// The density at a point, or with `flat` its integral along z.
fn density(side: usize, rotation: Mat3, point: Vec3, flat: bool) -> f32 {
    let blob = |(centre, width, height): ([f32; 3], f32, f32)| {
        let (mut offset, width) = (
            point - rotation * Vec3::from(centre) * side as f32,
            width * side as f32,
        );
        let mut height = height;
        if flat {
            (offset.z, height) = (0.0, height * width * std::f32::consts::TAU.sqrt());
        }
        height * (-offset.length_squared() / (2.0 * width * width)).exp()
    };
    BLOBS.into_iter().map(blob).sum()
}

fn point(side: usize, index: usize) -> Vec3 {
    let along = |stride: usize| (index / stride % side) as f32 - (side / 2) as f32;
    Vec3::new(along(1), along(side), along(side * side))
}

impl Specimen {
    /// Clean images from random directions. Views alternate between the halves, and take the
    /// groups 0, 1 and 2 in turn.
    pub fn new(side: usize, count: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(7);
        let view = |image| {
            let tilt = (2.0 * random.f64() - 1.0).acos().to_degrees();
            let pose = euler_rotation(360.0 * random.f64(), tilt, 360.0 * random.f64());
            let mut view = View::new(image, pose.as_mat3());
            (view.half, view.group) = (image as u8 % 2, image % 3);
            view
        };
        let views = Vec::from_iter((0..count).map(view));
        let image = |view: &View| {
            let rotation = view.rotation;
            (0..side * side).map(move |index| density(side, rotation, point(side, index), true))
        };
        let pixels = views.iter().flat_map(image).collect();
        Self {
            side,
            views,
            optics: vec![Optics::ideal(side, PIXEL_SIZE)],
            pixels,
        }
    }

    /// Small, and with enough noise that every view shows in the map.
    pub fn noisy() -> Self {
        Self::noisy_of(16, 120)
    }

    pub fn noisy_of(side: usize, count: u32) -> Self {
        let (mut specimen, mut random) = (Self::new(side, count), fastrand::Rng::with_seed(8));
        specimen
            .pixels
            .iter_mut()
            .for_each(|pixel| *pixel += 4.0 * random.f32() - 2.0);
        specimen
    }

    pub fn truth(&self) -> Vec<f32> {
        let voxel = |index| density(self.side, Mat3::IDENTITY, point(self.side, index), false);
        (0..self.side.pow(3)).map(voxel).collect()
    }

    pub fn settings(&self) -> Settings {
        Settings::new(self.side, PIXEL_SIZE)
    }

    pub fn particles(&self) -> Particles<'_> {
        self.some(&self.views)
    }

    pub fn some<'a>(&'a self, views: &'a [View]) -> Particles<'a> {
        Particles::new(views, &self.optics)
    }

    pub fn images(&self) -> Images<'_> {
        Images::new(&self.pixels, self.side).unwrap()
    }

    pub fn job<'a>(
        &'a self,
        engine: &Engine,
        settings: &Settings,
        images: &'a Images<'a>,
    ) -> Result<Reconstruction<'a>> {
        engine.reconstruction(settings, self.particles(), images, &())
    }

    /// The maps of each group.
    pub fn maps(&self, engine: &Engine, settings: &Settings) -> Vec<Maps> {
        let images = self.images();
        let (_, maps) = self
            .job(engine, settings, &images)
            .unwrap()
            .run(&())
            .unwrap();
        maps.unwrap().map(Result::unwrap).collect()
    }

    /// A cap on the memory under which the job takes at least this many passes.
    pub fn cap_for(&self, devices: &Devices, settings: &Settings, passes: usize) -> Option<u64> {
        let (images, mut cap) = (self.images(), None);
        loop {
            let job = self
                .job(&capped(devices.clone(), 1, cap), settings, &images)
                .unwrap();
            let needs = match devices {
                Devices::Cpu => job.needs().host_bytes,
                _ => job.needs().device_bytes,
            };
            assert!(cap.is_none_or(|cap| needs <= cap));
            if job.passes() >= passes {
                return cap;
            }
            cap = Some(needs - 1);
        }
    }

    /// The map of the views that `keep` chooses, in one insertion on the CPU.
    pub fn map_of(&self, settings: &Settings, keep: impl Fn(&View) -> bool) -> Map {
        let views = Vec::from_iter(self.views.iter().copied().filter(keep));
        let mut settings = settings.clone();
        (settings.halves, settings.groups) = (false, 1);
        let mut sums = engine(Devices::Cpu).accumulator(&settings).unwrap();
        sums.insert(self.some(&views), &self.images()).unwrap();
        sums.into_maps().next().unwrap().unwrap().full
    }
}

/// In these tests, the GPU of this number is the host back end.
const EMULATED: usize = 1000;

pub fn emulated(gpus: usize) -> Devices {
    Devices::Gpus(vec![EMULATED; gpus])
}

pub fn engine(devices: Devices) -> Engine {
    engine_of(devices, 2)
}

pub fn engine_of(devices: Devices, threads: usize) -> Engine {
    capped(devices, threads, None)
}

pub fn capped(devices: Devices, threads: usize, memory_bytes: Option<u64>) -> Engine {
    let mut options = Options::default();
    options.emulate_gpus = matches!(&devices, Devices::Gpus(gpus) if gpus.contains(&EMULATED));
    (options.devices, options.threads) = (devices, threads);
    options.memory_bytes = memory_bytes;
    Engine::with_options(&options).unwrap()
}

pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter()
        .zip(b)
        .map(|(&a, &b)| f64::from(a) * f64::from(b))
        .sum()
}

/// The norm of the difference over that of `reference`.
pub fn error(values: &[f32], reference: &[f32]) -> f64 {
    assert_eq!(values.len(), reference.len());
    let difference = Vec::from_iter(values.iter().zip(reference).map(|(a, b)| a - b));
    (dot(&difference, &difference) / dot(reference, reference)).sqrt()
}

#[track_caller]
pub fn assert_same(map: &Map, expected: &Map) {
    let error = error(&map.voxels, &expected.voxels);
    assert!(error < 2e-5, "the maps differ by {error:.1e}");
}
