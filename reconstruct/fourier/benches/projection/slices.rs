//! What the peer does: between a volume's spectrum and those of its images, with no FFT.
//!
//! A call works out and uploads its views' coefficients, and clears its output.

use cumirror::{DeviceOnly, LaunchShape, Mirrored, Stream};
use cumirror_fourier::Engine;
use cumirror_kernels::maths::bounds::BRICK_SLACK;
use cumirror_kernels::projection::cube::{crop_map, fold_cube, pad_map};
use cumirror_kernels::projection::slices::{
    SLICE_BRICK_SIDE, SLICE_THREADS, spread_slices, take_slices,
};
use cumirror_kernels::*;

use crate::case::Case;
use crate::{BATCHES, Result, rate};

fn disc(plane: Plane) -> Tables {
    let nyquist = plane.side / 2;
    let span = |ky: i32| {
        let last = (nyquist * nyquist - ky * ky - 1)
            .checked_isqrt()
            .unwrap_or(-1);
        Span {
            first: -last.max(0),
            last,
        }
    };
    Tables {
        plane,
        spans: (-nyquist..=nyquist).map(span).collect(),
        ..Tables::default()
    }
}

fn upload(case: &Case, batch: &mut Mirrored<Batch>, stream: &Stream) -> Result<()> {
    let (host, side) = (batch.host_mut()?, case.map.side as f32);
    let (mut slices, mut treatments) = (host.views, host.treatments);
    for ((slice, treatment), view) in slices
        .iter_mut()
        .zip(treatments.iter_mut())
        .zip(&case.views)
    {
        let axes = view.rotation.transpose();
        *slice = View {
            x_step: (2.0 * axes.x_axis).into(),
            y_step: (2.0 * axes.y_axis).into(),
            x_dual: (0.5 * axes.x_axis).into(),
            y_dual: (0.5 * axes.y_axis).into(),
            normal: axes.z_axis.into(),
            image: view.image,
            ..View::default()
        };
        treatment.shift = view.shift_pixels.map(|shift| 1.0 - 2.0 * shift / side);
    }
    Ok(batch.copy_to_device(stream)?)
}

/// Forward and back, for each size of batch. The FFTs around them serve only to check the results.
pub fn rates(engine: &Engine, case: &Case) -> Result<Vec<[f64; 2]>> {
    let context = engine.contexts().next().ok_or("no GPU")?;
    let (stream, side) = (&context.stream()?, case.map.side);
    let cufft = Cufft::load(context.device(), &Default::default())?;
    let (plane, grid) = (
        Plane {
            side: side as i32,
            margin: 0,
        },
        Grid {
            radius: side as i32,
        },
    );
    let (tables, bricks) = (
        Mirrored::new(context, &disc(plane))?,
        Mirrored::new(context, &slice_bricks(grid, BATCHES[0]))?,
    );
    let per_brick = LaunchShape::new(bricks.host()?.len() as u32, SLICE_THREADS);
    let rows_per_view =
        (3_f32.sqrt() * (SLICE_BRICK_SIDE as f32 + 2.0 * BRICK_SLACK) / 2.0) as u32 + 1;
    let zeros = || {
        let points = DeviceOnly::new(4 * side * side * (side + 1));
        Mirrored::new(
            context,
            &Cube {
                shape: CubeShape {
                    side: 2 * side as i32,
                    grid,
                },
                points,
            },
        )
    };
    let per_voxel = per_point([side; 3], [32, 8, 1]);
    let sections = |start| Address {
        start,
        bytes: side.pow(3) * size_of::<f32>(),
    };
    let transform = |kind, cube: &mut Mirrored<Cube>| -> Result<()> {
        let mut plan = FftPlan::new(cufft, stream, kind, 3, 2 * side, 1)?;
        // SAFETY: `zeros` made the cube the size of its transform in place, and it is lent here.
        stream.with_device((cube,), |(cube,)| unsafe {
            plan.execute(cube.points.address(), cube.points.address())
        })??;
        Ok(stream.synchronize()?)
    };

    let (mut cube, mut volume) = (zeros()?, Mirrored::new(context, &case.map.voxels)?);
    // SAFETY: the whole map is lent, and the cube is twice as wide.
    stream.with_device((&volume,), |(map,)| unsafe {
        let mut cube = cube.parts();
        pad_map(
            stream,
            per_voxel,
            &mut cube.points,
            &cube.shape,
            sections(map.address()),
            [side, 0],
        )
    })??;
    transform(FftKind::Forward, &mut cube)?;

    let measure = |views: usize| {
        let batch = Batch {
            treatments: vec![Treatment::default(); views],
            views: vec![View::default(); views],
        };
        let mut batch = Mirrored::new(context, &batch)?;
        let mut spectra = Mirrored::new(context, &DeviceOnly::new(views * plane.spectrum_len()))?;
        let slice = |spectra: &mut Mirrored<DeviceOnly<Complex>>| {
            upload(case, &mut batch, stream)?;
            spectra.zero_on_device(|spectra| spectra, stream)?;
            // SAFETY: view `i` names image `i` of `spectra`, and the disc stops short of Nyquist.
            Ok(unsafe {
                take_slices::<false>(
                    stream,
                    per_brick,
                    spectra,
                    &cube,
                    &bricks,
                    &tables,
                    &batch,
                    rows_per_view,
                )
            }?)
        };
        let forward = rate(views, &mut spectra, slice, Mirrored::wait)?;

        let mut images = Mirrored::new(context, &vec![0.0_f32; views * side * side])?;
        let plan = |kind| FftPlan::new(cufft, stream, kind, 2, side, views);
        let (mut to_images, mut to_spectra) = (plan(FftKind::Inverse)?, plan(FftKind::Forward)?);
        // SAFETY: both plans are for these many images and spectra, which are lent.
        stream.with_device((&mut spectra, &mut images), |(spectra, images)| unsafe {
            to_images.execute(spectra.address(), images.address())?;
            to_spectra.execute(images.address(), spectra.address())
        })??;

        let mut sums = zeros()?;
        let spread = |sums: &mut Mirrored<Cube>| {
            upload(case, &mut batch, stream)?;
            sums.zero_on_device(|sums| sums.points, stream)?;
            let mut sums = sums.parts();
            // SAFETY: as for `take_slices`.
            Ok(unsafe {
                spread_slices(
                    stream,
                    per_brick,
                    &mut sums.points,
                    &sums.shape,
                    &spectra,
                    &bricks,
                    &tables,
                    &batch,
                    rows_per_view,
                )
            }?)
        };
        let back = rate(views, &mut sums, spread, Mirrored::wait)?;

        let mut folded = sums.parts();
        // SAFETY: `zeros` made the cube.
        unsafe {
            fold_cube(
                stream,
                per_image(4 * side * side, 2),
                &mut folded.points,
                &folded.shape,
            )
        }?;
        transform(FftKind::Inverse, &mut sums)?;
        // SAFETY: as for `pad_map`.
        stream.with_device((&mut volume,), |(map,)| unsafe {
            let sums = sums.parts();
            crop_map(
                stream,
                per_voxel,
                sections(map.address()),
                &sums.points,
                &sums.shape,
                [side, 0],
            )
        })??;
        images.copy_to_host(stream)?;
        volume.copy_to_host(stream)?;
        case.check(images.host()?, volume.host()?)?;
        Ok([forward, back])
    };
    BATCHES.into_iter().map(measure).collect()
}
