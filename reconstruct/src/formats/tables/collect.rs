//! Gathers entries, in table order, into particles that share stacks and optics groups.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc::sync_channel};

use anyhow::{Context, Result, anyhow, ensure};
use foldhash::HashMap;
use rayon::prelude::*;

use super::ReadOptions;
use super::entry::{Entry, OpticsKey, Verdict};
use crate::formats::files::room_for;
use crate::formats::limits::MAX_OPTICS_GROUPS;
use crate::formats::star::NotFinite;
use crate::particles::{LeftOut, Optics, Particle, Program};

/// More threads than this would only wait for their turn with the collector.
const MAX_THREADS: usize = 8;

/// In `Particle::image` until the stacks are open: the row names a file and no image in it.
pub const ONLY_IMAGE: u32 = u32::MAX;
/// In `Particle::half` until the half sets are made: the table has none for this row.
pub const NO_HALF: u8 = u8::MAX;

/// The rows of one part of a table, each with its line.
pub type Rows<'t> = Vec<(u32, Result<Verdict<'t>>)>;

/// An optics group whose stacks have not been seen yet.
#[derive(Clone)]
pub struct Group {
    /// Its side and pixel size are not filled in.
    pub optics: Optics,
    /// The side that the table claims.
    pub side: Option<usize>,
    pub pixel_size_angstrom: Option<f64>,
    /// A key leads here, so another key needs a group of its own.
    is_taken: bool,
}

impl Group {
    pub fn new(optics: Optics, side: Option<usize>, pixel_size_angstrom: Option<f64>) -> Self {
        Self {
            optics,
            side,
            pixel_size_angstrom,
            is_taken: false,
        }
    }
}

/// A table's contents so far.
pub struct Collector<'a> {
    pub table: &'a Path,
    pub program: Program,
    pub options: &'a ReadOptions,
    pub rows: usize,
    pub particles: Vec<Particle>,
    /// For each particle, if half sets are wanted and the table says who belongs together.
    pub kin: Vec<u64>,
    pub groups: Vec<Group>,
    /// Each name with its index among the stacks.
    pub stack_names: HashMap<Box<[u8]>, u32>,
    pub side_files: Vec<PathBuf>,
    pub left_out: LeftOut,
    pub notices: Vec<String>,
    /// Notices to give only if they are true of a row in use. See [`Entry::remarks`].
    pub remarks: Vec<String>,
    pub true_remarks: u32,
    pub negative_weights: usize,
    group_of: HashMap<OpticsKey, u32>,
    last_group: Option<(OpticsKey, u32)>,
}

impl<'a> Collector<'a> {
    pub fn new(
        table: &'a Path,
        program: Program,
        rows: usize,
        options: &'a ReadOptions,
    ) -> Result<Self> {
        let shown = table.display();
        ensure!(rows > 0, "{shown}: the particle table has no rows");
        let room = rows.min(options.first.unwrap_or(usize::MAX));
        let particles = room_for(room, "rows")
            .map_err(|error| anyhow!("{shown}: {error}; --first reads fewer"))?;
        Ok(Self {
            table,
            program,
            options,
            rows,
            particles,
            kin: Vec::new(),
            groups: Vec::new(),
            stack_names: HashMap::default(),
            side_files: Vec::new(),
            left_out: LeftOut::default(),
            notices: Vec::new(),
            remarks: Vec::new(),
            true_remarks: 0,
            negative_weights: 0,
            group_of: HashMap::default(),
            last_group: None,
        })
    }

    /// Registers a remark, and returns the bit that a row sets when it applies.
    pub fn remark(&mut self, notice: String) -> u32 {
        self.remarks.push(notice);
        1 << (self.remarks.len() - 1)
    }

    /// Reads a table's parts in parallel, and takes their rows in order.
    ///
    /// `read` loads a part into a reused buffer, which its rows may borrow from. The collector
    /// itself is passed like a baton from each part's thread to the next one's. A thread that
    /// fails, or finds that no more rows are wanted, drops it, and that stops the others.
    pub fn take_parts<Part: Sync, Buffer: Default>(
        &mut self,
        parts: &[Part],
        read: impl for<'t> Fn(&Part, &'t mut Buffer) -> Result<Rows<'t>> + Sync,
    ) -> Result<()> {
        let (start, first_turn) = sync_channel(1);
        let _ = start.send(self);
        let queue = Mutex::new((parts.iter(), first_turn));
        let next_part = || {
            let (parts, last_turn) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            let part = parts.next()?;
            let (pass_on, next_turn) = sync_channel(1);
            Some((part, std::mem::replace(last_turn, next_turn), pass_on))
        };
        let threads = rayon::current_num_threads().min(MAX_THREADS);
        (0..threads).into_par_iter().try_for_each(|_| {
            let mut buffer = Buffer::default();
            while let Some((part, turn, pass_on)) = next_part() {
                let rows = read(part, &mut buffer);
                let Ok(collector) = turn.recv() else { break };
                if collector.take(rows?)?.is_break() {
                    break;
                }
                let _ = pass_on.send(collector);
            }
            Ok(())
        })
    }

    fn take(&mut self, rows: Rows) -> Result<ControlFlow<()>> {
        let (program, table) = (self.program, self.table);
        for (line, verdict) in rows {
            if Some(self.particles.len()) == self.options.first {
                let seen = self.particles.len() + self.left_out.total();
                self.left_out.beyond_first = self.rows.saturating_sub(seen);
                return Ok(ControlFlow::Break(()));
            }
            self.sort(line, verdict)
                .with_context(|| program.place(table, line))?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn sort(&mut self, line: u32, verdict: Result<Verdict>) -> Result<()> {
        match verdict {
            Ok(Verdict::Use(entry)) => self.push(line, &entry)?,
            Ok(Verdict::Unselected) => self.left_out.unselected += 1,
            Ok(Verdict::Disabled) => self.left_out.disabled += 1,
            Err(error) if !error.is::<NotFinite>() => return Err(error),
            Err(_) if self.options.skip_bad => self.left_out.bad += 1,
            Err(error) => return Err(anyhow!("{error:#}; --skip-bad leaves such particles out")),
        }
        Ok(())
    }

    fn push(&mut self, line: u32, entry: &Entry) -> Result<()> {
        entry.check()?;
        let stack = match self.stack_names.get(&*entry.stack_name) {
            Some(&stack) => stack,
            None => {
                let stack = self.stack_names.len() as u32;
                self.stack_names.insert((*entry.stack_name).into(), stack);
                stack
            }
        };
        let optics = self.group(entry.optics)?;
        self.true_remarks |= entry.remarks;
        self.negative_weights += usize::from(entry.weight < 0.0);
        self.kin.extend(entry.kin);
        let mut particle = Particle::new(entry.image.unwrap_or(ONLY_IMAGE), entry.rotation);
        particle.stack = stack;
        particle.optics = optics;
        particle.line = line;
        particle.shift_pixels = entry.shift_pixels;
        particle.ctf = entry.ctf.unwrap_or_default();
        particle.weight = entry.weight.max(0.0);
        particle.half = entry.half.unwrap_or(NO_HALF);
        self.particles.push(particle);
        Ok(())
    }

    /// The index of a key's group, which is made if need be.
    pub fn group(&mut self, key: OpticsKey) -> Result<u32> {
        let known = self
            .last_group
            .filter(|(last, _)| *last == key)
            .map(|(_, index)| index);
        let index = match known.or_else(|| self.group_of.get(&key).copied()) {
            Some(index) => index,
            None => self.add_group(key)?,
        };
        self.last_group = Some((key, index));
        Ok(index)
    }

    fn add_group(&mut self, key: OpticsKey) -> Result<u32> {
        let index = match key.listed.map(|listed| listed as usize) {
            Some(listed) if !self.groups[listed].is_taken => listed,
            listed => {
                ensure!(
                    self.groups.len() < MAX_OPTICS_GROUPS,
                    "the rows differ so often in pixel size or beam tilt that they make more optics groups than the limit of {MAX_OPTICS_GROUPS}"
                );
                self.groups.push(match listed {
                    Some(listed) => self.groups[listed].clone(),
                    None => Group::new(
                        Optics::ideal(0, 0.0),
                        key.side.map(|side| side as usize),
                        None,
                    ),
                });
                self.groups.len() - 1
            }
        };
        let group = &mut self.groups[index];
        group.is_taken = true;
        group.pixel_size_angstrom = key.pixel_size_angstrom;
        group.optics.beam_tilt = key.beam_tilt;
        self.group_of.insert(key, index as u32);
        Ok(index as u32)
    }
}
