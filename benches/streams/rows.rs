//! Uploading rows of different lengths.

use std::time::Instant;

use cudarc::driver::CudaContext;
use cumirror::{Mirror, Mirrored};

use crate::Bench;
use crate::lane::{assert_counts, assert_on_device};
use crate::race::{Unit, median, print_row, race};

const ROWS: usize = 100_000;

#[derive(Mirror, Default, PartialEq)]
struct Ragged {
    rows: Vec<Vec<f32>>,
}

/// The bits of the floats, end to end, count up from 0.
fn ragged() -> Ragged {
    let (mut random, mut floats) = (fastrand::Rng::with_seed(1), (0..).map(f32::from_bits));
    let row = |_| floats.by_ref().take(random.usize(1..=200)).collect();
    Ragged {
        rows: (0..ROWS).map(row).collect(),
    }
}

fn flatten(rows: &[Vec<f32>], mut words: &mut [u32]) {
    for row in rows {
        let place = words.split_off_mut(..row.len()).unwrap();
        place.copy_from_slice(bytemuck::cast_slice(row));
    }
}

fn ends(rows: &[Vec<f32>]) -> impl Iterator<Item = u32> {
    rows.iter().scan(0, |end, row| {
        *end += row.len() as u32;
        Some(*end)
    })
}

/// The peers flatten by hand into pinned memory, and then send the values and the rows' ends.
pub fn upload(bench: &Bench) {
    let (value, stream) = (ragged(), &bench.mirrors.streams[0]);
    let (rows, len) = (&value.rows, value.rows.iter().map(Vec::len).sum());
    let mut twin = Mirrored::new(&bench.mirrors.context, &Ragged::default()).unwrap();
    let mut lanes: Vec<_> = (bench.peers.iter())
        .map(|peer| [len, ROWS].map(|len| peer.lane(0, len)))
        .collect();
    let seconds = race(1 + lanes.len(), |each| match each.checked_sub(1) {
        None => {
            twin.copy_from(&value, stream).unwrap();
            twin.copy_to_device(stream).unwrap();
            twin.wait().unwrap();
        }
        Some(peer) => {
            let [values, offsets] = &mut lanes[peer];
            values.write(&|words| flatten(rows, words));
            values.upload();
            offsets.write(&|words| {
                words
                    .iter_mut()
                    .zip(ends(rows))
                    .for_each(|(to, end)| *to = end)
            });
            offsets.upload();
            offsets.wait();
        }
    });
    bench.mirrors.assert_on_device(&twin, &value);
    for [values, offsets] in &mut lanes {
        assert_on_device(&mut **values, 0);
        offsets.write(&|words| words.fill(0));
        offsets.download();
        offsets.wait();
        offsets.read(&|words| assert!(ends(rows).eq(words.iter().copied())));
    }
    let case = "Upload 100,000 rows of 1 to 200 floats";
    print_row(case, Unit::Each(1), &seconds, Some(2.0));
    let case = "The same, against a cudarc buffer for each row";
    print_row(
        case,
        Unit::Each(1),
        &[seconds[0], one_by_one(rows)],
        Some(100.0),
    );
}

/// The seconds that cudarc takes to send each row into a buffer that it already has.
fn one_by_one(rows: &[Vec<f32>]) -> f64 {
    let context = CudaContext::new(0).unwrap();
    // SAFETY: all the buffers are used on one stream. Tracking would only slow this contender.
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream().unwrap();
    let mut buffers: Vec<_> = (rows.iter())
        .map(|row| stream.alloc_zeros::<f32>(row.len()).unwrap())
        .collect();
    let round = |_| {
        stream.synchronize().unwrap();
        let start = Instant::now();
        for (row, buffer) in rows.iter().zip(&mut buffers) {
            stream.memcpy_htod(row, buffer).unwrap();
        }
        stream.synchronize().unwrap();
        start.elapsed().as_secs_f64()
    };
    let seconds = median((0..3).map(round).collect());
    let fetched = buffers
        .iter()
        .flat_map(|buffer| stream.clone_dtoh(buffer).unwrap());
    assert_counts(&fetched.map(f32::to_bits).collect::<Vec<_>>(), 0);
    seconds
}
