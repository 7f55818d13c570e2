//! The program on a GPU: padding 2, CTF on.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use cumirror::Context;

use crate::data::{IMAGES_PER_STACK, Set, Table};
use crate::runs::{Case, Run};
use crate::{Options, Section, ceiling, forward, insertion, many, tilts};

/// The rows of a sustained run at box 256: 2,000 stacks.
const ROWS: usize = 200_000;

pub struct Bench<'a> {
    options: &'a Options,
    context: Context,
    usual: OnceLock<Set>,
}

impl<'a> Bench<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let context = Context::cuda(0)?;
        println!("{}", context.device().name);
        Ok(Self {
            options,
            context,
            usual: OnceLock::new(),
        })
    }

    pub fn run(&self, section: Section) -> Result<()> {
        match section {
            Section::Insertion => insertion::run(&self.context, self.options.peer.as_deref()),
            Section::Streaming => self.streaming(),
            Section::Options => self.options(),
            Section::Methods => self.methods(),
            Section::Rows => self.rows(),
            Section::Crowded => crate::crowded::run(&self.context),
            Section::Start => crate::start::run(self.options),
            Section::TiltStacks => tilts::stacks(&self.context, self.options),
            Section::WholeSeries => tilts::whole_series(self.options),
            Section::Cold => self.cold(),
            Section::Classes => many::classes(self.usual()?, self.options),
            Section::Reslog => many::reslog(self.usual()?, self.options),
            Section::Forward => forward::to_ram_disk(self.options),
            Section::Locres => crate::resolution::on_gpu(self.options),
            Section::Threads
            | Section::Passes
            | Section::Relion
            | Section::Deposit
            | Section::RelionLocres
            | Section::RelionProject => {
                unreachable!("these run on the CPU")
            }
        }
    }

    fn set(&self, side: usize, half_floats: bool) -> Result<Set> {
        Set::new(side, half_floats, self.options.gigabytes)
    }

    /// Box 256, float32.
    fn usual(&self) -> Result<&Set> {
        if let Some(set) = self.usual.get() {
            return Ok(set);
        }
        let set = self.set(256, false)?;
        Ok(self.usual.get_or_init(|| set))
    }

    fn time(&self, case: &Case<'_>) -> Result<Run> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..self.options.repeats {
            ours.push(case.run("--device 0", None)?);
            if let Some(program) = &self.options.beside {
                theirs.push(case.run_by(program, "--device 0")?);
            }
        }
        let ours = Run::median(ours);
        if !theirs.is_empty() {
            let theirs = Run::median(theirs);
            println!(
                "  (the next takes {:.2} s; the other build {:.2} s, at {:.0} a second)",
                ours.seconds,
                theirs.seconds,
                theirs.rate()
            );
        }
        Ok(ours)
    }

    fn streaming(&self) -> Result<()> {
        println!(
            "\nSustained particles a second, against the file-to-device ceiling (target: 92%)"
        );
        let measure = |set: &Set, rows, name| -> Result<f64> {
            let case = Case::new(set, rows, Table::Plain, "")?;
            let (ceiling, slot_mebibytes) =
                ceiling::file_to_device(&self.context, set, rows / 2, self.options.repeats)?;
            let rate = self.time(&case)?.rate();
            println!(
                "  box {} {name}: {rate:.0}, {:.0}% of {ceiling:.0} ({:.1} GB/s, in slots of {slot_mebibytes} MiB)",
                set.side,
                100.0 * rate / ceiling,
                ceiling * set.image_bytes as f64 / 1e9
            );
            Ok(rate)
        };
        let single = measure(self.usual()?, ROWS, "float32")?;
        let half = measure(&self.set(256, true)?, 2 * ROWS, "float16")?;
        println!("  float16 is {:.2} times float32", half / single);
        measure(&self.set(128, false)?, 4 * ROWS, "float32")?;
        measure(&self.set(512, false)?, ROWS / 4, "float32").map(drop)
    }

    fn options(&self) -> Result<()> {
        println!(
            "\nBox 256, {ROWS} particles in {} stacks",
            ROWS / IMAGES_PER_STACK
        );
        let set = self.usual()?;
        let plain = Case::new(set, ROWS, Table::Plain, "")?;
        let same_map = |rows, kind, flags| {
            Case::with_reference(set, rows, kind, flags, plain.reference.clone())
        };
        let plain_rate = self.time(&plain)?.rate();
        println!("  plain: {plain_rate:.0} a second");
        for (name, case) in [
            ("rows shuffled", same_map(ROWS, Table::Shuffled, "")?),
            ("--halves", same_map(ROWS, Table::Plain, "--halves")?),
            ("aberrations", Case::new(set, ROWS, Table::Aberrated, "")?),
        ] {
            let run = self.time(&case)?;
            let (rate, seconds) = (run.rate(), run.seconds);
            println!(
                "  {name}: {rate:.0}, {:.0}% of plain; {seconds:.2} s in all",
                100.0 * rate / plain_rate
            );
        }
        println!("Whole process, 100000 particles");
        for (name, case) in [
            ("C1", same_map(100_000, Table::Plain, "")?),
            ("I", Case::new(set, 100_000, Table::Plain, "--sym I")?),
        ] {
            let run = self.time(&case)?;
            println!("  {name}: {:.2} s ({})", run.seconds, run.stages());
        }
        Ok(())
    }

    fn methods(&self) -> Result<()> {
        println!("\nSustained particles a second, box 256");
        for (method, rows) in [
            ("trilinear", ROWS / 2),
            ("blob", ROWS / 2),
            ("blob --blob_r 4", ROWS / 20),
            ("fast", ROWS / 2),
        ] {
            let case = Case::new(
                self.usual()?,
                rows,
                Table::Plain,
                &format!("--method {method}"),
            )?;
            println!("  {method}: {:.0}", self.time(&case)?.rate());
        }
        Ok(())
    }

    fn rows(&self) -> Result<()> {
        println!("\nRows and memory, box 256");
        let set = self.usual()?;
        let fewer = Case::new(set, 100_000, Table::Plain, "")?;
        let more = Case::with_reference(set, 1_000_000, Table::Plain, "", fewer.reference.clone())?;
        let (fewer, more) = (
            self.watch_memory("100000 rows", &fewer)?,
            self.watch_memory("1000000 rows", &more)?,
        );
        println!(
            "  {:.0} bytes for each further row",
            (more.peak_bytes - fewer.peak_bytes) / 900_000.0
        );
        // cuFFT needs a work area only where the side is no power of two.
        let set = Set::new(360, false, 0.0)?;
        let case = Case::new(&set, 20_000, Table::Plain, "")?;
        self.watch_memory("box 360, 20000 rows", &case).map(drop)
    }

    /// Runs a case once, and prints its time and its peaks beside the program's estimates.
    fn watch_memory(&self, name: &str, case: &Case<'_>) -> Result<Run> {
        let free = || self.context.memory().map(|memory| memory.free_bytes);
        let (before, done) = (free()?, AtomicBool::new(false));
        let (run, least) = std::thread::scope(|scope| {
            let watcher = scope.spawn(|| -> Result<usize> {
                let mut least = before;
                while !done.load(Ordering::Relaxed) {
                    least = least.min(free()?);
                    std::thread::sleep(Duration::from_millis(2));
                }
                Ok(least)
            });
            let run = case.run("--device 0", None);
            done.store(true, Ordering::Relaxed);
            (run, watcher.join().unwrap())
        });
        let run = run?;
        println!(
            "  {name}: {:.2} s, {:.0} a second; host {:.0} MB, estimated {:.0}; device {:.0} MB, estimated {:.0} ({})",
            run.seconds,
            run.rate(),
            run.peak_bytes / 1e6,
            run.number_after("host memory estimate: ") / 1e6,
            (before - least?) as f64 / 1e6,
            run.number_after("device memory estimate: ") / 1e6,
            run.stages(),
        );
        Ok(run)
    }

    fn cold(&self) -> Result<()> {
        let set = self.usual()?;
        let rows = set.files * IMAGES_PER_STACK;
        let (case, stacks) = (
            Case::new(set, rows, Table::Shuffled, "")?,
            set.stacks(rows)?,
        );
        let gigabytes = (rows * set.image_bytes) as f64 / 1e9;
        ceiling::evict(&stacks)?;
        let sequential = gigabytes / ceiling::sequential_read(&stacks)?;
        ceiling::evict(&stacks)?;
        let run = case.run("--device 0", None)?;
        // Readers start during the set-up, and here that is a fair part of the reading.
        let ours = gigabytes
            / (run.number_after("stage set-up: ") + run.number_after("stage streaming: "));
        println!(
            "\nCold cache, {gigabytes:.1} GB, rows shuffled: {ours:.2} GB/s; a sequential read: {sequential:.2} GB/s"
        );
        Ok(())
    }
}
