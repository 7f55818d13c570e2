//! The cells of a list that was saved as text.

use std::io::Read;

use csv::{ByteRecord, ReaderBuilder};

use super::spelling::label_text;
use crate::error::{Result, ensure, fault};
use crate::files::Input;

/// A list may have so many lines besides its values, for a title and a header.
pub const SPARE_LINES: usize = 8;
/// No line of a list is longer on average.
const BYTES_A_LINE: u64 = 1024;

/// Each line that holds anything, as its cells. `None` if there are far more than the `most`.
pub fn read(input: &Input, most: usize) -> Result<Option<Vec<Vec<String>>>> {
    let most = most + SPARE_LINES;
    if input.len > BYTES_A_LINE * (most as u64 + 64) {
        return Ok(None);
    }
    let mut text = Vec::new();
    input.decoded().read_to_end(&mut text)?;
    ensure!(!text.contains(&0), "it is not text");
    // The last line is one of values, whatever stands above them.
    let mut lines = text.rsplit(|byte| b"\n\r".contains(byte));
    let last = lines.find(|line| holds_values(&[label_text(line)]));
    let delimiter = b"\t;"
        .iter()
        .find(|delimiter| last.is_some_and(|line| line.contains(delimiter)));
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter.copied().unwrap_or(b','))
        .has_headers(false)
        .flexible(true)
        .from_reader(&text[..]);
    let (mut lines, mut record) = (Vec::new(), ByteRecord::new());
    while reader
        .read_byte_record(&mut record)
        .map_err(|error| fault!("{error}"))?
    {
        if lines.len() > most || record.len() > most {
            return Ok(None);
        }
        let cells = Vec::from_iter(record.iter().map(label_text));
        if holds_values(&cells) {
            lines.push(cells);
        }
    }
    Ok(Some(lines))
}

/// Whether a line is neither blank nor a comment.
fn holds_values(cells: &[String]) -> bool {
    cells.iter().any(|cell| !cell.is_empty()) && !cells[0].starts_with('#')
}
