//! Projects particles, treats the projections and writes them, all at the same time.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ScopedJoinHandle};
use std::time::Instant;

use anyhow::{Result, ensure};
use cumirror_formats::{ParticleSet, StackWriter, StarWriter, TiltSeries};
use cumirror_fourier::{Encoding, Observer, Particles, Projector};
use indicatif::{HumanBytes, HumanCount};
use rustix::fs::{FallocateFlags, fallocate, fstatvfs};

use super::edits::ImageEdits;
use super::projectors::{Describe, Projectors};
use crate::run::Run;
use crate::saving::{Destination, with_suffix};

/// Each worker takes a chunk of particles from the projector to the file. While one writes, the
/// others project.
const WORKERS: usize = 3;
/// A chunk has about this many pixels, or else an image for each thread.
const CHUNK_PIXELS: usize = 4 << 20;
/// The file grows by this much at a time while the map is prepared.
const RESERVE_BYTES: u64 = 64 << 20;

/// One file of images.
struct Stack {
    path: PathBuf,
    /// The side of the projections.
    side: usize,
    pixel_size_angstrom: f64,
    particles: Vec<usize>,
}

/// The stacks that some particles go to: one for each box and pixel size or for each tomographic
/// particle, in the order of the rows.
pub struct Stacks<'a> {
    particles: Particles<'a>,
    stacks: Vec<Stack>,
    folder: Option<PathBuf>,
    /// For each particle, its stack and its image there.
    places: Vec<(usize, u32)>,
}

/// What goes into the stacks.
pub struct Contents<'a> {
    /// Called on another thread, while the first file is made.
    pub prepare: Box<dyn FnOnce() -> Result<Projectors> + Send + 'a>,
    pub edits: ImageEdits<'a>,
    pub encoding: Encoding,
    pub describe: Describe<'a>,
}

impl<'a> Stacks<'a> {
    /// They are named `ROOT.mrcs`, `ROOT_2.mrcs` and so on. Tomographic particles get one each, in
    /// the folder `ROOT`.
    pub fn at_root(root: &Path, particles: Particles<'a>, set: Option<&ParticleSet>) -> Self {
        match set.filter(|set| set.tilts.is_some()) {
            Some(set) => {
                let name = |stack: usize| root.join(format!("{:06}_stack2d.mrcs", stack + 1));
                let folder = Some(root.to_owned());
                Self {
                    folder,
                    ..Self::new(particles, |view| set.particle_of(view), name)
                }
            }
            None => Self::named(particles, |stack| match stack {
                0 => with_suffix(root, ".mrcs"),
                _ => with_suffix(root, &format!("_{}.mrcs", stack + 1)),
            }),
        }
    }

    pub fn named(particles: Particles<'a>, name: impl Fn(usize) -> PathBuf) -> Self {
        let size = |view: usize| {
            let optics = &particles.optics[particles.views[view].optics as usize];
            (optics.side, optics.pixel_size_angstrom.to_bits())
        };
        Self::new(particles, size, name)
    }

    /// Views with one `key` share a stack.
    fn new<K: Eq + Hash>(
        particles: Particles<'a>,
        key: impl Fn(usize) -> K,
        name: impl Fn(usize) -> PathBuf,
    ) -> Self {
        let (mut stacks, mut numbers, mut places) = (Vec::new(), HashMap::new(), Vec::new());
        for (particle, view) in particles.views.iter().enumerate() {
            let optics = &particles.optics[view.optics as usize];
            let number = *numbers.entry(key(particle)).or_insert(stacks.len());
            if number == stacks.len() {
                stacks.push(Stack {
                    path: name(number),
                    side: optics.side,
                    pixel_size_angstrom: optics.pixel_size_angstrom,
                    particles: Vec::new(),
                });
            }
            places.push((number, stacks[number].particles.len() as u32));
            stacks[number].particles.push(particle);
        }
        Self {
            particles,
            stacks,
            folder: None,
            places,
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.stacks.iter().map(|stack| stack.path.as_path())
    }

    /// What to tell the user of: the stacks, or the folder that holds one for each particle.
    pub fn shown(&self) -> impl Iterator<Item = &Path> {
        let stacks = self.paths().filter(|_| self.folder.is_none());
        stacks.chain(self.folder.as_deref())
    }

    /// A particle's image, counted from 0, and its stack.
    pub fn place(&self, particle: usize) -> (u32, &Path) {
        let (stack, image) = self.places[particle];
        (image, &self.stacks[stack].path)
    }

    /// Writes every stack, and puts them in place with what `outputs` holds already.
    pub fn write(&self, contents: Contents<'_>, outputs: &Destination, run: &Run) -> Result<()> {
        let Contents {
            prepare,
            edits,
            encoding,
            describe,
        } = contents;
        let new_side = |stack: &Stack| edits.new_side.unwrap_or(stack.side);
        let bytes = |stack: &Stack| {
            (stack.particles.len() * new_side(stack).pow(2) * encoding.bytes_per_pixel()) as u64
        };
        let widest = self
            .stacks
            .iter()
            .map(|stack| stack.side.max(new_side(stack)))
            .max()
            .unwrap_or(1);
        // A worker has its images, room to reframe them, and what they are encoded to.
        run.require_memory(
            (3 * WORKERS * chunk_len(widest) * widest * widest * size_of::<f32>()) as u64,
        )?;
        run.show_notices();

        let started = Instant::now();
        let (mut projectors, done) = (None, AtomicUsize::new(0));
        thread::scope(|scope| {
            let mut preparing = Some(thread::Builder::new().spawn_scoped(scope, prepare)?);
            let mut progress = None;
            for stack in &self.stacks {
                // Only what goes wrong with the file is reported as a failure to write it.
                let mut failure = None;
                let written = outputs.write_signed_mrc(&stack.path, |out| {
                    let file = out.get_ref();
                    if let Some(preparing) = preparing.take() {
                        check_room(file, self.stacks.iter().map(bytes).sum())?;
                        reserve(file, bytes(stack), || preparing.is_finished());
                        match join(preparing) {
                            Ok(prepared) => {
                                announce(&projectors.insert(prepared).maps, started, run)
                            }
                            Err(error) => failure = Some(error),
                        }
                    }
                    let Some(projectors) = &projectors else {
                        return Ok(());
                    };
                    let writer = StackWriter::new(
                        file,
                        new_side(stack),
                        stack.pixel_size_angstrom,
                        encoding,
                    )?;
                    let progress =
                        progress.get_or_insert_with(|| run.progress(self.places.len(), "images"));
                    let workers = Workers {
                        particles: self.particles,
                        stack,
                        projectors,
                        edits: &edits,
                        describe,
                        writer: &writer,
                        chunk_len: chunk_len(stack.side.max(new_side(stack))),
                        next: AtomicUsize::new(0),
                        advance: &|more| {
                            progress
                                .advanced(done.fetch_add(more, Relaxed) + more, self.places.len())
                        },
                    };
                    match workers.run() {
                        Ok(()) => writer.finish()?,
                        Err(Failure::Writing(error)) => return Err(error),
                        Err(Failure::Making(error)) => failure = Some(error),
                    }
                    anyhow::Ok(())
                });
                failure.map_or(Ok(()), Err)?;
                written?;
            }
            anyhow::Ok(())
        })?;
        outputs.finish(run)?;
        let (count, seconds) = (
            HumanCount(self.places.len() as u64),
            started.elapsed().as_secs_f64(),
        );
        run.setting("Images", format_args!("{count} in {seconds:.2} s"));
        Ok(())
    }
}

fn announce(projectors: &[Projector], started: Instant, run: &Run) {
    run.setting("Device", &projectors[0]);
    let notices = projectors.iter().flat_map(Projector::notices);
    notices.for_each(|notice| run.notice(notice));
    run.show_notices();
    run.detail(format_args!(
        "stage map: {:.3} s",
        started.elapsed().as_secs_f64()
    ));
}

fn chunk_len(side: usize) -> usize {
    (CHUNK_PIXELS / (side * side)).max(rayon::current_num_threads())
}

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn check_room(file: &File, bytes: u64) -> Result<()> {
    let system = fstatvfs(file)?;
    let free = system.f_bavail.saturating_mul(system.f_frsize);
    // A file system without a size reports no blocks at all.
    ensure!(
        bytes <= free || system.f_blocks == 0,
        "the images take {}, and the disk has {} free",
        HumanBytes(bytes),
        HumanBytes(free)
    );
    Ok(())
}

/// Allocates up to `bytes` of the file while there is nothing to write yet. It only saves time.
fn reserve(file: &File, bytes: u64, is_ready: impl Fn() -> bool) {
    for start in (0..bytes).step_by(RESERVE_BYTES as usize) {
        if is_ready()
            || fallocate(
                file,
                FallocateFlags::KEEP_SIZE,
                start,
                RESERVE_BYTES.min(bytes - start),
            )
            .is_err()
        {
            break;
        }
    }
}

enum Failure {
    Making(anyhow::Error),
    Writing(anyhow::Error),
}

/// The work on one stack.
struct Workers<'a> {
    particles: Particles<'a>,
    stack: &'a Stack,
    projectors: &'a Projectors,
    edits: &'a ImageEdits<'a>,
    describe: Describe<'a>,
    writer: &'a StackWriter<'a>,
    chunk_len: usize,
    /// The first image that no worker has taken.
    next: AtomicUsize,
    advance: &'a (dyn Fn(usize) + Sync),
}

impl Workers<'_> {
    fn run(&self) -> Result<(), Failure> {
        let count = self.stack.particles.len();
        let worker = || {
            self.worker()
                .inspect_err(|_| self.next.store(count, Relaxed))
        };
        thread::scope(|scope| {
            // With fewer workers the work only takes longer.
            let others = 1..WORKERS.min(count.div_ceil(self.chunk_len));
            let others = Vec::from_iter(
                others.flat_map(|_| thread::Builder::new().spawn_scoped(scope, worker)),
            );
            others.into_iter().map(join).fold(worker(), Result::and)
        })
    }

    fn worker(&self) -> Result<(), Failure> {
        let (mut images, mut spare) = (Vec::new(), Vec::new());
        loop {
            let first = self.next.fetch_add(self.chunk_len, Relaxed);
            let rest = self.stack.particles.get(first..).unwrap_or_default();
            let Some(chunk) = rest.chunks(self.chunk_len).next() else {
                return Ok(());
            };
            self.make(chunk, &mut images, &mut spare)
                .map_err(Failure::Making)?;
            let written = self.writer.write_at(first as u32, &images);
            written.map_err(|error| Failure::Writing(error.into()))?;
            (self.advance)(chunk.len());
        }
    }

    fn make(&self, chunk: &[usize], images: &mut Vec<f32>, spare: &mut Vec<f32>) -> Result<()> {
        (self.projectors).project((self.particles, chunk), self.describe, images, spare)?;
        self.edits.apply(chunk, self.stack.side, images, spare)
    }
}

/// Writes the optimisation set that names a new table of tomographic particles.
pub fn write_optimisation_set(
    path: &Path,
    particles: &Path,
    tilts: &TiltSeries,
    outputs: &Destination,
) -> Result<()> {
    let (particles, tomograms) = (particles.display(), tilts.table.display());
    outputs.write_signed_table(path, |out| {
        let files: [(_, &dyn Display); 2] = [
            ("rlnTomoParticlesFile", &particles),
            ("rlnTomoTomogramsFile", &tomograms),
        ];
        StarWriter::new(out).pairs("", &files)
    })
}
