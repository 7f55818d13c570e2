//! Symmetry files: one generator a line.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cumirror_fourier::symmetry::{inversion, mirror, rotation};
use glam::{DMat3, DVec3};

use super::MAX_ORDER;

const MAX_FILE_BYTES: u64 = 16 << 10;

/// Reads lines of `rot_axis FOLD X Y Z`, `mirror_plane X Y Z` and `inversion`.
pub fn read_generators(path: &Path) -> Result<Vec<DMat3>> {
    ensure!(
        fs::metadata(path)?.len() <= MAX_FILE_BYTES,
        "it is larger than {MAX_FILE_BYTES} bytes"
    );
    // A bare carriage return ends a line too, or a comment would swallow the generators after it.
    let text = fs::read_to_string(path)?.replace("\r\n", "\n");
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let mut generators = Vec::new();
    for (line, number) in lines.zip(1..) {
        let content = line.split(['#', ';']).next().unwrap_or_default();
        let words: Vec<&str> = content.split_whitespace().collect();
        if !words.is_empty() {
            generators.push(generator(&words).with_context(|| format!("line {number}"))?);
        }
    }
    ensure!(!generators.is_empty(), "it holds no generator");
    Ok(generators)
}

fn generator(words: &[&str]) -> Result<DMat3> {
    Ok(match *words {
        ["rot_axis", fold, x, y, z] => match fold.parse() {
            Ok(fold @ 1..=MAX_ORDER) => rotation(fold, direction([x, y, z])?),
            _ => bail!("the fold '{fold}' is not a whole number from 1 to {MAX_ORDER}"),
        },
        ["mirror_plane", x, y, z] => mirror(direction([x, y, z])?),
        ["inversion"] => inversion(),
        _ => bail!("expected 'rot_axis FOLD X Y Z', 'mirror_plane X Y Z' or 'inversion'"),
    })
}

fn direction(words: [&str; 3]) -> Result<DVec3> {
    DVec3::from_array(words.map(|word| word.parse().unwrap_or(f64::NAN)))
        .try_normalize()
        .with_context(|| format!("'{}' is not a direction", words.join(" ")))
}
