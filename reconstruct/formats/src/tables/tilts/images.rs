//! The images of whole tilt series, as the source of their particles' windows.

use cumirror_fourier::{Cutting, Frame, FrameSource, SourceError, Windows};
use serde::{Deserialize, Serialize};

use super::recording::TiltImage;
use crate::error::fault;

/// The tilt images that a set's views are cut from. A view's `stack` counts these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TiltImages {
    pub cutting: Cutting,
    pub frames: Vec<Frame>,
    pub recordings: Vec<TiltImage>,
}

impl TiltImages {
    pub fn new(cutting: Cutting) -> Self {
        Self {
            cutting,
            frames: Vec::new(),
            recordings: Vec::new(),
        }
    }

    /// Adds a window to a frame, and returns its index there.
    pub fn cut(&mut self, frame: u32, centre: [i32; 2]) -> u32 {
        let centres = &mut self.frames[frame as usize].centres;
        centres.push(centre);
        centres.len() as u32 - 1
    }

    pub fn windows(&self) -> Windows<'_> {
        Windows::new(self.cutting, &self.frames, self)
    }

    /// Adds a frame with no windows yet, and returns its index.
    pub fn add(&mut self, recording: &TiltImage) -> u32 {
        let [width, height] = recording.file.size();
        self.frames.push(Frame {
            width,
            height,
            encoding: recording.file.encoding(),
            centres: Vec::new(),
        });
        self.recordings.push(recording.clone());
        self.frames.len() as u32 - 1
    }
}

impl FrameSource for TiltImages {
    fn read_rows(
        &self,
        frame: u32,
        first_row: usize,
        rows: &mut [&mut [u8]],
    ) -> Result<(), SourceError> {
        let found = self.recordings.get(frame as usize);
        let TiltImage { file, image, .. } =
            found.ok_or_else(|| fault!("there is no tilt image {frame}"))?;
        Ok(file.read_rows(*image, first_row, rows)?)
    }
}
