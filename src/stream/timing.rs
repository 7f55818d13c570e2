//! Timing work by the device's own clock.

use std::fmt;
use std::time::Duration;

use super::{Completion, Point, Stream};
use crate::backend::Stamp;
use crate::{Error, ErrorKind, Result};

/// The moment at which a stream reaches some place in its work.
///
/// ```
/// # use cumirror::*;
/// # let context = Context::host();
/// # let stream = context.stream()?;
/// let mut samples = Mirrored::new(&context, &vec![0.0f32; 1 << 16])?;
/// let start = stream.timestamp()?;
/// samples.copy_to_device(&stream)?;
/// let end = stream.timestamp()?; // nothing has waited so far
/// println!("the upload took {:?}", end.duration_since(&start)?);
/// # Ok::<(), Error>(())
/// ```
pub struct Timestamp {
    stamp: Box<dyn Stamp>,
    point: Point,
}

impl Stream {
    /// Queues a reading of the clock, after all that is queued so far. It does not block.
    pub fn timestamp(&self) -> Result<Timestamp> {
        self.context().failure().check()?;
        self.timeline().expect_foreign_work();
        Ok(Timestamp {
            stamp: self.timeline().queue.stamp()?,
            point: self.point(self.timeline().mark_foreign_work()),
        })
    }
}

impl Timestamp {
    /// Waits until both moments have come, and gives the time between them, or zero if `earlier`
    /// came later. A GPU measures it to about half a microsecond.
    ///
    /// # Errors
    ///
    /// [`WrongContext`](ErrorKind::WrongContext) unless the two streams share a context.
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        if self.point.stream.context() != earlier.point.stream.context() {
            let message = "the two timestamps belong to different contexts";
            return Err(Error::new(ErrorKind::WrongContext, message));
        }
        Completion::new([earlier.point.clone(), self.point.clone()]).wait()?;
        self.stamp.since(&*earlier.stamp)
    }

    /// The coming of this moment, to poll or await.
    pub fn completion(&self) -> Completion {
        Completion::new([self.point.clone()])
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timestamp").finish_non_exhaustive()
    }
}
