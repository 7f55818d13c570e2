//! NumPy's format: a header in Python's syntax, then one record after another.

use super::field::Schema;
use super::header::header_text;
use crate::error::{Result, bail, fault};
use crate::files::{Input, excerpt};

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// The name that the values of a plain NumPy array go by.
pub const PLAIN: &str = "(values)";

/// What a header says.
#[derive(Default)]
pub struct Header {
    pub schema: Schema,
    pub rows: usize,
    /// How many of the array's axes are longer than 1.
    pub long_axes: usize,
    /// Where the first record starts.
    pub offset: u64,
}

pub fn read_header(input: &Input) -> Result<Header> {
    let head = input.head(12)?;
    let (start, length) = match head.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[2 | 3, _, a, b, c, d]) => (12, u32::from_le_bytes([a, b, c, d])),
        Some(&[version @ (0 | 4..), ..]) => {
            bail!(Unsupported, "NumPy format {version} is not supported")
        }
        Some(_) => bail!("the file is truncated within its header"),
        None => bail!("this is not a cryoSPARC .cs file"),
    };
    let mut header = Header {
        offset: start + u64::from(length),
        ..Header::default()
    };
    header.parse(&mut Literal(&header_text(input, start, length)?))?;
    Ok(header)
}

impl Header {
    /// Parses `{'descr': [(name, type, shape), ..], 'fortran_order': False, 'shape': (rows,)}`.
    fn parse(&mut self, text: &mut Literal) -> Result<()> {
        text.sequence(b'{', b'}', |text| {
            let key = text.string()?;
            text.expect(b':')?;
            match key {
                b"descr" if text.peek() == Some(b'[') => {
                    text.sequence(b'[', b']', |text| self.parse_field(text))?;
                }
                b"descr" => drop(self.schema.push(PLAIN.as_bytes(), text.string()?, 1)?),
                b"shape" => (self.rows, self.long_axes) = text.shape()?,
                // With one axis, the order of axes means nothing.
                b"fortran_order" => drop(text.word()),
                _ => return Err(text.syntax_error()),
            }
            Ok(())
        })
    }

    fn parse_field(&mut self, text: &mut Literal) -> Result<()> {
        let (mut name, mut code, mut items, mut position) = (&b""[..], &b""[..], 1, 0);
        text.sequence(b'(', b')', |text| {
            match position {
                0 => name = text.string()?,
                1 => code = text.string()?,
                2 => items = text.shape()?.0,
                _ => return Err(text.syntax_error()),
            }
            position += 1;
            Ok(())
        })?;
        self.schema.push(name, code, items).map(drop)
    }
}

/// The unread part of a Python literal. A header's grammar is flat, so nothing here recurses.
struct Literal<'t>(&'t [u8]);

impl<'t> Literal<'t> {
    fn syntax_error(&self) -> crate::Error {
        let near = &self.0[..self.0.len().min(24)];
        fault!("the NumPy header makes no sense at \"{}\"", excerpt(near))
    }

    fn peek(&mut self) -> Option<u8> {
        self.0 = self.0.trim_ascii_start();
        self.0.first().copied()
    }

    fn accept(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.0 = &self.0[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        self.accept(byte)
            .then_some(())
            .ok_or_else(|| self.syntax_error())
    }

    /// Items between brackets, separated by commas; a last comma is optional.
    fn sequence(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        while !self.accept(close) {
            item(self)?;
            if !self.accept(b',') {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn string(&mut self) -> Result<&'t [u8]> {
        // Python 2 marks some strings.
        self.accept(b'u');
        let quote = if self.peek() == Some(b'"') {
            b'"'
        } else {
            b'\''
        };
        self.expect(quote)?;
        let length = memchr::memchr(quote, self.0).ok_or_else(|| self.syntax_error())?;
        let text = &self.0[..length];
        self.0 = &self.0[length + 1..];
        Ok(text)
    }

    fn word(&mut self) -> &'t [u8] {
        self.peek();
        let length = self
            .0
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric())
            .count();
        let word;
        (word, self.0) = self.0.split_at(length);
        word
    }

    fn integer(&mut self) -> Result<usize> {
        // Python 2 also marks long integers.
        let digits = String::from_utf8_lossy(self.word());
        digits
            .trim_end_matches('L')
            .parse()
            .map_err(|_| self.syntax_error())
    }

    /// The number of items in a shape such as `(2, 3)`, and of its axes that are longer than 1.
    fn shape(&mut self) -> Result<(usize, usize)> {
        let (mut items, mut long_axes) = (1usize, 0);
        self.sequence(b'(', b')', |text| {
            let length = text.integer()?;
            items = items.saturating_mul(length);
            long_axes += usize::from(length > 1);
            Ok(())
        })?;
        Ok((items, long_axes))
    }
}
