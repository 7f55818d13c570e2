//! A `String`, which is a buffer of bytes that must come back as UTF-8.

use std::fmt;
use std::ops::Deref;

use super::StandIn;
use super::invalid::CHECKED;
use super::optional::Optional;
use crate::field::choice::Known;
use crate::field::item::blank_by_default;
use crate::field::{DeviceSlice, Field, Item, Own, Single};
use crate::schema::{Linear, Schema, Size, TextByte};
use crate::staging::short;
use crate::twin::{Contents, Edit, Editor, ElementEditor, Reader, Sink, Source};
use crate::{__one_part, Error, ErrorKind, FieldPart, Part, Result};

/// A string of the pinned twin, which can be replaced or extended. A method that fails changes nothing.
pub struct StringMut<'a>(
    /// Holds UTF-8.
    Edit<'a>,
);

impl StringMut<'_> {
    /// Replaces the text.
    pub fn assign(&mut self, text: &str) -> Result<()> {
        self.0
            .assign(Size::row(text.len()), Contents::Bytes(text.as_bytes()))
    }

    /// Appends text.
    pub fn push_str(&mut self, text: &str) -> Result<()> {
        // SAFETY: it was taken as a buffer of bytes.
        unsafe { self.0.extend::<u8>(text.len()) }?.copy_from_slice(text.as_bytes());
        Ok(())
    }

    /// Empties the string. The capacity stays.
    pub fn clear(&mut self) {
        self.0.truncate(0);
    }
}

impl Deref for StringMut<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        // SAFETY: an editor hands out valid fields, and every edit adds or leaves whole strings.
        unsafe { str::from_utf8_unchecked(self.0.bytes()) }
    }
}

impl fmt::Debug for StringMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

#[inline(always)]
fn text(bytes: &[u8]) -> Result<&str> {
    // For a short string this test is several times quicker.
    if short::is_ascii(bytes) {
        // SAFETY: ASCII is UTF-8.
        return Ok(unsafe { str::from_utf8_unchecked(bytes) });
    }
    any_text(bytes)
}

fn any_text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|cause| {
        Error::new(
            ErrorKind::InvalidValue,
            format!("text that is not UTF-8 from byte {}", cause.valid_up_to()),
        )
    })
}

// SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
unsafe impl Field<Own> for String {
    type Device = DeviceSlice<u8>;
    type View<'a> = &'a str;
    type ViewMut<'a> = StringMut<'a>;
    type Element = ();
    type Class = Single;

    const SCHEMA: &'static Schema =
        &Schema::buffer::<Self, DeviceSlice<u8>>(&Linear, &Schema::pod::<TextByte>()).checked();

    __one_part!(Own, Part, FieldPart<'static, Self, Own>, |part| part);

    #[inline(always)]
    fn visit(&self, _offset: usize, sink: &mut impl Sink) {
        sink.buffer(Some(Source {
            size: Size::row(self.len()),
            capacity: self.capacity(),
            contents: Contents::Bytes(self.as_bytes()),
        }));
    }

    #[inline(always)]
    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<&'a str> {
        if !reader.is_of_header() {
            return text(reader.row(|_, _| Ok(()))?.bytes());
        }
        let row = reader.row(|row, check| {
            text(row.bytes())
                .map(drop)
                .map_err(|cause| check.name_error(cause))
        })?;
        // SAFETY: the host has stored a string, or else all of it was just checked. A string has no
        // typed ranges, so it is always shown whole.
        Ok(unsafe { str::from_utf8_unchecked(row.bytes()) })
    }

    fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> StringMut<'a> {
        StringMut(editor.buffer_of::<u8>())
    }

    #[inline(always)]
    fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
        let text = <Self as Field<Own>>::view(reader, offset)?;
        // No kernel changes a length, so this is the usual case.
        if text.len() == self.len() {
            // SAFETY: all the bytes become those of a string.
            short::copy(unsafe { self.as_bytes_mut() }, text.as_bytes());
        } else {
            text.clone_into(self);
        }
        Ok(())
    }
}

// SAFETY: it is one linear buffer, which holds no others.
unsafe impl Item<Own> for String {
    /// Text is edited by replacing the element that holds it.
    type Mut<'a> = &'a str;

    fn edit_in_element<'a>(element: &mut ElementEditor<'a>, _offset: usize) -> &'a str {
        text(element.row().into_row().bytes()).expect(CHECKED)
    }
}

// SAFETY: the view is reported as a string is.
unsafe impl StandIn for String {
    fn visit_view(text: Self::View<'_>, _offset: usize, sink: &mut impl Sink) {
        sink.buffer(Some(Source::new(
            Size::row(text.len()),
            Contents::Bytes(text.as_bytes()),
        )));
    }
}

impl Optional<Own> for String {
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
        &mut view.0
    }
}

blank_by_default!([] String: Own;);

impl Known for String {
    type How = Own;
}
