//! One GPU, opened for work.

use std::collections::HashMap;
use std::sync::Mutex;
use std::thread;

use bytemuck::Pod;
use cumirror::{Context, DeviceOnly, Mirror, Mirrored, Stream};
use cumirror_kernels::reconstruction::load_module;
use cumirror_kernels::reconstruction::scatter::{LARGE_BLOCK, SMALL_BLOCK};
use cumirror_kernels::{Cufft, FftKind, scatter_warps};

use super::fft::Fft;
use super::transforms::Transforms;
use crate::threads::{join, spawn};
use crate::{Error, Result};

/// The oldest compute capability that the kernels run on.
const OLDEST: (u32, u32) = (7, 0);

/// A buffer that exists on the device alone.
pub type Scratch<T> = Mirrored<DeviceOnly<T>>;

/// One context, with the kernels loaded.
pub struct Gpu {
    /// Everything but uploads and unpacking runs here.
    pub stream: Stream,
    /// The warps of a block that inserts.
    pub(super) scatter_warps: usize,
    /// `None` on the host back end.
    cufft: Option<Cufft>,
    /// The bytes that cuFFT works in for one transform, by rank and side.
    pub(super) work_areas: Mutex<HashMap<(usize, usize), u64>>,
}

/// `len` zeros on the device.
pub fn scratch<T: Pod + Mirror>(context: &Context, len: usize) -> cumirror::Result<Scratch<T>> {
    Mirrored::new(context, &DeviceOnly::new(len))
}

impl Gpu {
    /// With `portable`, any card gets the instructions and the blocks of the oldest.
    pub fn open(index: usize, portable: bool, search: &cumirror::LibrarySearch) -> Result<Self> {
        thread::scope(|scope| {
            // Loading cuFFT takes a good part of the time that making a context does.
            let loading = spawn(scope, || -> Result<_> {
                let devices = cumirror::devices()?;
                let device = devices.iter().find(|device| device.index == index);
                Ok(device.map(|device| Cufft::load(device, search)))
            })?;
            let context = Context::cuda(index)?;
            let device = context.device();
            if device.compute_capability < OLDEST {
                return Err(Error::OldGpu {
                    name: device.name.clone(),
                    capability: device.compute_capability,
                });
            }
            if portable {
                context.limit_compute_capability(OLDEST);
            }
            let stream = context.stream()?;
            load_module(&stream, 0)?;
            Ok(Self {
                stream,
                scatter_warps: if portable {
                    SMALL_BLOCK
                } else {
                    scatter_warps(device)
                },
                cufft: Some(join(loading)?.expect("a device that has a context is listed")?),
                work_areas: Mutex::default(),
            })
        })
    }

    /// The same kernels on the host back end.
    pub fn emulated(portable: bool) -> Result<Self> {
        Ok(Self {
            stream: Context::host().stream()?,
            scatter_warps: if portable { SMALL_BLOCK } else { LARGE_BLOCK },
            cufft: None,
            work_areas: Mutex::default(),
        })
    }

    pub fn upload<T: Mirror>(&self, value: &T) -> cumirror::Result<Mirrored<T>> {
        Mirrored::new(self.stream.context(), value)
    }

    /// Plans `batch` transforms of `rank` dimensions on this back end's stream.
    pub fn fft(&self, kind: FftKind, rank: usize, side: usize, batch: usize) -> Result<Fft> {
        Fft::new(
            self.cufft,
            &self.stream,
            Transforms {
                kind,
                rank,
                side,
                batch,
            },
        )
    }
}
