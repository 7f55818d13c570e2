//! Work that stays on the device, and treats a part as plain bytes: copies, zeroing and loans.

use std::ops::Range;
use std::sync::Mutex;

use super::transfers::submit_transfer;
use super::{Access, HEADER, Part, Place, Request, Scope, Twin, Writes};
use crate::backend::{Direction, Op, Transfer};
use crate::schema::Holds;
use crate::sync::lock;
use crate::{Context, Error, ErrorKind, Result, Stream};

/// Where a part lies on the device.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub address: usize,
    pub row_bytes: usize,
    pub count: usize,
    pub pitch_bytes: usize,
}

impl Rows {
    /// The copy of these rows to `to`, which has as many of the same length.
    pub fn copy_to(self, to: Self, source: &Context) -> Transfer {
        Transfer {
            direction: Direction::FromContext(source.backend().handle()),
            to: to.address,
            from: self.address,
            bytes: self.row_bytes,
            rows: self.count,
            to_pitch: to.pitch_bytes,
            from_pitch: self.pitch_bytes,
        }
    }
}

impl Twin {
    /// The buffer and the bytes of a part that is one value, or one run of elements.
    fn run_of(&self, part: Part) -> Result<(usize, Range<usize>)> {
        self.span(part)?;
        Ok(match self.buffer_of(part.scope) {
            Some(index) => (index, self.window(part)?.bytes),
            None => (HEADER, self.plan.header_of(part.scope)),
        })
    }

    /// [`begin`](Self::begin) for such a part.
    pub(super) fn begin_run(
        &mut self,
        part: Part,
        access: Access,
        stream: &Stream,
    ) -> Result<(Place, usize, Range<usize>)> {
        let (index, bytes) = self.run_of(part)?;
        let writes = if access == Access::Read {
            Writes::Nothing
        } else {
            Writes::All
        };
        self.begin(
            &Request {
                shared: access == Access::Read,
                ..Request::new(part, writes)
            },
            stream,
        )?;
        Ok((self.locate(part)?, index, bytes))
    }

    /// Where such a part lies, once it is placed.
    fn rows_of(&self, part: Part) -> Result<Rows> {
        let ((index, bytes), span) = (self.run_of(part)?, self.span(part)?);
        Ok(Rows {
            address: self.buffers[index].device_address() + bytes.start,
            row_bytes: span.row_bytes(),
            count: span.rows(),
            pitch_bytes: span.pitch_bytes,
        })
    }

    /// Lets `work` queue a read or an overwrite of such a part. `work` runs no code of the user's, and
    /// either succeeds or changes nothing. A read comes from a shared borrow of the mirror.
    pub fn with_part(
        &mut self,
        part: Part,
        access: Access,
        stream: &Stream,
        work: impl FnOnce(Rows) -> Result<()>,
    ) -> Result<()> {
        let (index, _) = self.run_of(part)?;
        let request = match access {
            Access::Read => Request {
                shared: true,
                ..Request::new(part, Writes::Nothing)
            },
            Access::Write => Request {
                by_pointer: index == HEADER,
                ..Request::new(part, Writes::Replaces)
            },
        };
        self.begin(&request, stream)?;
        let rows = self.rows_of(part)?;
        let _range = self.trace(if access == Access::Read {
            "read"
        } else {
            "write"
        });
        let _field = crate::trace::range(|| self.plan.name_of(part.scope).into());
        let result = if rows.row_bytes * rows.count > 0 {
            work(rows)
        } else {
            Ok(())
        };
        let tick = stream.timeline().mark_foreign_work();
        match result {
            Ok(()) => self.end(&request, stream, tick),
            Err(_) => self.hazards.record(stream, tick, part.scope, access),
        }
        result
    }

    pub fn zero(&mut self, part: Part, stream: &Stream) -> Result<()> {
        self.context.check_stream(stream, "mirror")?;
        let place = self.locate(part)?;
        let pieces = self.pieces(&place);
        for buffer in pieces.iter().map(|(index, _)| &self.buffers[*index]) {
            buffer.check_writable()?;
            if buffer.layout.holds == Holds::Both {
                let name = &buffer.layout.name;
                return Err(Error::invalid_argument(format!(
                    "the elements of {name} hold pointers beside their values, so only a kernel can zero them"
                )));
            }
        }
        let request = Request {
            by_pointer: self.buffer_of(part.scope).is_none(),
            ..Request::new(part, Writes::Replaces)
        };
        self.begin_at(&place, &request, stream)?;
        let _range = self.trace("write");
        let _field = crate::trace::range(|| self.plan.name_of(part.scope).into());
        for (done, (index, bytes)) in pieces
            .iter()
            .filter(|(_, bytes)| !bytes.is_empty())
            .enumerate()
        {
            let op = Op::Zero {
                address: self.buffers[*index].device_address() + bytes.start,
                bytes: bytes.len(),
            };
            // SAFETY: the stream is ordered to write the place, which is recorded below.
            if let Err(error) = unsafe { stream.timeline().submit(op, &[]) } {
                if done > 0 {
                    self.end(&request, stream, stream.timeline().mark());
                    self.mark_incomplete(part.scope);
                }
                return Err(error);
            }
        }
        self.end(&request, stream, stream.timeline().mark());
        if let Some((HEADER, bytes)) = pieces.into_iter().next() {
            self.shadow.bytes[bytes.clone()].fill(0);
            self.shadow.stale.remove(bytes);
        }
        Ok(())
    }

    /// Makes a scope current and orders `stream` to read it, where that may be another context's.
    pub(super) fn begin_as_source(&mut self, request: &Request<'_>, stream: &Stream) -> Result<()> {
        let target = stream.context();
        if *target == self.context {
            return self.begin(request, stream);
        }
        let same_pitch =
            self.context.backend().pitch_alignment() == target.backend().pitch_alignment();
        if self.context.is_cuda() != target.is_cuda() || !same_pitch {
            let message = "the two mirrors' devices cannot exchange data: go through `copy_into` and `copy_from`";
            return Err(Error::new(ErrorKind::WrongContext, message));
        }
        target.backend().connect(&**self.context.backend());
        let scope = self.locate(request.part)?.scope;
        self.check_complete(scope)?;
        self.check_loans(scope, Access::Read)?;
        if self.needs_upload {
            // A stream of its own, since the upload may have to wait for kernels.
            self.upload_implicitly(
                if request.shared { Scope::WHOLE } else { scope },
                &self.context.stream()?,
            )?;
        }
        self.hazards.order(stream, scope, Access::Read)
    }
}

/// Queues a copy on the device from one part to another, which may be of the same mirror.
pub(crate) fn copy_between(
    (target, part): (&Mutex<Twin>, Part),
    (source, request): (&Mutex<Twin>, Request<'_>),
    stream: &Stream,
) -> Result<()> {
    let shape_of = |twin: &Mutex<Twin>, part| {
        lock(twin)
            .span(part)
            .map(|span| (span.field, span.shape, span.element_bytes))
    };
    let ((to_name, to_shape, to_bytes), (from_name, from_shape, from_bytes)) =
        (shape_of(target, part)?, shape_of(source, request.part)?);
    if (&to_shape, to_bytes) != (&from_shape, from_bytes) {
        return Err(Error::invalid_argument(format!(
            "cannot copy {from_shape:?} elements of {from_name} to {to_shape:?} of {to_name}"
        )));
    }
    lock(target).context.check_stream(stream, "target mirror")?;
    let mut twin = lock(source);
    twin.begin_as_source(&request, stream)?;
    let (from, context) = (twin.rows_of(request.part)?, twin.context.clone());
    let mut suspects = super::Suspects::default();
    twin.gather_suspects(&request, &mut suspects);
    drop(twin);
    let copied = lock(target).with_part(part, Access::Write, stream, |to| {
        // SAFETY: the stream is ordered for both parts, which are recorded afterwards and have one
        // shape. The borrows that they come from keep them apart.
        unsafe { submit_transfer(stream, from.copy_to(to, &context)) }
    });
    lock(source).end(&request, stream, stream.timeline().mark());
    copied.map(|()| lock(target).add_suspects(part.scope, &suspects))
}

/// Queues an upload from the pinned twin of one mirror to a part of another's device twin.
///
/// # Safety
///
/// `bytes` lie in the pinned twin of `source`, and are as many as the part has.
pub(crate) unsafe fn upload_between(
    (target, part): (&Mutex<Twin>, Part),
    (source, bytes): (&Mutex<Twin>, &[u8]),
    stream: &Stream,
) -> Result<()> {
    let from = bytes.as_ptr().expose_provenance();
    let uploaded = lock(target).with_part(part, Access::Write, stream, |to| {
        let transfer = Transfer::linear(Direction::Upload, to.address, from, bytes.len());
        // SAFETY: `with_part` orders and records the target. The source's bytes are current, since they
        // are viewed, and the read is recorded below, before anything can change or free them.
        unsafe { submit_transfer(stream, transfer) }
    });
    let (tick, mut source) = (stream.timeline().mark(), lock(source));
    source.hazards.record_upload(stream, tick, Scope::WHOLE);
    // A drop and a completion look only at the uses of the device twin.
    (source.hazards).record(stream, tick, Scope::WHOLE, Access::Read);
    uploaded
}
