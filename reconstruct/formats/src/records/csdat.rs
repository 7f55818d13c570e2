//! cryoSPARC's compressed format: a JSON header, each column as a length and its bytes, and a heap
//! of the strings that the text columns point into.

use std::sync::OnceLock;

use serde_json::Value;

use super::field::{Field, Schema};
use super::header::header_text;
use crate::error::{Result, ensure, fault};
use crate::files::{Input, excerpt, zeros};

/// No LZ4 block unpacks to more than so many times its size.
const MAX_COMPRESSION_RATIO: usize = 255;
/// A text column holds little-endian offsets into the heap.
const POINTER_BYTES: usize = 8;

/// The magic was changed in cryoSPARC 4.4.
pub fn is_csdat(head: &[u8]) -> bool {
    matches!(head, [0x94 | 0x95, rest @ ..] if rest.starts_with(b"CSDAT"))
}

/// A file's columns. Each is unpacked when it is first asked for.
pub struct Columns {
    columns: Vec<Column>,
    /// Strings, each ended by a zero byte.
    heap: Vec<u8>,
    rows: usize,
}

struct Column {
    field: Field,
    is_pointer: bool,
    is_compressed: bool,
    offset: u64,
    stored_bytes: usize,
    values: OnceLock<Vec<u8>>,
}

pub fn read_header(input: &Input) -> Result<(Schema, usize, Columns)> {
    let length = length_at(input, 6)?;
    let header: Value = serde_json::from_slice(&header_text(input, 10, length)?)
        .map_err(|error| fault!("the CSDAT header is not JSON: {error}"))?;
    let senseless = |key: &str| fault!("the CSDAT header's \"{key}\" makes no sense");
    let rows = header["length"]
        .as_u64()
        .ok_or_else(|| senseless("length"))? as usize;
    let fields = header["dtype"]
        .as_array()
        .ok_or_else(|| senseless("dtype"))?;
    let compressed: foldhash::HashSet<_> =
        (header["compressed_fields"].as_array().into_iter().flatten())
            .filter_map(Value::as_str)
            .collect();
    ensure!(
        compressed.is_empty() || header["compression"] == "lz4",
        Unsupported,
        "this is cryoSPARC's CSDAT format with the compression {}, and only LZ4 is read; save it in the NumPy format, with Dataset.load(A).save(B) of cryosparc-tools",
        excerpt(header["compression"].to_string().as_bytes())
    );

    let mut offset = 10 + u64::from(length);
    let mut extents = Vec::new();
    for _ in fields {
        let bytes = length_at(input, offset)?;
        extents.push((offset + 4, bytes as usize));
        offset += 4 + u64::from(bytes);
    }
    ensure!(offset <= input.len, "the CSDAT file is truncated");
    let heap = input.tail(offset)?;
    let longest = heap.split(|&byte| byte == 0).map(<[u8]>::len).max();
    let text_code = format!("|S{}", longest.unwrap_or(0).max(1));

    let (mut schema, mut columns) = (Schema::default(), Vec::new());
    for (field, (offset, stored_bytes)) in fields.iter().zip(extents) {
        let (name, code) =
            (field[0].as_str().zip(field[1].as_str())).ok_or_else(|| senseless("dtype"))?;
        let mut shape = field[2].as_array().into_iter().flatten();
        let items = shape.try_fold(1usize, |items, axis| {
            items.checked_mul(axis.as_u64()? as usize)
        });
        let (items, is_pointer) = (items.ok_or_else(|| senseless("dtype"))?, code == "|O");
        let code = if is_pointer { &text_code } else { code };
        columns.push(Column {
            field: schema.push(name.as_bytes(), code.as_bytes(), items)?,
            is_pointer,
            is_compressed: compressed.contains(name),
            offset,
            stored_bytes,
            values: OnceLock::new(),
        });
    }
    Ok((
        schema,
        rows,
        Columns {
            columns,
            heap,
            rows,
        },
    ))
}

fn length_at(input: &Input, offset: u64) -> Result<u32> {
    ensure!(offset + 4 <= input.len, "the CSDAT file is truncated");
    let mut bytes = [0; 4];
    input.read_at(offset, &mut bytes)?;
    Ok(u32::from_le_bytes(bytes))
}

impl Column {
    /// The bytes that one row of this column takes in the file.
    fn bytes(&self) -> usize {
        match self.is_pointer {
            true => self.field.items * POINTER_BYTES,
            false => self.field.bytes(),
        }
    }
}

fn pointers(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let pointers = bytes.as_chunks::<POINTER_BYTES>().0.iter();
    pointers.map(|&pointer| u64::from_le_bytes(pointer) as usize)
}

impl Columns {
    pub fn unpack(&self, index: usize, name: &str, input: &Input) -> Result<()> {
        let column = &self.columns[index];
        if column.values.get().is_some() {
            return Ok(());
        }
        let (rows, bytes) = (self.rows, self.rows.saturating_mul(column.bytes()));
        let damaged = || fault!("the field {name} is damaged: it does not unpack to {rows} rows");
        let mut values = zeros(column.stored_bytes, "bytes")?;
        input.read_at(column.offset, &mut values)?;
        if column.is_compressed {
            if bytes / MAX_COMPRESSION_RATIO > values.len() {
                return Err(damaged());
            }
            let packed = std::mem::replace(&mut values, zeros(bytes, "bytes")?);
            let filled =
                lz4_flex::block::decompress_into(&packed, &mut values).map_err(|_| damaged())?;
            values.truncate(filled);
        }
        if values.len() != bytes {
            return Err(damaged());
        }
        ensure!(
            !column.is_pointer
                || pointers(&values)
                    .all(|at| self.heap.get(at..).is_some_and(|rest| rest.contains(&0))),
            "the file is truncated or damaged: the field {name} points past its strings"
        );
        column.values.get_or_init(|| values);
        Ok(())
    }

    /// Lays the unpacked columns out as records.
    pub fn gather(&self, first: usize, row_bytes: usize, out: &mut [u8]) {
        for column in self.columns.iter().filter(|column| column.bytes() > 0) {
            let (Some(values), field) = (column.values.get(), column.field) else {
                continue;
            };
            let values = values[first * column.bytes()..].chunks(column.bytes());
            for (record, value) in out.chunks_mut(row_bytes).zip(values) {
                let place = &mut record[field.offset..][..field.bytes()];
                if !column.is_pointer {
                    place.copy_from_slice(value);
                    continue;
                }
                // What follows a string's zero byte is never looked at.
                for (text, at) in place.chunks_mut(field.item_bytes).zip(pointers(value)) {
                    let length = text.len().min(self.heap.len() - at);
                    text[..length].copy_from_slice(&self.heap[at..][..length]);
                }
            }
        }
    }
}
