//! Keeps `cuda/arguments.cuh` equal to the Rust declarations.

use cumirror::CudaHeader;

use crate::*;

#[test]
fn the_header_is_fresh() {
    let structs = CudaHeader::new()
        .with::<Complex>()
        .with::<Cell>()
        .with::<Brick>()
        .with::<Operator>()
        .with::<Tap>()
        .with::<Divisor>()
        .with::<Slab>()
        .with::<Cut>()
        .with::<Frame>()
        .with::<Images>()
        .with::<Batch>()
        .with::<Tables>()
        .with::<Cube>()
        .with::<Sums>();
    let fresh = format!("{structs}\n{}", constants::declarations());
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/cuda/arguments.cuh");
    if std::env::var_os("CUMIRROR_BLESS").is_some() {
        std::fs::write(path, &fresh).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap();
    assert!(stored == fresh, "{path} is stale: run tools/build-ptx");
}
