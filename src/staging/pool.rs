//! Threads that help with a copy.
//!
//! They are the crate's own, because a general pool allocates for each job and may be busy with the
//! user's work.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Condvar, LazyLock, Mutex, Once};
use std::thread;

use crate::sync::{lock, wait_while};

/// The most threads that share a job, the caller's included. So many cores of a server just fill a PCIe 5 bus.
pub(crate) const MAX_THREADS: usize = 16;

type Job<'a> = &'a (dyn Fn() + Sync);

struct Pool {
    /// Borrowed from the thread in `run_on_all_threads`, which waits for `working` to reach 0 before it returns.
    job: Option<Job<'static>>,
    /// Counts jobs, so that a helper joins each at most once.
    serial: u64,
    working: usize,
    taken: bool,
    /// What a helper's share of the job panicked with.
    panic: Option<Box<dyn Any + Send>>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    job: None,
    serial: 0,
    working: 0,
    taken: false,
    panic: None,
});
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
    let mut pool = lock(&POOL);
    if pool.taken {
        drop(pool);
        return job();
    }
    // SAFETY: nothing below unwinds until the job is withdrawn and its users have left it.
    pool.job = Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
    pool.serial += 1;
    pool.taken = true;
    drop(pool);
    POSTED.notify_all();
    let own = panic::catch_unwind(AssertUnwindSafe(job));
    let mut pool = lock(&POOL);
    pool.job = None;
    let mut pool = wait_while(&FINISHED, pool, |pool| pool.working > 0);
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
        let mut pool = wait_while(&POSTED, lock(&POOL), |pool| {
            pool.job.is_none() || pool.serial == last
        });
        let Some(job) = pool.job else { continue };
        last = pool.serial;
        pool.working += 1;
        drop(pool);
        let outcome = panic::catch_unwind(AssertUnwindSafe(job));
        let mut pool = lock(&POOL);
        pool.working -= 1;
        FINISHED.notify_one();
        if pool.panic.is_none() {
            pool.panic = outcome.err();
        }
    }
}
