//! Gathers entries, in table order, into particles that share stacks and optics groups.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc::sync_channel};

use cumirror_fourier::{Optics, View};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, OpticsKey, ParsedRow, Tags};
use super::labels::Labels;
use super::options::{Label, ReadOptions};
use super::program::Program;
use super::relatives::Relatives;
use super::tilts::{Pick, Tomography};
use crate::error::{At, Fault, Result, ensure};
use crate::files::{Stamp, try_with_capacity};
use crate::limits::{MAX_LABELS, MAX_OPTICS_GROUPS};
use crate::notice::Notice;
use crate::setting::Setting;
use crate::suspicion::Suspicion;

/// More threads than this would only wait for their turn with the collector.
const MAX_THREADS: usize = 8;

/// In `View::image` until the stacks are open: the row names a file and no image in it.
pub const ONLY_IMAGE: u32 = u32::MAX;

/// How many rows have each value of a column. Values after the first [`MAX_LABELS`] are missed.
#[derive(Default)]
pub struct ValueCounts(pub BTreeMap<i32, usize>);

impl ValueCounts {
    fn add(&mut self, value: Option<i32>) {
        if let Some(value) =
            value.filter(|value| self.0.len() < MAX_LABELS || self.0.contains_key(value))
        {
            *self.0.entry(value).or_default() += 1;
        }
    }
}

/// How many of a table's rows are not among the particles, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// In another subset or class, or not among the rows asked for.
    pub unselected: usize,
    /// Switched off in the table, or with no tilt in use.
    pub disabled: usize,
    /// Holding a NaN or infinite number, where those are to be skipped.
    pub bad: usize,
    /// After the last of the first particles that were asked for.
    pub beyond_first: usize,
    /// Near the edge of every tilt image, or beyond it.
    pub outside: usize,
}

impl LeftOut {
    /// The rows that were left out for any reason.
    pub fn total(&self) -> usize {
        self.unselected + self.disabled + self.bad + self.beyond_first + self.outside
    }
}

/// A notice or a suspicion that is given only if it turns out to be true of a row in use.
#[derive(PartialEq)]
pub enum Remark {
    Notice(Notice),
    Suspicion(Suspicion),
}

/// The rows of one part of a table, each with its line.
pub type Rows<'t> = Vec<(u32, Result<ParsedRow<'t>>)>;

/// An optics group whose stacks have not been seen yet.
#[derive(Clone)]
pub struct Group {
    /// The group's optics, whose side and pixel size are not filled in yet.
    pub optics: Optics,
    /// The side that the table claims.
    pub side: Option<usize>,
    pub pixel_size_angstrom: Option<f64>,
    /// Its row in the optics table, if there is one.
    pub listed: Option<u32>,
    /// An `OpticsKey` already leads to this group, so another key needs a group of its own.
    is_taken: bool,
}

impl Group {
    pub fn new(optics: Optics, side: Option<usize>, pixel_size_angstrom: Option<f64>) -> Self {
        Self {
            optics,
            side,
            pixel_size_angstrom,
            listed: None,
            is_taken: false,
        }
    }
}

/// A table's contents so far.
pub struct Collector<'a> {
    pub table: &'a Path,
    pub program: Program,
    pub options: &'a ReadOptions,
    pub stamp: Stamp,
    /// Where the particles' table starts in a STAR file.
    pub line: u32,
    pub table_rows: usize,
    pub particles: Vec<View>,
    pub rows: Vec<u32>,
    /// Each particle's half set and class, if half sets or a copy are wanted.
    pub tags: Vec<Tags>,
    /// The keys that relate each particle to others, if half sets are wanted.
    pub relatives: Vec<Relatives>,
    /// Each particle's place in its tomogram, if the particles are tomographic.
    pub picks: Vec<Pick>,
    pub tomography: Option<Tomography>,
    /// The counts are over all rows, selected or not.
    pub halves: ValueCounts,
    pub classes: ValueCounts,
    pub labels: Labels,
    /// The table says that its images are volumes.
    pub claims_volumes: bool,
    /// The table gives the pixel size of its micrographs alone.
    pub has_micrographs_pixel_size: bool,
    pub dihedral_axis_on_y: bool,
    /// One map was subtracted from both half sets.
    pub has_one_reference: bool,
    pub groups: Vec<Group>,
    /// Each name with its index among the stacks.
    pub stack_names: HashMap<Box<[u8]>, u32>,
    pub side_files: Vec<PathBuf>,
    pub left_out: LeftOut,
    pub notices: Vec<Notice>,
    pub suspicions: Vec<Suspicion>,
    /// See [`Entry::remarks`].
    pub remarks: Vec<Remark>,
    pub true_remarks: u32,
    pub negative_weights: usize,
    /// The rows that the options list, sorted.
    wanted_rows: Option<Vec<u32>>,
    next_row: u32,
    group_of: HashMap<OpticsKey, u32>,
    last_group: Option<(OpticsKey, u32)>,
}

impl<'a> Collector<'a> {
    pub fn new(
        table: &'a Path,
        stamp: Stamp,
        program: Program,
        rows: usize,
        options: &'a ReadOptions,
    ) -> Result<Self> {
        let shown = table.display();
        ensure!(rows > 0, "{shown}: the particle table has no rows");
        let room = rows.min(options.first.unwrap_or(usize::MAX));
        let particles = try_with_capacity(room, "rows").map_err(|mut error| {
            if let Fault::OutOfMemory { can_read_fewer, .. } = error.fault_mut() {
                *can_read_fewer = true;
            }
            error.at(table)
        })?;
        Ok(Self {
            table,
            program,
            options,
            stamp,
            line: 0,
            table_rows: rows,
            particles,
            rows: Vec::new(),
            tags: Vec::new(),
            picks: Vec::new(),
            tomography: None,
            halves: ValueCounts::default(),
            classes: ValueCounts::default(),
            labels: Labels::default(),
            claims_volumes: false,
            has_micrographs_pixel_size: false,
            dihedral_axis_on_y: program == Program::CryoSparc,
            has_one_reference: false,
            wanted_rows: wanted_rows(options, rows).at(|| table)?,
            next_row: 0,
            relatives: Vec::new(),
            groups: Vec::new(),
            stack_names: HashMap::default(),
            side_files: Vec::new(),
            left_out: LeftOut::default(),
            notices: Vec::new(),
            suspicions: Vec::new(),
            remarks: Vec::new(),
            true_remarks: 0,
            negative_weights: 0,
            group_of: HashMap::default(),
            last_group: None,
        })
    }

    /// Registers a notice, and returns the bit that a row sets when it applies.
    pub fn remark(&mut self, notice: Notice) -> u32 {
        self.register(Remark::Notice(notice))
    }

    /// Like [`Self::remark`], for what would make the result wrong.
    pub fn suspect(&mut self, suspicion: Suspicion) -> u32 {
        self.register(Remark::Suspicion(suspicion))
    }

    fn register(&mut self, remark: Remark) -> u32 {
        let known = self.remarks.iter().position(|other| *other == remark);
        1 << known.unwrap_or_else(|| {
            self.remarks.push(remark);
            self.remarks.len() - 1
        })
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
        for (line, parse_row) in rows {
            let row = self.next_row;
            self.next_row += 1;
            let tags = match &parse_row {
                Ok(ParsedRow::Use(Entry { tags, .. }) | ParsedRow::Unselected(tags)) => *tags,
                _ => Tags::default(),
            };
            if Some(self.particles.len()) == self.options.first {
                let beyond = &mut self.left_out.beyond_first;
                *beyond = self.table_rows.saturating_sub(row as usize).max(*beyond);
                // A table that is sorted by half shows its second one only later.
                if !self.options.halves || self.halves.0.len() != 1 {
                    return Ok(ControlFlow::Break(()));
                }
            } else if (self.wanted_rows.as_ref())
                .is_some_and(|wanted| wanted.binary_search(&row).is_err())
            {
                self.left_out.unselected += 1;
            } else {
                self.sort(line, row, parse_row)
                    .at(|| program.place(table, line))?;
            }
            self.halves.add(tags.half);
            self.classes.add(tags.class);
        }
        Ok(ControlFlow::Continue(()))
    }

    fn sort(&mut self, line: u32, row: u32, parse_row: Result<ParsedRow>) -> Result<()> {
        match parse_row {
            Ok(ParsedRow::Use(entry)) => self.push(line, row, entry)?,
            Ok(ParsedRow::Unselected(_)) => self.left_out.unselected += 1,
            Ok(ParsedRow::Disabled) => self.left_out.disabled += 1,
            Err(mut error) => {
                let Fault::NotFinite { can_be_skipped, .. } = error.fault_mut() else {
                    return Err(error);
                };
                *can_be_skipped = true;
                if !self.options.skip_bad {
                    return Err(error);
                }
                self.left_out.bad += 1;
            }
        }
        Ok(())
    }

    fn push(&mut self, line: u32, row: u32, entry: Entry) -> Result<()> {
        let options = self.options;
        ensure!(
            !entry.stack_name.is_empty() || options.without_images.is_some() || options.is_opening,
            "the image has no file name"
        );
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
        self.rows.push(row);
        self.relatives
            .extend(options.halves.then_some(entry.relatives));
        self.tags
            .extend((options.halves || options.for_copy).then_some(entry.tags));
        let mut particle = View::new(entry.image.unwrap_or(ONLY_IMAGE), entry.rotation);
        particle.stack = stack;
        particle.optics = optics;
        particle.line = line;
        particle.shift_pixels = entry.shift_pixels;
        particle.ctf = entry.ctf.unwrap_or_default();
        particle.weight = entry.weight.max(0.0);
        let label = match &options.label {
            Some(Label::Rows(labels)) => labels.get(row as usize).map(String::as_bytes),
            _ => entry.label.as_deref(),
        };
        if let Some(label) = label {
            particle.group = self.labels.index_of(label)?;
        }
        self.particles.push(particle);
        self.picks.extend(entry.pick.map(|pick| *pick));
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
                    OverLimit,
                    "the rows differ so often in pixel size, magnification or beam tilt that they make more optics groups than the limit of {MAX_OPTICS_GROUPS}"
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
        group.optics.premultiplied = key.state.premultiplied;
        group.optics.phase_flipped = key.state.phase_flipped;
        group.optics.ctf_corrected = key.state.ctf_corrected;
        group.optics.contrast_inverted = key.state.contrast_inverted;
        if let Some(magnification) = key.magnification {
            group.optics.magnification = magnification;
        }
        self.group_of.insert(key, index as u32);
        Ok(index as u32)
    }
}

/// Checks the options against the table's length, and returns the rows that they list, sorted.
pub fn wanted_rows(options: &ReadOptions, table_rows: usize) -> Result<Option<Vec<u32>>> {
    let refuse = |setting, problem| Err(Fault::Setting { setting, problem }.into());
    if options.first == Some(0) {
        return refuse(Setting::First, "is 0, which leaves no particle".into());
    }
    if let Some(Label::Rows(labels)) = &options.label
        && labels.len() != table_rows
    {
        return refuse(
            Setting::Label,
            format!(
                "gives {} labels, but the table has {table_rows} rows",
                labels.len()
            ),
        );
    }
    let Some(mut rows) = options.rows.clone() else {
        return Ok(None);
    };
    rows.sort_unstable();
    match (rows.last(), rows.windows(2).find(|pair| pair[0] == pair[1])) {
        (None, _) => refuse(Setting::Rows, "lists no row".into()),
        (Some(&last), _) if last as usize >= table_rows => refuse(
            Setting::Rows,
            format!(
                "lists row {last}, but the table's {table_rows} rows are numbered from 0 to {}",
                table_rows - 1
            ),
        ),
        (_, Some(pair)) => refuse(Setting::Rows, format!("lists row {} twice", pair[0])),
        _ => Ok(Some(rows)),
    }
}
