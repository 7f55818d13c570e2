//! A list of operations as a CUDA graph.

use std::ptr;
use std::sync::Arc;

use super::context::create_stream;
use super::issue::issue;
use super::sys;

use super::Cuda;
use super::driver::Handle;
use crate::Result;
use crate::backend::{Op, Priority};

pub(super) struct Executable {
    pub handle: Handle<sys::CUgraphExec_st>,
    pub cuda: Arc<Cuda>,
}

/// Captures on a private stream, so that no stream of the user's is ever in capture mode.
pub(super) fn build(cuda: &Arc<Cuda>, ops: &[Op], arguments: &[u8]) -> Result<Executable> {
    let _bound = cuda.bind()?;
    let stream = create_stream(Priority::Normal)?;
    // SAFETY: the stream was made above and is used nowhere else.
    let _destroy = scopeguard::guard((), |()| _ = unsafe { code!(cuStreamDestroy_v2(stream)) });
    let (mut graph, mut handle) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: captured operations do not run, the outputs are writable, and the graph is destroyed once.
    unsafe {
        call!(cuStreamBeginCapture_v2(
            stream,
            sys::CU_STREAM_CAPTURE_MODE_RELAXED
        ))?;
        let issued = Op::with_arguments(ops, arguments)
            .try_for_each(|(op, own)| issue(cuda, stream, op, own));
        call!(cuStreamEndCapture(stream, &mut graph))?;
        let built = issued.and_then(|()| call!(cuGraphInstantiateWithFlags(&mut handle, graph, 0)));
        code!(cuGraphDestroy(graph));
        built?;
    }
    Ok(Executable {
        handle: Handle(handle),
        cuda: cuda.clone(),
    })
}

impl Drop for Executable {
    fn drop(&mut self) {
        let Ok(_bound) = self.cuda.bind() else { return };
        // SAFETY: the handle is this value's own. The driver lets a launch in flight finish.
        unsafe { code!(cuGraphExecDestroy(self.handle.0)) };
    }
}
