//! Transfers so small that the calls are all their cost.

use bytemuck::{Pod, Zeroable};
use cumirror::{Graph, Mirror, Mirrored};

use crate::Bench;
use crate::lane::{assert_counts, assert_on_device, counting, fill};
use crate::race::{Unit, print_row, race};

/// The mirror sends a new value each time. The peers resend the same bytes, since changing them
/// would need a wait.
pub fn parameters(bench: &Bench) {
    const COPIES: u32 = 1000;
    #[derive(Clone, Copy, Default, Pod, Zeroable, Mirror)]
    #[repr(C)]
    struct Parameters {
        step: u32,
        gain: f32,
        offset: [f32; 2],
        matrix: [[f32; 4]; 3],
    }

    let stream = &bench.mirrors.streams[0];
    let mut value = Parameters::default();
    let mut twin = Mirrored::new(&bench.mirrors.context, &value).unwrap();
    let mut lanes: Vec<_> = bench
        .peers
        .iter()
        .map(|peer| peer.lane(0, size_of::<Parameters>() / 4))
        .collect();
    lanes
        .iter_mut()
        .for_each(|lane| lane.write(&|words| fill(words, 3)));
    let seconds = race(1 + lanes.len(), |each| match each.checked_sub(1) {
        None => {
            for _ in 0..COPIES {
                value.step += 1;
                twin.copy_from(&value, stream).unwrap();
                twin.copy_to_device(stream).unwrap();
            }
            twin.wait().unwrap();
        }
        Some(peer) => {
            (0..COPIES).for_each(|_| lanes[peer].upload());
            lanes[peer].wait();
        }
    });
    twin.copy_part_to_host(|f| f.step, stream).unwrap();
    assert_eq!(twin.host().unwrap().step, value.step);
    lanes
        .iter_mut()
        .for_each(|lane| assert_on_device(&mut **lane, 3));
    print_row(
        "Upload a 64-byte struct",
        Unit::Each(COPIES as usize),
        &seconds,
        Some(1.0 / 1.2),
    );
}

pub fn fields(bench: &Bench) {
    fields_in_slots(bench, 1, "waiting for each");
    fields_in_slots(bench, 3, "triple-buffered");
}

/// Stages an ordinary struct in each slot in turn, once that is free, and sends it.
fn fields_in_slots(bench: &Bench, slots: usize, manner: &str) {
    const SENDS: usize = 30;
    #[derive(Default, PartialEq, Mirror)]
    struct Fields([Vec<u32>; 16]);

    let (context, streams) = (&bench.mirrors.context, &bench.mirrors.streams);
    let value = Fields(std::array::from_fn(|field| counting(256, field as u32)));
    let mut twins: Vec<_> = (0..slots)
        .map(|_| Mirrored::new(context, &Fields::default()).unwrap())
        .collect();
    let mut lanes: Vec<Vec<_>> = bench
        .peers
        .iter()
        .map(|peer| {
            (0..slots)
                .map(|slot| [(); 16].map(|()| peer.lane(slot, 256)))
                .collect()
        })
        .collect();
    let turns = (0..slots).cycle().take(SENDS);
    let seconds = race(1 + lanes.len(), |each| match each.checked_sub(1) {
        None => {
            for slot in turns.clone() {
                twins[slot].copy_from(&value, &streams[slot]).unwrap();
                twins[slot].copy_to_device(&streams[slot]).unwrap();
            }
            twins.iter().for_each(|twin| twin.wait().unwrap());
        }
        Some(peer) => {
            for slot in turns.clone() {
                lanes[peer][slot][0].wait();
                for (lane, field) in lanes[peer][slot].iter_mut().zip(&value.0) {
                    lane.write(&|words| words.copy_from_slice(field));
                    lane.upload();
                }
            }
            lanes[peer].iter_mut().for_each(|lanes| lanes[0].wait());
        }
    });
    for twin in &twins {
        bench.mirrors.assert_on_device(twin, &value);
    }
    for (lane, field) in lanes
        .iter_mut()
        .flatten()
        .flat_map(|lanes| lanes.iter_mut().zip(0..))
    {
        assert_on_device(&mut **lane, field);
    }
    print_row(
        &format!("Upload 16 fields of 1 KiB, {manner}"),
        Unit::Each(SENDS),
        &seconds,
        Some(4.0),
    );
}

/// A round is an upload of 4 KiB, eight brief kernels and a download. The peers use no graph.
pub fn graph(bench: &Bench) {
    const KERNELS: u32 = 8;
    let (mirrors, stream, mut graph) = (&bench.mirrors, &bench.mirrors.streams[0], Graph::new());
    let mut twin = Mirrored::new(&mirrors.context, &vec![0u32; 1024]).unwrap();
    let mut lanes: Vec<_> = bench.peers.iter().map(|peer| peer.lane(0, 1024)).collect();
    let seconds = race(1 + lanes.len(), |each| match each.checked_sub(1) {
        None => {
            fill(&mut twin.host_mut().unwrap(), 0);
            let cycle = || {
                twin.copy_to_device(stream)?;
                (0..KERNELS).for_each(|_| mirrors.launch(stream, &mut twin, 0));
                twin.copy_to_host(stream)
            };
            graph.run(stream, cycle).unwrap();
            assert_counts(twin.host().unwrap(), KERNELS);
        }
        Some(peer) => {
            let lane = &mut lanes[peer];
            lane.write(&|words| fill(words, 0));
            lane.upload();
            (0..KERNELS).for_each(|_| lane.launch(0));
            lane.download();
            lane.wait();
            lane.read(&|words| assert_counts(words, KERNELS));
        }
    });
    assert!(graph.replays() > 0, "no cycle ran as a graph");
    print_row("A small cycle as a graph", Unit::Each(1), &seconds, None);
}
