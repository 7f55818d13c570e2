//! MRC headers: read as leniently as is safe, written as strict MRC2014.

use crate::error::{Result, bail, ensure};

use super::layout::{ByteOrder, ByteSign, Content, HEADER_BYTES, Layout, Sample, padded, text_of};
use super::map_header::{MapHeader, Origin};
use super::statistics::Statistics;
use crate::limits::MAX_EXTENDED_HEADER_BYTES;
use cumirror_fourier::Encoding;

// Positions of four-byte words. Sizes, cell lengths, angles and axes come in threes.
const SIZE: usize = 0;
const MODE: usize = 3;
const START: usize = 4;
const SAMPLING: usize = 7;
const CELL_LENGTHS: usize = 10;
const CELL_ANGLES: usize = 13;
const AXES: usize = 16;
const MIN_MAX_MEAN: usize = 19;
const SPACE_GROUP: usize = 22;
const EXTENDED_BYTES: usize = 23;
const VERSION: usize = 27;
const IMOD_STAMP: usize = 38;
const IMOD_FLAGS: usize = 39;
const ORIGIN: usize = 49;
const ID: usize = 52;
const STAMP: usize = 53;
const DEVIATION: usize = 54;
pub const LABEL_COUNT: usize = 55;
pub const LABELS: usize = 56;

pub const LABEL_BYTES: usize = 80;
const MAX_LABELS: usize = 10;
/// The first label of all that is written here.
const SIGNATURE: &str = "cumirror-reconstruct";

/// At [`IMOD_STAMP`], it makes bit 0 of [`IMOD_FLAGS`] say whether bytes have a sign.
const IMOD: i32 = 1_146_047_817;
/// The space groups that mark a stack of volumes.
const VOLUME_STACKS: std::ops::RangeInclusive<i32> = 401..=630;

/// `None` if this is no MRC header.
///
/// Many programs leave out the id and the byte-order stamp, so the order is the one in which the
/// sizes and the mode make the most sense.
pub fn parse_header(header: &[u8; HEADER_BYTES]) -> Option<Result<Layout>> {
    let plausible = ByteOrder::BOTH.into_iter().filter_map(|order| {
        let [columns, rows, sections, mode] =
            [SIZE, SIZE + 1, SIZE + 2, MODE].map(|at| i32::from_ne_bytes(order.word(header, at)));
        let is_size = |size| (1..1 << 24).contains(&size);
        (is_size(columns) && is_size(rows) && sections >= 0 && (0..256).contains(&mode))
            .then_some((columns.max(rows), order))
    });
    let (_, order) = plausible.min_by_key(|&(size, _)| size)?;
    Some(layout(header, order))
}

fn layout(header: &[u8], order: ByteOrder) -> Result<Layout> {
    let integer = |at| i32::from_ne_bytes(order.word(header, at));
    let float = |at| f32::from_ne_bytes(order.word(header, at));
    let mut bytes = ByteSign::Standard;
    let sample = match integer(MODE) {
        0 if integer(IMOD_STAMP) == IMOD => {
            bytes = ByteSign::FlaggedByImod;
            [Sample::U8, Sample::I8][integer(IMOD_FLAGS) as usize & 1]
        }
        0 if float(MIN_MAX_MEAN) >= 0.0 && (128.0..=255.0).contains(&float(MIN_MAX_MEAN + 1)) => {
            bytes = ByteSign::GuessedUnsigned;
            Sample::U8
        }
        0 => Sample::I8,
        1 => Sample::I16,
        2 => Sample::F32,
        6 => Sample::U16,
        12 => Sample::F16,
        mode => bail!(
            Unsupported,
            "MRC mode {mode} is not supported; modes 0, 1, 2, 6 and 12 are"
        ),
    };
    let extended = integer(EXTENDED_BYTES);
    ensure!(
        (0..=MAX_EXTENDED_HEADER_BYTES as i64).contains(&extended.into()),
        "the extended header claims {extended} bytes; the limit is {} GiB",
        MAX_EXTENDED_HEADER_BYTES >> 30
    );
    let stated_axes = [0, 1, 2].map(|axis| integer(AXES + axis));
    let axes = if (1..=3).all(|axis| stated_axes.contains(&axis)) {
        stated_axes.map(|axis| axis as usize - 1)
    } else {
        [0, 1, 2]
    };
    let samples = Some(integer(SAMPLING)).filter(|&samples| samples > 0);
    let cell = float(CELL_LENGTHS);
    let pixel_size = f64::from(cell) / f64::from(samples.unwrap_or(integer(SIZE)));
    let holds_cubes = VOLUME_STACKS.contains(&integer(SPACE_GROUP))
        && integer(SAMPLING + 2) == integer(SIZE)
        && integer(SIZE + 2) % integer(SIZE) == 0;
    Ok(Layout {
        columns: integer(SIZE) as usize,
        rows: integer(SIZE + 1) as usize,
        sections: integer(SIZE + 2) as u32,
        sample,
        order,
        offset: HEADER_BYTES as u64 + extended as u64,
        gap: 0,
        axes,
        pixel_size_angstrom: Some(pixel_size).filter(|size| size.is_normal() && *size > 0.0),
        content: if holds_cubes {
            Content::Volume
        } else {
            Content::Either
        },
        bytes,
    })
}

pub fn origin(header: &[u8], layout: &Layout) -> Origin {
    let word = |at| layout.order.word(header, at);
    let mut origin = Origin::default();
    for (stored, axis) in layout.axes.into_iter().enumerate() {
        // The start follows the order of the axes, and the origin does not.
        origin.start[axis] = i32::from_ne_bytes(word(START + stored));
        let angstrom = f32::from_ne_bytes(word(ORIGIN + axis));
        origin.angstrom[axis] = if angstrom.is_normal() { angstrom } else { 0.0 };
    }
    origin
}

pub fn labels(header: &[u8], layout: &Layout) -> Vec<String> {
    let count = u32::from_ne_bytes(layout.order.word(header, LABEL_COUNT));
    let labels = header[4 * LABELS..]
        .chunks(LABEL_BYTES)
        .take(count as usize)
        .map(text_of);
    labels
        .filter(|label| !label.is_empty() && label != SIGNATURE)
        .collect()
}

/// The contents of an MRC header that is to be written.
pub struct Description<'a> {
    /// The last axis counts the images of a stack.
    pub grid: &'a MapHeader,
    pub is_volume: bool,
    pub encoding: Encoding,
    pub statistics: Statistics,
}

impl Description<'_> {
    /// In this machine's byte order. It holds no date, so equal runs write equal files.
    pub fn header(&self) -> [u8; HEADER_BYTES] {
        let mut header = [0; HEADER_BYTES];
        let mut put = |word: usize, bytes: &[u8]| {
            header[4 * word..][..bytes.len()].copy_from_slice(bytes);
        };
        let size = self.grid.size.map(|length| length as u32);
        let sampling = [size[0], size[1], if self.is_volume { size[2] } else { 1 }];
        let pixel_size = self.grid.pixel_size_angstrom.unwrap_or(0.0);
        let cell = sampling.map(|samples| (f64::from(samples) * pixel_size) as f32);
        let mode: u32 = match self.encoding {
            Encoding::F32 => 2,
            Encoding::F16 => 12,
        };
        let values = &self.statistics;
        let stamp = if cfg!(target_endian = "little") {
            0x44
        } else {
            0x11
        };
        put(SIZE, bytemuck::bytes_of(&size));
        put(START, bytemuck::bytes_of(&self.grid.origin.start));
        put(ORIGIN, bytemuck::bytes_of(&self.grid.origin.angstrom));
        put(MODE, &mode.to_ne_bytes());
        put(SAMPLING, bytemuck::bytes_of(&sampling));
        put(CELL_LENGTHS, bytemuck::bytes_of(&cell));
        put(CELL_ANGLES, bytemuck::bytes_of(&[90f32; 3]));
        put(AXES, bytemuck::bytes_of(&[1u32, 2, 3]));
        put(
            MIN_MAX_MEAN,
            bytemuck::bytes_of(&[values.min, values.max, values.mean() as f32]),
        );
        put(SPACE_GROUP, &u32::from(self.is_volume).to_ne_bytes());
        put(VERSION, &20141u32.to_ne_bytes());
        put(ID, b"MAP ");
        put(STAMP, &[stamp, stamp, 0, 0]);
        put(
            DEVIATION,
            &(values.standard_deviation() as f32).to_ne_bytes(),
        );
        let labels = [SIGNATURE]
            .into_iter()
            .chain(self.grid.labels.iter().map(String::as_str));
        let labels = Vec::from_iter(labels.take(MAX_LABELS).map(padded::<LABEL_BYTES>));
        put(LABEL_COUNT, &(labels.len() as u32).to_ne_bytes());
        put(LABELS, labels.as_flattened());
        header
    }
}
