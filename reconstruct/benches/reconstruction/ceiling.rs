//! How fast bytes get from files to the device when nothing is done with them.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Result;
use cumirror::{Context, Mirrored};

use crate::data::{HEADER_BYTES, IMAGES_PER_STACK, Set};
use crate::median;

/// Particles a second from the page cache to the device: every core reads into two pinned slots of
/// its own and uploads them on its own stream. Returns the best rate of several slot sizes, and that
/// size in MiB.
pub fn file_to_device(
    context: &Context,
    set: &Set,
    rows: usize,
    repeats: usize,
) -> Result<(f64, usize)> {
    let (stacks, stack_bytes) = (set.stacks(rows)?, IMAGES_PER_STACK * set.image_bytes);
    let (rate, slot_mebibytes) = stacks_to_device(context, &stacks, stack_bytes, repeats)?;
    Ok((rate * IMAGES_PER_STACK as f64, slot_mebibytes))
}

/// The same in stacks a second, for any that have this many bytes of pixels.
pub fn stacks_to_device(
    context: &Context,
    stacks: &[PathBuf],
    stack_bytes: usize,
    repeats: usize,
) -> Result<(f64, usize)> {
    let mut best = (0.0, 0);
    for slot_bytes in [1 << 20, 4 << 20] {
        let seconds = (0..repeats).map(|_| stream(context, stacks, stack_bytes, slot_bytes));
        let rate = stacks.len() as f64 / median(seconds.collect::<Result<_>>()?);
        if rate > best.0 {
            best = (rate, slot_bytes >> 20);
        }
    }
    Ok(best)
}

fn stream(
    context: &Context,
    stacks: &[PathBuf],
    stack_bytes: usize,
    slot_bytes: usize,
) -> Result<f64> {
    let readers = std::thread::available_parallelism()?.get();
    let mut lanes = Vec::new();
    for _ in 0..readers {
        let (stream, zeros) = (context.stream()?, vec![0_u8; slot_bytes]);
        let mut slots = [
            Mirrored::new(context, &zeros)?,
            Mirrored::new(context, &zeros)?,
        ];
        for slot in &mut slots {
            slot.copy_to_device(&stream)?;
        }
        stream.synchronize()?;
        lanes.push((stream, slots));
    }
    let (next, ready) = (&AtomicUsize::new(0), &Barrier::new(readers + 1));
    std::thread::scope(|scope| {
        let threads = lanes.iter_mut().map(|(stream, slots)| {
            scope.spawn(move || -> Result<()> {
                ready.wait();
                while let Some(path) = stacks.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let file = File::open(path)?;
                    for start in (0..stack_bytes).step_by(slot_bytes) {
                        slots.swap(0, 1);
                        let mut bytes = slots[0].host_mut()?;
                        bytes.set_len(slot_bytes.min(stack_bytes - start))?;
                        file.read_exact_at(&mut bytes, (HEADER_BYTES + start) as u64)?;
                        slots[0].copy_to_device(stream)?;
                    }
                }
                Ok(stream.synchronize()?)
            })
        });
        let threads: Vec<_> = threads.collect();
        ready.wait();
        let started = Instant::now();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())?;
        Ok(started.elapsed().as_secs_f64())
    })
}

/// Drops the files from the page cache.
pub fn evict(stacks: &[PathBuf]) -> Result<()> {
    for path in stacks {
        rustix::fs::fadvise(File::open(path)?, 0, None, rustix::fs::Advice::DontNeed)?;
    }
    Ok(())
}

/// The seconds that one thread takes to read the files in order.
pub fn sequential_read(stacks: &[PathBuf]) -> Result<f64> {
    let (mut buffer, started) = (vec![0; 4 << 20], Instant::now());
    for path in stacks {
        let mut file = File::open(path)?;
        while file.read(&mut buffer)? > 0 {}
    }
    Ok(started.elapsed().as_secs_f64())
}
