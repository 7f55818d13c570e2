//! The numbers that a tensor holds, and which of them a Rust type is made of.

use std::fmt;

/// The type of a tensor's numbers: DLPack's `DLDataType`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

macro_rules! data_types {
    ($($constant:ident = $code:literal, $bits:literal, $name:literal, [$($rust:literal),*];)*) => {
        impl DataType {
            $(
                #[doc = concat!("`", $name, "`.")]
                pub const $constant: Self = Self { code: $code, bits: $bits, lanes: 1 };
            )*
        }

        /// Each type with its name, and the Rust types that are one such number.
        const KNOWN: &[(DataType, &str, &[&str])] = &[$((DataType::$constant, $name, &[$($rust),*])),*];
    };
}

data_types! {
    I8 = 0, 8, "int8", ["i8"];
    I16 = 0, 16, "int16", ["i16"];
    I32 = 0, 32, "int32", ["i32"];
    I64 = 0, 64, "int64", ["i64", "isize"];
    U8 = 1, 8, "uint8", ["u8"];
    U16 = 1, 16, "uint16", ["u16"];
    U32 = 1, 32, "uint32", ["u32"];
    U64 = 1, 64, "uint64", ["u64", "usize"];
    F16 = 2, 16, "float16", ["half::binary16::f16"];
    F32 = 2, 32, "float32", ["f32"];
    F64 = 2, 64, "float64", ["f64"];
    BF16 = 4, 16, "bfloat16", ["half::bfloat::bf16"];
    COMPLEX64 = 5, 64, "complex64", ["num_complex::Complex<f32>"];
    COMPLEX128 = 5, 128, "complex128", ["num_complex::Complex<f64>"];
    BOOL = 6, 8, "bool", [];
}

impl DataType {
    /// The size of one number.
    pub fn bytes(self) -> usize {
        usize::from(self.bits / 8) * usize::from(self.lanes)
    }

    /// Whether a number has an address of its own.
    pub(super) fn is_whole_bytes(self) -> bool {
        self.bits.is_multiple_of(8) && self.bytes() > 0
    }

    /// The type and the axes of a Rust type that is a number, or nested arrays of one.
    pub(super) fn of_element(mut name: &str, bytes: usize) -> Option<(Self, Vec<usize>)> {
        let mut axes = Vec::new();
        while let Some(inside) = name.strip_prefix('[') {
            let len;
            (name, len) = inside.strip_suffix(']')?.rsplit_once("; ")?;
            axes.push(len.parse().ok()?);
        }
        let &(found, ..) = KNOWN.iter().find(|(.., rust)| rust.contains(&name))?;
        // A name proves nothing, and the tensor must stay within the buffer.
        (axes.iter().product::<usize>() * found.bytes() == bytes).then_some((found, axes))
    }
}

/// The name that NumPy and PyTorch give it.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = self;
        match KNOWN.iter().find(|(known, ..)| known == self) {
            Some((_, name, _)) => f.write_str(name),
            None => write!(f, "type {code} of {lanes} x {bits} bits"),
        }
    }
}

impl fmt::Debug for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
