//! The `mask` command, with the flags of `relion_mask_create`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use cumirror_job::{MaskOptions, Run};

use super::common::ToolFlags;
use crate::flags::{self, OptionSubset};

struct Masking;

impl OptionSubset for Masking {
    type Options = MaskOptions;
}

#[derive(Args)]
pub struct Flags {
    /// The map
    #[arg(long = "i", value_name = "MAP", required_unless_present = "denovo")]
    map: Option<PathBuf>,
    /// The mask to write
    #[arg(long = "o", value_name = "MAP", default_value = "mask.mrc")]
    output: PathBuf,
    #[command(flatten)]
    options: flags::Flags<Masking>,
    #[command(flatten)]
    tool: ToolFlags,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let program = self.tool.start()?;
        let map = self.map.as_deref();
        program.print_results(&self.options.write(map, &self.output, &Run::new(&program))?)
    }
}
