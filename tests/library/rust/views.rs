//! Every kind of field, as kernels read and write it.

use std::num::NonZero;

use cumirror::gpu::__private::{By, Bytes, ViewLayout};
use cumirror::gpu::view::Viewed;
use cumirror::gpu::{Sum, kernel};
use cumirror::{Append, DeviceOnly, ErrorKind, Image, Mirror, Volume};
use glam::{Vec3, vec3};

use super::kernels::views::*;
use super::mirror;
use crate::rig::assert_refused;

fn objects() -> Vec<Object> {
    let mesh = Shape::Mesh {
        corners: vec![vec3(3.0, 4.0, 0.0), Vec3::Z],
        scale: 2.0,
    };
    vec![
        Object {
            name: "ball".into(),
            shape: Shape::Ball(3, 0.5),
            paint: Paint::Flat(1, 0.25),
            ..Object::default()
        },
        Object {
            name: "mesh".into(),
            shape: mesh,
            paint: Paint::Striped {
                width: Some(5),
                along: Vec3::Y,
            },
            weights: Some(vec![10, 20]),
            layers: vec![vec![], vec![7]],
            ..Object::default()
        },
        Object {
            weights: Some(vec![]),
            hits: 9,
            ..Object::default()
        },
    ]
}

fn bodies(len: usize) -> Vec<Body> {
    let body = |index| Body {
        is_fixed: index % 2 == 1,
        mass: index as f64,
        mode: Mode::Off,
        speed: [1.0, 0.5],
    };
    (0..len).map(body).collect()
}

#[derive(Mirror)]
struct Bodies {
    plain: Vec<Body>,
    #[mirror(soa)]
    columns: Vec<Body>,
    push: Body,
    energy: f64,
    found: Append<(u32, Body)>,
    total: u32,
}

fn both_ways(len: usize, capacity: usize) -> Bodies {
    Bodies {
        plain: bodies(len),
        columns: bodies(len),
        push: Body {
            mode: Mode::On,
            speed: [2.0, 0.0],
            ..Body::default()
        },
        energy: 0.0,
        found: Append::with_capacity(capacity),
        total: 0,
    }
}

/// Its view is wrong, in a way that the size of no argument shows.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Cell(u32);

// SAFETY: no launch that uses it is queued.
unsafe impl<M> Viewed<By<M>> for Cell {
    type Class = Bytes;
    type Stored = u64;
    type Ref<'a> = ();
    type Mut<'a> = ();
    type Columns = ();

    const VIEW_LAYOUT: &'static ViewLayout = <u64 as Viewed>::VIEW_LAYOUT;
}

on_both! {
    fn a_struct_is_read_as_in_ordinary_rust(rig) {
        let a = mirror(rig, Csr { starts: vec![0, 2, 2, 3], columns: vec![0, 2, 1], values: vec![1.0, 2.0, 3.0] });
        let mut y = mirror(rig, vec![9.0; 3]);
        multiply(&rig.streams[0], &mut y, &a, &mirror(rig, vec![10.0, 20.0, 30.0]))?;
        assert_eq!(y.host()?, [70.0, 0.0, 60.0]);
        row_sums(&rig.streams[0], &mut y, &a)?;
        assert_eq!(y.host()?, [5.0, 0.0, 4.0]);
    }

    fn every_kind_of_field_has_its_view(rig) {
        let world = mirror(rig, World {
            flag: true,
            aligned: Aligned { bytes: [1, 2, 3] },
            objects: objects(),
            rows: vec![vec![1], vec![], vec![2, 30]],
            points: vec![Vec3::ZERO, vec3(0.0, 0.0, 100.0)],
            pairs: [(2, Vec3::X)].into(),
            shared: [-10].into(),
            boxed: Body { mass: 0.5, mode: Mode::On, ..Body::default() }.into(),
            generic: Pair(1, (), vec![0, 20], 300),
            both: [vec![], vec![40]],
            absent: None,
            empty: Some(vec![]),
            maybe: Some(Pair(0, (), vec![], 6)),
            title: "grüße".into(),
            bodies: bodies(5),
            image: Image::new(3, 2, vec![0, 1, 2, 3, 4, 5])?,
            volume: Volume::new(2, 2, 2, vec![0, 0, 0, 0, 0, 50, 600, 0])?,
            scratch: DeviceOnly::new(11),
        });
        let mut answers = mirror(rig, vec![0.0; 14]);
        survey(&rig.streams[0], &mut answers, &world)?;
        assert_eq!(answers.host()?, [4.0, 13.5, 6.25, 1.0, 30.0, 70.0, 93.0, 9.5, 361.0, 7.0, 5.0, 3.5, 655.0, 11.0]);
    }

    fn maps_adapters_and_the_smaller_types_have_their_views(rig) {
        let mut newer = mirror(rig, Newer {
            letter: 'é',
            counts: vec![None, NonZero::new(5)],
            count: NonZero::new(1000).unwrap(),
            range: 3..6,
            queue: [Vec3::ZERO, Vec3::splat(7.0)].into(),
            shared: bodies(1)[0].into(),
            rows: (0..50).map(|key| (key * 10, vec![0, key as u8])).collect(),
            points: [(-1, Vec3::Z), (4, 5.0 * Vec3::Z)].into(),
            narrowed: vec![1, 258],
        });
        let (stream, mut answers) = (&rig.streams[0], mirror(rig, vec![0; 6]));
        survey_newer(stream, &mut answers, &newer)?;
        assert_eq!(answers.host()?, [1238, 12, 8, 7, 2, 19]);

        // The part says `Vec<u64>`, but the device has bytes.
        let [mut sum, mut least, mut greatest] = [0u64; 3].map(|it| mirror(rig, it));
        let refused = super::kernels::numbers::statistics::<u64>(stream, &mut sum, &mut least, &mut greatest, &newer.parts().narrowed);
        assert_refused(refused, ErrorKind::InvalidArgument, "pass a member of its `parts()`");
    }

    fn a_thread_writes_an_element_with_buffers(rig) {
        #[derive(Mirror)]
        struct Objects(Vec<Object>);
        let (mut twin, mut expected, paint) = (mirror(rig, Objects(objects())), objects(), Paint::Flat(8, 8.0));
        touch(&rig.streams[0], &mut twin.parts().0, paint)?;
        stretch(&rig.streams[1], &mut twin.parts().0.range_mut(..2))?;
        (expected[0].hits, expected[0].shape, expected[2].paint) = (4, Shape::Ball(3, 1.0), paint);
        expected[1].shape = Shape::Mesh { corners: vec![vec3(6.0, 8.0, 0.0), 2.0 * Vec3::Z], scale: 2.0 };
        (expected[1].hits, expected[1].weights, expected[1].layers[1][0]) = (4, Some(vec![20, 10]), 8);
        assert_eq!(twin.parts().0.to_vec()?, expected);
    }

    fn a_thread_writes_its_own_row(rig) {
        #[derive(Mirror)]
        struct Named(Vec<Vec<u32>>, Vec<String>);
        let mut twin = mirror(rig, Named(vec![vec![3, 1, 2], vec![], vec![9, 8]], ["", "a", "bc"].map(Into::into).into()));
        let mut f = twin.parts();
        sort_row(&rig.streams[0], &mut f.0, &f.1)?;
        assert_eq!(f.0.to_vec()?, [vec![1, 2, 3], vec![], vec![10, 11]]);
    }

    fn one_kernel_takes_structs_or_columns(rig) {
        let (stream, mut twin, mut expected) = (&rig.streams[0], mirror(rig, both_ways(700, 0)), bodies(700));
        for body in expected.iter_mut().filter(|body| !body.is_fixed) {
            (body.speed[0], body.mode) = (3.0, Mode::On);
        }
        let energy: f64 = expected.iter().map(|body| body.mass * f64::from(body.speed[0])).sum();
        let mut f = twin.parts();
        push_body(stream, &mut f.energy, &mut f.plain, &f.push)?;
        assert_eq!((f.energy.get()?, &f.plain.to_vec()?), (energy, &expected));
        push_body(stream, &mut f.energy, &mut f.columns, &f.push)?;
        assert_eq!((f.energy.get()?, &f.columns.to_vec()?), (energy, &expected));
        let refused = heavy(stream, 700, &f.plain, &mut f.found);
        assert_refused(refused, ErrorKind::InvalidArgument, "`bodies` does not lie as the kernel expects");
    }

    fn threads_append_and_a_later_kernel_reads(rig) {
        for capacity in [0, 20, 500] {
            let (stream, mut twin) = (&rig.streams[0], mirror(rig, both_ways(300, capacity)));
            let mut f = twin.parts();
            heavy(stream, 300, &f.columns, &mut f.found)?;
            sum_found(stream, 1, &mut f.total, &f.found)?;
            let view = twin.host()?;
            assert_eq!((view.found.len(), view.found.wanted()), (capacity.min(289), 289));
            assert!(view.found.iter().all(|(index, body)| index > 10 && body == bodies(300)[index as usize]));
            assert_eq!(view.total, view.found.iter().map(|it| it.0).sum::<u32>());
        }
    }

    fn a_view_that_differs_from_the_schema_is_refused(rig) {
        #[derive(Mirror)]
        struct Cells(Vec<Vec<Cell>>);
        #[kernel]
        fn count(total: Sum<u32>, cells: &Cells) {
            total.add(cells.0.len() as u32);
        }
        #[kernel]
        fn clear(#[each] _cell: &mut Cell) {}

        let (stream, mut total) = (&rig.streams[0], mirror(rig, 7u32));
        let cause = "the mirror's `library::rust::views::Cell` has another size";
        let refused = count(stream, 1, &mut total, &mirror(rig, Cells(vec![vec![Cell(1)]])));
        assert_refused(refused, ErrorKind::InvalidArgument, &format!("`cells` does not lie as the kernel expects: {cause}"));
        assert_refused(clear(stream, &mut mirror(rig, vec![Cell(1)])), ErrorKind::InvalidArgument, cause);
        assert_eq!(total.host()?, 7);
    }

    fn a_number_that_names_no_variant_is_read_as_the_first(rig) {
        #[derive(Mirror)]
        struct Modes(Vec<Mode>, Vec<u8>);
        let (stream, mut twin) = (&rig.streams[0], mirror(rig, Modes(vec![Mode::On; 2], vec![0; 2])));
        twin.zero_on_device(|f| f.0.range(1..), stream)?;
        let mut f = twin.parts();
        mode_number(stream, &mut f.1, &f.0)?;
        assert_eq!(f.1.to_vec()?, [9, 3]);
    }
}
