//! The library's engine, as this process sets it up.

mod cluster;
mod driver;

use std::ops::Deref;

use anyhow::Result;
pub use cumirror_fourier::{DeviceChoice, Reconstruction};

pub use self::cluster::Cluster;

/// The engines of this process, which may still be starting.
pub struct Engines(cumirror_fourier::Engines);

impl Engines {
    /// Sizes rayon's pool, and opens the devices in the background. Call it before reading the
    /// table: making a context takes as long.
    pub fn start(choice: DeviceChoice, threads: Option<usize>) -> Result<Self> {
        let cluster = Cluster::get();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = threads.unwrap_or(cluster.share_of_cores(cores));
        driver::load();
        cumirror_fourier::Engines::start(choice, threads, cluster.local_rank()).map(Self)
    }
}

impl Deref for Engines {
    type Target = cumirror_fourier::Engines;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A line for each value that `--device` can take here.
pub fn describe_devices() -> String {
    driver::load();
    cumirror_fourier::describe_devices()
}
