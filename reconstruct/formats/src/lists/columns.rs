//! Finds a list's values among its cells: under any header, and beside any column that counts them.

use super::spelling::label_text;
use super::text::SPARE_LINES;
use crate::error::{Result, bail, ensure};
use crate::files::excerpt;

/// `fits` says which numbers of values are expected.
pub fn values(mut lines: Vec<Vec<String>>, fits: impl Fn(usize) -> bool) -> Result<Vec<String>> {
    if let [line] = &lines[..] {
        return Ok(along_one_line(line));
    }
    // Numbers with spaces between them are columns, as NumPy writes them. Words are one label.
    for line in &mut lines {
        if let [cell] = &line[..]
            && cell.contains(' ')
            && cell.split_whitespace().all(is_number)
        {
            *line = words(cell);
        }
    }
    drop_empty_columns(&mut lines);
    lines.drain(..header_lines(&lines, fits));
    let width = lines.first().map_or(1, Vec::len);
    if let Some(line) = lines
        .iter()
        .find(|line| line.len() != width || line.iter().any(String::is_empty))
    {
        bail!(
            "the line \"{}\" lacks a value, or has one too many",
            excerpt(line.join(",").as_bytes())
        );
    }
    if width == 1 {
        return Ok(lines.into_iter().flatten().collect());
    }
    let count = |line: &Vec<String>| line[0].parse::<usize>().ok();
    lines.sort_by_key(count);
    let first = count(&lines[0]).filter(|&first| first <= 1);
    ensure!(
        width == 2
            && first.is_some_and(|first| lines
                .iter()
                .map(count)
                .eq((first..first + lines.len()).map(Some))),
        "it has {width} columns; a list has one, perhaps after another that counts its lines"
    );
    Ok(lines
        .into_iter()
        .filter_map(|mut line| line.pop())
        .collect())
}

/// Splits a list that is written on one line, such as `4 0 7` or `[4, 0, 7]`.
fn along_one_line(cells: &[String]) -> Vec<String> {
    let cells = cells.iter().map(|cell| cell.trim_matches(['[', ']', ' ']));
    match Vec::from_iter(cells.filter(|cell| !cell.is_empty()))[..] {
        [cell] => words(cell),
        ref cells => Vec::from_iter(cells.iter().map(|cell| label_text(cell.as_bytes()))),
    }
}

fn words(cell: &str) -> Vec<String> {
    Vec::from_iter(
        cell.split_whitespace()
            .map(|word| label_text(word.as_bytes())),
    )
}

fn is_number(cell: &str) -> bool {
    cell.parse::<f64>().is_ok()
}

/// Spreadsheets save the empty cells around a list too.
fn drop_empty_columns(lines: &mut [Vec<String>]) {
    let mut is_used = vec![false; lines.iter().map(Vec::len).max().unwrap_or(0)];
    for line in &*lines {
        (is_used.iter_mut().zip(line)).for_each(|(is_used, cell)| *is_used |= !cell.is_empty());
    }
    for line in lines {
        let mut is_used = is_used.iter();
        line.retain(|_| is_used.next() == Some(&true));
    }
}

/// How many lines of title and header stand above the values.
fn header_lines(lines: &[Vec<String>], fits: impl Fn(usize) -> bool) -> usize {
    let is_value =
        |cell: &String| is_number(cell) || ["true", "false"].contains(&&*cell.to_ascii_lowercase());
    let starts_with_value = |line: &Vec<String>| line.first().is_some_and(is_value);
    // A line with a digit in its first place is a mistyped number, not a header.
    let could_be_header = |line: &&Vec<String>| {
        !starts_with_value(line)
            && !line
                .first()
                .is_some_and(|cell| cell.starts_with(|first: char| first.is_ascii_digit()))
    };
    let above = lines
        .iter()
        .take(SPARE_LINES)
        .take_while(could_be_header)
        .count();
    let is_alone = |at: usize| lines.iter().filter(|line| **line == lines[at]).count() == 1;
    if above < lines.len()
        && lines[above..].iter().all(starts_with_value)
        && (0..above).all(is_alone)
    {
        return above;
    }
    // Among labels that are text, a header is known only by being one line too many.
    usize::from(above > 0 && !fits(lines.len()) && fits(lines.len() - 1) && is_alone(0))
}
