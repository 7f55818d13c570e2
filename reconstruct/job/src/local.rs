//! The local resolution of two half maps, and what is said of it.

use anyhow::Result;
use cumirror_fourier::fsc::Fsc;
use cumirror_fourier::locres::{LocalPlan, LocalResolution, Spread, Windowing};
use cumirror_fourier::sharpen::{Sharpened, Sharpening};
use cumirror_fourier::{Error, Map, Observer, mask};

use crate::refusal::{of_engine, unusable};
use crate::run::Run;

/// The resolution in each place, and its distribution.
#[derive(Debug)]
pub struct Local {
    /// The two maps, and the windows' curves.
    pub measured: LocalResolution,
    /// Inside the mask, or else inside the particle that the filtered map shows. There is none if
    /// no window shows a resolution.
    pub spread: Option<Spread>,
}

/// Lays the windows out in a box, or says why it cannot hold them.
pub fn plan(windowing: &Windowing, side: usize, pixel_size_angstrom: f64) -> Result<LocalPlan> {
    LocalPlan::new(side, pixel_size_angstrom, windowing).map_err(explain)
}

impl Local {
    /// Measures two half maps. If they were `sharpened`, the filtered map gets the same B factor.
    pub(crate) fn measure(
        plan: &LocalPlan,
        (halves, mask): (&[Map; 2], Option<&Map>),
        (fsc, sharpened, sharpening): (&Fsc, Option<&Sharpened>, &Sharpening),
        observer: &dyn Observer,
        run: &Run,
    ) -> Result<Self> {
        let b_factor = sharpened.map_or(0.0, |one| one.b_factor_square_angstrom);
        let engine = &run.engine()?;
        let measured = plan.run(
            engine,
            halves.each_ref(),
            fsc,
            sharpening,
            b_factor,
            observer,
        );
        let measured = measured.map_err(explain)?;
        let spread = engine.install(|| match mask {
            Some(mask) => measured.spread(Some(mask)),
            None => measured.spread(Some(&mask::automatic(&measured.filtered)?.0)),
        })?;
        Ok(Self { measured, spread })
    }

    /// The range of resolutions in the middle 95% of the particle, in words.
    pub(crate) fn range(&self) -> String {
        let ends = self.spread.as_ref().map(|spread| spread.range_angstrom);
        ends.map_or("none".to_owned(), |[finest, coarsest]| {
            format!("{finest:.2} to {coarsest:.2} Å")
        })
    }

    /// The median in words, if there is one.
    pub(crate) fn median(&self) -> Option<String> {
        Some(format!(
            "median {:.2} Å",
            self.spread.as_ref()?.median_angstrom
        ))
    }
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Setting(invalid) if invalid.field == "windowing" => unusable(
            format_args!("the windows of local resolution {}", invalid.problem),
            "`locres_sampling`, `locres_maskrad` and `locres_edgwidth` set them",
        ),
        Error::Setting(invalid) if invalid.field == "b_factor" => unusable(
            format_args!("the B factor {}", invalid.problem),
            "give a smaller `adhoc_bfac`",
        ),
        error => of_engine(error, "a smaller box"),
    }
}
