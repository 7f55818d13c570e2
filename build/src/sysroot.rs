//! The standard library for the GPU, built once for each compiler and architecture.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::command::{hash, in_file, output, tool, write_if_changed};
use crate::package::Package;

pub const TARGET: &str = "nvptx64-nvidia-cuda";

/// The crates that stand in for `compiler_builtins` and `std`.
pub const SOURCES: [(&str, &str); 4] = [
    (
        "compiler_builtins.rs",
        include_str!("../sysroot/compiler_builtins.rs"),
    ),
    ("elementary.rs", include_str!("../sysroot/elementary.rs")),
    ("floats.rs", include_str!("../sysroot/floats.rs")),
    ("std.rs", include_str!("../sysroot/std.rs")),
];

/// The flags with which every crate is compiled against `sysroot`.
pub fn flags(package: &Package, sysroot: &Path) -> Vec<String> {
    vec![
        format!("--sysroot={}", sysroot.display()),
        format!("-Ctarget-cpu=sm_{}", package.architecture),
        // The host's build reports the lints.
        "--cap-lints=warn".into(),
    ]
}

/// Returns the sysroot's folder.
pub fn build(package: &Package) -> Result<PathBuf> {
    let version = output(tool("rustc").arg("-vV"), "run rustc")?;
    let recipe = include_str!("sysroot.rs");
    let key = format!("{version}{}{SOURCES:?}{recipe}", package.architecture);
    let sysroot = (package.cache).join(format!("sysroot-{}", hash(key.as_bytes())));
    let built = sysroot.join("lib/rustlib").join(TARGET).join("lib");
    fs::create_dir_all(&built).map_err(in_file(&built))?;
    // Several build scripts may come here at once.
    let turn = File::create(sysroot.join("lock"))?;
    turn.lock()?;
    let done = sysroot.join("done");
    if done.exists() {
        return Ok(sysroot);
    }

    let (library, own) = (standard_library()?, sysroot.join("src"));
    for (name, text) in SOURCES {
        write_if_changed(&own.join(name), text)?;
    }
    for (name, root) in [
        ("core", library.join("core/src/lib.rs")),
        ("compiler_builtins", own.join("compiler_builtins.rs")),
        ("alloc", library.join("alloc/src/lib.rs")),
        (
            "std_libm",
            library.join("compiler-builtins/libm/src/lib.rs"),
        ),
        ("std", own.join("std.rs")),
    ] {
        let mut rustc = tool("rustc");
        rustc
            .env("RUSTC_BOOTSTRAP", "1")
            .args(flags(package, &sysroot));
        rustc.args([
            "--target",
            TARGET,
            "--crate-type=rlib",
            "--crate-name",
            name,
        ]);
        rustc.args(["-Copt-level=3", "-Cpanic=abort", "-Clinker-plugin-lto"]);
        rustc.arg(if name == "std_libm" {
            "--edition=2021"
        } else {
            "--edition=2024"
        });
        // A crate that the user's manifest brings under the same name is another crate.
        rustc.arg("-Cmetadata=cumirror");
        for folder in [&library, &own] {
            rustc.arg(format!("--remap-path-prefix={}=rust", folder.display()));
        }
        let task = format!("compile `{name}` for the GPU; rust-src must be of rustc's own version");
        output(rustc.arg("--out-dir").arg(&built).arg(root), &task)?;
    }
    write_if_changed(&done, &version)?;
    Ok(sysroot)
}

/// The source of `core` and `alloc`.
fn standard_library() -> Result<PathBuf> {
    let folder = match env::var_os("RUST_SRC_PATH") {
        Some(folder) => PathBuf::from(folder),
        None => {
            let toolchain = output(tool("rustc").args(["--print", "sysroot"]), "run rustc")?;
            Path::new(toolchain.trim()).join("lib/rustlib/src/rust/library")
        }
    };
    if folder.join("core/src/lib.rs").is_file() {
        return Ok(folder);
    }
    Err(format!(
        "kernels need the standard library's source: run `rustup component add rust-src`\n\
         It is not in {folder:?}. Without rustup, set RUST_SRC_PATH to its folder `library`."
    )
    .into())
}
