//! What a kernel's entry does around the body.

use std::cell::Cell;
use std::marker::PhantomData;

use super::hardware::{self, Link, in_global_memory};
use super::panic;
use crate::gpu::launch::{Arguments, Definition, Header, run};
use crate::gpu::number::Operation;
use crate::gpu::parameter::{Parameter, SharedMemory, Visitor};
use crate::gpu::thread::Team;
use crate::gpu::warp::{ALL_LANES, Scratch, WARP};
use crate::gpu::{Number, Thread};
use crate::reports::{MAX_BLOCKS, Totals};

/// The bytes of [`Arguments`]. rustc refuses a parameter that is aligned to more than 16.
#[repr(C)]
pub struct Words<const N: usize>([u64; N]);

/// # Safety
///
/// The launcher of `K` made the arguments and the shape.
#[inline(always)]
pub unsafe fn enter<K: Definition>(arguments: &Arguments<K>) {
    let Arguments { header, parameters } = arguments;
    let [mut in_block, block, mut block_size] = hardware::place();
    if !K::TAKES_SHAPE {
        (in_block[2], block_size[2]) = (0, 1);
    }
    let shared = hardware::shared_memory();
    let team = Team {
        link: Link,
        scratch: shared.cast::<Scratch>(),
        block: PhantomData,
    };
    let thread_of = move |block| Thread {
        team: K::COOPERATES.then_some(team),
        ..Thread::new(header.extent, block_size, block, in_block)
    };
    let own = Thread {
        team: Some(team),
        ..thread_of(block)
    };
    panic::note_launch(header);
    hardware::start();

    // SAFETY: the launcher gave the block its scratch. Every thread passes the barrier, and runs
    // the body only for elements that are its own.
    unsafe {
        if K::COOPERATES {
            if own.lane() == 0 {
                (*team.scratch).warps[own.rank() / WARP as usize % 32].is_present = 0;
            }
            Link.gather();
        }
        let mut shared = SharedMemory::new::<K>(shared, header.spare_shared_bytes);
        let mut state = K::Parameters::start(parameters, &mut shared);
        // A thread of a launch over plain buffers, of whose place the compiler knows most.
        let linear = move |block: u32, x: usize| Thread {
            is_linear: true,
            team: K::COOPERATES.then_some(team),
            ..Thread::at(
                [x, 0, 0],
                [header.extent[0], 1, 1],
                [K::BLOCK, 1, 1],
                [block, 0, 0],
                [in_block[0], 0, 0],
            )
        };
        let x_of = move |block: u32| block as usize * K::BLOCK as usize + in_block[0] as usize;
        if !K::REDUCES && !(K::STREAMS && header.is_linear != 0) {
            // Each branch finds the elements, and both lead to one copy of the body.
            let (thread, items);
            if !K::TAKES_SHAPE && header.is_linear != 0 {
                thread = linear(block[0], x_of(block[0]));
                if !thread.is_present() {
                    return;
                }
                items = K::Parameters::item(parameters, &mut state, thread);
            } else {
                thread = thread_of(block);
                if !K::TAKES_SHAPE && !thread.is_present() {
                    return;
                }
                items = K::Parameters::item(parameters, &mut state, thread);
                hardware::keep_branch();
            }
            K::run(items);
            return K::Parameters::put_back(parameters, &mut state, thread);
        }

        let first = block[0] * header.rounds;
        if !K::COOPERATES && header.is_linear != 0 {
            // A loop with a known count and stride, which the compiler unrolls.
            let start = x_of(first);
            let rounds = header.extent[0]
                .saturating_sub(start)
                .div_ceil(K::BLOCK as usize);
            for round in 0..rounds.min(header.rounds as usize) {
                let thread = linear(first + round as u32, start + round * K::BLOCK as usize);
                run::<K>(parameters, &mut state, thread);
            }
        } else {
            let tiles = header.tiles[0] * header.tiles[1] * header.tiles[2];
            for tile in first..tiles.min(first + header.rounds) {
                let thread = thread_of(block_of(header, tile));
                if thread.is_present() {
                    run::<K>(parameters, &mut state, thread);
                }
                if K::COOPERATES {
                    thread.wait_for_block();
                }
            }
        }
        if K::REDUCES {
            finish_reductions::<K>(header, parameters, &state, own);
        }
    }
}

/// The block that comes at this place, with `x` running fastest.
#[inline(always)]
fn block_of(header: &Header, tile: u32) -> [u32; 3] {
    let (across, down) = (header.tiles[0].max(1), header.tiles[1].max(1));
    if tile < across {
        return [tile, 0, 0];
    }
    let row = tile / across;
    [tile % across, row % down, row / down]
}

/// Each block leaves its share, and the last one to do so combines them all, in a fixed order.
///
/// # Safety
///
/// All the threads of the launch call this, once.
#[inline(always)]
unsafe fn finish_reductions<K: Definition>(
    header: &Header,
    raw: &<K::Parameters as Parameter>::Raw,
    state: &<K::Parameters as Parameter>::State,
    thread: Thread,
) {
    let totals = in_global_memory(std::ptr::with_exposed_provenance_mut::<Totals>(
        header.totals,
    ));
    let stage = move |is_last| Stage::<K> {
        thread,
        totals,
        is_last,
        next: 0,
        kernel: PhantomData,
    };
    K::Parameters::reductions(raw, state, &mut stage(false));
    // SAFETY: one thread of each block counts it, and all pass the barrier.
    let is_last = unsafe {
        let is_last = &raw mut (*thread.team().scratch).is_last;
        if thread.rank() == 0 {
            *is_last = hardware::finish_block(&raw mut (*totals).finished).into();
        }
        Link.gather();
        *is_last != 0
    };
    if is_last {
        K::Parameters::reductions(raw, state, &mut stage(true));
    }
}

/// Combines the threads' shares of each reduction, or in the last block the blocks' shares.
struct Stage<'a, K> {
    thread: Thread<'a>,
    totals: *mut Totals,
    is_last: bool,
    next: usize,
    kernel: PhantomData<K>,
}

impl<K: Definition> Visitor for Stage<'_, K> {
    #[inline(always)]
    fn visit<T: Number, O: Operation>(&mut self, so_far: &Cell<T>, result: *mut T) {
        let (thread, scratch, mut share) = (self.thread, self.thread.team().scratch, so_far.get());
        // SAFETY: all live threads of the block are here. Each block writes only its own share, and
        // only the last reads them. Barriers part the uses of the scratch.
        unsafe {
            let shares = (&raw mut (*self.totals).shares).cast::<[u64; MAX_BLOCKS]>();
            let shares = shares.add(self.next).cast::<T>();
            if self.is_last {
                let blocks = std::arch::nvptx::_grid_dim_x() as u32;
                let mut block = thread.rank() as u32;
                share = O::identity();
                while block < blocks {
                    share = O::apply(share, *shares.add(block as usize));
                    block += K::BLOCK;
                }
            }
            share = thread.reduce_group::<T, O>(ALL_LANES, share);
            if self.next > 0 {
                Link.gather();
            }
            let of_warp = |warp: usize| (&raw mut (*scratch).warps[warp % 32].total).cast::<T>();
            if thread.lane() == 0 {
                *of_warp(thread.rank() / WARP as usize) = share;
            }
            Link.gather();
            if thread.rank() == 0 {
                let others = (1..(K::BLOCK / WARP) as usize).map(|warp| *of_warp(warp));
                let place = if self.is_last {
                    in_global_memory(result)
                } else {
                    shares.add(thread.block[0] as usize)
                };
                *place = others.fold(share, O::apply);
            }
        }
        self.next += 1;
    }
}
