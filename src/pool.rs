//! A fixed number of mirrors that async tasks borrow in turn.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use async_lock::{Semaphore, SemaphoreGuardArc};

use crate::stream::{drop_after, run_after};
use crate::sync::{exclusive, lock};
use crate::{Mirrored, Result};

/// Mirrors for a server's requests to share, which bounds the memory that they take.
///
/// A mirror is handed out only when its work is over, so filling it through its [parts](Mirrored::parts)
/// never waits, and fetches nothing. One that a request left unusable is replaced by a new one. Neither acquiring
/// nor any drop blocks a thread, on any executor. Clones share one pool.
///
/// ```
/// # use cumirror::*;
/// async fn serve(pool: &Pool<Vec<f32>>, stream: &Stream, request: &[f32]) -> Result<Vec<f32>> {
///     let mut slot = pool.acquire().await?;
///     slot.parts().set(request)?;
///     slot.copy_to_device(stream)?;
///     // Launch kernels with `&mut *slot`.
///     slot.to_value_async().await
/// }
///
/// let context = Context::auto()?;
/// let stream = context.stream()?;
/// let pool = Pool::new(4, move || Mirrored::new(&context, &Vec::new()));
/// assert_eq!(futures_lite::future::block_on(serve(&pool, &stream, &[1.0, 2.0]))?, [1.0, 2.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Pool<T>(Arc<Shared<T>>);

struct Shared<T> {
    /// Held by the task that is next, so that one which has just had its turn cannot overtake it.
    queue: async_lock::Mutex<()>,
    /// One for each mirror that is idle or has yet to be made.
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<Mirrored<T>>>,
    make: Box<dyn Fn() -> Result<Mirrored<T>> + Send + Sync>,
}

impl<T> Drop for Shared<T> {
    /// The last slot may come back on the thread that wakes all futures, which must not free memory.
    fn drop(&mut self) {
        let idle = exclusive(&mut self.idle).drain(..);
        idle.for_each(|mirror| drop_after([], mirror.twin));
    }
}

impl<T: 'static> Pool<T> {
    /// A pool of up to `slots` mirrors (at least one). A task that finds none idle calls `make`.
    pub fn new(
        slots: usize,
        make: impl Fn() -> Result<Mirrored<T>> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Shared {
            queue: async_lock::Mutex::new(()),
            permits: Arc::new(Semaphore::new(slots.max(1))),
            idle: Mutex::new(Vec::new()),
            make: Box::new(make),
        }))
    }

    /// Takes a mirror, once one is free and idle. It still holds its last user's contents.
    ///
    /// No task starves, and a future that is dropped gives up its place and nothing else.
    ///
    /// # Errors
    ///
    /// The error from making the mirror, which a later call tries again.
    pub async fn acquire(&self) -> Result<PoolSlot<T>> {
        let next = self.0.queue.lock().await;
        let permit = self.0.permits.acquire_arc().await;
        drop(next);
        self.fill(permit)
    }

    /// Like [`acquire`](Self::acquire), but gives `None` rather than wait.
    pub fn try_acquire(&self) -> Result<Option<PoolSlot<T>>> {
        let next = self.0.queue.try_lock();
        let permit = next.and_then(|_next| self.0.permits.try_acquire_arc());
        permit.map(|permit| self.fill(permit)).transpose()
    }

    fn fill(&self, permit: SemaphoreGuardArc) -> Result<PoolSlot<T>> {
        let idle = lock(&self.0.idle).pop();
        Ok(PoolSlot(Some(Taken {
            mirror: Some(idle.map_or_else(&self.0.make, Ok)?),
            pool: self.0.clone(),
            _permit: permit,
        })))
    }
}

impl<T> Clone for Pool<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Pool<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}

/// A mirror of a [`Pool`]. Dropping it never blocks: the mirror goes back when its work is over.
pub struct PoolSlot<T: 'static>(Option<Taken<T>>);

/// Puts the mirror back when it is dropped, and then the permit.
struct Taken<T> {
    mirror: Option<Mirrored<T>>,
    pool: Arc<Shared<T>>,
    _permit: SemaphoreGuardArc,
}

impl<T> Drop for Taken<T> {
    fn drop(&mut self) {
        lock(&self.pool.idle).extend(self.mirror.take());
    }
}

impl<T> Drop for PoolSlot<T> {
    fn drop(&mut self) {
        let Some(mut taken) = self.0.take() else {
            return;
        };
        // A tensor may outlive the request, and the next user could not write such a mirror.
        if let Some(spoilt) =
            (taken.mirror).take_if(|mirror| !exclusive(&mut mirror.twin).is_usable())
        {
            spoilt.release();
        }
        let work = (taken.mirror.as_mut()).map(|mirror| exclusive(&mut mirror.twin).work());
        run_after(work.unwrap_or_default(), || drop(taken));
    }
}

impl<T> Deref for PoolSlot<T> {
    type Target = Mirrored<T>;

    fn deref(&self) -> &Mirrored<T> {
        let mirror = self.0.as_ref().and_then(|taken| taken.mirror.as_ref());
        mirror.expect("a slot holds its mirror until it ends")
    }
}

impl<T> DerefMut for PoolSlot<T> {
    fn deref_mut(&mut self) -> &mut Mirrored<T> {
        let mirror = self.0.as_mut().and_then(|taken| taken.mirror.as_mut());
        mirror.expect("a slot holds its mirror until it ends")
    }
}

impl<T> fmt::Debug for PoolSlot<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PoolSlot").field(&**self).finish()
    }
}

crate::mirrored::slot_as_part!([] PoolSlot<T>);
