//! Opening and reading input files, with messages that name them.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Fault, Result, ensure};

/// An open regular file. Threads can read it at once, each at its own offset.
pub struct Input {
    pub path: PathBuf,
    pub file: File,
    /// The file's length in bytes when it was opened.
    pub len: u64,
    pub stamp: Stamp,
}

/// Which file this is, under whatever name.
pub type Identity = (u64, u64);

pub fn identity(file: &Metadata) -> Identity {
    (file.dev(), file.ino())
}

/// A file's identity, length and times, by which a change to it is noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub identity: Identity,
    len: u64,
    /// When the contents changed, and when anything did. Programs can set the first back.
    times: [i64; 4],
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self {
            identity: identity(file),
            len: file.len(),
            times: [
                file.mtime(),
                file.mtime_nsec(),
                file.ctime(),
                file.ctime_nsec(),
            ],
        }
    }

    /// Whether `other` is the same file, untouched. The device's number is left out, since it
    /// changes when a share is mounted again.
    pub fn is_like(self, other: Self) -> bool {
        (self.identity.1, self.len, self.times) == (other.identity.1, other.len, other.times)
    }

    /// Fails unless `now` is the same file, untouched.
    fn check(self, now: Self, path: &Path) -> Result<()> {
        let how = if self.is_like(now) {
            return Ok(());
        } else if now.identity.1 != self.identity.1 {
            "was replaced during the run"
        } else if now.len < self.len {
            "shrank during the run"
        } else if now.len > self.len {
            "grew during the run"
        } else {
            "was changed or replaced during the run"
        };
        Err(changed(path, how))
    }
}

pub fn changed(path: &Path, how: impl Into<String>) -> Error {
    let (path, how) = (path.to_owned(), how.into());
    Fault::Changed { path, how }.into()
}

pub fn cannot(action: &'static str, path: &Path, source: io::Error) -> Error {
    let path = path.to_owned();
    Fault::Input {
        action,
        path,
        source,
    }
    .into()
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let (shown, failed) = (path.display(), |error| cannot("open", path, error));
        // Looking first matters: opening a pipe would wait for a writer for ever.
        let metadata = fs::metadata(path).map_err(failed)?;
        ensure!(!metadata.is_dir(), "{shown} is a directory, not a file");
        ensure!(
            metadata.is_file(),
            Unsupported,
            "{shown} is a pipe or a device; save its contents to a file first"
        );
        let file = File::open(path).map_err(failed)?;
        let stamp = Stamp::of(&file.metadata().map_err(failed)?);
        Ok(Self {
            path: path.to_owned(),
            file,
            len: stamp.len,
            stamp,
        })
    }

    /// Opens a file that was read before, unless it has changed since.
    pub fn reopen(path: &Path, stamp: Stamp) -> Result<Self> {
        let input = Self::open(path)?;
        stamp.check(input.stamp, path)?;
        Ok(input)
    }

    /// Fails if the file has changed since it was opened. Called after reading, it vouches for
    /// what was read: a write moves the file's times before it alters a byte.
    pub fn check_unchanged(&self) -> Result<()> {
        let now = self
            .file
            .metadata()
            .map_err(|error| cannot("read", &self.path, error))?;
        self.stamp.check(Stamp::of(&now), &self.path)
    }

    /// Fills `buffer` from bytes that the file is known to have held.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.file
            .read_exact_at(buffer, offset)
            .map_err(|error| match error.kind() {
                ErrorKind::UnexpectedEof => changed(&self.path, "shrank while it was being read"),
                _ => cannot("read", &self.path, error),
            })
    }

    /// The first `count` bytes, or as many as there are.
    pub fn head(&self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.len.min(count as u64) as usize];
        self.read_at(0, &mut bytes)?;
        Ok(bytes)
    }

    /// All from `offset` on, which the caller has found small enough.
    pub fn tail(&self, offset: u64) -> Result<Vec<u8>> {
        let mut bytes = zeros(self.len.saturating_sub(offset) as usize, "bytes")?;
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// The file from its start, with its byte-order mark obeyed and dropped.
    pub fn decoded(&self) -> impl Read {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder
            .utf8_passthru(true)
            .strip_bom(true)
            .build(&self.file)
    }

    /// The whole file, which the caller has found small enough.
    pub fn text(&self) -> Result<String> {
        let mut bytes = Vec::new();
        self.decoded()
            .read_to_end(&mut bytes)
            .map_err(|error| cannot("read", &self.path, error))?;
        ensure!(!bytes.contains(&0), "it is not text");
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// A table's bytes as a file name. They need not be UTF-8.
pub fn path_of(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

/// Serialises a path as its bytes, since serde's own form is for UTF-8 alone.
pub mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}

/// Text from a file, made short and printable for a message.
pub fn excerpt(text: &[u8]) -> String {
    const LONGEST: usize = 120;
    let start = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]);
    let ellipsis = if text.len() > LONGEST { "..." } else { "" };
    printable(&start) + ellipsis
}

/// Keeps a damaged file's control characters away from the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// An empty vector with room for `count` items, or a message where memory is short.
pub fn try_with_capacity<T>(count: usize, what: &'static str) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items
        .try_reserve_exact(count)
        .map_err(|_| Fault::OutOfMemory {
            count,
            what,
            mebibytes: count.saturating_mul(size_of::<T>()).div_ceil(1 << 20),
            can_read_fewer: false,
        })?;
    Ok(items)
}

/// Like [`try_with_capacity`], and filled.
pub fn zeros<T: Clone + Default>(count: usize, what: &'static str) -> Result<Vec<T>> {
    let mut items = try_with_capacity(count, what)?;
    items.resize(count, T::default());
    Ok(items)
}
