//! Python's pickles of a list or of a NumPy array, as cryoDRGN saves them.
//!
//! An array is known by the arguments of the calls that would rebuild it.

use std::borrow::Cow;

use super::spelling::label_text;
use super::unpickle::{Value, unpickle};
use crate::error::{Error, Result, ensure, fault};
use crate::files::Input;
use crate::records::Field;

/// No number takes more in a pickle, not even one of NumPy's in a list.
const BYTES_A_VALUE: u64 = 64;
/// A pickle can repeat one label in two bytes, so this bounds the memory that its list takes.
const LONGEST_LABEL: usize = 1024;
const ADVICE: &str = "save the values with numpy.save, or as text";

/// `None` if the file holds more than the `most` values.
pub fn read(input: &Input, most: usize) -> Result<Option<Vec<String>>> {
    ensure!(
        input.len <= BYTES_A_VALUE * (most as u64 + 64),
        "the pickle is too large for a table of {most} rows; if its labels are long, {ADVICE}"
    );
    let bytes = input.tail(0)?;
    let (all, outermost) = unpickle(&bytes).ok_or_else(other_contents)?;
    let values = match &all[outermost] {
        Value::List(items) if items.len() > most => return Ok(None),
        Value::List(items) => items.iter().map(|&index| item(&all, index)).collect(),
        other => array(&all, other).ok_or_else(other_contents),
    };
    values.map(Some)
}

fn other_contents() -> Error {
    fault!(
        Unsupported,
        "the pickle is damaged, or holds neither a list nor an array of numbers with one axis; {ADVICE}"
    )
}

fn item(all: &[Value<'_>], index: usize) -> Result<String> {
    Ok(match &all[index] {
        Value::Bool(truth) => u8::from(*truth).to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Text(text) => {
            ensure!(
                text.len() <= LONGEST_LABEL,
                OverLimit,
                "a label is longer than the limit of {LONGEST_LABEL} bytes for a pickle; {ADVICE}"
            );
            label_text(text)
        }
        other => {
            let single = array(all, other).and_then(|numbers| numbers.try_into().ok());
            let [number]: [String; 1] = single.ok_or_else(other_contents)?;
            number
        }
    })
}

/// From the shape, the type and the bytes that an array is rebuilt from, in any order. A single
/// number has no shape.
fn array(all: &[Value<'_>], object: &Value<'_>) -> Option<Vec<String>> {
    let &Value::Object { arguments, state } = object else {
        return None;
    };
    let (mut bytes, mut field, mut shape) = (None, None, Vec::new());
    for part in tuple(all, state.unwrap_or(arguments))? {
        match part {
            Value::Bytes(_) | Value::Latin1(_) => bytes = Some(part),
            &Value::Object { arguments, state } => field = number_type(all, arguments, state?),
            Value::Tuple(lengths) => {
                let length = |&index: &usize| match all[index] {
                    Value::Integer(length) => usize::try_from(length).ok(),
                    _ => None,
                };
                shape = lengths.iter().map(length).collect::<Option<_>>()?;
            }
            _ => {}
        }
    }
    shape.retain(|&length| length != 1);
    let count = match shape[..] {
        [] => 1,
        [0] => return Some(Vec::new()),
        [count] => count,
        _ => return None,
    };
    let (bytes, field) = (bytes_of(bytes?)?, field?);
    let number = |bytes| label_text(&field.label(bytes));
    (field.bytes().checked_mul(count)? == bytes.len())
        .then(|| bytes.chunks(field.bytes()).map(number).collect())
}

/// A NumPy type has its name first among its arguments, and its byte order second in its state.
fn number_type(all: &[Value<'_>], arguments: usize, state: usize) -> Option<Field> {
    let (Value::Text(name @ [_, _]), Value::Text(order @ [_])) =
        (tuple(all, arguments)?.next()?, tuple(all, state)?.nth(1)?)
    else {
        return None;
    };
    let field = Field::of_type(&[*order, *name].concat());
    field.ok().filter(Field::is_numeric)
}

fn tuple<'v, 'a>(
    all: &'v [Value<'a>],
    index: usize,
) -> Option<impl Iterator<Item = &'v Value<'a>>> {
    match &all[index] {
        Value::Tuple(items) => Some(items.iter().map(|&index| &all[index])),
        _ => None,
    }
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
