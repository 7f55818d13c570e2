//! The trait [`Field`], and its default methods. Those walk a derived struct, so that the struct's own
//! code is one list of its fields.
//!
//! The walks are compiled again for each struct, so they call few others: not even for a cast or a `?`.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::{Class, FieldOffsets, PartFamily};
use crate::Result;
use crate::schema::Schema;
use crate::twin::{Editor, Reader, Sink, Walk};

/// A type that can be a field of a mirrored struct.
///
/// Each method is given the field's offset, in the header or in an element. A derived struct implements
/// only `walk`, which compiles much faster, and any other type all the methods but that.
///
/// # Safety
///
/// - Every bit pattern is a valid `Device`, and `SCHEMA` has its layout.
/// - Each method meets the values and buffers of `SCHEMA`, in that order, and each once.
/// - `walk` names each mirrored field once, in order. The views and the parts are then `repr(C)`, and hold
///   those of the fields, in that order, and otherwise only `()` or a `PhantomData`.
/// - `Parts<Typed>` is made of handles alone.
/// - `Class` is `Bytes` or `Flat` only if there are no buffers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be mirrored",
    note = "derive `cumirror::Mirror` for it; a generic type may instead be bounded by `bytemuck::Pod`"
)]
pub unsafe trait Field<How>: Sized + 'static {
    /// What a kernel sees.
    type Device: Copy + 'static;
    /// What the host reads.
    type View<'a>;
    /// What the host edits.
    type ViewMut<'a>;
    /// Its selectors, or its typed parts.
    type Parts<K: PartFamily>;
    /// The innermost `Pod` type, whose own schema only the derive can look up.
    type Element: 'static;
    /// What it is made of.
    type Class: Class;

    /// Its one description.
    const SCHEMA: &'static Schema;

    /// Reports its values and buffers.
    #[inline]
    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        visit::<Self, How>(self, offset, sink);
    }
    /// Takes them from a reader, and makes sure that they are valid.
    #[inline]
    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
        view::<Self, How>(reader, offset)
    }
    /// Takes them from an editor, after a `view` has found them valid.
    #[inline]
    fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> Self::ViewMut<'a> {
        edit::<Self, How>(editor, offset)
    }
    /// Becomes what the reader has, keeping its own memory where it can.
    #[inline]
    fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
        load::<Self, How>(self, reader, offset)
    }
    /// Names the slots from `slot` on, and steps over them.
    #[inline]
    fn parts<K: PartFamily>(family: K, slot: &mut usize) -> Self::Parts<K> {
        parts::<Self, How, K>(family, slot)
    }

    /// Shows each field of a struct to a walker.
    ///
    /// # Safety
    ///
    /// The walker was made for this type, and `whole` points to room for one, which it may use as it does.
    unsafe fn walk<W: Walker>(_whole: *mut Self, _walker: &mut W) {
        const { panic!("a field that is no struct implements all its other methods") }
    }
}

/// A value with the marker by which it is mirrored, so that a mirror can store it.
pub(crate) struct WithMarker<'a, T, How>(&'a T, PhantomData<How>);

impl<'a, T, How> WithMarker<'a, T, How> {
    pub fn new(value: &'a T) -> Self {
        Self(value, PhantomData)
    }
}

impl<T: Field<How>, How> Walk for WithMarker<'_, T, How> {
    #[inline]
    fn report(&self, offset: usize, sink: &mut impl Sink) {
        self.0.visit(offset, sink);
    }
}

/// Does something for each field of a derived struct.
pub trait Walker {
    /// Does it for the next.
    ///
    /// # Safety
    ///
    /// The walker was made for the struct whose [`walk`](Field::walk) this is, and `value` is that field of it.
    unsafe fn field<T: Field<How>, How>(&mut self, value: *mut T);
}

/// Fills a `repr(C)` struct, field by field.
struct StructWriter {
    start: *mut u8,
    place: FieldOffsets,
}

impl StructWriter {
    #[inline]
    fn new(start: *mut u8) -> Self {
        Self {
            start,
            place: FieldOffsets::at(0),
        }
    }

    /// # Safety
    ///
    /// The struct has not moved, and its next field is a `T`.
    #[inline]
    unsafe fn push<T>(&mut self, value: T) {
        // SAFETY: `FieldOffsets` follows the rule of `repr(C)`.
        unsafe {
            self.start
                .add(self.place.next::<T>())
                .cast::<T>()
                .write(value)
        }
    }
}

struct Visitor<'s, S>(FieldOffsets, &'s mut S);

impl<S: Sink> Walker for Visitor<'_, S> {
    #[inline]
    unsafe fn field<T: Field<How>, How>(&mut self, value: *mut T) {
        let Self(place, sink) = self;
        // SAFETY: the struct is borrowed.
        unsafe { &*value }.visit(place.next::<T::Device>(), *sink);
    }
}

/// [`Field::visit`] for a struct.
#[inline]
fn visit<T: Field<How>, How>(value: &T, offset: usize, sink: &mut impl Sink) {
    // SAFETY: the value is borrowed, and a visitor only reads.
    unsafe {
        T::walk(
            value as *const T as _,
            &mut Visitor(FieldOffsets::at(offset), sink),
        )
    };
}

/// A reader that takes no more fields once one has failed. As a walker, it loads.
struct Loader<'r, 't, 'a> {
    reader: &'r mut Reader<'t, 'a>,
    place: FieldOffsets,
    outcome: Result<()>,
}

impl Walker for Loader<'_, '_, '_> {
    #[inline]
    unsafe fn field<T: Field<How>, How>(&mut self, value: *mut T) {
        let Self {
            reader,
            place,
            outcome,
        } = self;
        // SAFETY: the struct is borrowed mutably.
        let value = unsafe { &mut *value };
        let offset = place.next::<T::Device>();
        if outcome.is_ok()
            && let Err(error) = value.load(reader, offset)
        {
            *outcome = Err(error);
        }
    }
}

/// [`Field::load`] for a struct.
#[inline]
fn load<T: Field<How>, How>(
    value: &mut T,
    reader: &mut Reader<'_, '_>,
    offset: usize,
) -> Result<()> {
    let mut loader = Loader {
        reader,
        place: FieldOffsets::at(offset),
        outcome: Ok(()),
    };
    // SAFETY: the value is borrowed mutably.
    unsafe { T::walk(value, &mut loader) };
    loader.outcome
}

/// Walks without a value. The walker ignores the pointers that it is given.
#[inline]
fn walk_types<T: Field<How>, How>(walker: &mut impl Walker) {
    let mut room = const { MaybeUninit::<T>::uninit() };
    // SAFETY: there is room for a `T`, which the walkers below never touch.
    unsafe { T::walk(&raw mut room as _, walker) }
}

struct ViewMaker<'r, 't, 'a>(StructWriter, Loader<'r, 't, 'a>);

impl Walker for ViewMaker<'_, '_, '_> {
    #[inline]
    unsafe fn field<T: Field<How>, How>(&mut self, _: *mut T) {
        let Self(
            view,
            Loader {
                reader,
                place,
                outcome,
            },
        ) = self;
        if outcome.is_ok() {
            match T::view(reader, place.next::<T::Device>()) {
                // SAFETY: the struct's view holds this one next.
                Ok(field) => unsafe { view.push(field) },
                Err(error) => *outcome = Err(error),
            }
        }
    }
}

/// [`Field::view`] for a struct.
#[inline]
fn view<'a, T: Field<How>, How>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<T::View<'a>> {
    let (mut view, place) = (const { MaybeUninit::uninit() }, FieldOffsets::at(offset));
    let mut viewer = ViewMaker(
        StructWriter::new(&raw mut view as _),
        Loader {
            reader,
            place,
            outcome: Ok(()),
        },
    );
    walk_types::<T, How>(&mut viewer);
    match viewer.1.outcome {
        // SAFETY: no field has failed, so each has been written.
        Ok(()) => Ok(unsafe { view.assume_init() }),
        Err(error) => Err(error),
    }
}

struct ViewMutMaker<'e, 'a>(StructWriter, FieldOffsets, &'e mut Editor<'a>);

impl Walker for ViewMutMaker<'_, '_> {
    #[inline]
    unsafe fn field<T: Field<How>, How>(&mut self, _: *mut T) {
        let Self(view, place, editor) = self;
        let field = T::edit(editor, place.next::<T::Device>());
        // SAFETY: the struct's view holds this one next.
        unsafe { view.push(field) }
    }
}

/// [`Field::edit`] for a struct.
#[inline]
fn edit<'a, T: Field<How>, How>(editor: &mut Editor<'a>, offset: usize) -> T::ViewMut<'a> {
    let mut view = const { MaybeUninit::uninit() };
    walk_types::<T, How>(&mut ViewMutMaker(
        StructWriter::new(&raw mut view as _),
        FieldOffsets::at(offset),
        editor,
    ));
    // SAFETY: each field has been written.
    unsafe { view.assume_init() }
}

struct PartsMaker<'s, K>(StructWriter, K, &'s mut usize);

impl<K: PartFamily> Walker for PartsMaker<'_, K> {
    #[inline]
    unsafe fn field<T: Field<How>, How>(&mut self, _: *mut T) {
        let Self(parts, family, slot) = self;
        // SAFETY: the struct's parts hold this field's next.
        unsafe { parts.push(T::parts(*family, slot)) }
    }
}

/// [`Field::parts`] for a struct.
#[inline]
fn parts<T: Field<How>, How, K: PartFamily>(family: K, slot: &mut usize) -> T::Parts<K> {
    let mut parts = const { MaybeUninit::uninit() };
    walk_types::<T, How>(&mut PartsMaker(
        StructWriter::new(&raw mut parts as _),
        family,
        slot,
    ));
    // SAFETY: each field has been written.
    unsafe { parts.assume_init() }
}
