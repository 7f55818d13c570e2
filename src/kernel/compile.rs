//! Kernels from CUDA source, at run time.

use std::path::Path;

use super::{Compiler, writes};
use super::{Module, cache};
use crate::backend::{Compiled, Image, Target};
use crate::{Context, Error, ErrorKind, Result};

impl Module {
    /// Compiles CUDA C++ for this context's GPU, and loads it. `settings` is a `&CudaHeader`,
    /// all of which the source sees with no `#include`, or a [`Compiler`], which adds options and
    /// further headers.
    ///
    /// It needs the feature `driver`, and NVRTC, which is sought in the CUDA toolkit, a conda prefix
    /// and pip's packages.
    ///
    /// ```no_run
    /// # use cumirror::*;
    /// #[derive(Mirror)]
    /// struct Signal { gain: f32, samples: Vec<f32> }
    ///
    /// let source = r#"extern "C" __global__ void amplify(Signal s) { s.samples[threadIdx.x] *= s.gain; }"#;
    /// let module = Module::compile(&Context::cuda(0)?, source, &CudaHeader::new().with::<Signal>())?;
    /// let amplify = module.kernel("amplify")?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Module`](ErrorKind::Module), with the compiler's log, for a source that does not compile,
    /// or that is seen to write what its [typed kernels](crate::kernel!) may not.
    /// [`Unavailable`](ErrorKind::Unavailable), with the ways to get it, without NVRTC.
    /// [`Unsupported`](ErrorKind::Unsupported) on the host back end.
    pub fn compile(
        context: &Context,
        source: impl AsRef<str>,
        settings: impl Into<Compiler>,
    ) -> Result<Self> {
        let compiled = settings
            .into()
            .run_checked(source.as_ref(), target_of(context)?)?;
        let mut module = Self::load(context, compiled.image)?;
        module.warnings = compiled.log.into();
        Ok(module)
    }

    /// Like [`compile`](Self::compile), by way of a binary that is kept in the file `cache`.
    ///
    /// While the source, the settings, the GPU's architecture and the driver's CUDA version stay the
    /// same, NVRTC is not loaded and need not be installed. The file is treated as by
    /// [`load_cached`](Self::load_cached).
    pub fn compile_cached(
        context: &Context,
        source: impl AsRef<str>,
        settings: impl Into<Compiler>,
        cache: impl AsRef<Path>,
    ) -> Result<Self> {
        let (source, compiler, target) = (source.as_ref(), settings.into(), target_of(context)?);
        let key = cache::key(context, compiler.whole_input(source).as_bytes());
        let mut warnings = String::new();
        let mut module = Self::load_or_build(context, cache.as_ref(), &key, || {
            let compiled = compiler.run_checked(source, target)?;
            warnings = compiled.log;
            match Image::recognise(&compiled.image)?.is_ptx() {
                true => context.backend().compile(&compiled.image),
                false => Ok(compiled.image),
            }
        })?;
        module.warnings = warnings.into();
        Ok(module)
    }
}

impl Compiler {
    /// Compiles to PTX for GPUs of this compute capability and later ones. It needs no GPU or
    /// driver, so it suits a build script, or a test that the kernels agree with the Rust types.
    ///
    /// The compiler's warnings come first, as comments.
    pub fn ptx(&self, source: impl AsRef<str>, (major, minor): (u32, u32)) -> Result<String> {
        let target = Target {
            architecture: major.saturating_mul(10).saturating_add(minor),
            driver_major: None,
        };
        let compiled = self.run_checked(source.as_ref(), target)?;
        // PTX is ASCII, even in its comments.
        let warnings = compiled.log.replace(|c: char| !c.is_ascii(), "?");
        let comments = warnings.lines().map(|line| format!("// {line}\n"));
        Ok(comments.chain([compiled.ptx]).collect())
    }

    fn run_checked(&self, source: &str, target: Target) -> Result<Compiled> {
        let compiled = self.run(source, target)?;
        writes::check(self, source, target, &compiled).map(|()| compiled)
    }
}

fn target_of(context: &Context) -> Result<Target> {
    if !context.is_cuda() {
        let advice = match context.fallback_reason() {
            Some(reason) => format!("there is none, because {reason}"),
            None => "on the host back end, use `Kernel::from_fn`".into(),
        };
        let message = format!("CUDA source needs a GPU; {advice}");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let device = context.device();
    let (major, minor) = device.compute_capability;
    Ok(Target {
        architecture: 10 * major + minor,
        driver_major: Some(device.driver_version / 1000),
    })
}
