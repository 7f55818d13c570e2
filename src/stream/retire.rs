//! Doing something when queued work has ended, without waiting for that.

use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use super::{Point, watcher};
use crate::sync::lock;

/// Calls `work` once none of `points` is pending: at once, or else on the watcher's thread. All
/// futures wait for that thread, so the work is brief and frees no memory of the driver's.
///
/// A point also stops being pending when the driver can no longer tell, and if no thread can be
/// started, `work` runs here. So it must still wait for what its safety depends on.
pub(crate) fn run_after(
    points: impl IntoIterator<Item = Point>,
    work: impl FnOnce() + Send + 'static,
) {
    let pending: Vec<_> = points.into_iter().filter(Point::is_pending).collect();
    if pending.is_empty() {
        return work();
    }
    let work = scopeguard::guard(work, |work| work());
    Arc::new(Countdown(Mutex::new((pending, work)))).wake();
}

/// Drops `value` as [`run_after`] would, but never on the watcher's thread, since a free can block.
pub(crate) fn drop_after(points: impl IntoIterator<Item = Point>, value: impl Send + 'static) {
    run_after(points, move || watcher::drop_off_watcher(value));
}

/// The points still to pass, and what is dropped after them. The watcher holds the only reference.
struct Countdown<T>(Mutex<(Vec<Point>, T)>);

impl<T: Send + 'static> Wake for Countdown<T> {
    fn wake(self: Arc<Self>) {
        let next = lock(&self.0).0.pop();
        if let Some(point) = next {
            let _ = watcher::watch(point, Waker::from(self));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;
    use crate::Context;
    use crate::stream::testing::stall;

    fn thread_name() -> String {
        thread::current().name().unwrap_or_default().to_owned()
    }

    #[test]
    fn a_drop_that_blocks_does_not_hold_up_the_watcher() {
        let stream = Context::host().stream().unwrap();
        let (report, reports) = mpsc::channel();
        let (unblock, blocked) = mpsc::channel::<()>();
        let reporting = |blocked: Option<mpsc::Receiver<()>>| {
            scopeguard::guard(report.clone(), move |report| {
                report.send(thread_name()).unwrap();
                blocked.map(|blocked| blocked.recv());
            })
        };

        let (gate, point) = stall(&stream);
        drop_after([point], reporting(Some(blocked)));
        assert!(reports.try_recv().is_err());
        drop(gate);
        assert_eq!(reports.recv().unwrap(), "cumirror-dropper");

        // That drop still blocks. The watcher runs, and passes on a value with nothing pending.
        let (gate, point) = stall(&stream);
        let (value, report) = (reporting(None), report.clone());
        run_after([point], move || {
            drop_after([], value);
            report.send(thread_name()).unwrap();
        });
        drop(gate);
        assert_eq!(reports.recv().unwrap(), "cumirror-watcher");
        drop(unblock);
        assert_eq!(reports.recv().unwrap(), "cumirror-dropper");
    }

    #[test]
    fn with_nothing_pending_the_caller_drops() {
        let value = Arc::new(());
        drop_after([], value.clone());
        assert_eq!(Arc::strong_count(&value), 1);
    }
}
