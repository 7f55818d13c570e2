//! Fields that travel one way only. Each is the field that it would otherwise be, with fewer views.

use std::fmt;

use super::Adapter;
use super::optional::Optional;
use crate::field::class::{Composite, Single};
use crate::field::marker::{
    Accepted, Boxed, ByElement, Each, Input, Keyed, Maybe, Output, Resident, Sequence, Soa, With,
};
use crate::field::{Blank, Field, Own, PartFamily};
use crate::schema::{Extent, Role, Schema, Size};
use crate::twin::{Edit, Editor, Reader, Sink};
use crate::{__forward, Error, Result};

/// The size of a buffer whose elements the host cannot read. An absent one is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferSize(Size);

impl BufferSize {
    fn of(extent: Extent) -> Self {
        Self(extent.size())
    }

    /// That of the first buffer of the reader's next field.
    pub(super) fn read(reader: &mut Reader<'_, '_>, field: &Schema) -> Self {
        let size = Self::of(reader.peek());
        reader.skip(field.counts);
        size
    }

    pub(super) fn take(editor: &mut Editor<'_>, field: &Schema) -> Self {
        Self::of(
            editor
                .section(0, field.counts)
                .into_editor()
                .buffer()
                .buffer
                .extent,
        )
    }

    /// The number of elements, pixels or voxels.
    pub fn len(&self) -> usize {
        self.0.width.saturating_mul(self.0.height * self.0.depth)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements in a row.
    pub fn width(&self) -> usize {
        self.0.width
    }

    /// The rows of an image, or of a volume's layer.
    pub fn height(&self) -> usize {
        self.0.height
    }

    /// The layers of a volume.
    pub fn depth(&self) -> usize {
        self.0.depth
    }
}

/// An output of the pinned twin, of which the host can change only the size.
pub struct OutputMut<'a> {
    edit: Edit<'a>,
    /// Its elements hold buffers, whose lengths no size gives.
    is_nest: bool,
}

impl OutputMut<'_> {
    /// The size that it has now.
    pub fn size(&self) -> BufferSize {
        BufferSize::of(self.edit.buffer.extent)
    }

    /// Starts again with `len` zeros, discarding what kernels have written, fetched or not.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        self.set_size([len])
    }

    /// The same for an image, given `[width, height]`, or a volume, given `[width, height, depth]`.
    pub fn set_size<const N: usize>(&mut self, size: [usize; N]) -> Result<()> {
        let layout = &self.edit.buffer.layout;
        let problem = match layout.kind.axes() {
            _ if self.is_nest => "holds buffers: give it a new shape with `copy_from`",
            axes if axes == N => "",
            3 => "has 3 dimensions: use `set_size([width, height, depth])`",
            2 => "has 2 dimensions: use `set_size([width, height])`",
            _ => "has 1 dimension: use `set_len`",
        };
        if !problem.is_empty() {
            let message = format!("{} {problem}", layout.name);
            return Err(Error::invalid_argument(message));
        }
        let [width, height, depth] = [0, 1, 2].map(|axis| *size.get(axis).unwrap_or(&1));
        self.edit.replace(Size::new(width, height, depth))
    }
}

impl fmt::Debug for OutputMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OutputMut").field(&self.size()).finish()
    }
}

/// The classes that may have buffers.
pub trait WithBuffers {}

impl WithBuffers for Single {}
impl WithBuffers for Composite {}

/// A marker by which a `T` may have buffers. The same bound on `T` would have the compiler try
/// `Input<Input<..>>` without end, wherever it infers a marker.
pub trait FindsBuffers<T> {}

impl<T: Field<How, Class: WithBuffers>, How> FindsBuffers<T> for How {}

/// A field that is one buffer, an `Option` of one or a map, or whose stand-in has buffers.
pub trait CanHaveRole<How>: Field<How> {}

impl<B: Optional<Own>> CanHaveRole<Own> for B {}
impl<B: Optional<Soa>> CanHaveRole<Soa> for B {}
impl<B: Optional<ByElement>> CanHaveRole<ByElement> for B {}
impl<B: Optional<Sequence<How>>, How> CanHaveRole<Sequence<How>> for B {}
impl<B: Optional<How>, How> CanHaveRole<Maybe<How>> for Option<B> where Self: Field<Maybe<How>> {}
impl<B: Optional<Own>> CanHaveRole<Own> for Option<B> where Self: Field<Own> {}
impl<B: Optional<Soa>> CanHaveRole<Soa> for Option<B> {}
impl<T: 'static, A: Adapter<T, As: Field<Own, Class: WithBuffers>>> CanHaveRole<With<A>> for T {}
impl<M: Field<Keyed<How>>, How> CanHaveRole<Keyed<How>> for M {}
impl<T: CanHaveRole<How>, How> CanHaveRole<Boxed<How>> for Box<T> {}
impl<T: CanHaveRole<How> + Blank<How>, How> CanHaveRole<Boxed<How>> for std::sync::Arc<T> {}

/// The items that a role leaves as they are.
macro_rules! with_role {
    ($role:expr) => {
        type Device = T::Device;
        type Parts<K: PartFamily> = T::Parts<K>;
        type Element = T::Element;
        type Class = Composite;

        const SCHEMA: &'static Schema = {
            assert!(
                !matches!($role, Role::Output) || T::SCHEMA.counts.buffers == 1,
                "an output is one buffer, and this has several: remove `output`"
            );
            &T::SCHEMA.with_role($role)
        };

        #[inline]
        fn visit(&self, offset: usize, sink: &mut impl Sink) {
            T::visit(self, offset, sink);
        }

        #[inline]
        fn parts<K: PartFamily>(family: K, slot: &mut usize) -> T::Parts<K> {
            T::parts(family, slot)
        }

        fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
            if $role == Role::Resident && !reader.loads_all() {
                reader.skip(T::SCHEMA.counts);
                return Ok(());
            }
            T::load(self, reader, offset)
        }
    };
}

// SAFETY: each walk is that of `T`.
unsafe impl<T: Field<How>, How: Accepted + FindsBuffers<T>> Field<Input<How>> for T {
    type View<'a> = T::View<'a>;
    type ViewMut<'a> = T::ViewMut<'a>;

    with_role!(Role::Input);

    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<T::View<'a>> {
        T::view(reader, offset)
    }

    fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> T::ViewMut<'a> {
        T::edit(editor, offset)
    }
}

// SAFETY: `edit` takes all the buffers of `T`, and the other walks are those of `T`.
unsafe impl<T: CanHaveRole<How>, How: Accepted> Field<Output<How>> for T {
    type View<'a> = T::View<'a>;
    type ViewMut<'a> = OutputMut<'a>;

    with_role!(Role::Output);

    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<T::View<'a>> {
        T::view(reader, offset)
    }

    fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> OutputMut<'a> {
        let nest = editor
            .section(offset, T::SCHEMA.counts)
            .into_editor()
            .nest();
        OutputMut {
            is_nest: !nest.below.is_empty(),
            edit: nest.top,
        }
    }
}

// SAFETY: the views take all the buffers of `T`, and the other walks are those of `T`.
unsafe impl<T: CanHaveRole<How>, How: Accepted> Field<Resident<How>> for T {
    type View<'a> = BufferSize;
    type ViewMut<'a> = BufferSize;

    with_role!(Role::Resident);

    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Self::View<'a>> {
        Ok(BufferSize::read(reader, T::SCHEMA))
    }

    fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> Self::ViewMut<'a> {
        BufferSize::take(editor, T::SCHEMA)
    }
}

__forward!(unsafe Field[T, How, const N: usize] [T; N]: Output<Each<How>> => Each<Output<How>> where);
__forward!(unsafe Field[T, How, const N: usize] [T; N]: Resident<Each<How>> => Each<Resident<How>> where);
