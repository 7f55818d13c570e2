//! Timestamps.

use std::time::{Duration, Instant};

use cumirror::ErrorKind;

use crate::rig::{assert_refused, launch};

on_both! {
    fn timestamps_measure_the_work_between_them(rig) {
        let ([first, second, _], clock) = (&rig.streams, Instant::now());
        let stall = rig.stall(first);
        let start = first.timestamp()?;
        // Without a flag to watch, this kernel lasts for its limit.
        launch(&rig.kernels.stall, first, (0u64, 20_000_000u64))?;
        let (end, beside) = (first.timestamp()?, second.timestamp()?);
        beside.completion().wait()?;
        stall.assert_held();
        assert!(!start.completion().is_done()?);
        drop(stall);

        let taken = end.duration_since(&start)?;
        assert!((Duration::from_millis(19)..clock.elapsed()).contains(&taken), "{taken:?}");
        assert!(end.duration_since(&beside)? >= taken);
        assert_eq!(start.duration_since(&end)?, Duration::ZERO);
        let foreign = rig.separate().streams[0].timestamp()?;
        assert_refused(end.duration_since(&foreign), ErrorKind::WrongContext, "different contexts");
    }
}
