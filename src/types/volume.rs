//! Three-dimensional buffers: layers of rows, which have the device's pitch in both twins.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::ImageView;
use super::pitched::{Grid, pitched_field, row_mut};
use crate::field::DeviceVolume;
use crate::schema::Size;
use crate::twin::Edit;
use crate::{Error, Result};

/// A volume in ordinary memory: `depth` layers of `height` rows of `width` voxels.
///
/// As a field of a mirror its rows get the pitch that the device wants. A kernel reads it as
/// `volume(x, y, z)`, or through a [texture](crate::Mirrored::texture).
///
/// ```
/// # use cumirror::*;
/// # let context = Context::host();
/// let volume = Volume::new(2, 1, 3, vec![1u8, 2, 3, 4, 5, 6])?;
/// let twin = Mirrored::new(&context, &volume)?;
/// assert_eq!(twin.host()?.row(0, 2), Some(&[5, 6][..]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume<T> {
    size: Size,
    /// Exactly as many as `size` has.
    voxels: Vec<T>,
}

impl<T> Volume<T> {
    /// A volume in which voxel `(x, y, z)` is `voxels[(z * height + y) * width + x]`.
    pub fn new(width: usize, height: usize, depth: usize, voxels: Vec<T>) -> Result<Self> {
        let size = checked(Size::new(width, height, depth), voxels.len())?;
        Ok(Self { size, voxels })
    }

    /// The voxels in a row.
    pub fn width(&self) -> usize {
        self.size.width
    }

    /// The rows in a layer.
    pub fn height(&self) -> usize {
        self.size.height
    }

    /// The number of layers.
    pub fn depth(&self) -> usize {
        self.size.depth
    }

    /// Row `y` of layer `z`, if there is one.
    pub fn row(&self, y: usize, z: usize) -> Option<&[T]> {
        let start = row_number(self.size, y, z)? * self.size.width;
        Some(&self.voxels[start..][..self.size.width])
    }

    /// Row `y` of layer `z`, if there is one.
    pub fn row_mut(&mut self, y: usize, z: usize) -> Option<&mut [T]> {
        let start = row_number(self.size, y, z)? * self.size.width;
        Some(&mut self.voxels[start..][..self.size.width])
    }

    /// All the voxels, in the order of [`new`](Self::new).
    pub fn voxels(&self) -> &[T] {
        &self.voxels
    }

    /// All the voxels, in the order of [`new`](Self::new).
    pub fn voxels_mut(&mut self) -> &mut [T] {
        &mut self.voxels
    }

    /// The storage.
    pub fn into_voxels(self) -> Vec<T> {
        self.voxels
    }
}

impl<T> Default for Volume<T> {
    fn default() -> Self {
        Self {
            size: Size::default(),
            voxels: Vec::new(),
        }
    }
}

fn checked(size: Size, len: usize) -> Result<Size> {
    let Size {
        width,
        height,
        depth,
    } = size;
    if height
        .checked_mul(depth)
        .and_then(|rows| rows.checked_mul(width))
        != Some(len)
    {
        return Err(Error::invalid_argument(format!(
            "{len} voxels do not make a volume of {width} x {height} x {depth}"
        )));
    }
    Ok(size)
}

fn row_number(size: Size, y: usize, z: usize) -> Option<usize> {
    (y < size.height && z < size.depth).then(|| z * size.height + y)
}

/// A borrowed volume: that of the pinned twin, or what an [`Adapter`](crate::Adapter) shows.
pub struct VolumeView<'a, T>(Grid<'a, T>);

impl<'a, T: Pod> VolumeView<'a, T> {
    /// Voxels in the order of [`Volume::new`].
    pub fn new(width: usize, height: usize, depth: usize, voxels: &'a [T]) -> Result<Self> {
        Ok(Self(Grid::new(
            checked(Size::new(width, height, depth), voxels.len())?,
            width,
            voxels,
        )))
    }

    /// The voxels in a row.
    pub fn width(&self) -> usize {
        self.0.size().width
    }

    /// The rows in a layer.
    pub fn height(&self) -> usize {
        self.0.size().height
    }

    /// The number of layers.
    pub fn depth(&self) -> usize {
        self.0.size().depth
    }

    /// Layer `z`, if there is one.
    pub fn layer(&self, z: usize) -> Option<ImageView<'a, T>> {
        (z < self.depth()).then(|| ImageView(self.0.layer(z)))
    }

    /// Row `y` of layer `z`, if there is one.
    pub fn row(&self, y: usize, z: usize) -> Option<&'a [T]> {
        Some(self.0.row(row_number(self.0.size(), y, z)?))
    }

    /// All the rows, layer by layer, without their padding.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &'a [T]> + use<'a, T> {
        self.0.rows()
    }
}

impl<T> Clone for VolumeView<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for VolumeView<'_, T> {}

impl<T: Pod + fmt::Debug> fmt::Debug for VolumeView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries((0..).map_while(|z| self.layer(z)))
            .finish()
    }
}

/// An editable volume of the pinned twin.
pub struct VolumeViewMut<'a, T>(Edit<'a>, PhantomData<&'a mut [T]>);

impl<T: Pod> VolumeViewMut<'_, T> {
    /// The volume as it is now.
    pub fn view(&self) -> VolumeView<'_, T> {
        VolumeView(Grid::of(self.0.buffer.extent, self.0.bytes()))
    }

    /// Row `y` of layer `z`, if there is one. It alone is marked as changed.
    pub fn row_mut(&mut self, y: usize, z: usize) -> Option<&mut [T]> {
        row_number(self.0.buffer.extent.size(), y, z).map(|row| row_mut(&mut self.0, row))
    }

    /// Sets the size, to be filled in place.
    /// The voxels are zero, or whatever the buffer held there before.
    pub fn set_size(&mut self, width: usize, height: usize, depth: usize) -> Result<()> {
        self.0.replace(Size::new(width, height, depth))
    }

    /// Replaces the volume by voxels in the order of [`Volume::new`].
    pub fn assign(
        &mut self,
        width: usize,
        height: usize,
        depth: usize,
        voxels: &[T],
    ) -> Result<()> {
        VolumeView::new(width, height, depth, voxels)?
            .0
            .assign_to(&mut self.0)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for VolumeViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl<T: Pod> Volume<T> {
    fn grid(&self) -> Grid<'_, T> {
        Grid::new(self.size, self.size.width, &self.voxels)
    }

    fn copy_from(&mut self, grid: Grid<'_, T>) {
        self.size = grid.size();
        self.voxels
            .resize(self.size.width * grid.rows().len(), T::zeroed());
        grid.copy_to(&mut self.voxels, self.size.width);
    }
}

pitched_field!(Volume, axes: 3, DeviceVolume, VolumeView, VolumeViewMut);
