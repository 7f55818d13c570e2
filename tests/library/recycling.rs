//! The cache of freed memory, and frees that must not wait for unrelated work.

use cumirror::{Context, DeviceOnly, ErrorKind, Graph, Image, Mirror, Mirrored};

use crate::rig::{Rig, assert_refused, fetch, launch};
use crate::types::*;

const MIB: usize = 1 << 20;

/// A rig whose cache is its own, and empty.
fn with_limit(rig: &Rig, bytes: usize) -> Rig {
    let own = rig.separate();
    own.context.set_cache_limit(bytes);
    own.context.trim();
    own
}

/// Pinned and device, in whole MiB.
fn cached(rig: &Rig) -> [usize; 2] {
    let cache = rig.context.cache_statistics();
    [cache.pinned_bytes, cache.device_bytes].map(|bytes| bytes as usize / MIB)
}

#[derive(Mirror)]
struct Kinds {
    small: Vec<u32>,
    large: Vec<u32>,
    image: Image<u32>,
    scratch: DeviceOnly<u32>,
}

/// Reads device memory past what a mirror shows of it.
fn device_words(rig: &Rig, address: usize, len: usize) -> Vec<u32> {
    let mut out = rig.resident(&vec![1u32; len]);
    if rig.context.is_cuda() {
        let source = [address as u64, len as u64];
        launch(&rig.kernels.copy_slice, &rig.streams[0], (source, &mut out)).unwrap();
        return fetch(&mut out, &rig.streams[0]).unwrap();
    }
    // SAFETY: callers pass a range within an idle mirror's capacity, which here is ordinary memory.
    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), len) }.to_vec()
}

on_both! {
    fn memory_is_reused_and_counted_apart(rig) {
        let rig = with_limit(rig, 8 * MIB);
        let (live, value) = (rig.context.statistics(), vec![7u8; MIB]);
        drop(rig.resident(&value));
        let (first, now) = (rig.context.cache_statistics(), rig.context.statistics());
        assert_eq!((now.pinned_bytes, now.device_bytes), (live.pinned_bytes, live.device_bytes));
        assert_eq!((cached(&rig), first.limit_bytes), ([1, 1], 8 << 20));

        let again = rig.resident(&value);
        let second = rig.context.cache_statistics();
        assert_eq!((cached(&rig), second.misses, second.hits), ([0, 0], first.misses, first.hits + 4));
        drop(again);
        // It would waste half of each.
        let _half = rig.resident(&vec![7u8; MIB / 2]);
        assert_eq!(cached(&rig), [1, 1]);
        rig.context.trim();
        let cache = rig.context.cache_statistics();
        assert_eq!((cache.pinned_bytes, cache.device_bytes), (0, 0));
    }

    fn the_oldest_go_first_and_one_past_the_limit_displaces_none(rig) {
        let rig = with_limit(rig, 8 * MIB);
        for (mebibytes, kept) in [(2, 2), (5, 7), (9, 7), (1, 6), (3, 4)] {
            drop(rig.resident(&vec![0u8; mebibytes * MIB + 1]));
            assert_eq!(cached(&rig), [kept; 2], "after {mebibytes} MiB");
        }
        rig.context.set_cache_limit(0);
        assert_eq!(cached(&rig), [0, 0]);
    }

    fn the_room_after_a_first_value_is_zeros(rig) {
        let rig = with_limit(rig, 8 * MIB);
        for len in [1, LARGE / 2 + 1, LARGE] {
            drop(rig.resident(&vec![7u32; LARGE]));
            let (hits, mut ones) = (rig.context.cache_statistics().hits, Vec::with_capacity(LARGE));
            ones.resize(len, 1u32);
            let mut twin = Mirrored::with_capacity(&rig.context, &ones)?;
            assert!(rig.context.cache_statistics().hits >= hits + 2);
            twin.host_mut()?.set_len(LARGE)?;
            ones.resize(LARGE, 0);
            assert!(twin.host()? == ones);
        }
    }

    fn a_first_upload_leaves_nothing_of_an_earlier_mirror_even_if_it_fails(rig) {
        #[derive(Mirror)]
        struct Small(Option<Vec<u32>>, Vec<u32>);
        let (rig, earlier) = (with_limit(rig, MIB), Small(Some(vec![]), vec![!0; 8]));
        let stream = &rig.streams[0];
        for nth in 0..4 {
            drop(rig.resident(&earlier));
            let mut twin = Mirrored::new(&rig.context, &Small(None, vec![0; 8]))?;
            rig.context.simulate_failure(nth);
            let _ = twin.copy_to_device(stream);
            rig.context.simulate_failure(0);
            twin.host_mut()?.1.truncate(2);
            let addresses = stream.with_device((twin.by_pointer(), &twin), |(header, small)| [header.address(), small.1.address()])?;
            twin.wait()?;
            let [absent, words] = addresses.map(|address| device_words(&rig, address as usize, 4));
            assert_eq!((absent, words), (vec![0; 4], vec![0; 4]), "after failure {nth}");
        }
    }

    fn no_earlier_mirrors_bytes_show(rig) {
        const SECRET: u32 = 0x5ec2_e75e;
        let (rig, rows) = (with_limit(rig, 8 * MIB), 256);
        let stream = &rig.streams[0];
        let mut scratch = rig.resident(&DeviceOnly::<u32>::new(LARGE));
        if rig.context.is_cuda() {
            launch(&rig.kernels.add_slice, stream, (&mut scratch, SECRET))?;
        }
        let full = |len| vec![SECRET; len];
        let image = Image::new(128, rows, full(128 * rows))?;
        drop((scratch, rig.resident(&full(LARGE))));
        let earlier = Kinds { small: full(100), large: full(LARGE), image, scratch: DeviceOnly::new(LARGE) };
        Mirrored::with_capacity(&rig.context, &earlier)?.copy_to_device(stream)?;

        let misses = rig.context.cache_statistics().misses;
        let image = Image::new(3, rows, vec![0; 3 * rows])?;
        let room = Kinds { small: Vec::with_capacity(100), large: Vec::with_capacity(LARGE), image, scratch: DeviceOnly::new(LARGE) };
        let mut twin = Mirrored::with_capacity(&rig.context, &room)?;
        twin.copy_to_device(stream)?;
        twin.wait()?;
        assert_eq!(rig.context.cache_statistics().misses, misses);
        let places = stream.with_device((&twin,), |(device,)| {
            [
                (device.small.as_ptr() as usize, 100),
                (device.large.as_ptr() as usize, LARGE),
                (device.image.address() as usize, 128 * rows),
                (device.scratch.as_ptr() as usize, LARGE),
            ]
        })?;
        for (address, len) in places {
            assert!(device_words(&rig, address, len) == vec![0; len]);
        }
        twin.host_mut()?.small.set_len(100)?;
        twin.host_mut()?.large.set_len(LARGE)?;
        assert!(twin.host()?.small.iter().chain(twin.host()?.large).all(|&word| word == 0));
    }

    fn dropping_and_growing_leave_other_streams_alone(rig) {
        for limit in [64 * MIB, 0] {
            let rig = with_limit(rig, limit);
            let (idle, mut growing) = (rig.resident(&pattern(1, MIB)), rig.resident(&pattern(2, MIB)));
            let stall = rig.stall(&rig.streams[1]);
            drop(idle);
            growing.copy_from(&pattern(3, 2 * MIB), &rig.streams[0])?;
            growing.copy_to_device(&rig.streams[0])?;
            growing.wait()?;
            stall.assert_held();
            drop(stall);
            drop(growing);
            assert!(cached(&rig).iter().all(|&mebibytes| mebibytes * MIB <= limit));
        }
    }
}

on_gpu! {
    fn a_failed_allocation_takes_what_any_context_has_cached(rig) {
        let other = with_limit(rig, 8 * MIB);
        drop(other.resident(&vec![0u8; MIB]));
        let mut vast = Mirrored::new(&rig.context, &DeviceOnly::<u8>::new(1 << 45))?;
        assert_refused(vast.copy_to_device(&rig.streams[0]), ErrorKind::OutOfMemory, "device memory");
        assert_eq!(cached(&other), [0, 0]);
    }

    fn a_card_that_is_never_idle_does_not_pile_up_spares(rig) {
        let rig = with_limit(rig, 0);
        let mut stall = rig.stall(&rig.streams[1]);
        stall.open_soon();
        for step in 0..40 {
            drop(Mirrored::new(&rig.context, &vec![0u8; MIB + step * 4096])?);
            assert!(cached(&rig)[0] <= 2);
        }
    }

    fn a_graph_notices_a_free_through_an_equal_context(rig) {
        let (equal, stream, mut graph) = (Context::cuda(0)?, &rig.streams[0], Graph::new());
        equal.trim();
        for round in 0..3 {
            let mut twin = Mirrored::new(&equal, &pattern(round, MIB))?;
            twin.copy_to_device(stream)?;
            for step in 0..3 {
                let replays = graph.replays();
                graph.run(stream, || {
                    launch(&rig.kernels.add_slice, stream, (&mut twin, 1u32))?;
                    twin.copy_to_host(stream)
                })?;
                assert_eq!(graph.replays() - replays, u64::from(step > 0));
            }
            assert_eq!(twin.host()?[0], pattern(round, 1)[0].wrapping_add(3));
            // The next round's memory is new, and is likely to have the same addresses.
            drop(twin);
            equal.trim();
        }
    }
}
