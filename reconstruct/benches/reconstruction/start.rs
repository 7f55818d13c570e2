//! The time of a job that is nearly all set-up.

use std::process::Command;

use anyhow::Result;
use cumirror::Context;
use cumirror_kernels::{Cufft, FftKind, FftPlan};

use crate::Options;
use crate::data::{DISTINCT, Set, Table};
use crate::runs::{Case, Run};

const PARTICLES: usize = 10;

/// All that the baseline's process does.
pub fn least(side: usize) -> Result<()> {
    let context = Context::cuda(0)?;
    let (cufft, stream) = (
        Cufft::load(context.device(), &Default::default())?,
        context.stream()?,
    );
    FftPlan::new(cufft, &stream, FftKind::Forward, 2, side, PARTICLES)?;
    Ok(())
}

pub fn run(options: &Options) -> Result<()> {
    println!("\n{PARTICLES} particles, whole process, beside a context and one cuFFT plan");
    for side in [64, 256] {
        let set = Set::new(side, false, 0.0)?;
        let case = Case::new(
            &set,
            DISTINCT,
            Table::Plain,
            &format!("--first {PARTICLES}"),
        )?;
        let (mut ours, mut least, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..options.repeats {
            let mut command = Command::new(std::env::current_exe()?);
            command.args(["--only-start", &side.to_string()]);
            least.push(Run::of(command)?);
            ours.push(case.run("--device 0", None)?);
            if let Some(program) = &options.beside {
                theirs.push(case.run_by(program, "--device 0")?);
            }
        }
        let (ours, least) = (Run::median(ours), Run::median(least).seconds);
        println!(
            "  box {side}: {:.3} s against {least:.3} s, {:.3} s more (target: 0.05) ({})",
            ours.seconds,
            ours.seconds - least,
            ours.stages()
        );
        if !theirs.is_empty() {
            println!("  (the other build: {:.3} s)", Run::median(theirs).seconds);
        }
    }
    Ok(())
}
