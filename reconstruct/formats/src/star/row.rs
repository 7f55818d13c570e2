//! The values on one line, and their meaning as numbers.

use crate::error::{Fault, Result, bail, ensure};

use crate::files::excerpt;

/// Splits a line into values, without their quotes and without a trailing comment.
pub fn split<'t>(line: &'t [u8], values: &mut Vec<&'t [u8]>) -> Result<()> {
    values.clear();
    let mut rest = line;
    loop {
        rest = trim_start(rest);
        let length = match rest.first() {
            None | Some(b'#') => return Ok(()),
            Some(&quote @ (b'"' | b'\'')) => {
                let Some(close) = closing(rest, quote) else {
                    bail!("a quote is never closed: {}", excerpt(rest.trim_ascii()));
                };
                values.push(&rest[1..close]);
                rest = &rest[close + 1..];
                continue;
            }
            Some(b'[') => list_length(rest).unwrap_or_else(|| word_length(rest)),
            Some(_) => word_length(rest),
        };
        let (value, after) = rest.split_at(length);
        values.push(value);
        rest = after;
    }
}

/// A quote closes a value only at the end of a word, so `'it's here'` is one value.
fn closing(text: &[u8], quote: u8) -> Option<usize> {
    memchr::memchr_iter(quote, text)
        .find(|&at| at > 0 && text.get(at + 1).is_none_or(u8::is_ascii_whitespace))
}

/// A bracketed list of numbers may have spaces inside.
fn list_length(text: &[u8]) -> Option<usize> {
    let end = 1 + memchr::memchr2(b'[', b']', &text[1..])?;
    let ends_word = text.get(end + 1).is_none_or(u8::is_ascii_whitespace);
    (text[end] == b']' && ends_word).then_some(end + 1)
}

/// The bytes before the first white space, found eight at a time.
fn word_length(text: &[u8]) -> usize {
    let mut start = 0;
    while let Some(bytes) = text[start..].first_chunk() {
        let bytes = u64::from_le_bytes(*bytes);
        // The lowest bit set is in the first byte that is a space or below it.
        let low = bytes.wrapping_sub(every_byte(b' ' + 1)) & !bytes & every_byte(0x80);
        start += low.trailing_zeros() as usize / 8;
        if low != 0 {
            break;
        }
    }
    let space = text[start..].iter().position(u8::is_ascii_whitespace);
    space.map_or(text.len(), |length| start + length)
}

/// RELION pads its columns with spaces, which are skipped up to eight at a time.
fn trim_start(text: &[u8]) -> &[u8] {
    let others = text
        .first_chunk()
        .map(|bytes| u64::from_le_bytes(*bytes) ^ every_byte(b' '));
    let spaces = others.map_or(0, |others| others.trailing_zeros() as usize / 8);
    text[spaces..].trim_ascii_start()
}

const fn every_byte(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// Where a label's values are in each row.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub(super) index: usize,
    pub label: &'static str,
}

/// Fails with `NotFinite`, which is the only fault for which a row may be skipped.
pub fn finite(column: &'static str, value: f64) -> Result<f64> {
    match value.is_finite() {
        true => Ok(value),
        false => Err(Fault::NotFinite {
            column,
            value,
            can_be_skipped: false,
        }
        .into()),
    }
}

/// One value for each of a table's columns.
pub struct Row<'r, 't> {
    values: &'r [&'t [u8]],
}

impl<'r, 't> Row<'r, 't> {
    pub fn new(values: &'r [&'t [u8]]) -> Self {
        Self { values }
    }

    pub fn text(&self, column: Column) -> &'t [u8] {
        self.values[column.index]
    }

    pub fn values(&self) -> &'r [&'t [u8]] {
        self.values
    }

    /// A finite number.
    pub fn number(&self, column: Column) -> Result<f64> {
        number(column.label, self.text(column))
    }

    pub fn optional(&self, column: Option<Column>) -> Result<Option<f64>> {
        column.map(|column| self.number(column)).transpose()
    }

    pub fn number_or(&self, column: Option<Column>, default: f64) -> Result<f64> {
        column.map_or(Ok(default), |column| self.number(column))
    }

    pub fn numbers<const N: usize>(&self, columns: [Column; N]) -> Result<[f64; N]> {
        self.numbers_or_zero(columns.map(Some))
    }

    pub fn numbers_or_zero<const N: usize>(
        &self,
        columns: [Option<Column>; N],
    ) -> Result<[f64; N]> {
        let mut numbers = [0.0; N];
        for (number, column) in numbers.iter_mut().zip(columns) {
            *number = self.number_or(column, 0.0)?;
        }
        Ok(numbers)
    }

    /// Whether the value is this very number. Text is not, and is no error.
    pub fn equals(&self, column: Column, number: f64) -> bool {
        fast_float2::parse::<f64, _>(self.text(column)).is_ok_and(|value| value == number)
    }

    /// A whole number, which data frames often write as `2.000000`.
    pub fn integer(&self, column: Column) -> Result<i64> {
        let value = self.number(column)?;
        ensure!(
            value as i64 as f64 == value,
            "{} is \"{}\", not a whole number",
            column.label,
            excerpt(self.text(column))
        );
        Ok(value as i64)
    }

    /// A truth value: a number that is positive or not, or a word.
    pub fn flag_or(&self, column: Option<Column>, default: bool) -> Result<bool> {
        let Some(column) = column else {
            return Ok(default);
        };
        let is = |word: &str| self.text(column).eq_ignore_ascii_case(word.as_bytes());
        if is("true") || is("yes") {
            Ok(true)
        } else if is("false") || is("no") {
            Ok(false)
        } else {
            Ok(self.number(column)? > 0.0)
        }
    }

    /// A list such as `[1.5,0,2]`; empty where there is no such column.
    pub fn list(&self, column: Option<Column>) -> Result<Vec<f64>> {
        let Some(column) = column else {
            return Ok(Vec::new());
        };
        self.text(column)
            .split(|byte| b"[], \t".contains(byte))
            .filter(|item| !item.is_empty())
            .map(|item| number(column.label, item))
            .collect()
    }
}

fn number(label: &'static str, text: &[u8]) -> Result<f64> {
    match fast_float2::parse(text).or_else(|_| fast_float2::parse(text.trim_ascii())) {
        Ok(value) => finite(label, value),
        // What pandas writes for a missing number.
        Err(_) if text == b"<NA>" => finite(label, f64::NAN),
        Err(_) => bail!("{label} is \"{}\", not a number", excerpt(text)),
    }
}
