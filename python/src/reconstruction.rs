//! Maps from particles that are all there, and any job's outcome as Python takes it.

use std::path::PathBuf;

use cumirror_job::{Notice, Options, Outcome, Product, Reconstruction, Run};
use pyo3::prelude::*;

use crate::arrays::Floats;
use crate::assessment::{Assessed, Assessment};
use crate::handle::JobHandle;
use crate::keywords::Keywords;
use crate::source::{Grouping, Source, Use};
use crate::stored::StoredRecord;

/// An [`Outcome`] as a dictionary.
#[derive(IntoPyObject)]
pub struct JobResult {
    products: Vec<MapResult>,
    pixel_size: f64,
    /// The mask that was given, and its file.
    mask: Option<(Floats, Option<PathBuf>)>,
    record: StoredRecord,
    device: String,
    seconds: f64,
}

#[derive(IntoPyObject)]
struct MapResult {
    label: Option<String>,
    particles: usize,
    map: Floats,
    halves: Option<[Floats; 2]>,
    made_mask: Option<Floats>,
    assessed: Option<Assessed>,
    /// The whole job's notices, and then this map's own.
    notices: Vec<String>,
}

impl JobResult {
    pub fn of(outcome: Outcome, run: &Run) -> Self {
        let Outcome {
            products,
            labels,
            mask,
            record,
            tally,
            ..
        } = outcome;
        let is_common = |notice: &&Notice| !matches!(notice, Notice::OfMap(..));
        let all = run.notices();
        let made = |product: Product| MapResult {
            label: labels.as_ref().map(|labels| labels[product.group].clone()),
            notices: match labels {
                Some(_) => (all.iter().filter(is_common).chain(&product.notices))
                    .map(|notice| run.worded(notice))
                    .collect(),
                None => record.notices.clone(),
            },
            particles: product.particles,
            map: product.map.into(),
            halves: product.halves.map(|both| both.map(Floats::from)),
            made_mask: product.made_mask.map(Floats::from),
            assessed: product.assessment.map(Assessment::split),
        };
        Self {
            pixel_size: products[0].map.pixel_size_angstrom,
            products: products.into_iter().map(made).collect(),
            mask: mask.map(|mask| (mask.map.into(), mask.file)),
            record: record.into(),
            device: tally.devices,
            seconds: tally.streaming.as_secs_f64(),
        }
    }
}

#[pyfunction]
pub fn reconstruct(
    py: Python<'_>,
    handle: &JobHandle,
    source: Source,
    options: Keywords<Options>,
    grouping: Option<Grouping>,
) -> PyResult<JobResult> {
    handle.run(py, |run| {
        let request = options.0.check(run)?;
        let outcome = source.with_input(&request, Use::Whole(grouping), run, |input, _| {
            Reconstruction::plan(&request, input, run)?.run()
        })?;
        Ok(JobResult::of(outcome, run))
    })
}
