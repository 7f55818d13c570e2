//! Dropping a value when the work that uses it has ended, without waiting for that.

use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use super::Point;
use super::completion::watch;
use crate::sync::lock;

/// Drops `value` once none of `points` is pending: at once, or else on the watcher's thread.
///
/// A point also stops being pending when the driver can no longer tell, and if no thread can be
/// started, `value` is dropped here. So its own `Drop` must still wait for what it depends on.
pub(crate) fn drop_after(points: impl IntoIterator<Item = Point>, value: impl Send + 'static) {
    let pending: Vec<_> = points.into_iter().filter(Point::is_pending).collect();
    if !pending.is_empty() {
        Arc::new(Retired(Mutex::new((pending, value)))).wake();
    }
}

/// The points still to pass, and the value. The watcher holds the only reference.
struct Retired<T>(Mutex<(Vec<Point>, T)>);

impl<T: Send + 'static> Wake for Retired<T> {
    fn wake(self: Arc<Self>) {
        let next = lock(&self.0).0.pop();
        if let Some(point) = next {
            let _ = watch(point, Waker::from(self));
        }
    }
}
