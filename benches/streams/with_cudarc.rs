//! A lane written by hand with cudarc.

use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PinnedHostSlice, PushKernelArg,
};

use crate::lane::{BLOCKS, Lane, Library, PTX, STREAMS, THREADS};

pub struct Cudarc {
    streams: [Arc<CudaStream>; STREAMS],
    kernel: CudaFunction,
}

impl Cudarc {
    pub fn new() -> Self {
        let context = CudaContext::new(0).unwrap();
        // SAFETY: each buffer is used on one stream. Tracking would only slow this contender.
        unsafe { context.disable_event_tracking() };
        let module = context.load_module(PTX.into()).unwrap();
        Self {
            streams: [(); STREAMS].map(|()| context.new_stream().unwrap()),
            kernel: module.load_function("work_raw").unwrap(),
        }
    }
}

impl Library for Cudarc {
    fn name(&self) -> &'static str {
        "cudarc"
    }

    fn lane(&self, stream: usize, len: usize) -> Box<dyn Lane + '_> {
        let stream = &self.streams[stream];
        Box::new(CudarcLane {
            stream,
            kernel: &self.kernel,
            // SAFETY: each lane is written before it is read. Without flags it is not write-combined.
            pinned: unsafe { stream.context().alloc_pinned_with_flags(len, 0) }.unwrap(),
            device: stream.alloc_zeros(len).unwrap(),
        })
    }
}

struct CudarcLane<'a> {
    stream: &'a Arc<CudaStream>,
    kernel: &'a CudaFunction,
    pinned: PinnedHostSlice<u32>,
    device: CudaSlice<u32>,
}

impl Lane for CudarcLane<'_> {
    fn read(&self, reader: &dyn Fn(&[u32])) {
        reader(self.pinned.as_slice().unwrap());
    }

    fn write(&mut self, writer: &dyn Fn(&mut [u32])) {
        writer(self.pinned.as_mut_slice().unwrap());
    }

    fn upload(&mut self) {
        self.stream
            .memcpy_htod(&self.pinned, &mut self.device)
            .unwrap();
    }

    fn upload_from(&mut self, words: &Vec<u32>) {
        self.stream.memcpy_htod(words, &mut self.device).unwrap();
    }

    fn download(&mut self) {
        self.stream
            .memcpy_dtoh(&self.device, &mut self.pinned)
            .unwrap();
    }

    fn launch(&mut self, nanoseconds: u64) {
        let shape = LaunchConfig {
            grid_dim: (BLOCKS, 1, 1),
            block_dim: (THREADS, 1, 1),
            shared_mem_bytes: 0,
        };
        let (len, mut launch) = (self.device.len(), self.stream.launch_builder(self.kernel));
        launch.arg(&mut self.device).arg(&len).arg(&nanoseconds);
        // SAFETY: these are the kernel's arguments, and it stays within the buffer.
        unsafe { launch.launch(shape) }.unwrap();
    }

    fn wait(&mut self) {
        self.stream.synchronize().unwrap();
    }
}
