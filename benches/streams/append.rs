//! Fetching a list of which kernels have filled little.

use cumirror::{Append, LaunchShape, Mirrored, Module};

use crate::Bench;
use crate::lane::{assert_counts, fill};
use crate::race::{Unit, print_row, race};

const CAPACITY: usize = (256 << 20) / 4;

/// The peers do not know the count, so they fetch the whole buffer.
pub fn fetch(bench: &Bench) {
    let (context, stream) = (&bench.mirrors.context, &bench.mirrors.streams[0]);
    let module = Module::load(context, include_str!("append.ptx")).unwrap();
    let push = module.kernel("push_numbers").unwrap();
    let mut lanes: Vec<_> = bench
        .peers
        .iter()
        .map(|peer| peer.lane(0, CAPACITY))
        .collect();
    for lane in &mut lanes {
        lane.write(&|words| fill(words, 0));
        lane.upload();
        lane.wait();
    }
    for (percent, target) in [(1, Some(50.0)), (100, None)] {
        let len = CAPACITY * percent / 100;
        let mut list = Mirrored::new(context, &Append::<u32>::with_capacity(CAPACITY)).unwrap();
        // SAFETY: these are the kernel's arguments, and it only pushes.
        unsafe {
            push.launch(
                LaunchShape::cover(len, 256),
                stream,
                (&mut list, len as u32),
            )
        }
        .unwrap();
        lanes
            .iter_mut()
            .for_each(|lane| lane.write(&|words| words.fill(0)));
        let seconds = race(1 + lanes.len(), |each| match each.checked_sub(1) {
            None => {
                list.copy_part_to_host(|all| all, stream).unwrap();
                assert_eq!(list.host().unwrap().len(), len);
            }
            Some(peer) => {
                lanes[peer].download();
                lanes[peer].wait();
            }
        });
        let mut pushed = list.host().unwrap().to_vec();
        pushed.sort_unstable();
        assert_counts(&pushed, 0);
        lanes
            .iter()
            .for_each(|lane| lane.read(&|words| assert_counts(words, 0)));
        let case = format!("Fetch {percent}% of a 256 MiB `Append`");
        print_row(&case, Unit::Each(1), &seconds, target);
    }
}
