//! Kernels from CUDA source, at run time.

use std::path::Path;

use super::{Module, cache};
use crate::backend::cuda::compile_source;
use crate::backend::{Image, Source, Target};
use crate::{Context, CudaHeader, Error, ErrorKind, Result};

/// The name of the generated header, in the compiler's log and for `#include`.
const HEADER: &str = "cumirror.h";

impl Module {
    /// Compiles CUDA C++ for this context's GPU, and loads it. The source sees all that `header`
    /// declares, with no `#include`. [`Compiler`] takes options and further headers.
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
    /// [`Module`](ErrorKind::Module), with the compiler's log, for a source that does not compile.
    /// [`Unavailable`](ErrorKind::Unavailable), with the ways to get it, without NVRTC.
    /// [`Unsupported`](ErrorKind::Unsupported) on the host back end.
    pub fn compile(
        context: &Context,
        source: impl AsRef<str>,
        header: &CudaHeader,
    ) -> Result<Self> {
        Compiler::new(header).compile(context, source)
    }

    /// Like [`compile`](Self::compile), by way of a binary that is kept in the file `cache`.
    ///
    /// While the source, the header, the GPU's architecture and the driver's CUDA version stay the
    /// same, NVRTC is not loaded and need not be installed. The file is treated as by
    /// [`load_cached`](Self::load_cached).
    pub fn compile_cached(
        context: &Context,
        source: impl AsRef<str>,
        header: &CudaHeader,
        cache: impl AsRef<Path>,
    ) -> Result<Self> {
        Compiler::new(header).compile_cached(context, source, cache)
    }
}

/// [`Module::compile`] with settings.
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
/// let module = compiler.compile(&Context::cuda(0)?, source)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Compiler {
    /// Names and texts.
    headers: Vec<(String, String)>,
    options: Vec<String>,
}

impl Compiler {
    /// A compiler of C++17 whose sources see all that `header` declares.
    pub fn new(header: &CudaHeader) -> Self {
        Self {
            headers: vec![(HEADER.into(), header.to_string())],
            options: vec![format!("--pre-include={HEADER}")],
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

    /// As [`Module::compile`].
    pub fn compile(&self, context: &Context, source: impl AsRef<str>) -> Result<Module> {
        Module::load(context, self.run(source.as_ref(), target_of(context)?)?)
    }

    /// As [`Module::compile_cached`]. The options and headers count as part of the source.
    pub fn compile_cached(
        &self,
        context: &Context,
        source: impl AsRef<str>,
        cache: impl AsRef<Path>,
    ) -> Result<Module> {
        let (source, target) = (source.as_ref(), target_of(context)?);
        let headers = self.headers.iter().flat_map(|(name, text)| [name, text]);
        let texts = headers
            .chain(&self.options)
            .map(String::as_str)
            .chain([source]);
        // No text that compiles holds a NUL, so different inputs join differently.
        let input = texts.fold(self.headers.len().to_string(), |all, text| {
            all + "\0" + text
        });
        Module::by_way_of(
            context,
            cache.as_ref(),
            &cache::key(context, input.as_bytes()),
            || {
                let compiled = self.run(source, target)?;
                if Image::recognise(&compiled)?.is_ptx() {
                    context.backend().compile(&compiled)
                } else {
                    Ok(compiled)
                }
            },
        )
    }

    /// Compiles to PTX for GPUs of this compute capability and later ones. It needs no GPU or
    /// driver, so it suits a build script, or a test that the kernels agree with the Rust types.
    pub fn ptx(&self, source: impl AsRef<str>, (major, minor): (u32, u32)) -> Result<String> {
        let target = Target {
            architecture: major.saturating_mul(10).saturating_add(minor),
            driver_major: None,
        };
        let ptx = self.run(source.as_ref(), target)?;
        Ok(String::from_utf8_lossy(&ptx).trim_end_matches('\0').into())
    }

    fn run(&self, text: &str, target: Target) -> Result<Vec<u8>> {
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
