//! The contexts and threads that work runs on.

mod devices;
mod options;

use std::fmt;
use std::sync::Arc;

use cumirror::{Context, Stream};
use rayon::{ThreadPool, ThreadPoolBuilder};

pub use self::options::{Devices, Options};
use crate::backend::Backend;
use crate::cpu::Cpu;
use crate::error::within;
use crate::gpu::Gpu;
use crate::memory::{MIB, Needs, Place, Shortage, free_host_bytes};
use crate::{Error, Notice, Result};

/// Left free on a GPU for cuFFT's code, and for the driver's rounding of allocations.
const DRIVER_RESERVE_BYTES: u64 = 192 * MIB;

/// Owns a pool of threads and, on GPUs, their contexts and kernels.
///
/// Any number can live and work at once. A clone is the same engine, which ends with the last
/// clone or [`Accumulator`](crate::Accumulator).
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    cpu: Cpu,
    gpus: Vec<Gpu>,
    falls_back: bool,
    memory_bytes: u64,
    processes: usize,
    notices: Vec<Notice>,
}

impl Engine {
    /// An engine on these devices, with the default [`Options`].
    pub fn new(devices: Devices) -> Result<Self> {
        Self::with_options(&Options {
            devices,
            ..Options::default()
        })
    }

    /// Starts the threads and opens the devices. A GPU takes a few tenths of a second.
    pub fn with_options(options: &Options) -> Result<Self> {
        within("threads", options.threads, 1..=rayon::max_num_threads())?;
        within("processes", options.processes, 1..=usize::MAX)?;
        within("process", options.process, 0..=options.processes - 1)?;
        let falls_back = options.devices == Devices::Auto;
        let (gpus, notices) = match devices::open(options) {
            Ok(gpus) => (gpus, Vec::new()),
            Err(error) if falls_back => (Vec::new(), vec![Notice::using_cpu(&error)]),
            Err(error) => return Err(error),
        };
        Ok(Self(Arc::new(Shared {
            cpu: Cpu::new(pool(options.threads)?),
            gpus,
            falls_back,
            memory_bytes: options.memory_bytes.unwrap_or(u64::MAX),
            processes: options.processes,
            notices,
        })))
    }

    /// The context of each GPU; none on the CPU.
    pub fn contexts(&self) -> impl ExactSizeIterator<Item = &Context> {
        self.gpus().iter().map(Gpu::context)
    }

    /// The stream on which each GPU works; none on the CPU.
    pub fn streams(&self) -> impl ExactSizeIterator<Item = &Stream> {
        self.gpus().iter().map(|gpu| &gpu.stream)
    }

    /// The size of the pool.
    pub fn threads(&self) -> usize {
        self.cpu().pool.current_num_threads()
    }

    /// Why [`Devices::Auto`] found no GPU to use, if it did not.
    pub fn notices(&self) -> &[Notice] {
        &self.0.notices
    }

    /// Runs `work` in the engine's pool. Whatever uses rayon in there, such as
    /// [`Fsc::new`](crate::fsc::Fsc::new), uses these threads and not rayon's global ones.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.cpu().pool.install(work)
    }

    pub(crate) fn cpu(&self) -> &Cpu {
        &self.0.cpu
    }

    pub(crate) fn gpus(&self) -> &[Gpu] {
        &self.0.gpus
    }

    /// Whether work that the GPUs cannot do may go to the CPU.
    pub(crate) fn falls_back(&self) -> bool {
        self.0.falls_back
    }

    /// What is free on the host, and on the fullest of `gpus`. Those on one card share it.
    pub(crate) fn free_memory(&self, gpus: &[Gpu]) -> Result<Free> {
        let mut device_bytes = u64::MAX;
        for context in gpus.iter().map(Gpu::context) {
            let card = context.device().index;
            let sharing = gpus
                .iter()
                .filter(|gpu| gpu.context().device().index == card);
            let free = match context.is_cuda() {
                true => {
                    context.memory()?.free_bytes as u64 + context.cache_statistics().device_bytes
                }
                false => free_host_bytes(self.0.processes),
            };
            device_bytes = device_bytes.min(free / sharing.count() as u64);
        }
        Ok(Free {
            bytes: Needs {
                host_bytes: free_host_bytes(self.0.processes),
                device_bytes: device_bytes.saturating_sub(DRIVER_RESERVE_BYTES),
            },
            capped: if gpus.is_empty() {
                Place::Host
            } else {
                Place::Gpu
            },
            cap_bytes: self.0.memory_bytes,
        })
    }

    /// Fails unless that much is free now.
    pub(crate) fn require(&self, needs: Needs) -> Result<()> {
        Ok(self.free_memory(self.gpus())?.require(needs)?)
    }

    /// "CPU, 8 threads" without `gpus`, and otherwise their numbers and names.
    pub(crate) fn describe(&self, gpus: &[Gpu]) -> String {
        let devices = gpus.iter().map(|gpu| gpu.context().device());
        let names = devices.map(|device| format!("GPU {} ({})", device.index, device.name));
        match (gpus, self.threads()) {
            ([], 1) => "CPU, 1 thread".into(),
            ([], threads) => format!("CPU, {threads} threads"),
            _ => names.collect::<Vec<_>>().join(", "),
        }
    }
}

fn pool(threads: usize) -> Result<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|error| Error::Thread(std::io::Error::other(error)))
}

/// What it runs on, such as "GPU 0 (NVIDIA H100)" or "CPU, 8 threads".
impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(self.gpus()))
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Engine({self})")
    }
}

/// The memory that was free at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Free {
    bytes: Needs,
    capped: Place,
    cap_bytes: u64,
}

impl Free {
    /// For work that has `held` already, which counts against the cap.
    pub fn besides(self, held: Needs) -> Self {
        Self {
            bytes: self.bytes + held,
            ..self
        }
    }

    pub fn require(self, needs: Needs) -> Result<(), Shortage> {
        let check = |place, needed_bytes, free_bytes: u64| {
            let is_capped = place == self.capped && self.cap_bytes < free_bytes;
            let bytes = if is_capped {
                self.cap_bytes
            } else {
                free_bytes
            };
            Shortage::check(place, needed_bytes, bytes).map_err(|shortage| Shortage {
                is_capped,
                ..shortage
            })
        };
        check(Place::Gpu, needs.device_bytes, self.bytes.device_bytes)?;
        check(Place::Host, needs.host_bytes, self.bytes.host_bytes)
    }
}
