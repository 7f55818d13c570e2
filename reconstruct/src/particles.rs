//! A table's particles, in the one form that every table is read into.

use std::path::{Path, PathBuf};

pub use cumirror_fourier::{BeamTilt, Ctf, Mtf, Optics, View as Particle, euler_rotation};
use cumirror_fourier::{ImageReader, ImageSource, SourceError, StackShape};

use crate::formats::{Stack, StackReader};

/// A table's particles, checked against their stacks.
#[derive(Clone, Debug)]
pub struct ParticleSet {
    /// In table order; never empty.
    pub particles: Vec<Particle>,
    /// In table order. A group that no particle uses is kept.
    pub optics: Vec<Optics>,
    /// In order of first use.
    pub stacks: Vec<Stack>,
    pub table: PathBuf,
    pub program: Program,
    /// What else was read: a passthrough file, MTF curves, CTF models.
    pub side_files: Vec<PathBuf>,
    pub left_out: LeftOut,
    /// What the user should know about how the table was read.
    pub notices: Vec<String>,
}

impl ParticleSet {
    /// Names a particle for a message: "run.star, line 12: image 3 of a.mrcs".
    pub fn describe(&self, index: usize) -> String {
        let particle = &self.particles[index];
        format!(
            "{}: image {} of {}",
            self.program.place(&self.table, particle.line),
            u64::from(particle.image) + 1,
            self.stacks[particle.stack as usize].path.display()
        )
    }

    /// Every file that the particles come from.
    pub fn input_files(&self) -> impl Iterator<Item = &Path> {
        let stacks = self.stacks.iter().map(|stack| &stack.path);
        std::iter::once(&self.table)
            .chain(&self.side_files)
            .chain(stacks)
            .map(PathBuf::as_path)
    }
}

/// Whose conventions a table follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Relion,
    Xmipp,
    CryoSparc,
}

impl Program {
    /// Names a line of a text table, or a row of a binary one.
    pub fn place(self, table: &Path, line: u32) -> String {
        let unit = match self {
            Self::Relion | Self::Xmipp => "line",
            Self::CryoSparc => "row",
        };
        format!("{}, {unit} {line}", table.display())
    }
}

/// How many of a table's rows are not among the particles, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeftOut {
    /// In another subset or class.
    pub unselected: usize,
    /// Switched off in the table.
    pub disabled: usize,
    /// Holding a NaN or infinite number, under `--skip-bad`.
    pub bad: usize,
    /// Not read, because `--first` had its fill.
    pub beyond_first: usize,
}

impl LeftOut {
    pub fn total(&self) -> usize {
        self.unselected + self.disabled + self.bad + self.beyond_first
    }
}

impl ImageSource for ParticleSet {
    fn stacks(&self) -> Vec<StackShape> {
        let shape = |stack: &Stack| StackShape {
            side: stack.side,
            images: stack.images,
            encoding: stack.encoding(),
        };
        self.stacks.iter().map(shape).collect()
    }

    fn reader(&self) -> Box<dyn ImageReader + '_> {
        Box::new(SetReader(&self.stacks, StackReader::new()))
    }
}

struct SetReader<'a>(&'a [Stack], StackReader);

impl ImageReader for SetReader<'_> {
    fn read(&mut self, stack: u32, first: u32, out: &mut [u8]) -> Result<(), SourceError> {
        Ok(self.1.read(&self.0[stack as usize], first, out)?)
    }
}
