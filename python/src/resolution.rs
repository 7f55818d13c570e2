//! The resolution by direction and by place, as dictionaries.

use cumirror_job::{Assessment, Local};
use pyo3::prelude::*;

use crate::arrays::Floats;

#[derive(IntoPyObject)]
pub struct ByDirection {
    best: f64,
    worst: f64,
    best_axis: [f64; 3],
    worst_axis: [f64; 3],
    anisotropic: bool,
    axes: Vec<[f64; 3]>,
    resolutions: Vec<f64>,
    curves: Vec<Vec<f64>>,
}

impl ByDirection {
    pub fn of(assessment: &Assessment) -> Option<Self> {
        let (extremes, cones) = (assessment.extremes()?, assessment.by_direction().cones());
        let curves = cones.iter().map(|cone| cone.as_curve(assessment.curve()));
        Some(Self {
            best: extremes.best.resolution_angstrom,
            worst: extremes.worst.resolution_angstrom,
            best_axis: extremes.best.axis.into(),
            worst_axis: extremes.worst.axis.into(),
            anisotropic: extremes.is_anisotropic,
            axes: cones.iter().map(|cone| cone.axis.into()).collect(),
            resolutions: cones.iter().map(|cone| cone.resolution_angstrom).collect(),
            curves: curves.map(|curve| curve.correlations().to_vec()).collect(),
        })
    }
}

#[derive(IntoPyObject)]
pub struct LocalResolution {
    map: Floats,
    filtered: Floats,
    median: Option<f64>,
    range: Option<(f64, f64)>,
}

impl LocalResolution {
    pub fn of(local: &Local) -> Self {
        let spread = local.spread.as_ref();
        Self {
            map: local.measured.resolution.clone().into(),
            filtered: local.measured.filtered.clone().into(),
            median: spread.map(|spread| spread.median_angstrom),
            range: spread.map(|spread| spread.range_angstrom.into()),
        }
    }
}
