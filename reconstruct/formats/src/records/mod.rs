//! Binary tables with named fields, which is what cryoSPARC's `.cs` files are, in either of their
//! two formats.

mod csdat;
mod field;
mod header;
mod npy;

pub use field::{Field, Kind};

use crate::error::{At, Result, ensure};
use crate::files::Input;
use crate::limits::MAX_ROWS;
use csdat::Columns;
use field::Schema;

/// Whether a file starts like one of the two formats.
pub fn is_records(head: &[u8]) -> bool {
    head.starts_with(npy::MAGIC) || csdat::is_csdat(head)
}

/// An open file of records.
pub struct Records {
    pub input: Input,
    pub rows: usize,
    schema: Schema,
    storage: Storage,
}

enum Storage {
    /// Whole records, one after another from this offset.
    Rows(u64),
    Columns(Columns),
}

impl Records {
    /// Opens a table with named fields.
    pub fn open(input: Input) -> Result<Self> {
        Self::open_as(input, false)
    }

    /// Opens a plain NumPy array of one axis, which is a table of one field.
    pub fn open_plain(input: Input) -> Result<(Self, Field)> {
        let records = Self::open_as(input, true)?;
        let field = records.schema.fields[0].1;
        Ok((records, field))
    }

    fn open_as(input: Input, wants_plain: bool) -> Result<Self> {
        let (schema, rows, storage) = read_header(&input, wants_plain).at(|| &input.path)?;
        Ok(Self {
            input,
            rows,
            schema,
            storage,
        })
    }

    pub fn row_bytes(&self) -> usize {
        self.schema.row_bytes
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.schema.fields.iter().map(|(name, _)| name.as_str())
    }

    /// Finds a field. Only fields that were asked for here are sure to be in what is read.
    pub fn field(&self, name: &str) -> Result<Option<Field>> {
        let Some(index) = self.names().position(|other| other == name) else {
            return Ok(None);
        };
        if let Storage::Columns(columns) = &self.storage {
            columns
                .unpack(index, name, &self.input)
                .at(|| &self.input.path)?;
        }
        Ok(Some(self.schema.fields[index].1))
    }

    /// Fills `out` with whole records, from `first`.
    pub fn read(&self, first: usize, out: &mut [u8]) -> Result<()> {
        match &self.storage {
            Storage::Rows(offset) => self
                .input
                .read_at(offset + first as u64 * self.row_bytes() as u64, out),
            Storage::Columns(columns) => {
                columns.gather(first, self.row_bytes(), out);
                Ok(())
            }
        }
    }

    /// Visits every record, in order.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8])) -> Result<()> {
        let (mut block, step) = (Vec::new(), rows_in_a_block(self.row_bytes()));
        for first in (0..self.rows).step_by(step) {
            block.resize(step.min(self.rows - first) * self.row_bytes(), 0);
            self.read(first, &mut block)?;
            block.chunks(self.row_bytes()).for_each(&mut visit);
        }
        Ok(())
    }
}

/// As many rows as are worth reading at once.
pub fn rows_in_a_block(row_bytes: usize) -> usize {
    ((256 << 10) / row_bytes).clamp(1, 1024)
}

fn read_header(input: &Input, wants_plain: bool) -> Result<(Schema, usize, Storage)> {
    let (schema, rows, long_axes, storage) = if csdat::is_csdat(&input.head(8)?) {
        let (schema, rows, columns) = csdat::read_header(input)?;
        (schema, rows, 1, Storage::Columns(columns))
    } else {
        let header = npy::read_header(input)?;
        (
            header.schema,
            header.rows,
            header.long_axes,
            Storage::Rows(header.offset),
        )
    };
    ensure!(schema.row_bytes > 0, "the header lists no fields");
    let is_plain = schema.fields[0].0 == npy::PLAIN && matches!(storage, Storage::Rows(_));
    ensure!(
        wants_plain || !is_plain,
        Unsupported,
        "this is a plain NumPy array, not a table with named fields"
    );
    ensure!(
        !wants_plain || is_plain && long_axes <= 1,
        Unsupported,
        "this is not a plain NumPy array with one axis"
    );
    ensure!(
        rows <= MAX_ROWS,
        OverLimit,
        "the table has {rows} rows; the limit is {MAX_ROWS}"
    );
    if let Storage::Rows(offset) = storage {
        let held = (input.len - offset) / schema.row_bytes as u64;
        ensure!(
            held >= rows as u64,
            "the file is truncated: it holds {held} of its {rows} rows"
        );
    }
    Ok((schema, rows, storage))
}
