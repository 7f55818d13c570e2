//! The derive takes what users write.

use std::marker::PhantomData;
use std::mem::offset_of;

use bytemuck::Pod;
use cumirror::{DeviceOnly, Mirror, Mirrored, Module};

use crate::kernels::PTX;
use crate::rig::{Rig, fetch, launch};
use crate::types::*;

fn zoo() -> Zoo {
    let pose = Pose {
        rotation: [[0.0; 3], [0.0; 3], [0.0, 9.0, 0.0]],
        weight: 15.0,
    };
    Zoo {
        class: 1,
        nothing: [],
        after_nothing: 2,
        vector: glam::Vec4::new(0.0, 0.0, 0.0, 3.0),
        complex: num_complex::Complex32::new(0.0, 4.0),
        r#type: Padded {
            flag: true,
            wide: 5,
            mode: Mode::Exact,
        },
        aligned: Aligned(7),
        flags: [false, false, true],
        unit: (),
        poses: vec![Pose::default(), pose],
        records: vec![
            Padded::default(),
            Padded {
                flag: true,
                wide: 10,
                mode: Mode::Exact,
            },
        ],
        samples: [half::f16::ZERO, half::f16::from_bits(11)].into(),
        grid: Grid {
            corner: [0, 0, 12],
            cells: vec![0, 13],
        },
        planes: [vec![], vec![[0.0, 14.0]]],
    }
}

/// Sends `value` to the device, and brings it back by way of a second mirror.
fn round_trip<T: Mirror + Default>(rig: &Rig, value: &T) -> T {
    let (source, mut target) = (rig.resident(value), rig.resident(&T::default()));
    target.copy_from_mirror(&source, &rig.streams[1]).unwrap();
    fetch(&mut target, &rig.streams[2]).unwrap()
}

#[track_caller]
pub fn assert_survives<T: Mirror + Default + PartialEq + std::fmt::Debug>(rig: &Rig, value: T) {
    assert_eq!(round_trip(rig, &value), value);
}

mod renamed {
    pub use cumirror as twins;

    #[derive(Debug, Default, PartialEq, twins::Mirror)]
    #[mirror(crate = twins)]
    pub struct Pair(pub u8, #[mirror(skip)] pub String, pub Vec<i64>);
}

#[derive(Debug, Default, PartialEq, Mirror)]
struct Nothing;

#[derive(Debug, Default, PartialEq, Mirror)]
struct Wrapper<Inner, Pixel: Pod = u8, Tag = ()>
where
    num_complex::Complex<Pixel>: Pod,
{
    inner: Inner,
    pixel: Pixel,
    phase: num_complex::Complex<Pixel>,
    optional: Option<Box<[Pixel]>>,
    marker: PhantomData<Inner>,
    #[mirror(device_only)]
    scratch: Vec<Pixel>,
    #[mirror(skip)]
    tag: Tag,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Mirror)]
#[repr(C, align(4096))]
struct Page(u8);

#[derive(Debug, Default, PartialEq, Mirror)]
#[repr(i64)]
enum Extreme {
    #[default]
    Least = i64::MIN,
    Most = i64::MAX,
}

type Switches = [bool; 2];

#[derive(Debug, Default, PartialEq, Mirror)]
struct Oddities {
    page: Page,
    pages: Vec<Page>,
    nothings: Vec<Nothing>,
    units: Vec<()>,
    switches: Switches,
    matrix: [[Extreme; 2]; 2],
    votes: Option<Vec<bool>>,
    vectors: [glam::Vec3; 2],
    volume: Option<DeviceOnly<f32>>,
}

on_both! {
    fn awkward_types_survive_the_device(rig) {
        assert_survives(rig, zoo());
        assert_survives(rig, Nothing);
        assert_survives(rig, Mode::Exact);
        assert_survives(rig, [1.5f64, 2.5]);
        assert_survives(rig, vec![glam::Vec4::ONE; 5000]);
        assert_survives(rig, renamed::Pair(3, String::new(), vec![-1, 2]));
        let phase = num_complex::Complex::new(1.0f32, 2.0);
        assert_survives(rig, Wrapper::<Zoo, f32> { inner: zoo(), pixel: 2.0, phase, optional: Some([4.0].into()), ..Default::default() });
        assert_survives(rig, Oddities {
            page: Page(1),
            pages: vec![Page(2), Page(3)],
            nothings: vec![Nothing, Nothing],
            units: vec![(); 7],
            switches: [false, true],
            matrix: [[Extreme::Most, Extreme::Least], [Extreme::Least, Extreme::Most]],
            votes: Some(vec![true, false, true]),
            vectors: [glam::Vec3::X, glam::Vec3::Z],
            volume: Some(DeviceOnly::new(9)),
        });
    }

    fn over_aligned_fields_are_aligned_on_the_device(rig) {
        let mirror = rig.resident(&Oddities { pages: vec![Page(0); 20], ..Default::default() });
        let addresses = rig.streams[0].with_device((mirror.by_pointer(), &mirror), |(header, twin)| [header.address(), twin.pages.address()])?;
        assert_eq!(addresses.map(|address| address % 4096), [0, 0]);
    }

    fn padding_reaches_the_device_as_zeros(rig) {
        #[derive(Mirror)]
        struct Records(Vec<Padded>);
        // The source's own padding is anything but zero.
        let mut records = Vec::<Padded>::with_capacity(2);
        // SAFETY: the bytes lie within the capacity, and each element is then given all its fields.
        unsafe {
            records.as_mut_ptr().write_bytes(0xff, 2);
            for record in [records.as_mut_ptr(), records.as_mut_ptr().add(1)] {
                ((*record).flag, (*record).wide, (*record).mode) = (true, 2, Mode::Exact);
            }
            records.set_len(2);
        }
        let (stream, records) = (&rig.streams[0], rig.resident(&Records(records)));
        let mut words = rig.resident(&vec![9u32; 12]);
        stream.with_device((&records,), |(records,)| {
            let as_words = [records.0.address(), 12];
            if rig.context.is_cuda() {
                return launch(&rig.kernels.copy_slice, stream, (as_words, &mut words));
            }
            let copy = cumirror::Kernel::from_fn(|_, (from, to): ([u64; 2], cumirror::DeviceSlice<u32>)| {
                // SAFETY: both hold twelve words.
                unsafe { to.as_ptr().copy_from(std::ptr::with_exposed_provenance(from[0] as usize), 12) }
            });
            launch(&copy, stream, (as_words, &mut words))
        })??;
        assert_eq!(fetch(&mut words, stream)?, [1, 0, 2, 0, 5, 0].repeat(2));
    }

    fn views_carry_the_structs_own_names(rig) {
        let mut mirror = Mirrored::new(&rig.context, &zoo())?;
        let mut view = mirror.host_mut()?;
        *view.class += 1;
        view.vector.x = 8.0;
        *view.r#type.mode = Mode::Fast;
        *view.flags[0] = true;
        view.grid.cells.push(14)?;
        view.planes[0].resize(2, [1.0; 2])?;
        view.records.set(0, &Padded { wide: 6, ..Padded::default() })?;
        view.records.push(&Padded::default())?;
        let view = mirror.host()?;
        assert_eq!((view.class, view.vector.x, view.r#type.mode, view.flags), (2, 8.0, Mode::Fast, [true, false, true]));
        assert_eq!((view.grid.cells, view.planes[0]), (&[0, 13, 14][..], &[[1.0; 2]; 2][..]));
        assert_eq!(view.records.iter().map(|record| record.wide).collect::<Vec<_>>(), [6, 10, 0]);
        assert_eq!(view.records.get(3), None);
    }
}

on_gpu! {
    fn a_kernel_reads_each_field_through_the_header(rig) {
        let kernel = Module::load(&rig.context, PTX)?.kernel("read_zoo")?;
        let (zoo, mut out) = (zoo(), rig.resident(&vec![0.0f64; 15]));
        launch(&kernel, &rig.streams[0], (0u8, &rig.resident(&zoo), zoo.poses[1], &mut out))?;
        let expected = [1, 2, 3, 4, 5, 1, 7, 1, 9, 10, 11, 12, 13, 14, 15].map(f64::from);
        assert_eq!(fetch(&mut out, &rig.streams[0])?, expected);
    }
}

#[test]
fn a_pod_structs_twin_has_its_layout() {
    assert_eq!(
        (size_of::<PoseDevice>(), align_of::<PoseDevice>()),
        (size_of::<Pose>(), align_of::<Pose>())
    );
    assert_eq!(offset_of!(PoseDevice, weight), offset_of!(Pose, weight));
    assert_eq!(
        (size_of::<AlignedDevice>(), align_of::<AlignedDevice>()),
        (64, 64)
    );
}

#[test]
fn handles_cross_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<(
        cumirror::Context,
        cumirror::Stream,
        cumirror::Kernel,
        cumirror::Module,
        cumirror::Error,
    )>();
    shared::<(
        Mirrored<Zoo>,
        cumirror::Completion,
        cumirror::Graph,
        ZooView,
        ZooViewMut,
        ZooDevice,
    )>();
    let context = cumirror::Context::host();
    let mirror = Mirrored::new(&context, &zoo()).unwrap();
    assert_eq!(
        std::thread::spawn(move || mirror.host().unwrap().class)
            .join()
            .unwrap(),
        1
    );
}

/// Each of these names its own type in a field, and holds no value of it.
#[test]
fn a_type_that_only_mentions_itself_is_not_taken_for_recursive() {
    #[derive(Mirror, Debug, PartialEq)]
    struct Id<T>(u32, PhantomData<T>);
    #[derive(Mirror, Debug, PartialEq)]
    struct List<T>(Vec<T>);
    type Ids<T> = List<Id<T>>;
    #[derive(Mirror, Debug, PartialEq)]
    struct Node {
        parent: Id<Node>,
        children: Ids<Node>,
    }
    #[derive(Mirror, Debug, PartialEq)]
    struct Tree<T: Copy> {
        weights: Vec<List<T>>,
        this: Id<Tree<T>>,
        nodes: Vec<Node>,
    }

    let tree = Tree {
        weights: vec![List(vec![0.5f32])],
        this: Id(1, PhantomData),
        nodes: vec![Node {
            parent: Id(2, PhantomData),
            children: List(vec![Id(3, PhantomData)]),
        }],
    };
    let mirror = Mirrored::new(&cumirror::Context::host(), &tree).unwrap();
    assert_eq!(mirror.to_value().unwrap(), tree);
}
