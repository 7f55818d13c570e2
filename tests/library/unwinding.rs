//! A panic in the middle of a copy: what was queued is still waited for, and no mixture is shown.

use std::cell::Cell;

use cumirror::__private::{CType, Editor, Own, PartCursor, Plan, Reader, Sink};
use cumirror::{ErrorKind, Mirror, Result};

use crate::rig::{assert_refused, expect_panic, unwind};
use crate::types::{HUGE, pattern};

/// Panics in the walk that follows this many others.
struct Bomb(Cell<u32>);

// SAFETY: it has no values and no buffers.
unsafe impl cumirror::__private::Field<Own> for Bomb {
    type Device = ();
    type View<'a> = ();
    type ViewMut<'a> = ();
    type Parts = ();
    type Class = cumirror::__private::Composite;
    type Element = ();

    fn plan(_: &mut Plan, _: usize) {}

    fn visit(&self, _: usize, _: &mut impl Sink) {
        if self.0.replace(self.0.get().wrapping_sub(1)) == 0 {
            unwind();
        }
    }

    fn view<'a>(_: &mut Reader<'_, 'a>, _: usize) -> Result<Self::View<'a>> {
        Ok(())
    }

    fn edit<'a>(_: &mut Editor<'a>) -> Result<Self::ViewMut<'a>> {
        Ok(())
    }

    fn load(&mut self, (): ()) {}

    fn parts(_: &mut PartCursor) {}

    fn describe(element: CType) -> CType {
        element
    }
}

#[derive(Mirror)]
struct Mined {
    before: Vec<u32>,
    bomb: Bomb,
    after: Vec<u32>,
}

fn mined(seed: u32, safe_walks: u32) -> Mined {
    Mined {
        before: pattern(seed, HUGE),
        bomb: Bomb(Cell::new(safe_walks)),
        after: pattern(seed, 3),
    }
}

on_both! {
    fn uploads_queued_before_the_panic_are_waited_for(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&mined(1, u32::MAX)));
        let (mut stall, uploads) = (rig.stall(stream), rig.context.statistics().uploads);
        expect_panic(|| _ = twin.copy_from(&mined(2, 1), stream));
        assert!(rig.context.statistics().uploads > uploads);
        stall.open_soon();
        drop(twin);
        stall.assert_opened();
    }

    fn a_value_that_was_half_stored_is_refused_until_it_is_replaced(rig) {
        let (stream, mut twin) = (&rig.streams[0], rig.resident(&mined(1, u32::MAX)));
        expect_panic(|| _ = twin.copy_from(&mined(2, 0), stream));
        assert_eq!(twin.host()?.after, pattern(1, 3), "nothing was stored yet");
        expect_panic(|| _ = twin.copy_from(&mined(2, 1), stream));
        assert_refused(twin.host(), ErrorKind::Incomplete, "`copy_from`");
        assert_refused(stream.with_device((&twin,), drop), ErrorKind::Incomplete, "`copy_from`");
        twin.copy_from(&mined(3, u32::MAX), stream)?;
        twin.copy_part_to_host(|f| f.before, stream)?;
        assert!(twin.host()?.before == pattern(3, HUGE));
    }
}
