//! The particles that a job is given: a table's, or an array's on the host or on a GPU.

use std::path::PathBuf;

use anyhow::Result;
use cumirror_fourier::cumirror::dlpack::DataType;
use cumirror_fourier::{DeviceImages, Encoding, ImageSource, View};
use cumirror_job::{Arrays, Input, Request, Run};
use pyo3::prelude::*;

use crate::arrays::{Host, OnGpu};
use crate::engine::{Engine, stream_of};
use crate::error::of_engine;
use crate::optics::OpticsGroups;
use crate::records::{Record, views};
use crate::table::Table;

/// An array of images, which any thread may use from now on.
#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Images {
    pixels: Pixels,
    side: usize,
}

enum Pixels {
    Floats(Host<f32>),
    /// The bits of half floats.
    Halves(Host<u16>),
    OnGpu(OnGpu),
}

#[pymethods]
impl Images {
    /// The array's library orders its work by the stream of the thread that calls this.
    #[new]
    fn new(array: Bound<'_, PyAny>, side: usize, array_gpu: Option<&Engine>) -> PyResult<Self> {
        let pixels = match array_gpu {
            None => (array.extract().map(Pixels::Floats))
                .or_else(|_| array.extract().map(Pixels::Halves))?,
            Some(engine) => {
                let types = [DataType::F32, DataType::F16];
                Pixels::OnGpu(OnGpu::borrow(&array, stream_of(&engine.0)?, &types)?)
            }
        };
        Ok(Self { pixels, side })
    }
}

impl Images {
    fn source(&self) -> Result<Box<dyn ImageSource + '_>> {
        Ok(match &self.pixels {
            Pixels::Floats(pixels) => {
                Box::new(cumirror_fourier::Images::new(pixels.values(), self.side)?)
            }
            Pixels::Halves(bits) => {
                let pixels = bytemuck::cast_slice(bits.values());
                Box::new(cumirror_fourier::Images::from_f16(pixels, self.side)?)
            }
            Pixels::OnGpu(OnGpu { tensor, len }) => {
                tensor.stream().synchronize().map_err(of_engine)?;
                let encoding = match tensor.data_type() {
                    DataType::F16 => Encoding::F16,
                    _ => Encoding::F32,
                };
                let (context, address) = (tensor.stream().context(), tensor.address());
                // SAFETY: the tensor has these pixels in the stream's context, and outlives the
                // images. The stream has waited for all that wrote it, and the caller writes no
                // array during a call.
                Box::new(unsafe {
                    DeviceImages::from_raw(context, address, *len, self.side, encoding)
                }?)
            }
        })
    }
}

/// Particles in arrays, and which of their properties the user gave.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ArraySource {
    images: Py<Images>,
    words: Host<u32>,
    optics: Py<OpticsGroups>,
    has_ctf: bool,
    has_halves: bool,
    has_pixel_size: bool,
}

#[derive(FromPyObject)]
pub enum Source {
    Opened(Py<Table>),
    Arrays(ArraySource),
    /// A table that is read for this job alone, as in the program.
    File(PathBuf),
}

/// A group for each view of a source, and the label of each group.
pub type Grouping = (Host<u32>, Vec<String>);

/// How particles are going to be used.
pub enum Use {
    /// The particles are all that a job gets.
    Whole(Option<Grouping>),
    /// They are one of its batches, which may be empty or lie in one half set.
    Batch,
}

impl Source {
    /// Gives `work` the particles that `request` selects, and where each is in the source.
    pub fn with_input<R>(
        &self,
        request: &Request,
        purpose: Use,
        run: &Run,
        work: impl FnOnce(Input, &[u32]) -> Result<R>,
    ) -> Result<R> {
        match self {
            Self::File(path) => work(Input::Table(&request.read_table(path, run)?), &[]),
            Self::Opened(table) => {
                let (mut set, kept) = table.get().0.narrow(&request.read)?;
                if let Use::Whole(grouping) = purpose {
                    set.check_whole(&request.read)?;
                    let labels = grouping.map(|by| regroup(&mut set.particles, &kept, by));
                    set.labels = labels.or(set.labels);
                }
                work(Input::Table(&set), &kept)
            }
            Self::Arrays(given) => {
                let images = given.images.get().source()?;
                let mut arrays = Arrays {
                    views: views(&run.engine()?, Record::all(&given.words)?),
                    optics: given.optics.get().0.clone(),
                    images: &*images,
                    labels: None,
                    has_ctf: given.has_ctf,
                    has_halves: given.has_halves,
                    has_pixel_size: given.has_pixel_size,
                };
                let kept = arrays.narrow(&request.read)?;
                if let Use::Whole(grouping) = purpose {
                    arrays.labels = grouping.map(|by| regroup(&mut arrays.views, &kept, by));
                    if request.read.halves {
                        arrays.even_out_halves();
                    }
                }
                work(Input::Arrays(&arrays), &kept)
            }
        }
    }
}

/// Puts the `views`, which are those `kept` of a source, in their groups. It returns the labels of
/// the groups that are left.
fn regroup(views: &mut [View], kept: &[u32], (groups, labels): Grouping) -> Vec<String> {
    let group_of = |place: &u32| groups.values()[*place as usize] as usize;
    let mut is_used = vec![false; labels.len()];
    kept.iter()
        .for_each(|place| is_used[group_of(place)] = true);
    let used = Vec::from_iter((0..labels.len()).filter(|&group| is_used[group]));
    for (view, place) in views.iter_mut().zip(kept) {
        view.group = used.partition_point(|&group| group < group_of(place)) as u32;
    }
    Vec::from_iter(used.iter().map(|&group| labels[group].clone()))
}
