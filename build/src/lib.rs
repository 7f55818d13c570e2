//! Compiles a module of cumirror's Rust kernels to PTX, with rustc's own `nvptx64` target.
//!
//! Run `rustup component add rust-src` once, and give your crate this `build.rs`:
//!
//! ```no_run
//! # #![allow(clippy::needless_doctest_main)]
//! fn main() {
//!     cumirror_build::compile("src/kernels.rs");
//! }
//! ```
//!
//! To check the PTX in instead, so that those who build your crate need neither, run the program
//! `cumirror-build src/kernels.rs`. It writes `src/kernels.ptx`, which `#[kernel]` finds.

mod command;
mod error;
mod package;
mod project;
mod ptx;
mod stamp;
mod sysroot;

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use command::{hash, in_file, write_if_changed};
pub use error::Error;
use error::Result;
use package::Package;

/// Compiles the kernels of one module, from a build script. A failure ends the build with its cause.
///
/// The module may use its own submodules, and those of the crate's dependencies that it names.
pub fn compile(module: impl AsRef<Path>) {
    compile_together(&[module]);
}

/// Like [`compile`], for modules that use each other, as through `crate::types::Scene`.
pub fn compile_together(modules: &[impl AsRef<Path>]) {
    let modules: Vec<_> = modules.iter().map(|path| path.as_ref().into()).collect();
    if let Err(error) = in_build_script(&modules) {
        eprintln!("{error}");
        let message = error.to_string();
        println!(
            "cargo::error={}",
            message.lines().next().unwrap_or_default()
        );
        process::exit(1);
    }
}

fn in_build_script(modules: &[PathBuf]) -> Result<()> {
    println!("cargo::rerun-if-env-changed=RUST_SRC_PATH");
    // That site has no network, and runs no kernel.
    if env::var_os("DOCS_RS").is_some() {
        return Ok(());
    }
    let out = env::var_os("OUT_DIR").ok_or("`cumirror_build::compile` belongs in `build.rs`")?;
    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    let compiled = Compiled::new(modules, Some(&features))?;
    for input in &compiled.inputs {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    let folder = Path::new(&out).join("cumirror");
    let name = hash(modules[0].as_os_str().as_encoded_bytes());
    compiled.save(&folder.join(name).with_extension("ptx"))?;
    println!("cargo::rustc-env=CUMIRROR_PTX_FOLDER={}", folder.display());
    Ok(())
}

/// The PTX of some modules, stamped with what it was made from.
pub struct Compiled {
    text: String,
    inputs: Vec<PathBuf>,
}

impl Compiled {
    /// Compiles modules of one crate, with these of its features, or else with its default ones.
    pub fn new(modules: &[PathBuf], features: Option<&str>) -> Result<Self> {
        let find = |path: &PathBuf| fs::canonicalize(path).map_err(in_file(path));
        let modules: Vec<_> = modules.iter().map(find).collect::<Result<_>>()?;
        let first = modules.first().ok_or("name a module of kernels")?;
        let package = Package::around(first, features)?;
        let sysroot = sysroot::build(&package)?;
        let (code, mut inputs) = project::build(&package, &modules, &sysroot)?;
        let text = stamp::of(&package, &inputs)? + &ptx::finish(&code)?;
        inputs.push(package.folder.join("Cargo.toml"));
        Ok(Self { text, inputs })
    }

    /// The PTX.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Writes the PTX, unless the file already holds it.
    pub fn save(&self, path: &Path) -> Result<()> {
        write_if_changed(path, &self.text)
    }

    /// Whether `other` was made from the same sources, by any compiler on any machine.
    pub fn has_the_sources_of(&self, other: &str) -> bool {
        stamp::lines(&self.text) == stamp::lines(other)
    }
}
