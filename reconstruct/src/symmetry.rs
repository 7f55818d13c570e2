//! Point groups, from a name or from a file of generators.

pub use cumirror_formats::Symmetry as PointGroup;
pub use cumirror_fourier::symmetry::DihedralAxis;
