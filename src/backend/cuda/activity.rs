//! Whether a context has work in flight, as far as the streams that this crate knows can tell.

use std::sync::Mutex;

use super::driver::{Handle, NOT_READY};
use super::{Cuda, sys};
use crate::sync::lock;

/// The context and stream of every queue. A queue takes its entry out before its stream goes.
static STREAMS: Mutex<Vec<(usize, Handle<sys::CUstream_st>)>> = Mutex::new(Vec::new());

pub(super) fn add(cuda: &Cuda, stream: sys::CUstream) {
    lock(&STREAMS).push((cuda.context.0.addr(), Handle(stream)));
}

pub(super) fn remove(cuda: &Cuda, stream: sys::CUstream) {
    let mut streams = lock(&STREAMS);
    let own =
        (streams.iter()).position(|each| (each.0, each.1.0) == (cuda.context.0.addr(), stream));
    own.map(|index| streams.swap_remove(index));
}

pub(super) fn is_busy(cuda: &Cuda) -> bool {
    let Ok(_bound) = cuda.bind() else {
        return false;
    };
    let streams = lock(&STREAMS);
    let mut own = streams
        .iter()
        .filter(|each| each.0 == cuda.context.0.addr());
    own.any(|(_, stream)| {
        let mut capturing = 0;
        // SAFETY: the lock keeps the stream's queue from dropping it, and `capturing` is writable.
        // Its owner may be capturing a graph on a shared stream, which a query would spoil.
        unsafe {
            code!(cuStreamIsCapturing(stream.0, &mut capturing)) != 0
                || capturing != 0
                || code!(cuStreamQuery(stream.0)) == NOT_READY
        }
    })
}
