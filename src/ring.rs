//! A ring of mirrors that threads fill and use in turn.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use event_listener::{Event, IntoNotification};

use crate::sync::{exclusive, lock, wait_while};
use crate::{Error, ErrorKind, Mirror, Mirrored, Result};

/// Makes a ring of `slots` mirrors (at least one), for double, triple or deeper buffering.
///
/// Producers fill free slots and submit each with a tag; consumers receive them in that order and
/// hand them back by dropping them. Nobody waits for the GPU on the way: each mirror orders its own
/// copies and kernels. `make` is called once for each slot, by the producer that first needs it,
/// and again for one that was left unusable.
///
/// ```
/// # use cumirror::*;
/// let context = Context::auto()?;
/// let (upload, compute) = (context.stream()?, context.stream()?);
/// let (producer, consumer) = ring(3, move || Mirrored::new(&context, &vec![0u32; 1024]));
/// let filler = std::thread::spawn(move || {
///     for batch in 0..10 {
///         let mut slot = producer.acquire()?;
///         slot.parts().fill_with(1024, |values| values.fill(batch))?;
///         slot.copy_to_device(&upload)?;
///         slot.submit(batch)?;
///     }
///     Ok::<(), Error>(())
/// });
/// let mut batches = 0;
/// while let Some((slot, batch)) = consumer.receive()? {
///     // Launch a kernel on `compute` with `&*slot`.
///     assert_eq!(batch, batches);
///     batches += 1;
/// }
/// filler.join().unwrap()?;
/// # Ok::<(), Error>(())
/// ```
pub fn ring<T: Mirror, Tag>(
    slots: usize,
    make: impl Fn() -> Result<Mirrored<T>> + Send + Sync + 'static,
) -> (Producer<T, Tag>, Consumer<T, Tag>) {
    let room = slots.clamp(1, 1024);
    let state = State {
        unmade: slots.max(1),
        free: VecDeque::with_capacity(room),
        filled: VecDeque::with_capacity(room),
        producers: 1,
        consumers: 1,
        closed: false,
    };
    let shared = Arc::new(Shared {
        state: Mutex::new(state),
        freed: Signal::default(),
        filled: Signal::default(),
        make: Box::new(make),
    });
    (Producer(shared.clone()), Consumer(shared))
}

struct Shared<T, Tag> {
    state: Mutex<State<T, Tag>>,
    freed: Signal,
    filled: Signal,
    make: Box<dyn Fn() -> Result<Mirrored<T>> + Send + Sync>,
}

struct State<T, Tag> {
    unmade: usize,
    /// Oldest first, since that one's work is the most likely to be over.
    free: VecDeque<Mirrored<T>>,
    filled: VecDeque<(Mirrored<T>, Tag)>,
    producers: usize,
    consumers: usize,
    closed: bool,
}

impl<T, Tag> State<T, Tag> {
    fn lacks_free(&self) -> bool {
        !self.closed && self.unmade == 0 && self.free.is_empty()
    }

    fn lacks_filled(&self) -> bool {
        !self.closed && self.producers > 0 && self.filled.is_empty()
    }
}

/// Wakes the threads and the tasks that wait for one thing. A waker may run any code, so the state
/// is unlocked first.
#[derive(Default)]
struct Signal {
    threads: Condvar,
    tasks: Event,
}

impl Signal {
    fn notify_one(&self) {
        self.threads.notify_one();
        self.tasks.notify(1.additional());
    }

    fn notify_all(&self) {
        self.threads.notify_all();
        self.tasks.notify(usize::MAX);
    }
}

/// How long a thread polls before it sleeps. With small batches, the time to wake it shows.
const POLL_TIME: Duration = Duration::from_micros(100);

impl<T, Tag> Shared<T, Tag> {
    /// Locks the state once `must_wait` is false.
    fn wait(
        &self,
        signal: &Signal,
        must_wait: impl Fn(&State<T, Tag>) -> bool,
    ) -> MutexGuard<'_, State<T, Tag>> {
        let (mut state, start) = (lock(&self.state), Instant::now());
        // With more threads, one works while another wakes, and polling would take their cores.
        let is_pair = state.producers + state.consumers <= 2;
        while is_pair && must_wait(&state) && start.elapsed() < POLL_TIME {
            drop(state);
            thread::yield_now();
            state = lock(&self.state);
        }
        wait_while(&signal.threads, state, |state| must_wait(state))
    }

    /// As [`wait`](Self::wait), for a task. If it is dropped after a signal, the next task gets that.
    async fn wait_async(
        &self,
        signal: &Signal,
        must_wait: impl Fn(&State<T, Tag>) -> bool,
    ) -> MutexGuard<'_, State<T, Tag>> {
        loop {
            let signalled = {
                let state = lock(&self.state);
                if !must_wait(&state) {
                    return state;
                }
                signal.tasks.listen()
            };
            signalled.await;
        }
    }

    /// Applies a change that may concern every waiting thread. A panicking thread closes the ring.
    fn announce(&self, change: impl FnOnce(&mut State<T, Tag>)) {
        let mut state = lock(&self.state);
        change(&mut state);
        state.closed |= state.consumers == 0 || thread::panicking();
        drop(state);
        self.freed.notify_all();
        self.filled.notify_all();
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the ring was closed")
}

/// The filling end of a [`ring`]. Clone it for each thread; the ring ends when all are dropped.
pub struct Producer<T, Tag = ()>(Arc<Shared<T, Tag>>);

impl<T, Tag> Producer<T, Tag> {
    /// Takes a free slot, blocking until there is one.
    ///
    /// # Errors
    ///
    /// [`Closed`](ErrorKind::Closed) once the ring is closed or has no consumer; or the error from
    /// making the slot, which the next call tries again.
    pub fn acquire(&self) -> Result<FreeSlot<'_, T, Tag>> {
        self.take(self.0.wait(&self.0.freed, State::lacks_free))
    }

    /// [`acquire`](Self::acquire) as a future, which takes nothing if it is dropped.
    pub async fn acquire_async(&self) -> Result<FreeSlot<'_, T, Tag>> {
        self.take(self.0.wait_async(&self.0.freed, State::lacks_free).await)
    }

    fn take(&self, mut state: MutexGuard<'_, State<T, Tag>>) -> Result<FreeSlot<'_, T, Tag>> {
        let shared = &*self.0;
        if state.closed {
            return Err(closed());
        }
        if state.unmade == 0 {
            return Ok(FreeSlot(TakenSlot {
                mirror: state.free.pop_front(),
                shared,
            }));
        }
        state.unmade -= 1;
        drop(state);
        let undo = scopeguard::guard((), |()| shared.announce(|state| state.unmade += 1));
        let mirror = (shared.make)()?;
        scopeguard::ScopeGuard::into_inner(undo);
        Ok(FreeSlot(TakenSlot {
            mirror: Some(mirror),
            shared,
        }))
    }

    /// Abandons the ring: every call on either end, waiting or to come, fails as closed.
    pub fn close(&self) {
        self.0.announce(|state| state.closed = true);
    }
}

/// The using end of a [`ring`]. Clone it for each thread; the ring closes when all are dropped.
pub struct Consumer<T, Tag = ()>(Arc<Shared<T, Tag>>);

impl<T, Tag> Consumer<T, Tag> {
    /// Takes the oldest submitted slot and its tag, blocking until there is one.
    /// `None` means that all producers are gone and all their slots have been received.
    ///
    /// # Errors
    ///
    /// [`Closed`](ErrorKind::Closed) if either end called `close`, or a thread panicked with an
    /// end or a slot in hand.
    pub fn receive(&self) -> Result<Option<(FilledSlot<'_, T, Tag>, Tag)>> {
        self.take(self.0.wait(&self.0.filled, State::lacks_filled))
    }

    /// [`receive`](Self::receive) as a future, which takes nothing if it is dropped.
    pub async fn receive_async(&self) -> Result<Option<(FilledSlot<'_, T, Tag>, Tag)>> {
        self.take(self.0.wait_async(&self.0.filled, State::lacks_filled).await)
    }

    fn take(
        &self,
        mut state: MutexGuard<'_, State<T, Tag>>,
    ) -> Result<Option<(FilledSlot<'_, T, Tag>, Tag)>> {
        let shared = &*self.0;
        if state.closed {
            return Err(closed());
        }
        Ok(state.filled.pop_front().map(|(mirror, tag)| {
            (
                FilledSlot(TakenSlot {
                    mirror: Some(mirror),
                    shared,
                }),
                tag,
            )
        }))
    }

    /// Abandons the ring: every call on either end, waiting or to come, fails as closed.
    pub fn close(&self) {
        self.0.announce(|state| state.closed = true);
    }
}

/// A mirror that returns to the free slots when dropped.
struct TakenSlot<'r, T, Tag> {
    /// Taken only on the way out.
    mirror: Option<Mirrored<T>>,
    shared: &'r Shared<T, Tag>,
}

impl<T, Tag> Drop for TakenSlot<'_, T, Tag> {
    fn drop(&mut self) {
        let Some(mut mirror) = self.mirror.take() else {
            return;
        };
        if thread::panicking() {
            // First, so that nobody is given a slot whose use broke off.
            self.shared.announce(|_| {});
        }
        if exclusive(&mut mirror.twin).is_usable() {
            lock(&self.shared.state).free.push_back(mirror);
        } else {
            mirror.release();
            lock(&self.shared.state).unmade += 1;
        }
        self.shared.freed.notify_one();
    }
}

/// A mirror to fill, best through its [parts](Mirrored::parts), which fetch nothing. It still holds its last
/// contents. Dropped unsubmitted, it is free again.
pub struct FreeSlot<'r, T, Tag = ()>(TakenSlot<'r, T, Tag>);

impl<T, Tag> FreeSlot<'_, T, Tag> {
    /// Passes the slot to the consumers, or fails if the ring is closed.
    pub fn submit(mut self, tag: Tag) -> Result<()> {
        let shared = self.0.shared;
        let mut state = lock(&shared.state);
        if state.closed {
            return Err(closed());
        }
        state
            .filled
            .extend(self.0.mirror.take().map(|mirror| (mirror, tag)));
        drop(state);
        shared.filled.notify_one();
        Ok(())
    }
}

/// A submitted mirror. Drop it as soon as its work is queued, to hand it back.
pub struct FilledSlot<'r, T, Tag = ()>(TakenSlot<'r, T, Tag>);

macro_rules! side {
    ($end:ident, $count:ident, $slot:ident) => {
        impl<T, Tag> Clone for $end<T, Tag> {
            fn clone(&self) -> Self {
                lock(&self.0.state).$count += 1;
                Self(self.0.clone())
            }
        }

        impl<T, Tag> Drop for $end<T, Tag> {
            fn drop(&mut self) {
                self.0.announce(|state| state.$count -= 1);
            }
        }

        impl<T, Tag> fmt::Debug for $end<T, Tag> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($end)).finish_non_exhaustive()
            }
        }

        impl<T, Tag> Deref for $slot<'_, T, Tag> {
            type Target = Mirrored<T>;

            fn deref(&self) -> &Mirrored<T> {
                self.0
                    .mirror
                    .as_ref()
                    .expect("a slot holds its mirror until it ends")
            }
        }

        crate::mirrored::slot_as_part!([Tag] $slot<'_, T, Tag>);

        impl<T, Tag> DerefMut for $slot<'_, T, Tag> {
            fn deref_mut(&mut self) -> &mut Mirrored<T> {
                self.0
                    .mirror
                    .as_mut()
                    .expect("a slot holds its mirror until it ends")
            }
        }

        impl<T, Tag> fmt::Debug for $slot<'_, T, Tag> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($slot)).field(&**self).finish()
            }
        }
    };
}

side!(Producer, producers, FreeSlot);
side!(Consumer, consumers, FilledSlot);
