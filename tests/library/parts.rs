//! Fields as values of their own.

use std::sync::Arc;

use cumirror::ErrorKind::{Incomplete, InvalidArgument, WrongContext};
use cumirror::{DeviceOnly, Image, Mirror, Mirrored, Operand, Readable, Result, Writable};

use crate::kinds::types::{Bench, Body, Lab, bodies};
use crate::rig::{assert_refused, expect_panic, launch, traffic, unwind, value};
use crate::types::*;

#[derive(Clone, Debug, Default, PartialEq, Mirror)]
struct Plant {
    batch: Batch,
    name: String,
    modes: Vec<Mode>,
    rows: Vec<Vec<u32>>,
    limit: Option<u32>,
    picture: Image<u32>,
    #[mirror(soa)]
    bodies: Vec<Body>,
    room: DeviceOnly<u32>,
    #[mirror(input)]
    lights: Vec<u32>,
    #[mirror(output)]
    pixels: Vec<u32>,
    #[mirror(resident)]
    table: Vec<u32>,
}

fn plant() -> Plant {
    Plant {
        batch: Batch::new(1),
        name: "fern".into(),
        modes: vec![Mode::Exact, Mode::Fast],
        rows: vec![vec![1], vec![], vec![2, 3]],
        limit: Some(4),
        picture: Image::new(2, 3, pattern(0, 6)).unwrap(),
        bodies: bodies(5, 1),
        room: DeviceOnly::new(3),
        lights: vec![5; 2],
        pixels: vec![0; 2],
        table: vec![6; 2],
    }
}

on_both! {
    fn a_part_moves_its_own_bytes_and_no_others(rig) {
        let (stream, batch) = (&rig.streams[0], Batch::sized(1, 10, HUGE));
        let mut twin = rig.resident(&batch);
        launch(&rig.kernels.add, stream, (&mut twin, 1u32))?;
        launch(&rig.kernels.bump, stream, (twin.by_pointer_mut(), 7u32))?;
        let (mut f, mut expected) = (twin.parts(), Batch { count: 8, ..batch.plus(1) });
        assert_eq!(traffic(rig, || f.count.get().map(|count| assert_eq!(count, 8)))?, [0, 4, 1]);
        assert_eq!(traffic(rig, || f.large.range(3..6).to_vec().map(|got| assert_eq!(got, expected.large[3..6])))?, [0, 12, 1]);
        let replaced = traffic(rig, || {
            assert_eq!((f.large.len(), f.large.range(5..).len(), f.count.get()?), (HUGE, HUGE - 5, 8));
            f.count.set(2)?;
            f.small.fill_with(3, |small| small.fill(9))
        })?;
        assert_eq!(replaced, [0; 3]);
        assert!(traffic(rig, || launch(&rig.kernels.add_slice, stream, (&mut f.small, 1u32)))?[0] <= 12 + 16);
        (expected.count, expected.small) = (2, vec![10; 3]);
        assert!((rig.on_device(&twin)?, value(&twin)?) == (expected.checksum(), expected));
    }

    fn an_upload_goes_from_one_pinned_twin_to_another_device_twin(rig) {
        let (stream, mut target) = (&rig.streams[0], rig.resident(&DeviceOnly::<u32>::new(2 * LARGE + 1)));
        let mut source = Mirrored::new(stream.context(), &pattern(1, LARGE))?;
        let mut upload = |source: &mut _, start| target.parts().range_mut(start..start + LARGE).upload_from(source, stream);
        let mut stall = rig.stall(stream);
        assert_eq!(traffic(rig, || upload(&mut source, 1))?, [4 * LARGE as u64, 0, 1]);
        assert!(!source.completion().is_done()?);
        stall.open_soon();
        source.host_mut()?.fill(7);
        stall.assert_opened();
        upload(&mut source, 1 + LARGE)?;
        assert_refused(upload(&mut Mirrored::new(stream.context(), &vec![1])?, 0), InvalidArgument, "upload 1 elements");
        assert_refused(upload(&mut rig.separate().resident(&pattern(1, LARGE)), 0), WrongContext, "source mirror");
        assert!(target.parts().to_vec()? == [vec![0], pattern(1, LARGE), vec![7; LARGE]].concat());
    }

    fn each_sort_of_field_is_read_and_replaced(rig) {
        let (mut twin, old) = (rig.resident(&plant()), plant());
        rig.streams[0].with_device((twin.by_pointer_mut(),), drop)?;
        let mut f = twin.parts();
        assert_eq!((f.batch.get()?, f.name.get()?, f.limit.get()?, f.picture.get()?), (old.batch, old.name, old.limit, old.picture));
        assert_eq!((f.modes.to_vec()?, f.rows.range(1..).to_vec()?, f.bodies.to_vec()?), (old.modes, old.rows[1..].into(), old.bodies));
        assert_eq!([f.room.to_vec()?, f.lights.to_vec()?, f.pixels.to_vec()?, f.table.to_vec()?], [vec![0; 3], old.lights, old.pixels, old.table]);

        let mut new = Plant { batch: Batch::sized(2, LARGE, 1), name: "moss".into(), limit: None, bodies: bodies(9, 2), ..plant() };
        f.batch.set(new.batch.clone())?;
        f.name.set("moss".into())?;
        f.limit.set(None)?;
        f.bodies.set(&new.bodies)?;
        f.bodies.alive.range_mut(..1).set([true])?;
        f.picture.range_mut(1..2).set(Image::new(2, 1, vec![8, 9])?)?;
        f.modes.range_mut(1..).set([Mode::Exact])?;
        f.rows.set([vec![7; LARGE]])?;
        f.room.set([1, 2, 3])?;
        f.room.range_mut(1..).fill_with(2, |room| room.fill(4))?;
        f.table.set(pattern(3, HUGE))?;
        assert_eq!(f.room.to_vec()?, [1, 4, 4]);
        new.picture.row_mut(1).unwrap().copy_from_slice(&[8, 9]);
        (new.bodies[0].alive, new.modes[1], new.rows, new.table) = (true, Mode::Exact, vec![vec![7; LARGE]], pattern(3, HUGE));
        let mut copy = rig.resident(&Plant::default());
        copy.copy_from_mirror(&twin, &rig.streams[1])?;
        assert!(twin.to_value()? == new && copy.to_value()? == new);
    }

    fn ranges_columns_and_inner_structs_are_arguments(rig) {
        let (stream, mut twin, mut expected) = (&rig.streams[0], rig.resident(&plant()), plant());
        let mut f = twin.parts();
        launch(&rig.kernels.add_slice, stream, (&mut f.bodies.mass.range_mut(1..3), 10u32))?;
        launch(&rig.kernels.copy_slice, stream, (&f.table.range(1..), &mut f.pixels))?;
        let (front, mut back) = f.batch.small.split_at_mut(5);
        launch(&rig.kernels.copy_slice, stream, (&front, &mut back))?;
        let mut sums = rig.resident(&vec![0u64]);
        let batch: Operand<'_, BatchDevice> = Readable::<Batch>::operand(&f.batch)?;
        launch(&rig.kernels.checksum, stream, (batch, &mut sums, 0u32))?;
        expected.bodies[1..3].iter_mut().for_each(|body| body.mass += 10);
        expected.batch.small.copy_within(..5, 5);
        expected.pixels[0] = 6;
        assert_eq!(sums.host()?, [expected.batch.checksum()]);
        assert_eq!(twin.to_value()?, expected);
    }

    fn work_on_different_fields_is_not_ordered(rig) {
        let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&Batch::new(1)));
        let (mut stall, expected) = (rig.stall(a), Batch::new(1).plus(1));
        let mut f = twin.parts();
        launch(&rig.kernels.add_slice, a, (&mut f.large, 1u32))?;
        launch(&rig.kernels.add_slice, b, (&mut f.small, 1u32))?;
        assert_eq!(f.small.to_vec()?, expected.small);
        f.count.set(3)?;
        stall.assert_held();
        launch(&rig.kernels.copy_slice, b, (&f.large, &mut f.small))?;
        stall.open_soon();
        assert_eq!(f.small.to_vec()?, expected.large[..10]);
    }

    fn a_halo_goes_from_device_to_device(rig) {
        let other = rig.separate();
        let (mut west, mut east) = (rig.resident(&Batch::new(1)), other.resident(&Batch::new(2)));
        let mut stall = other.stall(&other.streams[0]);
        launch(&other.kernels.add, &other.streams[0], (&mut east, 1u32))?;
        stall.open_soon();
        let mut f = west.parts();
        let moved = traffic(rig, || {
            f.large.range_mut(..4).copy_from(&east.parts().large.range(LARGE - 4..), &rig.streams[0])?;
            f.small.range_mut(6..).copy_from(&f.large.range(..4), &rig.streams[1])?;
            f.count.copy_from(&east.parts().count, &rig.streams[0])
        })?;
        assert_eq!((moved, other.context.statistics().downloads), ([0; 3], 0));
        assert_eq!((f.small.range(6..).to_vec()?, f.count.get()?), (Batch::new(2).plus(1).large[LARGE - 4..].into(), 2));
        assert_refused(f.small.copy_from(&f.large, &rig.streams[0]), InvalidArgument, "[40000] elements of field `large` to [10]");
        assert_refused(f.small.copy_from(&east.parts().small, &other.streams[1]), WrongContext, "target");
    }

    fn a_shared_mirror_gives_parts_to_many_threads(rig) {
        let (streams, kernels, mut twin) = (&rig.streams, &rig.kernels, rig.resident(&Batch::new(1)));
        launch(&kernels.add, &streams[0], (&mut twin, 1u32))?;
        let (twin, expected) = (Arc::new(twin), Batch::new(1).plus(1));
        let read = |stream: &cumirror::Stream| -> Result<_> {
            let (f, mut head) = (twin.shared_parts(), Mirrored::from_slice(stream.context(), &[0u32; 2])?);
            launch(&kernels.copy_slice, stream, (&f.large.range(7..), &mut head))?;
            Ok([f.small.to_vec()?, head.to_value()?, twin.host()?.large.into()])
        };
        std::thread::scope(|scope| {
            for reader in streams.each_ref().map(|stream| scope.spawn(|| read(stream))) {
                assert!(reader.join().unwrap().unwrap() == [&expected.small[..], &expected.large[7..9], &expected.large]);
            }
        });
    }

    fn what_a_part_cannot_do_is_refused_and_changes_nothing(rig) {
        let (stream, mut twin, mut other) = (&rig.streams[0], rig.resident(&plant()), rig.resident(&plant()));
        let mut f = twin.parts();
        assert_refused(f.modes.range(..3).to_vec(), InvalidArgument, "field `modes`: the range 0..3");
        assert_refused(f.batch.small.range(..4).range(2..5).to_vec(), InvalidArgument, "the range 2..5");
        assert_refused(f.batch.small.range_mut(..4).set([1]), InvalidArgument, "keeps its size of 4");
        assert_refused(f.bodies.mass.fill_with(4, |_| ()), InvalidArgument, "keeps its size of 5");
        assert_refused(f.rows.range_mut(..1).set([vec![1]]), InvalidArgument, "hold buffers");
        assert_refused(f.pixels.set([1]), InvalidArgument, "`pixels` is an output");
        assert_refused(launch(&rig.kernels.add_slice, stream, (&mut f.lights, 1u32)), InvalidArgument, "`lights` is an input");
        assert_refused(f.table.copy_from(&f.lights, stream), InvalidArgument, "`table` is resident");
        let mut g = other.parts();
        std::mem::swap(&mut f.batch.small, &mut g.batch.small);
        assert_refused(f.batch.set(Batch::default()), InvalidArgument, "do not make one field");
        std::mem::swap(&mut f.bodies.mass, &mut g.bodies.mass);
        assert_refused(f.bodies.set([]), InvalidArgument, "do not make one field");
        assert_eq!(twin.to_value()?, plant());
    }

    fn a_fill_that_panics_leaves_the_same_on_both_sides(rig) {
        let mut twin = rig.resident(&Batch::new(1));
        expect_panic(|| _ = twin.parts().small.fill_with(4, |small| (small.fill(3), unwind()).1));
        let expected = Batch { small: vec![3; 4], ..Batch::new(1) };
        assert_eq!((rig.on_device(&twin)?, value(&twin)?), (expected.checksum(), expected));
    }

    fn a_failed_upload_without_a_pinned_twin_spoils_that_field_until_it_is_replaced(rig) {
        let mut twin = rig.resident(&Batch { scratch: vec![1; 4], ..Batch::new(1) });
        let mut f = twin.parts();
        rig.context.simulate_failure(1);
        assert!(f.scratch.set([2; 4]).is_err());
        assert_refused(f.scratch.to_vec(), Incomplete, "field `scratch`");
        assert_eq!(f.small.to_vec()?, Batch::new(1).small);
        f.scratch.set([3; 4])?;
        assert_eq!(value(&twin)?, Batch { scratch: vec![3; 4], ..Batch::new(1) });
    }

    fn a_kernel_that_replaces_a_struct_is_sent_what_it_cannot_write(rig) {
        let (stream, batch) = (&rig.streams[0], Batch { count: 7, ..Batch::default() });
        let mut twin = &mut Mirrored::new(&rig.context, &batch)?;
        launch(&rig.kernels.add, stream, (Writable::<Batch>::operand_mut(&mut twin)?.replacing(), 0u32))?;
        assert_eq!(rig.on_device(twin)?, batch.checksum());

        let lab = Lab::from(Bench { lights: vec![5; 3], ..Bench::default() });
        let mut twin = &mut Mirrored::new(&rig.context, &lab)?;
        let stir = crate::kinds::kernels::Kernels::load(&rig.context).stir;
        launch(&stir, stream, (Writable::<Lab>::operand_mut(&mut twin)?.replacing(), 0u32, 0u32))?;
        crate::kinds::roles::assert_on_device(rig, twin, &lab);
    }

    fn no_upload_reads_a_range_that_is_being_filled(rig) {
        let mut twin = rig.resident(&vec![0u32; 3000]);
        let mut all = twin.parts();
        let (mut left, mut rest) = all.split_at_mut(1000);
        let (mut middle, mut right) = rest.split_at_mut(1000);
        for index in (0..1000).step_by(200) {
            left.range_mut(index..=index).set([1])?;
            right.range_mut(index..=index).set([1])?;
        }
        let add = || launch(&rig.kernels.add_slice, &rig.streams[0], (&mut left, 1u32));
        let [uploaded, ..] = middle.fill_with(1000, |_| traffic(rig, add))??;
        assert!(uploaded < 4000, "{uploaded} bytes");
    }
}
