//! Reading and writing density maps.

use std::io::{self, BufReader, Cursor, ErrorKind, Read, Write};
use std::path::Path;

use cumirror_fourier::{Encoding, Map};
use flate2::bufread::MultiGzDecoder;

use super::detect::parse_layout;
use super::layout::{ByteSign, Content, HEADER_BYTES, Layout, Sample};
use super::map_header::MapHeader;
use super::statistics::Statistics;
use super::{mrc, spider};
use crate::error::{At, Error, Result, bail, ensure, fault};
use crate::files::{Input, cannot, zeros};
use crate::limits::{MAX_SIDE, MAX_UNPACKED_BYTES};
use crate::unsupported::GZIP;

/// No gzip stream unpacks to more than so many times its size.
const MAX_COMPRESSION_RATIO: u64 = 1032;

/// The formats that a map is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MapFormat {
    /// MRC2014.
    Mrc,
    /// A Spider volume, as Xmipp writes it.
    Spider,
}

impl MapFormat {
    /// The format that an output's extension asks for.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("mrc" | "map" | "ccp4") => Ok(Self::Mrc),
            Some("vol" | "spi" | "xmp") => Ok(Self::Spider),
            _ => bail!(
                Unsupported,
                "cannot write {}: end the name in .mrc or .map for MRC, or in .vol or .spi for Spider",
                path.display()
            ),
        }
    }
}

/// Writes a map as `f32`, at the origin. One with a NaN or infinite voxel is refused.
pub fn write_map(map: &Map, format: MapFormat, out: &mut impl Write) -> Result<()> {
    write_map_like(map, &MapHeader::default(), format, out)
}

/// Writes a map with the origin and the labels of `header`, and its own box and pixel size.
pub fn write_map_like(
    map: &Map,
    header: &MapHeader,
    format: MapFormat,
    out: &mut impl Write,
) -> Result<()> {
    let header = MapHeader {
        origin: header.origin,
        labels: header.labels.clone(),
        ..MapHeader::new(map.side, map.pixel_size_angstrom)
    };
    write_volume(&header, &map.voxels, format, out)
}

/// Writes voxels in a box of any shape, with x the fastest axis.
pub fn write_volume(
    header: &MapHeader,
    voxels: &[f32],
    format: MapFormat,
    out: &mut impl Write,
) -> Result<()> {
    let ([x, y, z], count) = (header.size, voxels.len());
    ensure!(
        count > 0 && x.checked_mul(y).and_then(|section| section.checked_mul(z)) == Some(count),
        "a map of {x} x {y} x {z} cannot have {count} voxels"
    );
    let statistics = Statistics::of_many(voxels)?;
    ensure!(statistics.is_finite(), "the map has NaN or infinite voxels");
    match format {
        MapFormat::Mrc => {
            let description = mrc::Description {
                grid: header,
                is_volume: true,
                encoding: Encoding::F32,
                statistics,
            };
            out.write_all(&description.header())?;
        }
        MapFormat::Spider => out.write_all(bytemuck::cast_slice(&spider::volume_header(
            header,
            &statistics,
        )))?,
    }
    Ok(out.write_all(bytemuck::cast_slice(voxels))?)
}

/// Reads a cubic MRC or Spider map, which may be gzipped. Where the header has no pixel size, it
/// is 1: [`MapHeader::read`] tells.
pub fn read_map(path: &Path) -> Result<Map> {
    let (header, voxels) = read(path, check_cube)?;
    Ok(Map {
        side: header.size[0],
        pixel_size_angstrom: header.pixel_size_angstrom.unwrap_or(1.0),
        voxels,
    })
}

/// Like [`read_map`], for a box of any shape. x is the fastest axis.
pub fn read_volume(path: &Path) -> Result<(MapHeader, Vec<f32>)> {
    read(path, check_box)
}

/// The width of the map that [`read_map`] would give, from its header alone.
pub fn map_side(path: &Path) -> Result<usize> {
    Ok(open(&Input::open(path)?, check_cube)?.0.columns)
}

impl MapHeader {
    /// Reads the header of a map of any shape, and no voxel.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(open(&Input::open(path)?, check_box)?.1)
    }
}

type CheckShape = fn([usize; 3]) -> Result<()>;

fn read(path: &Path, check_shape: CheckShape) -> Result<(MapHeader, Vec<f32>)> {
    let input = Input::open(path)?;
    let (layout, header, mut stream) = open(&input, check_shape)?;
    let voxels = read_voxels(&layout, header.size, &mut stream, path)?;
    // A gzip checksum comes last. Writers leave little or nothing between the voxels and it.
    io::copy(&mut stream.take(1 << 20), &mut io::sink())
        .map_err(|error| unreadable(path, error))?;
    input.check_unchanged()?;
    Ok((header, voxels))
}

/// A map's checked layout, and its bytes from the start of the header.
fn open(input: &Input, check_shape: CheckShape) -> Result<(Layout, MapHeader, impl Read + '_)> {
    let (path, file) = (&input.path, BufReader::new(&input.file));
    let is_packed = input.head(GZIP.len())? == GZIP;
    let mut stream: Box<dyn Read> = if is_packed {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut head = Vec::new();
    let read = stream
        .by_ref()
        .take(HEADER_BYTES as u64)
        .read_to_end(&mut head);
    read.map_err(|error| unreadable(path, error))?;
    let layout = parse_layout(&head, path)?;
    let check_size = if is_packed {
        check_unpacked
    } else {
        check_whole
    };
    let header = header_of(&head, &layout);
    ensure!(
        layout.content != Content::Images,
        "{}: the file holds 2D images, not a map",
        path.display()
    );
    check_shape(header.size)
        .and_then(|()| check_size(&layout, input.len))
        .at(|| path)?;
    Ok((layout, header, Cursor::new(head).chain(stream)))
}

fn header_of(head: &[u8], layout: &Layout) -> MapHeader {
    let mut header = MapHeader {
        pixel_size_angstrom: layout.pixel_size_angstrom,
        ..MapHeader::default()
    };
    let stored = [layout.columns, layout.rows, layout.sections as usize];
    for (axis, length) in layout.axes.into_iter().zip(stored) {
        header.size[axis] = length;
    }
    match head.first_chunk().and_then(spider::parse_header) {
        Some(_) => header.labels = spider::labels(head),
        None => {
            (header.origin, header.labels) = (mrc::origin(head, layout), mrc::labels(head, layout))
        }
    }
    header
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => fault!("the file is truncated").at(path),
        _ => cannot("read", path, error),
    }
}

fn read_voxels(
    layout: &Layout,
    [width, height, depth]: [usize; 3],
    stream: &mut impl Read,
    path: &Path,
) -> Result<Vec<f32>> {
    let failed = |error| unreadable(path, error);
    let mut voxels: Vec<f32> = zeros(width * height * depth, "voxels").at(|| path)?;
    io::copy(&mut stream.by_ref().take(layout.offset), &mut io::sink()).map_err(failed)?;

    let [column_step, row_step, section_step] =
        layout.axes.map(|axis| [1, width, width * height][axis]);
    let mut stored = vec![0; layout.section_bytes() as usize];
    let mut plane = vec![0f32; layout.columns * layout.rows];
    for section in 0..layout.sections as usize {
        stream.read_exact(&mut stored).map_err(failed)?;
        layout.decode(&stored, bytemuck::cast_slice_mut(&mut plane));
        for (row, values) in plane.chunks(layout.columns).enumerate() {
            let start = section * section_step + row * row_step;
            for (voxel, value) in voxels[start..].iter_mut().step_by(column_step).zip(values) {
                *voxel = *value;
            }
        }
    }
    if let Some(at) = voxels.iter().position(|voxel| !voxel.is_finite()) {
        let (x, y, z) = (at % width, at / width % height, at / (width * height));
        bail!(
            "{}: voxel ({x}, {y}, {z}) is NaN or infinite",
            path.display()
        );
    }
    // IMOD stores a mask's 0 and 1 as -128 and -127. Other programs may keep its flag, and mean
    // small numbers as they stand.
    let is_offset = (layout.sample, layout.bytes) == (Sample::I8, ByteSign::FlaggedByImod);
    if is_offset && voxels.iter().any(|&voxel| voxel < 0.0) {
        voxels.iter_mut().for_each(|voxel| *voxel += 128.0);
    }
    Ok(voxels)
}

fn check_cube([x, y, z]: [usize; 3]) -> Result<()> {
    ensure!(
        x == y && y == z,
        "the map is {x} x {y} x {z} voxels, but must be a cube"
    );
    ensure!(
        (2..=MAX_SIDE).contains(&x),
        OverLimit,
        "the map is {x} voxels wide; the limits are 2 and {MAX_SIDE}"
    );
    Ok(())
}

fn check_box([x, y, z]: [usize; 3]) -> Result<()> {
    ensure!(
        [x, y, z]
            .iter()
            .all(|length| (1..=MAX_SIDE).contains(length)),
        OverLimit,
        "the map is {x} x {y} x {z} voxels; the limits are 1 and {MAX_SIDE}"
    );
    Ok(())
}

fn check_whole(layout: &Layout, file_bytes: u64) -> Result<()> {
    let (held, sections) = (layout.sections_within(file_bytes), layout.sections);
    ensure!(
        held == sections,
        "the file is truncated: it holds {held} of its {sections} sections"
    );
    Ok(())
}

fn check_unpacked(layout: &Layout, file_bytes: u64) -> Result<()> {
    let bytes = layout.offset_of(layout.sections);
    ensure!(
        bytes <= MAX_UNPACKED_BYTES,
        OverLimit,
        "the map unpacks to {bytes} bytes; the limit is {} GiB, so unpack it first",
        MAX_UNPACKED_BYTES >> 30
    );
    ensure!(
        bytes / MAX_COMPRESSION_RATIO <= file_bytes,
        "the file is truncated: it is too short to unpack to the {bytes} bytes that its header claims"
    );
    Ok(())
}
