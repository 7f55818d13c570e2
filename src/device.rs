//! What there is to know about a GPU.

use std::{fmt, str::FromStr};

use crate::{Error, Result};

/// What is fixed about a device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The product name, or `"host"` on the host back end, where all else is zero.
    pub name: String,
    /// The number that [`Context::cuda`](crate::Context::cuda) takes.
    pub index: usize,
    /// An identity that survives reordering by `CUDA_VISIBLE_DEVICES`.
    pub uuid: Uuid,
    /// Major and minor version: `(9, 0)` is `sm_90`.
    pub compute_capability: (u32, u32),
    /// The size of the device's memory.
    pub memory_bytes: usize,
    /// The number of streaming multiprocessors.
    pub multiprocessors: u32,
    /// The shared memory of each, which the blocks that run there at once divide among them.
    pub shared_bytes_per_multiprocessor: u32,
    /// The newest CUDA version that the driver supports: 12040 is 12.4.
    pub driver_version: u32,
}

/// How much of a device's memory is free at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// What no process has allocated.
    pub free_bytes: usize,
    /// All of it.
    pub total_bytes: usize,
}

/// A device's identity, written and parsed as `nvidia-smi -L` shows it.
///
/// A slice of a partitioned GPU has its own, which is parsed with the prefix `MIG-` too.
///
/// ```
/// let text = "GPU-01234567-89ab-cdef-0123-456789abcdef";
/// assert_eq!(text.parse::<cumirror::Uuid>()?.to_string(), text);
/// assert_eq!(text.replace("GPU", "MIG").parse::<cumirror::Uuid>()?, text.parse()?);
/// assert!("GPU-0123".parse::<cumirror::Uuid>().is_err());
/// # Ok::<(), cumirror::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Uuid(pub [u8; 16]);

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GPU")?;
        for (index, byte) in self.0.iter().enumerate() {
            let dash = if matches!(index, 0 | 4 | 6 | 8 | 10) {
                "-"
            } else {
                ""
            };
            write!(f, "{dash}{byte:02x}")?;
        }
        Ok(())
    }
}

impl FromStr for Uuid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = ["GPU-", "MIG-"]
            .iter()
            .find_map(|prefix| text.strip_prefix(prefix));
        let digits = digits.unwrap_or(text).replace('-', "");
        match u128::from_str_radix(&digits, 16) {
            Ok(number) if digits.len() == 32 && !digits.starts_with('+') => {
                Ok(Self(number.to_be_bytes()))
            }
            _ => Err(Error::invalid_argument(format!(
                "`{text}` is not a GPU's UUID, which has 32 hexadecimal digits"
            ))),
        }
    }
}
