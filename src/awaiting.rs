//! The calls of a mirror that wait, as futures.

use crate::sync::lock;
use crate::twin::{Need, await_current};
use crate::{Completion, Mirror, Mirrored, Part, Result, Stream, ToValue, View, ViewMut};

/// Each of these awaits what its plain form would block on, and then does the same. They run on any
/// executor. They may be dropped at any time, which does not block.
///
/// To await all of a mirror's work there is [`completion`](Self::completion), and to drop it
/// without blocking, [`release`](Self::release).
impl<T: Mirror> Mirrored<T> {
    /// [`host`](Self::host), awaiting the kernels and the downloads.
    pub async fn host_async(&self) -> Result<View<'_, T>> {
        await_current(&self.twin, Part::WHOLE, Need::View).await?;
        self.host()
    }

    /// [`host_mut`](Self::host_mut), awaiting the kernels and the transfers.
    pub async fn host_mut_async(&mut self) -> Result<ViewMut<'_, T>> {
        await_current(&self.twin, Part::WHOLE, Need::Edit).await?;
        self.host_mut()
    }

    /// [`copy_from`](Self::copy_from), awaiting the transfers.
    pub async fn copy_from_async(&mut self, value: &T, stream: &Stream) -> Result<()> {
        self.transfers().await?;
        self.copy_from(value, stream)
    }

    /// [`copy_into`](Self::copy_into), awaiting the kernels and the downloads into the pinned twin.
    pub async fn copy_into_async(&self, value: &mut T) -> Result<()> {
        self.whole().ready().await?;
        self.copy_into(value)
    }

    /// [`to_value`](Self::to_value), awaiting the same.
    pub async fn to_value_async(&self) -> Result<T>
    where
        T: ToValue,
    {
        self.whole().ready().await?;
        self.to_value()
    }

    /// [`shrink_to_fit`](Self::shrink_to_fit), awaiting the transfers and then the move. Dropped
    /// during the move, it still frees the old memory.
    pub async fn shrink_to_fit_async(&mut self) -> Result<()> {
        self.transfers().await?;
        // SAFETY: `&mut self` rules out views.
        unsafe { lock(&self.twin).shrink_to_fit() }?;
        self.completion().await?;
        self.wait()
    }

    fn transfers(&self) -> Completion {
        lock(&self.twin).transfers()
    }
}
