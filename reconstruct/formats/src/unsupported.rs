//! Files that people give us by mistake: what each is, and what to give instead.

use std::path::Path;

pub const GZIP: &[u8] = b"\x1f\x8b\x08";

/// Says what a file is, if it starts like a kind that no reader here takes.
pub fn container(head: &[u8]) -> Option<&'static str> {
    const KINDS: [(&[u8], &str); 7] = [
        (GZIP, "compressed with gzip; unpack it first"),
        (b"BZh9", "compressed with bzip2; unpack it first"),
        (b"\xfd7zXZ", "compressed with xz; unpack it first"),
        (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
        (b"PK\x03\x04", "a zip archive; unpack it first"),
        (b"\x89HDF", "an HDF5 file, which is not supported"),
        (b"SQLite format", "an SQLite database; export it as STAR"),
    ];
    let known = KINDS.iter().find(|(magic, _)| head.starts_with(magic));
    known.map(|&(_, kind)| kind)
}

/// Whether a file starts like a Python pickle.
pub fn is_pickle(head: &[u8]) -> bool {
    matches!(head, [0x80, 2..=5, ..])
}

/// Says whose table a file is, once it is known to be neither STAR nor cryoSPARC's.
pub fn table(path: &Path, head: &[u8]) -> Option<&'static str> {
    let has_extension = |wanted| {
        path.extension()
            .is_some_and(|found| found.eq_ignore_ascii_case(wanted))
    };
    let text = String::from_utf8_lossy(head);
    let text = text.trim_start_matches('\u{feff}');
    let names_angles = |line: &str| {
        line.starts_with('C')
            && ["PSI", "THETA", "PHI"]
                .iter()
                .all(|name| line.contains(name))
    };
    if is_pickle(head) {
        Some(
            "a Python pickle, such as cryoDRGN's poses, which is no particle table; give the STAR or .cs table that it was made from, or write one with cryodrgn_utils write_star",
        )
    } else if text.starts_with("#LSX") || text.starts_with("#LST") {
        Some("an EMAN2 list, which is not supported; convert it to a RELION STAR table")
    } else if text.lines().any(names_angles) || has_extension("par") {
        Some(
            "a parameter file of Frealign or cisTEM, which is not supported; export the particles for RELION, and give that STAR table",
        )
    } else if has_extension("tbl") {
        Some(
            "a Dynamo table of subtomograms, which is not supported; give a RELION STAR table of 2D images",
        )
    } else {
        None
    }
}
