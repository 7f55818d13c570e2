//! Lists that kernels add to, whose length only the device knows.

use std::fmt;
use std::ops::{Deref, Range};

use bytemuck::Pod;

use super::Elements;
use super::optional::Optional;
use crate::backend::{Appended, Direction, Op, Transfer};
use crate::field::bytes::elements;
use crate::field::item::check;
use crate::field::marker::{Encoded, Slice};
use crate::field::{AsPod, DeviceAppend, Field, Item, Plain, Single};
use crate::schema::{Extent, Kind, Layout, Role, Schema, Size};
use crate::twin::{Contents, Edit, Editor, Reader, Row, Sink, Source};
use crate::{__one_part, FieldPart, Part, Result};

/// A list with a fixed capacity, to which kernels `push`.
///
/// Only its count and the elements that were pushed cross the bus. In a mirror it starts empty,
/// whatever it holds here; [`copy_into`](crate::Mirrored::copy_into) gives it what was pushed.
///
/// ```
/// # use cumirror::*;
/// # let context = Context::host();
/// # let stream = context.stream()?;
/// let find = Kernel::from_fn(|_, (hits,): (DeviceAppend<u32>,)| {
///     // SAFETY: this is the kernel that was given the list, as `&mut`.
///     (10..13).for_each(|hit| _ = unsafe { hits.push(hit) });
/// });
/// let mut hits = Mirrored::new(&context, &Append::<u32>::with_capacity(2))?;
/// // SAFETY: the kernel only pushes.
/// unsafe { find.launch(LaunchShape::new(1, 1), &stream, (&mut hits,)) }?;
/// assert_eq!(hits.host()?, [10, 11]);
/// assert_eq!(hits.host()?.wanted(), 3);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Append<T> {
    items: Vec<T>,
    capacity: usize,
    wanted: usize,
}

impl<T> Append<T> {
    /// An empty list, whose mirror has room for `capacity` elements. It takes no memory itself.
    pub const fn with_capacity(capacity: usize) -> Self {
        Self {
            items: Vec::new(),
            capacity,
            wanted: 0,
        }
    }

    /// How many elements its mirror has room for.
    pub const fn capacity(&self) -> usize {
        self.capacity
    }

    /// How many pushes there were, with those that found no room.
    pub const fn wanted(&self) -> usize {
        self.wanted
    }

    /// Whether a push found no room.
    pub const fn overflowed(&self) -> bool {
        self.wanted > self.capacity
    }

    /// The elements.
    pub fn into_vec(self) -> Vec<T> {
        self.items
    }
}

impl<T> Default for Append<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T> Deref for Append<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

/// What kernels have pushed to an [`Append`], in no particular order.
///
/// It dereferences to `V`'s target: a slice, or [`Elements`] if they are not `Pod`.
#[derive(Clone, Copy)]
pub struct AppendView<V> {
    items: V,
    capacity: usize,
    wanted: usize,
}

impl<V> AppendView<V> {
    /// The elements, for as long as the mirror is borrowed.
    pub fn items(self) -> V {
        self.items
    }

    /// How many elements there is room for.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// How many pushes there were, with those that found no room: the capacity that would have done.
    pub fn wanted(&self) -> usize {
        self.wanted
    }

    /// Whether a push found no room.
    pub fn overflowed(&self) -> bool {
        self.wanted > self.capacity
    }
}

impl<T> Deref for AppendView<&[T]> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.items
    }
}

impl<'a, T, How> Deref for AppendView<Elements<'a, T, How>> {
    type Target = Elements<'a, T, How>;

    fn deref(&self) -> &Self::Target {
        &self.items
    }
}

impl<'a, T> IntoIterator for AppendView<&'a [T]> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.iter()
    }
}

impl<T: PartialEq, Other: AsRef<[T]>> PartialEq<Other> for AppendView<&[T]> {
    fn eq(&self, other: &Other) -> bool {
        self.items == other.as_ref()
    }
}

impl<V: fmt::Debug> fmt::Debug for AppendView<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items.fmt(f)
    }
}

/// An [`Append`] of the pinned twin.
pub struct AppendMut<'a>(Edit<'a>);

impl AppendMut<'_> {
    /// How many elements there is room for.
    pub fn capacity(&self) -> usize {
        self.0.len()
    }

    /// Empties the list, discarding what kernels have pushed, fetched or not.
    pub fn clear(&mut self) {
        self.0.buffer.replace(self.0.buffer.extent);
    }

    /// Empties the list, and gives it room for `capacity` elements.
    pub fn set_capacity(&mut self, capacity: usize) -> Result<()> {
        self.0.replace(Size::row(capacity))
    }
}

impl fmt::Debug for AppendMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AppendMut").field(&self.capacity()).finish()
    }
}

/// A count, and from the next aligned byte on the elements. The width is their capacity, and only
/// changes to the count are recorded.
struct Counted;

const COUNT_BYTES: usize = size_of::<u64>();

/// The count in a list's bytes, which may exceed its capacity.
fn count(bytes: &[u8]) -> usize {
    bytes
        .first_chunk()
        .map_or(0, |&count| u64::from_ne_bytes(count) as usize)
}

impl Kind for Counted {
    fn noun(&self) -> &'static str {
        "an `Append`"
    }

    fn template(&self) -> Option<&'static str> {
        Some("Append")
    }

    fn row_bytes(&self, layout: &Layout, width: usize) -> Option<usize> {
        // C++ has no empty types, so a kernel pushes a byte for one.
        width
            .checked_mul(layout.element_bytes.max(1))?
            .checked_add(layout.align)
    }

    fn runs(
        &self,
        _: &Layout,
        extent: Extent,
        _: Range<usize>,
        each: &mut dyn FnMut(Range<usize>),
    ) {
        each(0..extent.bytes().min(COUNT_BYTES));
    }

    fn describe(
        &self,
        layout: &Layout,
        extent: Extent,
        address: usize,
        put: &mut dyn FnMut(&[usize]),
    ) {
        match extent.bytes() {
            0 => put(&[address, 0, 0]),
            _ => put(&[address + layout.align, extent.width, address]),
        }
    }

    fn is_counted_on_device(&self) -> bool {
        true
    }

    fn transfer(&self, layout: &Layout, extent: Extent, transfer: Transfer) -> Op {
        let Transfer {
            direction: Direction::Download,
            to,
            from,
            ..
        } = transfer
        else {
            return Op::Transfer(transfer);
        };
        Op::Appended(Appended {
            to,
            from,
            offset: layout.align,
            element_bytes: layout.element_bytes,
            capacity: extent.width,
        })
    }

    fn further_bytes(&self, layout: &Layout, extent: Extent, pinned: &[u8]) -> usize {
        count(pinned).min(extent.width) * layout.element_bytes
    }
}

/// The reader's next list, with its valid elements as a row.
fn read<'a, T: Item<How>, How>(reader: &mut Reader<'_, 'a>) -> Result<AppendView<Row<'a>>> {
    let list = |extent: Extent, bytes: &'a [u8]| {
        let (wanted, step) = (count(bytes), size_of::<T::Device>());
        let elements = &bytes[bytes.len() - extent.width * step.max(1)..];
        AppendView {
            items: Row::over(elements, wanted.min(extent.width), step),
            capacity: extent.width,
            wanted,
        }
    };
    let (extent, bytes) = reader.buffer(|extent, bytes, unchecked| {
        let row = list(extent, bytes).items;
        check::<T, How>(row, &unchecked.first(row.len()), None)
    })?;
    Ok(list(extent, bytes))
}

macro_rules! append {
    ([$($generics:tt)*] $how:ty, elements: $inner:ty, shown as $items:ty, $show:path, |$view:ident| $values:expr) => {
        // SAFETY: it is one counted buffer, whose descriptor is a `DeviceAppend`.
        unsafe impl<$($generics)*> Field<$how> for Append<T> {
            type Device = DeviceAppend<<T as Field<$inner>>::Device>;
            type View<'a> = AppendView<$items>;
            type ViewMut<'a> = AppendMut<'a>;
            type Element = <T as Field<$inner>>::Element;
            type Class = Single;

            const SCHEMA: &'static Schema =
                &Schema::with_role(&Schema::buffer::<Self, DeviceAppend<()>>(&Counted, <T as Field<$inner>>::SCHEMA), Role::Output);

            __one_part!($how, Part, FieldPart<'static, Self, $how>, |part| part);

            fn visit(&self, _offset: usize, sink: &mut impl Sink) {
                sink.buffer(Some(Source::new(Size::row(self.capacity), Contents::None)));
            }

            fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Self::View<'a>> {
                let AppendView { items, capacity, wanted } = read::<T, $inner>(reader)?;
                Ok(AppendView { items: $show(items.bytes(), items.len()), capacity, wanted })
            }

            fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> AppendMut<'a> {
                AppendMut(editor.buffer())
            }

            fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
                let $view = <Self as Field<$how>>::view(reader, offset)?;
                self.items.clear();
                self.items.extend($values);
                (self.capacity, self.wanted) = ($view.capacity, $view.wanted);
                Ok(())
            }
        }

        impl<$($generics)*> Optional<$how> for Append<T> {
            fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
                &mut view.0
            }
        }
    };
}

append!([T: Pod] Slice, elements: AsPod, shown as &'a [T], elements, |view| view.items);
append!([T: Plain<How>, How] Encoded<How>, elements: How, shown as Elements<'a, T, How>, Elements::new, |view| view.items.iter());
