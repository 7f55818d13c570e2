//! The buffers that batches go through on the device, to be allocated or added up.

use cumirror::Mirrored;
use cumirror_kernels::{Cell, Complex, Grid, Shell, Sums, Treatment, View as Slice};

use crate::Result;
use crate::memory::{Needs, Room};
use crate::model::{Insertion, Shape};

/// One batch fills while the other is inserted.
pub const LANES: usize = 2;

/// What each lane holds.
pub struct LaneBuffers {
    pub pixels: Room<f32>,
    pub bad: Room<u32>,
    pub treatments: Room<Treatment>,
    pub slices: Room<Slice>,
}

impl LaneBuffers {
    pub fn new(shape: &Shape, images: usize) -> Self {
        Self {
            pixels: Room::new(images * (shape.plane.side as usize).pow(2)),
            bad: Room::new(images),
            treatments: Room::new(images),
            slices: Room::new(images * shape.views_per_image()),
        }
    }

    pub fn needs(&self) -> Needs {
        let Self {
            pixels,
            bad,
            treatments,
            slices,
        } = self;
        pixels.on_device() + bad.mirrored() + treatments.mirrored() + slices.mirrored()
    }
}

/// What lies between the kernels. Those that the method does not use are empty.
pub struct StageBuffers {
    pub spectra: Room<Complex>,
    pub planes: Room<Cell>,
    pub sidebands: Room<Complex>,
    pub mixed: Room<Complex>,
    pub masked: Room<f32>,
    /// cuFFT allocates these itself, except where the side is a power of two.
    work_areas: Room<Complex>,
}

impl StageBuffers {
    pub fn new(shape: &Shape, images: usize) -> Self {
        let (plane, side) = (shape.plane, shape.plane.side as usize);
        let spectra = images * plane.spectrum_len();
        let [blobs, sidebands, masks] = [
            shape.insertion == Insertion::Blob,
            matches!(shape.insertion, Insertion::Sidebands { .. }),
            matches!(shape.insertion, Insertion::Sidebands { lines: 1.. }),
        ]
        .map(usize::from);
        Self {
            spectra: Room::new(spectra),
            planes: Room::new(blobs * images * plane.skewed_cells()),
            sidebands: Room::new(sidebands * 2 * spectra),
            mixed: Room::new(masks * spectra),
            masked: Room::new(masks * images * side * side),
            work_areas: Room::new((usize::from(!side.is_power_of_two()) + masks) * spectra),
        }
    }

    pub fn needs(&self) -> Needs {
        let Self {
            spectra,
            planes,
            sidebands,
            mixed,
            masked,
            work_areas,
        } = self;
        let complex = [spectra, sidebands, mixed, work_areas].map(Room::on_device);
        complex
            .into_iter()
            .fold(planes.on_device() + masked.on_device(), |sum, more| {
                sum + more
            })
    }
}

/// What the sums were made for.
pub(super) fn extent(sums: &Mirrored<Sums>) -> Result<(Grid, Shell)> {
    let layout = sums.host()?.layout;
    Ok((layout.grid, layout.shell))
}
