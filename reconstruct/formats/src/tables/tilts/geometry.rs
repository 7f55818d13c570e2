//! Tomograms, their tilts, and how a tilt sees a particle.

use cumirror_fourier::{Ctf, Dose, View};
use glam::{DMat3, DVec2, DVec3};
use serde::{Deserialize, Serialize};

use super::recording::TiltImage;
use crate::tables::options::ReadOptions;

/// One tilt series, and the volume that its particles were picked in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tomogram {
    /// Its `rlnTomoName`.
    pub name: String,
    /// The pixel size of the tilt images, and of the volume's coordinates.
    pub pixel_size_angstrom: f64,
    /// The volume's edges, if the table gives them.
    pub size_pixels: Option<DVec3>,
    /// How much the defocus grows for each Å along the beam: the hand times the slope. It is 0
    /// unless the CTF was read.
    pub defocus_per_depth: f64,
    /// Warp exported it. Its hand has been negated, and its tilts place nothing in an image.
    pub is_from_warp: bool,
    /// In the table's order, which need be neither that of the angles nor that of the doses.
    pub tilts: Vec<Tilt>,
    /// Each tilt's image, if the whole series was read.
    pub(crate) recordings: Vec<TiltImage>,
}

/// One image of a tilt series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tilt {
    /// Takes the tomogram's axes to the image's.
    pub rotation: DMat3,
    /// Where the tomogram lies in the image.
    pub placement: Placement,
    /// At the depth of the tomogram's centre, with any B factor for the dose. It is the default
    /// unless the CTF was read.
    pub ctf: Ctf,
    /// What damps the CTF: nothing, where a B factor stands for the dose.
    pub dose: Dose,
    /// The electrons per Å² before it was taken. It is 0 if the table has none, and neither the CTF
    /// nor a limit on the tilts needs it.
    pub exposure: f64,
    /// Its place among the series' tilts by exposure, from 0.
    pub order: usize,
}

/// The translation of a [`Tilt`], in pixels of the tilt images.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Placement {
    /// From the image's first pixel to the tomogram's corner.
    Corner(DVec2),
    /// From the image's central pixel to the tomogram's.
    Centre(DVec2),
}

/// Where a particle is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Site {
    /// Index into the tomograms.
    pub tomogram: u32,
    /// The particle's centre, from the tomogram's. It is 0 for 2D stacks without the CTF.
    pub position_angstrom: DVec3,
    /// From that centre to the point that was picked, on which its 2D stack is centred.
    pub origin_angstrom: DVec3,
}

impl Tomogram {
    /// Where a point, given from the tomogram's centre, lies in a tilt image of this width and
    /// height, in pixels from 0. `None` if the table does not say.
    pub fn position_in_image(
        &self,
        tilt: &Tilt,
        point_angstrom: DVec3,
        image_size: [usize; 2],
    ) -> Option<DVec2> {
        let centre = self.size_pixels.filter(|_| !self.is_from_warp)? / 2.0;
        let from_corner = point_angstrom / self.pixel_size_angstrom + centre;
        Some(match tilt.placement {
            Placement::Corner(offset) => (tilt.rotation * from_corner).truncate() + offset,
            Placement::Centre(shift) => {
                let middle = DVec2::from_array(image_size.map(|pixels| (pixels / 2) as f64));
                (tilt.rotation * (from_corner - centre.floor())).truncate() + shift + middle
            }
        })
    }

    /// One tilt's view of a particle, whose own rotation takes the map's axes to the tomogram's.
    /// Its image and its shift are left as they are.
    pub(crate) fn view(&self, tilt: &Tilt, particle: &View, site: &Site) -> View {
        let depth_angstrom = (tilt.rotation * site.position_angstrom).z;
        let offset = (self.defocus_per_depth * depth_angstrom) as f32;
        let mut view = *particle;
        view.rotation = (tilt.rotation * particle.rotation.as_dmat3()).as_mat3();
        view.ctf = tilt.ctf;
        view.ctf.defocus_u_angstrom += offset;
        view.ctf.defocus_v_angstrom += offset;
        view.dose = tilt.dose;
        view
    }
}

impl Tilt {
    /// Whether it is within the limits on number and dose.
    pub(crate) fn is_admitted(&self, options: &ReadOptions) -> bool {
        options.max_tilts.is_none_or(|most| self.order < most)
            && options.max_dose.is_none_or(|most| self.exposure <= most)
    }

    /// The angle between the beam and the tomogram's z axis.
    pub fn angle_degrees(&self) -> f64 {
        let cosine = self.rotation.z_axis.z.abs().min(1.0);
        cosine.acos().to_degrees()
    }

    /// What its dose, B factor and scale together multiply the CTF by, at a frequency in 1/Å.
    pub fn weight(&self, frequency: f64) -> f64 {
        let b_factor = f64::from(self.ctf.b_factor_square_angstrom);
        let envelope = (-b_factor * frequency.powi(2) / 4.0).exp();
        f64::from(self.ctf.scale) * envelope * self.dose.weight(frequency)
    }
}
