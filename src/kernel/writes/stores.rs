//! Finding, in PTX, the stores and atomics whose address certainly comes from a read-only mirror.
//!
//! The compiler has inlined helpers and seen through casts by then. Each register gets one
//! [`Origin`], whatever path leads to it, so an address that might come from elsewhere is let through.

use std::collections::HashMap;

use super::Parameter;
use super::declared::Memory;

#[derive(Clone, Copy, PartialEq)]
enum Origin<'a> {
    /// No definition has been followed yet.
    Pending,
    /// A constant, or the result of a product or a conversion.
    Index,
    /// An address in the mirror, this far into an element.
    Mirror(&'a Memory, usize),
    Unknown,
}

impl<'a> Origin<'a> {
    /// That of a register which may hold either.
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Pending, one) | (one, Self::Pending) => one,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Pending, _) | (_, Self::Pending) => Self::Pending,
            (Self::Index, one) | (one, Self::Index) => one,
            _ => Self::Unknown,
        }
    }

    fn shifted(self, bytes: i64) -> Self {
        let Self::Mirror(memory, offset) = self else {
            return self;
        };
        let step = bytes.rem_euclid(memory.stride as i64) as usize;
        Self::Mirror(memory, (offset + step) % memory.stride)
    }

    /// That of the word at this address.
    fn loaded(self) -> Self {
        match self {
            Self::Pending => self,
            Self::Mirror(memory, offset) => (memory.pointers.iter())
                .find(|pointer| pointer.0 == offset)
                .map_or(Self::Unknown, |pointer| Self::Mirror(&pointer.1, 0)),
            _ => Self::Unknown,
        }
    }
}

struct Instruction<'a> {
    /// The words of `ld.global.v2.u64`.
    opcode: Vec<&'a str>,
    results: Vec<&'a str>,
    operands: Vec<&'a str>,
    /// The two terms of `[%rd1+8]`.
    address: Option<(&'a str, i64)>,
    /// Its line in the source, if the PTX tells.
    line: Option<u32>,
}

impl<'a> Instruction<'a> {
    fn parse(text: &'a str, line: Option<u32>) -> Option<Self> {
        let mut text = text.trim_start_matches(['{', ' ', '\t']);
        if text.starts_with('@') {
            text = text.split_once(char::is_whitespace)?.1.trim_start();
        }
        let (opcode, rest) = text.split_once(char::is_whitespace)?;
        let rest = rest.trim();
        let (results, operands) = match rest.chars().next()? {
            '[' => ("", rest),
            '{' => rest[1..].split_once('}')?,
            _ => rest.split_once(',')?,
        };
        let address = operands.split(['[', ']']).nth(1).map(|address| {
            let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
            (base.trim(), offset.trim().parse().unwrap_or(0))
        });
        let list = |text: &'a str| {
            text.split(',')
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .collect()
        };
        Some(Self {
            opcode: opcode.split('.').collect(),
            results: list(results),
            operands: list(operands),
            address,
            line,
        })
    }

    fn has(&self, modifier: &str) -> bool {
        self.opcode[1..].contains(&modifier)
    }

    fn writes_global_memory(&self) -> bool {
        let elsewhere = |word: &&str| {
            ["param", "local", "shared"]
                .iter()
                .any(|space| word.starts_with(space))
        };
        matches!(self.opcode[0], "st" | "atom" | "red") && !self.opcode.iter().any(elsewhere)
    }

    /// The origin of its `nth` result.
    fn result<'m>(&self, nth: usize, of: impl Fn(&str) -> Origin<'m>) -> Origin<'m> {
        let is_wide = self.has("u64") || self.has("s64") || self.has("b64");
        match (self.opcode[0], &self.operands[..]) {
            ("mul" | "shl" | "cvt", _) => Origin::Index,
            ("mad", [_, _, addend]) => of(addend),
            _ if !is_wide => Origin::Index,
            ("mov", [value]) => of(value),
            ("cvta", [address]) if self.has("global") => of(address),
            ("selp", [a, b, _]) => of(a).or(of(b)),
            ("add", [a, b]) => (b.parse()).map_or(of(a).plus(of(b)), |bytes| of(a).shifted(bytes)),
            ("sub", [a, b]) if matches!(of(b), Origin::Index | Origin::Pending) => {
                of(a).plus(of(b))
            }
            ("ld", _) => self.address.map_or(Origin::Unknown, |(base, offset)| {
                of(base).shifted(offset).shifted(8 * nth as i64).loaded()
            }),
            _ => Origin::Unknown,
        }
    }
}

/// The instructions of one kernel.
fn instructions<'a>(ptx: &'a str, kernel: &str) -> Vec<Instruction<'a>> {
    let source_file = ptx.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next() == Some(".file") && line.contains("source.cu\"")).then(|| words.next())?
    });
    let body = ptx
        .split_once(&format!(".entry {kernel}("))
        .unwrap_or_default()
        .1;
    let (mut found, mut source_line) = (Vec::new(), None);
    for line in body
        .lines()
        .map(|line| line.split("//").next().unwrap_or(line))
    {
        match Vec::from_iter(line.split_whitespace())[..] {
            [".entry" | ".func", ..] | [_, ".entry" | ".func", ..] => break,
            [".loc", file, number, ..] if Some(file) == source_file => {
                source_line = number.parse().ok()
            }
            [directive, ..] if directive.starts_with('.') => {}
            _ => found.extend(
                line.split(';')
                    .filter_map(|text| Instruction::parse(text, source_line)),
            ),
        }
    }
    found
}

/// The first write through a read-only parameter, with its line in the source if the PTX tells that.
pub(super) fn find(ptx: &str, parameter: &Parameter) -> Option<Option<u32>> {
    let memory = parameter.read_only.as_ref()?;
    let instructions = instructions(ptx, parameter.kernel);
    let symbol = format!("{}_param_{}", parameter.kernel, parameter.index);
    let mut origins = HashMap::from([(symbol.as_str(), Origin::Mirror(memory, 0))]);
    let results = instructions
        .iter()
        .flat_map(|instruction| &instruction.results);
    origins.extend(results.map(|&register| (register, Origin::Pending)));

    // An origin changes at most twice, so this ends.
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for instruction in &instructions {
            for (nth, &register) in instruction.results.iter().enumerate() {
                let of = |operand: &str| match origins.get(operand) {
                    Some(&origin) => origin,
                    None if operand.parse::<i64>().is_ok() => Origin::Index,
                    None => Origin::Unknown,
                };
                let origin = of(register).or(instruction.result(nth, of));
                changed |= origins.insert(register, origin) != Some(origin);
            }
        }
    }
    let is_in_mirror = |(base, _)| matches!(origins.get(base), Some(Origin::Mirror(..)));
    let mut writes = instructions.iter().filter(|it| it.writes_global_memory());
    Some(writes.find(|it| it.address.is_some_and(is_in_mirror))?.line)
}
