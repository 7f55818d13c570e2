//! A context with kernels and streams, and the means to stall a stream so that a race would show.

use std::any::Any;
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use cumirror::{
    Arguments, Completion, Context, ErrorKind, Kernel, LaunchShape, Mirror, Mirrored, Result,
    Stream,
};

use crate::kernels::Kernels;
use crate::types::Batch;

pub type Test = fn(&Rig) -> Result<()>;

/// Declares tests, with a list of them, and a `#[test]` for each back end.
macro_rules! tests {
    ($list:ident $host:tt $($(#[$attribute:meta])* fn $name:ident($rig:ident) $body:block)*) => {
        #[allow(dead_code, reason = "only a `driver` build has the loop that uses it")]
        pub const $list: &[$crate::rig::Test] = &[$($(#[$attribute])* $name),*];

        $($(#[$attribute])*
        fn $name($rig: &$crate::rig::Rig) -> cumirror::Result<()> {
            $body
            Ok(())
        }

        $(#[$attribute])*
        mod $name {
            #[cfg $host]
            #[test]
            fn host() {
                super::$name(&$crate::rig::Rig::host()).unwrap();
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                super::$name(&$crate::rig::Rig::gpu()).unwrap();
            }
        })*
    };
}

/// Declares tests that run on both back ends.
macro_rules! on_both {
    ($($tests:tt)*) => { tests!(ON_BOTH (true) $($tests)*); };
}

/// Declares tests that mean nothing without a GPU.
macro_rules! on_gpu {
    ($($tests:tt)*) => { tests!(ON_GPU (false) $($tests)*); };
}

const FLAGS: usize = 64;

pub struct Rig {
    pub context: Context,
    pub kernels: Kernels,
    pub streams: [Stream; 3],
    /// Pinned words that stalled kernels watch.
    flags: (usize, Mirrored<Vec<u32>>),
    stalls: Cell<usize>,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Rig {
    pub fn host() -> Self {
        Self::on(Context::host(), None)
    }

    /// Tests take turns on the GPU, where freeing memory waits for every stalled stream.
    pub fn gpu() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        static KEPT_OPEN: OnceLock<Context> = OnceLock::new();
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        KEPT_OPEN.get_or_init(|| Context::cuda(0).unwrap());
        let context = Context::cuda(0).unwrap();
        // Its end unloads a module, which waits for the whole GPU. If the library's own thread held it
        // last, that could hold up the next test until its stall ran out.
        forget(context.clone());
        Self::on(context, Some(turn))
    }

    /// A second context on the same device.
    pub fn separate(&self) -> Self {
        Self::on(
            if self.context.is_cuda() {
                Context::cuda_separate(0).unwrap()
            } else {
                Context::host()
            },
            None,
        )
    }

    pub fn on(context: Context, turn: Option<MutexGuard<'static, ()>>) -> Self {
        let mut flags = Mirrored::new(&context, &vec![0u32; FLAGS]).unwrap();
        let address = flags.host_mut().unwrap().as_mut_ptr().expose_provenance();
        let streams = [
            context.stream(),
            context.stream(),
            context.priority_stream(),
        ]
        .map(Result::unwrap);
        Self {
            kernels: Kernels::load(&context),
            context,
            streams,
            flags: (address, flags),
            stalls: Cell::new(0),
            _turn: turn,
        }
    }

    /// A mirror whose device twin is complete and idle.
    pub fn resident<T: Mirror>(&self, value: &T) -> Mirrored<T> {
        let mut mirror = Mirrored::new(&self.context, value).unwrap();
        mirror.copy_to_device(&self.streams[0]).unwrap();
        mirror.wait().unwrap();
        mirror
    }

    /// Holds up all that is queued on `stream` from now on.
    pub fn stall(&self, stream: &Stream) -> Stall {
        let index = self.stalls.replace(self.stalls.get() + 1);
        assert!(index < self.flags.1.host().unwrap().len());
        let flag = self.flags.0 + 4 * index;
        let limit_ns: u64 = if self.context.is_cuda() {
            3_000_000_000
        } else {
            20_000_000_000
        };
        launch(&self.kernels.stall, stream, (flag as u64, limit_ns)).unwrap();
        Stall {
            flag,
            end: stream.completion(),
            opener: None,
        }
    }

    /// The checksum of the device twin, as a kernel finds it by value and through a pointer.
    pub fn on_device(&self, batch: &Mirrored<Batch>) -> Result<u64> {
        let (stream, mut sums) = (
            &self.streams[0],
            Mirrored::new(&self.context, &vec![0u64; 2])?,
        );
        launch(&self.kernels.checksum, stream, (batch, &mut sums, 0u32))?;
        launch(
            &self.kernels.checksum_by_pointer,
            stream,
            (batch.by_pointer(), &mut sums, 1u32),
        )?;
        let sums = fetch(&mut sums, stream)?;
        assert_eq!(
            sums[0], sums[1],
            "the header on the device differs from the one passed by value"
        );
        Ok(sums[0])
    }
}

pub struct Stall {
    flag: usize,
    end: Completion,
    opener: Option<JoinHandle<()>>,
}

impl Stall {
    /// Fails if the host has been waiting for the stalled stream, which only a time limit ends.
    #[track_caller]
    pub fn assert_held(&self) {
        assert!(
            !self.end.is_done().unwrap(),
            "the host waited for the stalled stream"
        );
    }

    /// Ends the stall a little later: long enough for unordered work to overtake it.
    pub fn open_soon(&mut self) {
        let flag = self.flag;
        self.opener = Some(thread::spawn(move || {
            thread::sleep(Duration::from_millis(40));
            open(flag);
        }));
    }

    /// Fails unless the stall has been told to end.
    #[track_caller]
    pub fn assert_opened(&self) {
        assert_eq!(
            word(self.flag).load(Ordering::Acquire),
            1,
            "the host did not wait for the stalled stream"
        );
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        match self.opener.take() {
            Some(opener) => opener.join().unwrap(),
            None => open(self.flag),
        }
        let _ = self.end.wait();
    }
}

fn word<'a>(flag: usize) -> &'a AtomicU32 {
    // SAFETY: it lies in the rig's flags, which outlive each stall and are only used atomically.
    unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(flag)) }
}

fn open(flag: usize) {
    word(flag).store(1, Ordering::Release);
}

/// Launches a test kernel as one block.
pub fn launch(kernel: &Kernel, stream: &Stream, arguments: impl Arguments) -> Result<()> {
    // SAFETY: the tests pass what their kernels take, and the host back end checks the types.
    unsafe { kernel.launch(LaunchShape::new(1, 256), stream, arguments) }
}

/// The pinned twin as an ordinary value.
pub fn value<T: Mirror + Default>(mirror: &Mirrored<T>) -> Result<T> {
    let mut value = T::default();
    mirror.copy_into(&mut value).map(|()| value)
}

pub fn fetch<T: Mirror + Default>(mirror: &mut Mirrored<T>, stream: &Stream) -> Result<T> {
    mirror.copy_to_host(stream)?;
    value(mirror)
}

/// The bytes that `work` uploads and downloads, and its number of transfers.
pub fn traffic(rig: &Rig, work: impl FnOnce() -> Result<()>) -> Result<[u64; 3]> {
    let before = rig.context.statistics();
    work()?;
    let after = rig.context.statistics();
    Ok([
        after.uploaded_bytes - before.uploaded_bytes,
        after.downloaded_bytes - before.downloaded_bytes,
        after.uploads + after.downloads - before.uploads - before.downloads,
    ])
}

/// Fails unless `result` is an error of this kind whose message has these words.
#[track_caller]
pub fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else {
        panic!("expected an error about `{words}`")
    };
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?}"
    );
}

pub static FORGOTTEN: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());

/// `mem::forget`, except that a leak checker still sees a pointer to the value.
pub fn forget(value: impl Any + Send) {
    FORGOTTEN.lock().unwrap().push(Box::new(value));
}

/// Runs `work`, which must end in a panic.
pub fn expect_panic(work: impl FnOnce()) {
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err());
}

/// Panics without a message.
pub fn unwind() {
    std::panic::resume_unwind(Box::new(()))
}
