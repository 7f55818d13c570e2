//! The distances from a grid point to the pixels of a view, as places in the blob's table.

use glam::{Vec2, Vec3A};

use crate::types::View;

/// The entries in the table of the blob, at equal steps of the squared distance.
pub const BLOB_SAMPLES: usize = 2048;
/// The window of the default blob, which has code of its own.
pub const USUAL_BLOB_WINDOW: i32 = 4;

/// What the grid points near one view share. Squared distances count entries of the blob's table.
#[derive(Clone, Copy)]
pub struct BlobDistances {
    normal: Vec3A,
    x_dual: Vec3A,
    y_dual: Vec3A,
    samples_per_square: f32,
    /// The quadratic form of the squared distance between two places in the spectrum.
    pub form: [f32; 3],
}

/// The place in a view's stored half spectrum that is nearest to a grid point, or else to its mate.
#[derive(Clone, Copy)]
pub struct Nearest {
    /// Its frequency, in pixels.
    pub k: Vec2,
    /// Whether it is the mate's, so that what is gathered there must be conjugated.
    pub is_mirrored: bool,
    /// The squared distance from there to the point.
    pub above: f32,
}

impl BlobDistances {
    /// The entries of the table for each squared grid step, for a blob of this radius.
    #[inline(always)]
    pub fn samples_per_square(radius: f32) -> f32 {
        BLOB_SAMPLES as f32 / (radius * radius)
    }

    /// Those to the pixels of `view`.
    #[inline(always)]
    pub fn new(view: &View, samples_per_square: f32) -> Self {
        let (x, y) = (Vec3A::from(view.x_step), Vec3A::from(view.y_step));
        Self {
            normal: view.normal.into(),
            x_dual: view.x_dual.into(),
            y_dual: view.y_dual.into(),
            samples_per_square,
            form: [x.dot(x), 2.0 * x.dot(y), y.dot(y)].map(|term| samples_per_square * term),
        }
    }

    /// Where the pixels lie that `point` gathers.
    #[inline(always)]
    pub fn nearest(&self, point: Vec3A) -> Nearest {
        let k = Vec2::new(point.dot(self.x_dual), point.dot(self.y_dual));
        let (height, is_mirrored) = (point.dot(self.normal), k.x < 0.0);
        Nearest {
            k: if is_mirrored { -k } else { k },
            is_mirrored,
            above: self.samples_per_square * (height * height),
        }
    }

    /// The squared distance from a point to the pixel that lies `offset` from its [`Nearest`] place.
    #[inline(always)]
    pub fn squared(&self, offset: Vec2, above: f32) -> f32 {
        let ([xx, xy, yy], Vec2 { x, y }) = (self.form, offset);
        (xx * x + xy * y) * x + (yy * y * y + above)
    }
}
