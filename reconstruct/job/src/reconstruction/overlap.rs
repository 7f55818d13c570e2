//! Finishes and writes the maps of some groups while the engine transforms the next.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cumirror_fourier::{GroupMaps, Map, Maps};

/// What was made of a group's maps, and those of them that are no longer needed.
pub type Made<T> = (T, Vec<Map>);

/// The engine's side, which one thread uses at a time.
struct Transforms<'a> {
    /// `None` after a failure, or once every group has been taken.
    maps: Option<GroupMaps>,
    taken: usize,
    time: Duration,
    after_last: &'a (dyn Fn() + Sync),
}

impl Transforms<'_> {
    /// The number and the maps of the next group, in the memory of the `unneeded` ones.
    fn next(&mut self, unneeded: Vec<Map>) -> Option<(usize, cumirror_fourier::Result<Maps>)> {
        let (started, mut maps) = (Instant::now(), self.maps.take()?);
        unneeded.into_iter().for_each(|map| maps.recycle(map));
        let next = maps.next()?;
        self.maps = Some(maps).filter(|maps| maps.len() > 0);
        if self.maps.is_none() {
            (self.after_last)();
        }
        self.time += started.elapsed();
        self.taken += 1;
        Some((self.taken - 1, next))
    }
}

/// Calls `finish` with the number and the maps of each group, on up to `at_once` threads.
/// `after_last` is called once the last group has been transformed and `maps` has been dropped.
///
/// It returns the results in the order of the groups, and the time that the transforms took.
pub fn finish_each<T: Send>(
    maps: GroupMaps,
    at_once: usize,
    after_last: &(dyn Fn() + Sync),
    finish: impl Fn(usize, cumirror_fourier::Result<Maps>) -> Result<Made<T>> + Sync,
) -> Result<(Vec<T>, Duration)> {
    // A thread of a rayon pool must not block on threads that need that pool.
    let at_once = rayon::current_thread_index().map_or(at_once, |_| 1);
    let transforms = Mutex::new(Transforms {
        maps: Some(maps),
        taken: 0,
        time: Duration::ZERO,
        after_last,
    });
    let transforms = || transforms.lock().unwrap_or_else(PoisonError::into_inner);
    let work = || {
        let (mut results, mut unneeded) = (Vec::new(), Vec::new());
        loop {
            let Some((group, maps)) = transforms().next(std::mem::take(&mut unneeded)) else {
                return results;
            };
            let result = finish(group, maps).inspect_err(|_| transforms().maps = None);
            let result = result.map(|(made, maps)| {
                unneeded = maps;
                made
            });
            results.push((group, result));
        }
    };
    let mut results = thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, work);
        let others = (1..at_once).map(start).collect::<Result<Vec<_>, _>>();
        let others = others.inspect_err(|_| transforms().maps = None);
        let (others, mut results) = (others.context("cannot start a thread")?, work());
        for other in others {
            results.extend((other.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        anyhow::Ok(results)
    })?;
    results.sort_by_key(|&(group, _)| group);
    let results = results.into_iter().map(|(_, result)| result);
    Ok((results.collect::<Result<_>>()?, transforms().time))
}
