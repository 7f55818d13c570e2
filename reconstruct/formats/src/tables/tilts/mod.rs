//! Tomograms and their tilts, which tomographic particles are seen in.
//!
//! A row is first read as one particle, so that it is selected, labelled and put in a half set as
//! a whole. Only then is it spread over its tilts, each of which is an ordinary view.

mod deformation;
mod geometry;
mod images;
mod optimisation;
mod recording;
mod series;
mod tomograms;
mod trajectories;
mod views;

pub use geometry::{Placement, Site, Tilt, Tomogram};
pub use images::TiltImages;
pub use optimisation::Project;
pub use tomograms::{MICROSCOPE, TomogramTable};
pub use trajectories::Trajectories;
pub use views::{Pick, TiltSeries, Tomography};
