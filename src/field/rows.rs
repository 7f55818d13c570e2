//! Buffers whose elements hold buffers, such as a `Vec<Vec<f32>>` or a `Vec<Mesh>`.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Index, Range};

use super::container::{Container, source};
use super::marker::Nested;
use super::optional::Optional;
use super::{As, Census, DeviceSlice, Edit, Field, Item, ItemsMut, Own, Single, resolve};
use crate::header::CType;
use crate::twin::{
    Blame, Contents, Editor, Extent, Items, NestEdit, PartCursor, Plan, Reader, Row, Sink, Spot,
};
use crate::{Part, Result};

/// A buffer of the pinned twin whose elements hold buffers.
///
/// An element is read as the view that it would have as a field: a `Vec<f32>` as a slice, a `String`
/// as a `&str`, a struct `Mesh` as a `MeshView`. Slices and strings can also be indexed: `rows[i][j]`.
pub struct Rows<'a, T, How = Own>(Row<'a>, PhantomData<fn() -> (T, How)>);

impl<'a, T: Item<How>, How> Rows<'a, T, How> {
    /// Makes sure that the elements are valid, unless that is known.
    fn check(row: Row<'a>, blame: Blame<'_>) -> Result<Self> {
        if T::CENSUS.checked && !row.is_checked() {
            for index in 0..row.len() {
                T::view(&mut row.element(index), 0).map_err(|cause| blame.element(index, cause))?;
            }
        }
        Ok(Self(row.checked(), PhantomData))
    }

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
        T::view(&mut self.0.element(index), 0)
            .expect("the elements were checked when the view was made")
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
        Rows(self.0.row().checked(), PhantomData)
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
    /// | a plain value, an enum or an `Option` without buffers | a [`FieldMut`](crate::FieldMut) |
    /// | a buffer of `Pod` elements | a [`RowMut`](crate::RowMut) |
    /// | any other buffer | an [`ItemsMut`] |
    /// | a struct, a tuple, an array, or an `Option` with buffers | the same, of these |
    /// | a `String` | a `&str` |
    /// | an enum with buffers | `()` |
    ///
    /// To change a length, a string, or such an enum, use [`set`](Self::set).
    pub fn get_mut(&mut self, index: usize) -> Option<T::Mut<'_>> {
        Some(T::lend(&mut self.0.lend().into_element(index)?, 0))
    }

    /// Replaces one element. If all its buffers keep their lengths, it alone is marked as changed.
    /// Otherwise the rows after it move, and are sent too.
    ///
    /// # Errors
    ///
    /// [`Conflict`](crate::ErrorKind::Conflict) if rows would move that a kernel may have changed.
    pub fn set(&mut self, index: usize, value: &T) -> Result<()> {
        let range = resolve(index..=index, self.len())
            .map_err(|error| error.during(&self.0.top.buffer.layout.name))?;
        self.splice(range, std::slice::from_ref(value))
    }

    /// Appends an element.
    pub fn push(&mut self, value: &T) -> Result<()> {
        self.splice(self.len()..self.len(), std::slice::from_ref(value))
    }

    /// Replaces the contents, discarding both sides' changes to them.
    pub fn assign(&mut self, values: &[T]) -> Result<()> {
        self.splice(0..self.len(), values)?;
        self.0.buffers().for_each(|buffer| buffer.unfetched.clear());
        Ok(())
    }

    /// Shortens the buffer to at most `len` elements, discarding both sides' changes to the rest.
    pub fn truncate(&mut self, len: usize) {
        self.splice(len.min(self.len())..self.len(), &[])
            .expect("removing the last rows moves none, and needs no room");
    }

    /// Empties the buffer, discarding both sides' changes to it. The capacity stays.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    fn splice(&mut self, range: Range<usize>, values: &[T]) -> Result<()> {
        // SAFETY: the buffer was planned for elements of `T`.
        unsafe { self.0.splice(range, &Items::<As<T, How>>(values)) }
    }
}

impl<T, How> fmt::Debug for RowsMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowsMut")
            .field("len", &self.0.top.len())
            .finish()
    }
}

// SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`, and the levels below it.
unsafe impl<C: Container<Item = T>, T: Item<How>, How> Field<Nested<How>> for C {
    type Device = DeviceSlice<T::Device>;
    type View<'a> = Rows<'a, T, How>;
    type ViewMut<'a> = RowsMut<'a, T, How>;
    type Parts = Part;
    type Element = T::Element;
    type Class = Single;

    fn plan(plan: &mut Plan, offset: usize) {
        plan.nest::<T, How>(offset);
        plan.swappable::<Self>();
    }

    #[inline]
    fn visit(&self, _offset: usize, sink: &mut impl Sink) {
        let items = Items::<As<T, How>>(self.items());
        sink.buffer(source(self, Contents::Nest(&items)));
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Rows<'a, T, How>> {
        reader.row(Rows::check)
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<RowsMut<'a, T, How>> {
        let mut edit = editor.nest();
        Rows::<T, How>::check(edit.row(), Blame::of(edit.top.buffer))?;
        edit.buffers().for_each(|buffer| buffer.validated = true);
        Ok(RowsMut(edit, PhantomData))
    }

    fn load(&mut self, view: Rows<'_, T, How>) {
        for (item, view) in self
            .resized(view.len(), T::blank)
            .iter_mut()
            .zip(view.iter())
        {
            item.load(view);
        }
    }

    fn parts(cursor: &mut PartCursor) -> Part {
        let top = cursor.buffer();
        for _ in 0..T::CENSUS.levels {
            cursor.buffer();
        }
        top
    }

    fn describe(element: CType) -> CType {
        CType::Buffer(Box::new(T::describe(element)))
    }
}

// SAFETY: it is one linear buffer, whose elements are items.
unsafe impl<C: Container<Item = T>, T: Item<How>, How> Item<Nested<How>> for C {
    type Mut<'a> = ItemsMut<'a, T, How>;

    const CENSUS: Census = T::CENSUS.in_buffer();

    fn blank() -> Self {
        Self::default()
    }

    fn lend<'a>(spot: &mut Spot<'a>, _offset: usize) -> ItemsMut<'a, T, How> {
        ItemsMut::new(spot.row())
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
