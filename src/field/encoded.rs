//! Buffers whose elements have padding or invalid values, and so are converted one by one.
//!
//! No reference to such an element is ever formed in pinned memory. Its padding there stays zero,
//! and a number from the device becomes a `bool` or an enum only through a check.

use std::fmt;
use std::marker::PhantomData;

use super::container::{Container, source};
use super::marker::Encoded;
use super::optional::Optional;
use super::{Census, DeviceSlice, Edit, Field, Item, ItemsMut, Own, Plain, Single};
use crate::header::CType;
use crate::twin::{Blame, Contents, Editor, Kind, PartCursor, Plan, Reader, Sink, Source, Spot};
use crate::{Part, Result};

/// A buffer of the pinned twin whose elements are not `Pod`. They are read by value.
pub struct Elements<'a, T, How = Own> {
    /// Holds `len` valid elements.
    bytes: &'a [u8],
    len: usize,
    element: PhantomData<fn() -> (T, How)>,
}

impl<'a, T, How> Elements<'a, T, How> {
    /// The bytes hold `len` elements, which are valid, or are checked before the result is shown.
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
        (index < self.len).then(|| decode::<T, How>(self.bytes, index).ok())?
    }

    /// All the elements.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> + use<'a, T, How> {
        let bytes = self.bytes;
        (0..self.len).map(move |index| {
            decode::<T, How>(bytes, index)
                .expect("the elements were checked when the view was made")
        })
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
        Elements {
            bytes: self.0.bytes(),
            len: self.0.len(),
            element: PhantomData,
        }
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
        self.0.set_len(self.0.len_plus(1)?)?;
        self.set(self.0.len() - 1, value)
    }

    /// Replaces the contents, discarding both sides' changes to them.
    pub fn assign(&mut self, values: &[T]) -> Result<()> {
        self.0.replace(values.len(), 1)?;
        encode(values, self.0.bytes_mut());
        Ok(())
    }

    /// Shortens the buffer to at most `len` elements, discarding both sides' changes to the rest.
    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// Empties the buffer, discarding both sides' changes to it. The capacity stays.
    pub fn clear(&mut self) {
        self.truncate(0);
    }
}

impl<T: Plain<How> + fmt::Debug, How> fmt::Debug for ElementsMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.elements().fmt(f)
    }
}

/// Writes the values of a type without buffers.
pub(super) struct Encoder<'a>(pub &'a mut [u8]);

impl Sink for Encoder<'_> {
    #[inline]
    fn value(&mut self, offset: usize, bytes: &[u8]) {
        self.0[offset..offset + bytes.len()].copy_from_slice(bytes);
    }

    #[inline]
    fn zero(&mut self, offset: usize, bytes: usize) {
        self.0[offset..offset + bytes].fill(0);
    }

    fn buffer(&mut self, _source: Option<Source<'_>>) {
        unreachable!("a plain type has no buffers");
    }
}

/// Writes the device twins of some values, end to end.
pub(crate) fn encode<T: Plain<How>, How>(values: &[T], bytes: &mut [u8]) {
    for (index, value) in values.iter().enumerate() {
        value.visit(index * size_of::<T::Device>(), &mut Encoder(bytes));
    }
}

fn decode<T: Plain<How>, How>(bytes: &[u8], index: usize) -> Result<T> {
    T::decode(&bytes[index * size_of::<T::Device>()..])
}

impl<T: Plain<How>, How> Elements<'_, T, How> {
    /// Makes sure that the elements are valid.
    pub(super) fn check(self, blame: Blame<'_>) -> Result<Self> {
        for index in 0..if T::CENSUS.checked { self.len } else { 0 } {
            decode::<T, How>(self.bytes, index).map_err(|cause| blame.element(index, cause))?;
        }
        Ok(self)
    }
}

// SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
unsafe impl<C: Container<Item = T>, T: Plain<How>, How> Field<Encoded<How>> for C {
    type Device = DeviceSlice<T::Device>;
    type View<'a> = Elements<'a, T, How>;
    type ViewMut<'a> = ElementsMut<'a, T, How>;
    type Parts = Part;
    type Element = T::Element;
    type Class = Single;

    fn plan(plan: &mut Plan, offset: usize) {
        plan.buffer::<T::Device>(offset, Kind::Linear);
        plan.swappable::<Self>();
    }

    #[inline]
    fn visit(&self, _offset: usize, sink: &mut impl Sink) {
        let encode = |bytes: &mut [u8]| encode(self.items(), bytes);
        sink.buffer(source(self, Contents::Encode(&encode)));
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Elements<'a, T, How>> {
        reader.row(|row, blame| {
            let elements = Elements {
                bytes: row.bytes(),
                len: row.len(),
                element: PhantomData,
            };
            if row.is_checked() {
                Ok(elements)
            } else {
                elements.check(blame)
            }
        })
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<ElementsMut<'a, T, How>> {
        let view = ElementsMut(editor.buffer(), PhantomData);
        if !view.0.buffer.validated {
            view.elements().check(Blame::of(view.0.buffer))?;
            view.0.buffer.validated = true;
        }
        Ok(view)
    }

    fn load(&mut self, view: Elements<'_, T, How>) {
        for (item, value) in self.resized(view.len, T::blank).iter_mut().zip(view.iter()) {
            *item = value;
        }
    }

    fn parts(cursor: &mut PartCursor) -> Part {
        cursor.buffer()
    }

    fn describe(element: CType) -> CType {
        CType::Buffer(Box::new(T::describe(element)))
    }
}

// SAFETY: it is one linear buffer, which holds no others.
unsafe impl<C: Container<Item = T>, T: Plain<How>, How> Item<Encoded<How>> for C {
    type Mut<'a> = ItemsMut<'a, T, How>;

    const CENSUS: Census = T::CENSUS.in_buffer();

    fn blank() -> Self {
        Self::default()
    }

    fn lend<'a>(spot: &mut Spot<'a>, _offset: usize) -> ItemsMut<'a, T, How> {
        ItemsMut::new(spot.row())
    }
}

impl<C: Container<Item = T>, T: Plain<How>, How> Optional<Encoded<How>> for C {
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
        &mut view.0
    }
}
