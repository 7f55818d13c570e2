//! The instructions that tuned kernels use.

use approx::assert_relative_eq;
use cumirror::{Context, ErrorKind, LaunchShape, Mirrored, Result};

use super::kernels::tuned::*;
use super::mirror;
use crate::rig::{Rig, assert_refused};

fn exchanges_follow_their_definitions(rig: &Rig) -> Result<()> {
    let x =
        Vec::from_iter((0..96_u64).map(|at| at << 40 | 1 << (at % 29 * (at / 32) / 2) | (at % 3)));
    let mut got = mirror(rig, vec![[0; 7]; x.len()]);
    // SAFETY: there are three whole warps.
    unsafe { exchange(&rig.streams[0], &mut got, &mirror(rig, x.clone())) }?;
    for (index, got) in got.to_value()?.into_iter().enumerate() {
        let (warp, lane) = (&x[index / 32 * 32..][..32], index % 32);
        let of = |other: usize| *warp.get(other).unwrap_or(&warp[lane]);
        let union = warp.iter().fold(0, |all, &bits| all | bits as u32).into();
        let even = (0..32)
            .filter(|&lane| warp[lane] % 2 == 0)
            .map(|lane| 1_u64 << lane)
            .sum();
        assert_eq!(
            got,
            [
                of(5),
                of(lane ^ 6),
                of(lane.wrapping_sub(3)),
                of(lane + 3),
                of(lane),
                union,
                even
            ]
        );
    }
    Ok(())
}

fn atomics_count_every_thread(rig: &Rig) -> Result<()> {
    let mut pair = mirror(rig, vec![0.5, 0.25]);
    // SAFETY: there are two numbers.
    unsafe { count_atomically(&rig.streams[0], LaunchShape::new(3, 70), &mut pair) }?;
    assert_eq!(pair.to_value()?, [210.5, 210.0 * 70.0 + 0.25]);
    Ok(())
}

on_both! {
    fn the_oldest_cards_instructions_give_what_the_newest_do(rig) {
        let older = rig.separate();
        older.context.limit_compute_capability((7, 0));
        for rig in [rig, &older] {
            exchanges_follow_their_definitions(rig)?;
            atomics_count_every_thread(rig)?;
        }
    }

    fn elements_of_each_width_are_read_and_written(rig) {
        let (mut reversed, wide) = (mirror(rig, vec![[0; 8]; 40]), mirror(rig, Vec::from_iter((0..40).map(|own| Wide(std::array::from_fn(|nth| 8 * own + nth as u32))))));
        let bytes = mirror(rig, Vec::from_iter(200..240_u8));
        let (shorts, longs) = (mirror(rig, vec![40_000; 40]), mirror(rig, vec![7 << 32; 40]));
        // SAFETY: each buffer has 40 elements.
        unsafe { reverse_and_add(&rig.streams[0], LaunchShape::new(2, 20), &mut reversed, &wide, &bytes, &shorts, &longs) }?;
        for (own, words) in (0..).zip(reversed.to_value()?) {
            assert_eq!(words, std::array::from_fn(|nth| 8 * (39 - own) + nth as u32 + 40_207 + own));
        }
    }

    fn conversions_are_rusts_own_and_approximations_are_close(rig) {
        let x = vec![-2.5, -0.0, 0.3, 7.0, 1.0 + 1.0 / 8192.0, 3e9, 1e19, -1e19, f32::INFINITY];
        let mut got = mirror(rig, vec![[0; 4]; x.len()]);
        convert(&rig.streams[0], &mut got, &mirror(rig, x.clone()))?;
        let expected = |&x: &f32| [x.floor() as i32 as u32, x.ceil() as i32 as u32, x as u32, (x * x - 1.0).to_bits()];
        assert_eq!(got.to_value()?, Vec::from_iter(x.iter().map(expected)));

        let (x, mut got) = (vec![0.01, 0.7, 50.0], mirror(rig, vec![[0.0; 2]; 3]));
        approximate(&rig.streams[0], &mut got, &mirror(rig, x.clone()))?;
        for (x, [quotient, power]) in x.into_iter().zip(got.to_value()?) {
            assert_relative_eq!(quotient, 3.0 / x, max_relative = 1e-6);
            assert_relative_eq!(power, x.powf(-0.8), max_relative = 2e-6);
        }
    }
}

#[test]
fn on_the_host_an_unchecked_index_is_checked() -> Result<()> {
    let stream = Context::host().stream()?;
    let context = stream.context();
    let (mut reversed, wide) = (
        Mirrored::new(context, &vec![[0; 8]; 1])?,
        Mirrored::new(context, &vec![Wide([0; 8]); 2])?,
    );
    let (bytes, shorts) = (
        Mirrored::new(context, &vec![0; 2])?,
        Mirrored::new(context, &vec![0; 2])?,
    );
    let longs = Mirrored::new(context, &vec![0; 2])?;
    // SAFETY: this is the host back end.
    unsafe {
        reverse_and_add(
            &stream,
            LaunchShape::new(1, 2),
            &mut reversed,
            &wide,
            &bytes,
            &shorts,
            &longs,
        )
    }?;
    assert_refused(
        stream.synchronize(),
        ErrorKind::KernelPanicked,
        "the index is 1, but the length is 1",
    );
    Ok(())
}
