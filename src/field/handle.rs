//! What every typed part is made of: a borrowed mirror, and a place in it.

use std::fmt;
use std::ops::RangeBounds;
use std::sync::{Mutex, MutexGuard};

use crate::sync::lock;
use crate::twin::{Need, Reader, Reading, Storing, Twin, Walk, await_current, lock_current};
use crate::{Part, Result};

/// The family of typed parts, which borrow one mirror.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    pub(crate) twin: &'a Mutex<Twin>,
    /// Others may use the whole mirror meanwhile.
    pub(crate) shared: bool,
}

/// A part, without its type.
#[derive(Clone, Copy)]
pub struct Handle<'a> {
    pub(crate) mirror: Typed<'a>,
    pub(crate) part: Part,
}

impl PartialEq for Handle<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.mirror.twin, other.mirror.twin) && self.part == other.part
    }
}

impl<'a> Handle<'a> {
    #[inline]
    pub(crate) fn twin(self) -> MutexGuard<'a, Twin> {
        lock(self.mirror.twin)
    }

    /// The width, the height and the depth. A range that does not lie in its buffer has none.
    pub(crate) fn size(self) -> [usize; 3] {
        self.twin()
            .size(self.part)
            .map_or([0; 3], |size| [size.width, size.height, size.depth])
    }

    pub(crate) fn narrow(self, range: impl RangeBounds<usize>, in_layers: bool) -> Self {
        let part = self.part.narrow(range);
        Self {
            part: if in_layers { part.in_layers() } else { part },
            ..self
        }
    }

    /// Fetches what it must, and lets `load` read the part.
    ///
    /// # Safety
    ///
    /// `load` meets the values and buffers that the part was planned for.
    #[inline]
    pub(crate) unsafe fn load(
        self,
        reading: Reading,
        load: impl FnOnce(&mut Reader<'_, '_>, usize) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the part is current, and no view leaves `load`.
        unsafe {
            lock_current(self.mirror.twin, self.part, Need::Load)?.read(self.part, reading, load)
        }
    }

    /// Awaits the kernels and the downloads that a load would block on.
    pub(crate) async fn ready(self) -> Result<()> {
        await_current(self.mirror.twin, self.part, Need::Await).await
    }

    /// # Safety
    ///
    /// The part was planned for what `value` reports, and is borrowed mutably.
    #[inline]
    pub(crate) unsafe fn store(self, value: &impl Walk) -> Result<()> {
        let mut twin = self.twin();
        twin.check_takes_elements(self.part)?;
        // SAFETY: the caller's promises are passed on, and no view can exist beside a mutable part.
        unsafe {
            if self.part.is_partial() {
                twin.overwrite(self.part, value)
            } else {
                twin.store(self.part, value, Storing::default())
            }
        }
    }
}

impl fmt::Debug for Handle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.twin().name_of(self.part))
    }
}
