//! The columns of a table that is being written: copied from another, or made.

use std::fmt::Display;
use std::io::Write;

use crate::error::Result;
use crate::star::{Sheet, StarWriter};
use crate::tables::collect::ONLY_IMAGE;

pub const IMAGE: &str = "rlnImageName";

/// Appends a column's value for one particle or optics group.
type Fill<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> std::io::Result<()> + 'a>;

/// A column's label, and what fills it.
pub type MadeColumn<'a> = (String, Fill<'a>);

pub fn shown<'a, T: Display>(label: &str, value: impl Fn(usize) -> T + 'a) -> MadeColumn<'a> {
    (
        label.to_owned(),
        Box::new(move |index, text| write!(text, "{}", value(index))),
    )
}

/// A column of numbers, each with the digits that an `f32` has and no more.
pub fn number<'a>(label: &str, value: impl Fn(usize) -> f64 + 'a) -> MadeColumn<'a> {
    // Adding zero turns -0 into 0.
    shown(label, move |index| value(index) as f32 + 0.0)
}

/// From an image's number, counted from 0 or [`ONLY_IMAGE`], and its stack's name.
pub fn image_column<'a>(image: impl Fn(usize) -> (u32, &'a [u8]) + 'a) -> MadeColumn<'a> {
    let fill = move |index, text: &mut Vec<u8>| {
        let (number, stack) = image(index);
        write_image(number, stack, text)
    };
    (IMAGE.to_owned(), Box::new(fill))
}

pub fn write_image(number: u32, stack: &[u8], text: &mut Vec<u8>) -> std::io::Result<()> {
    if number != ONLY_IMAGE {
        write!(text, "{:06}@", u64::from(number) + 1)?;
    }
    text.write_all(stack)
}

/// Where a written column's values come from.
#[derive(Clone, Copy)]
enum Origin<'w> {
    /// This column of the table that is copied.
    Copied(usize),
    Made(&'w Fill<'w>),
}

/// The columns of a table, in order.
#[derive(Default)]
pub struct Plan<'w>(Vec<(&'w str, Origin<'w>)>);

impl<'w> Plan<'w> {
    pub fn copy_of(sheet: Sheet<'w>) -> Self {
        let labels = sheet.table.labels.iter().enumerate();
        Self(
            labels
                .map(|(index, label)| (label.as_str(), Origin::Copied(index)))
                .collect(),
        )
    }

    fn find(&self, label: &str) -> Option<usize> {
        self.0
            .iter()
            .position(|(other, _)| other.eq_ignore_ascii_case(label))
    }

    fn put(&mut self, label: &'w str, origin: Origin<'w>) {
        match self.find(label) {
            Some(index) => self.0[index].1 = origin,
            None => self.0.push((label, origin)),
        }
    }

    /// Replaces columns where they stand, and adds new ones at the end.
    pub fn set(&mut self, columns: &'w [MadeColumn<'w>]) {
        for (label, fill) in columns {
            self.put(label, Origin::Made(fill));
        }
    }

    pub fn duplicate(&mut self, from: &str, to: &'w str) {
        if let Some(index) = self.find(from) {
            self.put(to, self.0[index].1);
        }
    }

    pub fn remove(&mut self, label: &str) {
        self.0
            .retain(|(other, _)| !other.eq_ignore_ascii_case(label));
    }

    /// Writes every row of `sheet`. The made columns get the row's index.
    pub fn copy(&self, sheet: Sheet, out: &mut StarWriter<impl Write>) -> Result<()> {
        self.start(&sheet.table.block, out)?;
        let mut index = 0;
        sheet.for_each_row(&sheet.table.chunks, |row| {
            index += 1;
            self.row(index - 1, row.values(), out)
        })
    }

    /// Writes a table whose columns are all made.
    pub fn write(
        &self,
        block: &str,
        mut indices: impl Iterator<Item = usize>,
        out: &mut StarWriter<impl Write>,
    ) -> Result<()> {
        self.start(block, out)?;
        indices.try_for_each(|index| self.row(index, &[], out))
    }

    pub fn start(&self, block: &str, out: &mut StarWriter<impl Write>) -> Result<()> {
        out.table(
            block,
            &Vec::from_iter(self.0.iter().map(|&(label, _)| label)),
        )
    }

    pub fn row(
        &self,
        index: usize,
        copied: &[&[u8]],
        out: &mut StarWriter<impl Write>,
    ) -> Result<()> {
        out.raw_row(|column, text| match self.0[column].1 {
            Origin::Copied(from) => Ok(text.write_all(copied[from])?),
            Origin::Made(fill) => Ok(fill(index, text)?),
        })
    }
}
