//! Particles that have been extracted: each has a stack of its tilts.

use super::view_collector::ViewCollector;
use crate::error::{At, Result, ensure};
use crate::images::Stack;
use crate::notice::Notice;
use crate::tables::options::ReadOptions;
use crate::tables::set::ParticleSet;
use crate::tables::tilts::{Pick, Tomography};

/// Replaces each of the set's particles by the views of its tilts.
pub fn spread(
    set: &mut ParticleSet,
    tomography: Tomography,
    picks: &[Pick],
    options: &ReadOptions,
) -> Result<()> {
    let tomograms = &tomography.tomograms;
    let mut view_collector = ViewCollector::new(tomograms, picks, options).at(|| &set.table)?;
    for ((particle, pick), &row) in set.particles.iter().zip(picks).zip(&set.rows) {
        let tomogram = &tomograms[pick.site.tomogram as usize];
        let holds_hidden = (set.stacks.get(particle.stack as usize))
            .map_or(Ok(false), |stack| holds_hidden(stack, pick))
            .at(|| set.program.place(&set.table, particle.line))?;
        let origin_pixels =
            pick.site.origin_angstrom / set.optics[particle.optics as usize].pixel_size_angstrom;
        let stored = (tomogram.tilts.iter().zip(&pick.visible).zip(0..))
            .filter(|&((_, &is_visible), _)| is_visible || holds_hidden);
        view_collector.start(pick.site, row);
        for (((tilt, &is_visible), number), image) in stored.zip(0..) {
            if is_visible && tilt.is_admitted(options) {
                let mut view = tomogram.view(tilt, particle, &pick.site);
                view.image = image;
                view.shift_pixels = (tilt.rotation * origin_pixels).truncate().as_vec2().into();
                view_collector.push(number, view);
            }
        }
    }
    // Extraction removes the odd aberrations and leaves their label.
    let odd = set.optics.iter_mut().map(|optics| &mut optics.odd_zernike);
    if odd.flat_map(std::mem::take).count() > 0 {
        set.notices.push(Notice::OddAberrationsExtracted);
    }
    view_collector.finish(set, tomography);
    Ok(())
}

/// Whether a stack has an image for every tilt, as Warp once wrote them, or for the visible ones.
fn holds_hidden(stack: &Stack, pick: &Pick) -> Result<bool> {
    let (held, tilts) = (stack.claimed_images(), pick.visible.len());
    let visible = pick.visible.iter().filter(|&&is_visible| is_visible);
    let visible = visible.count();
    ensure!(
        [visible, tilts].contains(&(held as usize)),
        "{} holds {held} images, but the particle has {tilts} tilts, of which {visible} are visible",
        stack.path.display()
    );
    stack.check_image(Some(held - 1))?;
    Ok(held as usize == tilts)
}
