//! What moves, and what a copy refuses to lose.

use cumirror::{DeviceOnly, ErrorKind::*, Mirror, Mirrored, Result};

use crate::rig::{Rig, assert_refused, fetch, launch, value};
use crate::types::*;

/// The number and the bytes of the transfers that `work` queues.
fn traffic(rig: &Rig, work: impl FnOnce() -> Result<()>) -> (u64, u64) {
    let [up, down, count] = crate::rig::traffic(rig, work).unwrap();
    (count, up + down)
}

on_both! {
    fn a_value_goes_to_a_kernel_and_back(rig) {
        let stream = &rig.streams[0];
        let mut twin = Mirrored::new(&rig.context, &Batch::default())?;
        assert_eq!(rig.context.statistics().device_bytes, 0, "the device twin comes at first use");
        for batch in [Batch::new(1), Batch::sized(2, LARGE, HUGE), Batch::default(), Batch::sized(3, 1, 0)] {
            twin.copy_from(&batch, stream)?;
            twin.copy_to_device(stream)?;
            assert_eq!(rig.on_device(&twin)?, batch.checksum());
            launch(&rig.kernels.add, stream, (&mut twin, 5u32))?;
            assert_eq!(fetch(&mut twin, stream)?, batch.plus(5));
        }
    }

    fn a_launch_completes_a_new_or_replaced_twin(rig) {
        let mut twin = Mirrored::new(&rig.context, &Batch::new(1))?;
        assert_eq!(rig.on_device(&twin)?, Batch::new(1).checksum());
        let next = Batch::sized(2, 5, HUGE);
        twin.copy_from(&next, &rig.streams[1])?;
        assert_eq!(rig.on_device(&twin)?, next.checksum());
        twin.host_mut()?.small[0] = 0;
        assert_eq!(rig.on_device(&twin)?, next.checksum(), "an edit waits for `copy_to_device`");
    }

    fn an_absent_buffer_is_null_and_an_empty_one_is_not(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::default()));
        assert_eq!(stream.with_device((&twin,), |(twin,)| twin.extra.address())?, 0);
        assert!(twin.host_mut()?.extra.as_mut().is_none());
        twin.host_mut()?.extra.get_or_insert();
        twin.copy_to_device(stream)?;
        assert_ne!(stream.with_device((&twin,), |(twin,)| twin.extra.address())?, 0);
        assert_eq!(twin.host()?.extra, Some(&[][..]));
    }

    fn only_what_changed_moves(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::new(1)));
        assert_eq!(traffic(rig, || twin.copy_to_device(stream)), (0, 0));
        assert_eq!(twin.host_mut()?.large.len(), LARGE);
        assert_eq!(traffic(rig, || twin.copy_to_device(stream)), (0, 0), "reading is no change");
        twin.host_mut()?.small[0] = 7;
        assert_eq!(traffic(rig, || twin.copy_to_device(stream)), (1, 40));
        *twin.host_mut()?.count = 8;
        assert_eq!(traffic(rig, || twin.copy_to_device(stream)), (1, 4));
        twin.host_mut()?.large.range_mut(100..103)?.fill(9);
        assert_eq!(traffic(rig, || twin.copy_to_device(stream)), (1, 12));
        assert_eq!(rig.on_device(&twin)?, value(&twin)?.checksum());
        assert_eq!(traffic(rig, || twin.copy_to_host(stream)), (0, 0), "the kernels only read");
        launch(&rig.kernels.add_small, stream, (twin.writing(|f| [f.small]), 1u32))?;
        assert_eq!(traffic(rig, || twin.copy_to_host(stream)), (1, 40));
        assert_eq!(twin.host()?.small[0], 8);
    }

    fn only_the_used_part_moves(rig) {
        let stream = &rig.streams[0];
        let mut twin = Mirrored::with_capacity(&rig.context, &Vec::<u32>::with_capacity(HUGE))?;
        twin.copy_to_device(stream)?;
        let allocations = rig.context.statistics().allocations;
        for len in [100, HUGE, 3] {
            let mut view = twin.host_mut()?;
            assert_eq!(view.capacity(), HUGE);
            view.set_len(len)?;
            view.copy_from_slice(&pattern(1, len));
            assert_eq!(traffic(rig, || twin.copy_to_device(stream)), (2, 16 + 4 * len as u64));
            launch(&rig.kernels.add_slice, stream, (&mut twin, 1u32))?;
            assert_eq!(traffic(rig, || twin.copy_to_host(stream)), (1, 4 * len as u64));
            assert_eq!(twin.host()?[len - 1], pattern(1, len)[len - 1] + 1);
        }
        assert_eq!(rig.context.statistics().allocations, allocations);
    }

    fn small_buffers_travel_together_however_they_grew(rig) {
        #[derive(Clone, Debug, Default, PartialEq, Mirror)]
        struct Many(u32, [Vec<u32>; 16]);
        let (stream, many) = (&rig.streams[0], Many(1, std::array::from_fn(|seed| pattern(seed as u32, 256))));
        let mut twin = Mirrored::new(&rig.context, &many)?;
        assert_eq!(traffic(rig, || twin.copy_to_device(stream)).0, 1);
        let mut grown = rig.resident(&Many::default());
        for (mut buffer, values) in grown.host_mut()?.1.into_iter().zip(&many.1) {
            buffer.extend_from_slice(values)?;
        }
        assert_eq!(traffic(rig, || grown.copy_to_device(stream)).0, 1);
        twin.copy_from_mirror(&grown, stream)?;
        assert_eq!(traffic(rig, || twin.copy_to_host(stream)).0, 1);
        assert_eq!(value(&twin)?, Many(0, many.1));
    }

    fn a_joint_transfer_spares_the_other_sides_changes_in_between(rig) {
        let (stream, batch) = (&rig.streams[0], Batch::sized(1, 4, 4));
        let mut twin = rig.resident(&batch);
        launch(&rig.kernels.add_small, stream, (twin.writing(|f| [f.small]), 1u32))?;
        let mut view = twin.host_mut()?;
        (*view.count, view.large[0]) = (2, 3);
        twin.copy_to_device(stream)?;
        assert_eq!(fetch(&mut twin, stream)?.small, batch.plus(1).small);

        twin.zero_on_device(|f| f.small, stream)?;
        twin.zero_on_device(|f| f.extra, stream)?;
        twin.host_mut()?.large[0] = 4;
        let fetched = fetch(&mut twin, stream)?;
        assert_eq!((fetched.small[3], fetched.large[0], fetched.extra), (0, 4, Some(vec![0; 3])));
    }

    fn a_large_source_uploads_while_it_is_staged(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::default()));
        let batch = Batch::sized(1, 1, HUGE);
        assert_eq!(traffic(rig, || twin.copy_from(&batch, stream)).1, 4 * HUGE as u64);
        assert_eq!(traffic(rig, || twin.copy_to_device(stream)).0, 1);
        assert_eq!(rig.on_device(&twin)?, batch.checksum());
    }

    fn a_field_or_a_range_moves_alone(rig) {
        let (stream, batch) = (&rig.streams[0], Batch::new(1));
        let mut twin = rig.resident(&batch);
        launch(&rig.kernels.add, stream, (&mut twin, 1u32))?;
        assert_eq!(traffic(rig, || twin.copy_part_to_host(|f| f.large.range(5..7), stream)), (1, 8));
        assert_eq!(twin.host()?.large[4..8], [4, 6, 7, 7].map(|offset| batch.large[0] + offset));
        assert_eq!(twin.host()?.small, batch.small);
        twin.host_mut()?.large.range_mut(5..7)?.fill(0);
        assert_eq!(traffic(rig, || twin.copy_part_to_device(|f| f.large.range(5..=6), stream)), (1, 8));
        let mut expected = batch.plus(1);
        expected.large[5..7].fill(0);
        assert_eq!(rig.on_device(&twin)?, expected.checksum());
        assert_eq!(fetch(&mut twin, stream)?, expected);

        assert_refused(twin.copy_part_to_host(|f| f.small.range(..11), stream), InvalidArgument, "field `small`: the range 0..11");
        assert_refused(twin.copy_part_to_host(|f| f.count.range(..1), stream), InvalidArgument, "`count` is not a buffer");
        assert_refused(twin.copy_part_to_host(|f| f.scratch, stream), InvalidArgument, "`scratch` is device-only");
        assert_refused(twin.host_mut()?.small.range_mut(..=usize::MAX), InvalidArgument, "length 10");
    }

    fn a_copy_that_would_lose_an_edit_is_refused(rig) {
        let stream = &rig.streams[0];
        let diverged = || {
            let mut twin = rig.resident(&Batch::new(1));
            launch(&rig.kernels.add, stream, (&mut twin, 1u32)).unwrap();
            twin.host_mut().unwrap().small[0] = 0;
            twin
        };
        let (mut twin, device_side) = (diverged(), Batch::new(1).plus(1));
        assert_refused(twin.copy_to_device(stream), Conflict, "field `small` changed on both");
        assert_refused(twin.copy_to_host(stream), Conflict, "field `small` changed on both");
        assert_refused(twin.copy_part_to_device(|f| f.large, stream), Conflict, "`large` on the device");
        assert_refused(twin.copy_part_to_host(|f| f.small, stream), Conflict, "`small` on the host");
        assert_eq!((twin.host()?.small[0], rig.on_device(&twin)?), (0, device_side.checksum()), "both are intact");
        twin.force_to_host(stream)?;
        assert_eq!(value(&twin)?, device_side);

        let host_small = Batch { small: value(&diverged())?.small, ..device_side };
        type Way = fn(&mut Mirrored<Batch>, &cumirror::Stream) -> Result<()>;
        let ways: [Way; 3] = [
            |twin, stream| twin.force_to_device(stream),
            |twin, stream| twin.copy_part_to_device(|f| f.small.overwrite(), stream),
            |twin, stream| {
                let small = twin.host()?.small.to_vec();
                twin.host_mut()?.small.assign(&small).and_then(|()| twin.copy_to_device(stream))
            },
        ];
        for host_wins in ways {
            let mut twin = diverged();
            host_wins(&mut twin, stream)?;
            assert_eq!(rig.on_device(&twin)?, host_small.checksum());
            assert_eq!(fetch(&mut twin, stream)?, host_small, "the other fields keep the device's changes");
        }
    }

    fn writing_a_stale_value_again_counts_as_an_edit(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::new(0)));
        launch(&rig.kernels.bump, stream, (twin.by_pointer_mut(), 7u32))?;
        *twin.host_mut()?.count = 0;
        assert_refused(twin.copy_to_host(stream), Conflict, "field `count`");
        twin.force_to_device(stream)?;
        assert_eq!(fetch(&mut twin, stream)?.count, 0);
    }

    fn growth_keeps_the_devices_changes(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::new(1)));
        launch(&rig.kernels.add, stream, (&mut twin, 1u32))?;
        let (mut view, mut expected) = (twin.host_mut()?, Batch::new(1).plus(1));
        view.small.resize(LARGE, 3)?;
        view.large.resize(2 * LARGE, 4)?;
        view.extra.get_or_insert().push(5)?;
        expected.small.resize(LARGE, 3);
        expected.large.resize(2 * LARGE, 4);
        expected.extra.get_or_insert_default().push(5);
        twin.copy_to_device(&rig.streams[1])?;
        assert_eq!(rig.on_device(&twin)?, expected.checksum());
        assert_eq!(fetch(&mut twin, stream)?, expected);
    }

    fn a_device_only_buffer_starts_as_zeros_and_stays_on_the_device(rig) {
        let (stream, mut out) = (&rig.streams[0], rig.resident(&vec![9u32; 4]));
        let mut peek = |volume: &Mirrored<DeviceOnly<u32>>| {
            launch(&rig.kernels.copy_slice, &rig.streams[1], (volume, &mut out)).and_then(|()| fetch(&mut out, stream))
        };
        let mut volume = Mirrored::new(&rig.context, &DeviceOnly::<u32>::new(3))?;
        launch(&rig.kernels.add_slice, stream, (&mut volume, 2u32))?;
        assert_eq!(traffic(rig, || volume.copy_to_host(stream)), (0, 0));
        assert_eq!(peek(&volume)?, [2, 2, 2, 9]);
        let pinned = rig.context.statistics().pinned_bytes;
        volume.host_mut()?.set_len(HUGE)?;
        volume.copy_to_device(stream)?;
        assert_eq!(rig.context.statistics().pinned_bytes, pinned);
        volume.zero_on_device(|all| all.range(..1), stream)?;
        assert_eq!(peek(&volume)?, [0, 2, 2, 0]);
    }

    fn copy_into_leaves_host_only_fields_alone(rig) {
        let mut batch = Batch { scratch: vec![7; HUGE], label: "kept".into(), ..Batch::default() };
        let twin = rig.resident(&Batch { scratch: vec![0; 5], ..Batch::new(1) });
        assert_eq!(rig.streams[0].with_device((&twin,), |(twin,)| twin.scratch.len())?, 5);
        twin.copy_into(&mut batch)?;
        assert_eq!(batch, Batch { scratch: vec![7; HUGE], label: "kept".into(), ..Batch::new(1) });
    }

    fn absurd_sizes_are_errors(rig) {
        let mut twin = rig.resident(&Batch::new(1));
        assert_refused(twin.host_mut()?.small.set_len(usize::MAX), OutOfMemory, "address space");
        assert_refused(twin.host_mut()?.small.reserve(usize::MAX), OutOfMemory, "address space");
        assert_refused(Mirrored::new(&rig.context, &DeviceOnly::<u64>::new(usize::MAX / 4)), OutOfMemory, "address space");
        assert_eq!(value(&twin)?, Batch::new(1));
    }
}
