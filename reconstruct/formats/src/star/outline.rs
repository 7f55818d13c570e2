//! The first pass over a STAR file: its blocks and labels, and where the rows lie.

use crate::error::{At, Position, Result, bail, ensure, fault};

use super::row;
use super::table::{Chunk, Table};
use crate::files::{Input, excerpt};
use crate::limits::{MAX_LINE_BYTES, MAX_ROWS};
use crate::unsupported;

/// A chunk's text and its parsed rows together fit a core's cache.
const CHUNK_BYTES: u64 = 256 << 10;
const CHUNK_ROWS: usize = 1024;
const READ_BYTES: u64 = 256 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub fn outline(input: &Input, most_header_bytes: usize) -> Result<Vec<Table>> {
    let shown = input.path.display();
    let head = input.head(1024)?;
    ensure!(!head.is_empty(), "{shown} is empty");
    if let Some(kind) = not_plain_text(&head) {
        bail!(Unsupported, "{shown} is {kind}");
    }
    let mut outline = Outline {
        most_header_bytes,
        ..Outline::default()
    };
    for_each_line(input, |line| outline.take(line))?;
    ensure!(
        outline.state != State::Preamble,
        "{shown} is not a STAR table: no line starts a data_ block"
    );
    Ok(outline.tables)
}

fn not_plain_text(head: &[u8]) -> Option<&'static str> {
    if let Some(kind) = unsupported::container(head) {
        Some(kind)
    } else if head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff") {
        Some("UTF-16 text; save it as UTF-8")
    } else if head.contains(&0) {
        Some("not a table: it holds binary data")
    } else if head.trim_ascii_end().contains(&b'\r') && !head.contains(&b'\n') {
        Some("text whose lines end in a bare carriage return; save it with line feeds")
    } else {
        None
    }
}

/// The number in a comment such as `# version 30001` or `# RELION; version 50001`.
fn version_in(comment: &[u8]) -> Option<u32> {
    let (_, number) = str::from_utf8(comment).ok()?.split_once(" version ")?;
    number.trim().parse().ok()
}

struct Line<'t> {
    text: &'t [u8],
    offset: u64,
    number: u32,
}

fn for_each_line(input: &Input, mut visit: impl FnMut(&Line) -> Result<()>) -> Result<()> {
    let place = |number| Position::Line(number).of(&input.path);
    let check_length = |bytes: usize| {
        let limit = MAX_LINE_BYTES >> 20;
        ensure!(
            bytes <= MAX_LINE_BYTES,
            OverLimit,
            "the line is longer than the limit of {limit} MiB"
        );
        Ok(())
    };
    let mut buffer = Vec::new();
    // The buffer starts with `kept` bytes of an unfinished line, from `offset` in the file.
    let (mut offset, mut kept, mut number) = (0, 0, 1u32);
    loop {
        let unread = input.len - offset - kept as u64;
        let filled = kept + unread.min(READ_BYTES) as usize;
        buffer.resize(buffer.len().max(filled), 0);
        input.read_at(offset + kept as u64, &mut buffer[kept..filled])?;
        let at_end = unread <= READ_BYTES;
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &buffer[..filled]).chain(at_end.then_some(filled)) {
            check_length(end - start).at(|| place(number))?;
            let line = Line {
                text: &buffer[start..end],
                offset: offset + start as u64,
                number,
            };
            visit(&line).at(|| place(number))?;
            start = end + 1;
            number = number.checked_add(1).ok_or_else(|| {
                fault!(OverLimit, "the file has too many lines").at(place(number))
            })?;
        }
        if at_end {
            return Ok(());
        }
        kept = filled - start;
        check_length(kept).at(|| place(number))?;
        buffer.copy_within(start..filled, 0);
        offset += start as u64;
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// Before the first block, where anything may stand.
    #[default]
    Preamble,
    /// In a block, among single values.
    Pairs,
    /// After `loop_`.
    Labels,
    Rows,
}

#[derive(Default)]
struct Outline {
    tables: Vec<Table>,
    state: State,
    version: Option<u32>,
    header_bytes: usize,
    most_header_bytes: usize,
}

impl Outline {
    fn take(&mut self, line: &Line) -> Result<()> {
        // Joined files have a mark at the start of each part.
        let text = line.text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line.text);
        let text = text.trim_ascii_start();
        let starts = |word: &[u8]| {
            (text.get(..word.len())).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        match text.first() {
            None => return Ok(()),
            Some(b'#') => {
                self.version = version_in(text).or(self.version);
                return Ok(());
            }
            Some(b'_') => {}
            Some(_) if starts(b"data_") || starts(b"loop_") => {}
            Some(_) => return self.row(line),
        }
        let mut words = Vec::new();
        if row::split(text, &mut words).is_err() {
            return self.row(line);
        }
        let in_loop = matches!(self.state, State::Labels | State::Rows);
        match (self.state, &words[..]) {
            (_, [name]) if starts(b"data_") => {
                self.start(excerpt(&name[5..]), State::Pairs, line);
            }
            (State::Preamble, _) => return Ok(()),
            (_, [word]) if word.eq_ignore_ascii_case(b"loop_") => {
                let block = self.table().block.clone();
                if self.table().labels.is_empty() && self.table().fault.is_none() {
                    self.tables.pop();
                }
                self.start(block, State::Labels, line);
            }
            // A file name in the first column may start like a keyword or a label.
            (_, [_, _, _, ..]) if in_loop => return self.row(line),
            _ if text[0] != b'_' => return self.row(line),
            (State::Labels, [label, ..]) => self.table().labels.push(excerpt(&label[1..])),
            (State::Rows, [_, _]) if self.table().labels.len() > 2 => {
                let block = self.table().block.clone();
                self.start(block, State::Pairs, line);
                self.pair(&words, line);
            }
            (State::Pairs, _) => self.pair(&words, line),
            _ => return self.row(line),
        }
        self.header_bytes += words.iter().map(|word| word.len() + 1).sum::<usize>();
        ensure!(
            self.header_bytes <= self.most_header_bytes,
            OverLimit,
            "the file's labels and block names exceed the limit of {} MiB",
            self.most_header_bytes >> 20
        );
        Ok(())
    }

    fn table(&mut self) -> &mut Table {
        self.tables
            .last_mut()
            .expect("every state but the preamble has a table")
    }

    fn start(&mut self, block: String, state: State, line: &Line) {
        self.state = state;
        self.tables.push(Table {
            block,
            version: self.version,
            line: line.number,
            ..Table::default()
        });
    }

    fn fault(&mut self, line: &Line, cause: impl FnOnce() -> String) {
        let fault = &mut self.table().fault;
        fault.get_or_insert_with(|| (line.number, cause()));
    }

    fn pair(&mut self, words: &[&[u8]], line: &Line) {
        let label = excerpt(&words[0][1..]);
        match words.len() {
            1 => self.fault(line, || {
                format!("{label} has no value, and no loop_ comes before it")
            }),
            2 => {}
            _ => self.fault(line, || format!("{label} has more than one value")),
        }
        let table = self.table();
        table.labels.push(label);
        let value = words.get(1).copied().unwrap_or_default();
        let quote = if value.contains(&b'"') { b"'" } else { b"\"" };
        table
            .single_row
            .extend([quote, value, quote, b" "].concat());
        if table.rows == 0 {
            table.rows = 1;
            table.chunks.push(Chunk {
                offset: 0,
                bytes: 0,
                first_line: line.number,
                rows: 1,
            });
        }
    }

    fn row(&mut self, line: &Line) -> Result<()> {
        match self.state {
            State::Preamble => return Ok(()),
            State::Pairs => {
                self.fault(line, || "there are values outside a loop_".into());
                return Ok(());
            }
            State::Labels | State::Rows => self.state = State::Rows,
        }
        let table = self.table();
        table.rows += 1;
        ensure!(
            table.rows <= MAX_ROWS,
            OverLimit,
            "the table has more rows than the limit of {MAX_ROWS}"
        );
        let end = line.offset + line.text.len() as u64;
        match table.chunks.last_mut() {
            Some(chunk) if end - chunk.offset <= CHUNK_BYTES && chunk.rows < CHUNK_ROWS => {
                chunk.bytes = (end - chunk.offset) as usize;
                chunk.rows += 1;
            }
            _ => table.chunks.push(Chunk {
                offset: line.offset,
                bytes: line.text.len(),
                first_line: line.number,
                rows: 1,
            }),
        }
        Ok(())
    }
}
