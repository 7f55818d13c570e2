//! Finds and opens what a job runs on.

use std::fmt::Write;
use std::path::Path;
use std::thread;

use anyhow::{Context, Result};
use cumirror_kernels::Cufft;
use indicatif::HumanBytes;

use super::backend::Engine;
use super::pipeline::{join, spawn};
use crate::cpu::Cpu;
use crate::gpu::Gpu;

/// What `--device` asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The first GPU if it can be used, and otherwise the CPU, with a notice.
    Auto,
    Cpu,
    /// By index. One may be named twice.
    Gpus(Vec<usize>),
}

/// Engines that are ready to run.
pub enum Devices {
    Cpu { engine: Cpu, notice: Option<String> },
    Gpus(Vec<Gpu>),
}

impl Devices {
    /// With a `local_rank`, this is one of several processes on its machine, and takes one GPU of
    /// those on offer.
    pub fn open(choice: DeviceChoice, local_rank: Option<usize>) -> Result<Self> {
        let cpu = |notice| Self::Cpu {
            engine: Cpu::new(),
            notice,
        };
        match choice {
            DeviceChoice::Cpu => Ok(cpu(None)),
            DeviceChoice::Auto if !cfg!(feature = "cuda") => Ok(cpu(advice_to_rebuild())),
            DeviceChoice::Auto => {
                let opened = open_gpus(|| {
                    Ok(vec![
                        local_rank.unwrap_or(0) % cumirror::devices()?.len().max(1),
                    ])
                });
                Ok(opened.map_or_else(
                    |error| cpu(Some(format!("using the CPU: {error:#}"))),
                    Self::Gpus,
                ))
            }
            DeviceChoice::Gpus(indices) => {
                let own = local_rank.map(|rank| vec![indices[rank % indices.len()]]);
                open_gpus(|| Ok(own.unwrap_or(indices))).map(Self::Gpus)
            }
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Cpu { .. } => describe_cpu(),
            Self::Gpus(gpus) => {
                let devices = gpus.iter().map(|gpu| gpu.context().device());
                let names = devices.map(|device| format!("GPU {} ({})", device.index, device.name));
                names.collect::<Vec<_>>().join(", ")
            }
        }
    }
}

/// Loads cuFFT while the driver starts and each context is made.
fn open_gpus(indices: impl FnOnce() -> Result<Vec<usize>>) -> Result<Vec<Gpu>> {
    thread::scope(|scope| {
        let cufft = spawn(scope, || Ok(Cufft::get()?))?;
        let open = |index| Gpu::open(index).with_context(|| format!("cannot use GPU {index}"));
        let opening = indices()?
            .into_iter()
            .map(|index| spawn(scope, move || open(index)));
        let gpus = opening
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .map(join)
            .collect::<Result<_>>()?;
        join(cufft).map(|_| gpus)
    })
}

fn describe_cpu() -> String {
    match rayon::current_num_threads() {
        1 => "CPU, 1 thread".into(),
        threads => format!("CPU, {threads} threads"),
    }
}

/// For a build without `cuda` on a machine that could use it.
fn advice_to_rebuild() -> Option<String> {
    let driver_files = [
        "/proc/driver/nvidia/version",
        "/dev/nvidiactl",
        "/usr/lib/wsl/lib/libcuda.so.1",
    ];
    driver_files
        .iter()
        .any(|file| Path::new(file).exists())
        .then(|| {
            "this machine has an NVIDIA driver, but this build runs on the CPU alone; \
         for the fast path, build with `--features cuda`"
                .into()
        })
}

/// A line for each value that `--device` can take here.
pub fn describe_devices() -> String {
    let mut text = format!("cpu  {}\n", describe_cpu());
    let usable = cumirror::devices()
        .map_err(anyhow::Error::from)
        .and_then(|devices| {
            for device in devices {
                let (major, minor) = device.compute_capability;
                let (index, memory) = (device.index, HumanBytes(device.memory_bytes as u64));
                writeln!(
                    text,
                    "{index:<4} {}, {memory}, compute capability {major}.{minor}, {}",
                    device.name, device.uuid
                )?;
            }
            Ok(Cufft::get()?)
        });
    if let Err(error) = usable {
        let advice = advice_to_rebuild().filter(|_| !cfg!(feature = "cuda"));
        text += &format!(
            "No GPU can be used: {}\n",
            advice.unwrap_or(format!("{error:#}"))
        );
    }
    text
}
