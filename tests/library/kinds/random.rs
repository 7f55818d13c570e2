//! Seeded random operations on a buffer of each kind, checked against the model. A share of them
//! meets a simulated failure. `CUMIRROR_SEEDS=N` runs more seeds.

use std::ops::Range;

use cumirror::{Append, ErrorKind, Graph, Mirrored, Part, Result, Stream, Volume};
use fastrand::Rng;

use super::kernels::Kernels;
use super::model::*;
use super::types::{Bench, BenchParts, Lab, LabParts, bodies, counting};
use crate::rig::{Rig, fetch, launch, value};

const STEPS: usize = 300;

struct Subject {
    twin: Mirrored<Lab>,
    model: Model,
}

/// Mostly within the arena, sometimes beyond it, and now and then enough to be staged by threads.
fn random_len(random: &mut Rng) -> usize {
    match random.u16(..1000) {
        0 => 530_000,
        1..60 => random.usize(16_000..18_000),
        _ => random.usize(..12).pow(2),
    }
}

fn random_bench(random: &mut Rng) -> Bench {
    let [plain, lights, pixels, table] =
        [(); 4].map(|()| counting(random_len(random), random.u32(..)));
    let [width, height, depth] = [
        1 + random_len(random) / 8,
        random.usize(..5),
        random.usize(..5),
    ];
    let voxels = counting(width * height * depth, random.u32(..));
    Bench {
        plain,
        lights,
        pixels,
        table,
        bodies: bodies(random_len(random), random.u32(..)),
        hits: Append::with_capacity(random_len(random)),
        density: Volume::new(width, height, depth, voxels).unwrap(),
    }
}

fn random_lab(random: &mut Rng) -> Lab {
    Lab {
        left: random_bench(random),
        right: random_bench(random),
    }
}

fn part(lab: LabParts, field: usize) -> Part {
    let it: BenchParts = if field < KINDS { lab.left } else { lab.right };
    let (bodies, density) = (it.bodies, it.density.into());
    [
        it.plain,
        it.lights,
        it.pixels,
        it.table,
        bodies.mass,
        bodies.alive,
        bodies.charge,
        it.hits,
        density,
    ][field % KINDS]
}

/// The whole buffer that a kind lies in.
fn buffer(it: BenchParts, kind: usize) -> Part {
    let (bodies, density) = (it.bodies.into(), it.density.into());
    [
        it.plain, it.lights, it.pixels, it.table, bodies, bodies, bodies, it.hits, density,
    ][kind]
}

/// The fields that share a buffer with this one.
fn siblings(field: usize) -> Range<usize> {
    let first = field - field % KINDS;
    match field % KINDS {
        MASS..=CHARGE => first + MASS..first + HITS,
        _ => field..field + 1,
    }
}

struct Run<'a> {
    rig: &'a Rig,
    kernels: Kernels,
    random: Rng,
    /// For each stream, where kernels put their checksums and what those should be. They are
    /// compared only at the end, so that checking orders nothing.
    sums: [(Mirrored<Vec<u64>>, Vec<u64>); 3],
    failures: usize,
}

/// Passes a simulated failure on. Otherwise checks that the library refuses exactly what the model
/// does, and says whether both went ahead.
#[track_caller]
fn agree(actual: Result<()>, expected: impl FnOnce() -> Outcome) -> Result<bool> {
    match actual {
        Err(error) if error.driver_code().is_some() => Err(error),
        actual => {
            let expected = expected().err().map(|_| ErrorKind::Conflict);
            assert_eq!(
                actual.as_ref().err().map(cumirror::Error::kind),
                expected,
                "{actual:?}"
            );
            Ok(actual.is_ok())
        }
    }
}

#[track_caller]
fn assert_invalid(result: Result<()>) -> Result<bool> {
    match result.unwrap_err() {
        error if error.kind() == ErrorKind::InvalidArgument => Ok(false),
        error => Err(error),
    }
}

impl Run<'_> {
    fn edit(&mut self, Subject { twin, model }: &mut Subject, field: usize) -> Result<()> {
        let view = twin.host_mut()?;
        let mut it = if field < KINDS { view.left } else { view.right };
        let (number, own) = (self.random.u32(..), &mut model.fields[field]);
        let [width, height, _] = own.size();
        if own.len() > 0 && self.random.bool() {
            let index = self.random.usize(..own.len());
            let (range, number) = match field % KINDS {
                PLAIN => (
                    index..index + 1,
                    it.plain
                        .range_mut(index..=index)
                        .map(|it| it[0] = number)
                        .map(|()| number)?,
                ),
                LIGHTS => (
                    index..index + 1,
                    it.lights
                        .range_mut(index..=index)
                        .map(|it| it[0] = number)
                        .map(|()| number)?,
                ),
                MASS => {
                    it.bodies.columns().mass.fill(number);
                    (0..width, number)
                }
                DENSITY => {
                    let row = index / width;
                    it.density
                        .row_mut(row % height, row / height)
                        .unwrap()
                        .fill(number);
                    (row * width..(row + 1) * width, number)
                }
                ALIVE | CHARGE => {
                    let body = bodies(1, number)[0];
                    it.bodies.set(index, &body)?;
                    let values = [body.mass, body.alive.into(), body.charge.into()];
                    siblings(field).zip(values).for_each(|(field, value)| {
                        model.fields[field].edit(index..index + 1, value)
                    });
                    return Ok(());
                }
                HITS => {
                    it.hits.clear();
                    own.replace(own.size(), &[]);
                    return Ok(());
                }
                _ => return Ok(()),
            };
            own.edit(range, number);
            return Ok(());
        }
        let new = random_bench(&mut self.random);
        let density = &new.density;
        match field % KINDS {
            PLAIN => it.plain.assign(&new.plain),
            LIGHTS => it.lights.assign(&new.lights),
            PIXELS => it.pixels.set_len(new.pixels.len()),
            HITS => it.hits.set_capacity(new.hits.capacity()),
            DENSITY => it.density.assign(
                density.width(),
                density.height(),
                density.depth(),
                density.voxels(),
            ),
            TABLE => {
                assert_eq!(it.table.len(), width);
                return Ok(());
            }
            _ => it.bodies.assign(&new.bodies),
        }?;
        model.replace(siblings(field), &new);
        Ok(())
    }

    fn stir(
        &mut self,
        Subject { twin, model }: &mut Subject,
        field: usize,
        stream: &Stream,
    ) -> Result<()> {
        let (
            Kernels {
                stir,
                stir_by_pointer,
                ..
            },
            amount,
        ) = (&self.kernels, self.random.u32(..));
        let named = self.random.bool() && !matches!(field % KINDS, LIGHTS | TABLE);
        let mask = if named {
            1 << field
        } else {
            self.random.u32(..)
        };
        let pick = |lab| [part(lab, field)];
        let launched = match (named, self.random.bool()) {
            (true, true) => launch(stir, stream, (twin.writing(pick), mask, amount)),
            (true, false) => launch(
                stir_by_pointer,
                stream,
                (twin.by_pointer_mut().writing(pick), mask, amount),
            ),
            (false, true) => launch(stir, stream, (&mut *twin, mask, amount)),
            (false, false) => launch(
                stir_by_pointer,
                stream,
                (twin.by_pointer_mut(), mask, amount),
            ),
        };
        if agree(launched, || model.complete())? {
            for (index, own) in model.fields.iter_mut().enumerate() {
                if mask >> index & 1 == 1 {
                    own.stir(amount);
                }
                if !named || index == field {
                    own.lend();
                }
            }
        }
        Ok(())
    }

    fn weigh(&mut self, Subject { twin, model }: &mut Subject, lane: usize) -> Result<()> {
        let (stream, (sums, expected)) = (&self.rig.streams[lane], &mut self.sums[lane]);
        let slot = expected.len() as u32;
        let launched = if self.random.bool() {
            launch(&self.kernels.weigh, stream, (&*twin, sums, slot))
        } else {
            launch(
                &self.kernels.weigh_by_pointer,
                stream,
                (twin.by_pointer(), sums, slot),
            )
        };
        if agree(launched, || model.complete())? {
            expected.push(model.weight());
        }
        Ok(())
    }

    fn use_part(
        &mut self,
        Subject { twin, model }: &mut Subject,
        field: usize,
        stream: &Stream,
    ) -> Result<()> {
        let (kind, [width, height, depth]) = (field % KINDS, model.fields[field].size());
        let (units, step) = match kind {
            HITS => (1, 1),
            DENSITY => (height * depth, width),
            _ => (width, 1),
        };
        let start = if kind == HITS {
            0
        } else {
            self.random.usize(..=units)
        };
        let end = if kind == HITS {
            1
        } else {
            self.random.usize(start..=units)
        };
        let pick = |lab| {
            if kind == HITS {
                part(lab, field)
            } else {
                part(lab, field).range(start..end)
            }
        };
        let range = start * step..end * step;
        match (self.random.u8(..3), kind) {
            (0, PIXELS | TABLE | HITS) => assert_invalid(twin.copy_part_to_device(pick, stream)),
            (0, _) if !model.fields[field].is_known() => Ok(false),
            (0, _) => agree(twin.copy_part_to_device(pick, stream), || {
                model.copy_part_to_device(field, range)
            }),
            (1, LIGHTS | TABLE) => assert_invalid(twin.copy_part_to_host(pick, stream)),
            (1, _) => agree(twin.copy_part_to_host(pick, stream), || {
                model.copy_part_to_host(field, range)
            }),
            (_, LIGHTS | TABLE) => assert_invalid(twin.zero_on_device(pick, stream)),
            _ => agree(twin.zero_on_device(pick, stream), || {
                model.zero(field, range)
            }),
        }
        .map(drop)
    }

    /// After an error the model is as it was before.
    fn step(&mut self, [subject, other]: [&mut Subject; 2], lane: usize) -> Result<()> {
        let (stream, field, force) = (
            &self.rig.streams[lane],
            self.random.usize(..2 * KINDS),
            self.random.bool(),
        );
        let Subject { twin, model } = subject;
        match self.random.u8(..100) {
            0..5 => {
                let lab = random_lab(&mut self.random);
                twin.copy_from(&lab, stream)?;
                *model = Model::new(&lab);
            }
            5..20 => self.edit(subject, field)?,
            20..30 => {
                let copy = if force {
                    Mirrored::force_to_device
                } else {
                    Mirrored::copy_to_device
                };
                agree(copy(twin, stream), || model.copy_to_device(force))?;
            }
            30..40 => {
                let copy = if force {
                    Mirrored::force_to_host
                } else {
                    Mirrored::copy_to_host
                };
                agree(copy(twin, stream), || model.copy_to_host(force))?;
            }
            40..50 => self.use_part(subject, field, stream)?,
            50..62 => {
                twin.swap(|lab| {
                    [
                        buffer(lab.left, field % KINDS),
                        buffer(lab.right, field % KINDS),
                    ]
                })?;
                siblings(field % KINDS).for_each(|field| model.fields.swap(field, field + KINDS));
            }
            62..74 => self.stir(subject, field, stream)?,
            74..86 => self.weigh(subject, lane)?,
            86..93 => model.assert_host(&value(twin)?),
            93..96 => {
                if agree(twin.copy_from_mirror(&other.twin, stream), || {
                    other.model.complete()
                })? {
                    model.copy_from_mirror(&other.model);
                }
            }
            96..98 => {
                let shrunk = twin
                    .shrink_to_fit()
                    .and_then(|()| twin.copy_to_device(stream));
                agree(shrunk, || model.copy_to_device(false))?;
            }
            _ => launch(
                &self.rig.kernels.stall,
                stream,
                (0u64, self.random.u64(..2_000_000)),
            )?,
        }
        Ok(())
    }

    /// A step in which one of the first operations fails. Then either the same step is repeated,
    /// which must do all that it would have done, or the mirrors go on with other values.
    fn failing_step(&mut self, [subject, other]: [&mut Subject; 2], lane: usize) -> Result<()> {
        self.rig
            .context
            .simulate_failure(self.random.usize(1..5).pow(2) - self.random.usize(..2));
        let before = self.random.clone();
        let outcome = self.step([subject, other], lane);
        self.rig.context.simulate_failure(0);
        let Err(error) = outcome else { return Ok(()) };
        assert!(error.to_string().contains("simulated"), "{error:?}");
        self.failures += 1;
        if self.random.u8(..3) > 0 {
            self.random = before;
            return self.step([subject, other], lane);
        }
        for Subject { twin, model } in [subject, other] {
            let lab = random_lab(&mut self.random);
            twin.copy_from(&lab, &self.rig.streams[lane])?;
            *model = Model::new(&lab);
        }
        Ok(())
    }

    fn run(mut self) -> Result<[usize; 2]> {
        let [mut a, mut b] = [(); 2].map(|()| {
            let lab = random_lab(&mut self.random);
            Subject {
                twin: Mirrored::new(&self.rig.context, &lab).unwrap(),
                model: Model::new(&lab),
            }
        });
        let mut graph = Graph::new();
        for _ in 0..STEPS {
            let (lane, rig) = (self.random.usize(..3), self.rig);
            let pair = if self.random.bool() {
                [&mut a, &mut b]
            } else {
                [&mut b, &mut a]
            };
            match self.random.u8(..8) {
                0 => graph.run(&rig.streams[lane], || self.step(pair, lane)),
                1..4 => self.failing_step(pair, lane),
                _ => self.step(pair, lane),
            }?;
        }
        for (sums, expected) in &mut self.sums {
            assert_eq!(
                fetch(sums, &self.rig.streams[0])?[..expected.len()],
                *expected
            );
        }
        Ok([
            self.sums.iter().map(|(_, expected)| expected.len()).sum(),
            self.failures,
        ])
    }
}

on_both! {
    fn random_operations_on_each_kind_agree_with_the_model(rig) {
        let seeds = std::env::var("CUMIRROR_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
        for seed in 0..seeds {
            println!("seed {seed}");
            let sums = [(); 3].map(|()| (rig.resident(&vec![0u64; STEPS]), Vec::new()));
            let run = Run { rig, kernels: Kernels::load(&rig.context), random: Rng::with_seed(seed), sums, failures: 0 };
            let [checksums, failures] = run.run()?;
            assert!(checksums > 10 && failures > 2, "only {checksums} checksums and {failures} failures");
        }
    }
}
