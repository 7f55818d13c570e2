//! The options of a reconstruction. Those that RELION has keep its names and RELION 5's defaults.

use std::path::PathBuf;

use cumirror_formats::TiltSign;
use cumirror_formats::limits::{MAX_ROWS, MAX_SIDE, MAX_TILTS};
use cumirror_fourier::symmetry::DihedralAxis;

use super::ranges::{ANGSTROM, BLOB_ALPHA, BLOB_RADIUS, PADDING, PIXEL_SIZE_ANGSTROM, WHOLE};
use super::rules::{
    Choice, Number, NumberOr, Path, Switch, Volume, Word, optional, unless_minus_one,
};
use crate::grids::MapSource;

/// The groups of [`Options`], by which a command chooses those that it takes.
#[allow(missing_docs, reason = "each is its own title")]
pub mod heading {
    pub const MAP: &str = "The map";
    pub const HALVES: &str = "Half maps";
    pub const MANY: &str = "Many maps";
    pub const CTF: &str = "CTF";
    pub const TABLE: &str = "Reading the table";
    pub const DATA: &str = "Data from elsewhere";
    pub const TILTS: &str = "Tilt series";
    pub const WHOLE_SERIES: &str = "Whole tilt series";
    pub const HELIX: &str = "Helical symmetry";
    pub const EWALD: &str = "Ewald sphere";
    pub const METHOD: &str = "Interpolation";
}

/// Which of a table's classes are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// All classes, in one map.
    Any,
    /// Only this class, counted from 1.
    Only(i64),
    /// A map of each class.
    Each,
}

/// How an image enters the map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MethodName {
    /// RELION's trilinear interpolation.
    Trilinear,
    /// Xmipp's Kaiser-Bessel blob.
    Blob,
    /// Xmipp's nearest neighbours, with the blob applied at the end.
    Fast,
}

const CLASS: NumberOr<Class> = NumberOr {
    value_name: "N|all",
    number: |class| {
        if class < 0 {
            Class::Any
        } else {
            Class::Only(class)
        }
    },
    word: ("all", Class::Each),
};
const AXES: &[(&str, DihedralAxis)] = &[("x", DihedralAxis::X), ("y", DihedralAxis::Y)];
const SIGNS: &[(&str, TiltSign)] = &[("plus", TiltSign::Plus), ("minus", TiltSign::Minus)];
const METHODS: &[(&str, MethodName)] = &[
    ("trilinear", MethodName::Trilinear),
    ("blob", MethodName::Blob),
    ("fast", MethodName::Fast),
];

declare_with_local_resolution! {
    /// What a reconstruction is asked for. [`Options::check`] makes a request of it.
    pub struct Options {
        heading::MAP => {
            /// Point group (Cn, Dn, T, O, I, I1 to I4, or a mirror group such as C3v) or symmetry file
            sym: String = "c1".to_owned() => Word("GROUP");
            /// Use no detail finer than this many Å [default: Nyquist]
            maxres: Option<f64> = None => unless_minus_one(Number("Å", ANGSTROM));
            /// The map's pixel size, to which the images are resampled [default: the first optics group's, times any binning]
            angpix: Option<f64> = None => unless_minus_one(Number("Å", PIXEL_SIZE_ANGSTROM));
            /// The map's box, in voxels [default: the first image's]
            newbox: Option<usize> = None => unless_minus_one(Number("N", 2..=MAX_SIDE));
            /// How much finer the Fourier grid is, from 1 to 8. Memory grows with its cube
            pad: f64 = 2.0 => Number("FACTOR", PADDING);
            /// Use only half set 1 or 2; any other number means both
            subset: i64 = -1 => Number("N", WHOLE);
            /// Use only this class, counted from 1, or make a map of each with "all" [default: all together]
            class: Class = Class::Any => CLASS;
            /// Weight each particle by its rlnParticleFigureOfMerit
            fom_weighting: bool = false => Switch;
            /// Damp the map by the half-map FSC in this table, such as the one that `halves` writes
            fsc: Option<PathBuf> = None => optional(Path("STAR"));
            /// Take this map's projections out of the images, and insert what is left with no CTF correction
            subtract: Option<MapSource> = None => optional(Volume);
        }
        heading::HALVES => {
            /// Also make the half maps, their FSC and a report, and give the resolution
            halves: bool = false => Switch;
            /// As `halves`, with a sharpened map, its table and the FSC for EMDB. Without `mask`, one is made
            postprocess: bool = false => Switch;
            /// As `halves`, with the resolution of nested random subsets and the B factor that they give
            reslog: bool = false => Switch;
            /// Take the FSC under this mask, and correct it. The maps themselves are not masked
            mask: Option<MapSource> = None => optional(Volume);
        }
        heading::MANY => {
            /// Make a map for each value of a column, or of a file with a label for each row
            by: Option<PathBuf> = None => optional(Path("COLUMN|FILE"));
            /// Use only the rows in this file, counted from 0
            ind: Option<PathBuf> = None => optional(Path("ROWS"));
        }
        heading::CTF => {
            /// Correct the CTF, with the table's beam tilt, Zernike terms and MTF
            ctf: bool = false => Switch;
            /// Leave the CTF uncorrected, and tilts unweighted by their dose
            no_ctf: bool = false => Switch;
            /// The images are already phase-flipped
            ctf_phase_flipped: bool = false => Switch;
            /// Leave the frequencies below the CTF's first peak uncorrected
            ctf_intact_first_peak: bool = false => Switch;
            /// Correct the CTF's sign, but not its amplitude
            only_flip_phases: bool = false => Switch;
        }
        heading::TABLE => {
            /// Look for the stacks here first, then in the working directory, then beside and above the table
            datadir: Option<PathBuf> = None => optional(Path("DIR"));
            /// A second cryoSPARC file with the fields that the first lacks, joined on uid
            passthrough: Option<PathBuf> = None => optional(Path("FILE"));
            /// Apply cryoSPARC's beam tilt (ctf/tilt_A), with RELION's sign or the opposite one; which is right has not been checked
            cs_tilt: Option<TiltSign> = None => optional(Choice("plus|minus", SIGNS));
            /// Take the table's values as they stand, however unlikely, and leave out what cannot be applied
            trust_table: bool = false => Switch;
        }
        heading::DATA => {
            /// Where Dn has a two-fold axis; it matters for odd n [default: y for cryoSPARC's poses, otherwise x]
            dn_axis: Option<DihedralAxis> = None => optional(Choice("x|y", AXES));
            /// Use only the first N of the selected particles, for a quick look
            first: Option<usize> = None => optional(Number("N", 1..=MAX_ROWS));
            /// Leave out and count particles with a NaN or infinite value, instead of stopping
            skip_bad: bool = false => Switch;
            /// Negate the maps, for images in which the particles are dark
            invert: bool = false => Switch;
            /// Mirror the maps in z, about their centre
            flip_hand: bool = false => Switch;
        }
        heading::TILTS => {
            /// The table of tomograms, in place of the one that an optimisation set names
            t: Option<PathBuf> = None => optional(Path("TOMOGRAMS"));
            /// Use only the first N tilts of each series, in the order of exposure
            max_tilts: Option<usize> = None => optional(Number("N", 1..=MAX_TILTS));
            /// Use only the tilts that were taken after at most this exposure
            max_dose: Option<f64> = None => optional(Number("e/Å²", 0.0..=1e6));
        }
        heading::WHOLE_SERIES => {
            /// Cut the particles out of whole tilt series with this box, in binned pixels; even
            b: Option<usize> = None => optional(Number("N", 2..=MAX_SIDE));
            /// The tilt images' pixels along one voxel. Times `b`, it must be even
            bin: f64 = 1.0 => Number("FACTOR", 1.0..=1000.0);
            /// Keep this many voxels of each map, an even number, and write the whole as NAME_full.mrc
            crop: Option<usize> = None => unless_minus_one(Number("N", 2..=MAX_SIDE));
            /// Do not mask each particle's images to a circle
            no_circle_crop: bool = false => Switch;
            /// The particles, in place of the optimisation set's. With `t`, no set is needed
            p: Option<PathBuf> = None => optional(Path("TABLE"));
            /// The particles' trajectories, in place of the optimisation set's
            mot: Option<PathBuf> = None => optional(Path("TABLE"));
        }
        heading::HELIX => {
            /// Asymmetric units to average along z; 1 means no helix
            nr_helical_asu: u32 = 1 => Number("N", 1..=1000);
            /// The rise from one unit to the next
            helical_rise: f64 = 0.0 => Number("Å", -1e4..=1e4);
            /// The twist from one unit to the next; positive is right-handed
            helical_twist: f64 = 0.0 => Number("DEGREES", -360.0..=360.0);
        }
        heading::EWALD => {
            /// Correct for the curvature of the Ewald sphere; implies `ctf`
            ewald: bool = false => Switch;
            /// The particle's diameter, for the mask and the weights
            mask_diameter: Option<f64> = None => unless_minus_one(Number("Å", ANGSTROM));
            /// The width of the mask's soft edge
            width_mask_edge: u32 = 3 => Number("PIXELS", 0..=1000);
            /// Curve the sphere the other way, for a map of the other hand
            reverse_curvature: bool = false => Switch;
            /// Sectors in which each image is masked
            sectors: u32 = 2 => Number("N", 1..=64);
            /// Do not mask the sidebands in real space
            skip_mask: bool = false => Switch;
            /// Weight by the CTF alone, not by the overlap of the sidebands
            skip_weighting: bool = false => Switch;
        }
        heading::METHOD => {
            /// trilinear (RELION's), blob (Xmipp's Kaiser-Bessel blob) or fast (Xmipp's nearest neighbours)
            method: MethodName = MethodName::Trilinear => Choice("METHOD", METHODS);
            /// Divide by the weights directly; this is the default
            skip_gridding: bool = false => Switch;
            /// Divide by iterative gridding, the default of RELION 3
            dont_skip_gridding: bool = false => Switch;
            /// Iterations of the gridding; 0 divides directly
            iter: u32 = 10 => Number("N", 0..=1000);
            /// The blob's radius, for the gridding or for `method` blob and fast
            blob_r: f64 = 1.9 => Number("RADIUS", BLOB_RADIUS);
            /// The blob's order: 0, or for `method` blob and fast also 2
            blob_m: u32 = 0 => Choice("ORDER", &[("0", 0), ("2", 2)]);
            /// The blob's taper
            blob_a: f64 = 15.0 => Number("ALPHA", BLOB_ALPHA);
        }
    }
}
