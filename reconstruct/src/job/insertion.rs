//! Takes a table's particles through the engine, and says what happens on the way.

use std::time::{Duration, Instant};

use anyhow::Result;
use cumirror_fourier::{Accumulator, Engine, GroupMaps, Growth, Pass, Ranks};

use super::Console;
use super::outline::Outline;
use super::products::Workshop;
use super::progress::Progress;
use super::tilts::views_noun;
use crate::engine::{Cluster, economise_for, explain_for};

/// What one pass gives.
pub struct Insertion {
    pub maps: GroupMaps,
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
    /// Over the ranks, over the parts of a grid, and for the subsets of a ResLog plot.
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

/// Plans one pass. The job is refused at once unless the workshop's memory is there too.
pub fn outline(engine: &Engine, workshop: &Workshop, pass: &Pass) -> Result<Outline> {
    let (set, particles) = (workshop.set, pass.particles());
    let outline = match workshop.wants_reslog() {
        true => engine.accumulator(&pass.settings).and_then(|mut sums| {
            let plan = sums.plan_share(particles, set, Cluster::get())?;
            Ok(Outline::from(&plan))
        }),
        false => (engine.reconstruction(&pass.settings, particles, set, Cluster::get()))
            .map(|job| Outline::from(&job)),
    };
    let outline = outline.map_err(|error| explain_for(pass.locate(error), set, &pass.settings))?;
    workshop.require_memory()?;
    Ok(outline)
}

/// Inserts the particles of one pass. Under MPI only the first rank gets the result.
pub fn insert(
    engine: &Engine,
    workshop: &Workshop,
    pass: &Pass,
    tally: &mut Tally,
    console: &mut Console,
) -> Result<Option<Insertion>> {
    let (cluster, set, particles) = (Cluster::get(), workshop.set, pass.particles());
    let explain = |error| explain_for(pass.locate(error), set, &pass.settings);
    // The subsets of a ResLog plot go into sums that last.
    let job = (!workshop.wants_reslog())
        .then(|| engine.reconstruction(&pass.settings, particles, set, cluster))
        .transpose()
        .map_err(explain)?;
    let outline = match &job {
        Some(job) => workshop.require_memory().map(|()| job.into())?,
        None => outline(engine, workshop, pass)?,
    };
    economise_for(outline.host_bytes() + workshop.bytes());
    // No rank takes its memory while another on its machine is still asking what is free.
    cluster.wait_for_all();
    if pass.groups.start == 0 {
        outline.state(workshop.bytes(), console);
    }
    outline.give_notices(console);

    let (started, progress) = (
        Instant::now(),
        Progress::new(particles.views.len(), views_noun(set), console),
    );
    let (maps, inserted, growth) = if let Some(job) = job {
        let (inserted, maps) = job.run(&progress).map_err(explain)?;
        (maps, inserted, None)
    } else {
        let sums = engine.accumulator(&pass.settings).map_err(explain)?;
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
        let maps = sums.map(Accumulator::into_maps);
        (maps, growth.inserted.clone(), Some(growth))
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
    Ok(maps.map(|maps| Insertion { maps, growth }))
}
