//! What a launcher and its kernel agree on.

use super::Thread;
use super::parameter::{Parameter, SharedMemory};
use super::view::layout;
use super::warp::Scratch;
use crate::reports::MAX_REDUCTIONS;

/// Changes whenever PTX of an earlier release could no longer be launched.
const PROTOCOL: &str = "kernel 1";

/// A kernel, as `#[kernel]` describes it.
pub trait Definition: 'static {
    type Parameters: Parameter;

    /// The threads of a block, or 0 if the caller chooses.
    const BLOCK: u32;
    /// Whether the caller gives a `LaunchShape`. If not, blocks are one thread deep.
    const TAKES_SHAPE: bool;
    /// How many blocks must fit a multiprocessor, or 0 to leave that to the compiler.
    const MIN_BLOCKS: u32 = 0;
    /// Whether the body may use its `Thread` for more than its place.
    const COOPERATES: bool;

    const REDUCES: bool = Self::Parameters::REDUCTIONS > 0;
    /// Whether it only streams through its elements. Starting a thread then costs much of its time, so
    /// on a GPU each takes several.
    const STREAMS: bool =
        !(Self::REDUCES || Self::COOPERATES || Self::TAKES_SHAPE || Self::Parameters::IS_GATHERED)
            && Self::Parameters::SHARED_BYTES == 0;
    /// The bytes of shared memory that come before those of the parameters.
    const SCRATCH_BYTES: usize =
        (Self::COOPERATES || Self::REDUCES) as usize * Scratch::bytes(Self::BLOCK);
    /// A hash of all that the two sides must lay out alike.
    const LAYOUT: u64 = {
        let (parameters, flags) = (Self::Parameters::LAYOUT, Self::COOPERATES as u64 + 1);
        assert!(
            parameters != 0,
            "a parameter holds a type that Rust kernels cannot read, such as an array of ndarray or nalgebra or \
             an `ImageBuffer`: declare an `&NdArray` or an `&Image`, and pass `&field.parts()`"
        );
        assert!(
            Self::Parameters::REDUCTIONS <= MAX_REDUCTIONS,
            "a kernel has at most 16 reductions"
        );
        assert!(
            size_of::<Arguments<Self>>() <= 4096,
            "a kernel's arguments have at most 4096 bytes: put large arrays in a `Vec`"
        );
        assert!(
            Self::BLOCK <= 1024 && Self::BLOCK % 32 == 0,
            "`block` is a multiple of 32, up to 1024"
        );
        layout::<Arguments<Self>>(PROTOCOL, &[parameters, flags, Self::BLOCK as u64 + 1])
    };

    /// The body, for one thread.
    ///
    /// # Safety
    ///
    /// That of the kernel, if it is an `unsafe fn`.
    unsafe fn run(items: Items<'_, Self>);
}

/// What the body of `K` takes, as `(first, (second, ()))`.
pub type Items<'a, K> = <<K as Definition>::Parameters as Parameter>::Item<'a>;

/// The one argument of a kernel's entry.
#[repr(C)]
pub struct Arguments<K: Definition + ?Sized> {
    pub(crate) header: Header,
    pub(crate) parameters: <K::Parameters as Parameter>::Raw,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    /// The threads that have an element, along each axis.
    pub extent: [usize; 3],
    /// The blocks that cover them.
    pub tiles: [u32; 3],
    /// How many tiles each block takes, in a kernel that reduces or streams.
    pub rounds: u32,
    /// 1 if all `#[each]` arguments are plain buffers, or else 0.
    pub is_linear: u32,
    /// The bytes of shared memory that the caller's shape asks for.
    pub spare_shared_bytes: u32,
    /// The address of the stream's [`Totals`](crate::reports::Totals).
    pub totals: usize,
    /// The address of its [`Reports`](crate::reports::Reports).
    pub reports: usize,
    /// Names the launch in a report. It is never 0, and odd in a kernel with reductions.
    pub identity: u64,
}

/// Runs the body for one thread.
///
/// # Safety
///
/// As for [`Parameter::item`] and [`Definition::run`].
#[inline(always)]
pub(super) unsafe fn run<K: Definition>(
    raw: &<K::Parameters as Parameter>::Raw,
    state: &mut <K::Parameters as Parameter>::State,
    thread: Thread<'_>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        K::run(K::Parameters::item(raw, state, thread));
        K::Parameters::put_back(raw, state, thread);
    }
}

impl SharedMemory {
    /// That of a block of `K`, which starts at `start`.
    #[inline(always)]
    pub(super) fn new<K: Definition>(start: *mut u8, spare_bytes: u32) -> Self {
        let next = start.wrapping_add(K::SCRATCH_BYTES);
        let spare = next.wrapping_add(K::Parameters::SHARED_BYTES);
        Self {
            next,
            spare: std::ptr::slice_from_raw_parts_mut(spare, spare_bytes as usize),
        }
    }
}
