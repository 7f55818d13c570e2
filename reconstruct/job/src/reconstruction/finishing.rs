//! From the engine's maps to all that is made of them.

use anyhow::Result;
use cumirror_fourier::fsc::Fsc;
use cumirror_fourier::sharpen::{Sharpened, Sharpening};
use cumirror_fourier::{Error, Growth, Map, mask};
use rayon::prelude::*;

use super::plan::Plan;
use crate::assessment::Assessment;
use crate::local::Local;
use crate::notice::Notice;
use crate::product::Product;
use crate::run::Run;

impl Plan {
    /// Finishes, masks, compares and sharpens the maps of one group, in the caller's rayon pool.
    pub(super) fn product(
        &self,
        (group, particles): (usize, usize),
        (mut map, mut halves): (Map, Option<[Map; 2]>),
        growth: Option<&Growth>,
        run: &Run,
    ) -> Result<Product> {
        run.check_cancelled()?;
        let all = Vec::from_iter([&mut map].into_iter().chain(halves.iter_mut().flatten()));
        let finish = |map: &mut Map| {
            self.finish.apply(map);
            let cropped = map.cropped(self.finish.crop?);
            Some(std::mem::replace(map, cropped))
        };
        let uncropped = all.into_par_iter().filter_map(finish).collect();

        let (mut notices, mut made_mask) = (Vec::new(), None);
        if self.layout.has_made_mask {
            let (made, threshold) = mask::automatic(&map)?;
            if threshold.is_none() {
                notices.push(Notice::plain(format!(
                    "{}, so the mask is a ball",
                    Error::NoParticle
                )));
            }
            made_mask = Some(made);
        }
        let mask = made_mask
            .as_ref()
            .or(self.mask.as_ref().map(|given| &given.map));
        let assessed = halves.as_ref().filter(|_| self.layout.is_assessed());
        let assess = |halves| self.assess(halves, mask, growth, run);
        let assessment = assessed.map(assess).transpose()?;
        notices.extend(assessment.iter().flat_map(Assessment::notices));
        Ok(Product {
            group,
            particles,
            map,
            halves,
            uncropped,
            made_mask,
            assessment,
            reliability: self.reliability,
            notices,
        })
    }

    fn assess(
        &self,
        halves: &[Map; 2],
        mask: Option<&Map>,
        growth: Option<&Growth>,
        run: &Run,
    ) -> Result<Assessment> {
        run.check_cancelled()?;
        let fsc = Fsc::new(halves.each_ref(), mask, &self.comparison)?;
        let mut assessment = Assessment::of(fsc, self.reliability);
        assessment.reslog = growth.map(|growth| {
            // The smaller subsets were compared before there was a mask of the job's own.
            let mut fsc = assessment.fsc.clone();
            fsc.correction.take_if(|_| self.mask.is_none());
            growth.reslog(&fsc)
        });
        if self.layout.is_sharpened {
            run.check_cancelled()?;
            let sharpened =
                Sharpened::new(halves.each_ref(), &assessment.fsc, &Sharpening::default());
            assessment.sharpened = Some(sharpened?);
        }
        if let Some(plan) = &self.local {
            let filter = (
                &assessment.fsc,
                assessment.sharpened.as_ref(),
                &Sharpening::default(),
            );
            let local = Local::measure(plan, (halves, mask), filter, &run.cancellation(), run)?;
            assessment.local = Some(local.into());
        }
        Ok(assessment)
    }
}
