//! Buffers whose elements hold buffers, such as a `Vec<Vec<f32>>` or a `Vec<Mesh>`.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Index;

use super::invalid::CHECKED;
use super::linear::linear_buffer;
use super::optional::Optional;
use crate::Result;
use crate::field::item::{element, valid_row};
use crate::field::marker::Nested;
use crate::field::{Container, Field, Item, Items, Own};
use crate::schema::Extent;
use crate::twin::{Edit, Editor, ElementEditor, ExclusiveRow, NestEdit, Reader, Row};

/// A buffer of the pinned twin whose elements hold buffers.
///
/// An element is read as the view that it would have as a field: a `Vec<f32>` as a slice, a `String`
/// as a `&str`, a struct `Mesh` as a `MeshView`. Slices and strings can also be indexed: `rows[i][j]`.
pub struct Rows<'a, T, How = Own>(Row<'a>, PhantomData<fn() -> (T, How)>);

impl<'a, T: Item<How>, How> Rows<'a, T, How> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at `index`, if there is one.
    pub fn get(&self, index: usize) -> Option<T::View<'a>> {
        (index < self.len()).then(|| self.at(index))
    }

    /// All the elements.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T::View<'a>> + use<'a, T, How> {
        let rows = *self;
        (0..self.len()).map(move |index| rows.at(index))
    }

    #[inline]
    fn at(&self, index: usize) -> T::View<'a> {
        T::view(&mut element::<T, How>(&self.0, index), 0).expect(CHECKED)
    }
}

impl<'a, T: Item<How, View<'a> = &'a Slice>, How, Slice: ?Sized + 'static> Index<usize>
    for Rows<'a, T, How>
{
    type Output = Slice;

    fn index(&self, index: usize) -> &Slice {
        self.at(index)
    }
}

impl<T, How> Clone for Rows<'_, T, How> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, How> Copy for Rows<'_, T, How> {}

impl<'a, T: Item<How, View<'a>: fmt::Debug>, How> fmt::Debug for Rows<'a, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// An editable buffer of the pinned twin whose elements hold buffers. A method that fails changes nothing.
///
/// ```
/// # use cumirror::*;
/// #[derive(Mirror)]
/// struct Web { neighbours: Vec<Vec<u32>> }
///
/// # let context = Context::host();
/// let mut twin = Mirrored::new(&context, &Web { neighbours: vec![vec![1, 2], vec![0]] })?;
/// let mut rows = twin.host_mut()?.neighbours;
/// rows.get_mut(0).unwrap()[1] = 7;
/// rows.push(&vec![0, 1])?;
/// assert_eq!(twin.host()?.neighbours[0], [1, 7]);
/// # Ok::<(), Error>(())
/// ```
pub struct RowsMut<'a, T, How = Own>(NestEdit<'a>, PhantomData<fn(T) -> (T, How)>);

impl<T: Item<How>, How> RowsMut<'_, T, How> {
    /// The elements as they are now.
    pub fn rows(&self) -> Rows<'_, T, How> {
        Rows(self.0.row(), PhantomData)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.top.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at `index`, if there is one, to edit in place. Only what is written is marked as changed.
    ///
    /// | In the element | Becomes |
    /// |---|---|
    /// | a plain value | a [`ValueMut`](crate::ValueMut) |
    /// | an enum or an `Option` without buffers | a [`TaggedMut`](crate::TaggedMut) |
    /// | a buffer of `Pod` elements | a [`SliceMut`](crate::SliceMut) |
    /// | any other buffer | an [`ItemsMut`] |
    /// | a struct, a tuple, an array, or an `Option` with buffers | the same, of these |
    /// | a `String` | a `&str` |
    /// | an enum with buffers | `()` |
    ///
    /// To change a length, a string, or such an enum, use [`set`](Self::set).
    pub fn get_mut(&mut self, index: usize) -> Option<T::Mut<'_>> {
        Some(T::edit_in_element(
            &mut self.0.exclusive_row().into_element(index)?,
            0,
        ))
    }

    /// Replaces one element, which alone is marked as changed. If one of its buffers changes its length,
    /// its rows move to the end of the others.
    pub fn set(&mut self, index: usize, value: &T) -> Result<()> {
        let index = self.0.top.resolve(index..=index)?.start;
        self.put(index, value)
    }

    /// Appends an element.
    pub fn push(&mut self, value: &T) -> Result<()> {
        self.put(self.len(), value)
    }

    fn put(&mut self, index: usize, value: &T) -> Result<()> {
        // SAFETY: the buffer was planned for elements of `T`.
        unsafe {
            self.0.set(
                index,
                &Items::<T, How>::of_slice(std::slice::from_ref(value)),
            )
        }
    }

    /// Replaces the contents.
    pub fn assign(&mut self, values: &[T]) -> Result<()> {
        // SAFETY: the buffer was planned for elements of `T`.
        unsafe { self.0.assign(&Items::<T, How>::of_slice(values)) }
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

impl<T, How> fmt::Debug for RowsMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowsMut")
            .field("len", &self.0.top.len())
            .finish()
    }
}

/// A buffer inside another buffer, whose elements are not `Pod`. They are edited one at a time.
pub struct ItemsMut<'a, T, How>(ExclusiveRow<'a>, PhantomData<fn(T) -> (T, How)>);

impl<'a, T: Item<How>, How> ItemsMut<'a, T, How> {
    pub(super) fn new(row: ExclusiveRow<'a>) -> Self {
        Self(row, PhantomData)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at `index`, if there is one; see [`RowsMut::get_mut`](crate::RowsMut::get_mut).
    pub fn get_mut(&mut self, index: usize) -> Option<T::Mut<'_>> {
        Some(T::edit_in_element(
            &mut self.0.reborrow().into_element(index)?,
            0,
        ))
    }
}

impl<T, How> fmt::Debug for ItemsMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ItemsMut")
            .field("len", &self.0.len())
            .finish()
    }
}

// SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`, and the levels below it.
unsafe impl<C: Container<Item = T>, T: Item<How>, How> Field<Nested<How>> for C {
    type View<'a> = Rows<'a, T, How>;
    type ViewMut<'a> = RowsMut<'a, T, How>;

    linear_buffer!(Nested<How>, elements: How);

    #[inline]
    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Rows<'a, T, How>> {
        valid_row::<T, How>(reader).map(|row| Rows(row, PhantomData))
    }

    fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> RowsMut<'a, T, How> {
        RowsMut(editor.nest(), PhantomData)
    }
}

// SAFETY: it is one linear buffer, whose elements are items.
unsafe impl<C: Container<Item = T>, T: Item<How>, How> Item<Nested<How>> for C {
    type Mut<'a> = ItemsMut<'a, T, How>;

    fn edit_in_element<'a>(
        element: &mut ElementEditor<'a>,
        _offset: usize,
    ) -> ItemsMut<'a, T, How> {
        ItemsMut::new(element.row())
    }
}

impl<C: Container<Item = T>, T: Item<How>, How> Optional<Nested<How>> for C {
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
        &mut view.0.top
    }

    fn remove(view: &mut Self::ViewMut<'_>) {
        view.clear();
        view.0.top.buffer.replace(Extent::default());
    }
}
