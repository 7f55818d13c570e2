//! Copies between a field and device memory that another library owns.

use crate::backend::Op;
use crate::mirrored::pick;
use crate::sync::{exclusive, lock};
use crate::twin::{Access, DeviceRows, Twin};
use crate::{Error, Mirror, Mirrored, Part, Parts, Result, Stream};

/// Where another library keeps something on the device. It owns nothing.
///
/// On the host back end the address is an ordinary pointer's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct ForeignMemory {
    address: u64,
    bytes: usize,
    pitch_bytes: Option<usize>,
}

impl ForeignMemory {
    /// This many bytes from a `CUdeviceptr` on. The rows of an image follow one another there.
    pub fn new(address: u64, bytes: usize) -> Self {
        Self {
            address,
            bytes,
            pitch_bytes: None,
        }
    }

    /// The rows of an image or a volume start this far apart, as in memory from `cudaMallocPitch`.
    pub fn pitch_bytes(self, pitch_bytes: usize) -> Self {
        Self {
            pitch_bytes: Some(pitch_bytes),
            ..self
        }
    }

    /// The pitch, if these rows fit.
    fn pitch_for(self, rows: usize, row_bytes: usize) -> Result<usize> {
        let pitch = self.pitch_bytes.unwrap_or(row_bytes);
        if pitch < row_bytes {
            return Err(Error::invalid_argument(format!(
                "rows of {row_bytes} bytes cannot start {pitch} bytes apart"
            )));
        }
        let needed = match rows {
            0 => 0,
            _ => (rows as u128 - 1) * pitch as u128 + row_bytes as u128,
        };
        if needed > self.bytes as u128 {
            return Err(Error::invalid_argument(format!(
                "{needed} bytes do not fit the {} of the foreign memory",
                self.bytes
            )));
        }
        if self.address == 0 && needed > 0 {
            return Err(Error::invalid_argument("the foreign address is null"));
        }
        Ok(pitch)
    }
}

/// Copies to and from the device memory of cudarc, PyTorch or any other library.
///
/// They are ordered against the mirror's work like any copy. For the other library's work, only the
/// order of `stream` counts, so [share its stream](crate::Context::stream_from_raw).
///
/// Both fail with [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the memory is too small
/// or is not on a GPU, and with [`WrongContext`](crate::ErrorKind::WrongContext) if it is another context's.
impl<T: Mirror> Mirrored<T> {
    /// Queues a copy that fills a field or range of the device twin.
    ///
    /// # Safety
    ///
    /// Until the copy has run, `source` stays allocated and initialised, and nothing writes it.
    pub unsafe fn copy_from_foreign<P: Into<Part>>(
        &mut self,
        part: impl FnOnce(Parts<T>) -> P,
        source: ForeignMemory,
        stream: &Stream,
    ) -> Result<()> {
        let (part, twin) = (pick::<T, _>(part).into(), exclusive(&mut self.twin));
        // SAFETY: the caller keeps `source` readable, and `&mut self` allows the write.
        unsafe { copy(twin, part, Access::Write, source, stream) }
    }

    /// Queues a copy of a field or range of the device twin to the start of `target`.
    ///
    /// # Safety
    ///
    /// Until the copy has run, `target` stays allocated, and nothing else reads or writes it.
    pub unsafe fn copy_to_foreign<P: Into<Part>>(
        &self,
        part: impl FnOnce(Parts<T>) -> P,
        target: ForeignMemory,
        stream: &Stream,
    ) -> Result<()> {
        let part = pick::<T, _>(part).into();
        // SAFETY: the caller keeps `target` for this copy alone.
        unsafe { copy(&mut lock(&self.twin), part, Access::Read, target, stream) }
    }
}

/// Reads a part into `foreign`, or writes it from there.
///
/// # Safety
///
/// `foreign` allows the opposite access until the copy has run. To write, the mirror is borrowed mutably.
pub(crate) unsafe fn copy(
    twin: &mut Twin,
    part: Part,
    access: Access,
    foreign: ForeignMemory,
    stream: &Stream,
) -> Result<()> {
    let (span, backend) = (twin.span(part)?, stream.context().backend());
    let in_context = |error: Error| error.during(format_args!("cannot copy {}", span.field));
    let (address, pitch_bytes) = (
        foreign.address as usize,
        foreign
            .pitch_for(span.rows(), span.row_bytes())
            .map_err(in_context)?,
    );
    if span.rows() * span.row_bytes() > 0 {
        backend.check_address(address).map_err(in_context)?;
    }
    twin.with_part(part, access, stream, |own| {
        let theirs = DeviceRows {
            address,
            pitch_bytes,
            ..own
        };
        let transfer = match access {
            Access::Read => own.copy_to(theirs, stream.context()),
            Access::Write => theirs.copy_to(own, stream.context()),
        };
        // A graph would not notice if the foreign memory were freed and allocated again.
        stream.timeline().expect_foreign_work();
        // SAFETY: `with_part` orders and records the twin's side, whose rows `span` measured. They
        // fit the foreign side, for which the caller vouches.
        unsafe { stream.timeline().submit(Op::Transfer(transfer), &[]) }
    })
}
