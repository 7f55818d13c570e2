//! Spider headers, of images, stacks and volumes. Every word is an `f32`.

use crate::error::{Result, ensure};

use super::layout::{ByteOrder, ByteSign, Content, HEADER_BYTES, Layout, Sample, padded, text_of};
use super::map_header::MapHeader;
use super::statistics::Statistics;

// Positions of words, from 0.
const SLICES: usize = 0;
const ROWS: usize = 1;
const RECORDS: usize = 2;
const KIND: usize = 4;
const HAS_STATISTICS: usize = 5;
const MAX_MIN_MEAN_DEVIATION: usize = 6;
const COLUMNS: usize = 11;
const HEADER_RECORDS: usize = 12;
/// Xmipp keeps the pixel size here.
const SCALE: usize = 20;
const HEADER_LENGTH: usize = 21;
const RECORD_LENGTH: usize = 22;
const STACK: usize = 23;
const IMAGES: usize = 25;
const TITLE: usize = 216;
const TITLE_BYTES: usize = 160;

const IMAGE_KIND: f32 = 1.0;
const VOLUME_KIND: f32 = 3.0;

/// `None` if this is no Spider header.
///
/// The format has no magic number. A header is known, and its byte order with it, by its sizes
/// being whole numbers that agree with each other.
pub fn parse_header(header: &[u8; HEADER_BYTES]) -> Option<Result<Layout>> {
    ByteOrder::BOTH.into_iter().find_map(|order| {
        let word = |at| f32::from_ne_bytes(order.word(header, at));
        let size = |at| {
            let value: f32 = word(at).abs();
            ((1.0..16_777_216.0).contains(&value) && value.fract() == 0.0).then_some(value as u64)
        };
        let (columns, rows, slices) = (size(COLUMNS)?, size(ROWS)?, size(SLICES)?);
        let header_bytes = size(HEADER_LENGTH)?;
        if header_bytes != size(HEADER_RECORDS)? * size(RECORD_LENGTH)? {
            return None;
        }
        let is_stack = word(STACK) > 0.0;
        let layout = Layout {
            columns: columns as usize,
            rows: rows as usize,
            sections: if is_stack {
                word(IMAGES) as u32
            } else {
                slices as u32
            },
            sample: Sample::F32,
            order,
            // In a stack, each image has a header of its own after the overall one.
            offset: if is_stack {
                2 * header_bytes
            } else {
                header_bytes
            },
            gap: if is_stack { header_bytes } else { 0 },
            axes: [0, 1, 2],
            pixel_size_angstrom: Some(word(SCALE).into())
                .filter(|size: &f64| size.is_normal() && *size > 0.0),
            bytes: ByteSign::Standard,
            content: if slices > 1 {
                Content::Volume
            } else {
                Content::Images
            },
        };
        Some(check_kind(word(KIND), word(STACK), slices).map(|()| layout))
    })
}

fn check_kind(kind: f32, stack: f32, slices: u64) -> Result<()> {
    ensure!(
        kind == IMAGE_KIND || kind == VOLUME_KIND,
        Unsupported,
        "Spider data of kind {kind} are not supported; real images (1) and volumes (3) are"
    );
    ensure!(
        stack >= 0.0,
        Unsupported,
        "indexed Spider stacks are not supported"
    );
    ensure!(
        stack == 0.0 || slices == 1,
        Unsupported,
        "stacks of 3D volumes are not supported"
    );
    Ok(())
}

/// The title, if there is one.
pub fn labels(header: &[u8]) -> Vec<String> {
    let title = text_of(&header[4 * TITLE..][..TITLE_BYTES]);
    Vec::from_iter((!title.is_empty()).then_some(title))
}

/// The header of a volume, in this machine's byte order.
pub fn volume_header(grid: &MapHeader, values: &Statistics) -> Vec<f32> {
    let [side, rows, slices] = grid.size;
    let record_bytes = 4 * side;
    let records = HEADER_BYTES.div_ceil(record_bytes);
    let mut header = vec![0.0; records * side];
    for (word, size) in [
        (SLICES, slices),
        (ROWS, rows),
        (COLUMNS, side),
        (RECORDS, rows * slices + records),
        (HEADER_RECORDS, records),
        (HEADER_LENGTH, records * record_bytes),
        (RECORD_LENGTH, record_bytes),
        (IMAGES, 1),
        (HAS_STATISTICS, 1),
    ] {
        header[word] = size as f32;
    }
    header[KIND] = VOLUME_KIND;
    header[SCALE] = grid.pixel_size_angstrom.unwrap_or(0.0) as f32;
    if !grid.labels.is_empty() {
        let title = padded::<TITLE_BYTES>(&grid.labels.join("; "));
        bytemuck::cast_slice_mut(&mut header[TITLE..])[..TITLE_BYTES].copy_from_slice(&title);
    }
    let (mean, deviation) = (values.mean() as f32, values.standard_deviation() as f32);
    header[MAX_MIN_MEAN_DEVIATION..][..4]
        .copy_from_slice(&[values.max, values.min, mean, deviation]);
    header
}
