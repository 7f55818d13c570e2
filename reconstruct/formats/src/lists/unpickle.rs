//! The part of Python's pickle protocols 2 to 5 that lists and NumPy arrays use.
//!
//! The calls that a pickle asks for are never made: only their arguments are kept.
//! Values name each other by index, so no nesting is followed by recursion, and none is copied.

use std::collections::HashMap;

/// An array's state has fewer items than this.
const LONGEST_TUPLE: usize = 64;

pub enum Value<'a> {
    /// `None`, or the name of a function or a class.
    Opaque,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// Protocol 2 stores bytes as the text with those code points.
    Latin1(&'a [u8]),
    Tuple(Vec<usize>),
    List(Vec<usize>),
    /// What a call would return, and the state that it would then be given.
    Object {
        arguments: usize,
        state: Option<usize>,
    },
}

/// All values, and the index of the outermost. `None` if the pickle is damaged, or holds other types.
pub fn unpickle(bytes: &[u8]) -> Option<(Vec<Value<'_>>, usize)> {
    let mut machine = Machine {
        rest: bytes,
        ..Machine::default()
    };
    loop {
        match machine.take(1)?[0] {
            b'.' => return Some((machine.values, machine.stack.pop()?)),
            opcode => machine.step(opcode)?,
        }
    }
}

#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    values: Vec<Value<'a>>,
    stack: Vec<usize>,
    /// The stack's height at each open mark.
    marks: Vec<usize>,
    memo: HashMap<usize, usize>,
}

impl<'a> Machine<'a> {
    /// The comments give the opcodes' names in Python's `pickletools`.
    fn step(&mut self, opcode: u8) -> Option<()> {
        match opcode {
            0x80 => self.take(1).map(drop)?,                        // PROTO
            0x95 => self.take(8).map(drop)?,                        // FRAME
            b'(' => self.marks.push(self.stack.len()),              // MARK
            b'a' => self.append(self.stack.len().checked_sub(1)?)?, // APPEND
            b'e' => self.marks.pop().and_then(|mark| self.append(mark))?, // APPENDS
            0x94 => self.remember(self.memo.len())?,                // MEMOIZE
            b'q' => self.number(1).and_then(|key| self.remember(key))?, // BINPUT
            b'r' => self.number(4).and_then(|key| self.remember(key))?, // LONG_BINPUT
            b'h' => self.recall(1)?,                                // BINGET
            b'j' => self.recall(4)?,                                // LONG_BINGET
            b'b' => self.set_state()?,                              // BUILD
            _ => self.value(opcode).map(|value| self.push(value))?,
        }
        Some(())
    }

    fn value(&mut self, opcode: u8) -> Option<Value<'a>> {
        let height = self.stack.len();
        Some(match opcode {
            b'N' => Value::Opaque,
            b'c' => self.line().and(self.line()).map(|_| Value::Opaque)?, // GLOBAL
            0x93 => self.above(height.checked_sub(2)?).map(|_| Value::Opaque)?, // STACK_GLOBAL
            0x88 | 0x89 => Value::Bool(opcode == 0x88),
            b'K' => Value::Integer(self.number(1)? as i64),
            b'M' => Value::Integer(self.number(2)? as i64),
            b'J' => Value::Integer(signed(self.take(4)?)?),
            0x8a => Value::Integer(signed(self.counted(1)?)?), // LONG1
            b'G' => Value::Float(f64::from_be_bytes(self.take(8)?.try_into().ok()?)),
            0x8c => Value::Text(self.counted(1)?),
            b'X' => Value::Text(self.counted(4)?),
            b'C' | b'U' => Value::Bytes(self.counted(1)?),
            b'B' | b'T' => Value::Bytes(self.counted(4)?),
            0x8e | 0x96 => Value::Bytes(self.counted(8)?), // BINBYTES8, BYTEARRAY8
            b'R' => self.call()?,                          // REDUCE
            b']' => Value::List(Vec::new()),
            b')' => Value::Tuple(Vec::new()),
            // TUPLE1 to TUPLE3
            0x85..=0x87 => self.tuple(height.checked_sub(usize::from(opcode - 0x84))?)?,
            b't' => self.marks.pop().and_then(|mark| self.tuple(mark))?,
            _ => return None,
        })
    }

    fn call(&mut self) -> Option<Value<'a>> {
        let (arguments, _callee) = (self.stack.pop()?, self.stack.pop()?);
        if let Value::Tuple(items) = &self.values[arguments]
            && let [text, encoding] = items[..]
            && let (&Value::Text(text), Value::Text(b"latin1")) =
                (&self.values[text], &self.values[encoding])
        {
            return Some(Value::Latin1(text));
        }
        let state = None;
        Some(Value::Object { arguments, state })
    }

    fn set_state(&mut self) -> Option<()> {
        let given = self.stack.pop()?;
        let Value::Object { state, .. } = &mut self.values[*self.stack.last()?] else {
            return None;
        };
        *state = Some(given);
        Some(())
    }

    fn push(&mut self, value: Value<'a>) {
        self.stack.push(self.values.len());
        self.values.push(value);
    }

    /// Takes all that lies above this height off the stack.
    fn above(&mut self, height: usize) -> Option<Vec<usize>> {
        (height <= self.stack.len()).then(|| self.stack.split_off(height))
    }

    fn tuple(&mut self, height: usize) -> Option<Value<'a>> {
        let items = self.above(height)?;
        (items.len() <= LONGEST_TUPLE).then_some(Value::Tuple(items))
    }

    fn append(&mut self, height: usize) -> Option<()> {
        let items = self.above(height)?;
        let Value::List(list) = &mut self.values[*self.stack.last()?] else {
            return None;
        };
        list.extend(items);
        Some(())
    }

    fn remember(&mut self, key: usize) -> Option<()> {
        self.memo.insert(key, *self.stack.last()?);
        Some(())
    }

    fn recall(&mut self, key_bytes: usize) -> Option<()> {
        let key = self.number(key_bytes)?;
        self.stack.push(*self.memo.get(&key)?);
        Some(())
    }

    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    fn line(&mut self) -> Option<&'a [u8]> {
        self.take(memchr::memchr(b'\n', self.rest)? + 1)
    }

    /// An unsigned little-endian number of `size` bytes.
    fn number(&mut self, size: usize) -> Option<usize> {
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(self.take(size)?);
        usize::try_from(u64::from_le_bytes(bytes)).ok()
    }

    /// Bytes that follow their count, which has `size` bytes.
    fn counted(&mut self, size: usize) -> Option<&'a [u8]> {
        self.number(size).and_then(|count| self.take(count))
    }
}

/// A little-endian number in two's complement, of up to eight bytes.
fn signed(bytes: &[u8]) -> Option<i64> {
    let is_negative = bytes.last().is_some_and(|&last| last >= 0x80);
    let mut all = [if is_negative { 0xff } else { 0 }; 8];
    all.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(i64::from_le_bytes(all))
}
