//! The crate that is compiled for the GPU: the user's modules, where they lie, under a new root.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};

use crate::Result;
use crate::command::{hash, output, read, tool, write_if_changed};
use crate::package::Package;
use crate::sysroot::{self, TARGET};

/// Multiply-adds are fused, as by nvcc, and loops are unrolled in spite of their bounds checks.
const LLVM_OPTIONS: [&str; 6] = [
    "-simplifycfg-max-small-block-size=60",
    "-force-attribute=alwaysinline",
    "-nvptx-fma-level=2",
    "-unroll-runtime",
    "-unroll-runtime-multi-exit",
    "-unroll-partial-threshold=300",
];

/// After the usual passes, every call is inlined that is not marked `#[inline(never)]`, and they run
/// again. A call costs a GPU a stack frame, and only so do the panics' unused messages go.
///
/// Between the two, loads and stores learn their address spaces from the library's assumptions, which
/// the second run drops.
const PASSES: &str = "forceattrs always-inline globaldce \
                      function(sroa,early-cse,require<domtree>,infer-address-spaces) default<O3>";

/// LLVM threads no jumps for a GPU, and so would test each `Option` and enum twice. rustc does thread
/// them, once it has inlined what makes and takes them.
const RUSTC_OPTIONS: [&str; 3] = [
    "-Zinline-mir-threshold=1000",
    "-Zinline-mir-hint-threshold=2000",
    "-Zinline-mir-forwarder-threshold=1000",
];

const PROFILE: &str = r#"
[profile.gpu]
inherits = "release"
opt-level = 3
lto = "fat"
codegen-units = 1
panic = "abort"
debug = false
incremental = false
"#;

/// Returns rustc's PTX, and the local files that went into it.
pub fn build(
    package: &Package,
    modules: &[PathBuf],
    sysroot: &Path,
) -> Result<(String, Vec<PathBuf>)> {
    let key = hash(format!("{modules:?}{:?}", package.features).as_bytes());
    let (name, folder) = (format!("kernels_{key}"), package.cache.join(&key));
    write_if_changed(&folder.join("lib.rs"), &root(package, modules)?)?;
    let manifest = manifest(package, modules, &name)?;
    write_if_changed(&folder.join("Cargo.toml"), &manifest)?;
    // Dependencies of dependencies keep their versions too. Cargo drops the rest of the list.
    let lock = read(&package.workspace.join("Cargo.lock"))?;
    write_if_changed(&folder.join("Cargo.lock"), &lock)?;

    // Panics name their files, and should say nothing of this machine.
    let remap = |from: &Path, to: &str| format!("--remap-path-prefix={}={to}", from.display());
    let mut flags = sysroot::flags(package, sysroot);
    flags.extend(env::home_dir().map(|home| remap(&home, "~")));
    flags.extend(env::var_os("CARGO_HOME").map(|home| remap(home.as_ref(), "cargo")));
    flags.push(remap(&package.workspace, ""));
    flags.push(remap(&package.library.folder.join("src"), "cumirror/src"));

    let (target, ptx) = (package.cache.join("target"), folder.join("kernels.ptx"));
    let mut cargo = tool("cargo");
    cargo.current_dir(&package.folder);
    // The kernel ABI and inline PTX are unstable. Only this build is told to accept them.
    cargo.env("RUSTC_BOOTSTRAP", "1");
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    // The outer build holds the lock of its own folders.
    cargo
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_BUILD_BUILD_DIR", &target);
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo.args(["rustc", "--quiet", "--profile=gpu", "--target", TARGET]);
    cargo.arg("--manifest-path").arg(folder.join("Cargo.toml"));
    cargo
        .args(["--", "-Awarnings"])
        .arg(format!("--emit=asm={}", ptx.display()));
    cargo.args(RUSTC_OPTIONS);
    cargo.arg(format!("-Cpasses={PASSES}"));
    cargo.args(LLVM_OPTIONS.map(|option| format!("-Cllvm-args={option}")));
    cargo.args(
        package
            .features
            .iter()
            .map(|it| format!("--cfg=feature={it:?}")),
    );
    output(&mut cargo, "compile the kernels for the GPU").map_err(|error| {
        explain_array_crate(&manifest, &error.to_string(), &name).map_or(error, Into::into)
    })?;

    let rule = read(&target.join(TARGET).join(format!("gpu/lib{name}.d")))?;
    let mut inputs = prerequisites(&rule);
    inputs.retain(|input| input.is_file() && !input.starts_with(&package.cache));
    Ok((read(&ptx)?, inputs))
}

/// A message with a remedy, if the kernels use a crate of arrays or images, and a crate other than
/// their own, `name`, did not compile.
fn explain_array_crate(manifest: &str, complaints: &str, name: &str) -> Option<String> {
    let is_used = |it: &&str| manifest.contains(&format!("[dependencies.{it}]"));
    let used = ["ndarray", "nalgebra", "image"].into_iter().find(is_used)?;
    let (_, rest) = complaints.split_once("could not compile `")?;
    let failed = rest.split('`').next().filter(|failed| *failed != name)?;
    Some(format!(
        "the kernels' module uses {used}, but `{failed}` does not compile for the GPU: keep the structs that hold \
         {used}'s types in another module, declare an `&NdArray` or an `&Image`, and pass `&field.parts()`"
    ))
}

/// The files after the colon in a rule for `make`.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule
        .split_once(": ")
        .map_or("", |(_, list)| list.trim_end());
    let list = list.replace("\\ ", "\0");
    let paths = list.split(' ').map(|path| path.replace('\0', " "));
    paths
        .filter_map(|path| fs::canonicalize(path).ok())
        .collect()
}

/// A module's file without `.rs` or `/mod.rs`: the folder of its submodules.
fn stem(module: &Path) -> PathBuf {
    match module.parent() {
        Some(folder) if module.ends_with("mod.rs") => folder.into(),
        _ => module.with_extension(""),
    }
}

/// Declares each module under the path that it has in the user's crate.
fn root(package: &Package, modules: &[PathBuf]) -> Result<String> {
    let stems: Vec<_> = modules.iter().map(|module| stem(module)).collect();
    let is_root = |folder: &&Path| {
        ["lib.rs", "main.rs"]
            .iter()
            .any(|it| folder.join(it).is_file())
    };
    let mut folders = stems[0]
        .ancestors()
        .skip(1)
        .take_while(|it| it.starts_with(&package.folder));
    let top = folders
        .find(is_root)
        .or(stems[0].parent())
        .unwrap_or(&package.folder);
    let mut paths = Vec::new();
    for (module, stem) in modules.iter().zip(&stems) {
        if module.ends_with("main.rs") || module.ends_with("lib.rs") {
            let remedy = "put the kernels in a module of their own, such as src/kernels.rs";
            return Err(format!("{module:?} is the root of a crate: {remedy}").into());
        }
        let path = stem
            .strip_prefix(top)
            .map_err(|_| format!("{module:?} is not under {top:?}"))?;
        paths.push(
            path.iter()
                .map(|name| name.to_string_lossy().into_owned())
                .collect(),
        );
    }
    Ok(format!(
        "#![feature(abi_ptx, asm_experimental_arch, stdarch_nvptx)]\n\
         extern crate {};\n\
         #[path = {top:?}]\nmod sources {{ {} }}\npub use sources::*;\n",
        package.library.name,
        declarations(&paths),
    ))
}

fn declarations(paths: &[Vec<String>]) -> String {
    let (mut text, mut seen) = (String::new(), HashSet::new());
    for name in paths
        .iter()
        .map(|path| &path[0])
        .filter(|&name| seen.insert(name))
    {
        let inside = paths.iter().filter(|path| path[0] == *name);
        let inside: Vec<_> = inside.map(|path| path[1..].to_vec()).collect();
        text += &match inside.iter().any(Vec::is_empty) {
            true => format!("pub mod r#{name}; "),
            false => format!("pub mod r#{name} {{ {} }} ", declarations(&inside)),
        };
    }
    text
}

fn manifest(package: &Package, modules: &[PathBuf], name: &str) -> Result<String> {
    let mut source = String::new();
    for module in modules {
        source += &read(module)?;
        append_sources(&stem(module), &mut source)?;
    }
    let mut text = format!(
        "[workspace]\n{PROFILE}\n[package]\nname = {name:?}\nedition = {:?}\n\n\
         [lib]\npath = \"lib.rs\"\ncrate-type = [\"staticlib\"]\n",
        package.edition
    );
    let library = json!({ "package": "cumirror", "path": library(package)?.to_string_lossy() });
    text += &dependency(&package.library.name, &library);
    for used in package
        .dependencies
        .iter()
        .filter(|it| names_crate(&source, &it.name))
    {
        text += &dependency(&used.name, &used.table);
    }
    Ok(text)
}

fn append_sources(folder: &Path, source: &mut String) -> Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "rs") {
            *source += &read(&path)?;
        } else {
            append_sources(&path, source)?;
        }
    }
    Ok(())
}

/// Whether some line that is no comment has a path that starts with this name.
fn names_crate(source: &str, name: &str) -> bool {
    let code = source
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let is_in_path = |it: char| it.is_alphanumeric() || it == '_' || it == ':';
    code.flat_map(|line| {
        line.split(|it| !is_in_path(it))
            .map(move |path| (line, path))
    })
    .any(|(line, path)| {
        let path = path.trim_start_matches(':');
        match path.split_once("::") {
            Some((first, _)) => first == name,
            None => path == name && line.contains("use "),
        }
    })
}

/// Writes the manifest of cumirror as the GPU has it, and returns its folder.
fn library(package: &Package) -> Result<PathBuf> {
    let root = package.library.folder.join("src/on_gpu.rs");
    let mut text = format!(
        "[package]\nname = \"cumirror\"\nedition = \"2024\"\n\n[lib]\npath = {}\n",
        json!(root.to_string_lossy())
    );
    text += &dependency("cumirror-derive", &package.library.derive);
    text += &dependency(
        "bytemuck",
        &json!({ "version": "1", "features": ["derive", "min_const_generics"] }),
    );
    let folder = (package.cache).join(format!("library-{}", hash(text.as_bytes())));
    write_if_changed(&folder.join("Cargo.toml"), &text)?;
    Ok(folder)
}

/// JSON's strings, booleans and arrays are also TOML's.
fn dependency(name: &str, table: &Value) -> String {
    let mut text = format!("\n[dependencies.{name}]\n");
    for (key, value) in table.as_object().into_iter().flatten() {
        _ = writeln!(text, "{key} = {value}");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_is_taken_only_if_the_code_names_it() {
        let source = "use glam::Vec3;\n// png::Encoder\nuse half as h;\nlet rand = ::libm::sinf(my::image::x);";
        let names = ["glam", "png", "half", "rand", "libm", "image"];
        let named = names.map(|name| names_crate(source, name));
        assert_eq!(named, [true, false, true, false, true, false]);
    }

    #[test]
    fn only_a_failure_below_an_array_crate_gets_its_remedy() {
        let explain = |used: &str, failed: &str| {
            let complaints = format!("error: could not compile `{failed}` (lib)");
            explain_array_crate(&dependency(used, &json!({})), &complaints, "kernels_1")
        };
        let message = explain("ndarray", "matrixmultiply").unwrap();
        assert!(message.contains("uses ndarray, but `matrixmultiply`"));
        assert_eq!(explain("ndarray", "kernels_1"), None);
        assert_eq!(explain("glam", "glam"), None);
    }

    #[test]
    fn modules_keep_their_paths() {
        let paths = ["a/b", "c", "a/d"].map(|path| path.split('/').map(Into::into).collect());
        assert_eq!(
            declarations(&paths),
            "pub mod r#a { pub mod r#b; pub mod r#d;  } pub mod r#c; "
        );
    }
}
