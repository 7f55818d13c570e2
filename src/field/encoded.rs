//! Buffers whose elements have padding or invalid values, and so are converted one by one.
//!
//! No reference to such an element is ever formed in pinned memory. Its padding there stays zero,
//! and a number from the device becomes a `bool` or an enum only through a check.

use std::fmt;
use std::marker::PhantomData;

use super::buffer::{Container, source};
use super::optional::Optional;
use super::{DeviceSlice, Edit, Encoded, Field, Own, Plain};
use crate::header::CType;
use crate::twin::{
    Buffer, Contents, Editor, Kind, PartCursor, Plan, Reader, Sink, Source, invalid_value,
};
use crate::{Part, Result};

/// A buffer of the pinned twin whose elements are not `Pod`. They are read by value.
pub struct Elements<'a, T> {
    /// Holds `len` valid elements.
    bytes: &'a [u8],
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<'a, T: Plain<Own>> Elements<'a, T> {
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
        (index < self.len).then(|| decode(self.bytes, index).ok())?
    }

    /// All the elements.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> + use<'a, T> {
        let bytes = self.bytes;
        (0..self.len).map(move |index| {
            decode(bytes, index).expect("the elements were checked when the view was made")
        })
    }
}

impl<T> Clone for Elements<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Elements<'_, T> {}

impl<T: Plain<Own> + fmt::Debug> fmt::Debug for Elements<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// An editable buffer of the pinned twin whose elements are not `Pod`. They are written by value.
pub struct ElementsMut<'a, T>(Edit<'a>, PhantomData<fn(T) -> T>);

impl<T: Plain<Own>> ElementsMut<'_, T> {
    /// The elements as they are now.
    pub fn elements(&self) -> Elements<'_, T> {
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

impl<T: Plain<Own> + fmt::Debug> fmt::Debug for ElementsMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.elements().fmt(f)
    }
}

struct Encoder<'a>(&'a mut [u8]);

impl Sink for Encoder<'_> {
    #[inline]
    fn value(&mut self, offset: usize, bytes: &[u8]) {
        self.0[offset..offset + bytes.len()].copy_from_slice(bytes);
    }

    fn buffer(&mut self, _source: Option<Source<'_>>) {
        unreachable!("a plain type has no buffers");
    }
}

fn encode<T: Plain<Own>>(values: &[T], bytes: &mut [u8]) {
    for (index, value) in values.iter().enumerate() {
        value.visit(index * size_of::<T::Device>(), &mut Encoder(bytes));
    }
}

fn decode<T: Plain<Own>>(bytes: &[u8], index: usize) -> Result<T> {
    T::decode(&bytes[index * size_of::<T::Device>()..])
}

fn check<T: Plain<Own>>(buffer: &Buffer, bytes: &[u8]) -> Result<()> {
    (0..if buffer.validated {
        0
    } else {
        buffer.extent.width
    })
        .try_for_each(|index| {
            let blame =
                |cause| invalid_value(&format!("element {index} of {}", buffer.layout.name), cause);
            decode::<T>(bytes, index).map(drop).map_err(blame)
        })
}

macro_rules! encoded_buffer {
    ($container:ty) => {
        // SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
        unsafe impl<T: Plain<Own>> Field<Encoded> for $container {
            type Device = DeviceSlice<T::Device>;
            type View<'a> = Elements<'a, T>;
            type ViewMut<'a> = ElementsMut<'a, T>;
            type Parts = Part;
            type Element = T::Element;

            fn plan(plan: &mut Plan, offset: usize) {
                plan.buffer::<T::Device>(offset, Kind::Linear);
                plan.swappable::<Self>();
            }

            fn visit(&self, _offset: usize, sink: &mut impl Sink) {
                sink.buffer(source(self, Contents::Encode(&|bytes| encode(self, bytes))));
            }

            fn view<'a>(reader: &mut Reader<'_, 'a>) -> Result<Elements<'a, T>> {
                let (buffer, bytes) = reader.buffer();
                check::<T>(buffer, bytes)?;
                buffer.validated = true;
                Ok(Elements {
                    bytes,
                    len: buffer.extent.width,
                    element: PhantomData,
                })
            }

            fn edit<'a>(editor: &mut Editor<'a>) -> Result<ElementsMut<'a, T>> {
                let edit = editor.buffer();
                check::<T>(edit.buffer, edit.bytes())?;
                edit.buffer.validated = true;
                Ok(ElementsMut(edit, PhantomData))
            }

            fn load(&mut self, view: Elements<'_, T>) {
                self.as_vec(|items| {
                    items.clear();
                    items.extend(view.iter());
                });
            }

            fn parts(cursor: &mut PartCursor) -> Part {
                cursor.buffer()
            }

            fn describe(element: CType) -> CType {
                CType::Buffer(Box::new(T::describe(element)))
            }
        }

        impl<T: Plain<Own>> Optional<Encoded> for $container {
            fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
                &mut view.0
            }
        }
    };
}

encoded_buffer!(Vec<T>);
encoded_buffer!(Box<[T]>);
