//! Refusing CUDA source that writes what its mirrors would never fetch.
//!
//! The header's types stay as they are, so that correct kernels compile however they pass those on.
//! Instead, [`stores`] reads the compiler's output, and [`assignments`] has it read the source again.

mod assignments;
mod declared;
mod stores;

pub(super) use declared::Parameter;

use super::Compiler;
use crate::backend::{Compiled, Target};
use crate::{Error, ErrorKind, Result};

/// What NVRTC only warns of, though it compiles the atomic into a trap.
const LOCAL_ATOMIC: &str = "Cannot do atomic on local memory";

impl Parameter {
    fn refusal(&self, fault: &str) -> Error {
        let Self { kernel, name, .. } = self;
        Error::new(
            ErrorKind::Module,
            format!("the kernel `{kernel}` {}", fault.replace("{}", name)),
        )
    }
}

/// Refuses a source that has compiled, if it is seen to make such a write.
pub(super) fn check(
    compiler: &Compiler,
    source: &str,
    target: Target,
    compiled: &Compiled,
) -> Result<()> {
    let parameters = &compiler.parameters;
    if let Some((parameter, diagnostic)) = assignments::find(compiler, source, target) {
        return Err(parameter.refusal(&format!(
            "writes a plain field of `{{}}`, of which each thread has only a copy. Declare the \
             parameter as `*mut` in Rust and as a pointer in C++, or write a local variable.\n{diagnostic}"
        )));
    }
    if let Some(parameter) = parameters
        .iter()
        .find(|it| stores::find(&compiled.ptx, it).is_some())
    {
        let with_lines = compiler
            .clone()
            .option("--generate-line-info")
            .run(source, target)?;
        let line = stores::find(&with_lines.ptx, parameter).flatten();
        let place = line.map_or(String::new(), |line| format!(" in source.cu({line})"));
        return Err(parameter.refusal(&format!(
            "writes through `{{}}`{place}, which it may only read. Declare the parameter as \
             `&mut` or `*mut` in Rust."
        )));
    }
    match compiled
        .log
        .lines()
        .find(|line| line.contains(LOCAL_ATOMIC))
    {
        Some(warning) => Err(Error::new(
            ErrorKind::Module,
            format!(
                "an atomic on a local variable, or on a field of a struct that is passed by value, \
                 would end the context. Put the value in a buffer, or pass its mirror by pointer.\n{warning}"
            ),
        )),
        None => Ok(()),
    }
}
