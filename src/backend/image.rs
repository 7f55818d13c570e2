//! Telling PTX, cubin and fatbin apart, and making sure that they are whole.
//!
//! The driver takes an image without a length and trusts the sizes within it, so a truncated one
//! would make it read past the end.

use std::collections::HashMap;

use crate::{Error, ErrorKind, Result};

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FATBIN_MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

/// A kernel image that the driver can be given.
pub(crate) struct Image {
    /// Aligned as the driver needs, and followed by at least one NUL.
    words: Vec<u64>,
    len: usize,
    is_ptx: bool,
}

impl Image {
    pub fn recognise(bytes: &[u8]) -> Result<Self> {
        let is_ptx = if bytes.starts_with(ELF_MAGIC) {
            check_elf(bytes)
                .ok_or_else(|| refuse("the cubin is truncated or damaged: build it again"))?;
            false
        } else if bytes.starts_with(FATBIN_MAGIC) {
            check_fatbin(bytes)
                .ok_or_else(|| refuse("the fatbin is truncated or damaged: build it again"))?;
            false
        } else if bytes
            .split(|&byte| byte == b'\n')
            .any(|line| line.trim_ascii_start().starts_with(b".version"))
        {
            true
        } else {
            return Err(refuse(
                "the kernel image is not PTX, a cubin or a fatbin: compile it with `nvcc -ptx`",
            ));
        };
        let mut words = vec![0u64; bytes.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Ok(Self {
            words,
            len: bytes.len(),
            is_ptx,
        })
    }

    pub fn is_ptx(&self) -> bool {
        self.is_ptx
    }

    /// How many parameters each kernel has, if this is PTX.
    pub fn parameter_counts(&self) -> HashMap<String, usize> {
        let text = String::from_utf8_lossy(if self.is_ptx { self.bytes() } else { &[] });
        let code: Vec<_> = text
            .lines()
            .filter_map(|line| line.split("//").next())
            .collect();
        let count = |entry: &str| {
            let (name, parameters) = entry.split_once('{')?.0.split_once('(')?;
            (!parameters.contains("/*"))
                .then(|| (name.trim().to_owned(), parameters.matches(".param").count()))
        };
        code.join("\n")
            .split(".entry")
            .skip(1)
            .filter_map(count)
            .collect()
    }

    /// The image and a NUL.
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..=self.len]
    }
}

pub(crate) fn refuse(message: &str) -> Error {
    Error::new(ErrorKind::Module, message)
}

/// A little-endian number of `size` bytes.
pub(crate) fn number(bytes: &[u8], offset: usize, size: usize) -> Option<usize> {
    let digits = bytes.get(offset..)?.get(..size)?;
    Some(
        digits
            .iter()
            .rev()
            .fold(0, |number, &digit| number << 8 | usize::from(digit)),
    )
}

/// Checks that the tables of a 64-bit ELF file, and all that they point to, lie within it.
fn check_elf(bytes: &[u8]) -> Option<()> {
    const NO_BITS: usize = 8;
    let within = |offset: usize, size: usize| bytes.get(offset..)?.get(..size);
    let table = |offset_at, size_at, entry_bytes: usize| {
        let count = number(bytes, size_at + 2, 2)?;
        let table = within(number(bytes, offset_at, 8)?, count * entry_bytes)?;
        (count == 0 || number(bytes, size_at, 2)? == entry_bytes)
            .then(|| table.chunks_exact(entry_bytes))
    };
    for segment in table(32, 54, 56)? {
        within(number(segment, 8, 8)?, number(segment, 32, 8)?)?;
    }
    for section in table(40, 58, 64)? {
        let (kind, offset, size) = (
            number(section, 4, 4)?,
            number(section, 24, 8)?,
            number(section, 32, 8)?,
        );
        // NVIDIA's own kinds include some that, like `NO_BITS`, take no room in the file.
        within(
            offset,
            if kind == NO_BITS || kind >= 0x7000_0007 {
                0
            } else {
                size
            },
        )?;
    }
    Some(())
}

/// Checks that a fatbin's entries exactly fill the size that it declares.
fn check_fatbin(bytes: &[u8]) -> Option<()> {
    let mut entries = bytes
        .get(number(bytes, 6, 2)?..)?
        .get(..number(bytes, 8, 8)?)?;
    while !entries.is_empty() {
        let header_bytes = number(entries, 4, 4).filter(|&size| size >= 16)?;
        entries = entries.get(header_bytes.checked_add(number(entries, 8, 8)?)?..)?;
    }
    Some(())
}
