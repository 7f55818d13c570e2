//! `#[mirror(soa)]`: a buffer of structs that both twins hold as a column for each field.

mod transpose;
mod views;

use std::any::type_name;
use std::fmt;
use std::ops::Deref;

use transpose::Structs;
pub use views::{ColumnMut, Columns, ColumnsMut};

use super::container::{Container, source};
use super::marker::{Nullable, Soa};
use super::optional::Optional;
use super::{DeviceSlice, Edit, Family, Field, Item, Maker, Member, Own, Plain, Record, Single};
use crate::header::CType;
use crate::twin::{ColumnCursor, Contents, Editor, MIN_ALIGN, PartCursor, Plan, Reader, Sink};
use crate::{__forward, Part, Result};

/// A derived struct without buffers or skipped fields.
pub trait Columnar: Record + Plain<Own> {}

impl<T: Record + Plain<Own>> Columnar for T {}

/// Finds the columns of `len` structs. Unlike the layout's own, its alignment is a constant.
#[inline]
fn cursor<T: Record>(len: usize) -> ColumnCursor {
    ColumnCursor::new(len, align_of::<T::Device>().max(MIN_ALIGN))
}

/// The family of makers that only look at the fields.
pub enum Nothing {}

impl Family for Nothing {
    type Of<T: Item<How>, How> = ();
}

/// The family of columns on the device.
pub enum OnDevice {}

impl Family for OnDevice {
    type Of<T: Item<How>, How> = DeviceSlice<T::Device>;
}

/// Columns on the device. It dereferences to a struct with a [`DeviceSlice`] for each field of `T`.
#[repr(C)]
pub struct DeviceColumns<T: Record> {
    columns: T::Fields<OnDevice>,
    len: u64,
}

impl<T: Record> DeviceColumns<T> {
    /// The number of structs.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are none, as in an absent buffer.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<T: Record> Deref for DeviceColumns<T> {
    type Target = T::Fields<OnDevice>;

    fn deref(&self) -> &Self::Target {
        &self.columns
    }
}

impl<T: Record<Fields<OnDevice>: Copy>> Clone for DeviceColumns<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Record<Fields<OnDevice>: Copy>> Copy for DeviceColumns<T> {}

impl<T: Record> fmt::Debug for DeviceColumns<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceColumns").field(&self.len).finish()
    }
}

/// A [`Part`] that is all the columns. It dereferences to a struct with a `Part` for each one.
pub struct ColumnParts<T: Record> {
    whole: Part,
    columns: T::Fields<Namer>,
}

impl<T: Record> Deref for ColumnParts<T> {
    type Target = T::Fields<Namer>;

    fn deref(&self) -> &Self::Target {
        &self.columns
    }
}

impl<T: Record> From<ColumnParts<T>> for Part {
    fn from(columns: ColumnParts<T>) -> Self {
        columns.whole
    }
}

impl<T: Record> fmt::Debug for ColumnParts<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.whole.fmt(f)
    }
}

/// Makes a part for each column of a buffer.
pub struct Namer {
    whole: Part,
    next: usize,
}

impl Family for Namer {
    type Of<T: Item<How>, How> = Part;
}

impl Maker for Namer {
    type Family = Self;

    fn field<T: Item<How>, How>(&mut self, _member: Member) -> Part {
        self.next += 1;
        self.whole.column(self.next - 1)
    }
}

/// Lists the size and the name of each column's type.
struct Planner(Vec<(usize, &'static str)>);

impl Maker for Planner {
    type Family = Nothing;

    fn field<T: Item<How>, How>(&mut self, _member: Member) {
        self.0
            .push((size_of::<T::Device>(), type_name::<T::Device>()));
    }
}

/// The C++ structs take their names from these: `Columns_Body`, and `InputColumns_Body`.
mod names {
    pub struct Columns<T>(T);
    pub struct InputColumns<T>(T);
}

// SAFETY: it is one buffer of columns, whose descriptor is a `DeviceSlice` for each and a length.
unsafe impl<C: Container<Item = T>, T: Columnar<Fields<OnDevice>: Copy>> Field<Soa> for C {
    type Device = DeviceColumns<T>;
    type View<'a> = Columns<'a, T>;
    type ViewMut<'a> = ColumnsMut<'a, T>;
    type Parts = ColumnParts<T>;
    type Element = T::Element;
    type Class = Single;

    fn plan(plan: &mut Plan, offset: usize) {
        let mut planner = Planner(Vec::new());
        T::fields(&mut planner);
        plan.columns::<T::Device>(offset, &planner.0);
        plan.swappable::<Self>();
    }

    fn visit(&self, _offset: usize, sink: &mut impl Sink) {
        let transpose = Structs(self.items()).transposer();
        sink.buffer(source(self, Contents::Columns(&transpose)));
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<Columns<'a, T>> {
        let (buffer, bytes) = reader.buffer();
        views::check::<T>(buffer, bytes)?;
        Ok(Columns::new(bytes, buffer.extent.width))
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<ColumnsMut<'a, T>> {
        ColumnsMut::new(editor.buffer())
    }

    fn load(&mut self, view: Columns<'_, T>) {
        let items = self.resized(view.len(), <T as Record>::blank);
        for (index, item) in items.iter_mut().enumerate() {
            view.load(index, item);
        }
    }

    fn parts(cursor: &mut PartCursor) -> ColumnParts<T> {
        let whole = cursor.buffer();
        let columns = T::fields(&mut Namer { whole, next: 0 });
        ColumnParts { whole, columns }
    }

    fn describe(element: CType) -> CType {
        let names = [
            type_name::<names::Columns<T>>(),
            type_name::<names::InputColumns<T>>(),
        ];
        T::describe(element).into_columns(names)
    }
}

impl<C: Container<Item = T>, T: Columnar<Fields<OnDevice>: Copy>> Optional<Soa> for C {
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
        &mut view.0
    }
}

__forward!(unsafe Field[B] Option<B>: Soa => Nullable<Soa> where);
