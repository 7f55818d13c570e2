//! C++ types for those of glam, half, nalgebra and num-complex.
//!
//! They are recognised by name, so the library need not depend on those crates, and no feature decides.

use super::names::{Spelling, brackets, primitive};
use crate::schema::element_and_bounds;

/// nvcc and NVRTC know the vector types by themselves.
const VECTORS: &str = "#ifndef __CUDACC__\n#include <vector_types.h>\n#endif";

pub(super) struct Native {
    pub spelling: Spelling,
    /// The lines that make the type known, unless the prelude does.
    pub include: Option<&'static str>,
}

/// The C++ type for a Rust type, or an array of one, if it has this size and alignment.
pub(super) fn find(rust_name: &str, size: usize, align: usize) -> Option<Native> {
    let (path, outer) = element_and_bounds(rust_name);
    let (owner, name) = (
        path.split_once("::")?.0,
        path.split('<').next()?.rsplit("::").next()?,
    );
    let fitting = |base: String,
                   (bytes, own_align): (usize, usize),
                   inner: Option<usize>,
                   include| {
        let bounds: Vec<_> = outer.iter().copied().chain(inner).collect();
        ((bytes * bounds.iter().product::<usize>(), own_align) == (size, align)).then(|| Native {
            spelling: (base, brackets(&bounds)),
            include,
        })
    };
    let vector = |scalar: &str, lanes: usize, columns| {
        let (base, bytes) = (primitive(scalar)?.0, scalar_bytes(scalar)?);
        fitting(
            format!("cumirror::Vector<{base}, {lanes}>"),
            (bytes * lanes, bytes),
            columns,
            None,
        )
    };
    match (owner, name) {
        ("half", "f16") => fitting(
            "__half".into(),
            (2, 2),
            None,
            Some("#include <cuda_fp16.h>"),
        ),
        ("half", "bf16") => fitting(
            "__nv_bfloat16".into(),
            (2, 2),
            None,
            Some("#include <cuda_bf16.h>"),
        ),
        ("num_complex", "Complex") => {
            let scalar = first_argument(path)?;
            let (base, bytes) = (primitive(scalar)?.0, scalar_bytes(scalar)?);
            fitting(
                format!("cumirror::Complex<{base}>"),
                (2 * bytes, bytes),
                None,
                None,
            )
        }
        ("glam", _) => {
            let (cuda, scalar, lanes, columns) = glam_shape(name)?;
            let bytes = scalar_bytes(scalar)?;
            let cuda_align = if lanes == 3 {
                bytes
            } else {
                (bytes * lanes).min(16)
            };
            fitting(
                format!("{cuda}{lanes}"),
                (bytes * lanes, cuda_align),
                columns,
                Some(VECTORS),
            )
            .or_else(|| vector(scalar, lanes, columns))
        }
        ("nalgebra", "Unit") => {
            let inner = path.split_once('<')?.1.strip_suffix('>')?;
            let bounds: String = outer.iter().rev().map(|len| format!("; {len}]")).collect();
            find(
                &format!("{}{inner}{bounds}", "[".repeat(outer.len())),
                size,
                align,
            )
        }
        ("nalgebra", "Quaternion") => vector(first_argument(path)?, 4, None),
        ("nalgebra", "Matrix" | "OPoint") => {
            let mut sizes = path
                .split("Const<")
                .skip(1)
                .map(|rest| rest.split('>').next()?.parse().ok());
            let (rows, columns) = (sizes.next()??, sizes.next().unwrap_or(Some(1))?);
            match rows.min(columns) {
                1 => vector(first_argument(path)?, rows * columns, None),
                _ => vector(first_argument(path)?, rows, Some(columns)),
            }
        }
        _ => None,
    }
}

fn first_argument(path: &str) -> Option<&str> {
    path.split_once('<')?.1.split([',', '>']).next()
}

/// 4 for `f32`.
fn scalar_bytes(scalar: &str) -> Option<usize> {
    scalar.get(1..)?.parse::<usize>().ok().map(|bits| bits / 8)
}

/// CUDA's and Rust's names of a glam type's scalar, its lanes, and a matrix's number of columns.
fn glam_shape(name: &str) -> Option<(&'static str, &'static str, usize, Option<usize>)> {
    let (prefix, shape) = name.split_at(name.find(['V', 'Q', 'M'])?);
    let (cuda, scalar) = match prefix {
        "" => ("float", "f32"),
        "D" => ("double", "f64"),
        "I8" => ("char", "i8"),
        "U8" => ("uchar", "u8"),
        "I16" => ("short", "i16"),
        "U16" => ("ushort", "u16"),
        "I" => ("int", "i32"),
        "U" => ("uint", "u32"),
        "I64" => ("longlong", "i64"),
        "U64" => ("ulonglong", "u64"),
        _ => return None,
    };
    let (lanes, columns) = match shape {
        "Vec2" => (2, None),
        "Vec3" => (3, None),
        "Vec3A" | "Vec4" | "Quat" => (4, None),
        "Mat2" => (2, Some(2)),
        "Mat3" => (3, Some(3)),
        "Mat3A" => (4, Some(3)),
        "Mat4" => (4, Some(4)),
        _ => return None,
    };
    Some((cuda, scalar, lanes, columns))
}
