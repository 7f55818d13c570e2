//! The engines, and a map with views of it.

use cumirror_fourier::glam::{Mat3, Quat, Vec3};
use cumirror_fourier::settings::CtfCorrection;
use cumirror_fourier::*;

pub fn cpu() -> Engine {
    Engine::new(Devices::Cpu).unwrap()
}

pub fn gpu(portable_kernels: bool) -> Engine {
    first_gpu(|options| options.portable_kernels = portable_kernels)
}

pub fn emulated() -> Engine {
    first_gpu(|options| options.emulate_gpus = true)
}

fn first_gpu(choose: impl FnOnce(&mut Options)) -> Engine {
    let mut options = Options::default();
    options.devices = Devices::Gpus(vec![0]);
    choose(&mut options);
    Engine::with_options(&options).unwrap()
}

pub fn noise(len: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.f32() - 0.45).collect()
}

pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter()
        .zip(b)
        .map(|(&a, &b)| f64::from(a) * f64::from(b))
        .sum()
}

pub fn error(ours: &[f32], reference: &[f32]) -> f64 {
    let difference = Vec::from_iter(ours.iter().zip(reference).map(|(a, b)| a - b));
    (dot(&difference, &difference) / dot(reference, reference)).sqrt()
}

/// A map of noise, and views of it through an ideal and a badly aberrated microscope.
pub struct Case {
    pub settings: Settings,
    pub map: Map,
    pub views: Vec<View>,
    pub optics: [Optics; 2],
}

impl Case {
    pub fn new(side: usize, image_side: usize, count: usize) -> Self {
        let mut settings = Settings::new(side, 1.5);
        settings.ctf = Some(CtfCorrection::FULL);
        let mut optics = [1.5, 1.7].map(|pixel_size| Optics::ideal(image_side, pixel_size));
        optics[1].magnification = [[1.03, 0.04], [-0.01, 0.96]];
        optics[1].even_zernike = vec![0.3, 4.0, -3.0, 5.0];
        optics[1].odd_zernike = vec![0.8, -1.1, 25.0, 3.0];
        optics[1].premultiplied = true;
        // Slices along the axes lie on the faces of bricks, and on the plane where the spectrum folds.
        let along_axes = [
            Mat3::IDENTITY,
            Mat3::from_cols(Vec3::Y, Vec3::Z, Vec3::X),
            Mat3::from_cols(Vec3::Z, Vec3::X, Vec3::Y),
        ];
        let view = |(index, random): (usize, &[f32])| {
            let turned = Mat3::from_quat(Quat::from_slice(random).normalize());
            let mut view = View::new(0, along_axes.get(index / 2).copied().unwrap_or(turned));
            view.optics = index as u32 % 2;
            view.shift_pixels = [6.0 * random[4], 6.0 * random[5]];
            view.ctf = Ctf {
                defocus_u_angstrom: 3000.0 + 2000.0 * random[6],
                defocus_v_angstrom: 3100.0,
                voltage_kilovolts: 300.0,
                spherical_aberration_mm: 2.7,
                amplitude_contrast: 0.4,
                b_factor_square_angstrom: 10.0,
                scale: 0.9,
                ..Ctf::default()
            };
            view
        };
        Self {
            settings,
            map: Map {
                side,
                pixel_size_angstrom: 1.5,
                voxels: noise(side.pow(3), 1),
            },
            views: noise(7 * count, 2)
                .chunks(7)
                .enumerate()
                .map(view)
                .collect(),
            optics,
        }
    }

    pub fn particles(&self) -> Particles<'_> {
        Particles::new(&self.views, &self.optics)
    }

    pub fn projector(&self, engine: &Engine) -> Projector {
        engine.projector(&self.map, &self.settings).unwrap()
    }

    pub fn pixels(&self) -> usize {
        self.views.len() * self.optics[0].side.pow(2)
    }

    pub fn images(&self, projector: &Projector) -> Vec<f32> {
        let mut images = vec![f32::NAN; self.pixels()];
        projector.project(self.particles(), &mut images).unwrap();
        images
    }

    pub fn volume(&self, projector: &Projector, images: &[f32]) -> Vec<f32> {
        let mut volume = vec![f32::NAN; self.map.voxels.len()];
        projector
            .adjoint(self.particles(), images, &mut volume)
            .unwrap();
        volume
    }
}
