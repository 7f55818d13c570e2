//! What the engine will take for a job.

use cumirror_fourier::memory::{Needs, held_host_bytes};
use cumirror_fourier::{Notice, PlanSummary};
use indicatif::HumanBytes;

use crate::run::Run;

/// What a context takes from its GPU before any allocation.
const CONTEXT_BYTES: u64 = 550 << 20;
/// What the driver and cuFFT load on the host once the first transform is planned.
const LOADED_LATER_BYTES: u64 = 128 << 20;

/// The plan for one pass of groups, or for all.
#[derive(Clone, Debug)]
pub struct Estimate {
    pub(super) devices: String,
    notices: Vec<Notice>,
    needs: Needs,
    /// What is needed on the host once the engine has finished.
    later_bytes: u64,
    /// How often the images are read, once for each part of the grid.
    passes: usize,
}

impl Estimate {
    pub(super) fn new(plan: &PlanSummary, later_bytes: u64) -> Self {
        Self {
            devices: plan.devices(),
            notices: plan.notices().to_vec(),
            needs: plan.needs(),
            later_bytes,
            passes: plan.passes(),
        }
    }

    /// This, and afterwards `next`.
    pub(super) fn then(mut self, next: Self) -> Self {
        self.needs.host_bytes = self.needs.host_bytes.max(next.needs.host_bytes);
        self.needs.device_bytes = self.needs.device_bytes.max(next.needs.device_bytes);
        self.passes += next.passes;
        self
    }

    /// All that will be taken on the host, if nothing were freed.
    pub(super) fn host_bytes(&self) -> u64 {
        self.needs.host_bytes + self.later_bytes
    }

    /// The process's peaks.
    fn peaks(&self) -> [(&'static str, u64); 2] {
        let host = held_host_bytes() + self.needs.host_bytes.max(self.later_bytes);
        let (host, device) = match self.needs.device_bytes {
            0 => (host, 0),
            bytes => (host + LOADED_LATER_BYTES, bytes + CONTEXT_BYTES),
        };
        [("host", host), ("device", device)]
    }

    /// States the device and the memory.
    pub(super) fn state(&self, run: &Run) {
        let devices = &self.devices;
        match run.front_end().ranks().ranks() {
            1 => run.setting("Device", devices),
            ranks => run.setting(
                "Device",
                format_args!("{ranks} MPI ranks, the first on {devices}"),
            ),
        }
        if self.passes > 1 {
            let reason = "over the images, since the memory holds only a part of the grid";
            run.setting("Passes", format_args!("{} {reason}", self.passes));
        }
        for (place, bytes) in self.peaks() {
            let size = HumanBytes(bytes);
            run.detail(format_args!(
                "{place} memory estimate: {bytes} bytes ({size})"
            ));
        }
    }

    pub(super) fn give_notices(&self, run: &Run) {
        self.notices.iter().for_each(|notice| run.notice(notice));
        run.show_notices();
    }

    /// The devices, the memory and the passes, a line for each.
    pub fn lines(&self) -> Vec<String> {
        let peaks = self.peaks().into_iter().filter(|&(_, bytes)| bytes > 0);
        let mut lines = vec![format!("Runs on: {}", self.devices)];
        lines.extend(
            peaks.map(|(place, bytes)| format!("Memory on the {place}: {}", HumanBytes(bytes))),
        );
        lines.push(format!("Passes over the images: {}", self.passes));
        lines
    }
}
