//! Local resolution with the kernels of `cumirror_kernels::locres`.

use cumirror::{DeviceOnly, Mirror, Mirrored};
use cumirror_kernels::FftKind;
use cumirror_kernels::frequency_at;
use cumirror_kernels::locres::{self as kernels, Lattice, NO_WINDOW, SHELL_LANES, ShellIndex};

use super::curve::Sums;
use super::windows::Windows;
use super::worker::{Band, Progress, Worker};
use crate::gpu::Gpu;
use crate::memory::{Needs, Room};
use crate::transform::shell_of;
use crate::{Map, Result};

/// The cubes of one batch hold about this many voxels.
const BATCH_VOXELS: usize = 16 << 20;

type Complex = [f32; 2];

/// The values of a cube's half spectrum.
fn cells(side: usize) -> usize {
    side * side * (side / 2 + 1)
}

/// What comparing two maps under the windows takes.
#[derive(Mirror)]
struct Comparing {
    first_map: DeviceOnly<f32>,
    second_map: DeviceOnly<f32>,
    cubes: DeviceOnly<f32>,
    first_spectra: DeviceOnly<Complex>,
    second_spectra: DeviceOnly<Complex>,
    lanes: DeviceOnly<Sums>,
    sums: Vec<Sums>,
}

/// What filtering one map takes.
#[derive(Mirror)]
struct Filtering {
    spectrum: DeviceOnly<Complex>,
    band_spectrum: DeviceOnly<Complex>,
    band: DeviceOnly<f32>,
    filtered: DeviceOnly<f32>,
    gains: Vec<f32>,
    shares: Vec<f32>,
}

pub struct GpuWorker<'a> {
    gpu: &'a Gpu,
    windows: &'a Windows,
    lattice: Mirrored<Lattice>,
    shells: Mirrored<ShellIndex>,
    /// The windows that are transformed together.
    batch: usize,
}

/// The most that it takes on the device, with a work area for cuFFT of twice the largest spectrum.
pub fn needs(windows: &Windows) -> Needs {
    let spectrum = |side, count| Room::<Complex>::new(count * cells(side)).on_device();
    let (map, cubes) = (
        spectrum(windows.side, 1),
        spectrum(windows.cube, batch_of(windows)),
    );
    let tables = Room::<u32>::new(windows.side.div_ceil(windows.step).pow(3) + cells(windows.cube));
    tables.mirrored() + (map * 2 + cubes * 6).then(map * 6)
}

fn batch_of(windows: &Windows) -> usize {
    (BATCH_VOXELS / windows.cube.pow(3)).clamp(1, windows.centres.len())
}

impl<'a> GpuWorker<'a> {
    pub fn new(gpu: &'a Gpu, windows: &'a Windows) -> Result<Self> {
        let context = gpu.stream.context();
        Ok(Self {
            gpu,
            windows,
            lattice: Mirrored::new(context, &lattice(windows))?,
            shells: Mirrored::new(context, &shell_index(windows))?,
            batch: batch_of(windows),
        })
    }
}

fn lattice(windows: &Windows) -> Lattice {
    let (step, places) = (windows.step, windows.side.div_ceil(windows.step));
    let mut by_place = vec![NO_WINDOW; places.pow(3)];
    for (window, [x, y, z]) in (0..).zip(&windows.centres) {
        by_place[(z / step * places + y / step) * places + x / step] = window;
    }
    let placement = |&centre: &[usize; 3]| {
        [centre, windows.corner(centre)].map(|place| place.map(|at| at as u32))
    };
    Lattice {
        side: windows.side as u32,
        step: step as u32,
        reach: windows.reach as u32,
        cube: windows.cube as u32,
        profile: windows.profile.clone(),
        placements: windows.centres.iter().map(placement).collect(),
        windows: by_place,
    }
}

fn shell_index(windows: &Windows) -> ShellIndex {
    let (cube, width) = (windows.cube, windows.shells());
    let square = |index| frequency_at(index, cube).pow(2) as usize;
    let mut by_shell = vec![Vec::new(); width];
    for cell in 0..cells(cube) {
        let squared =
            (cell % width).pow(2) + square(cell / width % cube) + square(cell / width / cube);
        if let Some(members) = by_shell.get_mut(shell_of(squared)) {
            members.push(cell as u32);
        }
    }
    let ends = by_shell.iter().scan(0, |end, members| {
        *end += members.len() as u32;
        Some(*end)
    });
    ShellIndex {
        cells: cells(cube) as u32,
        starts: [0].into_iter().chain(ends).collect(),
        members: by_shell.concat(),
    }
}

impl Worker for GpuWorker<'_> {
    fn shell_sums(&self, maps: [&Map; 2], progress: &Progress) -> Result<Vec<Sums>> {
        let (stream, batch) = (&self.gpu.stream, self.batch);
        let (cube, shells, count) = (
            self.windows.cube,
            self.windows.shells(),
            self.windows.centres.len(),
        );
        let buffers = Comparing {
            first_map: DeviceOnly::new(maps[0].voxels.len()),
            second_map: DeviceOnly::new(maps[1].voxels.len()),
            cubes: DeviceOnly::new(batch * cube.pow(3)),
            first_spectra: DeviceOnly::new(batch * cells(cube)),
            second_spectra: DeviceOnly::new(batch * cells(cube)),
            lanes: DeviceOnly::new(batch * shells * SHELL_LANES),
            sums: vec![[0.0; 3]; batch * shells],
        };
        let mut buffers = Mirrored::new(stream.context(), &buffers)?;
        let mut f = buffers.parts();
        f.first_map.set(&maps[0].voxels)?;
        f.second_map.set(&maps[1].voxels)?;
        let mut plan = self.gpu.fft(FftKind::Forward, 3, cube, batch)?;

        let mut sums = Vec::with_capacity(count * shells);
        for first in (0..count).step_by(batch) {
            for (map, spectra) in [
                (&f.first_map, &mut f.first_spectra),
                (&f.second_map, &mut f.second_spectra),
            ] {
                kernels::cut_windows(stream, &mut f.cubes, &self.lattice, map, first as u32)?;
                plan.forward(&f.cubes, spectra)?;
            }
            kernels::sum_lanes(
                stream,
                &mut f.lanes,
                &self.shells,
                &f.first_spectra,
                &f.second_spectra,
            )?;
            kernels::add_lanes(stream, &mut f.sums, &f.lanes)?;
            let done = batch.min(count - first);
            sums.extend(f.sums.range(..done * shells).to_vec()?);
            progress.advance(done)?;
        }
        Ok(sums)
    }

    fn blend(&self, values: &[f32]) -> Result<Vec<f32>> {
        let (stream, context) = (&self.gpu.stream, self.gpu.stream.context());
        let values = Mirrored::from_slice(context, values)?;
        let mut voxels = Mirrored::new(context, &DeviceOnly::<f32>::new(self.windows.side.pow(3)))?;
        kernels::blend(stream, &mut voxels.parts(), &self.lattice, &values)?;
        Ok(voxels.parts().to_vec()?)
    }

    fn blend_bands(&self, mut map: Map, bands: &[Band], progress: &Progress) -> Result<Vec<f32>> {
        let (stream, side) = (&self.gpu.stream, map.side);
        let buffers = Filtering {
            spectrum: DeviceOnly::new(cells(side)),
            band_spectrum: DeviceOnly::new(cells(side)),
            band: DeviceOnly::new(side.pow(3)),
            filtered: DeviceOnly::new(side.pow(3)),
            gains: Vec::new(),
            shares: Vec::new(),
        };
        let mut buffers = Mirrored::new(stream.context(), &buffers)?;
        let mut f = buffers.parts();
        f.band.set(&map.voxels)?;
        (self.gpu.fft(FftKind::Forward, 3, side, 1)?).forward(&f.band, &mut f.spectrum)?;

        let mut inverse = self.gpu.fft(FftKind::Inverse, 3, side, 1)?;
        for band in bands {
            progress.go_on()?;
            f.gains.set(&band.gains)?;
            f.shares.set(&band.shares)?;
            kernels::filter_band(
                stream,
                &mut f.band_spectrum,
                &f.spectrum,
                &f.gains,
                side as u32,
            )?;
            inverse.inverse(&mut f.band_spectrum, &mut f.band)?;
            kernels::add_band(stream, &mut f.filtered, &f.band, &self.lattice, &f.shares)?;
        }
        f.filtered.copy_into(&mut map.voxels)?;
        Ok(map.voxels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::locres::Windowing;
    use crate::locres::cpu::CpuWorker;
    use crate::{Devices, Engine};

    #[track_caller]
    fn assert_close<T: Into<f64> + Copy>(ours: &[T], theirs: &[T]) {
        assert_eq!(ours.len(), theirs.len());
        let pairs = || ours.iter().zip(theirs).map(|(&a, &b)| (a.into(), b.into()));
        let error = pairs().map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        let size = pairs().map(|(_, b)| b.abs()).fold(0.0, f64::max);
        assert!(error < 1e-5 * size, "{error} of {size}");
    }

    /// An odd box with cubes inside it, and one that is its own cube. The last batch is not full.
    fn gives_what_the_cpu_gives(gpu: &Gpu) {
        let mut random = fastrand::Rng::with_seed(1);
        let mut numbers = |len| Vec::from_iter((0..len).map(|_| random.f32() - 0.5));
        for side in [45, 30] {
            let windows = Windows::new(side, 3.0, &Windowing::default()).unwrap();
            let count = windows.centres.len();
            let maps = [0, 1].map(|_| Map {
                side,
                pixel_size_angstrom: 3.0,
                voxels: numbers(side * side * side),
            });
            let bands = [30, side * side / 4].map(|len| Band {
                gains: numbers(len),
                shares: numbers(count),
            });
            let mut kernels = GpuWorker::new(gpu, &windows).unwrap();
            kernels.batch = count / 2 + 1;
            let progress = Progress::new(&(), 0);
            let [ours, theirs] =
                [&kernels as &dyn Worker, &CpuWorker::new(&windows)].map(|worker| {
                    (
                        worker
                            .shell_sums(maps.each_ref(), &progress)
                            .unwrap()
                            .concat(),
                        worker.blend(&bands[0].shares).unwrap(),
                        worker
                            .blend_bands(maps[0].clone(), &bands, &progress)
                            .unwrap(),
                    )
                });
            assert_close(&ours.0, &theirs.0);
            assert_close(&ours.1, &theirs.1);
            assert_close(&ours.2, &theirs.2);
        }
    }

    #[test]
    fn the_host_back_end_gives_what_the_cpu_gives() {
        gives_what_the_cpu_gives(&Gpu::emulated(false).unwrap());
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_gpu_gives_what_the_cpu_gives() {
        gives_what_the_cpu_gives(&Engine::new(Devices::Gpus(vec![0])).unwrap().gpus()[0]);
    }
}
