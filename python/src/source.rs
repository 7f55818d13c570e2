//! The images that go into sums: a table's, or an array's on the host or on a GPU.

use cumirror_fourier::cumirror::dlpack::DataType;
use cumirror_fourier::{
    DeviceImages, Encoding, Engine, Error, ImageSource, Images, Inserted, Optics, View,
};
use pyo3::prelude::*;

use crate::arrays::{Host, OnGpu};
use crate::engine::stream_of;
use crate::error::{error, of_engine};
use crate::records::{Record, views};
use crate::table::Table;

/// A table, or an array of images with their width and pixel size.
#[derive(FromPyObject)]
pub enum Source<'py> {
    Table(Bound<'py, Table>),
    Array(Pixels<'py>, usize, f64),
}

#[derive(FromPyObject)]
pub enum Pixels<'py> {
    Floats(Host<f32>),
    /// The bits of half floats.
    Halves(Host<u16>),
    OnGpu(Bound<'py, PyAny>),
}

/// Particles and their images, in a form that needs no interpreter.
pub struct Feed<'a> {
    pub table: Option<&'a Table>,
    pub records: &'a [Record],
    pub optics: &'a [Optics],
    pub images: &'a dyn ImageSource,
}

/// What the insertions of one call did.
#[derive(Default, IntoPyObject)]
pub struct Outcome {
    pub notices: Vec<String>,
    /// The particles that `skip_bad` left out.
    pub skipped: Vec<usize>,
    pub device: String,
    pub seconds: f64,
}

impl Outcome {
    /// `place` gives the particle that each of the insertion's views is.
    pub fn add(&mut self, inserted: &Inserted, place: impl Fn(usize) -> usize) {
        (self.notices).extend(inserted.notices.iter().map(ToString::to_string));
        (self.skipped).extend(inserted.skipped.iter().copied().map(place));
        self.seconds += inserted.streaming.as_secs_f64();
    }
}

impl Source<'_> {
    /// Lends `work` the particles with these records.
    pub fn feed<R>(
        &self,
        engine: &Engine,
        words: &Host<u32>,
        work: impl FnOnce(&Feed<'_>) -> PyResult<R>,
    ) -> PyResult<R> {
        let records = Record::all(words)?;
        let (pixels, side, pixel_size) = match self {
            Self::Array(pixels, side, pixel_size) => (pixels, *side, *pixel_size),
            Self::Table(table) => {
                let table = table.get();
                table.check(records)?;
                return work(&Feed {
                    table: Some(table),
                    records,
                    optics: &table.0.optics,
                    images: &table.0,
                });
            }
        };
        let work = |images: &dyn ImageSource| {
            work(&Feed {
                table: None,
                records,
                optics: &[Optics::ideal(side, pixel_size)],
                images,
            })
        };
        match pixels {
            Pixels::Floats(pixels) => work(&Images::new(pixels.values(), side).map_err(of_engine)?),
            Pixels::Halves(bits) => {
                let pixels = bytemuck::cast_slice(bits.values());
                work(&Images::from_f16(pixels, side).map_err(of_engine)?)
            }
            Pixels::OnGpu(array) => {
                let stream = stream_of(engine)?;
                let lent = OnGpu::borrow(array, stream, &[DataType::F32, DataType::F16])?;
                let ended = array.py().detach(|| stream.synchronize());
                ended.map_err(of_engine)?;
                let encoding = match lent.tensor.data_type() {
                    DataType::F16 => Encoding::F16,
                    _ => Encoding::F32,
                };
                let (context, address) = (stream.context(), lent.tensor.address());
                // SAFETY: the tensor has these pixels in the stream's context, and outlives the
                // images. The stream has waited for all that wrote it, and the caller writes no
                // array during a call.
                let images =
                    unsafe { DeviceImages::from_raw(context, address, lent.len, side, encoding) };
                work(&images.map_err(of_engine)?)
            }
        }
    }
}

impl Feed<'_> {
    pub fn view(&self, record: &Record) -> View {
        match self.table {
            Some(table) => table.view(record),
            None => record.view(),
        }
    }

    pub fn views(&self, engine: &Engine) -> Vec<View> {
        views(engine, self.records, |record| self.view(record))
    }

    /// For an error whose views are counted as the records are.
    pub fn explain(&self, failure: Error) -> PyErr {
        let name = |view: usize| match (self.table, self.records[view].index) {
            (Some(table), index) => table.0.describe(index as usize),
            (None, index) => format!("`images[{index}]`"),
        };
        match failure {
            Error::BadImage { view } => error(format!(
                "{} has a NaN or infinite pixel; `skip_bad` leaves such particles out",
                name(view)
            )),
            Error::Premultiplied { setting, .. } => error(format!(
                "`{setting}` cannot use images that are premultiplied by their CTF"
            )),
            failure => of_engine(failure),
        }
    }
}
