//! Recognising numbers, and arrays of them, for DLPack and for the C++ header.

use std::any::{TypeId, type_name};

use super::{Form, Numbers, Scalar, Schema};

/// The first of the language's own numbers whose identity and name pass a test.
fn primitive(is: impl Fn(TypeId, &str) -> bool) -> Option<Scalar> {
    macro_rules! find {
        ($($sort:ident: $($type:ty)*;)*) => {$($(
            if is(TypeId::of::<$type>(), type_name::<$type>()) {
                return Some(Scalar::$sort(size_of::<$type>()));
            }
        )*)*};
    }
    find! {
        Signed: i8 i16 i32 i64 isize;
        Unsigned: u8 u16 u32 u64 usize bool TextByte;
        Float: f32 f64;
    }
    None
}

impl Schema {
    /// What the type is made of, if it is a number or an array of them. `declared` is that of the
    /// [`Member`](super::Member) that it lies in.
    pub(crate) fn numbers(&self, declared: Option<&'static Self>) -> Option<Numbers> {
        match self.form {
            Form::Enum { repr, .. } => repr.numbers(None),
            Form::Array(element, len) => {
                let mut numbers = element.numbers(declared)?;
                numbers.axes.insert(0, len);
                Some(numbers)
            }
            Form::Pod => match declared.and_then(|declared| declared.declaration_of(self)) {
                Some(declaration) => declaration.numbers(None),
                None => match primitive(|id, _| id == (self.id)()) {
                    Some(scalar) => Some(Numbers {
                        scalar,
                        axes: Vec::new(),
                    }),
                    None => self.numbers_by_name(),
                },
            },
            _ => None,
        }
    }

    /// For the types of which Rust tells nothing else: those of half and num-complex, which this crate
    /// does not depend on, and an array that a generic parameter stands for. A name proves nothing, so
    /// the size must agree.
    fn numbers_by_name(&self) -> Option<Numbers> {
        let (element, axes) = element_and_bounds((self.name)());
        let ends = element.split_once("::").zip(element.rsplit_once("::"));
        let scalar = match ends.map(|((owner, _), (_, name))| (owner, name)) {
            None => primitive(|_, name| name == element)?,
            Some(("half", "f16")) => Scalar::Float(2),
            Some(("half", "bf16")) => Scalar::BrainFloat,
            Some(("num_complex", "Complex<f32>")) => Scalar::Complex(8),
            Some(("num_complex", "Complex<f64>")) => Scalar::Complex(16),
            Some(_) => return None,
        };
        (axes.iter().product::<usize>() * scalar.bytes() == self.size)
            .then_some(Numbers { scalar, axes })
    }
}

/// The innermost element of a type that is known only by name, and the lengths of the arrays
/// around it: `f32`, 4 and 3 for `[[f32; 3]; 4]`.
pub(crate) fn element_and_bounds(rust_name: &str) -> (&str, Vec<usize>) {
    let (mut element, mut bounds) = (rust_name, Vec::new());
    while let Some((inner, len)) = element
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']')?.rsplit_once("; "))
        && let Ok(len) = len.parse()
    {
        element = inner;
        bounds.push(len);
    }
    (element, bounds)
}

/// The element of a string, which C++ calls `char`.
pub(crate) struct TextByte(#[expect(dead_code, reason = "only its layout counts")] u8);
