//! Kernels that write different fields of one mirror, on different streams.

use cumirror::Mirror;

use crate::Bench;
use crate::lane::{assert_counts, assert_on_device, counting, fill};
use crate::race::{Unit, print_limit, print_row, race};

const KERNEL_NANOSECONDS: u64 = 10_000_000;
const WORDS: usize = 1024;

#[derive(Mirror)]
struct Pair {
    left: Vec<u32>,
    right: Vec<u32>,
}

/// The peers have two buffers, which nothing orders. One kernel after the other would take twice as long.
pub fn two_fields(bench: &Bench) {
    let (mirrors, streams) = (&bench.mirrors, &bench.mirrors.streams);
    let mut twin = mirrors.on_device(&Pair {
        left: counting(WORDS, 0),
        right: counting(WORDS, 0),
    });
    let lanes = bench
        .peers
        .iter()
        .map(|peer| [0, 1].map(|stream| peer.lane(stream, WORDS)));
    let mut lanes = Vec::from_iter(lanes);
    for lane in lanes.iter_mut().flatten() {
        lane.write(&|words| fill(words, 0));
        lane.upload();
    }
    let mut rounds = 0;
    let seconds = race(1 + lanes.len(), |each| match each.checked_sub(1) {
        None => {
            let mut f = twin.parts();
            mirrors.launch(&streams[0], &mut f.left, KERNEL_NANOSECONDS);
            mirrors.launch(&streams[1], &mut f.right, KERNEL_NANOSECONDS);
            twin.wait().unwrap();
            rounds += 1;
        }
        Some(peer) => {
            lanes[peer]
                .iter_mut()
                .for_each(|lane| lane.launch(KERNEL_NANOSECONDS));
            lanes[peer].iter_mut().for_each(|lane| lane.wait());
        }
    });
    let view = twin.host().unwrap();
    assert_counts(view.left, rounds);
    assert_counts(view.right, rounds);
    lanes
        .iter_mut()
        .flatten()
        .for_each(|lane| assert_on_device(&mut **lane, rounds));
    let case = "Two kernels of 10 ms write two fields on two streams";
    print_row(case, Unit::Each(1), &seconds, Some(0.97));
    print_limit("", seconds[0], 1.1e-9 * KERNEL_NANOSECONDS as f64);
}
