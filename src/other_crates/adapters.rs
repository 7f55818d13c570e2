//! The types of ndarray, nalgebra and image, each behind a feature of that name. They use only the
//! public [`Adapter`](crate::Adapter).

#![cfg(any(feature = "ndarray", feature = "nalgebra", feature = "image"))]

use bytemuck::Pod;

use crate::field::choice::Known;
use crate::field::marker::With;
use crate::field::{Field, Own};
use crate::gpu::__private::{By, Composite, ViewLayout};
use crate::gpu::view::Viewed;
use crate::types::Adapter;
use crate::types::role::CanHaveRole;
use crate::{__forward, View};

/// The adapter of all these types.
pub enum Builtin {}

/// Lets a type be mirrored by its adapter without an attribute.
macro_rules! without_attribute {
    ([$($generics:tt)*] $type:ty) => {
        __forward!(unsafe impl[$($generics)*] $type: Own => With<Builtin> where);
        crate::field::item::blank_by_default!([$($generics)*] $type: Own;);

        impl<$($generics)*> Known for $type {
            type How = Own;
        }

        impl<$($generics)*> CanHaveRole<Own> for $type where Self: Field<Own> {}

        // A generic struct needs this impl of its fields, though the GPU's build lacks these crates.
        // SAFETY: its unsupported layout keeps it from every kernel written in Rust.
        unsafe impl<$($generics)*, M> Viewed<By<M>> for $type where Self: 'static {
            type Class = Composite;
            type Stored = ();
            type Ref<'a> = ();
            type Mut<'a> = ();
            type Columns = ();

            const VIEW_LAYOUT: &'static ViewLayout = ViewLayout::UNSUPPORTED;
        }
    };
}

#[cfg(any(feature = "ndarray", feature = "nalgebra"))]
fn misshapen(len: usize, shape: &[u64], strides: &[u64]) -> String {
    format!("{len} elements, which do not suit the shape {shape:?} and the strides {strides:?}")
}

#[cfg(feature = "ndarray")]
mod arrays {
    use ndarray::{Array, ArrayD, ArrayView, Dim, Dimension, IxDyn, ShapeBuilder};

    use super::*;
    use crate::{DynArray, DynArrayView, NdArray, NdArrayView};

    /// Shows an array's elements, and an array with their shape and strides. They are copied only if
    /// they have gaps, or run backwards. A stride is then negative only where it is never used.
    fn show<T: Pod, D: Dimension, R>(
        array: &Array<T, D>,
        put: impl FnOnce(&[T], &[usize], &[isize]) -> R,
    ) -> R {
        match array
            .as_slice_memory_order()
            .filter(|_| array.strides().iter().all(|&step| step >= 0))
        {
            Some(data) => put(data, array.shape(), array.strides()),
            None => {
                let packed = array.as_standard_layout();
                put(
                    packed.as_slice().unwrap_or_default(),
                    packed.shape(),
                    packed.strides(),
                )
            }
        }
    }

    fn assign<T: Pod, D: Dimension>(
        array: &mut Array<T, D>,
        data: &[T],
        shape: &[u64],
        strides: &[u64],
    ) -> Result<(), String> {
        let dimension = |lengths: &[u64]| {
            D::from_dimension(&IxDyn(
                &lengths.iter().map(|&n| n as usize).collect::<Vec<_>>(),
            ))
        };
        let layout = dimension(shape)
            .zip(dimension(strides))
            .filter(|_| shape.len() == strides.len());
        let view = layout
            .and_then(|(shape, strides)| ArrayView::from_shape(shape.strides(strides), data).ok());
        // ndarray would also take strides that overlap, or that it reads as negative.
        let is_packed = |view: &ArrayView<'_, T, D>| {
            view.is_empty()
                || view.as_slice_memory_order().is_some() && view.as_ptr() == data.as_ptr()
        };
        let view = view
            .filter(|view| view.len() == data.len() && is_packed(view))
            .ok_or_else(|| misshapen(data.len(), shape, strides))?;
        if array.shape() == view.shape() {
            array.assign(&view);
        } else {
            *array = view.to_owned();
        }
        Ok(())
    }

    impl<T: Pod, const N: usize> Adapter<Array<T, Dim<[usize; N]>>> for Builtin
    where
        Dim<[usize; N]>: Dimension,
    {
        type As = NdArray<T, N>;

        fn store<R>(
            array: &Array<T, Dim<[usize; N]>>,
            put: impl FnOnce(View<'_, Self::As>) -> R,
        ) -> R {
            show(array, |data, shape, strides| {
                let (shape, strides) = (
                    std::array::from_fn(|axis| shape[axis] as u64),
                    std::array::from_fn(|axis| strides[axis].max(0) as u64),
                );
                put(NdArrayView {
                    data,
                    shape,
                    strides,
                })
            })
        }

        fn load(
            array: &mut Array<T, Dim<[usize; N]>>,
            view: View<'_, Self::As>,
        ) -> Result<(), String> {
            assign(array, view.data, &view.shape, &view.strides)
        }
    }

    impl<T: Pod> Adapter<ArrayD<T>> for Builtin {
        type As = DynArray<T>;

        fn store<R>(array: &ArrayD<T>, put: impl FnOnce(View<'_, Self::As>) -> R) -> R {
            show(array, |data, shape, strides| {
                let shape: Vec<_> = shape.iter().map(|&len| len as u64).collect();
                let strides: Vec<_> = strides.iter().map(|&step| step.max(0) as u64).collect();
                put(DynArrayView {
                    data,
                    shape: &shape,
                    strides: &strides,
                })
            })
        }

        fn load(array: &mut ArrayD<T>, view: View<'_, Self::As>) -> Result<(), String> {
            assign(array, view.data, view.shape, view.strides)
        }
    }

    without_attribute!([T, const N: usize] Array<T, Dim<[usize; N]>>);
    without_attribute!([T] ArrayD<T>);
}

/// Matrices of a fixed size are `Pod`, and need none of this.
#[cfg(feature = "nalgebra")]
mod matrices {
    use nalgebra::{Dim, Matrix, RawStorage, VecStorage};

    use super::*;
    use crate::{NdArray, NdArrayView};

    type Dynamic<T, R, C> = Matrix<T, R, C, VecStorage<T, R, C>>;

    impl<T: Pod, R: Dim, C: Dim> Adapter<Dynamic<T, R, C>> for Builtin
    where
        VecStorage<T, R, C>: RawStorage<T, R, C>,
    {
        type As = NdArray<T, 2>;

        fn store<Out>(
            matrix: &Dynamic<T, R, C>,
            put: impl FnOnce(View<'_, Self::As>) -> Out,
        ) -> Out {
            let shape = [matrix.nrows() as u64, matrix.ncols() as u64];
            put(NdArrayView {
                data: matrix.data.as_slice(),
                shape,
                strides: [1, shape[0]],
            })
        }

        fn load(
            matrix: &mut Dynamic<T, R, C>,
            NdArrayView {
                data,
                shape,
                strides,
            }: View<'_, Self::As>,
        ) -> Result<(), String> {
            let [rows, columns] = shape.map(|len| len as usize);
            let fits = R::try_to_usize().is_none_or(|fixed| fixed == rows)
                && C::try_to_usize().is_none_or(|fixed| fixed == columns);
            if !fits || rows.checked_mul(columns) != Some(data.len()) || strides != [1, shape[0]] {
                return Err(misshapen(data.len(), &shape, &strides));
            } else if matrix.shape() == (rows, columns) {
                matrix.data.as_mut_slice().copy_from_slice(data);
            } else {
                matrix.data =
                    VecStorage::new(R::from_usize(rows), C::from_usize(columns), data.to_vec());
            }
            Ok(())
        }
    }

    without_attribute!([T, R: Dim, C: Dim] Dynamic<T, R, C>);
}

#[cfg(feature = "image")]
mod images {
    use image::{ImageBuffer, Luma, LumaA, Pixel, Rgb, Rgba};

    use super::*;
    use crate::{Image, ImageView};

    macro_rules! pixels {
        ($($pixel:ident as $stand_in:ty),*) => {$(
            impl<T: Pod> Adapter<ImageBuffer<$pixel<T>, Vec<T>>> for Builtin
            where
                $pixel<T>: Pixel<Subpixel = T>,
            {
                type As = Image<$stand_in>;

                fn store<R>(image: &ImageBuffer<$pixel<T>, Vec<T>>, put: impl FnOnce(View<'_, Self::As>) -> R) -> R {
                    let (width, height) = (image.width() as usize, image.height() as usize);
                    let samples = &image.as_raw()[..width * height * usize::from(<$pixel<T>>::CHANNEL_COUNT)];
                    put(ImageView::new(width, height, width, bytemuck::cast_slice(samples)).expect("these are all its pixels"))
                }

                fn load(image: &mut ImageBuffer<$pixel<T>, Vec<T>>, view: View<'_, Self::As>) -> Result<(), String> {
                    let too_large = || format!("an image of {} x {}, which is too large", view.width(), view.height());
                    let size = u32::try_from(view.width()).ok().zip(u32::try_from(view.height()).ok());
                    let (width, height) = size.ok_or_else(too_large)?;
                    let empty = ImageBuffer::from_raw(0, 0, Vec::new()).ok_or_else(too_large)?;
                    let mut samples = std::mem::replace(image, empty).into_raw();
                    samples.clear();
                    view.rows().for_each(|row| samples.extend_from_slice(bytemuck::cast_slice(row)));
                    *image = ImageBuffer::from_raw(width, height, samples).ok_or_else(too_large)?;
                    Ok(())
                }
            }
        )*};
    }

    pixels!(Luma as T, LumaA as [T; 2], Rgb as [T; 3], Rgba as [T; 4]);
    without_attribute!([P: Pixel, T] ImageBuffer<P, Vec<T>>);
}
