//! Fields as the untyped twin sees them.

use std::marker::PhantomData;

use super::{Field, Item};
use crate::twin::{ElementWalk, Kind, Plan, Sink, Walk};

/// The walk of a `T` that is mirrored in this way.
pub(crate) struct As<T, How>(PhantomData<(T, How)>);

// SAFETY: `Field` asks the same of its `visit`.
unsafe impl<T: Field<How>, How> Walk for As<T, How> {
    type Value = T;

    const DEVICE_BYTES: usize = size_of::<T::Device>();

    #[inline]
    fn visit(value: &T, offset: usize, sink: &mut impl Sink) {
        value.visit(offset, sink);
    }
}

// SAFETY: `Item` asks the same of its `visit` and its buffers.
unsafe impl<T: Item<How>, How> ElementWalk for As<T, How> {}

impl Plan {
    /// Plans a field of this name.
    pub fn field<T: Field<How>, How>(&mut self, name: &str, offset: usize) {
        self.named(name, offset, T::plan);
    }

    /// Adds a buffer of `T`, and a level for each buffer that a `T` holds.
    pub(crate) fn nest<T: Item<How>, How>(&mut self, offset: usize) {
        self.buffer::<T::Device>(offset, Kind::Linear);
        self.elements(T::CENSUS, T::plan);
    }
}
