//! The one description of a mirrored type.
//!
//! Each type has a constant [`Schema`]: a tree whose leaves are plain values and buffers. A mirror's
//! plan, its parts, `swap`, DLPack and the C++ header all read that tree, and the views of Rust kernels
//! are held against it.

mod counts;
mod kind;
mod numbers;
mod recognise;
mod role;

use std::any::{TypeId, type_name};
use std::fmt;

pub use counts::Counts;
pub(crate) use kind::{Descriptor, Holds, IsDescriptor, Linear, MIN_ALIGN};
pub use kind::{Extent, Kind, Layout, Size};
pub(crate) use numbers::{Numbers, Scalar};
pub(crate) use recognise::{TextByte, element_and_bounds};
pub use role::Role;

/// What a type looks like on the device.
#[derive(Clone, Copy)]
pub struct Schema {
    /// The Rust type's name and identity.
    pub(crate) name: fn() -> &'static str,
    pub(crate) id: fn() -> TypeId,
    /// The size and alignment of its device twin.
    pub(crate) size: usize,
    pub(crate) align: usize,
    /// It is read and written as one plain value, whatever its form.
    pub(crate) is_value: bool,
    pub(crate) form: Form,
    /// How many values and buffers it holds.
    pub counts: Counts,
}

#[derive(Clone, Copy)]
pub(crate) enum Form {
    /// Bytes that are copied as they are: a number, or any `Pod` type.
    Pod,
    /// An enum without fields, which is stored as the integer `repr`. Without variants, any other
    /// type that only some values of that integer stand for.
    Enum {
        repr: &'static Schema,
        variants: &'static [(&'static str, i128)],
    },
    Array(&'static Schema, usize),
    /// Members that lie as in a `repr(C)` struct.
    Struct(&'static [Member]),
    /// An enum with data. With `overlaid` its variants share a union, and otherwise lie side by side.
    Tagged {
        repr: &'static Schema,
        overlaid: bool,
        variants: &'static [Variant],
    },
    /// A one-byte tag, and then a value.
    Option(&'static Schema),
    /// A descriptor that points to elements elsewhere.
    Buffer(&'static dyn Kind, Descriptor, &'static Schema),
    /// A buffer of keys, and a buffer of as many values.
    Map(&'static [Member; 2]),
    /// What an attribute makes of all the buffers inside.
    Role(Role, &'static Schema),
}

/// A field of a struct or of a variant.
pub struct Member {
    pub(crate) name: &'static str,
    pub(crate) schema: &'static Schema,
    /// A `Pod` type is only bytes to the traits. If the innermost one of this field is an array or
    /// derives `Mirror`, the derive finds its own schema, and leaves it here.
    pub(crate) declared: Option<&'static Schema>,
}

impl Member {
    /// A member with this schema.
    pub const fn new(
        name: &'static str,
        schema: &'static Schema,
        declared: Option<&'static Schema>,
    ) -> Self {
        Self {
            name,
            schema,
            declared,
        }
    }
}

/// One variant of an enum with data.
pub struct Variant {
    /// Its name in Rust.
    pub name: &'static str,
    /// The number that stands for it.
    pub tag: i128,
    /// Where its fields begin in the enum's device twin.
    pub offset: usize,
    /// Its fields, as a struct.
    pub fields: &'static Schema,
}

impl Counts {
    const fn of(mut members: &[Member]) -> Self {
        let mut sum = Self::NOTHING;
        while let [member, rest @ ..] = members {
            sum = sum.plus(member.schema.counts);
            members = rest;
        }
        sum
    }
}

impl Schema {
    /// The schema of a `T` whose device twin is a `D`.
    const fn new<T: 'static, D>(form: Form, counts: Counts) -> Self {
        Self {
            name: type_name::<T>,
            id: TypeId::of::<T>,
            size: size_of::<D>(),
            align: align_of::<D>(),
            is_value: false,
            form,
            counts,
        }
    }

    /// Bytes of which any pattern is a `T`.
    pub const fn pod<T: 'static>() -> Self {
        Self::new::<T, T>(Form::Pod, Counts::NOTHING).as_value()
    }

    /// The enum `T`, which is stored as `repr`.
    pub const fn of_enum<T: 'static>(
        repr: &'static Self,
        variants: &'static [(&'static str, i128)],
    ) -> Self {
        Self::new::<T, T>(Form::Enum { repr, variants }, Counts::NOTHING)
            .checked()
            .as_value()
    }

    /// The struct `T`, whose device twin `D` has these members.
    pub const fn of_struct<T: 'static, D>(members: &'static [Member]) -> Self {
        Self::new::<T, D>(Form::Struct(members), Counts::of(members))
    }

    /// The enum `T`, whose device twin `D` begins with a tag of the type `repr`.
    pub const fn tagged<T: 'static, D>(
        repr: &'static Self,
        overlaid: bool,
        variants: &'static [Variant],
    ) -> Self {
        let (mut counts, mut index) = (Counts::TAG, 0);
        while index < variants.len() {
            counts = counts.plus(variants[index].fields.counts);
            index += 1;
        }
        Self::new::<T, D>(
            Form::Tagged {
                repr,
                overlaid,
                variants,
            },
            counts,
        )
    }

    pub(crate) const fn array<T: 'static, D>(element: &'static Self, len: usize) -> Self {
        Self::new::<T, D>(Form::Array(element, len), element.counts.times(len))
    }

    pub(crate) const fn option<T: 'static, D>(value: &'static Self) -> Self {
        Self::new::<T, D>(Form::Option(value), Counts::TAG.plus(value.counts))
    }

    pub(crate) const fn buffer<T: 'static, D: IsDescriptor>(
        kind: &'static dyn Kind,
        element: &'static Self,
    ) -> Self {
        Self::new::<T, D>(
            Form::Buffer(kind, D::DESCRIPTOR, element),
            element.counts.in_buffer(),
        )
    }

    pub(crate) const fn map<T: 'static, D>(members: &'static [Member; 2]) -> Self {
        Self::new::<T, D>(Form::Map(members), Counts::of(members))
    }

    pub(crate) const fn with_role(&'static self, role: Role) -> Self {
        Self {
            form: Form::Role(role, self),
            ..*self
        }
    }

    /// The same layout, for a type that holds this one.
    pub(crate) const fn renamed<T: 'static>(self) -> Self {
        Self {
            name: type_name::<T>,
            id: TypeId::of::<T>,
            ..self
        }
    }

    /// The same layout, which holds no buffers, as one value.
    pub(crate) const fn as_value(mut self) -> Self {
        assert!(self.counts.buffers == 0);
        (self.is_value, self.counts.values) = (true, 1);
        self
    }

    /// The same layout, of which some bit patterns are no value.
    pub(crate) const fn checked(mut self) -> Self {
        self.counts.checked = true;
        self
    }

    /// The same layout, for a type that has further fields on the host.
    pub const fn with_skipped_fields(mut self, any: bool) -> Self {
        self.counts.has_skipped |= any;
        self
    }

    /// What one variant of an enum holds.
    pub const fn counts_of_variant(&self, index: usize) -> Counts {
        match self.form {
            Form::Tagged { variants, .. } => variants[index].fields.counts,
            _ => Counts::NOTHING,
        }
    }

    /// The Rust type, and its name.
    pub(crate) fn identity(&self) -> (TypeId, &'static str) {
        ((self.id)(), (self.name)())
    }

    /// The schemas directly inside this one.
    pub(crate) fn children(&self) -> Vec<&'static Self> {
        let of = |members: &'static [Member]| {
            let both = |member: &Member| [Some(member.schema), member.declared];
            members.iter().flat_map(both).flatten().collect()
        };
        match self.form {
            Form::Pod | Form::Enum { .. } => Vec::new(),
            Form::Array(inner, _)
            | Form::Option(inner)
            | Form::Buffer(_, _, inner)
            | Form::Role(_, inner) => vec![inner],
            Form::Struct(members) => of(members),
            Form::Map(members) => of(members),
            Form::Tagged { variants, .. } => {
                variants.iter().map(|variant| variant.fields).collect()
            }
        }
    }

    /// A schema within this one that tells more of the `Pod` type `pod`.
    pub(crate) fn declaration_of(&'static self, pod: &Self) -> Option<&'static Self> {
        let is_same = (self.id)() == (pod.id)() && (self.size, self.align) == (pod.size, pod.align);
        if is_same && !matches!(self.form, Form::Pod) {
            return Some(self);
        }
        (self.children().into_iter()).find_map(|child| child.declaration_of(pod))
    }

    /// The members of a struct, each with its offset. Anything else has none.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&'static Member, usize)> + use<> {
        let members: &[Member] = match self.form {
            Form::Struct(members) => members,
            Form::Map(members) => members,
            _ => &[],
        };
        members.iter().scan(0usize, |end, member| {
            let offset = end.next_multiple_of(member.schema.align);
            *end = offset + member.schema.size;
            Some((member, offset))
        })
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str((self.name)())
    }
}
