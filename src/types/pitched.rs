//! What images and volumes share: rows that have the device's pitch in both twins. An image is one layer.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use crate::Result;
use crate::backend::{Op, Transfer};
use crate::field::bytes::{bytes_of, bytes_of_mut, elements, elements_mut};
use crate::schema::{Extent, Kind, Layout, Size};
use crate::staging::{self, DisjointSlice};
use crate::twin::{Contents, Edit, Sink, Source};

/// The kind of images, which have two axes, and of volumes, which have three.
pub(super) struct Pitched(pub usize);

impl Kind for Pitched {
    fn noun(&self) -> &'static str {
        if self.0 == 2 { "an image" } else { "a volume" }
    }

    fn template(&self) -> Option<&'static str> {
        Some(if self.0 == 2 { "Image" } else { "Volume" })
    }

    fn axes(&self) -> usize {
        self.0
    }

    fn row_bytes(&self, layout: &Layout, width: usize) -> Option<usize> {
        width
            .checked_mul(layout.element_bytes)?
            .checked_next_multiple_of(layout.align)
    }

    fn runs(
        &self,
        _: &Layout,
        extent: Extent,
        rows: Range<usize>,
        each: &mut dyn FnMut(Range<usize>),
    ) {
        each(rows.start * extent.pitch_bytes..rows.end * extent.pitch_bytes);
    }

    fn describe(&self, _: &Layout, extent: Extent, address: usize, put: &mut dyn FnMut(&[usize])) {
        put(&[address, extent.width, extent.height, extent.depth][..=self.0]);
        put(&[extent.pitch_bytes]);
    }

    fn transfer(&self, layout: &Layout, extent: Extent, transfer: Transfer) -> Op {
        let (row_bytes, pitch) = (extent.width * layout.element_bytes, extent.pitch_bytes);
        // A linear copy is the faster one, unless much of it would be padding.
        if pitch - row_bytes <= pitch / 32 {
            return Op::Transfer(transfer);
        }
        Op::Transfer(Transfer {
            bytes: row_bytes,
            rows: transfer.bytes / pitch,
            to_pitch: pitch,
            from_pitch: pitch,
            ..transfer
        })
    }
}

/// Borrowed rows of `T`, in layers.
pub(super) struct Grid<'a, T> {
    /// Holds every row of `extent`, the last perhaps without its padding.
    bytes: &'a [u8],
    extent: Extent,
    element: PhantomData<&'a [T]>,
}

impl<T> Clone for Grid<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Grid<'_, T> {}

impl<'a, T: Pod> Grid<'a, T> {
    pub fn of(extent: Extent, bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            extent,
            element: PhantomData,
        }
    }

    /// The rows that start `stride` apart in `elements`, which holds them all.
    pub fn new(size: Size, stride: usize, elements: &'a [T]) -> Self {
        if size.width == 0 || size_of::<T>() == 0 {
            let aligned: &[T] = &[];
            // SAFETY: there are no bytes, and the pointer is not null.
            return Self::of(Extent::new(size, 0), unsafe {
                std::slice::from_raw_parts(aligned.as_ptr().cast(), 0)
            });
        }
        Self::of(
            Extent::new(size, stride.saturating_mul(size_of::<T>())),
            bytes_of(elements),
        )
    }

    pub fn size(&self) -> Size {
        self.extent.size()
    }

    /// The row with this number, counted through the layers.
    pub fn row(&self, row: usize) -> &'a [T] {
        elements(
            &self.bytes[row * self.extent.pitch_bytes..],
            self.extent.width,
        )
    }

    pub fn rows(self) -> impl ExactSizeIterator<Item = &'a [T]> {
        (0..self.extent.rows()).map(move |row| self.row(row))
    }

    pub fn layer(&self, z: usize) -> Self {
        let layer = Extent {
            depth: 1,
            ..self.extent
        };
        Self::of(layer, &self.bytes[z * layer.bytes()..])
    }

    /// Copies the rows to where they start `stride` apart.
    pub fn copy_to(self, to: &mut [T], stride: usize) {
        let (row_bytes, stride) = (
            self.extent.width * size_of::<T>(),
            stride.saturating_mul(size_of::<T>()),
        );
        let (to, from, pitch) = (
            DisjointSlice::new(bytes_of_mut(to)),
            self.bytes,
            self.extent.pitch_bytes,
        );
        staging::for_units(
            if row_bytes == 0 {
                0
            } else {
                self.extent.rows()
            },
            row_bytes,
            |rows| {
                rows.for_each(|row| {
                    // SAFETY: each row is given to one call, and the stride keeps them apart.
                    unsafe { to.range(row * stride..row * stride + row_bytes) }
                        .copy_from_slice(&from[row * pitch..][..row_bytes])
                });
            },
        );
    }

    fn with_contents<R>(self, take: impl FnOnce(Contents<'_>) -> R) -> R {
        let (from, stride, row_bytes) = (
            self.bytes,
            self.extent.pitch_bytes,
            self.extent.width * size_of::<T>(),
        );
        let copy = if from.len() < staging::PARALLEL_BYTES {
            <[u8]>::copy_from_slice
        } else {
            staging::copy_uncached
        };
        take(Contents::Encode(&|_, rows, to| {
            let pitch = to.len() / rows.len();
            for (row, to) in rows.zip(to.chunks_exact_mut(pitch)) {
                let (pixels, padding) = to.split_at_mut(row_bytes);
                copy(pixels, &from[row * stride..][..row_bytes]);
                padding.fill(0);
            }
        }))
    }

    pub fn visit(self, sink: &mut impl Sink) {
        self.with_contents(|contents| sink.buffer(Some(Source::new(self.size(), contents))));
    }

    pub fn assign_to(self, edit: &mut Edit<'_>) -> Result<()> {
        self.with_contents(|contents| edit.assign(self.size(), contents))
    }
}

/// A row that the buffer has, which alone now counts as changed.
pub(super) fn row_mut<'e, T: Pod>(edit: &'e mut Edit<'_>, row: usize) -> &'e mut [T] {
    let Extent {
        width, pitch_bytes, ..
    } = edit.buffer.extent;
    elements_mut(
        edit.bytes_mut(row * pitch_bytes..(row + 1) * pitch_bytes),
        width,
    )
}

/// Makes a field of a type that has the methods `grid` and `copy_from`, and whose view is a [`Grid`].
macro_rules! pitched_field {
    ($type:ident, axes: $axes:literal, $device:ident, $view:ident, $view_mut:ident) => {
        const _: () = {
            use $crate::field::{AsPod, Field, Own, Single};
            use $crate::schema::Schema;
            use $crate::twin::{Editor, Reader, Sink};
            use $crate::types::StandIn;
            use $crate::types::optional::Optional;
            use $crate::types::pitched::Pitched;
            use $crate::{FieldPart, ImagePart, ReadOnly};

            // SAFETY: it is one pitched buffer, whose descriptor has so many axes.
            unsafe impl<T: Pod> Field<Own> for $type<T> {
                type Device = $device<T>;
                type View<'a> = $view<'a, T>;
                type ViewMut<'a> = $view_mut<'a, T>;
                type Element = T;
                type Class = Single;

                const SCHEMA: &'static Schema = &Schema::buffer::<Self, $device<T>>(
                    &Pitched($axes),
                    <T as Field<AsPod>>::SCHEMA,
                );

                $crate::__one_part!(Own, ImagePart<T>, FieldPart<'static, Self, Own>, |part| {
                    ImagePart::new(part)
                });

                fn visit(&self, _offset: usize, sink: &mut impl Sink) {
                    self.grid().visit(sink);
                }

                fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<$view<'a, T>> {
                    reader
                        .buffer(|_, _, _| Ok(()))
                        .map(|(extent, bytes)| $view(Grid::of(extent, bytes)))
                }

                fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> $view_mut<'a, T> {
                    $view_mut(editor.buffer(), PhantomData)
                }

                fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
                    <Self as Field<Own>>::view(reader, offset).map(|view| self.copy_from(view.0))
                }
            }

            // SAFETY: the view is reported as the type itself is.
            unsafe impl<T: Pod> StandIn for $type<T> {
                fn visit_view(view: Self::View<'_>, _offset: usize, sink: &mut impl Sink) {
                    view.0.visit(sink);
                }
            }

            impl<T: Pod> Optional<Own> for $type<T> {
                fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
                    &mut view.0
                }
            }

    $crate::field::item::blank_by_default!([T] $type<T>: Own;);

            impl<T: Pod> FieldPart<'_, $type<T>, Own> {
                /// The width, the height and the depth. Nothing crosses the bus.
                pub fn size(&self) -> [usize; 3] {
                    self.handle.size()
                }

                /// Some rows of an image, or some layers of a volume, to read. They are checked when used.
                pub fn range(
                    &self,
                    range: impl std::ops::RangeBounds<usize>,
                ) -> ReadOnly<FieldPart<'_, $type<T>, Own>> {
                    ReadOnly::new(FieldPart::new(self.handle.narrow(range, $axes == 3)))
                }

                /// The same, to write. They keep their size.
                pub fn range_mut(
                    &mut self,
                    range: impl std::ops::RangeBounds<usize>,
                ) -> FieldPart<'_, $type<T>, Own> {
                    FieldPart::new(self.handle.narrow(range, $axes == 3))
                }
            }
        };
    };
}
pub(super) use pitched_field;
