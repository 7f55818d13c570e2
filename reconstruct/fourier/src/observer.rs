//! How a caller follows a long call, and stops it.

use std::fmt;

/// Something that the caller should know, and that stops nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// [`Devices::Auto`](crate::Devices::Auto) chose the CPU.
    UsingCpu {
        /// Why the GPU could not be used.
        reason: String,
    },
    /// An accumulator's sums do not fit the GPU. It inserts into one part at a time, and the host
    /// keeps the sums and makes the maps.
    SumsOnHost,
}

impl Notice {
    pub(crate) fn using_cpu(error: &crate::Error) -> Self {
        let first: &dyn std::error::Error = error;
        let causes = std::iter::successors(Some(first), |error| error.source());
        let reason = Vec::from_iter(causes.map(ToString::to_string)).join(": ");
        Self::UsingCpu { reason }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UsingCpu { reason } => write!(f, "using the CPU: {reason}"),
            Self::SumsOnHost => f.write_str(
                "the sums do not fit the GPU, so it inserts into one part at a time, and the CPU \
                 makes the maps",
            ),
        }
    }
}

/// Follows a long call, from any of its threads. `()` is the observer that does nothing.
pub trait Observer: Sync {
    /// `done` of `total` views have been taken. Each counts once in every pass.
    fn advanced(&self, done: usize, total: usize) {
        let _ = (done, total);
    }

    /// Asked after every few images. `true` ends the call with
    /// [`Error::Cancelled`](crate::Error::Cancelled).
    fn is_cancelled(&self) -> bool {
        false
    }

    /// A notice that was not known when the work was planned.
    fn notice(&self, notice: &Notice) {
        let _ = notice;
    }
}

impl Observer for () {}

/// Tells an observer of one step's progress as a part of the whole call's.
pub(crate) struct StepObserver<'a> {
    pub observer: &'a dyn Observer,
    /// How many of the `total` views came before this step, and how many it stands for.
    pub before: usize,
    pub views: usize,
    pub total: usize,
    /// Whether the observer may stop this step.
    pub can_stop: bool,
}

impl Observer for StepObserver<'_> {
    fn advanced(&self, done: usize, total: usize) {
        let done = self.before + done * self.views / total.max(1);
        self.observer.advanced(done, self.total);
    }

    fn is_cancelled(&self) -> bool {
        self.can_stop && self.observer.is_cancelled()
    }

    fn notice(&self, notice: &Notice) {
        self.observer.notice(notice);
    }
}
