//! Fields that travel one way only. Each is the field that it would otherwise be, with fewer views.

use std::fmt;

use super::class::{Composite, Single};
use super::marker::{Accepted, Each, Input, Maybe, Output, Resident, Soa};
use super::optional::Optional;
use super::{Edit, Field, Own};
use crate::header::CType;
use crate::twin::{Editor, Extent, Kind, PartCursor, Plan, Reader, Role, Sink, Size};
use crate::{__forward, Error, Result};

/// The size of a buffer whose elements the host cannot read. An absent one is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferSize(Size);

impl BufferSize {
    pub(super) fn of(extent: Extent) -> Self {
        Self(extent.size())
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
///
/// Kernels see a new size after the next `copy_to_device`.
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
        let problem = match (layout.kind, N) {
            _ if self.is_nest => "holds buffers: give it a new shape with `copy_from`",
            (Kind::Layered, 3) | (Kind::Pitched, 2) => "",
            (Kind::Layered, _) => "has 3 dimensions: use `set_size([width, height, depth])`",
            (Kind::Pitched, _) => "has 2 dimensions: use `set_size([width, height])`",
            (_, 1) => "",
            _ => "has 1 dimension: use `set_len`",
        };
        if !problem.is_empty() {
            let message = format!("{} {problem}", layout.name);
            return Err(Error::invalid_argument(message));
        }
        let [width, height, depth] = [0, 1, 2].map(|axis| *size.get(axis).unwrap_or(&1));
        self.edit.replace_with(Size {
            width,
            height,
            depth,
        })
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

/// A field that has no values and one descriptor: a buffer, or an `Option` of one.
pub trait Lone<How>: Field<How> {}

impl<B: Optional<How>, How> Lone<How> for B {}
impl<B: Optional<How>, How> Lone<Maybe<How>> for Option<B> where Self: Field<Maybe<How>> {}
impl<B: Optional<Own>> Lone<Own> for Option<B> where Self: Field<Own> {}
impl<B: Optional<Soa>> Lone<Soa> for Option<B> {}

/// The items that a role leaves as they are.
macro_rules! with_role {
    ($role:expr) => {
        type Device = T::Device;
        type Parts = T::Parts;
        type Element = T::Element;
        type Class = Composite;

        fn plan(plan: &mut Plan, offset: usize) {
            plan.with_role($role, |plan| T::plan(plan, offset));
        }

        #[inline]
        fn visit(&self, offset: usize, sink: &mut impl Sink) {
            T::visit(self, offset, sink);
        }

        fn parts(cursor: &mut PartCursor) -> T::Parts {
            T::parts(cursor)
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

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<T::ViewMut<'a>> {
        T::edit(editor)
    }

    fn load(&mut self, view: T::View<'_>) {
        T::load(self, view);
    }

    fn describe(element: CType) -> CType {
        T::describe(element).read_only()
    }
}

// SAFETY: `edit` takes the one buffer of `T`, with its levels, and the other walks are those of `T`.
unsafe impl<T: Lone<How>, How: Accepted> Field<Output<How>> for T {
    type View<'a> = T::View<'a>;
    type ViewMut<'a> = OutputMut<'a>;

    with_role!(Role::Output);

    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<T::View<'a>> {
        T::view(reader, offset)
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<OutputMut<'a>> {
        let mut nest = editor.nest();
        Ok(OutputMut {
            is_nest: nest.buffers().count() > 1,
            edit: nest.top,
        })
    }

    fn load(&mut self, view: T::View<'_>) {
        T::load(self, view);
    }

    fn describe(element: CType) -> CType {
        T::describe(element)
    }
}

// SAFETY: the views take the one buffer of `T`, and the other walks are those of `T`.
unsafe impl<T: Lone<How>, How: Accepted> Field<Resident<How>> for T {
    type View<'a> = BufferSize;
    type ViewMut<'a> = BufferSize;

    with_role!(Role::Resident);

    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Self::View<'a>> {
        Ok(BufferSize::of(reader.buffer().0.extent))
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<Self::ViewMut<'a>> {
        Ok(BufferSize::of(editor.buffer().buffer.extent))
    }

    fn load(&mut self, _view: BufferSize) {}

    fn describe(element: CType) -> CType {
        T::describe(element).read_only()
    }
}

__forward!(unsafe Field[T, How, const N: usize] [T; N]: Output<Each<How>> => Each<Output<How>> where);
__forward!(unsafe Field[T, How, const N: usize] [T; N]: Resident<Each<How>> => Each<Resident<How>> where);
