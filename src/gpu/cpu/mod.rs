//! The host back end's side of a kernel: the same body, on rayon.
//!
//! The work is halved at places that depend only on its size, so a reduction gives the same bits
//! with any number of threads.

mod block;
pub(super) mod hardware;
mod panic;

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;

pub(crate) use panic::Panic;

use super::launch::{Arguments, Definition, run};
use super::number::Operation;
use super::parameter::{Parameter, SharedMemory, Visitor};
use super::thread::Team;
use super::{Number, Thread};
use crate::reports::MAX_REDUCTIONS;

/// The most elements that one thread takes in a row.
const LONGEST_RUN: usize = 1 << 16;
/// The same in a kernel with reductions, where it bounds the error of a sum of floats.
const LONGEST_SUM: usize = 2048;
/// Smaller launches are still cut into this many pieces, in case each element is slow.
const PIECES: usize = 128;

/// The bits of each reduction's value over some of the work.
type Shares = [u64; MAX_REDUCTIONS];

type State<K> = <<K as Definition>::Parameters as Parameter>::State;

/// A launch that is running.
struct Running<'a, K: Definition> {
    arguments: &'a Arguments<K>,
    block_size: [u32; 3],
}

// SAFETY: `Parameter` promises that all threads can use the arguments at once.
unsafe impl<K: Definition> Sync for Running<'_, K> {}

/// Runs a whole launch.
///
/// # Safety
///
/// The launcher of `K` made the arguments and the block's size, and the launch's turn has come.
pub(crate) unsafe fn launch<K: Definition>(
    arguments: &Arguments<K>,
    block_size: [u32; 3],
) -> Result<(), Panic> {
    let (running, header) = (
        Running {
            arguments,
            block_size,
        },
        &arguments.header,
    );
    let longest = if K::REDUCES { LONGEST_SUM } else { LONGEST_RUN };
    let shares =
        if K::COOPERATES || K::Parameters::SHARED_BYTES > 0 || header.spare_shared_bytes > 0 {
            let blocks = header.tiles.iter().map(|&along| along as usize).product();
            running.divide(0..blocks, longest / 256, &|blocks| running.blocks(blocks))
        } else {
            let threads = header.extent.iter().product();
            running.divide(0..threads, longest, &|threads| {
                Ok(running.plain_loop(threads))
            })
        }?;
    running.visit(
        &running.start(std::ptr::null_mut()),
        &mut { shares },
        Step::Publish,
    );
    Ok(())
}

type Piece<'a> = dyn Fn(Range<usize>) -> Result<Shares, Panic> + Sync + 'a;

impl<K: Definition> Running<'_, K> {
    fn divide(&self, all: Range<usize>, longest: usize, piece: &Piece) -> Result<Shares, Panic> {
        let longest = all.len().div_ceil(PIECES).clamp(1, longest);
        halve(all, longest, piece, &|mut left, mut right| {
            let state = self.start(std::ptr::null_mut());
            self.visit(&state, &mut left, Step::Take);
            self.visit(&state, &mut right, Step::Take);
            self.shares(&state)
        })
    }

    #[inline(always)]
    fn start(&self, shared: *mut u8) -> State<K> {
        let Arguments { header, parameters } = self.arguments;
        let mut shared = SharedMemory::new::<K>(shared, header.spare_shared_bytes);
        // SAFETY: the launch is running.
        unsafe { K::Parameters::start(parameters, &mut shared) }
    }

    #[inline(always)]
    fn visit(&self, state: &State<K>, shares: &mut Shares, step: Step) {
        let mut visitor = Exchange(shares.iter_mut(), step);
        K::Parameters::reductions(&self.arguments.parameters, state, &mut visitor);
    }

    #[inline(always)]
    fn shares(&self, state: &State<K>) -> Shares {
        let mut shares = Shares::default();
        self.visit(state, &mut shares, Step::Give);
        shares
    }

    /// Runs threads that have nothing to do with each other, row by row.
    fn plain_loop(&self, threads: Range<usize>) -> Shares {
        // SAFETY: a copy of the argument is as good as the original. Nothing can alias it, so the
        // compiler keeps it in registers.
        let Arguments { header, parameters } = &unsafe { std::ptr::read(self.arguments) };
        let ([width, height, _], size) = (header.extent, self.block_size);
        let mut state = self.start(std::ptr::null_mut());
        let mut next = threads.start;
        while next < threads.end {
            let (row, first) = (next / width, next % width);
            let (y, z, end) = (
                row % height,
                row / height,
                width.min(first + threads.end - next),
            );
            for x in first..end {
                let divided = |at: usize, axis: usize| {
                    let size = size[axis].max(1) as usize;
                    ((at / size) as u32, (at % size) as u32)
                };
                let (along_x, along_y, along_z) = (divided(x, 0), divided(y, 1), divided(z, 2));
                let block = [along_x.0, along_y.0, along_z.0];
                let thread = Thread::at(
                    [x, y, z],
                    header.extent,
                    size,
                    block,
                    [along_x.1, along_y.1, along_z.1],
                );
                // SAFETY: the element exists, and lies in this piece alone.
                unsafe { run::<K>(parameters, &mut state, thread) };
            }
            next += end - first;
        }
        self.shares(&state)
    }

    /// Runs blocks one after another, each with its threads as coroutines.
    fn blocks(&self, blocks: Range<usize>) -> Result<Shares, Panic> {
        let Arguments { header, parameters } = self.arguments;
        let bytes =
            K::SCRATCH_BYTES + K::Parameters::SHARED_BYTES + header.spare_shared_bytes as usize;
        let mut memory = vec![0u128; bytes.div_ceil(16)];
        let shared = memory.as_mut_ptr().cast::<u8>();
        let total = self.start(shared);
        let [width, height, depth] = self.block_size;
        let [across, down, _] = header.tiles.map(|along| along as usize);
        for number in blocks {
            let block = [
                number % across,
                number / across % down,
                number / across / down,
            ]
            .map(|it| it as u32);
            let thread_at = |rank: u32| {
                let in_block = [rank % width, rank / width % height, rank / width / height];
                Thread::new(header.extent, self.block_size, block, in_block)
            };
            let plan = block::Plan {
                threads: width * height * depth,
                is_present: &|rank| thread_at(rank).is_present(),
                absent_threads_wait: K::REDUCES,
            };
            plan.run(&|rank, link| {
                let team = Team {
                    link,
                    scratch: shared.cast(),
                    block: PhantomData,
                };
                let thread = Thread {
                    team: K::COOPERATES.then_some(team),
                    ..thread_at(rank)
                };
                let mut state = self.start(shared);
                // SAFETY: the element exists, and lies in this block alone.
                unsafe { run::<K>(parameters, &mut state, thread) };
                self.visit(&total, &mut self.shares(&state), Step::Take);
            })?;
        }
        Ok(self.shares(&total))
    }
}

fn halve(
    all: Range<usize>,
    longest: usize,
    piece: &Piece,
    join: &(dyn Fn(Shares, Shares) -> Shares + Sync),
) -> Result<Shares, Panic> {
    if all.len() <= longest {
        return panic::catch(|| piece(all));
    }
    let middle = all.start + all.len() / 2;
    let (left, right) = rayon::join(
        || halve(all.start..middle, longest, piece, join),
        || halve(middle..all.end, longest, piece, join),
    );
    Ok(join(left?, right?))
}

#[derive(Clone, Copy)]
enum Step {
    /// From the state to the shares.
    Give,
    /// From the shares into the state.
    Take,
    /// From the shares to the launch's results.
    Publish,
}

struct Exchange<'a>(std::slice::IterMut<'a, u64>, Step);

impl Visitor for Exchange<'_> {
    #[inline(always)]
    fn visit<T: Number, O: Operation>(&mut self, so_far: &Cell<T>, result: *mut T) {
        let share = self.0.next().expect("a kernel has no more reductions");
        match self.1 {
            Step::Give => *share = so_far.get().to_word(),
            Step::Take => so_far.set(O::apply(so_far.get(), T::from_word(*share))),
            // SAFETY: the launch lends the result for writing, and its threads have ended.
            Step::Publish => unsafe { *result = T::from_word(*share) },
        }
    }
}
