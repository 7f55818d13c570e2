//! Buffers whose elements have padding or invalid values, and so are converted one by one.
//!
//! No reference to such an element is ever formed in pinned memory. Its padding there stays zero,
//! and a number from the device becomes a `bool` or an enum only through a check.

use std::fmt;
use std::marker::PhantomData;

use super::ItemsMut;
use super::invalid::CHECKED;
use super::linear::linear_buffer;
use super::optional::Optional;
use crate::Result;
use crate::field::encode;
use crate::field::item::valid_row;
use crate::field::marker::Encoded;
use crate::field::{Container, Field, Item, Items, Own, Plain};
use crate::schema::Size;
use crate::twin::{Edit, Editor, ElementEditor, Reader};

/// A buffer of the pinned twin whose elements are not `Pod`. They are read by value.
pub struct Elements<'a, T, How = Own> {
    /// Holds `len` valid elements.
    bytes: &'a [u8],
    len: usize,
    element: PhantomData<fn() -> (T, How)>,
}

impl<'a, T, How> Elements<'a, T, How> {
    /// The bytes hold `len` valid elements.
    pub(super) fn new(bytes: &'a [u8], len: usize) -> Self {
        Self {
            bytes,
            len,
            element: PhantomData,
        }
    }
}

impl<'a, T: Plain<How>, How> Elements<'a, T, How> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The element at `index`, if there is one.
    pub fn get(&self, index: usize) -> Option<T> {
        (index < self.len).then(|| decode::<T, How>(self.bytes, index))
    }

    /// All the elements.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> + use<'a, T, How> {
        let bytes = self.bytes;
        (0..self.len).map(move |index| decode::<T, How>(bytes, index))
    }
}

impl<T, How> Clone for Elements<'_, T, How> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, How> Copy for Elements<'_, T, How> {}

impl<T: Plain<How> + fmt::Debug, How> fmt::Debug for Elements<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// An editable buffer of the pinned twin whose elements are not `Pod`. They are written by value.
pub struct ElementsMut<'a, T, How = Own>(Edit<'a>, PhantomData<fn(T) -> (T, How)>);

impl<T: Plain<How>, How> ElementsMut<'_, T, How> {
    /// The elements as they are now.
    pub fn elements(&self) -> Elements<'_, T, How> {
        Elements::new(self.0.bytes(), self.0.len())
    }

    /// Makes room for `additional` more elements.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.0.reserve(additional)
    }

    /// Replaces one element, which alone is marked as changed.
    pub fn set(&mut self, index: usize, value: &T) -> Result<()> {
        encode(
            std::slice::from_ref(value),
            self.0.elements_mut(index..=index)?,
        );
        Ok(())
    }

    /// Appends an element.
    pub fn push(&mut self, value: &T) -> Result<()> {
        // SAFETY: it was taken as a buffer of the elements' device twins.
        let added = unsafe { self.0.extend::<T::Device>(1) }?;
        encode(std::slice::from_ref(value), added);
        Ok(())
    }

    /// Replaces the contents.
    pub fn assign(&mut self, values: &[T]) -> Result<()> {
        Items::of_slice(values)
            .with_contents(|contents| self.0.assign(Size::row(values.len()), contents))
    }

    /// Shortens the buffer to at most `len` elements.
    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// Empties the buffer. The capacity stays.
    pub fn clear(&mut self) {
        self.truncate(0);
    }
}

impl<T: Plain<How> + fmt::Debug, How> fmt::Debug for ElementsMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.elements().fmt(f)
    }
}

#[inline]
fn decode<T: Plain<How>, How>(bytes: &[u8], index: usize) -> T {
    T::decode(&bytes[index * size_of::<T::Device>()..]).expect(CHECKED)
}

// SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
unsafe impl<C: Container<Item = T>, T: Plain<How>, How> Field<Encoded<How>> for C {
    type View<'a> = Elements<'a, T, How>;
    type ViewMut<'a> = ElementsMut<'a, T, How>;

    linear_buffer!(Encoded<How>, elements: How);

    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Elements<'a, T, How>> {
        valid_row::<T, How>(reader).map(|row| Elements::new(row.bytes(), row.len()))
    }

    fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> ElementsMut<'a, T, How> {
        ElementsMut(editor.buffer_of::<T::Device>(), PhantomData)
    }
}

// SAFETY: it is one linear buffer, which holds no others.
unsafe impl<C: Container<Item = T>, T: Plain<How>, How> Item<Encoded<How>> for C {
    type Mut<'a> = ItemsMut<'a, T, How>;

    fn edit_in_element<'a>(
        element: &mut ElementEditor<'a>,
        _offset: usize,
    ) -> ItemsMut<'a, T, How> {
        ItemsMut::new(element.row())
    }
}

impl<C: Container<Item = T>, T: Plain<How>, How> Optional<Encoded<How>> for C {
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
        &mut view.0
    }
}
