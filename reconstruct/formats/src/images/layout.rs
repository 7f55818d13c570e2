//! Where a file's pixels lie and how they are stored, whatever its format.

use cumirror_fourier::Encoding;
use half::f16;
use serde::{Deserialize, Serialize};

use crate::files::printable;

/// Both formats say all that we need in their first 1,024 bytes.
pub const HEADER_BYTES: usize = 1024;

/// What a header says. A file is a series of sections: a stack's images, or a map's planes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// Positive, as is `rows`.
    pub columns: usize,
    pub rows: usize,
    /// The number of sections that the header claims. A truncated file holds fewer.
    pub sections: u32,
    pub sample: Sample,
    pub order: ByteOrder,
    /// Where the first section's pixels start.
    pub offset: u64,
    /// The bytes between one section's pixels and the next one's.
    pub gap: u64,
    /// The axis (0 for x) along which columns, rows and sections advance.
    pub axes: [usize; 3],
    pub pixel_size_angstrom: Option<f64>,
    pub content: Content,
    pub bytes: ByteSign,
}

/// How it is known whether a file's bytes have a sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ByteSign {
    /// The standard says so, or the pixels are no bytes.
    Standard,
    /// IMOD's flag says so. IMOD shows a signed byte as its value plus 128.
    FlaggedByImod,
    /// The header's maximum is too large for a signed byte.
    GuessedUnsigned,
}

/// Whether a file's sections are separate images or the planes of a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    Images,
    /// One volume, or a stack of them.
    Volume,
    /// MRC headers cannot be trusted to tell.
    Either,
}

impl Layout {
    /// What a read delivers: half floats stay as they are, and all else becomes `f32`.
    pub fn encoding(&self) -> Encoding {
        match self.sample {
            Sample::F16 => Encoding::F16,
            _ => Encoding::F32,
        }
    }

    /// Whether only the header's maximum says that the pixels are unsigned bytes.
    pub fn is_guessed_unsigned(&self) -> bool {
        self.bytes == ByteSign::GuessedUnsigned
    }

    pub fn section_bytes(&self) -> u64 {
        self.columns as u64 * self.rows as u64 * self.sample.bytes() as u64
    }

    pub fn offset_of(&self, section: u32) -> u64 {
        self.offset + u64::from(section) * (self.section_bytes() + self.gap)
    }

    /// How many of the sections lie whole in a file of this size.
    pub fn sections_within(&self, file_bytes: u64) -> u32 {
        let span = (file_bytes + self.gap).saturating_sub(self.offset);
        (span / (self.section_bytes() + self.gap)).min(self.sections.into()) as u32
    }

    /// Turns samples as they are stored into native `f32` values, given as bytes.
    pub fn decode(&self, stored: &[u8], out: &mut [u8]) {
        let order = self.order;
        match self.sample {
            Sample::I8 => convert(stored, out, |bytes| i8::from_ne_bytes(bytes).into()),
            Sample::U8 => convert(stored, out, |[byte]| byte.into()),
            Sample::I16 => convert(stored, out, |b| i16::from_ne_bytes(order.native(b)).into()),
            Sample::U16 => convert(stored, out, |b| u16::from_ne_bytes(order.native(b)).into()),
            Sample::F16 => convert(stored, out, |b| f16::from_ne_bytes(order.native(b)).into()),
            Sample::F32 => convert(stored, out, |b| f32::from_ne_bytes(order.native(b))),
        }
    }
}

fn convert<const N: usize>(stored: &[u8], out: &mut [u8], value: impl Fn([u8; N]) -> f32) {
    for (from, to) in stored.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
        *to = value(*from).to_ne_bytes();
    }
}

/// How one pixel is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sample {
    I8,
    U8,
    I16,
    U16,
    F16,
    F32,
}

impl Sample {
    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::F32 => 4,
        }
    }
}

/// A file's byte order, relative to this machine's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ByteOrder {
    Native,
    Swapped,
}

impl ByteOrder {
    pub const BOTH: [Self; 2] = [Self::Native, Self::Swapped];

    pub fn native<const N: usize>(self, mut bytes: [u8; N]) -> [u8; N] {
        if self == Self::Swapped {
            bytes.reverse();
        }
        bytes
    }

    /// A header's four-byte word, counted from 0, in native order.
    pub fn word(self, header: &[u8], index: usize) -> [u8; 4] {
        self.native(header.as_chunks().0[index])
    }
}

/// A header's line of text, without its padding.
pub fn text_of(bytes: &[u8]) -> String {
    let end = memchr::memchr(0, bytes).unwrap_or(bytes.len());
    printable(String::from_utf8_lossy(&bytes[..end]).trim())
}

/// The reverse of [`text_of`]. Headers are ASCII, so any other character becomes a question mark.
pub fn padded<const N: usize>(text: &str) -> [u8; N] {
    let mut bytes = [b' '; N];
    for (byte, character) in bytes.iter_mut().zip(text.chars()) {
        *byte = if character == ' ' || character.is_ascii_graphic() {
            character as u8
        } else {
            b'?'
        };
    }
    bytes
}
