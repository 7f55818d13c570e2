//! The arrays, matrices and images of ndarray, nalgebra and image.

use cumirror::{CudaHeader, ErrorKind, Mirror, Mirrored, Module, NdArrayDevice, Result};
use image::{ImageBuffer, Luma, Rgb, RgbImage, Rgba};
use nalgebra::{DMatrix, DVector, Matrix3, Matrix3xX, Point3, UnitQuaternion, Vector3};
use ndarray::{Array, Array1, Array2, Array3, ArrayD, IxDyn, ShapeBuilder, s};

use super::kernels::{self, one, with_closures};
use super::{check_no_extra_copy, check_round_trips, through_device};
use crate::rig::{Rig, assert_refused};

#[derive(Clone, Debug, Mirror, PartialEq)]
pub struct Studio {
    array: Array2<f32>,
    tensor: ArrayD<i32>,
    matrix: DMatrix<f32>,
    turn: Matrix3<f32>,
    origin: Point3<f32>,
    attitude: UnitQuaternion<f32>,
    points: Vec<Vector3<f32>>,
    #[mirror(input)]
    photo: RgbImage,
    grey: ImageBuffer<Luma<u16>, Vec<u16>>,
}

cumirror::kernel! {
    pub struct Paint = fn paint(studio: &mut Studio);
    pub struct Reshape = fn reshape(studio: *mut Studio, field: u32, rows: u64, step: u64);
}

pub fn header() -> CudaHeader {
    CudaHeader::new()
        .with_kernel::<Paint>()
        .with_kernel::<Reshape>()
        .native_types()
}

with_closures! {
    "crates.ptx";
    paint: Paint |studio| {
        for NdArrayDevice { data, shape, strides } in [studio.array, studio.matrix] {
            for (i, j) in (0..shape[0]).flat_map(|i| (0..shape[1]).map(move |j| (i, j))) {
                data.as_mut_slice()[(i * strides[0] + j * strides[1]) as usize] += (10 * i + j) as f32;
            }
        }
        let axes = studio.tensor.shape.as_slice().iter().zip(studio.tensor.strides.as_slice());
        studio.tensor.data.as_mut_slice()[axes.map(|(len, step)| (len - 1) * step).sum::<u64>() as usize] = -1;
        studio.points.as_mut_slice().iter_mut().for_each(|point| *point = studio.turn * *point + studio.origin.coords);
        for (photo, grey) in (0..).map_while(|y| studio.photo.row(y).zip(studio.grey.row(y))) {
            for (grey, [red, _, blue]) in grey.as_mut_slice().iter_mut().zip(photo.as_slice()) {
                *grey = u16::from(*red) + u16::from(*blue);
            }
        }
    }
    reshape: Reshape |studio, field, rows, step| {
        let studio = &mut *studio.as_ptr();
        match field {
            0 => (studio.array.shape[0], studio.array.strides[0]) = (rows, step),
            1 => (studio.matrix.shape[0], studio.matrix.strides[0]) = (rows, step),
            _ => (studio.tensor.shape.as_mut_slice()[0], studio.tensor.strides.as_mut_slice()[0]) = (rows, step),
        }
    }
}

fn counted(rows: usize, columns: usize) -> Array2<f32> {
    Array::from_shape_fn((rows, columns), |(i, j)| (1000 * i + 100 * j) as f32)
}

fn tensor(shape: &[usize]) -> ArrayD<i32> {
    Array::from_shape_vec(
        IxDyn(shape),
        (0..shape.iter().product::<usize>() as i32).collect(),
    )
    .unwrap()
}

fn studio(array: Array2<f32>) -> Studio {
    Studio {
        array,
        tensor: tensor(&[2, 3, 4]),
        matrix: DMatrix::zeros(2, 3),
        turn: Matrix3::new(0.0, -1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 2.0),
        origin: Point3::new(10.0, 20.0, 30.0),
        attitude: UnitQuaternion::identity(),
        points: vec![Vector3::new(1.0, 2.0, 3.0)],
        photo: RgbImage::from_fn(5, 3, |x, y| Rgb([200 + x as u8, 0, 100 * y as u8])),
        grey: ImageBuffer::new(5, 3),
    }
}

on_both! {
    fn an_array_goes_anywhere(rig) {
        check_everywhere!(rig, Array2<f32>, counted(2, 3), counted(4, 1).reversed_axes());
    }

    fn an_array_of_any_number_of_axes_goes_anywhere(rig) {
        check_everywhere!(rig, ArrayD<i32>, tensor(&[2, 1, 3]), tensor(&[]));
    }

    fn a_matrix_goes_anywhere(rig) {
        check_everywhere!(rig, DMatrix<f64>, DMatrix::from_fn(2, 3, |i, j| (10 * i + j) as f64), DMatrix::zeros(0, 2));
    }

    fn generic_structs_hold_them_and_images_come_back(rig) {
        type Picture = ImageBuffer<Rgba<f32>, Vec<f32>>;
        #[derive(Clone, Debug, Mirror, PartialEq)]
        struct Net<T: bytemuck::Pod + Default + Send + Sync + nalgebra::Scalar> {
            layers: Vec<Array2<T>>, bias: Option<Array1<T>>, vectors: Vec<DVector<T>>, corners: Matrix3xX<T>,
            fixed: (u8, Vector3<f32>), picture: Picture, pictures: [RgbImage; 2], pair: (u8, RgbImage),
        }
        let net = |n: usize| Net {
            layers: vec![counted(n, 2); n],
            bias: (n > 2).then(|| Array1::ones(n)),
            vectors: vec![DVector::repeat(n, 0.5)],
            corners: Matrix3xX::from_fn(n, |i, j| (i + 3 * j) as f32),
            fixed: (1, Vector3::repeat(n as f32)),
            picture: Picture::from_fn(n as u32, 2, |x, y| Rgba([x as f32, y as f32, 0.5, 1.0])),
            pictures: [RgbImage::new(0, n as u32), RgbImage::from_pixel(1, n as u32, Rgb([1, 2, 3]))],
            pair: (2, RgbImage::new(n as u32, 0)),
        };
        check_round_trips(rig, &net(3), &net(2))?;
    }

    fn a_kernel_indexes_an_array_in_any_layout(rig) {
        let by_columns = Array::from_shape_fn((3, 2).f(), |(i, j)| (i + 7 * j) as f32);
        for array in [
            counted(3, 4), by_columns, counted(0, 4), counted(6, 6).slice_move(s![1..3, ..]),
            counted(6, 6).slice_move(s![1..;2, 2..5]), counted(3, 4).slice_move(s![..;-1, ..]), counted(1, 4).slice_move(s![..;-1, ..]),
        ] {
            let mut expected = studio(array);
            let mut mirror = Mirrored::new(&rig.context, &expected)?;
            // SAFETY: the images have one size, and the tensor is not empty.
            unsafe { paint(rig)?.launch(one(), &rig.streams[0], &mut mirror) }?;
            expected.array.indexed_iter_mut().for_each(|((i, j), element)| *element += (10 * i + j) as f32);
            expected.tensor[[1, 2, 3]] = -1;
            expected.matrix = DMatrix::from_fn(2, 3, |i, j| (10 * i + j) as f32);
            expected.points[0] = Vector3::new(8.0, 21.0, 36.0);
            expected.grey = ImageBuffer::from_fn(5, 3, |x, y| Luma([(200 + x + 100 * y) as u16]));
            assert_eq!(mirror.to_value()?, expected);
        }
    }

    fn views_and_parts_show_the_elements_in_their_own_order(rig) {
        let mut mirror = rig.resident(&studio(counted(2, 2).reversed_axes()));
        let view = mirror.host()?;
        assert_eq!((view.array.data, view.array.strides), (&[0.0, 100.0, 1000.0, 1100.0][..], [1, 2]));
        assert_eq!((view.matrix.shape, view.tensor.shape, view.photo.row(1).unwrap()[4]), ([2, 3], &[2, 3, 4][..], [204, 0, 100]));
        mirror.host_mut()?.grey.row_mut(2).unwrap()[4] = 9;
        let mut f = mirror.parts();
        f.matrix.set(DMatrix::repeat(4, 1, 1.0))?;
        // SAFETY: both have four elements.
        unsafe { kernels::axpy(rig)?.launch(one(), &rig.streams[0], &mut f.matrix.parts().data, &f.array.parts().data, 2.0) }?;
        assert_eq!(f.matrix.get()?, DMatrix::from_column_slice(4, 1, &[1.0, 201.0, 2001.0, 2201.0]));
        assert_eq!(through_device(rig, &mirror, &studio(counted(1, 1)))?.grey[(4, 2)], Luma([9]));
    }

    fn copy_into_uses_an_arrays_memory_again(rig) {
        let mut value = studio(Array2::zeros((2, 3).f()));
        let places = (value.array.as_ptr(), value.matrix.as_ptr(), value.grey.as_ptr());
        Mirrored::new(&rig.context, &studio(counted(2, 3)))?.copy_into(&mut value)?;
        assert_eq!(((value.array.as_ptr(), value.matrix.as_ptr(), value.grey.as_ptr()), value.array), (places, counted(2, 3)));
    }

    fn large_ones_are_not_copied_on_the_way(rig) {
        let arrays = (Array2::<f32>::ones((1024, 1024).f()), ArrayD::<u8>::ones(IxDyn(&[2, 1024, 1024])));
        check_no_extra_copy(rig, (arrays, DMatrix::<f32>::zeros(1024, 1024), RgbImage::new(1024, 1024)))?;
    }

    fn a_wrong_shape_from_a_kernel_is_refused(rig) {
        for (field, name) in (0..).zip(["array", "matrix", "tensor"]) {
            for (rows, step) in [(3, 1), (1, 1), (2, 1000), (u64::MAX, 1), (2, 0), (2, 3u64.wrapping_neg())] {
                let mut mirror = Mirrored::new(&rig.context, &studio(counted(2, 3)))?;
                // SAFETY: the tensor has an axis.
                unsafe { reshape(rig)?.launch(one(), &rig.streams[0], &mut mirror, field, rows, step) }?;
                assert_refused(mirror.to_value(), ErrorKind::InvalidValue, name);
                assert_refused(mirror.to_value(), ErrorKind::InvalidValue, "do not suit the shape");
            }
        }
    }

    fn each_can_have_a_role(rig) {
        #[derive(Clone, Debug, Mirror, PartialEq)]
        struct Model {
            #[mirror(resident)] weights: Array3<f32>,
            #[mirror(resident)] tensor: ArrayD<i32>,
            #[mirror(input)] matrix: DMatrix<f32>,
            #[mirror(output)] scores: Array2<f32>,
            #[mirror(output)] picture: RgbImage,
        }
        let model = Model {
            weights: Array3::ones((2, 3, 4)), tensor: tensor(&[5, 2]), matrix: DMatrix::identity(2, 2),
            scores: counted(2, 3), picture: RgbImage::from_pixel(2, 2, Rgb([1, 2, 3])),
        };
        let mirror = rig.resident(&model);
        assert_eq!((mirror.host()?.weights.len(), mirror.host()?.tensor.len()), (24, 10));
        assert_eq!(mirror.to_value()?, Model { scores: Array2::zeros((2, 3)), picture: RgbImage::new(2, 2), ..model });
    }
}

#[test]
fn a_rust_kernel_takes_their_stand_ins() -> Result<()> {
    use cumirror::gpu::{Sum, kernel};
    use cumirror::{Image, NdArray};

    #[kernel]
    fn corners(total: Sum<f32>, array: &NdArray<f32, 2>, photo: &Image<[u8; 3]>) {
        let last = (0..2).map(|axis| (array.shape[axis] - 1) * array.strides[axis]);
        total.add(array.data[last.sum::<u64>() as usize] + f32::from(photo[(4, 2)][0]));
    }

    let rig = Rig::host();
    let mut twin = Mirrored::new(&rig.context, &studio(counted(2, 3)))?;
    let (mut f, mut total) = (twin.parts(), Mirrored::new(&rig.context, &0.0f32)?);
    corners(
        &rig.streams[0],
        1,
        &mut total,
        &f.array.parts(),
        &f.photo.parts(),
    )?;
    assert_eq!(total.host()?, 1200.0 + 204.0);
    Ok(())
}

#[rustversion::attr(
    not(stable(1.95)),
    ignore = "the recorded message is that of Rust 1.95"
)]
#[test]
fn a_rust_kernel_that_takes_them_directly_is_refused_with_the_remedy() {
    trybuild::TestCases::new().compile_fail("tests/library/foreign/kernel_takes_an_array.rs");
}
