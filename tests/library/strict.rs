//! Strict mode: reading a twin that lacks the other's changes is an error that names the field.

use cumirror::{ErrorKind::Stale, Mirrored};

use crate::rig::{assert_refused, fetch, launch, value};
use crate::types::*;

on_both! {
    fn old_data_is_read_silently_by_default(rig) {
        let mut twin = rig.resident(&Batch::new(1));
        *twin.host_mut()?.count = 9;
        assert_eq!(rig.on_device(&twin)?, Batch::new(1).checksum());
        launch(&rig.kernels.add, &rig.streams[0], (&mut twin, 1u32))?;
        assert_eq!(twin.host()?.small, Batch::new(1).small);
    }

    fn each_kind_of_unsent_edit_stops_a_launch(rig) {
        rig.context.set_strict(true);
        type Edit = fn(BatchViewMut<'_>);
        let edits: [(&str, Edit); 5] = [
            ("`count`", |mut view| *view.count = 9),
            ("`large`", |mut view| view.large[7] = 0),
            ("`small`", |mut view| view.small.truncate(1)),
            ("`extra`", |mut view| view.extra.set_none()),
            ("`scratch`", |mut view| view.scratch.set_len(4).unwrap()),
        ];
        let (stream, mut target) = (&rig.streams[0], rig.resident(&Batch::new(2)));
        for (field, edit) in edits {
            let mut twin = rig.resident(&Batch::new(1));
            edit(twin.host_mut()?);
            assert_refused(rig.on_device(&twin), Stale, field);
            assert_refused(launch(&rig.kernels.bump, stream, (twin.by_pointer_mut(), 1u32)), Stale, field);
            assert_refused(stream.with_device((&mut twin,), drop), Stale, "`copy_to_device`");
            assert_refused(target.copy_from_mirror(&twin, stream), Stale, field);
            twin.copy_to_device(stream)?;
            assert_eq!(rig.on_device(&twin)?, value(&twin)?.checksum());
        }
        assert_eq!(value(&target)?, Batch::new(2));
    }

    fn unfetched_results_stop_the_host(rig) {
        rig.context.set_strict(true);
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&Batch::new(1)));
        launch(&rig.kernels.add, stream, (&mut twin, 1u32))?;
        assert_refused(twin.host(), Stale, "`small`");
        twin.copy_part_to_host(|f| f.small, stream)?;
        assert_refused(value(&twin), Stale, "`large`");
        assert_eq!(fetch(&mut twin, stream)?, Batch::new(1).plus(1));
        launch(&rig.kernels.bump, stream, (twin.by_pointer_mut(), 1u32))?;
        assert_refused(twin.host(), Stale, "`count`");
        rig.context.set_strict(false);
        assert_eq!(twin.host()?.count, 1);
    }

    fn what_is_not_stale_is_allowed(rig) {
        rig.context.set_strict(true);
        let (stream, mut twin) = (&rig.streams[0], Mirrored::new(&rig.context, &Batch::new(1))?);
        assert_eq!(rig.on_device(&twin)?, Batch::new(1).checksum());
        twin.copy_from(&Batch::new(2), stream)?;
        launch(&rig.kernels.bump, stream, (twin.by_pointer_mut(), 0u32))?;
        twin.copy_to_host(stream)?;
        assert_eq!(twin.host_mut()?.small.len(), 10, "a view that writes nothing is no edit");
        assert_eq!(rig.on_device(&twin)?, Batch::new(2).checksum());
        assert_eq!(value(&twin)?, Batch::new(2));
    }
}
