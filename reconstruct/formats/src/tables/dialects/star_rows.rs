//! What RELION's and Xmipp's particle tables share: parsing in parallel, and the common columns.

use std::borrow::Cow;

use cumirror_fourier::euler_rotation;
use glam::Mat3;

use crate::error::{Need, Result, bail, ensure, fault};
use crate::setting::Setting;
use crate::star::{Column, Row, Sheet, Star};
use crate::suspicion::Suspicion;
use crate::tables::collect::Collector;
use crate::tables::entry::{ParsedRow, Tags};
use crate::tables::options::{Label, ReadOptions, Weights};
use crate::tables::program::Program;

/// An empty collector for the rows of `sheet`.
pub fn collector_for<'a>(
    star: &'a Star,
    sheet: Sheet<'a>,
    program: Program,
    options: &'a ReadOptions,
) -> Result<Collector<'a>> {
    let (stamp, rows) = (star.input.stamp, sheet.table.rows);
    Collector::new(star.path(), stamp, program, rows, options)
}

/// Converts a table's rows in parallel, and hands them to the collector in order.
pub fn collect_rows(
    sheet: Sheet,
    collector: &mut Collector,
    convert: impl for<'t> Fn(&Row<'_, 't>) -> Result<ParsedRow<'t>> + Sync,
) -> Result<()> {
    collector.take_parts(&sheet.table.chunks, |chunk, text: &mut Vec<u8>| {
        sheet.load(chunk, text)?;
        let mut rows = Vec::with_capacity(chunk.rows);
        sheet.parse(chunk, text, |line, row| {
            rows.push((line, row.and_then(|row| convert(&row))));
        });
        Ok(rows)
    })
}

/// The columns of the three Euler angles.
pub struct Angles {
    rot: Option<Column>,
    tilt: Option<Column>,
    psi: Option<Column>,
}

impl Angles {
    pub fn find(sheet: Sheet, [rot, tilt, psi]: [&'static str; 3]) -> Result<Self> {
        let required = |label| {
            sheet.column(label)?.ok_or_else(|| {
                fault!(
                    "{}: there is no {label} column; a reconstruction needs particles that have been aligned in 3D",
                    sheet.path().display()
                )
            })
        };
        Ok(Self {
            rot: Some(required(rot)?),
            tilt: Some(required(tilt)?),
            psi: sheet.column(psi)?,
        })
    }

    /// A table that has a tilt and no psi has lost a column.
    pub fn suspect_missing_psi(&self, label: &str, collector: &mut Collector) {
        if self.tilt.is_some() && self.psi.is_none() {
            collector
                .suspicions
                .push(Suspicion::PsiMissing(label.into()));
        }
    }

    /// Any that is missing is 0.
    pub fn or_zero(sheet: Sheet, [rot, tilt, psi]: [&'static str; 3]) -> Result<Self> {
        Ok(Self {
            rot: sheet.column(rot)?,
            tilt: sheet.column(tilt)?,
            psi: sheet.column(psi)?,
        })
    }

    pub fn rotation(&self, row: &Row) -> Result<Mat3> {
        let angle = |column: Option<Column>| {
            let Some(column) = column else {
                return Ok(0.0);
            };
            let degrees = row.number(column)?;
            ensure!(
                degrees != -999.0,
                "{} is -999, the placeholder of a particle that has not been aligned",
                column.label
            );
            Ok(degrees)
        };
        let (rot, tilt, psi) = (angle(self.rot)?, angle(self.tilt)?, angle(self.psi)?);
        Ok(euler_rotation(rot, tilt, psi).as_mat3())
    }
}

/// The columns that choose, split, label and weight the particles, where the options ask for them.
pub struct SelectionColumns {
    filters: Vec<(Column, i64)>,
    half: Option<Column>,
    class: Option<Column>,
    /// Half sets are wanted, so a row's must be a number.
    needs_half: bool,
    label: Option<usize>,
    weight: Option<Column>,
}

impl SelectionColumns {
    /// The column to label by may be missing here, and stand elsewhere.
    pub fn find(sheet: Sheet, options: &ReadOptions) -> Result<Self> {
        let needed = |label, setting| sheet.needed(label, Need::Setting(setting));
        let find = |label, need, is_wanted: bool| match need {
            Some(need) => sheet.needed(label, need).map(Some),
            None if is_wanted => sheet.column(label),
            None => Ok(None),
        };
        let subset_need = options.subset.map(|_| Need::Setting(Setting::Subset));
        let half = find(
            "rlnRandomSubset",
            subset_need,
            options.halves || options.for_copy,
        )?;
        let class = find("rlnClassNumber", options.class_need(), options.for_copy)?;
        let filters = [
            half.zip(options.subset.map(i64::from)),
            class.zip(options.class),
        ];
        Ok(Self {
            filters: filters.into_iter().flatten().collect(),
            half,
            class,
            needs_half: options.halves,
            label: label_column(options).and_then(|label| sheet.table.position(label)),
            weight: match options.weights {
                Weights::None => None,
                Weights::FigureOfMerit => {
                    Some(needed("rlnParticleFigureOfMerit", Setting::FigureOfMerit)?)
                }
                Weights::Weight => Some(needed("weight", Setting::Weight)?),
            },
        })
    }

    pub fn selects(&self, row: &Row) -> Result<bool> {
        for &(column, wanted) in &self.filters {
            if row.integer(column)? != wanted {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A row's half set and class. A value that is no whole number is left out.
    pub fn tags(&self, row: &Row) -> Tags {
        let tag = |column: Option<Column>| row.integer(column?).ok()?.try_into().ok();
        Tags {
            half: tag(self.half),
            class: tag(self.class),
        }
    }

    /// Like [`Self::tags`], but fails on a value that is needed and is no whole number.
    pub fn checked_tags(&self, row: &Row) -> Result<Tags> {
        let tags = self.tags(row);
        if let Some(half) = self.half.filter(|_| self.needs_half && tags.half.is_none()) {
            bail!(
                "rlnRandomSubset is {}, which numbers no half set",
                row.integer(half)?
            );
        }
        Ok(tags)
    }

    pub fn label<'t>(&self, row: &Row<'_, 't>) -> Option<Cow<'t, [u8]>> {
        self.label.map(|index| row.values()[index].into())
    }

    pub fn weight(&self, row: &Row) -> Result<f32> {
        Ok(row.number_or(self.weight, 1.0)? as f32)
    }
}

/// The label of the column that the particles are to be labelled by.
pub fn label_column(options: &ReadOptions) -> Option<&str> {
    Some(match options.label.as_ref()? {
        Label::Class => "rlnClassNumber",
        Label::Column(label) => label.trim_start_matches('_'),
        Label::Rows(_) | Label::File(_) => return None,
    })
}

/// Columns that would change the map but are not applied.
#[derive(Default)]
pub struct UnappliedColumns {
    /// Each column, with the value that changes nothing and the bit of its remark.
    columns: Vec<(Column, f64, u32)>,
}

impl UnappliedColumns {
    /// Arranges for a suspicion if `label` is ever anything but `neutral`.
    pub fn watch(
        &mut self,
        sheet: Sheet,
        label: &'static str,
        neutral: f64,
        suspicion: fn(String) -> Suspicion,
        collector: &mut Collector,
    ) -> Result<()> {
        if let Some(column) = sheet.column(label)? {
            let remark = collector.suspect(suspicion(format!("the particles' column {label}")));
            self.columns.push((column, neutral, remark));
        }
        Ok(())
    }

    pub fn remarks(&self, row: &Row) -> u32 {
        let changed = self.columns.iter().filter(|&&(column, neutral, _)| {
            !row.equals(column, neutral) && !is_list_of_zeros(row, column)
        });
        changed.fold(0, |remarks, (_, _, remark)| remarks | remark)
    }
}

fn is_list_of_zeros(row: &Row, column: Column) -> bool {
    let are_zeros = |terms: Vec<f64>| terms.iter().all(|&term| term == 0.0);
    row.text(column).starts_with(b"[") && row.list(Some(column)).is_ok_and(are_zeros)
}
