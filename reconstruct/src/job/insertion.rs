//! Takes a table's particles through the engine, and says what happens on the way.

use std::time::{Duration, Instant};

use anyhow::Result;
use cumirror_fourier::memory::held_host_bytes;
use cumirror_fourier::{Accumulator, Engine, Growth, Pass, Plan, Ranks};
use indicatif::HumanBytes;

use super::Console;
use super::products::Workshop;
use super::progress::Progress;
use crate::engine::{Cluster, explain_for, require_memory};

/// What a context takes from its GPU before any allocation.
const CONTEXT_BYTES: u64 = 550 << 20;

/// The sums of one pass.
pub struct Insertion {
    pub sums: Accumulator,
    /// Present if a ResLog plot is wanted.
    pub growth: Option<Growth>,
}

/// What the passes so far have come to.
#[derive(Default)]
pub struct Tally {
    /// The particles left out for a NaN or infinite pixel.
    pub skipped: Vec<usize>,
    table: Duration,
    set_up: Duration,
    /// From when the first image could be taken until the last was inserted.
    pub streaming: Duration,
    /// Over the ranks, and for the subsets of a ResLog plot.
    summing: Duration,
    pub inversion: Duration,
    pub outputs: Duration,
}

impl Tally {
    pub fn after_table(table: Duration) -> Self {
        Self {
            table,
            ..Self::default()
        }
    }

    pub fn state(&self, console: &Console) {
        for (name, time) in [
            ("table", self.table),
            ("set-up", self.set_up),
            ("streaming", self.streaming),
            ("summing", self.summing),
            ("inversion", self.inversion),
            ("outputs", self.outputs),
        ] {
            console.detail(format_args!("stage {name}: {:.3} s", time.as_secs_f64()));
        }
    }
}

/// Inserts the particles of one pass. Under MPI only the first rank gets the result. The job is
/// refused at once unless the workshop's memory is there too.
pub fn insert(
    engine: &Engine,
    workshop: &Workshop,
    pass: &Pass,
    tally: &mut Tally,
    console: &mut Console,
) -> Result<Option<Insertion>> {
    let (cluster, set, particles) = (Cluster::get(), workshop.set, pass.particles());
    let explain = |error| explain_for(pass.locate(error), set, &pass.settings);
    let mut sums = engine.accumulator(&pass.settings).map_err(explain)?;
    let plan = sums.plan_share(particles, set, cluster).map_err(explain)?;
    require_memory(workshop.bytes())?;
    // No rank takes its memory while another on its machine is still asking what is free.
    cluster.wait_for_all();
    if pass.groups.start == 0 {
        state(&plan, workshop.bytes(), console);
    }
    plan.notices()
        .iter()
        .for_each(|notice| console.notice(notice));
    console.print_notices();

    let (started, progress) = (
        Instant::now(),
        Progress::new(particles.views.len(), console),
    );
    let (sums, inserted, growth) = if workshop.wants_reslog() {
        drop(plan);
        let mask = workshop.mask_before_finish();
        let grown = sums.insert_subsets(
            particles,
            set,
            mask.as_deref(),
            &workshop.comparison,
            cluster,
            &progress,
        );
        let (sums, growth) = grown.map_err(explain)?;
        (sums, growth.inserted.clone(), Some(growth))
    } else {
        let inserted = plan.run(&progress).map_err(explain)?;
        (sums.sum_over(cluster).map_err(explain)?, inserted, None)
    };
    let skipped = cluster.gather(inserted.skipped.iter().map(|&view| view as u32).collect());
    tally
        .skipped
        .extend(skipped.into_iter().map(|view| pass.place(view as usize)));
    tally.set_up += inserted.set_up;
    tally.streaming += inserted.streaming;
    tally.summing += started
        .elapsed()
        .saturating_sub(inserted.set_up + inserted.streaming);
    Ok(sums.map(|sums| Insertion { sums, growth }))
}

/// States the device and the memory. `later_bytes` are needed once the engine has finished.
fn state(plan: &Plan, later_bytes: u64, console: &mut Console) {
    let cluster = Cluster::get();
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
}
