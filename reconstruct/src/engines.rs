//! The library's engine, as this process sets it up from its environment.

use std::fmt::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::{env, thread};

use anyhow::{Context, Result, anyhow};
use cumirror_fourier::{Devices, Engine, Error, Notice, Options};
use indicatif::HumanBytes;

use crate::allocator;
use crate::cluster::Cluster;

/// Set to 1, this variable picks the kernels for older cards on any card.
const PORTABLE_VARIABLE: &str = "CUMIRROR_PORTABLE_PTX";
/// Folders that may hold cuFFT, divided by colons. They come before all others.
const CUFFT_VARIABLE: &str = "CUMIRROR_CUFFT_PATH";

/// The engine of this process. Opening a GPU and closing it are both slow, so each happens in the
/// background.
pub struct StartingEngine(Mutex<Stage>);

enum Stage {
    Opening(JoinHandle<Result<Engine>>),
    Open(Engine),
    Failed(anyhow::Error),
    /// Holds the thread that is closing the engine, if there is one.
    Closed(Option<JoinHandle<()>>),
}

impl StartingEngine {
    /// Sizes rayon's global pool, which reads and writes the files, and opens the engine in the
    /// background. Call it before reading the table: making a context takes as long.
    pub fn start(
        choice: Devices,
        threads: Option<usize>,
        memory_bytes: Option<u64>,
    ) -> Result<Self> {
        let (cluster, mut options) = (Cluster::get(), options(choice));
        options.threads = threads.unwrap_or(cluster.share_of_cores(options.threads));
        options.memory_bytes = memory_bytes;
        (options.process, options.processes) = cluster.place_on_machine();
        start_threads(options.threads)?;
        let opening =
            thread::Builder::new().spawn(move || Engine::with_options(&options).map_err(explain));
        let opening = opening.context("cannot start a thread")?;
        Ok(Self(Mutex::new(Stage::Opening(opening))))
    }

    /// Waits until the engine is ready.
    pub fn get(&self) -> Result<Engine> {
        match &*self.once_opened() {
            Stage::Open(engine) => Ok(engine.clone()),
            Stage::Failed(error) => Err(anyhow!("{error:#}")),
            Stage::Opening(_) | Stage::Closed(_) => Err(anyhow!("the devices have been closed")),
        }
    }

    /// Starts to close the engine. If no thread can be started for that, it is closed at once.
    pub fn close(&self) {
        let mut stage = self.once_opened();
        *stage = match std::mem::replace(&mut *stage, Stage::Closed(None)) {
            Stage::Open(engine) => {
                Stage::Closed(thread::Builder::new().spawn(|| drop(engine)).ok())
            }
            other => other,
        };
    }

    fn once_opened(&self) -> MutexGuard<'_, Stage> {
        let mut stage = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *stage = match std::mem::replace(&mut *stage, Stage::Closed(None)) {
            Stage::Opening(opening) => (opening.join())
                .unwrap_or_else(|_| Err(anyhow!("opening the devices panicked")))
                .map_or_else(Stage::Failed, Stage::Open),
            other => other,
        };
        stage
    }
}

impl Drop for StartingEngine {
    /// The process must not exit while another thread is in the driver.
    fn drop(&mut self) {
        if let Stage::Closed(closing) = &mut *self.once_opened() {
            let _ = closing.take().map(JoinHandle::join);
        }
    }
}

/// Sizes rayon's global pool. 0 means all cores.
pub fn start_threads(threads: usize) -> Result<()> {
    allocator::share_one_arena_if_limited();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    pool.build_global()
        .context("cannot start the worker threads; lower --j")
}

/// The library's options, with what the environment says of kernels and of cuFFT.
pub fn options(devices: Devices) -> Options {
    let mut options = Options::default();
    options.devices = devices;
    options.portable_kernels = env::var_os(PORTABLE_VARIABLE).is_some_and(|value| value == "1");
    let named = env::var_os(CUFFT_VARIABLE);
    options.cufft_folders = named.iter().flat_map(env::split_paths).collect();
    options
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Thread(cause) => anyhow!(cause).context("cannot start a thread; lower --j"),
        error => error.into(),
    }
}

/// A line for each value that `--device` can take here.
pub fn describe_devices() -> Result<String> {
    let cpu = Engine::with_options(&options(Devices::Cpu)).map_err(explain)?;
    let mut text = format!("cpu  {cpu}\n");
    for device in cumirror::devices().unwrap_or_default() {
        let (major, minor) = device.compute_capability;
        let (index, memory) = (device.index, HumanBytes(device.memory_bytes as u64));
        writeln!(
            text,
            "{index:<4} {}, {memory}, compute capability {major}.{minor}, {}",
            device.name, device.uuid
        )?;
    }
    let first = Engine::with_options(&options(Devices::Auto)).map_err(explain)?;
    if let [Notice::UsingCpu { reason }] = first.notices() {
        writeln!(text, "No GPU can be used: {reason}")?;
    }
    Ok(text)
}
