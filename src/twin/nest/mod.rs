//! Buffers whose elements hold buffers.
//!
//! Such a field is a *nest*: its *top* buffer, and right after it in the mirror's list one *level*
//! for each buffer that its elements' type holds, at any depth, in the order of the plan. A level
//! holds the *rows* of all its parent's elements, end to end, and is otherwise an ordinary buffer.
//!
//! Where each row starts is recorded in ordinary memory, which no kernel can reach, and the host goes
//! by that alone. The descriptors in the parent's elements are written from it, for kernels.
//!
//! An element of the top that changes its shape gets new rows at the levels' ends. Its old ones stay
//! as garbage until the nest is packed.

mod edit;
mod fill;
mod link;
mod row;
mod shape;
mod tally;
mod target;

use std::slice::IterMut;

pub(crate) use edit::NestEdit;
pub(super) use fill::fill;
pub use row::ElementEditor;
pub(crate) use row::{ExclusiveRow, Row};
pub(crate) use shape::{Counter, Level, Nest};
use shape::{DESCRIPTOR_BYTES, RowPlaces, Shape, Tally};
pub(crate) use target::Target;

use super::Buffer;

/// The next field's buffer, and the levels below it.
#[inline]
pub(super) fn next_field<'b>(
    buffers: &mut IterMut<'b, Buffer>,
) -> (&'b mut Buffer, &'b mut [Buffer]) {
    let top = buffers
        .next()
        .expect("a walk meets the buffers that were planned");
    if top.nest.span() == 0 {
        return (top, &mut []);
    }
    let (below, rest) = std::mem::take(buffers)
        .into_slice()
        .split_at_mut(top.nest.span());
    *buffers = rest.iter_mut();
    (top, below)
}
