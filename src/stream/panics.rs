//! Learning that a kernel has panicked, and which launch that was.
//!
//! Each launch has an *identity*, made from its kernel and from what it writes, so that the cycles of
//! a graph stay alike. A panic leaves that identity with its stream's [`Watch`], and the next wait in
//! the context reports it. Whatever a launch may have affected holds it as a
//! [`Suspect`](super::Suspect) until then.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use crate::backend::{Backend, Queue, Space};
use crate::reports::{REPORTS, Reports, Totals};
use crate::sync::lock;
use crate::{Context, Error, ErrorKind, Result};

/// The watches of a context's streams.
#[derive(Default)]
pub(crate) struct Panics {
    is_used: AtomicBool,
    watches: Mutex<Vec<Arc<Watch>>>,
}

/// What one stream's Rust kernels need beside their arguments.
pub(crate) struct Watch {
    queue: Arc<dyn Queue>,
    /// `None` on the host back end.
    memory: Option<Memory>,
    /// No launch up to this tick has panicked, but for those in `log`.
    verified: AtomicU64,
    last_launch: AtomicU64,
    /// The length of the log's `failures`. It goes into each identity, so none is ever blamed twice.
    failures: AtomicU64,
    /// Whether the log has `news`.
    has_news: AtomicBool,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// Panics on the host back end that have not been reported, each after its identity.
    news: Vec<(u64, String)>,
    failures: Vec<Failure>,
    /// For each entry of the reports that has been read, the tick after which it can be used again.
    read_until: [Option<u64>; REPORTS],
}

struct Failure {
    /// `None` stands for any launch.
    identity: Option<u64>,
    /// The ticks that the launch may have had.
    ticks: std::ops::RangeInclusive<u64>,
    message: Arc<str>,
}

/// A stream's [`Reports`] and [`Totals`] on a GPU.
struct Memory {
    backend: Arc<dyn Backend>,
    reports: usize,
    /// 0 until a kernel has a reduction.
    totals: AtomicUsize,
    is_zeroed: AtomicBool,
}

impl Panics {
    /// Reports each panic that no wait has yet. With `done`, that stream's work is over up to that tick.
    #[inline]
    pub fn report(&self, done: Option<(&Watch, u64)>) -> Result<()> {
        if !self.is_used.load(Acquire) {
            return Ok(());
        }
        let mut messages = Vec::new();
        let watches = lock(&self.watches);
        watches
            .iter()
            .filter(|watch| watch.has_news())
            .for_each(|watch| watch.collect(&mut messages));
        if let Some((watch, tick)) = done {
            watch.verify(tick);
        }
        match messages.is_empty() {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::KernelPanicked,
                messages.join("; then "),
            )),
        }
    }
}

impl Watch {
    /// The watch that a stream keeps in `own`. The first call makes it.
    pub(super) fn get_or_make<'a>(
        own: &'a OnceLock<Arc<Self>>,
        context: &Context,
        queue: &Arc<dyn Queue>,
    ) -> Result<&'a Self> {
        if let Some(watch) = own.get() {
            return Ok(watch);
        }
        let panics = context.attached::<Panics>();
        let mut watches = lock(&panics.watches);
        if let Some(watch) = own.get() {
            return Ok(watch);
        }
        // A free would wait for the whole context, so the memory of a stream that is gone is reused.
        let is_retired = |it: &Arc<Self>| {
            Arc::strong_count(it) == 1 && it.queue.is_idle() == Ok(true) && !it.has_news()
        };
        let retired = watches
            .iter()
            .position(is_retired)
            .map(|index| watches.swap_remove(index));
        let memory = match retired.and_then(Arc::into_inner) {
            Some(mut retired) => retired.memory.take().inspect(Memory::clear),
            None => context
                .is_cuda()
                .then(|| Memory::new(context.backend()))
                .transpose()?,
        };
        let watch = Arc::new(Self {
            queue: queue.clone(),
            memory,
            verified: 0.into(),
            last_launch: 0.into(),
            failures: 0.into(),
            has_news: false.into(),
            log: Mutex::default(),
        });
        watches.push(watch.clone());
        panics.is_used.store(true, Release);
        Ok(own.get_or_init(|| watch))
    }

    /// Where a kernel reports to: the pinned reports, or on the host back end the watch itself.
    pub fn address(&self) -> usize {
        let own = std::ptr::from_ref(self).expose_provenance();
        self.memory.as_ref().map_or(own, |memory| memory.reports)
    }

    /// The address of the stream's totals. The first time, `zero_word` is given their first word, which
    /// it must have zeroed before the next launch.
    pub(super) fn totals(&self, zero_word: impl FnOnce(usize) -> Result<()>) -> Result<usize> {
        let Some(memory) = &self.memory else {
            return Ok(0);
        };
        if !memory.is_zeroed.load(Acquire) {
            let _turn = lock(&self.log);
            if memory.totals.load(Relaxed) == 0 {
                let totals = memory
                    .backend
                    .allocate(Space::Device, size_of::<Totals>())?;
                memory.totals.store(totals, Relaxed);
            }
            let address = memory.totals.load(Relaxed);
            // SAFETY: only a kernel with a reduction reads that field, and none has been queued.
            unsafe { (*memory.reports()).totals = address };
            zero_word(address)?;
            memory.is_zeroed.store(true, Release);
        }
        Ok(memory.totals.load(Relaxed))
    }

    /// `written` is a hash of the kernel and of what it writes.
    pub fn identity(&self, written: u64, reduces: bool) -> u64 {
        let salt = self
            .failures
            .load(Relaxed)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (written ^ salt) << 2 | 2 | u64::from(reduces)
    }

    pub(super) fn note_launch(&self, tick: u64) {
        self.last_launch.fetch_max(tick, Relaxed);
    }

    /// What is known of the launches of one identity, up to `tick`.
    pub(super) fn verdict(&self, tick: u64, identity: u64) -> Verdict {
        // The failures are read last, since a wait adds to them before it verifies.
        let is_verified = self.verified.load(Acquire) >= tick;
        if self.failures.load(Acquire) > 0 {
            let is_this = |it: &&Failure| {
                it.ticks.contains(&tick) && it.identity.is_none_or(|it| it == identity)
            };
            if let Some(failure) = lock(&self.log).failures.iter().find(is_this) {
                return Verdict::Panicked(failure.message.clone());
            }
        }
        if is_verified {
            Verdict::Cleared
        } else {
            Verdict::Open
        }
    }

    /// For the host back end.
    pub fn note_panic(&self, identity: u64, message: String) {
        let mut log = lock(&self.log);
        if log.news.iter().all(|(known, _)| *known != identity) {
            log.news.push((identity, message));
        }
        self.has_news.store(true, Release);
    }

    pub(super) fn has_news(&self) -> bool {
        match &self.memory {
            Some(memory) => memory.flags().0.load(Acquire) != 0,
            None => self.has_news.load(Acquire),
        }
    }

    /// Turns the news into failures.
    #[cold]
    fn collect(&self, messages: &mut Vec<String>) {
        let mut log = lock(&self.log);
        self.has_news.store(false, Relaxed);
        let mut news: Vec<_> = log
            .news
            .drain(..)
            .map(|(identity, message)| (Some(identity), message))
            .collect();
        let (first, last) = (
            self.verified.load(Relaxed) + 1,
            self.last_launch.load(Relaxed),
        );
        if let Some(memory) = &self.memory {
            let (has_news, has_overflowed) = memory.flags();
            has_news.swap(0, Acquire);
            for (index, read_until) in log
                .read_until
                .iter_mut()
                .enumerate()
                .filter(|it| it.1.is_none())
            {
                if let Some((identity, place)) = memory.entry(index) {
                    news.push((Some(identity), format!("a kernel panicked at {place}")));
                    *read_until = Some(last);
                }
            }
            if has_overflowed.swap(0, Acquire) != 0 {
                news.push((None, "more kernels panicked than can be told apart".into()));
            }
        }
        for (identity, message) in news {
            let ticks = first..=if identity.is_some() { u64::MAX } else { last };
            log.failures.push(Failure {
                identity,
                ticks,
                message: message.as_str().into(),
            });
            if !messages.contains(&message) {
                messages.push(message);
            }
        }
        self.failures.store(log.failures.len() as u64, Release);
    }

    /// Notes that the work up to `tick` is over, and that its news has been collected.
    fn verify(&self, tick: u64) {
        self.verified.fetch_max(tick, Release);
        if let Some(memory) = self
            .memory
            .as_ref()
            .filter(|_| self.failures.load(Relaxed) > 0)
        {
            for (index, read_until) in lock(&self.log).read_until.iter_mut().enumerate() {
                if read_until.take_if(|last| *last <= tick).is_some() {
                    memory.free_entry(index);
                }
            }
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // The stream is gone, so its first event is free. If the context has failed, nothing runs.
        if self.queue.is_idle() == Ok(false) {
            _ = self.queue.record(0).and_then(|()| self.queue.wait(0));
        }
    }
}

impl Memory {
    fn new(backend: &Arc<dyn Backend>) -> Result<Self> {
        Ok(Self {
            reports: backend.allocate(Space::Pinned, size_of::<Reports>())?,
            backend: backend.clone(),
            totals: 0.into(),
            is_zeroed: false.into(),
        })
    }

    fn reports(&self) -> *mut Reports {
        std::ptr::with_exposed_provenance_mut(self.reports)
    }

    /// Those for news, and for an overflow.
    fn flags(&self) -> (&AtomicU32, &AtomicU32) {
        let reports = self.reports();
        // SAFETY: the reports last as long as `self`, and the host uses both only atomically.
        unsafe {
            (
                AtomicU32::from_ptr(&raw mut (*reports).has_news),
                AtomicU32::from_ptr(&raw mut (*reports).has_overflowed),
            )
        }
    }

    /// The identity and the `file:line` in an entry, if it is whole.
    fn entry(&self, index: usize) -> Option<(u64, String)> {
        // SAFETY: no kernel writes an entry that has its line.
        unsafe {
            let entry = &raw mut (*self.reports()).entries[index];
            let line = AtomicU32::from_ptr(&raw mut (*entry).line).load(Acquire);
            let entry = (line != 0).then(|| entry.read_volatile())?;
            let file = String::from_utf8_lossy(entry.file.get(..entry.file_len as usize)?);
            Some((entry.identity, format!("{file}:{line}")))
        }
    }

    fn free_entry(&self, index: usize) {
        // SAFETY: no kernel takes an entry that has an identity, and that goes last.
        unsafe {
            let entry = &raw mut (*self.reports()).entries[index];
            AtomicU32::from_ptr(&raw mut (*entry).line).store(0, Relaxed);
            AtomicU64::from_ptr(&raw mut (*entry).identity).store(0, Release);
        }
    }

    /// Readies it for another stream.
    fn clear(&self) {
        (0..REPORTS).for_each(|index| self.free_entry(index));
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: its watch has waited for the stream.
        unsafe {
            self.backend
                .free(Space::Pinned, self.reports, size_of::<Reports>());
            if let totals @ 1.. = *self.totals.get_mut() {
                self.backend
                    .free(Space::Device, totals, size_of::<Totals>());
            }
        }
    }
}

/// What is known of a [`Suspect`](super::Suspect).
pub(crate) enum Verdict {
    Open,
    Cleared,
    /// Its panic has been reported, in these words.
    Panicked(Arc<str>),
}
