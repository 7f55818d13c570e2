//! Kernels from CUDA source, at run time.

use std::path::Path;

use super::writes::{self, Parameter};
use super::{Module, cache};
use crate::backend::cuda::compile_source;
use crate::backend::{Compiled, Image, Source, Target};
use crate::{Context, CudaHeader, Error, ErrorKind, Result};

/// The name of the generated header, in the compiler's log and for `#include`.
const HEADER: &str = "cumirror.h";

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

/// The settings of [`Module::compile`]: the generated header, further headers, and options.
///
/// ```no_run
/// # use cumirror::*;
/// let compiler = Compiler::new(&CudaHeader::new())
///     .option("--use_fast_math")
///     .header("wave.h", "__device__ float wave(float x) { return sinf(x); }");
/// let source = r#"
///     #include "wave.h"
///     extern "C" __global__ void fill(cumirror::Buffer<float> out) { out[threadIdx.x] = wave(threadIdx.x); }"#;
/// let ptx = compiler.ptx(source, (7, 5))?; // needs no GPU
/// let module = Module::compile(&Context::cuda(0)?, source, &compiler)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Compiler {
    /// Names and texts. The first is the generated one.
    headers: Vec<(String, String)>,
    options: Vec<String>,
    pub(super) parameters: Vec<Parameter>,
}

impl From<&CudaHeader> for Compiler {
    fn from(header: &CudaHeader) -> Self {
        Self::new(header)
    }
}

impl From<&Compiler> for Compiler {
    fn from(compiler: &Compiler) -> Self {
        compiler.clone()
    }
}

impl Compiler {
    /// A compiler of C++17 whose sources see all that `header` declares.
    pub fn new(header: &CudaHeader) -> Self {
        Self {
            headers: vec![(HEADER.into(), header.to_string())],
            options: vec![format!("--pre-include={HEADER}")],
            parameters: Parameter::all_in(header),
        }
    }

    /// Adds one of NVRTC's options, such as `-DTILE=16` or `--generate-line-info`.
    ///
    /// A cache does not notice a change in a file that `-I` leads to; it does in a
    /// [`header`](Self::header).
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Gives the text for `#include "name"`.
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.headers.push((name.into(), text.into()));
        self
    }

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

    /// All that decides what a source compiles to, and whether it is refused.
    fn whole_input(&self, source: &str) -> String {
        let headers = self.headers.iter().flat_map(|(name, text)| [name, text]);
        let texts = headers
            .chain(&self.options)
            .map(String::as_str)
            .chain([source]);
        // No text that compiles holds a NUL, so different inputs join differently.
        let start = format!("{} {:?}", self.headers.len(), self.parameters);
        texts.fold(start, |all, text| all + "\0" + text)
    }

    pub(super) fn generated_header_mut(&mut self) -> &mut String {
        &mut self.headers[0].1
    }

    fn run_checked(&self, source: &str, target: Target) -> Result<Compiled> {
        let compiled = self.run(source, target)?;
        writes::check(self, source, target, &compiled).map(|()| compiled)
    }

    pub(super) fn run(&self, text: &str, target: Target) -> Result<Compiled> {
        let headers = self.headers.iter().map(|(name, text)| (&**name, &**text));
        let source = Source {
            text,
            headers: &headers.collect::<Vec<_>>(),
            options: &self.options,
        };
        compile_source(&source, target)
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
