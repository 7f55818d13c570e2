//! Times the build of a crate with 50 derived structs. `docs/library-performance.md` explains it.
//!
//! Give it the folders of other checkouts to time them too, in turns with this one.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const STRUCTS: usize = 50;
const ROUNDS: usize = 3;

/// Types that the first release takes too. `Inner` stands for an earlier struct.
const FIELDS: [&str; 12] = [
    "u32",
    "Vec<f32>",
    "f32",
    "[f32; 3]",
    "Vec<u32>",
    "bool",
    "Option<Vec<u8>>",
    "u64",
    "Vec<[f32; 2]>",
    "Mode",
    "Box<[i16]>",
    "Inner",
];

/// With `used`, each struct also makes a round trip, so that its code is compiled and not only checked.
fn source(used: bool) -> String {
    let mut text = String::from(
        "#![allow(dead_code, unused)]
use cumirror::{Context, Mirror, Mirrored, Result};
#[derive(Clone, Copy, Default, Mirror)] #[repr(u8)] pub enum Mode { #[default] Fast, Exact }
#[derive(Default, Mirror)] pub struct Inner { pub gain: f32, pub taps: Vec<f32> }
fn round_trip<T: Mirror + Default>(context: &Context) -> Result<()> {
    let (stream, mut value) = (context.stream()?, T::default());
    let mut twin = Mirrored::new(context, &value)?;
    twin.copy_from(&value, &stream)?;
    twin.host_mut()?;
    twin.copy_to_device(&stream)?;
    twin.copy_to_host(&stream)?;
    twin.copy_into(&mut value)
}
",
    );
    let mut trips = String::new();
    for number in 0..STRUCTS {
        writeln!(text, "#[derive(Default, Mirror)] pub struct S{number} {{").unwrap();
        for (index, field) in FIELDS.iter().cycle().skip(number).take(10).enumerate() {
            writeln!(text, "    pub f{index}: {field},").unwrap();
        }
        text += "}\n";
        if used {
            write!(trips, "round_trip::<S{number}>(&context)?;").unwrap();
        }
    }
    text + &format!("fn main() -> Result<()> {{ let context = Context::host(); {trips} Ok(()) }}\n")
}

/// Makes the folder of a crate that depends on `checkout`.
fn prepare(checkout: &Path, number: usize) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("derive-{number}"));
    fs::create_dir_all(folder.join("src")).unwrap();
    let manifest = format!(
        "[package]\nname = 'structs'\nedition = '2024'\n[workspace]\n[dependencies]\ncumirror.path = {checkout:?}\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::copy(checkout.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    folder
}

/// The processor time of all the children that have ended.
fn children_seconds() -> f64 {
    // SAFETY: the struct is plain numbers, and the call only fills it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage), 0);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    seconds(usage.ru_utime) + seconds(usage.ru_stime)
}

/// Builds the program anew and runs it. Gives the seconds of the build.
fn build(folder: &Path, source: &str) -> f64 {
    fs::write(folder.join("src/main.rs"), source).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--target-dir", "target"]);
    cargo.current_dir(folder).env("CARGO_INCREMENTAL", "0");
    let start = children_seconds();
    assert!(cargo.status().unwrap().success());
    let seconds = children_seconds() - start;
    let mut program = Command::new(folder.join("target/debug/structs"));
    assert!(program.status().unwrap().success());
    seconds
}

fn main() {
    let mut words: Vec<_> = env::args().skip(1).collect();
    // `cargo test --all-targets` runs benchmarks too, without `--bench`.
    if words.extract_if(.., |word| word == "--bench").count() == 0 {
        return println!("pass --bench, and the folders of other checkouts");
    }
    words.insert(0, env!("CARGO_MANIFEST_DIR").into());
    let checkouts = words.iter().map(|word| fs::canonicalize(word).expect(word));
    let folders: Vec<_> = (checkouts.zip(0..))
        .map(|(checkout, number)| prepare(&checkout, number))
        .collect();
    for folder in &folders {
        build(folder, "fn main() {}");
    }
    println!("| Processor seconds | {} |", words.join(" | "));
    println!("|---|{}", "---|".repeat(words.len()));
    for (case, used) in [("Declared", false), ("Each mirrored and read back", true)] {
        let mut least = vec![f64::INFINITY; folders.len()];
        for _ in 0..ROUNDS {
            for (folder, least) in folders.iter().zip(&mut least) {
                *least = least.min(build(folder, &source(used)));
            }
        }
        let cells: Vec<_> = least.iter().map(|it| format!("{it:.2}")).collect();
        println!("| {case} | {} |", cells.join(" | "));
    }
}
