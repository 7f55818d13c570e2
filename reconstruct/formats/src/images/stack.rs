//! Stacks of particle images, and reading their pixels.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use cumirror_fourier::{Encoding, StackShape};
use serde::{Deserialize, Serialize};

use super::detect::parse_layout;
use super::layout::{ByteOrder, Content, HEADER_BYTES, Layout, Sample};
use crate::error::{Result, bail, ensure};
use crate::files::{Identity, Input, Stamp, cannot, changed};
use crate::limits::MAX_SIDE;

/// Files that one reader keeps open. 64 readers then stay well under a limit of 256.
const OPEN_FILES: usize = 2;

/// A file of square images whose header has been read. It is not kept open, and reading it
/// fails once the file has changed in any way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    /// Where the file was found.
    #[serde(with = "crate::files::any_path")]
    pub path: PathBuf,
    /// The width of the images, in pixels.
    pub side: usize,
    /// How many whole images the file holds.
    pub images: u32,
    layout: Layout,
    stamp: Stamp,
}

impl Stack {
    /// Reads the header of an MRC or Spider file.
    pub fn open(path: &Path) -> Result<Self> {
        let input = Input::open(path)?;
        let layout = parse_layout(&input.head(HEADER_BYTES)?, path)?;
        let (shown, width, height) = (path.display(), layout.columns, layout.rows);
        ensure!(
            layout.content != Content::Volume,
            Unsupported,
            "{shown} is a 3D volume; subtomograms are not supported"
        );
        ensure!(
            width == height,
            "{shown}: the images are {width} x {height} pixels, but must be square"
        );
        ensure!(
            (2..=MAX_SIDE).contains(&width),
            OverLimit,
            "{shown}: the images are {width} pixels wide; the limits are 2 and {MAX_SIDE}"
        );
        Ok(Self {
            side: width,
            images: layout.sections_within(input.len),
            path: input.path,
            layout,
            stamp: input.stamp,
        })
    }

    /// The size, count and encoding of the images, as an engine takes them.
    pub fn shape(&self) -> StackShape {
        StackShape {
            side: self.side,
            images: self.images,
            encoding: self.encoding(),
        }
    }

    /// The number of images that the header claims. A truncated file holds fewer.
    pub(crate) fn claimed_images(&self) -> u32 {
        self.layout.sections
    }

    pub(crate) fn identity(&self) -> Identity {
        self.stamp.identity
    }

    pub(crate) fn is_guessed_unsigned(&self) -> bool {
        self.layout.is_guessed_unsigned()
    }

    /// What a read delivers: half floats stay as they are, and all else becomes `f32`.
    pub fn encoding(&self) -> Encoding {
        self.layout.encoding()
    }

    /// The size of one image as a read delivers it.
    pub fn image_bytes(&self) -> usize {
        self.shape().image_bytes()
    }

    /// The header's pixel size, which is often a placeholder.
    pub fn pixel_size_angstrom(&self) -> Option<f64> {
        self.layout.pixel_size_angstrom
    }

    /// Fails unless the file holds this image. `None` stands for the file's only image.
    pub(crate) fn check_image(&self, image: Option<u32>) -> Result<()> {
        let (shown, held, claimed) = (self.path.display(), self.images, self.layout.sections);
        let number = u64::from(image.unwrap_or(0)) + 1;
        if image.is_none() && claimed as usize == self.side {
            bail!(
                Unsupported,
                "{shown} is a 3D volume; subtomograms are not supported"
            );
        } else if image.is_none() && claimed > 1 {
            bail!("{shown} holds {claimed} images, but the row does not say which (NUMBER@FILE)");
        } else if number > claimed.into() {
            bail!("there is no image {number} in {shown}, which holds {held}");
        } else if number > held.into() {
            bail!(
                "there is no image {number} in {shown}, which is truncated: it holds {held} of its {claimed} images"
            );
        }
        Ok(())
    }
}

/// Reads pixels. Each thread has its own, which keeps its latest files open.
#[derive(Default)]
pub struct StackReader {
    /// The most recently used first.
    open: Vec<Input>,
    /// Integer pixels on their way to `f32`.
    stored: Vec<u8>,
}

impl StackReader {
    /// A reader with no file open.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fills `out` with consecutive images from `first`, in the stack's [`Stack::encoding`].
    ///
    /// Floats in an MRC file go straight from the kernel into `out`, in one call.
    pub fn read(&mut self, stack: &Stack, first: u32, out: &mut [u8]) -> Result<()> {
        let (layout, image_bytes) = (&stack.layout, stack.image_bytes());
        let count = out.len() / image_bytes;
        ensure!(
            out.len() == count * image_bytes,
            "{} bytes are no whole number of images of {image_bytes}",
            out.len()
        );
        if count == 0 {
            return Ok(());
        }
        stack.check_image(Some(first.saturating_add(count as u32 - 1)))?;
        self.bring_to_front(stack)?;
        let input = &self.open[0];
        let is_float = matches!(layout.sample, Sample::F32 | Sample::F16);
        let images_a_read = if is_float && layout.gap == 0 {
            count
        } else {
            1
        };
        for (image, out) in (first..).zip(out.chunks_mut(images_a_read * image_bytes)) {
            if is_float {
                read_images(input, layout, image, out)?;
                if layout.order == ByteOrder::Swapped {
                    swap_bytes(stack.encoding(), out);
                }
            } else {
                self.stored.resize(layout.section_bytes() as usize, 0);
                read_images(input, layout, image, &mut self.stored)?;
                layout.decode(&self.stored, out);
            }
        }
        input.check_unchanged()
    }

    fn bring_to_front(&mut self, stack: &Stack) -> Result<()> {
        let is_wanted = |input: &Input| {
            input.path.as_os_str() == stack.path.as_os_str() && input.stamp.is_like(stack.stamp)
        };
        match self.open.iter().position(is_wanted) {
            Some(index) => self.open[..=index].rotate_right(1),
            None => {
                self.open.truncate(OPEN_FILES - 1);
                self.open
                    .insert(0, Input::reopen(&stack.path, stack.stamp)?);
            }
        }
        Ok(())
    }
}

fn read_images(input: &Input, layout: &Layout, first: u32, out: &mut [u8]) -> Result<()> {
    match input.file.read_exact_at(out, layout.offset_of(first)) {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            let lost = layout
                .sections_within(input.file.metadata()?.len())
                .max(first)
                + 1;
            Err(changed(
                &input.path,
                format!("shrank during the run: image {lost} is no longer there"),
            ))
        }
        Err(error) => Err(cannot("read the images of", &input.path, error)),
    }
}

pub(super) fn swap_bytes(encoding: Encoding, pixels: &mut [u8]) {
    fn swap<const N: usize>(pixels: &mut [u8]) {
        pixels
            .as_chunks_mut::<N>()
            .0
            .iter_mut()
            .for_each(|pixel| pixel.reverse());
    }
    match encoding {
        Encoding::F32 => swap::<4>(pixels),
        Encoding::F16 => swap::<2>(pixels),
    }
}
