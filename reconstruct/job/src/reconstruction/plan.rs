//! What a request comes to for some particles, whether they are all there or the first of many.

use anyhow::{Result, ensure};
use cumirror_formats::MapHeader;
use cumirror_fourier::Settings;
use cumirror_fourier::fsc::Comparison;
use cumirror_fourier::locres::LocalPlan;

use crate::assessment::Reliability;
use crate::grids::Mask;
use crate::input::Input;
use crate::local;
use crate::notice::Notice;
use crate::pair::work_bytes;
use crate::recipe::MapEdits;
use crate::refusal::unusable;
use crate::request::{Halves, Request};
use crate::run::Run;
use crate::saving::{HalfNames, Layout};

/// glibc's allocator returns freed memory to the system only beyond as much as this.
const KEPT_BYTES: u64 = 64 << 20;

/// How sums are made, and how each becomes a [`Product`](crate::Product).
#[derive(Clone, Debug)]
pub struct Plan {
    /// The engine's.
    pub settings: Settings,
    /// How half maps are compared.
    pub comparison: Comparison,
    /// What is known of their half sets.
    pub reliability: Reliability,
    /// What is made of each.
    pub layout: Layout,
    pub(super) finish: MapEdits,
    pub(super) mask: Option<Mask>,
    pub(super) local: Option<LocalPlan>,
}

impl Request {
    /// Which files each map will have, if the table has the half sets that are asked for.
    pub(super) fn layout(&self) -> Layout {
        let mut layout = Layout {
            is_cropped: self.finish.crop.is_some(),
            naming: self.naming,
            ..Layout::default()
        };
        match &self.halves {
            None => {}
            Some(Halves::Unassessed(paths)) => {
                layout.halves = Some(HalfNames::Unassessed(paths.clone()))
            }
            Some(Halves::Assessed {
                mask,
                postprocess,
                reslog,
                locres,
            }) => {
                layout.has_locres = locres.is_some();
                layout.halves = Some(HalfNames::Beside);
                (layout.is_sharpened, layout.has_reslog) = (*postprocess, *reslog);
                layout.has_made_mask = *postprocess && mask.is_none();
            }
        }
        layout
    }
}

impl Plan {
    /// Checks the request against the particles, of which there is at least one.
    pub(super) fn new(request: &Request, input: Input, run: &Run) -> Result<Self> {
        check_ctf_choice(request, input)?;
        let mut settings = request.recipe.settings(input, &request.read, run)?;
        let mut layout = request.layout();
        if settings.halves && input.table().is_some_and(|set| set.split.is_none()) {
            (settings.halves, layout.halves) = (false, None);
            let fact = "the table has no half sets, so there are no half maps";
            run.notice(Notice::advising(fact, "`halves` makes a split"));
        }
        let reliability = Reliability {
            is_gold_standard: !settings.halves || input.is_gold_standard(&request.read)?,
            has_pixel_size: input.has_pixel_size(),
        };
        let side = request.finish.crop.unwrap_or(settings.side);
        let mut comparison = Comparison::of_halves(&settings, input.particles().optics);
        comparison.last_shell = (comparison.last_shell).map(|last| last * side / settings.side);
        let mut plan = Self {
            settings,
            comparison,
            reliability,
            layout,
            finish: request.finish,
            mask: None,
            local: None,
        };
        ensure!(
            reliability.has_pixel_size || input.table().is_none() || !plan.layout.is_assessed(),
            unusable(
                "the table and its stacks give no pixel size, so there can be no resolution",
                "give `pixel_size`"
            )
        );
        plan.assess_as(request, run)?;
        Ok(plan)
    }

    /// Takes the mask of `request`, and makes what it asks of the half maps.
    pub(super) fn assess_as(&mut self, request: &Request, run: &Run) -> Result<()> {
        self.layout = Layout {
            halves: self.layout.halves.take(),
            ..request.layout()
        };
        let needs_pixel_size = self.layout.is_sharpened || self.layout.has_reslog;
        ensure!(
            self.reliability.has_pixel_size || !needs_pixel_size,
            unusable("a B factor needs the pixel size", "give `pixel_size`")
        );
        let side = self.finish.crop.unwrap_or(self.settings.side);
        let mut grid = MapHeader::new(side, self.settings.pixel_size_angstrom);
        grid.pixel_size_angstrom
            .take_if(|_| !self.reliability.has_pixel_size);
        ensure!(
            self.reliability.has_pixel_size || !self.layout.has_locres,
            unusable("local resolution needs the pixel size", "give `pixel_size`")
        );
        let lay_out = |windowing| local::plan(windowing, side, self.settings.pixel_size_angstrom);
        self.local = request.windowing().map(lay_out).transpose()?;
        let read = |mask| Mask::read(mask, &grid, run);
        self.mask = request.mask().map(read).transpose()?;
        Ok(())
    }

    /// The host memory that one map takes once it has left the engine.
    pub(super) fn bytes_of_product(&self) -> u64 {
        let (layout, side) = (&self.layout, self.settings.side);
        let kept = if layout.halves.is_some() { 3 } else { 1 };
        let cropped = self.finish.crop.map_or(0, |crop| kept * crop.pow(3));
        let maps = kept + usize::from(layout.has_made_mask || layout.has_reslog);
        let work = if layout.is_assessed() {
            work_bytes(side)
        } else {
            0
        };
        let local = self.local.as_ref().map_or(0, LocalPlan::host_bytes);
        ((maps * side.pow(3) + cropped) * size_of::<f32>()) as u64 + work + local
    }

    /// Fails unless that is free, with room for the engine's blocks that the allocator will keep.
    pub(super) fn require_memory(&self, run: &Run) -> Result<()> {
        let bytes = self.bytes_of_product();
        run.require_memory(bytes + (bytes / 2).min(KEPT_BYTES))
    }
}

/// Tilts and premultiplied images are never meant to go uncorrected, so only others are asked about.
fn check_ctf_choice(request: &Request, input: Input) -> Result<()> {
    let is_open = request.asks_about_ctf && request.read.ctf_if_present && !request.read.ctf;
    let is_premultiplied = input
        .particles()
        .optics
        .iter()
        .any(|optics| optics.premultiplied);
    ensure!(
        !is_open || !input.has_ctf() || input.has_tilts() || is_premultiplied,
        unusable(
            "the table has CTF values",
            "give `ctf` to correct the CTF, or `no_ctf` to leave it uncorrected"
        )
    );
    Ok(())
}
