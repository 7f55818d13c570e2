//! What follows a reconstruction: the FSC, masks, sharpening and ResLog.

use std::collections::HashMap;
use std::path::PathBuf;

use cumirror_formats::{StarWriter, read_mtf, write_fsc_xml};
use cumirror_fourier::fsc::{Comparison, Fsc, GOLD_STANDARD, Randomise};
use cumirror_fourier::mask::{self, Outline};
use cumirror_fourier::sharpen::{BFactor, LowPass, Sharpened, Sharpening};
use cumirror_fourier::{Map, Mtf, memory};
use pyo3::prelude::*;

use crate::arrays::{Floats, Host};
use crate::engine::Engine;
use crate::error::{of_engine, of_formats};

/// Does `work`, which takes this much memory, in the engine's pool.
fn compute<R: Send>(
    py: Python<'_>,
    engine: &Engine,
    bytes: u64,
    work: impl FnOnce() -> cumirror_fourier::Result<R> + Send,
) -> PyResult<R> {
    memory::require_host(bytes, 1).map_err(of_engine)?;
    py.detach(|| engine.0.install(work)).map_err(of_engine)
}

/// Two maps and their curves.
#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Compared {
    maps: [Map; 2],
    fsc: Fsc,
}

#[pymethods]
impl Compared {
    /// The correlations by name, each with its resolution at 0.143.
    #[getter]
    fn curves(&self) -> HashMap<&'static str, (Vec<f64>, Option<f64>)> {
        let correction = self.fsc.correction.as_ref();
        let curves = [
            ("unmasked", Some(&self.fsc.unmasked)),
            ("masked", self.fsc.masked.as_ref()),
            ("corrected", correction.map(|both| &both.corrected)),
            ("randomised", correction.map(|both| &both.randomised)),
        ];
        HashMap::from_iter(curves.into_iter().filter_map(|(name, curve)| {
            let resolution = curve?.resolution(GOLD_STANDARD).angstrom();
            Some((name, (curve?.correlations().to_vec(), resolution)))
        }))
    }

    /// The table that the program writes.
    #[getter]
    fn star(&self) -> PyResult<Vec<u8>> {
        let mut text = Vec::new();
        let written = StarWriter::new(&mut text).fsc(&self.fsc);
        written.map(|()| text).map_err(of_formats)
    }

    #[getter]
    fn doubts(&self) -> Vec<String> {
        Vec::from_iter(self.fsc.doubts().iter().map(ToString::to_string))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Comparing {
    last_shell: Option<usize>,
    randomize_at_fsc: f64,
    randomize_at_a: Option<f64>,
    random_seed: u64,
}

#[pyfunction]
pub fn compare(
    py: Python<'_>,
    engine: &Engine,
    maps: (Host<f32>, Host<f32>),
    mask: Option<Host<f32>>,
    pixel_size: f64,
    how: Comparing,
) -> PyResult<Compared> {
    let maps = [maps.0.to_map(pixel_size)?, maps.1.to_map(pixel_size)?];
    let mask = mask.map(|mask| mask.to_map(pixel_size)).transpose()?;
    let mut comparison = Comparison::default();
    (comparison.last_shell, comparison.seed) = (how.last_shell, how.random_seed);
    comparison.randomise = match how.randomize_at_a {
        Some(angstrom) => Randomise::FromAngstrom(angstrom),
        None => Randomise::BelowCorrelation(how.randomize_at_fsc),
    };
    let fsc = compute(py, engine, Fsc::bytes(maps[0].side), || {
        Fsc::new(maps.each_ref(), mask.as_ref(), &comparison)
    })?;
    Ok(Compared { maps, fsc })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Filters {
    mtf: Option<PathBuf>,
    mtf_angpix: f64,
    skip_fsc_weighting: bool,
    force_mask: bool,
    adhoc_bfac: Option<f64>,
    autob_lowres: f64,
    autob_highres: Option<f64>,
    low_pass: Option<f64>,
}

#[derive(IntoPyObject)]
pub struct Deposit {
    map: Floats,
    b_factor: f64,
    resolution: Option<f64>,
    /// The plot's curves, by name.
    guinier: HashMap<&'static str, Vec<f64>>,
    remarks: Vec<String>,
    /// The curve, as EMDB takes it.
    xml: Vec<u8>,
}

#[pyfunction]
pub fn sharpen(
    py: Python<'_>,
    engine: &Engine,
    halves: &Compared,
    how: Option<Filters>,
) -> PyResult<Deposit> {
    let sharpening = how.map_or_else(|| Ok(Sharpening::default()), sharpening)?;
    let done = compute(py, engine, Sharpened::bytes(halves.maps[0].side), || {
        Sharpened::new(halves.maps.each_ref(), &halves.fsc, &sharpening)
    })?;
    let (mut xml, plot) = (Vec::new(), done.guinier);
    let title = match done.is_corrected {
        true => "cumirror-reconstruct masked-corrected FSC",
        false => "cumirror-reconstruct unmasked FSC",
    };
    write_fsc_xml(&done.curve, title, &mut xml).map_err(of_formats)?;
    let curves = [
        ("squared_frequencies", Some(plot.squared_frequencies)),
        ("original", Some(plot.original)),
        ("mtf_corrected", plot.mtf_corrected),
        ("weighted", plot.weighted),
        ("sharpened", plot.sharpened),
    ];
    let curves = curves.into_iter();
    Ok(Deposit {
        map: done.map.into(),
        b_factor: done.b_factor_square_angstrom,
        resolution: done.resolution_angstrom,
        guinier: HashMap::from_iter(curves.filter_map(|(name, curve)| Some((name, curve?)))),
        remarks: Vec::from_iter(done.remarks.iter().map(ToString::to_string)),
        xml,
    })
}

fn sharpening(how: Filters) -> PyResult<Sharpening> {
    let mut sharpening = Sharpening::default();
    if let Some(path) = &how.mtf {
        let rows = read_mtf(path).map_err(of_formats)?;
        sharpening.mtf = Some(Mtf {
            frequencies_per_angstrom: rows.iter().map(|row| row.0 / how.mtf_angpix).collect(),
            values: rows.iter().map(|row| row.1).collect(),
        });
    }
    (sharpening.fsc_weighting, sharpening.force_mask) = (!how.skip_fsc_weighting, how.force_mask);
    let fitted = BFactor::Fitted {
        from_angstrom: how.autob_lowres,
        to_angstrom: how.autob_highres,
    };
    sharpening.b_factor = how.adhoc_bfac.map_or(fitted, BFactor::Given);
    sharpening.low_pass = match how.low_pass {
        None => LowPass::None,
        Some(..0.0) => LowPass::AtResolution,
        Some(angstrom) => LowPass::Angstrom(angstrom),
    };
    Ok(sharpening)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Outlining {
    lowpass: Option<f64>,
    ini_threshold: Option<f32>,
    extend_inimask: f64,
    width_soft_edge: f64,
}

#[pyfunction]
pub fn make_mask(
    py: Python<'_>,
    engine: &Engine,
    map: Host<f32>,
    pixel_size: f64,
    how: Outlining,
) -> PyResult<Floats> {
    let map = map.to_map(pixel_size)?;
    let mask = compute(py, engine, Outline::bytes(map.side), || {
        let outline = Outline::of(map, how.lowpass, how.ini_threshold)?;
        (outline.grow(how.extend_inimask)?).into_mask(how.width_soft_edge)
    });
    mask.map(Floats::from)
}

/// The mask that the program makes for itself, and whether it found a particle.
#[pyfunction]
pub fn automatic_mask(
    py: Python<'_>,
    engine: &Engine,
    map: Host<f32>,
    pixel_size: f64,
) -> PyResult<(Floats, bool)> {
    let map = map.to_map(pixel_size)?;
    let bytes = Outline::bytes(map.side) + size_of_val(&map.voxels[..]) as u64;
    let (mask, threshold) = compute(py, engine, bytes, || mask::automatic(&map))?;
    Ok((mask.into(), threshold.is_some()))
}

/// The resolutions of nested subsets.
#[pyclass(frozen, module = "cumirror_reconstruct._native")]
pub struct Growth(pub cumirror_fourier::Growth);

#[pymethods]
impl Growth {
    /// Each subset's particles and resolution, ending with those of `all`, and the B factor. The
    /// subsets were compared under the mask of `all`, or else under none.
    fn reslog(&self, all: &Compared, is_masked: bool) -> (Vec<(usize, Option<f64>)>, Option<f64>) {
        let mut fsc = all.fsc.clone();
        fsc.correction.take_if(|_| !is_masked);
        let reslog = self.0.reslog(&fsc);
        let points = reslog.points.iter();
        let points = points.map(|(count, resolution)| (*count, resolution.angstrom()));
        (points.collect(), reslog.b_factor_square_angstrom())
    }
}
