//! Who waits for what. Each test stalls a stream, so that a missing wait changes its result and a
//! needless one trips `assert_held`.

use std::thread;

use cumirror::{ErrorKind, Mirrored};
use futures_lite::future::{block_on, poll_once};

use crate::rig::{assert_refused, expect_panic, fetch, forget, launch, unwind, value};
use crate::types::*;

on_both! {
    fn a_source_may_change_or_be_dropped_at_once(rig) {
        for len in [3, HUGE] {
            let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::sized(0, 3, len)));
            let (stall, mut batch) = (rig.stall(stream), Batch::sized(1, 3, len));
            twin.copy_from(&batch, stream)?;
            twin.copy_to_device(stream)?;
            batch.large.fill(0);
            drop(batch);
            stall.assert_held();
            drop(stall);
            assert_eq!(rig.on_device(&twin)?, Batch::sized(1, 3, len).checksum());
        }
    }

    fn editing_waits_for_the_upload(rig) {
        let edits: [fn(&mut Mirrored<Batch>, &cumirror::Stream); 2] = [
            |twin, _| twin.host_mut().unwrap().large.fill(0),
            |twin, stream| twin.copy_from(&Batch::new(2), stream).unwrap(),
        ];
        for edit in edits {
            let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&Batch::new(0)));
            let mut sums = rig.resident(&vec![0u64]);
            let mut stall = rig.stall(a);
            twin.copy_from(&Batch::new(1), a)?;
            twin.copy_to_device(a)?;
            launch(&rig.kernels.checksum, a, (&twin, &mut sums, 0u32))?;
            assert_eq!(twin.host()?.count, 1);
            stall.assert_held();
            stall.open_soon();
            edit(&mut twin, b);
            assert_eq!(fetch(&mut sums, a)?, [Batch::new(1).checksum()]);
        }
    }

    fn host_access_waits_for_the_download(rig) {
        for mutably in [false, true] {
            let (stream, mut twin) = (&rig.streams[0], rig.resident(&pattern(1, LARGE)));
            let mut stall = rig.stall(stream);
            launch(&rig.kernels.add_slice, stream, (&mut twin, 1u32))?;
            twin.copy_to_host(stream)?;
            stall.open_soon();
            let first = if mutably { twin.host_mut()?[0] } else { twin.host()?[0] };
            assert_eq!(first, pattern(1, 1)[0] + 1);
        }
    }

    fn host_access_waits_for_no_reader_and_no_later_work(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::new(1)));
        let (mut other, mut sums) = (rig.resident(&Batch::new(2)), rig.resident(&vec![0u64]));
        launch(&rig.kernels.add, stream, (&mut twin, 1u32))?;
        twin.copy_to_host(stream)?;
        let stall = rig.stall(stream);
        launch(&rig.kernels.checksum, stream, (&twin, &mut sums, 0u32))?;
        other.copy_part_to_device(|f| f.large, stream)?;
        assert_eq!(value(&twin)?, Batch::new(1).plus(1));
        *twin.host_mut()?.count = 0;
        stall.assert_held();
    }

    fn an_old_transfer_is_still_known_after_its_event_was_reused(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&vec![1u32]));
        let mut busy = rig.resident(&vec![0u32]);
        twin.copy_part_to_host(|all| all, stream)?;
        let mut stall = rig.stall(stream);
        thread::sleep(std::time::Duration::from_millis(100));
        launch(&rig.kernels.add_slice, stream, (&mut busy, 1u32))?;
        busy.copy_to_host(stream)?;
        for _ in 0..200 {
            launch(&rig.kernels.stall, stream, (0u64, 0u64))?;
        }
        assert_eq!(twin.host()?, [1]);
        stall.assert_held();
        stall.open_soon();
        assert_eq!(busy.host()?, [1]);
    }

    fn a_parameter_block_is_resent_without_waiting(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::default()));
        let mut sums = rig.resident(&vec![0u64; 700]);
        let mut stall = rig.stall(stream);
        for count in 0..700 {
            *twin.host_mut()?.count = count;
            twin.copy_to_device(stream)?;
            launch(&rig.kernels.checksum_by_pointer, stream, (twin.by_pointer(), &mut sums, count))?;
            if count == 50 {
                stall.assert_held();
                stall.open_soon();
            }
        }
        let expected = (0..700).map(|count| Batch { count, ..Batch::default() }.checksum());
        assert_eq!(fetch(&mut sums, stream)?, expected.collect::<Vec<_>>());
    }

    fn queued_parameter_blocks_are_not_overwritten(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&[1u32; 256]));
        let mut stall = rig.stall(stream);
        stall.open_soon();
        for round in 0..20 {
            twin.copy_from(&[round; 256], stream)?;
            twin.copy_to_device(stream)?;
        }
        stall.assert_opened();
    }

    fn a_reader_follows_the_writer_on_another_stream(rig) {
        let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&Batch::new(1)));
        let mut sums = rig.resident(&vec![0u64]);
        let mut stall = rig.stall(a);
        launch(&rig.kernels.add, a, (&mut twin, 1u32))?;
        launch(&rig.kernels.checksum, b, (&twin, &mut sums, 0u32))?;
        sums.copy_to_host(b)?;
        stall.assert_held();
        stall.open_soon();
        assert_eq!(sums.host()?, [Batch::new(1).plus(1).checksum()]);
    }

    fn a_download_follows_the_writer_on_another_stream(rig) {
        let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&Batch::new(1)));
        let mut stall = rig.stall(a);
        launch(&rig.kernels.add, a, (&mut twin, 1u32))?;
        twin.copy_to_host(b)?;
        stall.assert_held();
        stall.open_soon();
        assert_eq!(value(&twin)?, Batch::new(1).plus(1));
    }

    fn downloads_on_two_streams_are_both_waited_for(rig) {
        let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&Batch::new(1)));
        launch(&rig.kernels.add, a, (&mut twin, 1u32))?;
        let mut stall = rig.stall(a);
        twin.copy_part_to_host(|f| f.large, a)?;
        twin.copy_to_host(b)?;
        stall.open_soon();
        assert_eq!(value(&twin)?, Batch::new(1).plus(1));
    }

    fn a_writer_follows_every_reader(rig) {
        for by_upload in [false, true] {
            let ([a, b, c], mut twin) = (&rig.streams, rig.resident(&Batch::new(1)));
            let mut sums = [rig.resident(&vec![0u64]), rig.resident(&vec![0u64])];
            let mut stall = rig.stall(a);
            launch(&rig.kernels.checksum, a, (&twin, &mut sums[0], 0u32))?;
            launch(&rig.kernels.checksum, b, (&twin, &mut sums[1], 0u32))?;
            sums[1].wait()?;
            if by_upload {
                twin.host_mut()?.large.fill(0);
                twin.copy_to_device(c)?;
            } else {
                launch(&rig.kernels.add, c, (&mut twin, 1u32))?;
            }
            stall.assert_held();
            stall.open_soon();
            assert_eq!(fetch(&mut sums[0], a)?, [Batch::new(1).checksum()]);
        }
    }

    fn the_same_stream_costs_no_wait(rig) {
        let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&Batch::new(1)));
        let mut sums = rig.resident(&vec![0u64]);
        let _stall = rig.stall(a);
        twin.copy_from(&Batch::new(2), a)?;
        launch(&rig.kernels.add, a, (&mut twin, 1u32))?;
        twin.copy_to_host(a)?;
        assert_eq!(rig.context.statistics().stream_waits, 0);
        for _ in 0..3 {
            launch(&rig.kernels.checksum, b, (&twin, &mut sums, 0u32))?;
        }
        assert_eq!(rig.context.statistics().stream_waits, 1);
    }

    fn threads_share_a_mirror_that_they_only_read(rig) {
        let (twin, checksum) = (Mirrored::new(&rig.context, &Batch::new(1))?, &rig.kernels.checksum);
        let read = || {
            let (stream, mut sums) = (twin.context().stream()?, Mirrored::new(twin.context(), &vec![0u64; 20])?);
            (0..20u32).try_for_each(|slot| launch(checksum, &stream, (&twin, &mut sums, slot)))?;
            assert_eq!(twin.host()?.count, 1);
            fetch(&mut sums, &stream)
        };
        thread::scope(|scope| {
            for reader in [(); 4].map(|()| scope.spawn(read)) {
                assert_eq!(reader.join().unwrap().unwrap(), [Batch::new(1).checksum(); 20]);
            }
        });
    }

    fn drop_waits_for_every_stream(rig) {
        for (writes, panics) in [(false, false), (true, false), (true, true)] {
            let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&Batch::new(1)));
            let mut sums = [rig.resident(&vec![0u64]), rig.resident(&vec![0u64])];
            let mut stall = rig.stall(a);
            if writes {
                launch(&rig.kernels.add, a, (&mut twin, 1u32))?;
            } else {
                launch(&rig.kernels.checksum, a, (&twin, &mut sums[0], 0u32))?;
                launch(&rig.kernels.checksum, b, (&twin, &mut sums[1], 0u32))?;
            }
            stall.open_soon();
            if panics {
                expect_panic(move || (twin, unwind()).1);
            } else {
                thread::spawn(move || drop(twin)).join().unwrap();
            }
            stall.assert_opened();
        }
    }

    fn growth_waits_for_no_kernel_and_frees_nothing_that_is_in_use(rig) {
        for (small, large) in [(100, LARGE), (10, 3 * LARGE)] {
            let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&Batch::new(1)));
            let mut sums = rig.resident(&vec![0u64]);
            let held = || rig.context.statistics().device_bytes;
            let (before, stall) = (held(), rig.stall(a));
            launch(&rig.kernels.checksum, a, (&twin, &mut sums, 0u32))?;
            twin.copy_from(&Batch::sized(2, small, large), b)?;
            twin.copy_to_device(b)?;
            stall.assert_held();
            let with_both = held();
            drop(stall);
            twin.wait()?;
            assert!(before < held() && held() < with_both, "the old memory goes when the kernel is over");
            assert_eq!(fetch(&mut sums, a)?, [Batch::new(1).checksum()]);
        }
    }

    fn growth_frees_nothing_that_it_has_yet_to_copy(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&pattern(1, LARGE)));
        twin.host_mut()?.push(7)?;
        let (mut stall, frees) = (rig.stall(stream), rig.context.statistics().frees);
        twin.copy_to_device(stream)?;
        stall.assert_held();
        assert_eq!(rig.context.statistics().frees, frees);
        stall.open_soon();
        twin.copy_part_to_host(|all| all, stream)?;
        assert_eq!(twin.host()?, [pattern(1, LARGE), vec![7]].concat());
    }

    fn growth_frees_no_pinned_memory_that_an_upload_will_read(rig) {
        for (small, large) in [(100, LARGE), (10, 3 * LARGE)] {
            let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&Batch::new(1)));
            let source = rig.resident(&Batch::sized(2, small, large));
            let (stall, frees) = (rig.stall(a), rig.context.statistics().frees);
            twin.copy_part_to_device(|f| f.small, a)?;
            twin.copy_part_to_device(|f| f.large, a)?;
            thread::scope(|scope| {
                scope.spawn(|| twin.copy_from_mirror(&source, b).unwrap());
                thread::sleep(std::time::Duration::from_millis(40));
                let early_frees = rig.context.statistics().frees - frees;
                stall.assert_held();
                drop(stall);
                assert_eq!(early_frees, 0);
            });
        }
    }

    fn shrinking_waits_for_the_kernels_that_use_the_old_memory(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&vec![1u32; 4]));
        let mut stall = rig.stall(stream);
        launch(&rig.kernels.add_slice, stream, (&mut twin, 1u32))?;
        stall.open_soon();
        twin.shrink_to_fit()?;
        stall.assert_opened();
    }

    fn shrinking_keeps_what_a_download_has_yet_to_bring(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&vec![1u32; 400]));
        twin.copy_from(&vec![1u32; 4], stream)?;
        twin.copy_to_device(stream)?;
        launch(&rig.kernels.add_slice, stream, (&mut twin, 1u32))?;
        let mut stall = rig.stall(stream);
        twin.copy_to_host(stream)?;
        stall.open_soon();
        twin.shrink_to_fit()?;
        assert_eq!(twin.host()?, [2; 4]);
    }

    fn zeroing_follows_the_writer_on_another_stream(rig) {
        let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&vec![1u32]));
        let mut stall = rig.stall(a);
        launch(&rig.kernels.add_slice, a, (&mut twin, 1u32))?;
        twin.zero_on_device(|all| all, b)?;
        stall.assert_held();
        stall.open_soon();
        assert_eq!(fetch(&mut twin, a)?, [0]);
    }

    fn a_value_that_is_being_fetched_is_sent_back_as_it_arrives(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::new(1)));
        let mut stall = rig.stall(stream);
        launch(&rig.kernels.bump, stream, (twin.by_pointer_mut(), 1u32))?;
        twin.copy_to_host(stream)?;
        stall.open_soon();
        twin.copy_part_to_device(|f| f.count, stream)?;
        assert_eq!(rig.on_device(&twin)?, Batch { count: 2, ..Batch::new(1) }.checksum());
    }

    fn a_download_in_flight_does_not_undo_a_new_length(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::new(1)));
        twin.host_mut()?.extra.get_or_insert().assign(&[7])?;
        // These two come back in one transfer, with the old lengths between them.
        twin.zero_on_device(|f| f.count, stream)?;
        twin.zero_on_device(|f| f.small, stream)?;
        let mut stall = rig.stall(stream);
        twin.copy_to_host(stream)?;
        stall.open_soon();
        twin.copy_to_device(stream)?;
        let expected = Batch { count: 0, small: vec![0; 10], extra: Some(vec![7]), ..Batch::new(1) };
        assert_eq!(rig.on_device(&twin)?, expected.checksum());
    }

    fn forgetting_loses_no_wait(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::new(1)));
        let mut forgotten = rig.resident(&Batch::new(2));
        let mut stall = rig.stall(stream);
        forgotten.copy_part_to_host(|f| f.large, stream)?;
        forget(forgotten);
        launch(&rig.kernels.add, stream, (&mut twin, 1u32))?;
        twin.copy_to_host(stream)?;
        let mut futures = [twin.completion(), twin.completion()];
        assert!(futures.iter_mut().all(|future| block_on(poll_once(future)).is_none()));
        let [dropped, leaked] = futures;
        drop(dropped);
        forget(leaked);
        stall.assert_held();
        stall.open_soon();
        assert_eq!(value(&twin)?, Batch::new(1).plus(1));
    }

    fn completion_is_polled_waited_for_and_awaited(rig) {
        let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&vec![0u32]));
        for awaits in [false, true] {
            let (mut stall, other) = (rig.stall(a), rig.stall(b));
            let mut unrelated = b.completion();
            assert!(block_on(poll_once(&mut unrelated)).is_none());
            launch(&rig.kernels.add_slice, a, (&mut twin, 1u32))?;
            let completion = twin.completion();
            assert!(!completion.is_done()?);
            stall.open_soon();
            if awaits { block_on(completion)? } else { completion.wait()? }
            stall.assert_opened();
            other.assert_held();
            assert!(twin.completion().is_done()?);
        }
    }

    fn a_mirror_outlives_its_stream_and_context(rig) {
        let separate = rig.separate();
        let (stream, mut twin) = (separate.context.stream()?, separate.resident(&vec![1u32]));
        launch(&separate.kernels.stall, &stream, (0u64, 20_000_000u64))?;
        launch(&separate.kernels.add_slice, &stream, (&mut twin, 1u32))?;
        twin.copy_to_host(&stream)?;
        assert_refused(twin.copy_to_device(&rig.streams[0]), ErrorKind::WrongContext, "another context");
        drop((stream, separate));
        assert_eq!(twin.host()?, [2]);
    }

    fn foreign_work_is_ordered_and_recorded_even_if_it_panics(rig) {
        let ([a, b, _], mut twin) = (&rig.streams, rig.resident(&vec![0u32]));
        let mut stall = rig.stall(a);
        launch(&rig.kernels.add_slice, a, (&mut twin, 1u32))?;
        expect_panic(|| _ = b.with_device((&mut twin,), |_| unwind()));
        let foreign = b.completion();
        stall.open_soon();
        foreign.wait()?;
        stall.assert_opened();
        let mut stall = rig.stall(b);
        b.with_device((&mut twin,), |_| ())?;
        stall.open_soon();
        assert_eq!(fetch(&mut twin, a)?, [1]);
        stall.assert_opened();
    }
}
