//! Any column of a set's table, for its own rows alone.

use super::dialects::cryosparc::{Block, FieldType, Joined};
use super::dialects::find_optics;
use super::program::Program;
use super::set::ParticleSet;
use super::writer::replaced_columns;
use crate::error::{Error, Result, fault};
use crate::files::{Input, excerpt};
use crate::limits::MAX_OPTICS_GROUPS;
use crate::records::Kind;

/// A column's values, view after view. A cryoSPARC field may have several numbers for each.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// A STAR column in which no number has a point or an exponent, or a field of integers.
    Integers(Vec<i64>),
    /// A cryoSPARC field of unsigned integers, such as `uid`.
    Unsigned(Vec<u64>),
    /// Real numbers, which may be NaN or infinite.
    Numbers(Vec<f64>),
    /// Text, which need not be UTF-8.
    Texts(Vec<Vec<u8>>),
}

impl Values {
    /// Parses a column into the narrowest type that holds all of its values.
    fn parse(texts: Vec<Vec<u8>>) -> Self {
        let integer = |text: &Vec<u8>| str::from_utf8(text).ok()?.parse().ok();
        let number = |text: &Vec<u8>| fast_float2::parse(text).ok();
        if let Some(integers) = texts.iter().map(integer).collect() {
            return Self::Integers(integers);
        }
        let numbers: Option<_> = texts.iter().map(number).collect();
        numbers.map_or(Self::Texts(texts), Self::Numbers)
    }

    pub(super) fn into_texts(self) -> Vec<Vec<u8>> {
        fn spell(numbers: Vec<impl ToString>) -> Vec<Vec<u8>> {
            Vec::from_iter(numbers.iter().map(|number| number.to_string().into_bytes()))
        }
        match self {
            Self::Integers(integers) => spell(integers),
            Self::Unsigned(integers) => spell(integers),
            Self::Numbers(numbers) => spell(numbers),
            Self::Texts(texts) => texts,
        }
    }
}

impl ParticleSet {
    /// The names that [`Self::column`] takes.
    pub fn column_names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        if self.program == Program::CryoSparc {
            names.extend(self.joined()?.names().into_iter().map(str::to_owned));
        } else {
            let star = self.reopen()?;
            let particles = star
                .tables
                .iter()
                .find(|table| table.line == self.source.line);
            let optics =
                find_optics(&star, self.source.line)?.filter(|_| self.program == Program::Relion);
            let tables = particles.into_iter().chain(optics.map(|sheet| sheet.table));
            names.extend(tables.flat_map(|table| table.labels.clone()));
        }
        names.extend(replaced_columns(self).into_iter().map(|(label, _)| label));
        let mut seen = foldhash::HashSet::default();
        names.retain(|name| seen.insert(name.to_ascii_lowercase()));
        Ok(names)
    }

    /// A column of the particles or of their optics groups, in any letter case, or a cryoSPARC
    /// field. Values that were [replaced](Self::replace) come under RELION's labels.
    pub fn column(&self, name: &str) -> Result<Values> {
        let name = name.trim_start_matches('_');
        let replaced = replaced_columns(self);
        if let Some((_, fill)) = replaced
            .iter()
            .find(|(label, _)| label.eq_ignore_ascii_case(name))
        {
            let text = |index| {
                let mut text = Vec::new();
                fill(index, &mut text).map(|()| text)
            };
            let texts = (0..self.particles.len())
                .map(text)
                .collect::<Result<_, _>>()?;
            return Ok(match Values::parse(texts) {
                Values::Integers(whole) if name != "rlnRandomSubset" => {
                    Values::Numbers(whole.into_iter().map(|number| number as f64).collect())
                }
                values => values,
            });
        }
        let found = match self.program {
            Program::CryoSparc => self.field(name)?,
            _ => self.texts(name)?.map(Values::parse),
        };
        match found {
            Some(values) => Ok(values),
            None => Err(fault!(
                "there is no column {}; there are {}",
                excerpt(name.as_bytes()),
                self.column_names()?.join(", ")
            )
            .at(&self.table)),
        }
    }

    pub(super) fn is_replaced(&self, label: &str) -> bool {
        (replaced_columns(self).iter()).any(|(other, _)| other.eq_ignore_ascii_case(label))
    }

    /// A STAR table's column as it is spelt.
    pub(super) fn texts(&self, label: &str) -> Result<Option<Vec<Vec<u8>>>> {
        let star = self.reopen()?;
        let particles = star
            .tables
            .iter()
            .find(|table| table.line == self.source.line);
        let mut texts = Vec::with_capacity(self.particles.len());
        if let Some((table, column)) =
            particles.and_then(|table| Some((table, table.position(label)?)))
        {
            let lines = Vec::from_iter(self.particles.iter().map(|view| view.line));
            star.sheet(table)?.for_each_row_on(&lines, |_, row| {
                texts.push(row.values()[column].to_vec());
                Ok(())
            })?;
        } else {
            let optics =
                find_optics(&star, self.source.line)?.filter(|_| self.program == Program::Relion);
            let Some((sheet, column)) =
                optics.and_then(|sheet| Some((sheet, sheet.table.position(label)?)))
            else {
                return Ok(None);
            };
            let of_groups =
                sheet.map_rows(MAX_OPTICS_GROUPS, |row| Ok(row.values()[column].to_vec()))?;
            let rows = self
                .particles
                .iter()
                .filter_map(|view| self.source.optics_rows[view.optics as usize]);
            texts.extend(rows.map(|row| of_groups[row as usize].clone()));
        }
        star.input.check_unchanged()?;
        Ok(Some(texts))
    }

    fn joined(&self) -> Result<Joined> {
        let input = Input::reopen(&self.table, self.source.stamp)?;
        Joined::open(
            input,
            self.source.passthrough.as_deref(),
            &self.source.locator,
        )
    }

    fn field(&self, name: &str) -> Result<Option<Values>> {
        let mut files = self.joined()?;
        let Some(column) = files.column_as(name, "the field", FieldType::Anything)? else {
            return Ok(None);
        };
        files.join()?;
        let mut values = match column.kind() {
            Kind::Signed => Values::Integers(Vec::new()),
            Kind::Unsigned => Values::Unsigned(Vec::new()),
            Kind::Float => Values::Numbers(Vec::new()),
            _ => Values::Texts(Vec::new()),
        };
        let mut block = Block::default();
        let runs = self.rows.chunk_by(|a, b| a + 1 == *b);
        for run in runs.flat_map(|run| run.chunks(files.block_rows())) {
            for row in files.load(run[0] as usize, run.len(), &mut block)? {
                let (row, items) = (
                    row.map_err(|error: Error| error.at(&self.table))?,
                    0..column.items(),
                );
                match &mut values {
                    Values::Integers(all) => {
                        all.extend(items.map(|item| row.integer(column, item) as i64))
                    }
                    Values::Unsigned(all) => {
                        all.extend(items.map(|item| row.integer(column, item) as u64))
                    }
                    Values::Numbers(all) => all.extend(items.map(|item| row.number(column, item))),
                    Values::Texts(all) => all.push(row.text(column).into_owned()),
                }
            }
        }
        files.check_unchanged()?;
        Ok(Some(values))
    }
}
