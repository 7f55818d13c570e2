//! What a map's header says besides how its voxels are stored.

use glam::DVec3;

use crate::error::{Result, ensure};

/// Where a map lies in space, in the two forms that an MRC header has, as x, y and z.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Origin {
    /// The place of the first voxel.
    pub angstrom: [f32; 3],
    /// Its index on a grid through 0. It counts only where `angstrom` is 0.
    pub start: [i32; 3],
}

/// A map's grid, and the notes that go with it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MapHeader {
    /// Voxels along x, y and z.
    pub size: [usize; 3],
    /// `None` if the header has none.
    pub pixel_size_angstrom: Option<f64>,
    /// A Spider file has none, and keeps none.
    pub origin: Origin,
    /// The lines of text in an MRC header, other than our signature. The first nine are written,
    /// each up to 80 bytes. A Spider file has one, its title.
    pub labels: Vec<String>,
}

impl MapHeader {
    /// The header of a cube at the origin, with no labels.
    pub fn new(side: usize, pixel_size_angstrom: f64) -> Self {
        Self {
            size: [side; 3],
            pixel_size_angstrom: Some(pixel_size_angstrom),
            ..Self::default()
        }
    }

    /// Where the central voxel lies, if the voxels have this size. `None` for a map that has no
    /// origin: programs that know none write 0, and work about the centre.
    pub(super) fn centre_angstrom(&self, pixel_size_angstrom: f64) -> Option<DVec3> {
        let first = match self.origin {
            Origin {
                angstrom: [0.0, 0.0, 0.0],
                start: [0, 0, 0],
            } => return None,
            Origin {
                angstrom: [0.0, 0.0, 0.0],
                start,
            } => DVec3::from(start.map(f64::from)) * pixel_size_angstrom,
            Origin { angstrom, .. } => DVec3::from(angstrom.map(f64::from)),
        };
        Some(first + self.centre_voxel() * pixel_size_angstrom)
    }

    pub(super) fn centre_voxel(&self) -> DVec3 {
        self.size.map(|length| (length / 2) as f64).into()
    }

    /// How far this map's centre lies from another's, if their voxels have these sizes. `None` if
    /// only one has an origin, which the other may have lost or never have had.
    pub(super) fn offset_from(
        &self,
        other: &Self,
        [own_size, other_size]: [f64; 2],
    ) -> Option<DVec3> {
        // To put the centre at 0 is just another way to state no origin.
        let is_centred = |centre: DVec3, size: f64| centre.abs().max_element() <= 0.51 * size;
        match (
            self.centre_angstrom(own_size),
            other.centre_angstrom(other_size),
        ) {
            (Some(own), Some(other)) => Some(own - other),
            (None, None) => Some(DVec3::ZERO),
            (Some(own), None) => is_centred(own, own_size).then_some(DVec3::ZERO),
            (None, Some(other)) => is_centred(other, other_size).then_some(DVec3::ZERO),
        }
    }

    /// Fails unless two maps can be compared voxel by voxel. A pixel size that one lacks is the other's.
    pub fn check_same_place(&self, other: &Self) -> Result<()> {
        let shown = |[x, y, z]: [usize; 3]| format!("{x} x {y} x {z}");
        ensure!(
            self.size == other.size,
            "the maps have {} and {} voxels",
            shown(self.size),
            shown(other.size)
        );
        let sizes = [self, other].map(|header| header.pixel_size_angstrom);
        let [own, others] =
            [sizes[0].or(sizes[1]), sizes[1].or(sizes[0])].map(|size| size.unwrap_or(1.0));
        ensure!(
            (own / others - 1.0).abs() <= 1e-3,
            "the maps have voxels of {} and {} Å",
            own as f32,
            others as f32
        );
        ensure!(
            (self.offset_from(other, [own; 2]))
                .is_some_and(|offset| offset.abs().max_element() <= 0.01 * own),
            "the maps have different origins, {} and {}",
            self.origin_text(own),
            other.origin_text(own)
        );
        Ok(())
    }

    pub(super) fn origin_text(&self, pixel_size_angstrom: f64) -> String {
        let centre = self.centre_angstrom(pixel_size_angstrom);
        let first = centre.map_or(DVec3::ZERO, |centre| {
            centre - self.centre_voxel() * pixel_size_angstrom
        });
        format!("({:.2}, {:.2}, {:.2}) Å", first.x, first.y, first.z)
    }
}
