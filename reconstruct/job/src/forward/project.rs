//! `project`: images of a map, in a table's poses, in random ones or in one.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cumirror_formats::{ReadOptions, TableWriter, read_particles};
use cumirror_fourier::{Encoding, Map, Optics, Particles, View, euler_rotation};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::edits::{ImageEdits, Noise};
use super::originals::Originals;
use super::projectors::Projectors;
use super::reference::{Reference, prepare};
use super::revert;
use super::stacks::{Contents, Stacks, write_optimisation_set};
use crate::run::Run;
use crate::saving::{Destination, Written, with_suffix};

const COMMAND: &str = "project";

/// Where the poses come from.
#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub enum Poses {
    Table {
        path: PathBuf,
        read: ReadOptions,
        /// Write each row's own image less the projection.
        subtract: bool,
        /// Apply the CTF twice, and mark the images as premultiplied.
        premultiply: bool,
    },
    /// Evenly spread at random, with Gaussian shifts.
    Uniform {
        count: usize,
        shift_deviation_angstrom: f64,
        seed: u64,
    },
    One {
        euler_degrees: [f64; 3],
        shift_pixels: [f32; 2],
    },
}

pub struct Projection {
    pub reference: Reference,
    pub poses: Poses,
    pub noise: Option<Noise>,
    pub encoding: Encoding,
    /// The file of one image, or else the root of the stack's and the table's names.
    pub output: PathBuf,
}

impl Projection {
    /// Writes every output or none.
    pub fn run(&self, run: &Run) -> Result<Written> {
        let mut map = self.reference.read_map(run)?;
        if let Some(mask) = self.reference.read_mask(run)? {
            map.apply_mask(&mask)?;
        }
        let set = match &self.poses {
            Poses::Table {
                path,
                read,
                subtract,
                premultiply,
            } => {
                let mut read = read.clone();
                read.without_images = (!subtract).then_some(map.side);
                read.fallback_pixel_size_angstrom
                    .get_or_insert(map.pixel_size_angstrom);
                let mut set = run.compute(|| read_particles(path, &read))?;
                for optics in &mut set.optics {
                    optics.premultiplied |= premultiply;
                    if !subtract {
                        describe_projections(optics, read.ctf, set.has_ctf);
                    }
                }
                run.setting("Table", path.display());
                set.notices.iter().for_each(|notice| run.notice(notice));
                Some(set)
            }
            _ => None,
        };
        self.reference.scale(&mut map, set.as_ref(), run)?;
        let (views, optics) = (
            self.own_views(&map, run)?,
            [Optics::ideal(map.side, map.pixel_size_angstrom)],
        );
        let particles = match &set {
            Some(set) => Particles::new(&set.particles, &set.optics),
            None => Particles::new(&views, &optics),
        };
        let applies_ctf = matches!(&self.poses, Poses::Table { read, .. } if read.ctf);
        let settings = self
            .reference
            .settings(&map, &particles.optics[0], applies_ctf, run)?;

        let (stacks, table) = match self.poses {
            Poses::One { .. } => (Stacks::named(particles, |_| self.output.clone()), None),
            _ => (
                Stacks::at_root(&self.output, particles, set.as_ref()),
                Some(with_suffix(&self.output, ".star")),
            ),
        };
        let tilts = set.as_ref().and_then(|set| set.tilts.as_ref());
        let project =
            tilts.map(|tilts| (with_suffix(&self.output, "_optimisation_set.star"), tilts));
        let tables = || {
            (table.as_deref().into_iter()).chain(project.as_ref().map(|(path, _)| path.as_path()))
        };
        let targets = || stacks.paths().chain(tables());
        let outputs = Destination::prepare(
            (COMMAND, Some(&self.output)),
            targets(),
            self.reference
                .files()
                .map(Path::to_owned)
                .chain(set.iter().flat_map(|set| set.files())),
            run,
        )?;
        let subtracts = matches!(self.poses, Poses::Table { subtract: true, .. });
        if let Some(set) = &set {
            outputs.spare(set)?;
        }
        if let Some(table) = &table {
            let mut writer = match &set {
                Some(set) => TableWriter::copy(set),
                None => TableWriter::new(&views, &optics),
            };
            writer = writer
                .images(|particle| stacks.place(particle))
                .image_states();
            if let Some(set) = set.as_ref().filter(|_| subtracts) {
                writer =
                    revert::record(writer, set, set.has_one_reference, None).one_reference(true);
            }
            if let Some((path, tilts)) = &project {
                write_optimisation_set(path, table, tilts, &outputs)?;
            }
            outputs.write_signed_table(table, |out| writer.write(out))?;
        }
        let originals = set.as_ref().filter(|_| subtracts).map(Originals::new);
        let contents = Contents {
            prepare: Box::new(move || prepare(run, &map, &settings).map(Projectors::one)),
            edits: ImageEdits {
                noise: self.noise,
                originals: originals.as_ref(),
                ..ImageEdits::default()
            },
            encoding: self.encoding,
            describe: &|particle| {
                set.as_ref()
                    .map_or_else(|| "the pose".into(), |set| set.describe(particle))
            },
        };
        stacks.write(contents, &outputs, run)?;
        Ok(Written {
            lines: Vec::new(),
            files: stacks.shown().chain(tables()).map(Path::to_owned).collect(),
        })
    }

    /// The views that come from no table.
    fn own_views(&self, map: &Map, run: &Run) -> Result<Vec<View>> {
        let view = |[rot, tilt, psi]: [f64; 3], shift_pixels| {
            let mut view = View::new(0, euler_rotation(rot, tilt, psi).as_mat3());
            view.shift_pixels = shift_pixels;
            view
        };
        Ok(match self.poses {
            Poses::Table { .. } => Vec::new(),
            Poses::One {
                euler_degrees,
                shift_pixels,
            } => {
                check_image_name(&self.output)?;
                vec![view(euler_degrees, shift_pixels)]
            }
            Poses::Uniform {
                count,
                shift_deviation_angstrom,
                seed,
            } => {
                run.require_memory((2 * count * size_of::<View>()) as u64)?;
                let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
                let deviation = shift_deviation_angstrom / map.pixel_size_angstrom;
                let draw = |_| {
                    let [rot, height, psi] = [(); 3].map(|()| random.random_range(-1.0..1.0_f64));
                    let shift = [(); 2].map(|()| {
                        (deviation * random.sample::<f64, _>(StandardNormal) + 0.0) as f32
                    });
                    view(
                        [180.0 * rot, height.acos().to_degrees(), 180.0 * psi],
                        shift,
                    )
                };
                (0..count).map(draw).collect()
            }
        })
    }
}

/// Makes a group say what is true of new projections, whatever was of the table's own images.
fn describe_projections(optics: &mut Optics, applies_ctf: bool, table_has_ctf: bool) {
    optics.contrast_inverted = false;
    optics.ctf_corrected = !applies_ctf && (table_has_ctf || optics.ctf_corrected);
    optics.phase_flipped &= applies_ctf;
    optics.premultiplied &= applies_ctf;
}

fn check_image_name(path: &Path) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ensure!(
        matches!(extension.to_str(), Some("" | "mrc" | "mrcs")),
        "cannot write {}: the image is an MRC file, so end its name in .mrc",
        path.display()
    );
    Ok(())
}
