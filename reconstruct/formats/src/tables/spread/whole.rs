//! Particles that are cut out of whole tilt series: each view is a window of one tilt image.

use cumirror_fourier::{Optics, View};
use glam::{DVec2, DVec3};
use rayon::prelude::*;

use super::view_collector::ViewCollector;
use crate::error::{At, Result, ensure};
use crate::notice::Notice;
use crate::tables::options::{ReadOptions, WholeSeries};
use crate::tables::set::ParticleSet;
use crate::tables::tilts::{Pick, TiltImages, Tomogram, Tomography, Trajectories};

/// Particles whose views are worked out side by side, before they join the set.
const PARTICLES_AT_ONCE: usize = 1024;

/// One particle in one tilt.
struct TiltWindow {
    tilt: u32,
    centre: [i32; 2],
    view: View,
}

/// Finds particles in the tilt images.
struct Finder<'a> {
    tomograms: &'a [Tomogram],
    trajectories: Option<&'a Trajectories>,
    options: &'a ReadOptions,
    margin_pixels: f64,
}

impl Finder<'_> {
    /// In the tilts that are visible and within the limits, and that have it well inside their image.
    fn tilt_windows(&self, particle: &View, pick: &Pick, row: u32) -> Result<Vec<TiltWindow>> {
        let tomogram = &self.tomograms[pick.site.tomogram as usize];
        let moves = self.trajectories.map(|all| all.of(row, tomogram));
        let moves = moves.transpose()?.unwrap_or_default();
        let tilts = tomogram.tilts.iter().zip(&tomogram.recordings).zip(0..);
        let admitted = tilts.filter(|&((tilt, _), number)| {
            pick.visible[number as usize] && tilt.is_admitted(self.options)
        });
        let tilt_windows = admitted.filter_map(|((tilt, recording), number)| {
            let moved = moves.get(number as usize).copied().unwrap_or(DVec3::ZERO);
            let point = pick.site.position_angstrom + moved;
            let position = tomogram.position_in_image(tilt, point, recording.file.size())?;
            let (position, margin) = (recording.deformed(position), self.margin_pixels);
            let is_inside = position.cmpgt(DVec2::splat(margin)).all()
                && position.cmplt(recording.size() - margin).all();
            is_inside.then(|| {
                let mut view = tomogram.view(tilt, particle, &pick.site);
                view.shift_pixels = (position.round() - position).as_vec2().into();
                TiltWindow {
                    tilt: number,
                    centre: position.round().as_ivec2().into(),
                    view,
                }
            })
        });
        Ok(tilt_windows.collect())
    }
}

/// Replaces each of the set's particles by a window of each tilt image that shows it.
pub fn spread(
    set: &mut ParticleSet,
    tomography: Tomography,
    picks: &[Pick],
    options: &ReadOptions,
    series: &WholeSeries,
) -> Result<()> {
    let (tomograms, trajectories) = (&tomography.tomograms[..], tomography.trajectories.as_ref());
    let place = |particle: &View| set.program.place(&set.table, particle.line);
    let pixel_size_angstrom = common_pixel_size(tomograms, picks).at(|| &set.table)?;
    let finder = Finder {
        tomograms,
        trajectories,
        options,
        margin_pixels: series.side as f64 / 2.0,
    };
    let mut view_collector = ViewCollector::new(tomograms, picks, options).at(|| &set.table)?;
    let mut images = TiltImages::new(series.cutting()?);
    let mut frames = Vec::from_iter(tomograms.iter().map(|one| vec![None; one.tilts.len()]));
    let mut unseen = Vec::new();
    for start in (0..picks.len()).step_by(PARTICLES_AT_ONCE) {
        let part = start..picks.len().min(start + PARTICLES_AT_ONCE);
        let find = |at: usize| finder.tilt_windows(&set.particles[at], &picks[at], set.rows[at]);
        let found: Vec<_> = part.clone().into_par_iter().map(find).collect();
        for (index, tilt_windows) in part.zip(found) {
            let (site, particle) = (picks[index].site, &set.particles[index]);
            let tilt_windows = tilt_windows.at(|| place(particle))?;
            match tilt_windows.is_empty() {
                true => unseen.push(particle),
                false => view_collector.start(site, set.rows[index]),
            }
            for mut seen in tilt_windows {
                let (tomogram, tilt) = (site.tomogram as usize, seen.tilt as usize);
                let recording = &tomograms[tomogram].recordings[tilt];
                let frame = *frames[tomogram][tilt].get_or_insert_with(|| images.add(recording));
                (seen.view.stack, seen.view.image) = (frame, images.cut(frame, seen.centre));
                view_collector.push(seen.tilt, seen.view);
            }
        }
    }
    trajectories.map_or(Ok(()), |all| all.star.input.check_unchanged())?;
    ensure!(
        unseen.len() < picks.len(),
        "{}: no particle lies more than {} pixels inside any tilt image; check the box, and that the coordinates belong to these tomograms",
        set.table.display(),
        finder.margin_pixels
    );
    let notice = unseen.first().map(|first| Notice::OffTheImages {
        particles: unseen.len(),
        first: place(first).to_string(),
    });
    set.left_out.outside = unseen.len();
    set.notices.extend(notice);
    let mut files = images.recordings.iter().map(|recording| &recording.file);
    let guessed = files.find(|file| file.is_guessed_unsigned());
    (set.notices).extend(guessed.map(|file| Notice::BytesTakenAsUnsigned(file.path.clone())));
    for optics in &mut set.optics {
        // What the table says of its images is about extracted ones.
        *optics = Optics {
            even_zernike: std::mem::take(&mut optics.even_zernike),
            odd_zernike: std::mem::take(&mut optics.odd_zernike),
            ..Optics::ideal(images.cutting.side, pixel_size_angstrom)
        };
    }
    set.has_pixel_size = true;
    set.source.stack_names.clear();
    set.source.tilt_images = Some(images);
    view_collector.finish(set, tomography);
    Ok(())
}

/// The pixel size that all tomograms must share, since the grey scale depends on it.
fn common_pixel_size(tomograms: &[Tomogram], picks: &[Pick]) -> Result<f64> {
    let first = &tomograms[picks[0].site.tomogram as usize];
    for pick in picks {
        let other = &tomograms[pick.site.tomogram as usize];
        ensure!(
            (other.pixel_size_angstrom / first.pixel_size_angstrom - 1.0).abs() <= 1e-5,
            Unsupported,
            "the tilt images of {} have pixels of {} Å, and those of {} of {} Å; reconstruct them apart, or extract 2D stacks",
            first.name,
            first.pixel_size_angstrom,
            other.name,
            other.pixel_size_angstrom
        );
    }
    Ok(first.pixel_size_angstrom)
}
