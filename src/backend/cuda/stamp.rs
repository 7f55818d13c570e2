//! Events that carry a time.

use std::any::Any;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::driver::Handle;
use super::{Cuda, sys};
use crate::backend::Stamp;
use crate::error::Result;

struct TimedEvent {
    event: Handle<sys::CUevent_st>,
    cuda: Arc<Cuda>,
}

/// # Safety
///
/// `stream` is a live stream of this context.
pub(super) unsafe fn record(cuda: &Arc<Cuda>, stream: sys::CUstream) -> Result<Box<dyn Stamp>> {
    let _bound = cuda.bind()?;
    let mut event = ptr::null_mut();
    // SAFETY: `event` is writable.
    unsafe { call!(cuEventCreate(&mut event, sys::CU_EVENT_DEFAULT)) }?;
    let stamp = Box::new(TimedEvent {
        event: Handle(event),
        cuda: cuda.clone(),
    });
    // SAFETY: `stamp` keeps the event alive, and the caller the stream.
    unsafe { call!(cuEventRecord(event, stream)) }?;
    Ok(stamp)
}

impl Stamp for TimedEvent {
    fn since(&self, earlier: &dyn Stamp) -> Result<Duration> {
        let earlier: Option<&Self> = (earlier as &dyn Any).downcast_ref();
        let earlier = earlier.expect("stamps of one context share a back end");
        let _bound = self.cuda.bind()?;
        let mut milliseconds = 0.0;
        // SAFETY: the two stamps keep their events alive, and `milliseconds` is writable.
        unsafe {
            call!(cuEventElapsedTime(
                &mut milliseconds,
                earlier.event.0,
                self.event.0
            ))
        }?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for TimedEvent {
    fn drop(&mut self) {
        let Ok(_bound) = self.cuda.bind() else { return };
        // SAFETY: the event is this value's own. The driver keeps it until its stream has passed it.
        unsafe { code!(cuEventDestroy_v2(self.event.0)) };
    }
}
