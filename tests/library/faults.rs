//! A failure at each allocation, copy and launch in turn: the result is an error, with no leak and
//! no half-updated twin taken for whole.

use cumirror::{ErrorKind, Mirrored, Result};

use crate::rig::{Rig, launch, value};
use crate::types::*;

/// Runs `step` on a fresh mirror, failing each of its operations in turn, and then again unharmed.
///
/// After the failure each twin must refuse to be used, or hold the whole of one of the `allowed`
/// values. After the second try both hold the last of them.
fn fail_each(
    rig: &Rig,
    start: impl Fn() -> Mirrored<Batch>,
    step: impl Fn(&mut Mirrored<Batch>) -> Result<()>,
    allowed: &[Batch],
) -> usize {
    let held = || {
        (
            rig.context.statistics().pinned_bytes,
            rig.context.statistics().device_bytes,
        )
    };
    let (baseline, last) = (held(), &allowed[allowed.len() - 1]);
    for nth in 1.. {
        assert_eq!(held(), baseline, "a leak after failure {}", nth - 1);
        let mut twin = start();
        rig.context.simulate_failure(nth);
        let outcome = step(&mut twin);
        if rig.context.simulate_failure(0) > 0 {
            outcome.unwrap();
            return nth - 1;
        }
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("simulated failure"),
            "failure {nth}"
        );
        match value(&twin) {
            Ok(batch) => assert!(
                allowed.contains(&batch),
                "the pinned twin is torn after failure {nth}"
            ),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Incomplete),
        }
        match rig.on_device(&twin) {
            Ok(sum) => assert!(
                allowed.iter().any(|batch| batch.checksum() == sum),
                "the device twin is torn after failure {nth}"
            ),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Incomplete),
        }
        step(&mut twin).unwrap();
        twin.copy_to_host(&rig.streams[0]).unwrap();
        assert!(
            rig.on_device(&twin).unwrap() == last.checksum() && value(&twin).unwrap() == *last,
            "after failure {nth}"
        );
    }
    unreachable!()
}

on_both! {
    fn making_a_mirror(rig) {
        let (stream, batch) = (&rig.streams[0], Batch { scratch: vec![0; 9], ..Batch::new(1) });
        let step = |twin: &mut Mirrored<Batch>| {
            *twin = Mirrored::new(&rig.context, &batch)?;
            twin.copy_to_device(stream)
        };
        assert!(fail_each(rig, || rig.resident(&Batch::new(0)), step, &[Batch::new(0), batch.clone()]) >= 9);
    }

    fn replacing_and_growing(rig) {
        let (stream, next) = (&rig.streams[0], Batch::sized(2, 500, HUGE));
        let step = |twin: &mut Mirrored<Batch>| twin.copy_from(&next, stream).and_then(|()| twin.copy_to_device(stream));
        // Four allocations, a zeroing and two uploads. Timing decides in how many pieces the large one goes.
        assert!(fail_each(rig, || rig.resident(&Batch::new(1)), step, &[Batch::new(1), next.clone()]) >= 7);
    }

    fn sending_edits(rig) {
        let (stream, next) = (&rig.streams[0], Batch { small: pattern(2, 10), large: pattern(3, LARGE), ..Batch::new(1) });
        let start = || {
            let mut twin = rig.resident(&Batch::new(1));
            let mut view = twin.host_mut().unwrap();
            view.small.copy_from_slice(&next.small);
            view.large.copy_from_slice(&next.large);
            twin
        };
        assert_eq!(fail_each(rig, start, |twin| twin.copy_to_device(stream), &[Batch::new(1), next.clone()]), 2);
    }

    fn moving_buffers_that_hold_the_devices_changes(rig) {
        let stream = &rig.streams[0];
        let start = || {
            let mut twin = rig.resident(&Batch::new(1));
            launch(&rig.kernels.add, stream, (&mut twin, 1u32)).unwrap();
            twin
        };
        let step = |twin: &mut Mirrored<Batch>| {
            let mut view = twin.host_mut()?;
            view.small.reserve(100)?;
            view.large.reserve(LARGE)?;
            *view.count = 1;
            twin.copy_to_device(stream)
        };
        assert!(fail_each(rig, start, step, &[Batch::new(1), Batch::new(1).plus(1)]) >= 10);
    }

    fn launching_and_fetching(rig) {
        let stream = &rig.streams[0];
        let add = |twin: &mut Mirrored<Batch>| launch(&rig.kernels.add, stream, (twin, 1u32));
        let allowed = [Batch::new(1), Batch::new(1).plus(1)];
        // Two allocations, two uploads and the launch.
        assert!(fail_each(rig, || Mirrored::new(&rig.context, &allowed[0]).unwrap(), add, &allowed) >= 5);
        let start = || {
            let mut twin = rig.resident(&allowed[0]);
            add(&mut twin).map(|()| twin).unwrap()
        };
        assert_eq!(fail_each(rig, start, |twin| twin.copy_to_host(stream), &allowed), 2);
    }

    fn going_on_with_a_small_value_after_a_large_one_failed(rig) {
        let stream = &rig.streams[0];
        let [first, grown, last] = [(1, 2), (2, 1 << 18), (3, 2)].map(|(seed, len)| Batch::sized(seed, 2, len));
        for nth in 1.. {
            let mut twin = rig.resident(&first);
            twin.copy_from(&grown, stream)?;
            rig.context.simulate_failure(nth);
            let sent = twin.copy_to_device(stream);
            rig.context.simulate_failure(0);
            twin.copy_from(&last, stream)?;
            twin.copy_to_device(stream)?;
            assert_eq!(rig.on_device(&twin)?, last.checksum(), "after failure {nth}");
            if sent.is_ok() {
                break;
            }
        }
    }

    fn copying_from_another_mirror(rig) {
        let allowed = [Batch::new(1), Batch::sized(2, 500, 2 * LARGE)];
        let source = rig.resident(&allowed[1]);
        assert!(fail_each(rig, || rig.resident(&allowed[0]), |twin| twin.copy_from_mirror(&source, &rig.streams[1]), &allowed) >= 9);
        assert_eq!(rig.on_device(&source)?, allowed[1].checksum());
    }
}
