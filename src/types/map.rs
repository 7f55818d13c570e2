//! Maps with integer keys, as a sorted buffer of keys and a buffer of values.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::{BuildHasher, Hash};

use bytemuck::Pod;

use super::{Elements, ItemsMut, Rows, SliceMut};
use crate::field::bytes::elements;
use crate::field::choice::Known;
use crate::field::item::{blank_by_default, element, valid_row};
use crate::field::list::List;
use crate::field::marker::{Keyed, Sequence, Slice};
use crate::field::{AsPod, Blank, Class, Composite, DeviceSlice, Field, Item, Items, Own, Plain};
use crate::schema::{Member, Role, Schema};
use crate::twin::{Editor, ElementEditor, ExclusiveRow, Reader, Sink, Walk};
use crate::{__device_copy, __forward, __one_part, FieldPart, Part, Result};

/// An integer.
pub trait Key: Pod + Ord + Hash {}

macro_rules! keys {
    ($($type:ty)*) => {$(impl Key for $type {})*};
}

keys!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// A `HashMap` or a `BTreeMap`.
pub trait Map: Default + 'static {
    type Key: Key;
    type Value;

    fn entries(&self) -> impl Iterator<Item = (&Self::Key, &Self::Value)>;
    fn keep(&mut self, keys: impl Fn(&Self::Key) -> bool);
    fn get_or_insert(
        &mut self,
        key: Self::Key,
        blank: impl FnOnce() -> Self::Value,
    ) -> &mut Self::Value;
}

macro_rules! maps {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<K: Key, V: 'static, $($generics)*> Map for $type {
            type Key = K;
            type Value = V;

            fn entries(&self) -> impl Iterator<Item = (&K, &V)> {
                self.iter()
            }

            fn keep(&mut self, keys: impl Fn(&K) -> bool) {
                self.retain(|key, _| keys(key));
            }

            fn get_or_insert(&mut self, key: K, blank: impl FnOnce() -> V) -> &mut V {
                self.entry(key).or_insert_with(blank)
            }
        }

        impl<K, V: Known, $($generics)*> Known for $type {
            type How = Keyed<V::How>;
        }

        __forward!(unsafe Field[K, V: Known, $($generics)*] $type: Own => Keyed<V::How> where);
        blank_by_default!([K, V, $($generics)*] $type: Own;);
    )*};
}

maps! {
    [] BTreeMap<K, V>;
    [S: BuildHasher + Default + Send + Sync + 'static] HashMap<K, V, S>;
}

/// A map on the device: `cumirror::Map<K, V>` in the generated header.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DeviceMap<K, V> {
    /// In rising order. Kernels only read them.
    pub keys: DeviceSlice<K>,
    /// One for each key.
    pub values: DeviceSlice<V>,
}

__device_copy!(unsafe impl[K: Copy, V: Copy] DeviceMap<K, V> where);

/// A map of the pinned twin. An edit changes its values; to change its keys, [`set`](FieldPart::set) its part.
#[derive(Clone, Copy)]
pub struct MapView<'a, K, Values> {
    /// In rising order.
    pub keys: &'a [K],
    /// One for each key, shown as a buffer of them would be.
    pub values: Values,
}

impl<K: Ord, Values> MapView<'_, K, Values> {
    /// The number of entries.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// The index of a key, and so of its value, if the map has it.
    pub fn position(&self, key: &K) -> Option<usize> {
        self.keys.binary_search(key).ok()
    }
}

macro_rules! look_up {
    ($([$($generics:tt)*] $values:ty: fn $name:ident($($this:tt)*) -> $value:ty, |$map:ident, $index:ident| $get:expr;)*) => {$(
        impl<'a, K: Ord, $($generics)*> MapView<'a, K, $values> {
            /// The value of a key, if the map has it.
            pub fn $name($($this)* self, key: &K) -> Option<$value> {
                let ($index, $map) = (self.position(key)?, self);
                $get
            }
        }
    )*};
}

look_up! {
    [V] &'a [V]: fn get(&) -> &'a V, |map, index| map.values.get(index);
    [V: Plain<How>, How] Elements<'a, V, How>: fn get(&) -> V, |map, index| map.values.get(index);
    [V: Item<How>, How] Rows<'a, V, How>: fn get(&) -> V::View<'a>, |map, index| map.values.get(index);
    [V: Pod] SliceMut<'a, V>: fn get_mut(&mut) -> &mut V, |map, index| Some(&mut map.values[index]);
    [V: Item<How>, How] ItemsMut<'a, V, How>: fn get_mut(&mut) -> V::Mut<'_>, |map, index| map.values.get_mut(index);
}

impl<K: fmt::Debug, Values: fmt::Debug> fmt::Debug for MapView<'_, K, Values> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map")
            .field("keys", &self.keys)
            .field("values", &self.values)
            .finish()
    }
}

type Edited<'a, K, V, How> = MapView<
    'a,
    K,
    <<V as Field<How>>::Class as Class>::IfPod<SliceMut<'a, V, How>, ItemsMut<'a, V, How>>,
>;

fn edited<'a, K: Key, V: Item<How>, How>(
    keys: ExclusiveRow<'a>,
    values: ExclusiveRow<'a>,
) -> Edited<'a, K, V, How> {
    let keys = keys.into_row();
    let values = <V::Class as Class>::if_pod(values, SliceMut::of_row, ItemsMut::new);
    MapView {
        keys: elements(keys.bytes(), keys.len()),
        values,
    }
}

// SAFETY: each walk meets the keys and then the values, which are linear buffers.
unsafe impl<M: Map<Value: Item<How>>, How> Field<Keyed<How>> for M
where
    Vec<M::Value>: Field<Sequence<How>>,
{
    type Device = DeviceMap<M::Key, <M::Value as Field<How>>::Device>;
    type View<'a> = MapView<'a, M::Key, <Vec<M::Value> as Field<Sequence<How>>>::View<'a>>;
    type ViewMut<'a> = Edited<'a, M::Key, M::Value, How>;
    type Element = <M::Value as Field<How>>::Element;
    type Class = Composite;

    const SCHEMA: &'static Schema = &Schema::map::<Self, DeviceMap<M::Key, M::Value>>(&[
        Member::new(
            "keys",
            &<Vec<M::Key> as Field<Slice>>::SCHEMA.with_role(Role::Input),
            None,
        ),
        Member::new(
            "values",
            <Vec<M::Value> as Field<Sequence<How>>>::SCHEMA,
            None,
        ),
    ]);

    // The selector names the values, since nothing on the device changes the keys.
    __one_part!(
        Keyed<How>,
        Part,
        FieldPart<'static, Self, Keyed<How>>,
        |part| Part::take(&mut (part.scope.start + 1), 1)
    );

    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        fn is_measuring<S: Sink>(_: &S) -> bool {
            S::IS_MEASURING
        }
        let mut entries: Vec<_> = self.entries().map(|(&key, value)| (key, value)).collect();
        if !is_measuring(sink) || <M::Value as Field<How>>::SCHEMA.counts.buffers > 0 {
            entries.sort_unstable_by_key(|&(key, _)| key);
        }
        let (keys, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        Items::<M::Key, AsPod>::of_slice(&keys).report(offset, sink);
        Items::<M::Value, How>::new(List::Apart(&values)).report(offset, sink);
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
        let keys = <Vec<M::Key> as Field<Slice>>::view(reader, offset)?;
        Ok(MapView {
            keys,
            values: <Vec<M::Value> as Field<Sequence<How>>>::view(reader, offset)?,
        })
    }

    fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> Self::ViewMut<'a> {
        edited::<M::Key, M::Value, How>(editor.row(), editor.row())
    }

    fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
        let keys = <Vec<M::Key> as Field<Slice>>::view(reader, offset)?;
        let name_error = reader.element_error_namer();
        let values = valid_row::<M::Value, How>(reader)?;
        self.keep(|key| keys.binary_search(key).is_ok());
        (keys.iter().enumerate()).try_for_each(|(index, &key)| {
            self.get_or_insert(key, Blank::<How>::blank)
                .load(&mut element::<M::Value, How>(&values, index), 0)
                .map_err(|cause| name_error(index, cause))
        })
    }
}

// SAFETY: it meets the keys and then the values, and its hasher may run on any thread.
unsafe impl<M: Map<Value: Item<How>>, How> Item<Keyed<How>> for M
where
    Vec<M::Value>: Field<Sequence<How>>,
{
    type Mut<'a> = Edited<'a, M::Key, M::Value, How>;

    fn edit_in_element<'a>(element: &mut ElementEditor<'a>, _offset: usize) -> Self::Mut<'a> {
        edited::<M::Key, M::Value, How>(element.row(), element.row())
    }
}
