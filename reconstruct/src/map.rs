//! A density map.

pub use cumirror_fourier::Map;
