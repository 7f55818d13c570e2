//! Numbers that many threads change at once.

use std::cell::UnsafeCell;

use super::word::Update;
use super::{Number, hardware};

/// A number that all threads may change. A kernel takes `&[Atomic<T>]` for a buffer of `T`.
///
/// Every operation is relaxed: it orders nothing but itself. The order in which floats are added
/// varies from run to run, and a GPU takes those too small to be normal as zero.
#[repr(transparent)]
pub struct Atomic<T>(UnsafeCell<T>);

// SAFETY: it is only used atomically.
unsafe impl<T: Number> Sync for Atomic<T> {}

/// Names the number in an atomic, however an alias spells that.
pub trait Holds {
    /// That number.
    type Number;
}

impl<T> Holds for Atomic<T> {
    type Number = T;
}

impl<T: Number> Atomic<T> {
    /// Uses a number in shared or global memory atomically.
    ///
    /// # Safety
    ///
    /// It may be written during `'a`, and is used only atomically meanwhile.
    #[inline(always)]
    pub unsafe fn from_ptr<'a>(at: *mut T) -> &'a Self {
        // SAFETY: the layouts are the same, and the caller vouches for the rest.
        unsafe { &*at.cast() }
    }

    /// The value.
    #[inline(always)]
    pub fn load(&self) -> T {
        // SAFETY: the number is only used atomically.
        unsafe { hardware::load(self.0.get()) }
    }

    /// Replaces the value.
    #[inline(always)]
    pub fn store(&self, value: T) {
        // SAFETY: the number is only used atomically.
        unsafe { hardware::store(self.0.get(), value) }
    }

    /// Replaces the value if it has the bits of `current`. Either way it returns the old one.
    #[inline(always)]
    pub fn compare_exchange(&self, current: T, new: T) -> Result<T, T> {
        // SAFETY: the number is only used atomically.
        let old = unsafe { hardware::compare_and_swap(self.0.get(), current, new) };
        if old.to_word() == current.to_word() {
            Ok(old)
        } else {
            Err(old)
        }
    }

    #[inline(always)]
    fn update(&self, update: Update, value: T) -> T {
        // SAFETY: the number is only used atomically.
        if let Some(old) = unsafe { hardware::update(self.0.get(), update, value) } {
            return old;
        }
        let mut old = self.load();
        loop {
            let (left, right) = (old.to_word(), value.to_word());
            let new = match update {
                Update::Swap => value,
                Update::Add => old.plus(value),
                Update::Min => old.least(value),
                Update::Max => old.greatest(value),
                Update::And => T::from_word(left & right),
                Update::Or => T::from_word(left | right),
                Update::Xor => T::from_word(left ^ right),
            };
            if new.to_word() == left {
                return old;
            }
            match self.compare_exchange(old, new) {
                Ok(old) => return old,
                Err(changed) => old = changed,
            }
        }
    }
}

macro_rules! updates {
    ($($name:ident $update:ident $doc:literal;)*) => {$(
        #[doc = concat!($doc, ", and returns the old value.")]
        #[inline(always)]
        pub fn $name(&self, value: T) -> T {
            self.update(Update::$update, value)
        }
    )*};
}

impl<T: Number> Atomic<T> {
    updates! {
        swap Swap "Replaces the value";
        fetch_add Add "Adds";
        fetch_min Min "Keeps the lesser";
        fetch_max Max "Keeps the greater";
    }

    /// Subtracts, and returns the old value.
    #[inline(always)]
    pub fn fetch_sub(&self, value: T) -> T {
        self.fetch_add(value.negated())
    }
}

impl Atomic<f32> {
    /// Adds to two neighbours in a buffer, each atomically. From compute capability 9.0 on, that is one
    /// instruction.
    ///
    /// # Safety
    ///
    /// They may be written, are aligned to 8 bytes, and are used only atomically meanwhile. They are
    /// not in shared memory.
    #[inline(always)]
    pub unsafe fn add_pair(at: *mut [f32; 2], terms: [f32; 2]) {
        // SAFETY: the caller's promise.
        unsafe { hardware::add_pair(at, terms) }
    }
}

/// For integers.
impl<T: Number + Eq> Atomic<T> {
    updates! {
        fetch_and And "Clears the bits that `value` lacks";
        fetch_or Or "Sets the bits that `value` has";
        fetch_xor Xor "Flips the bits that `value` has";
    }
}

macro_rules! aliases {
    ($($name:ident $number:ident)*) => {$(
        #[doc = concat!("An [`Atomic`] `", stringify!($number), "`.")]
        pub type $name = Atomic<$number>;
    )*};
}

aliases!(AtomicU32 u32 AtomicI32 i32 AtomicU64 u64 AtomicI64 i64 AtomicF32 f32 AtomicF64 f64);

/// Orders this thread's earlier accesses before its later ones, for all threads: `__threadfence`.
#[inline(always)]
pub fn fence() {
    hardware::fence();
}
