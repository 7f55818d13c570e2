//! What the engine will take for a job, and how that is told.

use anyhow::Result;
use cumirror_fourier::memory::{Needs, held_host_bytes};
use cumirror_fourier::{Notice, Plan, Ranks, Reconstruction};
use indicatif::HumanBytes;

use super::{Console, to_stdout};
use crate::engine::Cluster;

/// What a context takes from its GPU before any allocation.
const CONTEXT_BYTES: u64 = 550 << 20;
/// What the driver and cuFFT load on the host once the first transform is planned.
const LOADED_LATER_BYTES: u64 = 128 << 20;

/// The plan for one pass of groups, or for all.
pub struct Outline {
    devices: String,
    notices: Vec<Notice>,
    needs: Needs,
    /// How often the images are read, once for each part of the grid.
    passes: usize,
}

impl From<&Plan<'_>> for Outline {
    fn from(plan: &Plan<'_>) -> Self {
        Self {
            devices: plan.devices(),
            notices: plan.notices().to_vec(),
            needs: plan.needs(),
            passes: plan.passes(),
        }
    }
}

impl From<&Reconstruction<'_>> for Outline {
    fn from(job: &Reconstruction<'_>) -> Self {
        Self {
            devices: job.devices(),
            notices: job.notices().to_vec(),
            needs: job.needs(),
            passes: job.passes(),
        }
    }
}

impl Outline {
    /// This, and afterwards `next`.
    pub fn then(mut self, next: Self) -> Self {
        self.needs.host_bytes = self.needs.host_bytes.max(next.needs.host_bytes);
        self.needs.device_bytes = self.needs.device_bytes.max(next.needs.device_bytes);
        self.passes += next.passes;
        self
    }

    /// What the engine adds on the host.
    pub fn host_bytes(&self) -> u64 {
        self.needs.host_bytes
    }

    /// The process's peaks. `later_bytes` are needed once the engine has finished.
    fn peaks(&self, later_bytes: u64) -> [(&'static str, u64); 2] {
        let host = held_host_bytes() + self.needs.host_bytes.max(later_bytes);
        let (host, device) = match self.needs.device_bytes {
            0 => (host, 0),
            bytes => (host + LOADED_LATER_BYTES, bytes + CONTEXT_BYTES),
        };
        [("host", host), ("device", device)]
    }

    /// States the device and the memory.
    pub fn state(&self, later_bytes: u64, console: &mut Console) {
        let (cluster, devices) = (Cluster::get(), &self.devices);
        match cluster.ranks() {
            1 => console.setting("Device", devices),
            ranks => console.setting(
                "Device",
                format_args!("{ranks} MPI ranks, the first on {devices}"),
            ),
        }
        if self.passes > 1 {
            let reason = "over the images, since the memory holds only a part of the grid";
            console.setting("Passes", format_args!("{} {reason}", self.passes));
        }
        (cluster.notice().iter()).for_each(|notice| console.notice(notice));
        for (place, bytes) in self.peaks(later_bytes) {
            console.detail(format_args!(
                "{place} memory estimate: {bytes} bytes ({})",
                HumanBytes(bytes)
            ));
        }
    }

    pub fn give_notices(&self, console: &mut Console) {
        (self.notices.iter()).for_each(|notice| console.notice(notice));
        console.print_notices();
    }

    /// The result of a dry run.
    pub fn print(&self, later_bytes: u64) -> Result<()> {
        to_stdout(format_args!("Runs on: {}", self.devices))?;
        for (place, bytes) in self.peaks(later_bytes) {
            if bytes > 0 {
                to_stdout(format_args!("Memory on the {place}: {}", HumanBytes(bytes)))?;
            }
        }
        to_stdout(format_args!("Passes over the images: {}", self.passes))
    }
}
