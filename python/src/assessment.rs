//! What follows a reconstruction: the FSC, masks and sharpening.

use std::collections::HashMap;

use cumirror_fourier::Map;
use cumirror_fourier::fsc::{ResLog, Resolution};
use cumirror_job::{MaskOptions, Pair, PostprocessOptions, Record, Reliability};
use pyo3::prelude::*;

use crate::arrays::{Floats, Host};
use crate::error::keyword;
use crate::handle::JobHandle;
use crate::keywords::Keywords;
use crate::resolution::{ByDirection, LocalResolution};
use crate::stored::StoredRecord;

/// A subset's particles, its resolution, and whether its curve crosses the threshold there.
type Subset = (usize, Option<f64>, bool);

/// The curves of two maps. A sharpened map's voxels are Python's, and come back to be saved.
#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Assessment(cumirror_job::Assessment);

/// An assessment, and its sharpened map if it has one.
pub type Assessed = (Assessment, Option<Floats>);

impl Assessment {
    pub fn split(mut whole: cumirror_job::Assessment) -> Assessed {
        let map = whole.sharpened.as_mut().map(|sharpened| Map {
            voxels: std::mem::take(&mut sharpened.map.voxels),
            ..sharpened.map.clone()
        });
        (Self(whole), map.map(Floats::from))
    }

    pub fn has_reslog(&self) -> bool {
        self.0.reslog.is_some()
    }

    pub fn has_locres(&self) -> bool {
        self.0.local.is_some()
    }

    /// The reverse of [`Self::split`].
    pub fn whole(&self, sharpened: Option<&Host<f32>>) -> PyResult<cumirror_job::Assessment> {
        let mut whole = self.0.clone();
        whole.sharpened.take_if(|_| sharpened.is_none());
        if let Some((own, voxels)) = whole.sharpened.as_mut().zip(sharpened) {
            own.map = voxels.to_map(own.map.pixel_size_angstrom)?;
        }
        Ok(whole)
    }
}

#[pymethods]
impl Assessment {
    /// The correlations, by name.
    #[getter]
    fn curves(&self) -> HashMap<&'static str, Vec<f64>> {
        let (fsc, correction) = (&self.0.fsc, self.0.fsc.correction.as_ref());
        let curves = [
            ("unmasked", Some(&fsc.unmasked)),
            ("masked", fsc.masked.as_ref()),
            ("corrected", correction.map(|both| &both.corrected)),
            ("randomised", correction.map(|both| &both.randomised)),
        ];
        let present = curves
            .into_iter()
            .filter_map(|(name, curve)| Some((name, curve?)));
        HashMap::from_iter(present.map(|(name, curve)| (name, curve.correlations().to_vec())))
    }

    #[getter]
    fn resolution(&self) -> Option<f64> {
        self.0.resolution().angstrom()
    }

    #[getter]
    fn is_corrected(&self) -> bool {
        self.0.is_corrected()
    }

    #[getter]
    fn is_gold_standard(&self) -> bool {
        self.0.reliability.is_gold_standard
    }

    #[getter]
    fn has_pixel_size(&self) -> bool {
        self.0.reliability.has_pixel_size
    }

    /// The FSC by direction, if there is a resolution.
    #[getter]
    fn by_direction(&self) -> Option<ByDirection> {
        ByDirection::of(&self.0)
    }

    /// Copies of the maps of local resolution, and its distribution.
    fn locres(&self) -> Option<LocalResolution> {
        self.0.local.as_deref().map(LocalResolution::of)
    }

    /// The highest shell that holds data.
    #[getter]
    fn last_shell(&self) -> usize {
        self.0.fsc.unmasked.measured().len() - 1
    }

    #[getter]
    fn notices(&self) -> Vec<String> {
        Vec::from_iter(self.0.notices().iter().map(|notice| notice.worded(keyword)))
    }

    /// The B factor, and the curves of the Guinier plot by name.
    #[getter]
    fn sharpening(&self) -> Option<(f64, HashMap<&'static str, Vec<f64>>)> {
        let sharpened = self.0.sharpened.as_ref()?;
        let plot = sharpened.guinier.clone();
        let curves = [
            ("squared_frequencies", Some(plot.squared_frequencies)),
            ("original", Some(plot.original)),
            ("mtf_corrected", plot.mtf_corrected),
            ("weighted", plot.weighted),
            ("sharpened", plot.sharpened),
        ];
        let present = curves
            .into_iter()
            .filter_map(|(name, curve)| Some((name, curve?)));
        Some((sharpened.b_factor_square_angstrom, present.collect()))
    }

    /// The nested subsets, and their B factor.
    #[getter]
    fn reslog(&self) -> Option<(Vec<Subset>, Option<f64>)> {
        let reslog = self.0.reslog.as_ref()?;
        let subset = |&(count, resolution): &(usize, Resolution)| {
            (
                count,
                resolution.angstrom(),
                matches!(resolution, Resolution::Angstrom(_)),
            )
        };
        Some((
            reslog.points.iter().map(subset).collect(),
            reslog.b_factor_square_angstrom(),
        ))
    }
}

/// Two maps, and what is known of them.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Halves {
    maps: (Host<f32>, Host<f32>),
    pixel_size: f64,
    has_pixel_size: bool,
    is_gold_standard: bool,
    last_shell: Option<usize>,
    subsets: Option<Vec<Subset>>,
}

/// Compares two maps and, if it `sharpens`, does that too. With the assessment come the mask as it
/// was used, and the record for a report.
#[pyfunction]
pub fn assess(
    py: Python<'_>,
    handle: &JobHandle,
    halves: Halves,
    options: Keywords<PostprocessOptions>,
    sharpens: bool,
) -> PyResult<(Assessed, Option<Floats>, StoredRecord)> {
    let maps = [
        halves.maps.0.to_map(halves.pixel_size)?,
        halves.maps.1.to_map(halves.pixel_size)?,
    ];
    let reliability = Reliability {
        is_gold_standard: halves.is_gold_standard,
        has_pixel_size: halves.has_pixel_size,
    };
    let point = |&(count, angstrom, crosses): &Subset| match angstrom {
        None => (count, Resolution::None),
        Some(angstrom) if crosses => (count, Resolution::Angstrom(angstrom)),
        Some(angstrom) => (count, Resolution::Cutoff(angstrom)),
    };
    handle.run(py, |run| {
        let mut job = options.0.check(run)?;
        job.comparison.last_shell = halves.last_shell;
        let pair = Pair::of(maps, options.0.mask.as_ref(), reliability, run)?;
        let mut assessment = match sharpens {
            true => job.assess(&pair, run)?,
            false => job.compare(&pair, run)?,
        };
        (assessment.notices().into_iter()).for_each(|notice| run.notice(notice));
        run.show_notices();
        assessment.reslog =
            (halves.subsets.as_ref()).map(|all| ResLog::new(all.iter().map(point).collect()));
        let record = Record {
            inputs: job.files(),
            ..Record::of(run)
        };
        let mask = pair.mask.map(|mask| mask.map.into());
        Ok((
            Assessment::split(assessment),
            mask,
            record.with_absolute_inputs().into(),
        ))
    })
}

#[pyfunction]
pub fn make_mask(
    py: Python<'_>,
    handle: &JobHandle,
    map: Host<f32>,
    pixel_size: f64,
    options: Keywords<MaskOptions>,
) -> PyResult<Floats> {
    let map = map.to_map(pixel_size)?;
    handle.run(py, |run| Ok(options.0.of_map(map, run)?.0.into()))
}
