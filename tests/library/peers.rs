//! Copies that stay on the device.

use cumirror::{DeviceOnly, Mirrored, Result};

use crate::rig::{Rig, fetch, launch};
use crate::types::*;

fn copies_whole_values(from: &Rig, to: &Rig) -> Result<()> {
    let (stream, mut target) = (
        &to.streams[0],
        Mirrored::new(&to.context, &Batch::default())?,
    );
    for batch in [
        Batch::new(1),
        Batch::sized(2, LARGE, HUGE),
        Batch::default(),
        Batch::sized(3, 2, 1),
    ] {
        let mut source = from.resident(&batch);
        launch(&from.kernels.add, &from.streams[0], (&mut source, 1u32))?;
        let before = to.context.statistics();
        target.copy_from_mirror(&source, stream)?;
        let after = to.context.statistics();
        assert!(
            after.uploaded_bytes - before.uploaded_bytes <= 72
                && after.downloads == before.downloads,
            "only new lengths and pointers cross the bus"
        );
        target.copy_from_mirror(&source, stream)?;
        assert_eq!(to.context.statistics().uploads, after.uploads);
        // The target's pointers are its own, so neither a change to the source nor its end shows.
        launch(&from.kernels.add, &from.streams[1], (&mut source, 100u32))?;
        drop(source);
        let expected = batch.plus(1);
        assert_eq!(to.on_device(&target)?, expected.checksum());
        assert_eq!(fetch(&mut target, stream)?, expected);
    }
    target.copy_from_mirror(&Mirrored::new(&from.context, &Batch::new(4))?, stream)?;
    assert_eq!(
        fetch(&mut target, stream)?,
        Batch::new(4),
        "a source that is new to the device is completed"
    );
    Ok(())
}

fn is_ordered_on_both_sides(from: &Rig, to: &Rig) -> Result<()> {
    let (mut source, mut target) = (from.resident(&Batch::new(1)), to.resident(&Batch::new(2)));
    let mut sums = to.resident(&vec![0u64]);
    target.copy_from_mirror(&source, &to.streams[1])?;
    target.wait()?;

    // After the source's writer.
    let mut stall = from.stall(&from.streams[0]);
    launch(&from.kernels.add, &from.streams[0], (&mut source, 1u32))?;
    launch(
        &from.kernels.bump,
        &from.streams[0],
        (source.by_pointer_mut(), 1u32),
    )?;
    target.copy_from_mirror(&source, &to.streams[1])?;
    stall.assert_held();
    stall.open_soon();
    let first = Batch {
        count: 2,
        ..Batch::new(1).plus(1)
    };
    assert_eq!(fetch(&mut target, &to.streams[1])?, first);
    source.copy_from(&Batch::new(3), &from.streams[0])?;
    source.copy_to_device(&from.streams[0])?;

    // After the target's readers, and before the source's next writer.
    let mut stall = to.stall(&to.streams[0]);
    launch(
        &to.kernels.checksum,
        &to.streams[0],
        (&target, &mut sums, 0u32),
    )?;
    target.copy_from_mirror(&source, &to.streams[1])?;
    launch(&from.kernels.add, &from.streams[0], (&mut source, 1u32))?;
    stall.assert_held();
    stall.open_soon();
    assert_eq!(fetch(&mut sums, &to.streams[0])?, [first.checksum()]);
    assert_eq!(fetch(&mut target, &to.streams[1])?, Batch::new(3));
    Ok(())
}

on_both! {
    fn within_a_context(rig) {
        copies_whole_values(rig, rig)?;
        is_ordered_on_both_sides(rig, rig)?;
    }

    fn between_contexts_on_one_device(rig) {
        let separate = rig.separate();
        copies_whole_values(rig, &separate)?;
        copies_whole_values(&separate, rig)?;
        is_ordered_on_both_sides(rig, &separate)?;
    }

    fn device_only_buffers_and_large_headers_are_copied(rig) {
        let (stream, mut out) = (&rig.streams[0], rig.resident(&vec![0u32; 2]));
        let (mut source, mut target) = (rig.resident(&DeviceOnly::<u32>::new(LARGE)), rig.resident(&DeviceOnly::new(0)));
        launch(&rig.kernels.add_slice, stream, (&mut source, 3u32))?;
        target.copy_from_mirror(&source, &rig.streams[1])?;
        launch(&rig.kernels.copy_slice, stream, (&target, &mut out))?;
        assert_eq!((fetch(&mut out, stream)?, target.host()?.len()), (vec![3, 3], LARGE));

        let mut table = rig.resident(&[0u32; 5000]);
        table.copy_from_mirror(&rig.resident(&[7u32; 5000]), stream)?;
        table.copy_to_host(stream)?;
        assert_eq!(table.host()?, [7; 5000]);
    }
}

/// Its name lacks the marker of the other GPU tests, so that one GPU passes them all.
#[cfg(feature = "driver")]
#[test]
#[ignore = "needs two GPUs"]
fn between_two_cards() {
    let (first, second) = (
        Rig::gpu(),
        Rig::on(cumirror::Context::cuda(1).unwrap(), None),
    );
    copies_whole_values(&first, &second).unwrap();
    copies_whole_values(&second, &first).unwrap();
    is_ordered_on_both_sides(&first, &second).unwrap();
}
