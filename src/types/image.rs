//! Two-dimensional buffers, whose rows have the device's pitch in both twins.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::pitched::{Grid, pitched_field, row_mut};
use crate::field::DeviceImage;
use crate::field::bytes::elements_mut;
use crate::schema::Size;
use crate::twin::Edit;
use crate::{Error, Result};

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

/// A borrowed image: that of the pinned twin, or what an [`Adapter`](crate::Adapter) shows.
pub struct ImageView<'a, T>(pub(super) Grid<'a, T>);

impl<'a, T: Pod> ImageView<'a, T> {
    /// The rows that start `stride_pixels` apart in `pixels`. The last row needs no padding.
    pub fn new(width: usize, height: usize, stride_pixels: usize, pixels: &'a [T]) -> Result<Self> {
        check_rows(width, height, stride_pixels, pixels.len())?;
        Ok(Self(Grid::new(
            Size::new(width, height, 1),
            stride_pixels,
            pixels,
        )))
    }

    /// The pixels in a row.
    pub fn width(&self) -> usize {
        self.0.size().width
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.0.rows().len()
    }

    /// Row `y`, if there is one.
    pub fn row(&self, y: usize) -> Option<&'a [T]> {
        (y < self.height()).then(|| self.0.row(y))
    }

    /// All the rows, without their padding.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &'a [T]> + use<'a, T> {
        self.0.rows()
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
        ImageView(Grid::of(self.0.buffer.extent, self.0.bytes()))
    }

    /// Row `y`, if there is one. It alone is marked as changed.
    pub fn row_mut(&mut self, y: usize) -> Option<&mut [T]> {
        (y < self.0.buffer.extent.rows()).then(|| row_mut(&mut self.0, y))
    }

    /// All the rows, without their padding, for several threads or one scattering read to fill.
    pub fn rows_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        let extent = self.0.buffer.extent;
        let mut rest = self.0.bytes_mut(0..extent.bytes());
        (0..extent.rows()).map(move |_| {
            let row;
            (row, rest) = std::mem::take(&mut rest).split_at_mut(extent.pitch_bytes);
            elements_mut(row, extent.width)
        })
    }

    /// Sets the size, to be filled in place.
    /// The pixels are zero, or whatever the buffer held there before.
    pub fn set_size(&mut self, width: usize, height: usize) -> Result<()> {
        self.0.replace(Size::new(width, height, 1))
    }

    /// Replaces the image by rows that start `stride_pixels` apart in `pixels`.
    pub fn assign(
        &mut self,
        width: usize,
        height: usize,
        stride_pixels: usize,
        pixels: &[T],
    ) -> Result<()> {
        ImageView::new(width, height, stride_pixels, pixels)?
            .0
            .assign_to(&mut self.0)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for ImageViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl<T: Pod> Image<T> {
    fn grid(&self) -> Grid<'_, T> {
        Grid::new(
            Size::new(self.width, self.height, 1),
            self.stride,
            &self.pixels,
        )
    }

    fn copy_from(&mut self, grid: Grid<'_, T>) {
        // An image of the right size keeps its stride, and whatever lies between its rows.
        let (width, height) = (grid.size().width, grid.rows().len());
        if (self.width, self.height) != (width, height) {
            self.pixels.resize(width * height, T::zeroed());
            (self.width, self.height, self.stride) = (width, height, width);
        }
        grid.copy_to(&mut self.pixels, self.stride);
    }
}

pitched_field!(Image, axes: 2, DeviceImage, ImageView, ImageViewMut);
