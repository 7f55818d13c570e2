//! Pinned-host and device twins of your structs, with safe asynchronous CUDA copies.
//!
//! ```
//! use cumirror::{Context, Mirror, Mirrored};
//!
//! #[derive(Mirror)]
//! struct Signal { gain: f32, samples: Vec<f32> }
//!
//! let context = Context::auto()?; // a GPU, or else the host back end
//! let stream = context.stream()?;
//! let mut twin = Mirrored::new(&context, &Signal { gain: 2.0, samples: vec![1.0; 1000] })?;
//! twin.copy_to_device(&stream)?; // optional: a launch sends what it needs
//! // Launch kernels with `&twin` or `&mut twin`.
//! assert_eq!(twin.host()?.samples[0], 1.0); // fetches what they changed
//! # Ok::<(), cumirror::Error>(())
//! ```
//!
//! [Kernels in Rust](gpu) are safe, and so is every copy: a mirror owns its memory on both sides, and records
//! what has changed and what is in flight. Start with the [manual].
//!
//! | By hand | Here |
//! |---|---|
//! | `cudaMallocHost`, `cudaMalloc` and their frees | [`Mirrored::new`], and `Drop` |
//! | a second struct of device pointers, and its C++ twin | [the derive](derive@Mirror), [`CudaHeader`] |
//! | `cudaMemcpyAsync` for each field | [`Mirrored::copy_to_device`], [`Mirrored::copy_to_host`] |
//! | `cudaMemcpyPeerAsync` | [`Mirrored::copy_from_mirror`] |
//! | `cudaMallocPitch`, `cudaCreateTextureObject` | [`Image`], [`Mirrored::texture`] |
//! | `cudaEventRecord`, `cudaStreamWaitEvent` | nothing: a mirror orders the streams that use it |
//! | `cudaEventSynchronize`, `cudaEventQuery` | [`Mirrored::host`], [`Completion`] |
//! | `nvrtcCompileProgram`, `cuModuleLoadData` | [`Module::compile`], [`Module::load`] |
//! | `__global__`, and a launch | [`gpu::kernel`] |
//! | `cuLaunchKernel` | [`kernel!`], [`Kernel::launch`] |
//! | `cudaEventElapsedTime` | [`Timestamp`] |
//! | a device pointer for cuFFT | [`Stream::with_device`] |
//! | triple buffering, graph capture | [`ring`], [`Graph`] |
//! | a server's buffers, a tensor for PyTorch | [`Pool`], [`dlpack`] |
//!
//! The feature `driver` adds GPUs, `opengl` OpenGL buffers, and `cuda` cust's types. Without them
//! everything runs on the [host back end](Context::host).

#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(
    not(feature = "driver"),
    allow(
        dead_code,
        reason = "without the CUDA back end, what only it reads is unused"
    )
)]

mod awaiting;
mod backend;
mod cache;
mod context;
mod device;
pub mod dlpack;
mod error;
mod field;
mod foreign;
#[cfg(feature = "opengl")]
pub mod gl;
pub mod gpu;
mod header;
#[cfg(feature = "driver")]
mod interop;
mod kernel;
pub mod launcher;
mod memory;
mod mirrored;
mod other_crates;
mod padding;
mod parts;
mod pool;
mod reports;
mod ring;
mod schema;
mod shape;
mod staging;
mod statistics;
mod stream;
mod sync;
mod texture;
mod trace;
mod twin;
mod types;

#[cfg(feature = "driver")]
pub use backend::cuda::LibrarySearch;
pub use context::{Context, devices};
pub use cumirror_derive::Mirror;
/// The version of cust that this crate uses. It needs the feature `cuda`.
#[cfg(feature = "cuda")]
pub use cust;
pub use device::{DeviceInfo, MemoryInfo, Uuid};
pub use error::{Error, ErrorKind, Result};
pub use field::{
    DeviceAppend, DeviceImage, DevicePointer, DeviceSlice, DeviceTwin, DeviceVolume, Mirror, Parts,
    ToValue, TypedParts, View, ViewMut,
};
pub use foreign::ForeignMemory;
pub use header::{CudaHeader, Signature};
#[cfg(feature = "cuda")]
pub use kernel::DeviceValue;
pub use kernel::{
    Argument, Arguments, ByPointer, Compiler, Kernel, Module, Parameters, Texture, Writing,
};
pub use mirrored::Mirrored;
pub use other_crates::{
    DynArray, DynArrayDevice, DynArrayParts, DynArrayView, DynArrayViewMut, NdArray, NdArrayDevice,
    NdArrayParts, NdArrayView, NdArrayViewMut,
};
pub use parts::{BufferPart, FieldPart, Operand, ReadOnly, Readable, Writable};
pub use pool::{Pool, PoolSlot};
pub use ring::{Consumer, FilledSlot, FreeSlot, Producer, ring};
pub use shape::{Dimensions, LaunchShape};
pub use statistics::{CacheStatistics, Statistics};
pub use stream::{Completion, Graph, Stream, Timestamp};
pub use texture::{Addressing, Filter, Sampling, Texel};
pub use twin::{ImagePart, Part};
pub use types::{
    Adapter, Append, AppendMut, AppendView, BufferMut, BufferSize, ColumnParts, Columns,
    ColumnsMut, ColumnsPart, DeviceColumns, DeviceMap, DeviceOnly, DeviceOnlyMut, DeviceOption,
    Elements, ElementsMut, Image, ImageView, ImageViewMut, ItemsMut, MapView, OptionMut, OutputMut,
    Rows, RowsMut, SliceMut, StandIn, StringMut, TaggedMut, ValueMut, Volume, VolumeView,
    VolumeViewMut, WholeMut,
};

#[cfg(any(doc, doctest))]
pub mod manual;

/// What the derive's output refers to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use bytemuck;

    pub use crate::field::advice::*;
    pub use crate::field::choice::*;
    pub use crate::field::class::*;
    pub use crate::field::marker::*;
    pub use crate::field::members::*;
    pub use crate::field::probe::*;
    pub use crate::field::recursion::*;
    pub use crate::field::{
        Blank, Family, Field, FieldOffsets, Handle, Item, Maker, PartFamily, Plain, Record,
        Selectors, Typed, Walker,
    };
    pub use crate::header::{Parameter, Passing};
    pub use crate::kernel::{ByValue, without_raw_prefix};
    pub use crate::parts::{AsPart, Exclusive, get, set, whole};
    pub use crate::schema::{Member, Schema, Variant};
    pub use crate::twin::{Editor, ElementEditor, Reader, Sink};
    pub use crate::types::invalid_variant;
}
