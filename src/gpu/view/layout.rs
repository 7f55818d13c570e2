//! The layout that a view expects to find on the device.
//!
//! The GPU's build has no mirrors, and so no schemas. Each view states its layout here instead. A
//! launch compares that with its argument's schema, and a hash of it with the one in the PTX.

/// Where a view reads each value and buffer of a type.
#[derive(Clone, Copy)]
pub struct ViewLayout {
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) form: ViewForm,
    /// A hash of all the above, at every depth. It is 0 if some part of the type has no view.
    pub(crate) hash: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum ViewForm {
    /// Kernels have no view of the type.
    Unsupported,
    /// Bytes that are used as they are.
    Bytes,
    /// One integer, which is decoded: a `bool`, a `char`, an enum without fields and so on.
    Number,
    Array(&'static ViewLayout, usize),
    /// Members that lie as in a `repr(C)` struct.
    Struct(&'static [&'static ViewLayout]),
    /// An enum with data: a tag, and the fields of each variant.
    Tagged {
        tag_bytes: usize,
        /// Where the first variant's fields begin.
        data_offset: usize,
        /// Whether the variants share a union. If not, they lie as in a `repr(C)` struct.
        overlaid: bool,
        /// Each variant's tag, and its fields as a struct.
        variants: &'static [(i128, &'static ViewLayout)],
    },
    /// A one-byte tag, and a value at this offset.
    Option(usize, &'static ViewLayout),
    /// A descriptor that points to such elements.
    Buffer(Descriptor, &'static ViewLayout),
}

/// The struct by which a kernel finds a buffer.
#[derive(Clone, Copy)]
pub(crate) enum Descriptor {
    /// A pointer and a length.
    Slice,
    /// A pointer, a width, a height and a pitch.
    Image,
    /// A pointer, a width, a height, a depth and a pitch.
    Volume,
    /// A pointer, a capacity and a pointer to the count.
    Append,
    /// A pointer and a length for each column, and then the length.
    Columns,
}

impl ViewLayout {
    /// That of a type which no kernel can take.
    pub const UNSUPPORTED: &'static Self = &Self {
        size: 0,
        align: 1,
        form: ViewForm::Unsupported,
        hash: 0,
    };

    const fn new<Stored>(form: ViewForm, name: &str) -> Self {
        Self {
            size: size_of::<Stored>(),
            align: align_of::<Stored>(),
            form,
            hash: layout::<Stored>(name, &[]),
        }
    }

    /// Adds a number of the form to the hash.
    const fn with_number(mut self, number: u64) -> Self {
        self.hash = combine(self.hash, number << 1 | 1);
        self
    }

    /// Adds a layout inside this one to the hash.
    const fn with_inner(mut self, inner: &Self) -> Self {
        self.hash = combine(self.hash, inner.hash);
        self
    }

    pub(crate) const fn bytes<Stored>() -> Self {
        Self::new::<Stored>(ViewForm::Bytes, "bytes")
    }

    /// That of a value which is decoded from this integer.
    pub const fn number<Stored>() -> Self {
        Self::new::<Stored>(ViewForm::Number, "number")
    }

    pub(crate) const fn array<Stored>(element: &'static Self, len: usize) -> Self {
        Self::new::<Stored>(ViewForm::Array(element, len), "array")
            .with_number(len as u64)
            .with_inner(element)
    }

    /// That of a struct or a tuple with these members.
    pub const fn of_struct<Stored>(mut members: &'static [&'static Self]) -> Self {
        let mut whole = Self::new::<Stored>(ViewForm::Struct(members), "struct");
        while let [member, rest @ ..] = members {
            (whole, members) = (whole.with_inner(member), rest);
        }
        whole
    }

    /// That of an enum with data, whose tag is a `Tag`.
    pub const fn tagged<Stored, Tag>(
        data_offset: usize,
        overlaid: bool,
        mut variants: &'static [(i128, &'static Self)],
    ) -> Self {
        let form = ViewForm::Tagged {
            tag_bytes: size_of::<Tag>(),
            data_offset,
            overlaid,
            variants,
        };
        let mut whole = Self::new::<Stored>(form, "enum")
            .with_number(size_of::<Tag>() as u64)
            .with_number(overlaid as u64);
        while let [(tag, fields), rest @ ..] = variants {
            (whole, variants) = (whole.with_number(*tag as u64).with_inner(fields), rest);
        }
        whole
    }

    pub(crate) const fn option<Stored>(offset: usize, value: &'static Self) -> Self {
        Self::new::<Stored>(ViewForm::Option(offset, value), "option").with_inner(value)
    }

    pub(crate) const fn buffer<Stored>(descriptor: Descriptor, element: &'static Self) -> Self {
        Self::new::<Stored>(ViewForm::Buffer(descriptor, element), "buffer")
            .with_number(descriptor as u64)
            .with_inner(element)
    }
}

const fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A hash of two hashes. It is 0 exactly if one of them is.
const fn combine(first: u64, second: u64) -> u64 {
    if first == 0 || second == 0 {
        0
    } else {
        mix(first, second) | 1
    }
}

/// A hash of the size and alignment of `Stored`, a name, and the hashes of what lies inside. It is 0
/// exactly if one of those is.
pub const fn layout<Stored>(name: &str, mut inside: &[u64]) -> u64 {
    let (size, align) = (size_of::<Stored>() as u64, align_of::<Stored>() as u64);
    let (mut hash, mut letters) = (mix(size, align << 32) | 1, name.as_bytes());
    while let [letter, rest @ ..] = letters {
        (hash, letters) = (combine(hash, *letter as u64), rest);
    }
    while let [inner, rest @ ..] = inside {
        (hash, inside) = (combine(hash, *inner), rest);
    }
    hash
}
