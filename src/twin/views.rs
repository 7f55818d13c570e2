//! Handing out the fields of the pinned twin, to read or to edit.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice::IterMut;

use super::{Buffer, Tear, Twin, Value, next};
use crate::stream::Point;
use crate::{Context, Error, ErrorKind, Result};

impl Twin {
    /// What must be over before [`reader`](Self::reader) is called.
    pub fn pending_download(&self) -> Option<Point> {
        self.hazards.download().cloned()
    }

    /// # Safety
    ///
    /// The [`pending_download`](Self::pending_download) is over, and during `'a` nothing changes,
    /// moves or frees the pinned twin, apart from its descriptors.
    pub unsafe fn reader<'a>(&mut self) -> Result<Reader<'_, 'a>> {
        self.check_whole(Tear::Host)?;
        self.check_fetched()?;
        // SAFETY: the caller has waited for the download.
        unsafe { self.present_outputs() };
        let (header, buffers) = self
            .buffers
            .split_first_mut()
            .expect("a mirror has a header");
        Ok(Reader {
            header,
            values: self.values.iter(),
            buffers: buffers.iter_mut(),
            view: PhantomData,
        })
    }

    /// Waits for the transfers of the pinned twin.
    ///
    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn editor(&mut self) -> Result<Editor<'_>> {
        self.check_whole(Tear::Host)?;
        self.hazards.wait_for_transfers()?;
        self.absorb_values()?;
        self.settle();
        self.distrust_descriptors();
        let (header, buffers) = self
            .buffers
            .split_first_mut()
            .expect("a mirror has a header");
        Ok(Editor {
            context: &self.context,
            header,
            values: self.values.iter_mut(),
            buffers: buffers.iter_mut(),
        })
    }
}

pub(crate) fn invalid_value(name: &str, cause: Error) -> Error {
    Error::new(ErrorKind::InvalidValue, format!("{name} holds {cause}"))
}

/// Hands out the fields of a view that reads the pinned twin during `'a`.
pub struct Reader<'t, 'a> {
    header: &'t Buffer,
    values: std::slice::Iter<'t, Value>,
    buffers: IterMut<'t, Buffer>,
    view: PhantomData<&'a [u8]>,
}

impl<'t, 'a> Reader<'t, 'a> {
    /// Decodes the next plain value.
    pub fn value<T>(&mut self, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let value = next(&mut self.values);
        // SAFETY: the reader's maker vouched that nothing changes the values.
        decode(unsafe { &*self.header.host_bytes(value.bytes.clone()) })
            .map_err(|cause| invalid_value(&value.name, cause))
    }

    /// Passes over the next buffer if it is absent.
    pub(crate) fn skip_absent(&mut self) -> bool {
        !self.buffers.as_slice()[0].extent.present && self.buffers.next().is_some()
    }

    /// The next buffer and its used bytes.
    pub(crate) fn buffer(&mut self) -> (&'t mut Buffer, &'a [u8]) {
        let buffer = next(&mut self.buffers);
        let bytes = if buffer.is_hosted() {
            // SAFETY: the reader's maker vouched for the bytes during `'a`.
            unsafe { &*buffer.host_bytes(0..buffer.extent.bytes()) }
        } else {
            &[]
        };
        (buffer, bytes)
    }
}

/// Hands out the fields of a view that has the pinned twin to itself during `'a`.
pub struct Editor<'a> {
    context: &'a Context,
    header: &'a Buffer,
    values: IterMut<'a, Value>,
    buffers: IterMut<'a, Buffer>,
}

impl<'a> Editor<'a> {
    /// The next plain value's name, its bytes, and the flag that says they were written.
    pub(crate) fn value(&mut self) -> (&'a str, &'a mut [u8], &'a mut bool) {
        let Value {
            name,
            bytes,
            touched,
        } = next(&mut self.values);
        // SAFETY: values do not overlap, each is handed out once, and no transfer is in flight.
        (
            name,
            unsafe { &mut *self.header.host_bytes(Range::clone(bytes)) },
            touched,
        )
    }

    pub(crate) fn buffer(&mut self) -> crate::field::Edit<'a> {
        // SAFETY: no other view exists, and no transfer can start while the mirror is borrowed.
        unsafe { crate::field::Edit::new(self.context, next(&mut self.buffers)) }
    }
}
