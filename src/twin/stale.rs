//! Strict mode: refusing to read a twin that lacks the other's changes.

use std::ops::Range;

use super::{Buffer, HEADER, Ranges, Twin};
use crate::{Error, ErrorKind, Result};

impl Twin {
    /// Refuses a device twin that lacks an edit; given a buffer and bytes of it, only an edit there.
    /// The edits have been settled.
    #[inline]
    pub(super) fn check_sent(&self, only: Option<(usize, &Range<usize>)>) -> Result<()> {
        if !self.context.is_strict() {
            return Ok(());
        }
        let stale = match only {
            Some((index, bytes)) => (self.buffers[index].unsent.overlaps(bytes))
                .then(|| self.name(index, |value| value == bytes)),
            None => self.first_changed(|buffer| &buffer.unsent).or_else(|| {
                let resized = |buffer: &&Buffer| buffer.is_reshaped();
                Some(&self.buffers.iter().find(resized)?.layout.name)
            }),
        };
        refuse(stale, "was edited on the host", "copy_to_device")
    }

    /// Refuses a pinned twin that lacks a change made on the device.
    #[inline]
    pub(super) fn check_fetched(&self) -> Result<()> {
        if !self.context.is_strict() {
            return Ok(());
        }
        let stale = self.first_changed(|buffer| &buffer.unfetched);
        refuse(stale, "may have changed on the device", "copy_to_host")
    }

    /// The name of the first field with such changes. The header's descriptors are no field.
    fn first_changed(&self, changes: fn(&Buffer) -> &Ranges) -> Option<&str> {
        let in_header = changes(&self.buffers[HEADER]);
        let value = (self.values.iter()).find(|value| in_header.overlaps(&value.bytes));
        let buffer = (self.buffers[1..].iter()).find(|buffer| !changes(buffer).is_empty());
        let name = value.map(|value| &value.name);
        Some(name.or(buffer.map(|buffer| &buffer.layout.name))?)
    }
}

fn refuse(field: Option<&str>, cause: &str, remedy: &str) -> Result<()> {
    field.map_or(Ok(()), |field| {
        let message =
            format!("{field} {cause}, so this would read old data: call `{remedy}` first");
        Err(Error::new(ErrorKind::Stale, message))
    })
}
