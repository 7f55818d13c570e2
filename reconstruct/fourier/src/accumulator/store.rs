//! The sums, on the back end that holds them.

use std::sync::Arc;

use rayon::prelude::*;

use super::finish::Finisher;
use crate::Result;
use crate::backend::Backend;
use crate::cpu::Cpu;
use crate::gpu::Gpu;
use crate::model::{Finishing, Layout, Part};

/// What the first back end keeps between calls. After each insertion, the others add their sums to it.
pub struct StoredSums<B: Backend> {
    /// All the sums have this layout.
    pub layout: Arc<Layout>,
    /// Group by group. Empty before the first insertion.
    pub sums: Vec<B::Sums>,
    pub inverter: Option<B::Inverter>,
}

impl<B: Backend> Default for StoredSums<B> {
    fn default() -> Self {
        Self {
            layout: Arc::default(),
            sums: Vec::new(),
            inverter: None,
        }
    }
}

impl<B: Backend> StoredSums<B> {
    /// Makes `count` sums of `part`, unless they are there. It runs in the engine's pool.
    pub fn allocate(&mut self, backend: &B, part: Part, count: usize) -> Result<()> {
        if self.sums.is_empty() {
            self.layout = Layout::new(part).into();
            let layout = &self.layout;
            let sums = (0..count).into_par_iter().map(|_| backend.zeros(layout));
            self.sums = sums.collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// The sums, and what turns them into voxels in this many `bands`.
    pub fn finisher<'a>(
        &'a mut self,
        backend: &'a B,
        finishing: &'a Finishing<'a>,
        bands: usize,
    ) -> Result<(&'a mut Vec<B::Sums>, Finisher<'a, B>)> {
        let inverter = match &mut self.inverter {
            Some(inverter) => inverter,
            none => none.insert(backend.inverter(&finishing.geometry)?),
        };
        let layout = &self.layout;
        Ok((
            &mut self.sums,
            Finisher {
                backend,
                inverter,
                finishing,
                layout,
                bands,
            },
        ))
    }
}

#[allow(clippy::large_enum_variant, reason = "an accumulator has one")]
pub enum Store {
    Cpu(StoredSums<Cpu>),
    Gpus(StoredSums<Gpu>),
    /// Too large for the GPUs, which insert into one part at a time. The host does all else.
    OnHost(StoredSums<Cpu>),
    /// A failure left the sums half written.
    Lost,
}

/// Evaluates `$body` with the back ends that hold the store's sums, and with what they hold.
macro_rules! with_store {
    ($engine:expr, $store:expr, |$backends:ident, $held:ident| $body:expr) => {
        match $store {
            $crate::accumulator::store::Store::Cpu($held)
            | $crate::accumulator::store::Store::OnHost($held) => {
                let $backends = std::slice::from_ref($engine.cpu());
                $body
            }
            $crate::accumulator::store::Store::Gpus($held) => {
                let $backends = $engine.gpus();
                $body
            }
            $crate::accumulator::store::Store::Lost => Err($crate::Error::Lost),
        }
    };
}

pub(super) use with_store;
