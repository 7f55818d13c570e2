//! How much memory a job needs, and how large its batches can be.

use std::path::Path;

use anyhow::{Result, bail};
use cumirror_kernels::{Cell, Complex};
use indicatif::HumanBytes;

use super::backend::Batching;
use crate::model::{Finishing, Insertion, Shape};
use crate::particles::View;

const MIB: u64 = 1 << 20;
/// Small slots that are reused often feed the bus best.
const UPLOAD_BYTES: u64 = 4 * MIB;
/// Each batch sweeps the whole grid once, so larger ones are faster, up to about these sizes.
const MOST_IMAGES: usize = 4096;
const GPU_BATCH_IMAGE_BYTES: u64 = 1024 * MIB;
/// The CPU's batch, as a share of the bytes of the sums, and at least.
const CPU_BATCH: (f64, u64) = (0.5, 160 * MIB);
/// What the program holds before any job: itself and, with a GPU, the driver and cuFFT.
const CPU_PROGRAM_BYTES: u64 = 8 * MIB;
const GPU_PROGRAM_BYTES: u64 = 200 * MIB;
/// What a context takes from its GPU before any allocation.
pub const CONTEXT_BYTES: u64 = 550 * MIB;

/// What a job is run on.
#[derive(Clone, Copy)]
pub struct Machine {
    /// With GPUs: how many engines there are, and the least memory that one of them has.
    pub gpus: Option<(usize, u64)>,
    pub host_bytes: u64,
    pub threads: usize,
    /// The slots in each engine's ring.
    pub slots: usize,
}

/// The peak needs of a job.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub host_bytes: u64,
    /// For each engine; none on the CPU.
    pub device_bytes: u64,
}

/// A job, as far as memory goes.
pub struct Budget<'a> {
    pub machine: Machine,
    pub finishing: &'a Finishing<'a>,
    pub rows: usize,
}

fn bytes<T>(count: usize) -> u64 {
    (count as u64).saturating_mul(size_of::<T>() as u64)
}

impl Budget<'_> {
    /// The batching for `images` of this shape, as large as fits, and what the job then needs.
    pub fn batching(&self, shape: &Shape, images: usize) -> Result<(Batching, Needs)> {
        let image_bytes = bytes::<f32>(shape.image_side.pow(2));
        let upload = (UPLOAD_BYTES / image_bytes).max(1) as usize;
        let (upload, batch) = match self.machine.gpus {
            Some(_) => (
                upload,
                GPU_BATCH_IMAGE_BYTES / bytes::<f32>((shape.plane.side as usize).pow(2)),
            ),
            None => {
                let room = ((CPU_BATCH.0 * self.sums_bytes() as f64) as u64).max(CPU_BATCH.1);
                // Every thread gets several images of each upload.
                (
                    upload.max(4 * self.machine.threads),
                    room / self.per_image(shape),
                )
            }
        };
        let mut batch = (batch as usize).clamp(1, MOST_IMAGES).min(images);
        loop {
            let batching = Batching {
                upload: upload.min(batch),
                batch,
            };
            let needs = self.needs(shape, batching);
            match self.check(needs) {
                Ok(()) => return Ok((batching, needs)),
                Err(error) if batch <= 16 => return Err(error),
                Err(_) => batch /= 2,
            }
        }
    }

    fn sums_bytes(&self) -> u64 {
        bytes::<Cell>(self.finishing.geometry.grid.points())
    }

    /// What each image of a batch takes where it is inserted.
    fn per_image(&self, shape: &Shape) -> u64 {
        let plane = shape.plane;
        if self.machine.gpus.is_none() {
            return bytes::<Cell>(shape.sidebands() * plane.cells());
        }
        let image = bytes::<f32>((plane.side as usize).pow(2));
        let spectrum = bytes::<Complex>(plane.spectrum_len());
        // cuFFT does without a work area where the side is a power of two.
        let work_area = when(plane.side.count_ones() > 1, spectrum);
        // Two lanes of images, and one of spectra.
        2 * image
            + spectrum
            + work_area
            + match shape.insertion {
                Insertion::Trilinear | Insertion::Nearest => 0,
                Insertion::Sidebands { lines: 0 } => 2 * spectrum,
                Insertion::Sidebands { .. } => 4 * spectrum + image,
                Insertion::Blob => bytes::<Cell>(plane.cells()),
            }
    }

    fn needs(&self, shape: &Shape, batching: Batching) -> Needs {
        let Machine {
            gpus,
            slots,
            threads,
            ..
        } = self.machine;
        let (geometry, halves) = (&self.finishing.geometry, self.finishing.settings.halves);
        let (sums, map) = (self.sums_bytes(), bytes::<f32>(geometry.side.pow(3)));
        let (kept, maps) = if halves {
            (2 * sums, 3 * map)
        } else {
            (sums, map)
        };
        let cube = bytes::<Complex>(geometry.spectrum_len());
        let ring = bytes::<f32>(slots * batching.upload * shape.image_side.pow(2));
        let batch =
            self.per_image(shape).saturating_mul(batching.batch as u64) + shape.table_bytes();
        let rows = bytes::<(View, u32)>(self.rows);
        let copy = when(self.finishing.copies_sums(), sums);
        let gridding = when(self.finishing.gridding_rounds().is_some(), sums);
        match gpus {
            // Each transform in place has a work area of its own size.
            Some((engines, _)) => Needs {
                host_bytes: GPU_PROGRAM_BYTES
                    + rows
                    + max([
                        engines as u64 * (ring + 2 * shape.table_bytes()),
                        map + maps,
                    ]),
                device_bytes: kept
                    + max([
                        ring + batch,
                        copy,
                        when(engines > 1, sums),
                        2 * gridding,
                        cube + cube.max(map),
                    ]),
            },
            None => {
                let workspaces =
                    threads as u64 * (MIB + 2 * bytes::<Complex>(shape.plane.spectrum_len()));
                let cropped = cube / geometry.cube_side as u64 * geometry.side as u64;
                let peak = max([ring + batch + workspaces, copy, gridding, cropped + maps]);
                Needs {
                    host_bytes: CPU_PROGRAM_BYTES + rows + kept + peak,
                    device_bytes: 0,
                }
            }
        }
    }

    fn check(&self, needs: Needs) -> Result<()> {
        let device = self
            .machine
            .gpus
            .map(|(_, free)| ("GPU", needs.device_bytes, free, ", or use --device cpu"));
        let host = ("host", needs.host_bytes, self.machine.host_bytes, "");
        for (kind, needed, free, other) in device.into_iter().chain([host]) {
            if needed > free {
                let halves = if self.finishing.settings.halves {
                    ", make one half at a time with --subset"
                } else {
                    ""
                };
                bail!(
                    "this job needs {} of {kind} memory, and {} is free. Shrink it with --pad 1, \
                     --maxres, or --newbox with a larger --angpix (in the xmipp command: --padding, \
                     --max_resolution){halves}{other}",
                    HumanBytes(needed),
                    HumanBytes(free),
                );
            }
        }
        Ok(())
    }
}

fn when(needed: bool, bytes: u64) -> u64 {
    if needed { bytes } else { 0 }
}

fn max<const N: usize>(sizes: [u64; N]) -> u64 {
    sizes.into_iter().max().unwrap_or(0)
}

/// The host memory that this process can have: what is free and what it holds already, within
/// the limits of its control group and its address space.
pub fn host_bytes() -> u64 {
    use rustix::process::{Resource, getrlimit};
    use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let own = [sysinfo::Pid::from_u32(std::process::id())];
    let memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&own), false, memory);
    let process = system.process(own[0]);
    let free = Some(system.available_memory()).filter(|&free| free > 0);
    [
        free.map(|free| free + process.map_or(0, |process| process.memory())),
        system.cgroup_limits().map(|limits| limits.total_memory),
        nested_group_limit(),
        getrlimit(Resource::As).current,
        getrlimit(Resource::Data).current,
    ]
    .into_iter()
    .flatten()
    .min()
    .unwrap_or(u64::MAX)
}

/// The tightest limit of the control groups that hold this process, such as a Slurm job's.
fn nested_group_limit() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let limit = |group| {
        let file = Path::new("/sys/fs/cgroup").join(group).join("memory.max");
        std::fs::read_to_string(file).ok()?.trim().parse().ok()
    };
    Path::new(own).ancestors().filter_map(limit).min()
}
