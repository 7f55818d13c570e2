//! STAR files, in RELION's and Xmipp's dialects.
//!
//! A file is never held in memory. One quick pass outlines its tables and cuts their rows into
//! chunks; the chunks can then be read and parsed in any order, on any thread.

mod outline;
mod row;
mod table;
mod writer;

use std::path::Path;

use foldhash::HashMap;

use crate::error::{At, Error, Fault, Need, Place, Position, Result, bail, ensure, fault};
use crate::limits::{MAX_BLOCKS_BYTES, MAX_HEADER_BYTES};

use super::files::Input;
pub use row::{Column, Row, finite};
pub use table::{Chunk, Table};
pub use writer::StarWriter;

/// An outlined STAR file.
pub struct Star {
    pub input: Input,
    pub tables: Vec<Table>,
}

/// One table of a file, ready to be read.
#[derive(Clone, Copy)]
pub struct Sheet<'a> {
    input: &'a Input,
    pub table: &'a Table,
}

impl Star {
    pub fn open(path: &Path) -> Result<Self> {
        Self::outline(Input::open(path)?)
    }

    pub fn outline(input: Input) -> Result<Self> {
        let tables = outline::outline(&input, MAX_HEADER_BYTES)?;
        Ok(Self { input, tables })
    }

    /// Like [`Self::open`], with room for a block for each tomogram or particle.
    pub fn open_with_many_blocks(path: &Path) -> Result<Self> {
        let input = Input::open(path)?;
        let tables = outline::outline(&input, MAX_BLOCKS_BYTES)?;
        Ok(Self { input, tables })
    }

    /// Each wanted table's index by the name of its block, or `None` for a name that two have.
    pub fn blocks(&self, is_wanted: impl Fn(&Table) -> bool) -> HashMap<String, Option<usize>> {
        let mut blocks = HashMap::default();
        let tables = self.tables.iter().enumerate();
        for (index, table) in tables.filter(|(_, table)| is_wanted(table)) {
            (blocks.entry(table.block.clone()))
                .and_modify(|place| *place = None)
                .or_insert(Some(index));
        }
        blocks
    }

    pub fn path(&self) -> &Path {
        &self.input.path
    }

    /// Opens one of this file's tables for reading.
    pub fn sheet<'a>(&'a self, table: &'a Table) -> Result<Sheet<'a>> {
        let input = &self.input;
        let sheet = Sheet { input, table };
        if let Some((line, cause)) = &table.fault {
            return Err(fault!("{cause}").at(sheet.place(*line)));
        }
        Ok(sheet)
    }

    /// The tables of one block, or else all.
    pub fn tables_in(&self, block: Option<&str>) -> Result<impl Iterator<Item = &Table>> {
        let is_in =
            move |table: &&Table| block.is_none_or(|name| table.block.eq_ignore_ascii_case(name));
        if let Some(name) = block.filter(|_| !self.tables.iter().any(|table| is_in(&table))) {
            let mut names: Vec<_> = self
                .tables
                .iter()
                .take(20)
                .map(|table| table.block.as_str())
                .collect();
            names.dedup();
            let names = names.join(", data_");
            bail!(
                "{}: there is no block data_{name}; there is data_{names}",
                self.path().display()
            );
        }
        Ok(self.tables.iter().filter(is_in))
    }

    /// The first table that has the column `label`.
    pub fn sheet_with(&self, label: &str) -> Result<Sheet<'_>> {
        self.sheet_in(None, label)
    }

    /// Like [`Self::sheet_with`], within one block if that is named.
    pub fn sheet_in(&self, block: Option<&str>, label: &str) -> Result<Sheet<'_>> {
        let table = self.tables_in(block)?.find(|table| table.has(label));
        self.sheet(table.ok_or_else(|| missing_column(self.path(), label))?)
    }
}

fn missing_column(path: &Path, label: &str) -> Error {
    fault!("there is no {label} column").at(path)
}

impl<'a> Sheet<'a> {
    pub fn path(&self) -> &'a Path {
        &self.input.path
    }

    pub fn place(&self, line: u32) -> Place {
        Position::Line(line).of(self.path())
    }

    /// Finds a column, in any letter case.
    pub fn column(&self, label: &'static str) -> Result<Option<Column>> {
        let labels = self.table.labels.iter().enumerate();
        let mut found = labels.filter(|(_, other)| other.eq_ignore_ascii_case(label));
        let column = found.next().map(|(index, _)| Column { index, label });
        ensure!(
            found.next().is_none(),
            "{}: the table has two {label} columns",
            self.place(self.table.line)
        );
        Ok(column)
    }

    pub fn required(&self, label: &'static str) -> Result<Column> {
        self.column(label)?
            .ok_or_else(|| missing_column(self.path(), label))
    }

    /// Finds columns that make sense only together.
    pub fn all_or_none<const N: usize>(
        &self,
        labels: [&'static str; N],
    ) -> Result<Option<[Column; N]>> {
        if !labels.iter().any(|label| self.table.has(label)) {
            return Ok(None);
        }
        let columns: Result<Vec<_>> = labels.iter().map(|label| self.required(label)).collect();
        Ok(columns?.try_into().ok())
    }

    /// Finds a column, or says what needs it.
    pub fn needed(&self, label: &'static str, need: Need) -> Result<Column> {
        let column = label.to_owned();
        let missing = || Error::from(Fault::MissingColumn { column, need }).at(self.path());
        self.column(label)?.ok_or_else(missing)
    }

    /// Reads a chunk's text, for [`Self::parse`].
    pub fn load(&self, chunk: &Chunk, text: &mut Vec<u8>) -> Result<()> {
        if !self.table.is_loop() {
            text.clone_from(&self.table.single_row);
            return Ok(());
        }
        text.resize(chunk.bytes, 0);
        self.input.read_at(chunk.offset, text)
    }

    /// Calls `visit` with each line number and its row, or the reason why the line is no row.
    pub fn parse<'t>(
        &self,
        chunk: &Chunk,
        text: &'t [u8],
        mut visit: impl FnMut(u32, Result<Row<'_, 't>>),
    ) {
        let mut values = Vec::with_capacity(self.table.labels.len());
        let (mut start, mut line) = (0, chunk.first_line);
        for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
            match row::split(&text[start..end], &mut values) {
                Ok(()) if values.is_empty() => {}
                Ok(()) => visit(line, self.check_width(&values).map(|()| Row::new(&values))),
                Err(error) => visit(line, Err(error)),
            }
            start = end + 1;
            line = line.saturating_add(1);
        }
    }

    fn check_width(&self, values: &[&[u8]]) -> Result<()> {
        let (found, expected) = (values.len(), self.table.labels.len());
        let plural = if found == 1 { "" } else { "s" };
        ensure!(
            found == expected,
            "the row has {found} value{plural}, but the table has {expected} columns"
        );
        Ok(())
    }

    /// Converts every row of a small table. An error gains the file and the line.
    pub fn map_rows<T>(
        &self,
        limit: usize,
        mut convert: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.table.rows;
        ensure!(
            rows <= limit,
            OverLimit,
            "{}: the table has {rows} rows; the limit is {limit}",
            self.place(self.table.line)
        );
        let mut converted = Vec::new();
        self.for_each_row(&self.table.chunks, |row| {
            converted.push(convert(row)?);
            Ok(())
        })?;
        Ok(converted)
    }

    /// Visits the rows of `chunks` in order, until one fails. An error gains the file and the line.
    pub fn for_each_row(
        &self,
        chunks: &[Chunk],
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let (mut text, mut outcome) = (Vec::new(), Ok(()));
        for chunk in chunks {
            self.load(chunk, &mut text)?;
            self.parse(chunk, &text, |line, row| {
                if outcome.is_ok() {
                    outcome = row.and_then(|row| visit(&row)).at(|| self.place(line));
                }
            });
            std::mem::replace(&mut outcome, Ok(()))?;
        }
        Ok(())
    }

    /// Visits the rows on these `lines`, in that order, each with its index among them. Only the
    /// chunks that hold them are read, and each of those once.
    pub fn for_each_row_on(
        &self,
        lines: &[u32],
        mut visit: impl FnMut(usize, &Row) -> Result<()>,
    ) -> Result<()> {
        let mut parse = |index: usize, text: &[u8]| {
            let mut values = Vec::with_capacity(self.table.labels.len());
            row::split(text, &mut values)
                .and_then(|()| self.check_width(&values))
                .at(|| self.place(lines[index]))?;
            visit(index, &Row::new(&values))
        };
        if lines.is_sorted() {
            return self.for_each_text(lines, 0..lines.len(), parse);
        }
        let mut ascending = Vec::from_iter(0..lines.len());
        ascending.sort_unstable_by_key(|&index| lines[index]);
        let mut texts = vec![Box::<[u8]>::default(); lines.len()];
        self.for_each_text(lines, ascending.into_iter(), |index, text| {
            texts[index] = text.into();
            Ok(())
        })?;
        (texts.iter().enumerate()).try_for_each(|(index, text)| parse(index, text))
    }

    /// Visits the text of each of `lines`, taken in an `order` in which they ascend.
    fn for_each_text(
        &self,
        lines: &[u32],
        order: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut loaded, mut text, mut starts) = (None, Vec::new(), Vec::new());
        for index in order {
            let number = self.table.chunk_of(lines[index]);
            let chunk = &self.table.chunks[number];
            if loaded.replace(number) != Some(number) {
                self.load(chunk, &mut text)?;
                text.push(b'\n');
                starts = vec![0];
                starts.extend(memchr::memchr_iter(b'\n', &text).map(|end| end + 1));
            }
            let within = lines[index].wrapping_sub(chunk.first_line) as usize;
            let Some(&[start, end]) = starts.get(within..within + 2) else {
                return Err(fault!("there is no row here").at(self.place(lines[index])));
            };
            visit(index, &text[start..end - 1])?;
        }
        Ok(())
    }

    /// Converts the first row, if there is one and it is sound.
    pub fn first_row<T>(&self, convert: impl Fn(&Row) -> Result<T>) -> Result<Option<T>> {
        let (mut text, mut first) = (Vec::new(), None);
        if let Some(chunk) = self.table.chunks.first() {
            self.load(chunk, &mut text)?;
            self.parse(chunk, &text, |_, row| {
                first.get_or_insert_with(|| row.and_then(|row| convert(&row)).ok());
            });
        }
        Ok(first.flatten())
    }
}
