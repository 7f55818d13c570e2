//! Feeds an engine. Reader threads fill a ring of small pinned mirrors straight from the files and
//! send each on its way, while one thread hands the filled ones to the engine.

use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use cumirror::{Consumer, ErrorKind, Mirrored, Producer};

use super::ParticleSet;
use super::backend::{Batching, Engine, Inserter, OnBad};
use super::schedule::{Chunk, Queue};
use crate::model::Imaging;

/// The images of one size on their way to every engine.
pub struct Feed<'a> {
    pub set: &'a ParticleSet<'a>,
    pub imaging: &'a Imaging<'a>,
    pub queue: Queue<'a>,
    pub batching: Batching,
    /// For each engine.
    pub readers: usize,
    /// For each engine.
    pub slots: usize,
    pub on_bad: OnBad<'a>,
    pub progress: &'a (dyn Fn(usize) + Sync),
}

/// Starts a scoped thread, or says why not.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, Result<T>>> {
    let started = thread::Builder::new().spawn_scoped(scope, work);
    started.context("cannot start a thread; lower --j")
}

pub fn join<T>(thread: ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread
        .join()
        .unwrap_or_else(|_| Err(anyhow!("a worker thread panicked")))
}

impl<'a> Feed<'a> {
    /// Runs until the queue is empty. Returns when the first image could be taken, and when the
    /// last was in the sums.
    pub fn run<E: Engine>(&self, engine: &E, sums: &mut [E::Sums]) -> Result<[Instant; 2]> {
        let words = self.batching.upload * self.imaging.shape.image_side.pow(2);
        let context = engine.context().clone();
        let (producer, consumer) = cumirror::ring(self.slots, move || {
            Mirrored::with_capacity(&context, &Vec::with_capacity(words))
        });
        let result = thread::scope(|scope| {
            // Moved in, so that leaving early closes the ring before the readers are awaited.
            let consumer = consumer;
            let readers = std::iter::repeat_n(producer, self.readers)
                .map(|producer| {
                    spawn(scope, move || {
                        self.read(engine, &producer)
                            .inspect_err(|_| producer.close())
                    })
                })
                .collect::<Result<Vec<_>>>()?;
            let consumed = engine.drive(|| self.consume(engine, &consumer, sums));
            drop(consumer);
            // One failure closes the ring on everyone else: report the cause, not the echoes.
            let is_echo = |error: &anyhow::Error| {
                let error = error.downcast_ref::<cumirror::Error>();
                error.is_some_and(|error| error.kind() == ErrorKind::Closed)
            };
            let failures: Vec<_> = readers
                .into_iter()
                .filter_map(|reader| join(reader).err())
                .collect();
            failures
                .into_iter()
                .find(|error| !is_echo(error))
                .map_or(consumed, Err)
        });
        result.inspect_err(|_| self.queue.cancel())
    }

    fn read(&self, engine: &impl Engine, producer: &Producer<Vec<f32>, Chunk<'a>>) -> Result<()> {
        let context = engine.context();
        let stream = context.is_cuda().then(|| context.stream()).transpose()?;
        let mut reader = self.set.images.reader();
        for chunk in self.queue.chunks(self.batching) {
            let mut slot = producer.acquire()?;
            let mut words = slot.host_mut()?;
            words.set_len(chunk.bytes().div_ceil(size_of::<f32>()))?;
            let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..chunk.bytes()];
            chunk.read(self.set, &mut *reader, bytes)?;
            if let Some(stream) = &stream {
                slot.copy_to_device(stream)?;
            }
            slot.submit(chunk)?;
        }
        Ok(())
    }

    fn consume<E: Engine>(
        &self,
        engine: &E,
        consumer: &Consumer<Vec<f32>, Chunk<'a>>,
        sums: &mut [E::Sums],
    ) -> Result<[Instant; 2]> {
        let mut inserter = engine.inserter(self.imaging, self.batching, self.on_bad)?;
        let ready = Instant::now();
        while let Some((slot, chunk)) = consumer.receive()? {
            inserter.push(&chunk, &slot, sums)?;
            drop(slot);
            (self.progress)(chunk.particles.len());
        }
        inserter.finish(sums)?;
        Ok([ready, Instant::now()])
    }
}
