//! The settings of a reconstruction, and its maps from particles that are all there.

use std::sync::Arc;

use cumirror_formats::Program;
use cumirror_fourier::fsc::Comparison;
use cumirror_fourier::{Error, GroupMaps, Map, Observer, Particles, Settings, memory};
use pyo3::prelude::*;

use crate::analysis::Growth;
use crate::arrays::{Floats, Host};
use crate::engine::Engine;
use crate::error::{error, of_engine};
use crate::flags::Flags;
use crate::source::{Outcome, Source};
use crate::watch::{Watch, watched};

/// For each group its map and any half maps, or nothing if it is empty.
type Made = Vec<Vec<Floats>>;

#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Job {
    pub engine: cumirror_fourier::Engine,
    pub settings: Settings,
    flags: Py<Flags>,
    comparison: Comparison,
    #[pyo3(get)]
    notices: Vec<String>,
}

impl Job {
    pub fn finished(&self, mut map: Map) -> Map {
        self.engine.install(|| self.flags.get().0.finish(&mut map));
        map
    }

    fn take(&self, groups: GroupMaps, watch: &Watch, made: &mut Made) -> Result<(), Error> {
        for maps in groups {
            made.push(match maps {
                Err(Error::Empty) => Vec::new(),
                Err(failure) => return Err(failure),
                Ok(_) if watch.is_cancelled() => return Err(Error::Cancelled),
                Ok(maps) => {
                    let halves = maps.halves.into_iter().flatten();
                    let all = [maps.full].into_iter().chain(halves);
                    all.map(|map| self.finished(map).into()).collect()
                }
            });
        }
        Ok(())
    }

    /// Many maps stay in memory, which no plan of the engine's counts.
    fn require_maps(&self) -> PyResult<()> {
        let (groups, side) = (u64::from(self.settings.groups), self.settings.side);
        let count = groups * if self.settings.halves { 3 } else { 1 };
        let bytes = (side.pow(3) * size_of::<f32>()) as u64;
        match memory::require_host(count * bytes, 1) {
            Err(shortage) if groups > 1 => Err(error(format!(
                "{count} maps of box {side}: {shortage}. The program writes each as it is made"
            ))),
            _ => Ok(()),
        }
    }
}

#[pymethods]
impl Job {
    /// The first of the particles decides what the flags leave open.
    #[new]
    fn new(
        engine: &Engine,
        flags: Py<Flags>,
        source: Source<'_>,
        words: Host<u32>,
        groups: u32,
        subtract: Option<Host<f32>>,
    ) -> PyResult<Self> {
        source.feed(&engine.0, &words, |feed| {
            let first = feed.records.first().map(|record| feed.view(record));
            let views = [first.ok_or_else(|| error("there are no particles"))?];
            let program = feed.table.map_or(Program::Relion, |table| table.0.program);
            let particles = Particles::new(&views, feed.optics);
            let settings = flags.get().0.settings(particles, program);
            let (mut settings, notices) = settings.map_err(error)?;
            let subtract = subtract.map(|map| map.to_map(settings.pixel_size_angstrom));
            (settings.groups, settings.subtract) = (groups, subtract.transpose()?.map(Arc::new));
            settings.validate().map_err(of_engine)?;
            Ok(Self {
                engine: engine.0.clone(),
                comparison: Comparison::of_halves(&settings, feed.optics),
                settings,
                flags,
                notices,
            })
        })
    }

    #[getter]
    fn side(&self) -> usize {
        self.settings.side
    }

    #[getter]
    fn pixel_size(&self) -> f64 {
        self.settings.pixel_size_angstrom
    }

    /// The highest shell that the particles fill.
    #[getter]
    fn last_shell(&self) -> Option<usize> {
        self.comparison.last_shell
    }

    /// Makes every group's maps, in as few passes as the memory allows.
    fn run(
        &self,
        py: Python<'_>,
        source: Source<'_>,
        words: Host<u32>,
        progress: Py<PyAny>,
    ) -> PyResult<(Outcome, Made)> {
        self.require_maps()?;
        let engine = &self.engine;
        source.feed(engine, &words, |feed| {
            watched(py, &progress, |watch| {
                let views = feed.views(engine);
                let particles = Particles::new(&views, feed.optics);
                let passes = engine.passes(&self.settings, particles, feed.images, &());
                let (mut outcome, mut made) = (Outcome::default(), Made::new());
                for pass in passes.map_err(|failure| feed.explain(failure))? {
                    let mut run = || {
                        let particles = pass.particles();
                        let plan =
                            engine.reconstruction(&pass.settings, particles, feed.images, &())?;
                        outcome.device = plan.devices();
                        let (inserted, maps) = plan.run(watch.next(particles.views.len()))?;
                        outcome.add(&inserted, |view| pass.place(view));
                        self.take(maps.ok_or(Error::Lost)?, watch, &mut made)
                    };
                    run().map_err(|failure| feed.explain(pass.locate(failure)))?;
                }
                Ok((outcome, made))
            })
        })
    }

    /// As `run`, for one group with halves, which is inserted in nested subsets.
    fn run_subsets(
        &self,
        py: Python<'_>,
        source: Source<'_>,
        words: Host<u32>,
        progress: Py<PyAny>,
        mask: Option<Host<f32>>,
    ) -> PyResult<(Outcome, Made, Growth)> {
        // The subsets' maps are not finished. Flipping undoes itself, and an FSC ignores a sign.
        let mask = mask.map(|mask| mask.to_map(self.pixel_size()));
        let mask = mask.transpose()?.map(|mask| self.finished(mask));
        source.feed(&self.engine, &words, |feed| {
            watched(py, &progress, |watch| {
                let views = feed.views(&self.engine);
                let (particles, images) = (Particles::new(&views, feed.optics), feed.images);
                let run = || {
                    let (mut outcome, mut made) = (Outcome::default(), Made::new());
                    let mut sums = self.engine.accumulator(&self.settings)?;
                    outcome.device = sums.plan(particles, images)?.devices();
                    let (mask, how, watch) =
                        (mask.as_ref(), &self.comparison, watch.next(views.len()));
                    let (sums, growth) =
                        sums.insert_subsets(particles, images, mask, how, &(), watch)?;
                    outcome.add(&growth.inserted, |view| view);
                    self.take(sums.ok_or(Error::Lost)?.into_maps(), watch, &mut made)?;
                    Ok((outcome, made, Growth(growth)))
                };
                run().map_err(|failure| feed.explain(failure))
            })
        })
    }
}
