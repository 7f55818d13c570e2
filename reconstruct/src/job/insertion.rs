//! Takes a table's particles through the engine, and says what happens on the way.

use std::time::{Duration, Instant};

use anyhow::Result;
use cumirror_fourier::memory::held_host_bytes;
use cumirror_fourier::{Accumulator, Engine, Particles, Ranks, Settings};
use indicatif::HumanBytes;

use super::Console;
use super::progress::Progress;
use crate::engine::{Cluster, explain_for, require_memory};
use crate::particles::ParticleSet;

/// What a context takes from its GPU before any allocation.
const CONTEXT_BYTES: u64 = 550 << 20;

/// The sums of all particles, and how they came about.
pub struct Insertion {
    pub sums: Accumulator,
    /// The particles left out for a NaN or infinite pixel, in table order.
    pub skipped: Vec<usize>,
    /// From when the first image could be taken until the last was inserted.
    pub streaming: Duration,
    pub stages: [(&'static str, Duration); 3],
}

/// States the device and the notices so far, and inserts every particle. Under MPI only the first
/// rank gets the result. The job is refused at once unless the `later_bytes` of host memory that
/// it needs after the engine has finished are there too.
pub fn insert(
    engine: &Engine,
    set: &ParticleSet,
    settings: &Settings,
    later_bytes: u64,
    console: &mut Console,
) -> Result<Option<Insertion>> {
    let (cluster, explain) = (Cluster::get(), |error| explain_for(error, set, settings));
    let mut sums = engine.accumulator(settings).map_err(explain)?;
    let particles = Particles::new(&set.particles, &set.optics);
    let plan = sums.plan_share(particles, set, cluster).map_err(explain)?;
    require_memory(later_bytes)?;
    // No rank takes its memory while another on its machine is still asking what is free.
    cluster.wait_for_all();

    match cluster.ranks() {
        1 => console.setting("Device", plan.devices()),
        ranks => console.setting(
            "Device",
            format_args!("{ranks} MPI ranks, the first on {}", plan.devices()),
        ),
    }
    cluster
        .notice()
        .iter()
        .for_each(|notice| console.notice(notice));
    plan.notices()
        .iter()
        .for_each(|notice| console.notice(notice));
    console.print_notices();
    let needs = plan.needs();
    let host = held_host_bytes() + needs.host_bytes.max(later_bytes);
    let device = needs.device_bytes
        + if needs.device_bytes > 0 {
            CONTEXT_BYTES
        } else {
            0
        };
    for (place, bytes) in [("host", host), ("device", device)] {
        console.detail(format_args!(
            "{place} memory estimate: {bytes} bytes ({})",
            HumanBytes(bytes)
        ));
    }

    let inserted = plan
        .run(&Progress::new(set.particles.len(), console))
        .map_err(explain)?;
    let summing = Instant::now();
    let sums = sums.sum_over(cluster).map_err(explain)?;
    let skipped = cluster.gather(inserted.skipped.iter().map(|&view| view as u32).collect());
    let mut skipped = Vec::from_iter(skipped.into_iter().map(|view| view as usize));
    skipped.sort_unstable();
    Ok(sums.map(|sums| Insertion {
        sums,
        skipped,
        streaming: inserted.streaming,
        stages: [
            ("set-up", inserted.set_up),
            ("streaming", inserted.streaming),
            ("summing", summing.elapsed()),
        ],
    }))
}
