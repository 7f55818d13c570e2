//! Named ranges for NVIDIA's profilers. Without a profiler, one costs a load and a branch.

#[cfg(feature = "driver")]
mod nvtx;
mod profiler;

use std::cell::RefCell;
use std::ffi::CString;
use std::marker::PhantomData;
use std::sync::LazyLock;

use profiler::Profiler;

#[cfg(feature = "driver")]
static PROFILER: LazyLock<Option<Profiler>> = LazyLock::new(nvtx::attach);
#[cfg(not(feature = "driver"))]
static PROFILER: LazyLock<Option<Profiler>> = LazyLock::new(|| None);

thread_local! {
    /// The names of this thread's open ranges, outermost first.
    static OPEN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Ends its range when it is dropped, which is on the thread that opened it.
#[must_use]
pub(crate) struct Range(&'static Profiler, PhantomData<*const ()>);

/// Opens a range if a profiler is attached. Its name follows those of the ranges around it, since
/// a profiler's summaries show each name alone: ``upload Batch: field `images` ``.
#[inline]
pub(crate) fn range(name: impl FnOnce() -> String) -> Option<Range> {
    PROFILER
        .as_ref()
        .and_then(|profiler| open(profiler, name()))
}

#[cold]
fn open(profiler: &'static Profiler, name: String) -> Option<Range> {
    let join = |open: &RefCell<Vec<String>>| {
        open.borrow_mut().push(name.replace('\0', " "));
        CString::new(open.borrow().join(": ")).unwrap_or_default()
    };
    let full_name = OPEN.try_with(join).ok()?;
    // SAFETY: `Profiler` holds `nvtxRangePushA`, which copies the C string that it is given.
    unsafe { (profiler.push)(full_name.as_ptr()) };
    Some(Range(profiler, PhantomData))
}

impl Drop for Range {
    fn drop(&mut self) {
        let _ = OPEN.try_with(|open| open.borrow_mut().pop());
        // SAFETY: `Profiler` holds `nvtxRangePop`, and `open` pushed a range on this thread.
        unsafe { (self.0.pop)() };
    }
}
