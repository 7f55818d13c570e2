//! Finding what a back end runs for a kernel: its entry in the PTX, or its driver for the CPU.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::variants::for_card;
use crate::backend::host::Closure;
use crate::backend::{Function, Image, Program};
use crate::gpu::cpu;
use crate::gpu::launch::{Arguments, Definition};
use crate::stream::Watch;
use crate::sync::lock;
use crate::{Context, Error, ErrorKind, LaunchShape, Result};

/// What `#[kernel]` knows of one kernel.
#[allow(missing_docs)]
pub struct Site {
    pub name: &'static str,
    /// As `file:line`.
    pub place: &'static str,
    /// The entry's name. That of a generic kernel goes on with the number of the instance.
    pub entry: &'static str,
    /// The definition of each instance, if the kernel is generic.
    pub instances: &'static [fn() -> TypeId],
    pub build: Build,
}

/// What `#[kernel]` found of the kernel's PTX.
#[allow(missing_docs)]
pub enum Build {
    Ptx {
        key: u64,
        text: &'static str,
    },
    /// This file has changed since the PTX was made.
    Stale(&'static str),
    /// No PTX was made from this module.
    Missing(&'static str),
}

/// The kernels that a context has loaded. They stay as long as it does.
#[derive(Default)]
pub(crate) struct Functions(Mutex<Loaded>);

#[derive(Default)]
struct Loaded {
    /// Each module, and whether its kernels may start while the one before them runs.
    programs: HashMap<u64, (Arc<dyn Program>, bool)>,
    /// The latest compute capability whose instructions new modules may use.
    limit: Option<(u32, u32)>,
    functions: HashMap<TypeId, Arc<dyn Function>>,
}

impl Context {
    /// Has the modules of Rust kernels that are loaded from now on use only the instructions of this
    /// compute capability. It is for testing, on a new card, the code that older ones run.
    pub fn limit_compute_capability(&self, most: (u32, u32)) {
        lock(&self.attached::<Functions>().0).limit = Some(most);
    }
}

impl Functions {
    pub(super) fn find<K: Definition>(
        &self,
        site: &'static Site,
        context: &Context,
    ) -> Result<Arc<dyn Function>> {
        let (mut loaded, kernel) = (lock(&self.0), TypeId::of::<K>());
        if let Some(function) = loaded.functions.get(&kernel) {
            return Ok(function.clone());
        }
        let entry = site.entry_of(kernel, type_name::<K>())?;
        let function = match context.is_cuda() {
            true => loaded.on_gpu(site, &entry, K::LAYOUT, context)?,
            false => on_cpu::<K>(site),
        };
        loaded.functions.insert(kernel, function.clone());
        Ok(function)
    }
}

impl Site {
    fn entry_of(&self, kernel: TypeId, kernel_name: &str) -> Result<String> {
        if self.instances.is_empty() {
            return Ok(self.entry.into());
        }
        let Some(number) = self
            .instances
            .iter()
            .position(|instance| instance() == kernel)
        else {
            let arguments = kernel_name
                .rsplit_once("__Kernel")
                .map_or(kernel_name, |it| it.1);
            return Err(Error::invalid_argument(format!(
                "add `{arguments}` to its `instances`"
            )));
        };
        Ok(format!("{}_{number}", self.entry))
    }

    /// The PTX, if it has this entry, with this layout.
    fn ptx(&self, entry: &str, layout: u64) -> Result<(u64, &'static str)> {
        let refuse = |message| Err(Error::new(ErrorKind::Module, message));
        let again = "run `cumirror-build` on its module again";
        match self.build {
            Build::Missing(module) => refuse(format!(
                "it was not compiled for the GPU: put `fn main() {{ cumirror_build::compile({module:?}) }}` in \
                 build.rs, with cumirror-build among the [build-dependencies]"
            )),
            Build::Stale(file) => refuse(format!(
                "its PTX is stale, since {file} has changed: {again}"
            )),
            Build::Ptx { key, text }
                if text.contains(&format!("// cumirror kernel {entry} {layout} ")) =>
            {
                Ok((key, text))
            }
            Build::Ptx { text, .. } if text.contains(&format!("// cumirror kernel {entry} ")) => {
                refuse(format!(
                    "its PTX lays the arguments out otherwise: {again}, and see that no type depends on the target or on a feature"
                ))
            }
            Build::Ptx { .. } => refuse(format!(
                "its PTX lacks it: {again}, and see that no `cfg` hides it from the GPU"
            )),
        }
    }
}

impl Loaded {
    fn on_gpu(
        &mut self,
        site: &Site,
        entry: &str,
        layout: u64,
        context: &Context,
    ) -> Result<Arc<dyn Function>> {
        let (key, text) = site.ptx(entry, layout)?;
        if let Some((program, starts_early)) = self.programs.get(&key) {
            return program.clone().function(entry, *starts_early);
        }
        let device = context.device();
        let capability = (device.compute_capability).min(self.limit.unwrap_or((u32::MAX, 0)));
        // Drivers before that for CUDA 12.3 cannot put such a launch in a graph.
        let starts_early = capability >= (9, 0) && device.driver_version >= 12_030;
        let text = for_card(text, capability, starts_early);
        let program = context
            .backend()
            .clone()
            .load(&Image::recognise(text.as_bytes())?)?;
        self.programs.insert(key, (program.clone(), starts_early));
        program.function(entry, starts_early)
    }
}

fn on_cpu<K: Definition>(site: &'static Site) -> Arc<dyn Function> {
    let body = move |shape: &LaunchShape, bytes: &[u8]| {
        assert_eq!(bytes.len(), size_of::<Arguments<K>>());
        // SAFETY: only the launcher of `K` has this closure. It made the bytes, whose header leads
        // to the stream's watch, and that lasts until the stream is idle.
        unsafe {
            let arguments = bytes.as_ptr().cast::<Arguments<K>>().read_unaligned();
            if let Err(panic) = cpu::launch::<K>(&arguments, shape.block) {
                let watch = &*std::ptr::with_exposed_provenance::<Watch>(arguments.header.reports);
                let place = panic.place.as_deref().unwrap_or(site.place);
                let message = format!(
                    "the kernel `{}` panicked at {place}: {}",
                    site.name, panic.message
                );
                watch.note_panic(arguments.header.identity, message);
            }
        }
    };
    Arc::new(Closure {
        types: (TypeId::of::<K>(), site.name),
        body: Box::new(body),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_that_does_not_fit_is_refused_with_the_remedy() {
        let text = "// cumirror kernel k_m_1 42 256 0\n";
        let refusal = |build, entry, layout| {
            let site = Site {
                name: "k",
                place: "",
                entry,
                instances: &[],
                build,
            };
            site.ptx(entry, layout).err().map(|error| error.to_string())
        };
        assert_eq!(refusal(Build::Ptx { key: 0, text }, "k_m_1", 42), None);
        for (build, entry, layout, cause) in [
            (
                Build::Ptx { key: 0, text },
                "k_m_1",
                4,
                "lays the arguments out otherwise",
            ),
            (Build::Ptx { key: 0, text }, "k_m_2", 42, "lacks it"),
            (
                Build::Stale("src/m.rs"),
                "k_m_1",
                42,
                "src/m.rs has changed",
            ),
            (
                Build::Missing("src/m.rs"),
                "k_m_1",
                42,
                "cumirror_build::compile(\"src/m.rs\")",
            ),
        ] {
            assert!(refusal(build, entry, layout).unwrap().contains(cause));
        }
    }
}
