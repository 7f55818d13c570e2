//! The files that a cryoSPARC table is spread over, joined on `uid` and read as one.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashSet;
use rayon::prelude::*;

use super::row::{Column, Row};
use super::{group, slots};
use crate::error::{At, Fault, Need, Position, Result, ensure, fault};
use crate::files::{Input, excerpt, try_with_capacity};
use crate::records::{Field, Kind, Records, is_records, rows_in_a_block};
use crate::suspicion::Suspicion;
use crate::tables::locate::Locator;

pub const NUMBER: FieldType = FieldType::Numbers(1);

/// A table, or a group's files, and a passthrough file.
pub struct Joined {
    /// The first gives the rows and their order.
    members: Vec<Member>,
    /// The files of a group that cannot be opened. That matters only if they are needed.
    missing: Vec<Missing>,
    /// The paths that the user gave.
    given: Vec<PathBuf>,
}

struct Member {
    records: Records,
    /// The slots that a group takes from this file; `None` for any.
    slots: Option<Vec<String>>,
    is_used: AtomicBool,
    /// This file's rows by `uid`, once it has been joined to the first file.
    index: Option<Index>,
}

struct Missing {
    path: PathBuf,
    slots: Vec<String>,
    is_wanted: AtomicBool,
}

struct Index {
    /// The `uid` field of the first file.
    first_uid: Field,
    /// Each `uid` with its row, sorted.
    rows: Vec<(u64, u32)>,
}

/// The type that a field must have.
#[derive(Clone, Copy)]
pub enum FieldType {
    Text,
    /// Text, or a number.
    One,
    Numbers(usize),
    /// So many numbers for each of the parts, or once for all of them.
    Parts {
        items: usize,
        parts: usize,
    },
    AnyNumbers,
    Anything,
}

/// Consecutive rows of the first file, and their partners in the others.
#[derive(Default)]
pub struct Block {
    /// The bytes of the rows, for each file.
    records: Vec<Vec<u8>>,
}

fn slot_of(name: &str) -> &str {
    name.split_once('/').map_or(name, |(slot, _)| slot)
}

impl Member {
    fn new(records: Records, slots: Option<Vec<String>>) -> Self {
        let is_used = AtomicBool::new(slots.is_none());
        Self {
            records,
            slots,
            is_used,
            index: None,
        }
    }

    /// The fields that may be taken from it.
    fn names(&self) -> impl Iterator<Item = &str> {
        let is_taken = |name: &&str| {
            *name == "uid"
                || self
                    .slots
                    .as_ref()
                    .is_none_or(|slots| slots.iter().any(|slot| slot == slot_of(name)))
        };
        self.records.names().filter(is_taken)
    }
}

impl Joined {
    pub fn open(input: Input, passthrough: Option<&Path>, locator: &Locator) -> Result<Self> {
        let mut joined = Self {
            members: Vec::new(),
            missing: Vec::new(),
            given: vec![input.path.clone()],
        };
        if is_records(&input.head(8)?) {
            joined
                .members
                .push(Member::new(Records::open(input)?, None));
        } else {
            joined.open_group(&input, locator).at(|| &input.path)?;
        }
        if let Some(path) = passthrough {
            joined
                .members
                .push(Member::new(Records::open(Input::open(path)?)?, None));
            joined.given.push(path.to_owned());
        }
        Ok(joined)
    }

    fn open_group(&mut self, input: &Input, locator: &Locator) -> Result<()> {
        let mut files: Vec<(PathBuf, Vec<String>)> = Vec::new();
        for (slot, metafile) in group::read_slots(input)? {
            let path = match metafile.strip_prefix('>') {
                Some(beside) => input.path.with_file_name(beside),
                None => locator
                    .existing(metafile.as_ref())
                    .unwrap_or(metafile.into()),
            };
            match files.iter_mut().find(|(other, _)| *other == path) {
                Some((_, slots)) => slots.push(slot),
                None => files.push((path, vec![slot])),
            }
        }
        let mut failure = None;
        for (path, slots) in files {
            match Input::open(&path).and_then(Records::open) {
                Ok(records) => self.members.push(Member::new(records, Some(slots))),
                Err(error) => {
                    failure.get_or_insert(error);
                    self.missing.push(Missing {
                        path,
                        slots,
                        is_wanted: AtomicBool::new(false),
                    });
                }
            }
        }
        // A job's passthrough file may list particles that the job left out.
        self.members.sort_by_key(|member| {
            let has = |test: fn(&str) -> bool| member.slots.iter().flatten().any(|slot| test(slot));
            let has_poses = has(slots::is_alignment);
            (
                !has_poses && !has(|slot| ["blob", "ctf"].contains(&slot)),
                member.records.rows,
                !has_poses,
            )
        });
        failure
            .filter(|_| self.members.is_empty())
            .map_or(Ok(()), Err)
    }

    pub fn rows(&self) -> usize {
        self.members[0].records.rows
    }

    /// Every file, readable or not.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let members = self
            .members
            .iter()
            .map(|member| &*member.records.input.path);
        members.chain(self.missing.iter().map(|missing| &*missing.path))
    }

    /// The readable fields, each once.
    pub fn names(&self) -> Vec<&str> {
        let mut seen = HashSet::default();
        let names = self.members.iter().flat_map(Member::names);
        names.filter(|name| seen.insert(*name)).collect()
    }

    /// Each slot once, readable or not.
    pub fn slots(&self) -> Vec<&str> {
        let readable = self.members.iter().flat_map(Member::names).map(slot_of);
        let missing = self
            .missing
            .iter()
            .flat_map(|missing| &missing.slots)
            .map(String::as_str);
        let mut slots = Vec::from_iter(readable.chain(missing));
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    pub fn has_slot(&self, slot: &str) -> bool {
        self.slots().contains(&slot)
    }

    pub fn has(&self, name: &str) -> bool {
        self.member_with(name).is_some()
    }

    /// Whether a field is known not to be there: its slot's file is not just unreadable.
    pub fn lacks(&self, name: &str) -> bool {
        !self.has(name) && self.missing_with(name).is_none()
    }

    fn member_with(&self, name: &str) -> Option<usize> {
        self.members
            .iter()
            .position(|member| member.names().any(|other| other == name))
    }

    fn missing_with(&self, name: &str) -> Option<&Missing> {
        self.missing
            .iter()
            .find(|missing| missing.slots.iter().any(|slot| slot == slot_of(name)))
    }

    /// Finds a field, in the first file that has it.
    pub fn column(&self, name: &'static str, holds: FieldType) -> Result<Option<Column>> {
        self.column_as(name, name, holds)
    }

    /// Like [`Self::column`]. Faults in its values call it by `label`.
    pub fn column_as(
        &self,
        name: &str,
        label: &'static str,
        holds: FieldType,
    ) -> Result<Option<Column>> {
        let Some(member) = self.member_with(name) else {
            self.missing_with(name)
                .inspect(|missing| missing.is_wanted.store(true, Relaxed));
            return Ok(None);
        };
        let records = &self.members[member].records;
        self.members[member].is_used.store(true, Relaxed);
        let Some(field) = records.field(name)? else {
            return Ok(None);
        };
        let numbers = |count| field.is_numeric() && field.items == count;
        let counted = |count| {
            if count == 1 {
                "a number".into()
            } else {
                format!("{count} numbers")
            }
        };
        let (fits, wanted) = match holds {
            FieldType::Text => (field.is_text(), "text".into()),
            FieldType::One => (field.is_text() || numbers(1), "text or one number".into()),
            FieldType::Numbers(count) => (numbers(count), counted(count)),
            FieldType::Parts { items, parts } => (
                numbers(items * parts) || numbers(items),
                counted(items * parts),
            ),
            FieldType::Anything => (
                field.is_numeric() || field.is_text(),
                "numbers or text".into(),
            ),
            FieldType::AnyNumbers => (field.is_numeric(), "numbers".into()),
        };
        ensure!(
            fits,
            "{}: the field {name} does not hold {wanted}",
            records.input.path.display()
        );
        Ok(Some(Column {
            label,
            field,
            member,
            row_bytes: records.row_bytes(),
        }))
    }

    /// Finds a field, or says what needs it.
    pub fn required(&self, name: &'static str, holds: FieldType, need: Need) -> Result<Column> {
        self.required_as(name, name, holds, need)
    }

    pub fn required_as(
        &self,
        name: &str,
        label: &'static str,
        holds: FieldType,
        need: Need,
    ) -> Result<Column> {
        if let Some(column) = self.column_as(name, label, holds)? {
            return Ok(column);
        }
        if let Some(missing) = self.missing_with(name) {
            // Opening the unreadable file again gives its error.
            Input::open(&missing.path)
                .and_then(Records::open)
                .at(|| &self.given[0])?;
        }
        let (field, files) = (excerpt(name.as_bytes()), self.given.clone());
        Err(Fault::MissingField { field, need, files }.into())
    }

    /// Whether there is such a field, and it is not 0 throughout.
    pub fn any_nonzero(&self, name: &'static str) -> Result<bool> {
        let mut found = false;
        if let Some(column) = self.column(name, NUMBER)? {
            let records = &self.members[column.member].records;
            records.for_each(|record| found |= column.field.number(record, 0) != 0.0)?;
        }
        Ok(found)
    }

    /// Prepares to read the files that columns were found in, and names those that were missed.
    pub fn join(&mut self) -> Result<Vec<Suspicion>> {
        let (first, others) = self.members.split_at_mut(1);
        for member in others
            .iter_mut()
            .filter(|member| member.is_used.load(Relaxed))
        {
            member.index = Some(Index::of(&member.records, &first[0].records)?);
        }
        let missed = self
            .missing
            .iter()
            .filter(|missing| missing.is_wanted.load(Relaxed));
        Ok(Vec::from_iter(missed.map(|missing| {
            let (slots, file) = (missing.slots.join(", "), missing.path.display());
            Suspicion::NotApplied(format!(
                "the slot {slots}, whose file {file} is unreadable,"
            ))
        })))
    }

    pub fn check_unchanged(&self) -> Result<()> {
        self.members
            .iter()
            .try_for_each(|member| member.records.input.check_unchanged())
    }

    /// As many rows as are worth reading at once.
    pub fn block_rows(&self) -> usize {
        rows_in_a_block(
            self.members
                .iter()
                .map(|member| member.records.row_bytes())
                .sum(),
        )
    }

    /// Reads `count` rows from `first`, and yields each one or the reason why it has no partner.
    pub fn load<'t>(
        &self,
        first: usize,
        count: usize,
        block: &'t mut Block,
    ) -> Result<impl Iterator<Item = Result<Row<'t>>>> {
        block.records.resize(self.members.len(), Vec::new());
        let (leading, partners) = block.records.split_at_mut(1);
        let (leading, records) = (&mut leading[0], &self.members[0].records);
        leading.resize(count * records.row_bytes(), 0);
        records.read(first, leading)?;
        // For each row, its uid and a file that lacks it.
        let mut orphans = vec![None; count];
        for (member, out) in self.members[1..].iter().zip(partners) {
            let Some(index) = &member.index else { continue };
            let uids = leading
                .chunks(records.row_bytes())
                .map(|record| index.first_uid.bits(record, 0));
            let rows = uids.zip(&mut orphans).map(|(uid, orphan)| {
                let row = index.row_of(uid);
                *orphan = orphan.or(row.is_none().then_some((uid, &member.records.input.path)));
                row
            });
            gather(&member.records, &Vec::from_iter(rows), out)?;
        }
        let records = &block.records;
        Ok(orphans
            .into_iter()
            .enumerate()
            .map(move |(index, orphan)| match orphan {
                Some((uid, path)) => Err(fault!("uid {uid} is not in {}", path.display())),
                None => Ok(Row { records, index }),
            }))
    }
}

/// Reads the given rows, with one call for each run of consecutive ones.
fn gather(records: &Records, rows: &[Option<u32>], out: &mut Vec<u8>) -> Result<()> {
    let bytes = records.row_bytes();
    out.resize(rows.len() * bytes, 0);
    let mut start = 0;
    for run in rows.chunk_by(|a, b| a.map(|row| row + 1) == *b) {
        if let Some(first) = run[0] {
            records.read(first as usize, &mut out[start..][..run.len() * bytes])?;
        }
        start += run.len() * bytes;
    }
    Ok(())
}

impl Index {
    fn of(records: &Records, first: &Records) -> Result<Self> {
        let (path, first_uid, uid) = (&records.input.path, uid_field(first)?, uid_field(records)?);
        let mut rows = try_with_capacity(records.rows, "rows").at(|| path)?;
        records.for_each(|record| rows.push((uid.bits(record, 0), rows.len() as u32)))?;
        rows.par_sort_unstable();
        if let Some(pair) = rows.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let ((uid, first), (_, second)) = (pair[0], pair[1]);
            return Err(fault!("uid {uid} is also in row {}", first + 1)
                .at(Position::Row(second + 1).of(path)));
        }
        Ok(Self { first_uid, rows })
    }

    fn row_of(&self, uid: u64) -> Option<u32> {
        let found = self.rows.binary_search_by_key(&uid, |&(uid, _)| uid);
        found.ok().map(|index| self.rows[index].1)
    }
}

fn uid_field(records: &Records) -> Result<Field> {
    let is_integer =
        |field: &Field| matches!(field.kind, Kind::Unsigned | Kind::Signed) && field.items == 1;
    let missing =
        || fault!("there is no integer field uid to join the two files on").at(&records.input.path);
    records.field("uid")?.filter(is_integer).ok_or_else(missing)
}
