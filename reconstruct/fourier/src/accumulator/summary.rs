//! What can be known of an insertion before it runs.

use crate::Notice;
use crate::memory::Needs;

/// Where a [`Plan`](crate::Plan) or a [`Reconstruction`](crate::Reconstruction) will run, and what
/// it will take. Both dereference to this.
#[derive(Clone, Debug)]
pub struct PlanSummary {
    pub(super) devices: String,
    pub(super) notices: Vec<Notice>,
    pub(super) needs: Needs,
    pub(super) passes: usize,
}

impl PlanSummary {
    /// What it runs on, such as "GPU 0 (NVIDIA H100)" or "CPU, 8 threads".
    pub fn devices(&self) -> String {
        self.devices.clone()
    }

    /// What the caller should know before it runs, the engine's notices included.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// The most memory that the insertion, and making its maps afterwards, will add to what is in
    /// use now.
    pub fn needs(&self) -> Needs {
        self.needs
    }

    /// How often the images will be read: more than once only where the sums do not fit the device.
    pub fn passes(&self) -> usize {
        self.passes
    }
}
