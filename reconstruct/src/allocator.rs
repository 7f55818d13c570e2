//! Keeps glibc's allocator from taking memory that no estimate counts, where there is none to spare.

use rustix::process::{Resource, getrlimit};

/// Under `ulimit -v`, makes threads share one arena. Each further one would reserve 64 MiB when
/// its thread starts, which may be after a job has been fitted to what was free.
pub fn share_one_arena_if_limited() {
    if getrlimit(Resource::As).current.is_some() {
        // SAFETY: the call takes two integers, and only decides where later threads allocate.
        #[cfg(target_env = "gnu")]
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1)
        };
    }
}

/// Has freed memory returned to the system at once from now on, for a job that has little to spare.
///
/// Left alone, glibc saves page faults by keeping up to 64 MiB in each arena, which many passes fill.
pub fn release_memory_eagerly() {
    // SAFETY: the call takes two integers. It pins a threshold which any thread's `free` may
    // otherwise move at any time.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10)
    };
}
