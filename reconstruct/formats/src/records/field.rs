//! The fields of a record, and their values.

use std::borrow::Cow;

use crate::error::{Result, ensure, fault};
use crate::files::excerpt;
use crate::limits::MAX_LINE_BYTES;

/// What a table's header says of each record.
#[derive(Default)]
pub struct Schema {
    pub fields: Vec<(String, Field)>,
    pub row_bytes: usize,
}

impl Schema {
    /// Adds a field of `items` values whose NumPy type is `code`.
    pub fn push(&mut self, name: &[u8], code: &[u8], items: usize) -> Result<Field> {
        let name = excerpt(name);
        let single = Field::of_type(code)
            .map_err(|error| fault!(Unsupported, "the field {name} cannot be read: {error}"))?;
        let field = Field {
            items,
            offset: self.row_bytes,
            ..single
        };
        self.row_bytes = self.row_bytes.saturating_add(field.bytes());
        ensure!(
            self.row_bytes <= MAX_LINE_BYTES,
            OverLimit,
            "a row is longer than the limit of {} MiB",
            MAX_LINE_BYTES >> 20
        );
        self.fields.push((name, field));
        Ok(field)
    }
}

/// Where one field lies in a record, and how it is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    pub kind: Kind,
    /// 1 unless the field is an array.
    pub items: usize,
    pub(super) offset: usize,
    pub(super) item_bytes: usize,
    is_big_endian: bool,
}

/// What a field's items are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    Bytes,
    /// Four bytes a character.
    Unicode,
    /// Something we can only step over.
    Other,
}

/// Parses a type such as `<f4` into its kind and its bytes.
fn parse_type(code: &[u8]) -> Result<(Kind, usize)> {
    let unknown = || fault!("its type is {}", excerpt(code));
    let [b'<' | b'>' | b'|' | b'=', letter, size @ ..] = code else {
        return Err(unknown());
    };
    ensure!(
        *letter != b'O',
        "it holds pickled Python objects; save it as fixed-width text"
    );
    let size = str::from_utf8(size)
        .ok()
        .and_then(|size| size.parse::<usize>().ok());
    let size = size.ok_or_else(unknown)?;
    Ok(match (letter, size) {
        (b'u' | b'b', 1 | 2 | 4 | 8) => (Kind::Unsigned, size),
        (b'i', 1 | 2 | 4 | 8) => (Kind::Signed, size),
        (b'f', 2 | 4 | 8) => (Kind::Float, size),
        (b'S', _) => (Kind::Bytes, size),
        (b'U', _) => (Kind::Unicode, size.saturating_mul(4)),
        _ => (Kind::Other, size),
    })
}

impl Field {
    /// The only field of a record that is one value of a NumPy type, such as `<f4`.
    pub fn of_type(code: &[u8]) -> Result<Self> {
        let (kind, item_bytes) = parse_type(code)?;
        Ok(Self {
            kind,
            items: 1,
            offset: 0,
            item_bytes,
            is_big_endian: code[0] == b'>',
        })
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self.kind, Kind::Unsigned | Kind::Signed | Kind::Float)
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Bytes | Kind::Unicode) && self.items == 1
    }

    /// One of the equal `parts` of an array.
    pub fn part(self, index: usize, parts: usize) -> Self {
        let items = self.items / parts;
        let offset = self.offset + index * items * self.item_bytes;
        Self {
            items,
            offset,
            ..self
        }
    }

    pub fn bytes(&self) -> usize {
        self.items.saturating_mul(self.item_bytes)
    }

    /// The bits of one item of a numeric field.
    pub fn bits(&self, record: &[u8], item: usize) -> u64 {
        self.unpack(&record[self.offset + item * self.item_bytes..][..self.item_bytes])
    }

    /// One item of a numeric field.
    pub fn number(&self, record: &[u8], item: usize) -> f64 {
        let bits = self.bits(record, item);
        let unused = 64 - 8 * self.item_bytes;
        match (self.kind, self.item_bytes) {
            (Kind::Float, 2) => half::f16::from_bits(bits as u16).into(),
            (Kind::Float, 4) => f32::from_bits(bits as u32).into(),
            (Kind::Float, _) => f64::from_bits(bits),
            (Kind::Signed, _) => ((bits << unused) as i64 >> unused) as f64,
            _ => bits as f64,
        }
    }

    /// One item of a field of integers.
    pub fn integer(&self, record: &[u8], item: usize) -> i128 {
        let (bits, unused) = (self.bits(record, item), 64 - 8 * self.item_bytes);
        match self.kind {
            Kind::Signed => ((bits << unused) as i64 >> unused).into(),
            _ => bits.into(),
        }
    }

    /// A text field, without its padding.
    pub fn text<'t>(&self, record: &'t [u8]) -> Cow<'t, [u8]> {
        let bytes = &record[self.offset..][..self.item_bytes];
        if self.kind == Kind::Unicode {
            let codes = bytes.chunks(4).map(|code| self.unpack(code) as u32);
            let characters = codes.map_while(|code| char::from_u32(code).filter(|&c| c != '\0'));
            characters.collect::<String>().into_bytes().into()
        } else {
            bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())].into()
        }
    }

    /// Text as it is, and one number as a person would write it.
    pub fn label<'t>(&self, record: &'t [u8]) -> Cow<'t, [u8]> {
        let number = match self.kind {
            Kind::Unsigned | Kind::Signed => self.integer(record, 0).to_string(),
            Kind::Float if self.item_bytes < 8 => (self.number(record, 0) as f32).to_string(),
            Kind::Float => self.number(record, 0).to_string(),
            _ => return self.text(record),
        };
        number.into_bytes().into()
    }

    fn unpack(&self, bytes: &[u8]) -> u64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.is_big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rev().fold(0, append)
        }
    }
}
