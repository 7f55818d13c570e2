//! What the launcher of a [Rust kernel](crate::gpu) takes, and what it does.

#[doc(hidden)]
pub mod accept;
mod arguments;
mod function;
mod geometry;
#[allow(missing_docs, reason = "reached only by generated code")]
pub(crate) mod given;
mod layout_check;
mod variants;

use std::mem::{MaybeUninit, offset_of};

pub use arguments::{Elements, ElementsMut, Value};
#[doc(hidden)]
pub use function::{Build, Site};
#[doc(hidden)]
pub use geometry::Size;

use crate::backend::{Launch, MAX_ARGUMENTS, Op};
use crate::gpu::launch::{Arguments, Definition, Header};
use crate::gpu::parameter::Parameter;
use crate::kernel::{Packed, Queued};
use crate::stream::Suspect;
use crate::{Error, Result, Stream};
use function::Functions;
use geometry::Geometry;
use given::Given;

/// Queues a kernel.
///
/// # Safety
///
/// - `site` is that of `K`.
/// - `given` has, for each parameter of `K`, what [`accept`] makes for its kind and its type.
/// - The caller keeps the kernel's own contract, if it is an `unsafe fn`.
#[doc(hidden)]
pub unsafe fn launch<K: Definition>(
    site: &'static Site,
    stream: &Stream,
    size: Size,
    given: &mut [Given<'_>],
) -> Result<()> {
    let _range = crate::trace::range(|| format!("launch {}", site.name));
    let mut arguments = MaybeUninit::<Arguments<K>>::zeroed();
    // SAFETY: the bytes are zeroed, and nothing that is stored in them has padding.
    let bytes = unsafe {
        std::slice::from_raw_parts_mut(arguments.as_mut_ptr().cast(), size_of::<Arguments<K>>())
    };
    let mut places = given.iter_mut();
    K::Parameters::places(offset_of!(Arguments<K>, parameters), &mut |place| {
        places.next().expect("each parameter has an argument").place = place;
    });
    let shared_bytes = K::SCRATCH_BYTES + K::Parameters::SHARED_BYTES;
    let queued = (stream.context().failure().check())
        .and_then(|()| Geometry::new(size, given, K::BLOCK, K::REDUCES, K::STREAMS, shared_bytes))
        .and_then(|geometry| {
            let function = stream
                .context()
                .attached::<Functions>()
                .find::<K>(site, stream.context())?;
            let mut sizes = [0; MAX_ARGUMENTS];
            sizes[0] = bytes.len() as u32;
            let launch = Launch {
                function,
                shape: geometry.shape,
                sizes,
            };
            // SAFETY: the caller's promise.
            unsafe { queue(site, stream, launch, geometry, given, bytes) }
        });
    queued.map_err(|error: Error| error.during(format_args!("cannot launch `{}`", site.name)))
}

/// # Safety
///
/// As for [`launch`], and `bytes` is the zeroed argument of the function in `launch`.
unsafe fn queue(
    site: &'static Site,
    stream: &Stream,
    launch: Launch,
    geometry: Geometry,
    given: &mut [Given<'_>],
    bytes: &mut [u8],
) -> Result<()> {
    let watch = stream.timeline().watch()?;
    let totals = if geometry.reduces {
        stream.timeline().totals()?
    } else {
        0
    };
    let (mut packed, mut written) = (Packed::new(), std::ptr::from_ref(site) as u64);
    for argument in given.iter_mut() {
        argument.begin(stream, &mut packed, geometry.header.extent[0], bytes)?;
        written = argument.mix_written(written, bytes);
    }
    let unchecked = (std::any::TypeId::of::<[u8]>(), "bytes");
    if stream.context().is_cuda() {
        launch
            .function
            .admit(&launch.shape, &launch.sizes[..1], unchecked)?;
    }
    if launch.shape.grid.contains(&0) {
        return Ok(());
    }
    let identity = watch.identity(written, geometry.reduces);
    let header = Header {
        totals,
        reports: watch.address(),
        identity,
        ..geometry.header
    };
    bytes[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
    // SAFETY: the arguments are ordered, and recorded below. Their sizes have been checked against
    // the kernel's parameters and the shape, and the watch lasts until the stream is idle.
    unsafe { stream.timeline().submit(Op::Launch(launch), bytes) }?;
    let tick = stream.timeline().mark();
    packed
        .suspects
        .add(&Suspect::new(watch, stream.point(tick), identity));
    given.iter_mut().for_each(|argument| {
        argument.end(Queued {
            stream,
            tick,
            suspects: &packed.suspects,
        })
    });
    Ok(())
}
