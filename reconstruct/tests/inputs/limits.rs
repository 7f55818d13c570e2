//! Oversized inputs get a message, not an abort, with only 2 GiB of address space.

use std::fs::File;

use crate::fixtures::*;
use crate::support::Folder;
use crate::{assert_refused, job, project, run_limited};

#[track_caller]
fn assert_refused_under_cap(folder: &Folder, line: &str, words: &[&str]) {
    assert_refused(folder, words, || run_limited(folder, "-v 2097152", line));
}

/// Writes the start of a file that is as long as claimed, yet takes no room on disk.
fn write_sparse(folder: &Folder, name: &str, start: impl AsRef<[u8]>, bytes: u64) {
    folder.write(name, start);
    let file = File::options().write(true).open(folder.path(name)).unwrap();
    file.set_len(bytes).unwrap();
}

fn table_job() -> String {
    job("t", "--j 2")
}

#[test]
fn an_endless_line() {
    let folder = project();
    write_sparse(&folder, "t", clean() + &"x".repeat(2000), 8 << 30);
    assert_refused_under_cap(&folder, &table_job(), &["t, line 30", "limit of 1 MiB"]);
}

#[test]
fn huge_headers() {
    let folder = project();
    folder.write("t", "data_\nloop_\n_a\n".repeat(1 << 20));
    assert_refused_under_cap(&folder, &table_job(), &["limit of 4 MiB"]);
    write_sparse(&folder, "t", b"\x93NUMPY\x02\x00\xff\xff\xff\xff", 8 << 30);
    assert_refused_under_cap(&folder, &table_job(), &["the limit is 4 MiB"]);
    folder.write("t", clean());
    write_sparse(
        &folder,
        "a.mrcs",
        patched(Mrc::STACK.filled(), 23, i32::MAX as u32),
        8 << 30,
    );
    assert_refused_under_cap(&folder, &table_job(), &["a.mrcs", "the limit is 1 GiB"]);
}

#[test]
fn huge_boxes() {
    let folder = project();
    folder.write("t", legacy().to_string());
    for (side, words) in [
        (40_000, &["the limits are 2 and 4096"][..]),
        (4096, &["memory", "GiB"]),
        (1024, &["memory", "GiB"]),
    ] {
        let bytes = 1024 + (4 * side * side * IMAGES) as u64;
        write_sparse(
            &folder,
            "a.mrcs",
            Mrc::sized(side, side, IMAGES).with(&[]),
            bytes,
        );
        assert_refused_under_cap(&folder, &table_job(), words);
    }
    write_sparse(
        &folder,
        "m.mrc",
        Mrc::sized(1024, 1024, 1024).with(&[]),
        5 << 30,
    );
    assert_refused_under_cap(&folder, "fsc m.mrc m.mrc", &["needs", "GiB of host memory"]);
}

#[test]
fn more_records_than_memory_or_the_limit_allows() {
    let folder = project();
    for (rows, words) in [
        (50_000_000, &["MiB of memory", "--first"][..]),
        (100_000_001, &["the limit is 100000000"]),
    ] {
        let header = format!("{{'descr': [('uid', '<u8')], 'shape': ({rows},)}}");
        let start = [
            b"\x93NUMPY\x01\x00",
            &[header.len() as u8, 0][..],
            header.as_bytes(),
        ]
        .concat();
        write_sparse(&folder, "t", start, 1 << 30);
        assert_refused_under_cap(&folder, &table_job(), words);
    }
}

#[test]
#[ignore = "needs 200 MB of disk and some seconds"]
fn slow_more_lines_than_memory_or_the_limit_allows() {
    let folder = project();
    for (rows, words) in [
        (25_000_000, &["MiB of memory", "--first"][..]),
        (100_000_001, &["limit of 100000000"]),
    ] {
        folder.write("t", legacy().repeated(0).to_string() + &"x\n".repeat(rows));
        assert_refused_under_cap(&folder, &table_job(), words);
    }
}
