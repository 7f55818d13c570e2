//! Threads that help with a copy.
//!
//! They are the crate's own, because a general pool allocates for each job and may be busy with the
//! user's work.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, Once};
use std::thread;
use std::time::{Duration, Instant};

use crate::sync::{lock, wait_while};

/// The most threads that share a job, the caller's included. So many cores of a server just fill a PCIe 5 bus.
pub(crate) const MAX_THREADS: usize = 16;

/// How long a thread polls before it sleeps. Storing rows takes three jobs in a row, and waking the
/// helpers for each costs about 5% of its time.
const POLL_TIME: Duration = Duration::from_micros(200);

type Job<'a> = &'a (dyn Fn() + Sync);

struct Pool {
    /// Borrowed from the thread in `run_on_all_threads`, which waits for [`WORKING`] to reach 0 before it returns.
    job: Option<Job<'static>>,
    taken: bool,
    /// What a helper's share of the job panicked with.
    panic: Option<Box<dyn Any + Send>>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    job: None,
    taken: false,
    panic: None,
});
// These two change only under the lock, which orders all else. They are atomic so that threads can poll them.
/// Counts jobs, so that a helper joins each at most once.
static SERIAL: AtomicU64 = AtomicU64::new(0);
/// The helpers that are in the job.
static WORKING: AtomicUsize = AtomicUsize::new(0);
static POSTED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

/// How many threads share a job, with the caller's.
pub(crate) fn threads() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    MAX_THREADS.min(*CORES)
}

/// Runs `job` on this thread and, unless another thread has them, on the helpers too.
/// A panic on any of them goes on here, once all have left the job.
pub(crate) fn run_on_all_threads(job: Job<'_>) {
    static START: Once = Once::new();
    START.call_once(|| {
        for _ in 1..threads() {
            // A helper that cannot start is merely missed.
            let _ = thread::Builder::new()
                .name("cumirror-staging".into())
                .spawn(help);
        }
    });
    let mut pool = lock_pool();
    if pool.taken {
        drop(pool);
        return job();
    }
    // SAFETY: nothing below unwinds until the job is withdrawn and its users have left it.
    pool.job = Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
    pool.taken = true;
    SERIAL.fetch_add(1, Relaxed);
    drop(pool);
    POSTED.notify_all();
    let own = panic::catch_unwind(AssertUnwindSafe(job));
    lock_pool().job = None;
    poll(|| (WORKING.load(Relaxed) == 0).then_some(()));
    let mut pool = wait_while(&FINISHED, lock_pool(), |_| WORKING.load(Relaxed) > 0);
    pool.taken = false;
    let helpers = pool.panic.take();
    drop(pool);
    if let Some(panic) = own.err().or(helpers) {
        panic::resume_unwind(panic);
    }
}

fn help() {
    let mut last = 0;
    loop {
        let pool = wait_while(&POSTED, lock_pool(), |pool| {
            pool.job.is_none() || SERIAL.load(Relaxed) == last
        });
        let Some(job) = pool.job else { continue };
        last = SERIAL.load(Relaxed);
        WORKING.fetch_add(1, Relaxed);
        drop(pool);
        let outcome = panic::catch_unwind(AssertUnwindSafe(job));
        let mut pool = lock_pool();
        let is_last = WORKING.fetch_sub(1, Relaxed) == 1;
        if pool.panic.is_none() {
            pool.panic = outcome.err();
        }
        drop(pool);
        if is_last {
            FINISHED.notify_one();
        }
        poll(|| (SERIAL.load(Relaxed) != last).then_some(()));
    }
}

/// Tries something until it succeeds, for at most [`POLL_TIME`].
fn poll<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    let mut start = None;
    loop {
        let found = attempt();
        if found.is_some() || start.get_or_insert_with(Instant::now).elapsed() >= POLL_TIME {
            return found;
        }
        (0..16).for_each(|_| std::hint::spin_loop());
    }
}

/// All the threads come for the lock at once, and each holds it too briefly to sleep for.
fn lock_pool() -> MutexGuard<'static, Pool> {
    poll(|| POOL.try_lock().ok()).unwrap_or_else(|| lock(&POOL))
}
