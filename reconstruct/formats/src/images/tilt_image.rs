//! The images of a tilt series, which are large and of any shape, and reading their rows.

use std::io::{ErrorKind, IoSliceMut};
use std::path::{Path, PathBuf};

use cumirror_fourier::Encoding;
use serde::{Deserialize, Serialize};

use super::detect::parse_layout;
use super::layout::{ByteOrder, HEADER_BYTES, Layout, Sample};
use super::stack::swap_bytes;
use crate::error::{Result, ensure};
use crate::files::{Input, Stamp, cannot, changed};
use crate::limits::MAX_TILT_SIDE;

/// The most buffers that Linux fills in one call.
const ROWS_A_READ: usize = 1024;

/// A file of such images whose header has been read. Like a stack, it is not kept open.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct TiltImageFile {
    #[serde(with = "crate::files::any_path")]
    pub path: PathBuf,
    layout: Layout,
    stamp: Stamp,
}

impl TiltImageFile {
    pub fn open(path: &Path) -> Result<Self> {
        let input = Input::open(path)?;
        let layout = parse_layout(&input.head(HEADER_BYTES)?, path)?;
        let (shown, width, height) = (path.display(), layout.columns, layout.rows);
        ensure!(
            width.max(height) <= MAX_TILT_SIDE,
            OverLimit,
            "{shown}: the images are {width} x {height} pixels; the limit is {MAX_TILT_SIDE}"
        );
        let (held, claimed) = (layout.sections_within(input.len), layout.sections);
        ensure!(
            held == claimed,
            "{shown} is truncated: it holds {held} of its {claimed} images"
        );
        Ok(Self {
            path: input.path,
            layout,
            stamp: input.stamp,
        })
    }

    pub fn count(&self) -> u32 {
        self.layout.sections
    }

    /// Width and height.
    pub fn size(&self) -> [usize; 2] {
        [self.layout.columns, self.layout.rows]
    }

    pub fn encoding(&self) -> Encoding {
        self.layout.encoding()
    }

    pub fn is_guessed_unsigned(&self) -> bool {
        self.layout.is_guessed_unsigned()
    }

    /// Fills `rows` from `first_row` of one image. Floats go straight from the kernel into them.
    pub fn read_rows(&self, image: u32, first_row: usize, rows: &mut [&mut [u8]]) -> Result<()> {
        let layout = &self.layout;
        let row_bytes = layout.columns * self.encoding().bytes_per_pixel();
        ensure!(
            first_row.saturating_add(rows.len()) <= layout.rows
                && rows.iter().all(|row| row.len() == row_bytes),
            "{} has no such rows",
            self.path.display()
        );
        let input = Input::reopen(&self.path, self.stamp)?;
        let stored_bytes = layout.columns * layout.sample.bytes();
        let offset = layout.offset_of(image) + (first_row * stored_bytes) as u64;
        if matches!(layout.sample, Sample::F32 | Sample::F16) {
            scatter(&input, offset, rows)?;
            if layout.order == ByteOrder::Swapped {
                (rows.iter_mut()).for_each(|row| swap_bytes(self.encoding(), row));
            }
        } else {
            let mut stored = vec![0; rows.len() * stored_bytes];
            input.read_at(offset, &mut stored)?;
            for (stored, row) in stored.chunks(stored_bytes).zip(rows) {
                layout.decode(stored, row);
            }
        }
        input.check_unchanged()
    }
}

/// Reads consecutive bytes into rows that lie apart.
fn scatter(input: &Input, mut offset: u64, rows: &mut [&mut [u8]]) -> Result<()> {
    let mut buffers = Vec::from_iter(rows.iter_mut().map(|row| IoSliceMut::new(row)));
    for mut left in buffers.chunks_mut(ROWS_A_READ) {
        while !left.is_empty() {
            match rustix::io::preadv(&input.file, left, offset) {
                Ok(0) => return Err(changed(&input.path, "shrank during the run")),
                Ok(bytes) => {
                    offset += bytes as u64;
                    IoSliceMut::advance_slices(&mut left, bytes);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(cannot("read the images of", &input.path, error.into())),
            }
        }
    }
    Ok(())
}
