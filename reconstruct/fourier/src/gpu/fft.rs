//! Planned transforms on a GPU's stream: by cuFFT, or on the host back end by the CPU engine's own.

use bytemuck::Pod;
use cumirror::{BufferPart, DeviceSlice, Stream};
use cumirror_kernels::{Cufft, FftKind, FftPlan};

use super::emulated_fft;
use super::transforms::Transforms;
use crate::Result;

pub struct Fft {
    transforms: Transforms,
    stream: Stream,
    /// `None` on the host back end.
    plan: Option<FftPlan>,
}

impl Fft {
    /// `cufft` is `None` if the stream is the host back end's.
    pub fn new(cufft: Option<Cufft>, stream: &Stream, transforms: Transforms) -> Result<Self> {
        let Transforms {
            kind,
            rank,
            side,
            batch,
        } = transforms;
        let plan = cufft.map(|cufft| FftPlan::new(cufft, stream, kind, rank, side, batch));
        Ok(Self {
            transforms,
            stream: stream.clone(),
            plan: plan.transpose()?,
        })
    }

    /// The device memory that the transforms work in, besides their data.
    pub fn work_bytes(&self) -> usize {
        self.plan.as_ref().map_or(0, FftPlan::work_bytes)
    }

    /// Waits for the queued transforms, and frees that memory until the next.
    pub fn release_work_area(&mut self) {
        if let Some(plan) = &mut self.plan {
            plan.release_work_area();
        }
    }

    /// Queues the transforms, which are [`FftKind::Forward`].
    pub fn forward<S: Pod>(
        &mut self,
        values: &BufferPart<f32>,
        spectra: &mut BufferPart<S>,
    ) -> Result<()> {
        self.check(FftKind::Forward, values, spectra);
        // SAFETY: both are lent and have the planned sizes, and a forward transform only reads its input.
        (self.stream.clone()).with_device((values, spectra), |(values, spectra)| unsafe {
            self.execute(values.address(), spectra.address())
        })?
    }

    /// Queues the transforms, which are [`FftKind::Inverse`] and ruin the spectra.
    pub fn inverse<S: Pod>(
        &mut self,
        spectra: &mut BufferPart<S>,
        values: &mut BufferPart<f32>,
    ) -> Result<()> {
        self.check(FftKind::Inverse, values, spectra);
        // SAFETY: both are lent for writing, and have the planned sizes.
        (self.stream.clone()).with_device((spectra, values), |(spectra, values)| unsafe {
            self.execute(spectra.address(), values.address())
        })?
    }

    fn check<S: Pod>(&self, kind: FftKind, values: &BufferPart<f32>, spectra: &BufferPart<S>) {
        let bytes = [
            values.len() * size_of::<f32>(),
            spectra.len() * size_of::<S>(),
        ];
        assert_eq!(
            (kind, bytes),
            (self.transforms.kind, self.transforms.bytes())
        );
    }

    /// Queues the transforms in place, as often as `data` holds their spectra. Real rows are padded to
    /// the length of complex ones.
    pub fn in_place<S: Pod>(&mut self, data: &mut BufferPart<S>) -> Result<()> {
        let (step, bytes) = (self.transforms.bytes()[1], data.len() * size_of::<S>());
        assert!(bytes.is_multiple_of(step));
        (self.stream.clone()).with_device((data,), |(data,): (DeviceSlice<S>,)| {
            let mut starts = (data.address()..).step_by(step).take(bytes / step);
            // SAFETY: the data are lent for writing, and each start has the planned size behind it.
            starts.try_for_each(|start| unsafe { self.execute(start, start) })
        })?
    }

    /// Queues the transforms between two addresses.
    ///
    /// # Safety
    /// As for [`FftPlan::execute`].
    pub unsafe fn execute(&mut self, input: u64, output: u64) -> Result<()> {
        match &mut self.plan {
            // SAFETY: the caller's promise.
            Some(plan) => unsafe { plan.execute(input, output)? },
            None => {
                self.stream.synchronize()?;
                // SAFETY: the caller's promise. The stream is idle, and its addresses are the host's.
                unsafe { emulated_fft::run(self.transforms, input, output) }
            }
        }
        Ok(())
    }
}
