//! One block on one CPU thread: a coroutine for each of its threads, which yields where it would wait.

use std::cell::RefCell;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};

use super::Panic;
use super::hardware::{Exchange, Link, Wait};
use crate::gpu::warp::{Route, WARP};

/// As much as a GPU's thread can have. Only the pages that are used take memory.
const STACK_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Absent,
    /// With the answer to its last wait.
    Ready(u32),
    Waiting(Wait),
    Returned,
}

thread_local! {
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Plan<'a> {
    pub threads: u32,
    pub is_present: &'a dyn Fn(u32) -> bool,
    /// On a GPU the threads without an element stay alive, and a barrier would wait for them.
    pub absent_threads_wait: bool,
}

impl Plan<'_> {
    /// Runs `body` for the rank of each thread that is present.
    pub fn run(&self, body: &dyn Fn(u32, Link)) -> Result<(), Panic> {
        let fault = |message: String| Panic {
            place: None,
            message,
        };
        let status = |rank| {
            if (self.is_present)(rank) {
                Status::Ready(0)
            } else {
                Status::Absent
            }
        };
        let mut statuses: Vec<_> = (0..self.threads).map(status).collect();
        let mut coroutines: Vec<Option<Coroutine<u32, Wait, ()>>> =
            statuses.iter().map(|_| None).collect();
        loop {
            for (rank, (status, slot)) in (0..).zip(statuses.iter_mut().zip(&mut coroutines)) {
                let Status::Ready(answer) = *status else {
                    continue;
                };
                let coroutine = match slot {
                    Some(coroutine) => coroutine,
                    None => {
                        let spare = SPARE_STACKS.with_borrow_mut(Vec::pop);
                        let stack = spare.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
                        let stack = stack
                            .map_err(|cause| fault(format!("a thread got no stack: {cause}")))?;
                        // SAFETY: the coroutine ends or is unwound before this function returns.
                        slot.insert(unsafe {
                            Coroutine::with_stack_unchecked(stack, move |yielder, _| {
                                body(rank, Link(yielder))
                            })
                        })
                    }
                };
                *status = match coroutine.resume(answer) {
                    CoroutineResult::Yield(wait) => Status::Waiting(wait),
                    CoroutineResult::Return(()) => {
                        let stack = slot.take().map(Coroutine::into_stack);
                        SPARE_STACKS.with_borrow_mut(|spare| spare.extend(stack));
                        Status::Returned
                    }
                };
            }
            if coroutines.iter().all(Option::is_none) {
                return Ok(());
            }
            statuses.chunks_mut(WARP as usize).for_each(release_lanes);
            if !statuses.iter().any(|it| matches!(it, Status::Ready(_)))
                && !self.release_block(&mut statuses)
            {
                return Err(fault(
                    "it has a barrier or a shuffle that not all threads reach".into(),
                ));
            }
        }
    }

    /// Lets the block pass a barrier, if all have come to one.
    fn release_block(&self, statuses: &mut [Status]) -> bool {
        let is_at_barrier = |status: &Status| match status {
            Status::Absent => !self.absent_threads_wait,
            other => *other == Status::Waiting(Wait::Barrier),
        };
        let is_gathering =
            |status: &Status| !matches!(status, Status::Waiting(Wait::Barrier | Wait::Warp { .. }));
        if !statuses.iter().all(is_at_barrier) && !statuses.iter().all(is_gathering) {
            return false;
        }
        for status in statuses
            .iter_mut()
            .filter(|it| matches!(it, Status::Waiting(_)))
        {
            *status = Status::Ready(0);
        }
        true
    }
}

/// Answers each exchange of a warp to which all its live lanes have come.
fn release_lanes(warp: &mut [Status]) {
    let live = bits(warp.iter().map(|it| matches!(it, Status::Waiting(_))));
    let mut unseen = live;
    while unseen != 0 {
        let first = unseen.trailing_zeros();
        unseen &= unseen - 1;
        let Status::Waiting(Wait::Warp {
            exchange, lanes, ..
        }) = warp[first as usize]
        else {
            continue;
        };
        let (mut come, mut values, mut operands) = (0u32, [0; WARP as usize], [0; WARP as usize]);
        for (index, status) in warp.iter().enumerate() {
            if let Status::Waiting(Wait::Warp {
                exchange: its,
                lanes: with,
                value,
                operand,
            }) = *status
                && (its, with) == (exchange, lanes)
            {
                (come, values[index], operands[index]) = (come | 1 << index, value, operand % WARP);
            }
        }
        unseen &= !come;
        if come != lanes & live {
            continue;
        }
        let having = |wanted: u32| come & bits(values.iter().map(|&value| value == wanted));
        let (votes, like_first) = (having(1), having(values[first as usize]));
        for index in (0..warp.len()).filter(|index| come >> index & 1 != 0) {
            warp[index] = Status::Ready(match exchange {
                Exchange::Shuffle(route) => values[source(route, index, operands[index] as usize)],
                Exchange::Or => values.iter().fold(0, |all, bits| all | bits),
                Exchange::Ballot => votes,
                Exchange::Match if like_first == come => come,
                Exchange::Match => having(values[index]),
                Exchange::Nothing => 0,
            });
        }
    }
}

/// The lane that `own` reads in a shuffle.
fn source(route: Route, own: usize, operand: usize) -> usize {
    let lane = match route {
        Route::Lane => operand,
        Route::Xor => own ^ operand,
        Route::Up => own.wrapping_sub(operand),
        Route::Down => own + operand,
    };
    if lane < WARP as usize { lane } else { own }
}

fn bits(flags: impl Iterator<Item = bool>) -> u32 {
    (0..)
        .zip(flags)
        .fold(0, |bits, (index, flag)| bits | u32::from(flag) << index)
}
