//! A launch of a Rust kernel that may yet turn out to have panicked.

use super::Point;
use super::panics::{Panics, Verdict, Watch};
use crate::Result;

/// The launches of one identity, up to the latest that could have affected some data.
#[derive(Clone)]
pub(crate) struct Suspect {
    point: Point,
    identity: u64,
}

impl Suspect {
    /// Records the launch that ends at `point` with its stream's watch.
    pub fn new(watch: &Watch, point: Point, identity: u64) -> Self {
        watch.note_launch(point.tick);
        Self { point, identity }
    }

    /// Takes the place of `other`, if that is an earlier launch of the same identity.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let is_same = self.identity == other.identity && self.point.stream.is(&other.point.stream);
        if is_same {
            self.point.tick = self.point.tick.max(other.point.tick);
        }
        is_same
    }

    /// Reports any news of its stream's context.
    #[inline]
    pub fn report(&self) -> Result<()> {
        match self.watch().has_news() {
            true => self
                .point
                .stream
                .context()
                .attached::<Panics>()
                .report(None),
            false => Ok(()),
        }
    }

    fn watch(&self) -> &Watch {
        self.point
            .stream
            .timeline()
            .watch
            .get()
            .expect("a launch has a watch")
    }

    pub fn verdict(&self) -> Verdict {
        self.watch().verdict(self.point.tick, self.identity)
    }
}
