//! CUDA's own types for those of glam and half.
//!
//! They are recognised by name, so the library depends on neither crate and no feature decides.

use super::names::{brackets, element_and_bounds};
use super::render::Spelling;

/// nvcc and NVRTC know the vector types by themselves.
const VECTORS: &str = "#ifndef __CUDACC__\n#include <vector_types.h>\n#endif";

pub(super) struct Native {
    pub spelling: Spelling,
    /// The lines that make the type known.
    pub include: &'static str,
}

/// CUDA's type for a Rust type, or an array of one, if it has this size and alignment.
pub(super) fn find(rust_name: &str, size: usize, align: usize) -> Option<Native> {
    let (path, mut bounds) = element_and_bounds(rust_name);
    let (base, layout, include) = match (path.split_once("::")?.0, path.rsplit_once("::")?.1) {
        ("half", "f16") => ("__half".into(), (2, 2), "#include <cuda_fp16.h>"),
        ("half", "bf16") => ("__nv_bfloat16".into(), (2, 2), "#include <cuda_bf16.h>"),
        ("glam", name) => {
            let (scalar, bytes, lanes, columns) = glam_shape(name)?;
            bounds.extend(columns);
            let align = if lanes == 3 {
                bytes
            } else {
                (bytes * lanes).min(16)
            };
            (format!("{scalar}{lanes}"), (bytes * lanes, align), VECTORS)
        }
        _ => return None,
    };
    ((layout.0 * bounds.iter().product::<usize>(), layout.1) == (size, align)).then(|| Native {
        spelling: (base, brackets(&bounds)),
        include,
    })
}

/// The C++ name and size of a glam type's scalar, its lanes, and a matrix's number of columns.
fn glam_shape(name: &str) -> Option<(&'static str, usize, usize, Option<usize>)> {
    let (prefix, shape) = name.split_at(name.find(['V', 'Q', 'M'])?);
    let (scalar, bytes) = match prefix {
        "" => ("float", 4),
        "D" => ("double", 8),
        "I8" => ("char", 1),
        "U8" => ("uchar", 1),
        "I16" => ("short", 2),
        "U16" => ("ushort", 2),
        "I" => ("int", 4),
        "U" => ("uint", 4),
        "I64" => ("longlong", 8),
        "U64" => ("ulonglong", 8),
        _ => return None,
    };
    let (lanes, columns) = match shape {
        "Vec2" => (2, None),
        "Vec3" => (3, None),
        "Vec3A" | "Vec4" | "Quat" => (4, None),
        "Mat3" => (3, Some(3)),
        "Mat3A" => (4, Some(3)),
        "Mat4" => (4, Some(4)),
        _ => return None,
    };
    Some((scalar, bytes, lanes, columns))
}
