//! Images and volumes, whose rows lie a pitch apart.

use std::marker::PhantomData;
use std::ops::Index;

use bytemuck::Pod;

use super::Viewed;
use super::buffer::Buffer;
use super::class::Single;
use super::layout::{Descriptor, ViewLayout};
use super::marker::By;
use crate::{Image, Volume};

/// An [`Image`]. `image[(x, y)]` is a pixel.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ImageRef<'a, T> {
    data: *const T,
    width: usize,
    height: usize,
    pitch_bytes: usize,
    pixels: PhantomData<&'a T>,
}

/// A [`Volume`]. `volume[(x, y, z)]` is a voxel.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VolumeRef<'a, T> {
    data: *const T,
    width: usize,
    height: usize,
    depth: usize,
    pitch_bytes: usize,
    voxels: PhantomData<&'a T>,
}

/// # Safety
///
/// `row` is one of the rows that start at `data`, which may be read for `'a`.
#[inline(always)]
unsafe fn row<'a, T>(data: *const T, row: usize, width: usize, pitch_bytes: usize) -> &'a [T] {
    let data = data.cast_mut().wrapping_byte_add(row * pitch_bytes);
    // SAFETY: the row is within the buffer, or empty.
    unsafe { &*Buffer { data, len: width }.elements() }
}

/// # Safety
///
/// As for [`row`], and the row has this element.
#[inline(always)]
unsafe fn element<'a, T>(data: *const T, x: usize, row: usize, pitch_bytes: usize) -> &'a T {
    let data = crate::gpu::hardware::in_global_memory(data.cast_mut());
    // SAFETY: the element is within the buffer.
    unsafe { &*data.byte_add(row * pitch_bytes).add(x) }
}

impl<'a, T> ImageRef<'a, T> {
    /// The pixels in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    /// A row, if there is one.
    #[inline(always)]
    pub fn row(&self, y: usize) -> Option<&'a [T]> {
        // SAFETY: the row exists.
        (y < self.height).then(|| unsafe { row(self.data, y, self.width, self.pitch_bytes) })
    }

    /// A pixel, if there is one.
    #[inline(always)]
    pub fn get(&self, x: usize, y: usize) -> Option<&'a T> {
        let exists = (x < self.width) & (y < self.height);
        // SAFETY: the pixel exists.
        exists.then(|| unsafe { element(self.data, x, y, self.pitch_bytes) })
    }
}

impl<'a, T> VolumeRef<'a, T> {
    /// The voxels in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The rows in a layer.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    /// The number of layers.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// A row, if there is one.
    #[inline(always)]
    pub fn row(&self, y: usize, z: usize) -> Option<&'a [T]> {
        let exists = y < self.height && z < self.depth;
        // SAFETY: the row exists.
        exists.then(|| unsafe { row(self.data, z * self.height + y, self.width, self.pitch_bytes) })
    }

    /// A voxel, if there is one.
    #[inline(always)]
    pub fn get(&self, x: usize, y: usize, z: usize) -> Option<&'a T> {
        let exists = (x < self.width) & (y < self.height) & (z < self.depth);
        // SAFETY: the voxel exists.
        exists.then(|| unsafe { element(self.data, x, z * self.height + y, self.pitch_bytes) })
    }
}

macro_rules! pitched {
    ($($type:ident $view:ident $words:literal ($($axis:ident: $index:ty),*);)*) => {$(
        impl<T> Index<($($index),*)> for $view<'_, T> {
            type Output = T;

            #[inline(always)]
            #[track_caller]
            fn index(&self, ($($axis),*): ($($index),*)) -> &T {
                let Some(element) = self.get($($axis),*) else {
                    panic!(concat!("index out of the bounds of the `", stringify!($type), "`"))
                };
                element
            }
        }

        // SAFETY: it is stored as its view is laid out.
        unsafe impl<T: Pod, M> Viewed<By<M>> for $type<T> {
            type Class = Single;
            type Stored = [usize; $words];
            type Ref<'a> = $view<'a, T>;
            type Mut<'a> = $view<'a, T>;
            type Columns = ();

            const VIEW_LAYOUT: &'static ViewLayout =
                &ViewLayout::buffer::<Self::Stored>(Descriptor::$type, &ViewLayout::bytes::<T>());

            #[inline(always)]
            unsafe fn borrow<'a>(at: *const Self::Stored) -> Self::Ref<'a> {
                // SAFETY: the caller lets it be read.
                unsafe { *at.cast() }
            }

            #[inline(always)]
            unsafe fn borrow_mut<'a>(at: *mut Self::Stored) -> Self::Mut<'a> {
                // SAFETY: the caller lets it be read.
                unsafe { *at.cast() }
            }
        }
    )*};
}

pitched! {
    Image ImageRef 4 (x: usize, y: usize);
    Volume VolumeRef 5 (x: usize, y: usize, z: usize);
}
