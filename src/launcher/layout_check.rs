//! Holding the layout that a kernel's view expects against the schema of its argument.
//!
//! The comparison is a constant, so it costs a launch nothing.

use std::fmt;

use crate::gpu::view::layout::{Descriptor, ViewForm, ViewLayout};
use crate::schema::{self, Form, Member, Schema};
use crate::{Error, Result};

/// The first place where a view and a schema differ.
#[derive(Clone, Copy)]
pub(super) struct Mismatch {
    /// The schema at that place.
    schema: &'static Schema,
    /// What differs, for the message.
    what: &'static str,
}

impl Mismatch {
    /// The error for the parameter `name`, if there is a mismatch.
    #[inline]
    pub fn refuse(found: Option<Self>, name: &str) -> Result<()> {
        found.map_or(Ok(()), |mismatch| {
            Err(Error::invalid_argument(format!(
                "`{name}` does not lie as the kernel expects: {mismatch}"
            )))
        })
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the mirror's `{:?}` {}", self.schema, self.what)
    }
}

/// `?`, for a constant function that looks for a mismatch.
macro_rules! return_if_some {
    ($found:expr) => {
        if let Some(mismatch) = $found {
            return Some(mismatch);
        }
    };
}

const fn require(holds: bool, schema: &'static Schema, what: &'static str) -> Option<Mismatch> {
    if holds {
        None
    } else {
        Some(Mismatch { schema, what })
    }
}

/// Compares a view with the elements of a buffer, or with a single value, as `#[each]` takes them.
pub(super) const fn compare_element(
    view: &ViewLayout,
    schema: &'static Schema,
) -> Option<Mismatch> {
    match schema.form {
        Form::Role(_, inner) => compare_element(view, inner),
        Form::Buffer(_, _, element) => compare(view, element),
        _ => compare(view, schema),
    }
}

/// Compares every size, alignment, offset, tag and kind of buffer, at every depth.
pub(super) const fn compare(view: &ViewLayout, schema: &'static Schema) -> Option<Mismatch> {
    return_if_some!(compare_forms(view, schema));
    require(
        view.size == schema.size && view.align == schema.align,
        schema,
        "has another size or alignment",
    )
}

const fn compare_forms(view: &ViewLayout, schema: &'static Schema) -> Option<Mismatch> {
    const OTHER_FORM: &str = "is another kind of type";
    match (view.form, schema.form) {
        (_, Form::Role(_, inner)) => compare_forms(view, inner),
        (ViewForm::Number, Form::Pod | Form::Enum { .. }) => None,
        // A `Pod` type that also derives `Mirror` may be bytes to one side, and its fields to the other.
        (_, Form::Pod) => require(is_plain(view), schema, OTHER_FORM),
        (ViewForm::Bytes, _) => {
            let is_plain = schema.counts.buffers == 0 && !schema.counts.checked;
            require(is_plain, schema, OTHER_FORM)
        }
        (ViewForm::Array(element, len), Form::Array(stored, stored_len)) => {
            return_if_some!(require(len == stored_len, schema, "has another length"));
            compare(element, stored)
        }
        (ViewForm::Struct(views), Form::Struct(members)) => compare_members(views, members, schema),
        (ViewForm::Struct(views), Form::Map(members)) => compare_members(views, members, schema),
        (ViewForm::Tagged { .. }, Form::Tagged { .. }) => compare_enums(view, schema),
        (ViewForm::Option(offset, value), Form::Option(stored)) => {
            let is_next = offset == stored.align;
            return_if_some!(require(is_next, schema, "has its value elsewhere"));
            compare(value, stored)
        }
        (ViewForm::Buffer(descriptor, element), Form::Buffer(_, stored, stored_element)) => {
            use {Descriptor as View, schema::Descriptor as Stored};
            let is_same = matches!(
                (descriptor, stored),
                (View::Slice, Stored::Slice)
                    | (View::Image, Stored::Image)
                    | (View::Volume, Stored::Volume)
                    | (View::Append, Stored::Append)
                    | (View::Columns, Stored::Columns)
            );
            return_if_some!(require(
                is_same,
                schema,
                "is another kind of buffer; a kernel reads columns, and only columns, as a `ColumnsRef`"
            ));
            compare(element, stored_element)
        }
        _ => require(false, schema, OTHER_FORM),
    }
}

/// Both sides place members by the rule of `repr(C)`, so equal members have equal offsets.
const fn compare_members(
    mut views: &[&ViewLayout],
    mut members: &[Member],
    schema: &'static Schema,
) -> Option<Mismatch> {
    let is_as_long = views.len() == members.len();
    return_if_some!(require(is_as_long, schema, "has other fields"));
    while let ([view, later_views @ ..], [member, later_members @ ..]) = (views, members) {
        return_if_some!(compare(view, member.schema));
        (views, members) = (later_views, later_members);
    }
    None
}

const fn compare_enums(view: &ViewLayout, schema: &'static Schema) -> Option<Mismatch> {
    let (
        ViewForm::Tagged {
            tag_bytes,
            data_offset,
            overlaid,
            variants: mut views,
        },
        Form::Tagged {
            repr, mut variants, ..
        },
    ) = (view.form, schema.form)
    else {
        unreachable!()
    };
    let has_same_tags = tag_bytes == repr.size && views.len() == variants.len();
    return_if_some!(require(has_same_tags, schema, "has other tags"));
    let mut end = 0usize;
    while let ([(tag, fields), later_views @ ..], [variant, later @ ..]) = (views, variants) {
        return_if_some!(require(*tag == variant.tag, schema, "has other tags"));
        return_if_some!(compare(fields, variant.fields));
        let start = if overlaid {
            0
        } else {
            end.next_multiple_of(fields.align)
        };
        let has_no_fields = matches!(fields.form, ViewForm::Struct([]));
        let is_in_place = has_no_fields || data_offset + start == variant.offset;
        return_if_some!(require(is_in_place, schema, "has a variant elsewhere"));
        (views, variants, end) = (later_views, later, start + fields.size);
    }
    None
}

/// Whether a view has no buffers and decodes nothing.
const fn is_plain(view: &ViewLayout) -> bool {
    match view.form {
        ViewForm::Bytes => true,
        ViewForm::Array(element, _) => is_plain(element),
        ViewForm::Struct(mut members) => {
            while let [member, rest @ ..] = members {
                if !is_plain(member) {
                    return false;
                }
                members = rest;
            }
            true
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::view::Viewed;
    use crate::{Append, Image, Mirror};

    macro_rules! types {
        ($($(#[$attribute:meta])* $keyword:ident $name:ident $body:tt)*) => {$(
            #[derive(Mirror)]
            #[mirror(crate = crate)]
            #[allow(dead_code, reason = "only the layouts count")]
            $(#[$attribute])*
            $keyword $name $body
        )*};
    }

    types! {
        struct Ordered { a: u32, b: u16, c: u16 }
        struct Swapped { b: u16, c: u16, a: u32 }
        struct Fewer { a: u32, b: u32 }
        struct Words { rows: Vec<Vec<u32>> }
        struct Halves { rows: Vec<Vec<u16>> }
        struct Flat { rows: Vec<[u64; 2]> }
        struct List { found: Append<Single> }
        struct Column { #[mirror(soa)] found: Vec<Single> }
        struct Single { a: u32 }
        struct Pixels { image: Image<u8> }
        struct Pair { first: Vec<u8>, second: Vec<u8> }
        struct Optional { a: Option<u32> }
        struct Short { a: [bool; 0], b: [bool; 2] }
        struct Long { a: [bool; 1], b: [bool; 1] }
        #[repr(u32)] enum Low { A(u32) = 1, B = 2 }
        #[repr(u32)] enum High { A(u32) = 1, B = 3 }
        #[repr(u8)] enum Narrow { A(u32) = 1, B = 2 }
        #[repr(u32)] enum Moved { A = 1, B(u32) = 2 }
    }

    fn mismatch<V: Viewed, M: Mirror>() -> Option<String> {
        compare(V::VIEW_LAYOUT, M::SCHEMA).map(|found| found.to_string())
    }

    /// The two types of each pair have one size, so only a comparison in depth tells them apart.
    fn assert_told_apart<A: Viewed + Mirror, B: Viewed + Mirror>(cause: &str) {
        assert_eq!(A::SCHEMA.size, B::SCHEMA.size);
        assert_eq!((mismatch::<A, A>(), mismatch::<B, B>()), (None, None));
        let found = mismatch::<A, B>().unwrap();
        assert!(found.contains(cause), "{found}");
        assert_ne!(A::LAYOUT, B::LAYOUT);
    }

    #[test]
    fn each_kind_of_difference_is_found() {
        assert_told_apart::<Ordered, Swapped>("`u16` has another size");
        assert_told_apart::<Ordered, Fewer>("Fewer` has other fields");
        assert_told_apart::<Words, Halves>("`u16` has another size");
        assert_told_apart::<Words, Flat>("`[u64; 2]` is another kind of type");
        assert_told_apart::<List, Column>("another kind of buffer");
        assert_told_apart::<Pixels, Pair>("has other fields");
        assert_told_apart::<Optional, Fewer>("has other fields");
        assert_told_apart::<Short, Long>("has another length");
        assert_told_apart::<Low, High>("has other tags");
        assert_told_apart::<Low, Narrow>("has other tags");
        assert_told_apart::<Low, Moved>("has other fields");
        assert_told_apart::<Fewer, Low>("is another kind of type");
    }

    #[test]
    fn a_variant_at_another_offset_is_found() {
        let mut view = *<Low as Viewed>::VIEW_LAYOUT;
        if let ViewForm::Tagged { data_offset, .. } = &mut view.form {
            *data_offset = 0;
        }
        let found = compare(
            &view,
            <Low as crate::field::Field<crate::field::Own>>::SCHEMA,
        )
        .unwrap();
        assert_eq!(found.what, "has a variant elsewhere");
    }
}
