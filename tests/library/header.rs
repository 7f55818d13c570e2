//! The generated header. nvcc checks its assertions when it builds `kernels.ptx`.

use cumirror::{CudaHeader, ErrorKind, Mirror};

use crate::examples::xmipp;
use crate::rig::assert_refused;
use crate::types::{Batch, Frame, Grid, Pose, Zoo};

#[test]
fn the_checked_in_headers_are_current() {
    let new = CudaHeader::new;
    for (path, header) in [
        (
            "tests/library/kernels.h",
            new().with::<Batch>().with::<Frame>().with::<Zoo>(),
        ),
        (
            "tests/library/shapes/kernels.h",
            crate::shapes::types::header(),
        ),
        (
            "tests/library/kinds/kernels.h",
            crate::kinds::types::header(),
        ),
        (
            "benches/streams/append.h",
            new().with::<cumirror::Append<u32>>(),
        ),
        (
            "tests/library/foreign/kernels.h",
            crate::foreign::kernels::header(),
        ),
        #[cfg(all(feature = "ndarray", feature = "nalgebra", feature = "image"))]
        (
            "tests/library/foreign/crates.h",
            crate::foreign::crates::header(),
        ),
        ("tests/library/typed.h", crate::typed::header()),
        ("examples/cache/types.h", new()),
        (
            "examples/xmipp/types.h",
            new().with::<xmipp::buffer::Batch>(),
        ),
    ] {
        if std::env::var_os("CUMIRROR_BLESS").is_some_and(|value| value == "1") {
            header.write(path).unwrap();
        }
        let current = std::fs::read_to_string(path).unwrap() == header.to_string();
        assert!(current, "{path} is stale: run tools/build-ptx cpp");
    }
}

#[track_caller]
fn assert_holds(header: &str, lines: &[&str]) {
    for line in lines {
        assert!(header.contains(line), "no `{line}` in:\n{header}");
    }
}

#[test]
fn it_asserts_size_alignment_and_every_offset() {
    let checks = [
        "sizeof(Pose) == 40",
        "alignof(Pose) == 4",
        "offsetof(Pose, rotation) == 0",
        "offsetof(Pose, weight) == 36",
    ];
    assert_holds(&CudaHeader::new().with::<Pose>().to_string(), &checks);
    assert!(
        !CudaHeader::new()
            .with::<Batch>()
            .to_string()
            .contains("label")
    );
}

#[test]
fn keywords_and_clashing_names_gain_underscores() {
    mod other {
        #[derive(cumirror::Mirror)]
        pub struct Pose(pub u8);
    }
    #[derive(Mirror)]
    struct Clash {
        new: u8,
        new_: u8,
        first: Pose,
        second: other::Pose,
    }
    assert_holds(
        &CudaHeader::new().with::<Clash>().to_string(),
        &[
            "char new_;",
            "char new__;",
            "    Pose first;",
            "    Pose_ second;",
            "char _0;",
        ],
    );
}

#[test]
fn a_generic_structs_elements_are_named_where_they_are_known() {
    assert_holds(
        &CudaHeader::new().with::<Grid<[f32; 2], 1>>().to_string(),
        &["float corner[1][2];", "Buffer<float[2]> cells;"],
    );
    let header = CudaHeader::new()
        .with::<Grid<Pose, 1>>()
        .with::<Pose>()
        .to_string();
    assert_holds(&header, &["Grid_Pose_1 {", "Buffer<Pose> cells;"]);
    assert_eq!(header.matches(" Pose {").count(), 1);
}

#[test]
fn cudas_own_types_are_used_on_request_and_where_layouts_agree() {
    #[derive(Mirror)]
    struct Shaded {
        colour: glam::Vec4,
        transform: glam::Mat4,
        corners: Vec<[glam::Vec3; 3]>,
        turn: glam::Quat,
        // `float2` needs twice this one's alignment.
        place: glam::Vec2,
        shades: Vec<half::f16>,
        weight: half::bf16,
    }
    let header = CudaHeader::new().with::<Shaded>();
    assert!(!header.to_string().contains("float4") && !header.to_string().contains("fp16"));
    assert_holds(
        &header.native_types().to_string(),
        &[
            "    float4 colour;",
            "    float4 transform[4];",
            "Buffer<float3[3]> corners;",
            "    float4 turn;",
            "cumirror::Vector<float, 2> place;",
            "#include <cuda_fp16.h>",
            "Buffer<__half> shades;",
            "    __nv_bfloat16 weight;",
        ],
    );
}

#[test]
fn writing_leaves_a_current_file_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (path, header) = (
        folder.path().join("pose.h"),
        CudaHeader::new().with::<Pose>(),
    );
    header.write(&path).unwrap();
    assert_eq!(
        std::fs::read_to_string(&path).unwrap(),
        CudaHeader::new().with::<Pose>().to_string()
    );
    let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1000);
    std::fs::File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_modified(long_ago)
        .unwrap();
    header.write(&path).unwrap();
    assert_eq!(path.metadata().unwrap().modified().unwrap(), long_ago);
    assert_refused(
        header.write(path.join("below-a-file.h")),
        ErrorKind::Io,
        "below-a-file.h",
    );
}
