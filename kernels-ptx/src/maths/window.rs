//! The round mask of a window that is cut out of a frame.

use super::angles::unit;
use crate::types::Cut;

/// The width of the mask's soft edge.
const EDGE_PIXELS: f32 = 5.0;

impl Cut {
    #[inline(always)]
    fn squared_distance(self, x: i32, y: i32) -> f32 {
        let [x, y] = [x - self.side / 2, y - self.side / 2];
        (x * x + y * y) as f32
    }

    /// Whether a window's pixel lies outside the inscribed circle.
    #[inline(always)]
    pub fn is_background(self, x: i32, y: i32) -> bool {
        self.squared_distance(x, y) > 0.25 * (self.side * self.side) as f32
    }

    /// What becomes of a window's pixel, given the mean of its background.
    #[inline(always)]
    pub fn treat(self, pixel: f32, x: i32, y: i32, mean: f32) -> f32 {
        let depth = (0.5 * self.side as f32 - self.squared_distance(x, y).sqrt()) / EDGE_PIXELS;
        let share = match depth {
            _ if self.masked == 0 => 1.0,
            1.0.. => 1.0,
            ..=0.0 => 0.0,
            _ => 0.5 - 0.5 * unit(depth).re,
        };
        (pixel - mean) * share * self.gain
    }
}
