//! Lists of row numbers or labels, as text, as a NumPy array or as a pickle of one.

mod columns;
mod pickle;
mod spelling;
mod text;
mod unpickle;

use std::path::Path;

use crate::error::{At, Result, bail, ensure, fault};
use crate::files::{Input, excerpt, try_with_capacity};
use crate::limits::MAX_LIST_BYTES;
use crate::records::{Kind, Records, is_records};
use crate::unsupported;
pub use spelling::label_text;

/// Reads which of a table's `table_rows` rows to use: their numbers from 0, in the file's order, or
/// a truth value for each row.
///
/// The file is a NumPy array of one axis, a pickle of one or of a list, or text with one value a
/// line. Text may have a header and a first column that counts the lines.
pub fn read_rows(path: &Path, table_rows: usize) -> Result<Vec<u32>> {
    let values = read_values(path, table_rows, |_| false)?;
    let truth = |value: &String| match &*value.to_ascii_lowercase() {
        "1" | "true" => Some(true),
        "0" | "false" => Some(false),
        _ => None,
    };
    let has_words = values.iter().any(|value| value.len() > 1);
    // Two different numbers may as well be two rows.
    let could_be_rows =
        !has_words && (values.len() < 2 || values.len() == 2 && values[0] != values[1]);
    let mask: Option<Vec<_>> = values.iter().map(truth).collect();
    if let Some(mask) = mask.filter(|_| !could_be_rows) {
        ensure!(
            mask.len() == table_rows,
            "{} is a mask of {} rows, but the table has {table_rows}",
            path.display(),
            mask.len()
        );
        return Ok((0..)
            .zip(mask)
            .filter_map(|(row, is_kept)| is_kept.then_some(row))
            .collect());
    }
    let row = |value: &String| {
        let none = || {
            fault!(
                "rows are numbered from 0, and {} is no such number",
                excerpt(value.as_bytes())
            )
        };
        value.parse().map_err(|_| none())
    };
    values.iter().map(row).collect::<Result<_>>().at(|| path)
}

/// Reads a label for each of a table's rows, from a file like those of [`read_rows`].
///
/// If only some `rows` are used, the file may instead have a label for each of those, in their order.
/// The other rows then get an empty one. A whole number has the same text however it was saved.
pub fn read_labels(path: &Path, table_rows: usize, rows: Option<&[u32]>) -> Result<Vec<String>> {
    let fits = |count| count == table_rows || rows.is_some_and(|rows| rows.len() == count);
    let (labels, shown) = (read_values(path, table_rows, fits)?, path.display());
    spelling::check_distinct(&labels).at(|| path)?;
    let count = labels.len();
    let Some(rows) = rows.filter(|rows| rows.len() == count) else {
        let listed = rows.map_or(String::new(), |rows| {
            format!(", of which {} are used", rows.len())
        });
        ensure!(
            count == table_rows,
            "{shown} gives {count} labels, but the table has {table_rows} rows{listed}"
        );
        return Ok(labels);
    };
    ensure!(
        count < table_rows || rows.is_sorted(),
        "{shown} could follow the table's order or that of the list of rows, which has them all; leave that list out, or sort it"
    );
    let mut of_table = vec![String::new(); table_rows];
    for (&row, label) in rows.iter().zip(labels) {
        let beyond = || fault!("there is no row {row} among the table's {table_rows}");
        *of_table.get_mut(row as usize).ok_or_else(beyond)? = label;
    }
    Ok(of_table)
}

/// Reads at most a value for each row, and refuses a longer list before it takes much memory.
/// `fits` says which lengths are expected, by which a header is told from a value that is text.
fn read_values(
    path: &Path,
    table_rows: usize,
    fits: impl Fn(usize) -> bool,
) -> Result<Vec<String>> {
    let (input, shown) = (Input::open(path)?, path.display());
    ensure!(
        input.len <= MAX_LIST_BYTES,
        OverLimit,
        "{shown} is larger than the limit of {} GiB",
        MAX_LIST_BYTES >> 30
    );
    let head = input.head(16)?;
    if let Some(kind) = unsupported::container(&head) {
        bail!(Unsupported, "{shown} is {kind}");
    }
    let values = if is_records(&head) {
        read_array(input, table_rows)?
    } else if unsupported::is_pickle(&head) {
        pickle::read(&input, table_rows).at(|| path)?
    } else {
        let lines = text::read(&input, table_rows).at(|| path)?;
        lines
            .map(|lines| columns::values(lines, fits))
            .transpose()
            .at(|| path)?
    };
    let values = values.filter(|values| values.len() <= table_rows);
    values.ok_or_else(|| fault!("{shown} is longer than the table, which has {table_rows} rows; besides the values, it may hold one header and lines that start with #"))
}

/// `None` if it has more than the `most` values.
fn read_array(input: Input, most: usize) -> Result<Option<Vec<String>>> {
    let path = input.path.clone();
    let (records, field) = Records::open_plain(input)?;
    ensure!(
        field.kind != Kind::Other,
        Unsupported,
        "{}: the array holds neither numbers nor text",
        path.display()
    );
    if records.rows > most {
        return Ok(None);
    }
    let mut list = try_with_capacity(records.rows, "values").at(|| &path)?;
    records.for_each(|record| list.push(label_text(&field.label(record))))?;
    Ok(Some(list))
}
