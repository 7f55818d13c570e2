//! The sums, on the back end that holds them.

use super::finish::Finisher;
use crate::Result;
use crate::backend::Backend;
use crate::cpu::Cpu;
use crate::gpu::Gpu;
use crate::model::Finishing;

/// What the first back end keeps between calls. Any other adds its sums to these after each.
pub struct Held<B: Backend> {
    /// Group by group. None before the first insertion.
    pub sums: Vec<B::Sums>,
    pub inverter: Option<B::Inverter>,
}

impl<B: Backend> Default for Held<B> {
    fn default() -> Self {
        Self {
            sums: Vec::new(),
            inverter: None,
        }
    }
}

impl<B: Backend> Held<B> {
    /// Makes the sums, unless they are there.
    pub fn allocate(&mut self, backend: &B, finishing: &Finishing<'_>) -> Result<()> {
        if self.sums.is_empty() {
            let zeros =
                (0..finishing.settings.sums()).map(|_| backend.zeros(finishing.geometry.grid));
            self.sums = zeros.collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// The sums, and what turns them into maps.
    pub fn finisher<'a>(
        &'a mut self,
        backend: &'a B,
        finishing: Finishing<'a>,
    ) -> Result<(&'a mut Vec<B::Sums>, Finisher<'a, B>)> {
        let inverter = match &mut self.inverter {
            Some(inverter) => inverter,
            none => none.insert(backend.inverter(&finishing.geometry)?),
        };
        Ok((
            &mut self.sums,
            Finisher {
                backend,
                inverter,
                finishing,
            },
        ))
    }
}

pub enum Store {
    Cpu(Held<Cpu>),
    Gpus(Held<Gpu>),
    /// A device failed while it wrote to the sums.
    Lost,
}

/// Evaluates `$body` with the engine's back ends of the store's kind and with what they hold.
macro_rules! with_store {
    ($engine:expr, $store:expr, |$backends:ident, $held:ident| $body:expr) => {
        match $store {
            $crate::accumulator::store::Store::Cpu($held) => {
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
