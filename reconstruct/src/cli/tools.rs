//! The flags of `demo`, `simulate` and `fsc`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgAction, ArgGroup, Args};
use cumirror_formats::limits::{MAX_ROWS, MAX_TILTS};
use cumirror_formats::{Encoding, Symmetry};
use cumirror_job::{MapSource, Run, compare_files, ranges};

use super::common::{DeviceFlags, start_tool};
use super::values::{self, within};
use crate::demo::demo;
use crate::simulate::{self, Defoci, Simulation, Source};

#[derive(Args)]
pub struct DemoFlags {
    /// Keep the particles, the maps and the report in this directory
    #[arg(long = "o", value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Simulate tilt series, and reconstruct them as the command tomo does
    #[arg(long)]
    tomo: bool,
    #[command(flatten)]
    devices: DeviceFlags,
}

impl DemoFlags {
    pub fn run(self) -> Result<()> {
        demo(
            self.directory.as_deref(),
            self.tomo,
            &self.devices.start(1)?,
        )
    }
}

#[derive(Args)]
pub struct FscFlags {
    /// A half map, or any map
    #[arg(value_name = "A")]
    first: PathBuf,
    /// A map with the same box
    #[arg(value_name = "B")]
    second: PathBuf,
    /// Add the FSC under this mask, and the corrected FSC
    #[arg(long, value_name = "MAP")]
    mask: Option<PathBuf>,
    /// Write ROOT_fsc.star, ROOT_directions.star and ROOT_report.html [default: A's name and "_vs_" and B's, here]
    #[arg(long = "o", value_name = "ROOT")]
    root: Option<PathBuf>,
    /// The maps' pixel size [default: from A's header]
    #[arg(long, value_name = "Å", value_parser = within(ranges::PIXEL_SIZE_ANGSTROM))]
    angpix: Option<f64>,
}

impl FscFlags {
    pub fn run(self) -> Result<()> {
        let root = self.root.unwrap_or_else(|| {
            let [first, second] =
                [&self.first, &self.second].map(|map| map.file_stem().unwrap_or_default());
            [first, second].join("_vs_".as_ref()).into()
        });
        let (program, mask) = (start_tool(None, 1)?, self.mask.map(MapSource::File));
        let (maps, run) = ([&*self.first, &self.second], Run::new(&program));
        program.print_results(&compare_files(
            maps,
            mask.as_ref(),
            self.angpix,
            &root,
            &run,
        )?)
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("lens").multiple(true))]
pub struct SimulateFlags {
    /// The directory for particles.star, the stacks particles_0001.mrcs and so on, and truth.mrc
    #[arg(long = "o", value_name = "DIR")]
    directory: PathBuf,
    /// Image this map [default: a phantom, a right-handed coil]
    #[arg(long, value_name = "MAP", conflicts_with_all = ["side", "sym"])]
    map: Option<PathBuf>,
    /// The phantom's box, in voxels
    #[arg(long = "box", value_name = "N", default_value = "64", value_parser = within(simulate::PHANTOM_SIDES))]
    side: usize,
    /// The phantom's point group or symmetry file
    #[arg(long, value_name = "GROUP", default_value = "c1")]
    sym: String,
    /// The pixel size [default: the map's, or 1.5 for the phantom]
    #[arg(long, value_name = "Å", value_parser = within(ranges::PIXEL_SIZE_ANGSTROM))]
    angpix: Option<f64>,
    /// How many particles. Their views are uniform, and they alternate between the half sets
    #[arg(long, value_name = "N", default_value = "1000", default_value_if("tomo", "true", "100"), value_parser = within(1..=MAX_ROWS))]
    count: usize,
    /// Make a tomography project instead, with the CTF: optimisation_set.star, whole tilt series and 2D stacks. --count is then 100, and --stacks counts tomograms, 4
    #[arg(long, group = "lens", conflicts_with = "shuffle")]
    tomo: bool,
    /// With --tomo: the tilts of a series, from -60° to 60°
    #[arg(long, value_name = "N", default_value = "41", requires = "tomo", value_parser = within(1..=MAX_TILTS))]
    tilts: usize,
    /// Apply a CTF: 300 kV, astigmatic, with a random defocus
    #[arg(long, group = "lens")]
    ctf: bool,
    /// The least and the most defocus, in µm [default: 0.5 2.5, or less where the box is too small for that]
    #[arg(long, value_names = ["LEAST", "MOST"], num_args = 2, action = ArgAction::Set, requires = "lens", value_parser = within(0.0..=20.0))]
    defocus: Option<Vec<f64>>,
    /// Move each particle by up to this much in x and in y
    #[arg(long, value_name = "PIXELS", default_value = "0", value_parser = within(0.0..=1000.0))]
    shift: f64,
    /// Add white noise, for this ratio of the signal's variance to the noise's [default: no noise]
    #[arg(long, value_name = "RATIO", value_parser = within(1e-6..=1e6))]
    snr: Option<f64>,
    /// Write float16 stacks (MRC mode 12)
    #[arg(long)]
    float16: bool,
    /// Spread the particles over this many stacks
    #[arg(long, value_name = "N", default_value = "1", default_value_if("tomo", "true", "4"), value_parser = within(1..=9999usize))]
    stacks: usize,
    /// Write the table's rows in random order
    #[arg(long)]
    shuffle: bool,
    /// The same seed gives the same particles
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
    /// CPU threads [default: all cores]
    #[arg(long = "j", value_name = "THREADS", value_parser = within(values::THREADS))]
    threads: Option<usize>,
}

impl SimulateFlags {
    pub fn run(self) -> Result<()> {
        let source = match self.map {
            Some(path) => Source::Map(path),
            None => Source::Phantom {
                side: self.side,
                group: Symmetry::resolve(&self.sym)?,
            },
        };
        let simulation = Simulation {
            source,
            pixel_size_angstrom: self.angpix,
            count: self.count,
            tilts: self.tomo.then_some(self.tilts),
            ctf: self.ctf || self.tomo,
            defoci: (self.defocus)
                .map(|ends| Defoci([ends[0].min(ends[1]) * 1e4, ends[0].max(ends[1]) * 1e4])),
            max_shift_pixels: self.shift,
            signal_to_noise: self.snr,
            encoding: if self.float16 {
                Encoding::F16
            } else {
                Encoding::F32
            },
            stacks: self.stacks,
            shuffle: self.shuffle,
            seed: self.seed,
            command: "simulate",
        };
        let program = start_tool(self.threads, 1)?;
        let truth = simulation.write(&self.directory, &Run::new(&program))?;
        let defoci = simulation.defoci(truth.side, truth.pixel_size_angstrom);
        if simulation.ctf && simulation.defoci.is_none() && defoci != Defoci::USUAL {
            program.say(format_args!(
                "The defocus is {defoci}: more would carry detail out of this box. --defocus sets it"
            ));
        }
        let table = self.directory.join(match self.tomo {
            true => simulate::SET_NAME,
            false => simulate::TABLE_NAME,
        });
        program.say(format_args!(
            "Wrote {} and its {} particles",
            table.display(),
            self.count
        ));
        Ok(())
    }
}
