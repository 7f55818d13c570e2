//! The settings with which NVRTC compiles CUDA source.

use super::writes::Parameter;
use crate::backend::cuda::compile_source;
use crate::backend::{Compiled, Source, Target};
use crate::{CudaHeader, Result};

/// The name of the generated header, in the compiler's log and for `#include`.
const HEADER: &str = "cumirror.h";

/// The settings of [`Module::compile`](crate::Module::compile): the generated header, further headers, and options.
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

    /// All that decides what a source compiles to, and whether it is refused.
    pub(super) fn whole_input(&self, source: &str) -> String {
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
