//! What to compute from the particles.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::error::{Invalid, require, within};
use crate::symmetry::PointGroup;
use crate::{Map, Result};

/// The edge of an image or a map, in pixels.
pub const SIDES: RangeInclusive<usize> = 2..=4096;
/// The edge of a pixel or a voxel.
pub const PIXEL_SIZES_ANGSTROM: RangeInclusive<f64> = 1e-3..=1e5;
/// [`Settings::padding`] and [`Blob::image_padding`].
pub const PADDINGS: RangeInclusive<f64> = 1.0..=8.0;
/// The radius of a blob, in points of the padded grid.
pub const BLOB_RADII: RangeInclusive<f64> = 0.5..=8.0;
/// The taper of a blob.
pub const BLOB_ALPHAS: RangeInclusive<f64> = 0.0..=50.0;
/// [`Settings::groups`].
pub const GROUPS: RangeInclusive<u32> = 1..=65_536;

/// One reconstruction's mathematics. Start from [`Settings::new`], and set the fields that differ.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The edge of the map, in voxels.
    pub side: usize,
    /// The edge of one voxel of the map.
    pub pixel_size_angstrom: f64,
    /// How much finer the Fourier grid is than the map's own; 1 to 8.
    pub padding: f64,
    /// The highest frequency used, in cycles across the map; at most `side / 2`.
    pub max_radius: f64,
    /// How images enter the grid.
    pub method: Method,
    /// `None` leaves the CTF, the dose and the optics groups' aberrations out.
    pub ctf: Option<CtfCorrection>,
    /// Needs `ctf` and the trilinear method.
    pub ewald: Option<Ewald>,
    /// The point group that the map has.
    pub symmetry: PointGroup,
    /// The helical symmetry that the map has.
    pub helix: Option<Helix>,
    /// A half-map FSC by shell, from 0 to `side / 2`, that damps the map. The maps of single
    /// halves are never damped.
    pub fsc: Option<Vec<f64>>,
    /// Keep the half sets apart, by [`View::half`](crate::View::half).
    pub halves: bool,
    /// Keep this many groups apart, by [`View::group`](crate::View::group), which is not read
    /// where there is one.
    pub groups: u32,
    /// Leave out images with a NaN or infinite pixel, where otherwise one stops the run.
    pub skip_bad: bool,
    /// Take this map's projections out of the images, and insert what is left as RELION does: with
    /// its mean, and with no correction of the CTF's sign or amplitude. It has the settings' box and
    /// pixel size, and needs the trilinear method without `ewald`. Each insertion prepares it anew.
    pub subtract: Option<Arc<Map>>,
}

impl Settings {
    /// RELION's defaults: trilinear insertion at padding 2, to Nyquist, with no CTF or symmetry.
    pub fn new(side: usize, pixel_size_angstrom: f64) -> Self {
        Self {
            side,
            pixel_size_angstrom,
            padding: 2.0,
            max_radius: (side / 2) as f64,
            method: Method::Trilinear(Division::Direct),
            ctf: None,
            ewald: None,
            symmetry: PointGroup::default(),
            helix: None,
            fsc: None,
            halves: false,
            groups: 1,
            skip_bad: false,
            subtract: None,
        }
    }

    /// Fails with [`Error::Setting`](crate::Error::Setting) for the first field that is out of
    /// range or does not go with another. Whatever takes settings calls this.
    pub fn validate(&self) -> Result<()> {
        within("side", self.side, SIDES)?;
        within(
            "pixel_size_angstrom",
            self.pixel_size_angstrom,
            PIXEL_SIZES_ANGSTROM,
        )?;
        within("padding", self.padding, PADDINGS)?;
        within("max_radius", self.max_radius, 1e-3..=(self.side / 2) as f64)?;
        within("groups", self.groups, GROUPS)?;
        self.method.validate()?;
        if let Some(CtfCorrection::Inverted { min_ctf, .. }) = self.ctf {
            within("ctf.min_ctf", min_ctf, 1e-6..=1.0)?;
        }
        if let Some(ewald) = self.ewald {
            let trilinear = matches!(self.method, Method::Trilinear(_));
            require(trilinear, "ewald", "needs the trilinear method")?;
            let plain = self.ctf == Some(CtfCorrection::FULL);
            require(plain, "ewald", "needs `ctf` to be `CtfCorrection::FULL`")?;
            ewald.validate()?;
        }
        if let Some(map) = &self.subtract {
            let flat = matches!(self.method, Method::Trilinear(_)) && self.ewald.is_none();
            require(
                flat,
                "subtract",
                "needs the trilinear method without `ewald`",
            )?;
            self.check_map("subtract", map)?;
        }
        if let Some(helix) = self.helix {
            within("helix.asymmetric_units", helix.asymmetric_units, 2..=1000)?;
            within("helix.rise_angstrom", helix.rise_angstrom, -1e4..=1e4)?;
            within("helix.twist_degrees", helix.twist_degrees, -360.0..=360.0)?;
        }
        if let Some(fsc) = &self.fsc {
            let (given, shells) = (fsc.len(), self.side / 2 + 1);
            require(
                given == shells,
                "fsc",
                format_args!("has {given} shells, but the map has {shells}"),
            )?;
            require(
                fsc.iter().all(|value| value.is_finite()),
                "fsc",
                "has a NaN or infinite value",
            )?;
        }
        Ok(())
    }

    /// Fails unless the map with this name has these settings' box and pixel size.
    pub(crate) fn check_map(&self, name: &'static str, map: &Map) -> Result<(), Invalid> {
        let (side, size) = (self.side, self.pixel_size_angstrom);
        let fits = map.side == side
            && map.voxels.len() == side.pow(3)
            && (map.pixel_size_angstrom / size - 1.0).abs() < 1e-6;
        require(
            fits,
            name,
            format_args!("must have {side}³ voxels of {size} Å, as the settings do"),
        )
    }

    /// The full map, and that of each half if there are halves.
    pub(crate) fn maps_per_group(&self) -> usize {
        if self.halves { 3 } else { 1 }
    }

    /// The sums of one group.
    pub(crate) fn sums_per_group(&self) -> usize {
        1 + usize::from(self.halves)
    }

    /// The sums of all groups, which are numbered group by group.
    pub(crate) fn sums(&self) -> usize {
        self.groups as usize * self.sums_per_group()
    }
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

impl Method {
    fn validate(self) -> Result<(), Invalid> {
        match self {
            Self::Trilinear(Division::Direct) => Ok(()),
            Self::Trilinear(Division::Gridding {
                iterations,
                blob_radius,
                blob_alpha,
            }) => {
                within("method.iterations", iterations, 1..=1000)?;
                within("method.blob_radius", blob_radius, BLOB_RADII)?;
                within("method.blob_alpha", blob_alpha, BLOB_ALPHAS)
            }
            Self::Blob(blob) | Self::Fast(blob) => {
                within("method.radius", blob.radius, BLOB_RADII)?;
                require(
                    matches!(blob.order, 0 | 2),
                    "method.order",
                    "must be 0 or 2",
                )?;
                within("method.alpha", blob.alpha, BLOB_ALPHAS)?;
                within("method.image_padding", blob.image_padding, PADDINGS)
            }
        }
    }
}

/// How the summed data are divided by the summed weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Division {
    /// Point by point.
    Direct,
    /// Iterative density compensation with a Kaiser-Bessel kernel of order 0.
    Gridding {
        /// At least 1.
        iterations: u32,
        /// The kernel's radius, in points of the map's own Fourier grid.
        blob_radius: f64,
        /// The kernel's taper.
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
    /// The taper.
    pub alpha: f64,
    /// At least 1.
    pub image_padding: f64,
}

impl Default for Blob {
    /// Xmipp's.
    fn default() -> Self {
        Self {
            radius: 1.9,
            order: 0,
            alpha: 15.0,
            image_padding: 2.0,
        }
    }
}

/// How the CTF is undone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CtfCorrection {
    /// RELION's way: data times the CTF, weighted by its square.
    Weighted {
        /// What is done about the CTF's sign.
        phases: Phases,
        /// Take the CTF as 1 up to its first peak.
        intact_first_peak: bool,
    },
    /// Xmipp's way: data over the CTF, weighted down where it is below `min_ctf`.
    Inverted {
        /// The images are phase-flipped.
        phase_flipped: bool,
        /// The least that data are divided by.
        min_ctf: f64,
    },
}

impl CtfCorrection {
    /// The usual correction, of sign and amplitude at every frequency.
    pub const FULL: Self = Self::Weighted {
        phases: Phases::Correct,
        intact_first_peak: false,
    };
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
    /// Mask each sideband's image to the particle.
    pub mask: bool,
    /// The width of that mask's soft edge.
    pub mask_edge_pixels: u32,
    /// The directions in which the spectrum is divided for masking; 1 to 64.
    pub sectors: u32,
    /// Weight each pixel by the overlap of its sidebands.
    pub weighting: bool,
    /// For a map of the other hand.
    pub reverse_curvature: bool,
}

impl Ewald {
    fn validate(self) -> Result<(), Invalid> {
        let least = if self.mask || self.weighting {
            1e-3
        } else {
            0.0
        };
        within(
            "ewald.diameter_angstrom",
            self.diameter_angstrom,
            least..=1e6,
        )?;
        within("ewald.mask_edge_pixels", self.mask_edge_pixels, 0..=1000)?;
        within("ewald.sectors", self.sectors, 1..=64)
    }
}

/// Helical symmetry about z.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Helix {
    /// At least 2.
    pub asymmetric_units: u32,
    /// The shift from one unit to the next.
    pub rise_angstrom: f64,
    /// The turn from one unit to the next.
    pub twist_degrees: f64,
}
