//! A RELION table to write: a copy of the particles' own with some columns changed, or a new one.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use cumirror_fourier::{Optics, Particles, View};

use super::columns::{MadeColumn, Plan, image_column, shown};
use super::translate;
use crate::error::{Error, Fault, Result, ensure};
use crate::star::{Sheet, StarWriter};
use crate::tables::collect::ONLY_IMAGE;
use crate::tables::dialects::{ONE_REFERENCE, find_optics};
use crate::tables::program::Program;
use crate::tables::set::{ParticleSet, Replaced};

/// A RELION table to be written. The closures get a particle's index.
///
/// ```no_run
/// # use cumirror_formats::{ParticleSet, TableWriter};
/// # fn example(set: &ParticleSet, out: std::fs::File) -> cumirror_formats::Result<()> {
/// TableWriter::copy(set)
///     .images(|index| (index as u32, "subtracted.mrcs".as_ref()))
///     .keep_original_names()
///     .without("rlnNormCorrection")
///     .write(std::io::BufWriter::new(out))
/// # }
/// ```
pub struct TableWriter<'a> {
    particles: &'a [View],
    optics: &'a [Optics],
    set: Option<&'a ParticleSet>,
    columns: Vec<MadeColumn<'a>>,
    optics_columns: Vec<MadeColumn<'a>>,
    comments: Vec<String>,
    moved: Vec<(&'a str, &'a str)>,
    dropped: Vec<String>,
    keeps_original_names: bool,
    shifts_pixels: Option<Box<dyn Fn(usize) -> [f32; 2] + 'a>>,
    keeps: Box<dyn Fn(usize) -> bool + 'a>,
}

impl<'a> TableWriter<'a> {
    /// The rows of the set's particles. A RELION table keeps every other column and block.
    /// A stack that RELION would not find from the working directory gets its whole path.
    ///
    /// Another program's is translated, with all that [`ReadOptions::for_copy`] reads.
    ///
    /// [`ReadOptions::for_copy`]: crate::ReadOptions::for_copy
    pub fn copy(set: &'a ParticleSet) -> Self {
        Self {
            set: Some(set),
            ..Self::new(&set.particles, &set.optics)
        }
    }

    /// A table of poses, shifts and optics, and of CTFs if the particles have a voltage.
    pub fn new(particles: &'a [View], optics: &'a [Optics]) -> Self {
        Self {
            particles,
            optics,
            set: None,
            columns: Vec::new(),
            optics_columns: Vec::new(),
            comments: Vec::new(),
            moved: Vec::new(),
            dropped: Vec::new(),
            keeps_original_names: false,
            shifts_pixels: None,
            keeps: Box::new(|_| true),
        }
    }

    /// Adds a line of comment at the top.
    pub fn comment(mut self, text: impl Display) -> Self {
        self.comments.push(text.to_string());
        self
    }

    /// Sets each particle's image: its number from 0, and its stack. A tomographic particle has
    /// the whole stack of its first tilt.
    pub fn images(mut self, image: impl Fn(usize) -> (u32, &'a Path) + 'a) -> Self {
        let names_stacks = self.set.is_some_and(|set| set.tilts.is_some());
        self.columns.push(image_column(move |index| {
            let (number, stack) = image(index);
            let number = if names_stacks { ONLY_IMAGE } else { number };
            (number, stack.as_os_str().as_encoded_bytes())
        }));
        self
    }

    /// Puts the earlier names of the images in `rlnImageOriginalName`.
    pub fn keep_original_names(mut self) -> Self {
        self.keeps_original_names = true;
        self
    }

    /// Sets one of the particles' columns to what another held, which is then left out.
    pub fn move_column(mut self, from: &'a str, to: &'a str) -> Self {
        self.moved.push((from, to));
        self.without(from)
    }

    /// Writes what the optics groups say of their images now, in place of what the table said.
    pub fn image_states(mut self) -> Self {
        let outline = self.set.map_or(&[][..], |set| &set.source.outline);
        let is_there = |label: &str| outline.iter().any(|table| table.has(label));
        (self.optics_columns).extend(translate::image_states(self.optics, is_there));
        self
    }

    /// Sets the shifts, in whichever unit the table has them.
    pub fn shifts_pixels(mut self, shift: impl Fn(usize) -> [f32; 2] + 'a) -> Self {
        self.shifts_pixels = Some(Box::new(shift));
        self
    }

    /// Sets the width of the images. This closure gets the index of an optics group.
    pub fn side(self, side: impl Fn(usize) -> usize + 'a) -> Self {
        self.optics_column("rlnImageSize", side)
    }

    /// Says whether one map has been subtracted from both half sets. If so, they are read as
    /// [`SplitOrigin::OneReference`](crate::SplitOrigin::OneReference).
    pub fn one_reference(self, is_so: bool) -> Self {
        match is_so {
            true => self.optics_column(ONE_REFERENCE, |_| 1),
            false => self.without(ONE_REFERENCE),
        }
    }

    /// Adds or replaces a column of the optics table, or of the particles where there is no such
    /// table. This closure gets the index of an optics group.
    pub fn optics_column<T: Display>(
        mut self,
        label: &str,
        value: impl Fn(usize) -> T + 'a,
    ) -> Self {
        self.optics_columns.push(shown(label, value));
        self
    }

    /// Adds or replaces one of the particles' columns.
    pub fn column<T: Display>(mut self, label: &str, value: impl Fn(usize) -> T + 'a) -> Self {
        self.columns.push(shown(label, value));
        self
    }

    /// Leaves out a column of the particles or of the optics groups, if there is such a one.
    pub fn without(mut self, label: &str) -> Self {
        self.dropped.push(label.to_owned());
        self
    }

    /// Leaves out the particles for which this is false.
    pub fn only(mut self, keeps: impl Fn(usize) -> bool + 'a) -> Self {
        self.keeps = Box::new(keeps);
        self
    }

    /// Writes in small pieces, so `out` should have a buffer.
    pub fn write(&self, out: impl Write) -> Result<()> {
        let groups = self.optics.len();
        ensure!(
            self.particles
                .iter()
                .all(|particle| (particle.optics as usize) < groups),
            "a particle is in none of the {groups} optics groups"
        );
        let mut out = StarWriter::new(out);
        (self.comments.iter()).try_for_each(|comment| out.comment(comment))?;
        match self.set.filter(|set| set.program == Program::Relion) {
            Some(set) => self.write_copy(set, out),
            None => self.write_new(out),
        }
    }

    /// The view that stands for each row.
    fn rows(&self, set: &ParticleSet) -> Result<Vec<usize>> {
        let firsts = Vec::from_iter(set.one_of_each_particle(0..set.particles.len()));
        if let Some(tilts) = &set.tilts {
            let Replaced {
                rotations,
                shifts,
                ctfs,
                weights,
                ..
            } = set.source.replaced;
            ensure!(
                !(rotations || shifts || ctfs || weights || self.shifts_pixels.is_some()),
                Unsupported,
                "a table of tomographic particles has no place for the pose, CTF or weight of a single tilt"
            );
            let mut different = tilts.views.clone();
            different.sort_unstable();
            different.dedup();
            let details = firsts
                .iter()
                .filter_map(|&view| set.source.details.get(view));
            ensure!(
                details.map(|row| usize::from(row.views)).sum::<usize>() <= different.len(),
                Unsupported,
                "a row of tomographic particles stands for all its tilts, so select whole particles to write"
            );
        }
        Ok(Vec::from_iter(
            firsts.into_iter().filter(|&view| (self.keeps)(view)),
        ))
    }

    fn write_copy(&self, set: &ParticleSet, mut out: StarWriter<impl Write>) -> Result<()> {
        let star = set.reopen()?;
        let optics_line = find_optics(&star, set.source.line)?.map(|sheet| sheet.table.line);
        for table in star.tables.iter().filter(|table| !table.labels.is_empty()) {
            let sheet = star.sheet(table)?;
            let mut plan = Plan::copy_of(sheet);
            // Tomographic coordinates mean what their version says, so no mark is added to them.
            let is_marked = optics_line.is_some() && set.tilts.is_none();
            out.set_version(table.version.or(is_marked.then_some(30001)));
            if table.line == set.source.line {
                self.copy_particles(set, sheet, optics_line.is_some(), &mut out)?;
            } else if Some(table.line) == optics_line {
                plan.set(&self.optics_columns);
                self.dropped.iter().for_each(|label| plan.remove(label));
                plan.copy(sheet, &mut out)?;
            } else if table.is_loop() {
                plan.copy(sheet, &mut out)?;
            } else {
                let labels = || table.labels.iter().map(String::as_str);
                sheet.for_each_row(&table.chunks, |row| {
                    out.raw_pairs(&table.block, labels().zip(row.values()))
                })?;
            }
        }
        star.input.check_unchanged()
    }

    fn copy_particles(
        &self,
        set: &ParticleSet,
        sheet: Sheet,
        has_optics: bool,
        out: &mut StarWriter<impl Write>,
    ) -> Result<()> {
        let found = translate::found_images(set);
        let mut changes = translate::replaced_columns(set);
        if let Some(shift) = &self.shifts_pixels {
            let units = translate::ShiftUnits::of(sheet.table, has_optics);
            changes.extend(translate::shifts(set.views(), shift, units));
        }
        for (label, fill) in self
            .optics_columns
            .iter()
            .filter(|(label, _)| !has_optics || sheet.table.has(label))
        {
            let of_group = move |index: usize, text: &mut Vec<u8>| {
                fill(self.particles[index].optics as usize, text)
            };
            changes.push((label.clone(), Box::new(of_group)));
        }
        let mut plan = Plan::copy_of(sheet);
        plan.set(found.as_slice());
        plan.set(&changes);
        self.change(&mut plan);
        let rows = self.rows(set)?;
        let lines = Vec::from_iter(rows.iter().map(|&view| set.particles[view].line));
        plan.start(&sheet.table.block, out)?;
        sheet.for_each_row_on(&lines, |at, row| plan.row(rows[at], row.values(), out))
    }

    /// Makes the caller's changes to the particles' columns.
    fn change<'w>(&'w self, plan: &mut Plan<'w>) {
        if self.keeps_original_names {
            plan.duplicate("rlnImageName", "rlnImageOriginalName");
        }
        self.moved
            .iter()
            .for_each(|(from, to)| plan.duplicate(from, to));
        plan.set(&self.columns);
        self.dropped.iter().for_each(|label| plan.remove(label));
    }

    fn write_new(&self, mut out: StarWriter<impl Write>) -> Result<()> {
        let (particles, optics) = (self.particles, self.optics);
        ensure!(
            optics.iter().all(|optics| optics.mtf.is_none()),
            Unsupported,
            "MTF curves cannot be written into a new table"
        );
        // Another program's table would lose in translation what is suspicious about it.
        if let Some(suspicion) = self.set.and_then(|set| set.source.suspicions.first()) {
            return Err(Error::from(Fault::Suspect(suspicion.clone())));
        }
        ensure!(
            optics.iter().all(|optics| optics.side > 0),
            "neither the table nor a stack gives the images' width"
        );
        ensure!(
            particles
                .iter()
                .all(|view| translate::has_ctf(view)
                    || !optics[view.optics as usize].contrast_inverted),
            Unsupported,
            "a STAR table says that images have the opposite contrast (blob/sign) through their CTF, and these have none"
        );
        let columns = translate::optics(particles, optics, self.set);
        let mut plan = Plan::default();
        plan.set(&columns);
        plan.set(&self.optics_columns);
        plan.write("optics", 0..optics.len(), &mut out)?;

        let own_shift = |index: usize| particles[index].shift_pixels;
        let mut columns = translate::particles(particles, optics, self.set);
        columns.extend(translate::shifts(
            Particles::new(particles, optics),
            self.shifts_pixels.as_deref().unwrap_or(&own_shift),
            translate::ShiftUnits::ANGSTROM,
        ));
        let mut plan = Plan::default();
        plan.set(&columns);
        self.change(&mut plan);
        plan.write(
            "particles",
            (0..particles.len()).filter(|&index| (self.keeps)(index)),
            &mut out,
        )
    }
}
