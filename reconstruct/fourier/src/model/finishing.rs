//! Everything after insertion that depends on radius alone, as tables by squared radius.

use std::f64::consts::PI;
use std::sync::{Arc, OnceLock};

use cumirror_kernels::{Divisor, Operator, Tap};
use rayon::prelude::*;

use super::blob::{KaiserBessel, sinc};
use super::inversion::AtRadius;
use super::operators::{Factors, helical_terms, point_terms};
use super::{Geometry, Part};
use crate::settings::{Blob, Division, Method, Settings};

/// The width of the soft edge of the map's mask.
const MASK_EDGE_VOXELS: f64 = 3.0;
/// No datum is divided by less than this share of its shell's mean weight.
const LEAST_SHARE_OF_MEAN_WEIGHT: f64 = 1e-3;
/// Where a blob's transform falls below this, dividing by it would only raise noise.
const LEAST_APODISATION: f64 = 1e-3;
/// RELION tabulates the gridding window in these steps of frequency.
const WINDOW_STEP: f64 = 5e-5;

/// The steps from the sums to a map.
pub struct Finishing<'a> {
    pub settings: &'a Settings,
    pub geometry: Geometry,
    tables: Arc<RadialTables>,
}

/// What follows from the settings alone, and so is worked out once for all maps.
#[derive(Default)]
pub struct RadialTables {
    /// How many points lie at each squared radius.
    counts: OnceLock<Vec<u32>>,
    corrections: OnceLock<Vec<AtRadius>>,
}

/// 0 inside `radius`, rising as a cosine to 1 over `edge`.
pub fn outside_mask(distance: f64, radius: f64, edge: f64) -> f64 {
    if distance <= radius {
        return 0.0;
    }
    (1.0 - (PI * ((distance - radius) / edge).min(1.0)).cos()) / 2.0
}

impl From<Blob> for KaiserBessel {
    fn from(blob: Blob) -> Self {
        Self {
            radius: blob.radius,
            order: blob.order,
            alpha: blob.alpha,
        }
    }
}

impl<'a> Finishing<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self::with_tables(settings, &Arc::default())
    }

    /// `tables` must not have been used with another box, padding or method.
    pub fn with_tables(settings: &'a Settings, tables: &Arc<RadialTables>) -> Self {
        Self {
            settings,
            geometry: Geometry::new(settings),
            tables: tables.clone(),
        }
    }

    /// Works out now what the first map would otherwise wait for.
    pub fn fill_tables(&self) {
        self.counts();
        self.corrections();
    }

    fn counts(&self) -> &[u32] {
        let radius = self.geometry.grid.radius as usize;
        (self.tables.counts).get_or_init(|| points_by_squared_radius(radius))
    }

    /// The grid in up to `count` parts, each of which can be finished alone. Each step spoils as
    /// much of a part's border as it reads around a point.
    pub fn parts(&self, count: usize) -> Vec<Part> {
        let convolution = match self.settings.method {
            Method::Fast(blob) => blob.radius.ceil() as i32,
            _ => 0,
        };
        let interpolation = 2 * self.symmetry_passes().len() as i32;
        // A divisor comes from the means of shells of the map, each `padding` steps thick.
        let division = (1.5 * self.geometry.padding).ceil() as i32 + 1;
        Part::split(
            self.geometry.grid,
            count,
            convolution + interpolation + division,
        )
    }

    /// Whether the plane x = 0 holds only one of each pair of mates. The blob gathers both.
    pub fn needs_fold(&self) -> bool {
        !matches!(self.settings.method, Method::Blob(_))
    }

    /// The blob that the fast method applies after insertion, with a sum of 1.
    pub fn taps(&self) -> Option<Vec<Tap>> {
        let Method::Fast(blob) = self.settings.method else {
            return None;
        };
        let reach = blob.radius as i32;
        let range = || -reach..=reach;
        let mut taps: Vec<_> = range()
            .flat_map(|z| range().flat_map(move |y| range().map(move |x| [x, y, z])))
            .map(|offset| Tap {
                offset,
                weight: KaiserBessel::from(blob).value(length_squared(offset)) as f32,
            })
            .filter(|tap| tap.weight > 0.0)
            .collect();
        let total: f32 = taps.iter().map(|tap| tap.weight).sum();
        taps.iter_mut().for_each(|tap| tap.weight /= total);
        Some(taps)
    }

    /// The sums over symmetry, in order. Xmipp's methods insert each image once per coset, and so
    /// avoid the blur of a second interpolation.
    pub fn symmetry_passes(&self) -> Vec<Vec<Operator>> {
        let factors = Factors::new(self.settings.symmetry.operators());
        let helical = (self.settings.helix.iter())
            .map(|helix| helical_terms(helix, self.geometry.steps_per_frequency));
        let interpolated = matches!(self.settings.method, Method::Trilinear(_));
        helical
            .chain(interpolated.then(|| point_terms(&factors.cosets)))
            .chain([point_terms(&factors.exact)])
            .filter(|terms| terms.len() > 1)
            .collect()
    }

    /// Whether a step writes the sums to a second copy.
    pub fn copies_sums(&self) -> bool {
        matches!(self.settings.method, Method::Fast(_)) || !self.symmetry_passes().is_empty()
    }

    /// The rounds of iterative gridding, if that is how to divide.
    pub fn gridding_rounds(&self) -> Option<u32> {
        match self.settings.method {
            Method::Trilinear(Division::Gridding { iterations, .. }) => Some(iterations),
            _ => None,
        }
    }

    /// The real-space window of iterative gridding, over the factor that two transforms bring.
    pub fn gridding_window(&self) -> Vec<f64> {
        let Method::Trilinear(Division::Gridding {
            blob_radius,
            blob_alpha,
            ..
        }) = self.settings.method
        else {
            return Vec::new();
        };
        let blob = KaiserBessel {
            radius: 2.0 * blob_radius,
            order: 0,
            alpha: blob_alpha,
        };
        let side = self.geometry.grid.side();
        let padded_side = self.geometry.padding * self.geometry.side as f64;
        by_squared_radius(side / 2 + 1, |radius| {
            let frequency = (radius / padded_side / WINDOW_STEP).floor() * WINDOW_STEP;
            let window = if frequency < 0.5 {
                blob.transform(frequency)
            } else {
                0.0
            };
            window / (side as f64).powi(3)
        })
    }

    /// What to divide by, given the total weight at each squared radius of the grid's sphere,
    /// and the curve that damps the map.
    pub fn divisors(&self, totals: &[f64], fsc: Option<&[f64]>) -> Vec<Divisor> {
        let padding = self.geometry.padding;
        let counts = self.counts();
        let shell = |squared: usize| (squared as f64).sqrt() / padding;

        let mut damping = vec![0.0; totals.len()];
        if let Some(fsc) = fsc {
            let inside = totals.len() - 1;
            let nearest = |squared| shell(squared).round() as usize;
            let means = shell_means(&totals[..inside], counts, nearest);
            for (squared, damping) in damping[..inside].iter_mut().enumerate() {
                let correlation = fsc.get(nearest(squared)).map_or(0.0, |&f| f).max(0.001);
                let signal = (2.0 * correlation / (1.0 + correlation)).sqrt().min(0.999);
                *damping = means[nearest(squared)] * (1.0 - signal) / signal;
            }
        }

        let limit = (padding * self.settings.max_radius).powi(2).round() as usize;
        let damped: Vec<_> = (0..limit.min(totals.len()))
            .map(|squared| totals[squared] + f64::from(counts[squared]) * damping[squared])
            .collect();
        let means = shell_means(&damped, counts, |squared| shell(squared) as usize);
        let share = match self.gridding_rounds() {
            Some(_) => 0.0,
            None => LEAST_SHARE_OF_MEAN_WEIGHT,
        };
        (damping.iter().enumerate())
            .map(|(squared, &damping)| {
                let mean = means.get(shell(squared) as usize).or(means.last());
                Divisor {
                    damping: damping as f32,
                    floor: mean.map_or(0.0, |mean| share * mean) as f32,
                }
            })
            .collect()
    }

    /// How interpolation fades the map, at a distance from its centre in padded boxes.
    fn apodisation(&self, taps: &[Tap], frequency: f64) -> f64 {
        match self.settings.method {
            Method::Trilinear(_) => sinc(frequency).powi(2),
            Method::Blob(blob) => KaiserBessel::from(blob).transform(frequency),
            // The taps' transform averaged over direction, and that of rounding to the grid.
            Method::Fast(_) => {
                let term = |tap: &Tap| {
                    let distance = length_squared(tap.offset).sqrt();
                    f64::from(tap.weight) * sinc(2.0 * frequency * distance)
                };
                taps.iter().map(term).sum::<f64>() * sinc(frequency)
            }
        }
    }

    /// The variance of the blob along one axis, in squared grid steps. `None` for the trilinear
    /// method, whose bias is RELION's and stays.
    pub fn blob_variance(&self) -> Option<f64> {
        const SMALL: f64 = 1e-3;
        let taps = self.taps().unwrap_or_default();
        let fall = 1.0 - self.apodisation(&taps, SMALL) / self.apodisation(&taps, 0.0);
        let has_blob = !matches!(self.settings.method, Method::Trilinear(_));
        has_blob.then(|| fall / (2.0 * (PI * SMALL).powi(2)))
    }

    /// The mask and the gain at each squared radius of the map.
    pub fn corrections(&self) -> &[AtRadius] {
        (self.tables.corrections).get_or_init(|| self.work_out_corrections())
    }

    fn work_out_corrections(&self) -> Vec<AtRadius> {
        let Geometry { side, padding, .. } = self.geometry;
        let scale = 1.0 / (padding.powi(3) * side as f64);
        let taps = self.taps().unwrap_or_default();
        by_squared_radius(side / 2, |radius| {
            let outside = match self.settings.method {
                Method::Trilinear(_) => outside_mask(radius, (side / 2) as f64, MASK_EDGE_VOXELS),
                Method::Blob(_) | Method::Fast(_) => 0.0,
            };
            let apodisation = self.apodisation(&taps, radius / (padding * side as f64));
            AtRadius {
                outside: outside as f32,
                gain: (scale / apodisation.max(LEAST_APODISATION)) as f32,
            }
        })
    }
}

fn length_squared(offset: [i32; 3]) -> f64 {
    offset.iter().map(|&step| f64::from(step * step)).sum()
}

/// A function of radius, at each squared radius of a cube that reaches `reach` from its centre.
fn by_squared_radius<T: Send>(reach: usize, function: impl Fn(f64) -> T + Sync) -> Vec<T> {
    (0..3 * reach * reach + 1)
        .into_par_iter()
        .map(|squared| function((squared as f64).sqrt()))
        .collect()
}

/// How many points with x ≥ 0 lie at each squared radius up to `radius²`.
fn points_by_squared_radius(radius: usize) -> Vec<u32> {
    const RUN: usize = 4096;
    let len = radius * radius + 1;
    let mut in_plane = vec![0_u32; len];
    for y in 0..=radius {
        for z in (0..=radius).take_while(|z| y * y + z * z < len) {
            in_plane[y * y + z * z] += 1 << (u32::from(y > 0) + u32::from(z > 0));
        }
    }
    let mut counts = vec![0; len];
    counts
        .par_chunks_mut(RUN)
        .enumerate()
        .for_each(|(run, counts)| {
            for x in (0..=radius).take_while(|x| x * x < (run + 1) * RUN) {
                let skipped = (x * x).saturating_sub(run * RUN);
                let in_plane = &in_plane[run * RUN + skipped - x * x..];
                for (count, more) in counts[skipped..].iter_mut().zip(in_plane) {
                    *count += more;
                }
            }
        });
    counts
}

/// The mean over each shell's points of a quantity totalled by squared radius.
fn shell_means(totals: &[f64], counts: &[u32], shell_of: impl Fn(usize) -> usize) -> Vec<f64> {
    let shells = totals
        .len()
        .checked_sub(1)
        .map_or(0, |last| shell_of(last) + 1);
    let mut sums = vec![(0.0, 0.0); shells];
    for (squared, (total, &count)) in totals.iter().zip(counts).enumerate() {
        let (sum, points) = &mut sums[shell_of(squared)];
        *sum += total;
        *points += f64::from(count);
    }
    sums.iter()
        .map(|&(sum, points)| sum / f64::max(points, 1.0))
        .collect()
}
