//! Maps with integer keys, which lie as two buffers in the order of the keys.

use std::collections::BTreeMap;

use bytemuck::Pod;

use super::buffer::Buffer;
use super::class::Composite;
use super::layout::{Descriptor, ViewLayout};
use super::list::List;
use super::marker::{By, Markers, Own};
use super::{View, Viewed};

#[repr(C)]
pub struct StoredMap<K, V> {
    keys: Buffer<K>,
    values: Buffer<V>,
}

/// A `HashMap` or a `BTreeMap`. A look-up is a bisection.
pub struct MapRef<'a, K, V: Viewed<How>, How = Own> {
    keys: &'a [K],
    values: List<'a, V, How>,
}

impl<K, V: Viewed<How>, How> Clone for MapRef<'_, K, V, How> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V: Viewed<How>, How> Copy for MapRef<'_, K, V, How> {}

impl<'a, K: Ord + Copy, V: Viewed<How>, How> MapRef<'a, K, V, How> {
    /// The number of entries.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// The value under a key.
    #[inline(always)]
    pub fn get(&self, key: &K) -> Option<View<'a, V, How>> {
        self.values.get(self.keys.binary_search(key).ok()?)
    }

    /// Whether there is a value under a key.
    #[inline(always)]
    pub fn contains_key(&self, key: &K) -> bool {
        self.keys.binary_search(key).is_ok()
    }

    /// The keys, ascending.
    #[inline(always)]
    pub fn keys(&self) -> &'a [K] {
        self.keys
    }

    /// The values, in the order of their keys.
    #[inline(always)]
    pub fn values(&self) -> List<'a, V, How> {
        self.values
    }

    /// Each key with its value, ascending.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (K, View<'a, V, How>)> + use<'a, K, V, How> {
        self.keys.iter().copied().zip(self.values)
    }
}

macro_rules! map {
    ($map:ty $(, $hasher:ident)?) => {
        // SAFETY: it is stored as its keys and its values.
        unsafe impl<K: Pod + Ord, V: Viewed<M::First>, M: Markers $(, $hasher: 'static)?> Viewed<By<M>> for $map {
            type Class = Composite;
            type Stored = StoredMap<K, V::Stored>;
            type Ref<'a> = MapRef<'a, K, V, M::First>;
            type Mut<'a> = MapRef<'a, K, V, M::First>;
            type Columns = ();

            const VIEW_LAYOUT: &'static ViewLayout = &ViewLayout::of_struct::<Self::Stored>(&[
                &ViewLayout::buffer::<Buffer<K>>(Descriptor::Slice, &ViewLayout::bytes::<K>()),
                &ViewLayout::buffer::<Buffer<V::Stored>>(Descriptor::Slice, V::VIEW_LAYOUT),
            ]);

            #[inline(always)]
            unsafe fn borrow<'a>(at: *const Self::Stored) -> Self::Ref<'a> {
                // SAFETY: the caller lets it be read.
                let (keys, values) = unsafe { (&*(*at).keys.elements(), &*(*at).values.elements()) };
                MapRef { keys, values: List::new(values) }
            }

            #[inline(always)]
            unsafe fn borrow_mut<'a>(at: *mut Self::Stored) -> Self::Mut<'a> {
                // SAFETY: the caller lets it be read.
                unsafe { <Self as Viewed<By<M>>>::borrow(at) }
            }
        }
    };
}

map!(BTreeMap<K, V>);
// On the GPU that is another name for the above.
#[cfg(not(target_os = "cuda"))]
map!(std::collections::HashMap<K, V, S>, S);
