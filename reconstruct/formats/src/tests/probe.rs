//! Feeds arbitrary bytes to a reader, and checks what must hold of anything that it accepts.
//! The seeded tests and the fuzzers share this.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use super::fixtures::{self as make, IMAGES, Loop, Mrc, SIDE};
use cumirror_formats::{
    ParticleSet, ReadOptions, Stack, StackReader, TableWriter, Weights, WholeSeries,
    open_particles, read_fsc, read_labels, read_map, read_particles, read_rows,
};
use cumirror_fourier::{ImageSource, Map};

/// Divides an input into the file itself, and a second one that it can name as `side`.
const SEPARATOR: &[u8] = b"\n====\n";

/// The kinds of input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parser {
    Relion,
    Tilts,
    Series,
    Xmipp,
    CryoSparc,
    Csdat,
    Group,
    Curves,
    List,
    Mrc,
    Gzip,
    Spider,
}

impl Parser {
    pub const ALL: [Self; 12] = [
        Self::Relion,
        Self::Tilts,
        Self::Series,
        Self::Xmipp,
        Self::CryoSparc,
        Self::Csdat,
        Self::Group,
        Self::Curves,
        Self::List,
        Self::Mrc,
        Self::Gzip,
        Self::Spider,
    ];

    /// Valid inputs, to be damaged. A table's first byte chooses the options.
    pub fn seeds(self) -> Vec<Vec<u8>> {
        let table = |options: u8, text: String| [&[options], text.as_bytes()].concat();
        let with_side = |main: Vec<u8>, side: &[u8]| [&main, SEPARATOR, side].concat();
        let (images, cube) = (make::pixels(4 * 4 * 3), make::pixels(4 * 4 * 4));
        match self {
            Self::Relion => vec![
                table(3, make::clean()),
                table(
                    35,
                    make::legacy()
                        .all("rlnBeamTiltX", 0.5)
                        .all("rlnHelicalTubeID", 1)
                        .set(0, "rlnHelicalTubeID", 2)
                        .to_string(),
                ),
                table(
                    69,
                    make::particles()
                        .all("rlnParticleFigureOfMerit", 0.5)
                        .and(&make::optics()),
                ),
                with_side(
                    table(1, rich_optics().and(&make::particles())),
                    make::mtf(0.25).to_string().as_bytes(),
                ),
            ],
            Self::Tilts => {
                let particles = make::stacks_table(&make::tilt_optics(), &make::picks());
                let angles = make::with_tilts(&make::tomograms(), make::tilt_angles);
                let matrices = make::with_tilts(&make::tomograms(), |series| {
                    make::tilt_matrices(series, series == 0)
                });
                let set = make::optimisation_set("side", "side");
                vec![
                    with_side(table(131, particles.clone()), angles.as_bytes()),
                    with_side(table(17, set), (particles + &matrices).as_bytes()),
                ]
            }
            Self::Series => {
                let picks = make::bare_picks()
                    .without("rlnTomoParticleName")
                    .to_string();
                let moves = make::trajectories(|row| row.to_string());
                let set =
                    make::optimisation_set("side", "side") + "_rlnTomoTrajectoriesFile side\n";
                let nodes = format!("[{}]", ["0.5"; 32].join(","));
                let splines = make::with_tilts(&make::deformed("spline"), |series| {
                    make::tilt_angles(series).all("rlnTomoDeformationCoefficients", &nodes)
                });
                let named = make::with_tilts(&make::tomograms(), |series| {
                    let name = |tilt| format!("{}@series.st", tilt + 1);
                    make::tilt_matrices(series, false).with("rlnMicrographName", name)
                });
                vec![
                    with_side(table(129, picks.clone()), splines.as_bytes()),
                    with_side(table(35, set), (picks + &named + &moves).as_bytes()),
                ]
            }
            Self::Xmipp => {
                let rich = make::xmd()
                    .with("flip", |row| row % 2)
                    .all("enabled", 1)
                    .all("weight", 2);
                let rich = rich
                    .all("ctfVPPRadius", 0.1)
                    .all("ctfVPPphaseshift", 1)
                    .all("scale", 1);
                let modelled = make::xmd().without("ctfDefocusU").all("ctfModel", "m@side");
                vec![
                    table(
                        67,
                        rich.all("image", "'2@b.stk:stk'")
                            .set(0, "image", "1@a.mrcs")
                            .to_string(),
                    ),
                    with_side(
                        table(1, modelled.to_string()),
                        b"data_m\n_ctfDefocusU 9000\n_ctfVoltage 200\n",
                    ),
                ]
            }
            Self::CryoSparc => {
                let main = [vec![129], make::cs().only("uid align").bytes()].concat();
                let passthrough = make::cs()
                    .only("uid blob ctf")
                    .bytes_of(&[5, 0, 1, 2, 4, 3]);
                vec![
                    [vec![3], make::cs().bytes()].concat(),
                    with_side(main, &passthrough),
                    [vec![11], make::cs_of_classes(true).bytes()].concat(),
                    [vec![3], make::cs_of_classes(false).bytes()].concat(),
                ]
            }
            Self::Csdat => vec![[vec![3], make::cs().csdat()].concat()],
            Self::Group => {
                let slots = ["blob", "ctf", "alignments3D"].map(|slot| (slot, ">side"));
                vec![with_side(table(3, make::csg(&slots)), &make::cs().bytes())]
            }
            Self::List => vec![
                b"# rows\n0\n3.0\n\"a b\"\n".to_vec(),
                b"[1, 2, 5]".to_vec(),
                make::npy_list(&[4, 0, 7]),
                include_bytes!("fixtures/pickles/big_endian_protocol_2.pkl").to_vec(),
                include_bytes!("fixtures/pickles/float32_protocol_5.pkl").to_vec(),
                include_bytes!("fixtures/pickles/list_of_numpy_numbers.pkl").to_vec(),
            ],
            Self::Gzip => {
                let map = Mrc::sized(4, 4, 4).with(&cube);
                vec![gzip(&map), map]
            }
            Self::Curves => [make::fsc(), make::mtf(0.25)]
                .map(|curve| curve.to_string().into())
                .into(),
            Self::Mrc => [
                (2, false, 0),
                (12, true, 8),
                (0, false, 0),
                (1, true, 0),
                (6, false, 4),
            ]
            .map(|(mode, big_endian, extended_bytes)| {
                Mrc {
                    mode,
                    big_endian,
                    extended_bytes,
                    size: [4; 3],
                }
                .with(&cube)
            })
            .into(),
            Self::Spider => vec![
                make::spider(4, &images, true, false),
                make::spider(4, &images[..16], false, true),
                make::spider(4, &cube, false, false),
            ],
        }
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

fn rich_optics() -> Loop {
    make::optics()
        .repeated(2)
        .with("rlnOpticsGroup", |row| row + 1)
        .with("rlnMtfFileName", |row| ["side", "mtf.star"][row])
        .all("rlnMicrographOriginalPixelSize", 1)
        .all("rlnBeamTiltY", -0.2)
        .all("rlnOddZernike", "[0.1,0,2,0,0,-1]")
        .all("rlnEvenZernike", "[1, 2, 3]")
        .all("rlnMagMat01", 0.01)
        .all("rlnCtfDataAreCtfPremultiplied", 1)
}

/// A directory with the files that the seeds name.
pub struct Probe(tempfile::TempDir);

impl Default for Probe {
    fn default() -> Self {
        let probe = Self(tempfile::tempdir().unwrap());
        probe.write("a.mrcs", &Mrc::STACK.filled());
        probe.write(
            "b.stk",
            &make::spider(SIDE, &make::pixels(SIDE * SIDE * IMAGES), true, true),
        );
        probe.write("mtf.star", make::mtf(0.5).to_string().as_bytes());
        for (name, stack) in make::tilt_stacks() {
            probe.write(name, &stack);
        }
        let series = Mrc {
            mode: 1,
            ..make::TILT_IMAGES
        };
        probe.write("series.st", &series.filled());
        probe
    }
}

impl Probe {
    fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.0.path().join(name);
        // Some file systems flush a file that is overwritten in place.
        let _ = fs::remove_file(&path);
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Panics if the reader does, or returns nonsense. Says whether the input was accepted.
    pub fn run(&self, parser: Parser, input: &[u8]) -> bool {
        match parser {
            Parser::Relion | Parser::Tilts | Parser::Series | Parser::Xmipp => {
                self.table(parser, input, false)
            }
            Parser::CryoSparc | Parser::Csdat | Parser::Group => self.table(parser, input, true),
            Parser::List => {
                let path = self.write("input", input);
                let labels = accepted(read_labels(&path, 3, None));
                assert!(labels.as_ref().is_none_or(|labels| labels.len() == 3));
                let rows = accepted(read_rows(&path, 9));
                assert!(rows.as_ref().is_none_or(|rows| rows.len() <= 9));
                labels.is_some() || rows.is_some()
            }
            Parser::Gzip => {
                let read = |bytes: &[u8]| accepted(read_map(&self.write("input", bytes)));
                let (given, packed) = (read(input), read(&gzip(input)));
                if !input.starts_with(b"\x1f\x8b") {
                    let voxels = |map: &Option<Map>| map.as_ref().map(|map| map.voxels.clone());
                    assert_eq!(voxels(&given), voxels(&packed));
                }
                given.is_some()
            }
            Parser::Curves => {
                let fsc = accepted(read_fsc(&self.write("side", input)));
                assert!(fsc.iter().flatten().all(|value| value.abs() <= 1.0));
                let table = rich_optics().and(&make::particles());
                self.particles(parser, table.as_bytes(), 1) | fsc.is_some()
            }
            Parser::Mrc | Parser::Spider => {
                let path = self.write("input", input);
                let stack = accepted(Stack::open(&path));
                for stack in stack.iter().filter(|stack| stack.images > 0) {
                    let mut all = vec![0; stack.images as usize * stack.image_bytes()];
                    assert!(all.len() <= 4 * input.len());
                    StackReader::new().read(stack, 0, &mut all).unwrap();
                }
                let map = accepted(read_map(&path));
                if let Some(map) = &map {
                    assert_eq!(map.voxels.len(), map.side.pow(3));
                    assert!(
                        map.pixel_size_angstrom > 0.0 && map.voxels.iter().all(|v| v.is_finite())
                    );
                }
                stack.is_some() || map.is_some()
            }
        }
    }

    fn table(&self, parser: Parser, input: &[u8], has_header: bool) -> bool {
        let Some((&options, rest)) = input.split_first() else {
            return false;
        };
        let (main, side) = match memchr::memmem::find(rest, SEPARATOR) {
            Some(at) => (&rest[..at], &rest[at + SEPARATOR.len()..]),
            None => (rest, &[][..]),
        };
        // With no slashes, a made-up file name leads nowhere far. cryoSPARC's headers need theirs.
        let confined = |bytes: &[u8]| {
            let header = memchr::memchr(b'}', bytes).filter(|_| has_header);
            let mut bytes = bytes.to_vec();
            let slashes = bytes[header.unwrap_or(0)..]
                .iter_mut()
                .filter(|byte| **byte == b'/');
            slashes.for_each(|slash| *slash = b'0');
            bytes
        };
        self.write("side", &confined(side));
        self.particles(parser, &confined(main), options)
    }

    #[allow(
        clippy::field_reassign_with_default,
        reason = "the fuzzers are outside the crate"
    )]
    fn particles(&self, parser: Parser, table: &[u8], options: u8) -> bool {
        let on = move |bit: u8| options >> bit & 1 == 1;
        let has_weight = memchr::memmem::find(table, b"_weight").is_some();
        let weights = if has_weight {
            Weights::Weight
        } else {
            Weights::FigureOfMerit
        };
        let mut options = ReadOptions::default();
        options.trust_table = true;
        options.ctf = on(0);
        options.halves = on(1);
        options.subset = on(2).then_some(1);
        options.class = on(3).then_some(1);
        options.first = on(4).then_some(3);
        options.skip_bad = on(5);
        options.weights = if on(6) { weights } else { Weights::None };
        options.fallback_pixel_size_angstrom = on(6).then_some(1.5);
        let side = on(7).then(|| self.0.path().join("side"));
        if parser == Parser::Series {
            let mut series = WholeSeries::new(8);
            series.binning = if on(5) { 1.5 } else { 1.0 };
            (options.whole_series, options.only_own_halves) = (Some(series), true);
        }
        if matches!(parser, Parser::Tilts | Parser::Series) {
            (options.tomograms, options.max_tilts) = (side, on(4).then_some(2));
        } else {
            options.passthrough = side;
        }
        let path = self.write("input", table);
        // Opening takes several readings of a faulty table, so only some inputs get it.
        if table.len().is_multiple_of(8)
            && let Some(opened) = accepted(open_particles(&path, &options))
        {
            let last = opened
                .select(&[opened.particles.len() as u32 - 1, 0])
                .unwrap();
            let last = ParticleSet::from_bytes(&last.to_bytes().unwrap()).unwrap();
            accepted(last.narrow(&options));
            accepted(last.column("rlnVoltage"));
            accepted(TableWriter::copy(&last).write(std::io::sink()));
        }
        let set = accepted(read_particles(&path, &options));
        set.inspect(|set| check_set(set, &options)).is_some()
    }
}

/// A refusal is one line.
fn accepted<T>(result: cumirror_formats::Result<T>) -> Option<T> {
    result
        .inspect_err(|error| assert!(!error.to_string().contains('\n'), "{error}"))
        .ok()
}

/// What the engines rely on.
fn check_set(set: &ParticleSet, options: &ReadOptions) {
    assert!(!set.particles.is_empty());
    for optics in &set.optics {
        assert!(
            optics.side >= 2
                && optics.pixel_size_angstrom > 0.0
                && optics.pixel_size_angstrom.is_finite()
        );
        assert_eq!(optics.mtf.is_some(), set.optics[0].mtf.is_some());
        if let Some(mtf) = &optics.mtf {
            assert!(
                mtf.values
                    .iter()
                    .all(|value| (*value as f32).is_normal() && *value > 0.0)
            );
            assert!(
                mtf.frequencies_per_angstrom
                    .is_sorted_by(|a, b| a < b && b.is_finite())
            );
        }
    }
    let (stacks, mut reader) = (set.stacks(), set.reader());
    for particle in &set.particles {
        let stack = stacks[particle.stack as usize];
        assert_eq!(stack.side, set.optics[particle.optics as usize].side);
        reader
            .read(
                particle.stack,
                particle.image,
                &mut vec![0; stack.image_bytes()],
            )
            .unwrap();
        let determinant = particle.rotation.determinant();
        match set.tilts {
            // A tilt's matrix is used as it is given.
            Some(_) => assert!((determinant.abs() - 1.0).abs() < 5e-3),
            None => assert!((determinant - 1.0).abs() < 1e-4),
        }
        assert!(particle.shift_pixels.iter().all(|shift| shift.is_finite()));
        assert!(particle.weight >= 0.0 && particle.half < 2);
        assert!(!options.ctf || particle.ctf.voltage_kilovolts > 0.0);
    }
    let has_half = |half| set.particles.iter().any(|particle| particle.half == half);
    assert!(set.split.is_none() || set.left_out.outside > 0 || has_half(0) && has_half(1));
    assert!(set.split.is_some() == options.halves || options.only_own_halves);
}
