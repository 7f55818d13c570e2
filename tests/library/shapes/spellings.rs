//! The same shapes behind aliases, parameters and chosen names.

use std::sync::Arc;

use bytemuck::Pod;
use cumirror::{ErrorKind, Mirror, Mirrored};

use super::assert_survives;
use super::nests::meshes;
use super::types::Camera;
use crate::rig::assert_refused;
use crate::types::Pose;

type Row = Vec<f32>;
type Table = Vec<Row>;
type Pairs = Box<[(u8, Option<String>)]>;
type Point = glam::Vec3;

#[derive(Debug, Default, PartialEq, Mirror)]
struct Aliased {
    rows: Vec<Row>,
    table: Table,
    pairs: Pairs,
    paths: Vec<Vec<Point>>,
    poses: Arc<[Vec<Pose>]>,
    mixed: (Point, [Option<Box<Camera>>; 2], Vec<bool>),
    labelled: Vec<Labelled>,
}

#[derive(Debug, Default, PartialEq, Mirror)]
struct Labelled {
    number: u8,
    #[mirror(skip)]
    label: std::rc::Rc<str>,
}

#[derive(Debug, Default, PartialEq, Mirror)]
struct Generic<T, P: Pod> {
    items: Vec<T>,
    rows: Vec<Vec<P>>,
    pair: (P, Option<T>),
    boxed: Box<T>,
}

#[derive(Mirror)]
#[mirror(device = OnGpu, view = Seen, view_mut = "Edited", parts = Fields)]
struct Named {
    words: Vec<u32>,
}

/// What the compiler advises for a `Vec<Mesh>` by itself.
#[derive(Debug, Default, PartialEq, Mirror)]
struct Twin(Vec<super::types::Mesh>);

/// Types that only share their names with the standard library's.
#[allow(non_camel_case_types)]
mod namesakes {
    use bytemuck::{Pod, Zeroable};
    use cumirror::Mirror;

    #[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
    #[repr(C)]
    pub struct String(pub [u8; 4]);

    #[derive(Debug, Default, PartialEq, Mirror)]
    pub struct bool(pub Vec<u8>);

    #[derive(Debug, Default, PartialEq, Mirror)]
    pub struct Flagged(pub String, pub bool);
}

#[derive(Debug, Default, PartialEq, Mirror)]
struct Layered {
    twice: Option<Option<Vec<u8>>>,
    rows: Vec<Option<Vec<u16>>>,
    flagged: Vec<namesakes::Flagged>,
}

/// These names are free.
#[allow(dead_code)]
struct NamedDevice(NamedView);
struct NamedView;

on_both! {
    fn aliases_and_generics_hide_no_shape(rig) {
        let camera = Some(Box::new(Camera { on: true, eye: [1, 2, 3] }));
        assert_survives(rig, Aliased {
            rows: vec![vec![], vec![1.0]],
            table: vec![vec![2.0, 3.0]],
            pairs: [(4, None), (5, Some("six".into()))].into(),
            paths: vec![vec![Point::X], vec![Point::Y; 2]],
            poses: [vec![Pose { weight: 7.0, ..Pose::default() }]].into(),
            mixed: (Point::Z, [None, camera], vec![true]),
            labelled: vec![Labelled { number: 8, label: "".into() }],
        });
        let (items, rows) = (meshes().meshes, vec![vec![Point::X]]);
        assert_survives(rig, Generic { pair: (Point::Y, items.first().cloned()), items, rows, boxed: Box::default() });
    }

    fn a_types_name_does_not_decide_what_it_is(rig) {
        let flagged = namesakes::Flagged(namesakes::String(*b"text"), namesakes::bool(vec![1, 2]));
        assert_survives(rig, Layered { twice: Some(None), rows: vec![None, Some(vec![3])], flagged: vec![flagged] });
        assert_survives(rig, Twin(meshes().meshes));
    }

    fn a_part_of_another_type_names_no_level_of_a_nest(rig) {
        let (stream, mut pair) = (&rig.streams[0], rig.resident(&(vec![1u8], vec![2u8])));
        let mut second = None;
        pair.copy_part_to_host(|f| *second.insert(f.1), stream)?;
        let sent = rig.resident(&Twin(meshes().meshes)).copy_part_to_device(|_| second.unwrap(), stream);
        assert_refused(sent, ErrorKind::InvalidArgument, "a mirror of another type");
    }

    fn some_types_need_no_struct_around_them(rig) {
        // Its view is used before its elements' type is known.
        let mut twin = Mirrored::new(&rig.context, &Vec::new())?;
        twin.host_mut()?.set_len(1)?;
        assert_eq!(crate::rig::value::<Vec<u8>>(&twin)?, [0]);
        assert_survives(rig, vec![Pose { weight: 1.0, ..Pose::default() }]);
        assert_survives(rig, (String::from("text"), Some(3u8), Arc::<[u32]>::from([4])));
    }

    fn reading_back_leaves_other_owners_and_skipped_fields_alone(rig) {
        let (shared, mut copy) = (Arc::<[u32]>::from([1, 2]), Aliased::default());
        let mut own = shared.clone();
        Mirrored::new(&rig.context, &Arc::<[u32]>::from([3, 4]))?.copy_into(&mut own)?;
        assert_eq!((&shared[..], &own[..]), (&[1, 2][..], &[3, 4][..]));

        let labelled = |number, label: &str| Labelled { number, label: label.into() };
        copy.labelled.push(labelled(0, "kept"));
        let source = Aliased { labelled: vec![labelled(1, "a"), labelled(2, "b")], ..Aliased::default() };
        Mirrored::new(&rig.context, &source)?.copy_into(&mut copy)?;
        assert_eq!(copy.labelled, [labelled(1, "kept"), labelled(2, "")]);
    }

    fn generated_types_take_the_names_that_are_chosen(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Named { words: vec![1, 2] }));
        let Edited { mut words } = twin.host_mut()?;
        words.push(3)?;
        twin.copy_part_to_device(|f: Fields| f.words, stream)?;
        let Seen { words } = twin.host()?;
        assert_eq!(stream.with_device((&twin,), |(it,): (OnGpu,)| it.words.len())?, words.len());
    }
}
