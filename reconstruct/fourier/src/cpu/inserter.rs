//! Collects the cells of a batch of images, and inserts them brick by brick.

use std::ops::Range;

use cumirror::ImageView;
use cumirror_kernels::{Cell, Corner, Cut, Shell, View};
use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::blob::{self, Gather};
use super::cube::Cube;
use super::ewald::split_sidebands;
use super::fft::Square;
use super::pages::Pages;
use super::project::Slices;
use super::sample::Sampler;
use super::scatter::{self, Scatter};
use super::simd::Vectors;
use super::spectra::Spectra;
use super::sums::Sums;
use super::tiles::{Bricks, Tiling, share_out};
use crate::backend::{Batching, Chunk, Inserter, OnBad, Pixels, UnreadImages};
use crate::images::{Encoding, cut_window};
use crate::memory::{MIB, Needs, Room};
use crate::model::{Imaging, Insertion, Shape};
use crate::{Error, Result};

/// Where the pixels of a chunk come from.
#[derive(Clone, Copy)]
enum Source<'a> {
    Unread(&'a dyn UnreadImages),
    /// A frame, and a corner for each image.
    Windows(ImageView<'a, u32>, Cut, &'a [Corner]),
}

/// The pixels of one image.
#[derive(Clone, Copy)]
enum Image<'a> {
    Bytes(&'a [u8], Encoding),
    Window(ImageView<'a, u32>, Cut, Corner),
}

/// What one thread works in.
#[derive(Clone)]
struct Workspace<'a> {
    fft: Square<f32>,
    /// The images that were read last, as their source delivers them.
    read: Vec<f32>,
    /// The rows of one image, each padded to the side of the transform.
    image: Vec<f32>,
    spectrum: Vec<Complex32>,
    sampler: Sampler<'a>,
    scatter: Scatter,
    gather: Gather,
    /// For the map that is subtracted.
    slices: Option<Slices<'a>>,
}

impl Workspace<'_> {
    /// Its image and its spectrum.
    fn rooms(shape: &Shape) -> (Room<f32>, Room<Complex32>) {
        let plane = shape.plane;
        (
            Room::new(plane.side as usize * shape.image_side),
            Room::new(plane.spectrum_len()),
        )
    }

    /// Its buffer for reading.
    fn read_room(shape: &Shape, batching: Batching) -> Room<f32> {
        Room::new(batching.upload * shape.image_side.pow(2))
    }

    /// Works out the `cells` of the image of one view. False if one of its pixels is not finite.
    #[inline(always)]
    fn sample(
        &mut self,
        (imaging, subtrahend): (&Imaging<'_>, Option<&Cube>),
        (image, particle): (Image<'_>, u32),
        cells: &mut [Cell],
    ) -> bool {
        if !self.load(image, imaging.shape.image_side) {
            return false;
        }
        self.fft.forward(&mut self.image, &mut self.spectrum);
        if let Some((slices, cube)) = self.slices.as_mut().zip(subtrahend) {
            slices.subtract(cube, imaging.particle(particle), &mut self.spectrum);
        }
        let (tables, treatment) = (&imaging.tables, imaging.treatment(particle));
        if let Insertion::Sidebands { lines } = imaging.shape.insertion {
            let scratch = (&mut self.fft, &mut self.image[..]);
            split_sidebands(tables, &treatment, lines, scratch, &self.spectrum, cells);
        } else {
            let spans = imaging.spans(particle);
            (self.sampler).sample(&self.spectrum, &treatment, spans, cells);
        }
        true
    }

    /// Copies an image of this side into the workspace. False if one of its pixels is not finite.
    #[inline(always)]
    fn load(&mut self, image: Image<'_>, side: usize) -> bool {
        match image {
            Image::Bytes(bytes, encoding) => self.unpack(bytes, encoding, side),
            Image::Window(frame, cut, corner) => {
                let (last, stride) = (frame.height() as i32 - 1, self.image.len() / side);
                let row = |y: i32| frame.row(y.clamp(0, last) as usize).unwrap_or_default();
                self.image.fill(0.0);
                cut_window(cut, corner, row, &mut self.image, stride);
                (self.image.iter()).fold(true, |all, pixel| all & pixel.is_finite())
            }
        }
    }

    #[inline(always)]
    fn unpack(&mut self, bytes: &[u8], encoding: Encoding, side: usize) -> bool {
        let padded_side = self.image.len() / side;
        let rows = bytes.chunks_exact(side * encoding.bytes_per_pixel());
        let mut finite = true;
        for (source, row) in rows.zip(self.image.chunks_exact_mut(padded_side)) {
            let (pixels, padding) = row.split_at_mut(side);
            match encoding {
                Encoding::F32 => pixels.copy_from_slice(bytemuck::cast_slice(source)),
                Encoding::F16 => {
                    bytemuck::cast_slice::<_, f16>(source).convert_to_f32_slice(pixels)
                }
            }
            padding.fill(0.0);
            for pixel in pixels {
                finite &= pixel.is_finite();
            }
        }
        finite
    }
}

pub struct CpuInserter<'a> {
    vectors: Vectors,
    imaging: &'a Imaging<'a>,
    on_bad: OnBad<'a>,
    capacity: usize,
    /// The images in the batch so far.
    images: usize,
    cells: Pages<Cell>,
    /// The views of the batch's good images, by the sums that they go to.
    views: Vec<Vec<View>>,
    subtrahend: Option<Cube>,
    bricks: Bricks,
    /// One for each thread.
    workspaces: Vec<Workspace<'a>>,
}

fn tiling(shape: &Shape) -> Tiling {
    match shape.insertion {
        Insertion::Blob => blob::TILING,
        _ => scatter::TILING,
    }
}

impl<'a> CpuInserter<'a> {
    /// The cells of a batch of `images`.
    pub fn cells(shape: &Shape, images: usize) -> Room<Cell> {
        Room::new(images * shape.sidebands() * shape.plane.cells())
    }

    pub fn needs(shape: &Shape, shell: Shell, batching: Batching) -> Needs {
        let threads = batching.threads;
        let (image, spectrum) = Workspace::rooms(shape);
        // The tiles and the FFT's tables are under a mebibyte.
        let workspace = Workspace::read_room(shape, batching).on_host()
            + image.on_host()
            + spectrum.on_host()
            + Needs::host(MIB);
        let views = Room::<View>::new(batching.batch * shape.views_per_image());
        let subtrahend = |map| {
            Cube::needs(map, threads)
                + shape.aberration_tables().on_host()
                + spectrum.on_host() * threads
        };
        shape
            .subtracted
            .as_ref()
            .map(subtrahend)
            .unwrap_or_default()
            + Self::cells(shape, batching.batch).on_host()
            + views.on_host()
            + workspace * threads
            + tiling(shape).needs(shell)
    }

    pub fn new(
        vectors: Vectors,
        imaging: &'a Imaging<'a>,
        shell: Shell,
        batching: Batching,
        on_bad: OnBad<'a>,
    ) -> Result<Self> {
        let shape = imaging.shape;
        let (image, spectrum) = Workspace::rooms(shape);
        let workspace = Workspace {
            fft: Square::new(shape.plane.side as usize),
            read: vec![0.0; Workspace::read_room(shape, batching).len],
            image: vec![0.0; image.len],
            spectrum: vec![Complex32::ZERO; spectrum.len],
            sampler: Sampler::new(&imaging.tables),
            scatter: Scatter::new(),
            gather: Gather::new(&imaging.tables.blob),
            slices: imaging
                .subtraction
                .as_ref()
                .map(|subtraction| Slices::new(&subtraction.projecting)),
        };
        let mut subtrahend = None;
        if let Some(subtraction) = &imaging.subtraction {
            subtrahend
                .insert(Cube::zeros(subtraction.geometry)?)
                .transform(&subtraction.map.voxels);
        }
        Ok(Self {
            vectors,
            imaging,
            on_bad,
            capacity: batching.batch,
            images: 0,
            subtrahend,
            cells: Pages::zeroed(Self::cells(shape, batching.batch).len)?,
            views: vec![Vec::new(); imaging.sums()],
            bricks: Bricks::new(tiling(shape), shell)?,
            workspaces: rayon::iter::repeat_n(&workspace, batching.threads)
                .cloned()
                .collect(),
        })
    }

    /// Works out the cells of the chunk's images. Says of each whether its pixels are finite, or
    /// gives `None` if the insertion was stopped before it was read.
    fn sample(&mut self, chunk: Chunk<'_>, source: Source<'_>) -> Vec<Option<bool>> {
        let (imaging, image_bytes) = (self.imaging, chunk.image_bytes());
        let cells_per_image = Self::cells(imaging.shape, 1).len;
        let sample =
            |work: &mut Workspace<'_>, image: Image<'_>, index: usize, cells: &mut [Cell]| {
                let (model, particle) = ((imaging, self.subtrahend.as_ref()), chunk.views[index]);
                self.vectors.run(
                    #[inline(always)]
                    || work.sample(model, (image, particle), cells),
                )
            };
        let mut finite = vec![None; chunk.views.len()];
        let mut cells = &mut self.cells[self.images * cells_per_image..];
        let mut results = &mut finite[..];
        let tasks = shrinking_ranges(chunk.views.len(), self.workspaces.len()).map(|images| {
            let cells = cells.split_off_mut(..images.len() * cells_per_image);
            let own = cells.zip(results.split_off_mut(..images.len()));
            (images, own.expect("the chunk fits the batch"))
        });
        share_out(
            &mut self.workspaces,
            tasks,
            |work, (images, (cells, results))| {
                let mut targets = images
                    .clone()
                    .zip(cells.chunks_mut(cells_per_image).zip(results));
                let source = match source {
                    Source::Unread(source) => source,
                    Source::Windows(frame, cut, corners) => {
                        return targets.for_each(|(index, (cells, finite))| {
                            let image = Image::Window(frame, cut, corners[index]);
                            *finite = Some(sample(work, image, index, cells));
                        });
                    }
                };
                let (mut reader, mut buffer) = (source.reader(), std::mem::take(&mut work.read));
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut buffer);
                let images_per_read = bytes.len() / image_bytes;
                for first in images.clone().step_by(images_per_read) {
                    let wanted = first..images.end.min(first + images_per_read);
                    let bytes = &mut bytes[..wanted.len() * image_bytes];
                    if !source.read(&mut *reader, wanted, bytes) {
                        break;
                    }
                    for (bytes, (index, (cells, finite))) in
                        bytes.chunks(image_bytes).zip(&mut targets)
                    {
                        let image = Image::Bytes(bytes, chunk.encoding);
                        *finite = Some(sample(work, image, index, cells));
                    }
                }
                work.read = buffer;
            },
        );
        finite
    }
}

/// Cuts `0..len` into ranges that get shorter. Each thread then reads long runs of a file, and yet all
/// end at about the same time.
fn shrinking_ranges(len: usize, threads: usize) -> impl Iterator<Item = Range<usize>> + Send {
    let mut start = 0;
    std::iter::from_fn(move || {
        let range = start..start + (len - start).div_ceil(2 * threads);
        start = range.end;
        Some(range).filter(|range| !range.is_empty())
    })
}

impl Inserter<Sums> for CpuInserter<'_> {
    fn push(&mut self, chunk: Chunk<'_>, pixels: Pixels<'_>, sums: &mut [Sums]) -> Result<()> {
        let source = match pixels {
            Pixels::Unread(images) => Source::Unread(images),
            Pixels::Windows { frame, cut, first } => {
                let frame = frame.host()?;
                Source::Windows(frame.words, cut, &frame.corners[first..])
            }
            Pixels::Resident { .. } | Pixels::Uploaded(_) => return Err(Error::ImagesElsewhere),
        };
        if self.images + chunk.views.len() > self.capacity {
            self.finish(sums)?;
        }
        let finite = self.sample(chunk, source);
        for (&particle, finite) in chunk.views.iter().zip(finite) {
            match finite {
                Some(true) => {
                    for view in self.imaging.views(particle, self.images) {
                        self.views[view.target as usize].push(view);
                    }
                }
                Some(false) => (self.on_bad)(particle),
                None => {}
            }
            self.images += 1;
        }
        Ok(())
    }

    fn finish(&mut self, sums: &mut [Sums]) -> Result<()> {
        let spectra = Spectra {
            cells: &self.cells,
            tables: &self.imaging.tables,
            insertion: self.imaging.shape.insertion,
        };
        for (views, sums) in self
            .views
            .iter_mut()
            .zip(sums)
            .filter(|(views, _)| !views.is_empty())
        {
            self.bricks
                .insert(sums, &mut self.workspaces, |work, target| {
                    self.vectors.run(
                        #[inline(always)]
                        || match spectra.insertion {
                            Insertion::Blob => work.gather.insert(views, &spectra, target),
                            _ => work.scatter.insert(views, &spectra, target),
                        },
                    );
                });
            views.clear();
        }
        self.images = 0;
        Ok(())
    }
}
