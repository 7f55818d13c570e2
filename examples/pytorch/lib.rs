//! An image that Python shares with PyTorch, as a C library that `frame.py` calls through ctypes.
//!
//! ```sh
//! cargo build --example pytorch --features driver
//! python examples/pytorch/main.py target/debug/examples/libpytorch.so
//! ```

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use cumirror::dlpack::{self, Tensor};
use cumirror::{Context, Image, Mirrored, Result, Stream};

/// What Python holds.
pub struct Frame {
    image: Mirrored<Image<f32>>,
    /// For the frame's own copies. PyTorch's work is on other streams.
    stream: Stream,
    error: Option<CString>,
}

impl Frame {
    fn new(on_gpu: bool, width: usize, height: usize) -> Result<Self> {
        let context = if on_gpu {
            Context::cuda(0)?
        } else {
            Context::host()
        };
        Ok(Self {
            image: Mirrored::new(
                &context,
                &Image::new(width, height, vec![0.0; width * height])?,
            )?,
            stream: context.stream()?,
            error: None,
        })
    }

    /// # Safety
    ///
    /// On a GPU, `handle` is one of PyTorch's streams, which are never destroyed.
    unsafe fn their_stream(&self, handle: *mut c_void) -> Result<Stream> {
        let context = self.image.context();
        if !context.is_cuda() {
            return context.stream();
        }
        // SAFETY: the stream needs no owner to keep it alive.
        unsafe { context.stream_from_raw(handle, ()) }
    }

    /// Runs `work`, and keeps its error for Python to raise.
    fn attempt<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Option<R> {
        let result = work(self);
        self.error = result
            .as_ref()
            .err()
            .and_then(|error| CString::new(error.to_string()).ok());
        result.ok()
    }
}

/// A frame of zeros, or null.
#[unsafe(no_mangle)]
pub extern "C" fn frame_new(on_gpu: bool, width: usize, height: usize) -> Option<Box<Frame>> {
    let frame = Frame::new(on_gpu, width, height).inspect_err(|error| eprintln!("{error}"));
    frame.ok().map(Box::new)
}

/// Drops the frame, without blocking Python.
#[unsafe(no_mangle)]
pub extern "C" fn frame_release(frame: Box<Frame>) {
    frame.image.release();
}

/// The error of the last call, or null.
#[unsafe(no_mangle)]
pub extern "C" fn frame_error(frame: &Frame) -> *const c_char {
    frame
        .error
        .as_ref()
        .map_or(ptr::null(), |error| error.as_ptr())
}

/// Writes what `__dlpack_device__` returns.
#[unsafe(no_mangle)]
pub extern "C" fn frame_device(frame: &Frame, device: &mut [i32; 2]) {
    *device = dlpack::device(frame.image.context()).into();
}

/// Sets every pixel, and queues the upload.
#[unsafe(no_mangle)]
pub extern "C" fn frame_fill(frame: &mut Frame, value: f32) {
    frame.attempt(|Frame { image, stream, .. }| {
        let old = image.host()?;
        let (width, height) = (old.width(), old.height());
        image.copy_from(
            &Image::new(width, height, vec![value; width * height])?,
            stream,
        )?;
        image.copy_to_device(stream)
    });
}

/// Fetches the pixels, and sums them.
#[unsafe(no_mangle)]
pub extern "C" fn frame_sum(frame: &mut Frame) -> f64 {
    let sum = frame.attempt(|Frame { image, stream, .. }| {
        image.copy_to_host(stream)?;
        Ok(image
            .host()?
            .rows()
            .flatten()
            .map(|&pixel| f64::from(pixel))
            .sum())
    });
    sum.unwrap_or(f64::NAN)
}

/// Lends the image to the work on `stream`, and gives the pointer for a capsule.
///
/// # Safety
///
/// `stream` is what PyTorch passed to `__dlpack__`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn frame_lend(
    frame: &mut Frame,
    stream: *mut c_void,
    versioned: bool,
) -> *mut c_void {
    let managed = frame.attempt(|frame| {
        // SAFETY: PyTorch passes its own streams.
        let stream = unsafe { frame.their_stream(stream) }?;
        let tensor = frame.image.lend_mut(|all| all, &stream)?;
        if versioned {
            Ok(tensor.into_raw())
        } else {
            tensor.into_raw_legacy()
        }
    });
    managed.unwrap_or(ptr::null_mut())
}

/// Takes over a tensor, and copies it into the image.
///
/// # Safety
///
/// `managed` is from an unused `dltensor_versioned` capsule that PyTorch made for `stream`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn frame_copy_from(
    frame: &mut Frame,
    managed: *mut c_void,
    stream: *mut c_void,
) {
    frame.attempt(|frame| {
        // SAFETY: the capsule gave the tensor up, and Python does nothing with it until this returns.
        let tensor = unsafe { Tensor::from_raw(managed, &frame.their_stream(stream)?) }?;
        frame.image.copy_from_tensor(|all| all, &tensor)
    });
}
