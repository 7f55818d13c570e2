//! The flags of `project`, which are those of `relion_project`, and of `subtract`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use cumirror_formats::ReadOptions;
use cumirror_formats::limits::{MAX_ROWS, MAX_SIDE};
use cumirror_fourier::Encoding;
use cumirror_fourier::settings::{CtfCorrection, Phases};
use cumirror_job::forward::{Centre, Noise, Poses, Projection, Reference, Subtraction, revert};
use cumirror_job::{Cutoff, Notice, OptionSpec, Options, Run, as_relion_reads, heading, ranges};
use glam::DVec3;

use super::common::{DeviceFlags, ReportingFlags};
use super::values::{OrUnset, within, within_or_unset};
use crate::flags::{Flags, OptionSubset};

struct TableReading;

impl OptionSubset for TableReading {
    type Options = Options;

    fn takes(option: &OptionSpec) -> bool {
        option.heading == heading::TABLE || option.name == "t"
    }
}

/// Gives notice of each flag that is set although it is not `usable`, as RELION ignores it.
fn notice_ignored_unless(
    usable: bool,
    when: &'static str,
    flags: &[(&'static str, bool)],
    run: &Run,
) {
    for &(option, _) in flags.iter().filter(|(_, is_set)| *is_set && !usable) {
        run.notice(Notice::NoEffect { option, when });
    }
}

/// How the map is projected and the images are written, in both commands.
#[derive(Args)]
struct SharedFlags {
    /// The map's pixel size [default: the first optics group's if that has the map's box, else the header's]
    #[arg(long, value_name = "Å", value_parser = within_or_unset(ranges::PIXEL_SIZE_ANGSTROM))]
    angpix: Option<OrUnset<f64>>,
    /// Project no detail finer than this many Å [default: Nyquist]
    #[arg(long, value_name = "Å", value_parser = within_or_unset(ranges::ANGSTROM))]
    maxres: Option<OrUnset<f64>>,
    /// How much finer the Fourier grid is, from 1 to 8. Memory grows with its cube
    #[arg(long, value_name = "FACTOR", default_value = "2", value_parser = within(ranges::PADDING))]
    pad: f64,
    /// Write float16 images (MRC mode 12)
    #[arg(long)]
    float16: bool,

    /// Apply the CTF, with the table's beam tilt, Zernike terms and MTF
    #[arg(long, help_heading = "CTF")]
    ctf: bool,
    /// Apply the CTF without its sign, as in phase-flipped images
    #[arg(
        long = "ctf_phase_flip",
        visible_alias = "ctf_phase_flipped",
        help_heading = "CTF"
    )]
    phase_flip: bool,
    /// Take the CTF as 1 up to its first peak
    #[arg(long = "ctf_intact_first_peak", help_heading = "CTF")]
    intact_first_peak: bool,

    #[command(flatten)]
    table: Flags<TableReading>,
    #[command(flatten)]
    devices: DeviceFlags,
    #[command(flatten)]
    reporting: ReportingFlags,
}

impl SharedFlags {
    fn reference(
        &self,
        map: PathBuf,
        mask: Option<PathBuf>,
        read_ctf: bool,
        run: &Run,
    ) -> Result<Reference> {
        let options = [
            ("ctf_phase_flip", self.phase_flip),
            ("ctf_intact_first_peak", self.intact_first_peak),
        ];
        notice_ignored_unless(read_ctf, "without the CTF", &options, run);
        Ok(Reference {
            map,
            mask,
            pixel_size_angstrom: OrUnset::given(self.angpix),
            cutoff: Cutoff::of_maxres(OrUnset::given(self.maxres)),
            padding: as_relion_reads(self.pad),
            ctf: CtfCorrection::Weighted {
                phases: if self.phase_flip {
                    Phases::AlreadyFlipped
                } else {
                    Phases::Correct
                },
                intact_first_peak: self.intact_first_peak,
            },
        })
    }

    fn read_options(&self) -> Result<ReadOptions> {
        let mut read = self.table.read_options()?;
        (read.ctf, read.ctf_if_present) = (self.ctf, false);
        read.phase_flipped = self.phase_flip;
        read.fallback_pixel_size_angstrom = OrUnset::given(self.angpix);
        read.for_copy = true;
        Ok(read)
    }

    fn encoding(&self) -> Encoding {
        if self.float16 {
            Encoding::F16
        } else {
            Encoding::F32
        }
    }
}

#[derive(Args)]
pub struct ProjectFlags {
    /// The map: MRC or Spider, which may be gzipped
    #[arg(long = "i", value_name = "MAP")]
    map: PathBuf,
    /// Write ROOT.mrcs and ROOT.star; for one image, its whole name
    #[arg(long = "o", value_name = "ROOT", default_value = "proj")]
    output: PathBuf,
    /// Make an image for each row of this particle table
    #[arg(long = "ang", value_name = "TABLE")]
    table: Option<PathBuf>,
    /// Multiply the map by this mask first
    #[arg(long, value_name = "MAP")]
    mask: Option<PathBuf>,
    /// Write each row's own image less the projection
    #[arg(long = "subtract_exp")]
    subtract: bool,
    /// Apply the CTF twice, as in premultiplied images
    #[arg(long, help_heading = "CTF")]
    ctf2: bool,
    #[command(flatten)]
    shared: SharedFlags,
    #[command(flatten)]
    own: OwnPoseFlags,
    /// Add Gaussian noise, after the CTF
    #[arg(long = "add_noise", help_heading = "Noise")]
    add_noise: bool,
    /// The noise's standard deviation in each pixel
    #[arg(long = "white_noise", value_name = "SIGMA", default_value = "0", value_parser = within(0.0..=1e30_f64), help_heading = "Noise")]
    white_noise: f64,
    /// The same seed gives the same noise and random poses
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Noise")]
    seed: u64,
}

#[derive(Args)]
#[command(next_help_heading = "Poses without a table")]
struct OwnPoseFlags {
    /// The first Euler angle of one image
    #[arg(long, value_name = "DEGREES", default_value = "0", value_parser = within(-1e4..=1e4))]
    rot: f64,
    /// The second Euler angle of one image
    #[arg(long, value_name = "DEGREES", default_value = "0", value_parser = within(-1e4..=1e4))]
    tilt: f64,
    /// The third Euler angle of one image
    #[arg(long, value_name = "DEGREES", default_value = "0", value_parser = within(-1e4..=1e4))]
    psi: f64,
    /// The origin of one image in x: the particle lies this far left of the centre
    #[arg(long, value_name = "PIXELS", default_value = "0", value_parser = within(-1e4..=1e4_f32))]
    xoff: f32,
    /// The origin of one image in y
    #[arg(long, value_name = "PIXELS", default_value = "0", value_parser = within(-1e4..=1e4_f32))]
    yoff: f32,
    /// Make this many images, in evenly spread random poses
    #[arg(long = "nr_uniform", value_name = "N", value_parser = within_or_unset(1..=MAX_ROWS))]
    uniform: Option<OrUnset<usize>>,
    /// The standard deviation of their origins
    #[arg(long = "sigma_offset", value_name = "Å", default_value = "0", value_parser = within(0.0..=1e3))]
    sigma_offset: f64,
}

impl ProjectFlags {
    pub fn run(mut self) -> Result<()> {
        let program = self.shared.devices.start_one(self.shared.reporting.verb)?;
        let run = &Run::new(&program);
        self.shared.ctf |= self.ctf2;
        let poses = self.poses(run)?;
        self.shared.ctf &= self.table.is_some();
        let noisy = self.white_noise > 0.0;
        notice_ignored_unless(
            self.add_noise,
            "without `add_noise`",
            &[("white_noise", noisy)],
            run,
        );
        notice_ignored_unless(
            noisy,
            "without `white_noise`",
            &[("add_noise", self.add_noise)],
            run,
        );
        let job = Projection {
            reference: self
                .shared
                .reference(self.map, self.mask, self.shared.ctf, run)?,
            poses,
            noise: (noisy && self.add_noise).then_some(Noise {
                deviation: self.white_noise as f32,
                seed: self.seed,
            }),
            encoding: self.shared.encoding(),
            output: self.output,
        };
        program.print_results(&job.run(run)?)
    }

    fn poses(&self, run: &Run) -> Result<Poses> {
        let OwnPoseFlags {
            rot,
            tilt,
            psi,
            xoff,
            yoff,
            uniform,
            sigma_offset,
        } = self.own;
        let (count, has_table) = (OrUnset::given(uniform), self.table.is_some());
        let one = [
            ("rot", rot),
            ("tilt", tilt),
            ("psi", psi),
            ("xoff", xoff.into()),
            ("yoff", yoff.into()),
        ];
        let one = one.map(|(flag, value)| (flag, value != 0.0));
        notice_ignored_unless(
            !has_table && count.is_none(),
            "with `ang` or `nr_uniform`",
            &one,
            run,
        );
        notice_ignored_unless(
            !has_table,
            "with `ang`",
            &[("nr_uniform", count.is_some())],
            run,
        );
        notice_ignored_unless(
            count.is_some(),
            "without `nr_uniform`",
            &[("sigma_offset", sigma_offset > 0.0)],
            run,
        );
        let of_tables = [
            ("ctf2", self.ctf2),
            ("ctf", self.shared.ctf),
            ("subtract_exp", self.subtract),
        ];
        notice_ignored_unless(has_table, "without `ang`", &of_tables, run);
        Ok(match (self.table.clone(), count) {
            (Some(path), _) => Poses::Table {
                path,
                read: self.shared.read_options()?,
                subtract: self.subtract,
                premultiply: self.ctf2,
            },
            (None, Some(count)) => Poses::Uniform {
                count,
                shift_deviation_angstrom: sigma_offset,
                seed: self.seed,
            },
            (None, None) => Poses::One {
                euler_degrees: [rot, tilt, psi],
                shift_pixels: [xoff, yoff],
            },
        })
    }
}

#[derive(Args)]
pub struct SubtractFlags {
    /// The particle table: RELION .star, Xmipp .xmd or cryoSPARC .cs
    #[arg(long = "i", value_name = "TABLE", required_unless_present = "revert")]
    table: Option<PathBuf>,
    /// The unsharpened map that the poses refer to, or one of its halves. Each half set loses its own half map, if those lie beside it
    #[arg(long, value_name = "MAP", required_unless_present = "revert")]
    map: Option<PathBuf>,
    /// Instead, write DIR/particles.star with this table's rows for their original images
    #[arg(long, value_name = "PARTICLES", conflicts_with_all = ["table", "map", "mask", "scale", "x", "y", "z", "new_box"])]
    revert: Option<PathBuf>,
    /// Multiply the map's projections by this [default: fitted for each optics group]
    #[arg(long, value_name = "FACTOR", value_parser = within(-1e30..=1e30_f32))]
    scale: Option<f32>,
    /// Leave the table's CTF out, which is otherwise applied
    #[arg(
        long = "no-ctf",
        alias = "no_ctf",
        conflicts_with = "ctf",
        help_heading = "CTF"
    )]
    no_ctf: bool,
    /// A mask of the part to keep [default: nothing is kept]
    #[arg(long, value_name = "KEEP")]
    mask: Option<PathBuf>,
    /// The directory for particles.star and particles.mrcs
    #[arg(long = "o", value_name = "DIR")]
    directory: PathBuf,
    #[command(flatten)]
    shared: SharedFlags,
    /// Move the mask's centre of mass to the centre of each image
    #[arg(long = "recenter_on_mask", requires = "mask", conflicts_with_all = ["x", "y", "z"], help_heading = "Recentring")]
    on_mask: bool,
    /// Or else move this point there: its x, in voxels from the map's centre
    #[arg(long = "center_x", value_name = "VOXELS", value_parser = within(-1e4..=1e4), help_heading = "Recentring")]
    x: Option<f64>,
    /// The y of that point
    #[arg(long = "center_y", value_name = "VOXELS", value_parser = within(-1e4..=1e4), help_heading = "Recentring")]
    y: Option<f64>,
    /// The z of that point
    #[arg(long = "center_z", value_name = "VOXELS", value_parser = within(-1e4..=1e4), help_heading = "Recentring")]
    z: Option<f64>,
    /// Crop or pad the images to this box, about the new centre or else the particle's
    #[arg(long = "new_box", value_name = "N", value_parser = within_or_unset(2..=MAX_SIDE), help_heading = "Recentring")]
    new_box: Option<OrUnset<usize>>,
}

impl SubtractFlags {
    pub fn run(self) -> Result<()> {
        let program = self.shared.devices.start_one(self.shared.reporting.verb)?;
        let run = &Run::new(&program);
        let mut read = self.shared.read_options()?;
        read.ctf_if_present = !self.no_ctf;
        let (Some(table), Some(map)) = (self.table, self.map) else {
            let table = self.revert.expect("it is required without them");
            return program.print_results(&revert(&table, &read, &self.directory, run)?);
        };
        let point = [self.x, self.y, self.z];
        let point = point
            .iter()
            .any(Option::is_some)
            .then(|| DVec3::from(point.map(Option::unwrap_or_default)));
        let new_box = OrUnset::given(self.new_box);
        if let Some(odd) = new_box.filter(|side| side % 2 == 1) {
            run.notice(Notice::plain(format_args!(
                "--new_box is taken as {}, as in RELION, which needs even boxes",
                odd - 1
            )));
        }
        let job = Subtraction {
            reference: self.shared.reference(map, self.mask, !self.no_ctf, run)?,
            table,
            read,
            scale: self.scale,
            centre: point
                .map(Centre::At)
                .or(self.on_mask.then_some(Centre::OfMask)),
            new_side: new_box.map(|side| side - side % 2),
            encoding: self.shared.encoding(),
            directory: self.directory,
        };
        program.print_results(&job.run(run)?)
    }
}
