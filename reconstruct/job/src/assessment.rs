//! The comparison of two half maps: their FSC curves, and the one resolution that they give.

use std::sync::Arc;

use cumirror_formats::{MapHeader, Origin};
use cumirror_fourier::fsc::{Cone, Curve, Directional, Extremes, Fsc, ResLog, Resolution};
use cumirror_fourier::sharpen::Sharpened;
use indicatif::HumanCount;

use crate::local::Local;
use crate::notice::Notice;

/// The caveat on a resolution whose half sets are not independent. It and the next are written into
/// maps' headers and read back from there, so neither may change.
const NOT_GOLD_STANDARD: &str = "not gold-standard, since the half sets were not kept apart";
/// The caveat that is given in place of a resolution.
const NO_PIXEL_SIZE: &str = "the pixel size is unknown, so lengths are in pixels, not in Angstrom";

/// What is known that would qualify a resolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reliability {
    /// The half sets were kept apart while the poses were found, as far as is known.
    pub is_gold_standard: bool,
    /// The maps' pixel size is known, and does not merely stand in as 1.
    pub has_pixel_size: bool,
}

impl Reliability {
    /// Nothing is known that would qualify the resolution.
    pub const FULL: Self = Self {
        is_gold_standard: true,
        has_pixel_size: true,
    };

    /// Reads the caveats back from the labels of some maps' headers.
    pub fn of_headers(headers: &[&MapHeader]) -> Self {
        let labels = || headers.iter().flat_map(|header| &header.labels);
        let says = |caveat: &str| labels().any(|label| label.trim() == caveat);
        let has_size = headers
            .iter()
            .any(|header| header.pixel_size_angstrom.is_some());
        Self {
            is_gold_standard: !says(NOT_GOLD_STANDARD),
            has_pixel_size: has_size && !says(NO_PIXEL_SIZE),
        }
    }

    /// The caveats that every file made from such maps carries.
    pub(crate) fn caveats(self) -> Vec<&'static str> {
        let caveats = [
            (!self.is_gold_standard).then_some(NOT_GOLD_STANDARD),
            (!self.has_pixel_size).then_some(NO_PIXEL_SIZE),
        ];
        caveats.into_iter().flatten().collect()
    }

    /// A header with the caveats as its labels.
    pub(crate) fn header(self) -> MapHeader {
        let mut header = MapHeader::default();
        header.labels = self.caveats().into_iter().map(str::to_owned).collect();
        header
    }
}

/// The curves of two maps, and what was made of them.
#[derive(Clone, Debug)]
pub struct Assessment {
    /// Unmasked, masked and corrected.
    pub fsc: Fsc,
    /// The sharpened map, if one was asked for.
    pub sharpened: Option<Sharpened>,
    /// The resolution of nested subsets, if that was asked for.
    pub reslog: Option<ResLog>,
    /// The local resolution, if that was asked for.
    pub local: Option<Arc<Local>>,
    /// How far the resolution can be trusted.
    pub reliability: Reliability,
    /// The half maps' origin, which every map made from them keeps.
    pub origin: Origin,
}

impl Assessment {
    /// An assessment that has the curves alone.
    pub(crate) fn of(fsc: Fsc, reliability: Reliability) -> Self {
        Self {
            fsc,
            sharpened: None,
            reslog: None,
            local: None,
            reliability,
            origin: Origin::default(),
        }
    }

    /// Whether the resolution is the corrected curve's. It is the unmasked one's where there is no
    /// correction, or where the mask only does harm.
    pub fn is_corrected(&self) -> bool {
        match &self.sharpened {
            Some(sharpened) => sharpened.is_corrected,
            None => self.fsc.is_decided_by_correction(),
        }
    }

    /// The curve that the resolution is read from.
    pub fn curve(&self) -> &Curve {
        match self.is_corrected() {
            true => self.fsc.best(),
            false => &self.fsc.unmasked,
        }
    }

    /// The last shell above 0.143, as in RELION's `rlnFinalResolution`.
    pub fn resolution(&self) -> Resolution {
        match self.reliability.has_pixel_size {
            true => self.curve().final_resolution(),
            false => Resolution::None,
        }
    }

    /// The origin and the caveats, for each map that is made of these two.
    pub(crate) fn header(&self) -> MapHeader {
        let mut header = self.reliability.header();
        header.origin = self.origin;
        header
    }

    /// The FSC by direction. It is corrected if [`Self::curve`] is.
    pub fn by_direction(&self) -> &Directional {
        let correction = self.fsc.correction.as_ref().filter(|_| self.is_corrected());
        correction.map_or(&self.fsc.by_direction, |correction| {
            &correction.by_direction
        })
    }

    /// The best and the worst direction, if there is a resolution.
    pub fn extremes(&self) -> Option<Extremes<'_>> {
        self.resolution().angstrom()?;
        self.by_direction().extremes(self.curve())
    }

    /// The resolutions of the best and the worst direction, in words.
    pub(crate) fn range_by_direction(&self) -> String {
        self.extremes().map_or("none".to_owned(), |both| {
            format!(
                "{:.2} to {:.2} Å",
                both.best.resolution_angstrom, both.worst.resolution_angstrom
            )
        })
    }

    /// What goes beside the resolution if that differs much by direction.
    pub(crate) fn anisotropy(&self) -> Option<String> {
        let is_anisotropic = self.extremes()?.is_anisotropic;
        is_anisotropic.then(|| format!("anisotropic: {} by direction", self.range_by_direction()))
    }

    /// The notices about the curves and the sharpening.
    pub fn notices(&self) -> Vec<Notice> {
        let mut notices = Vec::from_iter(self.fsc.warnings().into_iter().map(Notice::Curves));
        let remarks = self.sharpened.iter().flat_map(|done| &done.remarks);
        notices.extend(remarks.copied().map(Notice::Sharpening));
        if !self.reliability.is_gold_standard {
            notices.push(Notice::plain(format_args!(
                "the resolution is {NOT_GOLD_STANDARD}"
            )));
        }
        if let Some(Extremes { best, worst, .. }) =
            self.extremes().filter(|both| both.is_anisotropic)
        {
            notices.push(Notice::plain(format_args!(
                "the resolution is anisotropic, {:.2} Å along {} but {:.2} Å along {}: the particles may have a preferred orientation",
                best.resolution_angstrom, axis_text(best), worst.resolution_angstrom, axis_text(worst)
            )));
        }
        if !self.reliability.has_pixel_size {
            notices.push(Notice::advising(
                NO_PIXEL_SIZE,
                "for a resolution, give `pixel_size`",
            ));
        }
        if (self.reslog.as_ref()).is_some_and(|reslog| reslog.fit.is_none()) {
            notices.push(Notice::plain(
                "the ResLog plot gives no B factor: it needs two subsets whose FSC crosses 0.143, and a resolution that improves",
            ));
        }
        notices
    }

    /// The caveats in brackets, to be printed after each resolution.
    pub(crate) fn caveat_suffix(&self) -> String {
        String::from_iter(
            self.reliability
                .caveats()
                .iter()
                .map(|caveat| format!(" ({caveat})")),
        )
    }

    /// The results, a line for each.
    pub fn lines(&self) -> Vec<String> {
        let caveat_suffix = self.caveat_suffix();
        let anisotropy = String::from_iter(self.anisotropy().map(|words| format!(" ({words})")));
        let differs =
            |both: &Extremes| both.best.resolution_angstrom < both.worst.resolution_angstrom;
        let axes = String::from_iter(self.extremes().filter(differs).map(|both| {
            format!(
                ", best along {} and worst along {}",
                axis_text(both.best),
                axis_text(both.worst)
            )
        }));
        let mut lines = vec![
            format!(
                "Final resolution: {}{caveat_suffix}{anisotropy}",
                self.resolution()
            ),
            format!(
                "Resolution by direction: {}{caveat_suffix}{axes}",
                self.range_by_direction()
            ),
        ];
        let local = self.local.iter();
        lines.extend(local.map(|local| {
            let median = String::from_iter(local.median().map(|median| format!(", {median}")));
            format!("Local resolution: {}{median}{caveat_suffix}", local.range())
        }));
        if let Some(sharpened) = &self.sharpened {
            lines.push(format!(
                "B factor: {:.1} Å²",
                sharpened.b_factor_square_angstrom
            ));
        }
        if let Some(reslog) = &self.reslog {
            for &(count, resolution) in &reslog.points {
                let count = HumanCount(count as u64);
                lines.push(format!(
                    "ResLog, {count} particles: {resolution}{caveat_suffix}"
                ));
            }
            let b_factor = reslog.b_factor_square_angstrom();
            lines.extend(b_factor.map(|value| format!("ResLog B factor: {value:.1} Å²")));
        }
        lines
    }
}

/// The axis of a cone, by its name or its x, y and z.
pub fn axis_text(cone: &Cone) -> String {
    match cone.axis.to_array() {
        [1.0, _, _] => "x".to_owned(),
        [_, 1.0, _] => "y".to_owned(),
        [_, _, 1.0] => "z".to_owned(),
        [x, y, z] => format!("({x:.2}, {y:.2}, {z:.2})"),
    }
}
