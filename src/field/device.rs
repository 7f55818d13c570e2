//! What a kernel receives in place of a buffer.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::schema::{Descriptor, IsDescriptor};

/// An address on the device. The host may follow it only on the host back end, within a kernel.
#[repr(transparent)]
pub struct DevicePointer<T>(u64, PhantomData<fn() -> T>);

impl<T> DevicePointer<T> {
    /// The address, as the driver's `CUdeviceptr`.
    pub fn address(self) -> u64 {
        self.0
    }

    /// The address, as the pointer that libraries such as cuFFT take.
    pub fn as_ptr(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0 as usize)
    }
}

/// A buffer on the device: `cumirror::Buffer<T>` in the generated header.
#[repr(C)]
pub struct DeviceSlice<T> {
    data: DevicePointer<T>,
    len: u64,
}

impl<T> DeviceSlice<T> {
    /// The address of the first element, as the driver's `CUdeviceptr`; 0 for an absent buffer.
    pub fn address(self) -> u64 {
        self.data.address()
    }

    /// That address, as the pointer that libraries such as cuFFT take.
    pub fn as_ptr(self) -> *mut T {
        self.data.as_ptr()
    }

    /// The number of elements.
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there are none, as in an absent buffer.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The elements, for a [closure kernel](crate::Kernel::from_fn) to read.
    ///
    /// # Safety
    ///
    /// Only the closure that was given this buffer may call this, and only until it returns.
    /// Nothing writes the elements meanwhile.
    pub unsafe fn as_slice<'a>(self) -> &'a [T] {
        if self.is_empty() {
            &[]
        } else {
            // SAFETY: the launch keeps the buffer allocated while the closure runs, and the closure
            // keeps writers away. On the host back end the address is an ordinary one.
            unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len()) }
        }
    }

    /// The elements, for a [closure kernel](crate::Kernel::from_fn) to write.
    ///
    /// # Safety
    ///
    /// As for [`as_slice`](Self::as_slice). The mirror was passed as `&mut`, and no other reference
    /// to the elements exists.
    pub unsafe fn as_mut_slice<'a>(self) -> &'a mut [T] {
        if self.is_empty() {
            &mut []
        } else {
            // SAFETY: the launch keeps the buffer allocated while the closure runs, and the closure
            // holds no other reference to it.
            unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.len()) }
        }
    }
}

/// An image on the device: `cumirror::Image<T>` in the generated header.
#[repr(C)]
pub struct DeviceImage<T> {
    data: DevicePointer<T>,
    width: u64,
    height: u64,
    pitch_bytes: u64,
}

impl<T> DeviceImage<T> {
    /// The address of the first row, as the driver's `CUdeviceptr`; 0 for an absent image.
    pub fn address(self) -> u64 {
        self.data.address()
    }

    /// The pixels in a row.
    pub fn width(self) -> usize {
        self.width as usize
    }

    /// The number of rows.
    pub fn height(self) -> usize {
        self.height as usize
    }

    /// The distance between the starts of rows.
    pub fn pitch_bytes(self) -> usize {
        self.pitch_bytes as usize
    }

    /// Row `y`, if there is one.
    pub fn row(self, y: usize) -> Option<DeviceSlice<T>> {
        let start = || DevicePointer(self.address() + y as u64 * self.pitch_bytes, PhantomData);
        (y < self.height()).then(|| DeviceSlice {
            data: start(),
            len: self.width,
        })
    }
}

/// A volume on the device: `cumirror::Volume<T>` in the generated header.
#[repr(C)]
pub struct DeviceVolume<T> {
    data: DevicePointer<T>,
    width: u64,
    height: u64,
    depth: u64,
    pitch_bytes: u64,
}

impl<T> DeviceVolume<T> {
    /// The address of the first row, as the driver's `CUdeviceptr`; 0 for an absent volume.
    pub fn address(self) -> u64 {
        self.data.address()
    }

    /// The voxels in a row.
    pub fn width(self) -> usize {
        self.width as usize
    }

    /// The rows in a layer.
    pub fn height(self) -> usize {
        self.height as usize
    }

    /// The number of layers.
    pub fn depth(self) -> usize {
        self.depth as usize
    }

    /// The distance between the starts of rows, also from one layer's last to the next one's first.
    pub fn pitch_bytes(self) -> usize {
        self.pitch_bytes as usize
    }

    /// Layer `z`, if there is one.
    pub fn layer(self, z: usize) -> Option<DeviceImage<T>> {
        let start = || self.address() + z as u64 * self.height * self.pitch_bytes;
        (z < self.depth()).then(|| DeviceImage {
            data: DevicePointer(start(), PhantomData),
            width: self.width,
            height: self.height,
            pitch_bytes: self.pitch_bytes,
        })
    }

    /// Row `y` of layer `z`, if there is one.
    pub fn row(self, y: usize, z: usize) -> Option<DeviceSlice<T>> {
        self.layer(z)?.row(y)
    }
}

/// An [`Append`](crate::Append) on the device: `cumirror::Append<T>` in the generated header.
#[repr(C)]
pub struct DeviceAppend<T> {
    data: DevicePointer<T>,
    capacity: u64,
    /// Null where there is no memory at all.
    count: DevicePointer<u64>,
}

impl<T> DeviceAppend<T> {
    /// The address of the first element, as the driver's `CUdeviceptr`; 0 for an absent list.
    pub fn address(self) -> u64 {
        self.data.address()
    }

    /// How many elements there is room for.
    pub fn capacity(self) -> usize {
        self.capacity as usize
    }

    /// Adds an element, or returns false if there is no room. Several threads may push at once.
    ///
    /// # Safety
    ///
    /// Only the [closure kernel](crate::Kernel::from_fn) that was given this list, as `&mut`, may
    /// call this, and only until it returns.
    pub unsafe fn push(self, value: T) -> bool {
        // SAFETY: the launch keeps the count allocated while the closure runs, and until then it is
        // only used atomically. On the host back end the address is an ordinary one.
        let count = unsafe { self.count.as_ptr().cast::<AtomicU64>().as_ref() };
        let index = count.map(|count| count.fetch_add(1, Ordering::Relaxed));
        let Some(index) = index.filter(|&index| index < self.capacity) else {
            return false;
        };
        // SAFETY: the place is within the capacity, and no other push was given its index.
        unsafe { self.data.as_ptr().add(index as usize).write(value) };
        true
    }

    /// What has been pushed, for a [closure kernel](crate::Kernel::from_fn) to read.
    ///
    /// # Safety
    ///
    /// As for [`DeviceSlice::as_slice`], and nothing is pushed meanwhile.
    pub unsafe fn as_slice<'a>(self) -> &'a [T] {
        // SAFETY: the launch keeps the list allocated, and the closure pushes nothing meanwhile. The
        // length is within the capacity.
        unsafe {
            let len = self
                .count
                .as_ptr()
                .as_ref()
                .map_or(0, |&count| count.min(self.capacity));
            DeviceSlice {
                data: self.data,
                len,
            }
            .as_slice()
        }
    }
}

macro_rules! descriptors {
    ($($type:ident $descriptor:ident),*) => {$(
        impl<T> IsDescriptor for $type<T> {
            const DESCRIPTOR: Descriptor = Descriptor::$descriptor;
        }
    )*};
}

descriptors!(DeviceSlice Slice, DeviceImage Image, DeviceVolume Volume, DeviceAppend Append);

macro_rules! handles {
    ($($type:ident { $($shown:ident),* })*) => {$(
        impl<T> Clone for $type<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $type<T> {}

        impl<T> fmt::Debug for $type<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($type))
                    .field("address", &format_args!("{:#x}", self.address()))
                    $(.field(stringify!($shown), &self.$shown))*
                    .finish()
            }
        }

        crate::__device_copy!(unsafe impl[T] $type<T> where);
    )*};
}

handles! {
    DevicePointer {}
    DeviceSlice { len }
    DeviceImage { width, height, pitch_bytes }
    DeviceVolume { width, height, depth, pitch_bytes }
    DeviceAppend { capacity }
}

/// Implements cust's `DeviceCopy` for a device twin, whose crate need not know cust or the feature.
#[cfg(feature = "cuda")]
#[macro_export]
#[doc(hidden)]
macro_rules! __device_copy {
    ($unsafe:ident impl[$($generics:tt)*] $type:ty where $($bounds:tt)*) => {
        // SAFETY: a device twin holds only plain data and device addresses.
        $unsafe impl<$($generics)*> $crate::cust::memory::DeviceCopy for $type where $($bounds)* {}
    };
}

#[cfg(not(feature = "cuda"))]
#[macro_export]
#[doc(hidden)]
macro_rules! __device_copy {
    ($($anything:tt)*) => {};
}
