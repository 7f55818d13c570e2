//! Two-dimensional buffers, whose rows have the device's pitch in both twins.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::buffer::{bytes_of, elements, elements_mut};
use super::optional::Optional;
use super::{DeviceImage, Edit, Field, Own, Single};
use crate::header::CType;
use crate::twin::{Contents, Editor, Extent, Kind, PartCursor, Plan, Reader, Sink, Size, Source};
use crate::{Error, ImagePart, Result};

/// An image in ordinary memory, with any stride between its rows.
///
/// As a field of a mirror its rows get the pitch that the device wants. A kernel reads it as
/// `image(x, y)`, or through a [texture](crate::Mirrored::texture).
///
/// ```
/// # use cumirror::*;
/// # let context = Context::host();
/// // Two rows of three pixels, which start four pixels apart.
/// let image = Image::with_stride(3, 2, 4, vec![1u8, 2, 3, 0, 4, 5, 6, 0])?;
/// let twin = Mirrored::new(&context, &image)?;
/// assert_eq!(twin.host()?.row(1), Some(&[4, 5, 6][..]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Image<T> {
    width: usize,
    height: usize,
    /// At least `width`, and such that `pixels` holds every row.
    stride: usize,
    pixels: Vec<T>,
}

impl<T> Image<T> {
    /// An image whose rows follow one another in `pixels`, which has exactly that many.
    pub fn new(width: usize, height: usize, pixels: Vec<T>) -> Result<Self> {
        if width.checked_mul(height) != Some(pixels.len()) {
            return Err(Error::invalid_argument(format!(
                "{} pixels do not make an image of {width} x {height}",
                pixels.len()
            )));
        }
        Self::with_stride(width, height, width, pixels)
    }

    /// An image whose rows start `stride_pixels` apart in `pixels`. The last row needs no padding.
    pub fn with_stride(
        width: usize,
        height: usize,
        stride_pixels: usize,
        pixels: Vec<T>,
    ) -> Result<Self> {
        check_rows(width, height, stride_pixels, pixels.len())?;
        Ok(Self {
            width,
            height,
            stride: stride_pixels,
            pixels,
        })
    }

    /// The pixels in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The distance between the starts of rows.
    pub fn stride_pixels(&self) -> usize {
        self.stride
    }

    /// Row `y`, if there is one.
    pub fn row(&self, y: usize) -> Option<&[T]> {
        (y < self.height).then(|| &self.pixels[row_range(y, self.width, self.stride)])
    }

    /// Row `y`, if there is one.
    pub fn row_mut(&mut self, y: usize) -> Option<&mut [T]> {
        (y < self.height).then(|| &mut self.pixels[row_range(y, self.width, self.stride)])
    }

    /// All the rows, without their padding.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[T]> {
        (0..self.height).map(|y| &self.pixels[row_range(y, self.width, self.stride)])
    }

    /// The storage, with its padding.
    pub fn into_pixels(self) -> Vec<T> {
        self.pixels
    }
}

impl<T> Default for Image<T> {
    fn default() -> Self {
        Self {
            width: 0,
            height: 0,
            stride: 0,
            pixels: Vec::new(),
        }
    }
}

/// Images are equal if their pixels are, whatever their strides.
impl<T: PartialEq> PartialEq for Image<T> {
    fn eq(&self, other: &Self) -> bool {
        self.width == other.width && self.rows().eq(other.rows())
    }
}

fn row_range(y: usize, width: usize, stride: usize) -> std::ops::Range<usize> {
    if width == 0 {
        0..0
    } else {
        y * stride..y * stride + width
    }
}

fn check_rows(width: usize, height: usize, stride: usize, len: usize) -> Result<()> {
    if stride < width {
        return Err(Error::invalid_argument(format!(
            "a stride of {stride} pixels is less than the width of {width}"
        )));
    }
    let needed = if width == 0 || height == 0 {
        0
    } else {
        (height as u128 - 1) * stride as u128 + width as u128
    };
    if needed > len as u128 {
        let message = format!(
            "{height} rows of {width} pixels at a stride of {stride} need {needed} pixels, not {len}"
        );
        return Err(Error::invalid_argument(message));
    }
    Ok(())
}

/// An image of the pinned twin.
pub struct ImageView<'a, T> {
    bytes: &'a [u8],
    extent: Extent,
    pixel: PhantomData<&'a [T]>,
}

impl<'a, T: Pod> ImageView<'a, T> {
    pub(super) fn new(bytes: &'a [u8], extent: Extent) -> Self {
        Self {
            bytes,
            extent,
            pixel: PhantomData,
        }
    }

    /// The pixels in a row.
    pub fn width(&self) -> usize {
        self.extent.width
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.extent.rows()
    }

    /// Row `y`, if there is one.
    pub fn row(&self, y: usize) -> Option<&'a [T]> {
        (y < self.height())
            .then(|| elements(&self.bytes[y * self.extent.pitch_bytes..], self.width()))
    }

    /// All the rows, without their padding.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &'a [T]> + use<'a, T> {
        let Self { bytes, extent, .. } = *self;
        (0..extent.rows()).map(move |y| elements(&bytes[y * extent.pitch_bytes..], extent.width))
    }
}

impl<T> Clone for ImageView<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ImageView<'_, T> {}

impl<T: Pod + fmt::Debug> fmt::Debug for ImageView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.rows()).finish()
    }
}

/// An editable image of the pinned twin.
pub struct ImageViewMut<'a, T>(Edit<'a>, PhantomData<&'a mut [T]>);

impl<T: Pod> ImageViewMut<'_, T> {
    /// The image as it is now.
    pub fn view(&self) -> ImageView<'_, T> {
        ImageView::new(self.0.bytes(), self.0.buffer.extent)
    }

    /// Row `y`, if there is one. It alone is marked as changed.
    pub fn row_mut(&mut self, y: usize) -> Option<&mut [T]> {
        let Extent {
            width, pitch_bytes, ..
        } = self.0.buffer.extent;
        (y < self.0.buffer.extent.rows()).then(|| {
            elements_mut(
                self.0
                    .some_bytes_mut(y * pitch_bytes..(y + 1) * pitch_bytes),
                width,
            )
        })
    }

    /// All the rows, without their padding, for several threads or one scattering read to fill.
    pub fn rows_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        let extent = self.0.buffer.extent;
        let mut rest = self.0.bytes_mut();
        (0..extent.rows()).map(move |_| {
            let row;
            (row, rest) = std::mem::take(&mut rest).split_at_mut(extent.pitch_bytes);
            elements_mut(row, extent.width)
        })
    }

    /// Sets the size, to be filled in place, discarding both sides' changes to the old image.
    /// The pixels are zero, or whatever the buffer held there before.
    pub fn set_size(&mut self, width: usize, height: usize) -> Result<()> {
        self.0.replace(width, height)
    }

    /// Replaces the image by rows that start `stride_pixels` apart in `pixels`.
    pub fn assign(
        &mut self,
        width: usize,
        height: usize,
        stride_pixels: usize,
        pixels: &[T],
    ) -> Result<()> {
        check_rows(width, height, stride_pixels, pixels.len())?;
        self.set_size(width, height)?;
        let pitch = self.0.buffer.extent.pitch_bytes;
        for (y, row) in self
            .0
            .bytes_mut()
            .chunks_exact_mut(pitch.max(1))
            .enumerate()
        {
            elements_mut(row, width).copy_from_slice(&pixels[row_range(y, width, stride_pixels)]);
        }
        Ok(())
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for ImageViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

// SAFETY: it is one pitched buffer, whose descriptor is a `DeviceImage`.
unsafe impl<T: Pod> Field<Own> for Image<T> {
    type Device = DeviceImage<T>;
    type View<'a> = ImageView<'a, T>;
    type ViewMut<'a> = ImageViewMut<'a, T>;
    type Parts = ImagePart<T>;
    type Element = T;
    type Class = Single;

    fn plan(plan: &mut Plan, offset: usize) {
        plan.buffer::<T>(offset, Kind::Pitched);
        plan.swappable::<Self>();
    }

    fn visit(&self, _offset: usize, sink: &mut impl Sink) {
        let contents = Contents::Rows(
            bytes_of(&self.pixels),
            self.stride.saturating_mul(size_of::<T>()),
        );
        sink.buffer(Some(Source {
            size: Size::plane(self.width, self.height),
            capacity: self.width,
            contents,
        }));
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<ImageView<'a, T>> {
        let (buffer, bytes) = reader.buffer();
        Ok(ImageView::new(bytes, buffer.extent))
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<ImageViewMut<'a, T>> {
        Ok(ImageViewMut(editor.buffer(), PhantomData))
    }

    fn load(&mut self, view: ImageView<'_, T>) {
        // An image of the right size keeps its stride, and whatever lies between its rows.
        if (self.width, self.height) != (view.width(), view.height()) {
            self.pixels
                .resize(view.width() * view.height(), T::zeroed());
            (self.width, self.height, self.stride) = (view.width(), view.height(), view.width());
        }
        for (y, row) in view.rows().enumerate() {
            self.pixels[row_range(y, self.width, self.stride)].copy_from_slice(row);
        }
    }

    fn parts(cursor: &mut PartCursor) -> ImagePart<T> {
        ImagePart::new(cursor.buffer())
    }

    fn describe(element: CType) -> CType {
        CType::Image(Box::new(element))
    }
}

impl<T: Pod> Optional<Own> for Image<T> {
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
        &mut view.0
    }
}
