//! Projection on a GPU. All of it is queued on the GPU's one working stream.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use cumirror::{DeviceOnly, LaunchShape, Mirrored, Stream};
use cumirror_kernels::maths::interpolation::GRADIENT_TERMS;
use cumirror_kernels::projection::cube::{crop_map, fold_cube, pad_map};
use cumirror_kernels::projection::gradient::sum_gradients;
use cumirror_kernels::projection::slices::{SLICE_THREADS, spread_slices, take_slices};
use cumirror_kernels::{
    Address, Batch, Brick, Complex, Cube, CubeShape, FftKind, Plane, THREADS, Tables, Treatment,
    View as Slice, per_image, per_point, slice_bricks,
};
use rayon::prelude::*;

use super::card::{Gpu, Scratch};
use super::fft::Fft;
use super::staging::{Squares, Staging};
use crate::memory::{Needs, Room};
use crate::model::{Geometry, GradientSums, Projecting, Subtraction};
use crate::threads::FEW_VIEWS;
use crate::{Input, Output, Result, View};

/// A batch has up to this many views and bytes of images: each sweeps the whole cube once.
const BATCH_VIEWS: usize = 4096;
const BATCH_BYTES: usize = 2 << 30;

/// The views in a batch of images with this plane; even, as [`Squares`] needs.
fn batch_views(plane: Plane) -> usize {
    let views = BATCH_BYTES / ((plane.side as usize).pow(2) * size_of::<f32>());
    views.clamp(2, BATCH_VIEWS).next_multiple_of(2)
}

/// The spectra of the largest batch of this many views.
fn spectra(plane: Plane, views: usize) -> Room<Complex> {
    Room::new(views.min(batch_views(plane)) * plane.spectrum_len())
}

fn batches(plane: Plane, views: usize) -> impl Iterator<Item = Range<usize>> {
    let most = batch_views(plane);
    (0..views)
        .step_by(most)
        .map(move |first| first..views.min(first + most))
}

fn zeros(gpu: &Gpu, geometry: &Geometry) -> Result<Mirrored<Cube>> {
    Ok(gpu.upload(&Cube {
        shape: CubeShape {
            side: geometry.cube_side as i32,
            grid: geometry.grid,
        },
        points: DeviceOnly::new(geometry.cube().len),
    })?)
}

/// The FFT plans made so far, by direction, rank, side and batch.
#[derive(Default)]
struct Plans(HashMap<(FftKind, usize, usize, usize), Fft>);

impl Plans {
    fn get(
        &mut self,
        gpu: &Gpu,
        kind: FftKind,
        rank: usize,
        side: usize,
        batch: usize,
    ) -> Result<&mut Fft> {
        Ok(match self.0.entry((kind, rank, side, batch)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(gpu.fft(kind, rank, side, batch)?),
        })
    }

    fn transform(&mut self, gpu: &Gpu, kind: FftKind, cube: &mut Mirrored<Cube>) -> Result<()> {
        let side = cube.host()?.shape.side as usize;
        let plan = self.get(gpu, kind, 3, side, 1)?;
        plan.in_place(&mut cube.parts().points)?;
        // Freeing it waits for the transform, and only other sides have one of any size.
        if !side.is_power_of_two() {
            plan.release_work_area();
        }
        Ok(())
    }
}

/// The coefficients of one batch, on the device.
struct Coefficients {
    batch: Mirrored<Batch>,
    /// The last tables, and what they were copied from.
    tables: Option<(Mirrored<Tables>, Arc<Projecting>)>,
}

impl Coefficients {
    /// Works out the coefficients of `views`: in the current thread pool, unless they are few.
    fn fill(&mut self, projecting: &Projecting, views: &[View]) -> Result<()> {
        self.fill_with(views.len(), |slices, treatments| {
            let set = |(image, ((slice, treatment), view)): (_, ((&mut _, &mut _), _))| {
                (*slice, *treatment) = projecting.coefficients(view, image as u32);
            };
            if views.len() <= FEW_VIEWS {
                let slots = slices.iter_mut().zip(treatments).zip(views);
                slots.enumerate().for_each(set);
            } else {
                let slots = slices.par_iter_mut().zip(treatments).zip(views);
                slots.enumerate().with_min_len(256).for_each(set);
            }
        })
    }

    fn fill_with(
        &mut self,
        views: usize,
        fill: impl FnOnce(&mut [Slice], &mut [Treatment]),
    ) -> Result<()> {
        let mut batch = self.batch.host_mut()?;
        batch.views.set_len(views)?;
        batch.treatments.set_len(views)?;
        fill(&mut batch.views, &mut batch.treatments);
        Ok(())
    }

    /// If `projecting` filled the batch, the result is consistent with any buffer that has a spectrum
    /// for each view.
    fn upload<'a>(&'a mut self, gpu: &Gpu, projecting: &Arc<Projecting>) -> Result<Slicing<'a>> {
        let kept = self
            .tables
            .take()
            .filter(|(_, source)| Arc::ptr_eq(source, projecting));
        let (tables, _) = self.tables.insert(match kept {
            Some(kept) => kept,
            None => (gpu.upload(&projecting.tables)?, projecting.clone()),
        });
        self.batch.copy_to_device(&gpu.stream)?;
        Ok(Slicing {
            tables,
            batch: &self.batch,
            rows_per_view: projecting.rows_per_brick as u32,
        })
    }
}

/// A batch of views, as the kernels that slice read it. Only [`Coefficients::upload`] makes one, so it is
/// consistent with any buffer that has a spectrum for each view.
#[derive(Clone, Copy)]
struct Slicing<'a> {
    tables: &'a Mirrored<Tables>,
    batch: &'a Mirrored<Batch>,
    rows_per_view: u32,
}

/// A map's spectrum on one GPU, which every call names.
pub struct GpuMap {
    geometry: Geometry,
    cube: Mirrored<Cube>,
    bricks: Mirrored<Vec<Brick>>,
}

impl GpuMap {
    /// With the work area of its transform, which cuFFT needs unless the side is a power of two.
    pub fn needs(geometry: &Geometry) -> Needs {
        geometry.cube().on_device() * (1 + usize::from(!geometry.cube_side.is_power_of_two()))
    }

    /// An empty map.
    pub fn new(gpu: &Gpu, geometry: Geometry) -> Result<Self> {
        Ok(Self {
            geometry,
            cube: zeros(gpu, &geometry)?,
            bricks: gpu.upload(&slice_bricks(geometry.grid, BATCH_VIEWS / 2))?,
        })
    }

    /// A block for each brick.
    fn per_brick(&self) -> LaunchShape {
        LaunchShape::new(self.bricks.shared_parts().len() as u32, SLICE_THREADS)
    }

    /// Writes the slices of a batch to the first of `spectra`, or subtracts them.
    fn take_slices<const SUBTRACTS: bool>(
        &self,
        stream: &Stream,
        spectra: &mut Scratch<Complex>,
        slicing: Slicing<'_>,
    ) -> Result<()> {
        let Slicing {
            tables,
            batch,
            rows_per_view,
        } = slicing;
        let len = batch.shared_parts().views.len() * tables.host()?.plane.spectrum_len();
        assert!(len <= spectra.parts().len());
        if !SUBTRACTS {
            spectra.zero_on_device(|spectra| spectra.range(..len), stream)?;
        }
        // SAFETY: there is a spectrum for each view, and `new` made the cube and its bricks.
        Ok(unsafe {
            take_slices::<SUBTRACTS>(
                stream,
                self.per_brick(),
                spectra,
                &self.cube,
                &self.bricks,
                tables,
                batch,
                rows_per_view,
            )
        }?)
    }

    fn sections(&self) -> Squares {
        let side = self.geometry.side;
        Squares {
            side,
            range: 0..side,
        }
    }
}

/// What one call works in, on the GPU of its map. It is kept for the next.
pub struct Workspace {
    /// Where the adjoint sums, once it has been used.
    sums: Option<Mirrored<Cube>>,
    spectra: Scratch<Complex>,
    /// Where the gradients of poses are summed.
    bands: Mirrored<Vec<[f32; GRADIENT_TERMS]>>,
    coefficients: Coefficients,
    plans: Plans,
    staging: Staging,
}

impl Workspace {
    /// It takes memory as calls need it.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            sums: None,
            spectra: gpu.upload(&DeviceOnly::new(0))?,
            bands: gpu.upload(&Vec::new())?,
            coefficients: Coefficients {
                batch: gpu.upload(&Batch::default())?,
                tables: None,
            },
            plans: Plans::default(),
            staging: Staging::new(&gpu.stream)?,
        })
    }

    /// What it takes to pass on images or sections of this side.
    pub fn needs(side: usize) -> Needs {
        Staging::needs(side)
    }

    /// What a call would add to the memory that is held. An adjoint gives its map's geometry.
    pub fn growth(&self, plane: Plane, views: usize, adjoint: Option<&Geometry>) -> Result<Needs> {
        let sums = adjoint
            .filter(|_| self.sums.is_none())
            .map(GpuMap::needs)
            .unwrap_or_default();
        Ok(
            match spectra(plane, views)
                .len
                .saturating_sub(self.spectra.shared_parts().len())
            {
                0 => sums,
                more => {
                    sums + Room::<Complex>::new(more).on_device() + Self::needs(plane.side as usize)
                }
            },
        )
    }

    /// Makes room for the spectra of the largest batch of a call.
    fn reserve(&mut self, gpu: &Gpu, plane: Plane, views: usize) -> Result<()> {
        let len = spectra(plane, views).len;
        if self.spectra.shared_parts().len() < len {
            // The old ones go first, so that both need not fit.
            self.spectra = gpu.upload(&DeviceOnly::new(0))?;
            self.spectra = gpu.upload(&DeviceOnly::new(len))?;
        }
        Ok(())
    }

    pub fn load(&mut self, gpu: &Gpu, map: &mut GpuMap, voxels: Input<'_>) -> Result<()> {
        let (sections, side, cube) = (map.sections(), map.geometry.side, &mut map.cube);
        cube.zero_on_device(|cube| cube.points, &gpu.stream)?;
        self.staging.read(voxels, sections, |address, range| {
            let ((shape, sections), mut cube) =
                (over_sections(address, side, &range), cube.parts());
            // SAFETY: the staging lends these sections, and a geometry's cube holds its map.
            Ok(unsafe {
                pad_map(
                    &gpu.stream,
                    shape,
                    &mut cube.points,
                    &cube.shape,
                    sections,
                    [side, range.start],
                )
            }?)
        })?;
        self.plans.transform(gpu, FftKind::Forward, cube)
    }

    pub fn project(
        &mut self,
        gpu: &Gpu,
        map: &GpuMap,
        projecting: &Arc<Projecting>,
        views: &[View],
        mut images: Output<'_>,
    ) -> Result<()> {
        let (plane, stream) = (projecting.tables.plane, &gpu.stream);
        self.reserve(gpu, plane, views.len())?;
        for range in batches(plane, views.len()) {
            self.coefficients.fill(projecting, &views[range.clone()])?;
            let slicing = self.coefficients.upload(gpu, projecting)?;
            map.take_slices::<false>(stream, &mut self.spectra, slicing)?;
            let (first, side) = (range.start, plane.side as usize);
            self.staging
                .write(&mut images, Squares { side, range }, |images, piece| {
                    let plan = self
                        .plans
                        .get(gpu, FftKind::Inverse, 2, side, piece.len())?;
                    stream.with_device((&mut self.spectra,), |(spectra,)| {
                        // SAFETY: the plan is for the piece, whose images and spectra are both lent.
                        unsafe {
                            plan.execute(
                                spectrum_at(spectra.address(), plane, piece.start - first),
                                images,
                            )
                        }
                    })?
                })?;
        }
        Ok(())
    }

    /// Fills the first spectra, for which there is room, with those of a batch of images.
    fn transform_images(
        &mut self,
        gpu: &Gpu,
        plane: Plane,
        images: Input<'_>,
        range: Range<usize>,
    ) -> Result<()> {
        let stream = &gpu.stream;
        let (first, side) = (range.start, plane.side as usize);
        self.staging
            .read(images, Squares { side, range }, |images, piece| {
                let plan = self
                    .plans
                    .get(gpu, FftKind::Forward, 2, side, piece.len())?;
                stream.with_device((&mut self.spectra,), |(spectra,)| {
                    // SAFETY: the plan is for the piece, whose images and spectra are both lent, and
                    // a forward transform only reads its input.
                    unsafe {
                        plan.execute(
                            images,
                            spectrum_at(spectra.address(), plane, piece.start - first),
                        )
                    }
                })?
            })
    }

    /// The sums for each view's [`PoseGradient`](crate::PoseGradient).
    pub fn gradient_sums(
        &mut self,
        gpu: &Gpu,
        map: &GpuMap,
        projecting: &Arc<Projecting>,
        (views, images): (&[View], Input<'_>),
    ) -> Result<Vec<GradientSums>> {
        let (plane, stream) = (projecting.tables.plane, &gpu.stream);
        self.reserve(gpu, plane, views.len())?;
        let per_view = plane.gradient_bands();
        let mut totals = Vec::with_capacity(views.len());
        for range in batches(plane, views.len()) {
            let len = range.len() * per_view;
            if self.bands.shared_parts().len() < len {
                self.bands = gpu.upload(&vec![[0.0; GRADIENT_TERMS]; len])?;
            }
            self.transform_images(gpu, plane, images, range.clone())?;
            self.coefficients.fill(projecting, &views[range.clone()])?;
            let Slicing { tables, batch, .. } = self.coefficients.upload(gpu, projecting)?;
            let shape = LaunchShape::new((per_view as u32, range.len() as u32), THREADS);
            // SAFETY: there is room for the spectrum and the bands of each view of the batch.
            unsafe {
                sum_gradients(
                    stream,
                    shape,
                    &mut self.bands,
                    &map.cube,
                    &self.spectra,
                    tables,
                    batch,
                )
            }?;
            totals.extend(self.bands.host()?[..len].chunks(per_view).map(|bands| {
                std::array::from_fn(|term| {
                    bands.iter().map(|band| f64::from(band[term])).sum::<f64>()
                })
            }));
        }
        Ok(totals)
    }

    pub fn adjoint(
        &mut self,
        gpu: &Gpu,
        map: &GpuMap,
        projecting: &Arc<Projecting>,
        (views, images): (&[View], Input<'_>),
        mut volume: Output<'_>,
    ) -> Result<()> {
        let (plane, stream, sections) = (projecting.tables.plane, &gpu.stream, map.sections());
        self.reserve(gpu, plane, views.len())?;
        let mut kept = (self.sums.take()).map_or_else(|| zeros(gpu, &map.geometry), Ok)?;
        let sums = &mut kept;
        sums.zero_on_device(|sums| sums.points, stream)?;
        for range in batches(plane, views.len()) {
            self.coefficients.fill(projecting, &views[range.clone()])?;
            self.transform_images(gpu, plane, images, range)?;
            let Slicing {
                tables,
                batch,
                rows_per_view,
            } = self.coefficients.upload(gpu, projecting)?;
            let mut sums = sums.parts();
            // SAFETY: `reserve` made room for a spectrum for each view of a batch, and the sums have the
            // map's shape.
            unsafe {
                spread_slices(
                    stream,
                    map.per_brick(),
                    &mut sums.points,
                    &sums.shape,
                    &self.spectra,
                    &map.bricks,
                    tables,
                    batch,
                    rows_per_view,
                )
            }?;
        }
        let (shape, mut cube) = (per_image(map.geometry.cube_side.pow(2), 2), sums.parts());
        // SAFETY: `zeros` made the cube, for that geometry.
        unsafe { fold_cube(stream, shape, &mut cube.points, &cube.shape) }?;
        self.plans.transform(gpu, FftKind::Inverse, sums)?;
        let (side, cube) = (sections.side, sums.parts());
        self.staging
            .write(&mut volume, sections, |address, range| {
                let (shape, sections) = over_sections(address, side, &range);
                // SAFETY: the staging lends these sections, and a geometry's cube holds its map.
                Ok(unsafe {
                    crop_map(
                        stream,
                        shape,
                        sections,
                        &cube.points,
                        &cube.shape,
                        [side, range.start],
                    )
                }?)
            })?;
        self.sums = Some(kept);
        Ok(())
    }
}

/// A map that is taken out of images on their way into the sums. It uses no thread pool.
pub struct Subtrahend {
    map: GpuMap,
    projecting: Arc<Projecting>,
    coefficients: Coefficients,
}

impl Subtrahend {
    pub fn needs(geometry: &Geometry, batch: usize) -> Needs {
        GpuMap::needs(geometry)
            + geometry.voxels().mirrored()
            + Room::<(Slice, Treatment)>::new(batch).mirrored()
    }

    pub fn new(gpu: &Gpu, subtraction: &Subtraction<'_>) -> Result<Self> {
        let (mut map, mut work) = (
            GpuMap::new(gpu, subtraction.geometry)?,
            Workspace::new(gpu)?,
        );
        work.load(
            gpu,
            &mut map,
            Input::Mirror(&gpu.upload(&subtraction.map.voxels)?),
        )?;
        Ok(Self {
            map,
            projecting: subtraction.projecting.clone(),
            coefficients: work.coefficients,
        })
    }

    /// Takes the projection of each view out of the raw spectrum in the same place of `spectra`.
    pub fn subtract<'v>(
        &mut self,
        gpu: &Gpu,
        views: impl ExactSizeIterator<Item = &'v View>,
        spectra: &mut Scratch<Complex>,
    ) -> Result<()> {
        let projecting = &self.projecting;
        self.coefficients
            .fill_with(views.len(), |slices, treatments| {
                for (image, view) in views.enumerate() {
                    (slices[image], treatments[image]) =
                        projecting.coefficients(view, image as u32);
                }
            })?;
        let slicing = self.coefficients.upload(gpu, projecting)?;
        self.map.take_slices::<true>(&gpu.stream, spectra, slicing)
    }
}

/// The launch over the voxels of some sections of a map of `side`, and those sections, which lie at `start`.
fn over_sections(start: u64, side: usize, range: &Range<usize>) -> (LaunchShape, Address) {
    let bytes = range.len() * side * side * size_of::<f32>();
    (
        per_point([side, side, range.len()], [32, 8, 1]),
        Address { start, bytes },
    )
}

/// The address of a spectrum in a buffer of them.
fn spectrum_at(buffer: u64, plane: Plane, index: usize) -> u64 {
    buffer + (index * plane.spectrum_len() * size_of::<Complex>()) as u64
}
