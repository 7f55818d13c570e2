//! A part of the device twin as other libraries see memory: elements in rows, and rows in layers.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::{Buffer, HEADER, Kind, Part, Twin};
use crate::{Error, Result};

pub(crate) struct Span<'a> {
    /// For messages.
    pub field: &'a str,
    pub element_bytes: usize,
    /// The name of the element's type, or `None` for a plain field, which is no buffer.
    pub element_name: Option<&'static str>,
    /// The elements along each axis, outermost first. The last axis is a row.
    pub shape: SmallVec<[usize; 3]>,
    /// From one row to the next, also across layers.
    pub pitch_bytes: usize,
}

impl Span<'_> {
    pub fn rows(&self) -> usize {
        self.shape.iter().rev().skip(1).product()
    }

    pub fn row_bytes(&self) -> usize {
        self.shape
            .last()
            .map_or(0, |width| width * self.element_bytes)
    }
}

impl Twin {
    /// The shape of a part, by the host's lengths.
    pub fn span(&self, part: Part) -> Result<Span<'_>> {
        let (index, bytes) = self.locate(part)?;
        let Buffer { layout, extent, .. } = &self.buffers[index];
        let field = self.name(index, |value: &Range<usize>| *value == bytes);
        let row = |element_bytes: usize, element_name| Span {
            field,
            element_bytes,
            element_name,
            shape: smallvec![
                bytes
                    .len()
                    .checked_div(element_bytes)
                    .unwrap_or(extent.width)
            ],
            pitch_bytes: bytes.len(),
        };
        let rows = bytes
            .len()
            .checked_div(extent.pitch_bytes)
            .unwrap_or(extent.rows());
        let shape = match (layout.kind, part.column_index()) {
            _ if index == HEADER => return Ok(row(bytes.len(), None)),
            (_, Some(column)) => {
                return Ok(row(
                    layout.columns[column],
                    Some(layout.column_names[column]),
                ));
            }
            (Kind::Linear | Kind::DeviceOnly, _) => {
                return Ok(row(layout.element_bytes, Some(layout.element_name)));
            }
            (Kind::Layered, _) if !part.is_range_of_rows() => {
                let layers = rows.checked_div(extent.height).unwrap_or(extent.depth);
                smallvec![layers, extent.height, extent.width]
            }
            (Kind::Pitched | Kind::Layered, _) => smallvec![rows, extent.width],
            (Kind::Columns | Kind::Append, _) => {
                return Err(Error::invalid_argument(format!(
                    "{field} is not one array of elements: take a buffer, an image, a volume or one column"
                )));
            }
        };
        Ok(Span {
            shape,
            pitch_bytes: extent.pitch_bytes,
            ..row(layout.element_bytes, Some(layout.element_name))
        })
    }
}
