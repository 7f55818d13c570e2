//! One argument of a launch, and its bytes in the entry's argument.

use std::mem::offset_of;
use std::ops::Range;

use super::arguments::sealed::{AnyOperand, Arrangement, ElementsOperand, ValueOrPart};
use crate::gpu::parameter::{Source, ValueOrAddress};
use crate::gpu::view::Viewed;
use crate::gpu::view::class::Class;
use crate::kernel::{Packed, Queued};
use crate::{Error, Result, Stream};

/// One argument of a launch.
pub struct Given<'a> {
    pub(super) name: &'static str,
    /// Its bytes in the entry's argument.
    pub(super) place: Range<usize>,
    /// If it is `#[each]`.
    pub(super) extent: Option<[usize; 3]>,
    operand: Option<&'a mut dyn AnyOperand>,
    form: Form<'a>,
    writes: bool,
}

enum Form<'a> {
    /// Just what the operand gives, if there is one.
    Descriptor,
    /// The operand gives the address of a value.
    Address,
    /// It writes a value, given the place of the parameter.
    Value(&'a dyn Store),
    Each {
        arrangement: Arrangement,
        element_bytes: usize,
        /// Whether the kernel can gather an element from columns.
        is_record: bool,
    },
}

trait Store {
    /// # Safety
    ///
    /// `place` is that of a [`ValueOrAddress`] of this type.
    unsafe fn store(&self, place: *mut u8);
}

/// A plain value or a part that holds one, with its marker.
pub struct Plain<T, How, O>(
    pub(super) ValueOrPart<T, O>,
    pub(super) std::marker::PhantomData<How>,
);

impl<T: Viewed<How>, How, O> Store for Plain<T, How, O> {
    unsafe fn store(&self, place: *mut u8) {
        if let ValueOrPart::Value(value) = &self.0 {
            // SAFETY: the caller's promise. The kernel's `LAYOUT` has shown that `T` is a value.
            unsafe { value.store(&raw mut (*place.cast::<ValueOrAddress<T::Stored>>()).value) }
        }
    }
}

impl<'a> Given<'a> {
    fn new(
        name: &'static str,
        operand: Option<&'a mut dyn AnyOperand>,
        form: Form<'a>,
        writes: bool,
    ) -> Self {
        Self {
            name,
            place: 0..0,
            extent: None,
            operand,
            form,
            writes,
        }
    }

    /// For a parameter that the caller passes nothing for.
    pub fn nothing() -> Self {
        Self::new("", None, Form::Descriptor, false)
    }

    /// For a parameter that takes the operand's device twin as it is.
    pub fn whole(name: &'static str, operand: &'a mut impl AnyOperand, writes: bool) -> Self {
        Self::new(name, Some(operand), Form::Descriptor, writes)
    }

    pub fn value<T: Viewed<How>, How, O: AnyOperand>(
        name: &'static str,
        plain: &'a mut Plain<T, How, O>,
    ) -> Self {
        match plain {
            Plain(ValueOrPart::Part(operand), _) => {
                Self::new(name, Some(operand), Form::Address, false)
            }
            Plain(ValueOrPart::Value(_), _) => Self::new(name, None, Form::Value(plain), false),
        }
    }

    pub fn each<T: Viewed<How>, How>(
        name: &'static str,
        elements: &'a mut ElementsOperand<impl AnyOperand>,
        writes: bool,
    ) -> Self {
        let form = Form::Each {
            arrangement: elements.arrangement,
            element_bytes: size_of::<T::Stored>(),
            is_record: T::Class::IS_VALUE && size_of::<T::Columns>() > 0,
        };
        Self {
            extent: Some(elements.extent),
            ..Self::new(name, Some(&mut elements.operand), form, writes)
        }
    }

    pub(super) fn is_pitched(&self) -> bool {
        matches!(
            self.form,
            Form::Each {
                arrangement: Arrangement::Pitched,
                ..
            }
        )
    }

    pub(super) fn is_linear(&self) -> bool {
        matches!(
            self.form,
            Form::Each {
                arrangement: Arrangement::Linear,
                ..
            }
        )
    }

    /// Orders the stream to use the argument, and fills its place in `bytes`. The launch is `width` elements wide.
    pub(super) fn begin(
        &mut self,
        stream: &Stream,
        packed: &mut Packed,
        width: usize,
        bytes: &mut [u8],
    ) -> Result<()> {
        packed.clear();
        if let Some(operand) = &mut self.operand {
            operand.begin(stream, packed)?;
        }
        let (given, place) = (packed.bytes(), &mut bytes[self.place.clone()]);
        let (given, place) = match self.form {
            Form::Descriptor => (given, place),
            Form::Address => (given, &mut place[..size_of::<usize>()]),
            Form::Value(value) => {
                // SAFETY: the launch was given this argument for a parameter of its type.
                unsafe { value.store(place.as_mut_ptr()) };
                return Ok(());
            }
            Form::Each {
                arrangement: Arrangement::Columns,
                is_record,
                ..
            } => {
                let columns = &mut place[offset_of!(Source<usize>, columns)..];
                (
                    if is_record {
                        &given[..given.len() - size_of::<usize>()]
                    } else {
                        given
                    },
                    columns,
                )
            }
            Form::Each {
                arrangement,
                element_bytes,
                ..
            } => {
                // A descriptor begins with its pointer. That of an image ends with its pitch.
                let word = |bytes: Option<&[u8; 8]>| bytes.copied().map_or(0, usize::from_ne_bytes);
                let pitch_bytes = match arrangement {
                    Arrangement::Pitched => word(given.last_chunk()),
                    _ => width * element_bytes,
                };
                let source = [word(given.first_chunk()), pitch_bytes];
                place[..size_of_val(&source)].copy_from_slice(bytemuck::bytes_of(&source));
                return Ok(());
            }
        };
        if given.len() != place.len() {
            return Err(Error::invalid_argument(format!(
                "`{}` does not lie as the kernel expects; a kernel reads columns as `#[each]` or as a `ColumnsRef`",
                self.name
            )));
        }
        place.copy_from_slice(given);
        Ok(())
    }

    /// Adds where the kernel writes for this argument to a hash.
    pub(super) fn mix_written(&self, hash: u64, bytes: &[u8]) -> u64 {
        match self.writes {
            true => xxhash_rust::xxh3::xxh3_64_with_seed(&bytes[self.place.clone()], hash),
            false => hash,
        }
    }

    pub(super) fn end(&mut self, queued: Queued<'_>) {
        if let Some(operand) = &mut self.operand {
            operand.end(queued);
        }
    }
}
