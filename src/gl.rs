//! Copies between mirrors and OpenGL buffer objects, on the device. Needs the feature `opengl`.
//!
//! Everything here must be called on a thread whose current OpenGL context holds the buffer.

use std::fmt;

use crate::backend::cuda::gl::{Resource, current_devices};
use crate::backend::{Direction, Op, Transfer};
use crate::mirrored::pick;
use crate::stream::Point;
use crate::sync::exclusive;
use crate::twin::Access;
use crate::{Context, DeviceInfo, Error, ErrorKind, Mirror, Mirrored, Part, Parts, Result, Stream};

/// The CUDA device that drives this thread's current OpenGL context.
///
/// Open it with [`Context::cuda`] to share buffers; all other GPUs are free for unrelated work.
pub fn current_device() -> Result<DeviceInfo> {
    let index = current_devices()?[0];
    Ok(crate::devices()?.swap_remove(index))
}

/// An OpenGL buffer object that CUDA can copy to and from.
///
/// Drop it before the buffer is deleted or given new storage.
pub struct GlBuffer {
    /// Taken only by `drop`.
    resource: Option<Resource>,
    name: u32,
    context: Context,
    last_copy: Option<Point>,
}

impl GlBuffer {
    /// Registers the buffer object `name`, which has its storage already.
    ///
    /// # Errors
    ///
    /// [`WrongContext`](ErrorKind::WrongContext) if `context` is not on the GPU that drives the
    /// current OpenGL context.
    pub fn register(context: &Context, name: u32) -> Result<Self> {
        let (gl, own) = (current_devices()?, context.device());
        if !context.is_cuda() || !gl.contains(&own.index) {
            let own = if context.is_cuda() {
                format!("GPU {}", own.index)
            } else {
                "the host back end".into()
            };
            let message = format!(
                "OpenGL runs on GPU {0}, but this context on {own}: use `Context::cuda({0})`",
                gl[0]
            );
            return Err(Error::new(ErrorKind::WrongContext, message));
        }
        let resource = Resource::register(context.backend().clone(), name)?;
        Ok(Self {
            resource: Some(resource),
            name,
            context: context.clone(),
            last_copy: None,
        })
    }

    /// Queues a copy between the buffer, from `offset` on, and `bytes` of a device twin.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` for `access` to the twin's bytes, and will record that.
    unsafe fn copy(
        &mut self,
        offset: usize,
        twin: usize,
        bytes: usize,
        access: Access,
        stream: &Stream,
    ) -> Result<()> {
        self.context.check_stream(stream, "OpenGL buffer")?;
        self.last_copy
            .iter()
            .try_for_each(|last| stream.follow(last))?;
        stream.timeline().expect_foreign_work();
        let resource = self
            .resource
            .as_mut()
            .expect("a buffer is registered until it is dropped");
        let result = resource.mapped(stream.raw().cast(), |address, size| {
            if offset.checked_add(bytes).is_none_or(|end| end > size) {
                let message = format!(
                    "{bytes} bytes at offset {offset} do not fit OpenGL buffer {} of {size} bytes",
                    self.name
                );
                return Err(Error::invalid_argument(message));
            }
            let (to, from) = if access == Access::Read {
                (address + offset, twin)
            } else {
                (twin, address + offset)
            };
            let transfer = Transfer::linear(
                Direction::FromContext(self.context.backend().handle()),
                to,
                from,
                bytes,
            );
            // SAFETY: the caller has ordered the stream for the twin's bytes and will record that.
            // The buffer is mapped, and holds the range.
            let submitted = unsafe { stream.timeline().submit(Op::Transfer(transfer), &[]) };
            stream.timeline().expect_foreign_work();
            submitted
        });
        self.last_copy = Some(stream.point(stream.timeline().mark_foreign_work()));
        result
    }
}

impl Drop for GlBuffer {
    fn drop(&mut self) {
        if self
            .last_copy
            .as_ref()
            .is_some_and(|last| last.wait_until_over().is_err())
        {
            std::mem::forget(self.resource.take());
        }
    }
}

impl fmt::Debug for GlBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GlBuffer").field(&self.name).finish()
    }
}

/// Copies to and from OpenGL. They need the feature `opengl`.
impl<T: Mirror> Mirrored<T> {
    /// Queues a copy of a buffer of the device twin, or a range of it, into `target` at `offset_bytes`.
    ///
    /// It follows the OpenGL commands issued so far, and later ones see its result.
    pub fn copy_to_gl(
        &self,
        part: impl FnOnce(Parts<T>) -> Part,
        target: &mut GlBuffer,
        offset_bytes: usize,
        stream: &Stream,
    ) -> Result<()> {
        let part = pick::<T, _>(part);
        let mut twin = crate::sync::lock(&self.twin);
        twin.check_linear(part)?;
        // SAFETY: `with_part` orders and records.
        twin.with_part(part, Access::Read, stream, |own| unsafe {
            target.copy(
                offset_bytes,
                own.address,
                own.row_bytes,
                Access::Read,
                stream,
            )
        })
    }

    /// Queues a copy from `source` at `offset_bytes` that fills a buffer of the device twin, or a
    /// range of it.
    pub fn copy_from_gl(
        &mut self,
        part: impl FnOnce(Parts<T>) -> Part,
        source: &mut GlBuffer,
        offset_bytes: usize,
        stream: &Stream,
    ) -> Result<()> {
        let (part, twin) = (pick::<T, _>(part), exclusive(&mut self.twin));
        twin.check_linear(part)?;
        // SAFETY: `with_part` orders and records.
        twin.with_part(part, Access::Write, stream, |own| unsafe {
            source.copy(
                offset_bytes,
                own.address,
                own.row_bytes,
                Access::Write,
                stream,
            )
        })
    }
}
