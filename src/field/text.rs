//! A `String`, which is a buffer of bytes that must come back as UTF-8.

use std::fmt;
use std::ops::Deref;

use super::marker::Known;
use super::optional::Optional;
use super::{Census, DeviceSlice, Edit, Field, Item, Own, Single};
use crate::header::CType;
use crate::twin::{
    Blame, Contents, Editor, Kind, PartCursor, Plan, Reader, Sink, Size, Source, Spot,
};
use crate::{Error, ErrorKind, Part, Result};

/// A string of the pinned twin, which can be replaced or extended. A method that fails changes nothing.
pub struct StringMut<'a>(Edit<'a>);

impl StringMut<'_> {
    /// Replaces the text, discarding both sides' changes to it.
    pub fn assign(&mut self, text: &str) -> Result<()> {
        self.0.replace(text.len(), 1)?;
        self.0.bytes_mut().copy_from_slice(text.as_bytes());
        Ok(())
    }

    /// Appends text.
    pub fn push_str(&mut self, text: &str) -> Result<()> {
        let kept = self.0.len();
        self.0.set_len(self.0.len_plus(text.len())?)?;
        self.0
            .elements_mut(kept..)?
            .copy_from_slice(text.as_bytes());
        Ok(())
    }

    /// Empties the string, discarding both sides' changes to it. The capacity stays.
    pub fn clear(&mut self) {
        self.0.truncate(0);
    }
}

impl Deref for StringMut<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        checked(self.0.bytes())
    }
}

impl fmt::Debug for StringMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

fn check<'a>(bytes: &'a [u8], blame: Blame<'_>) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|cause| {
        let message = format!("text that is not UTF-8 from byte {}", cause.valid_up_to());
        blame.buffer(Error::new(ErrorKind::InvalidValue, message))
    })
}

fn checked(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("the text was checked when the view was made")
}

// SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
unsafe impl Field<Own> for String {
    type Device = DeviceSlice<u8>;
    type View<'a> = &'a str;
    type ViewMut<'a> = StringMut<'a>;
    type Parts = Part;
    type Element = ();
    type Class = Single;

    fn plan(plan: &mut Plan, offset: usize) {
        plan.buffer::<u8>(offset, Kind::Linear);
        plan.swappable::<Self>();
    }

    #[inline]
    fn visit(&self, _offset: usize, sink: &mut impl Sink) {
        sink.buffer(Some(Source {
            size: Size::row(self.len()),
            capacity: self.capacity(),
            contents: Contents::Rows(self.as_bytes(), 0),
        }));
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<&'a str> {
        reader.row(|row, blame| check(row.bytes(), blame))
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<StringMut<'a>> {
        let edit = editor.buffer();
        check(edit.bytes(), Blame::of(edit.buffer))?;
        Ok(StringMut(edit))
    }

    fn load(&mut self, view: &str) {
        view.clone_into(self);
    }

    fn parts(cursor: &mut PartCursor) -> Part {
        cursor.buffer()
    }

    fn describe(_element: CType) -> CType {
        CType::Text
    }
}

// SAFETY: it is one linear buffer, which holds no others.
unsafe impl Item<Own> for String {
    /// Text is edited by replacing the element that holds it.
    type Mut<'a> = &'a str;

    const CENSUS: Census = Census::value(true).in_buffer();

    fn blank() -> Self {
        Self::new()
    }

    fn lend<'a>(spot: &mut Spot<'a>, _offset: usize) -> &'a str {
        checked(spot.row().into_row().bytes())
    }
}

impl Optional<Own> for String {
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
        &mut view.0
    }
}

impl Known for String {
    type How = Own;
}
