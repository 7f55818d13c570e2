//! Storing and loading the elements of an ordinary buffer, whatever their class.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use super::bytes::{bytes_of, bytes_of_mut, encode};
use super::{Container, Item};
use crate::Result;
use crate::schema::Size;
use crate::twin::{Contents, Counter, Nested, Reader, Sink, Source, Target, Walk};

/// Where some elements lie.
pub(crate) enum List<'a, T> {
    Slices([&'a [T]; 2]),
    Apart(&'a [&'a T]),
}

impl<T> List<'_, T> {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Slices([front, back]) => front.len() + back.len(),
            Self::Apart(items) => items.len(),
        }
    }

    /// Gives `each` the runs of some elements, with the index of each run's first.
    #[inline]
    pub fn runs(&self, some: Range<usize>, mut each: impl FnMut(usize, &[T])) {
        match *self {
            Self::Slices([front, back]) => {
                let middle = front.len().clamp(some.start, some.end);
                let runs = [
                    (some.start, front.get(some.start..middle)),
                    (
                        middle,
                        (middle < some.end)
                            .then(|| &back[middle - front.len()..some.end - front.len()]),
                    ),
                ];
                runs.into_iter()
                    .for_each(|(start, run)| run.into_iter().for_each(|run| each(start, run)));
            }
            Self::Apart(items) => {
                some.for_each(|index| each(index, std::slice::from_ref(items[index])))
            }
        }
    }
}

/// The elements of an ordinary buffer, with the marker by which they are mirrored.
pub(crate) struct Items<'a, T, How> {
    pub(crate) list: List<'a, T>,
    /// The length that there is room for.
    room: usize,
    how: PhantomData<How>,
}

// SAFETY: all that is done with the elements is `visit`, which `Item` allows on any thread.
unsafe impl<T: Item<How>, How> Sync for Items<'_, T, How> {}

impl<'a, T: Item<How>, How> Items<'a, T, How> {
    #[inline]
    pub(crate) fn new(list: List<'a, T>) -> Self {
        Self {
            room: list.len(),
            list,
            how: PhantomData,
        }
    }

    #[inline]
    pub fn of_slice(items: &'a [T]) -> Self {
        Self::new(List::Slices([items, &[]]))
    }

    #[inline]
    pub(crate) fn of(container: &'a impl Container<Item = T>) -> Self {
        Self {
            room: container.room(),
            ..Self::new(List::Slices(container.slices()))
        }
    }

    /// A [`Source`] with their number and these contents.
    #[inline]
    pub(crate) fn source<'s>(&self, contents: Contents<'s>) -> Option<Source<'s>> {
        Some(Source {
            size: Size::row(self.list.len()),
            capacity: self.room,
            contents,
        })
    }

    /// Shows them to `take` in the quickest way that suits them.
    #[inline(always)]
    pub(crate) fn with_contents<R>(&self, take: impl FnOnce(Contents<'_>) -> R) -> R {
        if const { T::SCHEMA.counts.buffers > 0 } {
            take(Contents::Nest(self))
        } else if let List::Slices([all, []]) = self.list
            && let Some(bytes) = T::bytes_of(all)
        {
            take(Contents::Bytes(bytes))
        } else {
            take(Contents::Encode(&|_, some, to| self.encode(some, to)))
        }
    }

    fn encode(&self, some: Range<usize>, to: &mut [u8]) {
        let step = size_of::<T::Device>();
        self.list.runs(some.clone(), |first, run| {
            encode(
                run,
                &mut to[(first - some.start) * step..][..run.len() * step],
            )
        });
    }
}

impl<T: Item<How>, How> Walk for Items<'_, T, How> {
    #[inline(always)]
    fn report(&self, _offset: usize, sink: &mut impl Sink) {
        self.with_contents(|contents| sink.buffer(self.source(contents)));
    }
}

impl<T: Item<How>, How> Nested for Items<'_, T, How> {
    fn len(&self) -> usize {
        self.list.len()
    }

    fn tally(&self, some: Range<usize>, counter: &mut Counter<'_>) {
        self.list.runs(some, |_, run| {
            if const { T::SCHEMA.counts.levels == 1 } {
                counter.single_rows(run, |item, size| item.visit(0, size));
            } else {
                run.iter().for_each(|item| item.visit(0, counter.element()));
            }
        });
    }

    unsafe fn write(&self, some: Range<usize>, target: Target<'_>) {
        self.list.runs(some, |first, run| {
            let writers = target.writers();
            for (index, item) in (first..).zip(run) {
                // SAFETY: the caller's promise covers these elements, and each is taken once.
                item.visit(0, &mut unsafe {
                    writers.element(index, size_of::<T::Device>())
                });
            }
        });
    }
}

/// [`Item::load_all`], as one copy.
#[inline]
pub(crate) fn load_bytes<C: Container<Item = T>, T: Pod>(
    container: &mut C,
    reader: &mut Reader<'_, '_>,
) -> Result<()> {
    let before = container.is_shared().then(|| std::mem::take(container));
    let loaded = reader.copy_out(|len| {
        if len > container.room() {
            // Zeros from the allocator cost nothing until the copying threads write over them.
            *container = bytemuck::zeroed_vec(len).into();
        }
        bytes_of_mut(container.resized(len, T::zeroed))
    });
    // Its other owners go on sharing elements that have not changed.
    let is_same = |before: &C| {
        before.slices().map(<[T]>::len) == container.slices().map(<[T]>::len)
            && before.slices().map(bytes_of) == container.slices().map(bytes_of)
    };
    if let Some(before) = before.filter(|before| loaded.is_err() || is_same(before)) {
        *container = before;
    }
    loaded
}
