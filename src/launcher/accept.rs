//! Arguments with their types erased, and how each is written into the entry's argument.

#![allow(missing_docs, reason = "reached only by generated code")]

use super::arguments::sealed::{AnyOperand, ElementsOperand};
use super::given::Plain;
use super::layout_check::{Mismatch, compare, compare_element};
use super::{Elements, ElementsMut, Value};
use crate::field::Field;
use crate::gpu::view::Viewed;
use crate::{Operand, Readable, Result, Writable};

// In each of these, the kernel declares a `T` for the parameter `name`, and sees it as a `V`.

pub fn read<'a, T: ?Sized, V: Viewed<How>, How, P: Readable<T>>(
    name: &str,
    part: &'a P,
) -> Result<Operand<'a, P::Device>> {
    P::refuse_adapted()?;
    Mismatch::refuse(const { compare(V::VIEW_LAYOUT, P::SCHEMA) }, name)?;
    part.operand()
}

pub fn write<'a, T: ?Sized, V: Viewed<How>, How, P: Writable<T>>(
    name: &str,
    part: &'a mut P,
) -> Result<Operand<'a, P::Device>> {
    P::refuse_adapted()?;
    Mismatch::refuse(const { compare(V::VIEW_LAYOUT, P::SCHEMA) }, name)?;
    part.operand_mut()
}

/// For a reduction.
pub fn replace<T: ?Sized, V: Viewed<How>, How, P: Writable<T>>(
    name: &str,
    part: &mut P,
) -> Result<impl AnyOperand> {
    Ok(write::<T, V, How, P>(name, part)?.replacing().by_pointer())
}

pub fn value<T: Viewed<How>, How, P: Value<T>>(
    name: &str,
    given: P,
) -> Result<Plain<T, How, impl AnyOperand>> {
    let value = given.value_or_part()?;
    let mismatch = const {
        match P::PART_SCHEMA {
            Some(schema) => compare(T::VIEW_LAYOUT, schema),
            None => None,
        }
    };
    Mismatch::refuse(mismatch, name).map(|()| Plain(value, std::marker::PhantomData))
}

pub fn each<T: ?Sized, V: Viewed<How>, How, P: Elements<T>>(
    name: &str,
    part: &P,
) -> Result<ElementsOperand<impl AnyOperand>> {
    let elements = part.elements()?;
    Mismatch::refuse(
        const { compare_element(V::VIEW_LAYOUT, P::Value::SCHEMA) },
        name,
    )
    .map(|()| elements)
}

pub fn each_mut<T: ?Sized, V: Viewed<How>, How, P: ElementsMut<T>>(
    name: &str,
    part: &mut P,
) -> Result<ElementsOperand<impl AnyOperand>> {
    let elements = part.elements_mut()?;
    Mismatch::refuse(
        const { compare_element(V::VIEW_LAYOUT, P::Value::SCHEMA) },
        name,
    )
    .map(|()| elements)
}
