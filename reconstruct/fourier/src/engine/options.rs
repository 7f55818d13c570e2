//! How an engine is set up.

use std::path::PathBuf;

/// What an [`Engine`](crate::Engine) runs on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Devices {
    /// One GPU if it can do the work, and otherwise the CPU, with a
    /// [`Notice::UsingCpu`](crate::Notice::UsingCpu).
    #[default]
    Auto,
    /// The host's cores.
    Cpu,
    /// These GPUs, by index, or else an error. One may be named twice.
    Gpus(Vec<usize>),
}

/// How to set an [`Engine`](crate::Engine) up. Start from the default, and set the fields that differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// What to run on.
    pub devices: Devices,
    /// The threads that compute on the CPU, or read images for GPUs. By default, one for each core.
    pub threads: usize,
    /// The most that one accumulator or job may take on each GPU, besides its context, or on the
    /// host if it runs on the CPU. By default, what is free. Under the same cap, the same work is
    /// always divided, and so rounded, alike.
    pub memory_bytes: Option<u64>,
    /// The processes on this machine that share the job, and so its memory. By default 1.
    pub processes: usize,
    /// Which of them this is, from 0. If there are several, each takes one of the GPUs on offer.
    pub process: usize,
    /// Folders to look for cuFFT in first. [`LibrarySearch`](cumirror::LibrarySearch) has the rest.
    pub cufft_folders: Vec<PathBuf>,
    /// Python's `sys.path`, whose packages may hold cuFFT.
    pub python_path: Vec<PathBuf>,
    /// Use the kernels for compute capability 7.0 on any card.
    pub portable_kernels: bool,
    /// Run the kernels of each GPU on cumirror's host back end, in place of a card. That is very slow,
    /// and serves to test them on a machine without one.
    pub emulate_gpus: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            devices: Devices::Auto,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            memory_bytes: None,
            processes: 1,
            process: 0,
            cufft_folders: Vec::new(),
            python_path: Vec::new(),
            portable_kernels: false,
            emulate_gpus: false,
        }
    }
}
