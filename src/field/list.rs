//! Storing and loading the elements of an ordinary buffer, whatever their class.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::Pod;

use super::bytes::{bytes_of, bytes_of_mut, encode};
use super::{Container, Item};
use crate::Result;
use crate::schema::Size;
use crate::staging::{self, DisjointSlice};
use crate::twin::{Check, Contents, Counter, Nested, Reader, Row, Sink, Source, Target, Walk};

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

/// A reader of an element, whose size the compiler knows if it holds no buffers.
#[inline(always)]
pub(crate) fn element<'a, T: Item<How>, How>(row: &Row<'a>, index: usize) -> Reader<'a, 'a> {
    if const { T::SCHEMA.counts.buffers > 0 } {
        return row.element(index);
    }
    assert!(
        index < row.len(),
        "index out of bounds: the len is {} but the index is {index}",
        row.len()
    );
    Reader::over(&row.bytes()[index * size_of::<T::Device>()..][..size_of::<T::Device>()])
}

/// Makes sure that the elements of a row are valid.
#[inline]
pub(crate) fn check<T: Item<How>, How>(
    row: Row<'_>,
    check: &Check<'_>,
    column: Option<&str>,
) -> Result<()> {
    if const { !T::SCHEMA.counts.checked } {
        return Ok(());
    }
    check.each(column, |index| {
        T::view(&mut element::<T, How>(&row, index), 0).map(drop)
    })
}

/// The reader's next linear buffer, whose elements are valid.
#[inline]
pub(crate) fn valid_row<'a, T: Item<How>, How>(reader: &mut Reader<'_, 'a>) -> Result<Row<'a>> {
    reader.row(|row, unchecked| check::<T, How>(row, &unchecked, None))
}

/// Lets `load` overwrite ranges of some items: on several threads, if they take many bytes and may be sent there.
#[inline]
pub(crate) fn load_ranges<T: Item<How>, How>(
    items: &mut [T],
    unit_bytes: usize,
    load: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    if const { T::SCHEMA.counts.has_skipped }
        || items.len().saturating_mul(unit_bytes) < staging::PARALLEL_BYTES
    {
        return load(0, items);
    }
    let (len, items, failure) = (items.len(), DisjointSlice::new(items), OnceLock::new());
    staging::for_units(len, unit_bytes, |some| {
        // SAFETY: each range is given to one call, and `Item` lets these load on any thread.
        load(some.start, unsafe { items.range(some) })
            .unwrap_or_else(|error| _ = failure.set(error));
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// [`Item::load_all`], element by element.
pub(crate) fn load_each<T: Item<How>, How>(
    container: &mut impl Container<Item = T>,
    reader: &mut Reader<'_, '_>,
) -> Result<()> {
    let name_error = reader.element_error_namer();
    let row = valid_row::<T, How>(reader)?;
    let unit_bytes = if reader.is_of_header() {
        row.unit_bytes()
    } else {
        size_of::<T::Device>()
    };
    load_ranges::<T, How>(
        container.resized(row.len(), T::blank),
        unit_bytes,
        |first, items| {
            (first..).zip(items).try_for_each(|(index, item)| {
                item.load(&mut element::<T, How>(&row, index), 0)
                    .map_err(|cause| name_error(index, cause))
            })
        },
    )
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
