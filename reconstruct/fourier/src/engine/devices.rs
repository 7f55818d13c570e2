//! Opens the GPUs that the options ask for.

use super::options::{Devices, Options};
use crate::error::require;
use crate::gpu::Gpu;
use crate::{Error, Result, threads};

/// None for the CPU.
pub fn open(options: &Options) -> Result<Vec<Gpu>> {
    let indices = match &options.devices {
        Devices::Cpu => Vec::new(),
        Devices::Auto if options.emulate_gpus => vec![0],
        Devices::Auto => vec![options.process % cumirror::devices()?.len().max(1)],
        Devices::Gpus(indices) => {
            require(!indices.is_empty(), "devices", "names no GPU")?;
            match options.processes {
                1 => indices.clone(),
                _ => vec![indices[options.process % indices.len()]],
            }
        }
    };
    threads::each(indices, |index| {
        if options.emulate_gpus {
            return Gpu::emulated(options.portable_kernels);
        }
        let search = cumirror::LibrarySearch {
            folders: options.cufft_folders.clone(),
            python_path: options.python_path.clone(),
        };
        let opened = Gpu::open(index, options.portable_kernels, &search);
        opened.map_err(|error| Error::Gpu {
            index,
            source: error.into(),
        })
    })
}
