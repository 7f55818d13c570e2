//! Gives a set's views other poses, CTFs, weights or half sets.

use cumirror_fourier::{Ctf, View};
use glam::Mat3;

use super::halves::{Split, SplitOrigin};
use super::ranges::{check_ctf, within};
use super::set::ParticleSet;
use super::units;
use crate::error::{Result, ensure};
use crate::notice::Notice;
use crate::suspicion::Subject;

/// New values, one for each view. They mean what they do in a [`View`].
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "each is the view's field of that name")]
pub struct Replacement {
    pub rotations: Option<Vec<Mat3>>,
    pub shifts_pixels: Option<Vec<[f32; 2]>>,
    pub ctfs: Option<Vec<Ctf>>,
    pub weights: Option<Vec<f32>>,
    /// 0 or 1.
    pub halves: Option<Vec<u8>>,
}

/// Fails unless there is one value for each of `count` views, and `check` takes them all.
fn check<T>(
    values: &Option<Vec<T>>,
    what: &str,
    count: usize,
    check: impl Fn(&T) -> Result<()>,
) -> Result<()> {
    let Some(values) = values else { return Ok(()) };
    ensure!(
        values.len() == count,
        "there are {} {what} for {count} views",
        values.len()
    );
    values.iter().try_for_each(check)
}

/// Whether there were `values` to put.
fn put<T>(views: &mut [View], values: Option<Vec<T>>, field: fn(&mut View) -> &mut T) -> bool {
    let Some(values) = values else { return false };
    for (view, value) in views.iter_mut().zip(values) {
        *field(view) = value;
    }
    true
}

impl ParticleSet {
    /// Replaces some of the views' values, or none if one is refused. The optics and all else stay,
    /// and [`TableWriter::copy`](super::TableWriter::copy) and [`Self::column`] give the new values.
    pub fn replace(&mut self, new: Replacement) -> Result<()> {
        self.check_replacement(&new)?;
        let microscope = |ctf: &Ctf| {
            [
                ctf.voltage_kilovolts,
                ctf.spherical_aberration_mm,
                ctf.amplitude_contrast,
            ]
        };
        let (views, source) = (&mut self.particles, &mut self.source);
        let mut pairs = new.ctfs.iter().flatten().zip(&*views);
        source.replaced.microscope |=
            pairs.any(|(ctf, view)| microscope(ctf) != microscope(&view.ctf));
        source.replaced.weights |= put(views, new.weights, |view| &mut view.weight);
        let mut forget = |subject| {
            source
                .suspicions
                .retain(|suspicion| suspicion.subject() != subject)
        };
        if put(views, new.rotations, |view| &mut view.rotation) {
            forget(Subject::Rotations);
            source.replaced.rotations = true;
        }
        if put(views, new.shifts_pixels, |view| &mut view.shift_pixels) {
            forget(Subject::Shifts);
            source.replaced.shifts = true;
        }
        if put(views, new.ctfs, |view| &mut view.ctf) {
            forget(Subject::Ctfs);
            source
                .suspicions
                .extend(units::of_each_ctf(views.iter().map(|view| &view.ctf)));
            (source.replaced.ctfs, source.ctf_is_read, self.has_ctf) = (true, true, true);
        }
        if put(views, new.halves, |view| &mut view.half) {
            for (details, view) in source.details.iter_mut().zip(views) {
                details.tags.half = Some(i32::from(view.half) + 1);
            }
            source.replaced.halves = true;
            // If one map was subtracted from all images, a new split is no more independent.
            let origin = match self.has_one_reference {
                true => SplitOrigin::OneReference,
                false => SplitOrigin::Table,
            };
            self.split = Some(Split::of(origin, std::iter::empty()));
            self.notices
                .retain(|notice| !Notice::is_about_halves(notice));
            self.recount_halves();
        }
        Ok(())
    }

    /// The values that have been replaced.
    pub(super) fn replacement(&self) -> Replacement {
        let (views, replaced) = (&self.particles, self.source.replaced);
        Replacement {
            rotations: replaced
                .rotations
                .then(|| views.iter().map(|view| view.rotation).collect()),
            shifts_pixels: replaced
                .shifts
                .then(|| views.iter().map(|view| view.shift_pixels).collect()),
            ctfs: replaced
                .ctfs
                .then(|| views.iter().map(|view| view.ctf).collect()),
            weights: replaced
                .weights
                .then(|| views.iter().map(|view| view.weight).collect()),
            halves: replaced
                .halves
                .then(|| views.iter().map(|view| view.half).collect()),
        }
    }

    fn check_replacement(&self, new: &Replacement) -> Result<()> {
        let count = self.particles.len();
        check(&new.rotations, "rotations", count, |rotation| {
            let is_rigid = (*rotation * rotation.transpose()).abs_diff_eq(Mat3::IDENTITY, 3e-3);
            ensure!(
                is_rigid && rotation.determinant() > 0.0,
                "a pose is not a rotation"
            );
            Ok(())
        })?;
        check(&new.shifts_pixels, "shifts", count, |shift| {
            (shift.iter())
                .try_for_each(|&pixels| within("the shift", pixels, -1e5..=1e5, " pixels"))
        })?;
        check(&new.ctfs, "CTFs", count, check_ctf)?;
        check(&new.weights, "weights", count, |&weight| {
            within("the weight", weight, 0.0..=1e12, "")
        })?;
        check(&new.halves, "half sets", count, |&half| {
            within("the half set", half.into(), 0.0..=1.0, "")
        })?;
        if let Some(halves) = &new.halves {
            let mut of_particles = vec![None; self.particle_count()];
            for (view, &half) in halves.iter().enumerate() {
                let first = *of_particles[self.particle_of(view)].get_or_insert(half);
                ensure!(
                    half == first,
                    "the tilts of one particle must be in one half set"
                );
            }
        }
        if new.ctfs.is_some() {
            let shown = self.table.display();
            ensure!(
                !(self.particles.iter())
                    .any(|view| self.optics[view.optics as usize].ctf_corrected),
                "{shown} marks its images as corrected, so they can have no CTF"
            );
            ensure!(
                self.source.ctf_is_read || !self.has_ctf,
                "{shown}: the CTF was not read, or is faulty, so a new one would lack the table's aberrations"
            );
            ensure!(
                self.has_pixel_size,
                "{shown}: a CTF needs a pixel size, and the table gives none"
            );
        }
        Ok(())
    }
}
