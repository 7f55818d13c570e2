//! NVTX ranges, as a profiler receives them.

use std::path::Path;
use std::process::Command;

use cumirror::{Mirror, Mirrored};

use crate::rig::{fetch, launch};
use crate::types::{HUGE, pattern};

#[derive(Debug, Default, Mirror, PartialEq)]
struct Frame {
    gain: f32,
    marks: Vec<u32>,
    pixels: Vec<u32>,
}

on_both! {
    fn work_to_profile(rig) {
        let (stream, frame) = (&rig.streams[0], Frame { gain: 1.0, marks: vec![3], pixels: pattern(1, HUGE) });
        let mut twin = rig.resident(&frame);
        *twin.host_mut()?.gain = 2.0;
        twin.copy_to_device(stream)?;
        twin.copy_from(&frame, stream)?;
        twin.zero_on_device(|f| f.marks, stream)?;
        assert_eq!(fetch(&mut twin, stream)?, Frame { marks: vec![0], ..frame });
        let mut words = Mirrored::new(&rig.context, &vec![1u32])?;
        launch(&rig.kernels.add_slice, stream, (&mut words, 1u32))?;
        assert_eq!(fetch(&mut words, stream)?, [2]);
    }
}

/// What that work prints in a process of its own, under this tool.
fn output_under(tool: &Path) -> String {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "profiling::work_to_profile::host"])
        .env("NVTX_INJECTION64_PATH", tool)
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success() && text.contains("1 passed"),
        "{text}"
    );
    text
}

#[test]
fn ranges_name_the_struct_and_the_fields() {
    let folder = tempfile::tempdir().unwrap();
    let tool = folder.path().join("tool");
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-o"]);
    rustc.arg(&tool).arg("tests/library/profiling/tool.rs");
    assert!(rustc.status().unwrap().success());

    let text = output_under(&tool).replace("library::profiling::", "");
    for name in [
        "upload Frame: field `gain`, field `marks`",
        "upload Frame: field `pixels`",
        "upload Frame: field `gain`",
        "store Frame: field `pixels`",
        "write Frame: field `marks`",
        "download Frame: field `marks`",
        "launch closure: upload alloc::vec::Vec<u32>: the value",
    ] {
        assert!(text.contains(&format!("nvtx+{name}\n")), "{name}:\n{text}");
    }
    assert_eq!(text.matches("nvtx+").count(), text.matches("nvtx-").count());
}

#[test]
fn a_profiler_that_cannot_be_loaded_changes_nothing() {
    assert!(!output_under(Path::new("/absent/tool.so")).contains("nvtx"));
}
