//! The parameters that are the same for every thread.
//!
//! An entry may take an item in either of two branches. The compiler remembers past those that a pointer
//! is global only if it has learnt that before them, so `start` takes each pointer once and drops it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::{Parameter, SharedMemory, Visitor};
use crate::gpu::hardware::{self, in_global_memory};
use crate::gpu::number::{Add, Greatest, Least, Operation};
use crate::gpu::view::append::StoredAppend;
use crate::gpu::view::buffer::Buffer;
use crate::gpu::view::class::Class;
use crate::gpu::view::{Viewed, layout, same};
use crate::gpu::{Appender, Atomic, Max, Min, Number, Sum, Texture2d, Texture3d, Thread};

/// Implements [`Parameter`] for a kind that keeps nothing for a thread.
macro_rules! stateless {
    (
        $(#[$attribute:meta])* [$($generics:tt)*] $kind:ty: $raw_type:ty => $item_type:ty, $name:literal $inside:expr;
        |$raw:pat_param, $thread:pat_param| $item:expr $(; starts with $start:expr)?
    ) => {
        $(#[$attribute])*
        #[allow(clippy::undocumented_unsafe_blocks, reason = "each use says why")]
        unsafe impl<$($generics)*> Parameter for $kind {
            type Raw = $raw_type;
            type State = ();
            type Item<'a> = $item_type;

            const LAYOUT: u64 = layout::<Self::Raw>($name, &$inside);

            #[inline(always)]
            unsafe fn start(_raw: &Self::Raw, _: &mut SharedMemory) {
                $(_ = $start(_raw);)?
            }

            #[inline(always)]
            unsafe fn item<'a>($raw: &'a Self::Raw, _: &'a mut (), $thread: Thread<'a>) -> Self::Item<'a> {
                $item
            }
        }
    };
}

/// `Thread`.
pub enum Place {}

stateless! {
    /// It holds no memory.
    [] Place: () => Thread<'a>, "place" [];
    |_, thread| thread
}

/// `&[Atomic<T>]`.
pub struct Atomics<A>(PhantomData<A>);

stateless! {
    /// The elements are only used atomically.
    [T: Number] Atomics<Atomic<T>>: Buffer<Atomic<T>> => &'a [Atomic<T>], "atomics" [T::LAYOUT];
    |raw, _| &**raw; starts with Buffer::elements
}

/// `Append<T>`.
pub struct Pushes<T, How>(PhantomData<(T, How)>);

stateless! {
    /// Each push gets a place of its own, and nothing is read.
    [T: Viewed<How>, How: 'static] Pushes<T, How>: StoredAppend<T::Stored> => Appender<'a, T, How>, "pushes" [T::LAYOUT];
    |raw, _| Appender(raw, PhantomData)
}

/// `*mut [T]`.
pub struct Whole<T>(PhantomData<T>);

stateless! {
    /// Only `unsafe` code can use the pointer.
    [T: Pod] Whole<T>: Buffer<T> => *mut [T], "whole" [layout::<T>("", &[])];
    |raw, _| raw.elements(); starts with Buffer::elements
}

/// `Texture2d` or `Texture3d`.
pub enum Sampled<const DIMENSIONS: usize> {}

stateless! {
    /// It only reads.
    [] Sampled<2>: u64 => Texture2d<'a>, "2d" [];
    |raw, _| Texture2d::new(*raw)
}

stateless! {
    /// It only reads.
    [] Sampled<3>: u64 => Texture3d<'a>, "3d" [];
    |raw, _| Texture3d::new(*raw)
}

/// `&T`.
pub struct Shared<T, How>(PhantomData<(T, How)>);

/// What `&T` stands for: itself if `T` is a value, or else its view.
pub type Borrowed<'a, T, How> =
    <<T as Viewed<How>>::Class as Class>::IfValue<&'a T, <T as Viewed<How>>::Ref<'a>>;

// SAFETY: it only reads.
unsafe impl<T: Viewed<How>, How: 'static> Parameter for Shared<T, How> {
    type Raw = T::Stored;
    type State = MaybeUninit<T>;
    type Item<'a> = Borrowed<'a, T, How>;

    const LAYOUT: u64 = layout::<Self::Raw>("shared", &[T::LAYOUT]);
    const IS_GATHERED: bool = true;

    #[inline(always)]
    unsafe fn start(raw: &Self::Raw, _: &mut SharedMemory) -> Self::State {
        if cfg!(target_os = "cuda") && !T::Class::IS_VALUE {
            // SAFETY: the launch lends it for reading.
            _ = unsafe { T::borrow(raw) };
        }
        MaybeUninit::uninit()
    }

    #[inline(always)]
    unsafe fn item<'a>(
        raw: &'a Self::Raw,
        state: &'a mut Self::State,
        _: Thread<'a>,
    ) -> Self::Item<'a> {
        // SAFETY: the launch lends it for reading, and each branch makes the type that the class selects.
        unsafe {
            if T::Class::IS_BYTES {
                same(&*std::ptr::from_ref(raw).cast::<T>())
            } else if T::Class::IS_VALUE {
                same(&*state.write(T::load(raw)))
            } else {
                same(T::borrow(raw))
            }
        }
    }
}

/// A plain value.
pub struct Copied<T, How>(PhantomData<(T, How)>);

/// A value that came with the launch, or else the address of one on the device.
#[repr(C)]
pub struct ValueOrAddress<T> {
    pub(crate) address: *mut T,
    pub(crate) value: T,
}

// SAFETY: it only reads.
unsafe impl<T: Viewed<How>, How: 'static> Parameter for Copied<T, How> {
    type Raw = ValueOrAddress<T::Stored>;
    type State = T::Stored;
    type Item<'a> = T;

    const LAYOUT: u64 = {
        let advice =
            "a kernel takes a type with buffers or a `Box` by reference: write `&` before it";
        assert!(T::Class::IS_VALUE, "{}", advice);
        layout::<Self::Raw>("copied", &[T::LAYOUT])
    };

    #[inline(always)]
    unsafe fn start(raw: &Self::Raw, _: &mut SharedMemory) -> T::Stored {
        // SAFETY: the launch lends the value for reading, and it has no buffers to alias.
        unsafe {
            let mut value = std::ptr::read(&raw.value);
            if !raw.address.is_null() {
                // The way round makes this a global load, which ptxas knows to be the same for all threads.
                let address = in_global_memory(raw.address.wrapping_sub(1)).wrapping_add(1);
                std::ptr::write(&mut value, address.read());
                hardware::keep_branch();
            }
            value
        }
    }

    #[inline(always)]
    unsafe fn item<'a>(_: &'a Self::Raw, state: &'a mut T::Stored, _: Thread<'a>) -> T {
        // SAFETY: `T` is a value, and this is the thread's own copy.
        unsafe { T::load(state) }
    }
}

/// `Sum<T>`, `Min<T>` or `Max<T>`.
pub struct Reduced<T, O>(PhantomData<(T, O)>);

macro_rules! reduced {
    ($($operation:ident $item:ident)*) => {$(
        // SAFETY: each thread has its own share.
        unsafe impl<T: Number> Parameter for Reduced<T, $operation> {
            type Raw = *mut T;
            type State = Cell<T>;
            type Item<'a> = $item<'a, T>;

            const LAYOUT: u64 = layout::<T>(stringify!($item), &[]);
            const REDUCTIONS: usize = 1;

            #[inline(always)]
            unsafe fn start(_: &*mut T, _: &mut SharedMemory) -> Cell<T> {
                Cell::new($operation::identity())
            }

            #[inline(always)]
            unsafe fn item<'a>(_: &'a *mut T, state: &'a mut Cell<T>, _: Thread<'a>) -> Self::Item<'a> {
                (&*state).into()
            }

            #[inline(always)]
            fn reductions(raw: &*mut T, state: &Cell<T>, visitor: &mut impl Visitor) {
                visitor.visit::<T, $operation>(state, *raw);
            }
        }
    )*};
}

reduced!(Add Sum Least Min Greatest Max);

/// `#[shared] *mut T`, or with a slice all that the launch's shape asks for.
pub struct InBlock<T: ?Sized>(PhantomData<T>);

// SAFETY: only `unsafe` code can use the pointer.
unsafe impl<T: 'static> Parameter for InBlock<T> {
    type Raw = ();
    type State = *mut T;
    type Item<'a> = *mut T;

    const LAYOUT: u64 = {
        assert!(
            align_of::<T>() <= 16,
            "shared memory is aligned to 16 bytes"
        );
        layout::<T>("in block", &[])
    };
    const SHARED_BYTES: usize = size_of::<T>().next_multiple_of(16);

    #[inline(always)]
    unsafe fn start(_: &(), shared: &mut SharedMemory) -> *mut T {
        let next = shared.next.wrapping_add(Self::SHARED_BYTES);
        std::mem::replace(&mut shared.next, next).cast()
    }

    #[inline(always)]
    unsafe fn item<'a>(_: &'a (), state: &'a mut *mut T, _: Thread<'a>) -> *mut T {
        *state
    }
}

// SAFETY: only `unsafe` code can use the pointer.
unsafe impl<T: 'static> Parameter for InBlock<[T]> {
    type Raw = ();
    type State = *mut [T];
    type Item<'a> = *mut [T];

    const LAYOUT: u64 = layout::<()>("spare", &[<InBlock<T> as Parameter>::LAYOUT]);

    #[inline(always)]
    unsafe fn start(_: &(), shared: &mut SharedMemory) -> *mut [T] {
        let len = shared.spare.len() / size_of::<T>().max(1);
        std::ptr::slice_from_raw_parts_mut(shared.spare.cast(), len)
    }

    #[inline(always)]
    unsafe fn item<'a>(_: &'a (), state: &'a mut *mut [T], _: Thread<'a>) -> *mut [T] {
        *state
    }
}
