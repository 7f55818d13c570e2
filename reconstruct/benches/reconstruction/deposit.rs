//! `mask` and then `postprocess` on one thread, against RELION's two programs.

use std::process::Command;

use anyhow::{Result, ensure};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::runs::on_one_core;
use crate::support::Folder;
use crate::{Options, median};

const MASK: &str = "--i truth.mrc --angpix 1.5 --lowpass 15 --ini_threshold 0.2 --extend_inimask 3 --width_soft_edge 3";
/// The phases are randomised, but the map does not depend on them, so that it can be compared.
const SHARPEN: &str =
    "--i h_half1.mrc --angpix 1.5 --skip_fsc_weighting --adhoc_bfac -100 --low_pass 5";

pub fn against_relion(options: &Options) -> Result<()> {
    println!("\nmask and postprocess on one thread against RELION's, box 256");
    let folder = Folder::new();
    folder.run("simulate --o . --box 256 --count 1").succeeds();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for half in [1, 2] {
        let mut map = folder.volume("truth.mrc");
        map.values
            .iter_mut()
            .for_each(|value| *value += random.random_range(-0.5..0.5));
        folder.write(&format!("h_half{half}.mrc"), map.to_mrc());
    }
    let relion = |line: String| {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().expect("a line starts with its program"));
        command.args(words);
        on_one_core(&folder, command)
    };
    let ours = |line: String| {
        let run = |_| on_one_core(&folder, folder.command(line.split(' ')));
        (0..options.repeats)
            .map(run)
            .collect::<Result<_>>()
            .map(median)
    };
    let masks = [
        ours(format!("mask {MASK} --o mask.mrc --j 1"))?,
        relion(format!(
            "relion_mask_create {MASK} --o their_mask.mrc --j 1"
        ))?,
    ];
    let maps = [
        ours(format!(
            "postprocess {SHARPEN} --mask their_mask.mrc --o map --j 1"
        ))?,
        relion(format!(
            "relion_postprocess {SHARPEN} --mask their_mask.mrc --o ./their_map"
        ))?,
    ];
    // Rounding may decide a voxel that lies at the threshold, which moves the mask's edge there.
    for (name, [ours, theirs], limit) in [("mask", masks, 1e-3), ("map", maps, 1e-4)] {
        let [own, their] =
            [name, &format!("their_{name}")].map(|name| folder.volume(&format!("{name}.mrc")));
        let error = own.error_against(&their);
        ensure!(error < limit, "the {name} is off by {error:.1e}");
        println!(
            "  {name}: {ours:.2} s against {theirs:.2} s, {:.1} times as fast; within {error:.1e}",
            theirs / ours
        );
    }
    println!(
        "  both: {:.1} times as fast",
        (masks[1] + maps[1]) / (masks[0] + maps[0])
    );
    Ok(())
}
