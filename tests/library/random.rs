//! Seeded random operations on several mirrors, streams and threads, checked against the model.
//!
//! Where an allocation, copy or launch is made to fail, the run goes on with other operations and
//! other values. `CUMIRROR_SEEDS=N` runs more seeds.

use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use cumirror::{BufferMut, Context, Error, Graph, Mirrored, Part, Result, Stream};
use fastrand::Rng;

use crate::kernels::Kernels;
use crate::model::{COUNT, EXTRA, LARGE, Model, Outcome, SMALL, Tear, edited};
use crate::rig::{Rig, expect_panic, fetch, forget, launch, unwind, value};
use crate::types::{self, Batch, BatchParts, BatchViewMut};

const STEPS: usize = 400;

struct Subject {
    twin: Mirrored<Batch>,
    model: Model,
}

impl Subject {
    fn new(context: &Context, random: &mut Rng) -> Result<Self> {
        let batch = random_batch(random);
        Ok(Self {
            twin: Mirrored::new(context, &batch)?,
            model: Model::new(&batch),
        })
    }
}

fn random_len(random: &mut Rng) -> usize {
    match random.u8(..200) {
        0 => types::HUGE,
        1..30 => random.usize(16_000..20_000),
        30..80 => random.usize(..40),
        // A length that recurs lets some buffers stay where they are while others move.
        _ => 20,
    }
}

fn random_batch(random: &mut Rng) -> Batch {
    let batch = Batch::sized(
        random.u32(..u32::MAX - 2),
        random_len(random),
        random_len(random),
    );
    Batch {
        extra: batch.extra.clone().filter(|_| random.bool()),
        ..batch
    }
}

fn part(fields: BatchParts, field: usize, range: Range<usize>, overwrite: bool) -> Part {
    let part = [fields.count, fields.small, fields.large, fields.extra][field];
    let part = if field == COUNT {
        part
    } else {
        part.range(range)
    };
    if overwrite { part.overwrite() } else { part }
}

fn buffer<'v, 'a>(
    view: &'v mut BatchViewMut<'a>,
    field: usize,
    model: &mut Model,
) -> &'v mut BufferMut<'a, u32> {
    model.host_has_extra |= field == EXTRA;
    match field {
        SMALL => &mut view.small,
        LARGE => &mut view.large,
        _ => view.extra.get_or_insert(),
    }
}

/// Checks that the library refuses exactly what the model does, and says whether both went ahead.
/// A simulated failure is passed on, and `expected` is not asked.
#[track_caller]
fn agree(actual: Result<()>, expected: impl FnOnce() -> Outcome) -> Result<bool> {
    match actual {
        Err(error) if is_simulated(&error) => Err(error),
        _ => {
            assert_eq!(
                actual.clone().map_err(|error| error.kind()),
                expected(),
                "{actual:?}"
            );
            Ok(actual.is_ok())
        }
    }
}

fn is_simulated(error: &Error) -> bool {
    error.to_string().contains("simulated failure")
}

/// Whether the failure came while the device twin was being completed, which its next use repeats.
fn in_upload(error: &Error) -> bool {
    error.to_string().contains("cannot upload the mirror")
}

/// Whether there was no room on the host, which changes nothing.
fn in_pinned(error: &Error) -> bool {
    error.to_string().contains("pinned host memory")
}

/// For an operation that completes the device twin, and then does its own work wholly or not at all.
#[track_caller]
fn agree_on_use(
    actual: Result<()>,
    model: &mut Model,
    expected: impl FnOnce(&mut Model) -> Outcome,
) -> Result<bool> {
    agree(actual, || expected(model)).inspect_err(|error| {
        if !in_upload(error) {
            model.complete().unwrap();
        }
    })
}

/// One thread's share of a run.
struct Worker<'a> {
    random: Rng,
    kernels: &'a Kernels,
    streams: &'a [Stream; 3],
    /// For each stream, where kernels put their checksums and what those should be. They are
    /// compared only at the end, so that checking orders nothing.
    sums: [(Mirrored<Vec<u64>>, Vec<u64>); 3],
}

impl Worker<'_> {
    fn edit(
        &mut self,
        Subject { twin, model }: &mut Subject,
        field: usize,
        range: Range<usize>,
    ) -> Result<()> {
        if !agree(twin.host_mut().map(drop), || model.check_whole(Tear::Host))? {
            return Ok(());
        }
        let (mut view, number, len) = (
            twin.host_mut()?,
            self.random.u32(..),
            random_len(&mut self.random),
        );
        match self.random.u8(..7) {
            _ if field == COUNT => {
                *view.count = number;
                model.edit(COUNT, 0..1, number);
            }
            0 => {
                buffer(&mut view, field, model).fill(number);
                model.edit(field, 0..model.host[field].len(), number);
            }
            1 => {
                buffer(&mut view, field, model).resize(len, number)?;
                model.host[field].resize(len, edited(number));
            }
            2 => {
                buffer(&mut view, field, model).assign(&vec![number; len])?;
                model.host[field] = vec![edited(number); len];
            }
            3 => buffer(&mut view, field, model).reserve(len)?,
            4 => {
                view.extra.set_none();
                (model.host[EXTRA], model.host_has_extra) = (Vec::new(), false);
            }
            _ => {
                buffer(&mut view, field, model)
                    .range_mut(range.clone())?
                    .fill(number);
                model.edit(field, range, number);
            }
        }
        Ok(())
    }

    fn launch(&mut self, Subject { twin, model }: &mut Subject, lane: usize) -> Result<()> {
        let (stream, kernels, amount) = (&self.streams[lane], self.kernels, self.random.u32(..));
        let (sums, expected) = &mut self.sums[lane];
        let (slot, choice) = (expected.len() as u32, self.random.u8(..10));
        let launched = match choice {
            0 | 1 => launch(&kernels.add, stream, (twin, amount)),
            2 => launch(
                &kernels.add_small,
                stream,
                (twin.writing(|f| [f.small]), amount),
            ),
            3 => launch(&kernels.bump, stream, (twin.by_pointer_mut(), amount)),
            4..7 => launch(&kernels.checksum, stream, (&*twin, sums, slot)),
            7.. => launch(
                &kernels.checksum_by_pointer,
                stream,
                (twin.by_pointer(), sums, slot),
            ),
        };
        let pass = match choice {
            3 | 7.. => Model::complete,
            _ => Model::pass_by_value,
        };
        if agree_on_use(launched, model, pass)? {
            match choice {
                0 | 1 => model.add(1..4, 1..4, amount),
                2 => model.add(1..2, 1..2, amount),
                3 => model.add(0..4, 0..1, amount),
                4.. => expected.push(model.checksum()),
            }
        }
        Ok(())
    }

    /// One operation. After a simulated failure, which it returns, the model is as the mirror should be.
    fn step(
        &mut self,
        subject: &mut Subject,
        other: Option<&mut Subject>,
        lane: usize,
    ) -> Result<()> {
        let (stream, field, force) = (
            &self.streams[lane],
            self.random.usize(..4),
            self.random.u8(..3) == 0,
        );
        let Subject { twin, model } = subject;
        let len = model.host[field].len();
        let start = self.random.usize(..=len);
        let range = if field == COUNT {
            0..1
        } else {
            start..self.random.usize(start..=len)
        };
        let pick = |fields| part(fields, field, range.clone(), force);
        match self.random.u8(..100) {
            0..8 => {
                let batch = random_batch(&mut self.random);
                let copied = twin.copy_from(&batch, stream);
                if copied.is_ok() || value(twin).is_ok_and(|held| held == batch) {
                    *model = Model::new(&batch);
                }
                copied?;
            }
            8..20 => self.edit(subject, field, range)?,
            20..32 => {
                let copy = if force {
                    Mirrored::force_to_device
                } else {
                    Mirrored::copy_to_device
                };
                agree(copy(twin, stream), || model.copy_to_device(force)).inspect_err(|error| {
                    model.prefer_host(force);
                    model.incomplete |= in_upload(error);
                })?;
            }
            32..44 => {
                let copy = if force {
                    Mirrored::force_to_host
                } else {
                    Mirrored::copy_to_host
                };
                agree(copy(twin, stream), || model.copy_to_host(force)).inspect_err(|_| {
                    model.prefer_device(force);
                    model.torn = Some(Tear::Host);
                })?;
            }
            44..48
                if model.host[field][range.clone()]
                    .iter()
                    .all(|cell| cell.host.is_some()) =>
            {
                let copied = twin.copy_part_to_device(pick, stream);
                agree(copied, || {
                    model.copy_part_to_device(field, range.clone(), force)
                })
                .inspect_err(|error| {
                    model.mark_unsent(field, range.clone());
                    model.incomplete |= in_upload(error);
                })?;
            }
            48..52 => {
                let copied = twin.copy_part_to_host(pick, stream);
                agree_on_use(copied, model, |model| {
                    model.copy_part_to_host(field, range.clone(), force)
                })?;
            }
            52..54 => {
                let zeroed = twin.zero_on_device(pick, stream);
                agree_on_use(zeroed, model, |model| model.zero(field, range.clone()))?;
            }
            54..76 => self.launch(subject, lane)?,
            76..82 => {
                agree(value(twin).map(|held| model.assert_host(&held)), || {
                    model.check_whole(Tear::Host)
                })?;
            }
            82..84 => {
                // Sent first, since shrinking sends the edits only of a mirror that is on the device.
                let sent = twin.copy_to_device(stream);
                if agree(sent, || model.copy_to_device(false))
                    .inspect_err(|error| model.incomplete |= in_upload(error))?
                {
                    twin.shrink_to_fit()
                        .inspect_err(|error| model.incomplete |= !in_pinned(error))?;
                }
            }
            84..88 => {
                let Some(source) = other.filter(|source| source.model.torn.is_none()) else {
                    return Ok(());
                };
                // Values that are still being fetched would be unknown in the target, which the model ignores.
                source.twin.host_mut()?;
                let copied = twin.copy_from_mirror(&source.twin, stream);
                let went = agree_on_use(copied, &mut source.model, Model::complete).inspect_err(
                    |error| {
                        model.incomplete |= !in_upload(error) && !in_pinned(error);
                        if twin
                            .host()
                            .is_err_and(|error| error.to_string().contains("replace the value"))
                        {
                            model.torn = Some(Tear::Both);
                        }
                    },
                )?;
                if went {
                    model.copy_from_mirror(&source.model);
                }
            }
            88..91 => {
                let old =
                    std::mem::replace(subject, Subject::new(stream.context(), &mut self.random)?)
                        .twin;
                match self.random.u8(..8) {
                    0 => forget(old),
                    1..4 => expect_panic(move || (old, unwind()).1),
                    4 => old.release(),
                    _ => drop(old),
                }
            }
            _ => launch(
                &self.kernels.stall,
                stream,
                (0u64, self.random.u64(..2_000_000)),
            )?,
        }
        Ok(())
    }

    /// Takes `steps` steps, each after a call of `before`. Returns how many of them failed.
    fn run(
        &mut self,
        subjects: &[Mutex<Subject>],
        steps: usize,
        before: impl Fn(&mut Rng),
    ) -> usize {
        let (mut graph, mut failures) = (Graph::new(), 0);
        for _ in 0..steps {
            before(&mut self.random);
            let mut subject = self.random.choice(subjects).unwrap().lock().unwrap();
            let mut other = self.random.choice(subjects).unwrap().try_lock().ok();
            let lane = self.random.usize(..3);
            let stepped = if self.random.u8(..8) == 0 {
                graph.run(&self.streams[lane], || {
                    (0..2).try_for_each(|_| self.step(&mut subject, None, lane))
                })
            } else {
                self.step(&mut subject, other.as_deref_mut(), lane)
            };
            if let Err(error) = stepped {
                assert!(is_simulated(&error), "{error}");
                failures += 1;
            }
        }
        failures
    }

    /// Compares the checksums that kernels took, and returns their number.
    fn check_sums(mut self) -> usize {
        for (sums, expected) in &mut self.sums {
            assert_eq!(
                fetch(sums, &self.streams[0]).unwrap()[..expected.len()],
                *expected
            );
        }
        self.sums.iter().map(|(_, expected)| expected.len()).sum()
    }
}

fn worker<'a>(rig: &'a Rig, random: &mut Rng) -> Worker<'a> {
    Worker {
        random: random.fork(),
        kernels: &rig.kernels,
        streams: &rig.streams,
        sums: [(); 3].map(|()| (rig.resident(&vec![0u64; 2 * STEPS]), Vec::new())),
    }
}

fn subjects<const N: usize>(rig: &Rig, random: &mut Rng) -> [Mutex<Subject>; N] {
    [(); N].map(|()| Mutex::new(Subject::new(&rig.context, random).unwrap()))
}

/// Compares both twins of each mirror that is whole with its model.
fn check_twins(rig: &Rig, subjects: &[Mutex<Subject>]) -> Result<()> {
    for subject in subjects {
        let Subject { twin, model } = &mut *subject.lock().unwrap();
        if agree(twin.force_to_device(&rig.streams[0]), || {
            model.copy_to_device(true)
        })? {
            agree(twin.copy_to_host(&rig.streams[0]), || {
                model.copy_to_host(false)
            })?;
            assert_eq!(rig.on_device(twin)?, model.checksum());
            model.assert_host(&value(twin)?);
        }
    }
    Ok(())
}

fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    let count = std::env::var("CUMIRROR_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    (0..count).map(|seed| {
        println!("seed {seed}");
        (seed, Rng::with_seed(seed))
    })
}

on_both! {
    fn random_operations_agree_with_the_model(rig) {
        for (seed, mut random) in seeds() {
            let subjects = subjects::<4>(rig, &mut random);
            // With one thread a seed repeats exactly; with three, the scheduler adds its own variety.
            let workers: Vec<_> = (0..1 + seed % 2 * 2).map(|_| worker(rig, &mut random)).collect();
            thread::scope(|scope| {
                for mut worker in workers {
                    let subjects = &subjects;
                    scope.spawn(move || {
                        assert_eq!(worker.run(subjects, STEPS, |_| ()), 0);
                        assert!(worker.check_sums() > 10, "too few checksums were taken");
                    });
                }
            });
            check_twins(rig, &subjects)?;
        }
    }

    fn failures_one_upon_another_agree_with_the_model(rig) {
        for (_, mut random) in seeds() {
            let (subjects, mut worker) = (subjects::<2>(rig, &mut random), worker(rig, &mut random));
            let context = &rig.context;
            let failures = worker.run(&subjects, STEPS, |random| _ = context.simulate_failure(random.usize(..8)));
            context.simulate_failure(0);
            assert!(failures > 10 && worker.check_sums() > 10, "too few failures or checksums");
            check_twins(rig, &subjects)?;
        }
    }

    fn a_failure_at_every_operation_agrees_with_the_model(rig) {
        for (_, random) in seeds() {
            for nth in 1.. {
                let mut random = random.clone();
                let (subjects, mut worker) = (subjects::<2>(rig, &mut random), worker(rig, &mut random));
                rig.context.simulate_failure(nth);
                let failures = worker.run(&subjects, 20, |_| ());
                let reached = rig.context.simulate_failure(0) == 0;
                assert_eq!(failures, usize::from(reached), "failure {nth} was not reported");
                worker.check_sums();
                check_twins(rig, &subjects)?;
                if !reached {
                    break;
                }
            }
        }
    }
}
