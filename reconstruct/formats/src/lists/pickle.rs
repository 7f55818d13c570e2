//! Python's pickles of a list or of a NumPy array, as cryoDRGN saves them.
//!
//! An array is known by the arguments of the calls that would rebuild it.

use std::borrow::Cow;

use super::spelling::label_text;
use super::unpickle::{Value, unpickle};
use crate::error::{Error, Result, fault};
use crate::files::Input;
use crate::limits::MAX_ROWS;

/// No value takes more in a pickle, not even a NumPy number in a list.
const BYTES_A_VALUE: u64 = 64;
/// A pickle can repeat one label in two bytes, so this bounds the memory that its list takes.
const LONGEST_LABEL: usize = 1024;

/// `None` if the file holds more than the `most` values.
pub fn read(input: &Input, most: usize) -> Result<Option<Vec<String>>> {
    if input.len > BYTES_A_VALUE * (most as u64 + 64) {
        return Ok(None);
    }
    let bytes = input.tail(0)?;
    let (all, outermost) = unpickle(&bytes).ok_or_else(other_contents)?;
    let values = match &all[outermost] {
        Value::List(items) if items.len() > most => return Ok(None),
        Value::List(items) => items.iter().map(|&index| item(&all, index)).collect(),
        Value::Tuple(state) => array(&all, state),
        _ => None,
    };
    values.map(Some).ok_or_else(other_contents)
}

fn other_contents() -> Error {
    fault!(
        Unsupported,
        "the pickle is damaged, or holds neither a list nor an array of whole numbers with one axis; save the values with numpy.save, or as text"
    )
}

fn item(all: &[Value<'_>], index: usize) -> Option<String> {
    match &all[index] {
        Value::Bool(truth) => Some(u8::from(*truth).to_string()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.to_string()),
        Value::Text(text) if text.len() <= LONGEST_LABEL => Some(label_text(text)),
        Value::Tuple(state) => <[String; 1]>::try_from(array(all, state)?)
            .ok()
            .map(|[number]| number),
        _ => None,
    }
}

/// From the shape, the type and the bytes that an array is rebuilt from, in any order. A single
/// number has no shape.
fn array(all: &[Value<'_>], state: &[usize]) -> Option<Vec<String>> {
    let (mut data, mut is_big_endian, mut shape) = (None, None, Vec::new());
    let look_up = |indices: &[usize]| Vec::from_iter(indices.iter().map(|&index| &all[index]));
    for part in look_up(state) {
        match part {
            Value::Bytes(_) | Value::Latin1(_) => data = Some(part),
            Value::Tuple(items) => match &look_up(items)[..] {
                // A type states its size only if it is text or a record.
                [_, Value::Text(order), _, _, _, Value::Integer(-1), ..] => {
                    is_big_endian = Some(order == b">")
                }
                // A type that recurs has only its name. Single numbers are in the machine's order.
                [
                    Value::Text([b'i' | b'u' | b'f' | b'b', ..]),
                    Value::Bool(_),
                    Value::Bool(_),
                ] => {
                    is_big_endian = Some(false);
                }
                lengths => {
                    let length = |value: &&Value<'_>| match value {
                        Value::Integer(length) => usize::try_from(*length).ok(),
                        _ => None,
                    };
                    shape = lengths.iter().map(length).collect::<Option<_>>()?;
                }
            },
            _ => {}
        }
    }
    shape.retain(|&length| length != 1);
    let (bytes, is_big_endian) = (bytes_of(data?)?, is_big_endian?);
    let count = match shape[..] {
        [] => 1,
        [0] => return Some(Vec::new()),
        [count] => count,
        _ => return None,
    };
    let size = bytes.len() / count;
    if ![1, 2, 4, 8].contains(&size) || size * count != bytes.len() {
        return None;
    }
    let number = |bytes: &[u8]| {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = match is_big_endian {
            true => bytes.iter().fold(0, append),
            false => bytes.iter().rev().fold(0, append),
        };
        whole_number(bits, size).map(|number| number.to_string())
    };
    bytes.chunks(size).map(number).collect()
}

fn bytes_of<'a>(value: &Value<'a>) -> Option<Cow<'a, [u8]>> {
    match *value {
        Value::Bytes(bytes) => Some(bytes.into()),
        Value::Latin1(text) => {
            let letters = str::from_utf8(text).ok()?.chars();
            letters.map(|letter| u8::try_from(letter).ok()).collect()
        }
        _ => None,
    }
}

/// A type's state lacks its name, which is not needed: the bits of a float that is whole and
/// not 0 make an integer far beyond any row or label.
fn whole_number(bits: u64, size: usize) -> Option<i64> {
    let (integer, float) = match size {
        4 => (
            i64::from(bits as i32),
            f64::from(f32::from_bits(bits as u32)),
        ),
        8 => (bits as i64, f64::from_bits(bits)),
        _ => return Some(bits as i64),
    };
    match integer.unsigned_abs() <= MAX_ROWS as u64 {
        true => Some(integer),
        false => (float.fract() == 0.0 && float.abs() <= MAX_ROWS as f64).then_some(float as i64),
    }
}
