//! What the checks need to know of a header's typed kernels.

use crate::CudaHeader;
use crate::header::Passing;
use crate::schema::{Form, Schema};

/// A mirror among the parameters of a [typed kernel](crate::kernel!).
#[derive(Clone, Debug)]
pub(in crate::kernel) struct Parameter {
    pub(super) kernel: &'static str,
    pub(super) index: usize,
    pub(super) name: &'static str,
    /// It has plain fields, of which each thread gets a copy.
    pub(super) copies_values: bool,
    /// The parameter's own bytes, if the kernel may write nothing that they lead to.
    pub(super) read_only: Option<Memory>,
}

/// Elements in a row, as far as they hold descriptors.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Memory {
    /// The size of an element. It is 1 if they hold no pointers, since no offset matters then.
    pub stride: usize,
    /// The offset of each address in an element, and what lies there.
    pub pointers: Vec<(usize, Memory)>,
}

impl Parameter {
    /// The mirrors and parts that the header's kernels take.
    pub(in crate::kernel) fn all_in(header: &CudaHeader) -> Vec<Self> {
        let mut all = Vec::new();
        for kernel in &header.kernels {
            for (index, &(name, parameter)) in kernel.parameters.iter().enumerate() {
                let own = Memory::of(parameter.schema);
                let read_only = match parameter.passing {
                    Passing::Shared | Passing::SharedSlice => Some(own),
                    Passing::ConstPointer => Some(Memory {
                        stride: size_of::<u64>(),
                        pointers: vec![(0, own)],
                    }),
                    Passing::Mutable => None,
                    Passing::Value | Passing::Pointer | Passing::Texture => continue,
                };
                let is_copied = parameter.passing != Passing::ConstPointer;
                let copies_values = is_copied && parameter.schema.counts.values > 0;
                all.push(Self {
                    kernel: kernel.name,
                    index,
                    name,
                    copies_values,
                    read_only,
                });
            }
        }
        all
    }
}

impl Memory {
    const PLAIN: Self = Self {
        stride: 1,
        pointers: Vec::new(),
    };

    fn of(element: &Schema) -> Self {
        let mut pointers = Vec::new();
        find_pointers(element, 0, &mut pointers);
        match pointers.is_empty() {
            true => Self::PLAIN,
            false => Self {
                stride: element.size,
                pointers,
            },
        }
    }
}

fn find_pointers(schema: &Schema, offset: usize, found: &mut Vec<(usize, Memory)>) {
    match schema.form {
        _ if schema.counts.buffers == 0 => {}
        // In these descriptors every other word is an address: a column's, or the count's.
        Form::Buffer(kind, ..) if kind.template().is_none() || kind.is_counted_on_device() => {
            found.extend(
                (0..schema.size)
                    .step_by(16)
                    .map(|word| (offset + word, Memory::PLAIN)),
            );
        }
        Form::Buffer(.., element) => found.push((offset, Memory::of(element))),
        Form::Array(element, len) => {
            (0..len).for_each(|index| find_pointers(element, offset + index * element.size, found));
        }
        Form::Tagged { variants, .. } => {
            (variants.iter()).for_each(|it| find_pointers(it.fields, offset + it.offset, found));
        }
        Form::Option(value) => find_pointers(value, offset + value.align, found),
        Form::Role(_, inner) => find_pointers(inner, offset, found),
        _ => (schema.members()).for_each(|(it, at)| find_pointers(it.schema, offset + at, found)),
    }
}
