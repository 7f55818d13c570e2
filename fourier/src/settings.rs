//! What to compute from the particles. Both command lines translate into this.

use glam::DMat3;

/// One reconstruction's mathematics.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The edge of the map, in voxels.
    pub side: usize,
    /// The edge of one voxel of the map.
    pub pixel_size_angstrom: f64,
    /// How much finer the Fourier grid is than the map's own; at least 1.
    pub padding: f64,
    /// The highest frequency used, in cycles across the map; at most `side / 2`.
    pub max_radius: f64,
    pub method: Method,
    pub ctf: Option<CtfCorrection>,
    /// Needs `ctf` and the trilinear method.
    pub ewald: Option<Ewald>,
    /// Every operator of the point group, the identity included.
    pub symmetry: Vec<DMat3>,
    pub helix: Option<Helix>,
    /// A half-map FSC by shell, from 0 to `side / 2`, that damps the map.
    pub fsc: Option<Vec<f64>>,
    /// Also make a map of each half set.
    pub halves: bool,
    /// Leave out images with a NaN or infinite pixel, where otherwise one stops the run.
    pub skip_bad: bool,
}

/// How an image's spectrum enters the Fourier grid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Each pixel is shared among the eight grid points around it.
    Trilinear(Division),
    /// Images are padded, and each pixel is spread by the blob.
    Blob(Blob),
    /// Images are padded, each pixel goes to its nearest grid point, and the blob comes last.
    Fast(Blob),
}

/// How the summed data are divided by the summed weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Division {
    Direct,
    /// Iterative density compensation with a Kaiser-Bessel kernel of order 0.
    Gridding {
        iterations: u32,
        blob_radius: f64,
        blob_alpha: f64,
    },
}

/// A Kaiser-Bessel blob, and the padding of the images it is used on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blob {
    /// In points of the padded Fourier grid.
    pub radius: f64,
    /// 0 or 2.
    pub order: u32,
    pub alpha: f64,
    /// At least 1.
    pub image_padding: f64,
}

/// How the CTF is undone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CtfCorrection {
    /// RELION's way: data times the CTF, weighted by its square.
    Weighted {
        phases: Phases,
        intact_first_peak: bool,
    },
    /// Xmipp's way: data over the CTF, weighted down where it is below `min_ctf`.
    Inverted { phase_flipped: bool, min_ctf: f64 },
}

/// What is known or wanted of the CTF's sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phases {
    /// Correct sign and amplitude.
    Correct,
    /// The images are phase-flipped: correct the amplitude alone.
    AlreadyFlipped,
    /// Correct the sign alone.
    FlipOnly,
}

/// Correction for the curvature of the Ewald sphere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ewald {
    /// The particle's diameter. Positive unless both `mask` and `weighting` are off.
    pub diameter_angstrom: f64,
    pub mask: bool,
    pub mask_edge_pixels: u32,
    /// At least 1.
    pub sectors: u32,
    pub weighting: bool,
    pub reverse_curvature: bool,
}

/// Helical symmetry about z.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Helix {
    /// At least 2.
    pub asymmetric_units: u32,
    pub rise_angstrom: f64,
    pub twist_degrees: f64,
}
